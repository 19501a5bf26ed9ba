"""The present state of many stations at once. It takes a few queries for all of them, since there may be thousands."""

import json
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from marigraph.store import corrections, datums, forecasts, time_shifts
from marigraph.store.columns import LEVEL, LEVELS, MEANS, RECORDS, Table, select_rows
from marigraph.store.database import FOREVER, Database
from marigraph.store.stations import StationRow
from marigraph_core.protocol import topics
from marigraph_core.protocol.messages import Alert, Level, Status
from marigraph_core.quality import Reason
from marigraph_core.units import SECONDS_PER_HOUR, SECONDS_PER_MINUTE

CLOCK_TOLERANCE_S = 90
TREND_WINDOW_S = 5 * SECONDS_PER_MINUTE
TREND_BASE_S = 15 * SECONDS_PER_MINUTE

IdRange = tuple[int, int]  # The ids of the first and the last station.

# A record from a clock that ran ahead must not stay the latest once that clock is put right.
_LATEST_RECORDS = f"""
    FROM stations CROSS JOIN visible_records
    WHERE visible_records.station = id AND id BETWEEN ? AND ? AND time = (
        SELECT max(time) FROM visible_records
        WHERE station = id AND time <= ? + coalesce(ahead, {FOREVER}) + {CLOCK_TOLERANCE_S}
    )
"""
# The mean of the last window is compared with that of an earlier one. Each is placed at its levels' mean time.
_TRENDS = f"""
    SELECT id, (avg(iif(is_new, level, NULL)) - avg(iif(is_new, NULL, level))) / {LEVEL.per_unit} * {SECONDS_PER_HOUR}
        / (avg(iif(is_new, middle, NULL)) - avg(iif(is_new, NULL, middle)))
    FROM (
        SELECT id, level, time + centre / {MEANS.scales["centre"].per_unit}.0 AS middle,
            time > latest - {TREND_WINDOW_S} AS is_new
        FROM stations CROSS JOIN means
        WHERE id BETWEEN ? AND ? AND station = id AND step = {SECONDS_PER_MINUTE} AND level IS NOT NULL
            AND time > latest - {TREND_BASE_S + TREND_WINDOW_S} AND (is_new OR time <= latest - {TREND_BASE_S})
    ) GROUP BY id
"""


@dataclass
class StationSummary:
    """The present state of a station. Times are Unix seconds."""

    name: str
    latitude: float | None
    longitude: float | None
    heard: float | None  # by the host's clock; None if no gauge has spoken live
    now: float  # by the gauge's clock, which in a simulation is far from the host's
    latest: dict[str, Any] | None  # the newest record, corrected; its `time` is None if it is undated
    datum: str | None  # of the levels on this host
    datum_shift: float  # the metres that this host adds to the levels on the gauge's own topic
    trend: float | None  # metres an hour
    next_high_water: tuple[float, float] | None  # its time and level
    status: Status | None
    alert: Alert | None
    thresholds: dict[str, dict[str, Any]]

    @property
    def has_data(self) -> bool:
        """Whether anything has come from it. An import that failed leaves a station with nothing."""
        return bool(self.latest or self.heard or self.status or self.alert)


class _HostDatum(NamedTuple):
    """The datum of a station's levels on this host."""

    name: str
    shift_m: float  # what the host adds to the levels that the gauge publishes


