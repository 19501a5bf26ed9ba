"""Writing NetCDF by the CF conventions: one station's time series, with QARTOD flags."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import netCDF4
import numpy as np
import pandas as pd

from marigraph_core import __version__
from marigraph_core.errors import InputError, MarigraphError
from marigraph_core.quality import Flag, Reason

VERSION = 1  # of our use of CF, kept in the attribute `marigraph_format`


class VariableAttributes(NamedTuple):
    """What CF wants to know of a column."""

    long_name: str
    units: str | None = None
    standard_name: str | None = None


VARIABLES = {
    "level": VariableAttributes("Sea level", "m", "water_surface_height_above_reference_datum"),
    "level_raw": VariableAttributes("Sea level before cleaning and corrections", "m"),
    "level_filtered": VariableAttributes("Sea level less the weather's part", "m"),
    "level_correction": VariableAttributes("What a list of corrections added to the level", "m"),
    "time_correction": VariableAttributes("What a list of corrections added to the time", "s"),
    "uncertainty": VariableAttributes("Standard uncertainty of the level", "m"),
    "range_mm": VariableAttributes("Range to the water, as the sensor reported it", "mm"),
    "spread": VariableAttributes("Standard deviation of the ranges", "m"),
    "alert": VariableAttributes("Tsunami alert, from 0 to 10 and raised above 2", "1"),
    "run": VariableAttributes("Number that the gauge drew when it started", "1"),
    "seq": VariableAttributes("Place in the gauge's log", "1"),
    "missing_days": VariableAttributes("Days of the month with no mean", "1"),
    "pressure": VariableAttributes("Air pressure", "hPa", "air_pressure"),
    "air_temperature": VariableAttributes("Air temperature", "degree_Celsius", "air_temperature"),
    "water_temperature": VariableAttributes("Water temperature", "degree_Celsius", "sea_water_temperature"),
    "housing_temperature": VariableAttributes("Temperature of the sensor's housing", "degree_Celsius"),
    "humidity": VariableAttributes("Relative humidity", "percent", "relative_humidity"),
    "wind_speed": VariableAttributes("Wind speed", "m s-1", "wind_speed"),
    "wind_gust": VariableAttributes("Wind gust", "m s-1", "wind_speed_of_gust"),
    "wind_direction": VariableAttributes("Direction that the wind comes from", "degree", "wind_from_direction"),
    "solar_radiation": VariableAttributes("Solar radiation", "W m-2", "surface_downwelling_shortwave_flux_in_air"),
}
FLAG_ATTRIBUTES = {
    "flag": {
        "long_name": "QARTOD flag of the level",
        "standard_name": "aggregate_quality_flag",
        "flag_values": np.array(list(Flag), "i1"),
        "flag_meanings": "PASS NOT_EVALUATED SUSPECT FAIL MISSING",
    },
    "reason": {
        "long_name": "Why the level is not simply good",
        "standard_name": "status_flag",
        "flag_values": np.array(list(Reason), "i1"),
        "flag_meanings": " ".join(reason.name.lower() for reason in Reason),
    },
}
POSITION_UNITS = {"latitude": "degrees_north", "longitude": "degrees_east"}
CONSTANT_COLUMNS = ("station", "datum", "bench_mark")  # these are written once, not for each row
TEXT_ATTRIBUTES = ("datum", "bench_mark", "corrections", "station_history")  # from `.attrs`, and read back
CHUNK_ROWS = range(512, 65_536 + 1)
CHUNK_CACHE_BYTES = 2**21  # by default, each variable would keep 64 MB of what has been written


def write_netcdf(chunks: Iterable[pd.DataFrame], scratch: Path, path: Path) -> int:
    """Write tables with a column `time` to `scratch`, and return the number of rows. Messages name `path`."""
    row_count = 0
    metadata: dict[str, Any] = {}
    try:
        with netCDF4.Dataset(scratch, "w") as dataset:
            for chunk in chunks:
                if "time" not in chunk or chunk["time"].dtype.kind != "M":
                    raise InputError(f"Cannot write {path}, as this table is no time series: end its name in .csv.")
                if not dataset.variables:
                    metadata = {str(name): value for name, value in chunk.attrs.items()}
                    _define_variables(dataset, chunk)
                for name, column in chunk.items():
                    if name in CONSTANT_COLUMNS:
                        _take_constant(path, metadata, str(name), column)
                    elif len(chunk):
                        dataset[_variable_name(name)][row_count : row_count + len(chunk)] = _values(str(name), column)
                row_count += len(chunk)
            _describe(dataset, metadata)
    except RuntimeError as error:  # this is how the library reports a full disk
        raise MarigraphError(f"Cannot write {path} ({error}): check that its disk has room.") from error
    return row_count


def _take_constant(path: Path, metadata: dict[str, Any], name: str, column: "pd.Series[Any]") -> None:
    for value in column.dropna().unique():
        metadata[name] = metadata.get(name) or value
        if value != metadata[name] and name != "bench_mark":
            raise InputError(
                f"Cannot write {path}, as its rows have more than one {name}: write CSV, or a shorter span."
            )


def _variable_name(column_name: object) -> str:
    """CF wants letters, digits and underscores, with a letter first."""
    return re.sub(r"^(?=[^A-Za-z])", "v", re.sub(r"\W", "_", str(column_name), flags=re.ASCII))


def _is_numeric(name: str, column: "pd.Series[Any]") -> bool:
    return column.dtype.kind in "fiub" or name in VARIABLES or pd.api.types.infer_dtype(column) == "boolean"


def _define_variables(dataset: Any, table: pd.DataFrame) -> None:
    # The dimension is not `time`, because CF lets only an auxiliary coordinate repeat or be missing.
    dataset.createDimension("row", None)
    chunk_rows = min(max(len(table), CHUNK_ROWS[0]), CHUNK_ROWS[-1])
    storage = {"compression": "zlib", "complevel": 1, "chunksizes": (chunk_rows,), "chunk_cache": CHUNK_CACHE_BYTES}
    for label, column in table.drop(columns=list(CONSTANT_COLUMNS), errors="ignore").items():
        name = str(label)
        if name in FLAG_ATTRIBUTES:
            variable = dataset.createVariable(name, "i1", ("row",), fill_value=False, **storage)
        elif column.dtype.kind == "M" or _is_numeric(name, column):
            variable = dataset.createVariable(_variable_name(name), "f8", ("row",), fill_value=np.nan, **storage)
        else:
            variable = dataset.createVariable(_variable_name(name), str, ("row",))
        variable.setncatts(_attributes(name, table))


def _attributes(name: str, table: pd.DataFrame) -> dict[str, Any]:
    if name in FLAG_ATTRIBUTES:
        return FLAG_ATTRIBUTES[name]
    attributes = VARIABLES.get(name, VariableAttributes(name.replace("_", " ")))._asdict()
    if table[name].dtype.kind == "M":
        attributes |= {"units": "seconds since 1970-01-01 00:00:00", "calendar": "standard"}
    if name == "time":
        attributes |= {"standard_name": "time", "axis": "T"}
    if name == "level":
        attributes["ancillary_variables"] = " ".join(other for other in FLAG_ATTRIBUTES if other in table)
    return {key: value for key, value in attributes.items() if value}


def _values(name: str, column: "pd.Series[Any]") -> Any:
    if column.dtype.kind == "M":
        return (pd.DatetimeIndex(column).to_numpy("M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")
    if name == "reason":
        codes, labels = pd.factorize(column)
        return np.array([*(Reason.labelled(str(label)) for label in labels), Reason.NONE], "i1")[codes]
    if name == "flag":
        return column.fillna(Flag.NOT_EVALUATED).to_numpy("i1")
    if _is_numeric(name, column):
        return column.to_numpy(float, na_value=np.nan)
    return column.astype(object).fillna("").astype(str).to_numpy(object)


def _describe(dataset: Any, metadata: dict[str, Any]) -> None:
    """Add the station's name and position, and the file's own attributes."""
    series = [variable for name, variable in dataset.variables.items() if name != "time"]
    station = dataset.createVariable("station", str)
    station[...] = np.array(str(metadata.get("station") or ""), object)
    station.long_name = "Station"
    coordinates = [name for name in POSITION_UNITS if metadata.get(name) is not None and name not in dataset.variables]
    for name in coordinates:
        variable = dataset.createVariable(name, "f8")
        variable[...] = metadata[name]
        variable.setncatts({"standard_name": name, "long_name": name.title(), "units": POSITION_UNITS[name]})
    if len(coordinates) == len(POSITION_UNITS):  # CF's time series needs a position
        dataset.featureType = "timeSeries"
        station.cf_role = "timeseries_id"
    for variable in series:
        variable.coordinates = " ".join(["time", *coordinates, "station"])
    dataset.Conventions = "CF-1.8"
    dataset.title = f"Sea level at {metadata['station']}" if metadata.get("station") else "Sea level"
    dataset.history = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ} written by Marigraph {__version__}"
    dataset.marigraph_format = np.int32(VERSION)
    dataset.setncatts({name: str(metadata[name]) for name in (*TEXT_ATTRIBUTES, "comment") if metadata.get(name)})
