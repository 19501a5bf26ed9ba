"""Types of option, and the checks that every command's options pass before any work starts."""

import math
import os
from collections.abc import Callable, Iterator, Mapping
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import click

from marigraph_core.errors import InputError

Function = TypeVar("Function", bound=Callable[..., Any])

INPUT_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
INPUT_FILE_OR_FOLDER = click.Path(exists=True, path_type=Path)  # A folder stands for all the files in it.
OUTPUT_FILE = click.Path(dir_okay=False, path_type=Path)
# No output may replace an input, except that saved state, such as a model, may be read and then written again.
STATE_INPUT_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
STATE_OUTPUT_FILE = click.Path(dir_okay=False, path_type=Path)
# Every other type of number refuses NaN and infinity.
ANY_NUMBER = click.types.FloatParamType()


class _Argument(NamedTuple):
    """One value from the command line."""

    option: str
    type: object
    value: Any


def config_option(program: str) -> Callable[[Function], Function]:
    """Return the option -c, which defaults to where the installer puts the program's configuration."""
    default = f"/etc/marigraph/{program}.toml"
    return click.option(
        "-c", "--config", type=INPUT_FILE, default=default, show_default=True, help="The configuration."
    )


def check_options(command: click.Command, given: Mapping[str, Any]) -> None:
    """Refuse numbers that are not finite, and outputs that cannot be written or would replace another file in use."""
    arguments = list(_arguments(command, given))
    for argument in arguments:
        if isinstance(argument.value, float) and not math.isfinite(argument.value) and argument.type is not ANY_NUMBER:
            raise InputError(f"{argument.option} cannot be {argument.value}: give a number.")
        if argument.type in (OUTPUT_FILE, STATE_OUTPUT_FILE):
            _check_writable(argument.value)
            for other in arguments:
                _check_distinct(argument, other)


def _arguments(command: click.Command, given: Mapping[str, Any]) -> Iterator[_Argument]:
    for option in command.params:
        whole = given.get(option.name or "")
        values = whole if isinstance(whole, tuple) else [whole]
        types = option.type.types if isinstance(option.type, click.Tuple) else [option.type]
        for value_type, value in zip(cycle(types), values):
            if value is not None:
                yield _Argument(option.opts[-1], value_type, value)


def _check_writable(path: Path) -> None:
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path} (its folder does not exist): choose another place.")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InputError(f"Cannot write {path} (it is read-only for this user): choose another place.")


def _check_distinct(output: _Argument, other: _Argument) -> None:
    path = output.value
    if other.type in (OUTPUT_FILE, STATE_OUTPUT_FILE):
        if other.option != output.option and other.value.resolve() == path.resolve():
            raise InputError(f"{output.option} and {other.option} would both write {path}: give each its own name.")
    elif other.type is INPUT_FILE_OR_FOLDER and path.parent.samefile(other.value):
        raise InputError(f"Every file in {other.value} is read as input: give {output.option} another folder.")
    elif other.type in (INPUT_FILE, INPUT_FILE_OR_FOLDER, STATE_INPUT_FILE):
        is_update = output.type is STATE_OUTPUT_FILE and other.type is STATE_INPUT_FILE
        if path.is_file() and path.samefile(other.value) and not is_update:
            raise InputError(f"{path} is one of the files to read: give {output.option} another name.")
