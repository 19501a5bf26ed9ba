"""The residual as a stationary process: a general spectrum, bent towards the station's own as hours come in.

It needs no training examples, so it forecasts from the first day.
"""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from marigraph.forecast.record import HORIZON, Array, Record, lags, trailing_means

MEMORY = 200  # hours of residual that a forecast weighs
ANCHOR = 720  # hours in the mean that it returns to, so that a change of datum is soon forgotten
HUMPS = ((1.0, 60), (1.95, 80), (2.93, 40), (3.9, 40))  # cycles a day, and hours of memory: the unsteady tide
GRID = 4096  # lags, and twice the frequencies, on which a spectrum is held
LAGS = np.abs(np.fft.fftfreq(GRID, 1 / GRID))


@dataclass(frozen=True)
class Surge:
    covariance: Array  # m², by lag in hours
    weights: Array  # past hours by leads

    @classmethod
    def expected(cls, latitude: float) -> Self:
        """What is known of a coast before it is measured."""
        return cls._of(_expected_variances(latitude) @ _shapes(), 1)

    @classmethod
    def fit(cls, record: Record, latitude: float, tide_errors: Array) -> Self:
        """A short record's tide swallows some of the residual. Draws of `tide_errors` for its hours give that back."""
        # Hourly changes have a flatter spectrum than levels, so less leaks from long periods to short ones.
        usable = record.trainable[1:] & record.trainable[:-1]
        if not usable.any():
            return cls.expected(latitude)
        pairs = _lagged_products(usable.astype(float))
        taper = np.cos(np.pi * LAGS / GRID) ** 2 / pairs[0]
        paths = [record.residual, *(path / np.sqrt(len(tide_errors)) for path in tide_errors)]
        products = sum(_lagged_products(np.where(usable, np.diff(path), 0)) for path in paths)
        seen = np.fft.rfft(taper * products).real.clip(0)
        shapes = _shapes()
        of_changes = 2 * shapes - np.roll(shapes, 1, axis=1) - np.roll(shapes, -1, axis=1)
        parts = np.fft.rfft(taper * pairs * of_changes).real.clip(1e-9)
        weight = min(pairs[0] / GRID, 4)  # independent estimates in each bin
        variances = _most_likely(seen, parts, weight, _expected_variances(latitude))
        # What the shapes miss, such as a harbour's seiche, shows as a ratio that the data must earn.
        kernel = weight * np.exp(-0.5 * (np.arange(-24, 25) / 6) ** 2)
        ratio = np.pad((seen / (variances @ parts)).clip(max=30), 24, mode="reflect")
        ratio = (np.convolve(ratio, kernel, "valid") + 4) / (kernel.sum() + 4)
        spectrum = np.fft.rfft(variances @ shapes).real * ratio
        return cls._of(np.fft.irfft(spectrum), min(MEMORY, len(record)))

    @classmethod
    def _of(cls, covariance: Array, memory: int) -> Self:
        past = np.arange(memory)
        future = covariance[past[:, None] + np.arange(1, HORIZON + 1)]
        return cls(covariance[: MEMORY + HORIZON], np.linalg.solve(_toeplitz(covariance, memory), future))

    def points(self, record: Record, rows: Array) -> Array:
        anchor = trailing_means(record.residual, rows, (ANCHOR,))
        return np.asarray(anchor + (lags(record.residual, rows, len(self.weights)) - anchor) @ self.weights)

    def errors(self, paths: Array) -> Array:
        """Its errors on paths that each hold its memory and then HORIZON hours."""
        memory = len(self.weights)
        return np.asarray(paths[:, memory:] - paths[:, memory - 1 :: -1] @ self.weights)

    def draw(self, count: int, random: np.random.Generator) -> Array:
        """Paths that the residual could take, for `errors`."""
        size = len(self.weights) + HORIZON
        return random.standard_normal((count, size)) @ np.linalg.cholesky(_toeplitz(self.covariance, size)).T

    def whiteners(self, order: int) -> Array:
        """Row k turns an hour and the k before it, newest first, into independent noise of unit variance."""
        inverse = np.linalg.inv(np.linalg.cholesky(_toeplitz(self.covariance, order + 1)))
        return np.array([np.pad(row[k::-1], (0, order - k)) for k, row in enumerate(inverse)])


@cache
def _shapes() -> Array:
    """Correlations by lag, in the order of `_expected_variances`."""

    def smooth(hours: float) -> Array:
        return np.asarray((1 + LAGS / hours) * np.exp(-LAGS / hours))

    humps = [np.exp(-LAGS / hours) * np.cos(2 * np.pi * LAGS * per_day / 24) for per_day, hours in HUMPS]
    return np.array([LAGS == 0, np.exp(-LAGS / 2), smooth(4), smooth(20), np.exp(-LAGS / 400), *humps])


def _expected_variances(latitude: float) -> Array:
    storminess = np.sin(np.radians(latitude)) ** 2  # weather moves the sea far more away from the tropics
    noise, seiches, seasons, overtides = 0.006, 0.006, 0.06, 0.003  # m
    squalls, storms = 0.006 + 0.03 * storminess, 0.012 + 0.16 * storminess
    unsteady = 0.006 + 0.06 * storminess**2  # storms set a basin swinging at the periods that the tide does
    return np.square([noise, seiches, squalls, storms, seasons, unsteady, unsteady, overtides, overtides])


def _most_likely(seen: Array, parts: Array, weight: float, expected: Array) -> Array:
    """The variance of each part, by Whittle's likelihood under a log-normal prior."""
    # Short periods differ more between stations than weather does, and are measured sooner.
    precision = 1 / np.array([2.5, 2, 1.5, 0.8, 0.5, 1.5, 1.5, 1.5, 1.5]) ** 2
    shift = np.zeros(len(parts))
    for _ in range(25):
        shares = (expected * np.exp(shift))[:, None] * parts
        total = shares.sum(axis=0)
        shares /= total
        slope = weight * shares @ (seen / total - 1) - precision * shift
        shift += 0.7 * np.linalg.solve(weight * shares @ shares.T + np.diag(precision), slope).clip(-1.5, 1.5)
        shift = shift.clip(min=-7)  # a made-up record may have no noise at all
    return np.asarray(expected * np.exp(shift))


def _lagged_products(values: Array) -> Array:
    size = 1 << (len(values) + GRID).bit_length()
    return np.asarray(np.fft.irfft(np.abs(np.fft.rfft(values, size)) ** 2)[LAGS.astype(int)])


def _toeplitz(covariance: Array, size: int) -> Array:
    return np.asarray(covariance[np.abs(np.subtract.outer(np.arange(size), np.arange(size)))])
