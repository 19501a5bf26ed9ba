"""The store as the dashboard sees it. Each call opens its own read-only connection, so any thread may call."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from marigraph.store import corrections, exports, forecasts, means, photos, records, station_history
from marigraph.store.columns import Column
from marigraph.store.database import FOREVER, Database, get_state, opened, snapshot
from marigraph.store.stations import find_station, get_station, last_message, list_stations
from marigraph.store.summaries import StationSummary as StationSummary
from marigraph.store.summaries import summarise
from marigraph.store.zoom import Series as Series
from marigraph.store.zoom import read_series
from marigraph_core.protocol import topics


class Store:
    """The store in a host's `data_dir`.

    Times are Unix seconds, and `until` is left out. A method that is given an unknown name raises UnknownStationError.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def stations(self, expects_gauge: Callable[[str], bool] = lambda _: False) -> list[StationSummary]:
        """Return all stations but those that are retired or are now another host's.

        One that holds nothing is left out too, unless `expects_gauge` is true of its name.
        """
        with snapshot(self.folder) as db:
            unlisted = set(json.loads(get_state(db, "unlisted") or "[]"))
            rows = sorted((row for row in list_stations(db) if row.id not in unlisted), key=lambda row: row.name)
            summaries = summarise(db, rows, time.time())
        return [each for each in summaries if each.has_data or expects_gauge(each.name)]

    def station(self, name: str) -> StationSummary:
        """Return the present state of one station."""
        with self.reading(name) as (db, station):
            return summarise(db, [get_station(db, station)], time.time())[0]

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
        """Return the last forecast as it was published, or None."""
        with self.reading(name) as (db, station):
            text = last_message(db, station, topics.FORECAST)
        return json.loads(text) if text else None

    def scores(self, name: str, days: float = 30) -> list[forecasts.LeadScore]:
        """Return how the forecasts of the last `days` compare with what came, for each lead."""
        with self.reading(name) as (db, station):
            return forecasts.scores(db, station, days)

    def tide(self, name: str, times: Column) -> Column | None:
        """Return the predicted tide at these times, in metres, or None until the station has been fitted."""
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
