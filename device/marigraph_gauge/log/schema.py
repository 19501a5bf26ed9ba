"""The file format of the log, and opening it.

Each entry is one row of `measurements` (records) or of `events` (all other kinds). The two tables share one series of
row numbers, in the column `place`. A row number equals the entry's `seq`, unless the run started while the file was
unavailable and so counted from 1. Then the row number is `seq` plus the run's offset, in the column `runs.shift`.
"""

import sqlite3
from contextlib import suppress
from pathlib import Path

from marigraph_core.errors import MarigraphError

FILE_NAME = "log.sqlite"
# This is the oldest format whose readers can use the file. Format 2 leaves it at 1, so that a rollback loses nothing.
COMPATIBLE_VERSION = 1
MAX_PLAUSIBLE_VERSION = 255
CACHE_KIB = 500
CHECKPOINT_PAGES = 250

FORMAT_1_COLUMNS = (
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
FORMAT_2_COLUMNS = ("uncertainty", "solar_radiation", "sensor_error", "simulated")
COLUMNS = FORMAT_1_COLUMNS + FORMAT_2_COLUMNS
COLUMNS_BY_TABLE = {"measurements": COLUMNS, "events": ("seq", "run", "kind", "json")}  # each after `place`

_FORMAT_1_NAMES = ", ".join(("place", *FORMAT_1_COLUMNS))
_CREATE_FORMAT_1 = f"""
    CREATE TABLE records (place INTEGER PRIMARY KEY, {", ".join(f"{name} NUMERIC" for name in FORMAT_1_COLUMNS)});
    CREATE TABLE events (place INTEGER PRIMARY KEY, seq INTEGER, run INTEGER, kind TEXT, json TEXT);
    CREATE TABLE runs (run INTEGER PRIMARY KEY, place INTEGER, shift INTEGER);
    CREATE TABLE state (name TEXT PRIMARY KEY, packed_json BLOB);
    PRAGMA user_version = {COMPATIBLE_VERSION};
"""
# No row is rewritten, so this takes no time on a full log. Release 0.1.0 can still read and write through the view.
_MIGRATE_TO_FORMAT_2 = f"""
    ALTER TABLE records RENAME TO measurements;
    {" ".join(f"ALTER TABLE measurements ADD COLUMN {name} NUMERIC;" for name in FORMAT_2_COLUMNS)}
    CREATE VIEW records AS SELECT {_FORMAT_1_NAMES} FROM measurements;
    CREATE TRIGGER insert_record INSTEAD OF INSERT ON records BEGIN
        INSERT INTO measurements ({_FORMAT_1_NAMES})
        VALUES (new.place, {", ".join(f"new.{name}" for name in FORMAT_1_COLUMNS)});
    END;
    CREATE TRIGGER delete_record INSTEAD OF DELETE ON records BEGIN
        DELETE FROM measurements WHERE place = old.place;
    END;
"""
_READ_FORMAT_1_AS_2 = f"""
    CREATE TEMP VIEW measurements AS SELECT *, {", ".join(f"NULL AS {name}" for name in FORMAT_2_COLUMNS)} FROM records
"""
# An SD card loses power without warning, so each commit is synced.
_WRITER_SETTINGS = f"""
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA wal_autocheckpoint = {CHECKPOINT_PAGES};
"""
_COMMON_SETTINGS = f"""
    PRAGMA temp_store = MEMORY;
    PRAGMA cache_size = -{CACHE_KIB};
    PRAGMA cell_size_check = ON;
"""
_NAME_EVERY_COLUMN = f"""
    SELECT {", ".join(f"{table}.{name}" for table, names in COLUMNS_BY_TABLE.items() for name in names)},
        runs.shift, state.packed_json
    FROM measurements, events, runs, state LIMIT 0
"""


def open_for_writing(path: Path | str) -> sqlite3.Connection:
    """Open a log, and create or migrate it as needed.

    Raises:
        sqlite3.Error: The file cannot be opened, or is not a log.
        MarigraphError: A later release wrote the file in a format that this one cannot use.
    """
    db = sqlite3.connect(path)
    try:
        is_new = _prepare(db, path) == 0
        db.executescript(_WRITER_SETTINGS)
        if is_new:
            db.executescript(f"BEGIN; {_CREATE_FORMAT_1} {_MIGRATE_TO_FORMAT_2} COMMIT;")
        elif _is_format_1(db):
            db.executescript(f"BEGIN; {_MIGRATE_TO_FORMAT_2} COMMIT;")
        db.execute(_NAME_EVERY_COLUMN)
    except BaseException:
        db.close()
        raise
    return db


def open_for_reading(path: Path, *, immutable: bool = False) -> sqlite3.Connection:
    """Open a log of either format without changing it.

    Args:
        path: The log's file.
        immutable: Read without the lock files that SQLite shares between processes, as a read-only card requires.

    Raises:
        sqlite3.Error: The file cannot be opened.
        MarigraphError: A later release wrote the file in a format that this one cannot use.
    """
    db = sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro&immutable={int(immutable)}", uri=True)
    try:
        _prepare(db, path)
        if _is_format_1(db):
            db.execute(_READ_FORMAT_1_AS_2)
    except BaseException:
        db.close()
        raise
    return db


def _prepare(db: sqlite3.Connection, path: Path | str) -> int:
    """Apply the settings of every connection, and return the file's version. A new file has version 0."""
    db.text_factory = _decode_text
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if not 0 <= version <= MAX_PLAUSIBLE_VERSION:
        raise sqlite3.DatabaseError("its header is damaged")
    if version > COMPATIBLE_VERSION:
        raise MarigraphError(f"{path} was written by a later Marigraph: install that version again.")
    db.executescript(_COMMON_SETTINGS)
    return version


def _is_format_1(db: sqlite3.Connection) -> bool:
    return db.execute("SELECT 1 FROM sqlite_master WHERE name = 'measurements'").fetchone() is None


def _decode_text(data: bytes) -> str | bytes:
    """Leave damaged text as bytes, so that it spoils its own row and not the whole query."""
    with suppress(UnicodeDecodeError):
        return data.decode()
    return data
