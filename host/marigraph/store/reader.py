"""The store as the dashboard sees it. Each call opens its own read-only connection, so any thread may call."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from marigraph.store import corrections, exports, forecasts, latest, means, photos, records, station_history
from marigraph.store.columns import Column
from marigraph.store.database import FOREVER, Database, opened, snapshot, value
from marigraph.store.stations import find_station, get_station, last_message
from marigraph.store.zoom import Series as Series
from marigraph.store.zoom import read_series
from marigraph_core.protocol import topics
from marigraph_core.protocol.messages import Alert, Status

ALL_IDS = (1, 2**31)


@dataclass
class StationSummary:
    """The present state of a station."""

    name: str
    latitude: float | None
    longitude: float | None
    heard: float | None  # by the host's clock; None if no gauge has spoken live
    now: float  # by the gauge's clock, which in a simulation is far from the host's
    latest: dict[str, Any] | None  # the newest record, corrected; its `time` is None if it is undated
    datum: str | None  # of the levels on this host
    datum_shift: float  # the metres that this host adds to the levels on the gauge's own topic
    trend: float | None  # metres an hour
    next_high_water: tuple[float, float] | None
    status: Status | None
    alert: Alert | None
    thresholds: dict[str, dict[str, Any]]


class Store:
    """Times are Unix seconds, and `until` is left out. An unknown name raises UnknownStationError."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def stations(self, expects_gauge: Callable[[str], bool] = lambda _: False) -> list[StationSummary]:
        """Return all stations but those that are retired or are now another host's.

        One that holds nothing is left out too, unless `expects_gauge` is true of its name.
        """
        with snapshot(self.folder) as db:
            query = "SELECT name FROM stations WHERE id IN (SELECT value FROM json_each(?))"
            numbers = value(db, "SELECT value FROM state WHERE name = 'unlisted'")
            unlisted = {name for (name,) in db.execute(query, (numbers,))}
            found = (each for each in _stations(db, ALL_IDS) if each.name not in unlisted)
            return [
                each
                for each in found
                if each.latest or each.heard or each.status or each.alert or expects_gauge(each.name)
            ]

    def station(self, name: str) -> StationSummary:
        """Return the present state of one station."""
        with self.reading(name) as (db, station):
            return _stations(db, (station, station))[0]

    def about(self, name: str) -> dict[str, Any]:
        """Return the position, datum and bench mark where known, and the times of the `first` and `last` records."""
        with self.reading(name) as (db, station):
            ends = {"first": records.oldest_time(db, station), "last": records.newest_time(db, station)}
            return exports.attributes(db, station) | ends

    def series(self, name: str, since: float, until: float, points: int = 1000) -> Series:
        """Return the records if there are at most `points`, or else about that many means, which keep every peak."""
        with self.reading(name) as (db, station):
            return read_series(db, station, since, until, points)

    def hourly(self, name: str, since: float = -FOREVER, until: float = FOREVER) -> pd.DataFrame:
        """Return the hourly means, as `marigraph.means` and `marigraph.trends` take them."""
        with self.reading(name) as (db, station):
            return exports.hourly_table(db, station, since, until)

    def monthly(self, name: str) -> pd.DataFrame:
        """Return monthly means of `level`, from the hours or else from imported daily or monthly levels."""
        with self.reading(name) as (db, station):
            return exports.monthly_history(db, station)

    def edition(self, name: str) -> int:
        """Return a number that grows whenever an import, a correction or a day of levels has reached the means."""
        with self.reading(name) as (db, station):
            return get_station(db, station).revision // means.REFIT_HOURS

    def count_rows(self, name: str, since: float, until: float, every: exports.Every, limit: int) -> int:
        """Return the number of rows that `export` would give, but stop counting at `limit`."""
        with self.reading(name) as (db, station):
            return exports.count_rows(db, station, since, until, every, limit)

    def export(
        self, name: str, since: float = -FOREVER, until: float = FOREVER, every: exports.Every = "record"
    ) -> Iterator[pd.DataFrame]:
        """Yield tables for `marigraph.write`. Raise InputError if a change has reached only some of the means."""
        with opened(self.folder) as db:  # This takes no snapshot, because a download may stall.
            yield from exports.tables(db, find_station(db, name), since, until, every)

    def history(self, name: str) -> list[station_history.HistoryEvent]:
        """Return the visits, levellings, moves and corrections, newest first."""
        with self.reading(name) as (db, station):
            return station_history.list_events(db, station)[::-1]

    def photographs(self, name: str, since: float = -FOREVER, until: float = FOREVER) -> list[photos.StoredPhoto]:
        """Return the photographs that were taken during alerts, oldest first and without their images."""
        with self.reading(name) as (db, station):
            return photos.list_photos(db, station, since, until)

    def photograph(self, name: str, photo_id: int) -> bytes | None:
        """Return a photograph's JPEG, or None if the station has none with this id."""
        with self.reading(name) as (db, station):
            return photos.read_image(db, station, photo_id)

    def forecast(self, name: str) -> dict[str, Any] | None:
        """The last one, as it was published."""
        with self.reading(name) as (db, station):
            text = last_message(db, station, topics.FORECAST)
        return json.loads(text) if text else None

    def scores(self, name: str, days: float = 30) -> list[forecasts.LeadScore]:
        with self.reading(name) as (db, station):
            return forecasts.scores(db, station, days)

    def tide(self, name: str, times: Column) -> Column | None:
        """None until the station has been fitted."""
        with self.reading(name):
            return forecasts.tide(self.folder, name, times)

    def corrections(self, name: str) -> list[corrections.StoredCorrection]:
        """Return all corrections, undone ones too, in the order in which they were made."""
        with self.reading(name) as (db, station):
            return corrections.list_corrections(db, station)

    @contextmanager
    def reading(self, name: str) -> Iterator[tuple[Database, int]]:
        """Yield a snapshot of the store and the station's id, for the query functions of any subject."""
        with snapshot(self.folder) as db:
            yield db, find_station(db, name)


def _stations(db: Database, between: latest.IdRange) -> list[StationSummary]:
    """A few queries for all of them, since there may be thousands."""
    query = "SELECT station, topic, json FROM messages WHERE station BETWEEN ? AND ? AND topic != ?"
    said = {(station, topic): text for station, topic, text in db.execute(query, (*between, topics.FORECAST))}
    newest = latest.latest_records(db, between, time.time())
    trends = latest.trends(db, between)
    host_datums = latest.host_datums(db, between)
    found = []
    query = "SELECT id, name, latitude, longitude, heard, ahead FROM stations WHERE id BETWEEN ? AND ? ORDER BY name"
    for station, name, latitude, longitude, heard, ahead in db.execute(query, between):
        now = time.time() + (ahead or 0)
        status_text = said.get((station, topics.STATUS))
        status = Status.model_validate_json(status_text) if status_text else None
        alert = said.get((station, topics.ALERT))
        undated = said.get((station, topics.LEVEL))
        gauge_datum = status.setup.datum if status and status.setup else None
        datum, datum_shift = host_datums.get(station, (gauge_datum, 0.0))
        waters = json.loads(said.get((station, forecasts.HIGH_WATERS), "[]"))
        found.append(
            StationSummary(
                name,
                latitude,
                longitude,
                heard,
                now,
                latest.undated_record(undated, datum_shift) if undated else newest.get(station),
                datum,
                datum_shift,
                trends.get(station),
                next(((when, level) for when, level in waters if when > now), None),
                status,
                Alert.model_validate_json(alert) if alert else None,
                json.loads(said.get((station, topics.THRESHOLD), "{}")).get("thresholds", {}),
            )
        )
    return found
