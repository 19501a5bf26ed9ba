"""Reading a station's dated records, with corrections applied."""

from collections.abc import Iterator

from marigraph.store import corrections
from marigraph.store.columns import RECORDS, Table
from marigraph.store.database import FOREVER, Database, value

RECORDS_AT_ONCE = 20_000
IMPORTED = -1  # in place of a seq number
SOURCE = "FROM shown CROSS JOIN runs ON runs.id = shown.run WHERE shown.station = ? AND time >= ? AND time < ?"


def read(db: Database, station: int, since: float, until: float) -> Table:
    """From `since` until before `until`, in time order. `step` is each record's sampling interval."""
    keys = {"run": "runs.run", "seq": f"nullif(seq, {IMPORTED})", "step": "step"}
    records = RECORDS.read(db, SOURCE, (station, since, until), **keys)
    corrections.apply(db, station, records)
    return records


def in_pieces(db: Database, station: int, since: float, until: float) -> Iterator[Table]:
    """The same, a bounded number at a time. There is always a first piece, though it may be empty."""
    query = "SELECT time FROM records WHERE station = ? AND time > ? AND time < ? ORDER BY time LIMIT 1 OFFSET ?"
    while (end := value(db, query, station, since, until, RECORDS_AT_ONCE)) is not None:
        yield read(db, station, since, end)
        since = end
    yield read(db, station, since, until)


def newest_time(db: Database, station: int, until: float = FOREVER) -> float | None:
    newest: float | None = value(db, "SELECT max(time) FROM shown WHERE station = ? AND time < ?", station, until)
    return newest
