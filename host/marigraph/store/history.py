"""Importing a station's earlier levels, and removing them again."""

import json
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from marigraph.store import corrections, datums, means, staged_imports
from marigraph.store.columns import LEVELS, RECORDS, Column, Table, is_constant, select_rows
from marigraph.store.database import Database, durable_transaction, fetch_value, transaction
from marigraph.store.queues import mark_rewritten
from marigraph.store.ranges import Range
from marigraph.store.records import EARLIEST_TIME, IMPORTED_SEQ, latest_plausible_time
from marigraph.store.stations import add_station, find_station
from marigraph_core.errors import InputError
from marigraph_core.quality import WITHOUT_LEVEL, Flag, Reason
from marigraph_core.units import MILLISECONDS_PER_SECOND

if TYPE_CHECKING:  # Removing an import should not wait for pandas to load.
    import pandas as pd

ROWS_PER_PIECE = 32_000
VALUE_LIMIT = 1e6
GAUGE_PRECEDENCE_S = 30  # An imported level this near to one of the gauge's own is left out.

_DEFAULTS = {"flag": Flag.NOT_EVALUATED, "reason": Reason.NONE, "sound_factor": 1.0}


class ImportOutcome(NamedTuple):
    """How many rows were added, and how many the store held already."""

    added: int
    already_held: int


class _Inserted(NamedTuple):
    added: int
    periods: list[Range]  # the first and last time of each piece
    constants: dict[str, float | None]  # the columns that hold one value throughout; None means empty


def load(
    db: Database,
    name: str,
    table: "pd.DataFrame",
    offset: float | None = None,
    advance: Callable[[int], None] = lambda rows: None,
) -> ImportOutcome:
    """Add the rows of `table` that the store lacks. Readers see all of them or none, however this ends.

    Args:
        db: The store.
        name: The station, which is added if it is new.
        table: Levels in time order, as `marigraph.read` gives them.
        offset: Metres to add, which put the levels on the station's datum.
        advance: Called with the number of rows after each piece.

    Raises:
        InputError: The table has no usable levels, or it names another datum and there is no `offset`.
    """
    times = table.index.to_numpy("M8[ms]").astype(np.int64) / MILLISECONDS_PER_SECOND
    given = _checked_columns(table, times, offset)
    interval_s = round(float(np.median(np.diff(times))), 3) if len(times) > 1 else 1
    datum = table.attrs.get("datum") if offset is None else None
    with staged_imports.exclusive_import(db):
        with transaction(db):
            station = add_station(db, name)
            _check_datum(db, station, name, datum)
            insert = "INSERT INTO runs (station, step, earliest, latest) VALUES (?, ?, ?, ?) RETURNING id"
            run = fetch_value(db, insert, station, interval_s, times[0], times[-1])
            staged_imports.stage(db, run, was_visible=False)
        # Reading will apply each change of datum, which these levels have had already.
        shift_m = (offset or 0) - corrections.datum_shift(db, station, times)
        added, periods, constants = _insert_new_rows(db, station, run, given, shift_m, advance)
        with durable_transaction(db):
            update = """
                UPDATE stations SET
                    latitude = coalesce(latitude, ?), longitude = coalesce(longitude, ?), datum = coalesce(datum, ?)
                WHERE id = ?
            """
            db.execute(update, (table.attrs.get("latitude"), table.attrs.get("longitude"), datum, station))
            if added:
                db.execute("UPDATE runs SET constants = ? WHERE id = ?", (json.dumps(constants), run))
                staged_imports.publish(db, run)
            for period in periods:
                mark_rewritten(db, station, *period)
        means.catch_up_after_change(db, station)
    return ImportOutcome(added, len(times) - added)


def remove(db: Database, name: str) -> int:
    """Remove all that was imported for the station, and return the number of rows."""
    station = find_station(db, name)
    with staged_imports.exclusive_import(db):
        removed = fetch_value(db, "SELECT count(*) FROM records WHERE station = ? AND seq = ?", station, IMPORTED_SEQ)
        with durable_transaction(db):
            query = "SELECT id, earliest, latest FROM runs WHERE station = ? AND run IS NULL"
            for run, earliest, latest in db.execute(query, (station,)).fetchall():
                staged_imports.stage(db, run, was_visible=True)
                mark_rewritten(db, station, earliest, latest)
            db.execute("UPDATE stations SET datum = NULL WHERE id = ?", (station,))
        means.catch_up_after_change(db, station)
    return int(removed)


