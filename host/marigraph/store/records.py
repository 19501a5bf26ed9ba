"""Reading a station's dated records, with corrections applied. Periods run from `since` until before `until`."""

import json
import math
import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from marigraph.store import corrections
from marigraph.store.columns import RECORDS, Table, concatenate, sorted_by_time
from marigraph.store.database import FOREVER, Database, consistent_reads, fetch_value
from marigraph.store.time_shifts import Segment, segments_shown_in, time_after_records
from marigraph_core.errors import InputError
from marigraph_core.units import SECONDS_PER_DAY

RECORDS_PER_PIECE = 32_000
IMPORTED_SEQ = -1  # An imported record has this in place of a seq number.
EARLIEST_TIME = -5_364_662_400  # The year 1800.
FUTURE_TOLERANCE_S = SECONDS_PER_DAY  # A clock that is set to the wrong zone is still within it.

# A time after all the visible records of station ?1. A search for the last one would otherwise pass every row of an
# import that is being loaded or removed.
_END = f"""iif(
    EXISTS (SELECT 1 FROM staged_runs),
    (SELECT max(latest) + 1 FROM runs WHERE station = ?1 AND id NOT IN (SELECT run FROM staged_runs)),
    {FOREVER}
)"""


class _Run(NamedTuple):
    id: int
    key: int | None  # the gauge's own number for it; None for an import
    interval_s: float
    constants: str | None


class SimulatedRun(NamedTuple):
    """A run of a gauge that read a simulator, with the times of its first and last records."""

    key: int
    first: float
    last: float


def latest_plausible_time() -> float:
    """Return the Unix time beyond which a record's date must be false."""
    return time.time() + FUTURE_TOLERANCE_S


def period_bounds(since: float | None, until: float | None) -> tuple[float, float]:
    """Return a period with both ends, where None stands for an open end.

    Raises:
        InputError: The period is empty.
    """
    start = -FOREVER if since is None else since
    end = FOREVER if until is None else until
    if start >= end:
        raise InputError("`since` must be before `until`, which is left out.")
    return start, end


def read(db: Database, station: int, since: float, until: float) -> Table:
    """Return the period's records in time order.

    Besides the stored columns there are `run` and `seq` (NaN for an imported record), `interval_s` (the sampling
    interval), and what corrections have added: `level_correction` in metres and `time_correction` in seconds.
    """
    with consistent_reads(db):
        segments = segments_shown_in(db, station, since, until) or [Segment(0, 0, 0)]
        return sorted_by_time(concatenate([_read_segment(db, station, segment) for segment in segments]))


def read_in_pieces(db: Database, station: int, since: float, until: float) -> Iterator[Table]:
    """Yield the same records, a bounded number at a time. There is always a first piece, though it may be empty."""
    while (cut := time_after_records(db, station, since, until, RECORDS_PER_PIECE)) is not None:
        yield read(db, station, since, cut)
        since = cut
    yield read(db, station, since, until)


def count(db: Database, station: int, since: float, until: float, limit: int) -> int:
    """Return the number of records in the period, but stop counting at `limit`."""
    query = "SELECT count(*) FROM (SELECT 1 FROM visible_records WHERE station = ? AND time >= ? AND time < ? LIMIT ?)"
    segments = segments_shown_in(db, station, since, until)
    return min(limit, sum(int(fetch_value(db, query, station, each.since, each.until, limit)) for each in segments))


def oldest_time(db: Database, station: int, since: float = -FOREVER) -> float | None:
    """Return the time of the first record from `since` on, or None."""
    return min(_end_times(db, station, since, FOREVER, "min"), default=None)


def newest_time(db: Database, station: int, until: float = FOREVER) -> float | None:
    """Return the time of the last record before `until`, or None."""
    return max(_end_times(db, station, -FOREVER, until, "max"), default=None)


def newest_recorded_time(db: Database, station: int) -> float | None:
    """Return the time of the last record before any correction of its time, or None."""
    newest: float | None = fetch_value(db, "SELECT max(time) FROM visible_records WHERE station = ?", station)
    return newest


def newest_is_from_gauge(db: Database, station: int) -> bool:
    """Return whether the last record came from a gauge, so that more can be expected."""
    query = f"SELECT seq != ?2 FROM visible_records WHERE station = ?1 AND time < {_END} ORDER BY time DESC LIMIT 1"
    return bool(fetch_value(db, query, station, IMPORTED_SEQ))


def simulated_runs(db: Database, station: int) -> list[SimulatedRun]:
    """Return the runs whose levels came from a simulator."""
    query = "SELECT run, earliest, latest FROM runs WHERE station = ? AND simulated AND earliest IS NOT NULL"
    return [SimulatedRun(*row) for row in db.execute(query, (station,))]


def _end_times(db: Database, station: int, since: float, until: float, aggregate: str) -> Iterator[float]:
    query = (
        f"SELECT {aggregate}(time) FROM visible_records WHERE station = ?1 AND time >= ?2 AND time < min(?3, {_END})"
    )
    for segment in segments_shown_in(db, station, since, until):
        found = fetch_value(db, query, station, segment.since, segment.until)
        if found is not None:
            yield found + segment.shift_s


def _read_segment(db: Database, station: int, segment: Segment) -> Table:
    period = (station, segment.since, segment.until)
    query = "SELECT id, run, step, constants FROM runs WHERE station = ? AND latest >= ? AND earliest < ? ORDER BY id"
    runs = [_Run(*row) for row in db.execute(query, period)]
    source = "FROM visible_records WHERE station = ? AND time >= ? AND time < ?"
    records = RECORDS.read(db, source, period, keys=("run", "seq"), constants=_shared_constants(runs))

    ids, keys, intervals_s = np.array([run[:3] for run in runs], float).reshape(-1, 3).T
    run_of_record = ids.searchsorted(records["run"])
    records["run"] = keys[run_of_record]
    records["interval_s"] = intervals_s[run_of_record]
    records["seq"][records["seq"] == IMPORTED_SEQ] = np.nan
    corrections.apply(db, station, records)
    records["time"] += segment.shift_s
    records["time_correction"] = np.full(len(records["time"]), float(segment.shift_s))
    return records


def _shared_constants(runs: list[_Run]) -> dict[str, float]:
    """Return the columns that have one value in all these runs. Imported history leaves most columns empty."""
    if not runs:
        return {}
    pairs = [{("run", run.id), *json.loads(run.constants or "{}").items()} for run in runs]
    return {name: math.nan if value is None else value for name, value in set.intersection(*pairs)}
