"""The stages of the cleaner, in their order. Data goes one way, and each stage owns its state.

    level -> gross range -> flat line -> step test -+-> spike test -> flags
                                                    +-> surge test -> flags
                                                    +-> detector -> hold -> alert

The alert does not wait for the spike test, which needs three later samples. The only way back is the expected tide,
which learns from the trusted levels at the end of each learning period.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from marigraph_core.cleaning import parameters
from marigraph_core.cleaning.alert.background import Background
from marigraph_core.cleaning.alert.detector import Detector
from marigraph_core.cleaning.alert.hold import Hold
from marigraph_core.cleaning.alert.movement import DetectorInput, MovementMeter
from marigraph_core.cleaning.checks.flat_line import FlatLineTest
from marigraph_core.cleaning.checks.gross_range import GrossRangeTest
from marigraph_core.cleaning.checks.jumps import JumpScale
from marigraph_core.cleaning.checks.spike import SpikeTest
from marigraph_core.cleaning.checks.standing_step import StandingStep
from marigraph_core.cleaning.checks.step import StepInput, StepTest
from marigraph_core.cleaning.checks.surge import SurgeTest
from marigraph_core.cleaning.flags import most_severe
from marigraph_core.cleaning.samples import Codes, Floats, Mask, Site
from marigraph_core.cleaning.slots import Slots
from marigraph_core.cleaning.tide import ExpectedTide
from marigraph_core.quality import Reason
from marigraph_core.units import SECONDS_PER_MINUTE

# The tide cannot learn from fewer samples than this at a time.
_SHORTEST_PERIOD_SAMPLES = 4


class Findings(NamedTuple):
    """What the stages found, with one element to a slot."""

    reason: Codes  # what is known at once
    late_reason: Codes  # what the step and spike tests found about the slot VERDICT_DELAY_SAMPLES earlier
    new_datum: Mask
    alert: Codes
    trigger: Codes
    threshold: Floats
    threshold_term: Codes
    departure: Floats
    smallest_wave: Floats


@dataclass
class Pipeline:
    """All that the cleaner remembers about the sea."""

    interval: float
    tide: ExpectedTide
    gross_range: GrossRangeTest
    flat_line: FlatLineTest
    step: StepTest
    spike: SpikeTest
    surge: SurgeTest
    detector: Detector
    datum_shift: float = 0.0  # the sum of all known changes of datum, which the stages after the first never see
    was_off_scale: bool = False
    age_s: float = 0.0
    period_end: float = math.nan
    last_time: float = math.nan

    @classmethod
    def new(cls, site: Site) -> Self:
        """Return a pipeline that knows nothing of its sea."""
        interval = float(site.interval)
        return cls(
            interval=interval,
            tide=ExpectedTide(interval),
            gross_range=GrossRangeTest(),
            flat_line=FlatLineTest(),
            step=StepTest(interval, JumpScale(interval), StandingStep(site.attended)),
            spike=SpikeTest(interval),
            surge=SurgeTest(interval),
            detector=Detector(interval, MovementMeter(interval), Background(), Hold(interval)),
        )

    def run(self, site: Site, slots: Slots) -> Findings:
        """Take the next slots through all stages."""
        parts = [self._check(site, period) for period in self._learning_periods(slots)]
        return Findings(*(np.concatenate(column) for column in zip(*parts, strict=True)))

    def _check(self, site: Site, slots: Slots) -> Findings:
        time = slots.time
        reason = self.gross_range.check(site, slots.level, slots.reason)
        level = np.where(reason == Reason.OUT_OF_RANGE, np.nan, slots.level) - self.datum_shift
        at_work = reason == Reason.MAINTENANCE
        doubtful = at_work | (reason == Reason.STEP)
        off_scale = np.isfinite(level) & ((reason == Reason.AT_LEAST) | (reason == Reason.AT_MOST))
        harmonics = self.tide.height(time)
        tide = harmonics + self.tide.joining_offset

        stillness = self.flat_line.check(time, level, tide)
        # The first sample off the scale still shows where the water went. The later ones show only the scale's end.
        flat = (stillness.reason != Reason.NONE) | (off_scale & np.append(self.was_off_scale, off_scale[:-1]))
        self.was_off_scale = bool(off_scale[-1])

        step_input = StepInput(
            time=time,
            level=level - tide,
            is_repeat=stillness.is_repeat,
            still=stillness.duration_s > max(SECONDS_PER_MINUTE, 2 * self.interval) - self.interval / 2,
            flat=flat,
            off_scale=off_scale,
            obstructed=reason == Reason.OBSTRUCTED,
            doubtful=doubtful,
            tide_is_known=self.tide.is_known,
        )
        steps = self.step.check(step_input)
        without_steps = np.where(flat, np.nan, steps.without_steps)
        trusted = np.where(steps.is_trusted, without_steps, np.nan)

        is_spike = self.spike.check(np.where(off_scale, np.nan, steps.unsettled), trusted)
        residual = np.where(doubtful | off_scale, np.nan, level - harmonics)
        surge_reason = self.surge.check(time, residual, stillness.duration_s)

        detector_input = DetectorInput(
            time=time,
            level=without_steps + tide,
            is_trusted=steps.is_trusted,
            released=steps.released,
            still_s=stillness.duration_s,
            lag=stillness.lag,
            noise=steps.noise,
            lost_front=np.where(at_work, 0.0, steps.lost_front),
            sensor_error=slots.sensor_error,
            backstop_only=at_work | (stillness.never_moved & (not self.tide.is_known)),
        )
        detection = self.detector.detect(detector_input, self.tide)

        # A level that is falling behind the tide may be stuck, and would teach that the tide is slow.
        teaches = (surge_reason == Reason.NONE) & (np.abs(stillness.lag) < parameters.UNCLEAR_LAG_M)
        self.tide.observe(time, np.where(teaches, trusted + tide, np.nan))
        self.age_s += np.count_nonzero(np.isfinite(level)) * self.interval

        step_reason = np.where(steps.in_step & np.isfinite(level), Reason.STEP, Reason.NONE)
        flat_reason = np.where(off_scale, Reason.NONE, stillness.reason)
        return Findings(
            reason=most_severe(reason, flat_reason, step_reason, surge_reason),
            late_reason=most_severe(steps.reason, np.where(is_spike, Reason.SPIKE, Reason.NONE)),
            new_datum=steps.new_datum,
            alert=detection.level,
            trigger=detection.cause.trigger,
            threshold=detection.cause.threshold,
            threshold_term=detection.cause.threshold_term,
            departure=detection.departure,
            smallest_wave=detection.smallest_wave,
        )

    def _learning_periods(self, slots: Slots) -> Iterator[Slots]:
        """Cut the slots at the ends of the learning periods, and let the stages learn there.

        What was learned stays the same within a period, so the result does not depend on the size of the chunks.
        """
        start = 0
        while start < len(slots.time):
            if not slots.time[start] < self.period_end:
                self._learn()
                self.period_end = float(slots.time[start]) + self._period_s() - self.interval / 7
            end = max(int(slots.time.searchsorted(self.period_end)), start + 1)
            yield Slots._make(column[start:end] for column in slots)
            self.last_time = float(slots.time[end - 1])
            start = end

    def _period_s(self) -> float:
        period_s = max(self.age_s * parameters.LEARNING_PERIOD_SHARE, parameters.SHORTEST_LEARNING_PERIOD_S)
        period_s = min(period_s, parameters.LONGEST_LEARNING_PERIOD_SAMPLES * self.interval)
        # The background must keep up with the sea. With the alert off, only the tide learns, and that can wait.
        has_alert = self.interval <= parameters.COARSEST_ALERT_INTERVAL_S
        period_s = min(period_s, parameters.LONGEST_LEARNING_PERIOD_S * (1 if has_alert else 5))
        return max(period_s, _SHORTEST_PERIOD_SAMPLES * self.interval)

    def _learn(self) -> None:
        self.gross_range.learn()
        self.flat_line.learn()
        self.surge.learn(self.tide.is_known)
        self.tide.learn(self.last_time)
        self.detector.background.learn()
