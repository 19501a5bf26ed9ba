"""Finding the table in a text file: its separator, its header and its first row."""

import csv
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from marigraph.formats import units
from marigraph.formats.tables.headings import Heading, parse_heading
from marigraph_core.errors import InputError
from marigraph_core.quality import Flag
from marigraph_core.times import has_date, zone_named

SPACES = " "  # as a separator, any run of blanks
SEPARATORS = ("\t", ";", ",", "|", SPACES)
MOST_TITLE_LINES = 200
MOST_COLUMNS = 500
ROWS_TO_COMPARE = 9  # the commonest width among this many rows is the table's
COMMENT = r"[#%]($|[^A-Z]|[A-Z][a-z ])"  # but not a spreadsheet's #DIV/0!

_NUMBER = re.compile(r"[-+]?[\d.,]*\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)
_TITLE_FIELD = re.compile(
    r"[#%\s\"]*(station|site|datum|bench.?mark|latitude|longitude|units?|time.?zone|missing|null|no.?data)"
    r"(?:.?name|.?value)?[\s\"]*[:=,;\t][\s\",;]*([^\",;\t]+)[\s\",;]*",
    re.IGNORECASE,
)
_OTHER_UNIT_OR_ZONE = re.compile(
    r"(?i)\b(feet|ft|inches|[cm]m|(centi|milli)met\w+|local|standard time|LST|LDT|(UTC|GMT) ?[+-] ?0?[1-9])"
)


class FlagRule(NamedTuple):
    """How an agency's flags become QARTOD's."""

    columns: tuple[int, ...]
    convert: Callable[..., Flag]  # takes the text of each of those cells


@dataclass
class TableLayout:
    """Where a table stands in its file, and all that is known about it before its rows are read.

    Attributes:
        separator: One of `SEPARATORS`.
        start: The number of lines above the first row.
        width: The number of cells in a row.
        headings: One for each column.
        format: The format's name, for people.
        metadata: Any of `series.METADATA`.
        unit: Of the levels, if the format or a title says.
        zone: Of the times, likewise.
        date_order: Likewise.
        missing: Numbers that mean "no value" in any column.
        trust_names: False if a column may bear one of our names without being in our unit or zone.
        level_columns: The columns of levels, if the format says. Later ones fill the gaps in the first.
        flag_rule: For the agency's own flags.
        required_cells: By column, the text in lower case that marks a row as one of levels. Other rows are left out.
        notes: Sentences for the user.
    """

    separator: str
    start: int
    width: int
    headings: list[Heading]
    format: str = "table"
    metadata: dict[str, Any] = field(default_factory=dict)
    unit: str | None = None
    zone: str | None = None
    date_order: str | None = None
    missing: tuple[float, ...] = ()
    trust_names: bool = True
    level_columns: tuple[int, ...] = ()
    flag_rule: FlagRule | None = None
    required_cells: dict[int, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def set_role(self, index: int, role: str) -> None:
        """Say what a column holds, where its heading does not."""
        self.headings[index] = replace(self.headings[index], role=role)


def split(line: str, separator: str) -> list[str]:
    """Return a line's cells, without the blanks around them."""
    if separator == SPACES:
        return join_meridiem(line).split()
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def join_meridiem(text: str) -> str:
    """Remove the blank in "11:50 PM", so that it does not separate two cells."""
    return re.sub(r"(?i)(:\d\d) ([ap]m?)\b", r"\1\2", text)


def parse_headings(names: list[str]) -> list[Heading]:
    """Read a header row."""
    return [parse_heading(index, name) for index, name in enumerate(names)]


def find_layout(path: Path, lines: list[str]) -> TableLayout:
    """Return the layout that `detect_layout` finds, or raise InputError."""
    if layout := detect_layout(lines):
        return layout
    if any("time" in line.lower() and re.search(r"[\t;,|]", line) for line in lines[-3:]):
        raise InputError(f"{path} has a header but no rows of data: download or export it again.")
    raise InputError(f"{path} holds no table of times and values: give one with columns such as time,level.")


def detect_layout(lines: list[str]) -> TableLayout | None:
    """Find a table, with the separator that shows most columns that we know.

    Titles may stand above the header, and a row of units below it.
    """
    candidates = list(filter(None, (_layout_with(lines, separator) for separator in SEPARATORS if separator != SPACES)))
    candidates = candidates or list(filter(None, [_layout_with(lines, SPACES)]))
    if not candidates:
        return None
    layout = max(candidates, key=lambda candidate: (_known_columns(candidate.headings), candidate.width))
    _read_titles(layout, lines[: layout.start])
    if any(re.fullmatch(r"units?|tz( cd)?|time ?zone|offset", heading.name) for heading in layout.headings):
        layout.trust_names = False
    return layout


def _known_columns(headings: list[Heading]) -> int:
    return sum(bool(heading.role) for heading in headings)


def _names_a_time(names: list[str]) -> bool:
    is_pair = sum(map(bool, names)) == 2
    if is_pair and re.fullmatch(r"(?i)\W*time.?zone\W*", names[0]):
        return False  # In the title "Time zone, UTC", the second cell is no heading.
    return any(heading.role in ("time", "year") for heading in parse_headings(names))


def _layout_with(lines: list[str], separator: str) -> TableLayout | None:
    """Find the first row of data that has a header above it. Failing that, take the first with a date and a number."""
    rows = [(number, split(line, separator)) for number, line in enumerate(lines) if separator in line]
    rows = [(number, cells) for number, cells in rows if any(cells) and 1 < len(cells) <= MOST_COLUMNS]
    fallback = None
    text_rows: list[list[str]] = []  # up to three, just above this row
    for place, (number, cells) in enumerate(rows):
        if not _is_data_row(cells, text_rows[-1] if text_rows else []):
            text_rows = [*text_rows[-2:], cells]
            continue
        widths = [len(later_cells) for _, later_cells in rows[place : place + ROWS_TO_COMPARE]]
        if any(map(_names_a_time, text_rows)):
            # The table starts right below its header: a line before this row may be one that lost its cells.
            return _layout_below_header(separator, rows[place - 1][0] + 1, text_rows, widths)
        if fallback is None and any(map(has_date, cells)) and any(map(_NUMBER.fullmatch, cells)):
            width = max(widths, key=widths.count)
            has_header = bool(text_rows) and len(text_rows[-1]) == width
            names = text_rows[-1] if has_header else [f"column {index + 1}" for index in range(width)]
            fallback = TableLayout(separator, number, width, parse_headings(names))
        text_rows = []
    return fallback


def _is_data_row(cells: list[str], row_above: list[str]) -> bool:
    if re.match(COMMENT, cells[0]):
        return False
    if any(map(has_date, cells)):
        return True
    if not any(map(_NUMBER.fullmatch, cells)):
        return False
    # Below a header, a row with a number is data even if its time is spoilt.
    return not cells[0][:1].isalpha() or (len(row_above) >= len(cells) and _names_a_time(row_above))


def _layout_below_header(separator: str, start: int, text_rows: list[list[str]], widths: list[int]) -> TableLayout:
    candidates = [place for place, names in enumerate(text_rows) if _names_a_time(names)]
    best = max(candidates, key=lambda place: _known_columns(parse_headings(text_rows[place])))
    names = text_rows[best]
    width = max(widths, key=widths.count)
    has_unit_row = best + 1 < len(text_rows) and len(text_rows[best + 1]) >= width
    unit_cells = text_rows[best + 1] if has_unit_row else []
    if len(names) in widths:
        width = len(names)
    if separator == SPACES and len(names) == width - 1 and parse_heading(0, names[0]).role == "time":
        names = [names[0], *names]  # the blank between the date and the time of day makes two cells of them
    unit_cells = unit_cells + [""] * len(names)
    headings = [parse_heading(index, name, unit_cells[index]) for index, name in enumerate(names)]
    return TableLayout(separator, start, width, headings)


def _read_titles(layout: TableLayout, titles: list[str]) -> None:
    """Take what lines above the header state, such as "Units: feet"."""
    header_start = [heading.text for heading in layout.headings[:2]]
    for line in titles:
        if split(line.lstrip("#%"), layout.separator)[:2] == header_start:
            break
        match = _TITLE_FIELD.fullmatch(line)
        if match:
            _take_title_field(layout, re.sub("[^a-z]", "", match[1].lower()), match[2].strip())
        elif _OTHER_UNIT_OR_ZONE.search(line):
            layout.trust_names = False


def _take_title_field(layout: TableLayout, key: str, value: str) -> None:
    if key in ("station", "site", "datum", "benchmark", "latitude", "longitude"):
        layout.metadata[{"site": "station", "benchmark": "bench_mark"}.get(key, key)] = value
    elif key in ("missing", "null", "nodata"):
        if re.fullmatch(r"[-+]?\d+(\.\d*)?", value):
            layout.missing += (float(value),)
    elif key.startswith("unit") and units.find("length", value):
        layout.unit = units.find("length", value)
    elif key == "timezone" and zone_named(value):
        layout.zone = value
    else:
        layout.trust_names = False  # it states a unit or a zone that we do not know
