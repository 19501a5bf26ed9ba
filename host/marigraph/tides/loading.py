"""Reading a tide from a file: a saved fit, or published constants."""

import json
from datetime import datetime
from pathlib import Path
from typing import Any, get_args

import pandas as pd

from marigraph.text import printable
from marigraph.tides import published
from marigraph.tides.constituents import Convention
from marigraph.tides.published import WHAT_TO_GIVE, checked_constituents, checked_name, checked_number
from marigraph.tides.tide import FORMAT, VERSION, Analysis, Tide
from marigraph_core.errors import InputError

_LARGEST_FILE_BYTES = 2_000_000  # a station's constants take a hundredth of that


def load_tide(path: Path | str, *, unit: str | None = None, timezone: str | None = None) -> Tide:
    """Read a saved fit or published constants. The file's content shows which it is.

    Args:
        path: The file.
        unit: Of a table's amplitudes, if it does not state it: m, cm, mm, ft or in.
        timezone: Of a table's phases, if it does not state it. UTC gives Greenwich phases.

    Raises:
        InputError: If the file is damaged, or lacks something that the arguments do not give.
    """
    with Path(path).open("rb") as file:
        content = file.read(_LARGEST_FILE_BYTES + 1)
    try:
        return _parse(content, unit, timezone)
    except InputError as error:
        reason = str(error)
        raise InputError(f"Cannot use {path}, as {reason[0].lower()}{reason[1:]}") from None
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not whole JSON at line {error.lineno}: save or download it again.") from None
    except KeyError as error:
        raise InputError(f"{path} lacks {error}: {WHAT_TO_GIVE}.") from None
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError, OverflowError):
        raise InputError(f"{path} is damaged: {WHAT_TO_GIVE}.") from None


def _parse(content: bytes, unit: str | None, timezone: str | None) -> Tide:
    if len(content) > _LARGEST_FILE_BYTES:
        raise InputError(f"It is over 2 MB: {WHAT_TO_GIVE}.")
    text = content.decode(json.detect_encoding(content), errors="replace")
    if not text.lstrip().startswith("{"):
        return published.from_text_table(text.splitlines(), unit, timezone)
    parsed = json.loads(text)
    if parsed.get("format") == FORMAT:
        return _saved_fit(parsed)
    if "HarmonicConstituents" in parsed:
        return published.from_noaa_json(parsed, unit)
    return published.from_openwaters_json(parsed)


def _saved_fit(saved: dict[str, Any]) -> Tide:
    if saved["version"] > VERSION:
        raise InputError("It was saved by a later Marigraph: upgrade this one.")
    convention = saved["convention"]
    if convention not in get_args(Convention):
        raise ValueError(convention)
    analysis = None
    if saved["analysis"]:
        period = {end: datetime.fromisoformat(saved["analysis"][end]) for end in ("start", "end")}
        analysis = Analysis(**saved["analysis"] | period)
    return Tide(
        constituents=checked_constituents(pd.DataFrame(saved["constituents"]), convention),
        mean=checked_number(saved["mean"]),
        latitude=checked_number(saved["latitude"], limit=90),
        convention=convention,
        analysis=analysis,
        bed=None if saved["bed"] is None else checked_number(saved["bed"]),
        station=checked_name(saved["station"]),
        datum=checked_name(saved["datum"]),
        published_datums={name: checked_number(level) for name, level in saved["published_datums"].items()},
        notes=tuple(printable(note) for note in saved.get("notes", ())),
    )
