"""Harmonic constants as NOAA, TICON and the openwaters tide database publish them."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import pandas as pd

from marigraph.text import listed, printable
from marigraph.tides.astronomy import Waves
from marigraph.tides.constituents import Convention, known_names
from marigraph.tides.tide import Tide
from marigraph_core.errors import InputError
from marigraph_core.times import parse_zone

WHAT_TO_GIVE = "give a fit saved by `marigraph tides -o`, or one station's constants from NOAA or TICON"

_NOT_LEVELS = {"GT", "MN", "DHQ", "DLQ", "HWI", "LWI"}  # NOAA lists ranges and lunar intervals among its datums
_HEADINGS = {
    "name": ("name", "con", "constituent"),
    "amplitude": ("amplitude", "amp"),
    "phase": ("phasegmt", "phaseutc", "phase", "pha"),
}
_TICON_HEADING = "ampstd"
_LONGEST_LINE = 1000  # characters
_LONGEST_NAME = 100
_VALID_RANGES = {"amplitude": (0, 1e5), "phase": (-360, 360)}


def from_noaa_json(content: dict[str, Any], unit: str | None) -> Tide:
    """Read NOAA's harcon.json."""
    rows = [(row["name"], row["amplitude"], row["phase_GMT"]) for row in content["HarmonicConstituents"]]
    unit = content.get("units") or unit
    if not unit:
        raise InputError("It does not state its unit: give `unit`.")
    return _tide(rows, "noaa", _metres_in(unit))


def from_openwaters_json(content: dict[str, Any]) -> Tide:
    """Read a station of the openwaters tide database, which holds NOAA's and TICON's constants in metres and UTC."""
    rows = [(row["name"], row["amplitude"], row["phase"]) for row in content["harmonic_constituents"]]
    is_ticon = "TICON" in str((content.get("source") or {}).get("name")).upper()
    tide = _tide(rows, "ticon" if is_ticon else "noaa", 1.0)
    datums = {
        name.upper(): checked_number(level)
        for name, level in (content.get("datums") or {}).items()
        if level is not None and name.upper() not in _NOT_LEVELS
    }
    if "MSL" in datums:
        zero = next((name for name, level in datums.items() if level == 0), None)
        tide = replace(tide, mean=datums["MSL"], datum=zero, published_datums=datums)
    latitude = checked_number(content.get("latitude", 0), limit=90)
    return replace(tide, station=checked_name(content.get("name")), latitude=latitude)


def from_text_table(lines: list[str], unit: str | None, timezone: str | None) -> Tide:
    """Read the table on a NOAA station's page, or one station's rows of TICON's CSV file."""
    table, qualifiers = _find_table(lines)
    convention: Convention = "noaa"
    if _TICON_HEADING in table:
        convention = "ticon"
        unit = "cm"
        timezone = "UTC"
    unit = qualifiers["amplitude"] or unit
    if qualifiers["phase"] in ("gmt", "utc"):
        timezone = "UTC"
    if not unit or not timezone:
        unstated = {} if unit else {"its unit": "`unit`"}
        if not timezone:
            unstated["the time zone of its phases"] = "`timezone` (UTC for Greenwich phases)"
        raise InputError(f"It does not state {listed([*unstated], 'or')}: give {listed([*unstated.values()])}.")

    for column in ("amplitude", "phase"):
        table[column] = table[column].str.replace(",", ".").str.replace("−", "-")
    tide = _tide(table[list(_HEADINGS)].itertuples(index=False), convention, _metres_in(unit))
    # Local phases are published in standard time, all year round.
    now = datetime.now(UTC).astimezone(parse_zone(timezone))
    offset_h = ((now.utcoffset() or timedelta()) - (now.dst() or timedelta())) / timedelta(hours=1)
    greenwich_phases = (tide.constituents["phase"] - 360 * tide.constituents["frequency"] * offset_h) % 360
    return replace(tide, constituents=tide.constituents.assign(phase=greenwich_phases))


