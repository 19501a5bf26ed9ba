"""What the filter remembers of the past: one tide-free row a day, for two years."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from marigraph_core.cleaning.samples import Floats
from marigraph_core.cleaning.weather.saved_arrays import from_plain, to_plain
from marigraph_core.cleaning.weather.terms import TEMPERATURE_NOW, TERM_COUNT
from marigraph_core.units import HOURS_PER_DAY, HOURS_PER_YEAR, SECONDS_PER_HOUR

KEPT_DAYS = 731
# The columns of a row that follow its terms.
ROW_LEVEL = TERM_COUNT
ROW_DAY = TERM_COUNT + 1
ROW_DATUM = TERM_COUNT + 2
ROW_DECIMALS = 4  # Rounding keeps the snapshot small.

# Godin's tide-killing filter: running means of 24, 24 and 25 hours.
GODIN_WEIGHTS = np.convolve(np.convolve(np.ones(24), np.ones(24)), np.ones(25)) / (24 * 24 * 25)
WINDOW_H = len(GODIN_WEIGHTS)
LEAST_LEVEL_COVERAGE = 0.7  # A day has a row if levels make up this share of the window's weight.
LEAST_TERM_COVERAGE = 0.8
TIDAL_PERIODS_H = np.array([12.4206, 23.9345, 6.2103])  # M2, K1 and M4
TIDE_RIDGE = 1e-5  # This keeps the tidal fit solvable in a window with few values.

# This filter removes the mean, M2 and K1 from hourly values, and leaves the changes from hour to hour.
NOTCH_FILTER = np.array([1, -4.681, 9.061, -9.061, 4.681, -1])
LARGEST_NOTCHED_LEVEL_M = 2
LARGEST_NOTCHED_TEMPERATURE_C = 30
TEMPERATURE_RIDGE_C2 = 500  # This holds the sensor's error at zero until some days of evidence have come.

_PHASES = 2 * np.pi * np.outer(np.arange(WINDOW_H) - WINDOW_H // 2, 1 / TIDAL_PERIODS_H)
_TIDE_DESIGN = np.column_stack([np.ones(WINDOW_H), np.cos(_PHASES), np.sin(_PHASES)])
_TIDE_PRODUCTS = np.einsum("hi,hj->hij", _TIDE_DESIGN, _TIDE_DESIGN).reshape(WINDOW_H, -1)


class WeatherHistory:
    """Daily `rows` of the terms and the level, and the sensor's temperature error. `interval_s` is the sampling's."""

    def __init__(self, interval_s: float) -> None:
        self.rows = np.empty((0, ROW_DATUM + 1))
        self._least_weight = LEAST_LEVEL_COVERAGE * min(SECONDS_PER_HOUR / interval_s, 1)
        self._recent_hours = np.full((WINDOW_H - 1, ROW_LEVEL + 1), np.nan)
        self._datum_number = 0.0  # It goes up by one at each step of unknown size.
        self._notched_sums = np.zeros(2)  # of temperature × level and of temperature², after NOTCH_FILTER

    @property
    def temperature_error(self) -> float:
        """In m/°C. The sea cannot follow the air from hour to hour, so a level that does shows the sensor's error."""
        covariance, variance = self._notched_sums
        return float(covariance / (variance + TEMPERATURE_RIDGE_C2))

    def add(self, first_hour: int, hours: Floats) -> None:
        """Take a row of the terms and the level for each hour from `first_hour` on."""
        recent = np.concatenate([self._recent_hours, hours])
        self._recent_hours = recent[1 - WINDOW_H :]
        self._add_notched(recent[WINDOW_H - len(NOTCH_FILTER) :])
        hours_to_day_end = (-1 - first_hour) % HOURS_PER_DAY
        if hours_to_day_end < len(hours):
            windows = sliding_window_view(recent, WINDOW_H, axis=0)[hours_to_day_end::HOURS_PER_DAY]
            first_day = (first_hour + hours_to_day_end) // HOURS_PER_DAY
            self._add_rows(windows, first_day + np.arange(len(windows), dtype=float))

    def shift_datum(self, metres: float) -> None:
        """Raise all remembered levels."""
        self._recent_hours[:, ROW_LEVEL] += metres
        self.rows[:, ROW_LEVEL] += metres

    def datum_changed(self) -> None:
        """Mark later levels as not comparable with earlier ones."""
        self._recent_hours[:, ROW_LEVEL] = np.nan
        self._datum_number += 1

    def snapshot(self) -> dict[str, Any]:
        """Return this part of the filter's snapshot."""
        return {
            "hours": to_plain(self._recent_hours),
            "rows": to_plain(self.rows),
            "datum": [self._datum_number],
            "notched": to_plain(self._notched_sums),
        }

    def restore(self, snapshot: dict[str, Any]) -> None:
        """Undo `snapshot`."""
        self._recent_hours = from_plain(snapshot["hours"], self._recent_hours.shape)
        self.rows = from_plain(snapshot["rows"], (-1, ROW_DATUM + 1))
        self._datum_number = from_plain(snapshot["datum"], (1,)).item()
        self._notched_sums = from_plain(snapshot["notched"], (2,))

    def _add_notched(self, hours: Floats) -> None:
        level = np.convolve(hours[:, ROW_LEVEL], NOTCH_FILTER, "valid")
        temperature = np.convolve(hours[:, TEMPERATURE_NOW], NOTCH_FILTER, "valid")
        is_known = np.isfinite(level + temperature)
        level = level[is_known].clip(-LARGEST_NOTCHED_LEVEL_M, LARGEST_NOTCHED_LEVEL_M)
        temperature = temperature[is_known].clip(-LARGEST_NOTCHED_TEMPERATURE_C, LARGEST_NOTCHED_TEMPERATURE_C)
        # The sums forget over a year. The first weight is for the old sums, and the rest are for the new hours.
        weights = np.exp(-np.arange(len(level), -1, -1) / HOURS_PER_YEAR)
        new_sums = np.array([level, temperature]) @ (weights[1:] * temperature)
        self._notched_sums = weights[0] * self._notched_sums + new_sums

    def _add_rows(self, windows: Floats, days: Floats) -> None:
        """Add a row for each window, whose axes are day, column and hour.

        Godin's filter leaves tide in a window with gaps. So a row is the constant of a tidal fit under his weights.
        """
        weights = GODIN_WEIGHTS * np.isfinite(windows[:, ROW_LEVEL])
        is_usable = weights.sum(axis=1) >= self._least_weight
        if not is_usable.any():
            return
        windows = windows[is_usable]
        weights = weights[is_usable]
        days = days[is_usable]

        size = _TIDE_DESIGN.shape[1]
        normal_matrices = (weights @ _TIDE_PRODUCTS).reshape(-1, size, size) + np.diag([0] + [TIDE_RIDGE] * (size - 1))
        # The first row of the least-squares solution gives the constant as a weighted sum of the hours.
        weights *= np.linalg.inv(normal_matrices)[:, 0] @ _TIDE_DESIGN.T
        is_known = np.isfinite(windows)
        coverage = (is_known @ weights[:, :, None])[:, :, 0]
        sums = (np.where(is_known, windows, 0) @ weights[:, :, None])[:, :, 0]
        means = np.where(coverage > LEAST_TERM_COVERAGE, sums / np.maximum(coverage, LEAST_TERM_COVERAGE), np.nan)
        rows = np.column_stack([means.round(ROW_DECIMALS), days, np.full(len(days), self._datum_number)])
        self.rows = np.concatenate([self.rows, rows])[-KEPT_DAYS:]
