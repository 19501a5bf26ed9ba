"""Small networks that learn what the regression leaves: seiches that shift with the tide, and the set-up of wind."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from marigraph.forecast.network import BATCH, Network
from marigraph.forecast.record import HORIZON, Array

SHOWN = [0, 1, 2, 5, 11, 23, 47, 71]  # the leads of the linear forecast that the networks see
LIMIT = 6  # standard deviations: a network must not extrapolate into a storm beyond any that it has met


class Kind(NamedTuple):
    leads: int
    steps: int  # of training, on a long record
    epochs: int  # at most
    decay: float
    early: float  # how much more the first leads count


# The first hours hold fine structure. Later ones hold mostly chance, which long training would learn by heart.
KINDS = (Kind(8, 600, 14, 0.13, 0.5), Kind(HORIZON, 350, 9, 0.12, 0))


@dataclass(frozen=True)
class Committee:
    """For each kind, a network for each fold of the history, which it was not trained on."""

    centre: Array
    gain: Array
    sizes: Array  # of the errors at each lead
    short: Array  # folds by weights
    long: Array

    @classmethod
    def train(cls, inputs: Array, errors: Array, folds: Array) -> Self:
        present = np.count_nonzero(inputs, axis=0) / len(inputs)
        centre = np.where(present > 0.99, inputs.mean(axis=0, dtype=float), 0)  # a missing value must stay at zero
        spread = np.sqrt(((inputs[::5] - centre) ** 2).mean(axis=0) / present.clip(0.1))
        gain = np.where(present > 0.1, 1 / spread.clip(1e-4), 0)
        sizes = errors[::5].std(axis=0).clip(1e-4)
        inputs = _standard(inputs, centre, gain)
        members = []
        for kind in KINDS:
            targets = errors[:, : kind.leads] / sizes[: kind.leads]
            trained = []
            for fold in range(folds.max() + 1):
                rows = np.flatnonzero(folds != fold)
                steps = min(kind.steps, kind.epochs * len(rows) // BATCH)
                trained.append(Network.train(inputs, targets, rows, steps, kind.decay, kind.early, seed=fold).values)
            members.append(np.array(trained))
        return cls(centre, gain, sizes, *members)

    def __call__(self, inputs: Array, fold: int | None = None) -> Array:
        """Kinds by rows by leads: the mean of every member, or the one that did not train on `fold`."""
        inputs = _standard(inputs, self.centre, self.gain)
        said = np.zeros((len(KINDS), len(inputs), HORIZON), np.float32)
        for out, kind, members in zip(said, KINDS, (self.short, self.long), strict=True):
            asked = members if fold is None else members[fold : fold + 1]
            for values in asked:
                out[:, : kind.leads] += Network(values, kind.leads)(inputs) / len(asked)
        return np.asarray(said * self.sizes)


def _standard(inputs: Array, centre: Array, gain: Array) -> Array:
    standard: Array = inputs - centre.astype(np.float32)
    standard *= gain.astype(np.float32)
    return standard.clip(-LIMIT, LIMIT, out=standard)
