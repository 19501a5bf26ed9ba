"""Tidal datums: the means of high and low waters, and those that predictions give for an epoch."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from marigraph.tides.arrays import Floats, Integers
from marigraph.tides.times import HOUR_US, M2_PERIOD_H, to_microseconds
from marigraph.tides.turning_points import LEAST_RANGE_M, high_and_low_waters
from marigraph_core.errors import InputError
from marigraph_core.times import FIRST_YEAR, LAST_YEAR

Predictor = Callable[[pd.DatetimeIndex], pd.Series]

_MOST_EPOCH_YEARS = 100
_TIDAL_DAY_US = round(2 * M2_PERIOD_H * HOUR_US)
_TIDAL_DAY_STARTS = 8


class Epoch(NamedTuple):
    """The calendar years, both included, over which datums are taken."""

    first_year: int
    last_year: int

    @classmethod
    def parse(cls, epoch: "str | tuple[int, int]") -> "Epoch":
        """Read "1983-2001", "2019" or (1983, 2001), or raise InputError."""
        text = epoch if isinstance(epoch, str) else "-".join(map(str, epoch))
        match = re.fullmatch(r"\s*(\d{4})(?:\s*[-–/]\s*(\d{4}))?\s*", text)
        if match:
            first = int(match[1])
            last = int(match[2] or first)
            if FIRST_YEAR <= first <= last <= LAST_YEAR and last - first < _MOST_EPOCH_YEARS:
                return cls(first, last)
        raise InputError(
            f"`epoch` cannot be {text[:40]!r}: give up to {_MOST_EPOCH_YEARS} years between {FIRST_YEAR} and "
            f"{LAST_YEAR}, such as 2002-2020."
        )

    @property
    def start(self) -> pd.Timestamp:
        """Its first instant."""
        return pd.Timestamp(year=self.first_year, month=1, day=1, tz="UTC")

    @property
    def end(self) -> pd.Timestamp:
        """The first instant after it."""
        return pd.Timestamp(year=self.last_year + 1, month=1, day=1, tz="UTC")

    def __str__(self) -> str:
        return f"{self.first_year}-{self.last_year}"


# This is a whole cycle of the Moon's node. It is fixed, so that the same constants always give the same datums.
DEFAULT_EPOCH = Epoch(2020, 2038)


def predicted_waters(predict: Predictor, start: pd.Timestamp, end: pd.Timestamp) -> pd.DataFrame:
    """Return the high and low waters of many years, with those of a tide too small for a tide table."""
    levels = predict(pd.date_range(start.floor("h"), end, freq="30min"))
    return high_and_low_waters(levels, min_range=min(LEAST_RANGE_M, levels.std() / 4))


def predicted_datums(predict: Predictor, mean: float, epoch: Epoch) -> dict[str, float]:
    """Return the datums from the highest to the lowest. Those of high and low waters are NaN if there is no tide."""
    waters = predicted_waters(predict, epoch.start, epoch.end)
    highs = waters["level"][waters["kind"] == "high"]
    lows = waters["level"][waters["kind"] == "low"]
    return {"HAT": float(highs.max()), **mean_datums(highs, lows, mean), "LAT": float(lows.min())}


def mean_datums(highs: pd.Series, lows: pd.Series, mean: float) -> dict[str, float]:
    """Return MHHW, MHW, MSL, MTL, MLW and MLLW. A high or low water that was not measured is NaN in its series."""
    return {
        "MHHW": _mean_of_daily_highest(to_microseconds(highs.index), highs.to_numpy()),
        "MHW": float(highs.mean()),
        "MSL": float(mean),
        "MTL": float(highs.mean() + lows.mean()) / 2,
        "MLW": float(lows.mean()),
        "MLLW": -_mean_of_daily_highest(to_microseconds(lows.index), -lows.to_numpy()),
    }


def _mean_of_daily_highest(times_us: Integers, highs: Floats) -> float:
    """Average the highest of each complete tidal day.

    A day that starts near a high water may miss it, so several starts are tried and the highest mean is taken.
    """
    means = []
    for start_us in range(0, _TIDAL_DAY_US, _TIDAL_DAY_US // _TIDAL_DAY_STARTS):
        days = (times_us - start_us) // _TIDAL_DAY_US
        daily = np.maximum.reduceat(highs, np.flatnonzero(np.diff(days, prepend=days[:1] - 1)))
        if np.isfinite(daily).any():
            means.append(float(np.nanmean(daily)))
    return max(means, default=np.nan)
