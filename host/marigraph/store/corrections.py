"""A station's dated, reversible corrections. They are applied on reading, and the stored records stay as they were."""

import time
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from marigraph.corrections import LARGEST_SHIFT_M, Correction, adjustments
from marigraph.store import datums
from marigraph.store.columns import LEVELS, Column, Table
from marigraph.store.compensation import sound_factors
from marigraph.store.database import FOREVER, Database, fetch_value
from marigraph.store.queues import mark_rewritten, mark_vacated, mark_withdrawn
from marigraph_core.errors import InputError
from marigraph_core.protocol.entries import CompensationMode
from marigraph_core.quality import Flag, Reason
from marigraph_core.units import MILLIMETRES_PER_METRE

Kind = Literal["reject", "restore", "shift", "drift", "time"] | CompensationMode
LEVEL_DECIMALS = 4


class StoredCorrection(NamedTuple):
    """A correction, in force or undone. Its period is in the times as they were recorded."""

    id: int
    kind: Kind
    since: float
    until: float  # excluded
    value: float | None  # the metres or seconds to add, or the temperature in °C that a sonar assumed
    datum: str | None  # the name of the datum after a lasting shift
    note: str | None
    made: float
    undone: float | None


_SELECT = f"SELECT {', '.join(StoredCorrection._fields)} FROM corrections"


def add(
    db: Database,
    station: int,
    kind: Kind,
    since: float,
    until: float,
    value: float | None = None,
    datum: str | None = None,
    note: str | None = None,
    *,
    from_list: bool = False,
) -> int:
    """Store a correction and return its id. It is not checked: `correcting` has the rules for a person's requests."""
    if kind == "time":
        _mark_old_times(db, station, since, until)
    insert = """
        INSERT INTO corrections (station, kind, since, until, value, datum, note, made, from_list)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id
    """
    [(correction_id,)] = db.execute(insert, (station, kind, since, until, value, datum, note, time.time(), from_list))
    mark_rewritten(db, station, since, until)
    if kind == "reject":
        mark_withdrawn(db, station, since, until)
    return int(correction_id)


def undo(db: Database, station: int, correction_id: int) -> None:
    """Withdraw a correction. It stays in the list, with the time at which it was undone.

    Raises:
        InputError: The station has no such correction in force.
    """
    query = "SELECT kind, since, until FROM corrections WHERE station = ? AND id = ? AND undone IS NULL"
    row = db.execute(query, (station, correction_id)).fetchone()
    if row is None:
        raise InputError(f"This station has no correction {correction_id} in force: leave out `undo` to list them.")
    kind, since, until = row
    if kind == "time":
        _mark_old_times(db, station, since, until)
    db.execute("UPDATE corrections SET undone = ? WHERE id = ?", (time.time(), correction_id))
    mark_rewritten(db, station, since, until)
    if kind == "restore":
        mark_withdrawn(db, station, since, until)


def end_datum_change(db: Database, station: int, datum: str, since: float) -> None:
    """End the lasting shift to `datum`, because the gauge itself uses that datum from `since`."""
    lasting = "station = ? AND undone IS NULL AND until >= ? AND datum = ? COLLATE NOCASE"
    if not fetch_value(db, f"SELECT 1 FROM corrections WHERE {lasting}", station, FOREVER, datum):
        return
    earlier_datums = [setup.datum or "" for start, setup in datums.setups(db, station) if start <= since]
    if earlier_datums and earlier_datums[-1].casefold() != datum.casefold():
        db.execute(f"UPDATE corrections SET until = ? WHERE {lasting}", (since, station, FOREVER, datum))
        mark_rewritten(db, station, since, FOREVER)


def list_corrections(db: Database, station: int) -> list[StoredCorrection]:
    """Return all the station's corrections, undone ones too, in the order in which they were made."""
    return [StoredCorrection(*row) for row in db.execute(f"{_SELECT} WHERE station = ? ORDER BY id", (station,))]


