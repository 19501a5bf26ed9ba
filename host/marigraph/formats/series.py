"""One file's series, whatever its format, and the DataFrame that it becomes."""

import contextlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from marigraph.formats import units, values
from marigraph.formats.dates import Nanoseconds
from marigraph_core.quality import Flag

# Columns of our own files. In a text table they are read only beside a column named `level`.
OWN_NUMBERS = (
    "level_raw",
    "level_filtered",
    "level_correction",
    "time_correction",
    "uncertainty",
    "range_mm",
    "spread",
    "sound_factor",
    "housing_temperature",
    "solar_radiation",
)
OWN_INTEGERS = ("alert", "run", "seq", "echoes", "missing_days")
METADATA = ("station", "datum", "bench_mark", "latitude", "longitude")
_LARGEST_DEGREES = {"latitude": 90, "longitude": 360}
_LARGEST_EXACT_INTEGER = 2**53  # in a float


@dataclass
class FileSeries:
    """What a reader found in one file.

    Attributes:
        format: The format's name, for people.
        times: UTC, in nanoseconds since 1970.
        columns: Arrays by our names. The levels are in `unit`, any `flag` is QARTOD's, and the rest is in our units.
        unit: Of the levels.
        metadata: Any of `METADATA`. A value may be a list, of all the values that a column gave it.
        notes: What had to be put right, in sentences.
        unit_source: Whether the "file" states the unit, a column's "name" implies it, or an "option" gave it.
        sensor_height: In metres, if the levels are distances down to the water from that height.
    """

    format: str
    times: Nanoseconds
    columns: dict[str, Any]
    unit: str | None
    metadata: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    unit_source: str = "file"
    sensor_height: float | None = None


def as_table(path: Path, series: FileSeries) -> pd.DataFrame:
    """Return the series in metres, with rejected levels emptied and the metadata in `.attrs`."""
    columns = series.columns
    if "level" in columns and series.unit:
        _convert_levels(path, series, series.unit)
    if "level" in columns and "flag" in columns:
        _apply_flags(path, series)
    for name in list(columns):
        if name in units.WEATHER_KINDS and np.isnan(columns[name]).all():
            del columns[name]
        elif name in OWN_INTEGERS and (np.abs(columns[name]) < _LARGEST_EXACT_INTEGER).all():
            integers = columns[name].astype(np.int64)
            columns[name] = integers if (integers == columns[name]).all() else columns[name]
    index = pd.DatetimeIndex(series.times, dtype="datetime64[ns, UTC]", name="time", copy=False)
    table = pd.DataFrame(columns, index, copy=False)
    table.attrs.update(_stated_metadata(series.metadata) | {"format": series.format, "notes": series.notes})
    return table


def default_flags(levels: units.Floats) -> np.ndarray:
    """Return the flags of levels that nobody has checked."""
    return np.where(np.isnan(levels), Flag.MISSING, Flag.NOT_EVALUATED).astype(np.int8)


def _convert_levels(path: Path, series: FileSeries, unit: str) -> None:
    columns = series.columns
    if "flag" in columns:
        # Whatever number stands beside a flag for "missing" is a code.
        columns["level"] = np.where(columns["flag"] == Flag.MISSING, np.nan, columns["level"])
    columns["level"] = values.levels_in_metres(path, columns["level"], unit, series.notes)
    for name in {"level_raw", "level_filtered"} & set(columns):
        columns[name] = units.convert(columns[name], "length", unit)
    if series.sensor_height is not None:
        columns["level"] = np.round(series.sensor_height - columns["level"], units.LENGTH_DECIMALS)


def _apply_flags(path: Path, series: FileSeries) -> None:
    """Empty each rejected level, and keep it as `level_raw`."""
    columns = series.columns
    levels = columns["level"]
    flags = columns["flag"]
    unflagged = np.isnan(flags)
    if "reason" not in columns:
        unflagged |= np.isnan(levels) & (flags < Flag.REJECTED)
    columns["flag"] = np.where(unflagged, default_flags(levels), flags).astype(np.int8)
    rejected = (columns["flag"] == Flag.REJECTED) & ~np.isnan(levels)
    if rejected.any():
        columns.setdefault("level_raw", levels)
        columns["level"] = np.where(rejected, np.nan, levels)
        count = int(rejected.sum())
        series.notes.append(f"{path}: its own flags reject {count:,} of its levels, which are kept only as level_raw.")


def _stated_metadata(metadata: dict[str, Any]) -> dict[str, Any]:
    stated = {name: value for name, value in metadata.items() if value not in (None, "", [])}
    for name, largest in _LARGEST_DEGREES.items():
        value = stated.pop(name, None)
        with contextlib.suppress(ValueError):
            degrees = float(str(value[0] if isinstance(value, list) else value).replace(",", "."))
            if abs(degrees) <= largest:
                stated[name] = degrees
    return stated
