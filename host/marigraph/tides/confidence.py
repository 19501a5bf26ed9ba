"""How well the constants are known, from the noise that the residuals show beside each line."""

from dataclasses import dataclass

import numpy as np

from marigraph.tides.astronomy import DAY, HOUR, Floats, Integers
from marigraph.tides.least_squares import Solution, estimate
from marigraph.tides.selection import Choice

_FREE_BINS = 12  # of the periodogram, beside each line. More would average away the cusp round a strong one.
# How far real seas stray from an inferred constant, as a share of it: this much, and more for each cycle a day
# between it and the line that it follows.
_STRAY, _STRAY_PER_CYCLE = 0.1, 8.0


@dataclass(frozen=True)
class Noise:
    variance: Floats  # for each constituent, of the white noise that would be as loud there
    freedom: Floats  # degrees of freedom of that estimate


def noise_beside(frequencies: Floats, fitted: Floats, ticks: Integers, solution: Solution) -> Noise:
    """The residuals' periodogram is that of the samples as they fell, so it holds what gaps leak between bands."""
    since = ticks - ticks[0]
    step = HOUR // 4 if (since % HOUR).any() else HOUR
    cells = (since + step // 2) // step
    size = _fast_size(int(cells[-1]) + 1)
    power = np.abs(np.fft.rfft(np.bincount(cells, solution.weights * solution.residuals), size)) ** 2
    power /= solution.weights.sum()
    # Padding and gaps make neighbouring bins repeat each other.
    stretch = max(DAY, 4 * since[-1] // len(since))
    filled = min(np.count_nonzero(np.bincount(since // stretch)) * stretch, since[-1] + step)
    bins_each = size * step / filled

    def bin_of(frequency: Floats) -> Floats:
        cycles = frequency * step / HOUR
        return np.asarray(np.abs(cycles - np.rint(cycles)) * size)

    taken = np.sort(bin_of(fitted))
    widths = bins_each * _FREE_BINS / 2 * 1.15 ** np.arange(16)
    centres = bin_of(frequencies)[:, None]
    low = np.clip(np.ceil(centres - widths), 1, len(power) - 1).astype(int)
    high = np.clip(np.floor(centres + widths) + 1, 2, len(power)).astype(int)
    # Each fitted line has emptied one independent bin.
    free = (high - low) / bins_each - (np.searchsorted(taken, high - 0.5) - np.searchsorted(taken, low - 0.5))
    enough = free >= np.minimum(_FREE_BINS * (high - low) / (2 * widths + 1), free.max(axis=1, keepdims=True))
    pick = np.arange(len(frequencies)), enough.argmax(axis=1)
    low, high, free = low[pick], high[pick], np.maximum(free[pick], 1)
    total = np.array([power[first:last].sum() for first, last in zip(low, high, strict=True)])
    return Noise(total / bins_each / free, 2 * free)


def covariances(solution: Solution, choice: Choice, noise: Noise, frequencies: Floats) -> Floats:
    """A 2×2 matrix for each constituent's cosine and sine parts: noise, and the doubt in what was inferred."""
    normal, ties = solution.sums[:-1, :-1], choice.ties
    inverse = ties @ np.linalg.solve(ties.T @ normal @ ties, ties.T)
    loudness = np.sqrt(np.r_[0, 0, noise.variance.repeat(2)])
    covariance = inverse * np.outer(loudness, loudness)

    unknowns, stray = estimate(solution.sums, ties), np.zeros(len(normal))
    for name, (leader, _) in choice.inferred.items():
        apart = 24 * abs(frequencies[choice.names.index(name)] - frequencies[choice.names.index(leader)])
        own = choice.columns(name)
        stray[own] = np.hypot(*unknowns[own]) * (_STRAY + _STRAY_PER_CYCLE * apart)
    leak = (inverse @ normal - np.eye(len(normal))) * stray
    covariance += leak @ leak.T
    return np.array([covariance[np.ix_(own, own)] for own in map(choice.columns, choice.names)])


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
