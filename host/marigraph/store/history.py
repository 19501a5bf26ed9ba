"""Loading a station's earlier history, and taking it out again."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic_core import from_json, to_json

from marigraph.store import corrections, datums, means
from marigraph.store.columns import RECORDS, Column
from marigraph.store.database import Database, add_station, find_station, lasting_transaction, transaction, value
from marigraph.store.hidden import ROWS_AT_ONCE, sole_importer
from marigraph.store.ranges import Range, mark_rewritten
from marigraph.store.records import IMPORTED
from marigraph.store.replica import OLDEST, REASONS, is_far_future
from marigraph_core.errors import InputError
from marigraph_core.quality import WITHOUT_LEVEL, Flag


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
    Readers see all of it or none, however this ends.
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
    stated = table.attrs.get("datum") if offset is None else None
    with sole_importer(db):
        with transaction(db):
            station = add_station(db, name)
            _check_datum(db, station, name, stated)
            start = "INSERT INTO runs (station, step, earliest, latest) VALUES (?, ?, ?, ?) RETURNING id"
            run, added = value(db, start, station, step, times[0], times[-1]), 0
            db.execute("INSERT INTO hidden VALUES (?, FALSE)", (run,))
        changed: list[Range] = []
        for rows in (slice(first, first + ROWS_AT_ONCE) for first in range(0, len(times), ROWS_AT_ONCE)):
            # Reading applies each change of datum, which these levels have had already.
            measured = _measured(table.iloc[rows], (offset or 0) - corrections.datum_shift(db, station, times[rows]))
            if (new := ~_held(db, station, times[rows])).any():
                part = times[rows][new]
                with transaction(db):
                    RECORDS.insert(db, "records", measured[new], station=station, time=part, run=run, seq=IMPORTED)
                changed.append((part[0], part[-1]))
                added += len(part)
            advance(len(new))
        with lasting_transaction(db):
            db.execute(
                "UPDATE stations SET latitude = coalesce(latitude, ?), longitude = coalesce(longitude, ?),"
                " datum = coalesce(datum, ?) WHERE id = ?",
                (table.attrs.get("latitude"), table.attrs.get("longitude"), stated, station),
            )
            db.execute("DELETE FROM hidden WHERE run = ? AND ?", (run, added))
            for period in changed:
                mark_rewritten(db, station, *period)
        means.settle(db, station)
    return Loaded(added, len(times) - added)


def remove(db: Database, name: str) -> int:
    """Take out all that was imported for the station, and return the number of rows."""
    station = find_station(db, name)
    with sole_importer(db):
        removed = int(value(db, "SELECT count(*) FROM records WHERE station = ? AND seq = ?", station, IMPORTED))
        with lasting_transaction(db):
            query = "SELECT id, earliest, latest FROM runs WHERE station = ? AND run IS NULL"
            for run, *period in db.execute(query, (station,)).fetchall():
                db.execute("INSERT INTO hidden VALUES (?, TRUE)", (run,))
                mark_rewritten(db, station, *period)
            db.execute("UPDATE stations SET datum = NULL WHERE id = ?", (station,))
        means.settle(db, station)
    return removed


def _check_datum(db: Database, station: int, name: str, stated: str | None) -> None:
    own = next((datum.name for datum in datums.history(db, station)), None)
    if stated and own and stated.casefold() != own.casefold():
        raise InputError(
            f"These levels are above {stated}, but {name}'s are above {own}: "
            f"give --offset, the metres to add to them (0 if the two are the same)."
        )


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
    level[np.isin(flag, WITHOUT_LEVEL)] = np.nan
    return np.array(list(columns.values())).T


def _held(db: Database, station: int, times: Column) -> NDArray[np.bool_]:
    """Which were imported before, or come within half a minute of a level from the gauge."""
    query = """
        SELECT json_group_array(key) FROM json_each(?2) WHERE EXISTS (
            SELECT 1 FROM shown WHERE station = ?1 AND time BETWEEN value - 30 AND value + 30
                AND iif(seq = ?3, time = value, level IS NOT NULL)
        )
    """
    held, reach = np.zeros(len(times), bool), (times[0] - 30, times[-1] + 30)
    newest = value(db, "SELECT max(time) FROM shown WHERE station = ? AND time BETWEEN ? AND ?", station, *reach)
    if newest is not None and len(near := times[times <= newest + 30]):
        held[from_json(value(db, query, station, to_json(near.tolist()).decode(), IMPORTED))] = True
    return held
