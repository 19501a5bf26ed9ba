"""Forwarding to InfluxDB. A period stays marked in the store until InfluxDB has said that it holds it."""

import logging
from collections.abc import Iterator
from concurrent.futures import Future
from pathlib import Path

import numpy as np

from marigraph.service.background import in_thread
from marigraph.service.context import Context
from marigraph.service.job import PeriodicJob, Problem
from marigraph.service.settings.influx import InfluxSettings
from marigraph.store import records
from marigraph.store.columns import WEATHER, Table
from marigraph.store.database import FOREVER, Database, opened, value
from marigraph.store.ranges import REFUSED, SENDING, UNSENT, Ranges, take_period
from marigraph_core.config import read_secret
from marigraph_core.protocol.entries import INTERVAL
from marigraph_core.quality import Flag, Reason

log = logging.getLogger(__name__)

MEASUREMENT = "sea_level"
FLOATS = ("level", "level_raw", "level_filtered", "range_mm", "departure", *WEATHER)
INTEGERS = ("flag", "alert", "run", "seq")
POINTS_AT_ONCE, PERIODS_AT_ONCE = 5000, 100
PACE, LONGEST_WAIT = 1.0, 30.0  # seconds between writes, and between tries
TELL_AFTER = 300.0
RETRY_REFUSED_AFTER = 86_400.0
MOST_SPLITS = 200

Period = tuple[int, str, int, int]  # station, its name, since, until


class Forwarder(PeriodicJob):
    def __init__(self, context: Context, settings: InfluxSettings) -> None:
        self._context, self._writer = context, Writer(settings, context.settings.data_dir)
        self._sending: Future[tuple[int, str | None]] | None = None
        self._turn, self._due, self._failures, self._failing_since = 0, 0.0, 0, 0.0
        self._retry_refused = 0.0
        self._fault = self._refusal = ""
        db, target = context.db, f"{settings.url} {settings.org} {settings.bucket}"
        if value(db, "SELECT value FROM state WHERE name = 'influx'") != target:
            db.execute("REPLACE INTO state VALUES ('influx', ?)", (target,))
            for station in context.by_id:
                UNSENT.add(db, station, -FOREVER, FOREVER)
        _move(db, SENDING, UNSENT)

    def problems(self) -> Iterator[Problem]:
        if self._failures and self._context.monotonic() - self._failing_since > TELL_AFTER:
            yield Problem("influx", "cannot write to InfluxDB", f"{self._fault} The records wait in the store.")
        elif self._refusal:
            yield Problem("influx", "cannot write to InfluxDB", self._refusal)

    def queue_lengths(self) -> dict[str, int]:
        return {"influx": value(self._context.db, "SELECT count(*) FROM unsent")}

    def run(self) -> None:
        if self._sending and self._sending.done():
            self._finish(self._sending)
        if self._sending or self._context.monotonic() < self._due:
            return
        if self._context.monotonic() >= self._retry_refused:
            self._retry_refused, self._refusal = self._context.monotonic() + RETRY_REFUSED_AFTER, ""
            _move(self._context.db, REFUSED, UNSENT)
        periods, points = self._claim()
        self._due = self._context.monotonic() + (0 if points >= POINTS_AT_ONCE else PACE)
        if periods:
            self._sending = in_thread(self._writer.send, periods)
            self._sending.add_done_callback(lambda _: self._context.wake.set())

    def _claim(self) -> tuple[list[Period], int]:
        """Take the stations in turn, so that one's backlog does not hold up the others."""
        db, points = self._context.db, 0
        periods: list[Period] = []
        while len(periods) < PERIODS_AT_ONCE and points < POINTS_AT_ONCE:
            station = UNSENT.next_owner(db, self._turn) or UNSENT.next_owner(db, 0)
            if not station or station not in self._context.by_id:
                break
            self._turn = station
            since, until = take_period(db, UNSENT, station, POINTS_AT_ONCE)
            SENDING.add(db, station, since, until - 1)
            periods.append((station, self._context.by_id[station].name, since, until))
            points += (until - since) // INTERVAL
        return periods, points

    def _finish(self, outcome: Future[tuple[int, str | None]]) -> None:
        db, counts, self._sending = self._context.db, self._context.counts, None
        if error := outcome.exception():
            self._fault = f"InfluxDB did not take a write ({_cause(error)}): check the [influx] table and the server."
            if not self._failures:
                self._failing_since = self._context.monotonic()
                log.warning("%s", self._fault)
            self._due = self._context.monotonic() + min(PACE * 2 ** min(self._failures, 10), LONGEST_WAIT)
            self._failures += 1
            counts["influx_failures"] += 1
            _move(db, SENDING, UNSENT)
            return
        if self._failures:
            log.info("InfluxDB is taking writes again.")
        points, refusal = outcome.result()
        self._failures = 0
        counts["influx_points"] += points
        if refusal:
            self._refusal = f"InfluxDB refuses some points ({refusal}). The rest go on, and these are tried daily."
            counts["influx_refusals"] += 1
            _move(db, SENDING, REFUSED)
        db.execute("DELETE FROM sending")


