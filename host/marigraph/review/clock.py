"""Clock errors: periods in which the whole tide comes earlier or later than in the rest of the record.

Each day is compared with the tide at every lag within half a tide, and the Viterbi algorithm finds the sequence of lags
that fits best with few changes. The comparison is of hour-to-hour differences, in which a surge counts for little.
One tide is much like the next, so each error is then tested for being a larger whole number of hours.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from marigraph.review.findings import Finding
from marigraph.review.residuals import DayGrid, Floats, TimedLevels, predict, robust_sigma, timestamp
from marigraph.text import duration_text
from marigraph.tides import Tide
from marigraph_core.units import HOURS_PER_DAY, SECONDS_PER_DAY, SECONDS_PER_HOUR, SECONDS_PER_MINUTE

LAG_STEP_S = 10 * SECONDS_PER_MINUTE
LARGEST_LAG_H = 26  # a wrong time zone, or a date that is a day out
LAGS_S = np.arange(-LARGEST_LAG_H * SECONDS_PER_HOUR, LARGEST_LAG_H * SECONDS_PER_HOUR + 1, LAG_STEP_S, dtype=float)
HALF_TIDE_S = 6.5 * SECONDS_PER_HOUR
IS_NEAR = np.abs(LAGS_S) <= HALF_TIDE_S
LEAST_DIFFERENCES_PER_DAY = 8
LEVEL_RESOLUTION_M = 0.005  # a smaller misfit counts as this, so that a perfect fit does not weigh without limit

# A day's cost is the logarithm of its mean squared misfit. An hour's error costs a large tide about 4 a day.
CHANGE_COST = 6.0
# How much better a lag of over half a tide must fit than the nearer one, by how likely an error that one is.
FAR_RATIO_OVER_WHOLE_HOURS = 3.0
FAR_RATIO_OVER_MINUTES = 1.5
FAR_RATIO_OVER_OTHERS = 0.8
SMALLEST_ERROR_S = 7 * SECONDS_PER_MINUTE  # weather and season move a tide by less than this
LEAST_MISFIT_RATIO = 1.7  # of the mean squares without and with the correction
CONFIDENT_MISFIT_RATIO = 3.0
ROUND_ERROR_S = 30 * SECONDS_PER_MINUTE  # zones and summer time move a clock by multiples of this
ROUNDING_TOLERANCE_S = 6 * SECONDS_PER_MINUTE
DAILY_LAG_SPREAD_S = 12 * SECONDS_PER_MINUTE
LEAST_BASELINE_SHARE = 0.25  # of the days, for the record's start to count as right
MIDWINTER_MONTHS = (12, 1)
MIDSUMMER_MONTHS = (5, 6, 7, 8)
LARGEST_OUT_OF_SEASON_SHARE = 0.05
BOUNDARY_SEARCH_S = 3 * SECONDS_PER_DAY
LARGEST_USEFUL_DAILY_SCATTER_S = 20 * SECONDS_PER_MINUTE


@dataclass(frozen=True)
class ClockCheck:
    """The result of `check_clock`."""

    findings: list[Finding]
    daily_lags_s: Floats  # how late each day's tide is, by itself

    @property
    def is_sensitive(self) -> bool:
        """Whether the tide is large enough, beside the weather, to show an error of an hour."""
        return bool(robust_sigma(np.diff(self.daily_lags_s)) / np.sqrt(2) < LARGEST_USEFUL_DAILY_SCATTER_S)


@dataclass(frozen=True)
class _Segment:
    """Days with one lag."""

    first: int
    end: int
    lag_s: float
    days: int  # those that have levels


def check_clock(samples: TimedLevels, grid: DayGrid, levels: Floats, tide: Tide, latitude: float) -> ClockCheck:
    """Find the clock errors in a record.

    Args:
        samples: The levels at their own times, which place the start and the end of an error.
        grid: The record's days.
        levels: Its hourly levels on `grid`.
        tide: Fitted to this record, with or without its errors.
        latitude: Tells summer from winter.
    """
    costs = _daily_costs(grid, levels, tide)
    has_levels = np.asarray(costs.any(axis=1))
    segments = _segments(costs[:, IS_NEAR], has_levels)
    baseline_s, is_summer_time = _baseline(segments, grid, latitude)
    errors = [replace(segment, lag_s=_error_s(costs, segment, baseline_s)) for segment in segments]
    errors = _merged(errors, costs, baseline_s)

    findings = []
    boundaries = [_boundary(samples, grid, tide, baseline_s, *pair) for pair in pairwise(errors)]
    edges = [samples.times[0], *boundaries, samples.times[-1] + 1]
    for segment, (since, until) in zip(errors, pairwise(edges), strict=True):
        if segment.lag_s and since < until:
            evidence, confident = _evidence(costs, segment, baseline_s, is_summer_time)
            ongoing = segment is errors[-1]
            findings.append(
                Finding("clock", timestamp(since), timestamp(until), segment.lag_s, evidence, confident, ongoing)
            )
    daily_lags_s = _lowest_point(LAGS_S[IS_NEAR], costs[:, IS_NEAR]) - baseline_s
    return ClockCheck(findings, np.where(has_levels, daily_lags_s, np.nan))


def _daily_costs(grid: DayGrid, levels: Floats, tide: Tide) -> Floats:
    """Return a cost for each day and each of `LAGS_S`. A day with too few levels costs nothing at any lag."""
    rises = np.diff(levels.ravel(), append=np.nan).reshape(levels.shape)
    is_known = np.isfinite(rises)
    counts = is_known.sum(axis=1)
    hours = grid.hours[0, 0] + SECONDS_PER_HOUR * np.arange(-LARGEST_LAG_H, levels.size + LARGEST_LAG_H + 1)
    tide_rises = {part_s: np.diff(predict(tide, hours - part_s)) for part_s in range(0, SECONDS_PER_HOUR, LAG_STEP_S)}
    rises = np.nan_to_num(rises)
    costs = np.empty((len(levels), len(LAGS_S)))
    for column, lag_s in enumerate(LAGS_S):
        whole_hours, part_s = divmod(int(lag_s), SECONDS_PER_HOUR)
        first = LARGEST_LAG_H - whole_hours
        misfit = rises - tide_rises[part_s][first : first + levels.size].reshape(levels.shape) * is_known
        costs[:, column] = np.einsum("dh,dh->d", misfit, misfit)
    costs = np.log(costs / np.maximum(counts, 1)[:, None] + LEVEL_RESOLUTION_M**2)
    weights = np.where(counts >= LEAST_DIFFERENCES_PER_DAY, counts / HOURS_PER_DAY, 0)
    return np.asarray((costs - costs.min(axis=1, keepdims=True)) * weights[:, None])


def _segments(costs: Floats, has_levels: NDArray[np.bool_]) -> list[_Segment]:
    """Return the Viterbi path through the costs of the near lags, as runs of one lag."""
    totals = np.zeros(costs.shape[1])
    best_before = np.empty(len(costs), int)
    has_changed = np.empty(costs.shape, bool)
    for day, day_costs in enumerate(costs):
        best_before[day] = totals.argmin()
        after_change = totals[best_before[day]] + CHANGE_COST
        has_changed[day] = after_change < totals
        totals = np.minimum(totals, after_change) + day_costs
    edges = [len(costs)]
    state = totals.argmin()
    for day in reversed(range(len(costs))):
        if has_changed[day, state]:
            edges.append(day)
            state = best_before[day]
    return [
        _Segment(first, end, _best_lag_s(LAGS_S[IS_NEAR], costs[first:end]), int(has_levels[first:end].sum()))
        for first, end in pairwise([0, *reversed(edges)])
    ]


def _lowest_point(lags_s: Floats, costs: Floats) -> Floats:
    """Return the lag at which each row of costs is lowest, between the steps by a parabola."""
    best = costs.argmin(axis=1).clip(1, len(lags_s) - 2)
    # The misfit is a parabola in the lag. Its logarithm is not.
    before, at, after = (np.exp(costs[np.arange(len(costs)), best + step]) for step in (-1, 0, 1))
    shift = (before - after) / np.maximum(2 * (before - 2 * at + after), 1e-12)
    return np.asarray(lags_s[best] + LAG_STEP_S * shift.clip(-1, 1))


def _best_lag_s(lags_s: Floats, costs: Floats) -> float:
    return float(_lowest_point(lags_s, costs.sum(axis=0, keepdims=True) / max(costs.any(axis=1).sum(), 1))[0])


def _baseline(segments: list[_Segment], grid: DayGrid, latitude: float) -> tuple[float, bool]:
    """Return the lag at which the clock is right, and whether the record keeps summer time.

    The tide shows only how the periods differ. The winters count as right if the summers are an hour later. Otherwise
    the record's start does, if enough days agree with it, and failing that the commonest lag.
    """

    def like(lag_s: float) -> list[_Segment]:
        return [segment for segment in segments if abs(segment.lag_s - lag_s) < LAG_STEP_S]

    def days_like(lag_s: float) -> int:
        return sum(segment.days for segment in like(lag_s))

    def mean_lag_s(group: list[_Segment]) -> float:
        return float(np.average([each.lag_s for each in group], weights=[each.days + 1e-9 for each in group]))

    least_days = LEAST_BASELINE_SHARE * sum(segment.days for segment in segments)
    commonest_s = mean_lag_s(like(max((segment.lag_s for segment in segments), key=days_like)))
    for winter_s in (commonest_s, commonest_s - SECONDS_PER_HOUR):
        winters = like(winter_s)
        summers = like(winter_s + SECONDS_PER_HOUR)
        if winters and summers and _are_seasons(winters, summers, grid, latitude):
            return mean_lag_s(winters), True
    if days_like(segments[0].lag_s) >= least_days:
        return mean_lag_s(like(segments[0].lag_s)), False
    return commonest_s, False


def _are_seasons(winters: list[_Segment], summers: list[_Segment], grid: DayGrid, latitude: float) -> bool:
    """Tell whether the later periods keep out of midwinter, and the others out of midsummer."""
    months = grid.midnights.astype("M8[s]").astype("M8[M]").astype(int) % 12 + 1
    if latitude < 0:
        months = (months + 5) % 12 + 1  # as the same season would be in the north

    def share_in(segments: list[_Segment], wanted_months: tuple[int, ...]) -> float:
        return float(
            np.isin(np.concatenate([months[each.first : each.end] for each in segments]), wanted_months).mean()
        )

    return max(share_in(summers, MIDWINTER_MONTHS), share_in(winters, MIDSUMMER_MONTHS)) < LARGEST_OUT_OF_SEASON_SHARE


def _misfit_ratio(costs: Floats, segment: _Segment, lag_s: float, baseline_s: float) -> float:
    """Return by what factor the segment's mean squared misfit is larger at the baseline than at `lag_s`."""
    mean_costs = costs[segment.first : segment.end].sum(axis=0) / max(segment.days, 1)
    return float(np.exp(np.interp(baseline_s, LAGS_S, mean_costs) - np.interp(lag_s, LAGS_S, mean_costs)))


