"""Lags, leads and moving means of hourly arrays.

Inputs of a model are laid out as features by rows, so that each feature is one piece of memory. Forecasts and their
errors are laid out as rows by leads. `rows` are always ascending positions in the hourly array.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import as_strided, sliding_window_view

from marigraph.forecast.hours import HORIZON, Array

ROWS_AT_ONCE = 4096
_GOLDEN_RATIO = (1 + 5**0.5) / 2


def lagged(values: Array, rows: Array, lags: Array | Sequence[int]) -> Array:
    """Return `values[row - lag]`, as lags by rows. The first value stands in for any before it."""
    lags = np.asarray(lags)
    if len(rows) > 1 and rows[-1] - rows[0] == len(rows) - 1 and rows[0] >= lags.max():
        # Consecutive rows are copied as slices, which is several times faster than looking up each value.
        slices = as_strided(values, (len(values) - len(rows) + 1, len(rows)), values.strides * 2, writeable=False)
        return np.asarray(slices[rows[0] - lags])
    return np.asarray(values.take(rows - lags[:, None], mode="clip"))


def following(values: Array, rows: Array) -> Array:
    """Return the HORIZON values after each row, as rows by leads."""
    return np.asarray(sliding_window_view(values, HORIZON)[rows + 1])


def trailing_means(values: Array, rows: Array, windows: Sequence[int]) -> Array:
    """Return the mean over each window that ends at each row, as windows by rows.

    NaN is skipped, and a window with no value gives NaN.
    """
    first = rows[0] + 1 - max(windows)
    span = values[max(first, 0) : rows[-1] + 1]
    ends = rows + 1 - first

    def window_sums(terms: Array) -> Array:
        running = np.zeros(ends[-1] + 1)
        np.cumsum(terms, out=running[-len(terms) :])
        sums = lagged(running, ends, windows)
        return np.asarray(np.subtract(running[ends], sums, out=sums))

    known = np.isfinite(span)
    if first >= 0 and known.all():
        return np.asarray(window_sums(span) * (1 / np.array(windows))[:, None])
    counts = window_sums(known)
    counts[counts == 0] = np.nan
    return np.asarray(window_sums(np.where(known, span, 0)) / counts)


def last_true(mask: Array) -> Array:
    """Return, for each row, the last row at or before it that is true. It is -1 before the first."""
    return np.maximum.accumulate(np.where(mask, np.arange(len(mask)), -1))


def zero_filled(values: Array) -> Array:
    """Return the values with 0 in place of NaN."""
    return np.where(np.isnan(values), 0, values)


def fourier_terms(hours: Array, period_h: float, harmonics: int) -> Array:
    """Return the cosines and then the sines of the first harmonics of a day or a year, as terms by rows."""
    angles = 2 * np.pi * np.outer(np.arange(1, harmonics + 1), hours % period_h / period_h)
    return np.vstack([np.cos(angles), np.sin(angles)])


def chunks(rows: Array, span_h: int = ROWS_AT_ONCE) -> list[slice]:
    """Cut rows into parts that each span at most so many hours."""
    edges = np.flatnonzero(np.diff((rows - rows[:1]) // span_h, prepend=-1, append=-1))
    return [slice(begin, end) for begin, end in pairwise(edges)]


def subsample(count: int, most: int) -> Array:
    """Choose at most `most` of so many positions, evenly, but with no period that could match the tide's."""
    if count <= most:
        return np.arange(count)
    strata = np.linspace(0, count, most + 1).astype(int)
    return np.asarray(strata[:-1] + (np.arange(most) * _GOLDEN_RATIO % 1 * np.diff(strata)).astype(int))


def hours_per_row(rows: Array) -> float:
    """Return how many hours each of some subsampled rows stands for. Gaps do not count."""
    steps = np.diff(rows)
    return float(steps[steps <= 3 * np.median(steps)].mean()) if len(steps) else 1.0
