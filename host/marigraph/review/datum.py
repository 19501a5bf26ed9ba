"""Datum shifts and drift: changes in the daily anomalies, with their exact time and the gauge that they belong to."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from marigraph.review.attribution import attribute
from marigraph.review.changes import Change, DailySeries
from marigraph.review.comparison import Comparison, Reference
from marigraph.review.findings import Finding
from marigraph.review.residuals import MAD_TO_SIGMA, DayGrid, Floats, Samples, predict, timestamp
from marigraph.tides import Tide
from marigraph_core.units import DAYS_PER_YEAR, SECONDS_PER_DAY

LEAST_DAYS = 10
MOST_CANDIDATES = 60
LEAST_SCORE = 4.5  # standard deviations
LEAST_SCORE_WITH_JUMP = 2.0
# By `Comparison.compared_with`: alone, with neighbours, with a second sensor.
SLOW_VARIABILITY_M = np.array([0.04, 0.015, 0.003])  # what the sea, or its slope between gauges, does from year to year
SMALLEST_DRIFT_M_PER_YEAR = np.array([0.02, 0.005, 0.001])

JUMP_SEARCH_DAYS = 60
JUMP_WINDOWS = (1, 4)  # samples on each side: the jump itself, and a check that it lasts
JUMP_NOISE_SAMPLES = 97
JUMP_TAIL_FREEDOM = 5  # of the Student's t that describes the residual's changes
LEAST_JUMP_SCORE = 6
LEAST_JUMP_PROBABILITY = 0.8
SMALLEST_JUMP_SIGMA_M = 0.002

RETURN_TOLERANCE = 0.3  # a step back by this share more or less ends a shift, and is not a new one


@dataclass(frozen=True)
class DatumCheck:
    """The result of `check_datum`, with one value for each day."""

    findings: list[Finding]
    anomalies: Floats  # without the seasonal cycle
    changes: Floats  # the steps and ramps that were found in them


@dataclass(frozen=True)
class _Timing:
    """When a step happened."""

    time: float
    uncertainty_days: float  # half the span that holds it with a chance of 90%
    jump_m: float | None  # the step between two samples, if it is plain to see
    jump_sigma_m: float


def check_datum(
    samples: Samples, tide: Tide, grid: DayGrid, residuals: Floats, comparison: Comparison, references: list[Reference]
) -> DatumCheck:
    """Find the datum shifts and drifts in a record.

    Args:
        samples: The levels at their own times, in which a shift may show as a jump.
        tide: Fitted to them.
        grid: The record's days.
        residuals: Each day's mean residual.
        comparison: The same, less what the references explain.
        references: To tell whether a change is this gauge's or another's.
    """
    days = np.flatnonzero(np.isfinite(comparison.anomalies))
    anomalies = np.full(len(residuals), np.nan)
    model = anomalies.copy()
    if len(days) < LEAST_DAYS:
        return DatumCheck([], comparison.anomalies, model)
    compared_with = comparison.compared_with[days].astype(int)
    series = DailySeries(days, comparison.anomalies[days], comparison.sigmas[days], SLOW_VARIABILITY_M[compared_with])
    search = _Search(series, samples, tide, grid)
    changes = search.run()
    model[days] = series.model(changes)
    anomalies[days] = series.values - np.median(series.values - model[days])

    gauges = [reference for reference in references if reference.kind != "weather"]
    findings = []
    for change in changes:
        nearby = compared_with[max(change.start - LEAST_DAYS, 0) : change.end + LEAST_DAYS]
        finding = search.finding(change, int(np.median(nearby)))
        if finding and gauges and not search.has_jump(change):  # a jump in these samples is this gauge's
            finding = attribute(
                finding, int(days[change.start]), int(days[max(change.end - 1, change.start)]), residuals, gauges
            )
        if finding:
            findings.append(finding)
    return DatumCheck(_with_returns_joined(findings), anomalies, model)


class _Search:
    """Binary segmentation: the strongest change is taken first, and then the stretches on each side are searched."""

    def __init__(self, series: DailySeries, samples: Samples, tide: Tide, grid: DayGrid) -> None:
        self._series = series
        self._samples = samples
        self._tide = tide
        self._midnights = grid.midnights[series.days]
        self._timings: dict[int, _Timing] = {}  # by the row of each step

    def run(self) -> list[Change]:
        changes: list[Change] = []
        dismissed = np.zeros(len(self._series.days) + 1, bool)
        for _ in range(MOST_CANDIDATES):
            edges = [0, *(row for change in changes for row in (change.start, change.end)), len(self._series.days)]
            stretches = [slice(first, end) for first, end in zip(edges[::2], edges[1::2], strict=True)]
            found = [(self._series.strongest_step(each.start, each.stop, dismissed), each) for each in stretches]
            candidates = [
                (*best, stretch) for best, stretch in found if best and best[0].score >= LEAST_SCORE_WITH_JUMP
            ]
            if not candidates:
                break
            step, windows, stretch = max(candidates, key=lambda candidate: candidate[0].score)
            change = self._examined(step, windows, stretch)
            if self._is_significant(change):
                changes = self._series.sized([*changes, change])
                self._series.adjust(changes)
            else:
                reach = min(step.start - windows.start, windows.stop - step.start, JUMP_SEARCH_DAYS)
                dismissed[max(step.start - reach, 0) : step.start + reach + 1] = True
        return self._pruned(changes)

    def has_jump(self, change: Change) -> bool:
        """Tell whether the samples show a change as a plain jump."""
        return change.start == change.end and self._timings[change.start].jump_m is not None

    def finding(self, change: Change, compared_with: int) -> Finding | None:
        """Describe a change, or return None for a drift that is no faster than the sea's own."""
        reference = ("its usual level", "the neighbours", "the second sensor")[compared_with]
        moves = f"Against {reference}, the daily mean {'rises' if change.size > 0 else 'falls'} by"
        moves += f" {abs(change.size):.3f} ± {change.sigma:.3f} m"
        end_of_record = self._samples.times[-1] + 1
        if change.start < change.end:
            since = self._midnights[change.start]
            until = min(self._midnights[change.end - 1] + SECONDS_PER_DAY, end_of_record)
            rate = change.size / (until - since) * SECONDS_PER_DAY * DAYS_PER_YEAR
            if abs(rate) < SMALLEST_DRIFT_M_PER_YEAR[compared_with]:
                return None
            evidence = f"{moves}, gradually, at {1000 * rate:+.0f} mm a year."
            if compared_with < 2:
                evidence += " The sea or the land could do the same: check the levelling."
            ongoing = change.end == len(self._midnights)
            return Finding(
                "drift",
                timestamp(since),
                timestamp(until),
                round(change.size, 3),
                evidence,
                compared_with == 2,
                ongoing,
            )

        timing = self._timings[change.start]
        size = change.size
        if timing.jump_m is None:
            evidence = f"{moves}. The date is known to about {max(timing.uncertainty_days, 1):.0f} days."
        else:
            evidence = f"{moves}. At this time the residual jumps by {timing.jump_m:+.3f} m between two samples."
            size = float(np.average([size, timing.jump_m], weights=[change.sigma**-2, timing.jump_sigma_m**-2]))
        confident = timing.jump_m is not None or compared_with > 0
        return Finding(
            "datum", timestamp(timing.time), timestamp(end_of_record), round(size, 3), evidence, confident, True
        )

    def _examined(self, step: Change, windows: slice, stretch: slice) -> Change:
        """Return a candidate as a step at its most likely time, or as a ramp."""
        timing = self._timing(step, windows)
        row = int(np.searchsorted(self._midnights + SECONDS_PER_DAY / 2, timing.time))
        row = min(max(row, stretch.start + 1), stretch.stop - 1)
        step = replace(step, start=row, end=row)
        self._timings[row] = timing
        if timing.jump_m is not None or step.score < LEAST_SCORE:
            return step
        return self._series.best_shape(step, stretch)

    def _is_significant(self, change: Change) -> bool:
        return change.score >= (LEAST_SCORE_WITH_JUMP if self.has_jump(change) else LEAST_SCORE)

    def _pruned(self, changes: list[Change]) -> list[Change]:
        """Drop, from the weakest up, the changes that are not significant beside the others."""
        changes = self._series.sized(changes)
        while weak := [change for change in changes if not self._is_significant(change)]:
            changes.remove(min(weak, key=lambda change: change.score))
            changes = self._series.sized(changes)
            self._series.adjust(changes)
        return changes

    def _timing(self, step: Change, windows: slice) -> _Timing:
        """Combine what the daily means say of a step's date with how well each pair of samples fits a jump."""
        daily = self._series.step_log_likelihoods(windows, step.size)
        midnights = self._midnights[windows]
        best = max(int(daily.argmax()), 1)
        reach_s = JUMP_SEARCH_DAYS * SECONDS_PER_DAY
        since = max(midnights[best - 1] - reach_s, midnights[0])
        near = self._samples.between(since, min(midnights[best] + reach_s, midnights[-1] + SECONDS_PER_DAY))
        residuals = pd.Series(near.levels - predict(self._tide, near.times))
        intervals = np.diff(near.times, prepend=near.times[0])
        is_after_gap = intervals > 2 * np.median(intervals)

        # Within a day, the daily means allow the step as much as at the better of its two ends.
        row = (np.searchsorted(midnights, near.times, "right") - 1).clip(0)
        log_chances = np.maximum(daily, np.append(daily[1:], -np.inf))[row] + np.log(np.maximum(intervals, 1))
        jumps, sigmas = zip(*(_jumps(residuals, window) for window in JUMP_WINDOWS), strict=True)
        for jump, sigma in zip(jumps, sigmas, strict=True):
            support = _log_t((jump - step.size) / np.hypot(sigma, step.sigma / 2)) - _log_t(jump / sigma)
            support -= np.log(np.hypot(sigma, step.sigma / 2) / sigma)
            log_chances += np.where(is_after_gap, 0, np.nan_to_num(support))
        chances = np.exp(log_chances - log_chances.max())
        chances /= chances.sum()

        place = int(chances.argmax())
        low, middle, high = np.searchsorted(np.cumsum(chances), [0.05, 0.5, 0.95])
        is_plain = (
            chances[place] >= LEAST_JUMP_PROBABILITY
            and not is_after_gap[place]
            and jumps[0][place] * np.sign(step.size) >= LEAST_JUMP_SCORE * sigmas[0][place]
            and all(abs(jump[place] - step.size) <= abs(step.size) / 2 for jump in jumps)
        )
        if is_plain:
            return _Timing(near.times[place], 0, float(jumps[0][place]), float(sigmas[0][place]))
        span_days = (near.times[high] - near.times[max(low - 1, 0)]) / SECONDS_PER_DAY
        return _Timing(near.times[middle], span_days / 2, None, np.inf)


