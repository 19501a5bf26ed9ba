"""A station's records, means and history as pandas tables, with the facts that a file of them must state."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from marigraph.means import monthly_means
from marigraph.store import corrections, datums, means, records, station_history, time_shifts
from marigraph.store.columns import WEATHER, Table
from marigraph.store.database import FILE_NAME, FOREVER, Database, fetch_value, opened
from marigraph.store.station_history import HistoryEvent, describe_correction, format_time
from marigraph.store.stations import find_station, get_station
from marigraph_core.errors import InputError
from marigraph_core.protocol.entries import Record
from marigraph_core.quality import Reason
from marigraph_core.units import SECONDS_PER_DAY, SECONDS_PER_MINUTE

Every = Literal["record", "minute", "hour"]

# New columns go at the end, for programs that find a column by its place.
RECORD_COLUMNS = (
    *("level", "level_raw", "level_filtered", "range_mm", "flag", "reason", "alert", "departure", "echoes", "spread"),
    *WEATHER,
    *("housing_temperature", "sound_factor", "weather_stale", "run", "seq", "uncertainty", "solar_radiation"),
)
MEAN_COLUMNS = (
    *("level", "low", "high", "level_filtered", "flag", "reason", "alert"),
    *WEATHER,
    *("uncertainty", "solar_radiation"),
)
# A CSV gets these as columns, so that the other commands need not be told where the station is.
PLACE_FACTS = ("station", "latitude", "longitude")
MINUTES_PER_PIECE = 50_000
UNDATED_PER_PIECE = 10_000
DAILY_INTERVAL_S = 0.9 * SECONDS_PER_DAY

_INTEGER_TYPES = {"alert": "int8", "echoes": "int16", "weather_stale": "int8", "run": "int64", "seq": "int64"}
_REASON_LABELS = pd.CategoricalDtype([reason.label for reason in Reason if reason])
_UNDATED = "FROM entries WHERE kind = 'record' AND run IN (SELECT id FROM runs WHERE station = ?)"


@contextmanager
def opened_with_fresh_means(folder: Path, names: Sequence[str]) -> Iterator[Database]:
    """Open the store, and first finish the stations' means if this user may write to it.

    A host that was stopped, or a correction that was interrupted, may have left means to work out.
    """
    may_write = all(os.access(path, os.W_OK) for path in (folder, folder / FILE_NAME))
    with opened(folder, "rw" if may_write and names else "ro") as db:
        for name in names if may_write else ():
            means.catch_up(db, find_station(db, name))
        yield db


def tables(
    db: Database, station: int, since: float = -FOREVER, until: float = FOREVER, every: Every = "record"
) -> Iterator[pd.DataFrame]:
    """Yield the period's corrected records or means, in time order and in pieces of bounded size.

    There is always at least one table, though it may be empty. `.attrs` holds the station's position and datum, the
    corrections that apply, and its history. Where a correction moves records, `level_correction` and `time_correction`
    hold what it added, and `level_raw` is the level as it was recorded.

    Raises:
        InputError: An import or a correction has reached only some of the period's means.
    """
    if every != "record":
        means.check_up_to_date(db, station, since, until)
    yield from _tables(db, station, since, until, every)


def hourly_table(db: Database, station: int, since: float = -FOREVER, until: float = FOREVER) -> pd.DataFrame:
    """Return the period's hourly means as they stand, even if a change has yet to reach some of them."""
    return next(_tables(db, station, since, until, "hour"))


def _tables(db: Database, station: int, since: float, until: float, every: Every) -> Iterator[pd.DataFrame]:
    in_force = corrections_in_period(db, station, since, until)
    facts = attributes(db, station, since, until) | _provenance(db, station, in_force)
    if every == "record":
        columns = [*RECORD_COLUMNS, *_correction_columns(in_force)]
        pieces = map(_with_raw_levels, records.read_in_pieces(db, station, since, until))
    elif every == "minute":
        columns = list(MEAN_COLUMNS)
        pieces = map(dict, read_minutes(db, station, since, until))
    else:
        columns = list(MEAN_COLUMNS)
        pieces = map(_with_full_tide, [means.read_hours(db, station, since, until)])
    for piece in pieces:
        frame = as_frame(piece, columns)
        frame.attrs = facts
        yield frame


