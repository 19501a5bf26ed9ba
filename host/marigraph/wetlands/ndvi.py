"""The NDVI of each date, and its trend.

Clouds hide different pixels on each date, so a plain mean of the clear pixels would change with the clouds. Instead,
NDVI is fitted as a pixel effect plus a date effect (two-way fixed effects). The date effects are the series.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from marigraph.wetlands.bands import Pixels

MIN_SHARE_SEEN = 0.1  # A date is used if it shows this share of the pixels.
MIN_TREND_MONTHS = 8
MIN_TREND_YEARS = 3
MIN_MONTHS_FOR_SEASONS = 12
CHUNK_PIXELS = 2**14


@dataclass
class NdviEquations:
    """The normal equations of the date effects, with the pixel effects eliminated. Those of windows can be added."""

    matrix: NDArray[np.float64]
    right_side: NDArray[np.float64]
    weights: NDArray[np.float64]  # of each date, in the pixels' means
    pixels_seen: NDArray[np.float64]  # by date
    sum_of_means: float = 0
    pixels: int = 0

    @classmethod
    def empty(cls, dates: int) -> "NdviEquations":
        """Return the equations of no pixels."""
        return cls(np.zeros((dates, dates)), np.zeros(dates), np.zeros(dates), np.zeros(dates))

    def add(self, dates: Sequence[int], ndvi: Pixels) -> None:
        """Add pixels. `ndvi` has a row for each of `dates`, with NaN where that date does not show the pixel."""
        for first in range(0, ndvi.shape[1], CHUNK_PIXELS):
            chunk = ndvi[:, first : first + CHUNK_PIXELS]
            seen = (~np.isnan(chunk)).astype(float)
            values = np.nan_to_num(chunk).astype(float)
            shares = seen / np.maximum(seen.sum(axis=0), 1)
            self.matrix[np.ix_(dates, dates)] += np.diag(seen.sum(axis=1)) - shares @ seen.T
            self.right_side[dates] += values.sum(axis=1) - shares @ values.sum(axis=0)
            self.weights[dates] += shares.sum(axis=1)
            self.sum_of_means += float((shares * values).sum())
            self.pixels_seen[dates] += seen.sum(axis=1)
        self.pixels += ndvi.shape[1]

    def __add__(self, other: "NdviEquations") -> "NdviEquations":
        return NdviEquations(**{name: value + getattr(other, name) for name, value in vars(self).items()})

    def series(self, days: Sequence[date], sensors: Sequence[str | None]) -> pd.DataFrame:
        """Solve the equations. Return each date's `ndvi`, the share of pixels `seen`, and the `sensor`."""
        effects = np.linalg.lstsq(self.matrix, self.right_side, rcond=1e-10)[0]
        effects += (self.sum_of_means - self.weights @ effects) / max(self.weights.sum(), 1)
        columns = {
            "ndvi": effects,
            "seen": self.pixels_seen / max(self.pixels, 1),
            "sensor": [sensor or "" for sensor in sensors],
        }
        table = pd.DataFrame(columns, pd.DatetimeIndex(list(days), tz="UTC", name="time"))
        # The effect of a date that shares no pixel with another date cannot be estimated.
        is_linked = (np.diag(self.matrix) > 0) | (self.pixels_seen == self.pixels)
        return table.iloc[np.flatnonzero((table["seen"] >= MIN_SHARE_SEEN) & is_linked)]


class NdviTrend(NamedTuple):
    """A linear trend, with its 95% confidence interval."""

    rate: float  # NDVI a year
    ci95: float
    allows_for: list[str]


def ndvi_trend(series: pd.DataFrame) -> NdviTrend | None:
    """Fit a trend to monthly means with AR(1) errors, or return None if there are too few dates."""
    times = pd.DatetimeIndex(series.index)
    month_of_date = times.year.to_numpy(np.int64) * 12 + times.month.to_numpy(np.int64) - 1
    means = series["ndvi"].groupby(month_of_date).mean()
    months = means.index.to_numpy(np.int64)
    if len(months) < MIN_TREND_MONTHS or np.ptp(months) < 12 * MIN_TREND_YEARS:
        return None
    from marigraph.trends.noise import SHORT_MEMORY_NOISE
    from marigraph.trends.regression import regress

    # Landsat 8 and 9 give the same leaves a higher NDVI than 5 and 7 did, which would look like growth.
    sensors = pd.get_dummies(series["sensor"], dtype=float, drop_first=True).set_axis(month_of_date)
    terms = {"the sensor": sensors.groupby(level=0).mean().to_numpy()}
    if len(months) >= MIN_MONTHS_FOR_SEASONS:
        angle = months * np.pi / 6
        terms["the season"] = np.column_stack([np.cos(angle), np.sin(angle)])
    design: Any = np.column_stack([np.ones(len(months)), (months - months.mean()) / 12])
    included: list[str] = []
    for name, columns in terms.items():
        for column in columns.T:
            wider = np.column_stack([design, column])
            if np.linalg.matrix_rank(wider, tol=1e-6) == wider.shape[1]:
                design = wider
                included.append(name)
    fit = regress(months, design, means.to_numpy(), SHORT_MEMORY_NOISE)
    return NdviTrend(float(fit.solution[1]), fit.ci95(1), list(dict.fromkeys(included)))