def in_force(
    db: Database, station: int, first: float = -FOREVER, last: float = FOREVER, *, only_from_lists: bool = False
) -> list[StoredCorrection]:
    """Return those that apply to any recorded time from `first` to `last`, in the order in which they were made."""
    query = f"{_SELECT} WHERE station = ? AND undone IS NULL AND since <= ? AND until > ? AND (from_list OR NOT ?)"
    rows = db.execute(f"{query} ORDER BY id", (station, last, first, only_from_lists))
    return [StoredCorrection(*row) for row in rows]


def datum_shift(db: Database, station: int, times: Column) -> Column:
    """Return the metres that changes of datum add to the levels at these recorded times."""
    return _added_metres(times, [each for each in in_force(db, station) if each.datum is not None])


def apply(db: Database, station: int, records: Table) -> None:
    """Correct the levels and flags of `records` in place, and add the column `level_correction`, in metres.

    Their times must be as recorded, and in order. Shifts add up. Where two other corrections disagree, the later holds.
    """
    times = records["time"]
    corrections = in_force(db, station, times[0], times[-1]) if len(times) else []
    records["level_correction"] = np.zeros(len(times))
    if not corrections:
        return
    verdicts = np.zeros(len(times))
    factors = records["sound_factor"].copy()
    uncompensated = np.zeros(len(times), bool)
    for each in corrections:
        period = slice(*times.searchsorted([each.since, each.until]))
        if each.kind == "reject":
            verdicts[period] = Flag.REJECTED
        elif each.kind == "restore":
            verdicts[period] = Flag.GOOD
        elif each.kind == "stock" or each.kind == "housing" or each.kind == "fixed":
            new_factors = sound_factors(db, station, records, each.kind, each.value)[period]
            factors[period] = np.where(np.isnan(new_factors), records["sound_factor"][period], new_factors)
            uncompensated[period] = np.isnan(new_factors) & (each.kind == "fixed")

    longer_range_m = records["range_mm"] / MILLIMETRES_PER_METRE * (factors - records["sound_factor"])
    added_m = _added_metres(times, corrections) - np.where(np.isnan(longer_range_m), 0, longer_range_m)
    records["level_correction"] = added_m.round(LEVEL_DECIMALS)
    records["sound_factor"] = factors
    for name in LEVELS:
        records[name] = (records[name] + records["level_correction"]).round(LEVEL_DECIMALS)

    restored = (verdicts == Flag.GOOD) & (records["flag"] == Flag.REJECTED) & ~np.isnan(records["level_raw"])
    records["level"][restored] = records["level_raw"][restored]
    _set_flag(records, restored, Flag.GOOD, Reason.NONE)
    _set_flag(records, uncompensated & (records["flag"] < Flag.SUSPECT), Flag.SUSPECT, Reason.UNCORRECTED)
    _reject(records, (verdicts == Flag.REJECTED) & ~np.isnan(records["level"]))


def _mark_old_times(db: Database, station: int, since: float, until: float) -> None:
    """Records are about to move, so the times at which they are seen now will change too."""
    mark_rewritten(db, station, since, until)
    mark_vacated(db, station, since, until)


def _added_metres(times: Column, corrections: list[StoredCorrection]) -> Column:
    lines = []
    for each in corrections:
        if each.value and each.since < each.until and (each.kind == "shift" or each.kind == "drift"):
            # A gauge's own correction is not checked when it arrives, and reading must not fail on it.
            amount = min(max(each.value, -LARGEST_SHIFT_M), LARGEST_SHIFT_M)
            lines.append(Correction(each.kind, each.since, each.until, amount))
    return adjustments(times, lines).level_m


def _set_flag(records: Table, chosen: NDArray[np.bool_], flag: Flag, reason: Reason) -> None:
    records["flag"][chosen] = flag
    records["reason"][chosen] = reason


def _reject(records: Table, chosen: NDArray[np.bool_]) -> None:
    lacks_raw = chosen & np.isnan(records["level_raw"])
    records["level_raw"][lacks_raw] = records["level"][lacks_raw]
    records["level"][chosen] = np.nan
    records["level_filtered"][chosen] = np.nan
    _set_flag(records, chosen, Flag.REJECTED, Reason.OPERATOR)
