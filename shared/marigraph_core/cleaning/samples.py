"""What goes into the cleaner, and what comes out. An array has one element to a sample, and NaN means missing."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Codes = NDArray[np.int8]
Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Site:
    """What the cleaner is told about a station. Levels are in metres above the station's datum."""

    interval: float  # seconds between samples
    bed_level: float | None = None  # where the harbour dries
    lowest: float | None = None  # the bottom of the sensor's scale
    highest: float | None = None  # the top of the sensor's scale
    attended: bool = True  # False for a file, where nobody can settle a step


class Samples(NamedTuple):
    """Measurements in time order."""

    time: Floats  # seconds from any origin
    level: Floats
    reason: Codes  # what the sensor already knows: a Reason, mostly NONE
    pressure: Floats
    wind_speed: Floats
    wind_direction: Floats
    air_temperature: Floats
    sensor_error: Floats | None = None  # how large a false wave the sensor could now make, in metres


class Verdicts(NamedTuple):
    """The samples that have been decided, in time order."""

    time: Floats
    level: Floats
    level_filtered: Floats
    flag: Codes
    reason: Codes
    alert: Codes  # as it stood when that sample was the newest
    departure: Floats  # from the expected level, at that same moment
    trigger: Codes  # the Trigger that raised the alert; NONE while it is not raised
    threshold: Floats  # what the wave passed when it raised the alert; NaN while it is not raised
    threshold_term: Codes  # the ThresholdTerm that set that threshold
    smallest_wave: Floats  # the amplitude of the smallest 20-minute wave that would have raised the alert


class AlertState(NamedTuple):
    """The alert as of the newest sample."""

    level: int
    armed: bool  # whether the gauge could now tell a small wave from this sea
    departure: float  # signed; NaN while the water is not seen
    peak: float  # the largest departure of the present event, signed; NaN when not raised
    onset: float  # the `time` at which it was raised; NaN when not raised
    bound: int  # Reason.AT_LEAST or AT_MOST while the water is off the scale, else NONE
    trigger: str | None  # the label of the Trigger that raised it; None when not raised
    threshold: float  # what the wave passed at the onset, in metres; NaN when not raised
    threshold_term: str | None  # the label of the ThresholdTerm that set that threshold
    smallest_wave: float  # the amplitude of the smallest 20-minute wave that would raise it; NaN if none would
    since_trigger: float  # seconds since a trigger last fired, whether or not the alert was raised; NaN if none has


class SensorStep(NamedTuple):
    """A jump of the level that has stayed, and that nobody has settled."""

    since: float  # the `time` of the jump
    size: float  # metres; positive when the levels are now too high
