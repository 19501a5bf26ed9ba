"""The residual as a stationary process: a general spectrum, corrected towards the station's own as hours come in.

This model needs no training examples, so it forecasts from the first day.
"""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from marigraph.forecast.hours import HORIZON, LEADS, Array
from marigraph.forecast.residuals import ResidualSeries
from marigraph.forecast.windows import lagged, trailing_means
from marigraph_core.units import HOURS_PER_DAY

MEMORY_H = 200  # of residual that a forecast weighs
BASELINE_H = 720  # in the mean that a forecast returns to, so that a change of datum is soon forgotten

_GRID = 4096  # lags, and twice the frequencies, on which a spectrum is held
_LAGS_H = np.abs(np.fft.fftfreq(_GRID, 1 / _GRID))
_TIDAL_CUSPS = ((1.0, 60), (1.95, 80), (2.93, 40), (3.9, 40))  # cycles per day, and hours of memory
# Of the logarithm of each component's variance. Short periods differ most between stations, and are measured soonest.
_PRIOR_SIGMAS = np.array([2.5, 2, 1.5, 0.8, 0.5, 1.5, 1.5, 1.5, 1.5])
_MOST_SCORING_STEPS = 25
_SCORING_TOLERANCE = 0.03  # of a variance's logarithm
_SCORING_DAMPING = 0.7  # the share of each step of Fisher scoring that is taken
_LONGEST_STEP = 1.5  # in a variance's logarithm
_LEAST_LOG_RATIO = -7  # of a variance to its expected value, because a made-up record may have no noise at all
_MOST_ESTIMATES_PER_BIN = 4
_SMOOTHING_BINS = 6
_MOST_SPECTRAL_RATIO = 30


@dataclass(frozen=True)
class SpectralModel:
    """The best linear forecast for an autocovariance."""

    covariance: Array  # m², by lag in hours
    weights: Array  # past hours, newest first, by leads

    @classmethod
    def expected(cls, latitude: float) -> Self:
        """Return what is known of a coast before it is measured. It serves to whiten levels, and not to forecast."""
        return cls._from_covariance(_expected_variances(latitude) @ _component_correlations(), 1)

    @classmethod
    def fit(cls, series: ResidualSeries, latitude: float, tide_errors: Array) -> Self:
        """Fit the spectrum to a residual.

        Args:
            series: The residual.
            latitude: Degrees north.
            tide_errors: Draws of the fitted tide's error in the same hours, as draws by hours. A short record's tide
                absorbs some of the residual, and these give it back.
        """
        # Hourly changes have a flatter spectrum than levels, so less leaks from long periods to short ones.
        usable = series.trainable[1:] & series.trainable[:-1]
        if not usable.any():
            return cls.expected(latitude)
        pair_counts = _lagged_products(usable[None].astype(float))
        taper = np.cos(np.pi * _LAGS_H / _GRID) ** 2 / pair_counts[0]
        paths = np.vstack([series.residual, *(tide_errors / np.sqrt(max(len(tide_errors), 1)))])
        periodogram = np.fft.rfft(taper * _lagged_products(np.diff(paths) * usable)).real.clip(0)
        correlations = _component_correlations()
        of_changes = 2 * correlations - np.roll(correlations, 1, axis=1) - np.roll(correlations, -1, axis=1)
        component_spectra = np.fft.rfft(taper * pair_counts * of_changes).real.clip(1e-9)
        estimates_per_bin = min(pair_counts[0] / _GRID, _MOST_ESTIMATES_PER_BIN)
        variances = _whittle_fit(periodogram, component_spectra, estimates_per_bin, _expected_variances(latitude))

        # What the components miss, such as a harbour's seiche, shows as a ratio. It is smoothed and shrunk towards 1.
        reach = 4 * _SMOOTHING_BINS
        kernel = estimates_per_bin * np.exp(-0.5 * (np.arange(-reach, reach + 1) / _SMOOTHING_BINS) ** 2)
        ratio = (periodogram / (variances @ component_spectra)).clip(max=_MOST_SPECTRAL_RATIO)
        prior_estimates = 4
        smoothed = np.convolve(np.pad(ratio, reach, mode="reflect"), kernel, "valid")
        ratio = (smoothed + prior_estimates) / (kernel.sum() + prior_estimates)
        spectrum = np.fft.rfft(variances @ correlations).real * ratio
        return cls._from_covariance(np.fft.irfft(spectrum), min(MEMORY_H, len(series)))

    @classmethod
    def _from_covariance(cls, covariance: Array, memory_h: int) -> Self:
        past_to_future = covariance[np.arange(memory_h)[:, None] + LEADS]
        return cls(covariance[: MEMORY_H + HORIZON], np.linalg.solve(_toeplitz(covariance[:memory_h]), past_to_future))

    @property
    def memory_h(self) -> int:
        """The hours of residual that it weighs."""
        return len(self.weights)

    def predict(self, series: ResidualSeries, rows: Array) -> Array:
        """Return the residual after each row, as rows by leads."""
        baseline = trailing_means(series.residual, rows, (BASELINE_H,))
        anomalies = lagged(series.residual, rows, range(self.memory_h))
        anomalies -= baseline
        forecasts: Array = anomalies.T @ self.weights
        forecasts += baseline.T
        return forecasts

    def errors(self, paths: Array) -> Array:
        """Return its errors on paths that each hold its memory and then HORIZON hours. Hours are the first axis."""
        return np.asarray(paths[self.memory_h :] - self.weights.T @ paths[self.memory_h - 1 :: -1])

    def error_covariance(self) -> Array:
        """Return the covariance of its errors, as leads by leads, if its spectrum is true."""
        return self.errors(self.errors(_toeplitz(self.covariance[: self.memory_h + HORIZON])).T)

    def whitening_filters(self, order: int) -> Array:
        """Return filters whose row k turns an hour and the k before it, newest first, into unit white noise."""
        inverse_root = np.linalg.inv(np.linalg.cholesky(_toeplitz(self.covariance[: order + 1])))
        filters = np.zeros_like(inverse_root)
        for k, row in enumerate(inverse_root):
            filters[k, : k + 1] = row[k::-1]
        return filters


