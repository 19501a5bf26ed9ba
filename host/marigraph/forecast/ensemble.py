"""Small networks that learn what the regression leaves: seiches that shift with the tide, and the set-up of wind."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from marigraph.forecast.hours import HORIZON, Array
from marigraph.forecast.network import BATCH_SIZE, Network, TrainingPlan
from marigraph.forecast.windows import subsample

_INPUT_LIMIT_SIGMAS = 6  # A network must not extrapolate into a storm beyond any that it has met.
_SAMPLE_ROWS = 20_000  # for the inputs' means and spreads
_LEAST_PRESENT_SHARE = 0.1
_LEAST_SIGMA = 1e-4
_PREDICTED_AT_ONCE = 2048

# A member is trained for so many epochs. Beyond a long history's usual length more steps were not found to help.
_EPOCHS = 7
_LEAST_STEPS = 350
_MOST_STEPS = 1500


class _Head(NamedTuple):
    """One of the two networks of a member."""

    lead_count: int
    share_of_steps: float
    weight_decay: float
    lead_exponent: float


# The first hours hold fine structure. Later ones hold mostly chance, which long training would learn by heart.
_HEADS = (_Head(8, 0.63, 0.13, 0.5), _Head(HORIZON, 0.37, 0.12, 0))
HEAD_COUNT = len(_HEADS)


@dataclass(frozen=True)
class Ensemble:
    """Members that each have a network for the first hours, and one for all leads."""

    input_means: Array
    input_gains: Array
    error_sigmas: Array  # by lead
    short_parameters: Array  # members by parameters
    long_parameters: Array

    @classmethod
    def train(cls, inputs: Array, errors: Array, held_out: list[Array]) -> Self:
        """Train one member for each mask of rows that it must not see. `inputs` is overwritten, to save memory."""
        rows = subsample(len(inputs), _SAMPLE_ROWS)
        sample = inputs[rows]
        present_share = np.mean(sample != 0, axis=0)
        # A missing value is 0, and must stay so.
        means = np.where(present_share > 0.99, sample.mean(axis=0, dtype=float), 0)
        variances = ((sample - means) ** 2).mean(axis=0) / present_share.clip(_LEAST_PRESENT_SHARE)
        gains = np.where(present_share > _LEAST_PRESENT_SHARE, 1 / np.sqrt(variances).clip(_LEAST_SIGMA), 0)
        error_sigmas = errors[rows].std(axis=0).clip(_LEAST_SIGMA)
        inputs = _standardised(inputs, means, gains)

        parameters = []
        for head in _HEADS:
            targets = errors[:, : head.lead_count] / error_sigmas[: head.lead_count]
            members = []
            for seed, is_held_out in enumerate(held_out):
                rows = np.flatnonzero(~is_held_out)
                steps = np.clip(_EPOCHS * len(rows) // BATCH_SIZE, _LEAST_STEPS, _MOST_STEPS)
                plan = TrainingPlan(int(head.share_of_steps * steps), head.weight_decay, head.lead_exponent, seed)
                members.append(Network.train(inputs, targets, rows, plan).parameters)
            parameters.append(np.array(members))
        return cls(means, gains, error_sigmas, *parameters)

    def predict(self, inputs: Array, member: int | None = None) -> Array:
        """Return heads by rows by leads: the mean of all members, or one member's. `inputs` is overwritten."""
        inputs = _standardised(inputs, self.input_means, self.input_gains)
        members = slice(None) if member is None else slice(member, member + 1)
        predictions = np.zeros((HEAD_COUNT, len(inputs), HORIZON), np.float32)
        by_head = (self.short_parameters[members], self.long_parameters[members])
        for total, head, all_parameters in zip(predictions, _HEADS, by_head, strict=True):
            for parameters in all_parameters:
                network = Network(parameters, head.lead_count)
                for first in range(0, len(inputs), _PREDICTED_AT_ONCE):
                    rows = slice(first, first + _PREDICTED_AT_ONCE)
                    total[rows, : head.lead_count] += network.predict(inputs[rows])
            total *= self.error_sigmas / len(all_parameters)
        return predictions


def _standardised(inputs: Array, means: Array, gains: Array) -> Array:
    inputs -= means.astype(np.float32)
    inputs *= gains.astype(np.float32)
    return inputs.clip(-_INPUT_LIMIT_SIGMAS, _INPUT_LIMIT_SIGMAS, out=inputs)
