"""The alert as one stage: measure the water, compare it with the thresholds, and hold what was raised."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from marigraph_core.cleaning import parameters
from marigraph_core.cleaning.alert import triggers
from marigraph_core.cleaning.alert.background import Background
from marigraph_core.cleaning.alert.hold import Hold, Water, is_calm
from marigraph_core.cleaning.alert.movement import DetectorInput, MovementMeter, gains
from marigraph_core.cleaning.alert.triggers import Firing
from marigraph_core.cleaning.samples import Codes, Floats
from marigraph_core.cleaning.tide import ExpectedTide


class Detection(NamedTuple):
    """The alert at each sample."""

    level: Codes
    cause: Firing  # as it was at the alert's onset
    departure: Floats
    smallest_wave: Floats  # NaN where the water is not seen


@dataclass
class Detector:
    """Raises and ends the alert, from trusted levels alone."""

    interval: float
    meter: MovementMeter
    background: Background
    hold: Hold
    fired_time: float = math.nan  # when a trigger last fired
    # The last sample at which the water was seen.
    seen_time: float = -math.inf
    was_armed: bool = False
    smallest_wave: float = math.nan

    def detect(self, samples: DetectorInput, tide: ExpectedTide) -> Detection:
        """Take the next samples."""
        time = samples.time
        movement = self.meter.measure(samples, tide)
        if self.interval > parameters.COARSEST_ALERT_INTERVAL_S:
            calm = np.zeros(len(time), np.int8)
            return Detection(calm, Firing.none(len(time)), movement.departure, np.full(len(time), np.nan))

        usable = movement.band_is_seen & movement.seen & ~samples.backstop_only
        recent_range = np.where(usable[-1], movement.recent_range, np.nan)
        # A young gauge cannot yet tell a wake from its usual sea.
        sea_wave = np.where(usable & ~(movement.is_disturbed & tide.is_known), movement.band_wave, np.nan)
        self.background.record(time, sea_wave, recent_range)
        bands = triggers.band_thresholds(samples, movement, self.background, tide, usable)
        backstop = triggers.backstop_thresholds(movement)
        firing = triggers.fired(movement, bands, backstop, samples.lost_front)
        if firing.trigger.any():
            self.fired_time = float(time[np.flatnonzero(firing.trigger)[-1]])

        water = Water(
            amplitude=np.where(samples.lost_front != 0, samples.lost_front, movement.amplitude),
            is_calm=is_calm(movement, self.background.usual_range, tide.is_known),
            is_still=samples.still_s > parameters.CALM_WINDOW_S,
        )
        held = self.hold.follow(time, firing, water)
        self.background.exclude(time, held.is_event)

        smallest_wave = np.fmin.reduce(np.vstack([bands.size, backstop.size]) / gains(self.interval)[:, None])
        if movement.seen.any():
            last = np.flatnonzero(movement.seen)[-1]
            self.seen_time = float(time[last])
            self.was_armed = bool(np.isfinite(bands.size[:, last]).any())
            self.smallest_wave = float(smallest_wave[last])
        return Detection(held.level, held.cause, movement.departure, smallest_wave)
