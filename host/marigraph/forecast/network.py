"""A small neural network in NumPy: two hidden layers, Huber's loss, AdamW. Seeded, so that it repeats exactly."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from marigraph.forecast.record import Array

HIDDEN = (128, 64)
BATCH = 512
RATE = 4e-3
HUBER = 1.5  # standard deviations


@dataclass(frozen=True)
class Network:
    values: Array  # every weight and bias, end to end
    outputs: int

    def __call__(self, inputs: Array) -> Array:
        return _forward(_layers(self.values, np.array([inputs.shape[1], *HIDDEN, self.outputs])), inputs)[-1]

    @classmethod
    def train(cls, inputs: Array, targets: Array, rows: Array, steps: int, decay: float, seed: int) -> Self:
        """Learn standardised float32 `targets` from standardised `inputs`, at the given rows."""
        random = np.random.default_rng(seed)
        sizes = np.array([inputs.shape[1], *HIDDEN, targets.shape[1]])
        values, slopes, drift, energy = np.zeros((4, ((sizes[:-1] + 1) * sizes[1:]).sum()), np.float32)
        layers, gradients = _layers(values, sizes), _layers(slopes, sizes)
        for weights, _ in layers[:-1]:  # the last starts at zero, which leaves the linear forecast as it is
            weights[:] = random.standard_normal(weights.shape) / np.sqrt(len(weights))
        order = np.concatenate([random.permutation(rows) for _ in range(steps * BATCH // len(rows) + 1)])
        ones = np.ones(BATCH, np.float32)
        for step in range(1, steps + 1):
            batch = order[(step - 1) * BATCH : step * BATCH]
            *outputs, said = _forward(layers, inputs.take(batch, axis=0))
            blame = (said - targets.take(batch, axis=0)).clip(-HUBER, HUBER)
            for depth in reversed(range(len(layers))):
                np.matmul(outputs[depth].T, blame, out=gradients[depth][0])
                np.matmul(ones, blame, out=gradients[depth][1])
                if depth:
                    blame = blame @ layers[depth][0].T
                    blame *= outputs[depth] > 0
            rate = RATE * min(step / (0.05 * steps), (steps + 1 - step) / (0.95 * steps))
            slopes += 1e-12  # or a dead unit's moments decay into subnormal numbers, which are very slow
            drift += 0.1 * (slopes - drift)
            energy += 0.01 * (slopes * slopes - energy)
            values *= 1 - rate * decay
            values -= rate * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step) * drift / (np.sqrt(energy) + 1e-5)
        return cls(values.copy(), targets.shape[1])


def _layers(values: Array, sizes: Array) -> list[tuple[Array, Array]]:
    """Weights and biases, as views of `values`."""
    blocks = np.split(values, np.cumsum((sizes[:-1] + 1) * sizes[1:])[:-1])
    matrices = [block.reshape(-1, width) for block, (_, width) in zip(blocks, pairwise(sizes), strict=True)]
    return [(matrix[:-1], matrix[-1]) for matrix in matrices]


def _forward(layers: list[tuple[Array, Array]], inputs: Array) -> list[Array]:
    outputs = [inputs]
    for depth, (weights, biases) in enumerate(layers, 1):
        output = outputs[-1] @ weights
        output += biases
        if depth < len(layers):
            np.maximum(output, np.zeros_like(biases), out=output)  # against a plain 0, NumPy takes three times as long
        outputs.append(output)
    return outputs
