"""Stacking: the weight of each correction at each lead, judged on forecasts that it had not learned from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from marigraph.forecast.hours import HORIZON, LEADS, Array
from marigraph_core.units import HOURS_PER_YEAR

_MEMORY_H = 3 * HOURS_PER_YEAR  # of evidence, after which the oldest fades
_RIDGE_PENALTY_H = 50.0 + 10 * LEADS  # hours of evidence that a correction is worthless
_MOST_WEIGHT = 1.3


@dataclass(frozen=True)
class Blend:
    """The sums from which the weights are solved, so that new hours can be added."""

    products: Array  # for each lead, the mean product of each pair of corrections; the last one is the errors
    hours: float

    @classmethod
    def from_forecasts(cls, corrections: Array, errors: Array, hours: float) -> Self:
        """`corrections` is parts by rows by leads. `errors` is what they should have added up to."""
        by_lead = np.stack([part.T for part in (*corrections, errors)], axis=1, dtype=np.float32)
        return cls((by_lead @ by_lead.transpose(0, 2, 1)).astype(float) / len(errors), hours)

    def __add__(self, newer: Self) -> Self:
        hours = self.hours + newer.hours
        products = self.products + (newer.products - self.products) * newer.hours / hours
        return type(self)(products, min(hours, _MEMORY_H))

    def combine(self, corrections: Array) -> Array:
        """Return the weighted sum of the corrections, as rows by leads."""
        return np.asarray(np.einsum("prl,pl->rl", corrections, self.weights.T.astype(np.float32, order="C")))

    @cached_property
    def weights(self) -> Array:
        """Leads by parts."""
        gram = self.products[:, :-1, :-1]
        penalty = (gram * (_RIDGE_PENALTY_H / self.hours)[:, None, None] + 1e-14) * np.eye(gram.shape[1])
        weights = np.linalg.solve(gram + penalty, self.products[:, :-1, -1:])[:, :, 0]
        return np.asarray(weights.clip(0, _MOST_WEIGHT))

    def remaining_variance(self, part_count: int) -> Array:
        """Return the share of the squared error at each lead that the first so many parts leave."""
        is_used = np.arange(self.weights.shape[1]) < part_count
        coefficients = np.column_stack([self.weights * is_used, -np.ones(HORIZON)])
        remaining = np.einsum("li,lij,lj->l", coefficients, self.products, coefficients)
        return np.asarray((remaining + 1e-12) / (self.products[:, -1, -1] + 1e-12))

    def gain(self, part_count: int) -> float:
        """Return the share of the squared error that the first so many parts remove. Early leads count most."""
        return float(np.average(1 - self.remaining_variance(part_count), weights=1 / LEADS))
