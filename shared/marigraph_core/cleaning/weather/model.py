"""The hourly part of the filter: the lagged terms, and the coefficients as they are learned."""

from typing import Any

import numpy as np

from marigraph_core.cleaning.samples import Floats
from marigraph_core.cleaning.weather import stages
from marigraph_core.cleaning.weather.history import WeatherHistory
from marigraph_core.cleaning.weather.saved_arrays import from_plain, to_plain
from marigraph_core.cleaning.weather.terms import (
    IS_LAGGED,
    LEVEL,
    PRESSURE_NOW,
    PRIOR_MEAN,
    STAGE_MASKS,
    TEMPERATURE_NOW,
    TERM_COUNT,
    TERM_INPUTS,
    TIME_CONSTANTS_H,
)
from marigraph_core.units import HOURS_PER_DAY, HOURS_PER_YEAR

# A missing input is held, and then fades out.
HOLD_H = 6
FADE_OUT_H = 3 * HOURS_PER_DAY
FADE_IN_H = HOURS_PER_DAY  # New coefficients take over gradually, so that the correction has no step.
# The more is known, the less a day adds. So the wait between fits grows by a day for each so many days of weather.
DAYS_PER_DAY_OF_WAIT = 12
LONGEST_WAIT_DAYS = 45
WAIT_WITHOUT_WEATHER_DAYS = 15
NEVER_SEEN_H = -1e9

# The columns of an hour's correction. The first two multiply each sample's own pressure and temperature.
# The others are the sums of each stage's remaining terms, in metres.
PRESSURE_FACTOR = 0
TEMPERATURE_FACTOR = 1
PRESSURE_OFFSET = 2
WIND_OFFSET = 3
TEMPERATURE_OFFSET = 4
CORRECTION_COLUMNS = 5

_INVERSE_DECAY = np.exp(np.arange(1, LONGEST_WAIT_DAYS * HOURS_PER_DAY + 1)[:, None] / TIME_CONSTANTS_H[IS_LAGGED])
_SUM_BY_STAGE = np.array(STAGE_MASKS, dtype=float).T


def fade_out(hours_missing: Floats) -> Floats:
    """Return the weight, from 1 to 0, of an input that was last seen so long ago."""
    return np.minimum(np.maximum((HOLD_H + FADE_OUT_H - hours_missing) / FADE_OUT_H, 0), 1)


