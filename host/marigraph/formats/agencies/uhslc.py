"""The University of Hawaii Sea Level Center's CSV with no header, and its hourly text.

The text has a header line, of either kind below, and then two lines a day of twelve levels in millimetres.

105RodFSLRAD  LAT=19 40.8S LONG=063 25.3E TMZONE=GMT    REF=00000 60 FEB 22 M 28
275A Halifax            Canada              1920 44400N 063350W 0000 3 00000R MM
105RodrRAD 2022 2 11 2284 2004 1802 1733 1831 2045 2342 2672 2906 3006 2953 2718
"""

import re
from typing import Any

import numpy as np

from marigraph.formats import dates
from marigraph.formats.options import not_stated
from marigraph.formats.series import FileSeries
from marigraph.formats.tables.layout import TableLayout, parse_headings
from marigraph.formats.tables.text_file import TextFile
from marigraph_core.errors import InputError
from marigraph_core.times import parse_zone
from marigraph_core.units import MINUTES_PER_HOUR, NANOSECONDS_PER_HOUR

CSV_MISSING_CODE = -32767
TEXT_MISSING_CODE = 9999
HOURS_PER_LINE = 12
LEVEL_WIDTH = 5
_CSV_ROW = re.compile(r"(1[89]|20)\d\d(, *\d\d?){2,3}, *-?\d+")
_MONTHLY_HEADER = re.compile(
    r"(?P<station>\d{3}).*?LAT=\s*(?P<lat>\d+) +(?P<lat_minutes>\d+\.\d)(?P<north>[NS])\s+"
    r"LONG=\s*(?P<lon>\d+) +(?P<lon_minutes>\d+\.\d)(?P<east>[EW])\s+"
    r"TMZONE=(?P<zone>\S+)\s+REF=\s*(?P<reference>-?\d+)\s+(?P<interval>\d+) .*"
)
_YEARLY_HEADER = re.compile(
    r"\d{3}[A-Za-z] (?P<station>.{18}).{20} \d{4} (?P<lat>\d\d)(?P<lat_tenths>\d{3})(?P<north>[NS]) "
    r"(?P<lon>\d{3})(?P<lon_tenths>\d{3})(?P<east>[EW]) (?P<zone>[ \d+-]{4}) \d (?P<reference>[ \d-]{4}\d)[RX] MM"
)
_HALF_DAY = re.compile(
    r"\d{3}.{8}(?P<year>\d{4})(?P<month>[ \d]\d)(?P<day>[ \d]\d)(?P<half>[12])"
    r"(?P<levels>(?:[ -]\d{4}|\d{5}| [ -]\d{3}|  [ -]\d\d|   [ -]\d){12})",
    re.ASCII,
)


def read_csv(file: TextFile) -> TableLayout | None:
    """Each row has the year, month, day, perhaps the hour, and millimetres."""
    if not _CSV_ROW.fullmatch(file.first_line):
        return None
    names = [*dates.TIME_PARTS[: file.first_line.count(",")], "level (mm)"]
    note = f"{file.path} has no header: read it as UHSLC's, in millimetres and UTC."
    return TableLayout(
        ",", 0, len(names), parse_headings(names), "UHSLC", zone="UTC", missing=(CSV_MISSING_CODE,), notes=[note]
    )


def read_text(file: TextFile) -> FileSeries | None:
    """A header may come again for each month or year. Its reference offset is added to the levels below it."""
    if not any(map(_match_header, file.lines[:5])):
        return None
    headers: list[dict[str, Any]] = []
    rows = []
    for number, line in file.numbered_lines():
        if row := _HALF_DAY.fullmatch(line.strip()):
            if not headers:
                raise file.bad_line(number, line, "UHSLC header")
            rows.append((number, row, int(headers[-1]["reference"])))
        elif header := _match_header(line):
            headers.append(header.groupdict())
            if int(headers[-1].get("interval", MINUTES_PER_HOUR)) != MINUTES_PER_HOUR:
                raise InputError(f"{file.path} is UHSLC text, but not hourly: give it as CSV or NetCDF.")
        elif headers and line.strip("9 "):  # a line of nines ends the file, and a title may start it
            raise file.bad_line(number, line, "UHSLC")
    if not rows:
        raise file.no_rows()

    levels = np.frombuffer("".join(row["levels"] for _, row, _ in rows).encode(), f"S{LEVEL_WIDTH}").astype(float)
    levels[levels == TEXT_MISSING_CODE] = np.nan
    levels += np.repeat([reference for _, _, reference in rows], HOURS_PER_LINE)
    parts = {name: [int(row[name]) for _, row, _ in rows] for name in ("year", "month", "day")}
    parts["hour"] = [(int(row["half"]) - 1) * HOURS_PER_LINE for _, row, _ in rows]
    try:
        starts = dates.from_parts(parts)
    except dates.CellError as error:
        raise file.bad_line(rows[error.row][0], rows[error.row][1][0], "UHSLC") from None
    times = (starts[:, None] + np.arange(HOURS_PER_LINE) * NANOSECONDS_PER_HOUR).ravel()
    metadata = {
        "station": [header["station"].strip() for header in headers],
        "latitude": _degrees(headers[0], "lat") * (1 if headers[0]["north"] == "N" else -1),
        "longitude": _degrees(headers[0], "lon") * (1 if headers[0]["east"] == "E" else -1),
    }
    return FileSeries("UHSLC", _in_utc(file, times, headers), {"level": levels}, "mm", metadata)


def _match_header(line: str) -> re.Match[str] | None:
    return _MONTHLY_HEADER.fullmatch(line.strip()) or _YEARLY_HEADER.fullmatch(line.strip())


def _degrees(header: dict[str, Any], name: str) -> float:
    minutes = float(header.get(f"{name}_minutes") or int(header[f"{name}_tenths"]) / 10)
    return round(int(header[name]) + minutes / 60, 4)


def _in_utc(file: TextFile, times: dates.Nanoseconds, headers: list[dict[str, Any]]) -> dates.Nanoseconds:
    """Nearly every file is in GMT. For any other, the user is asked, rather than the sign of its offset guessed."""
    if all(header["zone"].strip(" +0") in ("", "GMT", "UTC") for header in headers):
        return times
    if not file.options.timezone:
        raise not_stated(file.path, {"that its times are GMT": file.options.timezone_cure})
    return dates.to_utc(file.path, times, parse_zone(file.options.timezone))
