"""Keeping the log through a year on an SD card: retention, a full disk, and corruption."""

import logging
import secrets
import shutil
import sqlite3
import zlib
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from itertools import repeat
from pathlib import Path
from typing import Any, TypeVar

from marigraph_core.entries import INTERVAL, Entry, Span
from marigraph_gauge.log.tables import FILE_NAME, Logged, Tables

logger = logging.getLogger(__name__)
T = TypeVar("T")

HOUR = 3600 // INTERVAL  # entries; the log is cut back an hour at a time
UNWRITTEN_LIMIT = 6 * HOUR
# Even deleting needs room. This file is given up when the disk fills, so that there is some.
RESERVE_BYTES = 4_000_000
KEPT_ASIDE = 3  # a failing card may corrupt one log after another
MEMORY_PAGES = 1000
FEWEST_PAGES = 200
UNLIMITED_PAGES = 2**30


class Log:
    """No fault of the disk is raised from here: it is told in `fault`, and measuring goes on."""

    def __init__(self, folder: Path, retention_days: float) -> None:
        self.folder, self._keep = folder, int(retention_days * 24 * HOUR)
        self.run = secrets.randbits(48)
        self._unwritten: deque[Entry] = deque(maxlen=UNWRITTEN_LIMIT)
        self._states: dict[str, Any] = {}
        self._write_fault: str | None = None
        self._lasting_fault: str | None = None
        self._full = self._in_memory = False
        self.last = 0
        self._tables = self._open()
        runs: list[Span] = self._read(lambda tables: tables.runs(0), [])
        self.previous = runs[-1] if runs else None
        self.last = self.previous.last if self.previous else 0
        self.first = self.last + 1
        self.oldest = runs[0].first if runs else self.first
        self._tend_reserve()

    @property
    def span(self) -> Span:
        return Span(run=self.run, first=self.first, last=self.last)

    @property
    def fault(self) -> str | None:
        full = "The disk is full, so the oldest records are being dropped: free some space." if self._full else None
        return self._write_fault or full or self._lasting_fault

    def next_key(self) -> dict[str, Any]:
        self.last += 1
        return {"run": self.run, "seq": self.last}

    def commit(self, entries: list[Entry], states: dict[str, Any]) -> None:
        """What cannot be written now waits in memory, and goes with the next commit."""
        self._unwritten.extend(entries)
        self._states |= states
        if not (self._unwritten or self._states):
            return
        for _ in range(3):
            try:
                self._tables.write(self._unwritten, self._states)
            except sqlite3.Error as error:
                self._write_fault = f"The log cannot be written ({error}): check the card and its free space."
                if not self._recover(error):
                    break
            else:
                self._unwritten.clear()
                self._states, self._write_fault = {}, None
                break
        if self.last - self.oldest >= self._keep + HOUR:
            with suppress(sqlite3.Error):
                self._drop_oldest_hour()
        if self._full:
            self._tend_reserve()

    def entries(self, span: Span) -> list[Entry] | None:
        """What is held of `span`, or None if that cannot be known just now."""

        def read(tables: Tables) -> list[Entry] | None:
            found = [*tables.records(span.first, span.last), *tables.events(span.first, span.last), *self._unwritten]
            return sorted(filter(span.holds, found), key=lambda entry: entry.seq)

        # Without the card, what earlier runs left on it is out of reach, but it is not gone.
        return None if self._in_memory and span.run != self.run else self._read(read, None)

    def records_after(self, seq: int) -> list[Logged]:
        """The tail that follows a snapshot. Snapshots are hourly, so a longer one is cut short."""
        return self._read(lambda tables: tables.records(max(seq + 1, self.last - 3 * HOUR), self.last), [])

    def runs(self, since: int) -> list[Span]:
        earlier: list[Span] = self._read(lambda tables: tables.runs(since), [])
        present = [Span(run=self.run, first=max(since, self.first), last=self.last)] if since <= self.last else []
        return [span for span in earlier if span.run != self.run] + present

    def state(self, name: str) -> Any:
        return self._read(lambda tables: tables.state(name), None)

    def free_bytes(self) -> int:
        try:
            return shutil.disk_usage(self.folder).free
        except OSError:
            return 0

    def close(self) -> None:
        self._tables.db.close()

    def _read(self, query: Callable[[Tables], T], otherwise: T) -> T:
        try:
            return query(self._tables)
        except (sqlite3.Error, ValueError, TypeError, OverflowError, OSError, zlib.error) as error:
            if _is_corruption(error):
                self._start_afresh()
            return otherwise

    def _open(self) -> Tables:
        for _ in range(3):
            try:
                return Tables.create(self.folder / FILE_NAME)
            except (sqlite3.Error, UnicodeDecodeError) as error:  # SQLite's complaint may quote damaged bytes
                problem = error
                with suppress(OSError):
                    # While opening, a plain error means that the tables are not ours.
                    if _is_corruption(error) or _code(error) == sqlite3.SQLITE_ERROR:
                        self._set_aside()
                    else:
                        self._reserve.unlink()
        self._lasting_fault = (
            f"The log cannot be opened ({problem}), so it is kept in memory: mend the card and restart."
        )
        logger.error("%s", self._lasting_fault)
        self._in_memory = True
        tables = Tables.create(":memory:")
        tables.pragma(f"max_page_count = {MEMORY_PAGES}")
        return tables

    def _recover(self, error: sqlite3.Error) -> bool:
        """Return whether it is worth writing again at once."""
        if _is_corruption(error):
            self._start_afresh()
        elif _code(error) == sqlite3.SQLITE_FULL:
            with suppress(sqlite3.Error, OSError):
                self._make_room()
        else:
            return False
        return True

    def _make_room(self) -> None:
        """Stop the file from growing, and reuse its oldest pages."""
        if not self._in_memory and (aside := self._logs_set_aside()):  # older than anything in this one
            _delete(aside)
            self._tend_reserve()
            return
        if not self._full:
            self._full = True
            logger.error("The disk is full.")
        self._reserve.unlink(missing_ok=True)
        self._tables.pragma("wal_checkpoint(RESTART)")
        self._stop_growing()
        # Where pages are already free, dropping more would lose records for nothing.
        if self._tables.pragma("freelist_count") < 100:
            self._drop_oldest_hour()

    def _stop_growing(self) -> None:
        # SQLite raises a limit that is under the file's size to that size.
        self._tables.pragma(f"max_page_count = {FEWEST_PAGES}")

    def _drop_oldest_hour(self) -> None:
        # The newest entries stay, or `seq` would not count on.
        until = max(self.oldest, min(self.oldest + HOUR, self.last - len(self._unwritten) - HOUR))
        self._tables.drop_before(until)
        self.oldest = until

    def _tend_reserve(self) -> None:
        if self._in_memory:
            return
        with suppress(OSError, sqlite3.Error):
            if self.free_bytes() > 4 * RESERVE_BYTES:
                if not self._reserve.exists():
                    with self._reserve.open("wb") as file:
                        file.writelines(repeat(bytes(1000), RESERVE_BYTES // 1000))
                self._tables.pragma(f"max_page_count = {UNLIMITED_PAGES}")
                self._full = False
            elif not (self._full or self._reserve.exists()):  # an earlier run gave it up
                self._full = True
                self._stop_growing()

    def _start_afresh(self) -> None:
        self.close()
        with suppress(OSError):
            self._set_aside()
        self._tables = self._open()
        self.oldest = self._unwritten[0].seq if self._unwritten else self.last + 1

    def _set_aside(self) -> None:
        name = f"corrupt-{secrets.token_hex(4)}.sqlite"
        for ending in ("-wal", "-shm", ""):
            with suppress(FileNotFoundError):
                (self.folder / f"{FILE_NAME}{ending}").rename(self.folder / f"{name}{ending}")
        self._lasting_fault = f"The log was corrupt and was set aside as {name}: replace the card at the next visit."
        logger.error("%s", self._lasting_fault)
        _delete(self._logs_set_aside()[:-KEPT_ASIDE])

    def _logs_set_aside(self) -> list[Path]:
        """Those that hold the least come first."""
        return sorted(self.folder.glob("corrupt-*.sqlite"), key=lambda path: path.stat().st_size)

    @property
    def _reserve(self) -> Path:
        return self.folder / "reserve"


def _delete(logs: list[Path]) -> None:
    for path in logs:
        for file in path.parent.glob(f"{path.name}*"):
            file.unlink()


def _code(error: Exception) -> int | None:
    return error.sqlite_errorcode & 0xFF if hasattr(error, "sqlite_errorcode") else None


def _is_corruption(error: Exception) -> bool:
    # SQLite has no checksums: a damaged page may read as values that make no sense, which only Python then refuses.
    if _code(error) is None:
        return not isinstance(error, sqlite3.ProgrammingError)
    return _code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
