"""A station's history as the forecaster reads it: first an hourly table, and then plain arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from marigraph.forecast.hours import TOLERANCE_H, Array, as_utc, to_hours
from marigraph.means import HOURLY_REACH, hourly_means
from marigraph_core.errors import InputError
from marigraph_core.quality import WITHOUT_LEVEL, Reason
from marigraph_core.units import HOURS_PER_YEAR, PLAUSIBLE_WEATHER, SECONDS_PER_HOUR

# Seconds from an hour to the last reading that went into its value, or NaN if it had none. A value that was made from
# later readings cannot be used until they have been taken.
LAST_READING = "last_reading_s"
# The level at the hour itself, from no later reading. It is noisier than the mean, but it is known an hour sooner.
LATEST_LEVEL = "level_on_the_hour"
LATEST_RISE = "last_rise"  # in the RISE_WINDOW_S before the hour
RISE_WINDOW_S = 900
# In a neighbour's arrays, those two of the following hour.
NEXT_LEVEL = "next_level"
NEXT_RISE = "next_rise"
WEATHER_COLUMNS = ("pressure", "wind_speed", "wind_direction", "air_temperature", "water_temperature")

_LONGEST_H = 250 * HOURS_PER_YEAR  # longer than any gauge's record, so a date is wrong
_LONGEST_FITTED_H = 30 * HOURS_PER_YEAR
_LATEST_WINDOW_S = 300
_PLAUSIBLE_LEVEL_M = (-5000, 5000)

NeighbourTables = Mapping[str, pd.DataFrame]


class TooLittleHistoryError(InputError):
    """There are not yet enough levels to forecast from."""


def hourly_history(levels: pd.DataFrame, until: pd.Timestamp | str | None = None) -> pd.DataFrame:
    """Turn levels at any interval into the hourly table that a forecaster reads.

    Args:
        levels: As `marigraph.read` gives them, hourly or finer.
        until: Leave out the rows after this time.

    Returns:
        The hourly means, with each hour's highest `alert`, and `last_reading_s`: the seconds from the hour to the last
        reading in its mean. That column keeps `predict` and `backtest` from looking ahead.
        `level_on_the_hour`, and the `last_rise` in the 15 minutes before, use no reading from after the hour, so a
        neighbour's can serve at once.

    Raises:
        InputError: If no hour has enough levels.
    """
    if until is not None:
        levels = levels[levels.index <= as_utc(until)]
    history = hourly_means(levels)
    if "level" not in history or history["level"].isna().all():
        raise InputError("No hour has enough levels to forecast from: give a record with a level at least every hour.")
    hours = to_hours(levels.index) - to_hours(history.index[:1])
    is_dated = np.isfinite(hours)
    rows = np.floor(hours[is_dated] + 0.5).astype(int).clip(0, len(history) - 1)

    def hourly_maximum(values: Array) -> Array:
        maxima = np.full(len(history), np.nan)
        np.fmax.at(maxima, rows, values)
        return maxima

    if "alert" in levels:
        history["alert"] = hourly_maximum(levels["alert"].to_numpy(float)[is_dated])
    has_reading = levels.filter(["level", "level_raw"]).notna().any(axis=1).to_numpy()[is_dated]
    seconds_after = np.round((hours[is_dated] - rows) * SECONDS_PER_HOUR)
    is_mean = np.bincount(rows, has_reading, len(history)) > 1
    history[LAST_READING] = hourly_maximum(np.where(has_reading, seconds_after, np.nan)) * is_mean
    readings = levels["level"].to_numpy(float)[is_dated]
    is_usable = (seconds_after <= 0) & np.isfinite(readings)
    if "flag" in levels:
        is_usable &= ~levels["flag"].isin(WITHOUT_LEVEL).to_numpy()[is_dated]

    def last_lines(window_s: int) -> tuple[Array, Array]:
        kept = is_usable & (seconds_after >= -window_s)
        return _straight_lines(rows[kept], seconds_after[kept], readings[kept], len(history))

    history[LATEST_LEVEL] = last_lines(_LATEST_WINDOW_S)[0]
    history[LATEST_RISE] = last_lines(RISE_WINDOW_S)[1] * RISE_WINDOW_S
    return history if until is None else history[history.index <= as_utc(until)]


@dataclass(frozen=True)
class HourlyArrays:
    """One value an hour in each column, with NaN where there is none."""

    first_hour: float
    columns: dict[str, Array]
    neighbours: dict[str, "HourlyArrays"] = field(default_factory=dict)  # their levels, on the same hours

    @classmethod
    def from_table(
        cls,
        table: pd.DataFrame,
        neighbours: NeighbourTables | None = None,
        until_hour: float = np.inf,
        memory_h: float = np.inf,
    ) -> Self:
        """Take what an hourly table knew at `until_hour`, back to `memory_h` hours before its last level by then."""
        own = cls._from_rows(table, until_hour, memory_h, ("alert", *WEATHER_COLUMNS))
        aligned: dict[str, HourlyArrays] = {}
        for name, other in (neighbours or {}).items():
            aligned[name] = cls._from_rows(other, until_hour, memory_h, (LATEST_LEVEL, LATEST_RISE))._aligned_to(own)
        return cls(own.first_hour, own.columns, aligned)

    @classmethod
    def _from_rows(cls, table: pd.DataFrame, until_hour: float, memory_h: float, others: tuple[str, ...]) -> Self:
        hours = to_hours(table.index)
        if "level" not in table:
            raise InputError("The history has no `level` column: name the sea level that, in metres.")
        levels = plausible_values(table, "level")
        if "reason" in table:  # A dry harbour's level is its bed.
            levels[table["reason"].isin([Reason.DRY.label]).to_numpy()] = np.nan
        last_reading_s = _last_reading_s(table)
        levels[hours + last_reading_s / SECONDS_PER_HOUR > until_hour + TOLERANCE_H] = np.nan
        wanted = hours <= until_hour + TOLERANCE_H
        if memory_h < np.inf:
            wanted &= hours >= hours.max(where=wanted & np.isfinite(levels), initial=-np.inf) - memory_h

        hours = hours[wanted]
        first_hour = float(hours.min()) if len(hours) else 0.0
        rows = np.rint(hours - first_hour).astype(int)
        if (np.abs(hours - first_hour - rows) > TOLERANCE_H).any():
            raise InputError("A forecaster needs one row an hour: pass the table through hourly_history.")
        count = rows.max(initial=-1) + 1
        if count > _LONGEST_H:
            raise InputError(f"The history spans {count // HOURS_PER_YEAR} years: correct its first or last date.")
        given = {"level": levels[wanted], LAST_READING: last_reading_s[wanted]}
        given |= {name: plausible_values(table, name, wanted) for name in others if name in table}
        columns = {name: np.full(count, np.nan) for name in ("level", LAST_READING, *others)}
        for name, values in given.items():
            known = np.isfinite(values)
            columns[name][rows[known]] = values[known]
        return cls(first_hour, columns)

    def __len__(self) -> int:
        return len(self.level)

    @property
    def level(self) -> Array:
        """Metres."""
        return self.columns["level"]

    @property
    def last_hour(self) -> float:
        """The hour of the last row."""
        return self.first_hour + len(self) - 1

    @cached_property
    def level_count(self) -> int:
        """The number of hours that have a level."""
        return int(np.count_nonzero(np.isfinite(self.level)))

    def between(self, first_hour: float = -np.inf, last_hour: float = np.inf) -> Self:
        """Return these hours, less any at either end that have no level. Raise TooLittleHistoryError if none has."""
        begin = int(np.clip(first_hour - self.first_hour + TOLERANCE_H, 0, len(self)))
        end = int(np.clip(last_hour + 1 - self.first_hour + TOLERANCE_H, 0, len(self)))
        known = np.isfinite(self.level[begin:end])
        if not known.any():
            raise TooLittleHistoryError("There is no level to forecast from: give a history that reaches that time.")
        return self.cut(begin + int(known.argmax()), end - int(known[::-1].argmax()))

    def fitted_part(self) -> Self:
        """Return the last 30 years. Older hours add cost to a fit, and nothing else."""
        return self.between(self.last_hour - _LONGEST_FITTED_H)

    def cut(self, begin: int, end: int) -> Self:
        """Return the rows from `begin` up to `end`."""
        columns = {name: values[begin:end] for name, values in self.columns.items()}
        neighbours = {name: other.cut(begin, end) for name, other in self.neighbours.items()}
        return type(self)(self.first_hour + begin, columns, neighbours)

    @property
    def has_pressure_or_wind(self) -> bool:
        """Whether any hour has weather that a weather forecast could continue."""
        return bool(np.isfinite(self.columns["pressure"]).any() or np.isfinite(self.weather["wind_east"]).any())

    @cached_property
    def weather(self) -> dict[str, Array]:
        """The weather, with the wind split into the parts that blow towards the east and the north."""
        east, north = wind_components(self.columns["wind_speed"], self.columns["wind_direction"])
        return {
            "pressure": self.columns["pressure"],
            "wind_east": east,
            "wind_north": north,
            "air_temperature": self.columns["air_temperature"],
            "water_temperature": self.columns["water_temperature"],
        }

    def _aligned_to(self, other: "HourlyArrays") -> Self:
        """Move to the other's hours. If those are at another minute of the hour, each takes the value before it."""
        shift = int(np.floor(other.first_hour - self.first_hour + TOLERANCE_H))
        rows = np.arange(len(other)) + shift
        rows[(rows < 0) | (rows >= len(self))] = -1
        last_reading_s = self.columns[LAST_READING]
        latest = np.where(last_reading_s <= 0, self.level, self.columns[LATEST_LEVEL])
        columns = {
            "level": np.append(self.level, np.nan)[rows],
            LAST_READING: np.append(last_reading_s, np.nan)[rows],
            NEXT_LEVEL: np.append(latest[1:], [np.nan] * 2)[rows],
            NEXT_RISE: np.append(self.columns[LATEST_RISE][1:], [np.nan] * 2)[rows],
        }
        columns[LAST_READING] -= round((other.first_hour - self.first_hour - shift) * SECONDS_PER_HOUR)
        return type(self)(other.first_hour, columns)


