"""Takes gross faults out of a raw record, which may mix several sampling intervals."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pandas as pd

from marigraph.means import Levels, frozen, hourly_means, monthly_means
from marigraph.trends.arrays import Floats, Mask, robust_sigma
from marigraph_core.errors import InputError
from marigraph_core.quality import WITHOUT_LEVEL
from marigraph_core.units import SECONDS_PER_HOUR


class Sampling(IntEnum):
    """How far apart the rows of a part of a record are."""

    SUBDAILY = 0
    DAILY = 1
    MONTHLY = 2
    ANNUAL = 3


SAMPLING_BOUNDS_DAYS = (0.9, 27, 300)
FEWEST_ROWS_OF_A_SAMPLING = 10  # Fewer rows belong to another sampling, and only stand alone between gaps.
FARTHEST_FROM_MEDIAN_M = 20  # No tide or surge goes farther.
LEAST_SPIKE_M = 0.25
LEAST_OUTLIER_M = 0.5
OUTLIER_SIGMAS = 8
MEDIAN_WINDOW_ROWS = 25
TIDAL_DAY_S = 24.84 * SECONDS_PER_HOUR

CUBIC_RESIDUAL_WEIGHTS = (1 / 6, -2 / 3, 1, -2 / 3, 1 / 6)
NEIGHBOUR_SHARE_OF_SPIKE = 0.1
NEIGHBOUR_SIGMAS = 4


class ScreenedMeans(NamedTuple):
    """The means that a trend can rest on."""

    levels: "pd.Series[float]"
    outliers: pd.DatetimeIndex  # The times of the means that were far from their neighbours.
    notes: list[str]  # One for each kind of value that was left out.


def split_by_sampling(levels: Levels) -> dict[Sampling, pd.DataFrame]:
    """Return the usable rows of each sampling. An archive may hold monthly means at first, and hours later.

    Raises:
        InputError: These are not levels by time, or annual means are mixed with closer ones.
    """
    table = _usable_rows(levels)
    intervals_days = np.diff(table.index.to_numpy("M8[s]")) / np.timedelta64(1, "D")
    to_nearest_row_days = np.minimum(np.r_[np.inf, intervals_days], np.r_[intervals_days, np.inf])[: len(table)]
    samplings = np.digitize(to_nearest_row_days, SAMPLING_BOUNDS_DAYS)
    is_annual = samplings == Sampling.ANNUAL
    if len(table) > 1 and is_annual.mean() > 0.5:
        return {Sampling.ANNUAL: table[is_annual]}
    if is_annual.sum() >= FEWEST_ROWS_OF_A_SAMPLING:
        raise InputError("These levels mix annual means with closer ones: give one kind, or the other.")
    samplings[is_annual] = Sampling.MONTHLY  # A month may stand alone between long gaps.
    counts = np.bincount(samplings, minlength=1)
    present = [Sampling(int(each)) for each in np.flatnonzero(counts >= min(FEWEST_ROWS_OF_A_SAMPLING, counts.max()))]
    if len(present) == 1:
        return {present[0]: table}
    return {sampling: table[samplings == sampling] for sampling in present}


def screen_hours(table: pd.DataFrame) -> tuple[pd.DataFrame, Mask]:
    """Return hourly levels with the impossible, frozen and spiking ones emptied, and a mask of those."""
    hours = hourly_means(table)
    level = hours["level"]
    is_faulty = find_impossible(level.to_numpy()) | frozen(hours.index.to_numpy("M8[s]"), level.to_numpy().round(6))
    is_faulty |= find_spikes(level.mask(is_faulty).to_numpy(), SECONDS_PER_HOUR)
    return hours.assign(level=level.mask(is_faulty)), is_faulty


def screen_means(parts: dict[Sampling, pd.DataFrame]) -> ScreenedMeans:
    """Return the monthly means of a record, or its annual means as they are, without those that are faulty."""
    left_out = {}
    if Sampling.SUBDAILY in parts:
        hours, is_faulty = screen_hours(parts[Sampling.SUBDAILY])
        left_out["hours that are impossible, frozen or lone spikes"] = int(is_faulty.sum())
        parts = parts | {Sampling.SUBDAILY: hours}
    if Sampling.ANNUAL in parts:
        means = parts[Sampling.ANNUAL]
    else:
        means = pd.concat([monthly_means(table) for table in parts.values()])

    # Where the harbour dried, the low waters are missing and the mean is too high.
    is_dry = means["reason"].isin(["dry"]) if "reason" in means else np.zeros(len(means), bool)
    left_out["months in which the harbour dried"] = int(is_dry.sum())
    level = means.loc[np.isfinite(means["level"].to_numpy(float)) & ~is_dry, "level"].astype(float)
    level = level[~level.index.duplicated()].sort_index()

    # A running median follows a step in the datum, so the means beside a step are not outliers.
    residuals = level - level.rolling(MEDIAN_WINDOW_ROWS, center=True, min_periods=1).median()
    is_outlier = residuals.abs() > max(LEAST_OUTLIER_M, OUTLIER_SIGMAS * robust_sigma(residuals.to_numpy()))
    if is_outlier.any():
        first = level.index[is_outlier][0]
        left_out[f"means far from their neighbours, the first in {first:%Y-%m}"] = int(is_outlier.sum())
    notes = [f"Left out {what}: {count:,}." for what, count in left_out.items() if count]
    return ScreenedMeans(level[~is_outlier], pd.DatetimeIndex(level.index[is_outlier]), notes)


def find_impossible(levels: Floats) -> Mask:
    """Mark the levels that are farther from the median than any sea goes."""
    known = levels[np.isfinite(levels)]
    median = np.median(known) if len(known) else 0.0
    return np.asarray(np.abs(levels - median) > FARTHEST_FROM_MEDIAN_M)


def cubic_residuals(levels: Floats) -> Floats:
    """Return each sample's departure from the cubic through its four neighbours, or NaN where one is missing."""
    padded = np.pad(levels, 2, constant_values=np.nan)
    return np.asarray(np.convolve(padded, CUBIC_RESIDUAL_WEIGHTS, "valid"), np.float64)


