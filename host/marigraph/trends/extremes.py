"""Floods as the mean level rises: today's tides and storms, carried up with the trend's line."""

from collections.abc import Iterable
from typing import TypeVar

import numpy as np
import pandas as pd

from marigraph.means import Levels
from marigraph.trends.red_noise import Floats
from marigraph.trends.screening import CLOSE, LEAST_WILD, by_sampling, screened_hours
from marigraph.trends.trend import Trend, decimal_years
from marigraph_core.errors import InputError

Year = TypeVar("Year", bound=float)

PERIODS = (1, 2, 10, 50, 100)  # years
FEWEST_YEARS = 5
FEWEST_HOURS = 20  # for a day's highest level to be known
STORM_DAYS = 3  # highs this close together are one event
PEAKS_A_YEAR = 3
REACH = 5  # no return period is given beyond this many times the record's length
RESAMPLES = 1000
DAYS = 365.2425
BESIDE_A_STEP = pd.Timedelta(days=50)  # monthly means place a step no better


def return_levels(levels: Levels, trend: Trend, year: float) -> pd.DataFrame:
    """The hourly level passed once in each `period` of years, at `year`'s mean level, with a 95% interval.

    A generalised Pareto distribution is fitted to the highest three events a year.
    """
    return levels_of_highs(daily_highs(levels, trend), trend, [year])[year]


def flood_days(levels: Levels, trend: Trend, year: float, flood_level: float) -> tuple[float, float, float]:
    """Days a year on which the hourly level passes `flood_level`, and the same at each end of the trend's interval."""
    return days_of_highs(daily_highs(levels, trend), trend, year, flood_level)


def levels_of_highs(highs: "pd.Series[float]", trend: Trend, at: Iterable[Year]) -> dict[Year, pd.DataFrame]:
    """A table for each year of `at`. They differ only in the mean level, so one fit serves all."""
    years = len(highs) / DAYS
    days = highs.asfreq("D")
    # Of two equal highs within one event, the tiny tilt keeps the first.
    days -= 1e-12 * np.arange(len(days))
    peaks = days[days == days.rolling(2 * STORM_DAYS + 1, center=True, min_periods=1).max()]
    peaks = peaks.nlargest(round(PEAKS_A_YEAR * years) + 1)
    if len(peaks) <= years:
        raise InputError("Return levels need storms or tides, and these levels only drift.")
    threshold, peaks = peaks.iloc[-1], peaks.iloc[:-1]
    periods = np.array([period for period in PERIODS if period <= REACH * years], float)

    # Stormy years and high years come whole, so whole years are drawn again.
    chance, excess = np.random.default_rng(0), (peaks - threshold).sort_values()
    calendar, year_of = np.unique(pd.DatetimeIndex(highs.index).year), pd.DatetimeIndex(excess.index).year
    draws = chance.multinomial(len(calendar), np.full(len(calendar), 1 / len(calendar)), RESAMPLES)
    repeats, values = draws[:, np.searchsorted(calendar, year_of)], np.asarray(excess, np.float64)
    again = np.array([_pareto(np.repeat(values, times), years, periods) for times in repeats if times.sum() > 4])
    best = _pareto(values, years, periods)
    errors = np.percentile(again, [2.5, 97.5], axis=0) - best

    tables = {}
    for year in at:
        mean = trend.project(year)
        below, above = np.hypot(errors, mean.ci95)
        level = mean.level + threshold + best
        columns = {"level": level, "lower": level - below, "upper": level + above}
        tables[year] = pd.DataFrame(columns, pd.Index(periods.astype(int), name="period"))
    return tables


def days_of_highs(
    highs: "pd.Series[float]", trend: Trend, year: float, flood_level: float
) -> tuple[float, float, float]:
    if not np.isfinite(flood_level):
        raise InputError(f"The flood level cannot be {flood_level}: give it in metres.")
    mean = trend.project(year)
    likely, fewest, most = (
        DAYS * float((highs + mean.level + error > flood_level).mean()) for error in (0, -mean.ci95, mean.ci95)
    )
    return likely, fewest, most


def daily_highs(levels: Levels, trend: Trend) -> "pd.Series[float]":
    """Each day's highest hour, above the trend's line."""
    close = by_sampling(levels).get(CLOSE)
    if close is None:
        raise InputError("Return levels and flood days need hourly or closer levels.")
    hours = screened_hours(close)[0]["level"]
    for time, size in zip(trend.steps.index, trend.steps, strict=True):
        hours = (hours + size * (hours.index < time)).where(abs(hours.index - time) > BESIDE_A_STEP)
    # A month that was too wild for the trend gives no flood either.
    months, used = (index.to_numpy("M8[s]").astype("M8[M]") for index in (hours.index, trend.means.index))
    departures = hours - trend.line(decimal_years(hours.index))
    is_wild = departures.groupby(months).transform("median").abs() > LEAST_WILD
    by_day = departures.mask(is_wild & ~np.isin(months, used)).resample("D")
    highs: pd.Series[float] = by_day.max()[by_day.count() >= FEWEST_HOURS]
    if len(highs) < FEWEST_YEARS * DAYS * 0.9:
        raise InputError(f"Return levels and flood days need {FEWEST_YEARS} years of hourly levels.")
    return highs


def _pareto(excess: Floats, years: float, periods: Floats) -> Floats:
    """By probability-weighted moments (Hosking and Wallis, 1987), which are steady in small samples. Sorted input."""
    count = len(excess)
    mean, weighted = excess.mean(), (excess * np.linspace(1, 0, count)).mean()
    shape = float(np.clip(2 - mean / max(mean - 2 * weighted, 1e-12), -0.5, 0.5)) or 1e-9
    return np.asarray(mean * (1 - shape) / shape * ((periods * count / years) ** shape - 1))
