"""A made-up station whose response to the weather is known."""

from typing import NamedTuple

import numpy as np

DAY = 86400


class Station(NamedTuple):
    time: np.ndarray
    level: np.ndarray
    pressure: np.ndarray
    wind_speed: np.ndarray
    wind_direction: np.ndarray
    air_temperature: np.ndarray

    def part(self, first, end=None):
        return Station(*(column[first:end] for column in self))


def station(days, interval=3600, seed=0, per_hpa=-0.014, per_wind=0.01, per_degree=0.0, tide=0.5):
    """Return the station, and its sea without the weather. `per_wind` is for the wind's eastward part."""
    rng, time = np.random.default_rng(seed), np.arange(0, days * DAY, interval, dtype=float)

    def drift(scale):
        knots = np.arange(0, (days + 2 * scale) * DAY, scale * DAY)
        return np.interp(time, knots, rng.normal(size=len(knots)))

    pressure, east, north = 1013.25 + 9 * drift(2), 5 * drift(3), 5 * drift(3)
    warmth = 7 * np.sin(2 * np.pi * time / (365.25 * DAY)) + 2 * drift(1) + drift(1 / 24)
    sea = tide * np.sin(2 * np.pi * time / 44714) + 0.015 * drift(2)
    level = sea + per_hpa * (pressure - 1013.25) + per_wind * east + per_degree * warmth
    direction = np.degrees(np.arctan2(east, north)) % 360
    return Station(time, level, pressure, np.hypot(east, north), direction, 15 + warmth), sea