class HourlyModel:
    """Turns each hour's means into the next hour's correction. Hours are counted from the origin of time."""

    def __init__(self, interval_s: float) -> None:
        self.history = WeatherHistory(interval_s)
        self._last_fit_hour = 0
        self._next_fit_hour = 0
        self._first_weather_hour = 0
        self._lagged_sums = np.zeros((2, IS_LAGGED.sum()))  # the decaying sums of the values, and of their weights
        self._last_seen_hours = np.full(TERM_COUNT, NEVER_SEEN_H)
        # A term's normal is its mean over its first year.
        self._normal_sums = np.zeros(TERM_COUNT)
        self._normal_counts = np.zeros(TERM_COUNT)
        # A fit is a row of the terms' coefficients, and a row of their offsets in metres.
        self._old_fit = np.array([PRIOR_MEAN, np.zeros(TERM_COUNT)])
        self._new_fit = self._old_fit

    def begin(self, hour: int) -> Floats:
        """Start at this hour, and return its correction: the inverse barometer."""
        self._last_fit_hour = hour
        self._next_fit_hour = (hour // HOURS_PER_DAY + 1) * HOURS_PER_DAY
        self._first_weather_hour = hour
        correction = np.zeros(CORRECTION_COLUMNS)
        correction[PRESSURE_FACTOR] = PRIOR_MEAN[PRESSURE_NOW]
        return correction

    def advance(self, hour: int, means: Floats) -> Floats:
        """Take the means of consecutive hours from `hour` on, and return the correction that follows each."""
        corrections = []
        while len(means):
            count = min(self._next_fit_hour - hour, len(means))
            corrections.append(self._advance_between_fits(hour, means[:count]))
            hour += count
            means = means[count:]
            if hour == self._next_fit_hour:
                self._refit(hour)
        return np.concatenate(corrections)

    def snapshot(self) -> dict[str, Any]:
        """Return this part of the filter's snapshot."""
        return {
            "schedule": to_plain([self._last_fit_hour, self._next_fit_hour, self._first_weather_hour]),
            "sums": to_plain(self._lagged_sums),
            "seen": to_plain(self._last_seen_hours),
            "normals": to_plain([self._normal_sums, self._normal_counts]),
            "fits": to_plain([self._old_fit, self._new_fit]),
        } | self.history.snapshot()

    def restore(self, snapshot: dict[str, Any]) -> None:
        """Undo `snapshot`."""
        schedule = map(int, from_plain(snapshot["schedule"], (3,)))
        self._last_fit_hour, self._next_fit_hour, self._first_weather_hour = schedule
        self._lagged_sums = from_plain(snapshot["sums"], self._lagged_sums.shape)
        self._last_seen_hours = from_plain(snapshot["seen"], (TERM_COUNT,))
        self._normal_sums, self._normal_counts = from_plain(snapshot["normals"], (2, TERM_COUNT))
        self._old_fit, self._new_fit = from_plain(snapshot["fits"], (2, 2, TERM_COUNT))
        self.history.restore(snapshot)

    def _advance_between_fits(self, first_hour: int, means: Floats) -> Floats:
        hours = np.arange(first_hour, first_hour + len(means), dtype=float)[:, None]
        is_known = np.isfinite(means[:, TERM_INPUTS])
        terms = np.where(is_known, means[:, TERM_INPUTS], 0)
        terms[:, IS_LAGGED] = self._exponential_means(terms[:, IS_LAGGED], is_known[:, IS_LAGGED])
        last_seen_hours = np.maximum.accumulate(np.where(is_known, hours, self._last_seen_hours))
        self._last_seen_hours = last_seen_hours[-1]

        # A normal is fixed after a year, because one that wandered would pass for a change in sea level.
        is_first_year = hours - self._first_weather_hour < HOURS_PER_YEAR
        has_few_values = self._normal_counts + is_known.cumsum(axis=0) < HOURS_PER_YEAR / 2
        is_counted = is_known & (is_first_year | has_few_values)
        self._normal_sums += (terms * is_counted).sum(axis=0)
        self._normal_counts += is_counted.sum(axis=0)
        self.history.add(first_hour, np.column_stack([np.where(is_known, terms, np.nan), means[:, LEVEL]]))

        new_share = np.minimum((hours + 1 - self._last_fit_hour) / FADE_IN_H, 1)
        coefficients, offsets = self._old_fit[:, None] + new_share * (self._new_fit - self._old_fit)[:, None]
        metres = np.where(IS_LAGGED, (coefficients * terms + offsets) * fade_out(hours - last_seen_hours), offsets)
        return np.column_stack([coefficients[:, [PRESSURE_NOW, TEMPERATURE_NOW]], metres @ _SUM_BY_STAGE])

    def _exponential_means(self, values: Floats, weights: Any) -> Floats:
        """Return each hour's mean of the lagged terms. Undoing the decay turns the recursion into a running sum."""
        inverse_decay = _INVERSE_DECAY[: len(values)]
        running_sums = np.cumsum(np.array([values, weights]) * inverse_decay, axis=1)
        sums = (self._lagged_sums[:, None] + running_sums) / inverse_decay
        self._lagged_sums = sums[:, -1]
        means: Floats = sums[0] / np.maximum(sums[1], np.finfo(float).tiny)
        return means

    def _refit(self, hour: int) -> None:
        has_weather = self._normal_counts.any()
        normals = self._normal_sums / np.maximum(self._normal_counts, 1)
        rows = self.history.rows if has_weather else self.history.rows[:0]
        coefficients = stages.fit(rows, normals, self.history.temperature_error)
        # By convention the inverse barometer is zero at standard pressure. What is learned is zero at the normals.
        self._old_fit = self._new_fit
        self._new_fit = np.array([coefficients, (PRIOR_MEAN - coefficients) * normals])
        if has_weather:
            days_of_weather = (hour - self._first_weather_hour) // HOURS_PER_DAY
            wait_days = min(1 + days_of_weather // DAYS_PER_DAY_OF_WAIT, LONGEST_WAIT_DAYS)
        else:
            wait_days = WAIT_WITHOUT_WEATHER_DAYS
            self._first_weather_hour = hour
        self._last_fit_hour = hour
        self._next_fit_hour = hour + wait_days * HOURS_PER_DAY
