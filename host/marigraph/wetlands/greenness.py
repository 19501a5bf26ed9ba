"""The NDVI of each date, and its trend.

Clouds hide different pixels on each date, so a plain mean of the clear ones jumps with the clouds.
Here NDVI is fitted as a pixel's own level plus a date's, and the dates' levels are the series.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from marigraph.trends.noise import SHORT_MEMORY_NOISE
from marigraph.trends.regression import regress
from marigraph.wetlands.bands import Pixels

LEAST_SEEN = 0.1  # share of the pixels that a date must show
FEWEST_MONTHS, FEWEST_YEARS = 8, 3
MONTHS_FOR_SEASONS = 12


@dataclass
class Sums:
    """The normal equations for the dates, with the pixels' levels eliminated. They add up over windows."""

    normal: NDArray[np.float64]
    moments: NDArray[np.float64]
    weights: NDArray[np.float64]  # of each date, in the pixels' own means
    seen: NDArray[np.float64]
    total: float = 0  # of those means
    pixels: int = 0

    @classmethod
    def none(cls, dates: int) -> "Sums":
        return cls(np.zeros((dates, dates)), *np.zeros((3, dates)))

    def add(self, dates: Sequence[int], ndvi: Pixels) -> None:
        """`ndvi` has a row for each of `dates`, with NaN where that date does not show the pixel."""
        for first in range(0, ndvi.shape[1], step := 2**14):
            part = ndvi[:, first : first + step]
            seen, values = (part == part).astype(float), np.nan_to_num(part).astype(float)
            shares = seen / np.maximum(seen.sum(axis=0), 1)
            self.normal[np.ix_(dates, dates)] += np.diag(seen.sum(axis=1)) - shares @ seen.T
            self.moments[dates] += values.sum(axis=1) - shares @ values.sum(axis=0)
            self.weights[dates] += shares.sum(axis=1)
            self.total += float((shares * values).sum())
            self.seen[dates] += seen.sum(axis=1)
        self.pixels += ndvi.shape[1]

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(*(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True)))

    def series(self, days: Sequence[date], sensors: Sequence[str | None]) -> pd.DataFrame:
        levels = np.linalg.lstsq(self.normal, self.moments, rcond=1e-10)[0]
        levels += (self.total - self.weights @ levels) / max(self.weights.sum(), 1)
        columns = {"ndvi": levels, "seen": self.seen / max(self.pixels, 1), "sensor": [each or "" for each in sensors]}
        table = pd.DataFrame(columns, pd.DatetimeIndex(list(days), tz="UTC", name="time"))
        # A date that shares no pixel with another has no level of its own.
        is_linked = (np.diag(self.normal) > 0) | (self.seen == self.pixels)
        return table.iloc[np.flatnonzero((table["seen"] >= LEAST_SEEN) & is_linked)]


class NdviTrend(NamedTuple):
    rate: float  # NDVI a year
    ci95: float
    allows_for: list[str]


def ndvi_trend(series: pd.DataFrame) -> NdviTrend | None:
    """From monthly means with AR(1) errors, as for the sea. None if the dates are too few to carry a trend."""
    times = pd.DatetimeIndex(series.index)
    months = times.year.to_numpy(np.int64) * 12 + times.month.to_numpy(np.int64) - 1
    # Landsat 8 and 9 see the same leaves as greener than 5 and 7 did, which would pass for growth.
    sensors = pd.get_dummies(series["sensor"], dtype=float, drop_first=True).set_axis(months)
    means = series["ndvi"].groupby(months).mean()
    steps = means.index.to_numpy(np.int64)
    if len(steps) < FEWEST_MONTHS or np.ptp(steps) < 12 * FEWEST_YEARS:
        return None
    design: Any = np.column_stack([np.ones(len(steps)), (steps - steps.mean()) / 12])
    terms = {"the sensor": sensors.groupby(level=0).mean().to_numpy()}
    if len(steps) >= MONTHS_FOR_SEASONS:
        terms["the season"] = np.column_stack([np.cos(steps * np.pi / 6), np.sin(steps * np.pi / 6)])
    allowed: list[str] = []
    for name, columns in terms.items():
        for column in columns.T:
            if np.linalg.matrix_rank(wider := np.column_stack([design, column]), tol=1e-6) == wider.shape[1]:
                design, allowed = wider, [*allowed, name]
    fit = regress(steps, design, means.to_numpy(), SHORT_MEMORY_NOISE)
    return NdviTrend(float(fit.solution[1]), fit.ci95(1), list(dict.fromkeys(allowed)))
