"""Sets of numbers kept as ranges: the seq numbers that are held, and the times that have work waiting."""

from collections.abc import Iterable, Iterator
from typing import Any

from marigraph.store.database import Database

Range = tuple[Any, Any]  # first and last, both included


class Ranges:
    """A table of disjoint ranges for each owner. Ranges within `slack` of each other are joined."""

    def __init__(self, table: str, slack: int) -> None:
        self.table, self._slack = table, slack

    def add(self, db: Database, owner: int, first: float, last: float) -> None:
        for start, end in self._take(db, owner, first - self._slack, last + self._slack):
            first, last = min(first, start), max(last, end)
        db.execute(f"INSERT INTO {self.table} VALUES (?, ?, ?)", (owner, first, last))

    def remove(self, db: Database, owner: int, first: int, last: int) -> None:
        for start, end in self._take(db, owner, first, last):
            for rest in without((start, end), [(first, last)]):
                db.execute(f"INSERT INTO {self.table} VALUES (?, ?, ?)", (owner, *rest))

    def within(self, db: Database, owner: int, first: float, last: float) -> list[Range]:
        """Those that touch `first` to `last`, in order."""
        query = f"SELECT first, last FROM {self.table} WHERE {self._touching} ORDER BY first"
        return db.execute(query, (owner, first, last)).fetchall()

    def next_owner(self, db: Database, after: int) -> int | None:
        """For taking the owners in turn."""
        owner: int | None = db.execute(f"SELECT min(owner) FROM {self.table} WHERE owner > ?", (after,)).fetchone()[0]
        return owner

    def _take(self, db: Database, owner: int, first: float, last: float) -> list[Range]:
        query = f"DELETE FROM {self.table} WHERE {self._touching} RETURNING first, last"
        return db.execute(query, (owner, first, last)).fetchall()

    @property
    def _touching(self) -> str:
        # Only one range can start before `first` and still reach it, so the search need not look further back.
        before = f"SELECT max(first) FROM {self.table} WHERE owner = ?1 AND first <= ?2"
        return f"owner = ?1 AND first BETWEEN coalesce(({before}), ?2) AND ?3 AND last >= ?2"


HELD, GONE = Ranges("held", 1), Ranges("gone", 1)
STALE, UNSENT, SENDING = Ranges("stale", 120), Ranges("unsent", 120), Ranges("sending", 0)
REFUSED = Ranges("refused", 3600)


def without(whole: Range, parts: Iterable[Range]) -> Iterator[Range]:
    """What is left of `whole` when `parts`, in order, are taken out."""
    first, last = whole
    for start, end in parts:
        if first < start and first <= last:
            yield first, min(start - 1, last)
        first = max(first, end + 1)
    if first <= last:
        yield first, last


def stretches(numbers: Iterable[Any], slack: float = 1) -> Iterator[Range]:
    """The ranges that sorted `numbers` make, where neighbours are within `slack`."""
    first = last = None
    for number in numbers:
        if last is not None and number - last > slack:
            yield first, last
            first = None
        first, last = number if first is None else first, number
    if last is not None:
        yield first, last


def mark_changed(db: Database, station: int, since: float, until: float) -> None:
    """The means and InfluxDB must catch up with this period, ends included."""
    for ranges in (STALE, UNSENT):
        ranges.add(db, station, since // 1, until // 1)


def mark_rewritten(db: Database, station: int, since: float, until: float) -> None:
    """The same for an import or a correction, which calls for a new fit once the means have caught up."""
    mark_changed(db, station, since, until)
    db.execute("UPDATE stations SET rewritten = 1 WHERE id = ?", (station,))


def take_period(db: Database, ranges: Ranges, station: int, records: int) -> tuple[int, int]:
    """Remove the newest of a station's waiting time, about `records` long. Return it as since and until, excluded."""
    query = f"SELECT first, last FROM {ranges.table} WHERE owner = ? ORDER BY first DESC LIMIT 1"
    first, last = db.execute(query, (station,)).fetchone()
    query = "SELECT time FROM records WHERE station = ? AND time >= ? AND time < ? ORDER BY time DESC LIMIT 1 OFFSET ?"
    if row := db.execute(query, (station, first, last + 1, records)).fetchone():
        first = row[0] // 1
    ranges.remove(db, station, first, last)
    return int(first), int(last) + 1
