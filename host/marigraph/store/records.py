"""Reading a station's dated records, with corrections applied."""

from collections.abc import Iterator

from marigraph.store import corrections
from marigraph.store.columns import RECORDS, Table
from marigraph.store.database import Database, value

IMPORTED = -1  # in place of a seq number
SELECT = f"""
    SELECT time, runs.run, nullif(seq, {IMPORTED}), step, {RECORDS.names}
    FROM records CROSS JOIN runs ON runs.id = records.run
    WHERE records.station = ? AND time >= ? AND time < ? ORDER BY time, records.run, seq
"""


def read(db: Database, station: int, since: float, until: float) -> Table:
    """From `since` until before `until`, in time order. `step` is each record's sampling interval."""
    records = RECORDS.unpack(["time", "run", "seq", "step"], db.execute(SELECT, (station, since, until)))
    corrections.apply(db, station, records)
    return records


def in_pieces(db: Database, station: int, since: float, until: float, size: int = 50_000) -> Iterator[Table]:
    """The same, about `size` records at a time. There is always a first piece, though it may be empty."""
    query = "SELECT time FROM records WHERE station = ? AND time > ? AND time < ? ORDER BY time LIMIT 1 OFFSET ?"
    while (end := value(db, query, station, since, until, size)) is not None:
        yield read(db, station, since, end)
        since = end
    yield read(db, station, since, until)


def newest_time(db: Database, station: int) -> float | None:
    newest: float | None = value(db, "SELECT max(time) FROM records WHERE station = ?", station)
    return newest
