"""A corrupt log is set aside. What can still be read of it is copied to the new one, newest first, in short steps."""

import secrets
import sqlite3
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from marigraph_gauge.log.tables import FAULTS, FILE_NAME, LAST_PLACE, ROWS_AT_ONCE, Row, Tables, is_unusable

KEPT = 3  # a failing card may corrupt one log after another
PAGE = 4096


def set_aside(folder: Path) -> str:
    name = f"corrupt-{secrets.token_hex(4)}.sqlite"
    for ending in ("-wal", "-shm", ""):
        with suppress(FileNotFoundError):
            (folder / f"{FILE_NAME}{ending}").rename(folder / f"{name}{ending}")
    # Those that have been copied go first, and then those that hold the least.
    delete(sorted(logs(folder), key=lambda path: (not _mark(path).exists(), path.stat().st_size))[:-KEPT])
    return name


def logs(folder: Path) -> list[Path]:
    return list(folder.glob("corrupt-*.sqlite"))


def delete(paths: list[Path]) -> None:
    for path in paths:
        for file in path.parent.glob(f"{path.name}*"):
            file.unlink()


class Salvage:
    """It keeps no record of its progress: after a restart it goes on from the new log's oldest entry."""

    def __init__(self, folder: Path, reached: int, floor: int) -> None:
        self._folder, self.reached, self._floor = folder, reached, floor

    @classmethod
    def begin(cls, folder: Path, new: Tables, keep: int) -> Self | None:
        """Take the first step, so that a run can count on and resume. None if no more are needed."""
        if not _uncopied(folder):
            return None
        with _opened(folder) as old:
            newest = max(map(_last_place, old), default=0)
            held = new.places()
            states = [] if held else [row for log in old for row in _or_none(log, "SELECT * FROM state") or []]
        salvage = cls(folder, held[0] if held else newest + 1, floor=max(0, (held[1] if held else newest) - keep))
        return salvage if salvage.step(new, states) else None

    def step(self, new: Tables, states: list[Row] | None = None) -> bool:
        """Return whether there may be more."""
        first = max(self._floor, self.reached - ROWS_AT_ONCE)
        with _opened(self._folder) as old:
            rows = {
                table: [row for log in old for row in _readable(log, table, first, self.reached - 1)]
                for table in Tables.OF_ENTRIES
            }
            more = first > self._floor and any(
                _or_none(log, f"SELECT 1 FROM {table} WHERE place < ? LIMIT 1", first) != []
                for log in old
                for table in Tables.OF_ENTRIES
            )
        new.insert(rows, states or [], doubtful=True)
        self.reached = first
        if not more:
            for path in _uncopied(self._folder):
                _mark(path).touch()
        return more


def _mark(path: Path) -> Path:
    return path.with_name(f"{path.name}-copied")


def _uncopied(folder: Path) -> list[Path]:
    """The newest last."""
    return sorted((path for path in logs(folder) if not _mark(path).exists()), key=lambda path: path.stat().st_mtime)


@contextmanager
def _opened(folder: Path) -> Iterator[list[Tables]]:
    with ExitStack() as stack:
        yield [stack.enter_context(closing(log)) for log in map(_open, _uncopied(folder)) if log]


def _open(path: Path) -> Tables | None:
    for mend in (False, True):
        try:
            if mend:
                _renew_first_page(path)
            return Tables.create(path)
        except FAULTS as error:
            if not is_unusable(error):
                raise
    return None


def _renew_first_page(path: Path) -> None:
    """It holds only the header and the schema, which are alike in every log."""
    if path.stat().st_size > PAGE:
        with closing(Tables.create(":memory:")) as empty, path.open("r+b") as file:
            page = bytearray(empty.db.serialize()[:PAGE])
            page[28:32] = bytes(4)  # the count of pages, which SQLite then takes from the file's size
            file.write(page)


def _or_none(log: Tables, query: str, *values: int) -> list[Any] | None:
    try:
        return log.db.execute(query, values).fetchall()
    except (sqlite3.Error, MemoryError):  # a damaged row may claim any length
        return None


def _readable(log: Tables, table: str, first: int, last: int) -> list[Row]:
    """Close in on a damaged page from both sides."""
    try:
        return log.rows(table, first, last)
    except (sqlite3.Error, MemoryError):
        middle = (first + last) // 2
        return [] if first >= last else _readable(log, table, first, middle) + _readable(log, table, middle + 1, last)


def _last_place(log: Tables) -> int:
    """Of the last entry that can be read. A power cut harms the last page above all, so max() would not do."""

    def nothing_from(place: int) -> bool:
        return not any(
            _or_none(log, f"SELECT 1 FROM {table} WHERE place BETWEEN ? AND ? LIMIT 1", place + leap, LAST_PLACE)
            for leap in (0, *(4**power for power in range(12)))  # over any damage on the way
            for table in Tables.OF_ENTRIES
        )

    return max(0, bisect_left(range(LAST_PLACE), True, key=nothing_from) - 1)
