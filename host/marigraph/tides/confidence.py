"""How well the long-term constants are known: the noise beside each line, and what a record is too short to show."""

from dataclasses import dataclass

import numpy as np

from marigraph.tides.astronomy import DAY, HOUR, Floats, Integers, Waves
from marigraph.tides.least_squares import Solution
from marigraph.tides.selection import Choice

_FREE_BINS = 12  # of the periodogram, beside each line. More would average away the cusp round a strong one.

# Standard deviations, sized on 70 real years at four stations. One year's line strays by a share of its amplitude, and
# by so many metres for a unit of forcing: internal tides are raised by currents, even where the surface hardly moves.
_WANDER, _WANDER_FORCED = 0.006, 0.0035
_STEADY_YEARS = 0.25  # within which wandering does not average out
# Third-degree lines, on Doodson's scale, beat with these once in the 8.85 years of the Moon's perigee. The ocean
# answers them in its own way, which no nodal factor knows.
_THIRD_DEGREE = {
    "NO1": 0.0066, "N2": 0.0057, "L2": 0.0053, "J1": 0.0024, "Q1": 0.0021, "2N2": 0.0016, "O1": 0.0011, "M2": 0.0008,
}  # fmt: skip
_ANSWER, _PERIGEE_DAYS = 0.45, 3232.6  # metres for a unit of that forcing
_OPEN_SEA = 0.2  # m; a sea whose largest line is smaller answers all forcing less


@dataclass(frozen=True)
class Noise:
    variance: Floats  # for each constituent, of the white noise that would be as loud there
    freedom: Floats  # degrees of freedom of that estimate


class Spectrum:
    """The residuals' periodogram. It is that of the samples as they fell, so it holds what gaps leak between bands."""

    def __init__(self, ticks: Integers, solution: Solution, fitted: Floats) -> None:
        since = ticks - ticks[0]
        self._step = HOUR // 4 if (since % HOUR).any() else HOUR
        cells = (since + self._step // 2) // self._step
        self._size, self._count = _fast_size(int(cells[-1]) + 1), solution.weights.sum()
        sums = np.fft.rfft(np.bincount(cells, solution.weights * solution.residuals), self._size)
        self._power = np.abs(sums) ** 2 / self._count
        # Padding and long gaps make neighbouring bins repeat each other.
        stretch = max(DAY, 4 * since[-1] // len(since))
        filled = min(np.count_nonzero(np.bincount(since // stretch)) * stretch, since[-1] + self._step)
        self._repeats = self._size * self._step / filled
        self._taken = np.sort(self._bins(fitted))

    def noise_beside(self, frequencies: Floats) -> Noise:
        widths = self._repeats * _FREE_BINS / 2 * 1.15 ** np.arange(16)
        centres = self._bins(frequencies)[:, None]
        low = np.clip(np.ceil(centres - widths), 1, len(self._power) - 1).astype(int)
        high = np.clip(np.floor(centres + widths) + 1, 2, len(self._power)).astype(int)
        # Each fitted line has emptied one independent bin. The narrowest window with enough left is used.
        emptied = np.searchsorted(self._taken, high - 0.5) - np.searchsorted(self._taken, low - 0.5)
        free = (high - low) / self._repeats - emptied
        enough = free >= np.minimum(_FREE_BINS * (high - low) / (2 * widths + 1), free.max(axis=1, keepdims=True))
        pick = np.arange(len(frequencies)), enough.argmax(axis=1)
        total = np.array([self._power[first:last].sum() for first, last in zip(low[pick], high[pick], strict=True)])
        free = np.maximum(free[pick], 1)
        return Noise(total / self._repeats / free, 2 * free)

    def peaks(self, frequencies: Floats) -> Floats:
        """The rough amplitude of a line left in the residuals at each frequency, or 0 where none stands out."""
        power = self._power[np.minimum(np.rint(self._bins(frequencies)).astype(int), len(self._power) - 1)]
        return np.where(power > 4 * self.noise_beside(frequencies).variance, 2 * np.sqrt(power / self._count), 0)

    def _bins(self, frequencies: Floats) -> Floats:
        cycles = frequencies * self._step / HOUR
        return np.asarray(np.abs(cycles - np.rint(cycles)) * self._size)


def covariances(solution: Solution, choice: Choice, noise: Noise) -> Floats:
    """A 2×2 matrix for each constituent's cosine and sine parts. Loose ties put the doubt of inference in it."""
    inverse = choice.inverse(solution.sums)
    blocks = np.array([inverse[np.ix_(own, own)] for own in map(choice.columns, choice.names)])
    return np.asarray(blocks * noise.variance[:, None, None])


def unsteadiness(waves: Waves, amplitudes: Floats, ticks: Integers) -> Floats:
    """The variance, in each part of each line, by which these days' tide differs from the long-term one.

    A change that is slower than the record goes into the constants and leaves no residual, so it cannot be measured.
    """
    days = np.flatnonzero(np.bincount((ticks - ticks[0]) // DAY))
    sea = min(amplitudes[waves.species > 0].max(initial=0) / _OPEN_SEA, 1)
    wander = np.hypot(_WANDER * amplitudes, _WANDER_FORCED * sea * waves.equilibrium)
    beat_left = abs(np.exp(2j * np.pi * days / _PERIGEE_DAYS).mean())
    third = _ANSWER * sea * beat_left * np.array([_THIRD_DEGREE.get(name, 0) for name in waves.names])
    return np.asarray(wander**2 / (len(days) / 365.25 + _STEADY_YEARS) + third**2)


def intervals(parts: Floats, covariance: Floats, freedom: Floats) -> tuple[Floats, Floats]:
    """Half-widths at 95% of amplitude, in metres, and of phase, in degrees; 180 where the phase is unknown."""
    amplitude, angle = np.hypot(*parts.T), np.arctan2(parts[:, 1], parts[:, 0])
    student = 1.96 + 2.372 / freedom + 2.823 / freedom**2 + 2.556 / freedom**3

    def half_width(direction: Floats) -> Floats:
        unit = np.column_stack([np.cos(direction), np.sin(direction)])
        return np.asarray(student * np.sqrt(np.maximum(np.einsum("ki,kij,kj->k", unit, covariance, unit), 0)))

    sine = half_width(angle + np.pi / 2) / np.maximum(amplitude, 1e-30)
    return half_width(angle), np.where(sine < 1, np.degrees(np.arcsin(np.minimum(sine, 1))), 180.0)


def _fast_size(least: int) -> int:
    """A length with small factors, for the FFT."""
    return min(odd << ((least - 1) // odd).bit_length() for odd in (1, 3, 5, 9, 15, 25, 27, 45))
