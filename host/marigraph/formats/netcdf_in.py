"""Reading one station's series from NetCDF: ours, Copernicus's, or any that follows the CF conventions."""

import re
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from marigraph.formats import dates, units, values
from marigraph.formats.agencies.copernicus import OCEANSITES_FLAGS
from marigraph.formats.netcdf_out import TEXT_ATTRIBUTES, VARIABLES, VERSION
from marigraph.formats.options import MOST_NAMES_IN_MESSAGE, UNIT_CURE, ReadOptions, choose_name, not_stated
from marigraph.formats.series import OWN_INTEGERS, OWN_NUMBERS, FileSeries
from marigraph.formats.tables.headings import parse_heading
from marigraph.text import listed, quoted
from marigraph_core.errors import InputError
from marigraph_core.quality import Flag, Reason
from marigraph_core.units import MICROSECONDS_PER_SECOND, SECONDS_PER_DAY, SECONDS_PER_MINUTE

Variable = Any  # netCDF4's

MOST_VALUES = 10**8  # in one variable; a small compressed file can claim any number
LARGEST_UNIX_TIME_S = 8.5e9  # within what nanoseconds in 64 bits can count
FLOAT32_DECIMALS = 5  # more would be binary noise
ROUND_INTERVALS_S = (3600, 900, 600, 360, 300, 60, 10)  # the clock times at which gauges record, longest first
LEAST_INTERVAL_IN_ERRORS = 3  # At twice the rounding error, any times at all would seem to be round.
_ROLES_BY_STANDARD_NAME = {variable.standard_name: name for name, variable in VARIABLES.items()} | {
    "air_pressure_at_mean_sea_level": "pressure",
    "air_pressure_at_sea_level": "pressure",
}
# The first pattern that is found in one of a variable's `flag_meanings` gives its flag.
_FLAGS_BY_MEANING = {
    r"missing": Flag.MISSING,
    r"no_?q|not_(eval|used|check)|unknown|unchecked": Flag.NOT_EVALUATED,
    r"bad|fail|wrong|reject|improbable": Flag.REJECTED,
    r"suspect|doubt|question|interpol|changed|nominal|estimate": Flag.SUSPECT,
    r"good|pass|correct": Flag.GOOD,
}


def read_netcdf(path: Path, options: ReadOptions, content: bytes | None = None) -> FileSeries:
    """Read the file, or its `content` if it had to be unpacked. Raise InputError if it holds no usable series."""
    try:
        with netCDF4.Dataset(path, memory=content) as dataset:
            size = path.stat().st_size if content is None else len(content)
            _check_whole(path, dataset, size)
            return _NetcdfReader(path, dataset, options).read()
    except (OSError, RuntimeError) as error:
        raise _damaged(path) from error


def _damaged(path: Path) -> InputError:
    return InputError(f"{path} is NetCDF that is damaged or cut short: fetch it again.")


def _check_whole(path: Path, dataset: Any, size_bytes: int) -> None:
    if getattr(dataset, "marigraph_format", 0) > VERSION:
        raise InputError(f"{path} was written by a later Marigraph: upgrade this one.")
    # The library would read the missing end of a classic file as zeros.
    variable_sizes = (variable.size * variable.dtype.itemsize for variable in dataset.variables.values())
    if dataset.disk_format == "NETCDF3" and sum(variable_sizes) > size_bytes:
        raise _damaged(path)


def _attribute(owner: Any, name: str) -> str:
    return str(getattr(owner, name, "")).strip()


