"""The periods whose records have changed, for each reader that must catch up with them.

These queues are the cursors of the means, of InfluxDB, of the miniSEED archive and of the BUFR bulletins. A change and
its place in the queues are committed together, so that no outage can lose it.
"""

from typing import NamedTuple

from marigraph.store import time_shifts
from marigraph.store.database import FOREVER, Database, get_state, set_state
from marigraph.store.ranges import RangeSet

MERGE_WITHIN_S = 120


class Period(NamedTuple):
    """Whole Unix seconds, from `since` until before `until`."""

    since: int
    until: int


class DeliveryQueue:
    """Periods that wait to go somewhere else. A period leaves the store only when it is known to have arrived.

    Args:
        name: The start of the names of its two tables.
        state_name: The name in the table `state` under which its destination is saved.
        is_archive: Whether it takes earlier records, imports and corrections too, or only what gauges send from now on.
    """

    def __init__(self, name: str, state_name: str, *, is_archive: bool = True) -> None:
        self.is_archive = is_archive
        self.pending = RangeSet(f"{name}_pending", MERGE_WITHIN_S)
        self.in_flight = RangeSet(f"{name}_in_flight", 0)
        self.state_name = state_name

    def is_in_use(self, db: Database) -> bool:
        """Return whether it has ever been given a destination. Until then nothing needs to be queued."""
        return get_state(db, self.state_name) is not None

    def start(self, db: Database, destination: str) -> None:
        """Resume after a stop. An archive at a new destination gets all that the store holds."""
        self.retry(db)
        if self.is_archive and get_state(db, self.state_name) != destination:
            for (station,) in db.execute("SELECT id FROM stations").fetchall():
                self.pending.add(db, station, -FOREVER, FOREVER)
        set_state(db, self.state_name, destination)

    def claim(self, db: Database, station: int, max_records: int) -> Period:
        """Move the newest of the station's pending time into flight, and return it."""
        period = take_piece(db, self.pending, station, max_records, newest=True)
        self.in_flight.add(db, station, period.since, period.until - 1)
        return period

    def finish(self, db: Database) -> None:
        """Record that all that was in flight has arrived."""
        self.in_flight.clear(db)

    def retry(self, db: Database) -> None:
        """Put all that was in flight back in the queue."""
        self.in_flight.move_to(db, self.pending)


STALE_MEANS = RangeSet("stale", MERGE_WITHIN_S)
INFLUX_WRITES = DeliveryQueue("influx_writes", "influx")
INFLUX_DELETIONS = DeliveryQueue("influx_deletions", "influx")
MINISEED = DeliveryQueue("miniseed", "miniseed")
BUFR = DeliveryQueue("bufr", "bufr", is_archive=False)
_RECORD_QUEUES = (INFLUX_WRITES, MINISEED, BUFR)


def mark_changed(db: Database, station: int, first: float, last: float) -> None:
    """Queue a gauge's records that are stored from the time `first` to the time `last`, both included."""
    deliveries = [queue.pending for queue in _queues_in_use(db)]
    _add_at_corrected_times(db, [STALE_MEANS, *deliveries], station, first, last)


def mark_rewritten(db: Database, station: int, first: float, last: float) -> None:
    """Queue the period of an import or a correction. It calls for a new fit once the means have caught up."""
    archives = [queue.pending for queue in _queues_in_use(db) if queue.is_archive]
    _add_at_corrected_times(db, [STALE_MEANS, *archives], station, first, last)
    db.execute("UPDATE stations SET rewritten = 1 WHERE id = ?", (station,))


def mark_withdrawn(db: Database, station: int, first: float, last: float) -> None:
    """Note that the period may lose levels. A write cannot take a level out of InfluxDB, so it must be deleted."""
    if INFLUX_DELETIONS.is_in_use(db):
        _add_at_corrected_times(db, [INFLUX_DELETIONS.pending, INFLUX_WRITES.pending], station, first, last)


def mark_vacated(db: Database, station: int, first: float, last: float, condition: str = "TRUE") -> None:
    """Note the times that records are about to leave, because they will be moved or removed.

    They are those stored from the time `first` to the time `last` that meet the SQL `condition`.
    """
    if not INFLUX_DELETIONS.is_in_use(db):
        return
    insert = f"""
        INSERT OR IGNORE INTO vacated SELECT station, time + ?4 FROM records
        WHERE station = ?1 AND time >= ?2 AND time < ?3 AND time <= ?5 AND {condition}
    """
    for segment in time_shifts.segments_recorded_in(db, station, first, last + 1):
        db.execute(insert, (station, *segment, last))
    mark_withdrawn(db, station, first, last)


def take_piece(db: Database, waiting: RangeSet, station: int, max_records: int, *, newest: bool) -> Period:
    """Remove the newest or oldest of a station's waiting time, as much as holds about `max_records`, and return it."""
    first, last = waiting.outermost(db, station, highest=newest)
    cut = time_shifts.time_after_records(db, station, first, last + 1, max_records, backwards=newest)
    if cut is not None and newest:
        first = cut // 1
    elif cut is not None:
        last = cut // 1
    waiting.remove(db, station, first, last)
    return Period(int(first), int(last) + 1)


def _queues_in_use(db: Database) -> list[DeliveryQueue]:
    """This runs for every live record, so it makes one query for all the queues."""
    names = [queue.state_name for queue in _RECORD_QUEUES]
    query = f"SELECT name FROM state WHERE name IN ({', '.join('?' * len(names))})"
    found = {name for (name,) in db.execute(query, names)}
    return [queue for queue in _RECORD_QUEUES if queue.state_name in found]


def _add_at_corrected_times(db: Database, sets: list[RangeSet], station: int, first: float, last: float) -> None:
    for segment in time_shifts.segments_recorded_in(db, station, first, last + 1):
        start = (segment.since + segment.shift_s) // 1
        end = (min(segment.until, last) + segment.shift_s) // 1
        for waiting in sets:
            waiting.add(db, station, start, end)
