"""Taking a period from a series."""

from datetime import date

import numpy as np
import pandas as pd

from marigraph_core.commands import MOMENT
from marigraph_core.errors import InputError

Time = str | date  # ISO 8601 text, a date, or a datetime; UTC unless it states a zone


def select_period(table: pd.DataFrame, since: Time | None, until: Time | None) -> pd.DataFrame:
    """Return the rows from `since` until before `until`. None leaves that end open.

    Raises:
        InputError: If the period is backwards, or holds no row.
    """
    if since is None and until is None:
        return table
    start = None if since is None else _timestamp("`since`", since)
    end = None if until is None else _timestamp("`until`", until)
    if start is not None and end is not None and start >= end:
        raise InputError("`since` must be before `until`, which is left out.")
    inside = np.ones(len(table), bool)
    if start is not None:
        inside &= table.index >= start
    if end is not None:
        inside &= table.index < end
    if not inside.any():
        raise InputError(
            f"The files run from {table.index.min():%Y-%m-%d %H:%M} to {table.index.max():%Y-%m-%d %H:%M} UTC, "
            "and have no row in that period: change `since` or `until`."
        )
    return table[inside]


def _timestamp(argument: str, time: Time) -> pd.Timestamp:
    if isinstance(time, str):
        return pd.Timestamp(MOMENT.read(argument, time).start())
    return pd.to_datetime(time, utc=True)
