"""The one place where the alert is raised: five named triggers, and the threshold of each."""

from typing import NamedTuple

import numpy as np

from marigraph_core.cleaning import parameters, rolling
from marigraph_core.cleaning.alert.background import SEGMENT_S, Background
from marigraph_core.cleaning.alert.movement import DetectorInput, Movement
from marigraph_core.cleaning.parameters import BANDS
from marigraph_core.cleaning.samples import Codes, Floats, Mask
from marigraph_core.cleaning.tide import ExpectedTide
from marigraph_core.quality import ThresholdTerm, Trigger
from marigraph_core.units import SECONDS_PER_MINUTE

BAND_TRIGGERS = (Trigger.SHORT_WAVE, Trigger.MEDIUM_WAVE, Trigger.LONG_WAVE)

_FLOORS_M = np.array([[band.floor_m] for band in BANDS])
_RATIOS = np.array([[band.ratio] for band in BANDS])
# One segment says too little about a sea.
_FEWEST_SEGMENTS = 2


class Thresholds(NamedTuple):
    """The size of wave above which a trigger fires, and the term that set it. One column to a sample."""

    size: Floats  # in metres; NaN where the trigger cannot be used
    term: Codes


class Firing(NamedTuple):
    """The trigger that fires at each sample, with the threshold that its wave passed."""

    trigger: Codes  # NONE where none fires
    threshold: Floats
    threshold_term: Codes

    @classmethod
    def none(cls, size: int) -> "Firing":
        """Return `size` samples at which no trigger fires."""
        return cls(np.zeros(size, np.int8), np.full(size, np.nan), np.zeros(size, np.int8))


def fired(movement: Movement, bands: Thresholds, backstop: Thresholds, lost_front: Floats) -> Firing:
    """Compare each trigger's wave with its threshold. If several fire, the last one in this list is named."""
    size = len(movement.seen)
    lost_front_threshold = Thresholds(np.full(size, parameters.LOST_FRONT_M), np.full(size, ThresholdTerm.FLOOR))
    comparisons = [
        *zip(BAND_TRIGGERS, movement.confirmed_wave, bands.size, bands.term, strict=True),
        (Trigger.BACKSTOP, movement.backstop_wave, *backstop),
        (Trigger.LOST_FRONT, np.abs(lost_front), *lost_front_threshold),
    ]
    firing = Firing.none(size)
    for trigger, wave, threshold, term in comparisons:
        fires = wave > threshold
        if fires.any():
            firing.trigger[fires] = trigger
            firing.threshold[fires] = threshold[fires]
            firing.threshold_term[fires] = term[fires]
    return firing


def backstop_thresholds(movement: Movement) -> Thresholds:
    """Return the backstop's threshold. Nothing that was learned enters it: the water need only move smoothly."""
    terms = {
        ThresholdTerm.FLOOR: np.array(parameters.BACKSTOP.floor_m),
        ThresholdTerm.NOISE: parameters.NOISE_RATIO * movement.noise,
    }
    return _largest(terms, movement.seen)


def band_thresholds(
    samples: DetectorInput, movement: Movement, background: Background, tide: ExpectedTide, is_usable: Mask
) -> Thresholds:
    """Return the bands' thresholds, with one row to a band. Each is the largest of all that could pass for a wave."""
    interval = tide.interval
    segments = background.segments_learned[:-1, None]
    youth = np.maximum(np.minimum(segments, tide.age_s / SEGMENT_S), 1)
    floor = _FLOORS_M * (1 + parameters.YOUNG_FLOOR_SHARE / youth)

    seiche = _RATIOS * background.daily_peak[:, None] * (1 + parameters.YOUNG_BACKGROUND_SHARE / np.sqrt(youth))
    tide_error = parameters.TIDE_ERROR_SHARE * (1 if tide.is_known else 2) * movement.tide_movement
    # A seiche and an error of the tide come together, and are independent. Their sum is named after the larger one.
    seiche_and_tide_error = np.hypot(seiche, tide_error)

    minute = rolling.samples_in(SECONDS_PER_MINUTE, interval)
    minutes_averaged = np.array([[rolling.samples_in(band.smoothing_s, interval) / minute] for band in BANDS])
    present_lag = np.abs(samples.lag) + parameters.STILL_RANGE_M / 2
    recent_lag = parameters.LAG_RATIO * (movement.lag - parameters.UNCLEAR_LAG_M)

    terms = {
        ThresholdTerm.FLOOR: floor,
        ThresholdTerm.BACKGROUND: seiche_and_tide_error * (seiche >= tide_error),
        ThresholdTerm.TIDE_ERROR: seiche_and_tide_error,
        ThresholdTerm.SEA_STATE: parameters.SEA_STATE_RATIO * background.sea_state(samples.time),
        ThresholdTerm.RECURRENCE: parameters.RECURRING_RATIO * background.recurring(samples.time),
        ThresholdTerm.NOISE: parameters.NOISE_RATIO * movement.noise / np.sqrt(minutes_averaged),
        ThresholdTerm.LAG: np.maximum(present_lag, recent_lag),
        ThresholdTerm.SENSOR_ERROR: samples.sensor_error,
    }
    return _largest(terms, is_usable & (segments >= _FEWEST_SEGMENTS))


def _largest(terms: dict[ThresholdTerm, Floats], is_usable: Mask) -> Thresholds:
    """Return the largest term at each sample. Of equal terms, the first one is named."""
    largest = Thresholds(np.zeros(is_usable.shape), np.zeros(is_usable.shape, np.int8))
    for name, size in terms.items():
        largest.term[size > largest.size] = name
        np.maximum(largest.size, size, out=largest.size)
    largest.size[~is_usable] = np.nan
    return largest
