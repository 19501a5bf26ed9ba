"""Loading a station's earlier history, and taking it out again."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic_core import from_json, to_json

from marigraph.store import corrections, datums, means, records
from marigraph.store.columns import RECORDS, Column
from marigraph.store.database import FOREVER, FORWARDING, Database, add_station, find_station, transaction, value
from marigraph.store.ranges import mark_changed
from marigraph.store.records import IMPORTED
from marigraph.store.replica import OLDEST, REASONS, is_far_future, widen_run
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
    One transaction would keep a serving host from its alerts, so rows go in pieces, and come out again on a failure.
    """
    times = pd.DatetimeIndex(table.index).as_unit("ms").to_numpy("M8[ms]").astype(np.int64) / 1000
    if not len(times) or "level" not in table:
        raise InputError("These files hold no dated levels: check that they are the right ones.")
    if is_far_future(times[-1]) or times[0] <= OLDEST:
        span = f"{table.index[0]:%Y-%m-%d} to {table.index[-1]:%Y-%m-%d}"
        raise InputError(f"These levels run from {span}, and history must lie between 1800 and now: check the dates.")
    numbers = table[[name for name in RECORDS.scales if name in table and name != "reason"]]
    if any((column.abs() >= 1e6).any() for _, column in numbers.items()) or abs(offset or 0) >= 1e6:
        raise InputError("These files hold a value of a million or more: give its code with --missing.")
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
        [before] = db.execute("SELECT latitude, longitude, datum, id FROM stations WHERE id = ?", (station,))
        db.execute(
            "UPDATE stations SET latitude = coalesce(latitude, ?), longitude = coalesce(longitude, ?),"
            " datum = coalesce(datum, ?) WHERE id = ?",
            (table.attrs.get("latitude"), table.attrs.get("longitude"), stated, station),
        )
        run = value(db, "SELECT id FROM runs WHERE station = ? AND run IS NULL AND step = ?", station, step)
        run = run or value(db, "INSERT INTO runs (station, step) VALUES (?, ?) RETURNING id", station, step)
        widen_run(db, run, times[0], times[-1])
    pieces: list[Column] = []
    try:
        for start in range(0, len(times), ROWS_AT_ONCE):
            part = times[start : start + ROWS_AT_ONCE]
            # Reading applies each change of datum, which these levels have had already.
            shift = (offset or 0) - corrections.datum_shift(db, station, part)
            measured = _measured(table.iloc[start : start + ROWS_AT_ONCE], shift)
            with transaction(db):
                if (new := ~_held(db, station, part)).any():
                    pieces.append(part[new])
                    RECORDS.insert(db, "records", measured[new], station=station, time=part[new], run=run, seq=IMPORTED)
                    mark_changed(db, station, pieces[-1][0], pieces[-1][-1])
            advance(len(part))
        means.settle(db, station)
    except BaseException:
        db.rollback()
        for piece in pieces:
            _take_out(db, station, "time IN (SELECT value FROM json_each(?))", to_json(piece.tolist()).decode())
        db.execute("UPDATE stations SET latitude = ?, longitude = ?, datum = ? WHERE id = ?", before)
        means.settle(db, station)
        raise
    added = sum(map(len, pieces))
    return Loaded(added, len(times) - added)


def remove(db: Database, name: str) -> int:
    """Take out all that was imported for the station, and return the number of rows."""
    station, removed, since = find_station(db, name), 0, -FOREVER
    query = "SELECT time FROM records WHERE station = ? AND time > ? ORDER BY time LIMIT 1 OFFSET ?"
    while since < FOREVER:
        until = value(db, query, station, since, ROWS_AT_ONCE) or FOREVER
        removed, since = removed + _take_out(db, station, "time >= ? AND time < ?", since, until), until
    with transaction(db):
        db.execute("UPDATE stations SET datum = NULL WHERE id = ?", (station,))
    means.settle(db, station)
    return removed


def _take_out(db: Database, station: int, which: str, *parameters: float | str) -> int:
    delete = f"DELETE FROM records WHERE station = ? AND seq = ? AND {which} RETURNING station, time"
    with transaction(db):
        if rows := sorted(db.execute(delete, (station, IMPORTED, *parameters))):
            db.executemany(f"INSERT OR IGNORE INTO vacated SELECT ?, ? WHERE {FORWARDING}", rows)
            mark_changed(db, station, rows[0][1], rows[-1][1])
    return len(rows)


def _measured(table: pd.DataFrame, shift: Column) -> Column:
    columns = {name: np.full(len(table), np.nan) for name in RECORDS.scales}
    for name in columns.keys() & set(table.columns):
        given = table[name].astype(object).map(REASONS) if name == "reason" else table[name]
        columns[name][:] = given.to_numpy(float, na_value=np.nan)
    for name, usual in (("flag", Flag.NOT_EVALUATED), ("reason", 0), ("sound_factor", 1)):
        columns[name][np.isnan(columns[name])] = usual
    for name in corrections.LEVELS:
        columns[name] += shift
    level, raw, flag = columns["level"], columns["level_raw"], columns["flag"]
    np.copyto(raw, level, where=np.isnan(raw) & (flag == Flag.REJECTED))
    flag[np.isnan(level) & (flag != Flag.REJECTED)] = Flag.MISSING
    level[np.isin(flag, [Flag.REJECTED, Flag.MISSING])] = np.nan
    return np.array(list(columns.values())).T


def _held(db: Database, station: int, times: Column) -> NDArray[np.bool_]:
    """Which were imported before, or come within half a minute of a level from the gauge."""
    query = """
        SELECT json_group_array(key) FROM json_each(?2) WHERE EXISTS (
            SELECT 1 FROM records WHERE station = ?1 AND time BETWEEN value - 30 AND value + 30
                AND iif(seq = ?3, time = value, level IS NOT NULL)
        )
    """
    held = np.zeros(len(times), bool)
    newest = records.newest_time(db, station, times[-1] + 31)
    if newest is not None and len(near := times[times <= newest + 30]):
        held[from_json(value(db, query, station, to_json(near.tolist()).decode(), IMPORTED))] = True
    return held
