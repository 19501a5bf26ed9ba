"""From ranges to the levels that the cleaner judges. The daemon and `replay` both come through here."""

from collections.abc import Sequence

import numpy as np

from marigraph_core.cleaning.samples import Samples, Site
from marigraph_core.protocol.entries import INTERVAL, Setup
from marigraph_gauge.echoes import FARTHEST_MM, NEAREST_MM, Interval
from marigraph_gauge.sensors.readings import Weather

NO_WEATHER = Weather()


def site(setup: Setup) -> Site:
    height = setup.sensor_height
    return Site(INTERVAL, setup.bed_level, lowest=height - FARTHEST_MM / 1000, highest=height - NEAREST_MM / 1000)


def samples(
    intervals: Sequence[Interval],
    setup: Setup,
    sound_factor: float = 1.0,
    weather: Weather = NO_WEATHER,
    sensor_error: float = 0.0,
) -> Samples:
    ranges = np.array([interval.range_mm for interval in intervals], float)

    def throughout(value: float | None) -> np.ndarray:
        return np.full(len(intervals), np.nan if value is None else value)

    return Samples(
        time=np.array([interval.start for interval in intervals], float),
        # Rounded as the log keeps it, so that replaying the log brings the cleaner to the very same state.
        level=(setup.sensor_height - ranges * sound_factor / 1000).round(4),
        reason=np.array([interval.reason for interval in intervals], np.int8),
        pressure=throughout(weather.pressure),
        wind_speed=throughout(weather.wind_speed),
        wind_direction=throughout(weather.wind_direction),
        air_temperature=throughout(weather.air_temperature),
    )
