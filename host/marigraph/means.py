"""Hourly, daily and monthly means, each stamped with the middle of its span, on a grid with no holes."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from marigraph.averaging import (
    ON_THE_HOUR_S,
    WEATHER_COLUMNS,
    Floats,
    Integers,
    aggregate_flags,
    bin_starts,
    flag_severity,
    hourly_levels,
    nearest_hours,
    weather_means,
    weighted_means,
)
from marigraph_core.errors import InputError
from marigraph_core.quality import WITHOUT_LEVEL, Flag, Reason
from marigraph_core.units import HOURS_PER_DAY, MINUTES_PER_HOUR, SECONDS_PER_DAY, SECONDS_PER_HOUR, SECONDS_PER_MINUTE

Levels = pd.Series | pd.DataFrame

# How far past its stamp a mean looks. A forecast may use a mean only once that time has gone by.
HOURLY_REACH = pd.Timedelta(minutes=30)
DAILY_REACH = pd.Timedelta(hours=22, minutes=30)

LEVEL_COLUMNS = ("level", "level_filtered")
CORRECTION_COLUMNS = ("level_correction", "time_correction")
MOST_MISSING_DAYS = 15  # the PSMSL's rule for a monthly mean
LEAST_SUSPECT_SHARE_OF_MONTH = 0.02  # fewer levels, each half a metre wrong, move the month's mean by under 1 cm
FROZEN_DURATION = np.timedelta64(48, "h")  # no sea stands still for so long
FROZEN_SAMPLES = 12  # a few equal daily or monthly values can be chance

# Doodson's X0 filter: 39 hourly weights that cancel the diurnal and shorter tides.
_DOODSON_HALF = [2, 1, 1, 2, 0, 1, 1, 0, 2, 0, 1, 1, 0, 1, 0, 0, 1, 0, 1]
DOODSON_WEIGHTS = np.array([*reversed(_DOODSON_HALF), 0, *_DOODSON_HALF]) / 30
_DOODSON_LAGS_H = np.arange(len(DOODSON_WEIGHTS)) - len(_DOODSON_HALF)
_IS_WITHIN_DAY = np.abs(_DOODSON_LAGS_H) < HOURS_PER_DAY / 2
# For a day that lacks the hours around it. Period in hours: amplitude in metres, at a port with a large tide.
_TIDES_TO_CANCEL = {25.819: 0.3, 23.934: 0.4, 12.658: 0.4, 12.421: 2.0, 12.0: 0.7, 6.210: 0.2, 6.103: 0.1, 4.140: 0.1}
_HOURLY_NOISE_M = 0.05

_REASON_LABELS = np.array([reason.label for reason in Reason])


def hourly_means(table: Levels, *, keep_tide: bool = True) -> pd.DataFrame:
    """Average the levels from half an hour before each hour until half an hour after. Hourly input passes through.

    Args:
        table: Levels in metres, indexed by time, with any weather, `flag` and `reason`.
        keep_tide: Weight the levels as a parabola does, which keeps the tide's full height. If false, take the plain
            mean, which is 1% short of a semidiurnal tide.

    Returns:
        One row an hour. It has no level if 25 minutes on end have none. `.attrs["averaged"]` is true if any hour
        was made from several rows, and so holds levels from after its own time.

    Raises:
        InputError: If the levels are more than an hour apart.
    """
    table, times = _usable(table)
    if _median_interval_s(times) > SECONDS_PER_HOUR + ON_THE_HOUR_S:
        raise InputError("These levels are more than an hour apart: give closer ones for hourly or daily means.")
    past_the_hour_s = _time_past_the_hour_s(times)
    times = times - past_the_hour_s
    grid = _Grid(nearest_hours(times))
    means = pd.DataFrame(index=_time_index(grid.numbers * SECONDS_PER_HOUR + past_the_hour_s))
    for name, levels in _columns(table, LEVEL_COLUMNS).items():
        means[name] = grid.spread(hourly_levels(times, levels, keep_tide=keep_tide).levels)
    _add_other_columns(means, table, grid)
    if len(grid.starts) < len(times):
        means.attrs["averaged"] = True
    return means


def daily_means(table: Levels) -> pd.DataFrame:
    """Apply Doodson's X0 filter to hourly levels, centred on noon UTC. Daily input passes through.

    Gaps of one or two hours are bridged. A day with a longer gap has no level. A whole day beside such a gap, or at
    the end of the record, gets a shorter filter that cancels the tide with the hours that there are.

    Raises:
        InputError: If the levels are more than an hour apart, but are not daily.
    """
    table, times = _usable(table)
    interval_days = _median_interval_s(times) / SECONDS_PER_DAY
    if interval_days > 1.5:
        raise InputError("These levels are more than a day apart: give closer ones for daily means.")
    grid = _Grid((times // SECONDS_PER_DAY).astype(np.int64))
    noons = (grid.numbers + 0.5) * SECONDS_PER_DAY
    means = pd.DataFrame(index=_time_index(noons))
    if interval_days > 0.9 or table.empty:
        for name, levels in _columns(table, LEVEL_COLUMNS).items():
            means[name] = grid.mean(levels)
        _add_other_columns(means, table, grid)
        return means

    hourly, hourly_times = _usable(hourly_means(table, keep_tide=False))
    margin_h = 2 * HOURS_PER_DAY
    noon_rows = np.ceil((noons - hourly_times[0]) / SECONDS_PER_HOUR).astype(int) + margin_h
    window_rows = noon_rows[:, None] + _DOODSON_LAGS_H
    for name, levels in _columns(hourly, LEVEL_COLUMNS).items():
        padded = np.pad(_fill_short_gaps(levels), margin_h, constant_values=np.nan)
        means[name] = _filter_days(padded[window_rows])
    severity = _severity(hourly)
    if severity is not None:
        severity = np.pad(severity, margin_h)[window_rows].max(axis=1)
    _add_other_columns(means, table, grid, severity)
    return means


def monthly_means(table: Levels) -> pd.DataFrame:
    """Average each month's daily means, if no more than 15 are missing. The column `missing_days` counts them.

    Monthly input passes through, under the same rule where it counts its missing days. A month is suspect if 2% of
    its levels are, or if the harbour dried.

    Raises:
        InputError: If the levels are annual, or cannot give daily means.
    """
    table, times = _usable(table)
    is_monthly = _median_interval_s(times) > 27 * SECONDS_PER_DAY
    if is_monthly and np.diff(times).min() > 300 * SECONDS_PER_DAY:
        raise InputError("These levels are a year apart: give closer ones for monthly means.")
    if not is_monthly:
        table, times = _usable(daily_means(_without_rare_suspect_flags(table, times)))
    grid = _Grid(times.astype("M8[s]").astype("M8[M]").astype(np.int64))
    starts_s = grid.numbers.astype("M8[M]").astype("M8[s]").astype(np.int64)
    ends_s = (grid.numbers + 1).astype("M8[M]").astype("M8[s]").astype(np.int64)
    means = pd.DataFrame(index=_time_index((starts_s + ends_s) / 2))
    for name, levels in _columns(table, LEVEL_COLUMNS).items():
        if is_monthly:
            missing_days = grid.mean(np.broadcast_to(table.get("missing_days", np.nan), len(table)))
        else:
            days_with_level = grid.spread(np.add.reduceat(np.isfinite(levels).astype(float), grid.starts), 0)
            missing_days = (ends_s - starts_s) / SECONDS_PER_DAY - days_with_level
        means[name] = np.where(missing_days > MOST_MISSING_DAYS, np.nan, grid.mean(levels))
        if name == "level":
            means["missing_days"] = missing_days
    _add_other_columns(means, table, grid)
    return means


def frozen(times: NDArray[np.datetime64], levels: Floats) -> NDArray[np.bool_]:
    """Mark where one value repeats for two days or more, as from a stuck sensor or a logger that writes 0 for none."""
    starts = bin_starts(levels)
    sizes = np.diff(starts, append=len(levels))
    durations = times[starts + sizes - 1] - times[starts]
    return np.repeat((sizes >= FROZEN_SAMPLES) & (durations >= FROZEN_DURATION), sizes)


def bridged(wanted: Floats, times: Floats, values: Floats, longest: float) -> Floats:
    """Interpolate linearly, but give NaN outside the known values and across gaps of over `longest`.

    Args:
        wanted: The times at which to interpolate.
        times: The times of `values`, in order, and in the same unit as `wanted` and `longest`.
        values: NaN where unknown.
        longest: The longest gap to bridge.
    """
    known = np.isfinite(values + times)
    if not known.any():
        return np.full(len(wanted), np.nan)
    times = times[known]
    edges = np.concatenate([[-np.inf], times, [np.inf]])
    gap = edges[np.searchsorted(times, wanted) + 1] - edges[np.searchsorted(times, wanted, "right")]
    return np.where(gap <= longest, np.interp(wanted, times, values[known]), np.nan)


class _Grid:
    """Every hour, day or month from the first row's to the last row's, including those with no row."""

    def __init__(self, bins: Integers) -> None:
        self.starts = bin_starts(bins)
        self.numbers = np.arange(bins[0], bins[-1] + 1) if len(bins) else bins
        self._places = bins[self.starts] - bins[:1]

    def spread(self, values: Floats | Integers, empty: float = np.nan) -> Floats:
        """Put one value for each bin that has rows on the whole grid."""
        result = np.full(len(self.numbers), empty, float)
        result[self._places] = values
        return result

    def mean(self, values: Floats) -> Floats:
        return self.spread(weighted_means(values, 1.0, self.starts))


def _usable(table: Levels) -> tuple[pd.DataFrame, Floats]:
    """Return the dated rows in order with rejected levels emptied, and their Unix times."""
    table = table.to_frame("level") if isinstance(table, pd.Series) else table
    if not isinstance(table.index, pd.DatetimeIndex):
        raise InputError("Means need a table that is indexed by time: use set_index('time').")
    if table.index.hasnans or not table.index.is_monotonic_increasing:
        table = table[table.index.notna()].sort_index(kind="stable")
    if "flag" in table:
        rejected = table["flag"].isin(WITHOUT_LEVEL)
        table = table.assign(**{name: table[name].mask(rejected) for name in LEVEL_COLUMNS if name in table})
    return table, pd.DatetimeIndex(table.index).to_numpy("M8[ms]").astype(np.int64) / 1000


def _without_rare_suspect_flags(table: pd.DataFrame, times: Floats) -> pd.DataFrame:
    """Clear the suspect flags of each month that has very few. Nearly every real month has one or two."""
    if "flag" not in table or "level" not in table:
        return table
    is_suspect = (table["flag"] == Flag.SUSPECT).to_numpy()
    if "reason" in table:
        is_suspect = is_suspect & ~table["reason"].isin([Reason.DRY.label]).to_numpy()
    if not is_suspect.any():
        return table
    starts = bin_starts(times.astype("M8[s]").astype("M8[M]").astype(np.int64))
    counts = np.add.reduceat(table["level"].notna().to_numpy(), starts)
    is_rare = np.add.reduceat(is_suspect, starts) < LEAST_SUSPECT_SHARE_OF_MONTH * counts
    is_cleared = is_suspect & np.repeat(is_rare, np.diff(starts, append=len(times)))
    return table.assign(flag=table["flag"].mask(is_cleared, Flag.GOOD.value))


def _columns(table: pd.DataFrame, names: tuple[str, ...]) -> Mapping[str, Floats]:
    return {name: table[name].to_numpy(float) for name in table.columns if name in names}


def _median_interval_s(times: Floats) -> float:
    return float(np.median(np.diff(times))) if len(times) > 1 else 0.0


def _time_past_the_hour_s(times: Floats) -> float:
    """An hourly record from a zone such as India's is stamped on the half hour, and its means stay there."""
    minutes = np.round(times[:1000] / SECONDS_PER_MINUTE) % MINUTES_PER_HOUR
    if len(minutes) < 2 or np.mean(minutes == np.median(minutes)) <= 0.9:
        return 0.0
    return float(np.median(minutes)) * SECONDS_PER_MINUTE


