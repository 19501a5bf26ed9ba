"""Online Bayesian regression of a series that also holds a tide, a surge and seiches.

The series and its regressors are averaged over blocks of 1, 2, 4, ... minutes, and differenced at each of these
scales. That removes the tide, and splits what is left into octaves, as a wavelet transform does. Each octave is
weighted by the inverse of its own noise, so the fit learns most where the sea is quietest.
"""

import math
from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

SCALES = 7  # The longest block is 64 minutes.
SEMIDIURNAL_MINUTES = 745  # the period of M2
TAPS = 5
# Successive differences share most of their blocks, so each holds only this share of an independent observation.
INDEPENDENT_SHARE = 0.25
NOISE_MEMORY_ROWS = 30  # The noise follows the sea's state within this many differences.
MISFIT_SHARE = 0.15  # The regressors are measurements too, so a large prediction has an error of its own.
OUTLIER_SIGMAS = 3.0  # A larger residual, from a tsunami or a step, loses its weight.


def _tide_filter(block_minutes: int) -> Array:
    """Return a second difference, which removes a trend, combined with a notch at the semidiurnal tide."""
    notch = [1.0, -2 * math.cos(2 * math.pi * block_minutes / SEMIDIURNAL_MINUTES), 1.0]
    return np.asarray(np.convolve([1.0, -2.0, 1.0], notch), float)


_FILTERS = [_tide_filter(2**scale) for scale in range(SCALES)]


class MultiscaleRegression:
    """Estimates `coefficients` in y = the sea × (1 + x · coefficients), from a sample each minute.

    Args:
        prior_covariance: Of the coefficients, whose prior mean is zero.
        memory_minutes: Older samples are forgotten with this time constant.
        noise_range: The least standard deviation of a difference, and the one to assume at first, in the unit of y.
    """

    def __init__(self, prior_covariance: Array, memory_minutes: float, noise_range: tuple[float, float]) -> None:
        size = len(prior_covariance)
        self.coefficients = np.zeros(size)
        self.covariance = prior_covariance
        self._prior_precision = np.linalg.inv(prior_covariance)
        self._retention = math.exp(-1 / memory_minutes)
        self._least_variance = noise_range[0] ** 2
        # The weighted sums of x xᵀ and, in the last column, of x y.
        self._sums = np.zeros((size, size + 1))
        self._noise_variances = [noise_range[1] ** 2] * SCALES
        self.interrupt()

    def interrupt(self) -> None:
        """Say that samples are missing, so that no difference spans the gap."""
        self._blocks: list[deque[Array]] = [deque(maxlen=TAPS) for _ in range(SCALES)]
        self._count = 0

    def add(self, x: Array, y: float) -> None:
        """Take the next sample, and update the coefficients."""
        self._count += 1
        self._sums *= self._retention
        block = np.append(x, y)
        for scale, blocks in enumerate(self._blocks):
            blocks.append(block)
            if len(blocks) == TAPS:
                window = np.array(blocks)
                row = _FILTERS[scale] @ window
                # Scaling each sample by its own y would put the sea's noise into the regressors, and bias the fit.
                row[:-1] *= window[:, -1].mean()
                self._add_difference(scale, row)
            if self._count % 2 ** (scale + 1):
                break  # The next scale's block is not complete yet.
            block = (blocks[-2] + blocks[-1]) / 2
        self._solve()

    def sigma(self, x: Array) -> float:
        """Return the standard error of x · coefficients."""
        return math.sqrt(max(float(x @ self.covariance @ x), 0.0))

    def snapshot(self) -> dict[str, Any]:
        """Return what has been learned, as plain numbers."""
        return {"sums": self._sums.tolist(), "noise_variances": list(self._noise_variances)}

    def restore(self, state: dict[str, Any]) -> None:
        """Go on from a snapshot. Raise KeyError, TypeError or ValueError if it is damaged."""
        sums = np.array(state["sums"], float).reshape(self._sums.shape)
        variances = np.array(state["noise_variances"], float).reshape(SCALES)
        if not (np.isfinite(sums).all() and np.isfinite(variances).all() and variances.min() > 0):
            raise ValueError("it holds impossible numbers")
        np.linalg.cholesky(self._prior_precision + sums[:, :-1])  # This fails unless it is a precision matrix.
        self._sums = sums
        self._noise_variances = variances.tolist()
        self._solve()

    def _add_difference(self, scale: int, row: Array) -> None:
        x = row[:-1]
        noise_variance = self._noise_variances[scale]
        predicted = float(x @ self.coefficients)
        squared_residual = (row[-1] - predicted) ** 2
        row_variance = noise_variance + (MISFIT_SHARE * predicted) ** 2
        # A large residual is no outlier while the coefficients are still uncertain enough to explain it.
        expected_variance = row_variance + self.sigma(x) ** 2
        excess = squared_residual / (OUTLIER_SIGMAS**2 * expected_variance)
        weight = INDEPENDENT_SHARE / row_variance / max(excess, 1.0) ** 2
        self._sums += weight * np.outer(x, row)

        noise_part = min(squared_residual / expected_variance, OUTLIER_SIGMAS**2) * noise_variance
        noise_variance += (noise_part - noise_variance) / NOISE_MEMORY_ROWS
        self._noise_variances[scale] = max(noise_variance, self._least_variance)

    def _solve(self) -> None:
        self.covariance = np.linalg.inv(self._prior_precision + self._sums[:, :-1])
        self.coefficients = self.covariance @ self._sums[:, -1]
