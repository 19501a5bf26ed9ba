"""Writing NetCDF by the CF conventions: one station's time series, with QARTOD flags."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
import pandas as pd

from marigraph_core import __version__
from marigraph_core.errors import InputError, MarigraphError
from marigraph_core.quality import Flag, Reason

VERSION = 1  # of our use of CF, kept in the attribute `marigraph_format`
HEIGHT = "water_surface_height_above_reference_datum"
# column: (long name, units, CF standard name)
VARIABLES = {
    "level": ("Sea level", "m", HEIGHT),
    "level_raw": ("Sea level before spikes were removed", "m", None),
    "level_filtered": ("Sea level less the weather's part", "m", None),
    "level_correction": ("What a list of corrections added to the level", "m", None),
    "time_correction": ("What a list of corrections added to the time", "s", None),
    "uncertainty": ("Standard uncertainty of the level", "m", None),
    "solar_radiation": ("Solar radiation", "W m-2", "surface_downwelling_shortwave_flux_in_air"),
    "range_mm": ("Range to the water, as the sensor reported it", "mm", None),
    "spread": ("Standard deviation of the ranges", "m", None),
    "alert": ("Tsunami alert, from 0 to 10 and raised above 2", "1", None),
    "run": ("Number that the gauge drew when it started", "1", None),
    "seq": ("Place in the gauge's log", "1", None),
    "missing_days": ("Days of the month with no mean", "1", None),
    "pressure": ("Air pressure", "hPa", "air_pressure"),
    "air_temperature": ("Air temperature", "degree_Celsius", "air_temperature"),
    "water_temperature": ("Water temperature", "degree_Celsius", "sea_water_temperature"),
    "housing_temperature": ("Temperature of the sensor's housing", "degree_Celsius", None),
    "humidity": ("Relative humidity", "percent", "relative_humidity"),
    "wind_speed": ("Wind speed", "m s-1", "wind_speed"),
    "wind_gust": ("Wind gust", "m s-1", "wind_speed_of_gust"),
    "wind_direction": ("Direction that the wind comes from", "degree", "wind_from_direction"),
}
FLAG_MEANINGS = "PASS NOT_EVALUATED SUSPECT FAIL MISSING"
POSITION = {"latitude": "degrees_north", "longitude": "degrees_east"}
TEXT_FACTS = ("station", "datum", "bench_mark")


def write_netcdf(chunks: Iterable[pd.DataFrame], scratch: Path, path: Path) -> int:
    """Write tables with a column `time` to `scratch`. Messages name `path`."""
    rows = 0
    stated: dict[str, Any] = {}
    try:
        with netCDF4.Dataset(scratch, "w") as file:
            for chunk in chunks:
                if "time" not in chunk or chunk["time"].dtype.kind != "M":
                    raise InputError(f"Cannot write {path}, as this table is no time series: end its name in .csv.")
                if not file.variables:
                    stated = {str(name): fact for name, fact in chunk.attrs.items()}
                    _define(file, chunk)
                for name, column in chunk.items():
                    if name in TEXT_FACTS:
                        _take_fact(path, stated, str(name), column)
                    elif len(chunk):
                        file[_variable_name(name)][rows : rows + len(chunk)] = _values(str(name), column)
                rows += len(chunk)
            _describe(file, stated)
    except RuntimeError as error:  # how the library reports a full disk
        raise MarigraphError(f"Cannot write {path} ({error}): check that its disk has room.") from error
    return rows


def _take_fact(path: Path, stated: dict[str, Any], name: str, column: "pd.Series[Any]") -> None:
    for value in column.dropna().unique():
        stated[name] = stated.get(name) or value
        if value != stated[name] and name != "bench_mark":
            raise InputError(
                f"Cannot write {path}, as its rows have more than one {name}: write CSV, or a shorter span."
            )


def _variable_name(column: object) -> str:
    return re.sub(r"^(?=[^A-Za-z])", "v", re.sub(r"\W", "_", str(column), flags=re.ASCII))


def _define(file: Any, table: pd.DataFrame) -> None:
    # CF lets only an auxiliary coordinate repeat or be missing, as a gauge's times may.
    file.createDimension("row", None)
    storage = {"compression": "zlib", "complevel": 1, "chunksizes": (min(max(len(table), 512), 65_536),)}
    storage["chunk_cache"] = 2**21  # by default each variable would keep 64 MB of what has been written
    for name, column in table.drop(columns=list(TEXT_FACTS), errors="ignore").items():
        long_name, unit, standard_name = VARIABLES.get(str(name), (str(name).replace("_", " "), None, None))
        about: dict[str, Any] = {"long_name": long_name, "units": unit, "standard_name": standard_name}
        kind: Any = "f8"
        if column.dtype.kind == "M":
            about |= {"units": "seconds since 1970-01-01 00:00:00", "calendar": "standard"}
            about |= {"standard_name": "time", "axis": "T"} if name == "time" else {}
        elif name == "flag":
            kind, about["standard_name"], about["long_name"] = (
                "i1",
                "aggregate_quality_flag",
                "QARTOD flag of the level",
            )
            about |= {"flag_values": np.array(list(Flag), "i1"), "flag_meanings": FLAG_MEANINGS}
        elif name == "reason":
            kind, about["standard_name"], about["long_name"] = "i1", "status_flag", "Why the level is not simply good"
            about["flag_values"] = np.array(list(Reason), "i1")
            about["flag_meanings"] = " ".join(reason.name.lower() for reason in Reason)
        elif (
            column.dtype.kind not in "fiub" and name not in VARIABLES and pd.api.types.infer_dtype(column) != "boolean"
        ):
            kind = str
        if name == "level":
            about["ancillary_variables"] = " ".join(each for each in ("flag", "reason") if each in table) or None
        options = {} if kind is str else storage | {"fill_value": np.nan if kind == "f8" else False}
        variable = file.createVariable(_variable_name(name), kind, ("row",), **options)
        variable.setncatts({key: value for key, value in about.items() if value is not None})


def _values(name: str, column: "pd.Series[Any]") -> Any:
    if column.dtype.kind == "M":
        return (pd.DatetimeIndex(column).to_numpy("M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")
    if name == "reason":
        codes, labels = pd.factorize(column)
        return np.array([*(Reason.labelled(str(label)) for label in labels), Reason.NONE], "i1")[codes]
    if name == "flag":
        return column.fillna(Flag.NOT_EVALUATED).to_numpy("i1")
    if column.dtype.kind in "fiub" or name in VARIABLES or pd.api.types.infer_dtype(column) == "boolean":
        return column.to_numpy(float, na_value=np.nan)
    return column.astype(object).fillna("").astype(str).to_numpy(object)


def _describe(file: Any, stated: dict[str, Any]) -> None:
    """The station's name and position, and the file's own attributes."""
    series = [variable for name, variable in file.variables.items() if name != "time"]
    station = file.createVariable("station", str)
    station[...] = np.array(str(stated.get("station") or ""), object)
    station.long_name = "Station"
    placed = [name for name in POSITION if stated.get(name) is not None and name not in file.variables]
    for name in placed:
        position = file.createVariable(name, "f8")
        position[...] = stated[name]
        position.setncatts({"standard_name": name, "long_name": name.title(), "units": POSITION[name]})
    if len(placed) == 2:  # CF's time series needs a position
        file.featureType, station.cf_role = "timeSeries", "timeseries_id"
    for variable in series:
        variable.coordinates = " ".join(["time", *placed, "station"])
    file.setncatts(
        {
            "Conventions": "CF-1.8",
            "title": f"Sea level at {stated['station']}" if stated.get("station") else "Sea level",
            "history": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ} written by Marigraph {__version__}",
            "marigraph_format": np.int32(VERSION),
        }
        | {name: str(stated[name]) for name in ("datum", "bench_mark", "comment", "corrections", "station_history") if stated.get(name)}
    )
