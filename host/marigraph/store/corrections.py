"""Dated, reversible corrections. They are applied on reading, and the stored records stay as they were."""

import time
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from marigraph.store import datums
from marigraph.store.columns import RECORDS, Column, Table
from marigraph.store.database import FOREVER, Database, value
from marigraph.store.ranges import mark_rewritten
from marigraph_core.acoustics import STANDARD_PRESSURE, Air, sound_factor
from marigraph_core.errors import InputError
from marigraph_core.protocol.entries import Compensation
from marigraph_core.quality import Flag, Reason

Kind = Literal["reject", "restore", "shift"] | Compensation
LEVELS = ("level", "level_raw", "level_filtered")
USUAL_HUMIDITY = 75.0  # what a gauge assumes with no hygrometer


class Correction(NamedTuple):
    id: int
    kind: Kind
    since: float
    until: float  # excluded
    value: float | None
    datum: str | None
    note: str | None
    made: float
    undone: float | None


def add(
    db: Database,
    station: int,
    kind: Kind,
    since: float,
    until: float,
    amount: float | None = None,
    datum: str | None = None,
    note: str | None = None,
) -> int:
    """Return its number."""
    row = (station, kind, since, until, amount, datum, note, time.time())
    [(number,)] = db.execute("INSERT INTO corrections VALUES (NULL,?,?,?,?,?,?,?,?,NULL) RETURNING id", row)
    mark_rewritten(db, station, since, until)
    return int(number)


def undo(db: Database, station: int, number: int) -> None:
    update = "UPDATE corrections SET undone = ? WHERE station = ? AND id = ? AND undone IS NULL RETURNING since, until"
    if not (periods := db.execute(update, (time.time(), station, number)).fetchall()):
        raise InputError(f"This station has no correction {number} in force: leave out --undo to list them.")
    mark_rewritten(db, station, *periods[0])


def hand_over_datum(db: Database, station: int, datum: str, since: float) -> None:
    """Once the gauge itself has been put on a new datum, the lasting shift to it must end, or it would count twice."""
    lasting = "station = ? AND undone IS NULL AND until >= ? AND datum = ? COLLATE NOCASE"
    if value(db, f"SELECT 1 FROM corrections WHERE {lasting}", station, FOREVER, datum):
        earlier = [setup.datum or "" for start, setup in datums.setups(db, station) if start <= since]
        if earlier and earlier[-1].casefold() != datum.casefold():
            db.execute(f"UPDATE corrections SET until = ? WHERE {lasting}", (since, station, FOREVER, datum))
            mark_rewritten(db, station, since, FOREVER)


def datum_shift(db: Database, station: int, times: Column) -> Column:
    """What the changes of datum that are in force add to levels at these times."""
    shift = np.zeros_like(times)
    query = f"SELECT since, until, value {datums.SHIFTS} AND datum IS NOT NULL"
    for since, until, amount in db.execute(query, (station,)):
        shift[(since <= times) & (times < until)] += amount
    return shift


def listed(db: Database, station: int) -> list[Correction]:
    query = f"SELECT {', '.join(Correction._fields)} FROM corrections WHERE station = ? ORDER BY id"
    return [Correction(*row) for row in db.execute(query, (station,))]


