"""Made-up stations and small recipes for the study's tests and benchmarks."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from marigraph.study import load_recipe

WAVES = {12.4206: 1.0, 12.0: 0.35, 12.6583: 0.2, 23.9345: 0.25, 25.8193: 0.15, 6.2103: 0.05}  # hours: metres
SMALL = {
    "decomposition.window": 32,
    "decomposition.modes": 4,
    "network.units": 4,
    "network.filters": 4,
    "network.epochs": 2,
    "network.members": 1,
    "limits.training": 150,
    "limits.validation": 40,
}


def red_noise(size, spread, random, memory=0.95):
    return lfilter([spread * np.sqrt(1 - memory**2)], [1, -memory], random.normal(size=size))


def sea(size, seed=0):
    """Hourly levels about zero: six tidal waves, 8 cm of red noise and 2 cm of white."""
    random, hours = np.random.default_rng(seed), np.arange(size)
    tide = sum(height * np.cos(2 * np.pi * hours / period + random.uniform(0, 6)) for period, height in WAVES.items())
    return tide + red_noise(size, 0.08, random) + random.normal(0, 0.02, size)


def hourly_station(size=900, seed=0):
    random = np.random.default_rng(seed + 1)
    pressure = red_noise(size, 6, random)
    columns = {
        "level": 2 + sea(size, seed) - 0.01 * pressure,
        "pressure": 1012 + pressure,
        "wind_direction": red_noise(size, 200, random) % 360,
        "wind_gust": np.abs(red_noise(size, 8, random)),
    }
    return pd.DataFrame(columns, pd.date_range("2020-01-01", periods=size, freq="h", tz="UTC", name="time"))


def monthly_station(size=240, seed=0):
    random = np.random.default_rng(seed)
    level = 7 + 0.05 * np.cos(2 * np.pi * np.arange(size) / 12) + red_noise(size, 0.05, random, 0.5)
    times = pd.date_range("1990-01-01", periods=size, freq="MS", tz="UTC", name="time") + pd.Timedelta(days=15)
    return pd.DataFrame({"level": level}, times)


def small_recipe(name, changes=None):
    recipe = load_recipe(name)
    boruta = {"boruta.rounds": 8, "boruta.rows": 100, "boruta.depth": 5} if recipe.boruta else {}
    return recipe.changed(SMALL | boruta | (changes or {}))


def spoiled_after(table, time):
    """The same record up to `time`; after it every value is another, and there are other gaps."""
    random, later = np.random.default_rng(9), table.index > time
    other = table.copy()
    other[later] = table[later].fillna(table.mean()) + table.std().to_numpy() * random.normal(1, 1, table[later].shape)
    return other.mask(later[:, None] & (random.random(table.shape) < 0.1))
