"""The one way to average rows, on numpy columns. `marigraph.means` and the host's store are both built on it.

Rows are in time order, so the rows of one bin stand together, and `starts` holds the first row of each bin.
Every result can be averaged again into longer bins.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from marigraph_core.quality import Flag, Reason
from marigraph_core.units import PLAUSIBLE_WEATHER, SECONDS_PER_HOUR, SECONDS_PER_MINUTE

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

WEATHER_COLUMNS = tuple(PLAUSIBLE_WEATHER)
LONGEST_GAP_S = 25 * SECONDS_PER_MINUTE  # an hour with a longer gap has no level
ON_THE_HOUR_S = 30  # a lone level this near to the hour stands for it
HALF_HOUR_S = SECONDS_PER_HOUR / 2
CALM_WIND_M_PER_S = 1e-6  # the weight of a calm's direction, which then counts only if all the bin is calm
ROWS_AT_ONCE = 65_536  # keeps the working arrays small beside a long record

# Reasons from the least to the most severe. Fits treat a bound and a dry harbour specially, so nothing may hide those.
_SEVERE_REASONS = (
    Reason.OPERATOR,
    Reason.STEP,
    Reason.MAINTENANCE,
    Reason.UNCORRECTED,
    Reason.AT_MOST,
    Reason.AT_LEAST,
    Reason.DRY,
)
_REASONS = np.array([*(reason for reason in Reason if reason not in _SEVERE_REASONS), *_SEVERE_REASONS])
_REASON_RANKS = _REASONS.argsort()
# The scale of `flag_severity`. The reason's rank is added to the two that have reasons.
_MISSING = 0
_REJECTED = 1
_GOOD = _REJECTED + len(_REASONS)
_NOT_EVALUATED = _GOOD + 1
_SUSPECT = _NOT_EVALUATED + 1


class HourlyLevels(NamedTuple):
    """One level for each hour that has a row."""

    times: Floats  # Unix times
    levels: Floats


def bin_starts(bins: Floats | Integers) -> Integers:
    """Return the first row of each run of equal values in `bins`."""
    is_first = np.ones(len(bins), bool)
    is_first[1:] = bins[1:] != bins[:-1]
    return np.flatnonzero(is_first)


def weighted_means(values: Floats, weights: Floats | float, starts: Integers) -> Floats:
    """Return each bin's mean along the last axis, without NaN values. A bin with no weight gets NaN."""
    used_weights = np.where(np.isnan(values), 0.0, weights)
    sums = np.add.reduceat(np.where(used_weights, values, 0) * used_weights, starts, axis=-1)
    with np.errstate(invalid="ignore"):
        means: Floats = sums / np.add.reduceat(used_weights, starts, axis=-1)
    return means


def weather_means(columns: Mapping[str, Floats], starts: Integers) -> dict[str, Floats]:
    """Average those of `columns` that are weather. The gust is the highest, and the direction is that of the vector."""
    means = {}
    for name, values in columns.items():
        if name == "wind_gust":
            means[name] = np.fmax.reduceat(values, starts)
        elif name == "wind_direction":
            speed = np.fmax(columns.get("wind_speed", 1.0), CALM_WIND_M_PER_S)
            angle = np.radians(values)
            east, north = weighted_means(np.array([np.sin(angle), np.cos(angle)]), speed, starts)
            means[name] = np.degrees(np.arctan2(east, north)).round(6) % 360
        elif name in WEATHER_COLUMNS:
            means[name] = weighted_means(values, 1.0, starts)
    return means


def flag_severity(levels: Floats, flags: Floats, reasons: Floats) -> Integers:
    """Put rows on one scale: missing, rejected, good, not evaluated, suspect. A bin takes the highest of its rows.

    A row with no level does not spoil a mean of others, unless the harbour was dry: then the low water is unknown.

    Args:
        levels: Only whether each is NaN matters.
        flags: QARTOD's; NaN counts as not evaluated.
        reasons: The numbers of `Reason`.
    """
    ranks = _REASON_RANKS[np.where(reasons < len(_REASONS), reasons, Reason.NONE).astype(int)]
    unsuspected = np.where(flags == Flag.GOOD, _GOOD, _NOT_EVALUATED)
    with_level = np.where(flags >= Flag.SUSPECT, _SUSPECT + ranks, unsuspected)
    without_level = np.where(flags == Flag.REJECTED, _REJECTED + ranks, _MISSING)
    return np.where(reasons == Reason.DRY, _SUSPECT + ranks, np.where(np.isnan(levels), without_level, with_level))


