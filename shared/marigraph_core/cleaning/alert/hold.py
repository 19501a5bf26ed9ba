"""The end of an alert, and its level. Only water that is seen to be as calm as before can end it."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from marigraph_core.cleaning import parameters
from marigraph_core.cleaning.alert.movement import Movement
from marigraph_core.cleaning.alert.triggers import Firing
from marigraph_core.cleaning.samples import Codes, Floats, Mask
from marigraph_core.quality import ThresholdTerm, Trigger, alert_level
from marigraph_core.units import SECONDS_PER_HOUR


class Water(NamedTuple):
    """What the hold needs to know of the water at each sample."""

    amplitude: Floats  # NaN where the water was not seen
    is_calm: Mask
    is_still: Mask  # the reading has not moved for a whole CALM_WINDOW_S


class Held(NamedTuple):
    """The alert at each sample."""

    level: Codes
    cause: Firing  # as it was at the onset
    is_event: Mask  # it is raised, and has not lasted so long that this sea is the new normal


@dataclass
class Event:
    """An alert that is raised. Its times count only the samples at which the water was seen."""

    trigger: int
    onset: float
    peak: float = 0.0  # the largest amplitude, signed
    hourly_peaks: list[float] = field(default_factory=lambda: [0.0])
    seen_s: float = 0.0
    rough_s: float = 0.0
    calm_s: float = 0.0  # since the water was last rough
    untriggered_s: float = 0.0  # since a trigger last fired
    threshold: float = math.nan  # what the wave passed at the onset, in metres
    threshold_term: int = ThresholdTerm.NONE

    @property
    def level(self) -> int:
        """The alert's level, from the waves of the last hours."""
        return alert_level(max(self.hourly_peaks))

    @property
    def is_over(self) -> bool:
        """Whether the water has been calm for long enough."""
        # Small waves can fire a trigger although their range counts as calm. The alert must not end between two.
        if self.untriggered_s < parameters.SHORTEST_CALM_S:
            return False
        if abs(self.peak) >= parameters.DANGEROUS_WAVE_M:
            return self.calm_s >= parameters.LONGEST_CALM_S
        # Even one short wave keeps the range high for a whole window, so that time does not count.
        waves_lasted_s = self.rough_s - parameters.CALM_WINDOW_S
        needed_s = max(parameters.SHORTEST_CALM_S, parameters.CALM_DURATION_RATIO * waves_lasted_s)
        return self.calm_s >= min(needed_s, parameters.LONGEST_CALM_S) and self.seen_s >= parameters.CALM_WINDOW_S

    def see(self, amplitude: float, is_calm: bool, is_still: bool, interval: float) -> None:
        """Take one sample of the water."""
        # Waves take hours to die down. A reading that stands still so soon after them comes from something solid.
        if is_still and max(self.hourly_peaks) > parameters.CALM_RANGE_M:
            return
        if (self.seen_s + interval) // SECONDS_PER_HOUR > self.seen_s // SECONDS_PER_HOUR:
            self.hourly_peaks = [*self.hourly_peaks, 0.0][-parameters.LEVEL_HOURS :]
        self.seen_s += interval
        self.untriggered_s += interval
        self.hourly_peaks[-1] = max(self.hourly_peaks[-1], abs(amplitude))
        if abs(amplitude) > abs(self.peak):
            self.peak = amplitude
        if is_calm:
            self.calm_s += interval
        else:
            self.calm_s = 0.0
            self.rough_s += interval


@dataclass
class Hold:
    """Keeps an alert raised from its trigger until its end."""

    interval: float
    event: Event | None = None

    def follow(self, time: Floats, firing: Firing, water: Water) -> Held:
        """Take the trigger that fired at each sample, and what was seen of the water."""
        held = Held(np.zeros(len(time), np.int8), Firing.none(len(time)), np.zeros(len(time), bool))
        if self.event is None and not firing.trigger.any():
            return held
        columns = (firing.trigger, water.amplitude, water.is_calm, water.is_still)
        samples = zip(*(column.tolist() for column in columns), strict=True)
        for i, (fired, amplitude, calm, still) in enumerate(samples):
            if self.event is None:
                if fired == Trigger.NONE:
                    continue
                self.event = Event(fired, float(time[i]))
                self.event.threshold = float(firing.threshold[i])
                self.event.threshold_term = int(firing.threshold_term[i])
            if not math.isnan(amplitude):
                self.event.see(amplitude, calm, still, self.interval)
            if fired != Trigger.NONE:
                self.event.untriggered_s = 0.0
            if self.event.is_over:
                self.event = None
                continue
            held.level[i] = self.event.level
            held.cause.trigger[i] = self.event.trigger
            held.cause.threshold[i] = self.event.threshold
            held.cause.threshold_term[i] = self.event.threshold_term
            held.is_event[i] = self.event.seen_s < parameters.NEW_NORMAL_S
        return held


def is_calm(movement: Movement, usual_range: float, tide_is_known: bool) -> Mask:
    """Return where the water is seen, and its range is small, or as usual, or no more than its noise explains."""
    limit = max(parameters.CALM_RANGE_M, parameters.CALM_RATIO * usual_range)
    limits = np.maximum(limit, parameters.NOISE_RATIO * movement.noise)
    if not tide_is_known:
        limits = np.maximum(limits, movement.tide_movement[-1])
    return movement.seen & (movement.recent_range <= limits)
