"""The step test: a state machine that keeps jumps out of the levels that the alert trusts. It never raises the alert.

    TRACKING --- the level jumps ----------------------> AWAY       its levels are withheld, and suspect
    AWAY ------- it keeps moving along a smooth curve --> TRACKING   it was a wave, and its levels are released
    AWAY ------- it comes back to the water -----------> TRACKING   it was a spike or a dropout
    AWAY ------- it holds steady ----------------------> TRACKING   it was a step, which now stands

The state is AWAY while `excursion` is set. All levels here are de-tided, and in metres.
"""

import math
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from marigraph_core.averages import median
from marigraph_core.cleaning import parameters, rolling
from marigraph_core.cleaning.checks.excursion import Excursion
from marigraph_core.cleaning.checks.jumps import EARLIER_SAMPLES, Jumps, JumpScale
from marigraph_core.cleaning.checks.standing_step import StandingStep
from marigraph_core.cleaning.history import History
from marigraph_core.cleaning.samples import Codes, Floats, Mask
from marigraph_core.quality import Reason

_DELAY = parameters.VERDICT_DELAY_SAMPLES
# The water's speed is measured over this many trusted levels.
_RECENT_SAMPLES = 8


class StepInput(NamedTuple):
    """Samples, one to each sampling interval, with what the earlier stages know about them."""

    time: Floats
    level: Floats  # NaN where it is missing
    is_repeat: Mask  # the reading is identical to the one before
    still: Mask  # the reading has not moved for a minute or two
    flat: Mask  # it has stood still for so long that it does not show the water
    off_scale: Mask
    obstructed: Mask  # it is missing because something hides the water
    doubtful: Mask  # the sensor does not vouch for this surface, or a technician is at work
    tide_is_known: bool


class StepResult(NamedTuple):
    """What the step test makes of each sample."""

    without_steps: Floats  # the level less all steps so far
    is_trusted: Mask  # False if the level is withheld
    released: Floats  # how many withheld samples just before this one are now known to have been a wave
    unsettled: Floats  # the level as it is, for the spike test; NaN on a withheld plateau of over three samples
    noise: Floats  # how ragged the withheld levels are, in metres
    lost_front: Floats  # how far the water had moved when it was lost in mid-wave; else zero
    new_datum: Mask  # a step was accepted here
    in_step: Mask  # a step stands
    reason: Codes  # this one is late: it belongs to the sample VERDICT_DELAY_SAMPLES earlier


