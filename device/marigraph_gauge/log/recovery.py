"""Setting a log aside, and copying what plain SQL can still read from a corrupt one. The old file is never changed."""

import secrets
import sqlite3
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Self

from marigraph_gauge.log import schema
from marigraph_gauge.log.failures import STORAGE_ERRORS, is_unusable
from marigraph_gauge.log.tables import ENTRY_TABLES, MAX_ROW, ROWS_PER_COPY, Row, Tables

CORRUPT_LOGS_KEPT = 3  # A failing card may corrupt one log after another.
READ_ERRORS = (sqlite3.Error, MemoryError)  # A damaged row may claim any length.
# A search for later rows starts again at each of these distances, to get past damaged pages of any extent.
SEARCH_DISTANCES = (0, *(4**power for power in range(12)))


def set_aside_corrupt(folder: Path) -> str:
    """Rename the log so that `Recovery` finds it, and return its new name."""
    name = _rename_log(folder, "corrupt")
    # The logs that have been copied are deleted first, and then those that hold the least.
    by_worth = sorted(_corrupt_logs(folder), key=lambda path: (not _copied_mark(path).exists(), path.stat().st_size))
    _delete(by_worth[:-CORRUPT_LOGS_KEPT])
    return name


def set_aside_other_station(folder: Path, station: str) -> str:
    """Rename a log that belongs to another station, so that none of it is sent or copied. Return its new name."""
    _mark_all_copied(folder)
    return _rename_log(folder, f"station-{station}")


def delete_set_aside(folder: Path) -> bool:
    """Delete every log that was set aside, and return whether there was any."""
    paths = [*_corrupt_logs(folder), *folder.glob("station-*.sqlite")]
    _delete(paths)
    return bool(paths)


class Recovery:
    """Copies from corrupt logs into the new one, newest rows first, in short steps.

    It saves no progress. After a restart it goes on from the oldest row of the new log.
    """

    def __init__(self, folder: Path, copied_from: int, oldest_wanted: int) -> None:
        self.copied_from = copied_from  # every readable row from this number on has been copied
        self._folder = folder
        self._oldest_wanted = oldest_wanted

    @classmethod
    def begin(cls, folder: Path, new_log: Tables, retained_rows: int) -> Self | None:
        """Copy the saved states and the newest rows at once, so that the gauge can resume from them.

        Returns:
            The recovery, or None if nothing more is to be copied.
        """
        if not _uncopied_logs(folder):
            return None
        oldest, newest = new_log.row_range()
        if newest == 0:
            with _opened_logs(folder) as old_logs:
                newest = max(map(_last_readable_row, old_logs), default=0)
                states = [row for log in old_logs for row in _readable_states(log)]
            new_log.insert({}, states)
            oldest = newest + 1
        recovery = cls(folder, copied_from=oldest, oldest_wanted=max(0, newest - retained_rows))
        return recovery if recovery.step(new_log) else None

    def step(self, new_log: Tables) -> bool:
        """Copy the next rows, and return whether there may be more."""
        first = max(self._oldest_wanted, self.copied_from - ROWS_PER_COPY)
        last = self.copied_from - 1
        with _opened_logs(self._folder) as old_logs:
            rows = {
                table: [row for log in old_logs for row in _readable_rows(log, table, first, last)]
                for table in ENTRY_TABLES
            }
            more = first > self._oldest_wanted and any(_may_have_rows_before(log, first) for log in old_logs)
        # One damaged row must not be listed as a run, because it would cut its real run short.
        new_log.insert(rows, [], min_rows_per_run=2)
        self.copied_from = first
        if not more:
            _mark_all_copied(self._folder)
        return more


def _rename_log(folder: Path, prefix: str) -> str:
    name = f"{prefix}-{secrets.token_hex(4)}.sqlite"
    for suffix in ("-wal", "-shm", ""):
        with suppress(FileNotFoundError):
            (folder / f"{schema.FILE_NAME}{suffix}").rename(folder / f"{name}{suffix}")
    return name


def _delete(logs: list[Path]) -> None:
    for log in logs:
        for file in log.parent.glob(f"{log.name}*"):
            file.unlink()


def _corrupt_logs(folder: Path) -> list[Path]:
    return list(folder.glob("corrupt-*.sqlite"))


def _copied_mark(log: Path) -> Path:
    return log.with_name(f"{log.name}-copied")


def _mark_all_copied(folder: Path) -> None:
    for log in _uncopied_logs(folder):
        _copied_mark(log).touch()


def _uncopied_logs(folder: Path) -> list[Path]:
    """Return them with the newest last, so that its saved states replace the others'."""
    uncopied = [log for log in _corrupt_logs(folder) if not _copied_mark(log).exists()]
    return sorted(uncopied, key=lambda log: log.stat().st_mtime)


@contextmanager
def _opened_logs(folder: Path) -> Iterator[list[Tables]]:
    """Yield the uncopied logs that SQLite can open at all."""
    with ExitStack() as stack:
        logs = []
        for path in _uncopied_logs(folder):
            try:
                logs.append(stack.enter_context(closing(Tables(schema.open_for_reading(path)))))
            except STORAGE_ERRORS as error:
                if not is_unusable(error):
                    raise
        yield logs


def _readable_states(log: Tables) -> list[Row]:
    try:
        return log.state_rows()
    except READ_ERRORS:
        return []


def _readable_rows(log: Tables, table: str, first: int, last: int) -> list[Row]:
    """Halve the range at each error, so that a damaged page costs only the rows on it."""
    try:
        return log.rows(table, first, last)
    except READ_ERRORS:
        if first >= last:
            return []
        middle = (first + last) // 2
        return _readable_rows(log, table, first, middle) + _readable_rows(log, table, middle + 1, last)


def _may_have_rows_before(log: Tables, row: int) -> bool:
    try:
        return any(log.has_rows(table, 0, row - 1) for table in ENTRY_TABLES)
    except READ_ERRORS:
        return True


def _last_readable_row(log: Tables) -> int:
    """Find it by binary search. SQL's max() would fail on the last page, which a power cut harms most often."""

    def is_past_the_end(row: int) -> bool:
        for distance in SEARCH_DISTANCES:
            for table in ENTRY_TABLES:
                with suppress(*READ_ERRORS):
                    if log.has_rows(table, row + distance, MAX_ROW):
                        return False
        return True

    return max(0, bisect_left(range(MAX_ROW), True, key=is_past_the_end) - 1)
