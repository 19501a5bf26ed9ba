"""The hourly part of the filter: the slow terms, and the coefficients as they are learned."""

import numpy as np

from marigraph_core.cleaning.samples import Floats
from marigraph_core.cleaning.weather import stages
from marigraph_core.cleaning.weather.history import History
from marigraph_core.cleaning.weather.terms import (
    DAY,
    LEVEL,
    MEMORY,
    PRESSURE_NOW,
    PRIOR,
    SLOW,
    SOURCE,
    STAGES,
    TEMPERATURE_NOW,
    TERMS,
    YEAR,
)

HOLD, FADE = 6, 3 * DAY  # a missing input is held for so many hours, and then fades out over so many
LONGEST_WAIT = 45  # days between fits
_GROWTH = np.exp(np.arange(1, LONGEST_WAIT * DAY + 1)[:, None] / MEMORY[SLOW])
_BY_STAGE = np.array(STAGES, dtype=float).T


def presence(hours_unseen: Floats) -> Floats:
    """The weight of an input that was last seen so long ago."""
    return np.minimum(np.maximum((HOLD + FADE - hours_unseen) / FADE, 0), 1)


class Model:
    """Turns each hour's means into a recipe for the next hour's correction.

    A recipe is the factors on pressure and temperature, then the sum of the other terms of each stage.
    """

    def __init__(self, interval: float) -> None:
        self.history = History(interval)
        self.schedule = np.zeros(3)  # the hours of the last fit, of the next, and of the first weather
        self.sums = np.zeros((2, SLOW.sum()))  # of the slow terms' values and weights
        self.seen = np.full(TERMS, -1e9)  # the last hour with each term's input
        self.normals = np.zeros((2, TERMS))  # each term's sum and count over its first year
        self.fits = np.array([[PRIOR, np.zeros(TERMS)]] * 2)  # coefficients and offsets, before and after the last fit

    def begin(self, hour: int) -> Floats:
        self.schedule[:] = hour, (hour // DAY + 1) * DAY, hour
        return np.array([PRIOR[PRESSURE_NOW], 0, 0, 0, 0])

    def advance(self, hour: int, means: Floats) -> Floats:
        """Take the means of consecutive hours from `hour` on, and return the recipe that follows each."""
        recipes = []
        while len(means):
            count = int(self.schedule[1]) - hour
            recipes.append(self._step(hour, means[:count]))
            hour, means = hour + len(recipes[-1]), means[count:]
            if hour == self.schedule[1]:
                self._refit(hour)
        return np.concatenate(recipes)

    def _step(self, first: int, means: Floats) -> Floats:
        hours = np.arange(first, first + len(means), dtype=float)[:, None]
        terms = means[:, SOURCE]
        known = np.isfinite(terms)
        terms[~known] = 0

        # Exponential means of the hours that have a value, without a loop.
        growth = _GROWTH[: len(means)]
        sums = (self.sums[:, None] + np.cumsum(np.array([terms[:, SLOW], known[:, SLOW]]) * growth, axis=1)) / growth
        self.sums = sums[:, -1]
        terms[:, SLOW] = sums[0] / np.maximum(sums[1], 1e-100)
        seen = np.maximum.accumulate(np.where(known, hours, self.seen))
        self.seen = seen[-1]

        # A normal is fixed after a year: one that wandered would pass for a change in sea level.
        counted = known & ((self.normals[1] + known.cumsum(axis=0) < YEAR / 2) | (hours - self.schedule[2] < YEAR))
        self.normals += (terms * counted).sum(axis=0), counted.sum(axis=0)
        self.history.add(first, np.column_stack([np.where(known, terms, np.nan), means[:, LEVEL]]))

        faded = np.minimum((hours + 1 - self.schedule[0]) / DAY, 1)
        coefficients, offsets = self.fits[0][:, None] + faded * (self.fits[1] - self.fits[0])[:, None]
        parts = np.where(SLOW, (coefficients * terms + offsets) * presence(hours - seen), offsets)
        return np.column_stack([coefficients[:, [PRESSURE_NOW, TEMPERATURE_NOW]], parts @ _BY_STAGE])

    def _refit(self, hour: int) -> None:
        normal = self.normals[0] / np.maximum(self.normals[1], 1)
        rows = self.history.rows if self.normals[1].any() else self.history.rows[:0]
        coefficients = stages.fit(rows, normal, self.history.temperature_error)
        # The inverse barometer is about standard pressure, by convention; what is learned is about the site's normal.
        self.fits = np.array([self.fits[1], [coefficients, (PRIOR - coefficients) * normal]])
        days = min(1 + (hour - self.schedule[2]) // DAY // 12, LONGEST_WAIT)  # the more is known, the less a day adds
        if not self.normals[1].any():
            days, self.schedule[2] = 15, hour
        self.schedule[:2] = hour, hour + days * DAY
