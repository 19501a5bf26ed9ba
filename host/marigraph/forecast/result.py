"""One forecast, as its readers want it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from marigraph.forecast.fitted_tide import FittedTide
from marigraph.forecast.hours import HORIZON, Array, to_hour, to_hours, to_time, to_times
from marigraph.text import listed
from marigraph.tides import high_and_low_waters
from marigraph_core.errors import InputError
from marigraph_core.units import HOURS_PER_DAY, MINUTES_PER_HOUR, SECONDS_PER_MINUTE

YOUNG_DAYS = 30
STALE_HOURS = 3
CURVE_STEP_MINUTES = 10
# Hours on each side of the forecast, so that a high or low water near an end is judged with its whole tide.
MARGIN_H = 15
PADDED_LEADS = np.arange(-MARGIN_H, HORIZON + MARGIN_H + 1)

_TIME_FORMAT = "%Y-%m-%dT%H:%M:%SZ"
_SIGNS = {"above": 1, "below": -1}
_DECIMALS = 3

Side = Literal["above", "below"]
Time = pd.Timestamp | str


@dataclass(frozen=True, eq=False)
class Forecast:
    """The 72 hours after `issued`. Levels are in metres on the gauge's datum.

    `table` has each whole hour's `level`, its 90% band from `lower` to `upper`, and `tide`. `curve` has the same every
    10 minutes, from `issued` itself.
    """

    issued: pd.Timestamp
    model: str
    method: str  # the richest part of the model that has been found to help
    history_days: float
    stale_hours: int  # from the last level to `issued`
    weather_hours: int  # that a weather forecast covered
    neighbours: list[str]  # the gauges whose levels it used
    hindsight: bool  # whether the model had learned from levels after `issued`
    tide: FittedTide = field(repr=False)
    residuals: Array = field(repr=False)  # at each of PADDED_LEADS
    band_offsets: Array = field(repr=False)  # from the level to `lower` and to `upper`, at leads 0 to HORIZON
    error_paths: Array = field(repr=False)  # paths by leads, all equally likely

    @cached_property
    def table(self) -> pd.DataFrame:
        """The forecast on the hour."""
        return self._table(np.arange(1.0, HORIZON + 1), self._hourly_tide[MARGIN_H + 1 : -MARGIN_H])

    @cached_property
    def curve(self) -> pd.DataFrame:
        """The forecast every 10 minutes."""
        leads_h = _leads_h(CURVE_STEP_MINUTES)
        return self._table(leads_h, self.tide.at_hours(self._issue_hour + leads_h))

    @cached_property
    def waters(self) -> pd.DataFrame:
        """High and low waters: `time` to the minute, `kind`, `level`, `lower` and `upper`."""
        leads_h = _leads_h(CURVE_STEP_MINUTES, MARGIN_H - 2)
        levels = self.tide.at_hours(self._issue_hour + leads_h) + self._residuals_at(leads_h)
        curve = pd.Series(levels, to_times(self._issue_hour + leads_h))
        turns = high_and_low_waters(curve, self.issued, self.issued + pd.Timedelta(hours=HORIZON))
        level = turns["level"].to_numpy()
        band = self._band(to_hours(turns.index) - self._issue_hour, level)
        return pd.DataFrame({"time": turns.index, "kind": turns["kind"].to_numpy(), "level": level, **band})

    def first_crossing(self, level: float, side: Side = "above", since: Time | None = None) -> pd.Timestamp | None:
        """Return the first minute at which the forecast is above or below `level`, or None if it never is.

        Args:
            level: Metres.
            side: "above" or "below".
            since: Leave out the minutes before this time.
        """
        leads_h, levels = self._minutes_since(since)
        is_past = _SIGNS[side] * (levels - _checked(level)) > 0
        return to_time(self._issue_hour + leads_h[is_past.argmax()]) if is_past.any() else None

    def extreme(self, side: Side = "above", since: Time | None = None) -> float:
        """Return the forecast's highest level, or for "below" its lowest, from `since` on."""
        _, levels = self._minutes_since(since)
        return float(levels.max() if side == "above" else levels.min())

    def chances(self, level: float) -> pd.Series:
        """Return the chance of being above `level` in each hour."""
        return pd.Series(_probability(self._paths_past(level, "above", None)), self.table.index, name="chance")

    def chance(self, level: float, side: Side, since: Time | None = None) -> float:
        """Return the chance of being above or below `level` at some time in the forecast, from `since` on."""
        return float(_probability(np.asarray(self._paths_past(level, side, since).any(axis=1))))

    def chance_above(self, level: float) -> float:
        """Return the chance of being above `level` at some time in the 72 hours."""
        return self.chance(level, "above")

    def chance_below(self, level: float) -> float:
        """Return the chance of being below `level` at some time in the 72 hours."""
        return self.chance(level, "below")

    @property
    def notes(self) -> list[str]:
        """What its reader should know, in sentences."""
        notes = []
        if self.history_days < YOUNG_DAYS:
            age = _duration(HOURS_PER_DAY * self.history_days)
            notes.append(f"The gauge is young: with {age} of levels, the band is wider than it will be.")
        if self.stale_hours >= STALE_HOURS:
            age = _duration(self.stale_hours)
            notes.append(f"The last level is {age} old, so the band is wider and the forecast leans on the tide.")
        if self.hindsight:
            notes.append("The model has learned from later levels, so this is not a true forecast: use a backtest.")
        if self.weather_hours:
            notes.append(f"It uses a weather forecast for {self.weather_hours} of its {HORIZON} hours.")
        if self.neighbours:
            notes.append(f"It uses the levels at {listed(self.neighbours)}.")
        return notes

    def to_dict(self) -> dict[str, Any]:
        """Return plain values for JSON, with levels to the millimetre."""
        issued = self.issued.strftime(_TIME_FORMAT)
        curve = {name: self.curve[name].to_numpy().round(_DECIMALS).tolist() for name in self.curve}
        return {
            "issued": issued,
            "model": self.model,
            "method": self.method,
            "history_days": round(self.history_days, 1),
            "stale_hours": self.stale_hours,
            "weather_hours": self.weather_hours,
            "neighbours": self.neighbours,
            "notes": self.notes,
            "hours": _json_rows(self.table.reset_index()),
            "curve": {"start": issued, "step_s": CURVE_STEP_MINUTES * SECONDS_PER_MINUTE, **curve},
            "waters": _json_rows(self.waters),
        }

    @cached_property
    def _issue_hour(self) -> float:
        return to_hour(self.issued)

    @cached_property
    def _hourly_tide(self) -> Array:
        return self.tide.hourly(self._issue_hour - MARGIN_H, len(PADDED_LEADS))

    @cached_property
    def _levels_by_minute(self) -> Array:
        leads_h = _leads_h(1)
        return np.asarray(self.tide.at_hours(self._issue_hour + leads_h) + self._residuals_at(leads_h))

    def _minutes_since(self, since: Time | None) -> tuple[Array, Array]:
        """Return the lead and the level of each minute from `since` on."""
        leads_h = _leads_h(1)
        first = 0 if since is None else int(np.searchsorted(leads_h, to_hour(since) - self._issue_hour - 1e-9))
        if first == len(leads_h):
            raise InputError(f"The forecast ends before {since}: give an earlier time.")
        return leads_h[first:], self._levels_by_minute[first:]

    def _paths_past(self, level: float, side: Side, since: Time | None) -> Array:
        """Tell whether each path is past the level in each hour. A crest between two hours counts for the nearer."""
        sign = _SIGNS[side]
        leads_h, levels = self._minutes_since(since)
        heights = sign * levels
        is_crest = (np.diff(heights, prepend=-np.inf) > 0) & (np.diff(heights, append=-np.inf) <= 0)
        counted = is_crest | ((leads_h % 1 == 0) & (leads_h > 0))
        extremes = np.full(HORIZON, -np.inf)
        np.maximum.at(extremes, np.rint(leads_h[counted]).astype(int).clip(1) - 1, heights[counted])
        return np.asarray(extremes + sign * self.error_paths > sign * _checked(level))

    def _table(self, leads_h: Array, tide: Array) -> pd.DataFrame:
        level = tide + self._residuals_at(leads_h)
        columns = {"level": level, **self._band(leads_h, level), "tide": tide}
        return pd.DataFrame(columns, to_times(self._issue_hour + leads_h))

    def _band(self, leads_h: Array, level: Array) -> dict[str, Array]:
        lower, upper = (np.interp(leads_h, np.arange(HORIZON + 1), offsets) for offsets in self.band_offsets)
        return {"lower": level + lower, "upper": level + upper}

    def _residuals_at(self, leads_h: Array) -> Array:
        """Interpolate with a Catmull-Rom spline, since corners would move the times of high and low water."""
        whole_hours, x = np.divmod(leads_h + MARGIN_H, 1)
        before, start, end, after = (self.residuals[whole_hours.astype(int) + step] for step in (-1, 0, 1, 2))
        cubic = 3 * (start - end) + after - before
        quadratic = 2 * before - 5 * start + 4 * end - after
        return np.asarray(start + x / 2 * (end - before + x * (quadratic + x * cubic)))


