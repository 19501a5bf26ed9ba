"""Keeping the log's file working for a year on an SD card: retention, a full disk, and corruption."""

import logging
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from itertools import repeat
from pathlib import Path
from typing import TypeVar

from marigraph_core.files import unmounted_disk
from marigraph_core.protocol.entries import INTERVAL_S
from marigraph_core.protocol.topics import NAME_PATTERN
from marigraph_core.units import SECONDS_PER_HOUR
from marigraph_gauge.log import recovery
from marigraph_gauge.log.failures import STORAGE_ERRORS, is_corruption, is_disk_full, is_unusable
from marigraph_gauge.log.schema import FILE_NAME
from marigraph_gauge.log.tables import StoredRun, Tables

logger = logging.getLogger(__name__)
T = TypeVar("T")

RECORDS_PER_HOUR = SECONDS_PER_HOUR // INTERVAL_S  # The log is cut back by an hour at a time.
ATTEMPTS = 3
# Even deleting rows needs free space. So a reserve file is kept, and is deleted when the disk fills.
RESERVE_BYTES = 4_000_000
RESERVE_BLOCK_BYTES = 1000
MIN_FREE_BYTES_FOR_RESERVE = 4 * RESERVE_BYTES
MIN_PAGE_LIMIT = 200
NO_PAGE_LIMIT = 2**30
ENOUGH_FREE_PAGES = 100
STATION_STATE = "station"

DISK_FULL = "The disk is full, so the oldest records are being dropped: free some space."
ROWS_DAMAGED = "Some entries in the log are damaged: replace the card at the next visit."


