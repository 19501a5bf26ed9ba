"""The table that one file gives, whatever its format."""

import contextlib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from marigraph.formats import times, values
from marigraph.formats.headings import OWN_COUNTS
from marigraph.formats.layout import Columns
from marigraph.formats.units import WEATHER

LIMITS = {"latitude": 90, "longitude": 360}


def as_table(
    path: Path, stamps: times.Nanoseconds, columns: Columns, facts: dict[str, Any], notes: list[str]
) -> pd.DataFrame:
    """`columns` are in our units. A fact may be a list, of the values that a column gave it."""
    if "flag" in columns and "level" in columns:
        values.apply_flags(path, columns, notes)
    for name in list(columns):
        if name in WEATHER and np.isnan(columns[name]).all():
            del columns[name]
        elif name in OWN_COUNTS and name != "flag" and (np.abs(columns[name]) < 2**53).all():
            whole = columns[name].astype(np.int64)
            columns[name] = whole if (whole == columns[name]).all() else columns[name]
    index = pd.DatetimeIndex(stamps, dtype="datetime64[ns, UTC]", name="time", copy=False)
    table = pd.DataFrame(columns, index, copy=False)
    for name, limit in LIMITS.items():
        stated = facts.pop(name, None)
        with contextlib.suppress(TypeError, ValueError):
            degrees = float(stated[0] if isinstance(stated, list) else stated)
            facts |= {name: degrees} if abs(degrees) <= limit else {}
    table.attrs = {name: fact for name, fact in facts.items() if fact not in (None, "", [])} | {"notes": notes}
    return table
