"""Keeping the log's file through a year on an SD card: retention, a full disk, and corruption."""

import logging
import shutil
from collections.abc import Callable
from contextlib import suppress
from itertools import repeat
from pathlib import Path
from typing import TypeVar

from marigraph_core.protocol.entries import INTERVAL
from marigraph_gauge.log import aside
from marigraph_gauge.log.tables import FAULTS, FILE_NAME, Stretch, Tables, is_corruption, is_full, is_unusable

logger = logging.getLogger(__name__)
T = TypeVar("T")

HOUR = 3600 // INTERVAL  # entries; the log is cut back an hour at a time
# Even deleting needs room. This file is given up when the disk fills, so that there is some.
RESERVE_BYTES = 4_000_000
FEWEST_PAGES = 200
UNLIMITED_PAGES = 2**30

FULL = "The disk is full, so the oldest records are being dropped: free some space."
DAMAGED = "Some entries in the log are damaged: replace the card at the next visit."


class Card:
    def __init__(self, folder: Path, keep: int) -> None:
        self.folder, self._keep = folder, keep
        self.tables: Tables | None = None
        self.was_read = False
        self.may_have_lost_names = True
        self._salvage: aside.Salvage | None = None
        self._passing_fault: str | None = None
        self._lasting_fault: str | None = None
        self._full = self._is_new = False
        self.open()
        self._is_new = False

    @property
    def fault(self) -> str | None:
        return self._passing_fault or (FULL if self._full else None) or self._lasting_fault

    @property
    def is_stuck(self) -> bool:
        """A file that was opened on a read-only card, or on one since pulled out, never works again."""
        return self._passing_fault is not None

    @property
    def is_whole(self) -> bool:
        return self.reaches(0)

    def reaches(self, place: int) -> bool:
        """Whether what it lacks from `place` on is gone for good."""
        return self.tables is not None and (self._salvage is None or place >= self._salvage.reached)

    def free_bytes(self) -> int:
        try:
            return shutil.disk_usage(self.folder).free
        except OSError:
            return 0

    def open(self) -> None:
        for _ in range(3):
            self.close()
            try:
                self.tables = Tables.create(self.folder / FILE_NAME)
                self.tables.check_end()
                self._salvage = aside.Salvage.begin(self.folder, self.tables, self._keep)
            except FAULTS as error:
                self.close()
                self._passing_fault = f"The log cannot be opened ({error}), so it is kept in memory: check the card."
                with suppress(OSError):
                    self._set_aside() if is_unusable(error) else self._free_some(is_full(error))
            else:
                self._passing_fault = None
                self._tend_reserve()
                break
        else:
            with suppress(*FAULTS):
                self.tables = Tables.frozen(self.folder)
        if self.tables:
            self.was_read = self._is_new = self.may_have_lost_names = True

    def close(self) -> None:
        if self.tables:
            self.tables.close()
        self.tables = self._salvage = None

    def read(self, query: Callable[[Tables], T]) -> T | None:
        """None only if the log is then out of reach."""
        for tries_left in (1, 0):
            if not (tables := self.tables):
                break
            try:
                return query(tables)
            except FAULTS as error:
                self._passing_fault = f"The log cannot be read ({error}): check the card."
                self._start_afresh() if tries_left and is_corruption(error) else self.close()
            finally:
                if tables.passed_over:
                    tables.passed_over, self.may_have_lost_names = False, True
                    self._lasting_fault = self._lasting_fault or DAMAGED
        return None

    def runs(self) -> list[Stretch]:
        return self.read(Tables.runs) or []

    def write(self, change: Callable[[Tables], object]) -> bool:
        """Return whether it was made."""
        for _ in range(3):
            if not self.tables:
                break
            try:
                change(self.tables)
            except FAULTS as error:
                self._passing_fault = f"The log cannot be written ({error}): check the card and its free space."
                if is_corruption(error):
                    self._start_afresh()
                elif is_full(error):
                    with suppress(*FAULTS):
                        self._make_room(self.tables)
                else:
                    break
            else:
                self._passing_fault = None
                return True
        return False

    def tend(self) -> bool:
        """One short step of what is due. Return whether the file has been opened since the last."""
        if not self.is_stuck:
            oldest, newest = self.read(lambda tables: tables.places() or (0, 0)) or (0, 0)
            if self._salvage:
                self.write(self._salvage_more)
            elif newest - oldest >= self._keep + HOUR:
                self.write(_drop_oldest_hour)
        if self._full:
            self._tend_reserve()
        is_new, self._is_new = self._is_new, False
        return is_new

    def _salvage_more(self, tables: Tables) -> None:
        if self._salvage and not self._salvage.step(tables):
            self._salvage = None

    def _free_some(self, at_any_cost: bool) -> None:
        if at_any_cost and not self._reserve.exists():
            aside.delete(aside.logs(self.folder))
        self._reserve.unlink()

    def _make_room(self, tables: Tables) -> None:
        """Stop the file from growing, and reuse its oldest pages."""
        if older := aside.logs(self.folder):
            aside.delete(older)
            self._tend_reserve()
            return
        if not self._full:
            self._full = True
            logger.error("The disk is full.")
        self._reserve.unlink(missing_ok=True)
        tables.pragma("wal_checkpoint(RESTART)")
        _stop_growing(tables)
        # Where pages are already free, dropping more would lose records for nothing.
        if tables.pragma("freelist_count") < 100:
            _drop_oldest_hour(tables)

    def _tend_reserve(self) -> None:
        if not self.tables:
            return
        with suppress(*FAULTS):
            if self.free_bytes() > 4 * RESERVE_BYTES:
                if not self._reserve.exists():
                    with self._reserve.open("wb") as file:
                        file.writelines(repeat(bytes(1000), RESERVE_BYTES // 1000))
                self.tables.pragma(f"max_page_count = {UNLIMITED_PAGES}")
                self._full = False
            elif not self._reserve.exists():  # it has been given up
                self._full = True
                _stop_growing(self.tables)

    def _start_afresh(self) -> None:
        self.close()
        with suppress(OSError):
            self._set_aside()
        self.open()

    def _set_aside(self) -> None:
        name = aside.set_aside(self.folder)
        self._lasting_fault = f"The log was corrupt and was set aside as {name}: replace the card at the next visit."
        logger.error("%s", self._lasting_fault)

    @property
    def _reserve(self) -> Path:
        return self.folder / "reserve"


def _stop_growing(tables: Tables) -> None:
    # SQLite raises a limit that is under the file's size to that size.
    tables.pragma(f"max_page_count = {FEWEST_PAGES}")


def _drop_oldest_hour(tables: Tables) -> None:
    oldest, newest = tables.places() or (0, 0)
    tables.drop_before(min(oldest + HOUR, newest - HOUR))  # the newest stay, or `seq` would not count on
