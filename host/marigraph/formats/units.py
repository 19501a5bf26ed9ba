"""Units as files spell them, and their conversion to ours."""

import re

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# kind: {unit: (its other spellings, how many of ours it is)}. Ours comes first.
UNITS = {
    "length": {
        "m": ("meter meters metre metres", 1.0),
        "cm": ("centimeter centimeters centimetre centimetres", 0.01),
        "mm": ("millimeter millimeters millimetre millimetres", 0.001),
        "ft": ("feet foot", 0.3048),
        "in": ("inch inches", 0.0254),
    },
    "pressure": {
        "hpa": ("mb mbar millibar millibars hectopascal hectopascals", 1.0),
        "pa": ("pascal pascals", 0.01),
        "kpa": ("", 10.0),
        "inhg": ("", 33.8639),
        "mmhg": ("", 1.333224),
        "atm": ("atmosphere atmospheres", 1013.25),
    },
    "speed": {
        "m/s": ("ms-1 mps ms meterspersecond", 1.0),
        "km/h": ("kmh kph km/hr kmh-1", 1 / 3.6),
        "mph": ("mi/h mp/h", 0.44704),
        "knots": ("knot kn kt kts", 1852 / 3600),
    },
    "temperature": {"c": ("celsius", 1.0), "f": ("fahrenheit", 5 / 9), "k": ("kelvin", 1.0)},
}
ZEROS = {"f": 32.0, "k": 273.15}

# What each weather column measures, and what it can be at sea level, in our units.
WEATHER = {
    "pressure": ("pressure", 850, 1100),
    "air_temperature": ("temperature", -70, 60),
    "water_temperature": ("temperature", -5, 45),
    "humidity": (None, 0, 105),
    "wind_speed": ("speed", 0, 98),
    "wind_gust": ("speed", 0, 98),
    "wind_direction": (None, 0, 360),
}


def find(kind: str, text: str) -> str | None:
    """The unit of this kind that `text` spells."""
    word = re.sub(r"^deg(rees?)?|[^a-z0-9/-]", "", text.strip().lower())
    return next((unit for unit, (others, _) in UNITS[kind].items() if word in (unit, *others.split())), None)


def ours(kind: str) -> str:
    return next(iter(UNITS[kind]))


def convert(values: Floats, kind: str, unit: str) -> Floats:
    if unit == ours(kind):
        return values
    # Rounded, so that 1404 mm is written as 1.404 and not with a tail of binary noise.
    return np.round((values - ZEROS.get(unit, 0.0)) * UNITS[kind][unit][1], 7 if kind == "length" else 3)


def pressure_unit(typical: float) -> str | None:
    """Air pressure at the sea varies so little that its size leaves one unit possible."""
    _, low, high = WEATHER["pressure"]
    sizes = {unit: size for unit, (_, size) in UNITS["pressure"].items() if unit != "atm"}  # too like bars
    return next((unit for unit, size in sizes.items() if low <= typical * size <= high), None)
