"""Sets of whole numbers that are stored as ranges, such as the seq numbers received or the seconds that need work."""

from collections.abc import Iterable, Iterator
from sqlite3 import Connection
from typing import Any

Range = tuple[Any, Any]  # The first and the last number, both included.


class RangeSet:
    """An SQL table of disjoint ranges for each owner. The owner is a station or a run.

    Args:
        table: The name of a table with the columns `owner`, `first` and `last`.
        gap_tolerance: Ranges that are no further apart than this are merged.
    """

    def __init__(self, table: str, gap_tolerance: int) -> None:
        self.table = table
        self._gap_tolerance = gap_tolerance
        # Only one range can start before `first` and still reach it, so the search need not look further back.
        previous = f"SELECT max(first) FROM {table} WHERE owner = ?1 AND first <= ?2"
        self._overlaps = f"owner = ?1 AND first BETWEEN coalesce(({previous}), ?2) AND ?3 AND last >= ?2"

    def add(self, db: Connection, owner: int, first: float, last: float) -> None:
        """Add the numbers from `first` to `last`."""
        for start, end in self._delete_overlapping(db, owner, first - self._gap_tolerance, last + self._gap_tolerance):
            first = min(first, start)
            last = max(last, end)
        db.execute(f"INSERT INTO {self.table} VALUES (?, ?, ?)", (owner, first, last))

    def remove(self, db: Connection, owner: int, first: float, last: float) -> list[Range]:
        """Remove the numbers from `first` to `last`, and return the ranges of those that were in the set."""
        removed = []
        for start, end in self._delete_overlapping(db, owner, first, last):
            removed.append((max(start, first), min(end, last)))
            for rest in subtract((start, end), [(first, last)]):
                db.execute(f"INSERT INTO {self.table} VALUES (?, ?, ?)", (owner, *rest))
        return removed

    def overlapping(self, db: Connection, owner: int, first: float, last: float) -> list[Range]:
        """Return the whole of each range that has a number from `first` to `last`, in order."""
        query = f"SELECT first, last FROM {self.table} WHERE {self._overlaps} ORDER BY first"
        return db.execute(query, (owner, first, last)).fetchall()

    def has_any(self, db: Connection, owner: int) -> bool:
        """Return whether the owner has a range."""
        return db.execute(f"SELECT 1 FROM {self.table} WHERE owner = ? LIMIT 1", (owner,)).fetchone() is not None

    def outermost(self, db: Connection, owner: int, *, highest: bool) -> Range:
        """Return the owner's highest or lowest range. It must have one."""
        order = "DESC" if highest else "ASC"
        query = f"SELECT first, last FROM {self.table} WHERE owner = ? ORDER BY first {order} LIMIT 1"
        found: Range = db.execute(query, (owner,)).fetchone()
        return found

    def next_owner(self, db: Connection, after: int, longer_than: float = -1) -> int | None:
        """Return the first owner after `after` that has a range, going round to the lowest. For taking turns."""
        query = f"SELECT owner FROM {self.table} WHERE owner > ? AND last - first > ? ORDER BY owner LIMIT 1"
        row = db.execute(query, (after, longer_than)).fetchone() or db.execute(query, (0, longer_than)).fetchone()
        return int(row[0]) if row else None

    def owners(self, db: Connection) -> list[int]:
        """Return the owners that have a range, in order."""
        return [owner for (owner,) in db.execute(f"SELECT DISTINCT owner FROM {self.table} ORDER BY owner")]

    def count(self, db: Connection) -> int:
        """Return the number of ranges, of all owners."""
        return int(db.execute(f"SELECT count(*) FROM {self.table}").fetchone()[0])

    def move_to(self, db: Connection, target: "RangeSet") -> None:
        """Move the ranges of all owners into another set."""
        for row in db.execute(f"DELETE FROM {self.table} RETURNING owner, first, last").fetchall():
            target.add(db, *row)

    def clear(self, db: Connection) -> None:
        """Remove the ranges of all owners."""
        db.execute(f"DELETE FROM {self.table}")

    def _delete_overlapping(self, db: Connection, owner: int, first: float, last: float) -> list[Range]:
        query = f"DELETE FROM {self.table} WHERE {self._overlaps} RETURNING first, last"
        return db.execute(query, (owner, first, last)).fetchall()


def subtract(whole: Range, parts: Iterable[Range]) -> Iterator[Range]:
    """Yield what is left of `whole` when `parts` are taken out. The parts must be in order."""
    first, last = whole
    for start, end in parts:
        if first < start and first <= last:
            yield first, min(start - 1, last)
        first = max(first, end + 1)
    if first <= last:
        yield first, last


def group_into_ranges(numbers: Iterable[Any], gap_tolerance: float = 1) -> Iterator[Range]:
    """Yield the ranges that sorted numbers form. A step of more than `gap_tolerance` starts a new range."""
    first = None
    last = None
    for number in numbers:
        if last is None:
            first = number
        elif number - last > gap_tolerance:
            yield first, last
            first = number
        last = number
    if last is not None:
        yield first, last
