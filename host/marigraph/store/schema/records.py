"""Migration of the records' own tables, and of the queues for InfluxDB."""

from sqlite3 import Connection

from marigraph.store.ranges import RangeSet

_RENAMED_TABLES = {
    "hidden": "staged_runs",
    "held": "received",
    "gone": "unavailable",
    "unsent": "influx_writes_pending",
    "sending": "influx_writes_in_flight",
    "refused": "influx_refused",
}


def migrate_from_1(db: Connection) -> None:
    """Move the tables that have new names, and queue what release 0.1.0 left wrong."""
    for old, new in _RENAMED_TABLES.items():
        db.execute(f"INSERT INTO {new} SELECT * FROM {old}")
    # Means over a rejected period were flagged as missing.
    rejected = "SELECT station, since, until FROM corrections WHERE kind = 'reject' AND undone IS NULL"
    for station, since, until in db.execute(rejected).fetchall():
        _add_range(db, "stale", station, since, until)
    # Levels that were rejected, moved or removed stayed in InfluxDB.
    if db.execute("SELECT 1 FROM state WHERE name = 'influx'").fetchone():
        vacated = "SELECT station, min(time), max(time) FROM vacated GROUP BY station"
        for station, since, until in db.execute(f"{rejected} UNION ALL {vacated}").fetchall():
            _add_range(db, "influx_deletions_pending", station, since, until)
            _add_range(db, "influx_writes_pending", station, since, until)


def _add_range(db: Connection, table: str, station: int, since: float, until: float) -> None:
    RangeSet(table, 0).add(db, station, since // 1, until // 1)
