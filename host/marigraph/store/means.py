"""Means with their lowest and highest levels, at several steps. They are worked out again wherever records change.

The averaging itself is in `marigraph.averaging`. This module decides which means are out of date, and stores them.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from marigraph import averaging
from marigraph.store import records
from marigraph.store.columns import HOURS, MEANS, Column, Table, concatenate, is_empty, select_rows
from marigraph.store.database import FOREVER, Database, fetch_value, transaction
from marigraph.store.queues import STALE_MEANS, Period, take_piece
from marigraph_core.errors import InputError, MarigraphError
from marigraph_core.protocol.entries import INTERVAL_S
from marigraph_core.quality import Flag
from marigraph_core.units import (
    MILLISECONDS_PER_SECOND,
    SECONDS_PER_DAY,
    SECONDS_PER_HOUR,
    SECONDS_PER_MINUTE,
)

if TYPE_CHECKING:
    import pandas as pd

# The means of each step are made from those of the step before.
STEPS_S = (SECONDS_PER_MINUTE, 10 * SECONDS_PER_MINUTE, SECONDS_PER_HOUR, SECONDS_PER_DAY)
HALF_HOUR_S = SECONDS_PER_HOUR // 2
RECORDS_PER_LIVE_REFRESH = 4000  # So few that live records hardly wait.
RECORDS_PER_COMMAND_REFRESH = 32_000  # A command then holds the store for about as long as one of the host's rounds.
REFIT_HOURS = 24  # When this many hourly means have been written, the forecast is fitted again.

_WEIGHTED_BY_SECONDS = ("level", "level_filtered", "centre", "uncertainty")
_REDUCTIONS: dict[str, np.ufunc] = {
    "low": np.fmin,
    "high": np.fmax,
    "alert": np.fmax,
    "seconds": np.add,
    "rejected": np.add,
}
_IN_PERIOD = "station = ? AND step = ? AND time >= ? AND time < ?"


class _FreshMeans(NamedTuple):
    """All the means of one step that start within a period, as they have just been stored."""

    step_s: int
    period: Period
    table: Table


def read(db: Database, station: int, step_s: int, since: float, until: float) -> Table:
    """Return the means of one of `STEPS_S` that start from `since` until before `until`."""
    return MEANS.read(db, f"FROM means WHERE {_IN_PERIOD}", (station, step_s, since, until))


def read_hours(db: Database, station: int, since: float = -FOREVER, until: float = FOREVER) -> Table:
    """Return the means that are centred on the hours from `since` until before `until`."""
    return HOURS.read(db, "FROM hours WHERE station = ? AND time >= ? AND time < ?", (station, since, until))


def count(db: Database, station: int, step_s: int, since: float, until: float, limit: int) -> int:
    """Return the number of means that `read` would give, but stop counting at `limit`."""
    query = f"SELECT count(*) FROM (SELECT 1 FROM means WHERE {_IN_PERIOD} LIMIT ?)"
    return int(fetch_value(db, query, station, step_s, since, until, limit))


def time_after_means(db: Database, station: int, step_s: int, since: float, until: float, count: int) -> int | None:
    """Return the start of the mean that lies `count` means into the period, or None if it has fewer."""
    query = f"SELECT time FROM means WHERE {_IN_PERIOD} ORDER BY time LIMIT 1 OFFSET ?"
    cut: int | None = fetch_value(db, query, station, step_s, since, until, count)
    return cut


def as_means(table: Table) -> Table:
    """Give records the columns of means, so that each is a mean of one."""
    level = np.where(table["flag"] < Flag.REJECTED, table["level"], np.nan)
    return table | {
        "level": level,
        # A gauge's record is stamped with the start of its interval. An imported record is taken as an instant.
        "centre": np.where(np.isnan(table["run"]), 0, INTERVAL_S / 2),
        "low": level,
        "high": level,
        "seconds": np.where(np.isnan(level), 0, np.maximum(table["interval_s"], 1)),
        "rejected": (table["flag"] == Flag.REJECTED).astype(float),
    }


def combine(parts: Table, step_s: float, phase_s: float = 0) -> Table:
    """Join means into longer ones, which start at `phase_s` plus multiples of `step_s`."""
    if not len(parts["time"]):
        return {name: parts[name] for name in ("time", *MEANS.scales)}
    bins = np.floor((parts["time"] - phase_s) / step_s) * step_s + phase_s
    starts = averaging.bin_starts(bins)
    parts = parts | {"centre": parts["centre"] + parts["time"] - bins}
    filled = {name: parts[name] for name in MEANS.scales if not is_empty(parts[name])}
    result = {"time": bins[starts]} | averaging.weather_means(filled, starts)
    weighted = [name for name in _WEIGHTED_BY_SECONDS if name in filled]
    if weighted:
        values = np.array([filled[name] for name in weighted])
        result.update(zip(weighted, averaging.weighted_means(values, parts["seconds"], starts), strict=True))
    for name, reduction in _REDUCTIONS.items():
        if name in filled:
            result[name] = reduction.reduceat(filled[name], starts)
    empty = [name for name in MEANS.scales if name not in filled]
    result.update(zip(empty, np.full((len(empty), len(starts)), np.nan), strict=True))
    severity = np.maximum.reduceat(averaging.flag_severity(parts["level"], parts["flag"], parts["reason"]), starts)
    result["flag"], result["reason"] = averaging.aggregate_flags(result["level"], severity)
    return result


def refresh(db: Database, station: int, max_records: int = RECORDS_PER_LIVE_REFRESH, *, newest: bool = True) -> None:
    """Bring the newest piece of the station's stale means up to date, or the oldest. Call this in a transaction."""
    stale = take_piece(db, STALE_MEANS, station, max_records, newest=newest)
    period = _widened(stale, SECONDS_PER_MINUTE)
    minutes = _store(db, station, SECONDS_PER_MINUTE, period, as_means(records.read(db, station, *period)))
    finer = minutes
    for step_s in STEPS_S[1:]:
        period = _widened(stale, step_s)
        finer = _store(db, station, step_s, period, _read_around(db, station, finer, *period))
    _refresh_finished_hours(db, station, minutes, _nearest_hour(stale.since), _nearest_hour(stale.until - 1))
    if not STALE_MEANS.has_any(db, station):
        update = "UPDATE stations SET revision = revision + ?, rewritten = NULL WHERE id = ? AND rewritten"
        db.execute(update, (REFIT_HOURS, station))


