"""How much of each correction to believe at each lead, judged on forecasts that it had not learned from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from marigraph.forecast.record import LEADS, YEAR, Array

MEMORY = 3 * YEAR  # hours of evidence, after which the oldest fade
DOUBT = 50.0 + 10 * LEADS  # hours of evidence that a correction is worthless


@dataclass(frozen=True)
class Blend:
    products: Array  # for each lead, the mean product of each pair of corrections; the last stands for the errors
    hours: float

    @classmethod
    def of(cls, corrections: Array, errors: Array, hours: float) -> Self:
        """`corrections` is parts by rows by leads; `errors` is what they should have added up to."""
        by_lead = np.stack([part.T for part in (*corrections, errors)], axis=1, dtype=np.float32)
        return cls((by_lead @ by_lead.transpose(0, 2, 1)).astype(float) / len(errors), hours)

    def __add__(self, newer: Self) -> Self:
        hours = self.hours + newer.hours
        return type(self)(self.products + (newer.products - self.products) * newer.hours / hours, min(hours, MEMORY))

    def __call__(self, corrections: Array) -> Array:
        return np.asarray(np.einsum("prl,lp->rl", corrections, self.weights))

    @cached_property
    def weights(self) -> Array:
        """Leads by parts."""
        gram = self.products[:, :-1, :-1]
        doubt = (gram * (DOUBT / self.hours)[:, None, None] + 1e-14) * np.eye(gram.shape[1])
        return np.asarray(np.linalg.solve(gram + doubt, self.products[:, :-1, -1:])[:, :, 0].clip(0, 1.3))

    def gain(self, parts: int) -> float:
        """The share of the squared error that the first so many parts remove. Early leads count for most."""
        signs = np.column_stack([self.weights * (np.arange(self.weights.shape[1]) < parts), -np.ones(len(LEADS))])
        left = np.einsum("li,lij,lj->l", signs, self.products, signs)
        return float(np.average(1 - (left + 1e-12) / (self.products[:, -1, -1] + 1e-12), weights=1 / LEADS))
