"""The daily review of each gauge's levels, for clock errors, datum shifts, drift and long faults."""

import logging
from collections.abc import Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import NamedTuple

from marigraph.service.background import Worker
from marigraph.service.context import Context, GaugeState
from marigraph.service.job import PeriodicJob, Problem
from marigraph.store import findings
from marigraph.store.findings import StoredFinding
from marigraph_core.units import HOURS_PER_DAY, SECONDS_PER_MINUTE

log = logging.getLogger(__name__)

LEAST_HOURS = 15 * HOURS_PER_DAY  # A review needs a cycle of springs and neaps.
LOOK_INTERVAL_S = 10 * SECONDS_PER_MINUTE  # The first look waits too, so that forecasts and backlogs come first.
TITLES = {
    "clock": "has wrong times",
    "datum": "has a datum shift",
    "drift": "has drifting levels",
    "fault": "has a period of false levels",
}


class _RunningReview(NamedTuple):
    gauge: GaugeState
    edition: int
    outcome: Future[list[StoredFinding] | None]


class DailyReview(PeriodicJob):
    """Reviews a station whenever it has gained a day of levels or a correction. Each finding is a problem."""

    period_s = 1.0

    def __init__(self, context: Context) -> None:
        self._context = context
        self._worker = Worker(__name__)
        self._due: list[tuple[int, int]] = []
        self._running: _RunningReview | None = None
        self._look_at = context.monotonic() + LOOK_INTERVAL_S

    def run(self) -> None:
        context = self._context
        if self._running:
            if not self._running.outcome.done():
                return
            self._finish(self._running)
            self._running = None
        if not self._due and context.monotonic() >= self._look_at:
            self._look_at = context.monotonic() + LOOK_INTERVAL_S
            self._due = findings.due_for_review(context.db, LEAST_HOURS)[::-1]
        while self._due and not self._running:
            station, edition = self._due.pop()
            gauge = context.by_id.get(station)
            if gauge and context.watches(gauge) and not gauge.simulated:
                latitude = context.settings.station(gauge.name).latitude
                outcome = self._worker.call(_review, context.settings.data_dir, station, latitude)
                self._running = _RunningReview(gauge, edition, outcome)
        if not self._running:
            self._worker.close()  # It would hold its memory for a day.

    def problems(self) -> Iterator[Problem]:
        for station, key, finding in findings.list_findings(self._context.db):
            gauge = self._context.by_id.get(station)
            if gauge:
                yield Problem("review", TITLES[finding.kind], finding.text, gauge, key, ends_at_once=True)

    def close(self) -> None:
        self._worker.close()

    def _finish(self, running: _RunningReview) -> None:
        found = None if running.outcome.exception() else running.outcome.result()
        if found is None:
            log.warning("The review of %s failed. It is tried again with its next day of levels.", running.gauge.name)
            self._context.counts["review_failures"] += 1
        findings.save(self._context.db, running.gauge.id, running.edition, found)


def _review(folder: Path, station: int, latitude: float | None) -> list[StoredFinding] | None:
    """This runs in the worker, so that only the worker loads the tidal fit. It returns None if the review fails."""
    from marigraph.store.station_review import run_daily_review

    try:
        return run_daily_review(folder, station, latitude)
    except Exception:
        log.exception("A review met an error.")
        return None
