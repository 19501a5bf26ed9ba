"""Confidence intervals of the long-term constants: the noise at each frequency, and what a record cannot show."""

from dataclasses import dataclass

import numpy as np

from marigraph.tides.arrays import Floats, Integers
from marigraph.tides.astronomy import Waves
from marigraph.tides.least_squares import Solution
from marigraph.tides.times import DAY_US, HOUR_US
from marigraph_core.units import DAYS_PER_YEAR

_NOISE_BINS = 12  # of the periodogram, beside each constituent; more would average away the cusp round a strong one
_WINDOW_GROWTH = 1.15 ** np.arange(16)  # the widths that are tried, as multiples of the narrowest
_PEAK_POWER_RATIO = 4

# Standard deviations, sized on 70 real years at four stations. One year's constant differs from the long-term one by
# a share of its amplitude, and by so many metres for a unit of forcing, because currents raise internal tides even
# where the surface hardly moves.
_YEARLY_RELATIVE_SIGMA = 0.006
_YEARLY_SIGMA_M_PER_FORCING = 0.0035
_CORRELATION_YEARS = 0.25  # within which those differences do not average out
# Third-degree lines, on Doodson's scale, beat with these constituents once in the 8.85 years of the Moon's perigee.
# The ocean's response to them is local, so no nodal factor describes it.
_THIRD_DEGREE_FORCING = {
    "NO1": 0.0066, "N2": 0.0057, "L2": 0.0053, "J1": 0.0024, "Q1": 0.0021, "2N2": 0.0016, "O1": 0.0011, "M2": 0.0008,
}  # fmt: skip
_THIRD_DEGREE_M_PER_FORCING = 0.45
_PERIGEE_DAYS = 3232.6
_OPEN_SEA_AMPLITUDE_M = 0.2  # a sea whose largest constituent is smaller responds less to all forcing


@dataclass(frozen=True)
class Noise:
    """The noise at each of some frequencies."""

    variance: Floats  # m², of the white noise that would have the same power there
    degrees_of_freedom: Floats


class ResidualSpectrum:
    """The periodogram of a fit's residuals at their own times, so that it holds what gaps leak between bands."""

    def __init__(self, times_us: Integers, solution: Solution, fitted_frequencies: Floats) -> None:
        from scipy.fft import next_fast_len

        elapsed_us = times_us - times_us[0]
        self._step_us = HOUR_US // 4 if (elapsed_us % HOUR_US).any() else HOUR_US
        cells = (elapsed_us + self._step_us // 2) // self._step_us
        self._size = next_fast_len(int(cells[-1]) + 1, real=True)
        self._total_weight = solution.weights.sum()
        transform = np.fft.rfft(np.bincount(cells, solution.weights * solution.residuals), self._size)
        self._power = np.abs(transform) ** 2 / self._total_weight
        # Padding and long gaps make neighbouring bins repeat each other.
        block_us = max(DAY_US, 4 * elapsed_us[-1] // len(elapsed_us))
        covered_us = np.count_nonzero(np.bincount(elapsed_us // block_us)) * block_us
        self._oversampling = self._size * self._step_us / min(covered_us, elapsed_us[-1] + self._step_us)
        self._fitted_bins = np.sort(self._bins(fitted_frequencies))

    def noise_at(self, frequencies: Floats) -> Noise:
        """Average the power in the narrowest window round each frequency that has enough independent bins."""
        half_widths = self._oversampling * _NOISE_BINS / 2 * _WINDOW_GROWTH
        centres = self._bins(frequencies)[:, None]
        starts = np.clip(np.ceil(centres - half_widths), 1, len(self._power) - 1).astype(int)
        ends = np.clip(np.floor(centres + half_widths) + 1, 2, len(self._power)).astype(int)
        # Each fitted constituent has emptied one independent bin.
        emptied = np.searchsorted(self._fitted_bins, ends - 0.5) - np.searchsorted(self._fitted_bins, starts - 0.5)
        independent = (ends - starts) / self._oversampling - emptied
        wanted = _NOISE_BINS * (ends - starts) / (2 * half_widths + 1)  # fewer where the spectrum's end cuts a window
        has_enough = independent >= np.minimum(wanted, independent.max(axis=1, keepdims=True))
        chosen = np.arange(len(frequencies)), has_enough.argmax(axis=1)
        power = np.array(
            [self._power[start:end].sum() for start, end in zip(starts[chosen], ends[chosen], strict=True)]
        )
        count = np.maximum(independent[chosen], 1)
        return Noise(power / self._oversampling / count, 2 * count)

    def peak_amplitudes(self, frequencies: Floats) -> Floats:
        """Return the rough amplitude of a peak at each frequency, in metres, or 0 where none stands out."""
        power = self._power[np.minimum(np.rint(self._bins(frequencies)).astype(int), len(self._power) - 1)]
        is_peak = power > _PEAK_POWER_RATIO * self.noise_at(frequencies).variance
        return np.where(is_peak, 2 * np.sqrt(power / self._total_weight), 0)

    def _bins(self, frequencies: Floats) -> Floats:
        cycles_per_step = frequencies * self._step_us / HOUR_US
        return np.asarray(np.abs(cycles_per_step - np.rint(cycles_per_step)) * self._size)


def long_term_variance(waves: Waves, amplitudes: Floats, times_us: Integers) -> Floats:
    """Return the variance by which each part of each constant on these days differs from its long-term value.

    A change that is slower than the record goes into the constants and leaves no residual, so it cannot be measured.
    """
    days = np.flatnonzero(np.bincount((times_us - times_us[0]) // DAY_US))
    response = min(amplitudes[waves.species > 0].max(initial=0) / _OPEN_SEA_AMPLITUDE_M, 1)
    forced_sigma = _YEARLY_SIGMA_M_PER_FORCING * response * waves.equilibrium
    yearly_sigma = np.hypot(_YEARLY_RELATIVE_SIGMA * amplitudes, forced_sigma)
    beat_not_averaged = abs(np.exp(2j * np.pi * days / _PERIGEE_DAYS).mean())
    third_degree = np.array([_THIRD_DEGREE_FORCING.get(name, 0) for name in waves.names])
    third_degree_sigma = _THIRD_DEGREE_M_PER_FORCING * response * beat_not_averaged * third_degree
    return np.asarray(yearly_sigma**2 / (len(days) / DAYS_PER_YEAR + _CORRELATION_YEARS) + third_degree_sigma**2)


def half_widths(parts: Floats, covariances: Floats, degrees_of_freedom: Floats) -> tuple[Floats, Floats]:
    """Return the 95% half-widths of amplitude, in metres, and of phase, in degrees. An unknown phase has 180.

    Args:
        parts: A·cos g and A·sin g, with a row for each constituent.
        covariances: A 2×2 matrix for each row.
        degrees_of_freedom: Of the noise variance behind each matrix.
    """
    from scipy.special import stdtrit

    student = stdtrit(degrees_of_freedom, 0.975)

    def half_width_along(angle: Floats) -> Floats:
        direction = np.column_stack([np.cos(angle), np.sin(angle)])
        variance = np.einsum("ki,kij,kj->k", direction, covariances, direction)
        return np.asarray(student * np.sqrt(np.maximum(variance, 0)))

    phase = np.arctan2(parts[:, 1], parts[:, 0])
    sine = half_width_along(phase + np.pi / 2) / np.maximum(np.hypot(*parts.T), 1e-30)
    return half_width_along(phase), np.where(sine < 1, np.degrees(np.arcsin(np.minimum(sine, 1))), 180.0)
