"""Where the sun is."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from marigraph_core.units import SECONDS_PER_DAY, SECONDS_PER_YEAR

AXIAL_TILT_DEG = 23.44
MARCH_EQUINOX_S = 78.8 * SECONDS_PER_DAY  # after the start of 1970


def elevation_sine(times: ArrayLike, latitude: float, longitude: ArrayLike) -> NDArray[np.float64]:
    """Return the sine of the sun's elevation at Unix times. It is negative at night, and right to about 4°."""
    times = np.asarray(times, float)
    declination = np.radians(AXIAL_TILT_DEG) * np.sin(2 * np.pi * (times - MARCH_EQUINOX_S) / SECONDS_PER_YEAR)
    hour_angle = 2 * np.pi * (times / SECONDS_PER_DAY % 1 - 0.5) + np.radians(longitude)
    latitude_rad = np.radians(latitude)
    seasonal = np.sin(latitude_rad) * np.sin(declination)
    return np.asarray(seasonal + np.cos(latitude_rad) * np.cos(declination) * np.cos(hour_angle))
