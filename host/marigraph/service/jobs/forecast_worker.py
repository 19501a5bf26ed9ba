"""One station's fit or forecast. This runs in a worker process, which only reads the store."""

import json
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache, wraps
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from marigraph.forecast import (
    HORIZON,
    FittedTide,
    Forecast,
    Forecaster,
    TooLittleHistoryError,
    fit_neighbour_tide,
    forecaster,
    load,
    load_fitted_tide,
    open_meteo,
)
from marigraph.forecast.neighbour_choice import LEAST_SHARED_HOURS
from marigraph.forecast.neighbours import RECENT_HISTORY_H, TIDE_HISTORY_H
from marigraph.forecast.result import Side
from marigraph.service.messages import Outlook
from marigraph.service.settings.stations import StationSettings, Threshold
from marigraph.store import exports
from marigraph.store.database import FOREVER, opened
from marigraph.store.forecasts import IssuedForecast, hourly_levels, model_path
from marigraph.store.stations import UnknownStationError, find_station
from marigraph.tides import load_tide
from marigraph_core.errors import MarigraphError
from marigraph_core.units import HOURS_PER_DAY, MILLIMETRES_PER_METRE, SECONDS_PER_DAY, SECONDS_PER_HOUR

# Years take a while to fit, so the first forecast of a longer history is made from its last weeks.
LONG_HISTORY_H = 400 * HOURS_PER_DAY
PROVISIONAL_HISTORY_H = 90 * HOURS_PER_DAY
WEATHER_RETRY_DELAY_S = 600
LEAST_LEARNED_SHARE = 0.75  # of a neighbour's hours, for the tide of its own forecaster to serve
NEIGHBOUR_TIDE_LIFETIME_S = 7 * SECONDS_PER_DAY


class Candidate(NamedTuple):
    """A station that may help to forecast another."""

    station_id: int
    name: str
    latitude: float


@dataclass(frozen=True)
class ForecastRequest:
    """All that a worker needs to fit or to forecast one station. Times are Unix times by the gauge's clock."""

    folder: Path
    station_id: int
    name: str
    now: float
    issued: int
    last_hour: int  # the last that may be used
    revision: int
    model: str
    latitude: float
    longitude: float | None
    settings: StationSettings
    weather_url: str | None
    candidates: tuple[Candidate, ...] = ()  # the neighbours that a fit tries
    only_update: bool = False  # whether the saved fit need only catch up


@dataclass
class ForecastOutcome:
    """What a worker did."""

    fitted: bool = False
    provisional: bool = False
    forecast: IssuedForecast | None = None
    outlooks: dict[str, Outlook] = field(default_factory=dict)  # by threshold
    needs: Literal["update", "fit"] | None = None
    fault: str | None = None
    weather_fault: str | None = None


Work = Callable[[ForecastRequest], ForecastOutcome]


def _reports_faults(work: Work) -> Work:
    """Turn an exception into an outcome, so that one station's odd history does not cost the others their forecasts."""

    @wraps(work)
    def run(request: ForecastRequest) -> ForecastOutcome:
        try:
            return work(request)
        except TooLittleHistoryError:
            return ForecastOutcome()
        except MarigraphError as error:
            return ForecastOutcome(fault=str(error))
        except Exception as error:
            return ForecastOutcome(fault=f"The forecast failed ({error!r:.300}): please report this.")

    return run


@_reports_faults
def fit(request: ForecastRequest) -> ForecastOutcome:
    """Fit or update the station's model, and save it."""
    path = model_path(request.folder, request.name)
    history = _history(request, -FOREVER)
    provisional = not path.exists() and history["level"].count() > LONG_HISTORY_H
    if provisional:
        recent = history.dropna(subset="level").iloc[-PROVISIONAL_HISTORY_H:]
        model = _fitted("default", request, recent, {}, {})
    else:
        neighbours, tides = _candidate_histories(request) if len(history) >= LEAST_SHARED_HOURS else ({}, {})
        saved = load(path) if request.only_update else None
        if saved and saved.name == request.model:
            model = saved.update(history, neighbours=neighbours, neighbour_tides=tides)
        else:
            model = _fitted(request.model, request, history, neighbours, tides)
    path.parent.mkdir(exist_ok=True)
    model.save(path)
    return ForecastOutcome(fitted=True, provisional=provisional)


@_reports_faults
def predict(request: ForecastRequest) -> ForecastOutcome:
    """Forecast from the station's saved model."""
    try:
        model = load(model_path(request.folder, request.name))
    except (MarigraphError, OSError):
        return ForecastOutcome(needs="fit")
    history = _history(request, request.last_hour - model.memory.total_seconds())
    weather, weather_fault = _weather(request)
    neighbours = _recent_neighbour_levels(request, model.neighbours)
    forecast = model.predict(history, _timestamp(request.issued), weather, neighbours=neighbours)

    # Only the part of a forecast that is still ahead can warn of anything. One from an old import has no such part.
    now = _timestamp(request.now)
    is_current = now <= forecast.issued + pd.Timedelta(hours=HORIZON)
    thresholds = request.settings.thresholds if is_current else {}
    outlooks = {name: _outlook(forecast, threshold, now) for name, threshold in thresholds.items()}
    return ForecastOutcome(
        forecast=_for_store(request, forecast, outlooks),
        outlooks=outlooks,
        needs="update" if request.last_hour >= model.update_due.timestamp() else None,
        weather_fault=weather_fault,
    )


