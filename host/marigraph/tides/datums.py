"""Tidal datums, from predictions over a whole cycle of the Moon's node."""

from collections.abc import Callable

import pandas as pd

from marigraph.tides.astronomy import HOUR, microseconds
from marigraph.tides.turning_points import high_and_low_waters

# Fixed, so that the same constants always give the same datums.
EPOCH = "2020-01-01", "2039-01-01"
_TIDAL_DAY = round(24.8412 * HOUR)


def tidal_datums(predict: Callable[[pd.DatetimeIndex], pd.Series], mean: float) -> dict[str, float]:
    """From the highest to the lowest. The means of high and low waters are NaN where there is no tide."""
    levels = predict(pd.date_range(*EPOCH, freq="30min"))
    waters = high_and_low_waters(levels, min_range=min(0.03, levels.std() / 4))
    highs, lows = (waters["level"][waters["kind"] == kind] for kind in ("high", "low"))
    datums = {
        "HAT": highs.max(),
        "MHHW": _mean_of_higher(highs),
        "MHW": highs.mean(),
        "MSL": mean,
        "MTL": (highs.mean() + lows.mean()) / 2,
        "MLW": lows.mean(),
        "MLLW": -_mean_of_higher(-lows),
        "LAT": lows.min(),
    }
    return {name: float(level) for name, level in datums.items()}


def _mean_of_higher(highs: pd.Series) -> float:
    """The highest of each tidal day. A day that starts near a high water may miss it, so the best start is taken."""
    ticks = microseconds(highs.index)
    starts = range(0, _TIDAL_DAY, _TIDAL_DAY // 8)
    return float(max(highs.groupby((ticks - start) // _TIDAL_DAY).max().mean() for start in starts))
