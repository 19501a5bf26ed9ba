"""Floods as the mean level rises: the record's tides and storms, carried up with the trend's line."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from marigraph.means import Levels
from marigraph.trends.peaks import DailyHighs, daily_highs
from marigraph.trends.tails import Tail, fit_tail
from marigraph.trends.trend import Trend
from marigraph_core.errors import InputError
from marigraph_core.units import DAYS_PER_YEAR, HOURS_PER_YEAR

RETURN_PERIODS_YEARS = (1, 2, 10, 50, 100)
LONGEST_PERIOD_IN_RECORD_LENGTHS = 5
DEFAULT_PEAKS_PER_YEAR = 3
FEWEST_PEAKS = 10
HOURS_IN_A_COMPLETE_DAY = 20
SHARE_OF_A_COMPLETE_YEAR = 0.75
MOST_REJECTED_PEAKS_NAMED = 3


class FloodDays(NamedTuple):
    """Days a year, and the same at each end of the trend's 95% interval."""

    days: float
    lower: float
    upper: float


@dataclass(frozen=True)
class Extremes:
    """The distribution of a station's highest waters.

    Attributes:
        peaks: The floods that were fitted, by time. `level` is as measured, on the latest datum. `level_now` is moved
            with the trend to the mean level of the record's last year. Both are in metres.
        threshold: The `level_now` that the peaks pass, or None if they are annual maxima.
        years: The length of the record that the peaks stand for, without its gaps.
        notes: What the user should know about the peaks.
    """

    peaks: pd.DataFrame = field(repr=False)
    threshold: float | None
    years: float
    notes: list[str]
    _tail: Tail = field(repr=False)
    _base_height: float = field(repr=False)  # The tail's base, in metres above the trend's line.
    _highs: DailyHighs = field(repr=False)
    _trend: Trend = field(repr=False)

    @property
    def shape(self) -> float:
        """The distribution's shape parameter, which is negative if the levels have an upper bound."""
        return self._tail.shape

    @property
    def distribution(self) -> str:
        """The name of the fitted distribution."""
        if self.threshold is None:
            return "generalised extreme value" if self.shape else "Gumbel"
        return "generalised Pareto" if self.shape else "exponential"

    def observed_periods(self) -> "pd.Series[float]":
        """Return each peak's return period in years, from its rank alone (Weibull's plotting position)."""
        ranks = self.peaks["level_now"].rank(ascending=False, method="first")
        return (len(ranks) + 1) / ranks * self.years / len(ranks)

    def return_levels(self, year: float, periods: Sequence[float] | None = None) -> pd.DataFrame:
        """Return the level that is passed once in each period, at the mean level of `year`.

        Args:
            year: A calendar year.
            periods: In years. By default, those of 1, 2, 10, 50 and 100 that the peaks can support.

        Returns:
            `level`, and the `lower` and `upper` ends of its 95% interval, in metres, by `period`.

        Raises:
            InputError: A period is shorter than the usual time between the peaks.
        """
        if periods is None:
            longest = LONGEST_PERIOD_IN_RECORD_LENGTHS * self.years
            periods = [each for each in RETURN_PERIODS_YEARS if each <= longest and self._passed_by_peaks(each)]
        mean = self._trend.project(year)
        rows = []
        for period in periods:
            if not self._passed_by_peaks(period):
                raise InputError(f"These peaks are too rare to give a level for a period of {period:g} years.")
            # The return period of annual maxima counts years with a flood, and not floods.
            yearly_rate = -math.log1p(-1 / period) if self.threshold is None else 1 / period
            height, lowest, highest = self._tail.height(yearly_rate)
            level = mean.level + self._base_height + height
            lower = level - math.hypot(height - lowest, mean.ci95)
            upper = level + math.hypot(highest - height, mean.ci95)
            rows.append((level, lower, upper))
        return pd.DataFrame(rows, pd.Index(periods, name="period"), ["level", "lower", "upper"])

    def flood_days(self, year: float, flood_level: float) -> FloodDays:
        """Return the days a year on which the sea passes `flood_level`, in metres, at the mean level of `year`."""
        return _count_flood_days(self._highs, self._trend, year, flood_level)

    def _passed_by_peaks(self, period: float) -> bool:
        return period > 1 if self.threshold is None else period * len(self.peaks) >= self.years


