"""Hyvärinen's FastICA, one component at a time. The live weather filter and the Black Sea paper both use it."""

import math
from collections import deque
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from marigraph_core.cleaning.samples import Floats

Contrast = Literal["tanh", "gauss"]


def _tanh(u: Floats) -> tuple[Floats, float]:
    g = np.tanh(u)
    return g, 1 - float(g @ g) / len(u)


def _gauss(u: Floats) -> tuple[Floats, float]:
    bell = np.exp(-u * u / 2)
    g = u * bell
    return g, float(bell.sum() - u @ g) / len(u)


# Each gives g(u) and the mean of g′(u), where g is the slope of log cosh u, or of −exp(−u²/2).
CONTRASTS: dict[Contrast, Callable[[Floats], tuple[Floats, float]]] = {"tanh": _tanh, "gauss": _gauss}


class Stopping(NamedTuple):
    """When a weight vector has converged. Its error at a step is how far it moved, whatever its sign."""

    tolerance: float = 1e-4
    steady_steps: int = 0  # the errors of this many steps must also differ by less than `tolerance`, on average
    reset_after: int = 1000  # steps, after which it starts again from a random vector
    most_resets: int = 0


class Unmixing(NamedTuple):
    weights: Floats  # a unit vector in each column: sources = whitened @ weights
    steps: int
    resets: int
    converged: bool


def whitening(centred: Floats) -> Floats:
    """The matrix that gives columns of unit variance and no correlation: centred @ it."""
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    matrix: Floats = axes / np.sqrt(variances)
    return matrix


def fastica(
    whitened: Floats, contrast: Contrast, stopping: Stopping, start: Floats | None = None, seed: int = 0
) -> Unmixing:
    """Find the rotation whose components are least Gaussian, from the columns of `start` or from random ones."""
    size: int = whitened.shape[1]
    weights = np.zeros((size, size))
    steps = resets = 0
    converged = True
    for index in range(size):
        for attempt in range(stopping.most_resets + 1):
            if start is None or attempt:
                guess = np.random.default_rng([seed, index, attempt]).standard_normal(size)
            else:
                guess = start[:, index]
            vector, taken, settled = _one_unit(whitened, guess, weights[:, :index], contrast, stopping)
            steps += taken
            if settled:
                break
        weights[:, index] = vector
        resets += attempt
        converged &= settled
    return Unmixing(weights, steps, resets, converged)


def _one_unit(
    whitened: Floats, guess: Floats, found: Floats, contrast: Contrast, stopping: Stopping
) -> tuple[Floats, int, bool]:
    def unit(vector: Floats) -> Floats:
        vector = vector - found @ (vector @ found)
        return vector / math.sqrt(vector @ vector)

    vector = unit(guess)
    if found.shape[1] == len(vector) - 1:
        return vector, 0, True  # only one direction is left
    changes: deque[float] = deque(maxlen=stopping.steady_steps)
    error = 0.0
    for step in range(1, stopping.reset_after + 1):
        g, slope = CONTRASTS[contrast](whitened @ vector)
        before, vector = vector, unit(g @ whitened / len(g) - slope * vector)
        previous, error = error, max(2 - 2 * abs(float(vector @ before)), 0) ** 0.5
        changes.append(abs(error - previous))
        steady = step > stopping.steady_steps and sum(changes) <= stopping.tolerance * stopping.steady_steps
        if error < stopping.tolerance and steady:
            return vector, step, True
    return vector, stopping.reset_after, False
