"""Hourly, daily and monthly means, each stamped with the middle of its span, on a grid with no holes."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from marigraph.mean_flags import aggregate_flags, flag_severity
from marigraph_core.errors import InputError
from marigraph_core.quality import WITHOUT_LEVEL, Reason

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Levels = pd.Series | pd.DataFrame

# How far past its stamp a mean looks. A forecast may use a mean only once that time has gone by.
HOURLY_REACH = pd.Timedelta(minutes=30)
DAILY_REACH = pd.Timedelta(hours=22, minutes=30)

LEVELS = ("level", "level_filtered")
WEATHER = ("pressure", "air_temperature", "water_temperature", "humidity", "wind_speed", "wind_gust", "wind_direction")

HOUR, DAY = 3600, 86_400  # seconds
ROWS_AT_ONCE = 65_536
LONGEST_GAP = 25 * 60  # seconds with no level that an hourly mean allows
ON_THE_HOUR = 30  # seconds from the hour within which a lone level stands for it
FROZEN = np.timedelta64(48, "h")  # no sea stands still for so long
MOST_MISSING_DAYS = 15  # the PSMSL's rule for a monthly mean

_LABELS = np.array([reason.label for reason in Reason])

# Doodson's X0 filter: 39 hourly weights that cancel the diurnal and shorter tides.
_HALF = [2, 1, 1, 2, 0, 1, 1, 0, 2, 0, 1, 1, 0, 1, 0, 0, 1, 0, 1]
DOODSON = np.array([*reversed(_HALF), 0, *_HALF]) / 30


def hourly_means(table: Levels, *, keep_tide: bool = False) -> pd.DataFrame:
    """The mean from half an hour before each hour until half an hour after. Hourly input passes through.

    An hour has no level if 25 minutes of it have none. Any hour's mean is 1% short of a semidiurnal tide's
    height; `keep_tide` gives the value at the hour of a parabola through the same samples, which is not.
    """
    table, seconds = _usable(table)
    if len(seconds) > 1 and np.median(np.diff(seconds)) > HOUR + ON_THE_HOUR:
        raise InputError("These levels are more than an hour apart: give closer ones for hourly or daily means.")
    # An hourly record from a zone such as India's is on the half hour, and stays there.
    past = np.round(seconds[:1000] / 60) % 60 * 60
    shift = float(np.median(past)) if len(past) > 1 and (past == np.median(past)).mean() > 0.9 else 0.0
    hours = np.floor((seconds - shift) / HOUR + 0.5).astype(np.int64)
    first = hours[0] if len(hours) else 0
    slots, offsets = hours - first, (seconds - shift) - hours * HOUR
    count = int(slots[-1]) + 1 if len(slots) else 0

    means = pd.DataFrame(index=_stamps((first + np.arange(count)) * HOUR + shift))
    # Whole hours at a time, so that the working arrays stay small beside a long record.
    edges = [*np.unique(np.searchsorted(slots, slots[::ROWS_AT_ONCE])), len(slots)]
    for name in (name for name in LEVELS if name in table):
        levels, values = table[name].to_numpy(float), np.full(count, np.nan)
        for part in map(slice, edges, edges[1:]):
            low, end = slots[part][0], slots[part][-1] + 1
            values[low:end] = _at_the_hour(levels[part], offsets[part], slots[part] - low, end - low, 1 + keep_tide)
        means[name] = values
    return _completed(means, table, slots)


def daily_means(table: Levels) -> pd.DataFrame:
    """Doodson's X0 filter of hourly levels, centred on noon UTC. Daily input passes through.

    Gaps of one or two hours are bridged; a longer one costs the days whose filter needs it.
    """
    table, seconds = _usable(table)
    if len(seconds) > 1 and np.median(np.diff(seconds)) > 1.5 * DAY:
        raise InputError("These levels are more than a day apart: give closer ones for daily means.")
    is_daily = len(seconds) > 1 and np.median(np.diff(seconds)) > 0.9 * DAY
    if not is_daily:
        table, seconds = _usable(hourly_means(table))
    days = (seconds // DAY).astype(np.int64)
    first = days[0] if len(days) else 0
    slots = days - first
    noons = (first + np.arange(slots[-1] + 1 if len(slots) else 0)) * DAY + DAY / 2
    means = pd.DataFrame(index=_stamps(noons))
    centres = None if is_daily or table.empty else np.ceil((noons - seconds[0]) / HOUR).astype(int) + 48
    for name in (name for name in LEVELS if name in table):
        if centres is None:
            means[name] = _mean(table[name].to_numpy(float), slots, len(means))
        else:
            hourly = np.pad(_short_gaps_filled(table[name].to_numpy(float)), 48, constant_values=np.nan)
            needed = np.flatnonzero(DOODSON)
            means[name] = hourly[centres[:, None] + needed - len(_HALF)] @ DOODSON[needed]
    return _completed(means, table, slots, centres)


def monthly_means(table: Levels) -> pd.DataFrame:
    """The mean of each month's daily means, if no more than 15 are missing. `missing_days` counts them.

    Monthly input passes through, under the same rule where it counts its missing days.
    """
    table, seconds = _usable(table)
    is_monthly = len(seconds) > 1 and np.median(np.diff(seconds)) > 27 * DAY
    if is_monthly and np.diff(seconds).min() > 300 * DAY:
        raise InputError("These levels are a year apart: give closer ones for monthly means.")
    if not is_monthly:
        table, seconds = _usable(daily_means(table))
    months = seconds.astype("M8[s]").astype("M8[M]")
    slots = (months - months[:1]).astype(np.int64)
    starts = months[:1] + np.arange(slots[-1] + 1 if len(slots) else 0)
    means = pd.DataFrame(index=_mid_month(starts))
    for name in (name for name in LEVELS if name in table):
        values = table[name].to_numpy(float)
        if is_monthly:
            missing = _mean(np.broadcast_to(table.get("missing_days", np.nan), len(table)), slots, len(means))
        else:
            missing = pd.DatetimeIndex(starts).days_in_month.to_numpy() - np.bincount(slots, np.isfinite(values))
        means[name] = np.where(missing > MOST_MISSING_DAYS, np.nan, _mean(values, slots, len(means)))
        if name == "level":
            means["missing_days"] = missing
    return _completed(means, table, slots)


def frozen(times: NDArray[np.datetime64], levels: Floats) -> NDArray[np.bool_]:
    """Where one value repeats for two days or more, as from a stuck sensor or a logger that writes 0 for no level."""
    starts = np.flatnonzero(np.r_[True, levels[1:] != levels[:-1]][: len(levels)])
    sizes = np.diff(starts, append=len(levels))
    return np.repeat((sizes >= 12) & (times[starts + sizes - 1] - times[starts] >= FROZEN), sizes)


def bridged(wanted: Floats, times: Floats, values: Floats, longest: float) -> Floats:
    """Straight lines through `values` at rising `times`, but NaN outside them and across gaps of over `longest`."""
    known = np.isfinite(values + times)
    if not known.any():
        return np.full(len(wanted), np.nan)
    times = times[known]
    edges = np.concatenate([[-np.inf], times, [np.inf]])
    gap = edges[np.searchsorted(times, wanted) + 1] - edges[np.searchsorted(times, wanted, "right")]
    return np.where(gap <= longest, np.interp(wanted, times, values[known]), np.nan)


def _mid_month(months: NDArray[np.datetime64]) -> pd.DatetimeIndex:
    """The instant halfway through each month."""
    start, end = ((months + step).astype("M8[s]").astype(np.int64) for step in (0, 1))
    return _stamps((start + end) / 2)


def _stamps(seconds: ArrayLike) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(np.asarray(seconds, np.int64).astype("M8[s]"), tz="UTC", name="time").as_unit("ns")


def _usable(table: Levels) -> tuple[pd.DataFrame, Floats]:
    """The dated rows in order with rejected levels emptied, and their Unix times."""
    table = table.to_frame("level") if isinstance(table, pd.Series) else table
    if not isinstance(table.index, pd.DatetimeIndex):
        raise InputError("Means need a table that is indexed by time: use set_index('time').")
    if table.index.hasnans or not table.index.is_monotonic_increasing:
        table = table[table.index.notna()].sort_index(kind="stable")
    if "flag" in table:
        rejected = table["flag"].isin(WITHOUT_LEVEL)
        table = table.assign(**{name: table[name].mask(rejected) for name in LEVELS if name in table})
    return table, pd.DatetimeIndex(table.index).to_numpy("M8[ms]").astype(np.int64) / 1000


def _at_the_hour(levels: Floats, offsets: Floats, slots: Integers, count: int, degree: int) -> Floats:
    """A straight line's value at the hour is the mean, but a gap on a rising tide does not bias it."""
    means = np.full(count, np.nan)
    known = np.isfinite(levels)
    levels, offsets, slots = levels[known], offsets[known], slots[known]
    if not len(levels):
        return means
    starts = np.flatnonzero(np.diff(slots, prepend=-1))
    sizes = np.diff(starts, append=len(slots))

    pairs = starts[sizes == 2]
    pairs = pairs[(offsets[pairs] < 0) & (offsets[pairs + 1] > 0) & (offsets[pairs + 1] - offsets[pairs] <= HOUR / 2)]
    share = offsets[pairs] / (offsets[pairs] - offsets[pairs + 1])
    means[slots[pairs]] = levels[pairs] + share * (levels[pairs + 1] - levels[pairs])
    lone = np.repeat(sizes <= 2, sizes) & (np.abs(offsets) <= ON_THE_HOUR)
    means[slots[lone]] = levels[lone]

    gaps = np.diff(offsets, prepend=0)
    gaps[starts] = np.maximum(offsets[starts] + HOUR / 2, HOUR / 2 - offsets[starts + sizes - 1])
    distinct = np.add.reduceat((gaps > 0).astype(int), starts)
    covered = (np.maximum.reduceat(gaps, starts) <= LONGEST_GAP) & (distinct > degree)
    moments, products, power, x = [], [], np.ones(len(levels)), offsets / HOUR
    for order in range(2 * degree + 1):
        moments.append(np.add.reduceat(power, starts)[covered])
        if order <= degree:
            products.append(np.add.reduceat(power * levels, starts)[covered])
        power *= x
    terms = np.arange(degree + 1)
    normal = np.stack(moments, axis=1)[:, terms[:, None] + terms]
    means[slots[starts[covered]]] = np.linalg.solve(normal, np.stack(products, axis=1)[..., None])[:, 0, 0]
    return means