def fit_extremes(
    levels: Levels, trend: Trend, *, threshold: float | None = None, annual_maxima: bool = False
) -> Extremes:
    """Fit the distribution of the highest waters, with the trend taken out.

    Args:
        levels: Five years or more of hourly or closer levels, in metres by time.
        trend: The trend of the same record.
        threshold: Fit the storms that pass this level, in metres at the mean level of the record's last year.
            By default it is passed three times a year.
        annual_maxima: Fit the highest water of each calendar year instead.

    Raises:
        InputError: The record is too short, or gives too few peaks, or both methods were chosen.
    """
    if annual_maxima and threshold is not None:
        raise InputError("Give either `threshold` or `annual_maxima`.")
    highs = daily_highs(levels, trend)
    mean_now = trend.project(trend.last_year).level
    if annual_maxima:
        peaks, notes = _annual_maxima(highs)
        base_height = float(peaks["height"].min())
        years = float(len(peaks))
    else:
        base_height = _default_threshold(highs) if threshold is None else threshold - mean_now
        peaks = _peaks_over(highs, base_height, mean_now)
        notes = []
        years = highs.measured_years
    if peaks["height"].round(4).nunique() < 2:
        raise InputError("Return levels need storms or tides, and the peaks of these levels are all alike.")
    return Extremes(
        peaks=pd.DataFrame({"level": peaks["level"], "level_now": peaks["height"] + mean_now}),
        threshold=None if annual_maxima else base_height + mean_now,
        years=years,
        notes=notes + _rejection_notes(highs, base_height),
        _tail=fit_tail(peaks["height"].to_numpy() - base_height, None if annual_maxima else years),
        _base_height=base_height,
        _highs=highs,
        _trend=trend,
    )


def return_levels(levels: Levels, trend: Trend, year: float) -> pd.DataFrame:
    """Return `Extremes.return_levels` for `year`, by the default method of `fit_extremes`."""
    return fit_extremes(levels, trend).return_levels(year)


def flood_days(levels: Levels, trend: Trend, year: float, flood_level: float) -> FloodDays:
    """Return the days a year on which the sea passes `flood_level`, in metres, at the mean level of `year`."""
    return _count_flood_days(daily_highs(levels, trend), trend, year, flood_level)


def _count_flood_days(highs: DailyHighs, trend: Trend, year: float, flood_level: float) -> FloodDays:
    if not math.isfinite(flood_level):
        raise InputError(f"The flood level cannot be {flood_level}: give it in metres.")
    mean = trend.project(year)
    is_complete = highs.days["hours"] >= HOURS_IN_A_COMPLETE_DAY

    def days_per_year(mean_level: float) -> float:
        is_flood = highs.days["height"] + mean_level > flood_level
        # A day with a gap counts only if it flooded, because otherwise nothing is known of it.
        return DAYS_PER_YEAR * float(is_flood.sum() / max((is_flood | is_complete).sum(), 1))

    return FloodDays(*(days_per_year(mean.level + error) for error in (0, -mean.ci95, mean.ci95)))


def _default_threshold(highs: DailyHighs) -> float:
    count = round(DEFAULT_PEAKS_PER_YEAR * highs.measured_years)
    heights = highs.storm_peaks()["height"].nlargest(count + 1)
    if len(heights) <= FEWEST_PEAKS:
        raise InputError("Return levels need storms or tides, and these levels only drift.")
    return float(heights.iloc[-1])


def _peaks_over(highs: DailyHighs, threshold_height: float, mean_now: float) -> pd.DataFrame:
    storms = highs.storm_peaks()
    peaks = storms[storms["height"] > threshold_height]
    if len(peaks) < FEWEST_PEAKS or len(peaks) == len(storms):
        highest = mean_now + storms["height"].nlargest(FEWEST_PEAKS + 1).iloc[-1]
        raise InputError(
            f"{len(peaks)} of {len(storms)} high waters pass {mean_now + threshold_height:.2f} m, which suits no fit: "
            f"give a `threshold` between {mean_now + storms['height'].median():.2f} and {highest:.2f} m."
        )
    return peaks


def _annual_maxima(highs: DailyHighs) -> tuple[pd.DataFrame, list[str]]:
    """Return the highest storm of each year, and a note on the years that were left out."""
    storms = highs.storm_peaks()
    maxima = storms.loc[storms["height"].groupby(pd.DatetimeIndex(storms.index).year).idxmax()]
    calendar_years = pd.DatetimeIndex(maxima.index).year
    hours = highs.days["hours"].groupby(pd.DatetimeIndex(highs.days.index).year).sum()
    is_complete = hours[calendar_years].to_numpy() >= SHARE_OF_A_COMPLETE_YEAR * HOURS_PER_YEAR
    # A year with long gaps has probably missed its maximum, unless what it holds is already high.
    is_used = is_complete | (maxima["height"] > maxima["height"][is_complete].median()).to_numpy()
    if is_used.sum() < FEWEST_PEAKS:
        raise InputError(
            f"The record has {is_used.sum()} annual maxima, and needs {FEWEST_PEAKS}: leave out `annual_maxima`."
        )
    if is_used.all():
        return maxima, []
    left_out = ", ".join(map(str, calendar_years[~is_used]))
    return maxima[is_used], [f"These years have long gaps and no high flood, so they give no maximum: {left_out}."]


def _rejection_notes(highs: DailyHighs, base_height: float) -> list[str]:
    """Name the days on which a level that was taken for a fault would have been a peak."""
    rejected = highs.rejected[highs.rejected > base_height].sort_values(ascending=False)
    days = np.asarray(pd.DatetimeIndex(rejected.index).normalize().unique().strftime("%Y-%m-%d"))
    if not len(days):
        return []
    highest = ", ".join(days[:MOST_REJECTED_PEAKS_NAMED])
    return [f"Days whose high levels are faulty or too near a step to be peaks: {len(days):,}. The highest: {highest}."]
