"""High and low waters of any smooth level: one of each for every tide."""

from collections.abc import Callable
from datetime import datetime

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from marigraph.tides.arrays import Booleans, Floats, Integers
from marigraph.tides.times import HOUR_US, MINUTE_US, from_microseconds, to_microseconds
from marigraph_core.errors import InputError

LEAST_RANGE_M = 0.03

_STEP_US = 6 * MINUTE_US
_MARGIN_US = 26 * HOUR_US  # so that a turning point near an end is judged with its neighbours
# Two real tides take about 25 hours. Two that fit into less than this are one tide with a double low or high water.
_SHORTEST_TWO_TIDES_US = 17 * HOUR_US
_RIVAL_PAIRS = 3  # on each side, of which only the smallest is dropped in one pass
_POLYNOMIAL_POINTS = 5
_LONGEST_INTERVAL_US = 2 * HOUR_US


def high_and_low_waters(
    level: pd.Series | Callable[[pd.DatetimeIndex], ArrayLike],
    start: datetime | str | None = None,
    end: datetime | str | None = None,
    min_range: float = LEAST_RANGE_M,
) -> pd.DataFrame:
    """Find the high and low waters. A double low water gives its lower low, and a double high its higher high.

    Args:
        level: A smooth series in metres, hourly or finer. Or a function of times, which needs `start` and `end`,
            and is asked for a day beyond each.
        start: The first time to include.
        end: The first time to leave out.
        min_range: Metres. A smaller rise or fall is a stand of the tide, and is not listed.

    Returns:
        `kind` ("high" or "low") and `level`, indexed by UTC time to the minute.
    """
    if isinstance(level, pd.Series):
        level = level.dropna().sort_index()
        level = level[~level.index.duplicated()]
        times_us = to_microseconds(level.index)
        levels = level.to_numpy(float)
    elif start is None or end is None:
        raise InputError("High and low waters of a function need a start and an end.")
    else:
        first_us, last_us = to_microseconds([start, end]) // _STEP_US * _STEP_US
        times_us = np.arange(first_us - _MARGIN_US, last_us + _MARGIN_US, _STEP_US)
        levels = np.asarray(level(from_microseconds(times_us)), float)

    rows, is_high = _local_extrema(levels)
    kept = _one_per_tide(times_us[rows], levels[rows], min_range)
    is_high = is_high[kept]
    turns_us, heights = _refined(times_us, levels, rows[kept], is_high)
    wanted = np.isfinite(heights)
    if start is not None:
        wanted &= turns_us >= to_microseconds([start])[0]
    if end is not None:
        wanted &= turns_us < to_microseconds([end])[0]
    columns = {"kind": np.where(is_high, "high", "low")[wanted], "level": heights[wanted]}
    return pd.DataFrame(columns, from_microseconds(turns_us[wanted]))


def _local_extrema(levels: Floats) -> tuple[Integers, Booleans]:
    """Return the rows at which the level turns, and whether each is a maximum."""
    direction = np.sign(np.diff(levels))
    moving = np.flatnonzero(direction)
    reversals = np.flatnonzero(np.diff(direction[moving]))
    rows = (moving[reversals] + 1 + moving[reversals + 1]) // 2  # the middle of a flat top
    return rows, direction[moving[reversals]] > 0


def _one_per_tide(times_us: Integers, levels: Floats, min_range: float) -> Integers:
    """Return which of these alternating extrema are high and low waters.

    The others are dropped in adjacent pairs, the smallest pair first, so that the higher of two crests stays.
    """
    kept = np.arange(len(levels))
    while len(kept) > 1:
        ranges = np.abs(np.diff(levels[kept]))
        padded_us = np.pad(times_us[kept].astype(float), 2, constant_values=(-np.inf, np.inf))
        two_tides_us = padded_us[4:] - padded_us[:-4]  # centred on each extremum
        is_crowded = np.minimum(two_tides_us[:-1], two_tides_us[1:]) < _SHORTEST_TWO_TIDES_US
        is_candidate = (ranges < min_range) | (is_crowded & _is_local_minimum(ranges, 1))
        dropped = is_candidate & _is_local_minimum(np.where(is_candidate, ranges, np.inf), _RIVAL_PAIRS)
        if not dropped.any():
            break
        kept = kept[~(np.r_[dropped, False] | np.r_[False, dropped])]
    return kept


def _is_local_minimum(values: Floats, reach: int) -> Booleans:
    """Tell whether each value is the first of the smallest within `reach` places of it."""
    windows = sliding_window_view(np.pad(values, reach, constant_values=np.inf), 2 * reach + 1)
    return np.asarray(windows.argmin(axis=1) == reach)


def _refined(times_us: Integers, levels: Floats, rows: Integers, is_high: Booleans) -> tuple[Integers, Floats]:
    """Return the vertex of the polynomial through the samples round each row. Its height is NaN beside a gap."""
    if not len(rows):
        return times_us[:0], levels[:0]
    count = min(_POLYNOMIAL_POINTS, len(times_us))
    near = np.clip(rows - count // 2, 0, len(times_us) - count)[:, None] + np.arange(count)
    step_us = np.maximum(times_us[rows + 1] - times_us[rows], times_us[rows] - times_us[rows - 1])
    positions = (times_us[near] - times_us[rows, None]) / step_us[:, None]
    coefficients = np.linalg.solve(positions[..., None] ** np.arange(count), levels[near][..., None])[..., 0]

    # A search on ever finer grids cannot leave the interval, as Newton's method can on a flat top.
    sign = np.where(is_high, 1, -1)[:, None]
    vertex = np.zeros(len(rows))
    for spacing in (1 / 5, 1 / 25, 1 / 125, 1 / 625):
        trials = vertex[:, None] + spacing * np.array([0, -1, 1, -2, 2, -3, 3, -4, 4])
        values = np.polynomial.polynomial.polyval(trials.T, coefficients.T, tensor=False).T
        best = np.arange(len(rows)), np.argmax(sign * values, axis=1)
        vertex = trials[best]
    vertex_us = times_us[rows] + np.rint(vertex * step_us).astype(np.int64)
    minutes_us = (vertex_us + MINUTE_US // 2) // MINUTE_US * MINUTE_US
    return minutes_us, np.where(step_us <= _LONGEST_INTERVAL_US, values[best], np.nan)