def catch_up(db: Database, station: int) -> None:
    """Bring all the station's means up to date, in short transactions."""
    while True:
        with transaction(db):
            if not STALE_MEANS.has_any(db, station):
                return
            # SQLite adds rows in rising order a third faster.
            refresh(db, station, RECORDS_PER_COMMAND_REFRESH, newest=False)


def catch_up_after_change(db: Database, station: int) -> None:
    """Do the same after an import or a correction. If this is interrupted, say that the change itself stands."""
    try:
        catch_up(db, station)
    except KeyboardInterrupt:
        raise MarigraphError("Interrupted, but the change is stored whole: the host will finish its means.") from None


def check_up_to_date(db: Database, station: int, since: float, until: float) -> None:
    """Raise InputError if an import or a correction has reached only some of the period's means."""
    is_changing = fetch_value(db, "SELECT rewritten FROM stations WHERE id = ?", station)
    if is_changing and STALE_MEANS.overlapping(db, station, since - SECONDS_PER_HOUR, until + SECONDS_PER_HOUR):
        raise InputError(
            "An import or a correction has yet to reach these means: try again when the host has caught up."
        )


def as_times(seconds: Column) -> "pd.DatetimeIndex":
    """Turn Unix seconds into a pandas index."""
    import pandas as pd  # `marigraph correct` needs this module, but not pandas, which is slow to load.

    milliseconds = np.rint(seconds * MILLISECONDS_PER_SECOND).astype(np.int64).astype("M8[ms]")
    return pd.DatetimeIndex(milliseconds.astype("M8[ns]"), name="time", tz="UTC")


