"""The log's file format, and the queries on it.

Rows are in the order of their `place`. That is their `seq`, but for a run that began while the log was out of reach.
"""

import json
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from pydantic import Field, TypeAdapter

from marigraph_core.errors import MarigraphError
from marigraph_core.protocol.entries import Clock, Entry, Record, Span

FILE_NAME = "log.sqlite"
VERSION = 1
LAST_PLACE = 2**40
ROWS_AT_ONCE = 2000  # that a Pi copies without holding a record up
# SQLite has no checksums: a damaged page may read as values that make no sense, which only Python then refuses.
NONSENSE = (ValueError, TypeError, OverflowError, OSError, zlib.error)
FAULTS = (sqlite3.Error, *NONSENSE)

T = TypeVar("T")
Row = tuple[Any, ...]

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
    CREATE TABLE records (place INTEGER PRIMARY KEY, {", ".join(f"{name} NUMERIC" for name in COLUMNS)});
    CREATE TABLE events (place INTEGER PRIMARY KEY, seq INTEGER, run INTEGER, kind TEXT, json TEXT);
    CREATE TABLE runs (run INTEGER PRIMARY KEY, place INTEGER, shift INTEGER);
    CREATE TABLE state (name TEXT PRIMARY KEY, packed_json BLOB);
    PRAGMA user_version = {VERSION};
    COMMIT;
