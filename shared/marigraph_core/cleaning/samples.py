"""What goes into the cleaner, and what comes out. Arrays have one element to a sample; missing is NaN."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Codes = NDArray[np.int8]


@dataclass(frozen=True)
class Site:
    """What the cleaner is told of a station, in seconds and metres above its datum."""

    interval: float
    bed_level: float | None = None  # where the harbour dries
    lowest: float | None = None  # the ends of the sensor's scale
    highest: float | None = None


class Samples(NamedTuple):
    time: Floats  # seconds from any origin, increasing
    level: Floats
    reason: Codes  # what the sensor already knows: a Reason, mostly NONE
    pressure: Floats
    wind_speed: Floats
    wind_direction: Floats
    air_temperature: Floats


class Verdicts(NamedTuple):
    """The samples that have been decided, in order."""

    time: Floats
    level: Floats
    level_filtered: Floats
    flag: Codes
    reason: Codes
    alert: Codes  # as it stood when that sample was the newest
    departure: Floats  # from the expected level, at that same moment


class AlertState(NamedTuple):
    """The alert as of the newest sample."""

    level: int
    armed: bool
    departure: float  # signed; NaN while the water is unseen
    peak: float  # the largest departure of the present event, signed; NaN when not raised
    onset: float  # the `time` at which it was raised; NaN when not raised
    bound: int  # Reason.AT_LEAST or AT_MOST while the water is off scale, else NONE


def filled(size: int, value: float = 0.0) -> list[float]:
    """A dataclass field that is a list of fixed length, as the state of a compiled loop must be."""
    return field(default_factory=lambda: [value] * size)
