"""One forecast, as its readers want it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from marigraph.forecast.record import Array, hour_of, hours_of
from marigraph.tides import high_and_low_waters
from marigraph_core.errors import InputError

YOUNG_DAYS = 30
STALE_HOURS = 3
STAMP = "%Y-%m-%dT%H:%M:%SZ"


@dataclass(frozen=True, eq=False)
class Forecast:
    """`table` has the 72 hours after `issued`: `level`, its 90% band from `lower` to `upper`, and `tide`."""

    issued: pd.Timestamp
    table: pd.DataFrame
    model: str
    method: str  # the richest part of the model that has earned its place
    history_days: float
    stale_hours: int  # from the last level to `issued`
    weather_hours: int  # that a weather forecast covered
    hindsight: bool  # the model had learned from levels after `issued`
    curve: pd.Series = field(repr=False)  # the level, from a little before the table until a little after
    errors: Array = field(repr=False)  # paths that the error could take, equally likely

    @cached_property
    def waters(self) -> pd.DataFrame:
        """High and low waters: `time` to the minute, `kind`, `level`, `lower` and `upper`."""
        turns = high_and_low_waters(self.curve, self.issued, self.table.index[-1])
        level = turns["level"].to_numpy()
        leads = hours_of(turns.index) - hour_of(self.issued)
        hourly = self.table["level"].to_numpy()
        band = {
            side: level + np.interp(leads - 1, np.arange(len(hourly)), self.table[side].to_numpy() - hourly)
            for side in ("lower", "upper")
        }
        return pd.DataFrame({"time": turns.index, "kind": turns["kind"].to_numpy(), "level": level, **band})

    def chances(self, level: float) -> pd.Series:
        """The chance of being above `level` in each hour."""
        return pd.Series(_share(self._passes(level, 1)), self.table.index, name="chance")

    def chance_above(self, level: float) -> float:
        """The chance of being above `level` at some time in the 72 hours."""
        return float(_share(self._passes(level, 1).max(axis=1)))

    def chance_below(self, level: float) -> float:
        return float(_share(self._passes(level, -1).max(axis=1)))

    def _passes(self, level: float, sign: int) -> Array:
        if not np.isfinite(level):
            raise InputError(f"There is no chance of passing {level}: give a level in metres.")
        # A crest between two hours stands above both, so the nearer hour takes its height.
        heights = sign * self.table["level"].to_numpy()
        leads = np.rint(hours_of(pd.DatetimeIndex(self.waters["time"])) - hour_of(self.issued)).astype(int)
        np.maximum.at(heights, (leads - 1).clip(0), sign * self.waters["level"].to_numpy())
        return np.asarray(heights + sign * self.errors > sign * level)

    @property
    def notes(self) -> list[str]:
        """What its reader should know, in sentences."""
        notes = []
        if self.history_days < YOUNG_DAYS:
            age = _span(24 * self.history_days)
            notes.append(f"The gauge is young: with {age} of levels, the band is wider than it will be.")
        if self.stale_hours >= STALE_HOURS:
            age = _span(self.stale_hours)
            notes.append(f"The last level is {age} old, so the band is wider and the forecast leans on the tide.")
        if self.hindsight:
            notes.append("The model has learned from later levels, so this is not a true forecast: use a backtest.")
        if self.weather_hours:
            notes.append(f"It uses a weather forecast for {self.weather_hours} of its {len(self.table)} hours.")
        return notes

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON, with levels to the millimetre."""

        def rows(times: pd.Index | pd.Series, table: pd.DataFrame) -> list[dict[str, Any]]:
            stamps = pd.DatetimeIndex(times).strftime(STAMP)
            return [
                {"time": stamp} | {str(name): value for name, value in row.items()}
                for stamp, row in zip(stamps, table.round(3).to_dict("records"), strict=True)
            ]

        return {
            "issued": self.issued.strftime(STAMP),
            "model": self.model,
            "method": self.method,
            "history_days": round(self.history_days, 1),
            "stale_hours": self.stale_hours,
            "weather_hours": self.weather_hours,
            "notes": self.notes,
            "hours": rows(self.table.index, self.table),
            "waters": rows(self.waters["time"], self.waters.drop(columns="time")),
        }


def _share(passed: Array) -> Array:
    """Never quite 0 or 1: so many paths cannot prove that."""
    return np.asarray((passed.sum(axis=0) + 0.5) / (len(passed) + 1))


def _span(hours: float) -> str:
    return f"{hours:.0f} hours" if hours < 48 else f"{hours / 24:.0f} days"
