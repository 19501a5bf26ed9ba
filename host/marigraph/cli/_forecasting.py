"""Options that `forecast` and `backtest` share."""

import click

from marigraph.cli._options import Decorator
from marigraph_core.commands import INPUT_FILE

model_option: Decorator = click.option(
    "--model",
    "name",
    type=str.lower,
    metavar="NAME",
    default="default",
    help="default, or a paper's: svmd-cnn-bilstm, svmd-boruta-bilstm, mvmd-cnn-bilstm.",
)
constants_option: Decorator = click.option(
    "--constants", type=INPUT_FILE, help="Published tidal constants, or a saved fit: a head start for a short record."
)
