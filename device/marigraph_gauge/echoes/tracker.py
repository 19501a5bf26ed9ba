"""Multi-target tracking by gating and nearest-neighbour association: each echo goes to its likeliest track."""

import math
from collections.abc import Sequence

from marigraph_core.protocol.entries import INTERVAL_S
from marigraph_gauge.echoes import tuning
from marigraph_gauge.echoes.track import Track
from marigraph_gauge.echoes.tuning import CERTAIN_ERRORS
from marigraph_gauge.sensors.maxbotix import FARTHEST_MM, NEAREST_MM


class Tracker:
    """Keeps a track for each surface in view. One of them is `followed`: the selection says which."""

    def __init__(self) -> None:
        self.followed: Track | None = None
        self._others: list[Track] = []
        self._clutter_cost = math.inf

    def associate(self, first_index: int, ranges: Sequence[int], usual_readings: float) -> None:
        """Give each echo of one interval to a track, or start a new track with it.

        Args:
            first_index: The index of the first reading.
            ranges: The readings in mm, including those that had no echo.
            usual_readings: How many readings an interval usually has.
        """
        new_error_mm = tuning.NEW_TRACK_SPEED_MM_S * INTERVAL_S / max(usual_readings, INTERVAL_S)
        followed = self.followed
        if followed and followed.detection_probability < tuning.FULL_ECHO_SHARE:
            followed = None  # It is largely hidden, so it must compete for every echo.
        for index, range_mm in enumerate(ranges, first_index):
            if not NEAREST_MM <= range_mm <= FARTHEST_MM:
                continue
            if (
                followed
                and followed.last_index == index - 1
                and abs(range_mm - followed.last_mm - followed.slope) < CERTAIN_ERRORS * followed.error_mm
            ):
                followed.update(index, range_mm)
            else:
                self._give_to_likeliest(index, range_mm, new_error_mm)

    def confirm(self, now: float, usual_readings: float) -> list[Track]:
        """Mark the tracks that had enough echoes in the interval that began at `now`.

        Returns:
            Those tracks, except the followed one. Tracks of the same surface are merged first.
        """
        # One echo proves nothing, unless the sonar gives hardly more than one.
        least_echoes = max(tuning.LEAST_ECHO_SHARE * usual_readings, min(usual_readings / 2, 2))
        clutter = self._clutter(least_echoes)
        self._clutter_cost = self._cost_of_clutter(clutter / usual_readings)
        least_echoes = max(least_echoes, tuning.ECHOES_PER_CLUTTER * clutter)

        seen: list[Track] = []
        for track in [track for track in self._others if len(track.indices) >= least_echoes]:
            track.mark_seen(now)
            elders = [self.followed, *seen] if self.followed else seen
            same_surface = next((elder for elder in elders if elder.overlaps(track)), None)
            if same_surface:
                same_surface.merge(track)
                self._others.remove(track)
            else:
                seen.append(track)
        if self.followed and len(self.followed.indices) >= least_echoes:
            self.followed.mark_seen(now)
        return seen

    def follow(self, track: Track | None) -> None:
        """Follow another track, or none. The rest are deleted, and start again if they are still in view."""
        self.followed = track
        self._others = []

    def start_interval(self, now: float, usual_readings: float) -> None:
        """Clear the echoes of the interval that began at `now`, and delete the tracks that have gone."""
        if self._others:
            self._others = [
                track for track in self._others if track.indices or now - track.last_seen_at < tuning.DELETE_AFTER_S
            ]
        for track in self._tracks():
            track.start_interval(usual_readings)

    def _tracks(self) -> list[Track]:
        return [self.followed, *self._others] if self.followed else self._others

    def _give_to_likeliest(self, index: int, range_mm: int, new_error_mm: float) -> None:
        if self.followed:
            self.followed.drop_spray(index, range_mm)
        likeliest = None
        least_cost = math.inf
        for track in self._tracks():
            cost = track.cost(index, range_mm, self._clutter_cost)
            if cost < least_cost:
                likeliest = track
                least_cost = cost
        if likeliest:
            likeliest.update(index, range_mm)
            return
        if len(self._others) >= tuning.MOST_TRACKS:
            self._others.remove(min(self._others, key=lambda track: (track.last_seen_at, track.last_index)))
        self._others.append(Track(index, range_mm, new_error_mm))

    def _clutter(self, least_echoes: float) -> float:
        """Count the scattered echoes. Rain gives a few to each of many tracks, and a hull gives many to one."""
        return sum(min(len(track.indices), least_echoes) for track in self._others)

    def _cost_of_clutter(self, share: float) -> float:
        """Return `Track.cost` for an echo from rain, which is spread evenly between the sensor and the water."""
        if not share:
            return math.inf
        span_mm = self.followed.mean_mm if self.followed else FARTHEST_MM
        return math.log(span_mm / 2 / share)  # The 2 is that of the Laplace distribution in `Track.cost`.
