"""Turning another gauge's levels into a regression's inputs, without the hours in which it looks faulty."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from marigraph.forecast.fitted_tide import FittedTide
from marigraph.forecast.history import NEXT_LEVEL, NEXT_RISE, RISE_WINDOW_S, HourlyArrays
from marigraph.forecast.hours import Array
from marigraph.forecast.residuals import ResidualSeries
from marigraph.forecast.spectrum import BASELINE_H
from marigraph.forecast.windows import lagged, last_true, trailing_means, zero_filled
from marigraph.tides.times import M2_PERIOD_H
from marigraph_core.units import SECONDS_PER_HOUR

# A gauge's inputs are the changes of its residual between these lags, and its departure from the last month's mean.
# So a neighbour's datum does not matter.
_LAG_EDGES_H = np.array([*range(8), *range(8, 28, 2), 28, 32, 36, 42, 48])
ANOMALY = len(_LAG_EDGES_H) - 1
# Two more inputs lie ahead of the row. A neighbour's are its change into the hour of issue, and in the last minutes of
# that. The station's are the changes that its own model forecasts at these leads, which a neighbour may overrule.
_RISE_WINDOW_H = RISE_WINDOW_S / SECONDS_PER_HOUR
_FORECAST_LEADS_H = np.array([4, 12])
AHEAD = slice(ANOMALY + 1, ANOMALY + 3)
GAUGE_INPUTS = AHEAD.stop

# A neighbour is faulty while one of these measures of its residual is so many times larger than in nearly all its
# history. They are its speed, its noise, and the semidiurnal tide that a wrong clock or scale leaves in it.
_SPEED_WINDOWS_H = (1, 6)
_NOISE_WINDOWS_H = (25,)
_TIDE_WINDOWS_H = (25, 75)
_FAULT_FACTORS = np.array([2.0, 1.5, 1.3, 4, 4])
_FAULT_QUANTILE = 0.998
# The history may hold faults too, so the limits are also at most so many times each measure's lower quartile.
_MOST_LOWER_QUARTILES = np.array([100, 25, 12, 80, 55])
_LEAST_FAULT_LIMIT_M = 0.003
_LONGEST_WINDOW_H = max(*_SPEED_WINDOWS_H, *_NOISE_WINDOWS_H, *_TIDE_WINDOWS_H)
_QUARANTINE_H = 25  # after a fault, because a faulty gauge passes the tests in some hours
# A slight fault leaves less tide than that, and no more than a storm does. So a neighbour that reaches these shares of
# its limits is only suspect: it is still used, but with weights that expect a fault of about the following size.
_SUSPECT_SHARES_OF_LIMITS = np.array([1, 1, 1, 0.33, 0.33])
_SUSPICION_H = 100
_SLIGHT_DELAY_H = 0.25
_SLIGHT_SCALE_ERROR = 0.1


class GaugeInputs(NamedTuple):
    """What some gauges say at some rows. The station is the first, since its inputs tell what its model foresaw."""

    values: Array  # gauges by inputs by rows, in metres
    is_suspect: Array  # neighbours by rows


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
        ordered = np.sort(measures[:, np.isfinite(history.level)].astype(np.float32))
        lower_quartiles, highest = (ordered[:, int(share * ordered.shape[1])] for share in (0.25, _FAULT_QUANTILE))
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

    def inputs(self, history: HourlyArrays, rows: Array) -> tuple[Array, Array]:
        """Return inputs by rows, with NaN for whatever is missing or looks faulty, and the rows that are suspect."""
        tide = self.tide.hourly(history.first_hour, len(history) + 1)
        residual = history.level - tide[:-1]
        shares_of_limits = _fault_measures(residual) / self.fault_limits_m[:, None]
        is_faulty = shares_of_limits > 1
        looks_suspect = (shares_of_limits > _SUSPECT_SHARES_OF_LIMITS[:, None]).max(axis=0)
        residual[_hours_since(is_faulty.max(axis=0)) < _QUARANTINE_H] = np.nan
        inputs = _gauge_inputs(residual, rows)
        # A jump may have been a change of datum, which spoils the mean for as long as that remembers it.
        inputs[ANOMALY, _hours_since(is_faulty[0])[rows] < BASELINE_H] = np.nan
        next_change = history.columns[NEXT_LEVEL][rows] - tide[rows + 1] - residual[rows]
        next_rise = history.columns[NEXT_RISE][rows]
        has_rise = np.isfinite(next_rise)
        earlier_hours = history.first_hour + rows[has_rise] + 1 - _RISE_WINDOW_H
        next_rise[has_rise] -= tide[rows[has_rise] + 1] - self.tide.at_hours(earlier_hours)
        inputs[AHEAD] = np.where(np.abs(next_change) <= self.fault_limits_m[0], [next_change, next_rise], np.nan)
        # The row's own mean may hold readings from after the time of issue, so it raises no suspicion yet.
        return inputs, _hours_since(np.append(False, looks_suspect))[rows] < _SUSPICION_H

    def slight_fault_inputs(self, series: ResidualSeries, rows: Array) -> Array:
        """Return what a late clock, and what a wrong scale, would add to the inputs, as faults by inputs by rows."""
        tide = self.tide.hourly(series.first_hour, len(series) + 1) - self.tide.mean
        faults = []
        for error in (_SLIGHT_DELAY_H * np.gradient(tide), _SLIGHT_SCALE_ERROR * tide):
            faults.append(_gauge_inputs(error, rows))
            faults[-1][AHEAD] = [error[rows + 1] - error[rows], _RISE_WINDOW_H * np.gradient(error)[rows + 1]]
        return zero_filled(np.array(faults))


def all_inputs(series: ResidualSeries, rows: Array, forecasts: Array, neighbours: Sequence[Neighbour]) -> GaugeInputs:
    """Return the inputs of the station, whose model made `forecasts` from the rows, and then each neighbour's."""
    begin = max(rows[0] - BASELINE_H - _QUARANTINE_H - _LONGEST_WINDOW_H - 2, 0)
    history = series.history.cut(begin, rows[-1] + 1)
    inputs = np.full((1 + len(neighbours), GAUGE_INPUTS, len(rows)), np.nan, np.float32)
    inputs[0] = _gauge_inputs(series.residual[begin : rows[-1] + 1], rows - begin)
    inputs[0, AHEAD] = forecast_changes(series, rows, forecasts)
    is_suspect = np.zeros((len(neighbours), len(rows)), bool)
    for number, neighbour in enumerate(neighbours):
        if neighbour.name in history.neighbours:
            inputs[1 + number], is_suspect[number] = neighbour.inputs(history.neighbours[neighbour.name], rows - begin)
    return GaugeInputs(inputs, is_suspect)


def forecast_changes(series: ResidualSeries, rows: Array, forecasts: Array) -> Array:
    """Return the station's inputs AHEAD, from forecasts that are rows by leads."""
    return np.asarray(forecasts[:, _FORECAST_LEADS_H - 1].T - series.residual[rows])


def _gauge_inputs(residual: Array, rows: Array) -> Array:
    """Return one gauge's inputs by rows, except for those AHEAD. A change from or to a missing hour is missing."""
    inputs = np.full((GAUGE_INPUTS, len(rows)), np.nan, np.float32)
    longest_lag_h = _LAG_EDGES_H[-1]
    padded = np.concatenate([np.full(longest_lag_h, np.nan), residual], dtype=np.float32)
    at_edges = lagged(padded, rows + longest_lag_h, _LAG_EDGES_H)
    np.subtract(at_edges[:-1], at_edges[1:], out=inputs[:ANOMALY])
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
