"""The PSMSL's monthly and annual means: the decimal year; millimetres; missing days (or Y or N); a flag."""

import re

import numpy as np

from marigraph.formats import dates
from marigraph.formats.series import FileSeries
from marigraph.formats.tables.text_file import TextFile
from marigraph_core.quality import Flag

MISSING_CODE = -99999
MOST_DAYS = 31  # a larger count is a code for an interpolated mean
_DATUMS = {".rlrdata": "RLR", ".metdata": "PSMSL metric"}
_SEPARATOR = r'[\s"]*[;,\t][\s"]*'
_ROW = re.compile(
    r'[\s"]*'
    + _SEPARATOR.join(
        [
            r"(?P<year>(?:1[7-9]|2[01])\d\d(?:[.,]\d+)?)",
            r"(?P<level>-?\d+)",
            r"(?P<days>\d\d?|[NY])",
            r"(?P<flag>[01]{1,3})",
        ]
    )
    + r"\W*"
)


def read_text(file: TextFile) -> FileSeries | None:
    """Know the file by a first column that is the middle of a month, or a third that is Y or N."""
    first = next(filter(None, map(_ROW.fullmatch, file.lines[:5])), None)
    if first is None or re.search(r"(?i)year\W+month", file.head[:500]):
        return None
    is_annual = first["days"] in ("N", "Y")
    if not is_annual and abs(_decimal_year(first) * 12 % 1 - 0.5) > 0.1:
        return None
    rows = []
    for number, line in file.numbered_lines():
        if match := _ROW.fullmatch(line):
            rows.append(_parse_row(match))
        elif re.match(r"\W*\d", line):
            raise file.bad_line(number, line, "PSMSL")
    years, levels, flags, missing_days = np.array(rows).T
    parts = {"year": years // 1}
    columns = {"level": levels, "flag": flags}
    if not is_annual:
        parts["month"] = years % 1 * 12 // 1 + 1
        columns["missing_days"] = missing_days
    datum = next((_DATUMS[suffix] for suffix in map(str.lower, file.path.suffixes) if suffix in _DATUMS), None)
    name = "PSMSL annual" if is_annual else "PSMSL monthly"
    return FileSeries(name, dates.from_parts(parts), columns, "mm", {"datum": datum})


def _decimal_year(row: re.Match[str]) -> float:
    return float(row["year"].replace(",", "."))


def _parse_row(row: re.Match[str]) -> tuple[float, float, Flag, float]:
    if float(row["level"]) == MISSING_CODE:
        return _decimal_year(row), np.nan, Flag.MISSING, np.nan
    flag = Flag.SUSPECT if int(row["flag"]) or row["days"] == "Y" else Flag.GOOD
    has_count = row["days"].isdigit() and int(row["days"]) <= MOST_DAYS
    return _decimal_year(row), float(row["level"]), flag, int(row["days"]) if has_count else np.nan
