"""From a file's numbers to levels and weather in our units, with missing-value codes and impossible values emptied."""

from pathlib import Path

import numpy as np

from marigraph.formats import units
from marigraph.formats.units import Floats
from marigraph.text import counted, listed
from marigraph_core.errors import InputError
from marigraph_core.units import PLAUSIBLE_WEATHER

# What loggers and agencies write for "no value". A number counts as a code only if it stands clear of every level.
_NINES = (99, 99.9, 99.99, 99.999, 99.9999, 999, 999.9, 999.99, 999.999, 9999, 9999.9, 9999.99, 99999, 999999)
_OTHER_CODES = (9.99, 9.999, 9.9999, 888, 6999, 7999, 8888, 32767, 32768, 65535)
MISSING_CODES = np.array([sign * code for code in (*_NINES, *_OTHER_CODES) for sign in (1, -1)])
CODE_CLEARANCE_M = 0.25
HIGHEST_LEVEL_M = 1e4  # fill values such as 1e37 lie beyond
WIDEST_INTERQUARTILE_RANGE_M = 20  # twice that of the greatest tides
QUANTILE_SAMPLE_SIZE = 5000


def sample_quantiles(values: Floats, shares: float | list[float] = 0.5) -> Floats:
    """Return quantiles of an even sample of the finite values, or NaN if there are none."""
    is_finite = np.isfinite(values)
    known = values if is_finite.all() else values[is_finite]
    sample = known[:: len(known) // QUANTILE_SAMPLE_SIZE + 1] if len(known) else [np.nan]
    return np.asarray(np.quantile(sample, shares))


def levels_in_metres(path: Path, values: Floats, unit: str, notes: list[str]) -> Floats:
    """Convert levels, and empty those that are codes. Raise InputError if `unit` cannot be right."""
    if unit == "mm":
        _refuse_points_for_thousands(path, values)
    metres = units.convert(values, "length", unit)
    coded_rows = _coded_rows(values, metres)
    if len(coded_rows):
        codes = listed([f"{code:g}" for code in np.unique(values[coded_rows])[:6]])
        notes.append(f"{path}: took {codes} to mean no level, in {counted(len(coded_rows), 'row')}.")
        metres = metres.copy()
        metres[coded_rows] = np.nan
    low, high = sample_quantiles(metres, [0.25, 0.75])
    if high - low > WIDEST_INTERQUARTILE_RANGE_M:
        raise InputError(
            f"The levels in {path} range over {high - low:.0f} m if their unit is {unit}: "
            "give the right one with `unit`, or any code for no value with `missing`."
        )
    return metres


def weather_in_our_units(path: Path, name: str, values: Floats, unit: str | None, notes: list[str]) -> Floats:
    """Convert the column of weather called `name`, and empty the values that cannot be true."""
    kind = units.WEATHER_KINDS[name]
    if kind and unit:
        values = units.convert(_pressure_thousands(values, unit) if kind == "pressure" else values, kind, unit)
    low, high = PLAUSIBLE_WEATHER[name]
    impossible = (values < low) | (values > high)
    if impossible.any():
        rows = counted(int(impossible.sum()), "row")
        notes.append(f"{path}: left out {name} in {rows} where it cannot be true, such as {values[impossible][0]:g}.")
        values = np.where(impossible, np.nan, values)
    return values


def _refuse_points_for_thousands(path: Path, millimetres: Floats) -> None:
    fractional = np.abs(millimetres[np.isfinite(millimetres) & (np.floor(millimetres) != millimetres)])
    if len(fractional) and 1 < fractional.min() <= fractional.max() < 20:
        raise InputError(
            f"{path} has {fractional[0]:.3f} as millimetres, where the point may mark thousands: "
            "save it with no such marks, or give the right `unit`."
        )


def _coded_rows(values: Floats, metres: Floats) -> np.ndarray:
    smallest_code = np.abs(MISSING_CODES).min()
    large = np.flatnonzero((values >= smallest_code) | (values <= -smallest_code))
    candidates = large[np.isin(values[large], MISSING_CODES) | (np.abs(metres[large]) > HIGHEST_LEVEL_M)]
    if not len(candidates):
        return candidates
    others = np.delete(metres, candidates)
    low = np.fmin.reduce(others, initial=np.inf) - CODE_CLEARANCE_M
    high = np.fmax.reduce(others, initial=-np.inf) + CODE_CLEARANCE_M
    return np.asarray(candidates[(metres[candidates] < low) | (metres[candidates] > high)])


def _pressure_thousands(values: Floats, unit: str) -> Floats:
    """Read 1.006 as 1006: its point marks thousands, or it is in bars. Beside a plain 1006 it is left as a fault."""
    size = units.UNITS["pressure"][unit].size
    low, high = (limit / size for limit in units.SEA_LEVEL_PRESSURE_HPA)
    is_thousandth = (values >= low / 1000) & (values <= high / 1000)
    has_plain_thousands = ((values >= 1000 / size) & (values <= high)).any()
    if is_thousandth.any() and not has_plain_thousands:
        return np.where(is_thousandth, np.round(1000 * values, 3), values)
    return values
