"""Loading a station's earlier history, and taking it out again."""

import json
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from marigraph.store import datums, means
from marigraph.store.columns import RECORDS, Column
from marigraph.store.database import FOREVER, FORWARDING, Database, add_station, find_station, transaction, value
from marigraph.store.ranges import mark_changed
from marigraph.store.records import IMPORTED
from marigraph.store.replica import INSERT, OLDEST, REASONS, is_far_future, widen_run
from marigraph_core.errors import InputError
from marigraph_core.quality import Flag

ROWS_AT_ONCE = 10_000


class Loaded(NamedTuple):
    added: int
    already_held: int


def load(
    db: Database,
    name: str,
    table: pd.DataFrame,
    offset: float | None = None,
    advance: Callable[[int], None] = lambda rows: None,
) -> Loaded:
    """Add what the store lacks of `table`, as `formats.read` gives it. Loading it again changes nothing.

    `offset` moves its levels onto the station's datum. Where the gauge has a level, that stays.
    """
    times = pd.DatetimeIndex(table.index).as_unit("ms").to_numpy("M8[ms]").astype(np.int64) / 1000
    if not len(times) or "level" not in table:
        raise InputError("These files hold no dated levels: check that they are the right ones.")
    if is_far_future(times[-1]) or times[0] <= OLDEST:
        span = f"{table.index[0]:%Y-%m-%d} to {table.index[-1]:%Y-%m-%d}"
        raise InputError(f"These levels run from {span}, and history must lie between 1800 and now: check the dates.")
    measured = _measured(table, offset or 0.0)
    step = round(float(np.median(np.diff(times))), 3) if len(times) > 1 else 1
    with transaction(db):
        station = add_station(db, name)
        stated = table.attrs.get("datum") if offset is None else None
        own = next((datum.name for datum in datums.history(db, station)), None)
        if stated and own and stated.casefold() != own.casefold():
            raise InputError(
                f"These levels are above {stated}, but {name}'s are above {own}: "
                f"give --offset, the metres to add to them (0 if the two are the same)."
            )
        db.execute(
            "UPDATE stations SET latitude = coalesce(latitude, ?), longitude = coalesce(longitude, ?),"
            " datum = coalesce(datum, ?) WHERE id = ?",
            (table.attrs.get("latitude"), table.attrs.get("longitude"), stated, station),
        )
        run = value(db, "SELECT id FROM runs WHERE station = ? AND run IS NULL AND step = ?", station, step)
        run = run or value(db, "INSERT INTO runs (station, step) VALUES (?, ?) RETURNING id", station, step)
        widen_run(db, run, times[0], times[-1])
    added = 0
    for start in range(0, len(times), ROWS_AT_ONCE):
        part = times[start : start + ROWS_AT_ONCE]
        with transaction(db):
            rows = start + np.flatnonzero(~_held(db, station, part))
            if len(rows):
                keys = [np.full(len(rows), station, float), times[rows], np.full(len(rows), run, float)]
                db.executemany(INSERT, RECORDS.pack([*keys, np.full(len(rows), float(IMPORTED))], measured[rows]))
                mark_changed(db, station, times[rows[0]], times[rows[-1]])
        added += len(rows)
        advance(len(part))
    means.settle(db, station)
    return Loaded(added, len(times) - added)


def remove(db: Database, name: str) -> int:
    """Take out all that was imported for the station, and return the number of rows."""
    station, removed, since = find_station(db, name), 0, -FOREVER
    query = "SELECT time FROM records WHERE station = ? AND time > ? ORDER BY time LIMIT 1 OFFSET ?"
    while since < FOREVER:
        until = value(db, query, station, since, ROWS_AT_ONCE) or FOREVER
        with transaction(db):
            delete = (
                "DELETE FROM records WHERE station = ? AND time >= ? AND time < ? AND seq = ? RETURNING station, time"
            )
            if rows := sorted(db.execute(delete, (station, since, until, IMPORTED))):
                db.executemany(f"INSERT OR IGNORE INTO vacated SELECT ?, ? WHERE {FORWARDING}", rows)
                mark_changed(db, station, rows[0][1], rows[-1][1])
        removed, since = removed + len(rows), until
    with transaction(db):
        db.execute("UPDATE stations SET datum = NULL WHERE id = ?", (station,))
    means.settle(db, station)
    return removed


def _measured(table: pd.DataFrame, offset: float) -> NDArray[np.float64]:
    columns = table.reindex(columns=list(RECORDS.scales))
    columns[["level", "level_raw", "level_filtered"]] += offset
    flag = columns["flag"].astype(float).fillna(Flag.NOT_EVALUATED)
    unusable = flag.isin([Flag.REJECTED, Flag.MISSING])
    columns["level_raw"] = columns["level_raw"].fillna(columns["level"].where(flag == Flag.REJECTED))
    columns["level"] = columns["level"].mask(unusable)
    columns["flag"] = flag.mask(columns["level"].isna() & ~unusable, Flag.MISSING)
    columns["reason"] = columns["reason"].astype(object).map(REASONS).fillna(0)
    columns["sound_factor"] = columns["sound_factor"].fillna(1)
    values = columns.to_numpy(float, na_value=np.nan)
    if (np.abs(values) >= 1e6).any():
        raise InputError("These files hold a value of a million or more: give its code with --missing.")
    return values


def _held(db: Database, station: int, times: Column) -> NDArray[np.bool_]:
    """Which were imported before, or come within half a minute of a level from the gauge."""
    query = """
        SELECT json_group_array(key) FROM json_each(?2) WHERE EXISTS (
            SELECT 1 FROM records WHERE station = ?1 AND time BETWEEN value - 30 AND value + 30
                AND iif(seq = ?3, time = value, level IS NOT NULL)
        )
    """
    held = np.zeros(len(times), bool)
    held[json.loads(value(db, query, station, json.dumps(times.tolist()), IMPORTED))] = True
    return held
