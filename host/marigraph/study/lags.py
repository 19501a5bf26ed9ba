"""Autocorrelation, partial autocorrelation, the lags that they pick, and the correlation matrix."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import fft
from scipy.special import ndtri

from marigraph.study.arrays import Floats, checked_array
from marigraph_core.errors import InputError

MAX_LAG = 10_000


def acf(series: ArrayLike, most: int = 40) -> Floats:
    """Return the autocorrelation of an evenly spaced series at lags 0 to `most`.

    Raises:
        InputError: If the series has gaps, is constant, or is shorter than twice `most`.
    """
    values = checked_array(series, at_least=4)
    if not 1 <= most <= min(len(values) // 2, MAX_LAG):
        raise InputError(f"This series allows from 1 to {min(len(values) // 2, MAX_LAG)} lags: change `most`.")
    if np.ptp(values) == 0:
        raise InputError("This series never changes, so it has no autocorrelation.")
    size = fft.next_fast_len(len(values) + most, real=True)
    sums: Floats = fft.irfft(np.abs(fft.rfft(values - values.mean(), size)) ** 2, size)[: most + 1]
    return sums / float(sums[0])


def pacf(series: ArrayLike, most: int = 40) -> Floats:
    """Partial autocorrelation at lags 0 to `most`, by Yule-Walker.

    Sums are divided by the series' length at every lag. Dividing by the number of pairs instead, as some packages do,
    gives values far beyond ±1 on anything as regular as a tide.
    """
    correlations = acf(series, most)
    # This is the Levinson-Durbin recursion.
    partial = np.ones(most + 1)
    coefficients = np.empty(0)
    residual_variance = 1.0
    for lag in range(1, most + 1):
        partial[lag] = (correlations[lag] - coefficients @ correlations[lag - 1 : 0 : -1]) / residual_variance
        coefficients = np.append(coefficients - partial[lag] * coefficients[::-1], partial[lag])
        residual_variance *= 1 - partial[lag] ** 2
    return partial


def white_noise_bound(samples: int) -> float:
    """Return the bound that 95% of the autocorrelations of white noise stay within."""
    return float(ndtri(0.975) / np.sqrt(samples))


def choose_lags(series: ArrayLike, count: int = 3, most: int = 40) -> list[int]:
    """Up to `count` lags with the strongest partial autocorrelation beyond chance, in rising order."""
    strength = np.abs(pacf(series, most)[1:])
    strongest = np.argsort(-strength, kind="stable")[:count]
    bound = white_noise_bound(len(checked_array(series)))
    return sorted(int(lag) + 1 for lag in strongest if strength[lag] > bound)


def lagged(table: pd.DataFrame, lags: list[int]) -> pd.DataFrame:
    """Earlier values of each column of an evenly spaced table, named as level (t-1)."""
    return pd.DataFrame({f"{name} (t-{lag})": table[name].shift(lag) for name in table for lag in lags}, table.index)


def correlation_matrix(table: pd.DataFrame, lags: list[int] | None = None, column: str = "level") -> pd.DataFrame:
    """Pearson's r between the columns and the lags of `column`, each pair over the rows where both are known."""
    return pd.concat([table, lagged(table.filter([column]), lags or [])], axis=1).corr(numeric_only=True)
