"""Means with minima and maxima at several steps, worked out again wherever the records have changed."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from marigraph.mean_flags import aggregate_flags, flag_severity
from marigraph.means import hourly_means
from marigraph.store import records
from marigraph.store.columns import HOURS, MEANS, Column, Layout, Table
from marigraph.store.database import FOREVER, Database, transaction, value
from marigraph.store.ranges import STALE, take_period
from marigraph_core.errors import InputError, MarigraphError
from marigraph_core.protocol.entries import INTERVAL
from marigraph_core.quality import Flag

MINUTE, HOUR, DAY = 60, 3600, 86_400
STEPS = (MINUTE, 600, HOUR, DAY)  # each is made from the one before
RECORDS_AT_ONCE = 4000  # few enough that live records hardly wait
RECORDS_FOR_A_COMMAND = 20_000  # which holds the store for about as long as one of the service's rounds
REFIT_HOURS = 24  # this many hours rewritten call for a new fit

BY_LEVEL = ("level", "level_filtered", "centre")
BY_ROW = ("air_temperature", "humidity", "pressure", "wind_speed")


class Made(NamedTuple):
    """All the means of one step that start from `since` until before `until`."""

    step: int
    since: int
    until: int
    table: Table


def read(db: Database, station: int, step: int, since: float, until: float) -> Table:
    """The means that start from `since` until before `until`."""
    source = "FROM means WHERE station = ? AND step = ? AND time >= ? AND time < ?"
    return MEANS.read(db, source, (station, step, since, until))


def read_hours(db: Database, station: int, since: float = -FOREVER, until: float = FOREVER) -> Table:
    return HOURS.read(db, "FROM hours WHERE station = ? AND time >= ? AND time < ?", (station, since, until))


def as_means(table: Table) -> Table:
    """Records, each as a mean of one."""
    level = np.where(table["flag"] < Flag.REJECTED, table["level"], np.nan)
    return table | {
        "level": level,
        # A gauge's record is stamped with the start of its interval; an imported one is taken as an instant.
        "centre": np.where(np.isnan(table["run"]), 0, INTERVAL / 2),
        "low": level,
        "high": level,
        "seconds": np.where(np.isnan(level), 0, np.maximum(table["step"], 1)),
        "rejected": (table["flag"] == Flag.REJECTED).astype(float),
    }


def combine(parts: Table, step: float, phase: float = 0) -> Table:
    """Join means into longer ones, which start at `phase` plus multiples of `step`."""
    slots = (parts["time"] - phase) // step * step + phase
    if not len(slots):
        return {name: parts[name] for name in ("time", *MEANS.scales)}
    starts = np.flatnonzero(np.concatenate([[True], slots[1:] != slots[:-1]]))
    speed, angle = np.fmax(parts["wind_speed"], 1e-3), np.radians(parts["wind_direction"])
    parts = parts | {"centre": parts["centre"] + parts["time"] - slots}
    values = np.array([*(parts[name] for name in BY_LEVEL + BY_ROW), speed * np.sin(angle), speed * np.cos(angle)])
    weights = (~np.isnan(values)).astype(float)
    weights[: len(BY_LEVEL)] *= parts["seconds"]
    with np.errstate(invalid="ignore"):
        sums = np.add.reduceat(np.where(weights, values, 0) * weights, starts, axis=1)
        *means, east, north = sums / np.add.reduceat(weights, starts, axis=1)
    doubt = np.maximum.reduceat(flag_severity(parts["level"], parts["flag"], parts["reason"]), starts)
    return {
        "time": slots[starts],
        **dict(zip(("flag", "reason"), aggregate_flags(means[0], doubt), strict=True)),
        **dict(zip(BY_LEVEL + BY_ROW, means, strict=True)),
        "wind_direction": np.degrees(np.arctan2(east, north)) % 360,
        "low": np.fmin.reduceat(parts["low"], starts),
        **{name: np.fmax.reduceat(parts[name], starts) for name in ("high", "alert", "wind_gust")},
        **{name: np.add.reduceat(parts[name], starts) for name in ("seconds", "rejected")},
    }


def refresh(db: Database, station: int, at_once: int = RECORDS_AT_ONCE) -> None:
    """Bring a piece of the station's stale time up to date, the newest first."""
    since, until = take_period(db, STALE, station, at_once)
    made: dict[int, Made] = {}
    for finer, step in zip((None, *STEPS), STEPS, strict=False):
        start, end = since // step * step, -(-until // step) * step
        if finer:
            parts = _with_neighbours(db, station, made[finer], start, end)
        else:
            parts = as_means(records.read(db, station, start, end))
        made[step] = Made(step, start, end, MEANS.rounded(combine(parts, step)))
        db.execute(
            "DELETE FROM means WHERE station = ? AND step = ? AND time >= ? AND time < ?", (station, step, start, end)
        )
        _insert(db, "means", MEANS, made[step].table, station=station, step=step)
    _refresh_finished_hours(db, station, made[MINUTE], _hour_of(since), _hour_of(until - 1))
    if STALE.next_owner(db, station - 1) != station:
        refit = "UPDATE stations SET revision = revision + ?, rewritten = NULL WHERE id = ? AND rewritten"
        db.execute(refit, (REFIT_HOURS, station))