def _short_gaps_filled(hourly: Floats) -> Floats:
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


def _mean(values: Floats, slots: Integers, count: int) -> Floats:
    known = np.isfinite(values)
    with np.errstate(invalid="ignore"):
        return np.bincount(slots[known], values[known], count) / np.bincount(slots[known], minlength=count)


def _completed(
    means: pd.DataFrame, table: pd.DataFrame, slots: Integers, centres: Integers | None = None
) -> pd.DataFrame:
    """Add the weather, and the marks of quality, from the rows in each slot. Doodson's filter has `centres`."""
    count = len(means)
    for name in (name for name in table.columns if name in WEATHER):
        values = table[name].to_numpy(float)
        if name == "wind_gust":
            highest = np.full(count, np.nan)
            np.fmax.at(highest, slots, values)
            means[name] = highest
        elif name == "wind_direction":
            # A calm has a direction only if nothing else in the slot has one.
            speed = np.fmax(table["wind_speed"].to_numpy(float), 1e-6) if "wind_speed" in table else 1.0
            east, north = (_mean(speed * part(np.radians(values)), slots, count) for part in (np.sin, np.cos))
            means[name] = np.degrees(np.arctan2(east, north)).round(6) % 360
        else:
            means[name] = _mean(values, slots, count)
    if "level" in means and ("flag" in table or "reason" in table):
        given = table.reindex(columns=["level", "flag", "reason"])
        codes, labels = pd.factorize(given["reason"])
        reasons = np.array([*(Reason.labelled(str(label)) for label in labels), Reason.NONE], float)[codes]
        doubt, worst = (
            flag_severity(given["level"].to_numpy(float), given["flag"].to_numpy(float), reasons),
            np.zeros(count, int),
        )
        np.maximum.at(worst, slots, doubt)
        if centres is not None:
            worst = np.pad(doubt, 48)[centres[:, None] + np.arange(len(DOODSON)) - len(_HALF)].max(axis=1)
        flags, reasons = aggregate_flags(means["level"].to_numpy(), worst)
        means["flag"] = flags.astype(np.int8)
        means["reason"] = pd.Series(_LABELS[reasons.astype(int)], means.index)
    means.attrs = dict(table.attrs)
    return means