def _widened(period: Period, step_s: int) -> Period:
    return Period(period.since // step_s * step_s, -(-period.until // step_s) * step_s)


def _nearest_hour(seconds: float) -> float:
    return (seconds + HALF_HOUR_S) // SECONDS_PER_HOUR * SECONDS_PER_HOUR


def _store(db: Database, station: int, step_s: int, period: Period, parts: Table) -> _FreshMeans:
    """Replace the period's means of one step."""
    table = MEANS.rounded(combine(parts, step_s))
    db.execute(f"DELETE FROM means WHERE {_IN_PERIOD}", (station, step_s, *period))
    MEANS.insert(db, "means", table, station=station, step=step_s)
    return _FreshMeans(step_s, period, table)


def _read_around(db: Database, station: int, fresh: _FreshMeans, since: float, until: float) -> Table:
    """Return what `read` would, without reading back the fresh means."""
    side = f"SELECT * FROM means WHERE {_IN_PERIOD}"
    before = (station, fresh.step_s, since, min(fresh.period.since, until))
    after = (station, fresh.step_s, max(fresh.period.until, since), until)
    stored = MEANS.read(db, f"FROM ({side} UNION ALL {side})", (*before, *after))
    inside = select_rows(fresh.table, slice(*fresh.table["time"].searchsorted([since, until])))
    if not len(stored["time"]):
        return inside
    gap = stored["time"].searchsorted(fresh.period.since)
    return concatenate([select_rows(stored, slice(gap)), inside, select_rows(stored, slice(gap, None))])


def _refresh_finished_hours(db: Database, station: int, minutes: _FreshMeans, first: float, last: float) -> None:
    """A live gauge's hour waits for its end. After an outage, that end is shown by a record from long after it."""
    newest = records.newest_time(db, station)
    unfinished = FOREVER
    if newest is not None and records.newest_is_from_gauge(db, station):
        unfinished = _nearest_hour(newest + INTERVAL_S)
    previous = fetch_value(db, "SELECT latest FROM stations WHERE id = ?", station)
    if previous is not None and previous != newest and _nearest_hour(previous + INTERVAL_S) < unfinished:
        previous_hour = _nearest_hour(previous)
        if not first <= previous_hour <= last:
            _refresh_hours(db, station, minutes, previous_hour, previous_hour)
    if first < unfinished:
        _refresh_hours(db, station, minutes, first, min(last, unfinished - SECONDS_PER_HOUR))
    if last >= unfinished:
        db.execute("DELETE FROM hours WHERE station = ? AND time >= ?", (station, unfinished))
    db.execute("UPDATE stations SET latest = ? WHERE id = ?", (newest, station))


def _refresh_hours(db: Database, station: int, fresh: _FreshMeans, first: float, last: float) -> None:
    minutes = _read_around(db, station, fresh, first - HALF_HOUR_S, last + HALF_HOUR_S)
    hours = combine(minutes, SECONDS_PER_HOUR, HALF_HOUR_S)
    hours["time"] = hours["time"] + HALF_HOUR_S
    # A centre must not carry its minute over into the next hour.
    centres = minutes["time"] + np.nan_to_num(minutes["centre"]).clip(0, SECONDS_PER_MINUTE - 0.5)
    # A daily or monthly level is no hourly value, even if it is stamped on the hour.
    is_too_coarse = minutes["seconds"] > SECONDS_PER_HOUR + averaging.ON_THE_HOUR_S
    levels = {name: np.where(is_too_coarse, np.nan, minutes[name]) for name in ("level", "level_filtered")}
    for name, values in levels.items():
        hours[name] = averaging.hourly_levels(centres, values, keep_tide=False).levels
    hours["level_at_hour"] = averaging.hourly_levels(centres, levels["level"]).levels
    # The rules for gaps may have removed the level of an hour, so its flag is worked out again.
    severity = averaging.flag_severity(hours["low"], hours["flag"], hours["reason"])
    hours["flag"], hours["reason"] = averaging.aggregate_flags(hours["level"], severity)
    del hours["centre"]
    db.execute("DELETE FROM hours WHERE station = ? AND time BETWEEN ? AND ?", (station, first, last))
    HOURS.insert(db, "hours", hours, station=station)
    db.execute("UPDATE stations SET revision = revision + ? WHERE id = ?", (len(hours["time"]), station))
