"""Imports that no reader sees, because they are still loading, were cut short, or are being removed.

One transaction for a long import would keep a serving host from its alerts. So the rows go in and out in pieces while
their run is staged, and one short transaction makes them all visible or invisible.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from marigraph.store.database import Database, fetch_value, file_lock, transaction
from marigraph.store.queues import mark_vacated

ROWS_PER_PIECE = 10_000
LOCK_FILE = "importing"


@contextmanager
def exclusive_import(db: Database) -> Iterator[None]:
    """Wait for any other import to end. Rows that are staged before or after this one are deleted."""
    with file_lock(db.folder / LOCK_FILE):
        _delete_all_staged(db)
        try:
            yield
        finally:
            db.rollback()
            _delete_all_staged(db)


def stage(db: Database, run: int, *, was_visible: bool) -> None:
    """Hide the rows of an import from all readers."""
    db.execute("INSERT INTO staged_runs VALUES (?, ?)", (run, was_visible))


def publish(db: Database, run: int) -> None:
    """Show the rows of an import to all readers."""
    db.execute("DELETE FROM staged_runs WHERE run = ?", (run,))


def clean_up(db: Database) -> None:
    """Delete one piece of what a killed import has left. Call this inside a transaction."""
    if _any_staged(db):
        with suppress(BlockingIOError), file_lock(db.folder / LOCK_FILE, wait=False):
            _delete_piece(db)


def _any_staged(db: Database) -> bool:
    return bool(fetch_value(db, "SELECT 1 FROM staged_runs"))


def _delete_all_staged(db: Database) -> None:
    while _any_staged(db):
        with transaction(db):
            _delete_piece(db)


def _delete_piece(db: Database) -> None:
    query = """
        SELECT id, station, earliest, latest, was_visible FROM staged_runs CROSS JOIN runs ON id = staged_runs.run
    """
    run, station, first, latest, was_visible = db.execute(query + " LIMIT 1").fetchone()
    query = "SELECT time FROM records WHERE station = ? AND time > ? AND time < ? ORDER BY time LIMIT 1 OFFSET ?"
    last = fetch_value(db, query, station, first, latest, ROWS_PER_PIECE)
    if last is None:
        last = latest
        db.execute("DELETE FROM runs WHERE id = ?", (run,))
        db.execute("DELETE FROM staged_runs WHERE run = ?", (run,))
    else:
        db.execute("UPDATE runs SET earliest = ? WHERE id = ?", (last, run))
    if was_visible:
        mark_vacated(db, station, first, last, f"run = {run}")
    db.execute(
        "DELETE FROM records WHERE station = ? AND run = ? AND time BETWEEN ? AND ?", (station, run, first, last)
    )
