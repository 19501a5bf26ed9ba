"""Which of the surfaces in view is the water.

Four facts decide it:

- Water cannot jump, so a surface that carries on from the water is the water.
- Nothing lies beyond the water, except an echo that has bounced more than once.
- Whatever hides the water is nearer. If it floats it shows the waves, but not the level.
- Only a bore arrives with a jump and then goes on rising or falling faster than any tide.

`SurfaceSelection._judge` holds the rules, in the order in which they are tried.
"""

import math
from bisect import bisect
from dataclasses import dataclass
from enum import Enum, auto

from marigraph_gauge.echoes import tuning
from marigraph_gauge.echoes.track import Track
from marigraph_gauge.echoes.tracker import Tracker
from marigraph_gauge.sensors.maxbotix import NEAREST_MM


class Surface(Enum):
    """What the followed track is."""

    NONE = auto()  # Nothing is followed yet.
    WATER = auto()
    FLOATING = auto()  # It hides the water and moves with it, as a hull does.
    MULTIPATH = auto()  # It is the water, heard after two or three bounces.


@dataclass
class TrackSighting:
    """How a track stood to the water when it came into view, or when both were last seen together."""

    time: float
    height_mm: float  # above the water; negative if it is beyond the water
    jump_mm: float  # from the followed track, less any front that led to it
    bounces: int  # the multiple of the water's range at which it lies, or 1
    may_be_direct: bool  # The followed track has a multiple of its range, and larger waves.
    hidden_s: float  # for how long the tide may have moved the water unseen
    is_beside: bool  # It was in view together with the followed track, so it is another surface.


