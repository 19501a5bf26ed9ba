"""What the filter remembers of the past: one tide-free row a day, for two years."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from marigraph_core.cleaning.samples import Floats
from marigraph_core.cleaning.weather.terms import DAY, HOUR, TEMPERATURE_NOW, TERMS, YEAR

KEPT_DAYS = 731
# The columns of a row, after the terms.
ROW_LEVEL, ROW_DAY, ROW_DATUM = TERMS, TERMS + 1, TERMS + 2

GODIN = np.convolve(np.convolve(np.ones(24), np.ones(24)), np.ones(25)) / (24 * 24 * 25)
WINDOW = len(GODIN)
_PHASES = 2 * np.pi * np.outer(np.arange(WINDOW) - WINDOW // 2, 1 / np.array([12.4206, 23.9345, 6.2103]))
_TIDE = np.column_stack([np.ones(WINDOW), np.cos(_PHASES), np.sin(_PHASES)])  # the mean, M2, K1 and M4
_TIDE_PAIRS = np.einsum("hi,hj->hij", _TIDE, _TIDE).reshape(WINDOW, -1)
NOTCH = np.array([1, -4.681, 9.061, -9.061, 4.681, -1])  # removes the mean, M2 and K1 from hourly values


class History:
    def __init__(self, interval: float) -> None:
        self._least_weight = 0.7 * min(HOUR / interval, 1)
        self.hours = np.full((WINDOW - 1, TERMS + 1), np.nan)  # the latest: the terms, then the level
        self.rows = np.empty((0, TERMS + 3))
        self.datum = np.zeros(1)  # counts the unknown steps
        self.notched = np.zeros(2)  # ΣT′y′ and ΣT′²

    def add(self, first_hour: int, hours: Floats) -> None:
        recent = np.concatenate([self.hours, hours])
        self.hours = recent[1 - WINDOW :]
        self._add_notched(recent[WINDOW - len(NOTCH) :])
        skip = (-1 - first_hour) % DAY  # to the last hour of a day
        if skip < len(hours):
            windows = sliding_window_view(recent, WINDOW, axis=0)[skip::DAY]
            self._add_rows(windows, (first_hour + skip) // DAY + np.arange(len(windows), dtype=float))

    @property
    def temperature_error(self) -> float:
        """The sea cannot follow the air from hour to hour, so a level that does shows the sensor's error."""
        return float(self.notched[0] / (self.notched[1] + 500))

    def shift_datum(self, metres: float) -> None:
        self.hours[:, ROW_LEVEL] += metres
        self.rows[:, ROW_LEVEL] += metres

    def datum_changed(self) -> None:
        self.hours[:, ROW_LEVEL] = np.nan
        self.datum += 1

    def _add_notched(self, hours: Floats) -> None:
        level, temperature = (np.convolve(hours[:, column], NOTCH, "valid") for column in (ROW_LEVEL, TEMPERATURE_NOW))
        known = np.isfinite(level + temperature)
        level, temperature = level[known].clip(-2, 2), temperature[known].clip(-30, 30)
        kept = np.exp(-np.arange(len(level), -1, -1) / YEAR)
        self.notched = kept[0] * self.notched + np.array([level, temperature]) @ (kept[1:] * temperature)

    def _add_rows(self, windows: Floats, days: Floats) -> None:
        """Godin's filter leaves tide in a window with gaps, so take the constant of a tidal fit under his weights."""
        weights = GODIN * np.isfinite(windows[:, ROW_LEVEL])
        usable = weights.sum(axis=1) >= self._least_weight
        windows, weights, days = windows[usable], weights[usable], days[usable]
        if not len(days):
            return
        size = _TIDE.shape[1]
        normal = (weights @ _TIDE_PAIRS).reshape(-1, size, size) + np.diag([0] + [1e-5] * (size - 1))
        weights *= np.linalg.inv(normal)[:, 0] @ _TIDE.T
        known = np.isfinite(windows)
        covered = (known @ weights[:, :, None])[:, :, 0]
        sums = (np.where(known, windows, 0) @ weights[:, :, None])[:, :, 0]
        means = np.where(covered > 0.8, sums / np.maximum(covered, 0.8), np.nan)
        rows = np.column_stack([means.round(4), days, np.full(len(days), self.datum[0])])
        self.rows = np.concatenate([self.rows, rows])[-KEPT_DAYS:]
