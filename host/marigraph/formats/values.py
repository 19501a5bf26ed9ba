"""From a file's numbers to levels and weather in our units, with codes and impossible values emptied."""

from pathlib import Path

import numpy as np

from marigraph.formats import units
from marigraph.formats.hints import listed
from marigraph.formats.layout import Columns
from marigraph.formats.units import Floats
from marigraph_core.errors import InputError
from marigraph_core.quality import Flag

# What loggers and agencies write for no value. One counts as that only if it stands clear of every other level.
_NINES = (99, 99.9, 99.99, 99.999, 99.9999, 999, 999.9, 999.99, 999.999, 9999, 9999.9, 9999.99, 99999, 999999)
_OTHERS = (9.99, 9.999, 9.9999, 888, 6999, 7999, 8888, 32767, 32768, 65535)
CODES = np.array([sign * code for code in (*_NINES, *_OTHERS) for sign in (1, -1)])
CLEAR = 0.25  # metres
HIGHEST = 1e4  # metres; fill values such as 1e37 lie beyond
WIDEST = 20  # metres between the quartiles; the greatest tides have half of that


def typical(values: Floats, shares: float | list[float] = 0.5) -> Floats:
    """Quantiles of a sample of the values that are there. NaN if none is."""
    known = values if (finite := np.isfinite(values)).all() else values[finite]
    return np.asarray(np.quantile(known[:: len(known) // 5000 + 1] if len(known) else [np.nan], shares))


def levels(path: Path, values: Floats, unit: str, notes: list[str]) -> Floats:
    if unit == "mm":
        pointed = np.abs(values[np.isfinite(values) & (np.floor(values) != values)])
        if len(pointed) and 1 < pointed.min() <= pointed.max() < 20:
            raise InputError(
                f"{path} has {pointed[0]:.3f} as millimetres, where the point may mark thousands: "
                "save it with no such marks, or give the right --unit."
            )
    metres = units.convert(values, "length", unit)
    least = CODES[CODES > 0].min()
    large = np.flatnonzero((values >= least) | (values <= -least))
    coded = large[np.isin(values[large], CODES) | (np.abs(metres[large]) > HIGHEST)]
    if len(coded):
        others = np.delete(metres, coded)
        low, high = np.fmin.reduce(others, initial=np.inf), np.fmax.reduce(others, initial=-np.inf)
        coded = coded[(metres[coded] < low - CLEAR) | (metres[coded] > high + CLEAR)]
    if len(coded):
        codes = listed([f"{code:g}" for code in np.unique(values[coded])[:6]])
        notes.append(f"{path}: took {codes} to mean no level, in {counted(len(coded), 'row')}.")
        metres = metres.copy()
        metres[coded] = np.nan
    low, high = typical(metres, [0.25, 0.75])
    if high - low > WIDEST:
        raise InputError(
            f"The levels in {path} range over {high - low:.0f} m if their unit is {unit}: "
            "give the right one with --unit, or any code for no value with --missing."
        )
    return metres


def weather(path: Path, name: str, values: Floats, unit: str | None, notes: list[str]) -> Floats:
    kind, low, high = units.WEATHER[name]
    if kind == "pressure" and unit:
        # 1.006 has a point for its thousands, or is in bars: 1006 hPa either way. Beside a plain 1006 it is a fault.
        size = units.UNITS[kind][unit][1]
        pointed = (values >= low / size / 1000) & (values <= high / size / 1000)
        if pointed.any() and not ((values >= 1000 / size) & (values <= high / size)).any():
            values = np.where(pointed, np.round(1000 * values, 3), values)
    if kind and unit:
        values = units.convert(values, kind, unit)
    impossible = (values < low) | (values > high)
    if impossible.any():
        rows = counted(int(impossible.sum()), "row")
        notes.append(f"{path}: left out {name} in {rows} where it cannot be true, such as {values[impossible][0]:g}.")
        values = np.where(impossible, np.nan, values)
    return values


def apply_flags(path: Path, columns: Columns, notes: list[str]) -> None:
    """A rejected level is emptied, and kept as `level_raw`."""
    flags = columns["flag"]
    if not (np.isin(flags, list(Flag)) | np.isnan(flags)).all():
        notes.append(f"{path}: left out the column flag, whose values are not QARTOD's.")
        del columns["flag"]
        return
    unflagged = np.where(np.isnan(columns["level"]), Flag.MISSING, Flag.NOT_EVALUATED)
    columns["flag"] = flags = np.where(np.isnan(flags), unflagged, flags).astype(np.int8)
    rejected = (flags >= Flag.REJECTED) & ~np.isnan(columns["level"])
    if rejected.any():
        columns.setdefault("level_raw", columns["level"])
        columns["level"] = np.where(rejected, np.nan, columns["level"])


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
