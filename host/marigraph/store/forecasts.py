"""What forecasting reads and keeps: fitted models, the forecasts that were issued, and how good those were."""

import json
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from marigraph.forecast import FittedTide, load_fitted_tide
from marigraph.store.columns import LEVEL, Column, ScaledColumns
from marigraph.store.database import Database, fetch_value, get_state, set_state
from marigraph.store.means import as_times, read_hours
from marigraph.store.stations import save_message
from marigraph_core.protocol import topics
from marigraph_core.units import MILLIMETRES_PER_METRE, SECONDS_PER_DAY, SECONDS_PER_HOUR

HIGH_WATERS = "high_waters"  # These are kept beside the message, so that a list of stations need not parse each one.
_HOURLY_LEVELS = ScaledColumns({"level_at_hour": LEVEL})


class IssuedForecast(NamedTuple):
    """A forecast, in the forms that the store keeps."""

    hour: int  # Unix time
    model: str
    millimetres: dict[str, list[int]]  # level, lower and upper, for each lead
    high_waters: list[tuple[float, float]]  # Unix time and metres
    message: bytes


class LeadScore(NamedTuple):
    """How the forecasts at one lead compared with what came. Errors are in metres."""

    lead_h: int
    forecasts: int
    rmse: float
    bias: float
    in_band: float  # the share that the 90% band held


class ForecastStation(NamedTuple):
    """A station that has hourly levels."""

    id: int
    revision: int  # the number of hours that have been written or rewritten
    latitude: float | None
    longitude: float | None
    last_hour: int  # the Unix time of its last hourly level


class FitRecord(NamedTuple):
    """What a station's saved model was fitted from."""

    key: list[object] | None  # the settings that it depends on, or None if it is only provisional
    revision: int
    last_hour: int


def model_path(folder: Path, name: str) -> Path:
    """Return where a station's fitted model is saved."""
    return folder / "models" / f"{name}.npz"


def tide(folder: Path, name: str, times: Column) -> Column | None:
    """Return a station's fitted tide at Unix times, or None until it has been fitted."""
    path = model_path(folder, name)
    return _fitted_tide(path, path.stat().st_mtime_ns).at_times(as_times(times)) if path.exists() else None


@lru_cache(256)
def _fitted_tide(path: Path, modified_ns: int) -> FittedTide:
    return load_fitted_tide(path)


def stations_with_levels(db: Database) -> list[ForecastStation]:
    """Return every station that can be forecast."""
    query = """
        SELECT id, revision, latitude, longitude,
            (SELECT time FROM hours WHERE station = id AND level IS NOT NULL ORDER BY time DESC LIMIT 1)
        FROM stations WHERE revision > 0
    """
    stations = map(ForecastStation._make, db.execute(query))
    return [station for station in stations if station.last_hour is not None]


def hourly_levels(db: Database, station: int, since: float, until: float) -> pd.DataFrame:
    """Return only the `level` of each hour from `since` until before `until`, which is all that a neighbour gives."""
    source = "FROM hours WHERE station = ? AND time >= ? AND time < ? AND level_at_hour IS NOT NULL"
    hours = _HOURLY_LEVELS.read(db, source, (station, since, until))
    return pd.DataFrame({"level": hours["level_at_hour"]}, as_times(hours["time"]))


def fit_record(db: Database, station: int) -> FitRecord | None:
    """Return what the station's model was fitted from, or None if it has never been fitted."""
    saved = get_state(db, f"fit/{station}")
    return FitRecord(*json.loads(saved)) if saved else None


def save_fit_record(db: Database, station: int, record: FitRecord) -> None:
    """Note what the station's model has just been fitted from."""
    set_state(db, f"fit/{station}", json.dumps(record))


def save_forecast(db: Database, station: int, forecast: IssuedForecast) -> None:
    """Keep a forecast for scoring, and as the station's latest."""
    arrays = (json.dumps(forecast.millimetres[name], separators=(",", ":")) for name in ("level", "lower", "upper"))
    db.execute("REPLACE INTO forecasts VALUES (?,?,?,?,?,?)", (station, forecast.hour, forecast.model, *arrays))
    save_message(db, station, topics.FORECAST, forecast.message)
    save_message(db, station, HIGH_WATERS, json.dumps(forecast.high_waters).encode())


def scores(db: Database, station: int, days: float = 30) -> list[LeadScore]:
    """Score each lead that can yet be checked, over the forecasts of the last `days` of levels."""
    last_hour = fetch_value(db, "SELECT max(time) FROM hours WHERE station = ?", station) or 0
    query = "SELECT issued, level, lower, upper FROM forecasts WHERE station = ? AND issued BETWEEN ? AND ?"
    rows = db.execute(query, (station, last_hour - days * SECONDS_PER_DAY, last_hour)).fetchall()
    if not rows:
        return []
    issued, *texts = zip(*rows, strict=True)
    level, lower, upper = (np.array(json.loads(f"[{','.join(column)}]")) / MILLIMETRES_PER_METRE for column in texts)
    leads = np.arange(1, level.shape[1] + 1)

    first_hour = min(issued)
    hours = read_hours(db, station, first_hour)
    hourly = np.full(int(last_hour - first_hour) // SECONDS_PER_HOUR + len(leads) + 1, np.nan)
    hourly[((hours["time"] - first_hour) // SECONDS_PER_HOUR).astype(int)] = hours["level_at_hour"]
    observed = hourly[(np.array(issued)[:, None] - first_hour) // SECONDS_PER_HOUR + leads]

    counts = np.isfinite(observed).sum(axis=0)
    errors = np.nan_to_num(level - observed)
    rmse = np.sqrt((errors**2).sum(axis=0) / counts.clip(1)).round(4)
    bias = (errors.sum(axis=0) / counts.clip(1)).round(4)
    in_band = (((lower <= observed) & (observed <= upper)).sum(axis=0) / counts.clip(1)).round(3)
    columns = (part[counts > 0].tolist() for part in (leads, counts, rmse, bias, in_band))
    return list(map(LeadScore._make, zip(*columns, strict=True)))
