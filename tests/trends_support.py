"""Made-up records with a known trend, for tests and benchmarks."""

import numpy as np
import pandas as pd
from scipy.signal import fftconvolve, lfilter

from marigraph.trends.arrays import decimal_years

SETTLING_ROWS = 200


def ar1_noise(random, count, coefficient):
    """Return AR(1) noise of unit variance."""
    shocks = random.normal(size=count + SETTLING_ROWS)
    return lfilter([(1 - coefficient**2) ** 0.5], [1, -coefficient], shocks)[SETTLING_ROWS:]


def power_law_noise(random, count, spectral_index):
    """Return fractionally integrated white noise that began long before. An index of 1 gives flicker noise."""
    lags = np.arange(1, 4 * count)
    impulse_response = np.cumprod([1, *(1 + (spectral_index / 2 - 1) / lags)])
    return fftconvolve(random.normal(size=4 * count), impulse_response)[3 * count : 4 * count]


def monthly_levels(years, rate=3.0, acceleration=0.0, noise_m=0.0):
    """Return monthly means from 1950, with a seasonal cycle of 8 cm that peaks in March. Rates are in mm a year."""
    times = pd.date_range("1950-01-01", periods=12 * years, freq="MS", tz="UTC", name="time") + pd.Timedelta(days=15)
    age = decimal_years(times) - 1950
    level = (rate * age + acceleration * age**2 / 2) / 1000 + 0.08 * np.cos(2 * np.pi * (times.month - 3) / 12)
    return pd.Series(level + noise_m * ar1_noise(np.random.default_rng(0), len(age), 0.5), times, name="level")


def sea_levels(years, minutes=60, tide_m=1.0, seed=0):
    """Return levels from 2000, with a tide, weather of 7 cm, and a rise of 3 mm a year."""
    hours = np.arange(years * 8766 * 60 // minutes) * minutes / 60
    weather = 0.07 * ar1_noise(np.random.default_rng(seed), len(hours), 0.985 ** (minutes / 60))
    level = 2 + 0.003 * hours / 8766 + tide_m * np.cos(2 * np.pi * hours / 12.42) + weather
    times = pd.date_range("2000-01-01", periods=len(hours), freq=f"{minutes}min", tz="UTC", name="time")
    return pd.Series(level, times, name="level")
