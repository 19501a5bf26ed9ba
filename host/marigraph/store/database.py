"""Opening the store, transactions, and backups."""

import fcntl
import os
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

from marigraph.store import schema
from marigraph_core.errors import InputError, MarigraphError
from marigraph_core.files import whole_file

FILE_NAME = "store.sqlite"
WRITER_QUEUE_FILE = "turnstile"
BUSY_TIMEOUT_S = 30
MIGRATION_BUSY_TIMEOUT_S = 3
FOREVER = 1e12  # Unix seconds beyond any record. A period with no start begins at -FOREVER.

# A power cut may cost the last commits, but the gauges still hold those records and are asked again.
# Some builds of SQLite overwrite all that is deleted, which the means do not need.
_WRITER_PRAGMAS = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    PRAGMA cache_size = -64000;
    PRAGMA secure_delete = OFF;
    PRAGMA wal_autocheckpoint = 8000;
    PRAGMA journal_size_limit = 64000000;
"""

Mode = Literal["ro", "rw", "rwc"]


class Database(sqlite3.Connection):
    """A connection to the store in `folder`."""

    folder: Path


@contextmanager
def opened(folder: Path, mode: Mode = "ro") -> Iterator[Database]:
    """Open the store in autocommit mode. A store of an earlier version is migrated first.

    Args:
        folder: The host's `data_dir`.
        mode: "ro" to read, "rw" to write, or "rwc" to write and to create the store if there is none.

    Raises:
        MarigraphError: The store is absent, damaged, of a later version, or closed to this user.
    """
    with _explained_errors(folder):
        if mode == "rwc":
            folder.mkdir(parents=True, exist_ok=True)
        db = _connect(folder, mode)
        try:
            if _version(db) < schema.VERSION:
                db.close()
                _create_or_migrate(folder)
                db = _connect(folder, mode)
            if mode != "ro":
                db.executescript(_WRITER_PRAGMAS)
            yield db
        finally:
            db.close()


@contextmanager
def snapshot(folder: Path) -> Iterator[Database]:
    """Read the store as it is at one moment. Be brief, because the write-ahead log cannot shrink meanwhile."""
    with opened(folder) as db:
        db.execute("BEGIN")
        yield db


@contextmanager
def transaction(db: Database) -> Iterator[None]:
    """Commit all that the block writes, or none of it if the block raises."""
    with _writer_queue(db.folder):
        db.execute("BEGIN IMMEDIATE")
    with db:
        yield


@contextmanager
def durable_transaction(db: Database) -> Iterator[None]:
    """A transaction that is on the disk when it ends. Use it for what no gauge could send again."""
    db.execute("PRAGMA synchronous = FULL")
    try:
        with transaction(db):
            yield
    finally:
        db.rollback()
        db.execute("PRAGMA synchronous = NORMAL")


@contextmanager
def consistent_reads(db: Database) -> Iterator[None]:
    """Let the queries of the block see one state of the store, whether or not a transaction is open."""
    db.execute("SAVEPOINT reading")
    try:
        yield
    finally:
        if db.in_transaction:
            db.execute("RELEASE reading")


def fetch_value(db: sqlite3.Connection, query: str, *parameters: Any) -> Any:
    """Return the first column of the query's first row, or None if there is no row."""
    row = db.execute(query, parameters).fetchone()
    return row[0] if row else None


def get_state(db: Database, name: str) -> Any:
    """Return the number or text that was saved under `name`, or None."""
    return fetch_value(db, "SELECT value FROM state WHERE name = ?", name)


def set_state(db: Database, name: str, value: float | str | None) -> None:
    """Save one number or text for the whole host."""
    db.execute("REPLACE INTO state VALUES (?, ?)", (name, value))


