"""Ridge regression for every lead at once, kept as sums so that new hours can be added."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from marigraph.forecast.features import Features
from marigraph.forecast.hours import LEADS, Array

# Hours of evidence that a weight is zero. Errors at long leads come in runs, so their hours prove less.
_PENALTIES_H = 100.0 + 25 * LEADS
# The weights change smoothly with the penalty, so they are solved for a few penalties and interpolated.
_SOLVED_PENALTIES_H = np.geomspace(_PENALTIES_H[0], _PENALTIES_H[-1], 4)
_INTERPOLATION = np.array(
    [np.interp(np.log(_PENALTIES_H), np.log(_SOLVED_PENALTIES_H), unit) for unit in np.eye(len(_SOLVED_PENALTIES_H))]
)


@dataclass(frozen=True)
class Ridge:
    """The sufficient statistics of a regression of all leads on the same features."""

    gram: Array
    moments: Array  # features by leads
    hours: Array  # in which each feature had a value
    _weights_by_mask: dict[bytes, Array] = field(default_factory=dict, init=False, repr=False, compare=False)

    @classmethod
    def from_examples(cls, inputs: Array, targets: Array) -> Self:
        """`inputs` is features by rows, and `targets` is rows by leads."""
        hours = np.full(len(inputs), inputs.shape[1])
        is_zero = inputs == 0
        has_zeros = is_zero.any(axis=1)
        hours[has_zeros] -= is_zero[has_zeros].sum(axis=1)
        return cls(inputs @ inputs.T, inputs @ targets, hours)

    def __add__(self, other: Self) -> Self:
        gram = np.add(self.gram, other.gram, dtype=float)
        return type(self)(gram, np.add(self.moments, other.moments, dtype=float), self.hours + other.hours)

    def subset(self, used: Array) -> Self:
        """Return the regression on the features of a mask."""
        return type(self)(self.gram[used][:, used], self.moments[used], self.hours[used])

    def predict(self, features: Features, group_of_feature: Array) -> Array:
        """Return rows by leads. Where an instrument has stopped, it is solved as if that had never been there."""
        predictions = np.empty((len(features.missing_groups), len(LEADS)), np.float32)
        for missing_groups in np.unique(features.missing_groups):
            is_alike = features.missing_groups == missing_groups
            rows = slice(None) if is_alike.all() else is_alike
            used = (1 << group_of_feature) & missing_groups == 0
            predictions[rows] = features.regression[:, rows].T @ self._weights(used)
        return predictions

    def _weights(self, used: Array) -> Array:
        used = used & (self.hours > 0) & (np.diag(self.gram) > 1e-12)
        key = used.tobytes()
        if key not in self._weights_by_mask:
            self._weights_by_mask[key] = np.zeros(self.moments.shape, np.float32)
            if used.any():
                self._weights_by_mask[key][used] = (self if used.all() else self.subset(used))._solve()
        return self._weights_by_mask[key]

    def _solve(self) -> Array:
        from scipy.linalg import cho_factor, cho_solve

        mean_squares = np.diag(self.gram) / self.hours
        weights = np.zeros(self.moments.shape)
        for penalty_h, shares in zip(_SOLVED_PENALTIES_H, _INTERPOLATION, strict=True):
            matrix = self.gram.astype(float)
            np.fill_diagonal(matrix, matrix.diagonal() + penalty_h * mean_squares)
            factor = cho_factor(matrix.T, lower=True, overwrite_a=True, check_finite=False)
            leads = shares > 0
            weights[:, leads] += shares[leads] * cho_solve(factor, self.moments[:, leads], check_finite=False)
        return weights