def _with_neighbours(db: Database, station: int, made: Made, since: float, until: float) -> Table:
    """As `read`, but what has just been made is not read back."""
    side = "SELECT * FROM means WHERE station = ? AND step = ? AND time >= ? AND time < ?"
    sides = (station, made.step, since, min(made.since, until), station, made.step, max(made.until, since), until)
    stored = MEANS.read(db, f"FROM ({side} UNION ALL {side})", sides)
    cut, inside = stored["time"].searchsorted(made.since), slice(*made.table["time"].searchsorted([since, until]))
    return {name: np.concatenate([each[:cut], made.table[name][inside], each[cut:]]) for name, each in stored.items()}


def _refresh_finished_hours(db: Database, station: int, made: Made, first: float, last: float) -> None:
    """A live gauge's hour waits for its end, which may come with a record from long after it."""
    query = "SELECT time, seq FROM shown WHERE station = ? ORDER BY time DESC LIMIT 1"
    newest, seq = db.execute(query, (station,)).fetchone() or (None, records.IMPORTED)
    waiting = FOREVER if newest is None or seq == records.IMPORTED else _hour_of(newest + INTERVAL)
    before = value(db, "SELECT latest FROM stations WHERE id = ?", station)
    moved_on = before is not None and before != newest and _hour_of(before + INTERVAL) < waiting
    if moved_on and not first <= _hour_of(before) <= last:
        _refresh_hours(db, station, made, _hour_of(before), _hour_of(before))
    if first < waiting:
        _refresh_hours(db, station, made, first, min(last, waiting - HOUR))
    if last >= waiting:
        db.execute("DELETE FROM hours WHERE station = ? AND time >= ?", (station, waiting))
    db.execute("UPDATE stations SET latest = ? WHERE id = ?", (newest, station))


def catch_up(db: Database, station: int) -> None:
    """Bring all the station's means up to date."""
    while True:
        with transaction(db):
            if STALE.next_owner(db, station - 1) != station:
                return
            refresh(db, station, RECORDS_FOR_A_COMMAND)


def settle(db: Database, station: int) -> None:
    """The same after an import or a correction, which stands even if this is cut short."""
    try:
        catch_up(db, station)
    except KeyboardInterrupt:
        raise MarigraphError("Interrupted, but the change is stored whole: the host will finish its means.") from None


def check_settled(db: Database, station: int, since: float, until: float) -> None:
    """Refuse a period whose means are part old and part new."""
    changing = value(db, "SELECT rewritten FROM stations WHERE id = ?", station)
    if changing and STALE.within(db, station, since - HOUR, until + HOUR):
        raise InputError(
            "An import or a correction has yet to reach these means: try again when the host has caught up."
        )


def _hour_of(seconds: float) -> float:
    return (seconds + HOUR / 2) // HOUR * HOUR


def _refresh_hours(db: Database, station: int, made: Made, first: float, last: float) -> None:
    minutes = _with_neighbours(db, station, made, first - HOUR / 2, last + HOUR / 2)
    hours = combine(minutes, HOUR, HOUR / 2)
    hours["time"] = hours["time"] + HOUR / 2
    centres = as_times(minutes["time"] + np.nan_to_num(minutes["centre"], nan=MINUTE / 2))
    levels = pd.DataFrame({name: minutes[name] for name in ("level", "level_filtered")}, centres)
    try:
        plain = hourly_means(levels).reindex(as_times(hours["time"]))
        exact = hourly_means(levels[["level"]], keep_tide=True).reindex(plain.index)
    except InputError:  # daily or monthly history has no hours
        plain = exact = levels.iloc[:0].reindex(as_times(hours["time"]))
    hours |= {str(name): plain[name].to_numpy() for name in plain} | {"level_at_hour": exact["level"].to_numpy()}
    doubt = flag_severity(hours["low"], hours["flag"], hours["reason"])
    # The rules for gaps may have removed the level of an hour, so its flag is worked out again.
    hours["flag"], hours["reason"] = aggregate_flags(
        hours["level"], doubt
    )  # the rules for gaps may have taken its level
    db.execute("DELETE FROM hours WHERE station = ? AND time BETWEEN ? AND ?", (station, first, last))
    _insert(db, "hours", HOURS, hours, station=station)
    db.execute("UPDATE stations SET revision = revision + ? WHERE id = ?", (len(hours["time"]), station))


def _insert(db: Database, name: str, layout: Layout, table: Table, **keys: int) -> None:
    layout.insert(db, name, np.array([table[column] for column in layout.scales]).T, **keys, time=table["time"])


def as_times(seconds: Column) -> pd.DatetimeIndex:
    milliseconds = np.rint(seconds * 1000).astype(np.int64).astype("M8[ms]")
    return pd.DatetimeIndex(milliseconds.astype("M8[ns]"), name="time", tz="UTC")
