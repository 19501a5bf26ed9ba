"""Least squares by normal equations, which outliers and bounded readings amend without a second pass over the rest.

The unknowns are the mean, a trend, and A·cos g and A·sin g for each constituent.
"""

import math
from dataclasses import dataclass

import numpy as np

from marigraph.tides.astronomy import Floats, Integers, Waves
from marigraph.tides.observations import Observations

_TRUSTED, _REJECTED = 5.0, 8.0  # robust deviations between which a reading's weight falls from 1 to 0
_LEAST_SPREAD = 0.001  # m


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
        self.plain_sums = self._sums(np.arange(len(ticks)), self.levels)

    def exact_sums(self) -> Floats:
        """The sums without the bounds, which tell constituents apart far less than levels do."""
        return self.plain_sums - self._sums(np.flatnonzero(self.record.side), self.levels)

    def solve(self, ties: Floats, robust: bool) -> Solution:
        """Reweight until the fit stands still. `ties` maps the free unknowns to all of them."""
        side, levels = self.record.side, self.levels
        exact, bounded = np.flatnonzero(side == 0), np.flatnonzero(side)
        weights, working = np.ones(len(levels)), levels.copy()
        fitted, sums, spread = np.full(len(levels), np.inf), self.plain_sums, 0.0
        if robust:  # far outliers would spoil the first fit by more than the rest could be told from them
            weights[exact] = _weights(levels[exact] / _spread(levels[exact]) / 2)
        for _ in range(40):
            amended = np.flatnonzero((weights < 1) | (side != 0))
            rows = np.flatnonzero(weights[amended] > 0)
            sums = self.plain_sums - self._sums(amended, levels)
            sums += self._sums(amended[rows], working, np.sqrt(weights))
            previous, fitted = fitted, self._evaluate(estimate(sums, ties))
            misses = levels - fitted
            if np.abs(fitted - previous).max() < 2e-4:
                break
            before = weights.copy()
            if robust:
                centred = misses[exact] - np.median(misses[exact])
                weights[exact] = _weights(centred / _spread(centred))
            if not len(bounded) and np.abs(weights - before).max() < 0.01:
                break
            if len(bounded):
                squares, count = weights[exact] @ misses[exact] ** 2, weights[exact].sum()
                spread = spread or max(math.sqrt(squares / count), _LEAST_SPREAD)
                beyond = side[bounded] * misses[bounded] / spread  # positive where the fit breaks the bound
                pull = _inverse_mills(beyond)
                curvature = np.clip(pull * (pull - beyond), 1e-12, 1)
                trust = _weights(np.maximum(beyond, 0)) if robust else 1.0
                weights[bounded] = np.where(curvature > 1e-6, curvature * trust, 0)
                working[bounded] = fitted[bounded] + side[bounded] * spread * pull / curvature
                share = max(count - np.sum(trust * pull * beyond), count / 2)
                spread = max(math.sqrt(squares / share), _LEAST_SPREAD)
        return Solution(sums, weights, working - fitted)

    def _evaluate(self, unknowns: Floats) -> Floats:
        constants = unknowns[2::2] - 1j * unknowns[3::2]
        return np.asarray(unknowns[0] + unknowns[1] * self.ramp + self.waves.total(constants, self.record.ticks))

    def _sums(self, rows: Integers, levels: Floats, scale: Floats | None = None) -> Floats:
        size = 2 * len(self.waves.names) + 3
        sums = np.zeros((size, size))
        for part, basis in self.waves.blocks(self.record.ticks[rows]):
            chosen = rows[part]
            block = np.empty((len(chosen), size))
            block[:, 0], block[:, 1], block[:, -1] = 1, self.ramp[chosen], levels[chosen]
            block[:, 2:-1] = basis.view(float)
            if scale is not None:
                block *= scale[chosen, None]
            sums += block.T @ block
        return sums


def estimate(sums: Floats, ties: Floats) -> Floats:
    """All the unknowns, from the free ones that fit best."""
    return np.asarray(ties @ np.linalg.solve(ties.T @ sums[:-1, :-1] @ ties, ties.T @ sums[:-1, -1]))


def misfit(sums: Floats, ties: Floats) -> float:
    """The sum of squared residuals."""
    return max(float(sums[-1, -1] - estimate(sums, ties) @ sums[:-1, -1]), 0.0)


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
