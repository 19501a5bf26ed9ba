"""Reads the Nevada Geodetic Laboratory's files: daily series, steps, MIDAS tables, and Hammond's rates at gauges."""

import difflib
import math
import re
from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path
from typing import NamedTuple

import numpy as np

from marigraph.trends.arrays import Floats
from marigraph.trends.midas import Velocity
from marigraph_core.errors import InputError
from marigraph_core.units import MILLIMETRES_PER_METRE

# These limits are several times the laboratory's largest table.
MAX_BYTES = 100_000_000
MAX_LINES = 1_000_000
MOST_HEADER_ROWS = 50
MOST_SUGGESTIONS = 3

MONTHS = "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC".split()
FIRST_GPS_YEAR = 1980
DAYS_PER_JULIAN_YEAR = 365.25
SITE_CODE_LENGTH = 4

# For each width of row, the columns that sum to east, north and up. tenv3 splits each into whole metres and the rest.
TENV_COLUMNS = [[6], [7], [8]]
TENV3_COLUMNS = [[7, 8], [9, 10], [11, 12]]
POSITION_COLUMNS = {16: TENV_COLUMNS, 20: TENV3_COLUMNS, 23: TENV3_COLUMNS}
DECIMAL_YEAR_COLUMN = 2
MIDAS_COLUMNS = {"east": (8, 11), "north": (9, 12), "up": (10, 13)}  # The rate and its standard error, in m a year.
HAMMOND_COLUMNS = (3, 4)  # The rate and its standard error, in mm a year.


class GnssRow(NamedTuple):
    """One line of a file, split into fields."""

    path: Path
    line_number: int
    fields: list[str]

    def numbers(self, *columns: int) -> list[float]:
        """Return those fields as numbers, or raise InputError."""
        try:
            values = [float(self.fields[column].replace(",", ".").replace("−", "-")) for column in columns]
        except (ValueError, IndexError):
            values = [math.nan]
        if not all(map(math.isfinite, values)):
            raise self.error("a number is missing or damaged")
        return values

    def error(self, problem: str) -> InputError:
        """Return an error that names this line."""
        return InputError(f"{self.path}, line {self.line_number}: {problem}; mend or remove the line.")


class DailyPositions(NamedTuple):
    """A site's daily series."""

    site: str
    years: Floats  # Decimal years, in rising order.
    positions: Floats  # East, north and up, in metres.


class PublishedSite(NamedTuple):
    """A site's velocities, as a table gives them."""

    names: list[str]
    up: Velocity
    east: Velocity | None = None
    north: Velocity | None = None


def read_rows(path: Path) -> list[GnssRow]:
    """Return the lines that are not empty, split on spaces or on the separator that a spreadsheet saved them with."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES // 10**6} MB, too large for a GNSS file: check the name.")
    text = path.read_text("utf-8-sig", errors="replace").replace('"', "")
    if text.count("\n") > MAX_LINES:
        raise InputError(f"{path} has over {MAX_LINES:,} lines, too many for a GNSS file: check the name.")
    rows = (GnssRow(path, number, _split(line)) for number, line in enumerate(text.split("\n"), 1))
    return [row for row in rows if row.fields]


def parse_series(rows: list[GnssRow]) -> DailyPositions | None:
    """Return the series of a tenv or tenv3 file, or None if the rows are of another kind."""
    first_days = [row for row in rows[:MOST_HEADER_ROWS] if len(row.fields) in POSITION_COLUMNS and _is_a_day(row)]
    if not first_days:
        return None
    site = first_days[0].fields[0].upper()
    width = len(first_days[0].fields)
    positions = {}
    for row in rows:
        names_the_site = row.fields[0].upper() == site
        is_a_day = _is_a_day(row)
        if names_the_site and is_a_day and len(row.fields) == width:
            (year,) = row.numbers(DECIMAL_YEAR_COLUMN)
            positions[year] = [sum(row.numbers(*columns)) for columns in POSITION_COLUMNS[width]]
        elif names_the_site or is_a_day:
            raise row.error(f"this is not a whole day of site {site}")
    years = sorted(positions)
    return DailyPositions(site, np.array(years), np.array([positions[year] for year in years]))


def parse_steps(rows: list[GnssRow], site: str) -> list[float]:
    """Return the decimal years of a site's changes of equipment and nearby earthquakes."""
    rows = [row for row in rows if len(row.fields) > 2]
    if not any(_decimal_year(row.fields[1]) for row in rows):
        raise InputError("The file of steps has no line such as 'TPW2 19APR25 1': give the laboratory's steps.txt.")
    years = set()
    for row in rows:
        if row.fields[0].upper() == site:
            year = _decimal_year(row.fields[1])
            if year is None:
                raise row.error("the date is not written like 19APR25")
            years.add(year)
    return sorted(years)


