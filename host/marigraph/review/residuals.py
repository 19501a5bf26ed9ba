"""A record's hourly levels on a grid of whole days, its tide, and what is left when the tide is taken away."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.interpolate import CubicSpline

from marigraph.averaging import ON_THE_HOUR_S
from marigraph.means import bridged, hourly_means
from marigraph.tides import Tide, fit_tide
from marigraph_core.quality import WITHOUT_LEVEL, Reason
from marigraph_core.units import HOURS_PER_DAY, NANOSECONDS_PER_SECOND, SECONDS_PER_DAY, SECONDS_PER_HOUR

Floats = NDArray[np.float64]

LEAST_HOURS_PER_DAY = 12  # for a daily mean of residuals, in which no tide is left to alias
MAD_TO_SIGMA = 1.4826  # for a normal distribution
SHORTEST_SAMPLE_INTERVAL_S = 60  # closer samples add nothing to the timing of a change
# A fit would absorb a datum shift in its slowest constituents, and summer time in the annual sidebands of M2.
SLOWEST_FREQUENCY_PER_H = 1 / (20 * HOURS_PER_DAY)
SEASONAL_SIDEBANDS = ("H1", "H2", "MA2", "MB2", "MKS2", "MSK2")
MAIN_CONSTITUENTS = "M2 S2 N2 K2 NU2 MU2 2N2 L2 K1 O1 P1 Q1 M4 MS4 MN4 M6 2MS6".split()
_BOUNDS = [reason.label for reason in (Reason.DRY, Reason.AT_LEAST, Reason.AT_MOST)]


@dataclass(frozen=True)
class TimedLevels:
    """Levels at their own times."""

    times: Floats  # Unix times, in order
    levels: Floats

    @classmethod
    def of(cls, table: pd.DataFrame) -> "TimedLevels":
        """Take the rows whose level is a measurement of the sea."""
        usable = table["level"].notna().to_numpy() & table.index.notna()
        if "flag" in table:
            usable &= ~table["flag"].isin(WITHOUT_LEVEL).to_numpy()
        if "reason" in table:
            usable &= ~table["reason"].isin(_BOUNDS).to_numpy()
        times = unix_times(table.index)[usable]
        return cls(times, table["level"].to_numpy(float)[usable]).sorted()

    def sorted(self) -> "TimedLevels":
        """Return them in order of time, with one level for each time."""
        if (np.diff(self.times) > 0).all():
            return self
        times, first_rows = np.unique(self.times, return_index=True)
        return TimedLevels(times, self.levels[first_rows])

    def between(self, since: float, until: float) -> "TimedLevels":
        """Return those of a period, thinned to about one a minute if they are closer."""
        first, end = np.searchsorted(self.times, [since, until])
        times = self.times[first:end]
        stride = max(1, int(SHORTEST_SAMPLE_INTERVAL_S / np.median(np.diff(times)))) if len(times) > 1 else 1
        return TimedLevels(times[::stride], self.levels[first:end:stride])

    def hourly(self) -> "pd.Series[float]":
        """Return their hourly values."""
        hourly = hourly_means(pd.Series(self.levels, time_index(self.times)))["level"]
        if len(self.times) < 2 or np.median(np.diff(self.times)) < SECONDS_PER_HOUR / 2:
            return hourly
        # A clock error can put an hourly record's times between the hours, where it would have no hourly values.
        hours = unix_times(hourly.index)
        is_bridged = np.isfinite(bridged(hours, self.times, self.levels, SECONDS_PER_HOUR + ON_THE_HOUR_S))
        between = np.where(is_bridged, CubicSpline(self.times, self.levels)(hours), np.nan)
        return hourly.fillna(pd.Series(between, hourly.index))


@dataclass(frozen=True)
class DayGrid:
    """Every hour of some whole days. Arrays on it have one row a day, and NaN where there is no value."""

    hours: Floats  # Unix times, with the shape (days, 24)

    @classmethod
    def around(cls, hourly: "pd.Series[float]") -> "DayGrid":
        """Return the grid that holds these hourly levels, which may be stamped off the hour."""
        first, last = unix_times(hourly.index[[0, -1]])
        midnights = np.arange(first // SECONDS_PER_DAY, last // SECONDS_PER_DAY + 1) * SECONDS_PER_DAY
        return cls(midnights[:, None] + np.arange(HOURS_PER_DAY) * SECONDS_PER_HOUR + first % SECONDS_PER_HOUR)

    @property
    def midnights(self) -> Floats:
        """The start of each day."""
        return self.hours[:, 0] // SECONDS_PER_DAY * SECONDS_PER_DAY

    def place(self, hourly: "pd.Series[float]", delay_s: float = 0) -> Floats:
        """Put an hourly series on the grid, as it was `delay_s` before each hour."""
        values = bridged(self.hours.ravel() - delay_s, unix_times(hourly.index), as_floats(hourly), SECONDS_PER_HOUR)
        return values.reshape(self.hours.shape)


def as_floats(values: ArrayLike) -> Floats:
    """Return a Series, or the result of arithmetic, as an array of floats."""
    return np.asarray(values, float)


def unix_times(index: pd.Index) -> Floats:
    """Return the times of an index in seconds since 1970."""
    return np.asarray(pd.DatetimeIndex(index).to_numpy("M8[ns]").view(np.int64) / NANOSECONDS_PER_SECOND)


def time_index(times: Floats) -> pd.DatetimeIndex:
    """Return Unix times as an index, to the millisecond."""
    return pd.DatetimeIndex(np.round(times * 1000).astype("M8[ms]"), tz="UTC", name="time").as_unit("ns")


def timestamp(unix_time: float) -> pd.Timestamp:
    """Return a Unix time as a timestamp, to the second below it."""
    return pd.Timestamp(int(np.floor(unix_time)), unit="s", tz="UTC")


def fit_steady_tide(hourly: "pd.Series[float]", latitude: float) -> Tide:
    """Fit the tide, and leave out the constituents that could hide what a review looks for."""
    tide = fit_tide(hourly.dropna(), latitude)
    table = tide.constituents
    is_kept = (table["frequency"] > SLOWEST_FREQUENCY_PER_H) & ~table.index.isin(SEASONAL_SIDEBANDS)
    return replace(tide, constituents=table[is_kept])


def main_constituents(tide: Tide) -> Tide:
    """Return the tide with only the constituents that are large nearly everywhere."""
    return replace(tide, constituents=tide.constituents[tide.constituents.index.isin(MAIN_CONSTITUENTS)])


def predict(tide: Tide, times: Floats) -> Floats:
    """Return the tide at Unix times, in an array of any shape."""
    return tide.predict(time_index(times.ravel())).to_numpy().reshape(times.shape)


def row_means(values: Floats, least_count: int = LEAST_HOURS_PER_DAY) -> Floats:
    """Return each day's mean, or NaN if it has too few values."""
    counts = np.isfinite(values).sum(axis=1)
    return np.where(counts >= least_count, np.nansum(values, axis=1) / np.maximum(counts, 1), np.nan)


def robust_sigma(values: Floats) -> float:
    """Return the standard deviation that the median absolute deviation implies, or NaN if there are no values."""
    known = values[np.isfinite(values)]
    return MAD_TO_SIGMA * float(np.median(np.abs(known - np.median(known)))) if len(known) else np.nan


def runs(is_set: NDArray[np.bool_]) -> list[tuple[int, int]]:
    """Return the first place and the end of each run of true values."""
    edges = np.flatnonzero(np.diff(is_set, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))
