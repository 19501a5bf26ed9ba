"""When each station is forecast and refitted. Time is the gauge's, so a simulation may run as fast as it likes."""

import logging
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import replace
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np

from marigraph.forecast import MODELS
from marigraph.forecast.nearby import nearby_gauges
from marigraph.service.alarms.thresholds import ThresholdWatch
from marigraph.service.background import Worker
from marigraph.service.context import Context, GaugeState
from marigraph.service.job import PeriodicJob, Problem
from marigraph.service.jobs import forecast_worker
from marigraph.service.jobs.forecast_worker import Candidate, ForecastOutcome, ForecastRequest, Work
from marigraph.service.settings import Settings
from marigraph.store import forecasts
from marigraph.store.forecasts import FitRecord, ForecastStation
from marigraph.store.means import REFIT_HOURS
from marigraph.store.stations import last_message
from marigraph.tides import load_tide
from marigraph_core.errors import InputError
from marigraph_core.protocol import topics
from marigraph_core.units import SECONDS_PER_HOUR, SECONDS_PER_MINUTE

log = logging.getLogger(__name__)

PLANNING_INTERVAL_S = 1.0
# A record is older than a status, so a gauge's time can seem to step back by some seconds.
CLOCK_TOLERANCE_S = 120
WORKER_KILLED = "Its worker was killed, most likely for want of memory: add some to the host."


class _Running(NamedTuple):
    gauge: GaugeState
    request: ForecastRequest
    future: Future[ForecastOutcome]


class _WorkQueue:
    """A worker process and its queue, which holds only the newest request for each station."""

    def __init__(self, work: Work) -> None:
        self.work = work
        self.worker = Worker(forecast_worker.__name__)
        self.waiting: dict[GaugeState, ForecastRequest] = {}
        self.running: _Running | None = None

    def is_running(self, gauge: GaugeState) -> bool:
        return self.running is not None and self.running.gauge is gauge


