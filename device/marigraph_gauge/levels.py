"""From ranges to the levels that the cleaner judges. The daemon and `replay` both come through here."""

from collections.abc import Sequence

import numpy as np

from marigraph_core.cleaning.samples import Floats, Samples, Site
from marigraph_core.protocol.entries import INTERVAL_S, Setup
from marigraph_core.units import MILLIMETRES_PER_METRE
from marigraph_gauge.echoes import FARTHEST_MM, NEAREST_MM, Interval
from marigraph_gauge.sensors.readings import Weather

NO_WEATHER = Weather()
LEVEL_DECIMALS = 4  # The log keeps this many, so replaying it brings the cleaner to the very same state.


def site(setup: Setup) -> Site:
    """Describe a sonar gauge to the cleaner."""
    return Site(
        INTERVAL_S,
        setup.bed_level,
        lowest=setup.sensor_height - FARTHEST_MM / MILLIMETRES_PER_METRE,
        highest=setup.sensor_height - NEAREST_MM / MILLIMETRES_PER_METRE,
    )


def samples(
    intervals: Sequence[Interval],
    setup: Setup,
    sound_factor: float = 1.0,
    weather: Weather = NO_WEATHER,
    sensor_error: float = 0.0,
) -> Samples:
    """Turn intervals into the cleaner's samples.

    Args:
        intervals: What the sonar saw.
        setup: It gives the sensor's height.
        sound_factor: True range over reported range.
        weather: The weather throughout those intervals.
        sensor_error: The largest false wave that the sensor may be making, in metres.
    """
    ranges_mm = np.array([interval.range_mm for interval in intervals], float)

    def throughout(value: float | None) -> Floats:
        return np.full(len(intervals), np.nan if value is None else value)

    return Samples(
        time=np.array([interval.start for interval in intervals], float),
        level=(setup.sensor_height - ranges_mm * sound_factor / MILLIMETRES_PER_METRE).round(LEVEL_DECIMALS),
        reason=np.array([interval.reason for interval in intervals], np.int8),
        pressure=throughout(weather.pressure),
        wind_speed=throughout(weather.wind_speed),
        wind_direction=throughout(weather.wind_direction),
        air_temperature=throughout(weather.air_temperature),
        sensor_error=throughout(sensor_error),
    )
