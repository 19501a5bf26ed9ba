"""The first step of the Black Sea paper: errors are corrected by PCA over the same month of several years."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from marigraph_core.cleaning.samples import Floats

# The paper states none of these.
SPIKE_SIGMAS = 5.0
LEAST_SIGMA_M = 0.005
MOST_SAMPLES_IN_MONTH = 31 * 1440
MONTHS_PER_YEAR = 12
NORMAL_NINTH_DECILE = 1.645  # of the absolute value, in standard deviations


def correct_spikes(times: pd.DatetimeIndex, level: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    """Return the level with its spikes replaced, and which samples had another year to be compared with.

    Only spikes are replaced: the years share little else, least of all the phase of the tide.
    """
    stamps = times.to_numpy("datetime64[s]")
    month_starts = stamps.astype("datetime64[M]")
    share_of_month = (stamps - month_starts) / ((month_starts + 1).astype(stamps.dtype) - month_starts)
    years, months = np.divmod(month_starts.astype(int), MONTHS_PER_YEAR)
    corrected = level.copy()
    was_compared = np.zeros(len(level), bool)
    is_known = np.isfinite(level)
    for month in range(MONTHS_PER_YEAR):
        rows = np.flatnonzero(is_known & (months == month))
        rows_by_year = np.split(rows, np.flatnonzero(np.diff(years[rows])) + 1)
        if len(rows_by_year) > 1:
            rebuilt = _from_first_component([(share_of_month[part], level[part]) for part in rows_by_year])
            corrected[rows] = np.where(_is_outlier(level[rows] - rebuilt), rebuilt, level[rows])
            was_compared[rows] = True
    return corrected, was_compared


def _from_first_component(years: list[tuple[Floats, Floats]]) -> Floats:
    """Rebuild one month of each year from the first principal component. A year is (share of the month, level)."""
    count = min(max(len(level) for _, level in years), MOST_SAMPLES_IN_MONTH)
    grid = np.arange(count) / count  # Every year gets the same number of samples, as in the paper.
    medians = [np.median(level) for _, level in years]
    columns = []
    for (share, level), median in zip(years, medians, strict=True):
        # A spike that took part would become the first component itself, and be rebuilt.
        anomaly = np.where(_is_outlier(level - median), 0, level - median)
        columns.append(np.interp(grid, share, anomaly, left=0, right=0))
    matrix = np.column_stack(columns)
    loadings = np.linalg.eigh(matrix.T @ matrix)[1][:, -1]  # the eigenvector of the largest eigenvalue
    scores = matrix @ loadings
    return np.concatenate(
        [
            median + loading * np.interp(share, grid, scores)
            for (share, _), median, loading in zip(years, medians, loadings, strict=True)
        ]
    )


def _is_outlier(residual: Floats) -> NDArray[np.bool_]:
    # The median would not do, because the year that leads the component may have no residual at all.
    sigma = max(float(np.quantile(np.abs(residual), 0.9)) / NORMAL_NINTH_DECILE, LEAST_SIGMA_M)
    return np.abs(residual) > SPIKE_SIGMAS * sigma
