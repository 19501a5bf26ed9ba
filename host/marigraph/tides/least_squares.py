"""Least squares by normal equations, which outliers and bounded readings amend without a second pass over the rest.

The unknowns are the mean, a trend, and A·cos g and A·sin g for each constituent.
"""

import math
from dataclasses import dataclass

import numpy as np

from marigraph.tides.astronomy import Floats, Integers, Waves
from marigraph.tides.observations import Observations
from marigraph.tides.selection import Choice

_TRUSTED, _REJECTED = 5.0, 8.0  # robust deviations between which a reading's weight falls from 1 to 0
_LEAST_SPREAD, _SETTLED = 0.001, 0.0002  # m
_MOST_ROUNDS = 40


@dataclass(frozen=True)
class Solution:
    sums: Floats  # the normal matrix, bordered by the levels' products with each column and with themselves
    weights: Floats
    residuals: Floats  # of the working levels, which for a bound is where the likelihood pulls the fit


class Design:
    """The columns of the fit at the times of a record."""

    def __init__(self, waves: Waves, record: Observations) -> None:
        self.waves, self.record = waves, record
        ticks = record.ticks
        self.ramp = (ticks - ticks.mean()) / (ticks[-1] - ticks[0]) * math.sqrt(12)
        # Sums of squares keep their digits only when the levels are near zero.
        self.offset = float(np.median(record.levels[record.side == 0]))
        self.levels = record.levels - self.offset
        self._exact, self._bounded = np.flatnonzero(record.side == 0), np.flatnonzero(record.side)
        self.sums = self._sums(self._exact, self.levels)  # of the levels alone, unweighted

    def solve(self, choice: Choice, robust: bool) -> Solution:
        """Reweight until the fit stands still."""
        exact, bounded, levels = self._exact, self._bounded, self.levels
        weights, working = np.ones(len(levels)), levels.copy()
        fitted, spread = np.full(len(levels), np.inf), 0.0
        if robust:  # far outliers would spoil the first fit too much to be told from the rest
            weights[exact] = _weights(levels[exact] / _spread(levels[exact]) / 2)
        for _ in range(_MOST_ROUNDS):
            sums = self.sums - self._sums(exact[weights[exact] < 1], levels, 1 - weights)
            sums += self._sums(bounded[weights[bounded] > 0], working, weights)
            previous, fitted = fitted, self._evaluate(choice.estimate(sums))
            solution = Solution(sums, weights.copy(), working - fitted)
            if np.abs(fitted - previous).max() < _SETTLED:
                break
            misses = levels[exact] - fitted[exact]
            if robust:
                centred = misses - np.median(misses)
                weights[exact] = _weights(centred / _spread(centred))
            if not len(bounded):
                if np.abs(weights - solution.weights).max() < 0.01:
                    break
                continue
            # A step of Newton's method on Tobit's likelihood, in the fit and then in the spread of the noise.
            squares, count = weights[exact] @ misses**2, weights[exact].sum()
            spread = spread or max(math.sqrt(squares / count), _LEAST_SPREAD)
            side = self.record.side[bounded]
            beyond = side * (levels[bounded] - fitted[bounded]) / spread  # positive where the fit breaks the bound
            pull = _inverse_mills(beyond)
            curvature = np.clip(pull * (pull - beyond), 1e-12, 1)
            trust = _weights(np.maximum(beyond, 0)) if robust else 1.0
            weights[bounded] = np.where(beyond > -4, curvature * trust, 0)
            working[bounded] = fitted[bounded] + side * spread * pull / curvature
            spread = max(math.sqrt(squares / max(count - np.sum(trust * pull * beyond), count / 2)), _LEAST_SPREAD)
        return solution

    def _evaluate(self, unknowns: Floats) -> Floats:
        constants = unknowns[2::2] - 1j * unknowns[3::2]
        return np.asarray(unknowns[0] + unknowns[1] * self.ramp + self.waves.total(constants, self.record.ticks))

    def _sums(self, rows: Integers, levels: Floats, weights: Floats | None = None) -> Floats:
        size = 2 * len(self.waves.names) + 3
        sums = np.zeros((size, size))
        for part, basis in self.waves.blocks(self.record.ticks[rows]):
            chosen = rows[part]
            block = np.empty((len(chosen), size))
            block[:, 0], block[:, 1], block[:, -1] = 1, self.ramp[chosen], levels[chosen]
            block[:, 2:-1] = basis.view(float)
            if weights is not None:
                block *= np.sqrt(weights[chosen, None])
            sums += block.T @ block
        return sums


def misfit(sums: Floats, choice: Choice) -> float:
    """The sum of squared residuals."""
    return max(float(sums[-1, -1] - choice.estimate(sums) @ sums[:-1, -1]), 0.0)


def _spread(centred: Floats) -> float:
    return max(1.4826 * float(np.median(np.abs(centred))), _LEAST_SPREAD)


def _weights(deviations: Floats) -> Floats:
    return np.asarray(np.clip((_REJECTED - np.abs(deviations)) / (_REJECTED - _TRUSTED), 0, 1))


def _inverse_mills(z: Floats) -> Floats:
    """The mean of a standard normal variable that is known to exceed z. A table spares importing scipy."""
    grid = np.linspace(-8, 30, 1901)
    tails = np.array([math.erfc(point / math.sqrt(2)) / 2 for point in grid])
    excess = np.exp(-(grid**2) / 2) / math.sqrt(2 * math.pi) / tails - grid
    return np.asarray(np.maximum(z + np.interp(z, grid, excess), 0))
