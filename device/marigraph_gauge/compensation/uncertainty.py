"""The error budget of a level. Each part is a standard uncertainty, and they add in quadrature.

It leaves out what only levelling can find: the sensor's height, and any fixed error of its scale.
"""

import math

from marigraph_core.acoustics import ZERO_CELSIUS_K
from marigraph_core.quality import Reason
from marigraph_core.units import MILLIMETRES_PER_METRE
from marigraph_gauge.echoes import Interval

SENSOR_M = 0.002  # the sonar's own resolution and noise
USUAL_AIR_C = 15.0

# How far the temperature that the correction rests on may be from that of the air which the sound crossed, in °C.
MEASURED_AIR_C = 0.5  # two thermometers, and the gradient between the quay and the water
SHADED_HOUSING_C = 0.7  # A housing that is out of the sun lags the air, and cools under a clear night sky.
UNMEASURED_SUN_C = 6.0  # under the highest sun; between nothing and about 10 °C, whichever the sky and the shade give
UNMEASURED_AIR_C = 10.0  # for a `fixed` sensor that has no weather
AIR_DRIFT_C_PER_HOUR = 1.5  # while the last air is held
UNMEASURED_HUMIDITY = 0.002  # as a share of the range: moist air at 20 °C against dry air


def share_per_degree(air_c: float = USUAL_AIR_C) -> float:
    """Return the share of the range that one degree is worth. The speed of sound goes as the root of temperature."""
    return 1 / (2 * (air_c + ZERO_CELSIUS_K))


def unmeasured_sun_c(elevation_sine: float) -> float:
    """Return the uncertainty of the sun's heating of a housing, when only the sun's elevation is known."""
    # A low sun is weak, but strikes the housing's side squarely.
    return UNMEASURED_SUN_C * math.sqrt(max(elevation_sine, 0.0))


def unmeasured_housing_c(elevation_sine: float) -> float:
    """Return the uncertainty of a housing's temperature, with neither a thermometer on it nor a reading of the sun."""
    return math.hypot(SHADED_HOUSING_C, unmeasured_sun_c(elevation_sine))


def share_without_weather(temperature_sigma_c: float) -> float:
    """Return the relative uncertainty of a range with no weather, if the sonar's temperature is this uncertain."""
    return math.hypot(temperature_sigma_c * share_per_degree(), UNMEASURED_HUMIDITY)


def level_uncertainty(interval: Interval, sound_speed_share: float) -> float | None:
    """Return the standard uncertainty of an interval's level, in metres.

    Args:
        interval: What the sonar saw.
        sound_speed_share: The relative uncertainty of its range from the speed of sound.

    Returns:
        None unless the range is a measurement of the water. A bound and a step have no such figure.
    """
    if interval.reason not in (Reason.NONE, Reason.FEW_ECHOES):
        return None
    # This is the standard error of a sample's mean, which is zero when every reading gave an echo.
    lost_share = 1 - interval.echoes / interval.readings
    sampling_m = interval.spread * math.sqrt(lost_share / interval.echoes)
    sound_speed_m = sound_speed_share * interval.range_mm / MILLIMETRES_PER_METRE
    return round(math.hypot(SENSOR_M, sampling_m, sound_speed_m), 4)
