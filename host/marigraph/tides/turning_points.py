"""High and low waters of any smooth level."""

from collections.abc import Callable
from datetime import datetime

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from marigraph.tides.astronomy import HOUR, Floats, Integers, from_microseconds, microseconds
from marigraph_core.errors import InputError

_MINUTE = HOUR // 60
_STEP = 6 * _MINUTE
_MARGIN = 26 * HOUR  # so that a turn near an end is judged with its neighbours


def high_and_low_waters(
    level: pd.Series | Callable[[pd.DatetimeIndex], ArrayLike],
    start: datetime | str | None = None,
    end: datetime | str | None = None,
    min_range: float = 0.03,
) -> pd.DataFrame:
    """`kind` ("high" or "low") and `level`, indexed by UTC time to the minute, from `start` up to `end`.

    `level` is a smooth series, hourly or finer, or a function of times, which needs both ends and is asked for a day
    beyond each. A rise or fall of less than `min_range` metres is a stand of the tide, and is not listed.
    """
    if isinstance(level, pd.Series):
        level = level.dropna().sort_index()
        level = level[~level.index.duplicated()]
        ticks, levels = microseconds(level.index), level.to_numpy(float)
    elif start is None or end is None:
        raise InputError("High and low waters of a function need a start and an end.")
    else:
        first, last = microseconds([start, end]) // _STEP * _STEP
        ticks = np.arange(first - _MARGIN, last + _MARGIN, _STEP)
        levels = np.asarray(level(from_microseconds(ticks)), float)

    rows, high = _turns(levels, min_range)
    times, heights = _refine(ticks, levels, rows, high)
    wanted = np.isfinite(heights)
    if start is not None:
        wanted &= times >= microseconds([start])[0]
    if end is not None:
        wanted &= times < microseconds([end])[0]
    return pd.DataFrame({"kind": np.where(high, "high", "low"), "level": heights}, from_microseconds(times))[wanted]


def _turns(levels: Floats, min_range: float) -> tuple[Integers, np.ndarray]:
    """The rows at which the level turns, and whether each is a high."""
    slope = np.sign(np.diff(levels))
    moving = np.flatnonzero(slope)
    changes = np.flatnonzero(np.diff(slope[moving]))
    rows = (moving[changes] + 1 + moving[changes + 1]) // 2  # the middle of a flat top
    high = slope[moving[changes]] > 0
    # Drop the smallest wiggles first, so that the higher of two crests is the one that stays.
    while len(rows) > 1:
        ranges = np.r_[np.inf, np.abs(np.diff(levels[rows])), np.inf]
        small = (ranges[1:-1] < min_range) & (ranges[1:-1] < ranges[:-2]) & (ranges[1:-1] <= ranges[2:])
        if not small.any():
            break
        kept = ~(np.r_[small, False] | np.r_[False, small])
        rows, high = rows[kept], high[kept]
    return rows, high


def _refine(ticks: Integers, levels: Floats, rows: Integers, high: np.ndarray) -> tuple[Integers, Floats]:
    """The vertex of the polynomial through the five samples round each turn; NaN beside a gap."""
    if not len(rows):
        return ticks[:0], levels[:0]
    count = min(5, len(ticks))
    near = np.clip(rows - 2, 0, len(ticks) - count)[:, None] + np.arange(count)
    step = np.maximum(ticks[rows + 1] - ticks[rows], ticks[rows] - ticks[rows - 1])
    x = (ticks[near] - ticks[rows, None]) / step[:, None]
    curve = np.linalg.solve(x[..., None] ** np.arange(count), levels[near][..., None])[..., 0]
    best, heights = np.zeros(len(rows)), levels[rows]
    for spacing in (1 / 5, 1 / 25, 1 / 125, 1 / 625):
        trials = best[:, None] + spacing * np.array([0, -1, 1, -2, 2, -3, 3, -4, 4])
        values = np.polynomial.polynomial.polyval(trials.T, curve.T, tensor=False).T
        chosen = np.arange(len(rows)), np.argmax(np.where(high[:, None], values, -values), axis=1)
        best, heights = trials[chosen], values[chosen]
    times = (ticks[rows] + np.rint(best * step).astype(np.int64) + _MINUTE // 2) // _MINUTE * _MINUTE
    return times, np.where(step <= 2 * HOUR, heights, np.nan)
