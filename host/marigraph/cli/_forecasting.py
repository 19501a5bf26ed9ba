"""Options that `forecast` and `backtest` share."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from marigraph.cli._options import Decorator
from marigraph_core.commands import INPUT_FILE
from marigraph_core.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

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


def moment(option: str, text: str) -> pd.Timestamp:
    """An ISO 8601 date or time, in UTC unless it says otherwise."""
    import pandas as pd

    try:
        time = pd.to_datetime(text, format="ISO8601", utc=True)
    except ValueError:
        time = None
    if time is None or len(text.strip()) < len("20270601") or not 1700 <= time.year < 2250:
        raise InputError(f"{option} cannot be {text[:40]!r}: write it like 2027-06-01 or 2027-06-01T12:00.")
    return time
