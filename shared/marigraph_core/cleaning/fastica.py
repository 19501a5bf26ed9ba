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


# Each returns g(u) and the mean of g′(u), where g is the derivative of log cosh u, or of −exp(−u²/2).
CONTRASTS: dict[Contrast, Callable[[Floats], tuple[Floats, float]]] = {"tanh": _tanh, "gauss": _gauss}


class Stopping(NamedTuple):
    """When a weight vector has converged. Its error at a step is how far it moved, whatever its sign."""

    tolerance: float = 1e-4
    steady_steps: int = 0  # The errors of this many steps must also differ by less than `tolerance`, on average.
    reset_after: int = 1000  # After this many steps it starts again from a random vector.
    most_resets: int = 0


class Unmixing(NamedTuple):
    """What FastICA found. The sources are `whitened @ weights`."""

    weights: Floats  # a unit vector in each column
    steps: int
    resets: int
    converged: bool


def whitening(centred: Floats) -> Floats:
    """Return the matrix W for which `centred @ W` has columns of unit variance and no correlation."""
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    matrix: Floats = axes / np.sqrt(variances)
    return matrix


def fastica(
    whitened: Floats, contrast: Contrast, stopping: Stopping, start: Floats | None = None, seed: int = 0
) -> Unmixing:
    """Find the rotation whose components are least Gaussian.

    Args:
        whitened: A row for each sample, and a column for each channel.
        contrast: The measure of non-Gaussianity.
        stopping: The rule of convergence.
        start: The first guesses, one in each column. Without it they are random.
        seed: For random guesses.
    """
    channels: int = whitened.shape[1]
    weights = np.zeros((channels, channels))
    total_steps = 0
    resets = 0
    all_converged = True
    for component in range(channels):
        for attempt in range(stopping.most_resets + 1):
            if start is None or attempt:
                guess = np.random.default_rng([seed, component, attempt]).standard_normal(channels)
            else:
                guess = start[:, component]
            vector, steps, converged = _one_component(whitened, guess, weights[:, :component], contrast, stopping)
            total_steps += steps
            if converged:
                break
        weights[:, component] = vector
        resets += attempt
        all_converged &= converged
    return Unmixing(weights, total_steps, resets, all_converged)


def _one_component(
    whitened: Floats, guess: Floats, earlier: Floats, contrast: Contrast, stopping: Stopping
) -> tuple[Floats, int, bool]:
    """Iterate to a fixed point that is orthogonal to the `earlier` ones. Return it, the steps, and if it converged."""

    def orthonormalise(vector: Floats) -> Floats:
        vector = vector - earlier @ (vector @ earlier)
        return vector / math.sqrt(vector @ vector)

    vector = orthonormalise(guess)
    if earlier.shape[1] == len(vector) - 1:
        return vector, 0, True  # Only one direction is left.
    error_changes: deque[float] = deque(maxlen=stopping.steady_steps)
    last_error = 0.0
    for step in range(1, stopping.reset_after + 1):
        g, mean_slope = CONTRASTS[contrast](whitened @ vector)
        last_vector = vector
        vector = orthonormalise(g @ whitened / len(g) - mean_slope * vector)
        error = math.sqrt(max(2 - 2 * abs(float(vector @ last_vector)), 0))
        error_changes.append(abs(error - last_error))
        last_error = error
        is_steady = step > stopping.steady_steps and sum(error_changes) <= stopping.tolerance * stopping.steady_steps
        if error < stopping.tolerance and is_steady:
            return vector, step, True
    return vector, stopping.reset_after, False
