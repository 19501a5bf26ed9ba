"""What the weather adds to the tide, and the high and low waters that really came."""

import numpy as np
import pandas as pd

from marigraph.tides.arrays import Booleans, Integers
from marigraph.tides.observations import Observations
from marigraph.tides.tide import Tide
from marigraph.tides.times import HOUR_US, MINUTE_US, from_microseconds, to_microseconds

_LONGEST_GAP_US = HOUR_US + MINUTE_US
_REACH_US = 3 * HOUR_US  # on each side of a predicted high or low water, over which the record must have no gap
_REACH_IF_DRYING_US = HOUR_US
_CURVE_STEP_US = 6 * MINUTE_US
_WATERS_AT_ONCE = 2000


def surge(levels: pd.Series | pd.DataFrame, tide: Tide) -> pd.DataFrame:
    """Return `level`, `tide` and their difference `surge`, in metres, at each usable reading. Dry rows have none."""
    record = Observations.from_table(levels, tide.bed)
    exact = record.censoring == 0
    times = from_microseconds(record.times_us[exact])
    observed = record.levels[exact]
    predicted = tide.predict(times).to_numpy()
    return pd.DataFrame({"level": observed, "tide": predicted, "surge": observed - predicted}, times, copy=False)


def skew_surges(levels: pd.Series | pd.DataFrame, tide: Tide) -> pd.DataFrame:
    """Compare each predicted high water with the highest level of that tide.

    Returns:
        `tide`, `level`, `peak_time` and `skew_surge`, indexed by the predicted time. A tide is left out if more than
        an hour's readings are missing within three hours of its high water.
    """
    table = surge(levels, tide)
    span = table.index[[0, -1]] if len(table) else from_microseconds(np.zeros(2, np.int64))
    waters = tide.high_and_low_waters(*span)
    result = observed_waters(table, tide, waters["level"][waters["kind"] == "high"], sign=1).dropna()
    return result.assign(skew_surge=result["level"] - result["tide"])


def observed_waters(table: pd.DataFrame, tide: Tide, predicted: pd.Series, sign: int) -> pd.DataFrame:
    """Find the extreme level of each predicted high or low water.

    Args:
        table: From `surge`.
        tide: The tide that it was made with.
        predicted: The levels of the predicted high waters, or of the low waters, by time.
        sign: 1 for high waters and -1 for low waters.

    Returns:
        `tide`, `level` and `peak_time` for each of `predicted`. The last two are missing where the record has a gap.
    """
    times_us = to_microseconds(table.index)
    due_us = to_microseconds(predicted.index)
    reach_us = _REACH_US if tide.bed is None else _REACH_IF_DRYING_US
    covered = np.flatnonzero(_is_covered(times_us, due_us, reach_us))
    heights = np.full(len(due_us), np.nan)
    peaks_us = np.full(len(due_us), np.iinfo(np.int64).min)  # NaT

    # Hourly readings miss the crest, so the surge is interpolated between them onto the tide's own curve.
    for first in range(0, len(covered), _WATERS_AT_ONCE):
        some = covered[first : first + _WATERS_AT_ONCE]
        curve_us = due_us[some, None] // _CURVE_STEP_US * _CURVE_STEP_US + np.arange(
            -reach_us, reach_us, _CURVE_STEP_US
        )
        curve = tide.predict(from_microseconds(curve_us.ravel())).to_numpy().reshape(curve_us.shape)
        curve = curve + np.interp(curve_us, times_us, table["surge"].to_numpy())
        best = np.arange(len(some)), (sign * curve).argmax(axis=1)
        heights[some] = curve[best]
        peaks_us[some] = curve_us[best]

    # A reading may be more extreme than that curve. Each belongs to the nearest predicted water.
    if len(covered):
        readings = table["level"].to_numpy()
        owner = np.searchsorted((due_us[:-1] + due_us[1:]) // 2, times_us)
        rows = pd.Series(sign * readings).groupby(owner).idxmax().to_numpy()
        rows = rows[sign * (readings[rows] - heights[owner[rows]]) >= 0]
        heights[owner[rows]] = readings[rows]
        peaks_us[owner[rows]] = times_us[rows]
    return pd.DataFrame({"tide": predicted, "level": heights, "peak_time": from_microseconds(peaks_us)})


def _is_covered(times_us: Integers, due_us: Integers, reach_us: int) -> Booleans:
    """Tell whether one run of readings without a gap covers `reach_us` on each side of each due time."""
    gaps = np.flatnonzero(np.diff(times_us) > _LONGEST_GAP_US)
    run_starts_us = np.r_[times_us[:1], times_us[gaps + 1]]
    run_ends_us = np.r_[times_us[gaps], times_us[-1:]]
    runs_started = np.searchsorted(run_starts_us, due_us - reach_us, "right")
    runs_ended = np.searchsorted(run_ends_us, due_us + reach_us)
    return np.asarray(runs_started > runs_ended)
