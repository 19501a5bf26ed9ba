"""The iterations of VMD, MVMD and SVMD, compiled.

The papers mirror the series, take its FFT and iterate on complex spectra. Mirroring is what a DCT-II does, and each
update only multiplies the spectrum by real numbers. So a mode is the series' DCT times a real gain, the same for every
channel, and the iterations need nothing but the power in each bin, summed over channels.
"""

import math

import numpy as np

from marigraph.compiled import compiled_with_fast_sums
from marigraph.study.arrays import Floats

STOP_RULES = ("power", "noise", "reconstruction", "bic")
POWER_RULE, NOISE_RULE, RECONSTRUCTION_RULE, BIC_RULE = range(len(STOP_RULES))
# These four values are those of the code of SVMD's authors.
POWER_TOLERANCE = 0.001
UNEXPLAINED_SHARE = 0.005
FIRST_ALPHA = 10.0
ITERATIONS_PER_ALPHA = 299
EPS = float(np.finfo(np.float64).eps)


@compiled_with_fast_sums
def vmd_gains(power: Floats, modes: int, alpha: float, tau: float, tol: float, sweeps: int) -> tuple[Floats, Floats]:
    """Gains (mode, bin) and centres of all modes at once (Dragomiretskiy and Zosso 2014; Rehman and Aftab 2019)."""
    bins = len(power)
    frequency = np.arange(bins) / (2.0 * bins)
    gains = np.zeros((modes, bins))
    centres = np.arange(modes) / (2.0 * modes)
    residual = np.ones(bins)  # the share of each bin that no mode holds, less half the multiplier
    multiplier = np.zeros(bins)
    for _ in range(sweeps):
        change = 0.0
        for mode in range(modes):
            gain = gains[mode]
            centre = centres[mode]
            energy = moment = step_energy = 0.0
            for j in range(bins):
                available = residual[j] + gain[j]
                new = available / (1.0 + alpha * (frequency[j] - centre) ** 2)
                step_energy += (new - gain[j]) ** 2 * power[j]
                energy += new * new * power[j]
                moment += new * new * power[j] * frequency[j]
                gain[j] = new
                residual[j] = available - new
            if energy > 0:
                centres[mode] = moment / energy
                change += step_energy / energy
        if tau:
            for j in range(bins):
                step = -tau * (residual[j] + multiplier[j] / 2)
                multiplier[j] += step
                residual[j] -= step / 2
        if change <= tol:  # The change is relative, so neither the unit nor the length matters.
            break
    return gains, centres


@compiled_with_fast_sums
def svmd_gains(
    power: Floats, modes: int, alpha: float, tau: float, tol: float, rule: int, noise: float
) -> tuple[Floats, Floats]:
    """Gains and centres of up to `modes` modes, found one after another (Nazari and Sakhaei 2020)."""
    bins = len(power)
    frequency = np.arange(bins) / (2.0 * bins)
    gains = np.zeros((modes, bins))
    centres = np.zeros(modes)
    extracted = np.zeros(bins)  # the sum of the earlier modes
    penalty = np.zeros(bins)  # keeps a new mode away from their centres
    total = power.sum()
    first_strength = 1.0
    last = 0.0
    for mode in range(modes):
        gain = gains[mode]
        centre = 0.0
        for stage in _alpha_schedule(alpha):
            centre = _converge_mode(gain, centre, power, frequency, extracted, penalty, stage, tau, tol)
        centres[mode] = centre
        unexplained = strength = 0.0
        for j in range(bins):
            distance = (frequency[j] - centre) ** 2
            extracted[j] += gain[j]
            penalty[j] += 1.0 / (((alpha + 1) * distance) ** 2 + EPS)
            unexplained += (1.0 - extracted[j]) ** 2 * power[j]
            strength += gain[j] ** 2 * power[j] / (1.0 + 2 * FIRST_ALPHA * distance)
        if rule == POWER_RULE:
            if mode == 0:
                first_strength = strength
            done = mode > 0 and abs(strength - last) <= POWER_TOLERANCE * first_strength
            last = strength
        elif rule == NOISE_RULE:
            done = unexplained <= noise
        elif rule == RECONSTRUCTION_RULE:
            done = unexplained <= UNEXPLAINED_SHARE * total
        else:
            criterion = 4 * bins * math.log(unexplained / total + EPS) + 3 * (mode + 1) * math.log(4 * bins)
            done = mode > 0 and criterion > last
            last = criterion
        if done:
            return gains[: mode + 1], centres[: mode + 1]
    return gains, centres


@compiled_with_fast_sums
def _alpha_schedule(largest: float) -> Floats:
    """The authors' schedule: a wide band first finds the strongest part of the spectrum, then closes in on it."""
    last = math.ceil(math.log(largest) - 1)
    stages: Floats = np.exp(np.arange(last + 2.0))
    stages[0] = FIRST_ALPHA
    stages[-1] = largest - 1
    return stages


@compiled_with_fast_sums
def _converge_mode(
    gain: Floats,
    centre: float,
    power: Floats,
    frequency: Floats,
    extracted: Floats,
    penalty: Floats,
    alpha: float,
    tau: float,
    tol: float,
) -> float:
    """Iterate one mode at one alpha, changing `gain` in place, and return its centre."""
    multiplier = np.zeros(len(gain))
    for _ in range(ITERATIONS_PER_ALPHA):
        energy = moment = step_energy = before = 0.0
        for j in range(len(gain)):
            distance = alpha * (frequency[j] - centre) ** 2
            denominator = 1.0 + distance**2 * (1.0 + 2 * distance) + penalty[j]
            new = (1.0 + distance**2 * gain[j] + multiplier[j] / 2) / denominator
            before += gain[j] ** 2 * power[j]
            step_energy += (new - gain[j]) ** 2 * power[j]
            energy += new * new * power[j]
            moment += new * new * power[j] * frequency[j]
            gain[j] = new
        if tau:
            for j in range(len(gain)):
                overlap = (alpha * (frequency[j] - centre) ** 2) ** 2
                residual = 1.0 - gain[j] - extracted[j]
                correction = (overlap * (residual + multiplier[j] / 2) - extracted[j]) / (1.0 + overlap)
                multiplier[j] += tau * (residual - correction)
        if energy > 0:
            centre = moment / energy
        if step_energy <= tol * before:
            break
    return centre


@compiled_with_fast_sums
def pool_into_bands(gains: Floats, centres: Floats, edges: Floats, bands: Floats) -> None:
    """Add each mode's gain to the band that holds its centre."""
    for mode in range(len(centres)):
        band = bands[np.searchsorted(edges, centres[mode])]
        for j in range(len(band)):
            band[j] += gains[mode, j]