def _time_index(times: ArrayLike) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(np.asarray(times, np.int64).astype("M8[s]"), tz="UTC", name="time").as_unit("ns")


def _fill_short_gaps(hourly: Floats) -> Floats:
    """Fill gaps of one or two hours with the cubic through two levels on each side."""
    padded = np.pad(hourly, 3, constant_values=np.nan)
    gaps = np.flatnonzero(np.isnan(hourly)) + 3
    filled = np.full(len(gaps), np.nan)
    for neighbours, weights in (
        ((-2, -1, 1, 2), (-1 / 6, 2 / 3, 2 / 3, -1 / 6)),
        ((-2, -1, 2, 3), (-0.3, 1.0, 0.5, -0.2)),
        ((-3, -2, 1, 2), (-0.2, 0.5, 1.0, -0.3)),
    ):
        filled = np.where(np.isnan(filled), padded[gaps[:, None] + neighbours] @ weights, filled)
    padded[gaps] = filled
    return padded[3:-3]


def _filter_days(windows: Floats) -> Floats:
    """Return each day's mean from its row of 39 hourly levels."""
    needed = np.flatnonzero(DOODSON_WEIGHTS)
    means: Floats = windows[:, needed] @ DOODSON_WEIGHTS[needed]
    known = np.isfinite(windows)
    for day in np.flatnonzero(np.isnan(means) & known[:, _IS_WITHIN_DAY].all(axis=1)):
        means[day] = windows[day, known[day]] @ _tide_cancelling_weights(_DOODSON_LAGS_H[known[day]])
    return means


