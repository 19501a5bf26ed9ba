"""The level to expect: a Kalman filter on a wandering mean and the main tidal species, learnt as it goes."""

import math
from dataclasses import dataclass

from marigraph_core.cleaning.samples import filled

M2 = 2 * math.pi / 44714.16  # radians a second
K1 = 2 * math.pi / 86164.09
TERMS = 11  # the mean, then a cosine and a sine for each of K1, M2, M4, M6 and M8
LIKELY = (0.5, 1.5, 0.25, 0.1, 0.02)  # their amplitudes in metres, at a port of which nothing is known
WANDER = (0.003, 0.008, 0.003, 0.0012, 0.0006)  # their change in an hour, as a share of the whole tide
SURGE = 0.02  # the mean's change in an hour, in metres


@dataclass
class Tide:
    weights: list[float] = filled(TERMS)
    covariance: list[float] = filled(TERMS * TERMS)
    terms: list[float] = filled(TERMS, 1.0)  # at the time last asked for
    gain: list[float] = filled(TERMS)
    time: float = math.nan  # to which the covariance has aged; NaN while nothing is known


def start(tide: Tide, time: float, level: float) -> None:
    for i in range(TERMS * TERMS):
        tide.covariance[i] = 0.0
    for i in range(1, TERMS):
        tide.weights[i] = 0.0
        tide.covariance[i * TERMS + i] = LIKELY[(i - 1) // 2] ** 2
    tide.weights[0] = level
    tide.covariance[0] = 100.0
    tide.time = time


def expect(tide: Tide, time: float) -> float:
    terms = tide.terms
    terms[1], terms[2] = math.cos(K1 * time), math.sin(K1 * time)
    terms[3], terms[4] = math.cos(M2 * time), math.sin(M2 * time)
    for i in range(5, TERMS, 2):
        terms[i] = terms[i - 2] * terms[3] - terms[i - 1] * terms[4]
        terms[i + 1] = terms[i - 1] * terms[3] + terms[i - 2] * terms[4]
    level = 0.0
    for i in range(TERMS):
        level += tide.weights[i] * terms[i]
    return level


def doubt(tide: Tide, time: float) -> float:
    """The variance of the level that `expect` has just given for `time`."""
    covariance, terms, weights = tide.covariance, tide.terms, tide.weights
    hours = min(max(time - tide.time, 0.0) / 3600, 1e3)
    tide.time = max(time, tide.time)
    size = 0.01
    for i in range(1, 5):
        size += weights[i] * weights[i]
    covariance[0] += SURGE**2 * hours
    variance = 0.0
    for i in range(TERMS):
        if i:
            covariance[i * TERMS + i] += WANDER[(i - 1) // 2] ** 2 * size * hours
        total = 0.0
        for j in range(TERMS):
            total += covariance[i * TERMS + j] * terms[j]
        tide.gain[i] = total
        variance += total * terms[i]
    return max(variance, 0.0)


def learn(tide: Tide, error: float, variance: float) -> None:
    """Take in the error of the last `doubt`ed level. `variance` is that doubt plus the sea's own."""
    covariance, gain = tide.covariance, tide.gain
    for i in range(TERMS):
        tide.weights[i] += gain[i] * error / variance
        for j in range(TERMS):
            covariance[i * TERMS + j] -= gain[i] * gain[j] / variance


def loosen(tide: Tide, metres: float) -> None:
    """The level may have shifted by about this much, for a reason that is not the sea."""
    tide.covariance[0] += metres * metres