class Storage:
    """The log's file. No error of the disk is raised from here: it is described in `fault` instead.

    Args:
        folder: The data folder.
        station: The station's name. A log that another station wrote is set aside.
        retained_rows: How many entries to keep.
    """

    def __init__(self, folder: Path, station: str, retained_rows: int) -> None:
        self.tables: Tables | None = None  # None while the file is unavailable
        self.times_opened = 0
        self.times_damage_found = 0
        self._folder = folder
        self._station = station
        self._retained_rows = retained_rows
        self._reserve = folder / "reserve"
        self._recovery: recovery.Recovery | None = None
        self._access_fault: str | None = None  # cleared when the file works again
        self._damage_fault: str | None = None  # stays until a restart
        self._is_full = False
        self.open()

    @property
    def fault(self) -> str | None:
        """What is wrong, and the cure."""
        if self._access_fault:
            return self._access_fault
        return DISK_FULL if self._is_full else self._damage_fault

    @property
    def needs_reopening(self) -> bool:
        """Whether access has failed. A file opened on a card that was read-only, or was pulled out, never recovers."""
        return self._access_fault is not None

    def is_complete_from(self, row: int) -> bool:
        """Return whether an entry that cannot be found from this row number on is gone for good."""
        if self.tables is None:
            return False
        return self._recovery is None or row >= self._recovery.copied_from

    def free_bytes(self) -> int:
        """Return the disk's free space, or 0 if that cannot be learned."""
        try:
            return shutil.disk_usage(self._folder).free
        except OSError:
            return 0

    def open(self) -> None:
        """Open the file anew. If it cannot be written, open it for reading at least."""
        if disk := unmounted_disk(self._folder):
            self.close()
            self._access_fault = f"The disk at {disk} is not mounted, so the log is kept in memory: mount it."
            return
        for _ in range(ATTEMPTS):
            if self._try_to_open():
                break
        else:
            self._open_on_read_only_card()
        if self.tables:
            self.times_opened += 1

    def close(self) -> None:
        """Close the file."""
        if self.tables:
            self.tables.close()
        self.tables = None
        self._recovery = None

    def read(self, query: Callable[[Tables], T]) -> T | None:
        """Return the result of `query`, or None if the file is unavailable."""
        for is_retry in (False, True):
            tables = self.tables
            if tables is None:
                break
            damaged_before = tables.damaged_rows
            try:
                result = query(tables)
            except STORAGE_ERRORS as error:
                self._access_fault = f"The log cannot be read ({error}): check the card."
                if is_corruption(error) and not is_retry:
                    self._replace_corrupt_file()
                else:
                    self.close()
                continue
            if tables.damaged_rows > damaged_before:
                self.times_damage_found += 1
                self._damage_fault = self._damage_fault or ROWS_DAMAGED
            return result
        return None

    def runs(self) -> list[StoredRun]:
        """Return the runs in the file, oldest first."""
        return self.read(Tables.runs) or []

    def write(self, change: Callable[[Tables], object]) -> bool:
        """Apply `change`, and return whether that succeeded. It may be called more than once."""
        for _ in range(ATTEMPTS):
            if self.tables is None:
                break
            try:
                change(self.tables)
            except STORAGE_ERRORS as error:
                self._access_fault = f"The log cannot be written ({error}): check the card and its free space."
                if is_corruption(error):
                    self._replace_corrupt_file()
                elif is_disk_full(error):
                    with suppress(*STORAGE_ERRORS):
                        self._make_room(self.tables)
                else:
                    break
            else:
                self._access_fault = None
                return True
        return False

    def maintain(self) -> None:
        """Do one short step of recovery or of retention, if any is due."""
        if not self.needs_reopening:
            oldest, newest = self.read(Tables.row_range) or (0, 0)
            if self._recovery:
                self.write(self._continue_recovery)
            elif newest - oldest >= self._retained_rows + RECORDS_PER_HOUR:
                self.write(_delete_oldest_hour)
        if self._is_full:
            self._check_reserve()

    def _try_to_open(self) -> bool:
        """Return whether the file is open for writing. If not, remove the obstacle where that is possible."""
        self.close()
        try:
            self.tables = Tables.writable(self._folder / FILE_NAME)
            self.tables.check_last_page()
            self._recovery = recovery.Recovery.begin(self._folder, self.tables, self._retained_rows)
            owner = _owner(self.tables)
            if owner is None:
                self.tables.write([], {STATION_STATE: self._station})
            elif owner != self._station:
                self.close()
                name = recovery.set_aside_other_station(self._folder, owner)
                logger.warning("The log belongs to the station %s, so it was set aside as %s.", owner, name)
                return False
        except STORAGE_ERRORS as error:
            self.close()
            self._access_fault = f"The log cannot be opened ({error}), so it is kept in memory: check the card."
            with suppress(OSError):
                if is_unusable(error):
                    self._set_aside_corrupt()
                else:
                    self._free_space(is_disk_full(error))
            return False
        self._access_fault = None
        self._check_reserve()
        return True

    def _open_on_read_only_card(self) -> None:
        with suppress(*STORAGE_ERRORS):
            write_ahead_log = self._folder / f"{FILE_NAME}-wal"
            if write_ahead_log.exists() and write_ahead_log.stat().st_size:
                return  # The newest entries are in that file, and would be missed.
            tables = Tables.read_only(self._folder, immutable=True)
            tables.check_last_page()
            if _owner(tables) in (None, self._station):
                self.tables = tables

    def _continue_recovery(self, tables: Tables) -> None:
        if self._recovery and not self._recovery.step(tables):
            self._recovery = None

    def _free_space(self, disk_is_full: bool) -> None:
        if disk_is_full and not self._reserve.exists():
            recovery.delete_set_aside(self._folder)
        self._reserve.unlink()

    def _make_room(self, tables: Tables) -> None:
        """Delete the logs that were set aside. Failing that, stop the file from growing and reuse its oldest pages."""
        if recovery.delete_set_aside(self._folder):
            self._check_reserve()
            return
        if not self._is_full:
            self._is_full = True
            logger.error("The disk is full.")
        self._reserve.unlink(missing_ok=True)
        tables.pragma("wal_checkpoint(RESTART)")
        _stop_growing(tables)
        if tables.pragma("freelist_count") < ENOUGH_FREE_PAGES:
            _delete_oldest_hour(tables)

    def _check_reserve(self) -> None:
        """With ample space, make the reserve and let the file grow. With the reserve used up, stop its growth."""
        if self.tables is None:
            return
        with suppress(*STORAGE_ERRORS):
            if self.free_bytes() > MIN_FREE_BYTES_FOR_RESERVE:
                if not self._reserve.exists():
                    with self._reserve.open("wb") as file:
                        file.writelines(repeat(bytes(RESERVE_BLOCK_BYTES), RESERVE_BYTES // RESERVE_BLOCK_BYTES))
                self.tables.pragma(f"max_page_count = {NO_PAGE_LIMIT}")
                self._is_full = False
            elif not self._reserve.exists():
                self._is_full = True
                _stop_growing(self.tables)

    def _replace_corrupt_file(self) -> None:
        self.close()
        with suppress(OSError):
            self._set_aside_corrupt()
        self.open()

    def _set_aside_corrupt(self) -> None:
        name = recovery.set_aside_corrupt(self._folder)
        self._damage_fault = f"The log was corrupt and was set aside as {name}: replace the card at the next visit."
        logger.error("%s", self._damage_fault)


def _owner(tables: Tables) -> str | None:
    """Return the name of the station that wrote the log. Format 1 did not record it."""
    name = tables.state(STATION_STATE)
    return name if isinstance(name, str) and re.fullmatch(NAME_PATTERN, name) else None


def _stop_growing(tables: Tables) -> None:
    # SQLite raises a limit that is under the file's size to that size.
    tables.pragma(f"max_page_count = {MIN_PAGE_LIMIT}")


def _delete_oldest_hour(tables: Tables) -> None:
    oldest, newest = tables.row_range()
    # The newest hour always stays, because the next run counts on from it.
    tables.delete_before(min(oldest + RECORDS_PER_HOUR, newest - RECORDS_PER_HOUR))
