"""The log's file format, and the queries on it."""

import json
import sqlite3
import zlib
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import Field, TypeAdapter

from marigraph_core.entries import Clock, Entry, Record, Span
from marigraph_core.errors import MarigraphError

FILE_NAME = "log.sqlite"
VERSION = 1

COLUMNS = (
    "seq",
    "run",
    "time",
    "monotonic",
    "level",
    "level_raw",
    "level_filtered",
    "flag",
    "reason",
    "alert",
    "departure",
    "range_mm",
    "echoes",
    "spread",
    "air_temperature",
    "housing_temperature",
    "humidity",
    "pressure",
    "wind_speed",
    "wind_gust",
    "wind_direction",
    "sound_factor",
    "weather_stale",
    "sensed",
)
SCHEMA = f"""
    BEGIN;
    CREATE TABLE records (seq INTEGER PRIMARY KEY, {", ".join(f"{name} NUMERIC" for name in COLUMNS[1:])});
    CREATE TABLE events (seq INTEGER PRIMARY KEY, run INTEGER, kind TEXT, json TEXT);
    CREATE TABLE state (name TEXT PRIMARY KEY, packed_json BLOB);
    PRAGMA user_version = {VERSION};
    COMMIT;
"""
ENTRY: TypeAdapter[Entry] = TypeAdapter(Entry)


class Logged(Record):
    """A record, with what only the gauge needs in order to replay it."""

    sensed: int = Field(default=0, exclude=True)  # the Reason that the cleaner was given


class Tables:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db

    @classmethod
    def create(cls, path: Path | str) -> "Tables":
        db = sqlite3.connect(path)
        try:
            version = _version(db, path)
            # A card loses power without warning, so each commit is synced.
            db.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                "PRAGMA wal_autocheckpoint = 250; PRAGMA cache_size = -500;"
            )
            if not version:
                db.executescript(SCHEMA)
            db.execute(f"SELECT 1 FROM (SELECT {', '.join(COLUMNS)} FROM records), events, state LIMIT 0")
        except BaseException:
            db.close()
            raise
        return cls(db)

    @classmethod
    def read_only(cls, folder: Path) -> "Tables":
        db = sqlite3.connect(f"{(folder / FILE_NAME).resolve().as_uri()}?mode=ro", uri=True)
        _version(db, folder / FILE_NAME)
        return cls(db)

    def write(self, entries: Iterable[Entry], states: Mapping[str, Any]) -> None:
        """All or nothing. Writing an entry twice changes nothing."""
        with self.db:
            for entry in entries:
                if isinstance(entry, Record):
                    values = entry.__dict__ | {"time": entry.time and entry.time.timestamp(), "flag": int(entry.flag)}
                    marks = ",".join("?" * len(COLUMNS))
                    row = [values.get(name, 0) for name in COLUMNS]
                    self.db.execute(f"INSERT OR IGNORE INTO records VALUES ({marks})", row)
                else:
                    row = [entry.seq, entry.run, entry.kind, entry.model_dump_json()]
                    self.db.execute("INSERT OR IGNORE INTO events VALUES (?,?,?,?)", row)
            for name, state in states.items():
                self.db.execute("REPLACE INTO state VALUES (?,?)", (name, zlib.compress(json.dumps(state).encode())))

    def drop_before(self, seq: int) -> None:
        with self.db:
            self.db.execute("DELETE FROM records WHERE seq < ?", (seq,))
            self.db.execute("DELETE FROM events WHERE seq < ?", (seq,))

    def state(self, name: str) -> Any:
        row = self.db.execute("SELECT packed_json FROM state WHERE name = ?", (name,)).fetchone()
        return row and json.loads(zlib.decompress(row[0]))

    def records(self, first: int, last: int) -> list[Logged]:
        found = []
        for row in self.db.execute("SELECT * FROM records WHERE seq BETWEEN ? AND ?", (first, last)):
            values = dict(zip(COLUMNS, row, strict=True))
            if values["time"] is not None:
                values["time"] = datetime.fromtimestamp(values["time"], UTC)
            found.append(Logged.model_validate(values))
        return found

    def dated_records(self, first: int, last: int) -> list[Logged]:
        """Records with the time that later clock entries give them."""
        found = self.records(first, last)
        for clock in self.events(first, 2**62, "clock"):
            assert isinstance(clock, Clock)
            for record in found:
                if record.monotonic is not None and any(span.holds(record) for span in clock.spans):
                    record.time = datetime.fromtimestamp(round(record.monotonic + clock.offset, 3), UTC)
        return found

    def events(self, first: int, last: int, kind: str = "%") -> list[Entry]:
        rows = self.db.execute("SELECT json FROM events WHERE seq BETWEEN ? AND ? AND kind LIKE ?", (first, last, kind))
        return [ENTRY.validate_json(text) for (text,) in rows]

    def seq_range(self) -> tuple[int, int] | None:
        ends = [
            self.db.execute(f"SELECT {end}(seq) FROM {table}").fetchone()[0]
            for table in ("records", "events")
            for end in ("min", "max")
        ]
        held = [seq for seq in ends if seq is not None]
        return (min(held), max(held)) if held else None

    def runs(self, since: int) -> list[Span]:
        """The entries from `since` on, run by run, oldest first."""
        if not (held := self.seq_range()) or since > held[1]:
            return []
        # The oldest run's start may have been dropped; any of its entries names it.
        oldest = "SELECT * FROM (SELECT seq, run FROM {} ORDER BY seq LIMIT 1)"
        rows = self.db.execute(
            f"SELECT min(seq), run FROM (SELECT seq, run FROM events WHERE kind = 'start' "
            f"UNION ALL {oldest.format('events')} UNION ALL {oldest.format('records')}) GROUP BY run ORDER BY 1"
        ).fetchall()
        lasts = [first - 1 for first, _ in rows[1:]] + [held[1]]
        return [
            Span(run=run, first=max(first, since), last=last)
            for (first, run), last in zip(rows, lasts, strict=True)
            if last >= since
        ]

    def pragma(self, text: str) -> int:
        return int(self.db.execute(f"PRAGMA {text}").fetchone()[0])


def _version(db: sqlite3.Connection, path: Path | str) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if not 0 <= version < 256:
        raise sqlite3.DatabaseError("its header is damaged")
    if version > VERSION:
        raise MarigraphError(f"{path} was written by a later Marigraph: install that version again.")
    return version