def _error_s(costs: Floats, segment: _Segment, baseline_s: float) -> float:
    """Return a segment's error: 0 if it could be the sea's doing, and a round value if it is near one."""
    error_s = segment.lag_s - baseline_s
    if abs(error_s) < SMALLEST_ERROR_S or _misfit_ratio(costs, segment, segment.lag_s, baseline_s) < LEAST_MISFIT_RATIO:
        return 0.0
    near_s = _rounded(error_s, segment.days)
    far_hours = [
        hours for hours in range(1 - LARGEST_LAG_H, LARGEST_LAG_H) if abs(hours) * SECONDS_PER_HOUR > HALF_TIDE_S
    ]
    ratios = [
        _misfit_ratio(costs, segment, baseline_s + hours * SECONDS_PER_HOUR, baseline_s + near_s) for hours in far_hours
    ]
    if near_s % SECONDS_PER_HOUR == 0:
        least_ratio = FAR_RATIO_OVER_WHOLE_HOURS
    else:
        least_ratio = FAR_RATIO_OVER_MINUTES if abs(near_s) < SECONDS_PER_HOUR else FAR_RATIO_OVER_OTHERS
    if max(ratios) >= least_ratio:
        return float(far_hours[int(np.argmax(ratios))] * SECONDS_PER_HOUR)
    return near_s


