"""Ridge regression for every lead at once, kept as sums so that new hours can be added."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from marigraph.forecast.features import INSTRUMENTS, Features
from marigraph.forecast.record import HORIZON, LEADS, Array

# Hours of evidence that a weight of zero is worth. Errors at long leads come in runs, so their hours prove less.
PENALTIES = 100.0 + 25 * LEADS


@dataclass(frozen=True)
class Ridge:
    gram: Array
    moments: Array
    hours: Array  # in which each feature had a value
    _solved: dict[bytes, Array] = field(default_factory=dict, init=False, repr=False, compare=False)

    @classmethod
    def of(cls, inputs: Array, targets: Array) -> Self:
        return cls(
            (inputs.T @ inputs).astype(float), (inputs.T @ targets).astype(float), np.count_nonzero(inputs, axis=0)
        )

    def __add__(self, other: Self) -> Self:
        return type(self)(self.gram + other.gram, self.moments + other.moments, self.hours + other.hours)

    def __call__(self, features: Features, groups: Array) -> Array:
        """Predict from some `groups` of features. An instrument that has stopped is solved for as if never there."""
        predicted = np.empty((len(features.linear), HORIZON), np.float32)
        patterns = features.working @ (1 << np.arange(len(INSTRUMENTS)))
        for pattern in np.unique(patterns):
            rows = patterns == pattern
            stopped = np.array(INSTRUMENTS)[~features.working[rows.argmax()]]
            used = np.isin(features.groups, np.setdiff1d(groups, stopped))
            predicted[rows] = features.linear[rows] @ self.weights(used)
        return predicted

    def weights(self, used: Array) -> Array:
        used = used & (self.hours > 0) & (np.diag(self.gram) > 1e-12)
        if used.tobytes() not in self._solved:
            sizes = np.sqrt(np.diag(self.gram)[used] / self.hours[used])[:, None]
            strengths, directions = np.linalg.eigh(self.gram[used][:, used] / sizes / sizes.T)
            directions /= sizes
            weights = np.zeros(self.moments.shape, np.float32)
            weights[used] = directions @ (
                directions.T @ self.moments[used] / np.add.outer(strengths.clip(0), PENALTIES)
            )
            self._solved[used.tobytes()] = weights
        return self._solved[used.tobytes()]