@dataclass
class StepTest:
    """Tells waves from spikes, dropouts and steps, with no look-ahead."""

    interval: float
    scale: JumpScale
    step: StandingStep
    excursion: Excursion | None = None
    recent: list[float] = field(default_factory=list)  # the last trusted levels
    recent_time: float = math.nan
    recent_is_doubtful: bool = False
    support: int = 0  # how many more levels have lately been trusted than withheld
    unproven: int = 0  # how many more levels are accepted, but not yet trusted
    flat_time: float = -math.inf  # when the reading was last flat
    removed: float = 0.0  # the sum of all steps, which is taken off the trusted levels
    open_reasons: History = field(default_factory=History)

    def check(self, samples: StepInput) -> StepResult:
        """Judge the next samples."""
        size = len(samples.time)
        jumps = self.scale.measure(samples.level)
        reasons = self.open_reasons.extend(np.zeros(size), _DELAY, Reason.NONE).astype(np.int8)
        result = StepResult(
            without_steps=np.full(size, np.nan),
            is_trusted=np.zeros(size, bool),
            released=np.zeros(size),
            unsettled=np.full(size, np.nan),
            noise=jumps.new_noise,
            lost_front=np.zeros(size),
            new_datum=np.zeros(size, bool),
            in_step=np.zeros(size, bool),
            reason=reasons,
        )

        # Between these events no level can be a jump, so all of them are accepted at once.
        events = np.append(np.flatnonzero(jumps.possible | self._leaves_flat(samples)), size)
        position = 0
        while position < size:
            time = samples.time[position]
            if time >= self.step.expires:
                self.step.settle()
            end = position
            if self.excursion is None and not self.unproven and time >= self.step.probation_until:
                next_event = int(events[events.searchsorted(position)])
                end = min(next_event, int(samples.time.searchsorted(self.step.expires)))
            if end > position:
                self._accept(samples, slice(position, end), result)
                position = end
            else:
                self._judge(samples, jumps, position, result)
                position += 1
        self.open_reasons.revise(reasons)
        return result._replace(reason=reasons[:size])

    def _leaves_flat(self, samples: StepInput) -> Mask:
        """Mark each level that follows a flat one."""
        was_flat = float(self.flat_time > self.recent_time)
        flat = np.where(np.isnan(samples.level), np.nan, samples.flat)
        follows_flat: Mask = rolling.held(np.append(was_flat, flat))[:-1] == 1
        follows_flat &= flat == 0
        return follows_flat

    def _accept(self, samples: StepInput, span: slice, result: StepResult) -> None:
        """Trust these levels."""
        level = samples.level[span]
        result.without_steps[span] = level - self.removed
        result.is_trusted[span] = True
        result.unsettled[span] = level
        result.in_step[span] = self.step.size != 0
        time = samples.time[span]
        flat = samples.flat[span]
        if flat.any():
            self.flat_time = float(time[flat][-1])
        moving = np.flatnonzero(np.isfinite(level) & ~flat)
        if len(moving):
            self.recent = [*self.recent, *level[moving[-_RECENT_SAMPLES:]].tolist()][-_RECENT_SAMPLES:]
            self.recent_time = float(time[moving[-1]])
            self.recent_is_doubtful = bool(samples.doubtful[span][moving[-1]])
            self.support = min(self.support + len(moving), parameters.MOST_SUPPORT_SAMPLES)

    def _judge(self, samples: StepInput, jumps: Jumps, i: int, result: StepResult) -> None:
        """Take the state machine one sample on."""
        level = float(samples.level[i])
        if math.isnan(level):
            if self.excursion:
                self._follow_missing(self.excursion, samples, i, result)
            return
        was_away = self.excursion is not None
        self.excursion = self.excursion or self._jump(samples, jumps, i)
        has_returned = False
        if self.excursion:
            has_returned = was_away and self._has_returned(self.excursion, samples, jumps, i)
            self._follow(self.excursion, samples, jumps, i, result, has_returned)
        if self.excursion is None:
            self.step.follow(float(samples.time[i]), level)
            self._accept(samples, slice(i, i + 1), result)
            if self.unproven:
                self.unproven -= 1
                result.is_trusted[i] = False

    def _jump(self, samples: StepInput, jumps: Jumps, i: int) -> Excursion | None:
        """Return a new excursion if this level does not continue from the water."""
        if not self.recent:
            return None
        time = float(samples.time[i])
        level = float(samples.level[i])
        unseen_s = time - self.recent_time
        water_level = self._water_level(level)
        limit = max(jumps.threshold[i], self._reach(level))
        # The water drifts while it is not seen. But a surface that the sensor doubts is not the water that drifted.
        if samples.doubtful[i] == self.recent_is_doubtful:
            limit += _drift_rate(samples) * unseen_s
        if abs(level - water_level) <= limit or (jumps.is_smooth[i] and not samples.still[i]):
            return None
        if self.flat_time > self.recent_time and abs(level - jumps.previous_level[i]) <= limit:
            self._move_recent_to(level)  # the water has come back over the bed, or into the scale
            return None
        is_bridged = unseen_s <= rolling.longest_bridge_s(self.interval)
        is_clear = is_bridged or (samples.tide_is_known and abs(level - water_level) > parameters.DROPOUT_M)
        after_flat = time - self.flat_time <= _RECENT_SAMPLES * self.interval
        # A surface that was seen only briefly may itself have been the faulty one.
        is_reportable = is_clear and not after_flat and self.support >= parameters.JUMP_WINDOW_SAMPLES
        return Excursion(
            interval=self.interval,
            since=time,
            unseen_s=unseen_s,
            water_level=water_level,
            last_water_level=self.recent[-1],
            limit=float(limit),
            is_reportable=is_reportable,
            is_doubtful=self.recent_is_doubtful,
        )

    def _water_level(self, level: float) -> float:
        """Return the level of the water to compare with. The medians stand a spike that was trusted by mistake."""
        candidates = [median(self.recent), median(self.recent[-EARLIER_SAMPLES:])]
        if self.interval >= parameters.FINE_INTERVAL_S:
            candidates.append(self.recent[-1])
        return min(candidates, key=lambda candidate: abs(level - candidate))

    def _reach(self, level: float) -> float:
        """Return how far the water could move towards this level in one interval, from its recent speed."""
        moves = [later - earlier for earlier, later in pairwise(self.recent)] or [0.0]
        reach = parameters.ACCELERATION_RATIO * median(abs(move) for move in moves)
        if self.interval >= parameters.FINE_INTERVAL_S and moves[-1] * (level - self.recent[-1]) > 0:
            reach = max(reach, 2 * abs(moves[-1]))  # a wave that is building up can double its last move
        return reach

    def _move_recent_to(self, level: float) -> None:
        self.recent = [each + level - self.recent[-1] for each in self.recent]

    def _has_returned(self, excursion: Excursion, samples: StepInput, jumps: Jumps, i: int) -> bool:
        """Whether this level is back at the water."""
        tolerance = max(excursion.limit, jumps.threshold[i])
        if excursion.is_plateau():
            # The water has moved on while it was hidden. A jump most of the way back is a return.
            drift = _drift_rate(samples) * (samples.time[i] - excursion.since)
            tolerance = max(tolerance, min(tolerance + drift, abs(excursion.offset) / 3))
        level = float(samples.level[i])
        return bool(abs(level - self._water_level(level)) <= tolerance)

    def _follow(
        self, excursion: Excursion, samples: StepInput, jumps: Jumps, i: int, result: StepResult, has_returned: bool
    ) -> None:
        """Take a level in the state AWAY, and end the excursion if its shape is now clear."""
        reason_if_returned = self._reason_after_return(excursion) if has_returned else Reason.NONE
        # A wave that is cut off by a scale that nobody has stated slows down, and then repeats one value.
        is_clipped = samples.is_repeat[i] and excursion.may_be_clipped()
        excursion.add(float(samples.level[i]))
        excursion.is_doubtful |= bool(samples.doubtful[i])
        if reason_if_returned != Reason.DROPOUT:
            result.noise[i] = max(result.noise[i], excursion.noise())
        shows_water = not (samples.flat[i] or samples.off_scale[i])
        is_moving = shows_water and not samples.still[i]
        is_curve = is_moving and (jumps.is_smooth[i] or excursion.is_curve(jumps.threshold[i], jumps.bend_noise[i]))
        is_wave = is_curve or (is_moving and excursion.is_coarse_wave(jumps.threshold[i]))
        # A dead sensor repeats one low value, and that is no step.
        may_be_step = shows_water and not (samples.is_repeat[i] and self._has_dropped(excursion))
        # If most levels lie on the other surface, it was the first levels that were faulty.
        is_outvoted = self.support <= 0 and excursion.count > 1 and excursion.is_plateau()

        if is_clipped or (samples.off_scale[i] and excursion.was_front()):
            result.lost_front[i] = excursion.offset
            self._end_as_wave(excursion, i, result)
        elif is_wave and (excursion.began_gently() or not excursion.is_doubtful):
            result.released[i] = excursion.slots_of_curve() if is_curve else 0
            self._end_as_wave(excursion, i, result)
        elif has_returned:
            _revise(excursion, i, result, reason_if_returned)
            # Faulty readings can land on the water by chance, so the alert waits for one or two more levels.
            self.unproven = min(excursion.count - 1, 2)
            self.excursion = None
        elif is_outvoted:
            excursion.is_reportable = False
            _revise(excursion, i, result, Reason.NONE)
            self._end_as_step(excursion, float(samples.time[i]))
        elif is_wave or (may_be_step and excursion.is_steady(jumps.threshold[i])):
            self._end_as_step(excursion, float(samples.time[i]))
            result.new_datum[i] = abs(excursion.offset) >= parameters.SMALLEST_STEP_M
        else:
            self._withhold(excursion, samples, i, result)

    def _follow_missing(self, excursion: Excursion, samples: StepInput, i: int, result: StepResult) -> None:
        """Take a missing level in the state AWAY. A sensor that a wave destroys sees only the wave's front."""
        excursion.slots += 1
        excursion.missing = 0 if samples.obstructed[i] else excursion.missing + 1
        if excursion.missing == 2 and excursion.was_front():
            result.lost_front[i] = excursion.offset

    def _withhold(self, excursion: Excursion, samples: StepInput, i: int, result: StepResult) -> None:
        offset = excursion.offset + self.step.size
        has_dropped = self._has_dropped(excursion)
        result.without_steps[i] = excursion.levels[-1] - self.removed
        result.reason[i + _DELAY] = Reason.STEP
        _revise(excursion, i, result, Reason.DROPOUT if has_dropped else Reason.STEP)
        if excursion.slots == excursion.count > _DELAY and excursion.is_foot_of_a_front(_DELAY):
            # This verdict is due before a wave can be proved, and the level is nearly right in any case.
            result.reason[i] = Reason.NONE
        if samples.off_scale[i]:
            result.reason[i + _DELAY] = Reason.OBSTRUCTED if offset > 0 else Reason.OUT_OF_RANGE
        elif samples.flat[i] and abs(offset) > parameters.DROPOUT_M:
            result.reason[i + _DELAY] = Reason.STUCK
        result.in_step[i] = self.step.size != 0
        if not has_dropped and (excursion.count <= _DELAY or not excursion.is_plateau()):
            result.unsettled[i] = excursion.levels[-1]
        if not samples.flat[i]:
            self.support = max(self.support - 1, 0)

    def _has_dropped(self, excursion: Excursion) -> bool:
        return excursion.offset + self.step.size < -parameters.DROPOUT_M and excursion.is_plateau()

    def _reason_after_return(self, excursion: Excursion) -> Reason:
        if excursion.count > _DELAY:
            return Reason.DROPOUT if excursion.is_plateau() else Reason.STEP
        # A short excursion may be the crest of a short wave, so the spike test decides, unless it was a deep drop.
        is_deep = max(excursion.levels) - excursion.water_level + self.step.size < -parameters.DROPOUT_M
        return Reason.SPIKE if is_deep and excursion.is_plateau(2 * parameters.PLATEAU_SHARE) else Reason.NONE

    def _end_as_wave(self, excursion: Excursion, i: int, result: StepResult) -> None:
        _revise(excursion, i, result, Reason.NONE)
        self.unproven = 0
        self.recent = [*self.recent, *excursion.levels[:-1]][-_RECENT_SAMPLES:]
        self.excursion = None

    def _end_as_step(self, excursion: Excursion, time: float) -> None:
        self.recent = excursion.levels[-1 - EARLIER_SAMPLES : -1]
        surface = median(excursion.levels[-EARLIER_SAMPLES:])
        self.removed += surface - excursion.water_level
        is_reportable = excursion.is_reportable and not excursion.is_doubtful
        self.step.add(excursion.step_size(), excursion.since, time, surface, is_reportable)
        self.excursion = None


def _drift_rate(samples: StepInput) -> float:
    return parameters.SURGE_RATE_M_PER_S if samples.tide_is_known else parameters.UNKNOWN_TIDE_RATE_M_PER_S


def _revise(excursion: Excursion, i: int, result: StepResult, reason: Reason) -> None:
    """Give a new reason to those levels of the excursion whose verdicts have not yet gone out."""
    newest = i + _DELAY
    for position in range(newest - min(excursion.slots - 1, _DELAY), newest + 1):
        if int(result.reason[position]) in (Reason.STEP, Reason.DROPOUT):
            result.reason[position] = reason
