"""One station's fit or forecast. This runs in a worker process, which only reads the store."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from marigraph.forecast import Forecast, Forecaster, TooLittleHistoryError, forecaster, load, open_meteo
from marigraph.service.messages import Outlook
from marigraph.service.settings import Station, Threshold
from marigraph.store import exports
from marigraph.store.database import FOREVER, opened
from marigraph.store.forecasts import Issued, model_path
from marigraph.tides import load_tide
from marigraph_core.errors import MarigraphError


@dataclass(frozen=True)
class Job:
    folder: Path
    station: int
    name: str
    issued: int
    last_hour: int  # the last that may be used
    model: str
    latitude: float
    longitude: float | None
    settings: Station
    weather_url: str | None
    task: Literal["predict", "update", "fit"] = "predict"  # the last two go on to predict


@dataclass
class Outcome:
    forecast: Issued | None = None
    outlooks: dict[str, Outlook] = field(default_factory=dict)
    needs: Literal["update", "fit"] | None = None
    fault: str | None = None
    weather_fault: str | None = None


def run(job: Job) -> Outcome:
    path = model_path(job.folder, job.station)
    try:
        model = None if job.task == "fit" else load(path)
    except (MarigraphError, OSError):
        return Outcome(needs="fit")
    try:
        since = job.last_hour - model.memory.total_seconds() if model and job.task == "predict" else -FOREVER
        with opened(job.folder) as db:
            history = exports.hourly_history(db, job.station, since, job.last_hour + 1)
        if model is None or job.task == "update":
            model = model.update(history) if model and model.name == job.model else _fit(job, history)
            path.parent.mkdir(exist_ok=True)
            model.save(path)
        return _predict(job, model, history)
    except TooLittleHistoryError:
        return Outcome()
    except MarigraphError as error:
        return Outcome(fault=str(error))
    except Exception as error:  # one station's odd history must not cost the others their forecasts
        return Outcome(fault=f"The forecast failed ({error!r:.300}): please report this.")


def _fit(job: Job, history: pd.DataFrame) -> Forecaster:
    constants = load_tide(job.settings.constants) if job.settings.constants else None
    try:
        return forecaster(job.model, job.latitude).fit(history, constants)
    except TooLittleHistoryError:
        if job.model == "default":
            raise
        return forecaster("default", job.latitude).fit(history, constants)  # until there is enough for the chosen one


def _predict(job: Job, model: Forecaster, history: pd.DataFrame) -> Outcome:
    outcome, weather, issued = Outcome(), None, pd.Timestamp(job.issued, unit="s", tz="UTC")
    if job.weather_url and job.longitude is not None:
        try:
            weather = open_meteo(job.latitude, (job.longitude + 180) % 360 - 180, job.weather_url)
        except MarigraphError as error:
            outcome.weather_fault = str(error)
    forecast = model.predict(history, issued, weather)
    outcome.outlooks = {name: _outlook(forecast, each) for name, each in job.settings.thresholds.items()}
    message = {"v": 1, "station": job.name, **forecast.to_dict()}
    message["thresholds"] = {name: each.model_dump(mode="json") for name, each in outcome.outlooks.items()}
    highs = forecast.waters[forecast.waters["kind"] == "high"]
    outcome.forecast = Issued(
        job.issued,
        forecast.model,
        {name: np.rint(forecast.table[name] * 1000).astype(int).tolist() for name in ("level", "lower", "upper")},
        [(time.timestamp(), round(level, 3)) for time, level in zip(highs["time"], highs["level"], strict=True)],
        json.dumps(message, allow_nan=False, separators=(",", ":")).encode(),
    )
    if job.task == "predict" and len(history) and history.index[-1] >= model.update_due:
        outcome.needs = "update"
    return outcome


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
