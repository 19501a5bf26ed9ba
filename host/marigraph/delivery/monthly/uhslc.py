"""A month of hourly levels for the University of Hawaii Sea Level Center, in its text of 80 columns."""

import math

import numpy as np

from marigraph.delivery.monthly.month import StationMonth
from marigraph.store.columns import Column
from marigraph_core.units import MILLIMETRES_PER_METRE, MINUTES_PER_HOUR

MISSING_CODE = 9999
LOWEST_VALUE = -9999
HIGHEST_VALUE = 99_999
HOURS_PER_LINE = 12
LINE_WIDTH = 80
MOST_MISSING_DAYS = 7  # The UHSLC gives no monthly mean for a month that lacks more.
SENSOR = "ACU"  # An acoustic gauge.
MONTH_NAMES = "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC".split()


def file_name(data: StationMonth) -> str:
    """Return a name such as th1052202.dat, which holds the station's number, the year and the month."""
    return f"th{data.details.uhslc_number:03}{data.month.year % 100:02}{data.month.number:02}.dat"


def hourly_text(data: StationMonth) -> str:
    """Return the header, two lines for each day, and the closing line. An hour with no level is never filled in."""
    month = data.month
    latitude, longitude = data.details.position(data.station)
    number = f"{data.details.uhslc_number:03}"
    name = data.details.station_code(data.station.name).capitalize()
    millimetres = np.rint(data.hourly_levels * MILLIMETRES_PER_METRE)
    reference = _reference_offset(millimetres)
    values = np.nan_to_num(millimetres - reference, nan=MISSING_CODE).astype(int)
    # A true level of 9,999 mm would be read as missing, so it is written 1 mm lower.
    values[millimetres - reference == MISSING_CODE] -= 1

    position = f"LAT={_degrees_and_minutes(latitude, 2, 'NS')} LONG={_degrees_and_minutes(longitude, 3, 'EW')}"
    date = f"{MONTH_NAMES[month.number - 1]} {month.year % 100:02} M {month.days}"
    lines = [f"{number}{name:3.3}FSL{SENSOR}  {position} TMZONE=GMT    REF={reference:05} {MINUTES_PER_HOUR} {date}"]
    for index, half_day in enumerate(values.reshape(-1, HOURS_PER_LINE)):
        day, half = divmod(index, 2)
        start = f"{number}{name:4.4}{SENSOR} {month.year:4}{month.number:2}{day + 1:2}{half + 1}"
        lines.append(start + "".join(f"{value:5}" for value in half_day))
    lines.append("9" * LINE_WIDTH)
    return "".join(f"{line}\n" for line in lines)


def _reference_offset(millimetres: Column) -> int:
    """Return what a reader must add. It is 0 unless the levels do not fit in five columns, as on a high lake."""
    lowest = np.fmin.reduce(millimetres, initial=math.inf)
    highest = np.fmax.reduce(millimetres, initial=-math.inf)
    return 0 if lowest >= LOWEST_VALUE and highest <= HIGHEST_VALUE else int(lowest)


def _degrees_and_minutes(angle: float, digits: int, hemispheres: str) -> str:
    degrees, tenths_of_minutes = divmod(round(abs(angle) * 600), 600)
    return f"{degrees:0{digits}} {tenths_of_minutes / 10:04.1f}{hemispheres[angle < 0]}"
