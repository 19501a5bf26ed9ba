"""The one place where the alert is raised: five named triggers, and the threshold of each."""

from typing import NamedTuple

import numpy as np

from marigraph_core.cleaning import parameters, rolling
from marigraph_core.cleaning.alert.background import SEGMENT_S, Background
from marigraph_core.cleaning.alert.movement import DetectorInput, Movement
from marigraph_core.cleaning.parameters import BANDS
from marigraph_core.cleaning.samples import Codes, Floats
from marigraph_core.cleaning.tide import ExpectedTide
from marigraph_core.quality import Trigger
from marigraph_core.units import SECONDS_PER_MINUTE

BAND_TRIGGERS = (Trigger.SHORT_WAVE, Trigger.MEDIUM_WAVE, Trigger.LONG_WAVE)

_FLOORS_M = np.array([[band.floor_m] for band in BANDS])
_RATIOS = np.array([[band.ratio] for band in BANDS])
# One segment says too little about a sea.
_FEWEST_SEGMENTS = 2


class TriggerThresholds(NamedTuple):
    """The size of wave, in metres, above which each trigger fires. One column to a sample."""

    bands: Floats  # one row to a band; NaN where the band cannot be used
    backstop: Floats


def fired(movement: Movement, thresholds: TriggerThresholds, lost_front: Floats) -> Codes:
    """Return the trigger that fires at each sample, or NONE. If several do, the later line here names it."""
    trigger = np.zeros(len(movement.seen), np.int8)
    for name, wave, threshold in zip(BAND_TRIGGERS, movement.confirmed_wave, thresholds.bands, strict=True):
        trigger[movement.seen & (wave > threshold)] = name
    trigger[movement.seen & (movement.backstop_wave > thresholds.backstop)] = Trigger.BACKSTOP
    trigger[np.abs(lost_front) > parameters.LOST_FRONT_M] = Trigger.LOST_FRONT
    return trigger


def backstop_threshold(movement: Movement) -> Floats:
    """Return the backstop's threshold. Nothing that was learned enters it: the water need only move smoothly."""
    return np.maximum(parameters.BACKSTOP.floor_m, parameters.NOISE_RATIO * movement.noise)


def band_thresholds(samples: DetectorInput, movement: Movement, background: Background, tide: ExpectedTide) -> Floats:
    """Return each band's threshold, which is the largest of all that could be taken for a wave."""
    interval = tide.interval
    tide_error_share = parameters.TIDE_ERROR_SHARE * (1 if tide.is_known else 2)
    segments = background.segments_learned[:-1, None]
    youth = np.maximum(np.minimum(segments, tide.age_s / SEGMENT_S), 1)
    floor = _FLOORS_M * (1 + parameters.YOUNG_FLOOR_SHARE / youth)
    if interval >= parameters.COARSE_INTERVAL_S:
        floor = floor * parameters.COARSE_FLOOR_RATIO
    daily_peak = background.daily_peak[:, None] * (1 + parameters.YOUNG_BACKGROUND_SHARE / np.sqrt(youth))
    minute = rolling.samples_in(SECONDS_PER_MINUTE, interval)
    minutes_averaged = np.array([[rolling.samples_in(band.smoothing_s, interval) / minute] for band in BANDS])

    # A seiche and an error of the tide come together, and are independent of each other.
    threshold = np.maximum(floor, np.hypot(_RATIOS * daily_peak, tide_error_share * movement.tide_movement))
    for term in (
        parameters.SEA_STATE_RATIO * background.sea_state(samples.time),
        parameters.RECURRING_RATIO * background.recurring(samples.time),
        parameters.NOISE_RATIO * movement.noise / np.sqrt(minutes_averaged),
        parameters.LAG_RATIO * (movement.lag - parameters.UNCLEAR_LAG_M),
        np.abs(samples.lag) + parameters.STILL_RANGE_M / 2,
        samples.sensor_error,
    ):
        threshold = np.maximum(threshold, term)
    return np.where(segments >= _FEWEST_SEGMENTS, threshold, np.nan)
