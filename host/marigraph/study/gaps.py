"""Filling gaps: by the papers' rules, and as far as was possible at each issue time."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from marigraph.study.arrays import Floats, Rows

Mask = NDArray[np.bool_]


def fill_gaps(table: pd.DataFrame, longest: int | None = 72, month_limit: int | None = None) -> pd.DataFrame:
    """Bridge gaps of up to `longest` rows in an evenly spaced table with straight lines; longer ones stay empty.

    A month with more than `month_limit` missing values, counted over all columns, is emptied: one paper sets 1000.
    Wind direction takes the short way round. A bridge uses the value after it, so backtests and causal studies refuse
    the result, which they know by `.attrs["filled"]`.
    """
    values = table.to_numpy(float, copy=True)
    for name, column in zip(table.columns, values.T, strict=True):
        known = np.isfinite(column)
        if name == "wind_direction":
            turned = column.copy()
            turned[known] = np.unwrap(column[known], period=360)
            filled = bridge(turned) % 360
        else:
            filled = bridge(column)
        inside = np.maximum.accumulate(known) & np.maximum.accumulate(known[::-1])[::-1]
        short = ~known & inside & (gap_lengths(known) <= (len(known) if longest is None else longest))
        column[short] = filled[short]
    if month_limit is not None:
        values[poor_months(table, month_limit)] = np.nan
    whole = pd.DataFrame(values, table.index, table.columns)
    whole.attrs = table.attrs | {"filled": True}
    return whole


def poor_months(table: pd.DataFrame, limit: int) -> Mask:
    """Whether each row lies in a month with more than `limit` missing values."""
    times = pd.DatetimeIndex(table.index)
    months = np.unique(times.year * 12 + times.month, return_inverse=True)[1]
    poor: Mask = np.bincount(months, table.isna().sum(axis=1))[months] > limit
    return poor


def gap_lengths(known: Mask) -> Rows:
    """The length of the gap that each row lies in, or 0."""
    gap = np.cumsum(known)
    return np.where(known, 0, np.bincount(gap, ~known)[gap]).astype(np.intp)


def bridge(column: Floats) -> Floats:
    """Straight lines across every gap, and level beyond the ends. With no value at all, zeros."""
    known = np.flatnonzero(np.isfinite(column))
    return np.interp(np.arange(len(column)), known, column[known]) if len(known) else np.zeros(len(column))


def unbroken(series: pd.Series) -> Floats:
    """From the first value to the last, with every gap bridged."""
    known = np.flatnonzero(series.notna())
    return bridge(series.to_numpy(float)[known[0] : known[-1] + 1])


class KnownSoFar:
    """Standardised channels, level first, as they could be filled in at any one row.

    A gap that has closed is bridged. One still open holds its last value; after `longest` steps, weather
    falls back to its mean, which is zero.
    """

    def __init__(self, values: Floats, longest: int) -> None:
        self.bridged = np.array([bridge(column) for column in values.T])
        self.newest = np.maximum.accumulate(np.where(np.isfinite(values.T), np.arange(len(values)), -1), axis=1)
        self.longest = longest

    def at(self, rows: Rows, back: Rows) -> Floats:
        """(row, channel, len(back)): the values `back` steps before each of `rows`, as seen from that row."""
        wanted = np.maximum(rows[:, None] - back, 0)
        seen = np.empty((len(rows), len(self.bridged), len(back)))
        for channel, (values, newest) in enumerate(zip(self.bridged, self.newest[:, rows, None], strict=True)):
            lost = newest < 0
            if channel:
                lost = lost | (wanted - newest > self.longest)
            seen[:, channel] = np.where(lost, 0, values[np.minimum(wanted, newest)])
        return seen
