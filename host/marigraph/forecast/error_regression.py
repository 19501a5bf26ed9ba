"""A ridge regression of a forecast's errors on further inputs, which does without whichever inputs are missing."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from marigraph.forecast.hours import Array
from marigraph.forecast.windows import zero_filled

_PENALTY_H = 300.0  # hours of evidence that the prior weights are worth
_LEAST_KNOWN_SHARE = 0.8  # of an example's leads


@dataclass(frozen=True)
class ErrorRegression:
    """The sums of standardised inputs and errors. A part of these sums is the regression on a part of the inputs."""

    gram: Array
    moments: Array  # inputs by leads
    squared_errors: Array  # by lead
    hours: float

    @classmethod
    def from_examples(cls, inputs: Array, errors: Array, hours_per_example: float = 1) -> Self:
        """Sum the rows that `is_complete` accepts. Both arrays have a row for each example."""
        errors = zero_filled(errors).astype(inputs.dtype)
        sums = (inputs.T @ inputs, inputs.T @ errors, np.einsum("rl,rl->l", errors, errors))
        gram, moments, squared_errors = (hours_per_example * part.astype(float) for part in sums)
        return cls(gram, moments, squared_errors, hours_per_example * len(inputs))

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.gram + other.gram,
            self.moments + other.moments,
            self.squared_errors + other.squared_errors,
            self.hours + other.hours,
        )

    def subset(self, used: Array) -> Self:
        """Return the regression on the inputs of a mask."""
        return type(self)(self.gram[used][:, used], self.moments[used], self.squared_errors, self.hours)

    def weights(self, prior_weights: Array | float = 0) -> Array:
        """Return inputs by leads."""
        penalised = self.gram + _PENALTY_H * np.eye(len(self.gram))
        return np.linalg.solve(penalised, self.moments + _PENALTY_H * prior_weights)

    def explained_share(self, weights: Array) -> Array:
        """Return the share of these squared errors that some weights remove, by lead."""
        removed = (weights * (2 * self.moments - self.gram @ weights)).sum(axis=0)
        return np.asarray(removed / self.squared_errors.clip(1e-12))


def is_complete(inputs: Array, errors: Array) -> Array:
    """Mark the examples that have every input and most of their errors."""
    return np.asarray(np.isfinite(inputs).all(axis=1) & (np.isfinite(errors).mean(axis=1) > _LEAST_KNOWN_SHARE))


def by_pattern(known: Array) -> Iterator[tuple[Array, Array]]:
    """Yield each distinct row of a mask, with the rows that are like it."""
    packed = np.ascontiguousarray(np.packbits(known, axis=1))
    _, pattern_of_row = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_inverse=True)
    order = np.argsort(pattern_of_row, kind="stable")
    for rows in np.split(order, 1 + np.flatnonzero(np.diff(pattern_of_row[order]))):
        yield known[rows[0]], rows
