"""How well the constants are known, from the noise that the residuals show beside each line."""

from dataclasses import dataclass

import numpy as np

from marigraph.tides.astronomy import DAY, HOUR, Floats, Integers
from marigraph.tides.least_squares import Solution
from marigraph.tides.selection import Choice

_FREE_BINS = 12  # of the periodogram, beside each line. More would average away the cusp round a strong one.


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