class _NetcdfReader:
    def __init__(self, path: Path, dataset: Any, options: ReadOptions) -> None:
        self._path = path
        self._dataset = dataset
        self._options = options
        self._is_ours = hasattr(dataset, "marigraph_format")
        self._notes: list[str] = []
        self._time = self._time_variable()
        # For each dimension along which only a part is wanted, that part.
        self._selection: dict[str, Any] = {}
        self._station = self._select_station()
        self._series = {
            name: variable
            for name, variable in dataset.variables.items()
            if variable is not self._time
            and set(self._time.dimensions) <= set(variable.dimensions)
            and np.dtype(variable.dtype).kind in "fiu"
        }

    def read(self) -> FileSeries:
        times = self._times()
        roles = {name: self._role(variable) for name, variable in self._series.items()}
        series = FileSeries("NetCDF", times, {}, None, self._metadata(), self._notes)
        used = set()
        if not self._options.weather_only:
            level = self._series[self._level_name(roles)]
            used = self._read_level(level, series)
        for name, role in roles.items():
            if role not in ("", "level", *series.columns):
                column = self._other_column(self._series[name], role)
                if column is not None:
                    series.columns[role] = column
                    used.add(name)
        series.metadata["unused"] = [name for name in self._series if name not in used]
        return series

    def _time_variable(self) -> Variable:
        variables = self._dataset.variables.values()
        candidates = [
            variable for variable in variables if " since " in _attribute(variable, "units").lower() and variable.ndim
        ]
        candidates = [variable for variable in candidates if variable.name.lower() == "time"] or candidates
        if len(candidates) != 1:
            raise InputError(f"{self._path} has no one time variable by the CF conventions: give it as CSV.")
        if not 0 < candidates[0].size <= MOST_VALUES:
            raise InputError(f"{self._path} has {candidates[0].size:,} times: give a file with 1 to {MOST_VALUES:,}.")
        return candidates[0]

    def _select_station(self) -> str | None:
        """Return the station's name. If the file holds several, select the rows or the column of the wanted one."""
        variables = [variable for variable in self._dataset.variables.values() if self._names_stations(variable)]
        if not variables:
            return _attribute(self._dataset, "platform_name") or _attribute(self._dataset, "platform_code")
        variable = min(variables, key=lambda variable: parse_heading(0, variable.name).role != "station")
        stored = np.ma.filled(variable[...], b"") if variable.dtype is not str else np.asarray(variable[...])
        names = np.char.strip(np.ravel(netCDF4.chartostring(stored) if stored.dtype == "S1" else stored).astype(str))
        name = choose_name(self._path, "station", list(dict.fromkeys(names.tolist())), self._options.station, "station")
        if (names != name).any():
            self._selection[variable.dimensions[0]] = np.flatnonzero(names == name)
        return name

    @staticmethod
    def _names_stations(variable: Variable) -> bool:
        is_text = variable.dtype is str or variable.dtype == "S1"
        is_named = parse_heading(0, variable.name).role in ("station", "station_id")
        is_identifier = _attribute(variable, "cf_role") == "timeseries_id"
        return is_text and (is_named or is_identifier) and 0 < variable.size <= MOST_VALUES

    def _role(self, variable: Variable) -> str:
        role = parse_heading(0, variable.name).role
        if self._is_ours:
            return role if role == variable.name else ""
        standard_name = _attribute(variable, "standard_name")
        if hasattr(variable, "flag_meanings") or "status_flag" in standard_name or standard_name.startswith("tidal_"):
            return ""
        if standard_name.startswith(("sea_surface_height", "water_surface_height")):
            return "level"
        return _ROLES_BY_STANDARD_NAME.get(standard_name) or (role if role in ("level", *units.WEATHER_KINDS) else "")

    def _level_name(self, roles: dict[str, str]) -> str:
        if not roles:
            raise InputError(f"{self._path} holds no series in time: give one station's levels.")
        if self._options.column:
            names = [name for name in roles if name == self._options.column]
        else:
            names = [name for name, role in roles.items() if role == "level"]
        if len(names) != 1:
            choices = listed([quoted(name) for name in (names or list(roles))[:MOST_NAMES_IN_MESSAGE]], "or")
            raise InputError(f"{self._path} may have its levels in {choices}: choose with `column`.")
        return names[0]

    def _read_level(self, level: Variable, series: FileSeries) -> set[str]:
        """Put the levels, their unit, datum and flags in `series`. Return the names of the variables used."""
        stated_unit = units.find("length", _attribute(level, "units"))
        series.unit = stated_unit or self._options.level_unit
        series.unit_source = "file" if stated_unit else "option"
        if level.name == "level" and not hasattr(level, "units"):  # Our own name implies metres, as in a table.
            series.unit = series.unit or "m"
            series.unit_source = "name"
        if not series.unit:
            raise not_stated(self._path, {f"the unit of {quoted(level.name)}": UNIT_CURE})
        place = self._filled_place(level)
        if place is None:
            raise InputError(f"{self._path} holds several series in {quoted(level.name)}: give one station's levels.")
        series.columns["level"] = self._numbers(level)[:, place]
        datums = (_attribute(owner, name) for owner in (self._dataset, level) for name in ("datum", "sea_level_datum"))
        series.metadata["datum"] = next(filter(None, datums), None)
        flag_variables = [] if self._is_ours else self._flag_variables(level)
        flags = [self._flags(variable, place) for variable in flag_variables]
        if flags:
            series.columns["flag"] = np.max(flags, axis=0)
            time_flags = self._series.get(f"{self._time.name}_QC")
            if time_flags is not None:
                series.columns["flag"][self._flags(time_flags, 0) == Flag.REJECTED] = Flag.REJECTED
        return {level.name, *(variable.name for variable in flag_variables)}

    def _flag_variables(self, measured: Variable) -> list[Variable]:
        """Return the variables that judge `measured`. A file's aggregate flag stands for all its single tests."""
        names = [*_attribute(measured, "ancillary_variables").split(), f"{measured.name}_QC", f"{measured.name}_qc"]
        found = [self._series[name] for name in dict.fromkeys(names) if name in self._series]
        found = [variable for variable in found if variable.shape == measured.shape and self._flag_table(variable)]
        pool = found or self._series.values()
        return [each for each in pool if _attribute(each, "standard_name") == "aggregate_quality_flag"][:1] or found

    @staticmethod
    def _flag_table(variable: Variable) -> dict[int, Flag]:
        """Map a variable's codes to QARTOD's flags by their stated meanings, or else by its name."""
        meanings = _attribute(variable, "flag_meanings").lower().split()
        codes = re.findall(r"-?\d+", " ".join(map(str, np.ravel(getattr(variable, "flag_values", [])))))
        table = {}
        for code, meaning in zip(codes, meanings, strict=False):
            flags = (flag for pattern, flag in _FLAGS_BY_MEANING.items() if re.search(pattern, meaning))
            if flag := next(flags, None):
                table[int(code)] = flag
        if table:
            return table
        if _attribute(variable, "standard_name") == "aggregate_quality_flag":
            return {flag.value: flag for flag in Flag}
        return OCEANSITES_FLAGS if variable.name.upper().endswith("_QC") else {}

    def _flags(self, variable: Variable, place: int) -> NDArray[np.int8]:
        codes = self._numbers(variable)[:, place]
        flags = np.full(len(codes), Flag.NOT_EVALUATED, np.int8)
        for code, flag in self._flag_table(variable).items():
            flags[codes == code] = flag
        return flags

    def _other_column(self, variable: Variable, role: str) -> Any:
        place = self._filled_place(variable)
        if place is None:
            return None
        numbers = self._numbers(variable)[:, place]
        if role in units.WEATHER_KINDS:
            for flag_variable in [] if self._is_ours else self._flag_variables(variable):
                numbers[self._flags(flag_variable, place) == Flag.REJECTED] = np.nan
            return self._weather(variable, role, numbers)
        if role == "reason":
            labels = pd.Series([reason.label for reason in Reason]).array
            return labels.take(np.where(np.isin(numbers, list(Reason)), numbers, Reason.NONE).astype(int))
        if role == "flag":
            return np.where(np.isin(numbers, list(Flag)), numbers, np.nan)
        return numbers if role in (*OWN_NUMBERS, *OWN_INTEGERS) else None

    def _weather(self, variable: Variable, name: str, numbers: units.Floats) -> units.Floats | None:
        kind = units.WEATHER_KINDS[name]
        unit = (units.find(kind, _attribute(variable, "units")) or self._options.weather_unit(kind)) if kind else None
        if kind and not unit:
            argument = self._options.units_argument
            self._notes.append(f"{self._path}: left out {quoted(variable.name)}, which needs `{argument}`.")
            return None
        return values.weather_in_our_units(self._path, name, numbers, unit, self._notes)

    def _metadata(self) -> dict[str, Any]:
        metadata = {name: getattr(self._dataset, name, None) for name in TEXT_ATTRIBUTES if self._is_ours}
        metadata |= {"station": self._station, "bench_mark": _attribute(self._dataset, "bench_mark")}
        for name, variable in self._dataset.variables.items():
            role = parse_heading(0, name).role
            if role in ("latitude", "longitude") and np.dtype(variable.dtype).kind in "fiu":
                degrees = self._selected(variable).ravel()
                if len(degrees) and np.ptp(degrees) < 1:  # not a grid
                    metadata[role] = float(degrees[0])
        return metadata

    def _selected(self, variable: Variable) -> units.Floats:
        """Return the chosen station's part of a variable, with NaN for no value."""
        if variable.size > MOST_VALUES:
            raise InputError(f"{self._path} has over {MOST_VALUES:,} values in {quoted(variable.name)}: give a part.")
        stored = np.ma.asarray(variable[...])
        for axis, dimension in enumerate(variable.dimensions):
            if dimension in self._selection:
                stored = stored.take(self._selection[dimension], axis)
        numbers: units.Floats = np.ma.filled(stored.astype(float), np.nan)
        return np.round(numbers, FLOAT32_DECIMALS) if stored.dtype == np.float32 else numbers

    def _numbers(self, variable: Variable) -> units.Floats:
        """Return a row for each time, and a column for each depth or other place."""
        time_axes = [variable.dimensions.index(dimension) for dimension in self._time.dimensions]
        numbers = np.moveaxis(self._selected(variable), time_axes, range(len(time_axes)))
        numbers = numbers.reshape(int(np.prod(numbers.shape[: len(time_axes)])), -1)
        numbers[np.isin(numbers, self._options.missing)] = np.nan
        return numbers

    def _filled_place(self, variable: Variable) -> int | None:
        """Return the one column of `_numbers` that has values, if any. Copernicus gives each sensor a depth."""
        if variable.size == self._time.size:
            return 0
        filled = np.flatnonzero(np.isfinite(self._numbers(variable)).any(axis=0))
        return int(filled[0]) if len(filled) == 1 else None

    def _times(self) -> dates.Nanoseconds:
        time_units = _attribute(self._time, "units")
        calendar = _attribute(self._time, "calendar").lower() or "standard"
        # xarray counts irregular times in nanoseconds, which the library does not know.
        library_units, is_in_nanoseconds = re.subn(r"^nanoseconds", "microseconds", time_units)
        try:
            if calendar not in ("standard", "gregorian", "proleptic_gregorian"):
                raise ValueError(calendar)
            two_days: Any = netCDF4.num2date([0, SECONDS_PER_DAY], "seconds since 1970-01-01", calendar)
            epoch, day_after = np.asarray(netCDF4.date2num(two_days, library_units, calendar), float)
        except ValueError:
            raise InputError(
                f"{self._path} counts time in {quoted(time_units)}, {calendar}: give real dates."
            ) from None
        unit_s = SECONDS_PER_DAY / (day_after - epoch)
        counts = self._selected(self._time).ravel() / (1000 if is_in_nanoseconds else 1)
        seconds = (counts - epoch) * unit_s
        if unit_s > SECONDS_PER_MINUTE:  # fractions of a day seldom fall exactly on the second
            seconds = np.round(seconds)
        if self._time.dtype == np.float32:
            largest = np.float32(np.abs(counts[np.isfinite(counts)]).max(initial=0))
            seconds = self._restored(seconds, error_s=float(np.spacing(largest)) / 2 * unit_s)
        is_dated = np.abs(seconds) < LARGEST_UNIX_TIME_S
        microseconds = np.round(np.where(is_dated, seconds, 0) * MICROSECONDS_PER_SECOND).astype(np.int64)
        return np.where(is_dated, microseconds * 1000, dates.NO_TIME)

    def _restored(self, seconds: units.Floats, error_s: float) -> units.Floats:
        """Undo the rounding of times to 32 bits, if all of them lie within its error of round clock times."""
        if error_s < 1:
            return seconds
        for interval_s in ROUND_INTERVALS_S:
            rounded = np.round(seconds / interval_s) * interval_s
            all_are_near = not (np.abs(rounded - seconds) > error_s + 1).any()  # They were rounded to the second too.
            if all_are_near and interval_s >= LEAST_INTERVAL_IN_ERRORS * error_s:
                return rounded
        self._notes.append(f"{self._path}: its times are stored in only 32 bits, and may be up to {error_s:.0f} s out.")
        return seconds
