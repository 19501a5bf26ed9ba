"""Filling gaps, either by the papers' rules or with only what was known at each issue time."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from marigraph.study.arrays import Floats, Rows

Mask = NDArray[np.bool_]


def fill_gaps(table: pd.DataFrame, longest: int | None = 72, month_limit: int | None = None) -> pd.DataFrame:
    """Fill gaps by linear interpolation. Wind direction takes the short way round.

    A filled value depends on a later one. So the result is marked in `.attrs["filled"]`, and backtests and causal
    studies refuse it.

    Args:
        table: Evenly spaced rows.
        longest: Gaps of more rows than this stay empty. None fills all.
        month_limit: A month with more missing values than this, over all columns, is emptied. One paper uses 1000.
    """
    values = table.to_numpy(float, copy=True)
    for name, column in zip(table.columns, values.T, strict=True):
        known = np.isfinite(column)
        if name == "wind_direction":
            unwrapped = column.copy()
            unwrapped[known] = np.unwrap(column[known], period=360)
            filled = interpolate(unwrapped) % 360
        else:
            filled = interpolate(column)
        inside = np.maximum.accumulate(known) & np.maximum.accumulate(known[::-1])[::-1]
        short = ~known & inside & (gap_lengths(known) <= (len(known) if longest is None else longest))
        column[short] = filled[short]
    if month_limit is not None:
        values[in_sparse_month(table, month_limit)] = np.nan
    whole = pd.DataFrame(values, table.index, table.columns)
    whole.attrs = table.attrs | {"filled": True}
    return whole


def in_sparse_month(table: pd.DataFrame, limit: int) -> Mask:
    """Whether each row lies in a month with more than `limit` missing values."""
    times = pd.DatetimeIndex(table.index)
    months = np.unique(times.year * 12 + times.month, return_inverse=True)[1]
    poor: Mask = np.bincount(months, table.isna().sum(axis=1))[months] > limit
    return poor


def gap_lengths(known: Mask) -> Rows:
    """The length of the gap that each row lies in, or 0."""
    gap = np.cumsum(known)
    return np.where(known, 0, np.bincount(gap, ~known)[gap]).astype(np.intp)


def interpolate(column: Floats) -> Floats:
    """Fill every gap linearly, and repeat the first and last values outwards. An empty column becomes zeros."""
    known = np.flatnonzero(np.isfinite(column))
    return np.interp(np.arange(len(column)), known, column[known]) if len(known) else np.zeros(len(column))


def trim_and_interpolate(series: pd.Series) -> Floats:
    """Return a series from its first value to its last, with every gap filled linearly."""
    known = np.flatnonzero(series.notna())
    return interpolate(series.to_numpy(float)[known[0] : known[-1] + 1])


class CausalFiller:
    """Fills the gaps of standardised channels, level first, with only what was known at a given row.

    A gap that has closed is interpolated. An open gap repeats the last value. After `longest` steps of an open gap,
    weather returns to its mean, which is zero.
    """

    def __init__(self, values: Floats, longest: int) -> None:
        self.interpolated = np.array([interpolate(column) for column in values.T])
        self.newest = np.maximum.accumulate(np.where(np.isfinite(values.T), np.arange(len(values)), -1), axis=1)
        self.longest = longest

    def at(self, rows: Rows, back: Rows) -> Floats:
        """(row, channel, len(back)): the values `back` steps before each of `rows`, as seen from that row."""
        wanted = np.maximum(rows[:, None] - back, 0)
        seen = np.empty((len(rows), len(self.interpolated), len(back)))
        for channel, (values, newest) in enumerate(zip(self.interpolated, self.newest[:, rows, None], strict=True)):
            lost = newest < 0
            if channel:
                lost = lost | (wanted - newest > self.longest)
            seen[:, channel] = np.where(lost, 0, values[np.minimum(wanted, newest)])
        return seen