class SurfaceSelection:
    """A state machine that tells the tracker which track to follow. Its state is `surface`."""

    def __init__(self, tracker: Tracker) -> None:
        self._tracker = tracker
        self.surface = Surface.NONE
        self.bounces = 1  # The followed track's range is this many times the water's.
        self._freeboard_mm = 0.0  # The followed track is this far above the water.
        self._since = -math.inf  # when the followed surface was chosen
        self._may_be_bore_until = -math.inf
        # After a move to a farther surface, the former water may come back at this height until this time.
        self._former_height_mm = 0.0
        self._former_until = -math.inf
        self._anything_seen_at = -math.inf
        self._sightings: dict[Track, TrackSighting] = {}

    def update(self, now: float, candidates: list[Track], front_end_mm: int) -> None:
        """Choose the track to follow, at the end of the interval that began at `now`.

        Args:
            now: Seconds.
            candidates: The tracks that were seen in this interval, except the followed one.
            front_end_mm: The followed track's last echo, or the end of the front on which it was lost.
        """
        followed = self._tracker.followed
        if not candidates and (not followed or followed.last_seen_at < now):
            return
        was_blank = now - self._anything_seen_at > tuning.SEARCH_AFTER_S
        self._anything_seen_at = now
        if not followed or (was_blank and self.surface is Surface.WATER and followed.last_seen_at < now):
            self._acquire(now, candidates)
            return
        if self.surface is not Surface.WATER and self._has_proved_to_be_water(now, followed):
            self._set_surface(now, Surface.WATER)

        for track in sorted(candidates, key=lambda track: -track.mean_mm):
            is_beside = track.alternates_with(followed)
            if not is_beside and followed.last_seen_at == now and track.last_index < followed.last_index:
                continue  # It came and went.
            if is_beside or track not in self._sightings:
                self._note_sighting(now, track, followed, front_end_mm, is_beside)
            surface = self._judge(now, track, followed, self._sightings[track])
            if surface:
                self._switch(now, track, followed, surface)
                return

    def _acquire(self, now: float, candidates: list[Track]) -> None:
        """With no history, take the farthest surface that is not a multiple of another."""
        in_scale = [track for track in candidates if track.mean_mm > NEAREST_MM]  # The horn may be blocked.
        direct = [track for track in in_scale if all(_bounces(track, each.mean_mm) == 1 for each in in_scale)]
        if direct:
            self._follow(max(direct, key=lambda track: (not track.is_frozen, track.mean_mm)))
            self._set_surface(now, Surface.WATER)

    def _has_proved_to_be_water(self, now: float, followed: Track) -> bool:
        if self.surface is Surface.MULTIPATH:
            return now - self._since > tuning.LONGEST_INDIRECT_ECHO_S
        was_bore = now < self._may_be_bore_until and followed.recent_range_mm > tuning.SURGE_MM
        boat_slid_away = followed.recent_fall_mm > max(
            tuning.SURGE_MM, (1 - tuning.FREEBOARD_TOLERANCE) * self._freeboard_mm
        )
        return was_bore or boat_slid_away

    def _note_sighting(self, now: float, track: Track, followed: Track, front_end_mm: int, is_beside: bool) -> None:
        if is_beside:
            followed_mm = followed.mean_mm
            track_mm = track.mean_mm
        else:
            # The new track may have begun anywhere on the front.
            nearest_mm, farthest_mm = sorted((followed.last_mm, front_end_mm))
            track_mm = track.ranges[bisect(track.indices, followed.last_index, hi=len(track.indices) - 1)]
            followed_mm = min(max(track_mm, nearest_mm), farthest_mm)
        water_mm = followed_mm / self.bounces + self._freeboard_mm
        # A second bounce has twice the water's waves. Far larger ones show that the followed track is a fixture.
        could_be_bounce = track.spread_mm < 2 * max(tuning.BOUNCES) * followed.spread_mm + tuning.LEAST_WAVE_MM
        # A surface that takes the place of an obstacle, or comes in front of it, is not water that was behind it.
        is_behind_obstacles = all(
            track.mean_mm > other.mean_mm + tuning.KNOCK_MM
            for other, sighting in self._sightings.items()
            if sighting.height_mm > 0 and other.last_seen_at > followed.last_seen_at
        )
        self._sightings = {
            other: sighting
            for other, sighting in self._sightings.items()
            if now - other.last_seen_at <= tuning.DELETE_AFTER_S
        }
        self._sightings[track] = TrackSighting(
            time=now,
            height_mm=water_mm - track_mm,
            jump_mm=followed_mm - track_mm,
            bounces=_bounces(track, water_mm) if could_be_bounce else 1,
            may_be_direct=_bounces(followed, track.mean_mm) > 1 and track.spread_mm <= followed.spread_mm,
            hidden_s=now - followed.last_seen_at if is_behind_obstacles else 0.0,
            is_beside=is_beside,
        )

    def _judge(self, now: float, track: Track, followed: Track, sighting: TrackSighting) -> Surface | None:
        """Return what `track` is, if it should be followed from now on."""
        is_confirmed = track.seen_s >= tuning.CONFIRM_S
        # Rain and spray make tracks too, but never one that has most of the echoes.
        is_solid = is_confirmed and track.detection_probability >= tuning.FULL_ECHO_SHARE
        followed_is_lost = now - followed.last_seen_at >= tuning.LOST_AFTER_S
        # If it is closer to the followed deck than to the water, it is that deck again.
        tolerance_mm = min(self._tolerance_mm(track, followed, sighting), abs(sighting.jump_mm))
        is_at_water_level = abs(sighting.height_mm) <= tolerance_mm

        # 1. It is where the water should be: after a front, a gap or a knock, or when a boat or a bounce has gone.
        if is_at_water_level and self.surface is not Surface.WATER:
            return Surface.WATER
        is_like_water = is_confirmed and not track.is_rigid_beside(followed)
        if is_at_water_level and not sighting.is_beside and (sighting.jump_mm <= 0 or is_like_water):
            return Surface.WATER

        # 2. It is at a multiple of the water's range. That will do while the direct echo is lost.
        if sighting.bounces > 1:
            return Surface.MULTIPATH if is_confirmed and followed_is_lost else None

        # 3. It is beyond the followed surface, which therefore was not the water.
        if sighting.height_mm < 0:
            has_outlasted = not followed.moves and not track.is_frozen and 2 * track.seen_s > now - self._since
            return Surface.WATER if is_confirmed and (track.moves or has_outlasted) else None

        # 4. It is nearer, but the followed surface was only a reflection or a code.
        if is_confirmed and self._was_misled(now, track, followed, sighting):
            return Surface.WATER

        # 5. It is the turbulent water behind a bore whose front gave no echoes.
        is_turbulent = track.spread_mm > tuning.TURBULENCE_MM + 2 * followed.spread_mm
        if is_solid and is_turbulent and not sighting.is_beside:
            return Surface.WATER

        # 6. It has hidden the water for a while, and it floats. What does not float is never followed.
        if is_solid and followed_is_lost and track.has_drifted:
            return Surface.WATER if is_at_water_level else Surface.FLOATING
        return None

    def _tolerance_mm(self, track: Track, followed: Track, sighting: TrackSighting) -> float:
        """Return how far from its expected range the water may be found."""
        waves_mm = tuning.GATE_MM + tuning.TROUGH_SPREADS * max(track.spread_mm, followed.spread_mm)
        freeboard_mm = tuning.FREEBOARD_TOLERANCE * self._freeboard_mm
        return max(tuning.KNOCK_MM, waves_mm, freeboard_mm) + tuning.TIDE_SPEED_MM_S * sighting.hidden_s

    def _was_misled(self, now: float, track: Track, followed: Track, sighting: TrackSighting) -> bool:
        """Whether the nearer `track` is the direct echo from the water, and the followed one is not."""
        if self.surface is not Surface.WATER or now - self._since > tuning.LONGEST_INDIRECT_ECHO_S:
            return False
        if followed.is_frozen and not track.is_frozen and sighting.is_beside:
            return True
        is_former_water = abs(sighting.height_mm - self._former_height_mm) < tuning.KNOCK_MM
        if is_former_water and now < self._former_until and now - followed.last_seen_at >= tuning.CONFIRM_S:
            return True
        # A ladder or a web can lie at half of the range by chance, but it does not move with the tide.
        return sighting.may_be_direct and track.has_drifted

    def _switch(self, now: float, track: Track, followed: Track, surface: Surface) -> None:
        sighting = self._sightings[track]
        self._follow(track)
        if surface is self.surface and not sighting.is_beside and abs(sighting.jump_mm) <= tuning.KNOCK_MM:
            track.merge(followed)
            if surface is Surface.WATER:
                return  # It is the same water.
        self._former_until = -math.inf
        if surface is self.surface is Surface.WATER and sighting.height_mm < 0:
            self._former_height_mm = -sighting.height_mm
            self._former_until = now + (now - self._since)  # The longer it was followed, the likelier it was right.
        if surface is not self.surface:
            self._may_be_bore_until = -math.inf if sighting.is_beside else sighting.time + tuning.BORE_WINDOW_S
        self._set_surface(now, surface, sighting)

    def _follow(self, track: Track) -> None:
        self._tracker.follow(track)
        self._sightings = {}

    def _set_surface(self, now: float, surface: Surface, sighting: TrackSighting | None = None) -> None:
        self.surface = surface
        self._since = now
        self.bounces = sighting.bounces if sighting and surface is Surface.MULTIPATH else 1
        self._freeboard_mm = sighting.height_mm if sighting and surface is Surface.FLOATING else 0.0


def _bounces(track: Track, direct_mm: float) -> int:
    """Return 2 or 3 if the track's range is that multiple of `direct_mm`, and otherwise 1."""
    tolerance_mm = tuning.BOUNCE_TOLERANCE * track.mean_mm + 2 * track.spread_mm
    for bounces in tuning.BOUNCES:
        if abs(track.mean_mm - bounces * direct_mm) < tolerance_mm:
            return bounces
    return 1