def _checked_columns(table: "pd.DataFrame", times: Column, offset: float | None) -> Table:
    if not len(times) or "level" not in table:
        raise InputError("These files hold no dated levels: check that they are the right ones.")
    if times[0] <= EARLIEST_TIME or times[-1] > latest_plausible_time():
        span = f"{table.index[0]:%Y-%m-%d} to {table.index[-1]:%Y-%m-%d}"
        raise InputError(f"These levels run from {span}, and history must lie between 1800 and now: check the dates.")
    names = [name for name in (*RECORDS.scales, "level_correction") if name in table and name != "reason"]
    columns = {name: table[name].to_numpy(float, na_value=np.nan) for name in names}
    if any((np.abs(column) >= VALUE_LIMIT).any() for column in columns.values()) or abs(offset or 0) >= VALUE_LIMIT:
        raise InputError("These files hold a value of a million or more: give its code with `missing`.")
    if "reason" in table:
        codes, labels = table["reason"].factorize()
        columns["reason"] = np.array([*(Reason.labelled(str(label)) for label in labels), Reason.NONE], float)[codes]
    return {"time": times} | columns


def _check_datum(db: Database, station: int, name: str, stated: str | None) -> None:
    own = next((change.name for change in datums.changes(db, station)), None)
    if stated and own and stated.casefold() != own.casefold():
        raise InputError(
            f"These levels are above {stated}, but {name}'s are above {own}: "
            f"give `offset`, the metres to add to them (0 if the two are the same)."
        )


def _as_records(given: Table, shift_m: Column) -> Table:
    """Fill in what a gauge's records always have, and make the flags agree with the levels."""
    columns = dict(given)
    missing = np.broadcast_to(np.nan, len(shift_m))
    for name, default in _DEFAULTS.items():
        values = given.get(name, missing)
        columns[name] = np.where(np.isnan(values), float(default), values)
    # In a corrected file the raw level is still on the old zero. In the store it must be fit to be restored.
    columns["level_raw"] = given.get("level_raw", missing) + np.nan_to_num(columns.pop("level_correction", 0.0))
    for name in set(LEVELS) & set(columns):
        columns[name] = columns[name] + shift_m
    is_rejected = columns["flag"] == Flag.REJECTED
    np.copyto(columns["level_raw"], columns["level"], where=is_rejected & np.isnan(columns["level_raw"]))
    columns["flag"][np.isnan(columns["level"]) & ~is_rejected] = Flag.MISSING
    columns["level"][np.isin(columns["flag"], WITHOUT_LEVEL)] = np.nan
    return columns


def _insert_new_rows(
    db: Database, station: int, run: int, given: Table, shift_m: Column, advance: Callable[[int], None]
) -> _Inserted:
    added = 0
    periods = []
    constants = []
    for start in range(0, len(shift_m), ROWS_PER_PIECE):
        rows = slice(start, start + ROWS_PER_PIECE)
        piece = _as_records(select_rows(given, rows), shift_m[rows])
        constants.append(set(_constants(piece).items()))
        new = select_rows(piece, ~_already_held(db, station, piece["time"]))
        if len(new["time"]):
            with transaction(db):
                RECORDS.insert(db, "records", new, station=station, run=run, seq=IMPORTED_SEQ)
            periods.append((new["time"][0], new["time"][-1]))
            added += len(new["time"])
        advance(len(piece["time"]))
    constant_in_every_piece = dict(set.intersection(*constants))
    return _Inserted(added, periods, constant_in_every_piece)


def _already_held(db: Database, station: int, times: Column) -> NDArray[np.bool_]:
    """Return which times were imported before, or are near to a level from the gauge."""
    held = np.zeros(len(times), bool)
    query = "SELECT max(time) FROM visible_records WHERE station = ? AND time BETWEEN ? AND ?"
    newest = fetch_value(db, query, station, times[0] - GAUGE_PRECEDENCE_S, times[-1] + GAUGE_PRECEDENCE_S)
    if newest is not None:
        query = """
            SELECT key FROM json_each(?2) WHERE EXISTS (
                SELECT 1 FROM visible_records WHERE station = ?1 AND time BETWEEN value - ?4 AND value + ?4
                    AND iif(seq = ?3, time = value, level IS NOT NULL)
            )
        """
        candidates = json.dumps(times[times <= newest + GAUGE_PRECEDENCE_S].tolist())
        held[[row for (row,) in db.execute(query, (station, candidates, IMPORTED_SEQ, GAUGE_PRECEDENCE_S))]] = True
    return held


def _constants(columns: Table) -> dict[str, float | None]:
    """Return the columns that hold one value throughout, so that readers need not fetch them."""
    constants: dict[str, float | None] = {"seq": IMPORTED_SEQ}
    first_row = RECORDS.rounded(select_rows(columns, slice(1)))
    for name in RECORDS.scales:
        if name not in columns:
            constants[name] = None
        elif is_constant(columns[name]):
            value = float(first_row[name][0])
            constants[name] = None if np.isnan(value) else value
    return constants
