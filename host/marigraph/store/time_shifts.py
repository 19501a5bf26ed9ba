"""The corrections that move records in time.

A record has a recorded time, under which it is stored, and a corrected time, at which every reader sees it.
"""

from itertools import pairwise
from typing import NamedTuple

from marigraph.store.database import FOREVER, Database, fetch_value


class Segment(NamedTuple):
    """Recorded times, from `since` until before `until`, to all of which the same seconds are added."""

    since: float
    until: float
    shift_s: float


_UNSHIFTED = [Segment(-FOREVER, FOREVER + 1, 0)]


def segments_recorded_in(db: Database, station: int, since: float, until: float) -> list[Segment]:
    """Split a period of recorded times wherever the shift changes."""
    segments = (Segment(max(each.since, since), min(each.until, until), each.shift_s) for each in _all(db, station))
    return [segment for segment in segments if segment.since < segment.until]


def segments_shown_in(db: Database, station: int, since: float, until: float) -> list[Segment]:
    """Return the recorded times of all records whose corrected time is from `since` until before `until`."""
    segments = (
        Segment(max(each.since, since - each.shift_s), min(each.until, until - each.shift_s), each.shift_s)
        for each in _all(db, station)
    )
    return [segment for segment in segments if segment.since < segment.until]


def recorded_period(db: Database, station: int, since: float, until: float) -> tuple[float, float]:
    """Turn a period of corrected times, as a person reads them on a page or in an export, into recorded times."""
    moved = [segment for segment in _all(db, station) if segment.shift_s]
    start_shift_s = next((each.shift_s for each in moved if each.since <= since - each.shift_s < each.until), 0)
    end_shift_s = next((each.shift_s for each in moved if each.since < until - each.shift_s <= each.until), 0)
    return since - start_shift_s, until - end_shift_s


def time_after_records(
    db: Database, station: int, since: float, until: float, count: int, *, backwards: bool = False
) -> float | None:
    """Return the corrected time that lies about `count` records into the period, or None if it has fewer.

    This cuts a long period into pieces. With `backwards` the records are counted from the period's end.
    """
    query = f"""
        SELECT time FROM records WHERE station = ? AND time > ? AND time < ?
        ORDER BY time {"DESC" if backwards else "ASC"} LIMIT 1 OFFSET ?
    """
    cuts = []
    for segment in segments_shown_in(db, station, since, until):
        cut: float | None = fetch_value(db, query, station, segment.since, segment.until, count)
        if cut is not None:
            cuts.append(cut + segment.shift_s)
    return max(cuts, default=None) if backwards else min(cuts, default=None)


def _all(db: Database, station: int) -> list[Segment]:
    """Split all time. Shifts that overlap add up."""
    query = "SELECT since, until, value FROM corrections WHERE station = ? AND kind = 'time' AND undone IS NULL"
    shifts = [Segment(*row) for row in db.execute(query, (station,))]
    if not shifts:
        return _UNSHIFTED
    edges = {-FOREVER, FOREVER + 1, *(each.since for each in shifts), *(each.until for each in shifts)}
    return [
        Segment(since, until, sum(each.shift_s for each in shifts if each.since <= since < each.until))
        for since, until in pairwise(sorted(edges))
    ]
