"""Imports that no reader sees: one that is still loading, or was cut short, or has been removed.

One transaction for a long import would keep a serving host from its alerts. So rows go in and out in pieces while
their run is hidden, and one short transaction shows or hides them all.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from marigraph.store.database import FORWARDING, Database, transaction, value
from marigraph.store.ranges import UNSENT

ROWS_AT_ONCE = 10_000
ANY = "SELECT 1 FROM hidden"


@contextmanager
def sole_importer(db: Database) -> Iterator[None]:
    """Wait for any other import to end. What is hidden before or after this one is thrown away."""

    def sweep_all() -> None:
        while value(db, ANY):
            with transaction(db):
                _sweep(db)

    with _locked(db, fcntl.LOCK_EX):
        sweep_all()
        try:
            yield
        finally:
            db.rollback()
            sweep_all()


def tidy(db: Database) -> None:
    """Throw away a piece of what a killed import has left. Call this inside a transaction."""
    if value(db, ANY):
        with suppress(BlockingIOError), _locked(db, fcntl.LOCK_EX | fcntl.LOCK_NB):
            _sweep(db)


@contextmanager
def _locked(db: Database, how: int) -> Iterator[None]:
    """The kernel lets go however the process ends."""
    handle = os.open(db.folder / "importing", os.O_RDONLY | os.O_CREAT, 0o644)
    try:
        fcntl.flock(handle, how)
        yield
    finally:
        os.close(handle)


def _sweep(db: Database) -> None:
    query = "SELECT id, station, earliest, latest, was_shown FROM hidden CROSS JOIN runs ON id = hidden.run LIMIT 1"
    [(run, station, since, latest, was_shown)] = db.execute(query)
    query = "SELECT time FROM records WHERE station = ? AND time > ? AND time < ? ORDER BY time LIMIT 1 OFFSET ?"
    if (until := value(db, query, station, since, latest, ROWS_AT_ONCE)) is None:
        until = latest
        db.execute("DELETE FROM runs WHERE id = ?", (run,))
        db.execute("DELETE FROM hidden WHERE run = ?", (run,))
    else:
        db.execute("UPDATE runs SET earliest = ? WHERE id = ?", (until, run))
    piece, bounds = "FROM records WHERE station = ? AND run = ? AND time BETWEEN ? AND ?", (station, run, since, until)
    if was_shown:
        db.execute(f"INSERT OR IGNORE INTO vacated SELECT station, time {piece} AND {FORWARDING}", bounds)
        UNSENT.add(db, station, since // 1, until // 1)
    db.execute(f"DELETE {piece}", bounds)