@cache
def _component_correlations() -> Array:
    """Return each component's autocorrelation by lag, in the order of `_expected_variances`."""

    def matern(hours: float) -> Array:
        return np.asarray((1 + _LAGS_H / hours) * np.exp(-_LAGS_H / hours))

    cusps = [
        np.exp(-_LAGS_H / memory_h) * np.cos(2 * np.pi * _LAGS_H * cycles_per_day / HOURS_PER_DAY)
        for cycles_per_day, memory_h in _TIDAL_CUSPS
    ]
    return np.array([_LAGS_H == 0, np.exp(-_LAGS_H / 2), matern(4), matern(20), np.exp(-_LAGS_H / 400), *cusps])


def storminess(latitude: float) -> float:
    """Return 0 at the equator and 1 at a pole, since weather moves the sea far more away from the tropics."""
    return float(np.sin(np.radians(latitude)) ** 2)


def _expected_variances(latitude: float) -> Array:
    stormy = storminess(latitude)
    tidal_cusp = 0.006 + 0.06 * stormy**2  # Storms set a basin swinging at the tide's periods.
    sigmas_m = {
        "white noise": 0.006,
        "seiches": 0.006,
        "squalls": 0.006 + 0.03 * stormy,
        "storms": 0.012 + 0.16 * stormy,
        "seasons": 0.06,
        "diurnal cusp": tidal_cusp,
        "semidiurnal cusp": tidal_cusp,
        "third-diurnal cusp": 0.003,
        "quarter-diurnal cusp": 0.003,
    }
    return np.square(list(sigmas_m.values()))


def _whittle_fit(periodogram: Array, component_spectra: Array, estimates_per_bin: float, expected: Array) -> Array:
    """Return each component's variance by Whittle's likelihood under a log-normal prior, with Fisher scoring."""
    precision = 1 / _PRIOR_SIGMAS**2
    log_ratios = np.zeros(len(expected))
    for _ in range(_MOST_SCORING_STEPS):
        shares = (expected * np.exp(log_ratios))[:, None] * component_spectra
        spectrum = shares.sum(axis=0)
        shares /= spectrum
        gradient = estimates_per_bin * (shares @ (periodogram / spectrum - 1)) - precision * log_ratios
        information = estimates_per_bin * (shares @ shares.T) + np.diag(precision)
        step = _SCORING_DAMPING * np.linalg.solve(information, gradient).clip(-_LONGEST_STEP, _LONGEST_STEP)
        step = np.maximum(step, _LEAST_LOG_RATIO - log_ratios)
        log_ratios += step
        if np.abs(step).max() < _SCORING_TOLERANCE:
            break
    return np.asarray(expected * np.exp(log_ratios))


def _lagged_products(paths: Array) -> Array:
    """Return the sums of products at each lag of the grid, over all paths."""
    size = _GRID * (paths.shape[1] // _GRID + 2)
    transforms = np.fft.rfft(paths, size)
    return np.asarray(np.fft.irfft((transforms.real**2 + transforms.imag**2).sum(axis=0))[_LAGS_H.astype(int)])


def _toeplitz(covariance: Array) -> Array:
    from scipy.linalg import toeplitz

    return np.asarray(toeplitz(covariance))
