"""Turning another gauge's levels into a regression's inputs, without the hours in which it looks faulty."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from marigraph.forecast.fitted_tide import FittedTide
from marigraph.forecast.history import NEXT_LEVEL, HourlyArrays
from marigraph.forecast.hours import Array
from marigraph.forecast.residuals import ResidualSeries
from marigraph.forecast.spectrum import BASELINE_H
from marigraph.forecast.windows import lagged, last_true, trailing_means, zero_filled
from marigraph.tides.times import M2_PERIOD_H

# A gauge's inputs are the changes of its residual between these lags, its departure from the last month's mean, and
# its change into the hour of issue. So a neighbour's datum does not matter.
_LAG_EDGES_H = np.array([0, 1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 16, 18, 21, 24, 28, 36, 48])
ANOMALY = len(_LAG_EDGES_H) - 1
NEXT_CHANGE = ANOMALY + 1
GAUGE_INPUTS = NEXT_CHANGE + 1

# A neighbour is faulty while one of these measures of its residual is so many times larger than in nearly all its
# history. They are its speed, its noise, and the semidiurnal tide that a wrong clock or scale leaves in it.
_SPEED_WINDOWS_H = (1, 6)
_NOISE_WINDOWS_H = (25,)
_TIDE_WINDOWS_H = (25, 75)
_FAULT_FACTORS = np.array([2.0, 1.5, 1.3, 1.5, 1.5])
_FAULT_QUANTILE = 0.998
# The history may hold faults too, so the limits are also at most so many times each measure's lower quartile.
_MOST_LOWER_QUARTILES = np.array([100, 25, 12, 30, 20])
_LEAST_FAULT_LIMIT_M = 0.003
_LONGEST_WINDOW_H = max(*_SPEED_WINDOWS_H, *_NOISE_WINDOWS_H, *_TIDE_WINDOWS_H)
_QUARANTINE_H = 25  # after a fault, because a faulty gauge passes the tests in some hours


@dataclass(frozen=True)
class Neighbour:
    """What is known of another gauge."""

    name: str
    tide: FittedTide
    fault_limits_m: Array  # for each measure of `_fault_measures`

    @classmethod
    def fit(cls, name: str, history: HourlyArrays, tide: FittedTide) -> Self:
        """Measure how this gauge's residual behaves when it is sound."""
        measures = _fault_measures(history.level - tide.hourly(history.first_hour, len(history)))
        measures = measures[:, np.isfinite(history.level)]
        lower_quartiles, highest = np.quantile(measures, (0.25, _FAULT_QUANTILE), axis=1)
        limits = np.minimum(_FAULT_FACTORS * highest, _MOST_LOWER_QUARTILES * lower_quartiles)
        return cls(name, tide, limits.clip(_LEAST_FAULT_LIMIT_M))

    def without_faults(self, history: HourlyArrays) -> HourlyArrays:
        """Return this gauge's history less the hours that look faulty, so that a new fit does not learn from them."""
        residual = history.level - self.tide.hourly(history.first_hour, len(history))
        is_faulty = (_fault_measures(residual) > self.fault_limits_m[:, None]).max(axis=0)
        # A fault takes some hours to show, so those before it are left out too.
        is_near_fault = _hours_since(is_faulty[::-1])[::-1] < _QUARANTINE_H
        if is_near_fault.mean() > 0.5:  # The gauge has changed for good, and must be learned afresh.
            return history
        levels = np.where(is_near_fault, np.nan, history.level)
        return HourlyArrays(history.first_hour, history.columns | {"level": levels})

    def inputs(self, history: HourlyArrays, rows: Array) -> Array:
        """Return inputs by rows, with NaN for whatever is missing or looks faulty."""
        tide = self.tide.hourly(history.first_hour, len(history) + 1)
        residual = history.level - tide[:-1]
        is_faulty = _fault_measures(residual) > self.fault_limits_m[:, None]
        residual[_hours_since(is_faulty.max(axis=0)) < _QUARANTINE_H] = np.nan
        inputs = _gauge_inputs(residual, rows)
        # A jump may have been a change of datum, which spoils the mean for as long as that remembers it.
        inputs[ANOMALY, _hours_since(is_faulty[0])[rows] < BASELINE_H] = np.nan
        next_change = history.columns[NEXT_LEVEL][rows] - tide[rows + 1] - residual[rows]
        inputs[NEXT_CHANGE] = np.where(np.abs(next_change) <= self.fault_limits_m[0], next_change, np.nan)
        return inputs


def all_inputs(series: ResidualSeries, rows: Array, neighbours: tuple[Neighbour, ...]) -> Array:
    """Return rows by inputs: the station's own, which tell what its model foresaw, and then each neighbour's."""
    begin = max(rows[0] - BASELINE_H - _QUARANTINE_H - _LONGEST_WINDOW_H - 2, 0)
    history = series.history.cut(begin, rows[-1] + 1)
    inputs = np.full((len(rows), 1 + len(neighbours), GAUGE_INPUTS), np.nan, np.float32)
    inputs[:, 0] = _gauge_inputs(series.residual[begin : rows[-1] + 1], rows - begin).T
    for number, neighbour in enumerate(neighbours, 1):
        if neighbour.name in history.neighbours:
            inputs[:, number] = neighbour.inputs(history.neighbours[neighbour.name], rows - begin).T
    return inputs.reshape(len(rows), -1)


def _gauge_inputs(residual: Array, rows: Array) -> Array:
    """Return one gauge's inputs by rows, except for NEXT_CHANGE. A change over a missing hour is missing."""
    inputs = np.full((GAUGE_INPUTS, len(rows)), np.nan)
    longest_lag_h = _LAG_EDGES_H[-1]
    changes = np.diff(residual, prepend=np.full(longest_lag_h + 1, np.nan))
    sums = lagged(np.cumsum(zero_filled(changes)), rows + longest_lag_h, _LAG_EDGES_H)
    missing_counts = lagged(np.cumsum(np.isnan(changes)), rows + longest_lag_h, _LAG_EDGES_H)
    inputs[:ANOMALY] = np.where(missing_counts[:-1] == missing_counts[1:], sums[:-1] - sums[1:], np.nan)
    inputs[ANOMALY] = residual[rows] - trailing_means(residual, rows, (BASELINE_H,))[0]
    return inputs


def _fault_measures(residual: Array) -> Array:
    """Return measures by hours, in metres. A missing hour counts as no change, so a gap is no fault."""
    changes = np.diff(residual, prepend=np.full(_LONGEST_WINDOW_H + 1, np.nan))
    second_differences = zero_filled(np.diff(changes, prepend=np.nan))
    changes = zero_filled(changes)
    rows = _LONGEST_WINDOW_H + np.arange(len(residual))
    angles = (2 * np.pi * (np.arange(len(changes)) / M2_PERIOD_H % 1)).astype(np.float32)
    in_phase = trailing_means(changes * np.cos(angles), rows, _TIDE_WINDOWS_H)
    in_quadrature = trailing_means(changes * np.sin(angles), rows, _TIDE_WINDOWS_H)
    return np.vstack(
        [
            trailing_means(np.abs(changes), rows, _SPEED_WINDOWS_H),
            trailing_means(np.abs(second_differences), rows, _NOISE_WINDOWS_H),
            np.sqrt(in_phase**2 + in_quadrature**2),
        ]
    )


def _hours_since(mask: Array) -> Array:
    last = last_true(mask)
    return np.where(last < 0, np.inf, np.arange(len(mask)) - last)