def summarise(db: Database, rows: list[StationRow], now: float) -> list[StationSummary]:
    """Return the summary of each of these stations. `now` is the Unix time by the host's clock."""
    if not rows:
        return []
    ids = (min(row.id for row in rows), max(row.id for row in rows))
    query = "SELECT station, topic, json FROM messages WHERE station BETWEEN ? AND ? AND topic != ?"
    messages = {(station, topic): text for station, topic, text in db.execute(query, (*ids, topics.FORECAST))}
    latest_records = _latest_records(db, ids, now)
    trends = _trends(db, ids)
    host_datums = _host_datums(db, ids)
    summaries = []
    for row in rows:
        gauge_now = now + (row.ahead or 0)
        status_text = messages.get((row.id, topics.STATUS))
        status = Status.model_validate_json(status_text) if status_text else None
        alert_text = messages.get((row.id, topics.ALERT))
        undated_text = messages.get((row.id, topics.LEVEL))
        gauge_datum = status.setup.datum if status and status.setup else None
        datum, datum_shift = host_datums.get(row.id, (gauge_datum, 0.0))
        high_waters = json.loads(messages.get((row.id, forecasts.HIGH_WATERS), "[]"))
        summary = StationSummary(
            name=row.name,
            latitude=row.latitude,
            longitude=row.longitude,
            heard=row.heard,
            now=gauge_now,
            latest=_undated_record(undated_text, datum_shift) if undated_text else latest_records.get(row.id),
            datum=datum,
            datum_shift=datum_shift,
            trend=trends.get(row.id),
            next_high_water=next(((time, level) for time, level in high_waters if time > gauge_now), None),
            status=status,
            alert=Alert.model_validate_json(alert_text) if alert_text else None,
            thresholds=json.loads(messages.get((row.id, topics.THRESHOLD), "{}")).get("thresholds", {}),
        )
        summaries.append(summary)
    return summaries


def _trends(db: Database, ids: IdRange) -> dict[int, float | None]:
    """Return how fast each station's water is rising, in metres an hour, by the station's id."""
    return dict(db.execute(_TRENDS, ids).fetchall())


def _host_datums(db: Database, ids: IdRange) -> dict[int, _HostDatum]:
    """Return the datum of each station for which an import or a correction names one, by the station's id."""
    query = """
        SELECT id FROM stations WHERE id BETWEEN ? AND ?
            AND (datum NOT NULL OR id IN (SELECT station FROM corrections WHERE datum NOT NULL AND undone IS NULL))
    """
    found = {}
    for (station,) in db.execute(query, ids).fetchall():
        shift_m = corrections.datum_shift(db, station, np.array([FOREVER - 1]))[0]
        for change in datums.changes(db, station)[-1:]:
            found[station] = _HostDatum(change.name, float(shift_m))
    return found


def _latest_records(db: Database, ids: IdRange, now: float) -> dict[int, dict[str, Any]]:
    """Return each station's newest dated record, corrected, by the station's id. A missing value is None."""
    table = RECORDS.read(db, _LATEST_RECORDS, (*ids, now), keys=["station"])
    del table["skew"]
    corrected = [station for (station,) in db.execute("SELECT DISTINCT station FROM corrections")]
    for row in np.flatnonzero(np.isin(table["station"], corrected)):
        _correct_row(db, table, int(row))
    latest = {}
    for values in zip(*(column.tolist() for column in table.values()), strict=True):
        record: dict[str, Any] = {
            name: None if math.isnan(each) else each for name, each in zip(table, values, strict=True)
        }
        for name in ("flag", "alert", "echoes"):
            record[name] = None if record[name] is None else int(record[name])
        record["reason"] = Reason(record["reason"]).label if record["reason"] <= max(Reason) else None
        record["weather_stale"] = bool(record["weather_stale"])
        latest[int(record.pop("station"))] = record
    return latest


def _undated_record(message: str, shift_m: float) -> dict[str, Any]:
    """Return the record in a `level` message that has no date, moved by `shift_m` onto the host's datum."""
    record = Level.model_validate_json(message).model_dump(exclude={"datum"})
    for name in LEVELS:
        if record[name] is not None:
            record[name] = round(record[name] + shift_m, corrections.LEVEL_DECIMALS)
    return record


def _correct_row(db: Database, table: Table, row: int) -> None:
    station = int(table["station"][row])
    recorded = table["time"][row]
    record = select_rows(table, np.array([row]))
    corrections.apply(db, station, record)
    record["time"] += time_shifts.segments_recorded_in(db, station, recorded, FOREVER)[0].shift_s
    for name, column in table.items():
        column[row] = record[name][0]
