"""The speed of sound, and the correction of a sonar's range for it."""

import math
from typing import NamedTuple

from marigraph_core.protocol.entries import Compensation

CO2 = 0.0004  # mole fraction; another 100 ppm is 0.13 mm at 5 m
STANDARD_PRESSURE = 1013.25


class Air(NamedTuple):
    temperature: float  # °C
    humidity: float = 0.0  # %
    pressure: float = STANDARD_PRESSURE  # hPa


def sound_speed(air: Air, co2: float = CO2) -> float:
    """In m/s, after Cramer (1993). Outside his 0 to 30 °C it is extrapolated, within 430 ppm from −20 to 40 °C."""
    t, p, x = air.temperature, air.pressure * 100, co2
    kelvin = t + 273.15
    saturation = math.exp(1.2378847e-5 * kelvin**2 - 1.9121316e-2 * kelvin + 33.93711047 - 6343.1645 / kelvin)
    w = air.humidity / 100 * (1.00062 + 3.14e-8 * p + 5.6e-7 * t**2) * saturation / p
    return (
        (331.5024 + 0.603055 * t - 0.000528 * t**2)
        + (51.471935 + 0.1495874 * t - 0.000782 * t**2) * w
        + (-1.82e-7 + 3.73e-8 * t - 2.93e-10 * t**2) * p
        + (-85.20931 - 0.228525 * t + 5.91e-5 * t**2) * x
        - 2.835149 * w**2
        - 2.15e-13 * p**2
        + 29.179762 * x**2
        + 0.000486 * w * p * x
    )


def sound_factor(mode: Compensation, air: Air, assumed_temperature: float | None) -> float:
    """True range over reported range. The sensor is taken to assume dry air.

    `assumed_temperature` is the housing's, or the fixed one. A stock sensor has already corrected for
    temperature, so only humidity is left: correcting again would cost 13 cm at 5 °C and 5 m.
    """
    if mode == "stock" or assumed_temperature is None:
        assumed_temperature = air.temperature
    return sound_speed(air) / sound_speed(Air(assumed_temperature))
