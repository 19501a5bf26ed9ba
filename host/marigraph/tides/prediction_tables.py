"""Long tables of predicted levels: the limits of their size, and making them a part at a time."""

from collections.abc import Iterator
from datetime import datetime

import pandas as pd

from marigraph.tides.tide import Tide
from marigraph_core.errors import InputError
from marigraph_core.times import LAST_YEAR

MOST_YEARS = 200
_ROWS_AT_ONCE = 500_000


def check_period(start: datetime, end: datetime) -> None:
    """Raise InputError unless a table can be predicted from `start` up to `end`."""
    if end <= start or end.year - start.year > MOST_YEARS or end.year > LAST_YEAR:
        raise InputError(
            f"The end must follow the start (today, by default) by at most {MOST_YEARS} years, "
            f"and be before {LAST_YEAR + 1}."
        )


def parse_step(every: str) -> pd.Timedelta:
    """Read a step such as "6min", or raise InputError."""
    try:
        step = pd.Timedelta(every)
    except (ValueError, OverflowError):
        step = pd.Timedelta(0)
    if not step >= pd.Timedelta(seconds=1):
        raise InputError(f"The step cannot be {every[:40]!r}: give a second or more, such as 6min or 1h.")
    return step


def predicted_levels(tide: Tide, start: datetime, end: datetime, step: pd.Timedelta) -> Iterator[pd.DataFrame]:
    """Yield tables of `level` from `start` up to `end`, each small enough to hold in memory."""
    count = -((start - end) // step)
    for done in range(0, count, _ROWS_AT_ONCE):
        times = pd.date_range(start + done * step, periods=min(_ROWS_AT_ONCE, count - done), freq=step, name="time")
        yield tide.with_dry_column(tide.predict(times).round(4).to_frame("level"))
