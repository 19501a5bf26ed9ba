"""What every source of weather shares: the Davis's units, and the check for values that cannot be true."""

from marigraph_core.units import PLAUSIBLE_WEATHER
from marigraph_gauge.sensors.readings import Weather

METRES_PER_SECOND_PER_MPH = 0.44704
HPA_PER_INCH_OF_MERCURY = 33.8639

NO_OUTDOORS = "The weather station has no outdoor temperature: check the outdoor unit's battery and reception."


def celsius(fahrenheit: float) -> float:
    """Convert a temperature from °F."""
    return (fahrenheit - 32) / 1.8


def plausible(fault: str | None = None, **values: float | None) -> Weather:
    """Return the values that could be true, with a fault if any could not. The names are those of Weather."""
    kept = {}
    for name, value in values.items():
        if value is None:
            continue
        low, high = PLAUSIBLE_WEATHER[name]
        if low <= value <= high:
            kept[name] = round(value, 2)
        else:
            fault = f"The weather station gives an impossible {name.replace('_', ' ')}: check that sensor and its unit."
    return Weather(**kept, fault=fault)


def from_davis_units(
    *,
    fahrenheit: float | None,
    humidity: float | None,
    pressure_inches: float | None,
    wind_mph: float | None,
    gust_mph: float | None,
    direction: float | None,
    solar_radiation: float | None,
) -> Weather:
    """Convert a Davis's outdoor readings. Pass None for what it shows as dashes."""
    return plausible(
        NO_OUTDOORS if fahrenheit is None else None,
        air_temperature=None if fahrenheit is None else celsius(fahrenheit),
        humidity=humidity,
        pressure=None if pressure_inches is None else pressure_inches * HPA_PER_INCH_OF_MERCURY,
        wind_speed=None if wind_mph is None else wind_mph * METRES_PER_SECOND_PER_MPH,
        wind_gust=None if gust_mph is None else gust_mph * METRES_PER_SECOND_PER_MPH,
        wind_direction=direction,
        solar_radiation=solar_radiation,
    )
