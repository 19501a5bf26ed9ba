"""The Australian Bureau of Meteorology's hourly CSV files and monthly tables."""

import calendar
import re
from dataclasses import replace

import numpy as np

from marigraph.formats import dates, units
from marigraph.formats.series import FileSeries
from marigraph.formats.tables.headings import parse_heading
from marigraph.formats.tables.layout import TableLayout
from marigraph.formats.tables.text_file import TextFile

MISSING_CODES = (-9999, -9.999)  # the second is the first, once a spreadsheet has marked its thousands
STATION_COLUMN = 10  # its heading is the station's name, and it has no cells
MONTHLY_TITLE = "Monthly sea levels for"
_MONTHLY_ROW = re.compile(
    r"""\s* (?P<month>0?[1-9]|1[0-2]) \s+ (?P<year>(?:1[89]|2[01])\d\d) \s+ (?P<gaps>\d+) \s+
        (?: 0 | (?P<good>[1-9]\d*) (?:\s+-?\d+\.\d+){2} \s+ (?P<mean>-?\d+\.\d+) \s+ -?\d+\.\d+ ) \s*""",
    re.VERBOSE,
)


def read_hourly(file: TextFile) -> TableLayout | None:
    """Its levels and weather are in our units, under other names. Its residuals are not read."""
    layout = file.layout
    names = set(file.column_names)
    if not (layout and "residuals" in names and names & {"adjusted residuals", "adj res"}):
        return None
    if not any(heading.zone for heading in layout.headings):
        return None
    for heading in layout.headings:
        if heading.index == STATION_COLUMN and not heading.role:
            layout.metadata["station"] = heading.text.replace("_", " ")
            layout.headings[heading.index] = parse_heading(heading.index, "")
            continue
        role = "air_temperature" if heading.name == "temp" else heading.role  # as saved from a spreadsheet
        kind = units.WEATHER_KINDS.get(role)
        unit = heading.unit or (units.our_unit(kind) if kind else None)
        layout.headings[heading.index] = replace(heading, role=role, unit=unit)
    return replace(layout, format="Bureau of Meteorology hourly", unit="m", missing=MISSING_CODES)


def read_monthly(file: TextFile) -> FileSeries | None:
    """Each row has the month, the year, the counts of missing and good samples, and then statistics if any was good."""
    if not any(MONTHLY_TITLE in line for line in file.lines[:10]):
        return None
    rows = []
    for number, line in file.numbered_lines():
        if re.match(r"\s*\d", line):
            match = _MONTHLY_ROW.fullmatch(line)
            if not match:
                raise file.bad_line(number, line, "monthly")
            year = int(match["year"])
            month = int(match["month"])
            missing_share = int(match["gaps"]) / max(int(match["gaps"]) + int(match["good"] or 0), 1)
            missing_days = round(calendar.monthrange(year, month)[1] * missing_share)
            rows.append((year, month, float(match["mean"] or "nan"), missing_days))
    if not rows:
        raise file.no_rows()
    years, months, levels, missing_days = np.array(rows).T
    station = file.head.partition(MONTHLY_TITLE)[2].partition("\n")[0].strip().title()
    return FileSeries(
        "Bureau of Meteorology monthly",
        dates.from_parts({"year": years, "month": months}),
        {"level": levels, "missing_days": missing_days},
        "m",
        {"station": station},
    )
