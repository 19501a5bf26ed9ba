"""One station's fit or forecast. This runs in a worker process, which only reads the store."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache, wraps
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from marigraph.forecast import Forecast, TooLittleHistoryError, forecaster, load, open_meteo
from marigraph.service.messages import Outlook
from marigraph.service.settings.stations import StationSettings, Threshold
from marigraph.store import exports
from marigraph.store.database import FOREVER, opened
from marigraph.store.forecasts import Issued, model_path
from marigraph.tides import load_tide
from marigraph_core.errors import MarigraphError

LONG_HISTORY, QUICK_HISTORY = 400 * 24, 90 * 24  # hours


@dataclass(frozen=True)
class Job:
    folder: Path
    station: int
    name: str
    issued: int
    last_hour: int  # the last that may be used
    revision: int
    model: str
    latitude: float
    longitude: float | None
    settings: StationSettings
    weather_url: str | None
    updating: bool = False  # the saved fit need only catch up


@dataclass
class Outcome:
    fitted: bool = False
    provisional: bool = False
    forecast: Issued | None = None
    outlooks: dict[str, Outlook] = field(default_factory=dict)
    needs: Literal["update", "fit"] | None = None
    fault: str | None = None
    weather_fault: str | None = None


def _told_not_raised(work: Callable[[Job], Outcome]) -> Callable[[Job], Outcome]:
    @wraps(work)
    def run(job: Job) -> Outcome:
        try:
            return work(job)
        except TooLittleHistoryError:
            return Outcome()
        except MarigraphError as error:
            return Outcome(fault=str(error))
        except Exception as error:  # one station's odd history must not cost the others their forecasts
            return Outcome(fault=f"The forecast failed ({error!r:.300}): please report this.")

    return run


@_told_not_raised
def fit(job: Job) -> Outcome:
    path, history = model_path(job.folder, job.name), _history(job, -FOREVER)
    # Decades take a while to fit, so the first forecast is made from the last weeks.
    if provisional := not path.exists() and history["level"].count() > LONG_HISTORY:
        history = history.dropna(subset="level").iloc[-QUICK_HISTORY:]
    if job.updating and (model := load(path)).name == job.model:
        model.update(history)
    else:
        constants = load_tide(job.settings.constants) if job.settings.constants else None
        try:
            model = forecaster("default" if provisional else job.model, job.latitude).fit(history, constants)
        except TooLittleHistoryError:  # the default needs least, and serves until there is enough for the chosen one
            model = forecaster("default", job.latitude).fit(history, constants)
    path.parent.mkdir(exist_ok=True)
    model.save(path)
    return Outcome(fitted=True, provisional=provisional)


@_told_not_raised
def predict(job: Job) -> Outcome:
    try:
        model = load(model_path(job.folder, job.name))
    except (MarigraphError, OSError):
        return Outcome(needs="fit")
    history, outcome = _history(job, job.last_hour - model.memory.total_seconds()), Outcome()
    weather, outcome.weather_fault = _weather(job)
    forecast = model.predict(history, pd.Timestamp(job.issued, unit="s", tz="UTC"), weather)
    outcome.outlooks = {name: _outlook(forecast, each) for name, each in job.settings.thresholds.items()}
    message = {"v": 1, "station": job.name, **forecast.to_dict()}
    message["thresholds"] = {name: each.model_dump(mode="json") for name, each in outcome.outlooks.items()}
    highs = forecast.waters[forecast.waters["kind"] == "high"]
    outcome.forecast = Issued(
        job.issued,
        forecast.model,
        {name: np.rint(forecast.table[name] * 1000).astype(int).tolist() for name in ("level", "lower", "upper")},
        [(when.timestamp(), round(level, 3)) for when, level in zip(highs["time"], highs["level"], strict=True)],
        json.dumps(message, allow_nan=False, separators=(",", ":")).encode(),
    )
    if job.last_hour >= model.update_due.timestamp():
        outcome.needs = "update"
    return outcome


def _history(job: Job, since: float) -> pd.DataFrame:
    with opened(job.folder) as db:
        return exports.hourly_history(db, job.station, since, job.last_hour + 1)


def _weather(job: Job) -> tuple[pd.DataFrame | None, str | None]:
    """Ask once an hour for each place. After a failure ask nobody for a while, since each try may take a timeout."""
    if not job.weather_url or job.longitude is None:
        return None, None
    failures = _weather_failures(time.monotonic() // 600)
    if job.weather_url not in failures:
        try:
            return _open_meteo(job.latitude, job.longitude, job.weather_url, time.time() // 3600), None
        except MarigraphError as error:
            failures[job.weather_url] = str(error)
    return None, failures[job.weather_url]


@lru_cache(1)
def _weather_failures(ten_minutes: float) -> dict[str, str]:
    return {}


@lru_cache(256)
def _open_meteo(latitude: float, longitude: float, url: str, hour: float) -> pd.DataFrame:
    return open_meteo(latitude, longitude, url)


def _outlook(forecast: Forecast, threshold: Threshold) -> Outlook:
    # High and low waters fall between the hours.
    levels = pd.concat([forecast.table["level"], forecast.waters.set_index("time")["level"]]).sort_index()
    past = levels.index[threshold.sign * (levels - threshold.level) > 0]
    high = threshold.sign > 0
    return Outlook(
        chance=round((forecast.chance_above if high else forecast.chance_below)(threshold.level), 3),
        extreme=round(levels.max() if high else levels.min(), 3),
        time=past[0].floor("min").to_pydatetime() if len(past) else None,
    )
