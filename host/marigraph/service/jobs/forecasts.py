"""When each station is forecast and refitted. Time is the gauge's, so a simulation may run as fast as it likes."""

import json
import logging
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from importlib.util import find_spec

from marigraph.forecast import MODELS
from marigraph.service.alarms.thresholds import ThresholdWatch
from marigraph.service.background import Worker
from marigraph.service.context import Context, GaugeState
from marigraph.service.job import PeriodicJob, Problem
from marigraph.service.jobs import forecast_job
from marigraph.service.jobs.forecast_job import Job, Outcome
from marigraph.service.settings import Settings
from marigraph.store import forecasts
from marigraph.store.database import last_message, value
from marigraph.store.means import HOUR, REFIT_HOURS
from marigraph.tides import load_tide
from marigraph_core.errors import InputError
from marigraph_core.protocol import topics

log = logging.getLogger(__name__)

LOOK_EVERY = 1.0  # seconds
LAG = 120  # a record is older than a status, so a gauge's time can seem to step back by seconds
KILLED = "Its worker was killed, most likely for want of memory: add some to the host."

STATIONS = """
    SELECT id, revision, latitude, longitude,
        (SELECT time FROM hours WHERE station = id AND level IS NOT NULL ORDER BY time DESC LIMIT 1)
    FROM stations WHERE revision > 0
"""


@dataclass
class Lane:
    """A worker and its queue, which holds only the newest job for each station."""

    work: Callable[[Job], Outcome]
    worker: Worker = field(default_factory=lambda: Worker(forecast_job.__name__))
    waiting: dict[GaugeState, Job] = field(default_factory=dict)
    running: tuple[GaugeState, Job, Future[Outcome]] | None = None

    def is_running(self, gauge: GaugeState) -> bool:
        return bool(self.running and self.running[0] is gauge)


