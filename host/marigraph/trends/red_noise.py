"""Least squares on monthly means, whose errors are autocorrelated, with gaps.

The errors are AR(1) with white noise on top: the ocean remembers for seasons or years, and the weather forgets within a
month. AR(1) alone would take its coefficient from both, and miss the long memory. A short record leaves the noise
itself uncertain, and plugging in an estimate gives intervals that are too narrow. So the fit is made for many noises,
and weighted by their restricted likelihood.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

ROWS_AT_ONCE = 64
Z95 = NormalDist().inv_cdf(0.975)
_erf = np.vectorize(math.erf)  # scipy's would cost more to import than the whole fit takes


class Noises(NamedTuple):
    """The noises to weigh, each of unit variance."""

    coefficients: Floats
    white: Floats  # its share of the variance
    prior: Floats


def _noises(white: Floats) -> Noises:
    """Four fifths of the prior is Jeffreys', on plain AR(1). The rest is even in the coefficient, for each share."""
    plain = np.sin(np.linspace(-0.6, 1.45, 60))  # up to 0.993
    red, white = (grid.ravel() for grid in np.meshgrid(np.sin(np.linspace(0.1, 1.45, 30)), white))
    prior = np.sqrt(1 - red**2) * (1 - white)
    return Noises(
        np.append(plain, red),
        np.append(np.zeros(len(plain)), white),
        np.append(np.full(len(plain), 4 / len(plain)), prior / prior.sum()),
    )


RED, RED_AND_WHITE = _noises(np.empty(0)), _noises(np.linspace(0.08, 0.88, 7))


@dataclass(frozen=True)
class Fit:
    weights: Floats  # one to a noise
    solutions: Floats
    covariances: Floats
    solution: Floats  # that of plain AR(1), as agencies publish it; the other noises only widen its interval
    autocorrelation: float  # from one month to the next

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


def fit(months: NDArray[np.int64], design: Floats, levels: Floats, noises: Noises = RED_AND_WHITE) -> Fit:
    """`months` counts from any origin, and rises."""
    count, size = design.shape
    normal, log_determinant = _whitened(months, np.column_stack([design, levels]), noises)
    inverse, moments = np.linalg.inv(normal[:, :size, :size]), normal[:, :size, size]
    solutions = np.einsum("cij,cj->ci", inverse, moments)
    squares = np.maximum(normal[:, size, size] - (solutions * moments).sum(axis=1), 1e-18)
    likelihood = (np.linalg.slogdet(inverse)[1] - log_determinant - (count - size) * np.log(squares)) / 2
    weights, plain = (
        _posterior(likelihood, noises.prior),
        _posterior(np.where(noises.white, -np.inf, likelihood), noises.prior),
    )
    covariances = inverse * (squares / (count - size - 2))[:, None, None]
    return Fit(
        weights, solutions, covariances, plain @ solutions, float(weights @ (noises.coefficients * (1 - noises.white)))
    )


def _posterior(likelihood: Floats, prior: Floats) -> Floats:
    weights: Floats = prior * np.exp(likelihood - likelihood.max())
    weights /= weights.sum()
    return weights


def _whitened(months: NDArray[np.int64], rows: Floats, noises: Noises) -> tuple[Floats, Floats]:
    """For each noise, the products of the whitened columns, and the logarithm of its covariance's determinant.

    A Kalman filter follows the red part. What it fails to foresee in each row is independent of all before.
    """
    coefficients, white, _ = noises
    gaps, gap_of = np.unique(np.diff(months, append=months[-1] + 1), return_inverse=True)
    links = coefficients ** gaps[:, None]
    renewed = (1 - white) * (1 - links**2)
    foreseen, doubt = np.zeros((rows.shape[1], len(white))), 1 - white
    normal, log_determinant = np.zeros((len(white), rows.shape[1], rows.shape[1])), np.zeros(len(white))
    for first in range(0, len(rows), ROWS_AT_ONCE):
        some = rows[first : first + ROWS_AT_ONCE, :, None]
        surprises, variances = np.empty((len(some), *foreseen.shape)), np.empty((len(some), len(white)))
        for row, gap, surprise, variance in zip(some, gap_of[first:], surprises, variances, strict=False):
            gain = doubt / np.add(doubt, white, out=variance)
            foreseen += gain * np.subtract(row, foreseen, out=surprise)
            foreseen *= links[gap]
            doubt = gain * white * links[gap] ** 2 + renewed[gap]
        by_noise = np.ascontiguousarray((surprises / np.sqrt(variances)[:, None]).T)
        normal += by_noise @ by_noise.transpose(0, 2, 1)
        log_determinant += np.log(variances).sum(axis=0)
    return normal, log_determinant