def _jumps(residuals: "pd.Series[float]", window: int) -> tuple[Floats, Floats]:
    """Return the change across each sample's start, between the means of two windows, and its local scatter."""
    means = residuals.rolling(window).mean()
    jumps = means.shift(1 - window) - means.shift(1)
    scatter = jumps.abs().rolling(JUMP_NOISE_SAMPLES, min_periods=1, center=True).median() * MAD_TO_SIGMA
    return jumps.to_numpy(), np.fmax(scatter.to_numpy(), SMALLEST_JUMP_SIGMA_M)


def _log_t(standardised: Floats) -> Floats:
    return -(JUMP_TAIL_FREEDOM + 1) / 2 * np.log1p(standardised**2 / JUMP_TAIL_FREEDOM)


def _with_returns_joined(findings: list[Finding]) -> list[Finding]:
    """Make one finding of a shift and the step that ends it."""
    joined = list(findings)
    for shift, following in pairwise(finding for finding in findings if finding.kind == "datum"):
        if shift in joined and abs(shift.size + following.size) <= RETURN_TOLERANCE * abs(shift.size):
            joined.remove(following)
            joined[joined.index(shift)] = replace(
                shift,
                until=following.since,
                size=round((shift.size - following.size) / 2, 3),
                evidence=f"{shift.evidence} At the end it steps back by {abs(following.size):.3f} m.",
                confident=shift.confident and following.confident,
                ongoing=False,
            )
    return joined
