"""The highest water of each day and of each storm, measured from the trend's line."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from marigraph.means import Levels, frozen
from marigraph.trends.arrays import Floats, Integers, Mask, decimal_years
from marigraph.trends.screening import (
    Sampling,
    cubic_residuals,
    find_impossible,
    find_spikes,
    screen_hours,
    split_by_sampling,
)
from marigraph.trends.trend import Trend
from marigraph_core.errors import InputError
from marigraph_core.units import HOURS_PER_DAY, HOURS_PER_YEAR, SECONDS_PER_HOUR

AVERAGING_S = 900  # Quarter hours leave out waves, but miss the top of even a large tide by only a centimetre.
SMOOTH_SAMPLES = 5
SMOOTH_RESIDUAL_M = 0.08  # An hour that is 25 cm too high gives more than this at its ends.
STORM_DAYS = 3  # Highs that are this close together belong to one storm.
FEWEST_YEARS = 5
LEAST_COVERAGE = 0.9  # Five calendar years with a few gaps are enough.
UNCERTAINTY_OF_A_FOUND_STEP = pd.Timedelta(days=50)  # Monthly means place a step no better.


@dataclass(frozen=True)
class DailyHighs:
    """Each day's highest level, however few of its hours were measured.

    Attributes:
        days: By the time of the high: `level` on the latest datum and `height` above the trend's line, in metres, and
            `hours`, the number of that day's hours that were measured.
        rejected: The heights of the levels that were taken for faults, by time.
    """

    days: pd.DataFrame
    rejected: "pd.Series[float]"

    @property
    def measured_years(self) -> float:
        """The length of the record without its gaps."""
        return float(self.days["hours"].sum() / HOURS_PER_YEAR)

    def storm_peaks(self) -> pd.DataFrame:
        """Return the days that are higher than all others within three days (declustering)."""
        # Ranks settle ties in favour of the earlier day.
        ranks = self.days["height"].rank(method="first", ascending=False)
        ranks.index = pd.DatetimeIndex(ranks.index).normalize()
        best = ranks.asfreq("D").rolling(2 * STORM_DAYS + 1, center=True, min_periods=1).min()
        is_peak: Mask = ranks.to_numpy() == best[ranks.index].to_numpy()
        return self.days[is_peak]


def daily_highs(levels: Levels, trend: Trend) -> DailyHighs:
    """Find each day's highest quarter-hour level, or its highest hourly level in an hourly record.

    Raises:
        InputError: There are under five years of hourly or closer levels.
    """
    subdaily = split_by_sampling(levels).get(Sampling.SUBDAILY)
    if subdaily is None or subdaily["level"].isna().all():
        raise InputError("Return levels and flood days need hourly or closer levels.")
    samples = _quarter_hours(subdaily["level"].dropna())
    times = pd.DatetimeIndex(samples.index)
    is_faulty = _find_faults(samples, subdaily)

    for time, size in zip(trend.steps.index, trend.steps, strict=True):
        samples = samples + size * (times < time)
        if time not in trend.named_steps:
            is_faulty |= abs(times - time) <= UNCERTAINTY_OF_A_FOUND_STEP
    heights = samples - trend.line(decimal_years(times))
    is_faulty |= _in_outlying_months(heights, trend)

    table = pd.DataFrame({"level": samples, "height": heights})[~is_faulty].rename_axis("time")
    hours = pd.Series(table.index.to_numpy("M8[s]").astype(np.int64) // SECONDS_PER_HOUR, table.index)
    day_numbers = hours.to_numpy() // HOURS_PER_DAY
    days = table.loc[table["height"].groupby(day_numbers).idxmax()]
    is_new_hour = hours.diff() != 0
    highs = DailyHighs(days.assign(hours=is_new_hour.groupby(day_numbers).sum().to_numpy()), heights[is_faulty])
    if highs.measured_years < FEWEST_YEARS * LEAST_COVERAGE:
        raise InputError(f"Return levels and flood days need {FEWEST_YEARS} years of hourly levels.")
    return highs


def _quarter_hours(levels: "pd.Series[float]") -> "pd.Series[float]":
    """Return the mean of each quarter hour that holds a level, stamped with its middle."""
    seconds = levels.index.to_numpy("M8[s]").astype(np.int64)
    means = levels.groupby((seconds + AVERAGING_S // 2) // AVERAGING_S).mean()
    return means.set_axis(pd.to_datetime(means.index.to_numpy() * AVERAGING_S, unit="s", utc=True))


def _find_faults(samples: "pd.Series[float]", subdaily: pd.DataFrame) -> Mask:
    """Mark the quarter hours that are impossible, frozen or spikes, or that make a whole hour a spike."""
    levels = np.asarray(samples, np.float64)
    times = samples.index.to_numpy("M8[s]")
    is_faulty = find_impossible(levels) | frozen(times, levels.round(6))
    is_spike, is_smooth = _compare_with_neighbours(times.astype(np.int64), np.where(is_faulty, np.nan, levels))

    hours, is_faulty_hour = screen_hours(subdaily)
    nearest = hours.index[is_faulty_hour].get_indexer(samples.index, "nearest", tolerance=pd.Timedelta(minutes=30))
    # A sharp surge can look like a spike from hour to hour. If its quarter hours lie on a smooth curve, it is real.
    return np.asarray(is_faulty | is_spike | ((nearest >= 0) & ~is_smooth))


def _compare_with_neighbours(times_s: Integers, levels: Floats) -> tuple[Mask, Mask]:
    """Mark the quarter hours that are spikes, and those that lie on a smooth curve. An hourly record has neither."""
    is_spike = np.zeros(len(levels), bool)
    is_smooth = np.zeros(len(levels), bool)
    is_adjacent = np.diff(times_s) == AVERAGING_S
    has_neighbour = np.r_[False, is_adjacent] | np.r_[is_adjacent, False]
    if has_neighbour.any():
        places = (times_s[has_neighbour] - times_s[has_neighbour][0]) // AVERAGING_S
        evenly_spaced = np.full(places[-1] + 1, np.nan)
        evenly_spaced[places] = levels[has_neighbour]
        is_spike[has_neighbour] = find_spikes(evenly_spaced, AVERAGING_S)[places]
        largest_residuals = pd.Series(cubic_residuals(evenly_spaced)).abs().rolling(SMOOTH_SAMPLES, center=True).max()
        is_smooth[has_neighbour] = largest_residuals.to_numpy()[places] < SMOOTH_RESIDUAL_M
    return is_spike, is_smooth


def _in_outlying_months(heights: "pd.Series[float]", trend: Trend) -> Mask:
    """Mark the levels of the months that the trend left out because their mean is far from its neighbours'."""
    months = heights.index.to_numpy("M8[s]").astype("M8[M]")
    return np.isin(months, trend.outliers.to_numpy("M8[s]").astype("M8[M]"))