class Forecasts(PeriodicJob):
    def __init__(self, context: Context, thresholds: ThresholdWatch) -> None:
        self._context, self._thresholds = context, thresholds
        # Fits have a worker of their own, so that a long one delays no forecast.
        self._forecasting, self._fitting = Lane(forecast_job.predict), Lane(forecast_job.fit)
        self._planned: dict[GaugeState, tuple[int, int]] = {}  # the hour and the revision last taken in hand
        self._unplaced: dict[GaugeState, float] = {}  # since when its latitude has been wanted
        self._looked = 0.0
        self._weather_fault: str | None = None
        _check(context.settings)

    def run(self) -> None:
        for lane, finish in ((self._forecasting, self._forecast_done), (self._fitting, self._fit_done)):
            if lane.running and lane.running[2].done():
                (gauge, job, future), lane.running = lane.running, None
                outcome = Outcome(fault=KILLED) if future.exception() else future.result()
                if outcome.fault or outcome.forecast:
                    gauge.forecast_fault = outcome.fault
                self._context.counts["forecast_failures"] += bool(outcome.fault)
                finish(gauge, job, outcome)
        if self._context.monotonic() - self._looked >= LOOK_EVERY:
            self._looked = self._context.monotonic()
            self._plan()
        for lane in (self._forecasting, self._fitting):
            if lane.waiting and not lane.running:
                gauge = next(iter(lane.waiting))
                job = lane.waiting.pop(gauge)
                lane.running = gauge, job, lane.worker.call(lane.work, job)
                lane.running[2].add_done_callback(lambda _: self._context.wake.set())

    def problems(self) -> Iterator[Problem]:
        for gauge in self._context.gauges.values():
            if gauge.forecast_fault:
                yield Problem("no_forecast", "cannot be forecast", gauge.forecast_fault, gauge)

    def republish(self) -> None:
        for gauge in filter(self._context.serves, self._context.gauges.values()):
            if text := last_message(self._context.db, gauge.id, topics.FORECAST):
                self._context.announce(gauge, topics.FORECAST, text.encode())

    def close(self) -> None:
        for lane in (self._forecasting, self._fitting):
            lane.worker.close()

    def _plan(self) -> None:
        context, chosen = self._context, self._context.settings.forecast
        for station, revision, latitude, longitude, last_hour in context.db.execute(STATIONS).fetchall():
            gauge = context.by_id.get(station)
            if not gauge or last_hour is None or not context.serves(gauge):
                continue
            issued = last_hour  # with no gauge, the forecast follows on from the imported history
            if gauge.ahead is not None:
                now = context.clock() + gauge.ahead
                issued = int(now // HOUR * HOUR)
                if gauge.forecast_hour == issued + HOUR < now + LAG:
                    issued += HOUR
                if last_hour >= issued:  # that mean reaches half an hour past the time of issue
                    revision, last_hour = revision - (last_hour - issued) // HOUR - 1, issued - HOUR
            if self._planned.get(gauge) == (issued, revision):
                continue
            settings = context.settings.station(gauge.name)
            latitude = latitude if settings.latitude is None else settings.latitude
            if latitude is None:
                waited = context.monotonic() - self._unplaced.setdefault(gauge, context.monotonic())
                if waited > 60 * context.settings.notify.silent_after_minutes:  # its gauge may be about to say
                    gauge.forecast_fault = f"Its latitude is not known: set stations.{gauge.name}.latitude."
                continue
            self._planned[gauge] = issued, revision
            job = Job(
                folder=context.settings.data_dir,
                station=station,
                name=gauge.name,
                issued=issued,
                last_hour=last_hour,
                revision=revision,
                model=settings.model or chosen.model,
                latitude=latitude,
                longitude=longitude if settings.longitude is None else settings.longitude,
                settings=settings,
                weather_url=chosen.open_meteo_url if chosen.open_meteo else None,
            )
            self._queue(gauge, job)

    def _queue(self, gauge: GaugeState, job: Job) -> None:
        kept = value(self._context.db, "SELECT value FROM state WHERE name = ?", f"fit/{gauge.id}")
        recipe, revision, last_hour = json.loads(kept) if kept else (None, 0, 0)
        # Each new hour adds one to the revision. Any more means that earlier history has changed.
        rewritten = job.revision - revision - max(job.last_hour - last_hour, 0) // HOUR
        outdated = recipe != _recipe(job) or rewritten >= REFIT_HOURS
        if outdated and not self._fitting.is_running(gauge):
            self._fitting.waiting[gauge] = job
            self._forecasting.worker.start()  # to be ready when the fit is
        if kept and not (outdated and gauge.forecast_hour == job.issued):  # the old fit serves for each new hour
            self._forecasting.waiting[gauge] = job

    def _fit_done(self, gauge: GaugeState, job: Job, outcome: Outcome) -> None:
        self._context.counts["fits"] += outcome.fitted
        if outcome.fitted and not job.updating:
            made_from = json.dumps([None if outcome.provisional else _recipe(job), job.revision, job.last_hour])
            self._context.db.execute("REPLACE INTO state VALUES (?, ?)", (f"fit/{gauge.id}", made_from))
        if (outcome.fitted and not job.updating) or self._planned.get(gauge) != (job.issued, job.revision):
            self._planned.pop(gauge, None)

    def _forecast_done(self, gauge: GaugeState, job: Job, outcome: Outcome) -> None:
        context = self._context
        if outcome.needs and not (gauge in self._fitting.waiting or self._fitting.is_running(gauge)):
            self._fitting.waiting[gauge] = replace(job, updating=outcome.needs == "update")
        if outcome.weather_fault and not self._weather_fault:
            log.warning("%s Forecasts go on without it.", outcome.weather_fault)
        self._weather_fault = outcome.weather_fault
        if outcome.forecast:
            gauge.forecast_hour = job.issued
            context.counts["forecasts"] += 1
            forecasts.keep(context.db, gauge.id, outcome.forecast)
            context.announce(gauge, topics.FORECAST, outcome.forecast.message)
            self._thresholds.foresee(gauge, outcome.outlooks)


def _recipe(job: Job) -> list[object]:
    constants = job.settings.constants
    return [job.model, job.latitude, constants and constants.exists() and constants.stat().st_mtime]


def _check(settings: Settings) -> None:
    """Refuse a mistake now, and not an hour later in a worker."""
    models = {f"stations.{name}.model": each.model for name, each in settings.stations.items()}
    for setting, model in (models | {"forecast.model": settings.forecast.model}).items():
        if model is not None and model not in MODELS:
            raise InputError(f"{setting} cannot be {model[:40]!r}: choose from {', '.join(MODELS)}.")
        if model not in (None, "default") and not find_spec("torch"):
            raise ModuleNotFoundError(name="torch")
    for path in {each.constants for each in settings.stations.values() if each.constants}:
        load_tide(path)