def plausible_values(table: pd.DataFrame, name: str, rows: Array | slice = slice(None)) -> Array:
    """Return a column, with NaN for whatever is absent or impossible."""
    values = table[name].to_numpy(float)[rows] if name in table else np.full(len(table), np.nan)[rows]
    low, high = PLAUSIBLE_WEATHER.get(name, _PLAUSIBLE_LEVEL_M)
    return np.where((values >= low) & (values <= high), values, np.nan)


def wind_components(speed: Array, direction: Array) -> tuple[Array, Array]:
    """Return the wind towards the east and the north, from the degrees that it comes from. A calm needs none."""
    angle = np.radians(np.where(speed == 0, 0, direction), dtype=np.float32)
    return -speed * np.sin(angle), -speed * np.cos(angle)


def _straight_lines(rows: Array, seconds_after: Array, readings: Array, count: int) -> tuple[Array, Array]:
    """Return each hour's value and slope from its last readings. A lone reading on the hour gives only the value."""

    def hourly_mean(values: Array) -> Array:
        with np.errstate(invalid="ignore"):
            return np.asarray(np.bincount(rows, values, count) / np.bincount(rows, minlength=count))

    mean_s = hourly_mean(seconds_after)
    centred_s = seconds_after - mean_s[rows]
    variance = hourly_mean(centred_s**2)
    slope = hourly_mean(centred_s * readings) / np.where(variance > 0, variance, np.inf)
    # A line that must reach far beyond its readings would magnify their noise.
    slope[mean_s**2 > 4 * variance] = np.nan
    return hourly_mean(readings) - slope * mean_s, np.where(variance > 0, slope, np.nan)


def _last_reading_s(table: pd.DataFrame) -> Array:
    """A table that did not come from `hourly_history` may still say that it holds means."""
    has_level = table["level"].notna().to_numpy()
    assumed = np.where(has_level, HOURLY_REACH.total_seconds() if table.attrs.get("averaged") else 0, np.nan)
    if LAST_READING not in table:
        return assumed
    stated = table[LAST_READING].to_numpy(float)
    return np.where(np.isnan(stated), assumed, stated)
