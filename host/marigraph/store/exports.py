"""A station's records or means as pandas tables, a piece at a time, with their datum and bench mark."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal

import numpy as np
import pandas as pd

from marigraph.means import monthly_means
from marigraph.store import datums, means, records
from marigraph.store.columns import RECORDS, WEATHER, Table
from marigraph.store.database import FOREVER, Database, value
from marigraph_core.errors import InputError
from marigraph_core.protocol.entries import Record
from marigraph_core.quality import Reason

Every = Literal["record", "minute", "hour"]

RECORD_COLUMNS = (
    *("level", "level_raw", "level_filtered", "range_mm", "flag", "reason", "alert", "departure", "echoes", "spread"),
    *(*WEATHER, "housing_temperature", "sound_factor", "weather_stale", "run", "seq"),
)
MEAN_COLUMNS = ("level", "low", "high", "level_filtered", "flag", "reason", "alert", *WEATHER)
WHOLE_NUMBERS = {
    "flag": "int8",
    "alert": "int8",
    "echoes": "int16",
    "weather_stale": "int8",
    "run": "int64",
    "seq": "int64",
}
LABELS = [reason.label for reason in Reason if reason]
MINUTES_AT_ONCE = 50_000


def tables(
    db: Database, station: int, since: float = -FOREVER, until: float = FOREVER, every: Every = "record"
) -> Iterator[pd.DataFrame]:
    """In time order, with corrections applied. There is always at least one table, though it may be empty."""
    about = attributes(db, station, since, until)
    if every == "record":
        frames = (as_frame(piece, RECORD_COLUMNS) for piece in records.in_pieces(db, station, since, until))
    else:
        pieces = (
            _minutes(db, station, since, until) if every == "minute" else [means.read_hours(db, station, since, until)]
        )
        frames = (as_frame(piece, MEAN_COLUMNS) for piece in pieces)
    for frame in frames:
        frame.attrs = about
        yield frame


def hourly_history(db: Database, station: int, since: float, until: float) -> pd.DataFrame:
    """For a fit or a forecast: the level at each hour, with the tide's full height, and whatever weather there is."""
    hours = means.read_hours(db, station, since, until)
    columns = {"level": hours["level_at_hour"], "alert": np.nan_to_num(hours["alert"])}
    columns |= {name: hours[name] for name in WEATHER if not np.isnan(hours[name]).all()}
    return pd.DataFrame(columns, means.as_times(hours["time"]))


def monthly_history(db: Database, station: int) -> pd.DataFrame:
    hours = next(tables(db, station, every="hour"))
    months = monthly_means(hours[["level", "flag", "reason"]])
    query = "SELECT step, min(earliest), max(latest) FROM runs WHERE station = ? AND step > 0.9 * 86400 GROUP BY step"
    for step, earliest, latest in sorted(db.execute(query, (station,))):
        pieces = records.in_pieces(db, station, earliest, latest + 1)
        coarse = pd.concat(as_frame(piece, ("level", "flag", "reason"))[piece["step"] == step] for piece in pieces)
        with suppress(InputError):  # yearly history has no months
            added = monthly_means(coarse).dropna(subset="level")
            months = pd.concat([months.dropna(subset="level"), added])
            months = months[~months.index.duplicated()].sort_index()
    months.attrs = hours.attrs
    return months


def as_frame(table: Table, names: tuple[str, ...]) -> pd.DataFrame:
    columns: dict[str, Any] = {name: table[name] for name in names}
    if "reason" in columns:
        codes = np.nan_to_num(table["reason"]).astype(int) - 1
        columns["reason"] = pd.Categorical.from_codes(np.where(codes < len(LABELS), codes, -1), pd.Index(LABELS))
    for name in WHOLE_NUMBERS.keys() & set(names):  # pandas' own cast takes as long as reading the store
        whole = np.nan_to_num(table[name]).astype(WHOLE_NUMBERS[name])
        columns[name] = whole if name == "flag" else pd.arrays.IntegerArray(whole, np.isnan(table[name]))
    return pd.DataFrame(columns, means.as_times(table["time"]), copy=False)


def attributes(db: Database, station: int, since: float = -FOREVER, until: float = FOREVER) -> dict[Any, Any]:
    row = db.execute("SELECT name, latitude, longitude FROM stations WHERE id = ?", (station,)).fetchone()
    known = {
        name: each for name, each in zip(("station", "latitude", "longitude"), row, strict=True) if each is not None
    }
    return known | datums.describe(db, station, since, until)


def count_undated(db: Database, station: int) -> int:
    query = "SELECT count(*) FROM entries WHERE kind = 'record' AND run IN (SELECT id FROM runs WHERE station = ?)"
    return int(value(db, query, station))


def undated(db: Database, station: int) -> Iterator[pd.DataFrame]:
    """Records that no clock has dated, in the order they were made, with no time and no corrections."""
    query = "SELECT json FROM entries WHERE kind = 'record' AND run IN (SELECT id FROM runs WHERE station = ?)"
    rows = db.execute(query + " ORDER BY seq", (station,))
    while found := [Record.model_validate_json(text) for (text,) in rows.fetchmany(10_000)]:
        values = [vars(record) | {"time": 0, "reason": Reason.labelled(record.reason)} for record in found]
        names = ("time", "run", "seq", *RECORDS.scales)
        frame = as_frame({name: np.array([row.get(name) for row in values], float) for name in names}, RECORD_COLUMNS)
        frame.index = pd.DatetimeIndex([pd.NaT] * len(frame), name="time", tz="UTC")
        frame.attrs = attributes(db, station)
        yield frame


def _minutes(db: Database, station: int, since: float, until: float) -> Iterator[Table]:
    query = (
        "SELECT time FROM means WHERE station = ? AND step = 60 AND time > ? AND time < ?"
        " ORDER BY time LIMIT 1 OFFSET ?"
    )
    while (end := value(db, query, station, since, until, MINUTES_AT_ONCE)) is not None:
        yield means.read(db, station, means.MINUTE, since, end)
        since = end
    yield means.read(db, station, means.MINUTE, since, until)
