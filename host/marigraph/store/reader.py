"""The store as the dashboard sees it. Each call opens its own read-only connection, so any thread may call."""

import json
import math
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from marigraph.forecast import Forecaster, load
from marigraph.store import corrections, exports, forecasts, means, records
from marigraph.store.columns import RECORDS, Column, Table
from marigraph.store.database import FOREVER, Database, find_station, last_message, opened, snapshot, value
from marigraph.store.ranges import stretches
from marigraph_core.protocol import topics
from marigraph_core.protocol.entries import INTERVAL
from marigraph_core.protocol.messages import Alert, Level, Status
from marigraph_core.quality import RAISED_ABOVE, Reason

ROWS_A_POINT = 8  # the most that a zoom reads for each point that it shows

# A record from a clock that ran ahead must not stay the latest once that clock is put right.
LATEST = f"""
    FROM stations CROSS JOIN shown
    WHERE shown.station = id AND id BETWEEN ? AND ?
        AND time = (SELECT max(time) FROM shown WHERE station = id AND time <= ? + coalesce(ahead, {FOREVER}) + 90)
"""
# The last five minutes' mean against that of the five minutes a quarter of an hour before.
TRENDS = """
    SELECT id, (avg(iif(new, level, NULL)) - avg(iif(new, NULL, level))) / 10000 * 3600
        / (avg(iif(new, middle, NULL)) - avg(iif(new, NULL, middle)))
    FROM (
        SELECT id, level, time + centre / 2.0 AS middle, time > latest - 300 AS new FROM stations CROSS JOIN means
        WHERE station = id AND step = 60 AND time > latest - 1200 AND (new OR time <= latest - 900)
            AND level IS NOT NULL AND id BETWEEN ? AND ?
    ) GROUP BY id
"""


# TEMPORARY ALIAS
TROUBLES = """(
    SELECT station_id AS station, iif(kind = 'fault', 'fault:' || key, kind) AS kind, onset AS since, text FROM alarms
    WHERE end IS NULL AND kind NOT IN ('wave', 'threshold', 'forecast')
)"""


class Trouble(NamedTuple):
    kind: str
    since: float
    text: str


class Episode(NamedTuple):
    """An alert. One that is known only from a backlog's records has no `event`, and is right to the minute."""

    event: str | None
    onset: float
    ended: float | None
    alert: int
    peak: float | None
    direction: str | None


class Notice(NamedTuple):
    time: float
    kind: str
    title: str
    body: str


@dataclass
class Station:
    name: str
    latitude: float | None
    longitude: float | None
    heard: float | None  # by the host's clock; None if no gauge has spoken live
    now: float  # by the gauge's clock, which in a simulation is far from the host's
    latest: dict[str, Any] | None  # the newest record, corrected; its `time` is None if it is undated
    trend: float | None  # metres an hour
    next_high_water: tuple[float, float] | None
    status: Status | None
    alert: Alert | None
    thresholds: dict[str, dict[str, Any]]
    troubles: list[Trouble]


class Series(NamedTuple):
    step: float  # seconds to a row; 0 for records
    columns: Table


