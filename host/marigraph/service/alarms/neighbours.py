"""Where the gauges are, and which of them are neighbours."""

import numpy as np
from numpy.typing import NDArray

from marigraph.geography import Position, great_circle_km
from marigraph.service.context import Context
from marigraph.store.stations import list_stations

SAME_HARBOUR_KM = 2.0  # One ship or lock can move the water at gauges this close, so they do not confirm each other.
NEIGHBOUR_RANGE_KM = 1000.0
# With more neighbours, the chance alerts of a dense network would often confirm one another.
MOST_NEIGHBOURS = 6


def gauge_positions(context: Context) -> dict[int, Position]:
    """Return the position of each served station that has a gauge, by its id. host.toml overrules the gauge."""
    positions = {}
    for row in list_stations(context.db):
        gauge = context.by_id.get(row.id)
        if not (gauge and gauge.has_spoken and context.serves(gauge)):
            continue
        settings = context.settings.station(row.name)
        latitude = row.latitude if settings.latitude is None else settings.latitude
        longitude = row.longitude if settings.longitude is None else settings.longitude
        if latitude is not None and longitude is not None:
            positions[row.id] = Position(latitude, longitude)
    return positions


class GaugeMap:
    """Distances between a fixed set of stations, which are named by their ids."""

    def __init__(self, positions: dict[int, Position]) -> None:
        self.positions = positions
        self._ids = list(positions)
        self._index = {station: index for index, station in enumerate(positions)}
        self._latitudes = np.array([position.latitude for position in positions.values()])
        self._longitudes = np.array([position.longitude for position in positions.values()])
        self._distances_km: dict[int, NDArray[np.float32]] = {}
        self._neighbours: dict[int, list[int]] = {}

    def distance_km(self, first: int, second: int) -> float | None:
        """Return the distance between two stations, or None if the position of either is unknown."""
        if first == second:
            return 0.0
        if first not in self._index or second not in self._index:
            return None
        return float(self._distances_from(first)[self._index[second]])

    def neighbours(self, station: int) -> list[int]:
        """Return the nearest stations within range, but none in the same harbour."""
        if station not in self._index:
            return []
        if station not in self._neighbours:
            distances = self._distances_from(station)
            in_range = np.flatnonzero((distances > SAME_HARBOUR_KM) & (distances <= NEIGHBOUR_RANGE_KM))
            nearest = in_range[np.argsort(distances[in_range])][:MOST_NEIGHBOURS]
            self._neighbours[station] = [self._ids[index] for index in nearest]
        return self._neighbours[station]

    def _distances_from(self, station: int) -> NDArray[np.float32]:
        if station not in self._distances_km:
            distances = great_circle_km(self.positions[station], self._latitudes, self._longitudes)
            self._distances_km[station] = distances.astype(np.float32)
        return self._distances_km[station]
