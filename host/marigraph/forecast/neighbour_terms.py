"""The terms of the regression on the neighbours: each gauge's inputs, and products of some with the state of the sea.

A surge travels faster in deeper water, and friction damps it more in a stronger current. So what a neighbour's surge
becomes at the station depends on the phase of the tide, and on the surge that is there already.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from marigraph.forecast.history import LAST_READING, HourlyArrays
from marigraph.forecast.hours import Array
from marigraph.forecast.neighbour_inputs import AHEAD, ANOMALY, GAUGE_INPUTS
from marigraph.forecast.residuals import ResidualSeries
from marigraph.forecast.spectrum import BASELINE_H
from marigraph.forecast.windows import subsample

# These inputs are averaged before they are multiplied, since each product is one more weight to learn.
_MULTIPLIED_INPUTS = (slice(0, 3), slice(3, 7), slice(7, 11), slice(ANOMALY, ANOMALY + 1), AHEAD)
_STATE_COUNT = 5
GAUGE_TERMS = GAUGE_INPUTS + len(_MULTIPLIED_INPUTS) * _STATE_COUNT

_PRODUCT_SIZE = 0.5  # beside an input's size of 1, so that the ridge asks more evidence of a product
_SURGE_LIMIT_SIGMAS = 2  # The state levels off here, so that a storm beyond any in the history is not squared.
_QUARTER_TIDE_H = 3
_LEAST_INPUT_SHARE = 0.5  # of the hours that a gauge's most complete input has
_ROWS_FOR_SIGMAS = 1500
_ONE_SIGMA_QUANTILE = 0.68
_LEAST_SIGMA_M = 1e-4
_OUTLIER_SIGMAS = 6


@dataclass(frozen=True)
class Terms:
    """The sizes by which the inputs and the tide are divided."""

    input_sigmas: Array  # gauges by inputs; 0 for an input that is not used
    tide_sigma: float

    @classmethod
    def fit(cls, series: ResidualSeries, inputs: Array) -> Self:
        """Measure the sizes of `inputs`, which are gauges by inputs by rows."""
        sizes = np.sort(np.abs(inputs[:, :, subsample(inputs.shape[2], _ROWS_FOR_SIGMAS)]))  # NaN is sorted last.
        counts = np.isfinite(sizes).sum(axis=2, keepdims=True)
        # Storms do not move the size that holds 68% of the values, which is a normal variable's standard deviation.
        sigmas = np.fmax(np.take_along_axis(sizes, (_ONE_SIGMA_QUANTILE * counts).astype(int), axis=2), _LEAST_SIGMA_M)
        sigmas *= counts >= _LEAST_INPUT_SHARE * counts.max(axis=1, keepdims=True)
        # A station with readings on the hour is forecast from that very hour, so no neighbour is an hour ahead of it.
        sigmas[1:, AHEAD] *= is_averaged(series.history)
        return cls(sigmas[:, :, 0], max(float(series.tide.std()), _LEAST_SIGMA_M))

    def of_gauges(self, gauges: list[int]) -> Self:
        """Return the terms of only these gauges."""
        return replace(self, input_sigmas=self.input_sigmas[gauges])

    def standardised(self, inputs: Array) -> Array:
        """Divide the inputs by their sizes. One that is not used becomes 0."""
        sigmas = self.input_sigmas[:, :, None]
        return np.asarray(np.divide(inputs, sigmas, out=np.zeros_like(inputs), where=sigmas > 0))

    def compute(self, series: ResidualSeries, rows: Array, inputs: Array) -> Array:
        """Return terms by rows, with GAUGE_TERMS for each gauge in turn. A term is NaN if one of its inputs is."""
        inputs = self.standardised(inputs)
        now, soon, opposite, later = series.tide[rows + _QUARTER_TIDE_H * np.arange(4)[:, None]]
        phase = (now - opposite + 1j * (soon - later)) / (2 * np.sqrt(2) * self.tide_sigma)
        surge = np.tanh(inputs[0, ANOMALY] / _SURGE_LIMIT_SIGMAS)
        states = np.array([phase.real, phase.imag, (phase**2).real, (phase**2).imag, surge], np.float32)
        means = np.stack([inputs[:, group].mean(axis=1) for group in _MULTIPLIED_INPUTS], axis=1)
        products = (_PRODUCT_SIZE * means)[:, :, None] * states
        return np.hstack([inputs, products.reshape(len(inputs), -1, len(rows))]).reshape(-1, len(rows))


def is_averaged(history: HourlyArrays) -> bool:
    """Tell whether the recent hours are means, which can serve only the next hour's forecast."""
    last_reading_s = history.columns[LAST_READING][-BASELINE_H:]
    return bool(np.sum(last_reading_s > 0) > np.sum(last_reading_s <= 0))


def without_outliers(standardised: Array) -> Array:
    """Hide values so large that a few of them, from a fault of any gauge, would decide the regression."""
    return np.where(np.abs(standardised) > _OUTLIER_SIGMAS, np.nan, standardised)
