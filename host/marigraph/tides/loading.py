"""Reading a tide: a saved fit, or constants as NOAA and TICON publish them."""

import json
import re
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd

from marigraph.tides.astronomy import Waves
from marigraph.tides.constituents import Convention, known_names
from marigraph.tides.tide import FORMAT, VERSION, Analysis, Tide
from marigraph_core.errors import InputError

_LARGEST = 2_000_000  # bytes; a station's constants take a hundredth of that
_NOT_LEVELS = {"GT", "MN", "DHQ", "DLQ", "HWI", "LWI"}  # NOAA lists ranges and lunar intervals among its datums
_HEADINGS = {
    "name": ("name", "con", "constituent"),
    "amplitude": ("amplitude", "amp"),
    "phase": ("phasegmt", "phaseutc", "phase", "pha"),
}
_WHAT_TO_GIVE = "give a fit saved by `marigraph tides -o`, or one station's constants from NOAA or TICON"


def load_tide(path: Path | str, *, unit: str | None = None, timezone: str | None = None) -> Tide:
    """Read a saved fit or published constants, which are known by their content.

    `unit` and `timezone` are those of a table's amplitudes and phases, where it does not state them.
    """
    with Path(path).open("rb") as file:
        content = file.read(_LARGEST + 1)
    try:
        if len(content) > _LARGEST:
            raise InputError(f"It is over 2 MB: {_WHAT_TO_GIVE}.")
        text = content.decode(json.detect_encoding(content), errors="replace")
        if text.lstrip().startswith("{"):
            return _from_json(json.loads(text), unit)
        return _from_table(text.splitlines(), unit, timezone)
    except InputError as error:
        sentence = str(error)
        raise InputError(
            f"Cannot use {path}. {sentence}".replace(f". {sentence[0]}", f", as {sentence[0].lower()}", 1)
        ) from None
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not whole JSON at line {error.lineno}: save or download it again.") from None
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError, OverflowError) as error:
        fault = f"lacks {error}" if isinstance(error, KeyError) else "is damaged"
        raise InputError(f"{path} {fault}: {_WHAT_TO_GIVE}.") from None


def _from_json(saved: dict[str, Any], unit: str | None) -> Tide:
    if saved.get("format") == FORMAT:
        return _saved_fit(saved)
    if "HarmonicConstituents" in saved:  # NOAA's harcon.json
        rows = [(row["name"], row["amplitude"], row["phase_GMT"]) for row in saved["HarmonicConstituents"]]
        if not (unit := saved.get("units") or unit):
            raise InputError("It does not state its unit: give --unit.")
        return _published(rows, "noaa", _metres_in(unit))
    # A station of the openwaters tide database, which holds NOAA's and TICON's constants in metres and UTC.
    rows = [(row["name"], row["amplitude"], row["phase"]) for row in saved["harmonic_constituents"]]
    ticon = "TICON" in str((saved.get("source") or {}).get("name")).upper()
    tide = replace(_published(rows, "ticon" if ticon else "noaa", 1.0), station=_text(saved.get("name")))
    datums = {name.upper(): _finite(level) for name, level in (saved.get("datums") or {}).items() if level is not None}
    datums = {name: level for name, level in datums.items() if name not in _NOT_LEVELS}
    if "MSL" in datums:
        zero = next((name for name, level in datums.items() if level == 0), None)
        tide = replace(tide, mean=datums["MSL"], datum=zero, published_datums=datums)
    return replace(tide, latitude=_finite(saved.get("latitude", 0), 90))


def _saved_fit(saved: dict[str, Any]) -> Tide:
    if saved["version"] > VERSION:
        raise InputError("It was saved by a later Marigraph: upgrade this one.")
    if (convention := saved["convention"]) not in get_args(Convention):
        raise ValueError(convention)
    about = saved["analysis"]
    return Tide(
        _checked(pd.DataFrame(saved["constituents"]), convention),
        _finite(saved["mean"]),
        _finite(saved["latitude"], 90),
        convention,
        Analysis(**about | {end: datetime.fromisoformat(about[end]) for end in ("start", "end")}) if about else None,
        None if saved["bed"] is None else _finite(saved["bed"]),
        _text(saved["station"]),
        _text(saved["datum"]),
        {name: _finite(level) for name, level in saved["published_datums"].items()},
    )