def _leads_h(step_minutes: int, margin_h: int = 0) -> Array:
    end_minute = (HORIZON + margin_h) * MINUTES_PER_HOUR
    return np.arange(-margin_h * MINUTES_PER_HOUR, end_minute + 1, step_minutes) / MINUTES_PER_HOUR


def _checked(level: float) -> float:
    if not np.isfinite(level):
        raise InputError(f"There is no chance of passing {level}: give a level in metres.")
    return level


def _probability(is_past: Array) -> Array:
    """Return the share of paths, but never quite 0 or 1, which so few paths cannot prove."""
    return np.asarray((is_past.sum(axis=0) + 0.5) / (len(is_past) + 1))


def _json_rows(table: pd.DataFrame) -> list[dict[str, Any]]:
    numbers = table.drop(columns="time").round(_DECIMALS).to_dict("records")
    stamps = pd.DatetimeIndex(table["time"]).strftime(_TIME_FORMAT)
    return [
        {"time": stamp} | {str(name): value for name, value in row.items()}
        for stamp, row in zip(stamps, numbers, strict=True)
    ]


def _duration(hours: float) -> str:
    return f"{hours:.0f} hours" if hours < 2 * HOURS_PER_DAY else f"{hours / HOURS_PER_DAY:.0f} days"
