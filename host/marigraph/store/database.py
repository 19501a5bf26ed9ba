"""Opening the store, and what all of its users share: transactions, stations and named state."""

import fcntl
import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, Literal

from marigraph_core.errors import InputError, MarigraphError
from marigraph_core.files import whole_file
from marigraph_core.protocol.topics import NAME_PATTERN

FILE_NAME = "store.sqlite"
VERSION = 1
BUSY_SECONDS = 30
FOREVER = 1e12  # Unix seconds beyond any record, either way

FORWARDING = "EXISTS (SELECT 1 FROM state WHERE name = 'influx')"  # SQL: InfluxDB may hold a copy

Mode = Literal["ro", "rw", "rwc"]


class Database(sqlite3.Connection):
    folder: Path
    turnstile: int  # a lock file, open while writing is allowed


@contextmanager
def opened(folder: Path, mode: Mode = "ro") -> Iterator[Database]:
    """The store in `folder`, to read, to write, or to write and create. It is in autocommit mode."""
    path = folder / FILE_NAME
    if mode == "rwc":
        folder.mkdir(parents=True, exist_ok=True)
    elif not path.exists():
        raise InputError(f"There is no store in {folder}: check data_dir, or run marigraph serve or import first.")
    try:
        address = f"{path.resolve().as_uri()}?mode={mode}"
        with ExitStack() as stack:
            db = sqlite3.connect(
                address, BUSY_SECONDS, isolation_level=None, check_same_thread=False, factory=Database, uri=True
            )
            stack.callback(db.close)
            db.folder = folder
            if _version(db) > VERSION:
                raise MarigraphError(f"{path} was written by a later Marigraph: install that version again.")
            if mode != "ro":
                # A power cut may cost the last commits, but the gauges still hold those and are asked again.
                db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -64000;")
                db.executescript("PRAGMA wal_autocheckpoint = 8000; PRAGMA journal_size_limit = 64000000;")
                db.turnstile = os.open(folder / "turnstile", os.O_RDONLY | os.O_CREAT, 0o644)
                stack.callback(os.close, db.turnstile)
                _create(db)
            yield db
    except sqlite3.DatabaseError as error:
        if type(error) not in (sqlite3.DatabaseError, sqlite3.OperationalError):
            raise
        cure = (
            "restore a backup" if type(error) is sqlite3.DatabaseError else "check its folder's space and permissions"
        )
        raise MarigraphError(f"Cannot use {path} ({error}): {cure}.") from error


@contextmanager
def transaction(db: Database) -> Iterator[None]:
    """All or nothing."""
    # SQLite keeps no queue, so an import could shut the service out. Whoever waits holds the turnstile, and goes next.
    fcntl.flock(db.turnstile, fcntl.LOCK_EX)
    try:
        db.execute("BEGIN IMMEDIATE")
    finally:
        fcntl.flock(db.turnstile, fcntl.LOCK_UN)
    with db:
        yield


@contextmanager
def lasting_transaction(db: Database) -> Iterator[None]:
    """One that is on the disk when it ends, with all before it: for what no gauge could send again."""
    db.execute("PRAGMA synchronous = FULL")
    try:
        with transaction(db):
            yield
    finally:
        db.rollback()
        db.execute("PRAGMA synchronous = NORMAL")


@contextmanager
def snapshot(folder: Path) -> Iterator[Database]:
    """One view of the store throughout. Be brief: until it ends, the write-ahead log can only grow."""
    with opened(folder) as db:
        db.execute("BEGIN")
        yield db


def add_station(db: Database, name: str) -> int:
    if not re.fullmatch(NAME_PATTERN, name):
        raise InputError(f"{name!r} cannot name a station: use up to 64 letters, digits, dots, dashes and underscores.")
    db.execute("INSERT OR IGNORE INTO stations (name) VALUES (?)", (name,))
    return find_station(db, name)


class UnknownStationError(InputError):
    pass


def find_station(db: Database, name: str) -> int:
    if row := db.execute("SELECT id FROM stations WHERE name = ?", (name,)).fetchone():
        return int(row[0])
    known = ", ".join(name for (name,) in db.execute("SELECT name FROM stations ORDER BY name LIMIT 20"))
    raise UnknownStationError(f"The store has no station {name!r}: it holds {known or 'none yet'}.")


def value(db: Database, query: str, *parameters: Any) -> Any:
    """The first column of the first row, or None."""
    row = db.execute(query, parameters).fetchone()
    return row and row[0]


def last_message(db: Database, station: int, topic: str) -> str | None:
    text: str | None = value(db, "SELECT json FROM messages WHERE station = ? AND topic = ?", station, topic)
    return text


def keep_message(db: Database, station: int, topic: str, payload: bytes) -> None:
    db.execute(
        "INSERT INTO messages VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET json = excluded.json",
        (station, topic, payload.decode()),
    )


def back_up(folder: Path, path: Path) -> None:
    """Copy the store as it is at one moment, while the service goes on writing."""
    with opened(folder) as db, whole_file(path) as scratch, closing(sqlite3.connect(scratch)) as copy:
        try:
            copy.execute("PRAGMA journal_mode = OFF")  # a failure must leave no journal behind
            db.backup(copy)
            copy.execute("PRAGMA journal_mode = DELETE")  # one file, that can be read wherever it is put
        except sqlite3.OperationalError as error:
            raise MarigraphError(f"Cannot write {path} ({error}): choose another place.") from error


def _version(db: Database) -> int:
    return int(value(db, "PRAGMA user_version"))


def _create(db: Database) -> None:
    from marigraph.store.columns import HOURS, MEANS, RECORDS

    if _version(db):
        return
    schema = Path(__file__).with_name("schema.sql").read_text("utf-8")
    schema = schema.format(
        record_columns=RECORDS.definitions,
        record_values=RECORDS.in_units,
        mean_columns=MEANS.definitions,
        mean_values=MEANS.in_units,
        hour_columns=HOURS.definitions,
        hour_values=HOURS.in_units,
    )
    try:
        db.executescript(f"BEGIN IMMEDIATE; {schema} PRAGMA user_version = {VERSION}; COMMIT;")
    except sqlite3.OperationalError:
        db.rollback()
        if not _version(db):  # or else another process has just made it
            raise