def parse_table(rows: list[GnssRow]) -> Iterator[PublishedSite]:
    """Yield the sites of a MIDAS table or of Hammond's table."""
    for row, next_row in zip(rows, [*rows[1:], None], strict=False):
        if row.fields[0] == ">>":
            # In Hammond's table this line has the PSMSL's number and name, and the next has the rate.
            if not next_row or next_row.fields[0] != "##":
                raise row.error("the gauge's ## line does not follow")
            names = [" ".join(row.fields[2:]), *row.fields[1:2]]
            yield PublishedSite(names, Velocity(*next_row.numbers(*HAMMOND_COLUMNS)))
        elif _is_a_midas_row(row):
            velocities = {
                direction: Velocity(*(MILLIMETRES_PER_METRE * value for value in row.numbers(*columns)))
                for direction, columns in MIDAS_COLUMNS.items()
            }
            yield PublishedSite([row.fields[0]], **velocities)


def choose_site(sites: Sequence[PublishedSite], name: str | None, path: Path) -> PublishedSite:
    """Return the one site that `name` means, whatever its letter case and punctuation.

    Raises:
        InputError: It means none, or several. The message names `path`, and suggests names.
    """
    if name is None:
        if len(sites) > 1:
            raise InputError(f"{path} lists {len(sites)} sites: choose one with `site`, such as {sites[0].names[0]}.")
        return sites[0]
    matches = [site for site in sites if _normalised(name) in map(_normalised, site.names)]
    if len(matches) == 1:
        return matches[0]
    if matches:
        numbers = " or ".join(site.names[-1] for site in matches)
        raise InputError(f"{path} lists {name} more than once: give `site` as {numbers}.")
    names = [site.names[0] for site in sites]
    similar = [each for each in names if _normalised(name) in _normalised(each)]
    similar = similar or difflib.get_close_matches(name.upper(), names)
    hint = f"perhaps you meant {' or '.join(similar[:MOST_SUGGESTIONS])}" if similar else "check `site`"
    raise InputError(f"{path} does not list {name}: {hint}.")


def _split(line: str) -> list[str]:
    fields = re.findall(r"[^\s;|]+", line)
    # A field holds at most one decimal comma, so more commas than that are separators.
    if line.count(",") >= len(fields) or ", " in line:
        return re.findall(r"[^\s,]+", line)
    return fields


def _normalised(name: str) -> str:
    return re.sub(r"[\W_]", "", name).upper()


def _is_a_midas_row(row: GnssRow) -> bool:
    return len(row.fields) > 1 and len(row.fields[0]) == SITE_CODE_LENGTH and row.fields[1].upper().startswith("MIDAS")


def _is_a_day(row: GnssRow) -> bool:
    """Tell by the decimal year and the modified Julian day, because a spreadsheet may have rewritten the date."""
    return bool(re.fullmatch(r"(19|20)\d\d([.,]\d+)? \d{5}", " ".join(row.fields[2:4])))


def _decimal_year(text: str) -> float | None:
    """Return the laboratory's decimal year for a day that is written like 19APR25, or None for any other text."""
    try:
        year = FIRST_GPS_YEAR + (int(text[:2]) - FIRST_GPS_YEAR) % 100
        day = date(year, MONTHS.index(text[2:5].upper()) + 1, int(text[5:]))
    except ValueError:
        return None
    return 2000 + (day - date(2000, 1, 1)).days / DAYS_PER_JULIAN_YEAR
