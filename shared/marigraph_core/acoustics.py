"""The speed of sound, and the correction of a sonar's range for it."""

import math
from typing import NamedTuple

from marigraph_core.protocol.entries import CompensationMode

CO2 = 0.0004  # mole fraction; another 100 ppm is 0.13 mm at 5 m
STANDARD_PRESSURE = 1013.25  # hPa
ZERO_CELSIUS_K = 273.15


class Air(NamedTuple):
    """The air that sound crosses. It is dry unless a humidity is given."""

    temperature: float  # °C
    humidity: float = 0.0  # %
    pressure: float = STANDARD_PRESSURE  # hPa


def sound_speed(air: Air, co2: float = CO2) -> float:
    """Return m/s, after Cramer (1993). Outside his 0 to 30 °C it is extrapolated, within 430 ppm from −20 to 40 °C."""
    t = air.temperature
    p = air.pressure * 100  # Pa
    kelvin = t + ZERO_CELSIUS_K
    saturation_pa = math.exp(1.2378847e-5 * kelvin**2 - 1.9121316e-2 * kelvin + 33.93711047 - 6343.1645 / kelvin)
    enhancement = 1.00062 + 3.14e-8 * p + 5.6e-7 * t**2
    water = air.humidity / 100 * enhancement * saturation_pa / p  # mole fraction
    return (
        (331.5024 + 0.603055 * t - 0.000528 * t**2)
        + (51.471935 + 0.1495874 * t - 0.000782 * t**2) * water
        + (-1.82e-7 + 3.73e-8 * t - 2.93e-10 * t**2) * p
        + (-85.20931 - 0.228525 * t + 5.91e-5 * t**2) * co2
        - 2.835149 * water**2
        - 2.15e-13 * p**2
        + 29.179762 * co2**2
        + 0.000486 * water * p * co2
    )


def speed_ratio(air: Air, assumed_temperature: float) -> float:
    """Return true range over reported range, for a sonar that assumed dry air at this many °C."""
    return sound_speed(air) / sound_speed(Air(assumed_temperature))


def sound_factor(mode: CompensationMode, air: Air, assumed_temperature: float | None) -> float:
    """Return true range over reported range, for a way of wiring the sonar.

    Args:
        mode: A stock sensor has already corrected for temperature, so only humidity is left. Correcting again would
            cost 13 cm at 5 °C and 5 m.
        air: The real air.
        assumed_temperature: The housing's temperature or the fixed one, in °C. None means the air's.
    """
    if mode == "stock" or assumed_temperature is None:
        assumed_temperature = air.temperature
    return speed_ratio(air, assumed_temperature)
