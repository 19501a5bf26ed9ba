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
    gram: Array  # leads by corrections by corrections, for an average hour
    moments: Array
    hours: float

    @classmethod
    def of(cls, corrections: Array, errors: Array, hours: float) -> Self:
        """`corrections` is parts by rows by leads; `errors` is what they should have added up to."""
        by_lead = np.ascontiguousarray(corrections.transpose(2, 0, 1))
        gram, moments = by_lead @ by_lead.transpose(0, 2, 1), by_lead @ errors.T[:, :, None]
        return cls(gram.astype(float) / len(errors), moments.astype(float) / len(errors), hours)

    def __add__(self, newer: Self) -> Self:
        share = newer.hours / (self.hours + newer.hours)
        gram, moments = (
            self.gram + share * (newer.gram - self.gram),
            self.moments + share * (newer.moments - self.moments),
        )
        return type(self)(gram, moments, min(self.hours + newer.hours, MEMORY))

    @cached_property
    def weights(self) -> Array:
        """Parts by leads."""
        doubt = (self.gram * (DOUBT / self.hours)[:, None, None] + 1e-14) * np.eye(self.gram.shape[1])
        return np.asarray(np.linalg.solve(self.gram + doubt, self.moments)[:, :, 0].T.clip(0, 1.3))

    def __call__(self, corrections: Array) -> Array:
        return np.asarray(np.einsum("prl,pl->rl", corrections, self.weights))
