"""The forecasts that the host issued, and how they compare with what came."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

from marigraph.store.database import Database, keep_message, value
from marigraph.store.means import DAY, HOUR, read_hours
from marigraph_core.protocol import topics

HIGH_WATERS = "high_waters"  # kept beside the message, so that a list of stations need not parse each forecast


class Issued(NamedTuple):
    hour: int
    model: str
    millimetres: dict[str, list[int]]  # level, lower and upper, for each lead
    high_waters: list[tuple[float, float]]  # time and level
    message: bytes


class Score(NamedTuple):
    lead_h: int
    forecasts: int
    rmse: float
    bias: float
    in_band: float  # the share that the 90% band held


def model_path(folder: Path, name: str) -> Path:
    return folder / "models" / f"{name}.npz"


def keep(db: Database, station: int, forecast: Issued) -> None:
    arrays = (json.dumps(forecast.millimetres[name], separators=(",", ":")) for name in ("level", "lower", "upper"))
    db.execute("REPLACE INTO forecasts VALUES (?,?,?,?,?,?)", (station, forecast.hour, forecast.model, *arrays))
    keep_message(db, station, topics.FORECAST, forecast.message)
    keep_message(db, station, HIGH_WATERS, json.dumps(forecast.high_waters).encode())


def scores(db: Database, station: int, days: float = 30) -> list[Score]:
    """For each lead that can yet be checked, over the forecasts of the last `days` of levels."""
    last = value(db, "SELECT max(time) FROM hours WHERE station = ?", station) or 0
    query = "SELECT issued, level, lower, upper FROM forecasts WHERE station = ? AND issued BETWEEN ? AND ?"
    if not (rows := db.execute(query, (station, last - days * DAY, last)).fetchall()):
        return []
    issued, *texts = zip(*rows, strict=True)
    level, lower, upper = (np.array(json.loads(f"[{','.join(column)}]")) / 1000 for column in texts)
    leads = np.arange(1, level.shape[1] + 1)
    hours = read_hours(db, station, min(issued))
    came = np.full(int(last - min(issued)) // HOUR + len(leads) + 1, np.nan)
    came[((hours["time"] - min(issued)) // HOUR).astype(int)] = hours["level_at_hour"]
    observed = came[(np.array(issued)[:, None] - min(issued)) // HOUR + leads]
    counts, errors = (~np.isnan(observed)).sum(axis=0), np.nan_to_num(level - observed)
    sums = np.array([errors**2, errors, (lower <= observed) & (observed <= upper)]).sum(axis=1)
    return [
        Score(lead, count, round((square / count) ** 0.5, 4), round(error / count, 4), round(held / count, 3))
        for lead, count, square, error, held in zip(leads.tolist(), counts.tolist(), *sums.tolist(), strict=True)
        if count
    ]
