"""A station's history as plain hourly arrays, and what is left of it without the tide."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from marigraph_core.errors import InputError
from marigraph_core.quality import Reason

Array = NDArray[Any]

HORIZON = 72  # hours
LEADS = np.arange(1, HORIZON + 1)
YEAR = 8766
LONGEST = 250 * YEAR  # longer than any gauge's record, so a date is wrong
TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}  # in a second
COLUMNS = ("level", "alert", "pressure", "wind_speed", "wind_direction", "air_temperature", "water_temperature")
# Outside these a value is a code for "missing", or in another unit.
PLAUSIBLE = {
    "pressure": (850, 1100),
    "wind_speed": (0, 110),
    "wind_direction": (0, 360),
    "air_temperature": (-70, 60),
    "water_temperature": (-5, 45),
}


class TooLittleHistoryError(InputError):
    """There are not yet enough levels to forecast from."""


def utc(time: pd.Timestamp | str) -> pd.Timestamp:
    """A time with no zone is in UTC."""
    time = pd.Timestamp(time)
    return time.tz_convert("UTC") if time.tz else time.tz_localize("UTC")


def hour_of(time: pd.Timestamp | str) -> float:
    """Hours since 1970: the clock that every array here keeps."""
    return utc(time).timestamp() / 3600


def hours_of(times: pd.Index) -> Array:
    if not isinstance(times, pd.DatetimeIndex):
        raise InputError("The table has no times: index it by time, as marigraph.read does.")
    hours: Array = times.to_numpy(f"M8[{times.unit}]").view(np.int64) // TICKS[times.unit] / 3600
    return np.where(times.isna(), np.nan, hours) if times.hasnans else hours


def time_of(hour: float) -> pd.Timestamp:
    return pd.Timestamp(round(hour * 3600), unit="s", tz="UTC").as_unit("ns")


def times_of(hours: Array) -> pd.DatetimeIndex:
    stamps = np.round(hours * 3600).astype("datetime64[s]").astype("datetime64[ns]")
    return pd.DatetimeIndex(stamps, tz="UTC", name="time")


@dataclass(frozen=True)
class Hours:
    """One value an hour in each of COLUMNS, NaN where there is none."""

    start: float  # a record from a zone such as India's is on the half hour
    columns: dict[str, Array]

    @classmethod
    def of(cls, table: pd.DataFrame, until: float = np.inf, reach: float = np.inf) -> Self:
        """An hourly table's rows up to hour `until`, from `reach` hours before the last level by then."""
        hours = hours_of(table.index)
        if "level" not in table:
            raise InputError("The history has no `level` column: name the sea level that, in metres.")
        wanted = hours <= until
        if reach < np.inf:
            wanted &= hours >= hours.max(where=wanted & table["level"].notna().to_numpy(), initial=-np.inf) - reach
        rows = np.flatnonzero(wanted)
        hours = hours[rows]
        start = float(hours.min()) if len(rows) else 0.0
        places = np.rint(hours - start).astype(int)
        if (np.abs(hours - start - places) > 1e-6).any():
            raise InputError("A forecaster needs one row an hour: pass the table through hourly_means(keep_tide=True).")
        count = places.max(initial=-1) + 1
        if count > LONGEST:
            raise InputError(f"The history spans {count // YEAR} years: correct its first or last date.")
        columns = {name: np.full(count, np.nan) for name in COLUMNS}
        for name, values in cls.plausible(table, rows).items():
            good = np.isfinite(values)
            columns[name][places[good]] = values[good]
        return cls(start, columns)

    @staticmethod
    def plausible(table: pd.DataFrame, rows: Array) -> dict[str, Array]:
        """Each of COLUMNS, with NaN for whatever is absent or impossible."""
        columns = {}
        for name in COLUMNS:
            values = table[name].to_numpy(float)[rows] if name in table else np.full(len(rows), np.nan)
            low, high = PLAUSIBLE.get(name, (-5000, 5000))
            columns[name] = np.where((values >= low) & (values <= high), values, np.nan)
        if "reason" in table:  # a dry harbour's level is its bed
            columns["level"][(table["reason"].iloc[rows] == Reason.DRY.label).to_numpy(bool, na_value=False)] = np.nan
        return columns

    def __len__(self) -> int:
        return len(self.level)

    @property
    def level(self) -> Array:
        return self.columns["level"]

    @property
    def last(self) -> float:
        return self.start + len(self) - 1

    def between(self, first: float, last: float) -> Self:
        """The hours from `first` to `last`, less any at either end that have no level."""
        begin, end = (int(np.clip(hour - self.start + 1e-6, 0, len(self))) for hour in (first, last + 1))
        known = begin + np.flatnonzero(np.isfinite(self.level[begin:end]))
        if not len(known):
            raise TooLittleHistoryError("There is no level to forecast from: give a history that reaches that time.")
        return self.cut(int(known[0]), int(known[-1]) + 1)

    def cut(self, begin: int, end: int) -> Self:
        """The rows from `begin` up to `end`."""
        return replace(self, start=self.start + begin, columns={k: v[begin:end] for k, v in self.columns.items()})

    @cached_property
    def weather(self) -> dict[str, Array]:
        """The wind is split into the parts that blow towards the east and the north."""
        speed, angle = self.columns["wind_speed"], np.radians(self.columns["wind_direction"])
        angle = np.where(speed == 0, 0, angle)  # a calm has no direction
        return {
            "pressure": self.columns["pressure"],
            "wind_east": -speed * np.sin(angle),
            "wind_north": -speed * np.cos(angle),
            "air_temperature": self.columns["air_temperature"],
            "water_temperature": self.columns["water_temperature"],
        }