def _tide_cancelling_weights(lags_h: Integers) -> Floats:
    """Return the generalised least-squares weights of a mean, for which the tide is correlated noise."""
    separations_h = lags_h[:, None] - lags_h
    covariance = _HOURLY_NOISE_M**2 * np.eye(len(lags_h))
    for period_h, amplitude_m in _TIDES_TO_CANCEL.items():
        covariance += amplitude_m**2 / 2 * np.cos(2 * np.pi * separations_h / period_h)
    weights = np.linalg.solve(covariance, np.ones(len(lags_h)))
    return np.asarray(weights / weights.sum(), float)


def _severity(table: pd.DataFrame) -> Integers | None:
    """Return each row's `flag_severity`, or None if the table has no flags."""
    if "level" not in table or not ("flag" in table or "reason" in table):
        return None
    given = table.reindex(columns=["level", "flag", "reason"])
    codes, labels = pd.factorize(given["reason"])
    reasons = np.array([*(Reason.labelled(str(label)) for label in labels), Reason.NONE], float)[codes]
    return flag_severity(given["level"].to_numpy(float), given["flag"].to_numpy(float), reasons)


def _add_other_columns(means: pd.DataFrame, table: pd.DataFrame, grid: _Grid, severity: Integers | None = None) -> None:
    """Add the weather, the corrections and the flags of each bin's rows. `severity` overrules the rows' flags."""
    for name, values in weather_means(_columns(table, WEATHER_COLUMNS), grid.starts).items():
        means[name] = grid.spread(values)
    for name, values in _columns(table, CORRECTION_COLUMNS).items():
        means[name] = grid.mean(values)
    if severity is None and (row_severity := _severity(table)) is not None:
        severity = grid.spread(np.maximum.reduceat(row_severity, grid.starts), 0).astype(np.int64)
    if severity is not None:
        flags, reasons = aggregate_flags(means["level"].to_numpy(), severity)
        means["flag"] = flags.astype(np.int8)
        means["reason"] = pd.Series(_REASON_LABELS[reasons.astype(int)], means.index)
    means.attrs = dict(table.attrs)