def count_rows(db: Database, station: int, since: float, until: float, every: Every, limit: int) -> int:
    """Return the number of rows that `tables` would give, but stop counting at `limit`."""
    if every == "record":
        return records.count(db, station, since, until, limit)
    if every == "minute":
        return means.count(db, station, SECONDS_PER_MINUTE, since, until, limit)
    query = "SELECT count(*) FROM (SELECT 1 FROM hours WHERE station = ? AND time >= ? AND time < ? LIMIT ?)"
    return int(fetch_value(db, query, station, since, until, limit))


def read_minutes(db: Database, station: int, since: float, until: float) -> Iterator[Table]:
    """Yield the means of the period's minutes in pieces. There is always a first piece, though it may be empty."""
    step_s = SECONDS_PER_MINUTE
    while (cut := means.time_after_means(db, station, step_s, since, until, MINUTES_PER_PIECE)) is not None:
        yield means.read(db, station, step_s, since, cut)
        since = cut
    yield means.read(db, station, step_s, since, until)


def hourly_history(db: Database, station: int, since: float, until: float) -> pd.DataFrame:
    """Return what a fit or a forecast needs: the level at each hour, the alert, and whatever weather there is."""
    hours = means.read_hours(db, station, since, until)
    columns = {"level": hours["level_at_hour"], "alert": np.nan_to_num(hours["alert"])}
    columns |= {name: hours[name] for name in WEATHER if not np.isnan(hours[name]).all()}
    return pd.DataFrame(columns, means.as_times(hours["time"]))


def monthly_history(db: Database, station: int) -> pd.DataFrame:
    """Return monthly means of `level`, from the hours or else from imported daily or monthly levels."""
    columns = ["level", "flag", "reason"]
    hours = hourly_table(db, station)
    months = monthly_means(hours[columns])
    query = "SELECT step, min(earliest), max(latest) FROM runs WHERE station = ? AND step > ? GROUP BY step ORDER BY 1"
    for interval_s, earliest, latest in db.execute(query, (station, DAILY_INTERVAL_S)).fetchall():
        pieces = records.read_in_pieces(db, station, earliest, latest + 1)
        coarse = pd.concat(as_frame(piece, columns)[piece["interval_s"] == interval_s] for piece in pieces)
        with suppress(InputError):  # Yearly levels have no months.
            added = monthly_means(coarse).dropna(subset="level")
            months = pd.concat([months.dropna(subset="level"), added])
            months = months[~months.index.duplicated()].sort_index()
    months.attrs = hours.attrs
    return months


def history_table(db: Database, station: int, since: float = -FOREVER, until: float = FOREVER) -> pd.DataFrame:
    """Return the events of the station's history that fall in the period, and those that have no date."""
    events = [
        each for each in station_history.list_events(db, station) if each.time is None or since <= each.time < until
    ]
    table = pd.DataFrame(events, columns=list(HistoryEvent._fields))
    table["time"] = pd.to_datetime(table["time"].astype(float).round(), unit="s", utc=True)
    return table.set_index("time")


def as_frame(table: Table, names: Sequence[str]) -> pd.DataFrame:
    """Turn the named columns into a table with a time index, with labels for reasons and integers for counts."""
    columns: dict[str, Any] = {}
    for name in names:
        values = table[name]
        if name == "flag":
            columns[name] = values.astype(np.int8)
        elif name == "reason":
            # The code -1 is no reason. A reason from a later version counts as none.
            codes = np.where(values <= max(Reason), values, Reason.NONE).astype(np.int8) - 1
            columns[name] = pd.Categorical.from_codes(codes, dtype=_REASON_LABELS)
        elif name in _INTEGER_TYPES:
            # pandas' own cast takes as long as reading the store.
            is_missing = np.isnan(values)
            integers = np.where(is_missing, 0, values).astype(_INTEGER_TYPES[name])
            columns[name] = pd.arrays.IntegerArray(integers, is_missing)
        else:
            columns[name] = values
    return pd.DataFrame(columns, means.as_times(table["time"]), copy=False)


