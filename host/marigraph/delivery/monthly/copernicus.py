"""A month of minute means for Copernicus Marine, in the NetCDF layout of its tide gauges."""

import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
from numpy.typing import ArrayLike, NDArray

from marigraph.delivery.monthly.month import UNTRUE_REASONS, StationMonth
from marigraph.store.columns import Table
from marigraph.store.station_history import format_time
from marigraph_core import __version__
from marigraph_core.errors import MarigraphError
from marigraph_core.files import whole_file
from marigraph_core.quality import Flag
from marigraph_core.units import SECONDS_PER_DAY, SECONDS_PER_MINUTE

EPOCH_S = datetime(1950, 1, 1, tzinfo=UTC).timestamp()
FILL_VALUE = 9.96921e36

# Copernicus's flags. Its 2 is not QARTOD's "not evaluated", which is its 0.
NO_QC = 0
GOOD = 1
PROBABLY_GOOD = 2
POTENTIALLY_CORRECTABLE = 3
BAD = 4
NOMINAL = 7
MISSING = 9
FLAG_MEANINGS = (
    "no_qc_performed good_data probably_good_data bad_data_that_are_potentially_correctable bad_data "
    "value_changed value_below_detection nominal_value interpolated_value missing_value"
)


def file_name(data: StationMonth) -> str:
    """Return a name such as GL_TS_TG_constanta_202603.nc, for a time series from a tide gauge."""
    return f"GL_TS_TG_{data.station.name}_{data.month.year}{data.month.number:02}.nc"


def write(data: StationMonth, path: Path) -> None:
    """Write the month, whole or not at all. Each mean is stamped with its levels' mean time. No gap is filled in."""
    latitude, longitude = data.details.position(data.station)
    minutes = data.minutes
    times = minutes["time"] + np.nan_to_num(minutes["centre"])
    try:
        with whole_file(path) as scratch, netCDF4.Dataset(scratch, "w", format="NETCDF4_CLASSIC") as file:
            file.setncatts(_global_attributes(data, path.stem, latitude, longitude))
            for name, size in {"TIME": len(times), "DEPTH": 1, "LATITUDE": 1, "LONGITUDE": 1, "POSITION": 1}.items():
                file.createDimension(name, size)
            days = (times - EPOCH_S) / SECONDS_PER_DAY
            _add_coordinate(file, "TIME", days, "days since 1950-01-01T00:00:00Z", "T").calendar = "standard"
            _add_coordinate(file, "LATITUDE", [latitude], "degree_north", "Y")
            _add_coordinate(file, "LONGITUDE", [longitude], "degree_east", "X")
            _add_flags(file, "TIME_QC", ("TIME",), GOOD)
            _add_flags(file, "POSITION_QC", ("POSITION",), GOOD)
            _add_depth(file)
            _add_levels(file, data)
    except RuntimeError as error:  # This is how the library reports a full disk.
        raise MarigraphError(f"Cannot write {path} ({error}): check that its disk has room.") from error


def _global_attributes(data: StationMonth, name: str, latitude: float, longitude: float) -> dict[str, Any]:
    now = format_time(time.time())
    attributes = {
        "title": f"Sea level at {data.station.name}, {data.month}",
        "id": name,
        "platform_code": data.station.name,
        "data_type": "OceanSITES time-series data",
        "data_mode": "R",
        "cdm_data_type": "timeSeries",
        "source": "coastal structure",
        "Conventions": "CF-1.6",
        "geospatial_lat_min": f"{latitude:.5f}",
        "geospatial_lat_max": f"{latitude:.5f}",
        "geospatial_lon_min": f"{longitude:.5f}",
        "geospatial_lon_max": f"{longitude:.5f}",
        "time_coverage_start": format_time(data.minutes["time"][0]),
        "time_coverage_end": format_time(data.minutes["time"][-1]),
        "date_update": now,
        "history": f"{now} written by Marigraph {__version__}",
        "bench_mark": data.facts.get("bench_mark"),
    }
    if data.levelling:
        heights = "; ".join(f"{mark} {height:.4f} m" for mark, height in data.levelling.heights.items())
        attributes["bench_mark_heights"] = f"Above the datum, levelled {format_time(data.levelling.time)}: {heights}"
    return {key: value for key, value in attributes.items() if value}


def _add_coordinate(file: Any, name: str, values: ArrayLike, units: str, axis: str) -> Any:
    variable = file.createVariable(name, "f8", (name,))
    variable.setncatts({"long_name": name.title(), "standard_name": name.lower(), "units": units, "axis": axis})
    variable[:] = values
    return variable


def _add_flags(file: Any, name: str, dimensions: tuple[str, ...], values: ArrayLike) -> None:
    variable = file.createVariable(name, "i1", dimensions, compression="zlib", fill_value=-127)
    variable.long_name = "quality flag"
    variable.conventions = "Copernicus Marine In Situ reference table 2"
    variable.flag_values = np.arange(MISSING + 1, dtype="i1")
    variable.flag_meanings = FLAG_MEANINGS
    variable[:] = values


def _add_depth(file: Any) -> None:
    depth = file.createVariable("DEPH", "f4", ("TIME", "DEPTH"), compression="zlib", fill_value=FILL_VALUE)
    depth.setncatts({"long_name": "Depth", "standard_name": "depth", "units": "m", "positive": "down", "axis": "Z"})
    depth[:] = 0
    _add_flags(file, "DEPH_QC", ("TIME", "DEPTH"), NOMINAL)


def _add_levels(file: Any, data: StationMonth) -> None:
    level = file.createVariable("SLEV", "f4", ("TIME", "DEPTH"), compression="zlib", fill_value=FILL_VALUE)
    level.long_name = "Water surface height above a specific datum"
    level.standard_name = "water_surface_height_above_reference_datum"
    level.units = "m"
    level.ancillary_variables = "SLEV_QC"
    level.sea_level_datum = data.facts.get("datum", "unknown")
    level.time_sampling = max(1.0, np.median(data.minutes["seconds"]) / SECONDS_PER_MINUTE)
    level[:] = np.ma.masked_invalid(data.minutes["level"])[:, None]
    _add_flags(file, "SLEV_QC", ("TIME", "DEPTH"), _level_flags(data.minutes)[:, None])


def _level_flags(minutes: Table) -> NDArray[np.int8]:
    flags = np.full(len(minutes["time"]), NO_QC, np.int8)
    flags[minutes["flag"] == Flag.GOOD] = GOOD
    flags[minutes["flag"] == Flag.SUSPECT] = PROBABLY_GOOD
    flags[np.isin(minutes["reason"], UNTRUE_REASONS)] = POTENTIALLY_CORRECTABLE
    flags[np.isnan(minutes["level"])] = MISSING
    flags[minutes["flag"] == Flag.REJECTED] = BAD
    return flags