class Store:
    """Times are Unix seconds, and `until` is left out. An unknown name raises UnknownStationError."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def stations(self) -> list[Station]:
        """All but those that are retired, are now another host's, or hold nothing since an import came to nothing."""
        with snapshot(self.folder) as db:
            query = "SELECT name FROM stations WHERE id IN (SELECT value FROM json_each(?))"
            numbers = value(db, "SELECT value FROM state WHERE name = 'unlisted'")
            unlisted = {name for (name,) in db.execute(query, (numbers,))}
            found = (each for each in _stations(db, 1, 2**31) if each.name not in unlisted)
            return [each for each in found if each.latest or each.heard or each.status or each.alert]

    def station(self, name: str) -> Station:
        with self.reading(name) as (db, station):
            return _stations(db, station, station)[0]

    def about(self, name: str) -> dict[str, Any]:
        """Its position, datum and bench mark where known, and the times of its `first` and `last` records."""
        with self.reading(name) as (db, station):
            first = value(db, "SELECT min(time) FROM shown WHERE station = ?", station)
            return exports.attributes(db, station) | {"first": first, "last": records.newest_time(db, station)}

    def series(self, name: str, since: float, until: float, points: int = 1000) -> Series:
        """The records, if there are at most `points`; or else about that many means, which keep every peak."""
        with self.reading(name) as (db, station):
            most = ROWS_A_POINT * points
            query = "SELECT count(*) FROM (SELECT 1 FROM {} station = ? AND time >= ? AND time < ? LIMIT ?)"
            finest, parts = INTERVAL, None
            if (count := value(db, query.format("shown WHERE"), station, since, until, most + 1)) <= most:
                parts = means.as_means(records.read(db, station, since, until))
                if count <= points:
                    return Series(0, parts)
            for step in means.STEPS if parts is None else ():
                finest, start = step, since // step * step
                if (
                    step == means.DAY
                    or value(db, query.format(f"means WHERE step = {step} AND"), station, start, until, most + 1)
                    <= most
                ):
                    parts = means.read(db, station, step, start, until)
                    break
        assert parts is not None
        span = parts["time"][-1] - parts["time"][0] if len(parts["time"]) else 0
        step = finest * max(1, math.ceil(span / points / finest))
        return Series(step, means.combine(parts, step))

    def hourly(self, name: str, since: float = -FOREVER, until: float = FOREVER) -> pd.DataFrame:
        """Hourly means, as `marigraph.means` and `marigraph.trends` take them."""
        with self.reading(name) as (db, station):
            return next(exports.tables(db, station, since, until, "hour"))

    def monthly(self, name: str) -> pd.DataFrame:
        """Monthly means of `level`: from the hours, or else from imported daily or monthly history."""
        with self.reading(name) as (db, station):
            return exports.monthly_history(db, station)

    def edition(self, name: str) -> int:
        """Grows once an import, a correction or a day of levels has reached the means."""
        with self.reading(name) as (db, station):
            return int(value(db, "SELECT revision FROM stations WHERE id = ?", station)) // means.REFIT_HOURS

    def export(
        self, name: str, since: float = -FOREVER, until: float = FOREVER, every: exports.Every = "record"
    ) -> Iterator[pd.DataFrame]:
        """For `marigraph.formats.write`."""
        with opened(self.folder) as db:  # no snapshot, since a download may stall
            station = find_station(db, name)
            if every != "record":
                means.check_settled(db, station, since, until)
            yield from exports.tables(db, station, since, until, every)

    def alerts(self, name: str) -> list[Episode]:
        """Newest first."""
        with self.reading(name) as (db, station):
            query = (  # TEMPORARY ALIAS
                "SELECT nullif(key, ''), onset, end, level, peak, iif(peak > 0, 'rise', iif(peak, 'fall', NULL))"
                " FROM alarms WHERE station_id = ? AND kind = 'wave'"
            )
            known = [Episode(*row) for row in db.execute(query, (station,))]
            query = (
                "SELECT time, alert FROM means INDEXED BY raised_minutes WHERE station = ? AND step = 60 AND alert > 2"
            )
            raised = dict(db.execute(query + " ORDER BY time", (station,)).fetchall())
        for first, last in stretches(raised, 600):
            highest, end = max(raised.get(minute, 0) for minute in range(first, last + 1, 60)), last + 60
            same = next((each for each in known if each.onset < end and first <= (each.ended or FOREVER)), None)
            if not same:
                known.append(Episode(None, first, end, highest, None, None))
            elif same.alert <= RAISED_ABOVE:  # the host heard of it only when it was over
                known[known.index(same)] = same._replace(ended=end, alert=highest)
        return sorted(known, key=lambda each: -each.onset)

    def ended_alerts(self) -> list[tuple[str, str, float]]:
        """The station, event and onset of each alert whose end the host has heard of within a day, newest first."""
        query = """
            SELECT name, key, onset FROM alarms JOIN stations ON stations.id = station_id  -- TEMPORARY ALIAS
            WHERE kind = 'wave' AND end NOT NULL AND NOT acknowledged AND changed_at > ? ORDER BY changed_at DESC
        """
        with opened(self.folder) as db:
            return db.execute(query, (time.time() - means.DAY,)).fetchall()

    def forecast(self, name: str) -> dict[str, Any] | None:
        """The last one, as it was published."""
        with self.reading(name) as (db, station):
            text = last_message(db, station, topics.FORECAST)
        return json.loads(text) if text else None

    def scores(self, name: str, days: float = 30) -> list[forecasts.Score]:
        with self.reading(name) as (db, station):
            return forecasts.scores(db, station, days)

    def tide(self, name: str, times: Column) -> Column | None:
        """None until the station has been fitted."""
        with self.reading(name):
            path = forecasts.model_path(self.folder, name)
        return _model(path, path.stat().st_mtime_ns).tide(means.as_times(times)) if path.exists() else None

    def corrections(self, name: str) -> list[corrections.Correction]:
        with self.reading(name) as (db, station):
            return corrections.listed(db, station)

    def notices(self, name: str, limit: int = 100) -> list[Notice]:
        """What people were told, newest first."""
        with self.reading(name) as (db, station):
            query = "SELECT time, kind, title, body FROM notifications WHERE station = ? ORDER BY id DESC LIMIT ?"
            return [Notice(*row) for row in db.execute(query, (station, limit))]

    def host_troubles(self) -> list[Trouble]:
        with opened(self.folder) as db:
            return [Trouble(*row) for row in db.execute(f"SELECT kind, since, text FROM {TROUBLES} WHERE station = 0")]

    @contextmanager
    def reading(self, name: str) -> Iterator[tuple[Database, int]]:
        """Yield a snapshot of the store and the station's id, for the query functions of any subject."""
        with snapshot(self.folder) as db:
            yield db, find_station(db, name)