def apply(db: Database, station: int, records: Table) -> None:
    """Correct `records`, which are in time order, in place. Where two corrections disagree the later holds."""
    times = records["time"]
    if not len(times):
        return
    query = (
        "SELECT kind, since, until, value FROM corrections"
        " WHERE station = ? AND undone IS NULL AND since <= ? AND until > ? ORDER BY id"
    )
    found = db.execute(query, (station, times[-1], times[0])).fetchall()
    if not found:
        return
    shift, verdict = np.zeros_like(times), np.zeros_like(times)
    factor, uncorrected = records["sound_factor"].copy(), np.zeros(len(times), bool)
    for kind, since, until, amount in found:
        period = (since <= times) & (times < until)
        if kind == "shift":
            shift[period] += amount
        elif kind in ("reject", "restore"):
            verdict[period] = Flag.REJECTED if kind == "reject" else Flag.GOOD
        else:
            recomputed = _recomputed_factors(db, station, records, kind, amount)
            factor[period] = np.where(np.isnan(recomputed), records["sound_factor"], recomputed)[period]
            uncorrected[period] = np.isnan(recomputed[period]) & (kind == "fixed")
    shift -= np.nan_to_num(records["range_mm"] / 1000 * (factor - records["sound_factor"]))
    records["sound_factor"] = factor
    for name in LEVELS:
        records[name] = (records[name] + shift).round(4)
    _restore(records, (verdict == Flag.GOOD) & (records["flag"] == Flag.REJECTED) & ~np.isnan(records["level_raw"]))
    uncorrected &= records["flag"] < Flag.SUSPECT
    records["flag"][uncorrected], records["reason"][uncorrected] = Flag.SUSPECT, Reason.UNCORRECTED
    _reject(records, (verdict == Flag.REJECTED) & ~np.isnan(records["level"]))


def _restore(records: Table, chosen: NDArray[np.bool_]) -> None:
    records["level"][chosen] = records["level_raw"][chosen]
    records["flag"][chosen], records["reason"][chosen] = Flag.GOOD, Reason.NONE


def _reject(records: Table, chosen: NDArray[np.bool_]) -> None:
    records["level_raw"] = np.where(chosen & np.isnan(records["level_raw"]), records["level"], records["level_raw"])
    records["level"][chosen] = records["level_filtered"][chosen] = np.nan
    records["flag"][chosen], records["reason"][chosen] = Flag.REJECTED, Reason.OPERATOR


def _recomputed_factors(db: Database, station: int, records: Table, mode: Compensation, fixed: float | None) -> Column:
    """As the gauge does, hold the last weather through a gap in it. NaN with no weather at all, or no range."""
    known = ~np.isnan(records["air_temperature"])
    last_known = np.maximum.accumulate(np.where(known, np.arange(len(known)), -1))
    factors = np.append(_factors(records, mode, fixed), np.nan)
    if last_known[0] < 0 and records["weather_stale"].any():
        # Look back no further than a month, so that a station that never had weather is not searched in full.
        query = (
            "SELECT max(time) FROM shown WHERE station = ?1 AND time BETWEEN ?2 - 2592000 AND ?2"
            " AND air_temperature IS NOT NULL"
        )
        last = value(db, query, station, records["time"][0])
        earlier = RECORDS.read(db, "FROM shown WHERE station = ? AND time = ?", (station, last))
        factors[-1] = np.fmax.reduce(_factors(earlier, mode, fixed), initial=np.nan)
    held = np.where(known | (records["weather_stale"] == 1), factors[last_known], np.nan)
    return np.where(np.isnan(records["range_mm"]), np.nan, held)


def _factors(records: Table, mode: Compensation, fixed: float | None) -> Column:
    air = records["air_temperature"]
    assumed = records["housing_temperature"] if fixed is None else np.full_like(air, fixed)
    conditions = np.column_stack(
        [
            air,
            np.nan_to_num(records["humidity"], nan=USUAL_HUMIDITY),
            np.nan_to_num(records["pressure"], nan=STANDARD_PRESSURE),
            np.where(np.isnan(assumed), air, assumed),
        ]
    )
    plausible = (np.abs(conditions[:, [0, 3]]) < 100).all(axis=1) & (conditions[:, 2] > 100)
    factors = np.full_like(air, np.nan)
    factors[plausible] = [_factor(mode, *row) for row in conditions[plausible].tolist()]
    return factors


@lru_cache(4096)  # the weather changes far more slowly than records come
def _factor(mode: Compensation, temperature: float, humidity: float, pressure: float, assumed: float) -> float:
    return round(sound_factor(mode, Air(temperature, humidity, pressure), assumed), 6)
