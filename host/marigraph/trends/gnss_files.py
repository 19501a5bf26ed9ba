"""The Nevada Geodetic Laboratory's files: daily series, steps, MIDAS tables, and Hammond's rates at tide gauges."""

import difflib
import math
import re
from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path
from typing import NamedTuple

import numpy as np

from marigraph.trends.midas import Velocity
from marigraph.trends.red_noise import Floats
from marigraph_core.errors import InputError

MAX_BYTES, MAX_LINES = 100_000_000, 1_000_000  # several times the laboratory's largest table
MONTHS = "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC".split()
# For each width of row, the columns that sum to east, north and up. tenv3 splits each into whole metres and the rest.
SERIES_COLUMNS = {16: [[6], [7], [8]], 20: [[7, 8], [9, 10], [11, 12]], 23: [[7, 8], [9, 10], [11, 12]]}


class Row(NamedTuple):
    path: Path
    line: int
    fields: list[str]

    def numbers(self, *columns: int) -> list[float]:
        try:
            values = [float(self.fields[column].replace(",", ".").replace("−", "-")) for column in columns]
        except (ValueError, IndexError):
            values = [math.nan]
        if not all(map(math.isfinite, values)):
            raise self.fault("a number is missing or damaged")
        return values

    def fault(self, what: str) -> InputError:
        return InputError(f"{self.path}, line {self.line}: {what}; mend or remove the line.")


class Tabled(NamedTuple):
    """A site's published velocities."""

    names: list[str]
    up: Velocity
    east: Velocity | None = None
    north: Velocity | None = None


def rows(path: Path) -> list[Row]:
    """The lines that hold something, split on spaces, or on what a spreadsheet saved them with."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES // 10**6} MB, too large for a GNSS file: check the name.")
    text, found = path.read_text("utf-8-sig", errors="replace").replace('"', ""), []
    if text.count("\n") > MAX_LINES:
        raise InputError(f"{path} has over {MAX_LINES:,} lines, too many for a GNSS file: check the name.")
    for number, line in enumerate(text.split("\n"), 1):
        by_commas = line.count(",") >= len(re.findall(r"[^\s;|]+", line))
        if fields := re.findall(r"[^\s,]+" if by_commas or ", " in line else r"[^\s;|]+", line):
            found.append(Row(path, number, fields))
    return found


def series(lines: list[Row]) -> tuple[str, Floats, Floats] | None:
    """The site, decimal years, and east, north and up in metres; None if this is no tenv or tenv3 file."""
    first = next((row for row in lines[:50] if len(row.fields) in SERIES_COLUMNS and _is_a_day(row)), None)
    if first is None:
        return None
    site, width, days = first.fields[0].upper(), len(first.fields), {}
    for row in lines:
        if row.fields[0].upper() == site or _is_a_day(row):
            if row.fields[0].upper() != site or len(row.fields) != width or not _is_a_day(row):
                raise row.fault(f"this is not a whole day of site {site}")
            days[row.numbers(2)[0]] = [sum(row.numbers(*parts)) for parts in SERIES_COLUMNS[width]]
    years = sorted(days)
    return site, np.array(years), np.array([days[year] for year in years])


def steps(lines: list[Row], site: str) -> list[float]:
    """Decimal years of the site's changes of equipment and nearby earthquakes."""
    dated = [(row, _decimal_year(row.fields[1])) for row in lines if len(row.fields) > 2]
    if not any(year for _, year in dated):
        raise InputError("The file of steps has no line such as `TPW2 19APR25 1`: give the laboratory's steps.txt.")
    own = [(row, year) for row, year in dated if row.fields[0].upper() == site]
    for row, year in own:
        if year is None:
            raise row.fault("the date is not written like 19APR25")
    return sorted({year for _, year in own if year})


def table(lines: list[Row]) -> Iterator[Tabled]:
    for row, following in zip(lines, [*lines[1:], None], strict=False):
        if row.fields[0] == ">>":  # Hammond: the PSMSL's number and name, then longitude, latitude, rate, sigma
            if not following or following.fields[0] != "##":
                raise row.fault("the gauge's ## line does not follow")
            yield Tabled([" ".join(row.fields[2:]), *row.fields[1:2]], Velocity(*following.numbers(3, 4)))
        elif len(row.fields) > 1 and row.fields[1].upper().startswith("MIDAS") and len(row.fields[0]) == 4:
            values = [1000 * value for value in row.numbers(*range(8, 15))]
            east, north, up = (Velocity(values[axis], values[axis + 3]) for axis in range(3))
            yield Tabled([row.fields[0]], up, east, north)


def choose(sites: Sequence[Tabled], name: str | None, path: Path) -> Tabled:
    if name is None and len(sites) == 1:
        return sites[0]
    if name is None:
        raise InputError(f"{path} lists {len(sites)} sites: choose one with --site, such as {sites[0].names[0]}.")
    matches = [site for site in sites if _plain(name) in map(_plain, site.names)]
    if len(matches) > 1:
        numbers = " or ".join(site.names[-1] for site in matches)
        raise InputError(f"{path} lists {name} more than once: give --site {numbers}.")
    if not matches:
        names = [site.names[0] for site in sites]
        near = [each for each in names if _plain(name) in _plain(each)] or difflib.get_close_matches(
            name.upper(), names
        )
        hint = f"perhaps you meant {' or '.join(near[:3])}" if near else "check --site"
        raise InputError(f"{path} does not list {name}: {hint}.")
    return matches[0]


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).upper()


def _is_a_day(row: Row) -> bool:
    """By its decimal year and Julian day, which a spreadsheet leaves alone."""
    return bool(re.fullmatch(r"(19|20)\d\d([.,]\d+)? \d{5}", " ".join(row.fields[2:4])))


def _decimal_year(text: str) -> float | None:
    """Of noon on a day written like 19APR25, counted as the laboratory does."""
    try:
        day = date(1980 + (int(text[:2]) - 80) % 100, MONTHS.index(text[2:5].upper()) + 1, int(text[5:]))
    except ValueError:
        return None
    return 2000 + (day - date(2000, 1, 1)).days / 365.25