class Record:
    """Hours from one level to another, with the tide taken out.

    A forecast starts only from a row that is `known`. Nothing at or before such a row depends on a later one.
    """

    def __init__(self, source: Hours, tide: Array, jolt: float) -> None:
        """`tide` runs HORIZON hours past the last level. A change of slope over `jolt` is no surge."""
        self.source, self.tide, self.first = source, tide, source.start
        self.observed = source.level - tide[: len(source)]
        self.known = np.isfinite(self.observed)
        rows = np.flatnonzero(self.known)
        bridged = np.interp(np.arange(len(source)), rows, self.observed[rows])
        self.bend = np.abs(np.diff(bridged, 2, prepend=[bridged[0]] * 2))
        self.jolted = np.flatnonzero(self.bend > jolt)
        # A running median drops a spike or a tsunami's swings, yet follows the fastest surge within two hours.
        self.residual = bridged.copy()
        self.residual[self.jolted] = np.median(lags(bridged, self.jolted, 5), axis=1)

    def __len__(self) -> int:
        return len(self.known)

    @property
    def start(self) -> pd.Timestamp:
        return time_of(self.first)

    @property
    def weather(self) -> dict[str, Array]:
        return self.source.weather

    @property
    def hours(self) -> pd.DataFrame:
        return pd.DataFrame(self.source.columns, times_of(self.first + np.arange(len(self))))

    @cached_property
    def disturbed(self) -> Array:
        """Hours near a jolt or a raised alert. This looks ahead, so it serves only to choose what to learn from."""
        marks = self.source.columns["alert"] > 2
        marks[self.jolted] = True
        near: Array = np.convolve(marks, np.ones(9))[2 : len(self) + 2] > 0  # from 2 hours before to 6 after
        # An alert that is raised most of the time is set too low, and says nothing.
        return near if near.mean() < 0.5 else np.zeros_like(near)

    @cached_property
    def trainable(self) -> Array:
        trainable: Array = self.known & ~self.disturbed
        return trainable

    def examples(self) -> Array:
        """The trainable rows whose next HORIZON hours came calmly, with no gap too long to bridge."""
        rows = np.arange(len(self))
        spoiled = self.disturbed | (rows - latest(self.known) > 6)
        count = np.cumsum(spoiled)
        return np.flatnonzero(self.trainable[:-HORIZON] & (count[HORIZON:] == count[:-HORIZON]))

    def targets(self, rows: Array) -> Array:
        """The residuals that came in the HORIZON hours after each row; NaN where none did, or it was disturbed."""
        came = np.concatenate([np.where(self.trainable, self.observed, np.nan), np.full(HORIZON, np.nan)])
        return ahead(came, rows)


def latest(known: Array) -> Array:
    """For each row, the last one at or before it that is known; -1 before the first."""
    return np.maximum.accumulate(np.where(known, np.arange(len(known)), -1))


def lags(values: Array, rows: Array, count: int) -> Array:
    """The last `count` values at each row, newest first. The first value stands in for any before it."""
    return np.asarray(values.take(rows[:, None] - np.arange(count), mode="clip"))


def ahead(values: Array, rows: Array) -> Array:
    """The HORIZON values after each row."""
    return np.asarray(sliding_window_view(values, HORIZON)[rows + 1])


def trailing_means(values: Array, rows: Array, windows: tuple[int, ...]) -> Array:
    """The mean over each window that ends at each row, skipping NaN; NaN where the window holds nothing."""
    begin = max(int(rows.min()) + 1 - max(windows), 0)
    values, ends = values[begin : rows.max() + 1], rows[:, None] + 1 - begin
    known, (total, count) = np.isfinite(values), np.zeros((2, len(values) + 1))
    np.add.accumulate(np.where(known, values, 0), out=total[1:])
    np.add.accumulate(known, out=count[1:], dtype=float)
    starts = np.maximum(ends - np.array(windows), 0)
    held = count[ends] - count[starts]
    return np.asarray((total[ends] - total[starts]) / np.where(held, held, np.nan))


def cycles(hours: Array, period: float, harmonics: int) -> Array:
    """Cosines and sines of the first harmonics of a day or a year."""
    angle = 2 * np.pi * np.outer(hours % period / period, np.arange(1, harmonics + 1))
    return np.hstack([np.cos(angle), np.sin(angle)])
