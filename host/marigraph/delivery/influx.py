"""Writing records to InfluxDB, and deleting those that have been rejected, moved or removed."""

import logging
import math
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np

from marigraph.store import records
from marigraph.store.columns import LEVELS, WEATHER, Table
from marigraph.store.database import Database, opened
from marigraph.store.influx import vacated_times
from marigraph.store.queues import Period
from marigraph.store.stations import get_station
from marigraph_core.quality import Flag, Reason
from marigraph_core.units import MILLISECONDS_PER_SECOND

log = logging.getLogger(__name__)

MEASUREMENT = "sea_level"
FLOAT_FIELDS = (*LEVELS, "uncertainty", "range_mm", "departure", *WEATHER, "solar_radiation")
INTEGER_FIELDS = ("flag", "alert", "run", "seq")
TIMEOUT_MS = 20_000
MAX_SPLITS = 200
MAX_ERROR_CHARACTERS = 200

# These statuses mean that the request itself is refused, so that trying it again would not help.
_BAD_POINTS = (400, 413, 422)
_CANNOT_DELETE = (400, 401, 403, 404, 405, 422, 501)


class StationPeriod(NamedTuple):
    """A period to write, and the parts of it to delete first."""

    station: int
    period: Period
    deletions: list[Period]


class WriteOutcome(NamedTuple):
    """The number of points that were sent, and InfluxDB's reason if it refused some."""

    points: int
    refusal: str | None


class InfluxClient:
    """A connection to one bucket. It only reads the store, so it can work on any thread."""

    def __init__(self, url: str, org: str, bucket: str, token: str | None, ca_file: Path | None) -> None:
        from influxdb_client.client.influxdb_client import InfluxDBClient
        from influxdb_client.client.write_api import SYNCHRONOUS

        authority = str(ca_file) if ca_file else None
        self._client = InfluxDBClient(url.rstrip("/"), token or "", org=org, timeout=TIMEOUT_MS, ssl_ca_cert=authority)
        # The default way of writing queues points in memory, and loses them without a word.
        self._write_api = self._client.write_api(SYNCHRONOUS)
        self._bucket = bucket
        self._has_warned = False

    def send(self, folder: Path, batch: list[StationPeriod]) -> WriteOutcome:
        """Send the periods from the store in `folder`. Any exception means that all of them must be sent again."""
        lines = []
        with opened(folder) as db:
            for station, period, deletions in batch:
                name = get_station(db, station).name
                deleted = all(self._delete(name, deletion) for deletion in deletions)
                lines += _lines(db, station, name, period, with_vacated=not deleted)
        return WriteOutcome(len(lines), self._write(lines))

    def _write(self, lines: list[str]) -> str | None:
        """Return InfluxDB's reason if it refuses some of the points."""
        from influxdb_client.rest import ApiException

        waiting = [lines] if lines else []
        refusal = None
        splits = 0
        while waiting:
            part = waiting.pop()
            try:
                self._write_api.write(self._bucket, record="\n".join(part).encode(), write_precision="ms")  # type: ignore[arg-type]
            except ApiException as error:
                message = str(error.body)
                if "partial write" in message and "retention" in message:
                    continue  # The bucket's owner has chosen not to keep points that are so old.
                if error.status not in _BAD_POINTS:
                    raise
                # After a partial write the good points are in. Otherwise the batch is halved to find the bad ones.
                if len(part) > 1 and splits < MAX_SPLITS and "partial write" not in message:
                    waiting += [part[: len(part) // 2], part[len(part) // 2 :]]
                    splits += 1
                elif "retention" not in message:
                    refusal = describe_error(error)
        return refusal

    def _delete(self, station: str, period: Period) -> bool:
        """Delete the station's points in the period. Return False if this server does not allow it."""
        from influxdb_client.rest import ApiException

        first = f"{datetime.fromtimestamp(period.since, UTC):%Y-%m-%dT%H:%M:%S}Z"
        last = f"{datetime.fromtimestamp(period.until - 1, UTC):%Y-%m-%dT%H:%M:%S}.9999Z"
        for delete in (self._delete_by_predicate, self._delete_by_influxql):
            try:
                if delete(station, first, last):
                    return True
            except ApiException as error:
                if error.status not in _CANNOT_DELETE:
                    raise
        if not self._has_warned:
            self._has_warned = True
            log.warning("InfluxDB does not let this host delete rejected levels: query it with WHERE flag < 4.")
        return False

    def _delete_by_predicate(self, station: str, first: str, last: str) -> bool:
        """This is the way of version 2."""
        predicate = f'_measurement="{MEASUREMENT}" AND station="{station}"'
        self._client.delete_api().delete(first, last, predicate, self._bucket)
        return True

    def _delete_by_influxql(self, station: str, first: str, last: str) -> bool:
        """This is the way of version 1, which reports a failed statement inside an answer with status 200."""
        database = self._bucket.partition("/")[0]
        query = f"DELETE FROM {MEASUREMENT} WHERE station = '{station}' AND time >= '{first}' AND time <= '{last}'"
        answer = self._client.api_client.call_api(  # type: ignore[no-untyped-call]
            "/query",
            "POST",
            query_params=[("db", database), ("q", query)],
            response_type="object",
            _return_http_data_only=True,
        )
        results = answer.get("results") if isinstance(answer, dict) else None
        return bool(results) and not any("error" in result for result in results or ())


def describe_error(error: BaseException) -> str:
    """Return the HTTP status and the start of the server's answer, or else the name of the error."""
    status = getattr(error, "status", None)
    if not status:
        return type(error).__name__
    body = getattr(error, "body", None) or ""
    text = body.decode(errors="replace") if isinstance(body, bytes) else body
    return " ".join(f"{status} {text}".split())[:MAX_ERROR_CHARACTERS]


def _lines(db: Database, station: int, name: str, period: Period, *, with_vacated: bool) -> list[str]:
    """Return line protocol. Where a point could not be deleted after its record went, it is flagged as missing."""
    table = records.read(db, station, *period)
    times_ms = np.rint(table["time"] * MILLISECONDS_PER_SECOND).astype(np.int64).tolist()
    series = f"{MEASUREMENT},station={name}"  # A station's name holds nothing that needs escaping.
    lines = [f"{series} {''.join(fields)} {time}" for time, *fields in zip(times_ms, *_fields(table), strict=True)]
    if with_vacated:
        vacated_ms = {round(time * MILLISECONDS_PER_SECOND) for time in vacated_times(db, station, period)}
        lines += [f"{series} flag={Flag.MISSING:d}i {time}" for time in vacated_ms.difference(times_ms)]
    return lines


def _fields(table: Table) -> list[list[str]]:
    """Return the text of each field, column by column. `reason` is always there, so it comes last and has no comma."""
    columns = []
    for name in FLOAT_FIELDS:
        columns.append(["" if math.isnan(value) else f"{name}={value}," for value in table[name].tolist()])
    for name in INTEGER_FIELDS:
        columns.append(["" if math.isnan(value) else f"{name}={value:.0f}i," for value in table[name].tolist()])
    reasons = {float(reason): f'reason="{reason.label or ""}"' for reason in Reason}
    columns.append([reasons.get(code, reasons[Reason.NONE]) for code in table["reason"].tolist()])
    return columns
