"""What the weather adds to the tide."""

import numpy as np
import pandas as pd

from marigraph.tides.astronomy import HOUR, from_microseconds, microseconds
from marigraph.tides.observations import Observations
from marigraph.tides.tide import Tide

_MINUTE = HOUR // 60
_REACH = 3 * HOUR  # from the predicted high water, over which the record must be whole


def surge(levels: pd.Series | pd.DataFrame, tide: Tide) -> pd.DataFrame:
    """`level`, `tide` and their difference `surge`, at each usable reading. Dry rows have none."""
    record = Observations.of(levels, tide.bed)
    exact = record.side == 0
    predicted = tide.predict(from_microseconds(record.ticks[exact]))
    observed = record.levels[exact]
    return pd.DataFrame(
        {"level": observed, "tide": predicted.to_numpy(), "surge": observed - predicted.to_numpy()}, predicted.index
    )


def skew_surges(levels: pd.Series | pd.DataFrame, tide: Tide) -> pd.DataFrame:
    """For each predicted high water: its `tide`, the highest `level` of that tide, its `peak_time`, and `skew_surge`.

    A tide is left out if more than an hour's readings are missing within three hours of its high water.
    """
    table = surge(levels, tide)
    ticks, residuals = microseconds(table.index), table["surge"].to_numpy()
    span = table.index[[0, -1]] if len(table) else from_microseconds(np.zeros(2, np.int64))
    waters = tide.high_and_low_waters(*span)
    highs = waters["level"][waters["kind"] == "high"]
    due = microseconds(highs.index)

    gaps = np.flatnonzero(np.diff(ticks) > HOUR + _MINUTE)
    # A drying harbour is not asked for readings while it is dry.
    reach = _REACH if tide.bed is None else HOUR
    gap_starts, gap_ends = np.r_[ticks[gaps], ticks[-1:]], np.r_[ticks[:1], ticks[gaps + 1]]
    whole = np.searchsorted(gap_ends, due - reach, "right") > np.searchsorted(gap_starts, due + reach)

    # Hourly readings miss the crest, so the surge is carried between them on the tide's own curve.
    between = (due[whole, None] + np.arange(-reach, reach, 6 * _MINUTE)).ravel()
    filled = tide.predict(from_microseconds(between)).to_numpy()
    if len(between):
        filled = filled + np.interp(between, ticks, residuals)
    times, heights = np.r_[ticks, between], np.r_[table["level"].to_numpy(), filled]
    # Each moment belongs to the nearest high water.
    owner = np.searchsorted((due[:-1] + due[1:]) // 2, times)
    peaks = pd.Series(heights).groupby(owner).idxmax().reindex(np.flatnonzero(whole)).to_numpy(int)
    result = pd.DataFrame({"tide": highs[whole], "level": heights[peaks], "peak_time": from_microseconds(times[peaks])})
    return result.assign(skew_surge=result["level"] - result["tide"])
