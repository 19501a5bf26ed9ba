"""Spans of time, each named with its unit, and the limits of plausible weather."""

from typing import NamedTuple

SECONDS_PER_MINUTE = 60
SECONDS_PER_HOUR = 3600
SECONDS_PER_DAY = 86_400
MINUTES_PER_HOUR = 60
HOURS_PER_DAY = 24

# The Julian year, which is the usual year of rates and periods.
DAYS_PER_YEAR = 365.25
HOURS_PER_YEAR = 8766
SECONDS_PER_YEAR = 31_557_600

MILLISECONDS_PER_SECOND = 10**3
MICROSECONDS_PER_SECOND = 10**6
NANOSECONDS_PER_SECOND = 10**9
NANOSECONDS_PER_HOUR = SECONDS_PER_HOUR * NANOSECONDS_PER_SECOND
NANOSECONDS_PER_DAY = SECONDS_PER_DAY * NANOSECONDS_PER_SECOND

MILLIMETRES_PER_METRE = 1000


class PlausibleRange(NamedTuple):
    """The lowest and the highest value that a quantity can take. Both are included."""

    low: float
    high: float


# A value outside its range is a sensor's fault, a code for "missing", or in another unit.
PLAUSIBLE_WEATHER = {
    "pressure": PlausibleRange(540, 1100),  # hPa at the station, which may stand on a mountain lake
    "air_temperature": PlausibleRange(-60, 60),  # °C; a Davis station with a broken probe reads -67.8
    "water_temperature": PlausibleRange(-5, 45),  # °C
    "humidity": PlausibleRange(0, 105),  # per cent; a wet hygrometer reads a little over 100
    "wind_speed": PlausibleRange(0, 98),  # m/s; 99 and 99.9 are common codes for "missing"
    "wind_gust": PlausibleRange(0, 98),  # m/s
    "wind_direction": PlausibleRange(0, 360),  # degrees from true north
    "solar_radiation": PlausibleRange(0, 1800),  # W/m²
}
