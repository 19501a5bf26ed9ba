"""Least squares on monthly means, whose errors are autocorrelated, with gaps.

The errors are AR(1). Its coefficient is itself uncertain in a short record, and plugging in an estimate gives
intervals that are too narrow. So the fit is made for many coefficients, and weighted by their restricted likelihood.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

COEFFICIENTS = np.sin(np.linspace(-0.6, 1.45, 120))  # evenly spread under Jeffreys' prior, up to 0.993
Z95 = NormalDist().inv_cdf(0.975)
_erf = np.vectorize(math.erf)  # scipy's would cost more to import than the whole fit takes


@dataclass(frozen=True)
class Fit:
    weights: Floats  # one to a coefficient
    solutions: Floats
    covariances: Floats

    @property
    def solution(self) -> Floats:
        return self.weights @ self.solutions

    @property
    def autocorrelation(self) -> float:
        return float(self.weights @ COEFFICIENTS)

    def ci95(self, combination: Floats) -> float:
        """Half the width of the 95% interval of `combination @ solution`."""
        centres = self.solutions @ combination - self.solution @ combination
        sigmas = np.sqrt(self.covariances @ combination @ combination)
        # Newton's method, from a width that is too small.
        width = float(self.weights @ sigmas)
        for _ in range(6):
            ends = np.stack([width - centres, width + centres]) / sigmas
            inside = self.weights @ _erf(ends / math.sqrt(2)).sum(axis=0) / 2
            density = self.weights @ (np.exp(-(ends**2) / 2).sum(axis=0) / sigmas) / math.sqrt(2 * math.pi)
            width += float((0.95 - inside) / density)
        return width


def fit(months: NDArray[np.int64], design: Floats, levels: Floats) -> Fit:
    """`months` counts from any origin, and rises."""
    count, size = design.shape
    rows = np.column_stack([design, levels])
    # Whitening is the same for all rows that follow equal gaps, so only their products need be kept.
    gaps = np.diff(months)
    normal = np.tile(np.outer(rows[0], rows[0]), (len(COEFFICIENTS), 1, 1))
    log_determinant = np.zeros(len(COEFFICIENTS))
    for gap in np.unique(gaps):
        now, before, link = rows[1:][gaps == gap], rows[:-1][gaps == gap], COEFFICIENTS[:, None, None] ** gap
        cross = now.T @ before
        normal += (now.T @ now - link * (cross + cross.T) + link**2 * (before.T @ before)) / (1 - link**2)
        log_determinant += len(now) * np.log(1 - link[:, 0, 0] ** 2)

    inverse, moments = np.linalg.inv(normal[:, :size, :size]), normal[:, :size, size]
    solutions = np.einsum("cij,cj->ci", inverse, moments)
    squares = np.maximum(normal[:, size, size] - (solutions * moments).sum(axis=1), 1e-18)
    likelihood = (np.linalg.slogdet(inverse)[1] - log_determinant - (count - size) * np.log(squares)) / 2
    weights = np.exp(likelihood - likelihood.max())
    return Fit(weights / weights.sum(), solutions, inverse * (squares / (count - size - 2))[:, None, None])
