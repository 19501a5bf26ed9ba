"""The job that forwards records to InfluxDB."""

from collections.abc import Callable, Iterator
from functools import partial

from marigraph.delivery.influx import InfluxClient, StationPeriod, WriteOutcome, describe_error
from marigraph.service.context import Context
from marigraph.service.job import Problem
from marigraph.service.jobs.sending import SendingJob
from marigraph.service.settings.influx import InfluxSettings
from marigraph.store.influx import REFUSED, claim_deletions
from marigraph.store.queues import INFLUX_DELETIONS, INFLUX_WRITES
from marigraph_core.config import read_secret
from marigraph_core.protocol.entries import INTERVAL_S
from marigraph_core.units import SECONDS_PER_DAY

POINTS_PER_BATCH = 5000
PERIODS_PER_BATCH = 100
BATCH_INTERVAL_S = 1.0
RETRY_REFUSED_AFTER_S = SECONDS_PER_DAY


class InfluxForwarder(SendingJob[WriteOutcome]):
    """Takes the stations in turn, so that one station's backlog does not hold up the others."""

    failure_title = "cannot write to InfluxDB"

    def __init__(self, context: Context, settings: InfluxSettings) -> None:
        token = read_secret(settings.token_file, "influx.token_file")
        read_secret(settings.ca_file, "influx.ca_file")  # The client would not miss this file until it writes.
        self._client = InfluxClient(settings.url, settings.org, settings.bucket, token, settings.ca_file)
        destination = f"{settings.url} {settings.org} {settings.bucket}"
        super().__init__(context, "influx", [INFLUX_WRITES, INFLUX_DELETIONS], destination)
        self._last_station = 0
        self._retry_refused_at = 0.0
        self._refusal: str | None = None

    def next_batch(self) -> Callable[[], WriteOutcome] | None:
        context = self.context
        now = context.monotonic()
        if now >= self._retry_refused_at:
            self._retry_refused_at = now + RETRY_REFUSED_AFTER_S
            REFUSED.move_to(context.db, INFLUX_WRITES.pending)
        batch: list[StationPeriod] = []
        points = 0
        while len(batch) < PERIODS_PER_BATCH and points < POINTS_PER_BATCH:
            station = INFLUX_WRITES.pending.next_owner(context.db, self._last_station)
            if station is None:
                break
            self._last_station = station
            period = INFLUX_WRITES.claim(context.db, station, POINTS_PER_BATCH)
            batch.append(StationPeriod(station, period, claim_deletions(context.db, station, period)))
            points += (period.until - period.since) // INTERVAL_S
        is_full = points >= POINTS_PER_BATCH or len(batch) >= PERIODS_PER_BATCH
        self.due_at = now if is_full else now + BATCH_INTERVAL_S
        return partial(self._client.send, context.settings.data_dir, batch) if batch else None

    def on_sent(self, result: WriteOutcome) -> None:
        context = self.context
        context.counts["influx_points"] += result.points
        if result.refusal:
            self._refusal = result.refusal
            context.counts["influx_refusals"] += 1
            INFLUX_WRITES.in_flight.move_to(context.db, REFUSED)
        elif not REFUSED.count(context.db):
            self._refusal = None

    def describe_failure(self, error: BaseException) -> str:
        return f"InfluxDB did not take a write ({describe_error(error)}): check the [influx] table and the server."

    def problems(self) -> Iterator[Problem]:
        failures = list(super().problems())
        yield from failures
        if self._refusal and not failures:
            text = f"InfluxDB refuses some points ({self._refusal}). The rest go on, and these are tried daily."
            yield Problem("influx", self.failure_title, text)
