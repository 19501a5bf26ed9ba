"""What both command lines share: commands that load on demand, options checked alike, and errors as one sentence."""

from marigraph_core.commands.group import Commands, log_to_stderr, with_option_names
from marigraph_core.commands.moments import MOMENT, Moment
from marigraph_core.commands.options import (
    ANY_NUMBER,
    INPUT_FILE,
    INPUT_FILE_OR_FOLDER,
    OUTPUT_FILE,
    STATE_INPUT_FILE,
    STATE_OUTPUT_FILE,
    config_option,
)

__all__ = [
    "ANY_NUMBER",
    "INPUT_FILE",
    "INPUT_FILE_OR_FOLDER",
    "MOMENT",
    "OUTPUT_FILE",
    "STATE_INPUT_FILE",
    "STATE_OUTPUT_FILE",
    "Commands",
    "Moment",
    "config_option",
    "log_to_stderr",
    "with_option_names",
]
