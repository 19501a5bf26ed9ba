"""What the store keeps for the forwarding to InfluxDB, besides its queues."""

from marigraph.store.database import Database
from marigraph.store.queues import INFLUX_DELETIONS, Period
from marigraph.store.ranges import RangeSet
from marigraph_core.units import SECONDS_PER_HOUR

# The periods in which InfluxDB refused some points. They are tried again from time to time.
REFUSED = RangeSet("influx_refused", SECONDS_PER_HOUR)


def claim_deletions(db: Database, station: int, period: Period) -> list[Period]:
    """Move the deletions that wait within the period into flight, and return them.

    Each is cut down to the times that the store has, or has had, a record for. InfluxDB may hold older history from
    elsewhere, which this host could not send again.
    """
    query = """
        SELECT min(time), max(time) FROM (
            SELECT time FROM records WHERE station = ?1 AND time >= ?2 AND time < ?3
            UNION ALL SELECT time FROM vacated WHERE station = ?1 AND time >= ?2 AND time < ?3
        )
    """
    deletions = []
    for first, last in INFLUX_DELETIONS.pending.remove(db, station, period.since, period.until - 1):
        INFLUX_DELETIONS.in_flight.add(db, station, first, last)
        earliest, latest = db.execute(query, (station, first, last + 1)).fetchone()
        if earliest is not None:
            deletions.append(Period(int(earliest // 1), int(latest // 1) + 1))
    return deletions


def vacated_times(db: Database, station: int, period: Period) -> list[float]:
    """Return the times in the period that once had a record, which has since been moved or removed."""
    query = "SELECT time FROM vacated WHERE station = ? AND time >= ? AND time < ?"
    return [time for (time,) in db.execute(query, (station, *period))]