class Forecasts(PeriodicJob):
    """Forecasts every station each hour, and fits it again when that is due."""

    def __init__(self, context: Context, thresholds: ThresholdWatch) -> None:
        _check_settings(context.settings)
        self._context = context
        self._thresholds = thresholds
        # Fits have a worker of their own, so that a long one delays no forecast.
        self._forecasting = _WorkQueue(forecast_worker.predict)
        self._fitting = _WorkQueue(forecast_worker.fit)
        self._stations: dict[GaugeState, ForecastStation] = {}
        self._planned: dict[GaugeState, tuple[int, int]] = {}  # the hour and the revision that were last queued
        self._without_latitude_since: dict[GaugeState, float] = {}
        self._planned_at = 0.0
        self._weather_fault: str | None = None

    def run(self) -> None:
        for queue, finish in ((self._forecasting, self._finish_forecast), (self._fitting, self._finish_fit)):
            if queue.running and queue.running.future.done():
                gauge, request, future = queue.running
                queue.running = None
                outcome = ForecastOutcome(fault=WORKER_KILLED) if future.exception() else future.result()
                if outcome.fault or outcome.forecast:
                    gauge.forecast_fault = outcome.fault
                self._context.counts["forecast_failures"] += bool(outcome.fault)
                finish(gauge, request, outcome)
        if self._context.monotonic() - self._planned_at >= PLANNING_INTERVAL_S:
            self._planned_at = self._context.monotonic()
            self._plan()
        for queue in (self._forecasting, self._fitting):
            if queue.waiting and not queue.running:
                self._start_next(queue)

    def problems(self) -> Iterator[Problem]:
        for gauge in self._context.gauges.values():
            if gauge.forecast_fault:
                yield Problem("no_forecast", "cannot be forecast", gauge.forecast_fault, gauge)

    def republish(self) -> None:
        for gauge in filter(self._context.serves, self._context.gauges.values()):
            message = last_message(self._context.db, gauge.id, topics.FORECAST)
            if message:
                self._context.announce(gauge, topics.FORECAST, message.encode())

    def close(self) -> None:
        self._forecasting.worker.close()
        self._fitting.worker.close()

    def _plan(self) -> None:
        """Queue each station that has reached a new hour, or whose history has changed."""
        context = self._context
        self._stations = {}
        for station in forecasts.stations_with_levels(context.db):
            gauge = context.by_id.get(station.id)
            if gauge and context.serves(gauge):
                self._stations[gauge] = station
                issued, usable = self._next_issue(gauge, station)
                if self._planned.get(gauge) != (issued, usable.revision):
                    self._plan_station(gauge, issued, usable)

    def _next_issue(self, gauge: GaugeState, station: ForecastStation) -> tuple[int, ForecastStation]:
        """Return the hour to forecast from, and the station without the hours that such a forecast may not use."""
        if gauge.ahead is None:  # With no gauge, the forecast follows on from the imported history.
            return station.last_hour, station
        now = self._context.gauge_time(gauge)
        issued = int(now // SECONDS_PER_HOUR * SECONDS_PER_HOUR)
        if gauge.forecast_hour == issued + SECONDS_PER_HOUR < now + CLOCK_TOLERANCE_S:
            issued += SECONDS_PER_HOUR
        # An hour's mean reaches half an hour past its own time, so the hour of issue cannot be used.
        if station.last_hour < issued:
            return issued, station
        last_hour = issued - SECONDS_PER_HOUR
        revision = station.revision - (station.last_hour - last_hour) // SECONDS_PER_HOUR
        return issued, station._replace(revision=revision, last_hour=last_hour)

    def _plan_station(self, gauge: GaugeState, issued: int, station: ForecastStation) -> None:
        context = self._context
        latitude, longitude = self._position(gauge)
        if latitude is None:
            waited_s = context.monotonic() - self._without_latitude_since.setdefault(gauge, context.monotonic())
            if waited_s > SECONDS_PER_MINUTE * context.settings.notify.silent_after_minutes:  # Its gauge may yet say.
                gauge.forecast_fault = f"Its latitude is not known: set stations.{gauge.name}.latitude."
            return
        self._planned[gauge] = (issued, station.revision)
        defaults = context.settings.forecast
        settings = context.settings.station(gauge.name)
        request = ForecastRequest(
            folder=context.settings.data_dir,
            station_id=station.id,
            name=gauge.name,
            now=context.gauge_time(gauge),
            issued=issued,
            last_hour=station.last_hour,
            revision=station.revision,
            model=settings.model or defaults.model,
            latitude=latitude,
            longitude=longitude,
            settings=settings,
            weather_url=defaults.open_meteo_url if defaults.open_meteo else None,
        )
        record = forecasts.fit_record(context.db, gauge.id)
        is_outdated = record is None or self._is_outdated(record, request)
        if is_outdated and not self._fitting.is_running(gauge):
            self._fitting.waiting[gauge] = request
            self._forecasting.worker.start()  # It will then be ready when the fit is.
        # Until a new fit is ready, the old one serves for each new hour.
        if record and not (is_outdated and gauge.forecast_hour == issued):
            self._forecasting.waiting[gauge] = request

    def _is_outdated(self, record: FitRecord, request: ForecastRequest) -> bool:
        # Each new hour adds one to the revision. Any more means that earlier history has changed.
        new_hours = max(request.last_hour - record.last_hour, 0) // SECONDS_PER_HOUR
        return record.key != self._fit_key(request) or request.revision - record.revision - new_hours >= REFIT_HOURS

    def _fit_key(self, request: ForecastRequest) -> list[object]:
        """Return the settings that a fit depends on."""
        constants = request.settings.constants
        constants_modified = constants.stat().st_mtime if constants and constants.exists() else None
        named = self._named_neighbours(request)
        return [request.model, request.latitude, constants_modified, *([] if named is None else [named])]

    def _named_neighbours(self, request: ForecastRequest) -> list[str] | None:
        """Return the neighbours that the settings allow, or None if the host is to choose them."""
        if request.settings.neighbours is not None:
            return list(request.settings.neighbours)
        return None if self._context.settings.forecast.neighbours else []

    def _position(self, gauge: GaugeState) -> tuple[float | None, float | None]:
        settings = self._context.settings.station(gauge.name)
        station = self._stations[gauge]
        latitude = station.latitude if settings.latitude is None else settings.latitude
        longitude = station.longitude if settings.longitude is None else settings.longitude
        return latitude, longitude

    def _candidates(self, request: ForecastRequest) -> tuple[Candidate, ...]:
        """Return the stations that a fit should try as neighbours."""
        others = [gauge for gauge in self._stations if gauge.id != request.station_id]
        named = self._named_neighbours(request)
        if named is not None:
            chosen = [gauge for gauge in others if gauge.name in named]
        elif others and request.longitude is not None:
            latitudes, longitudes = np.array([self._position(gauge) for gauge in others], float).T
            chosen = [others[at] for at in nearby_gauges(request.latitude, request.longitude, latitudes, longitudes)]
        else:
            chosen = []
        return tuple(Candidate(gauge.id, gauge.name, self._position(gauge)[0] or request.latitude) for gauge in chosen)

    def _start_next(self, queue: _WorkQueue) -> None:
        gauge = next(iter(queue.waiting))
        request = replace(queue.waiting.pop(gauge), now=self._context.gauge_time(gauge))
        if queue is self._fitting:
            request = replace(request, candidates=self._candidates(request))
        queue.running = _Running(gauge, request, queue.worker.call(queue.work, request))
        queue.running.future.add_done_callback(lambda _: self._context.wake.set())

    def _finish_fit(self, gauge: GaugeState, request: ForecastRequest, outcome: ForecastOutcome) -> None:
        self._context.counts["fits"] += outcome.fitted
        is_new_model = outcome.fitted and not request.only_update
        if is_new_model:
            key = None if outcome.provisional else self._fit_key(request)
            forecasts.save_fit_record(self._context.db, gauge.id, FitRecord(key, request.revision, request.last_hour))
        if is_new_model or self._planned.get(gauge) != (request.issued, request.revision):
            self._planned.pop(gauge, None)

    def _finish_forecast(self, gauge: GaugeState, request: ForecastRequest, outcome: ForecastOutcome) -> None:
        context = self._context
        if outcome.needs and gauge not in self._fitting.waiting and not self._fitting.is_running(gauge):
            self._fitting.waiting[gauge] = replace(request, only_update=outcome.needs == "update")
        if outcome.weather_fault and not self._weather_fault:
            log.warning("%s Forecasts go on without it.", outcome.weather_fault)
        self._weather_fault = outcome.weather_fault
        if outcome.forecast:
            gauge.forecast_hour = request.issued
            context.counts["forecasts"] += 1
            forecasts.save_forecast(context.db, gauge.id, outcome.forecast)
            context.announce(gauge, topics.FORECAST, outcome.forecast.message)
            self._thresholds.foresee(gauge, outcome.outlooks)


def _check_settings(settings: Settings) -> None:
    """Refuse a mistake now, and not an hour later in a worker."""
    models = {f"stations.{name}.model": station.model for name, station in settings.stations.items()}
    for setting, model in (models | {"forecast.model": settings.forecast.model}).items():
        if model is not None and model not in MODELS:
            raise InputError(f"{setting} cannot be {model[:40]!r}: choose from {', '.join(MODELS)}.")
        if model not in (None, "default") and not find_spec("torch"):
            raise ModuleNotFoundError(name="torch")
    for path in {station.constants for station in settings.stations.values() if station.constants}:
        load_tide(path)
