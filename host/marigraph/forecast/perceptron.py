"""A multilayer perceptron in NumPy, trained on Huber's loss with the Muon optimiser. It is seeded, so it repeats.

Muon needs far fewer steps than the Adam of scikit-learn, and PyTorch is too large to require of every host.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from marigraph.forecast.hours import Array

_SHARES_OF_LEARNING_RATE = (1, 1, 0.3)  # for each layer
_WARM_UP_SHARE = 0.05  # of the steps; the rate then falls linearly to zero
_MOMENTUM = 0.9
_HUBER_SIGMAS = 1.5
_NEWTON_SCHULZ_STEPS = 3
_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.775, 2.0315)  # Jordan's


class TrainingPlan(NamedTuple):
    """How a network is trained."""

    width: int
    batch_size: int
    learning_rate: float
    steps: int
    weight_decay: float
    lead_exponent: float  # An error counts by its lead to the power of minus this.


@dataclass(frozen=True)
class Perceptron:
    """Two hidden layers of rectified linear units, of which the second is half as wide."""

    parameters: Array  # each layer's weights and then its biases, end to end
    width: int
    output_size: int

    def predict(self, inputs: Array) -> Array:
        """Return rows by outputs, for standardised inputs."""
        layers = _layers(self.parameters, _sizes(inputs.shape[1], self.width, self.output_size))
        return _activations(layers, inputs)[-1]

    @classmethod
    def train(cls, inputs: Array, targets: Array, rows: Array, plan: TrainingPlan) -> Self:
        """Learn standardised float32 `targets` from standardised `inputs`, at the given rows."""
        random = np.random.default_rng(0)
        sizes = _sizes(inputs.shape[1], plan.width, targets.shape[1])
        count = sum((above + 1) * below for above, below in pairwise(sizes))
        parameters, gradient, momentum = np.zeros((3, count), np.float32)
        layers = _layers(parameters, sizes)
        layer_gradients = _layers(gradient, sizes)
        layer_momenta = _layers(momentum, sizes)
        for layer in layers[:-1]:  # The last starts at zero, which leaves the linear forecast as it is.
            layer[:-1] = random.standard_normal(layer[:-1].shape) / np.sqrt(len(layer) - 1)

        epochs = plan.steps * plan.batch_size // len(rows) + 1
        order = np.concatenate([random.permutation(rows) for _ in range(epochs)])
        lead_weights = np.arange(1, targets.shape[1] + 1, dtype=np.float32) ** -plan.lead_exponent
        for step, batch in enumerate(order[: plan.steps * plan.batch_size].reshape(-1, plan.batch_size)):
            *activations, prediction = _activations(layers, inputs.take(batch, axis=0))
            prediction -= targets.take(batch, axis=0)
            loss_gradient = prediction.clip(-_HUBER_SIGMAS, _HUBER_SIGMAS) * lead_weights
            _backpropagate(layers, activations, loss_gradient, layer_gradients)
            # Without this, a dead unit's momentum decays into subnormal numbers, which are very slow.
            gradient += 1e-12
            momentum += (1 - _MOMENTUM) * (gradient - momentum)
            schedule = min((step + 1) / _WARM_UP_SHARE, (plan.steps - step) / (1 - _WARM_UP_SHARE)) / plan.steps
            parameters *= 1 - schedule * plan.learning_rate * plan.weight_decay
            for layer, layer_momentum, share in zip(layers, layer_momenta, _SHARES_OF_LEARNING_RATE, strict=True):
                layer -= schedule * (share * plan.learning_rate) * _orthogonalised(layer_momentum)
        return cls(parameters.copy(), plan.width, targets.shape[1])


def _sizes(input_size: int, width: int, output_size: int) -> Array:
    return np.array([input_size, width, width // 2, output_size])


def _layers(parameters: Array, sizes: Array) -> list[Array]:
    """Return each layer's weights above its row of biases, as a view of `parameters`."""
    blocks = np.split(parameters, np.cumsum((sizes[:-1] + 1) * sizes[1:])[:-1])
    return [block.reshape(-1, width) for block, width in zip(blocks, sizes[1:], strict=True)]


def _activations(layers: list[Array], inputs: Array) -> list[Array]:
    """Return the inputs, and then each layer's outputs."""
    activations = [inputs]
    for layer in layers:
        outputs = activations[-1] @ layer[:-1]
        outputs += layer[-1]
        if layer is not layers[-1]:
            # Against a plain 0, NumPy takes three times as long.
            np.maximum(outputs, np.zeros_like(layer[-1]), out=outputs)
        activations.append(outputs)
    return activations


def _backpropagate(layers: list[Array], activations: list[Array], gradient: Array, results: list[Array]) -> None:
    """Write each layer's gradient into `results`, from the `gradient` of the loss at the outputs."""
    ones = np.ones(len(gradient), np.float32)
    for depth in reversed(range(len(layers))):
        np.matmul(activations[depth].T, gradient, out=results[depth][:-1])
        np.matmul(ones, gradient, out=results[depth][-1])
        if depth:
            gradient = gradient @ layers[depth][:-1].T
            gradient *= activations[depth] > 0


def _orthogonalised(matrix: Array) -> Array:
    """Bring the singular values near 1, so that a step is as long in a faint direction as in a strong one."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    linear, cubic, quintic = _NEWTON_SCHULZ_COEFFICIENTS
    matrix = matrix / float(np.linalg.norm(matrix))
    for _ in range(_NEWTON_SCHULZ_STEPS):
        square = matrix @ matrix.T.copy()  # The copy avoids BLAS's symmetric product, which is slower at this size.
        polynomial = square @ square
        polynomial *= quintic
        square *= cubic
        polynomial += square
        polynomial.ravel()[:: len(polynomial) + 1] += linear
        matrix = polynomial @ matrix
    return matrix
