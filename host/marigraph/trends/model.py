"""The linear model of mean sea level: a line, the seasons, the nodal tide, and any steps."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from marigraph.trends.arrays import Floats, Integers, Mask, decimal_years
from marigraph.trends.noise import SEA_LEVEL_NOISE
from marigraph.trends.regression import Regression, WhitenedSeries

MONTHS_PER_YEAR = 12
NODAL_PERIOD_YEARS = 18.613
# In theory the nodal tide of mean sea level is about 6 mm at the equator and 12 mm at the poles. This prior lets a long
# record show its own, and keeps a short record from taking El Niño or its own rise for that tide.
NODAL_PRIOR_SIGMA_M = 0.007
NODAL_TERMS = 2
LEVEL_COLUMN = 0
RATE_COLUMN = 1


@dataclass(frozen=True)
class MeanLevelModel:
    """Monthly or annual means, and the terms that are fitted to them.

    The coefficients are in this order: level, rate, seasons, steps, nodal tide, and last any acceleration.
    """

    levels: "pd.Series[float]"  # In metres, by time.
    is_annual: bool
    step_times: tuple[pd.Timestamp, ...] = ()

    @cached_property
    def times(self) -> pd.DatetimeIndex:
        """The middle of each mean."""
        return pd.DatetimeIndex(self.levels.index)

    @cached_property
    def years(self) -> Floats:
        """The middle of each mean, in decimal years."""
        return decimal_years(self.times)

    @property
    def origin_year(self) -> float:
        """The time at which the first coefficient gives the level."""
        return float(self.years.mean())

    @property
    def measured_years(self) -> float:
        """The length of the record without its gaps."""
        return len(self.levels) / (1 if self.is_annual else MONTHS_PER_YEAR)

    @cached_property
    def row_numbers(self) -> Integers:
        """A count of months or years, which shows the gaps."""
        calendar_years = self.times.year.to_numpy(np.int64)
        if self.is_annual:
            return calendar_years
        return calendar_years * MONTHS_PER_YEAR + self.times.month.to_numpy(np.int64)

    @cached_property
    def months(self) -> Integers:
        """The calendar months that were ever measured. Annual means have none."""
        return np.empty(0, np.int64) if self.is_annual else np.unique(self.times.month.to_numpy(np.int64))

    @cached_property
    def season_columns(self) -> Floats:
        """Each month has its own level. They sum to zero, so the last month needs no column."""
        is_month = (self.times.month.to_numpy()[:, None] == self.months).astype(float)
        return np.asarray(is_month[:, :-1] - is_month[:, -1:])

    @cached_property
    def step_columns(self) -> Floats:
        """Each is −1 before its step, so that the line describes the latest datum."""
        columns = [-1.0 * (self.times < time) for time in self.step_times]
        return np.array(columns).reshape(len(columns), len(self.times)).T

    @cached_property
    def design(self) -> Floats:
        """The columns of the line, the seasons and the steps."""
        line = [np.ones(len(self.years)), self.years - self.origin_year]
        return np.column_stack([*line, self.season_columns, self.step_columns])

    def with_steps(self, times: list[pd.Timestamp], kept: Mask) -> Self:
        """Return a model with more steps, and with only the `kept` means."""
        return replace(self, levels=self.levels[kept], step_times=tuple(sorted([*self.step_times, *times])))

    def fit(self, *, with_acceleration: bool = False) -> Regression:
        """Fit every term, in noise that may have a long memory."""
        prior_sigmas = [np.inf] * self.design.shape[1] + [NODAL_PRIOR_SIGMA_M] * NODAL_TERMS
        if with_acceleration:
            prior_sigmas.append(np.inf)
        return self._whitened.fit(np.array(prior_sigmas))

    def fit_as_noaa_does(self) -> Regression:
        """Fit without the nodal tide, in AR(1) noise."""
        return self._whitened.fit(np.full(self.design.shape[1], np.inf), ar1_only=True)

    def split(self, fit: Regression) -> tuple[Floats, Floats, Floats]:
        """Return the coefficients of the seasons, of the steps and of the nodal tide, in metres."""
        sizes = [2, self.season_columns.shape[1], len(self.step_times), NODAL_TERMS]
        _, seasons, steps, nodal, _ = np.split(fit.solution, np.cumsum(sizes))
        return seasons, steps, nodal

    @cached_property
    def _whitened(self) -> WhitenedSeries:
        phases = 2 * np.pi * self.years / NODAL_PERIOD_YEARS
        acceleration = (self.years - self.origin_year) ** 2 / 2
        design = np.column_stack([self.design, np.cos(phases), np.sin(phases), acceleration])
        return WhitenedSeries(self.row_numbers, design, np.asarray(self.levels, np.float64), SEA_LEVEL_NOISE)