def aggregate_flags(levels: Floats, severity: Integers) -> tuple[Floats, Floats]:
    """Return the flags and the reasons' numbers of means, from their levels and their rows' highest `flag_severity`.

    A mean with no level is rejected if none of its rows has a level and some were rejected. Otherwise it is missing.
    """
    is_suspect = severity >= _SUSPECT
    is_rejected = (severity >= _REJECTED) & (severity < _GOOD)
    reasons = _REASONS[np.where(is_suspect, severity - _SUSPECT, np.where(is_rejected, severity - _REJECTED, 0))]
    is_empty = np.isnan(levels)
    flags = np.where(
        is_empty,
        np.where(is_rejected, Flag.REJECTED, Flag.MISSING),
        np.clip(severity - _GOOD + Flag.GOOD, Flag.GOOD, Flag.SUSPECT),
    )
    has_reason = np.where(is_empty, is_rejected | (reasons == Reason.DRY), is_suspect)
    return flags.astype(float), np.where(has_reason, reasons, Reason.NONE).astype(float)


def nearest_hours(times: Floats) -> Integers:
    """Return the hour, counted from 1970, to whose mean each Unix time belongs."""
    return np.floor(times / SECONDS_PER_HOUR + 0.5).astype(np.int64)


def hourly_levels(times: Floats, levels: Floats, *, keep_tide: bool = True) -> HourlyLevels:
    """Return the level at each hour, from the levels within half an hour of it.

    Args:
        times: Unix times, in order.
        levels: Metres; NaN where there is none.
        keep_tide: Fit a parabola, which keeps the tide's full height. If false, fit a straight line, whose value is
            the plain mean except that a gap on a rising tide does not bias it.
    """
    hours = nearest_hours(times)
    starts = bin_starts(hours)
    result = np.full(len(starts), np.nan)
    block_edges = [*np.unique(np.searchsorted(hours, hours[::ROWS_AT_ONCE])), len(hours)]
    distinct_hours = hours[starts]
    for block in map(slice, block_edges, block_edges[1:]):
        known = np.flatnonzero(np.isfinite(levels[block])) + block.start
        if len(known):
            known_hours = hours[known]
            known_starts = bin_starts(known_hours)
            offsets_s = times[known] - known_hours * SECONDS_PER_HOUR
            fitted = _fit_each_hour(levels[known], offsets_s, known_starts, degree=2 if keep_tide else 1)
            sparse = _interpolate_sparse_hours(levels[known], offsets_s, known_starts)
            places = np.searchsorted(distinct_hours, known_hours[known_starts])
            result[places] = np.where(np.isnan(fitted), sparse, fitted)
    return HourlyLevels((distinct_hours * SECONDS_PER_HOUR).astype(float), result)


def _fit_each_hour(levels: Floats, offsets_s: Floats, starts: Integers, degree: int) -> Floats:
    """Return the value at the hour of a least-squares polynomial, or NaN for an hour with too long a gap."""
    lasts = np.append(starts[1:], len(levels)) - 1
    gaps_s = np.diff(offsets_s, prepend=0)
    gaps_s[starts] = np.maximum(offsets_s[starts] + HALF_HOUR_S, HALF_HOUR_S - offsets_s[lasts])
    distinct_times = np.add.reduceat((gaps_s > 0).astype(int), starts)
    covered = (np.maximum.reduceat(gaps_s, starts) <= LONGEST_GAP_S) & (distinct_times > degree)

    offsets_h = offsets_s / SECONDS_PER_HOUR
    power = np.ones(len(levels))
    moments = []
    right_sides = []
    for exponent in range(2 * degree + 1):
        moments.append(np.add.reduceat(power, starts)[covered])
        if exponent <= degree:
            right_sides.append(np.add.reduceat(power * levels, starts)[covered])
        power *= offsets_h
    terms = np.arange(degree + 1)
    normal_matrices = np.stack(moments, axis=1)[:, terms[:, None] + terms]
    result = np.full(len(starts), np.nan)
    result[covered] = np.linalg.solve(normal_matrices, np.stack(right_sides, axis=1)[..., None])[:, 0, 0]
    return result


def _interpolate_sparse_hours(levels: Floats, offsets_s: Floats, starts: Integers) -> Floats:
    """An hour with one or two levels takes the one on the hour, or lies between two that are 30 minutes apart."""
    result = np.full(len(starts), np.nan)
    sizes = np.diff(starts, append=len(levels))
    lasts = starts + sizes - 1
    before_s = offsets_s[starts]
    after_s = offsets_s[lasts]
    between = (sizes == 2) & (before_s < 0) & (after_s > 0) & (after_s - before_s <= HALF_HOUR_S)
    share = before_s[between] / (before_s[between] - after_s[between])
    result[between] = levels[starts[between]] * (1 - share) + levels[lasts[between]] * share
    for rows in (starts, lasts):
        on_the_hour = (sizes <= 2) & (np.abs(offsets_s[rows]) <= ON_THE_HOUR_S)
        result[on_the_hour] = levels[rows[on_the_hour]]
    return result