def _from_table(lines: list[str], unit: str | None, timezone: str | None) -> Tide:
    """The table on a NOAA station's page, or one station's rows of TICON's CSV file."""
    from marigraph.text import listed
    from marigraph_core.times import zone_named

    table, notes = _find_table(lines)
    convention: Convention = "noaa"
    if "ampstd" in table:
        convention, unit, timezone = "ticon", "cm", "UTC"
    unit = notes["amplitude"] or unit
    timezone = "UTC" if notes["phase"] in ("gmt", "utc") else timezone
    unsaid = {"its unit": "--unit"} if not unit else {}
    unsaid |= {"the time zone of its phases": "--timezone (UTC for Greenwich phases)"} if not timezone else {}
    if not unit or not timezone:
        raise InputError(f"It does not state {listed([*unsaid], 'or')}: give {listed([*unsaid.values()])}.")
    if not (zone := zone_named(timezone)):
        raise InputError(f"The time zone {timezone!r} is unknown: give one like UTC, -10:00 or Pacific/Honolulu.")

    numbers = (
        table[column].str.normalize("NFKC").str.replace(",", ".").str.replace("−", "-")
        for column in ("amplitude", "phase")
    )
    tide = _published(zip(table["name"], *numbers, strict=True), convention, _metres_in(unit))
    # Local phases are published in standard time, all year round.
    now = datetime.now(UTC).astimezone(zone)
    ahead = ((now.utcoffset() or timedelta()) - (now.dst() or timedelta())) / timedelta(hours=1)
    constants = tide.constituents
    return replace(
        tide, constituents=constants.assign(phase=(constants.phase - 360 * constants.frequency * ahead) % 360)
    )


def _find_table(lines: list[str]) -> tuple[pd.DataFrame, dict[str, str]]:
    """The rows under the header, as text, and what each heading adds, as "ft" in "Amplitude (ft)"."""
    from marigraph.formats.tables.layout import MOST_TITLE_LINES, SEPARATORS, split

    for number, line in enumerate(lines[:MOST_TITLE_LINES]):
        for separator in SEPARATORS if len(line) < 1000 else ():
            header = [cell.lower() for cell in split(line, separator)]
            keys = [re.sub(r"[(\[].*|[^a-z#]", "", cell) for cell in header]
            places = {role: [keys.index(key) for key in known if key in keys] for role, known in _HEADINGS.items()}
            if not all(places.values()):
                continue
            notes = {}
            for role, (place, *_) in places.items():
                note = re.search(r"[(\[]\s*(\w+)|(gmt|utc)", header[place])
                keys[place], notes[role] = role, (note[1] or note[2]) if note else ""
            rows = [cells for row in lines[number + 1 :] if any(cells := split(row[:1000], separator))]
            table = pd.DataFrame([(cells + [""] * len(keys))[: len(keys)] for cells in rows], columns=keys, dtype=str)
            table = table.iloc[
                :, sorted({*(place for place, *_ in places.values()), *np.flatnonzero(np.isin(keys, "ampstd"))})
            ]
            # A footnote has no numbers; a header may be repeated on each page.
            return table[(table["amplitude"] + table["phase"]).str.contains(r"\d")], notes
    raise InputError(f"It has no columns of name, amplitude and phase: {_WHAT_TO_GIVE}.")


def _published(rows: Iterable[tuple[Any, Any, Any]], convention: Convention, metres: float) -> Tide:
    table = _checked(pd.DataFrame(list(rows), columns=["name", "amplitude", "phase"]), convention)
    table["amplitude"] *= metres
    # Neither publisher's nodal factors depend on latitude.
    return Tide(table.sort_values("amplitude", ascending=False), 0.0, 0.0, convention, datum="MSL")


def _checked(table: pd.DataFrame, convention: Convention) -> pd.DataFrame:
    if table.empty:
        raise InputError("It holds no constituents: for a subordinate station, take those of its reference station.")
    table = table.set_index(pd.Index(known_names(table.pop("name"), convention), name="name"))
    if table.index.has_duplicates:
        raise InputError(f"It lists {table.index[table.index.duplicated()][0]} twice: keep the rows of one station.")
    for column, least, most in (("amplitude", 0, 1e5), ("phase", -360, 360)):
        table[column] = pd.to_numeric(table[column], errors="coerce").astype(float)
        if len(wrong := table.index[~table[column].between(least, most)]):
            raise InputError(f"The {column} of {wrong[0]} is missing or impossible: correct it.")
    table = table.drop(columns="frequency", errors="ignore")
    table.insert(0, "frequency", Waves(0, table.index, convention).frequencies)
    return table


def _metres_in(unit: str) -> float:
    from marigraph.formats import units

    if not (known := units.find("length", unit)):
        raise InputError(f"The unit {unit[:20]!r} is unknown: give m, cm, mm, ft or in.")
    return units.UNITS["length"][known][1]


def _finite(value: Any, limit: float = 1e4) -> float:
    if not abs(number := float(value)) <= limit:
        raise ValueError(value)
    return number


def _text(value: Any) -> str | None:
    return "".join(filter(str.isprintable, str(value)))[:100] if value else None