@lru_cache(16)
def _model(path: Path, modified: int) -> Forecaster:
    return load(path)


def _stations(db: Database, *between: int) -> list[Station]:
    """A few queries for all of them, since there may be thousands."""
    query = "SELECT station, topic, json FROM messages WHERE station BETWEEN ? AND ? AND topic != ?"
    said = {(station, topic): text for station, topic, text in db.execute(query, (*between, topics.FORECAST))}
    troubles = defaultdict(list)
    for station, *trouble in db.execute(
        f"SELECT * FROM {TROUBLES} WHERE station BETWEEN ? AND ? ORDER BY since", between
    ):
        troubles[station].append(Trouble(*trouble))
    latest, trends, found = _latest(db, *between), dict(db.execute(TRENDS, between).fetchall()), []
    query = "SELECT id, name, latitude, longitude, heard, ahead FROM stations WHERE id BETWEEN ? AND ? ORDER BY name"
    for station, name, latitude, longitude, heard, ahead in db.execute(query, between):
        now = time.time() + (ahead or 0)
        status, alert, undated = (said.get((station, topic)) for topic in (topics.STATUS, topics.ALERT, topics.LEVEL))
        waters = json.loads(said.get((station, forecasts.HIGH_WATERS), "[]"))
        found.append(
            Station(
                name,
                latitude,
                longitude,
                heard,
                now,
                Level.model_validate_json(undated).model_dump() if undated else latest.get(station),
                trends.get(station),
                next(((when, level) for when, level in waters if when > now), None),
                Status.model_validate_json(status) if status else None,
                Alert.model_validate_json(alert) if alert else None,
                json.loads(said.get((station, topics.THRESHOLD), "{}")).get("thresholds", {}),
                troubles[station],
            )
        )
    return found


def _latest(db: Database, *between: int) -> dict[int, dict[str, Any]]:
    table = RECORDS.read(db, LATEST, (*between, time.time()), station="station")
    corrected = [station for (station,) in db.execute("SELECT DISTINCT station FROM corrections")]
    for row in np.flatnonzero(np.isin(table["station"], corrected)):
        record = {name: column[row : row + 1].copy() for name, column in table.items()}
        corrections.apply(db, int(record["station"][0]), record)
        for name, column in record.items():
            table[name][row] = column[0]
    latest = {}
    for values in zip(*(column.tolist() for column in table.values()), strict=True):
        found: dict[str, Any] = {name: each if each == each else None for name, each in zip(table, values, strict=True)}
        whole = {name: found[name] and int(found[name]) for name in ("flag", "alert", "echoes")}
        reason = Reason(found["reason"]).label if found["reason"] <= max(Reason) else None
        del found["skew"]
        latest[int(found.pop("station"))] = (
            found | whole | {"reason": reason, "weather_stale": bool(found["weather_stale"])}
        )
    return latest
