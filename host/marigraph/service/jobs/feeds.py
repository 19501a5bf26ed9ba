"""The common part of the jobs that write files for warning centres."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from marigraph.delivery import samples
from marigraph.delivery.details import DeliveryDetails
from marigraph.service.context import Context, GaugeState
from marigraph.service.job import Problem
from marigraph.service.jobs.sending import SendingJob
from marigraph.service.settings.delivery import FeedSettings
from marigraph.store.database import opened
from marigraph.store.queues import DeliveryQueue, Period
from marigraph.store.stations import StationRow, get_station
from marigraph_core.errors import InputError, MarigraphError

RECORDS_PER_CLAIM = 50_000
STATIONS_PER_BATCH = 50


class Claim(NamedTuple):
    """A period of one station that is being written."""

    station: StationRow
    details: DeliveryDetails
    period: Period
    complete_until: float


class FeedJob(SendingJob[None]):
    """Goes through the stations once in each interval, and writes what each has gained.

    A station that has no position, or whose code is another's, is reported. Its levels wait until that is mended.
    """

    def __init__(
        self,
        context: Context,
        name: str,
        queue: DeliveryQueue,
        settings: FeedSettings,
        destination: str,
        interval_s: float,
    ) -> None:
        super().__init__(context, name, [queue], destination)
        self.folder = settings.folder
        self._queue = queue
        self._include_simulated = settings.include_simulated
        self._interval_s = interval_s
        self._waiting: list[int] = []  # The stations that have yet to have their turn in this interval.
        self._next_pass_at = 0.0
        self._owners_of_codes: dict[str, str] = {}
        self._obstacles: dict[GaugeState, str] = {}

    @abstractmethod
    def write(self, source: samples.LevelSource, claim: Claim) -> None:
        """Write the files for one claim. This runs on the job's own thread."""

    def next_batch(self) -> Callable[[], None] | None:
        now = self.context.monotonic()
        if not self._waiting:
            self._next_pass_at = now + self._interval_s
            self._waiting = self._queue.pending.owners(self.context.db)[::-1]
            self._assign_codes()
        stations = [self._waiting.pop() for _ in range(min(STATIONS_PER_BATCH, len(self._waiting)))]
        claims = [claim for claim in map(self._claim, stations) if claim]
        # A backlog goes on at once, a piece in each pass, so that live levels are never far behind it.
        if any(self._queue.pending.has_any(self.context.db, claim.station.id) for claim in claims):
            self._next_pass_at = now
        self.due_at = now if self._waiting else self._next_pass_at
        return partial(self._write_all, claims) if claims else None

    def describe_failure(self, error: BaseException) -> str:
        if isinstance(error, MarigraphError):
            return str(error)
        cause = error.strerror if isinstance(error, OSError) else repr(error)
        return f"Cannot write in {self.folder} ({cause}): check that folder's space and permissions."

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        for gauge, text in self._obstacles.items():
            yield Problem(self.name, f"is left out of the {self.name} feed", text, gauge, ends_at_once=True)

    def _assign_codes(self) -> None:
        """A code that host.toml gives comes first. Otherwise the oldest station keeps its code."""
        settings = self.context.settings
        names = [gauge.name for _, gauge in sorted(self.context.by_id.items())]
        self._owners_of_codes = {}
        for name in sorted(names, key=lambda name: settings.station(name).code is None):
            self._owners_of_codes.setdefault(settings.delivery_details(name).station_code(name), name)

    def _claim(self, station: int) -> Claim | None:
        db = self.context.db
        gauge = self.context.by_id.get(station)
        if gauge is None or not self._queue.pending.has_any(db, station):
            return None
        row = get_station(db, station)
        details = self.context.settings.delivery_details(gauge.name)
        self._obstacles.pop(gauge, None)
        obstacle = self._find_obstacle(row, details)
        if obstacle:
            self._obstacles[gauge] = obstacle
            return None
        period = self._queue.claim(db, station, RECORDS_PER_CLAIM)
        return Claim(row, details, period, samples.complete_until(db, station))

    def _find_obstacle(self, station: StationRow, details: DeliveryDetails) -> str | None:
        code = details.station_code(station.name)
        owner = self._owners_of_codes.get(code, station.name)
        if owner != station.name:
            return f"Its code {code} is also {owner}'s: give it another code under [stations.{station.name}]."
        try:
            details.position(station)
        except InputError as error:
            return str(error)
        return None

    def _write_all(self, claims: list[Claim]) -> None:
        with opened(self.context.settings.data_dir) as db:
            for claim in claims:
                self.write(samples.LevelSource(db, claim.station.id, self._include_simulated), claim)
