"""The Japan Meteorological Agency's hourly text.

A line of 136 characters holds one day: 24 levels of three characters in centimetres, the date as YYMMDD, the station's
code, and then the high and low waters, which are not read.
"""

import re

import numpy as np

from marigraph.formats import dates
from marigraph.formats.series import FileSeries
from marigraph.formats.tables.text_file import TextFile
from marigraph_core.times import parse_date
from marigraph_core.units import HOURS_PER_DAY, NANOSECONDS_PER_HOUR

LINE_LENGTH = 136
LEVEL_WIDTH = 3
MISSING_CODE = 999
UTC_OFFSET_H = 9
_DAY = re.compile(
    r"(?P<levels>(?:\d{3}|[ -]\d\d| [ -]\d){24})(?P<year>[ \d]\d)(?P<month>[ \d]\d)(?P<day>[ \d]\d)"
    r"(?P<station>[A-Za-z]\w)[ \d-]{56}"
)


def read_text(file: TextFile) -> FileSeries | None:
    """Know the file by the shape of one of its first lines."""
    if not any(map(_match_day, file.lines[:5])):
        return None
    midnights = []
    levels = []
    stations = set()
    for number, line in file.numbered_lines():
        match = _match_day(line)
        date = "/".join(match.group("year", "month", "day")).replace(" ", "0") if match else ""
        midnight = parse_date(date).by_order.get("ymd")
        if match is None or midnight is None:
            raise file.bad_line(number, line, "JMA")
        midnights.append(midnight)
        levels.append(match["levels"])
        stations.add(match["station"])
    hours_utc = np.arange(HOURS_PER_DAY) - UTC_OFFSET_H
    times: dates.Nanoseconds = (np.array(midnights)[:, None] + hours_utc * NANOSECONDS_PER_HOUR).ravel()
    centimetres = np.frombuffer("".join(levels).encode(), f"S{LEVEL_WIDTH}").astype(float)
    centimetres[centimetres == MISSING_CODE] = np.nan
    return FileSeries("JMA", times, {"level": centimetres}, "cm", {"station": sorted(stations)})


def _match_day(line: str) -> re.Match[str] | None:
    # A level under 100 cm starts its line with a blank, which an editor may have removed.
    return _DAY.fullmatch(line.strip().rjust(LINE_LENGTH)) if line.isascii() else None
