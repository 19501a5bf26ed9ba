"""Keeping each station's means up to date with its records."""

from collections.abc import Callable

from marigraph.service.context import Context, GaugeState
from marigraph.service.job import PeriodicJob
from marigraph.store import means, staged_imports
from marigraph.store.queues import STALE_MEANS

REFRESHES_PER_S = 40  # Each of 2,000 live stations then has its turn within a minute.
LONGEST_CATCH_UP_S = 0.5  # Turns that were missed for longer than this are not made up.
TIME_BUDGET_S = 0.1
BACKLOG_SPAN_S = 900  # Stale means that span more than this come from a backlog, not from live records.


class MeansRefresher(PeriodicJob):
    """Takes the stations in turn. A backlog gets one piece in each round, and calls for another round at once."""

    def __init__(self, context: Context, on_refresh: Callable[[GaugeState], None]) -> None:
        self._context = context
        self._on_refresh = on_refresh
        self._refreshed_at = context.monotonic()
        self._last_station = 0

    def run(self) -> None:
        context = self._context
        started = context.monotonic()
        behind = STALE_MEANS.next_owner(context.db, self._last_station, longer_than=BACKLOG_SPAN_S)
        if behind:
            self._refresh(behind)
            context.wake.set()
        turns = int(min(started - self._refreshed_at, LONGEST_CATCH_UP_S) * REFRESHES_PER_S)
        if turns:
            self._refreshed_at = started
        for _ in range(turns):
            station = STALE_MEANS.next_owner(context.db, self._last_station)
            if not station:
                break
            self._last_station = station
            self._refresh(station)
            if context.monotonic() - started > TIME_BUDGET_S:
                break
        staged_imports.clean_up(context.db)

    def queue_lengths(self) -> dict[str, int]:
        return {"means": STALE_MEANS.count(self._context.db)}

    def _refresh(self, station: int) -> None:
        means.refresh(self._context.db, station)
        if gauge := self._context.by_id.get(station):
            self._on_refresh(gauge)
