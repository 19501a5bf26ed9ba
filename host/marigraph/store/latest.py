"""The present state of many stations at once. Each function makes a few queries, since there may be thousands."""

import math
from typing import Any, NamedTuple

import numpy as np

from marigraph.store import corrections, datums, time_shifts
from marigraph.store.columns import LEVEL, LEVELS, MEANS, RECORDS, Table, select_rows
from marigraph.store.database import FOREVER, Database
from marigraph_core.protocol.messages import Level
from marigraph_core.quality import Reason
from marigraph_core.units import SECONDS_PER_HOUR, SECONDS_PER_MINUTE

CLOCK_TOLERANCE_S = 90
TREND_WINDOW_S = 5 * SECONDS_PER_MINUTE
TREND_BASE_S = 15 * SECONDS_PER_MINUTE

IdRange = tuple[int, int]  # The ids of the first and the last station.

# A record from a clock that ran ahead must not stay the latest once that clock is put right.
_LATEST_RECORDS = f"""
    FROM stations CROSS JOIN visible_records
    WHERE visible_records.station = id AND id BETWEEN ? AND ? AND time = (
        SELECT max(time) FROM visible_records
        WHERE station = id AND time <= ? + coalesce(ahead, {FOREVER}) + {CLOCK_TOLERANCE_S}
    )
"""
# The mean of the last window is compared with that of an earlier one. Each is placed at its levels' mean time.
_TRENDS = f"""
    SELECT id, (avg(iif(is_new, level, NULL)) - avg(iif(is_new, NULL, level))) / {LEVEL.per_unit} * {SECONDS_PER_HOUR}
        / (avg(iif(is_new, middle, NULL)) - avg(iif(is_new, NULL, middle)))
    FROM (
        SELECT id, level, time + centre / {MEANS.scales["centre"].per_unit}.0 AS middle,
            time > latest - {TREND_WINDOW_S} AS is_new
        FROM stations CROSS JOIN means
        WHERE id BETWEEN ? AND ? AND station = id AND step = {SECONDS_PER_MINUTE} AND level IS NOT NULL
            AND time > latest - {TREND_BASE_S + TREND_WINDOW_S} AND (is_new OR time <= latest - {TREND_BASE_S})
    ) GROUP BY id
"""


class HostDatum(NamedTuple):
    """The datum of a station's levels on this host."""

    name: str
    shift_m: float  # what the host adds to the levels that the gauge publishes


def trends(db: Database, ids: IdRange) -> dict[int, float | None]:
    """Return how fast each station's water is rising, in metres an hour, by the station's id."""
    return dict(db.execute(_TRENDS, ids).fetchall())


def host_datums(db: Database, ids: IdRange) -> dict[int, HostDatum]:
    """Return the datum of each station for which an import or a correction names one, by the station's id."""
    query = """
        SELECT id FROM stations WHERE id BETWEEN ? AND ?
            AND (datum NOT NULL OR id IN (SELECT station FROM corrections WHERE datum NOT NULL AND undone IS NULL))
    """
    found = {}
    for (station,) in db.execute(query, ids).fetchall():
        shift_m = corrections.datum_shift(db, station, np.array([FOREVER - 1]))[0]
        for change in datums.changes(db, station)[-1:]:
            found[station] = HostDatum(change.name, float(shift_m))
    return found


def latest_records(db: Database, ids: IdRange, now: float) -> dict[int, dict[str, Any]]:
    """Return each station's newest dated record, corrected, by the station's id. A missing value is None.

    `now` is the Unix time by the host's clock.
    """
    table = RECORDS.read(db, _LATEST_RECORDS, (*ids, now), keys=["station"])
    del table["skew"]
    corrected = [station for (station,) in db.execute("SELECT DISTINCT station FROM corrections")]
    for row in np.flatnonzero(np.isin(table["station"], corrected)):
        _correct_row(db, table, int(row))
    latest = {}
    for values in zip(*(column.tolist() for column in table.values()), strict=True):
        record: dict[str, Any] = {
            name: None if math.isnan(each) else each for name, each in zip(table, values, strict=True)
        }
        for name in ("flag", "alert", "echoes"):
            record[name] = None if record[name] is None else int(record[name])
        record["reason"] = Reason(record["reason"]).label if record["reason"] <= max(Reason) else None
        record["weather_stale"] = bool(record["weather_stale"])
        latest[int(record.pop("station"))] = record
    return latest


def undated_record(message: str, shift_m: float) -> dict[str, Any]:
    """Return the record in a `level` message that has no date, moved by `shift_m` onto the host's datum."""
    record = Level.model_validate_json(message).model_dump(exclude={"datum"})
    for name in LEVELS:
        if record[name] is not None:
            record[name] = round(record[name] + shift_m, corrections.LEVEL_DECIMALS)
    return record


def _correct_row(db: Database, table: Table, row: int) -> None:
    station = int(table["station"][row])
    recorded = table["time"][row]
    record = select_rows(table, np.array([row]))
    corrections.apply(db, station, record)
    record["time"] += time_shifts.segments_recorded_in(db, station, recorded, FOREVER)[0].shift_s
    for name, column in table.items():
        column[row] = record[name][0]
