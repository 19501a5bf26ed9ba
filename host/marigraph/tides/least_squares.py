"""The one harmonic fitter. `fit_tide` and the forecaster both use it, each with a prior of its own."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from marigraph.tides.arrays import Floats, Integers
from marigraph.tides.astronomy import Waves
from marigraph.tides.normal_equations import MEAN, TREND, Estimate, FilterGains, normal_matrix, row_products
from marigraph.tides.observations import Observations
from marigraph.tides.times import HOUR_US

# A reading's weight falls from 1 to 0 between so many robust standard deviations, so ordinary surges count in full.
_FULL_WEIGHT_SIGMAS = 5.0
_NO_WEIGHT_SIGMAS = 8.0
_SIGMA_PER_MAD = 1.4826
_LEAST_SIGMA_M = 0.001
_IRRELEVANT_BOUND_SIGMAS = 4  # a bound that the fit keeps by this much says nothing

_MOST_ITERATIONS = 40
_LEVEL_TOLERANCE_M = 0.0002
_WEIGHT_TOLERANCE = 0.01

Estimator = Callable[[Floats], Estimate]  # solves a normal matrix, under its own prior


@dataclass(frozen=True)
class Solution:
    """The state at which reweighting stopped."""

    normal: Floats  # the weighted normal matrix
    weights: Floats
    fitted: Floats  # m, less the fitter's `offset`
    residuals: Floats  # m; for a censored reading, from the working level towards which the likelihood pulls the fit


class HarmonicFitter:
    """The least-squares problem of some waves and a record.

    Args:
        waves: The waves to fit.
        record: The levels. It needs at least one that is not censored.
        whitening_filters: For hourly levels in red noise. Row k turns a level and the k before it, newest first,
            into white noise of unit variance. With these, use `normal` as it is: `reweighted` is for plain levels.

    Attributes:
        normal: The normal matrix of the readings that are not censored, all with the same weight.
        offset: Metres that were subtracted from the levels, because sums of squares lose digits far from zero.
    """

    def __init__(self, waves: Waves, record: Observations, whitening_filters: Floats | None = None) -> None:
        self.waves = waves
        self.record = record
        self._exact = np.flatnonzero(record.censoring == 0)
        self._censored = np.flatnonzero(record.censoring)
        self.offset = float(np.median(record.levels[self._exact]))
        self._levels = record.levels - self.offset
        times_us = record.times_us
        # The trend's column has unit variance, like the others.
        self._ramp = (times_us - times_us.mean()) / max(times_us[-1] - times_us[0], 1) * math.sqrt(12)

        series = self._series(self._exact, self._levels)
        gains = None
        if whitening_filters is not None:
            series, filter_of_row = _whitened(times_us[self._exact], series, whitening_filters)
            lags_h = np.arange(len(whitening_filters), dtype=np.float64)
            gains = FilterGains(np.asarray(whitening_filters @ waves.rotation(-lags_h)), filter_of_row)
        self.normal = normal_matrix(waves, times_us[self._exact], series, gains)

    def reweighted(self, estimator: Estimator, robust: bool) -> Solution:
        """Iterate until the fit stands still, with less weight on outliers and Tobit's likelihood for censored rows.

        Each iteration corrects the normal matrix for the few rows whose weight is not 1, so it reads no others.
        """
        exact = self._exact
        weights = np.ones(len(self._levels))
        working_levels = self._levels.copy()
        fitted = np.full(len(self._levels), np.inf)
        sigma = None
        if robust:
            # Far outliers would spoil the first fit too much to be told from the rest.
            weights[exact] = _robust_weights(self._levels[exact] / robust_sigma(self._levels[exact]) / 2)
        for _ in range(_MOST_ITERATIONS):
            normal = self.normal - self._products(exact[weights[exact] < 1], self._levels, 1 - weights)
            normal += self._products(self._censored[weights[self._censored] > 0], working_levels, weights)
            previous = fitted
            fitted = self._evaluate(estimator(normal))
            solution = Solution(normal, weights.copy(), fitted, working_levels - fitted)
            if np.abs(fitted - previous).max() < _LEVEL_TOLERANCE_M:
                break
            if robust:
                centred = solution.residuals[exact] - np.median(solution.residuals[exact])
                weights[exact] = _robust_weights(centred / robust_sigma(centred))
            if len(self._censored):
                sigma = self._tobit_step(fitted, sigma, robust, weights, working_levels)
            elif np.abs(weights - solution.weights).max() < _WEIGHT_TOLERANCE:
                break
        return solution

    def _tobit_step(
        self, fitted: Floats, sigma: float | None, robust: bool, weights: Floats, working_levels: Floats
    ) -> float:
        """Set the censored rows' weights and working levels for a step of Newton's method. Return the next sigma."""
        exact = self._exact
        censored = self._censored
        sum_of_squares = weights[exact] @ (self._levels[exact] - fitted[exact]) ** 2
        count = weights[exact].sum()
        sigma = sigma or max(math.sqrt(sum_of_squares / count), _LEAST_SIGMA_M)
        side = self.record.censoring[censored]
        violation = side * (self._levels[censored] - fitted[censored]) / sigma  # positive where a bound is broken
        gradient = _inverse_mills_ratio(violation)
        curvature = np.clip(gradient * (gradient - violation), 1e-12, 1)
        robust_weights = _robust_weights(np.maximum(violation, 0)) if robust else 1.0
        weights[censored] = np.where(violation > -_IRRELEVANT_BOUND_SIGMAS, curvature * robust_weights, 0)
        working_levels[censored] = fitted[censored] + side * sigma * gradient / curvature
        effective_count = max(count - np.sum(robust_weights * gradient * violation), count / 2)
        return max(math.sqrt(sum_of_squares / effective_count), _LEAST_SIGMA_M)

    def _evaluate(self, estimate: Estimate) -> Floats:
        baseline = estimate.unknowns[MEAN] + estimate.unknowns[TREND] * self._ramp
        return np.asarray(baseline + self.waves.synthesise(estimate.constants, self.record.times_us))

    def _series(self, rows: Integers, levels: Floats) -> Floats:
        return np.column_stack([np.ones(len(rows)), self._ramp[rows], levels[rows]])

    def _products(self, rows: Integers, levels: Floats, weights: Floats) -> Floats:
        return row_products(self.waves, self.record.times_us[rows], self._series(rows, levels), weights=weights[rows])


def residual_sum_of_squares(normal: Floats, estimate: Estimate) -> float:
    """Return the misfit of an estimate that was solved from this normal matrix, in m²."""
    return max(float(normal[-1, -1] - estimate.unknowns @ normal[:-1, -1]), 0.0)


def robust_sigma(centred: Floats) -> float:
    """Return the standard deviation that the median absolute deviation implies, and at least 1 mm."""
    return max(_SIGMA_PER_MAD * float(np.median(np.abs(centred))), _LEAST_SIGMA_M)


def _robust_weights(sigmas: Floats) -> Floats:
    return np.asarray(np.clip((_NO_WEIGHT_SIGMAS - np.abs(sigmas)) / (_NO_WEIGHT_SIGMAS - _FULL_WEIGHT_SIGMAS), 0, 1))


def _whitened(times_us: Integers, series: Floats, filters: Floats) -> tuple[Floats, Integers]:
    """Filter each column, and say which filter each row had. Just after a gap, only a shorter filter can be used."""
    rows = np.arange(len(times_us))
    follows_gap = np.diff(times_us, prepend=times_us[0]) != HOUR_US
    hours_since_gap = rows - np.maximum.accumulate(np.where(follows_gap, rows, 0))
    longest = len(filters) - 1
    filter_of_row = np.minimum(hours_since_gap, longest)
    white = np.column_stack([np.convolve(column, filters[longest])[: len(rows)] for column in series.T])
    early = np.flatnonzero(filter_of_row < longest)
    lagged = series.take(early[:, None] - np.arange(longest + 1), axis=0, mode="clip")
    white[early] = np.einsum("rlc,rl->rc", lagged, filters[filter_of_row[early]])
    return white, filter_of_row


def _inverse_mills_ratio(z: Floats) -> Floats:
    """Return the mean of a standard normal variable that is known to exceed z."""
    from scipy.special import erfcx

    return np.asarray(math.sqrt(2 / math.pi) / erfcx(z / math.sqrt(2)))
