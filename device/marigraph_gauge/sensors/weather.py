"""What every source of weather shares: its units, and the limits of what can be true."""

from marigraph_gauge.sensors.readings import Weather

MPH = 0.44704  # in m/s
INCH_OF_MERCURY = 33.8639  # in hPa

# A little beyond what a Vantage Pro2 can measure. A value outside would move the level by decimetres.
LIMITS = {
    "air_temperature": (-50, 65),
    "humidity": (1, 100),
    "pressure": (540, 1100),
    "wind_speed": (0, 90),
    "wind_gust": (0, 90),
    "wind_direction": (0, 360),
}
NO_OUTDOORS = "The weather station has no outdoor temperature: check the outdoor unit's battery and reception."


def celsius(fahrenheit: float) -> float:
    return (fahrenheit - 32) / 1.8


def plausible(fault: str | None = None, **values: float | None) -> Weather:
    """The values that could be true, with a fault if any could not."""
    kept = {}
    for name, value in values.items():
        if value is None:
            continue
        low, high = LIMITS[name]
        if low <= value <= high:
            kept[name] = round(value, 2)
        else:
            fault = f"The weather station gives an impossible {name.replace('_', ' ')}: check that sensor and its unit."
    return Weather(**kept, fault=fault)


def from_davis_units(
    *,
    fahrenheit: float | None,
    humidity: float | None,
    inches: float | None,
    mph: float | None,
    gust_mph: float | None,
    direction: float | None,
) -> Weather:
    return plausible(
        NO_OUTDOORS if fahrenheit is None else None,
        air_temperature=None if fahrenheit is None else celsius(fahrenheit),
        humidity=humidity,
        pressure=None if inches is None else inches * INCH_OF_MERCURY,
        wind_speed=None if mph is None else mph * MPH,
        wind_gust=None if gust_mph is None else gust_mph * MPH,
        wind_direction=direction,
    )
