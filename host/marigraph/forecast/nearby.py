"""Which of a network's gauges are worth trying as a station's neighbours."""

import numpy as np

from marigraph.forecast.hours import Array

EARTH_RADIUS_KM = 6371
# A surge travels some 50 to 100 km an hour. A near gauge sees it an hour or two early, and a far one half a day.
NEAR_KM = 200
FAR_KM = 1000
MOST_CANDIDATES = 4


def nearby_gauges(latitude: float, longitude: float, latitudes: Array, longitudes: Array) -> list[int]:
    """Return the positions, among the other gauges, of those to try.

    A surge may come along the coast from either side. So at each of two distances, the nearest gauge is taken, and
    then the nearest in the opposite direction. If those are too few, the nearest of the rest are added.
    """
    offsets = _unit_vectors(latitudes, longitudes) - _unit_vectors(np.array([latitude]), np.array([longitude]))
    distances_km = EARTH_RADIUS_KM * np.linalg.norm(offsets, axis=1)
    by_distance = np.argsort(distances_km, kind="stable")
    in_reach = by_distance[distances_km[by_distance] <= FAR_KM]
    is_near = distances_km[in_reach] <= NEAR_KM
    chosen = []
    for ring in (in_reach[is_near], in_reach[~is_near]):
        if len(ring):
            opposite = ring[offsets[ring] @ offsets[ring[0]] < 0]
            chosen += [ring[0], *opposite[:1]]
    return [int(position) for position in dict.fromkeys([*chosen, *in_reach[:MOST_CANDIDATES]])][:MOST_CANDIDATES]


def _unit_vectors(latitudes: Array, longitudes: Array) -> Array:
    north = np.radians(latitudes)
    east = np.radians(longitudes)
    return np.column_stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)])
