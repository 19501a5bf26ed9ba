"""Finding the table in a text file: its separator, its header and its first row."""

import csv
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from marigraph.formats import units
from marigraph.formats.headings import Heading, heading
from marigraph.formats.hints import zone_named
from marigraph.formats.times import has_date
from marigraph_core.errors import InputError

SPACES = " "  # as a separator: any run of blanks
SEPARATORS = ("\t", ";", ",", "|", SPACES)
MOST_TITLE_LINES = 200
MOST_COLUMNS = 500
COMMENT = r"[#%]($|[^A-Z]|[A-Z][a-z ])"  # but not a spreadsheet's #DIV/0!

Columns = dict[str, Any]  # numpy arrays of one length, by our names

_NUMBER = re.compile(r"[-+]?[\d.,]*\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)
_FACT = re.compile(
    r"[#%\s\"]*(station|site|datum|bench.?mark|latitude|longitude|units?|time.?zone|missing|null|no.?data)"
    r"(?:.?name|.?value)?[\s\"]*[:=,;\t][\s\",;]*([^\",;\t]+)[\s\",;]*",
    re.IGNORECASE,
)


@dataclass
class Layout:
    separator: str
    start: int  # lines above the first row
    width: int
    headings: list[Heading]
    format: str = "table"
    facts: dict[str, Any] = field(default_factory=dict)
    unit: str | None = None  # of the levels
    zone: str | None = None
    missing: tuple[float, ...] = ()
    trust_names: bool = True  # false where a column may bear one of our names without meaning our unit or zone
    levels: tuple[int, ...] = ()  # the columns of levels, where the format says; later ones fill gaps in the first
    extras: dict[str, int] = field(default_factory=dict)  # more columns of numbers, for `finish`
    finish: Callable[[Columns], None] | None = None


def split(line: str, separator: str) -> list[str]:
    if separator == SPACES:
        return re.sub(r"(?i)(:\d\d) ([ap]m?)\b", r"\1\2", line).split()
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def named(names: list[str]) -> list[Heading]:
    return [heading(index, name) for index, name in enumerate(names)]


def find_layout(path: Path, lines: list[str]) -> Layout:
    """The separator that shows most columns that we know. Titles may stand above the header, and units below it."""
    lines = lines[: MOST_TITLE_LINES + 50]
    found = [layout for separator in SEPARATORS[:-1] if (layout := _with_separator(lines, separator))]
    found = found or [layout for layout in [_with_separator(lines, SPACES)] if layout]
    if not found:
        if any(separator in line and "time" in line.lower() for line in lines[-3:] for separator in SEPARATORS[:-1]):
            raise InputError(f"{path} has a header but no rows of data: download or export it again.")
        raise InputError(f"{path} holds no table of times and values: give one with columns such as time,level.")
    layout = max(found, key=lambda layout: (sum(bool(each.role) for each in layout.headings), layout.width))
    _take_facts(layout, lines[: layout.start])
    if any(re.fullmatch(r"units?|tz( cd)?|time ?zone|offset", each.name) for each in layout.headings):
        layout.trust_names = False
    return layout


def _with_separator(lines: list[str], separator: str) -> Layout | None:
    rows = [(number, split(line, separator)) for number, line in enumerate(lines) if separator in line]
    rows = [(number, cells) for number, cells in rows if any(cells) and 1 < len(cells) <= MOST_COLUMNS]
    unnamed = None
    above: list[list[str]] = []
    for place, (number, cells) in enumerate(rows):
        dated = any(map(has_date, cells))
        numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)
        # Under a header, a row with a number is data, even if its time is spoilt.
        headed = bool(above) and len(above[-1]) >= len(cells) and _names_a_time(named(above[-1]))
        if not (dated or (numbers and (headed or not cells[0][:1].isalpha()))) or re.match(COMMENT, cells[0]):
            above = [*above[-2:], cells]
            continue
        widths = [len(cells) for _, cells in rows[place : place + 9]]
        width = max(widths, key=widths.count)
        headers = [named(names) for names in above]
        timed = [at for at, header in enumerate(headers) if _names_a_time(header)]
        if timed:
            best = max(timed, key=lambda at: sum(bool(each.role) for each in headers[at]))
            below = above[best + 1] if best + 1 < len(above) and len(above[best + 1]) >= width else []
            names = above[best]
            width = len(names) if len(names) in widths else width
            if separator == SPACES and len(names) == width - 1 and headers[best][0].role == "time":
                names = [names[0], *names]  # the blank between date and time of day parts them
            pairs = zip(names, below + [""] * len(names), strict=False)
            start = rows[place - 1][0] + 1  # not `number`: a line between them may be a row that lost its cells
            return Layout(separator, start, width, [heading(at, *pair) for at, pair in enumerate(pairs)])
        if dated and numbers and not unnamed:
            numbered = named([f"column {count}" for count in range(1, width + 1)])
            unnamed = Layout(separator, number, width, headers[-1] if above and len(above[-1]) == width else numbered)
        above = []
    return unnamed


def _names_a_time(header: list[Heading]) -> bool:
    return any(each.role in ("time", "year") for each in header)


def _take_facts(layout: Layout, titles: list[str]) -> None:
    """From lines above the table such as "Units: feet"."""
    for line in titles:
        if split(line.lstrip("#%"), layout.separator)[:2] == [each.text for each in layout.headings[:2]]:
            break
        match = _FACT.fullmatch(line)
        key, value = (re.sub("[^a-z]", "", match[1].lower()), match[2].strip()) if match else ("", "")
        if key.startswith("unit") and (unit := units.find("length", value)):
            layout.unit = unit
        elif key == "timezone" and zone_named(value):
            layout.zone = value
        elif key in ("missing", "null", "nodata", "latitude", "longitude"):
            if re.fullmatch(r"[-+]?\d+(\.\d*)?", value):
                if key.startswith("l"):
                    layout.facts[key] = float(value)
                else:
                    layout.missing += (float(value),)
        elif key in ("station", "site", "datum", "benchmark"):
            layout.facts[{"site": "station", "benchmark": "bench_mark"}.get(key, key)] = value
        elif key or re.search(
            r"(?i)\b(feet|ft|inches|[cm]m|(centi|milli)met\w+|local|standard time|LST|LDT|(UTC|GMT) ?[+-] ?0?[1-9])",
            line,
        ):
            layout.trust_names = False
