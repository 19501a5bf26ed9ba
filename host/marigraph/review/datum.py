"""Datum shifts and drift: changes in the daily anomalies, with their exact time and the gauge that they belong to."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from marigraph.review.attribution import attribute
from marigraph.review.changes import Change, DailySeries
from marigraph.review.comparison import Basis, Comparison, Reference
from marigraph.review.findings import Finding
from marigraph.review.residuals import DayGrid, Floats, TimedLevels, timestamp
from marigraph.review.timing import StepTiming, outage_ends, plain_jumps, time_step
from marigraph.text import counted
from marigraph.tides import Tide
from marigraph_core.units import MILLIMETRES_PER_METRE, SECONDS_PER_DAY, SECONDS_PER_YEAR

LEAST_DAYS = 10
MOST_CHANGES = 60
LEAST_SCORE = 4.5  # standard deviations
LEAST_SCORE_WITH_JUMP = 1.5
CONFIDENT_SCORE_WITH_JUMP = 3.0
JUMP_WEIGHT = 0.25  # of a jump's score beside the daily means', since a record has so many more samples than days
OUTAGE_SUPPORT = 1.25  # standard deviations, since a record has so many fewer outages than days
LEAST_STEP_IN_OUTAGE_M = 0.1  # the sea itself may change by less between two periods of measurement
SUDDEN_WINDOW_DAYS = 32
# These have one value for each `Basis`.
BASIS_NAMES = ("its usual level", "the neighbours", "the second sensor")
SLOW_VARIABILITY_M = np.array([0.03, 0.015, 0.003])  # what the sea, or its slope between gauges, does from year to year
SMALLEST_DRIFT_M_PER_YEAR = np.array([0.02, 0.005, 0.001])

RETURN_TOLERANCE = 0.3  # a step back by this share more or less ends a shift, and is not a new one


@dataclass(frozen=True)
class DatumCheck:
    """The result of `check_datum`, with one value for each day."""

    findings: list[Finding]
    anomalies: Floats  # without the seasonal cycle
    changes: Floats  # the steps and ramps that were found in them


class _Candidate(NamedTuple):
    step: Change
    windows: slice  # the rows whose means showed it
    stretch: slice  # the rows between the known changes on each side


def check_datum(
    samples: TimedLevels,
    tide: Tide,
    grid: DayGrid,
    residuals: Floats,
    comparison: Comparison,
    references: list[Reference],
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
    compared_with = comparison.bases[days]
    series = DailySeries(days, comparison.anomalies[days], comparison.sigmas[days], SLOW_VARIABILITY_M[compared_with])
    search = _Search(series, samples, tide, grid)
    changes = search.run()
    model[days] = series.model(changes)
    anomalies[days] = series.values - np.median(series.values - model[days])

    gauges = [reference for reference in references if reference.basis != Basis.ALONE]
    findings = {}
    for change in changes:
        nearby = compared_with[max(change.start - LEAST_DAYS, 0) : change.end + LEAST_DAYS]
        finding = search.finding(change, Basis(int(np.median(nearby))))
        if finding and gauges and not search.has_jump(change):  # a jump in these samples is this gauge's
            finding = attribute(
                finding, int(days[change.start]), int(days[max(change.end - 1, change.start)]), residuals, gauges
            )
        if finding:
            findings[finding] = change.size
    return DatumCheck(_with_returns_joined(findings), anomalies, model)


class _Search:
    """Binary segmentation: the strongest change is taken first, and then the stretches on each side are searched."""

    def __init__(self, series: DailySeries, samples: TimedLevels, tide: Tide, grid: DayGrid) -> None:
        self._series = series
        self._samples = samples
        self._tide = tide
        self._midnights = grid.midnights[series.days]
        self._end_of_record = samples.times[-1] + 1
        self._timings: dict[int, StepTiming] = {}  # by the row of each step

    def run(self) -> list[Change]:
        """Return the significant changes, in order."""
        # Sudden changes come first, or a step and a drift beside it would be taken for one long drift.
        days = len(self._series.days)
        changes = self._extended(
            [], lambda known: self._strongest(known, SUDDEN_WINDOW_DAYS) or self._strongest(known, days)
        )
        # Steps that need the help of a jump or an outage come last, or they would cut a drift into steps.
        likely = plain_jumps(self._samples, self._tide) + outage_ends(self._samples)
        return self._extended(changes, lambda known: self._strongest_at_likely_times(known, likely))

    def _extended(self, changes: list[Change], find_next: Callable[[list[Change]], Change | None]) -> list[Change]:
        """Add changes until no more are found, and return those that are significant beside the others."""
        while len(changes) < MOST_CHANGES and (change := find_next(changes)):
            changes = self._series.sized([*changes, change])
            self._series.adjust(changes)
        return self._pruned(changes)

    def has_jump(self, change: Change) -> bool:
        """Tell whether the samples show a change as a plain jump of about its size."""
        return change.start == change.end and self._timings[change.start].jump_score(change.size) > 0

    def _stretches(self, changes: list[Change]) -> list[slice]:
        """Return the rows between the known changes."""
        edges = [0, *(row for change in changes for row in (change.start, change.end)), len(self._series.days)]
        return list(map(slice, edges[::2], edges[1::2]))

    def _row(self, time: float) -> int:
        """Return the first day that lies mostly after a time."""
        return int(np.searchsorted(self._midnights + SECONDS_PER_DAY / 2, time))

    def _strongest(self, changes: list[Change], longest_window: int) -> Change | None:
        """Return the strongest change that the daily means show by themselves, if there is one."""
        candidates = []
        for stretch in self._stretches(changes):
            found = self._series.strongest_step(stretch, longest_window)
            if found and found[0].score >= LEAST_SCORE:
                candidates.append(_Candidate(*found, stretch))
        return self._examined(max(candidates, key=lambda candidate: candidate.step.score)) if candidates else None

    def _strongest_at_likely_times(self, changes: list[Change], likely: list[StepTiming]) -> Change | None:
        """Return the strongest step that is significant with the help of a jump or an outage, if there is one."""
        by_row = defaultdict(list)
        for timing in likely:
            by_row[self._row(timing.time)].append(timing)
        rows = np.array(list(by_row), np.intp)
        steps = (step for stretch in self._stretches(changes) for step in self._series.steps_at(rows, stretch))
        pairs = [(step, timing) for step in steps for timing in by_row[step.start] if _support(step, timing)]
        best = max(pairs, key=lambda pair: pair[0].score + _support(*pair), default=None)
        if best is None or best[0].score + _support(*best) < LEAST_SCORE:
            return None
        step, timing = best
        self._timings[step.start] = timing
        return step

    def finding(self, change: Change, compared_with: Basis) -> Finding | None:
        """Describe a change, or return None for a drift that is no faster than the sea's own."""
        evidence = (
            f"Against {BASIS_NAMES[compared_with]}, the daily mean {'rises' if change.size > 0 else 'falls'} by "
            f"{abs(change.size):.3f} ± {change.sigma:.3f} m."
        )
        if change.start < change.end:
            return self._drift(change, compared_with, evidence)
        timing = self._timings[change.start]
        size = change.size
        if self.has_jump(change):
            evidence += f" At this time the residual jumps by {timing.jump_m:+.3f} m between two samples."
            size = float(np.average([size, timing.jump_m], weights=[change.sigma**-2, timing.jump_sigma_m**-2]))
            confident = change.score >= CONFIDENT_SCORE_WITH_JUMP
        elif timing.is_after_outage:
            evidence += " It does so across a gap in the record, which ends at this time."
            confident = compared_with != Basis.ALONE and change.score >= LEAST_SCORE
        else:
            evidence += f" The date is known to within {counted(round(max(timing.uncertainty_days, 1)), 'day')}."
            confident = compared_with != Basis.ALONE
        until = timestamp(self._end_of_record)
        return Finding("datum", timestamp(timing.time), until, round(size, 3), evidence, confident, ongoing=True)

    def _drift(self, change: Change, compared_with: Basis, evidence: str) -> Finding | None:
        since = self._midnights[change.start]
        until = min(self._midnights[change.end - 1] + SECONDS_PER_DAY, self._end_of_record)
        rate_m_per_year = change.size / (until - since) * SECONDS_PER_YEAR
        if abs(rate_m_per_year) < SMALLEST_DRIFT_M_PER_YEAR[compared_with]:
            return None
        evidence += f" It does so gradually, at {MILLIMETRES_PER_METRE * rate_m_per_year:+.0f} mm a year."
        confident = compared_with == Basis.SECOND_SENSOR
        if not confident:
            evidence += " The sea or the land could do the same: check the levelling."
        ongoing = change.end == len(self._midnights)
        return Finding("drift", timestamp(since), timestamp(until), round(change.size, 3), evidence, confident, ongoing)

    def _examined(self, candidate: _Candidate) -> Change:
        """Return a candidate as a step at its most likely time, or as a ramp."""
        step, windows, stretch = candidate
        daily_log_likelihoods = self._series.step_log_likelihoods(windows, step.size)
        timing = time_step(self._samples, self._tide, step, self._midnights[windows], daily_log_likelihoods)
        row = min(max(self._row(timing.time), stretch.start + 1), stretch.stop - 1)
        step = replace(step, start=row, end=row)
        self._timings[row] = timing
        if self.has_jump(step):
            return step
        margin = 2 * (windows.stop - windows.start)
        nearby = slice(max(windows.start - margin, stretch.start), min(windows.stop + margin, stretch.stop))
        if self._series.best_shape(step, nearby) == step:
            return step
        return self._series.best_shape(step, stretch)

    def _total_score(self, change: Change) -> float:
        support = _support(change, self._timings[change.start]) if change.start == change.end else 0
        return change.score + support

    def _pruned(self, changes: list[Change]) -> list[Change]:
        """Drop, from the weakest up, the changes that are not significant beside the others."""
        changes = self._series.sized(changes)
        while weak := [change for change in changes if self._total_score(change) < LEAST_SCORE]:
            # Two changes near each other share one step between them, and the one with a jump has the better claim.
            with_no_jump = [each for each in weak if each.start < each.end or not self._timings[each.start].jump_m]
            changes.remove(min(with_no_jump or weak, key=self._total_score))
            changes = self._series.sized(changes)
            self._series.adjust(changes)
        return changes


def _support(step: Change, timing: StepTiming) -> float:
    """Return what a jump or an outage at its time adds to a step's score."""
    if timing.is_after_outage:
        return OUTAGE_SUPPORT if abs(step.size) >= LEAST_STEP_IN_OUTAGE_M else 0
    return JUMP_WEIGHT * timing.jump_score(step.size) if step.score >= LEAST_SCORE_WITH_JUMP else 0


def _with_returns_joined(daily_sizes: dict[Finding, float]) -> list[Finding]:
    """Make one finding of a shift and the step that ends it. Their sizes in the daily means tell whether it does."""
    joined = list(daily_sizes)
    for shift, following in pairwise(finding for finding in daily_sizes if finding.kind == "datum"):
        remainder_m = daily_sizes[shift] + daily_sizes[following]
        if shift in joined and abs(remainder_m) <= RETURN_TOLERANCE * abs(daily_sizes[shift]):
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
