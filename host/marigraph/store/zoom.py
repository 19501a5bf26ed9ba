"""Choosing between records and means, so that a chart of any period reads a bounded number of rows."""

import math
from typing import NamedTuple

from marigraph.store import means, records
from marigraph.store.columns import Table
from marigraph.store.database import Database
from marigraph_core.protocol.entries import INTERVAL_S

MAX_ROWS_PER_POINT = 8


class Series(NamedTuple):
    """The rows of a chart. They have the columns of means, even if they are records."""

    step: float  # seconds to a row; 0 for records
    columns: Table


def read_series(db: Database, station: int, since: float, until: float, points: int) -> Series:
    """Return the records if there are at most `points`, or else about that many means, which keep every peak."""
    max_rows = MAX_ROWS_PER_POINT * points
    record_count = records.count(db, station, since, until, max_rows + 1)
    if record_count <= max_rows:
        finest_s = INTERVAL_S
        parts = means.as_means(records.read(db, station, since, until))
        if record_count <= points:
            return Series(0, parts)
    else:
        finest_s = _finest_step(db, station, since, until, max_rows)
        parts = means.read(db, station, finest_s, since // finest_s * finest_s, until)
    span_s = parts["time"][-1] - parts["time"][0] if len(parts["time"]) else 0
    step_s = finest_s * max(1, math.ceil(span_s / points / finest_s))
    return Series(step_s, means.combine(parts, step_s))


def _finest_step(db: Database, station: int, since: float, until: float, max_rows: int) -> int:
    for step_s in means.STEPS_S[:-1]:
        if means.count(db, station, step_s, since // step_s * step_s, until, max_rows + 1) <= max_rows:
            return step_s
    return means.STEPS_S[-1]