def back_up(folder: Path, path: Path) -> None:
    """Copy the store as it is at one moment, while the host goes on writing. The store is not migrated.

    Raises:
        MarigraphError: The store cannot be read, or `path` cannot be written or lies in `folder`.
    """
    if path.resolve().parent == folder.resolve():
        raise InputError(f"{path} is in the store's own folder: put the copy somewhere else.")
    with _explained_errors(folder), closing(_connect(folder, "ro")) as db:
        _version(db)
        with whole_file(path) as scratch, closing(sqlite3.connect(scratch)) as copy:
            try:
                copy.execute("PRAGMA journal_mode = OFF")  # A failure must leave no journal behind.
                # Python handles a signal only between two steps. The open transaction keeps the steps consistent.
                db.execute("BEGIN")
                _version(db)
                db.backup(copy, pages=4096, progress=lambda *_: None)
                copy.execute("PRAGMA journal_mode = DELETE")  # The copy is one file, readable wherever it is put.
            except sqlite3.OperationalError as error:
                raise MarigraphError(f"Cannot write {path} ({error}): choose another place.") from error


@contextmanager
def file_lock(path: Path, *, wait: bool = True) -> Iterator[None]:
    """Hold an exclusive lock, which the kernel releases however the process ends.

    Raises:
        BlockingIOError: Another holds the lock, and `wait` is false.
    """
    handle = os.open(path, os.O_RDONLY | os.O_CREAT | os.O_NOFOLLOW, 0o644)
    try:
        _give_to_owner_of_folder(path)
        fcntl.flock(handle, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(handle)


def _give_to_owner_of_folder(path: Path) -> None:
    """A command that runs under sudo must leave no file that the host's own user cannot open."""
    if os.geteuid() == 0:
        folder = path.parent.stat()
        with suppress(PermissionError):  # Some file systems have no owners.
            os.chown(path, folder.st_uid, folder.st_gid, follow_symlinks=False)


def _writer_queue(folder: Path) -> AbstractContextManager[None]:
    """SQLite does not queue its writers, so an import could starve the host. The holder of this lock writes next."""
    return file_lock(folder / WRITER_QUEUE_FILE)


def _connect(folder: Path, mode: Mode, timeout_s: float = BUSY_TIMEOUT_S) -> Database:
    path = folder / FILE_NAME
    if mode != "rwc" and not path.exists():
        raise InputError(f"There is no store in {folder}: check data_dir, or run marigraph serve or import first.")
    address = f"{path.resolve().as_uri()}?mode={mode}"
    db = sqlite3.connect(address, timeout_s, isolation_level=None, check_same_thread=False, factory=Database, uri=True)
    db.folder = folder
    return db


def _version(db: Database) -> int:
    version = int(fetch_value(db, "PRAGMA user_version"))
    if version > schema.VERSION:
        raise MarigraphError(f"{db.folder / FILE_NAME} was written by a later Marigraph: install that version again.")
    return version


def _create_or_migrate(folder: Path) -> None:
    with _writer_queue(folder), closing(_connect(folder, "rwc", MIGRATION_BUSY_TIMEOUT_S)) as db:
        _give_to_owner_of_folder(folder / FILE_NAME)  # SQLite gives its other files the owner of this one.
        version = _version(db)
        if version == schema.VERSION:
            return  # Another process has just done it.
        if version > 0:
            # This fails while a host of the earlier release has the store open. Its tables must not change under it.
            db.execute("PRAGMA locking_mode = EXCLUSIVE")
        try:
            db.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            raise MarigraphError(
                f"{folder / FILE_NAME} must be upgraded, but it is in use: stop the host of the earlier release."
            ) from error
        with db:
            if version == 0:
                schema.create(db)
            else:
                schema.migrate_from_1(db)


@contextmanager
def _explained_errors(folder: Path) -> Iterator[None]:
    """Turn the faults of the file into messages. The faults of a query are bugs, and pass unchanged."""
    path = folder / FILE_NAME
    try:
        yield
    except PermissionError as error:
        if error.filename is None or not Path(error.filename).is_relative_to(folder):
            raise
        raise MarigraphError(f"Cannot use {path} ({error.strerror}): {_cure_for_access(folder)}.") from error
    except sqlite3.OperationalError as error:
        raise MarigraphError(f"Cannot use {path} ({error}): {_cure_for_access(folder)}.") from error
    except sqlite3.DatabaseError as error:
        if type(error) is not sqlite3.DatabaseError:
            raise
        raise MarigraphError(f"Cannot use {path} ({error}): restore a backup.") from error


def _cure_for_access(folder: Path) -> str:
    if os.access(folder, os.R_OK | os.W_OK | os.X_OK):
        return "check its folder's space and permissions"
    return "this user may not write to its folder, so run the command with sudo"
