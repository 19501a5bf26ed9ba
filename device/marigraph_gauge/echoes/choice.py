"""Which of the surfaces in view is the water.

Three facts decide it. Water moves, and cannot jump. An obstacle is nearer than the water that it hides.
An echo that has bounced twice comes from twice the range.
"""

import math

from marigraph_core.entries import INTERVAL
from marigraph_gauge.echoes.tracks import LEEWAY, NEAREST_MM, Track

DRIFT = 15.0  # mm/s that unseen water may have moved: recorded tsunamis reach 0.8 m in a minute

# Seconds for which another surface must be seen before it is taken for the water.
AT_ONCE, SOON, AFTER_A_WHILE, AT_LAST, NEVER = 0.0, 10.0, 30.0, 180.0, math.inf


def first_water(viewed: list[Track]) -> Track:
    """With no history, the farthest surface that is not the double of another."""
    direct = [track for track in viewed if not any(_is_double(track, other) for other in viewed)]
    return max(direct, key=lambda track: track.mean)


def is_same_surface(track: Track, water: Track) -> bool:
    """A track that split off when the sea grew rougher, or while echoes were lost."""
    return not _is_rigid(track, water) and abs(track.mean - water.mean) < LEEWAY + 2 * max(track.spread, water.spread)


def alternates(track: Track, water: Track) -> bool:
    """Whether both were in view together in this interval, and not one after the other."""
    return len(water.ticks) > 1 and water.ticks[-2] > track.ticks[0] and track.ticks[-1] > water.ticks[1]


def replaces(track: Track, water: Track, now: float) -> bool:
    """Whether `track`, which is in view, is the water rather than what has been followed so far."""
    seen_for = now - track.viewed_since
    if water.viewed_at == now and alternates(track, water):
        track.hid_water |= track.mean < water.mean
        return seen_for >= _wait_beside_water(track, water, now)
    if water.tick > track.tick and water.viewed_at == now:
        return False  # it came and went
    return min(seen_for, now - water.viewed_at) >= _wait_without_water(track, water, now)


def _wait_beside_water(track: Track, water: Track, now: float) -> float:
    moves, water_moves = track.moving(now), water.moving(now)
    if moves and not water_moves and (track.mean > water.mean or track.was_water):
        return SOON  # we were on a ladder
    if water_moves and not moves:
        return NEVER
    if _is_double(water, track) or (track.mean > water.mean and not _is_double(track, water)):
        return SOON  # we were on a double bounce, or on a boat
    return NEVER


def _wait_without_water(track: Track, water: Track, now: float) -> float:
    moves, rigid = track.moving(now), _is_rigid(track, water)
    if track.hid_water:
        return AT_LAST if moves else NEVER
    if _within_reach(track, water) and (not rigid or track.mean == NEAREST_MM):
        return AT_ONCE
    if track.was_water and track.hits > water.hits and not rigid:
        return AT_ONCE  # what we took for it was a passing echo
    if track.mean > water.mean:
        if _is_double(track, water) and (water.moving(now) or not moves):
            return AT_LAST
        return AT_ONCE if moves else AT_LAST if rigid else SOON
    if track.waving and track.spread > LEEWAY + 2 * water.spread:
        return AT_ONCE  # a bore
    if moves:
        return AFTER_A_WHILE  # a bore too steep to show its front, or a boat
    # In a dead calm, nothing tells a sensor that has slipped from a plank laid under it.
    return NEVER if rigid or track.mean == NEAREST_MM else AT_LAST


def _within_reach(track: Track, water: Track) -> bool:
    """Whether the water could have got to where the track began, in the time for which it was unseen."""
    unseen = max(track.born - water.viewed_at, 0)
    expected = water.mean + water.rate * min(unseen + INTERVAL, 30)
    low, high = min(water.mean, expected), max(water.mean, expected)
    margin = LEEWAY + 2 * water.spread + DRIFT * unseen
    return low - margin < track.first < high + margin


def _is_rigid(track: Track, water: Track) -> bool:
    return water.waving and not track.waving and track.moved_at < water.viewed_at


def _is_double(track: Track, other: Track) -> bool:
    return abs(track.mean / other.mean - 2) < 0.1