class Writer:
    """Runs on its own thread, and only reads the store."""

    def __init__(self, settings: InfluxSettings, folder: Path) -> None:
        from influxdb_client.client.influxdb_client import InfluxDBClient
        from influxdb_client.client.write_api import SYNCHRONOUS

        token = read_secret(settings.token_file, "influx.token_file")
        read_secret(settings.ca_file, "influx.ca_file")  # the client would not notice until it writes
        authority = settings.ca_file and str(settings.ca_file)
        self._client = InfluxDBClient(
            settings.url.rstrip("/"), token or "", org=settings.org, timeout=20_000, ssl_ca_cert=authority
        )
        # The default API queues in memory, and loses what it holds without a word.
        self._api, self._bucket, self._folder = self._client.write_api(SYNCHRONOUS), settings.bucket, folder

    def send(self, periods: list[Period]) -> tuple[int, str | None]:
        """Return the number of points, and the reason if some were refused. Raise if all must be tried again."""
        from influxdb_client.rest import ApiException

        with opened(self._folder) as db:
            points = [line for period in periods for line in _lines(db, *period)]
        waiting, refusal, splits = [points] if points else [], None, 0
        while waiting:
            lines = waiting.pop()
            try:
                self._api.write(self._bucket, record="\n".join(lines).encode(), write_precision="ms")  # type: ignore[arg-type]
            except ApiException as error:
                if error.status not in (400, 413, 422):
                    raise
                # After a partial write the good points are in. Otherwise, close in on the bad ones.
                if len(lines) > 1 and splits < MOST_SPLITS and "partial write" not in str(error.body):
                    waiting += [lines[: len(lines) // 2], lines[len(lines) // 2 :]]
                    splits += 1
                else:
                    refusal = _cause(error)
        return len(points), refusal


def _lines(db: Database, station: int, name: str, since: int, until: int) -> list[str]:
    """A point cannot be deleted by writing, so one whose record has moved is flagged as missing."""
    table = records.read(db, station, since, until)
    query = "SELECT time FROM vacated WHERE station = ? AND time >= ? AND time < ?"
    vacated = {round(each * 1000) for (each,) in db.execute(query, (station, since, until))}
    times = np.rint(table["time"] * 1000).astype(np.int64).tolist()
    series = f"{MEASUREMENT},station={name}"  # a station's name holds nothing that needs escaping
    return [f"{series} flag={Flag.MISSING:d}i {time}" for time in vacated.difference(times)] + [
        f"{series} {''.join(fields)} {time}" for time, *fields in zip(times, *_fields(table), strict=True)
    ]


def _fields(table: Table) -> list[list[str]]:
    reasons = {float(reason): f'reason="{reason.label or ""}"' for reason in Reason}
    return [
        *([f"{name}={each}," if each == each else "" for each in table[name].tolist()] for name in FLOATS),
        *([f"{name}={each:.0f}i," if each == each else "" for each in table[name].tolist()] for name in INTEGERS),
        [reasons.get(each, reasons[0]) for each in table["reason"].tolist()],
    ]


def _move(db: Database, source: Ranges, target: Ranges) -> None:
    for row in db.execute(f"DELETE FROM {source.table} RETURNING owner, first, last").fetchall():
        target.add(db, *row)


def _cause(error: BaseException) -> str:
    body = getattr(error, "body", None)
    text = body.decode(errors="replace") if isinstance(body, bytes) else body
    status = getattr(error, "status", None)
    return " ".join(f"{status} {text or ''}".split())[:200] if status else type(error).__name__
