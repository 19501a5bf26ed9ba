"""Positions on the Earth, and the distances between them."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

EARTH_RADIUS_KM = 6371.0


class Position(NamedTuple):
    """Degrees north and east."""

    latitude: float
    longitude: float


def great_circle_km(origin: Position, latitudes: ArrayLike, longitudes: ArrayLike) -> NDArray[np.float64]:
    """Return the distances from `origin` to places that are given in degrees, by the haversine formula."""
    north = np.radians(latitudes)
    origin_north = math.radians(origin.latitude)
    east = np.radians(longitudes) - math.radians(origin.longitude)
    haversine = np.sin((north - origin_north) / 2) ** 2 + math.cos(origin_north) * np.cos(north) * np.sin(east / 2) ** 2
    return np.asarray(2 * EARTH_RADIUS_KM * np.arcsin(np.sqrt(np.minimum(haversine, 1))))