"""
ENTRY: TypeAdapter[Entry] = TypeAdapter(Entry)


class Logged(Record):
    """A record, with what only the gauge needs in order to replay it."""

    sensed: int = Field(default=0, exclude=True)  # the Reason that the cleaner was given


class Stretch(NamedTuple):
    """What is held of a run."""

    run: int
    first: int
    last: int
    shift: int  # place less seq

    @property
    def span(self) -> Span:
        return Span(run=self.run, first=self.first, last=self.last)


class Tables:
    """`first` and `last` are places, both included."""

    OF_ENTRIES = ("records", "events")

    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        self.passed_over = False  # a row made no sense
        db.text_factory = _text

    @classmethod
    def create(cls, path: Path | str) -> "Tables":
        db = sqlite3.connect(path)
        try:
            version = _version(db, path)
            # A card loses power without warning, so each commit is synced.
            db.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA temp_store = MEMORY;"
                "PRAGMA wal_autocheckpoint = 250; PRAGMA cache_size = -500; PRAGMA cell_size_check = ON;"
            )
            if not version:
                db.executescript(SCHEMA)
            db.execute(f"SELECT 1 FROM (SELECT place, {', '.join(COLUMNS)} FROM records), events, runs, state LIMIT 0")
        except BaseException:
            db.close()
            raise
        return cls(db)

    @classmethod
    def read_only(cls, folder: Path, how: str = "mode=ro") -> "Tables":
        db = sqlite3.connect(f"{(folder / FILE_NAME).resolve().as_uri()}?{how}", uri=True)
        _version(db, folder / FILE_NAME)
        return cls(db)

    @classmethod
    def frozen(cls, folder: Path) -> "Tables | None":
        """For a card on which nothing can be made, not even the files that SQLite's readers share."""
        wal = folder / f"{FILE_NAME}-wal"
        if wal.exists() and wal.stat().st_size:  # the newest entries would be missed
            return None
        tables = cls.read_only(folder, "mode=ro&immutable=1")
        tables.runs()
        return tables

    def close(self) -> None:
        self.db.close()

    def write(self, entries: Iterable[Entry], states: Mapping[str, Any]) -> None:
        rows: dict[str, list[Row]] = {"records": [], "events": []}
        for entry in entries:
            if isinstance(entry, Record):
                values = entry.__dict__ | {"time": entry.time and entry.time.timestamp(), "flag": int(entry.flag)}
                rows["records"].append((entry.seq, *(values.get(name, 0) for name in COLUMNS)))
            else:
                rows["events"].append((entry.seq, entry.seq, entry.run, entry.kind, entry.model_dump_json()))
        self.insert(rows, [(name, zlib.compress(json.dumps(state).encode())) for name, state in states.items()])

    def insert(self, rows: Mapping[str, list[Row]], states: list[Row], doubtful: bool = False) -> None:
        """All or nothing. Inserting a row twice changes nothing."""
        seen: dict[tuple[int, int], list[int]] = {}
        with self.db:
            for table, new in rows.items():
                if new:
                    self.db.executemany(f"INSERT OR IGNORE INTO {table} VALUES ({','.join('?' * len(new[0]))})", new)
                for place, seq, run, *_ in new:
                    if all(isinstance(number, int) and 0 <= number < 2**48 for number in (seq, run)):
                        seen.setdefault((run, place - seq), []).append(place)
            self.db.executemany(
                "INSERT INTO runs VALUES (?1,?2,?3) ON CONFLICT (run) DO UPDATE SET place = ?2"
                " WHERE place > ?2 AND shift = ?3",
                # One damaged row must not pass for a run, and cut its own run short.
                [(run, min(places), shift) for (run, shift), places in seen.items() if len(places) > doubtful],
            )
            self.db.executemany("REPLACE INTO state VALUES (?,?)", states)

    def drop_before(self, place: int, states: bool = False) -> None:
        with self.db:
            for table in self.OF_ENTRIES:
                self.db.execute(f"DELETE FROM {table} WHERE place < ?", (place,))
            self.db.execute("DELETE FROM runs WHERE place < (SELECT max(place) FROM runs WHERE place <= ?)", (place,))
            if states:
                self.db.execute("DELETE FROM state")

    def drop_records_before(self, place: int) -> None:
        with self.db:
            self.db.execute("DELETE FROM records WHERE place < ?", (place,))

    def rows(self, table: str, first: int, last: int) -> list[Row]:
        """Each is looked up by itself, since one damaged key would end a scan without a word."""
        places = "WITH RECURSIVE each(n) AS (SELECT ?1 WHERE ?1 <= ?2 UNION ALL SELECT n + 1 FROM each WHERE n < ?2)"
        query = f"{places} SELECT {table}.* FROM each CROSS JOIN {table} ON place = n"
        return self.db.execute(query, (first, last)).fetchall()

    def states(self) -> list[Row]:
        return self.db.execute("SELECT * FROM state").fetchall()

    def state(self, name: str) -> Any:
        rows = self.db.execute("SELECT packed_json FROM state WHERE name = ?", (name,))
        return next(iter(self._sensible(lambda row: json.loads(zlib.decompress(row[0])), rows)), None)

    def records(self, first: int, last: int) -> list[Logged]:
        oldest, newest = self.places() or (1, 0)
        return self._sensible(_record, self.rows("records", max(first, oldest), min(last, newest)))

    def dated_records(self, first: int, last: int) -> list[Logged]:
        """Records with the time that later clock entries give them."""
        found = self.records(first, last)
        for clock in self.events(first, 2**62, "clock"):
            for record in found:
                if (
                    record.monotonic is not None
                    and isinstance(clock, Clock)
                    and any(s.holds(record) for s in clock.spans)
                ):
                    record.time = datetime.fromtimestamp(round(record.monotonic + clock.offset, 3), UTC)
        return found

    def events(self, first: int, last: int, kind: str = "%") -> list[Entry]:
        query = "SELECT json FROM events WHERE place BETWEEN ? AND ? AND kind LIKE ?"
        return self._sensible(lambda row: ENTRY.validate_json(row[0]), self.db.execute(query, (first, last, kind)))

    def entries(self, first: int, last: int) -> list[Entry]:
        return [*self.records(first, last), *self.events(first, last)]

    def places(self) -> tuple[int, int] | None:
        """The first and the last that are taken."""
        ends = [
            self.db.execute(f"SELECT {end}(place) FROM {table}").fetchone()[0]
            for table in self.OF_ENTRIES
            for end in ("min", "max")
        ]
        held = [place for place in ends if place is not None]
        return (min(held), max(held)) if held else None

    def runs(self) -> list[Stretch]:
        """Oldest first."""
        oldest, newest = self.places() or (1, 0)
        rows = self.db.execute("SELECT * FROM runs ORDER BY place").fetchall()
        ends = [place - 1 for _, place, _ in rows[1:]] + [newest]
        runs = [
            Stretch(run, max(place, oldest) - shift, end - shift, shift)
            for (run, place, shift), end in zip(rows, ends, strict=False)
            if end >= max(place, oldest)
        ]
        if not all(0 <= each.run < 2**48 and each.first >= 0 and each.last < LAST_PLACE for each in runs):
            raise sqlite3.DatabaseError("its runs make no sense")
        return runs

    def check_end(self) -> None:
        """A power cut harms the last page above all, and new entries would vanish among keys out of order."""
        shifts = {each.run: each.shift for each in self.runs()}
        for table in self.OF_ENTRIES:
            rows = self.db.execute(f"SELECT place, seq, run FROM {table} ORDER BY place DESC LIMIT 100").fetchall()
            in_order = all(later[0] > earlier[0] for later, earlier in pairwise(rows))
            if not in_order or any(run in shifts and place - shifts[run] != seq for place, seq, run in rows[:1]):
                raise sqlite3.DatabaseError("its last page makes no sense")

    def pragma(self, text: str) -> int:
        return int(self.db.execute(f"PRAGMA {text}").fetchone()[0])

    def _sensible(self, parse: Callable[[Row], T], rows: Iterable[Row]) -> list[T]:
        found = []
        for row in rows:
            try:
                found.append(parse(row))
            except NONSENSE:
                self.passed_over = True
        return found


def is_full(error: Exception) -> bool:
    return _code(error) == sqlite3.SQLITE_FULL


def is_corruption(error: Exception) -> bool:
    if _code(error) is None:
        return not isinstance(error, sqlite3.ProgrammingError | OSError)
    return _code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def is_unusable(error: Exception) -> bool:
    """While opening, a plain error means that the tables are not ours."""
    return is_corruption(error) or _code(error) == sqlite3.SQLITE_ERROR


def _code(error: Exception) -> int | None:
    return error.sqlite_errorcode & 0xFF if hasattr(error, "sqlite_errorcode") else None


def _text(data: bytes) -> str | bytes:
    """Damaged text must spoil its own row alone."""
    with suppress(UnicodeDecodeError):
        return data.decode()
    return data


def _record(row: Row) -> Logged:
    values = dict(zip(COLUMNS, row[1:], strict=True))
    if values["time"] is not None:
        values["time"] = datetime.fromtimestamp(values["time"], UTC)
    return Logged.model_validate(values)


def _version(db: sqlite3.Connection, path: Path | str) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if not 0 <= version < 256:
        raise sqlite3.DatabaseError("its header is damaged")
    if version > VERSION:
        raise MarigraphError(f"{path} was written by a later Marigraph: install that version again.")
    return version