def attributes(db: Database, station: int, since: float = -FOREVER, until: float = FOREVER) -> dict[Any, Any]:
    """Return `station`, and where they are known `latitude`, `longitude` and the period's `datum` and `bench_mark`."""
    row = get_station(db, station)
    place = {"station": row.name, "latitude": row.latitude, "longitude": row.longitude}
    first_record = records.oldest_time(db, station, since)
    datum = datums.describe(db, station, since if first_record is None else first_record, until)
    return {name: fact for name, fact in place.items() if fact is not None} | datum


def corrections_in_period(db: Database, station: int, since: float, until: float) -> list[corrections.StoredCorrection]:
    """Return the corrections that are in force for any record of the period."""
    segments = time_shifts.segments_shown_in(db, station, since, until)
    return [
        correction
        for correction in corrections.in_force(db, station)
        if any(correction.since < each.until and each.since < correction.until for each in segments)
    ]


def count_undated(db: Database, station: int) -> int:
    """Return the number of records that no clock has dated yet."""
    return int(fetch_value(db, f"SELECT count(*) {_UNDATED}", station))


def undated(db: Database, station: int, since: float = -FOREVER, until: float = FOREVER) -> Iterator[pd.DataFrame]:
    """Yield the records that no clock has dated, uncorrected, with the columns of the period's `tables`."""
    columns = [*RECORD_COLUMNS, *_correction_columns(corrections_in_period(db, station, since, until))]
    rows = db.execute(f"SELECT json {_UNDATED} ORDER BY seq", (station,))
    while found := [Record.model_validate_json(text) for (text,) in rows.fetchmany(UNDATED_PER_PIECE)]:
        values = [vars(record) | {"time": 0, "reason": Reason.labelled(record.reason)} for record in found]
        frame = as_frame(
            {name: np.array([row.get(name) for row in values], float) for name in ["time", *columns]}, columns
        )
        frame.index = pd.DatetimeIndex([pd.NaT] * len(frame), name="time", tz="UTC")
        frame.attrs = attributes(db, station)
        yield frame


def _correction_columns(in_force: list[corrections.StoredCorrection]) -> list[str]:
    kinds = {correction.kind for correction in in_force}
    columns = []
    if kinds - {"reject", "restore", "time"}:
        columns.append("level_correction")
    if "time" in kinds:
        columns.append("time_correction")
    return columns


def _provenance(db: Database, station: int, in_force: list[corrections.StoredCorrection]) -> dict[str, str]:
    """Return the corrections and the history as text, with one line for each."""
    lines = {
        "corrections": [f"{each.id}: {describe_correction(each)}. {each.note or ''}" for each in in_force],
        "station_history": [
            f"{format_time(event.time)} {event.summary} {event.note or ''}"
            for event in station_history.list_events(db, station)
        ],
    }
    return {name: "\n".join(" ".join(line.split()) for line in text) for name, text in lines.items() if text}


def _with_raw_levels(table: Table) -> Table:
    """Take the corrections off `level_raw` again. A corrected record that has no raw level gets its old level."""
    correction = table["level_correction"]
    if not correction.any():
        return table
    raw = np.where(np.isnan(table["level_raw"]), table["level"], table["level_raw"])
    uncorrected = (raw - correction).round(corrections.LEVEL_DECIMALS)
    return table | {"level_raw": np.where(correction == 0, table["level_raw"], uncorrected)}


def _with_full_tide(hours: Table) -> Table:
    """Give the level at the hour, as `marigraph.hourly_means` does, because a plain mean shrinks the tide."""
    filtered = hours["level_filtered"] + hours["level_at_hour"] - hours["level"]
    return hours | {"level": hours["level_at_hour"], "level_filtered": filtered.round(corrections.LEVEL_DECIMALS)}