def _rounded(error_s: float, days: int) -> float:
    # The weather moves the tide of a few days more than that of many, and whole hours are by far the commonest error.
    hour_tolerance_s = ROUNDING_TOLERANCE_S + DAILY_LAG_SPREAD_S / np.sqrt(max(days, 1))
    for unit_s, tolerance_s in ((SECONDS_PER_HOUR, hour_tolerance_s), (ROUND_ERROR_S, ROUNDING_TOLERANCE_S)):
        round_s = round(error_s / unit_s) * unit_s
        if round_s and abs(error_s - round_s) <= tolerance_s:
            return float(round_s)
    return float(round(error_s / SECONDS_PER_MINUTE) * SECONDS_PER_MINUTE)


def _merged(errors: list[_Segment], costs: Floats, baseline_s: float) -> list[_Segment]:
    """Join neighbouring segments if the longer one's error is much the same, or fits the shorter one as well."""
    merged = [errors[0]]
    for segment in errors[1:]:
        last = merged[-1]
        shorter, longer = sorted((last, segment), key=lambda each: each.days)
        is_alike = shorter.lag_s == longer.lag_s
        if shorter.lag_s and longer.lag_s:
            fits_as_well = _misfit_ratio(costs, shorter, baseline_s + longer.lag_s, baseline_s + shorter.lag_s) >= 1
            is_alike = fits_as_well or abs(shorter.lag_s - longer.lag_s) <= LAG_STEP_S
        if is_alike:
            merged[-1] = _Segment(last.first, segment.end, longer.lag_s, last.days + segment.days)
        else:
            merged.append(segment)
    return merged


