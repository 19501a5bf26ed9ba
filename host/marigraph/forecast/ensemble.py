"""Small networks that learn what the regression leaves: seiches that shift with the tide, and the set-up of wind."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from marigraph.forecast.hours import HORIZON, Array
from marigraph.forecast.perceptron import Perceptron, TrainingPlan
from marigraph.forecast.windows import subsample
from marigraph_core.units import HOURS_PER_YEAR

_INPUT_LIMIT_SIGMAS = 6  # A network must not extrapolate into a storm beyond any that it has met.
_SAMPLE_ROWS = 20_000  # for the inputs' means and spreads
_LEAST_PRESENT_SHARE = 0.1
_LEAST_SIGMA = 1e-4
_PREDICTED_AT_ONCE = 2048


class _Size(NamedTuple):
    """A size of network, with the training that suits it."""

    width: int
    batch_size: int
    learning_rate: float
    epochs: int
    most_steps: int  # for the pair


# A decade cannot teach a wide network much more than a narrow one, which learns in less time.
_NARROW = _Size(64, 512, 0.1, 10, 1000)
_WIDE = _Size(128, 1024, 0.05, 7, 1500)
_HOURS_FOR_WIDE = 12 * HOURS_PER_YEAR


class _Head(NamedTuple):
    """One of the two networks of a pair."""

    lead_count: int
    share_of_steps: float
    weight_decay: float
    lead_exponent: float


# The first hours hold fine structure. Later ones hold mostly chance, which long training would learn by heart.
_HEADS = (_Head(8, 0.63, 0.13, 0.5), _Head(HORIZON, 0.37, 0.12, 0))
HEAD_COUNT = len(_HEADS)


@dataclass(frozen=True)
class Ensemble:
    """A network for the first hours and one for all leads. Release 0.1.0 saved several such pairs, to be averaged."""

    input_means: Array
    input_gains: Array
    error_sigmas: Array  # by lead
    short_parameters: Array  # pairs by parameters
    long_parameters: Array
    width: int = _WIDE.width

    @classmethod
    def train(cls, inputs: Array, errors: Array, training_rows: Array) -> Self:
        """Learn from some of the rows. `inputs` is overwritten, to save memory."""
        rows = subsample(len(inputs), _SAMPLE_ROWS)
        sample = inputs[rows]
        present_share = np.mean(sample != 0, axis=0)
        # A missing value is 0, and must stay so.
        means = np.where(present_share > 0.99, sample.mean(axis=0, dtype=float), 0)
        variances = ((sample - means) ** 2).mean(axis=0) / present_share.clip(_LEAST_PRESENT_SHARE)
        gains = np.where(present_share > _LEAST_PRESENT_SHARE, 1 / np.sqrt(variances).clip(_LEAST_SIGMA), 0)
        error_sigmas = errors[rows].std(axis=0).clip(_LEAST_SIGMA)
        inputs = _standardised(inputs, means, gains)

        size = _WIDE if len(training_rows) >= _HOURS_FOR_WIDE else _NARROW
        steps = min(size.epochs * len(training_rows) // size.batch_size, size.most_steps)
        parameters = []
        for head in _HEADS:
            targets = errors[:, : head.lead_count] / error_sigmas[: head.lead_count]
            own_steps = int(head.share_of_steps * steps)
            plan = TrainingPlan(
                size.width, size.batch_size, size.learning_rate, own_steps, head.weight_decay, head.lead_exponent
            )
            parameters.append(Perceptron.train(inputs, targets, training_rows, plan).parameters[None])
        return cls(means, gains, error_sigmas, parameters[0], parameters[1], size.width)

    def predict(self, inputs: Array) -> Array:
        """Return heads by rows by leads. `inputs` is overwritten."""
        inputs = _standardised(inputs, self.input_means, self.input_gains)
        predictions = np.zeros((HEAD_COUNT, len(inputs), HORIZON), np.float32)
        by_head = (self.short_parameters, self.long_parameters)
        for total, head, all_parameters in zip(predictions, _HEADS, by_head, strict=True):
            for parameters in all_parameters:
                network = Perceptron(parameters, self.width, head.lead_count)
                for first in range(0, len(inputs), _PREDICTED_AT_ONCE):
                    rows = slice(first, first + _PREDICTED_AT_ONCE)
                    total[rows, : head.lead_count] += network.predict(inputs[rows])
            total *= self.error_sigmas / len(all_parameters)
        return predictions


def _standardised(inputs: Array, means: Array, gains: Array) -> Array:
    inputs -= means.astype(np.float32)
    inputs *= gains.astype(np.float32)
    return inputs.clip(-_INPUT_LIMIT_SIGMAS, _INPUT_LIMIT_SIGMAS, out=inputs)
