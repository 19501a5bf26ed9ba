"""The iterations of VMD, MVMD and SVMD, compiled.

The papers mirror the series, take its FFT and iterate on complex spectra. Mirroring is what a DCT-II does, and each
update only multiplies the spectrum by real numbers. So a mode is the series' DCT times a real gain, the same for every
channel, and the iterations need nothing but the power in each bin, summed over channels.
"""

import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

from marigraph.study.arrays import Floats

Function = TypeVar("Function", bound=Callable[..., object])

STOP_RULES = ("power", "noise", "reconstruction", "bic")
EPS = float(np.finfo(np.float64).eps)
FIRST_ALPHA = 10.0
ITERATIONS_PER_ALPHA = 299


def compiled(function: Function) -> Function:
    """Sums may be reordered and divisions go unchecked, which lets the loops use vector instructions."""
    options: dict[str, Any] = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # a service may have nowhere to keep compiled code
        return cast(Function, numba.njit(**options)(function))


@compiled
def vmd_gains(power: Floats, modes: int, alpha: float, tau: float, tol: float, sweeps: int) -> tuple[Floats, Floats]:
    """Gains (mode, bin) and centres of all modes at once (Dragomiretskiy and Zosso 2014; Rehman and Aftab 2019)."""
    bins = len(power)
    frequency = np.arange(bins) / (2.0 * bins)
    gains, centres = np.zeros((modes, bins)), np.arange(modes) / (2.0 * modes)
    left = np.ones(bins)  # the share of each bin that no mode holds, less half the multiplier
    multiplier = np.zeros(bins)
    for _ in range(sweeps):
        change = 0.0
        for mode in range(modes):
            gain, centre = gains[mode], centres[mode]
            energy = moment = moved = 0.0
            for j in range(bins):
                offered = left[j] + gain[j]
                new = offered / (1.0 + alpha * (frequency[j] - centre) ** 2)
                moved += (new - gain[j]) ** 2 * power[j]
                energy += new * new * power[j]
                moment += new * new * power[j] * frequency[j]
                gain[j], left[j] = new, offered - new
            if energy > 0:
                centres[mode] = moment / energy
                change += moved / energy
        if tau:
            for j in range(bins):
                step = -tau * (left[j] + multiplier[j] / 2)
                multiplier[j] += step
                left[j] -= step / 2
        if change <= tol:  # relative, so that neither units nor length matter
            break
    return gains, centres


@compiled
def svmd_gains(
    power: Floats, modes: int, alpha: float, tau: float, tol: float, rule: int, noise: float
) -> tuple[Floats, Floats]:
    """Gains and centres of up to `modes` modes, found one after another (Nazari and Sakhaei 2020)."""
    bins = len(power)
    frequency = np.arange(bins) / (2.0 * bins)
    gains, centres = np.zeros((modes, bins)), np.zeros(modes)
    taken, barrier = np.zeros(bins), np.zeros(bins)  # earlier modes' sum, and what keeps a new one away from them
    total, scale, last = power.sum(), 1.0, 0.0
    for mode in range(modes):
        gain, centre = gains[mode], 0.0
        for stage in _alphas(alpha):
            centre = _settle(gain, centre, power, frequency, taken, barrier, stage, tau, tol)
        centres[mode] = centre
        unexplained = strength = 0.0
        for j in range(bins):
            distance = (frequency[j] - centre) ** 2
            taken[j] += gain[j]
            barrier[j] += 1.0 / (((alpha + 1) * distance) ** 2 + EPS)
            unexplained += (1.0 - taken[j]) ** 2 * power[j]
            strength += gain[j] ** 2 * power[j] / (1.0 + 2 * FIRST_ALPHA * distance)
        if rule == 0:
            scale = strength if mode == 0 else scale
            done, last = mode > 0 and abs(strength - last) <= 0.001 * scale, strength
        elif rule == 1:
            done = unexplained <= noise
        elif rule == 2:
            done = unexplained <= 0.005 * total
        else:
            criterion = 4 * bins * math.log(unexplained / total + EPS) + 3 * (mode + 1) * math.log(4 * bins)
            done, last = mode > 0 and criterion > last, criterion
        if done:
            return gains[: mode + 1], centres[: mode + 1]
    return gains, centres


@compiled
def _alphas(largest: float) -> Floats:
    """The authors' schedule: a wide band first finds the strongest part of the spectrum, then closes in on it."""
    last = math.ceil(math.log(largest) - 1)
    stages: Floats = np.exp(np.arange(last + 2.0))
    stages[0], stages[-1] = FIRST_ALPHA, largest - 1
    return stages


@compiled
def _settle(
    gain: Floats,
    centre: float,
    power: Floats,
    frequency: Floats,
    taken: Floats,
    barrier: Floats,
    alpha: float,
    tau: float,
    tol: float,
) -> float:
    """Iterate one mode at one alpha, changing `gain` in place, and return its centre."""
    multiplier = np.zeros(len(gain))
    for _ in range(ITERATIONS_PER_ALPHA):
        energy = moment = moved = before = 0.0
        for j in range(len(gain)):
            spread = alpha * (frequency[j] - centre) ** 2
            new = (1.0 + spread**2 * gain[j] + multiplier[j] / 2) / (1.0 + spread**2 * (1.0 + 2 * spread) + barrier[j])
            before += gain[j] ** 2 * power[j]
            moved += (new - gain[j]) ** 2 * power[j]
            energy += new * new * power[j]
            moment += new * new * power[j] * frequency[j]
            gain[j] = new
        if tau:
            for j in range(len(gain)):
                overlap, left = (alpha * (frequency[j] - centre) ** 2) ** 2, 1.0 - gain[j] - taken[j]
                multiplier[j] += tau * (left - (overlap * (left + multiplier[j] / 2) - taken[j]) / (1.0 + overlap))
        if energy > 0:
            centre = moment / energy
        if moved <= tol * before:
            break
    return centre


@compiled
def pool(gains: Floats, centres: Floats, edges: Floats, bands: Floats) -> None:
    """Add each mode's gain to the band that holds its centre."""
    for mode in range(len(centres)):
        band = bands[np.searchsorted(edges, centres[mode])]
        for j in range(len(band)):
            band[j] += gains[mode, j]