def find_spikes(levels: Floats, interval_s: float) -> Mask:
    """Mark single samples that lie far off the curve through their neighbours. `levels` are `interval_s` apart.

    The crest of a surge is no spike, because it lifts its neighbours too.
    """
    all_residuals = cubic_residuals(np.pad(levels, 1, constant_values=np.nan))
    residuals = all_residuals[1:-1]
    before = all_residuals[:-2]
    after = all_residuals[2:]
    sigma = robust_sigma(residuals)
    size = np.abs(residuals)

    # This is what would remain of the neighbours' residuals if the sample were put on the curve.
    effect_on_neighbours = CUBIC_RESIDUAL_WEIGHTS[1] * residuals
    remainder = np.fmax(np.abs(before - effect_on_neighbours), np.abs(after - effect_on_neighbours))
    is_alone = remainder < NEIGHBOUR_SHARE_OF_SPIKE * size + NEIGHBOUR_SIGMAS * sigma
    is_largest = size >= np.fmax(np.abs(before), np.abs(after))
    # A steep tide in shallow water also leaves the cubic, but does so again a tidal day earlier and later.
    lag = round(TIDAL_DAY_S / interval_s)
    padded_size = np.pad(size, lag, constant_values=np.nan)
    tidal_size = np.nan_to_num(np.fmin(padded_size[: -2 * lag], padded_size[2 * lag :]))
    is_spike = (size - tidal_size > max(LEAST_SPIKE_M, OUTLIER_SIGMAS * sigma)) & is_alone & is_largest

    # Beside a gap only one side has neighbours. Their parabola is a weaker test, so the limit is higher.
    third_differences = np.abs(np.diff(np.pad(levels, 3, constant_values=np.nan), 3))
    one_sided = np.fmin(third_differences[:-3], third_differences[3:])
    one_sided_limit = max(LEAST_OUTLIER_M, OUTLIER_SIGMAS * robust_sigma(third_differences))
    return np.asarray(is_spike | (np.isnan(residuals) & (one_sided > one_sided_limit)))


def _usable_rows(levels: Levels) -> pd.DataFrame:
    """Return the dated rows in order, each time once, with rejected levels emptied."""
    table = levels.to_frame("level") if isinstance(levels, pd.Series) else levels
    if not isinstance(table, pd.DataFrame) or not isinstance(table.index, pd.DatetimeIndex) or "level" not in table:
        raise InputError("A trend needs a `level` column, indexed by time.")
    if not pd.api.types.is_numeric_dtype(table["level"]):
        raise InputError("Levels must be numbers, in metres.")
    table = table.filter(["level", "flag", "reason", "missing_days"])
    if table.index.hasnans or not table.index.is_monotonic_increasing:
        table = table[table.index.notna()].sort_index(kind="stable")
    is_repeat = table.index[1:] == table.index[:-1]
    if is_repeat.any():
        table = table[~np.r_[False, is_repeat]]
    if "flag" in table:
        table = table.assign(level=table["level"].mask(table["flag"].isin(WITHOUT_LEVEL)))
    times = pd.DatetimeIndex(table.index)
    return table.set_axis(times.tz_convert("UTC") if times.tz else times.tz_localize("UTC"))