def _fitted(
    name: str,
    request: ForecastRequest,
    history: pd.DataFrame,
    neighbours: dict[str, pd.DataFrame],
    tides: dict[str, FittedTide],
) -> Forecaster:
    constants = load_tide(request.settings.constants) if request.settings.constants else None
    return forecaster(name, request.latitude).fit(history, constants, neighbours=neighbours, neighbour_tides=tides)


def _history(request: ForecastRequest, since: float) -> pd.DataFrame:
    with opened(request.folder) as db:
        return exports.hourly_history(db, request.station_id, since, request.last_hour + 1)


def _candidate_histories(request: ForecastRequest) -> tuple[dict[str, pd.DataFrame], dict[str, FittedTide]]:
    """Return the levels and the tide of each candidate that has enough levels."""
    histories = {}
    tides = {}
    since = request.last_hour - TIDE_HISTORY_H * SECONDS_PER_HOUR
    with opened(request.folder) as db:
        for candidate in request.candidates:
            levels = hourly_levels(db, candidate.station_id, since, request.last_hour + 1)
            if len(levels) < LEAST_SHARED_HOURS:
                continue
            # A neighbour whose tide cannot be had must not cost this station its fit.
            with suppress(MarigraphError):
                tides[candidate.name] = _candidate_tide(request, candidate, levels)
                histories[candidate.name] = levels
    return histories, tides


def _candidate_tide(request: ForecastRequest, candidate: Candidate, levels: pd.DataFrame) -> FittedTide:
    """Return the tide of the candidate's own forecaster, or fit one if that has not learned most of these levels."""
    with suppress(MarigraphError):
        return load_fitted_tide(model_path(request.folder, candidate.name), LEAST_LEARNED_SHARE * len(levels))
    cached_tides = _neighbour_tides(request.folder, request.last_hour // NEIGHBOUR_TIDE_LIFETIME_S)
    if candidate.station_id not in cached_tides:
        cached_tides[candidate.station_id] = fit_neighbour_tide(levels, candidate.latitude)
    return cached_tides[candidate.station_id]


@lru_cache(4)
def _neighbour_tides(folder: Path, period_number: int) -> dict[int, FittedTide]:
    """Each station is a candidate of several others, so its tide is kept for a while."""
    return {}


def _recent_neighbour_levels(request: ForecastRequest, names: list[str]) -> dict[str, pd.DataFrame]:
    levels = {}
    since = request.last_hour - RECENT_HISTORY_H * SECONDS_PER_HOUR
    for name in names:
        with opened(request.folder) as db, suppress(UnknownStationError):
            levels[name] = hourly_levels(db, find_station(db, name), since, request.last_hour + 1)
    return levels


def _weather(request: ForecastRequest) -> tuple[pd.DataFrame | None, str | None]:
    """Ask once an hour for each place. After a failure ask nobody for a while, since each try may take a timeout."""
    url = request.weather_url
    if not url or request.longitude is None:
        return None, None
    failures = _weather_failures(time.monotonic() // WEATHER_RETRY_DELAY_S)
    if url not in failures:
        try:
            return _cached_open_meteo(request.latitude, request.longitude, url, time.time() // SECONDS_PER_HOUR), None
        except MarigraphError as error:
            failures[url] = str(error)
    return None, failures[url]


@lru_cache(1)
def _weather_failures(period_number: float) -> dict[str, str]:
    return {}


@lru_cache(256)
def _cached_open_meteo(latitude: float, longitude: float, url: str, hour: float) -> pd.DataFrame:
    return open_meteo(latitude, longitude, url)


def _outlook(forecast: Forecast, threshold: Threshold, now: pd.Timestamp) -> Outlook:
    side: Side = "above" if threshold.sign > 0 else "below"
    crossing = forecast.first_crossing(threshold.level, side, now)
    return Outlook(
        chance=round(forecast.chance(threshold.level, side, now), 3),
        extreme=round(forecast.extreme(side, now), 3),
        time=None if crossing is None else crossing.to_pydatetime(),
    )


def _for_store(request: ForecastRequest, forecast: Forecast, outlooks: dict[str, Outlook]) -> IssuedForecast:
    message = {"v": 1, "station": request.name, **forecast.to_dict()}
    message["thresholds"] = {name: outlook.model_dump(mode="json") for name, outlook in outlooks.items()}
    highs = forecast.waters[forecast.waters["kind"] == "high"]
    millimetres = np.rint(forecast.table[["level", "lower", "upper"]] * MILLIMETRES_PER_METRE).astype(int)
    return IssuedForecast(
        hour=request.issued,
        model=forecast.model,
        millimetres={name: millimetres[name].tolist() for name in millimetres},
        high_waters=[
            (at.timestamp(), round(level, 3)) for at, level in zip(highs["time"], highs["level"], strict=True)
        ],
        message=json.dumps(message, allow_nan=False, separators=(",", ":")).encode(),
    )


def _timestamp(unix_time: float) -> pd.Timestamp:
    return pd.Timestamp(int(unix_time), unit="s", tz="UTC")
