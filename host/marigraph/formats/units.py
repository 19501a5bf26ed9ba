"""Units as files spell them, and their conversion to ours."""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


class Unit(NamedTuple):
    """A value in this unit is (value - zero) * size in ours."""

    spellings: str  # besides its symbol, with blanks between them
    size: float
    zero: float = 0.0


# By kind of quantity, and then by symbol. Our own unit comes first.
UNITS = {
    "length": {
        "m": Unit("meter meters metre metres", 1.0),
        "cm": Unit("centimeter centimeters centimetre centimetres", 0.01),
        "mm": Unit("millimeter millimeters millimetre millimetres", 0.001),
        "ft": Unit("feet foot", 0.3048),
        "in": Unit("inch inches", 0.0254),
    },
    "pressure": {
        "hpa": Unit("mb mbar millibar millibars hectopascal hectopascals", 1.0),
        "pa": Unit("pascal pascals", 0.01),
        "kpa": Unit("", 10.0),
        "inhg": Unit("", 33.8639),
        "mmhg": Unit("", 1.333224),
        "atm": Unit("atmosphere atmospheres", 1013.25),
    },
    "speed": {
        "m/s": Unit("ms-1 mps ms meterspersecond", 1.0),
        "km/h": Unit("kmh kph km/hr kmh-1", 1 / 3.6),
        "mph": Unit("mi/h mp/h", 0.44704),
        "knots": Unit("knot kn kt kts", 1852 / 3600),
    },
    "temperature": {
        "c": Unit("celsius", 1.0),
        "f": Unit("fahrenheit", 5 / 9, zero=32.0),
        "k": Unit("kelvin", 1.0, zero=273.15),
    },
}

# The kind of quantity in each column of weather. Humidity and direction have only one unit.
WEATHER_KINDS = {
    "pressure": "pressure",
    "air_temperature": "temperature",
    "water_temperature": "temperature",
    "humidity": None,
    "wind_speed": "speed",
    "wind_gust": "speed",
    "wind_direction": None,
}

# Converted values are rounded, so that 1404 mm is written as 1.404 and not with a tail of binary noise.
LENGTH_DECIMALS = 7
WEATHER_DECIMALS = 3
SEA_LEVEL_PRESSURE_HPA = (850, 1100)  # only for telling the unit of a pressure by its size


def find(kind: str, text: str) -> str | None:
    """Return the symbol of the unit of this kind that `text` spells, if any."""
    word = re.sub(r"^deg(rees?)?|[^a-z0-9/-]", "", text.strip().lower())
    return next((symbol for symbol, unit in UNITS[kind].items() if word in (symbol, *unit.spellings.split())), None)


def our_unit(kind: str) -> str:
    """Return the symbol of the unit that Marigraph uses for this kind of quantity."""
    return next(iter(UNITS[kind]))


def convert(values: Floats, kind: str, symbol: str) -> Floats:
    """Convert values in the unit `symbol` to ours."""
    if symbol == our_unit(kind):
        return values
    unit = UNITS[kind][symbol]
    return np.round((values - unit.zero) * unit.size, LENGTH_DECIMALS if kind == "length" else WEATHER_DECIMALS)


def pressure_unit(typical: float) -> str | None:
    """Tell the unit of an air pressure by its size. At the sea it varies so little that only one unit can fit."""
    low, high = SEA_LEVEL_PRESSURE_HPA
    # Atmospheres are left out, because they cannot be told from bars.
    sizes = {symbol: unit.size for symbol, unit in UNITS["pressure"].items() if symbol != "atm"}
    return next((symbol for symbol, size in sizes.items() if low <= typical * size <= high), None)
