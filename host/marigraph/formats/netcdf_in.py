"""Reading one station's series from CF NetCDF, ours or another's."""

from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
import pandas as pd

from marigraph.formats import times, units, values
from marigraph.formats.headings import OWN_COUNTS, OWN_NUMBERS, heading
from marigraph.formats.hints import Hints, ask, listed, quoted
from marigraph.formats.layout import Columns
from marigraph.formats.netcdf_out import VARIABLES, VERSION
from marigraph.formats.one_file import as_table
from marigraph_core.errors import InputError
from marigraph_core.quality import Reason

MOST_ROWS = 10**8  # a small compressed file can claim any number
_BY_STANDARD_NAME = {standard: name for name, (_, _, standard) in VARIABLES.items() if standard} | {
    "air_pressure_at_mean_sea_level": "pressure",
    "aggregate_quality_flag": "flag",
}


def read_netcdf(path: Path, hints: Hints) -> pd.DataFrame:
    try:
        with netCDF4.Dataset(path) as file:
            return _read(path, file, hints)
    except (OSError, RuntimeError) as error:
        raise InputError(f"{path} is NetCDF that is damaged or cut short: fetch it again.") from error


def _read(path: Path, file: Any, hints: Hints) -> pd.DataFrame:
    version = getattr(file, "marigraph_format", 0)
    if version > VERSION:
        raise InputError(f"{path} was written by a later Marigraph: upgrade this one.")
    clocks = [each for each in file.variables.values() if " since " in str(getattr(each, "units", "")) and each.ndim]
    clock = next((each for each in clocks if each.name.lower() == "time"), clocks[0] if len(clocks) == 1 else None)
    if clock is None:
        raise InputError(f"{path} has no time variable by the CF conventions: give it as CSV.")
    if not 0 < clock.size <= MOST_ROWS:
        raise InputError(f"{path} has {clock.size:,} times: give a file with 1 to {MOST_ROWS:,}.")
    # The library reads the missing end of a classic file as zeros.
    sizes = (each.size * each.dtype.itemsize for each in file.variables.values())
    if file.disk_format == "NETCDF3" and sum(sizes) > path.stat().st_size:
        raise RuntimeError

    series = {
        name: each
        for name, each in file.variables.items()
        if each is not clock and set(clock.dimensions) <= set(each.dimensions) and np.dtype(each.dtype).kind in "fiu"
    }
    roles = {name: _role(each, bool(version)) for name, each in series.items() if each.size == clock.size}
    facts: dict[str, Any] = {"format": "NetCDF", "unused": [name for name in series if not roles.get(name)]}
    notes: list[str] = []
    columns: Columns = {}
    if not hints.weather_only:
        level = series[_level_name(path, roles, hints)]
        stated = units.find("length", str(getattr(level, "units", "")))
        if not (unit := stated or units.find("length", hints.unit or "")):
            raise ask(path, {f"the unit of {quoted(level.name)}": "--unit (m, cm, mm, ft or in)"})
        columns["level"] = values.levels(path, _numbers(level, hints), unit, notes)
        facts |= {"unit": unit, "unit_from": "file" if stated else "option"}
        facts["datum"] = getattr(file, "datum", None) or getattr(level, "datum", None)
    for name, role in roles.items():
        if role in units.WEATHER:
            kind = units.WEATHER[role][0]
            unit = kind and (units.find(kind, str(getattr(series[name], "units", ""))) or hints.weather_unit(kind))
            if unit or not kind:
                columns.setdefault(role, values.weather(path, role, _numbers(series[name], hints), unit, notes))
            else:
                notes.append(f"{path}: left out {quoted(name)}, which needs --weather-units.")
        elif role == "reason":
            codes = np.asarray(series[name][:])
            labels = pd.array([reason.label for reason in Reason], dtype="str" if pd.__version__ >= "3" else object)
            columns[role] = labels.take(np.where(np.isin(codes, list(Reason)), codes, 0))
        elif role in (*OWN_NUMBERS, *OWN_COUNTS):
            columns.setdefault(role, _numbers(series[name], hints))
    facts["bench_mark"] = getattr(file, "bench_mark", None)
    for name, each in file.variables.items():
        role = heading(0, name).role
        if role in ("latitude", "longitude") and each.size == 1:
            facts[role] = float(_numbers(each, hints)[0])
        elif role == "station" and each.dtype is str and each.size == 1:
            facts[role] = str(np.ravel(each[...])[0])
    return as_table(path, _stamps(path, clock), columns, facts, notes)


def _role(variable: Any, is_ours: bool) -> str:
    standard = str(getattr(variable, "standard_name", ""))
    role = heading(0, variable.name).role
    if is_ours:
        return role if role == variable.name else ""
    if standard.startswith("sea_surface_height"):
        return "level"
    return _BY_STANDARD_NAME.get(standard) or (role if role in ("level", *units.WEATHER) else "")


def _level_name(path: Path, roles: dict[str, str], hints: Hints) -> str:
    names = [name for name, role in roles.items() if (name == hints.column if hints.column else role == "level")]
    if len(names) == 1:
        return names[0]
    if not roles:
        raise InputError(f"{path} holds no series of a single station: give one station's levels.")
    choices = listed([quoted(name) for name in (names or list(roles))[:12]], "or")
    raise InputError(f"{path} may have its levels in {choices}: choose with --column.")


def _numbers(variable: Any, hints: Hints) -> units.Floats:
    stored = np.ma.ravel(variable[...])
    numbers: units.Floats = np.ma.filled(stored.astype(float), np.nan)
    numbers[np.isin(numbers, hints.missing)] = np.nan
    return np.round(numbers, 5) if stored.dtype == np.float32 else numbers


def _stamps(path: Path, clock: Any) -> times.Nanoseconds:
    calendar = str(getattr(clock, "calendar", "standard")).lower()
    try:
        if calendar not in ("standard", "gregorian", "proleptic_gregorian"):
            raise ValueError(calendar)
        days: Any = netCDF4.num2date([0, 86_400], "seconds since 1970-01-01", calendar)
        epoch, next_day = np.asarray(netCDF4.date2num(days, clock.units, calendar), float)
    except ValueError:
        raise InputError(f"{path} counts time in {quoted(clock.units)}, {calendar}: give real dates.") from None
    step = 86_400 / (next_day - epoch)  # seconds
    seconds = (np.ma.filled(np.ma.ravel(clock[...]).astype(float), np.nan) - epoch) * step
    # Fractions of a day seldom fall on the second.
    microseconds = np.round(seconds) * 1e6 if step > 60 else np.round(seconds * 1e6)
    dated = np.abs(seconds) < 8.5e9
    return np.where(dated, np.where(dated, microseconds, 0).astype(np.int64) * 1000, times.NO_TIME)
