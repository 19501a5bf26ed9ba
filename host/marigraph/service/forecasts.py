"""When each station is forecast and refitted. Time is the gauge's, so a simulation may run as fast as it likes."""

import json
import logging
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from importlib.util import find_spec

from marigraph.forecast import MODELS
from marigraph.service import forecast_job
from marigraph.service.background import Worker
from marigraph.service.context import Context, Gauge
from marigraph.service.forecast_job import Job, Outcome
from marigraph.service.settings import Settings
from marigraph.service.thresholds import ThresholdWatch
from marigraph.store import forecasts
from marigraph.store.database import last_message, value
from marigraph.store.means import HOUR, REFIT_HOURS
from marigraph.tides import load_tide
from marigraph_core import topics
from marigraph_core.errors import InputError

log = logging.getLogger(__name__)

LOOK_EVERY = 1.0  # seconds

STATIONS = """
    SELECT id, revision, latitude, longitude,
        (SELECT time FROM hours WHERE station = id AND level IS NOT NULL ORDER BY time DESC LIMIT 1)
    FROM stations WHERE revision > 0
"""


@dataclass
class Lane:
    """A worker and its queue. Fits have their own, so that a long one delays no forecast."""

    worker: Worker = field(default_factory=Worker)
    waiting: dict[Gauge, Job] = field(default_factory=dict)
    running: tuple[Gauge, Job, Future[Outcome]] | None = None

    def has(self, gauge: Gauge) -> bool:
        return gauge in self.waiting or bool(self.running and self.running[0] is gauge)


class Forecasts:
    def __init__(self, context: Context, thresholds: ThresholdWatch) -> None:
        self._context, self._thresholds = context, thresholds
        self._forecasting, self._fitting = Lane(), Lane()
        self._planned: dict[Gauge, tuple[int, int]] = {}  # the hour and the revision last taken in hand
        self._fits: dict[Gauge, str] = {}  # what each fit in hand is made from
        self._looked = 0.0
        self._weather_fault: str | None = None
        _check(context.settings)

    def tend(self) -> None:
        if self._context.monotonic() - self._looked >= LOOK_EVERY:
            self._looked = self._context.monotonic()
            self._plan()
        for lane in (self._forecasting, self._fitting):
            if lane.running and lane.running[2].done():
                (gauge, job, outcome), lane.running = lane.running, None
                died = Outcome(fault="Its worker was killed, most likely for want of memory: add some to the host.")
                self._finish(gauge, job, died if outcome.exception() else outcome.result())
            if lane.waiting and not lane.running:
                gauge = next(iter(lane.waiting))
                job = lane.waiting.pop(gauge)
                lane.running = gauge, job, lane.worker.call(forecast_job.run, job)
                lane.running[2].add_done_callback(lambda _: self._context.wake.set())

    def repeat(self, gauge: Gauge) -> None:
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
                issued = int((context.clock() + gauge.ahead) // HOUR * HOUR)
                if last_hour >= issued:  # that mean reaches half an hour past the time of issue
                    revision, last_hour = revision - (last_hour - issued) // HOUR - 1, issued - HOUR
            if self._planned.get(gauge) == (issued, revision):
                continue
            settings = context.settings.station(gauge.name)
            if (latitude := latitude if settings.latitude is None else settings.latitude) is None:
                gauge.forecast_fault = f"Its latitude is not known: set stations.{gauge.name}.latitude."
                continue
            job = Job(
                context.settings.data_dir,
                station,
                gauge.name,
                issued,
                last_hour,
                settings.model or chosen.model,
                latitude,
                longitude if settings.longitude is None else settings.longitude,
                settings,
                chosen.open_meteo_url if chosen.open_meteo else None,
            )
            self._queue(gauge, job, revision)

    def _queue(self, gauge: Gauge, job: Job, revision: int) -> None:
        constants = job.settings.constants
        recipe = [job.model, job.latitude, constants and constants.exists() and constants.stat().st_mtime]
        kept = value(self._context.db, "SELECT value FROM state WHERE name = ?", f"fit/{gauge.id}")
        fitted = json.loads(kept) if kept else None
        # Each new hour adds one to the revision. Any more means that earlier history has changed.
        rewritten = fitted and revision - fitted["revision"] - max(job.last_hour - fitted["hour"], 0) // HOUR
        if not fitted or fitted["recipe"] != recipe or rewritten >= REFIT_HOURS:
            if self._fitting.running and self._fitting.running[0] is gauge:
                if fitted and self._planned[gauge][0] != job.issued:  # meanwhile, the old fit serves
                    self._planned[gauge], self._forecasting.waiting[gauge] = (job.issued, -1), job
                return
            self._fitting.waiting[gauge] = replace(job, task="fit")
        if not (self._fitting.running and self._fitting.running[0] is gauge):
            self._fits[gauge] = json.dumps({"recipe": recipe, "revision": revision, "hour": job.last_hour})
        if fitted:
            self._forecasting.waiting[gauge] = job
        self._planned[gauge] = job.issued, revision

    def _finish(self, gauge: Gauge, job: Job, outcome: Outcome) -> None:
        context, gauge.forecast_fault = self._context, outcome.fault
        context.counts["forecast_failures"] += bool(outcome.fault)
        if outcome.needs and not self._fitting.has(gauge):
            self._fitting.waiting[gauge] = replace(job, task=outcome.needs)
        if outcome.weather_fault and not self._weather_fault:
            log.warning("%s Forecasts go on without it.", outcome.weather_fault)
        self._weather_fault = outcome.weather_fault
        if not outcome.forecast:
            return
        if job.task == "fit":
            context.db.execute("REPLACE INTO state VALUES (?, ?)", (f"fit/{gauge.id}", self._fits[gauge]))
        context.counts["fits"] += job.task != "predict"
        if job.task != "predict" and gauge.forecast_hour is not None and job.issued < gauge.forecast_hour:
            self._planned[gauge] = self._planned[gauge][0], -1  # a long fit was overtaken: forecast again with it
            return
        gauge.forecast_hour = job.issued
        context.counts["forecasts"] += 1
        forecasts.keep(context.db, gauge.id, outcome.forecast)
        context.announce(gauge, topics.FORECAST, outcome.forecast.message)
        self._thresholds.foresee(gauge, outcome.outlooks)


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