def checked_constituents(table: pd.DataFrame, convention: Convention) -> pd.DataFrame:
    """Index a table of `name`, `amplitude` and `phase` by name, and add `frequency`. Raise InputError if it is bad."""
    if table.empty:
        raise InputError("It holds no constituents: for a subordinate station, take those of its reference station.")
    table = table.set_index(pd.Index(known_names(table.pop("name"), convention), name="name"))
    if table.index.has_duplicates:
        raise InputError(f"It lists {table.index[table.index.duplicated()][0]} twice: keep the rows of one station.")
    for column, (least, most) in _VALID_RANGES.items():
        table[column] = pd.to_numeric(table[column], errors="coerce").astype(float)
        wrong = table.index[~table[column].between(least, most)]
        if len(wrong):
            raise InputError(f"The {column} of {wrong[0]} is missing or impossible: correct it.")
    table = table.drop(columns="frequency", errors="ignore")
    table.insert(0, "frequency", Waves(0, table.index, convention).frequencies)
    return table


def checked_number(value: Any, limit: float = 1e4) -> float:
    """Return a JSON value as a number no larger than `limit`, or raise ValueError."""
    number = float(value)
    if not abs(number) <= limit:
        raise ValueError(value)
    return number


def checked_name(value: Any) -> str | None:
    """Return a JSON value as short, printable text."""
    return printable(str(value))[:_LONGEST_NAME] if value else None


def _find_table(lines: list[str]) -> tuple[pd.DataFrame, dict[str, str]]:
    """Return the rows under the header, as text, and each heading's qualifier, such as "ft" in "Amplitude (ft)"."""
    from marigraph.formats.tables.layout import MOST_TITLE_LINES, SEPARATORS, split

    lines = [unicodedata.normalize("NFKC", line[:_LONGEST_LINE]) for line in lines]
    for number, line in enumerate(lines[:MOST_TITLE_LINES]):
        for separator in SEPARATORS:
            header = [cell.lower() for cell in split(line, separator)]
            positions = _column_positions(header)
            if not positions.keys() >= _HEADINGS.keys():
                continue
            rows = [split(row, separator) + [""] * len(header) for row in lines[number + 1 :]]
            table = pd.DataFrame({role: [row[at] for row in rows] for role, at in positions.items()}, dtype=str)
            # A footnote has no numbers, and neither has a header that is repeated on each page.
            has_numbers = (table["amplitude"] + table["phase"]).str.contains(r"\d")
            return table[has_numbers].copy(), {role: _qualifier(header[at]) for role, at in positions.items()}
    raise InputError(f"It has no columns of name, amplitude and phase: {WHAT_TO_GIVE}.")


def _column_positions(header: list[str]) -> dict[str, int]:
    words = [re.sub(r"[(\[].*|[^a-z#]", "", cell) for cell in header]
    positions = {}
    for role, spellings in (_HEADINGS | {_TICON_HEADING: (_TICON_HEADING,)}).items():
        found = [spelling for spelling in spellings if spelling in words]
        if found:
            positions[role] = words.index(found[0])
    return positions


def _qualifier(heading: str) -> str:
    match = re.search(r"[(\[]\s*(\w+)|(gmt|utc)", heading)
    return (match[1] or match[2]) if match else ""


def _tide(rows: Iterable[tuple[Any, ...]], convention: Convention, metres_per_unit: float) -> Tide:
    table = checked_constituents(pd.DataFrame(map(tuple, rows), columns=list(_HEADINGS)), convention)
    table["amplitude"] *= metres_per_unit
    # Neither publisher's nodal factors depend on latitude.
    return Tide(table.sort_values("amplitude", ascending=False), 0.0, 0.0, convention, datum="MSL")


def _metres_in(unit: str) -> float:
    from marigraph.formats import units

    known = units.find("length", unit)
    if not known:
        raise InputError(f"The unit {unit[:20]!r} is unknown: give m, cm, mm, ft or in.")
    return float(units.convert(np.ones(1), "length", known)[0])
