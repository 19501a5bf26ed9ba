"""A small neural network in NumPy: two hidden layers, Huber's loss, Muon. Seeded, so that it repeats exactly."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from marigraph.forecast.record import Array

HIDDEN = (128, 64)
BATCH = 1024
RATE, LAST_RATE = 0.05, 0.3  # the last layer's is a share of the others'
HUBER = 1.5  # standard deviations


@dataclass(frozen=True)
class Network:
    values: Array  # every weight and bias, end to end
    outputs: int

    def __call__(self, inputs: Array) -> Array:
        return _forward(_layers(self.values, np.array([inputs.shape[1], *HIDDEN, self.outputs])), inputs)[-1]

    @classmethod
    def train(
        cls, inputs: Array, targets: Array, rows: Array, steps: int, decay: float, early: float, seed: int
    ) -> Self:
        """Learn standardised float32 `targets` from standardised `inputs`, at the given rows.

        An error counts by its lead to the power of minus `early`.
        """
        random = np.random.default_rng(seed)
        sizes = np.array([inputs.shape[1], *HIDDEN, targets.shape[1]])
        values, slopes, drift = np.zeros((3, ((sizes[:-1] + 1) * sizes[1:]).sum()), np.float32)
        layers, gradients = _layers(values, sizes), _layers(slopes, sizes)
        for weights, _ in layers[:-1]:  # the last starts at zero, which leaves the linear forecast as it is
            weights[:] = random.standard_normal(weights.shape) / np.sqrt(len(weights))
        order = np.concatenate([random.permutation(rows) for _ in range(steps * BATCH // len(rows) + 1)])
        ones, counts = np.ones(BATCH, np.float32), np.arange(1, targets.shape[1] + 1, dtype=np.float32) ** -early
        moves = list(zip(_matrices(values, sizes), _matrices(drift, sizes), (1, 1, LAST_RATE), strict=True))
        for step in range(1, steps + 1):
            batch = order[(step - 1) * BATCH : step * BATCH]
            *outputs, said = _forward(layers, inputs.take(batch, axis=0))
            blame = (said - targets.take(batch, axis=0)).clip(-HUBER, HUBER) * counts
            for depth in reversed(range(len(layers))):
                np.matmul(outputs[depth].T, blame, out=gradients[depth][0])
                np.matmul(ones, blame, out=gradients[depth][1])
                if depth:
                    blame = blame @ layers[depth][0].T
                    blame *= outputs[depth] > 0
            rate = RATE * min(step / (0.05 * steps), (steps + 1 - step) / (0.95 * steps))
            slopes += 1e-12  # or a dead unit's drift decays into subnormal numbers, which are very slow
            drift += 0.1 * (slopes - drift)
            values *= 1 - rate * decay
            for matrix, downhill, share in moves:
                matrix -= share * rate * _evened(downhill)
        return cls(values.copy(), targets.shape[1])


def _evened(matrix: Array) -> Array:
    """With its singular values brought near 1, so that a step is as long in a faint direction as in a strong one.

    This is Jordan's Muon, by three rounds of Newton and Schulz. It needs far fewer steps than Adam does.
    """
    if len(matrix) > matrix.shape[1]:
        return _evened(matrix.T).T
    matrix = matrix / float(np.linalg.norm(matrix))
    for _ in range(3):
        square = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * (square @ square) - 4.775 * square) @ matrix
    return matrix


def _matrices(values: Array, sizes: Array) -> list[Array]:
    """Each layer's weights above its row of biases, as a view of `values`."""
    blocks = np.split(values, np.cumsum((sizes[:-1] + 1) * sizes[1:])[:-1])
    return [block.reshape(-1, width) for block, (_, width) in zip(blocks, pairwise(sizes), strict=True)]


def _layers(values: Array, sizes: Array) -> list[tuple[Array, Array]]:
    return [(matrix[:-1], matrix[-1]) for matrix in _matrices(values, sizes)]


def _forward(layers: list[tuple[Array, Array]], inputs: Array) -> list[Array]:
    outputs = [inputs]
    for depth, (weights, biases) in enumerate(layers, 1):
        output = outputs[-1] @ weights
        output += biases
        if depth < len(layers):
            np.maximum(output, np.zeros_like(biases), out=output)  # against a plain 0, NumPy takes three times as long
        outputs.append(output)
    return outputs