def _boundary(
    samples: TimedLevels, grid: DayGrid, tide: Tide, baseline_s: float, before: _Segment, after: _Segment
) -> float:
    """Return the time of the first sample that has the later segment's error."""
    midnight = grid.midnights[after.first]
    # The path may have changed anywhere in a gap, so the search reaches past the gap on both sides.
    next_row = np.searchsorted(samples.times, midnight).clip(1, len(samples.times) - 1)
    since = max(samples.times[next_row - 1] - BOUNDARY_SEARCH_S, grid.midnights[before.first])
    near = samples.between(since, samples.times[next_row] + BOUNDARY_SEARCH_S)
    if len(near.times) < 3:
        return float(midnight)
    residuals_before = near.levels - predict(tide, near.times - baseline_s - before.lag_s)
    residuals_after = near.levels - predict(tide, near.times - baseline_s - after.lag_s)
    # The right split makes the residual smoothest: before it, across it, and after it.
    roughness_before = np.abs(np.diff(residuals_before))
    roughness_after = np.abs(np.diff(residuals_after))
    across = np.abs(residuals_after[1:] - residuals_before[:-1])
    totals = np.cumsum(roughness_before) - roughness_before + across - np.cumsum(roughness_after)
    return float(near.times[totals.argmin() + 1])


def _evidence(costs: Floats, segment: _Segment, baseline_s: float, is_summer_time: bool) -> tuple[str, bool]:
    """Return the evidence for a segment's error, and whether it is beyond doubt."""
    around = np.abs(LAGS_S - baseline_s - segment.lag_s) <= SECONDS_PER_HOUR
    measured_s = _best_lag_s(LAGS_S[around], costs[segment.first : segment.end, around]) - baseline_s
    ratio = _misfit_ratio(costs, segment, baseline_s + segment.lag_s, baseline_s)
    evidence = (
        f"Over {segment.days:,} days the tide comes {duration_text(abs(measured_s))} "
        f"{'later' if measured_s > 0 else 'earlier'} than in the rest of the record. "
        f"Moving the times makes the misfit {np.sqrt(ratio):.1f} times smaller."
    )
    if is_summer_time and segment.lag_s == SECONDS_PER_HOUR:
        evidence += " This is summer time: the record is in local time, and its winters may not be UTC either."
    is_round = segment.lag_s % ROUND_ERROR_S == 0
    return evidence, is_round or ratio >= CONFIDENT_MISFIT_RATIO
