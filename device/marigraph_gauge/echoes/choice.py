"""Which of the surfaces in view is the water.

Three facts decide it. Water moves, and cannot jump. An obstacle is nearer than the water that it hides.
An echo that has bounced twice comes from twice the range.
"""

import math
from collections.abc import Sequence

from marigraph_core.protocol.entries import INTERVAL
from marigraph_gauge.echoes.tracks import LEAST_WAVE, LEEWAY, MEMORY, NEAREST_MM, Track

TIDE, TSUNAMI = 1.0, 15.0  # mm/s that unseen water may have moved: recorded tsunamis reach 0.8 m in a minute
CALMING = 600  # seconds in which unseen waves may have died away
STEEPEST = 1500.0  # mm from one reading to the next, on the front of a bore

# Seconds for which another surface must be seen before it is taken for the water.
AT_ONCE, SOON, AFTER_A_WHILE, AT_LAST, NEVER = 0.0, 10.0, 30.0, 180.0, math.inf


def first_water(viewed: list[Track]) -> Track:
    """With no history, the farthest surface that is not the double of another."""
    direct = [track for track in viewed if not any(_is_double(track, other) for other in viewed)]
    return max(direct, key=lambda track: (not track.frozen, track.mean))


def is_same_surface(track: Track, water: Track) -> bool:
    """Whether it is only the water again, which split off as the sea grew rough or moved on while it was unseen."""
    if _is_rigid(track, water) and track.mean > NEAREST_MM:
        return False
    if abs(track.mean - water.mean) < LEEWAY + 2 * max(water.spread, track.spread * track.waving):
        return True
    return not track.hid_water and not alternates(track, water) and _within_reach(track, water)


def is_front(water: Track, readings: Sequence[tuple[int, int]]) -> bool:
    """Whether three (tick, mm) lie on a line that leads away from the water. A bird arrives in one step."""
    (tick, mm), (second_tick, second), (third_tick, third) = readings
    if not water.tick < tick < third_tick <= water.tick + MEMORY:
        return False
    step, next_step = (second - mm) / (second_tick - tick), (third - second) / (third_tick - second_tick)
    if not LEEWAY < abs(step) < STEEPEST:
        return False
    return 0.5 < next_step / step < 2 and 0 < (mm - water.last) / step < 2 * (tick - water.tick)


def alternates(track: Track, water: Track) -> bool:
    """Whether both were in view together in this interval, and not one after the other."""
    return len(water.ticks) > 1 and water.ticks[-2] > track.ticks[0] and track.ticks[-1] > water.ticks[1]


def replaces(track: Track, water: Track, now: float) -> bool:
    """Whether `track`, which is in view, is the water rather than what has been followed so far."""
    seen_for, unseen_for = now - track.viewed_since, now - water.viewed_at
    if alternates(track, water) or (unseen_for <= SOON < seen_for - unseen_for):
        track.hid_water |= track.mean < water.mean and seen_for > SOON
        return seen_for >= _wait_beside_water(track, water, now)
    if water.tick > track.tick and water.viewed_at == now:
        return False  # it came and went
    return min(seen_for, unseen_for) >= _wait_without_water(track, water, now)


def _wait_beside_water(track: Track, water: Track, now: float) -> float:
    moves, water_moves = track.moving(now), water.moving(now)
    if track.frozen != water.frozen:
        return SOON if water.frozen and (track.was_water or track.mean > water.mean) else NEVER
    if _is_double(track, water) and track.spread < 4 * water.spread:
        return NEVER
    if moves and not water_moves and (track.mean > water.mean or track.was_water):
        return SOON  # we were on a ladder
    if water_moves and not moves:
        return NEVER
    if (_is_double(water, track) and track.was_water) or track.mean > water.mean:
        return AFTER_A_WHILE  # we were on a double bounce, or on a boat
    return NEVER


def _wait_without_water(track: Track, water: Track, now: float) -> float:
    moves, rigid = track.moving(now), _is_rigid(track, water)
    water_moved = water.moving(water.viewed_at)
    if track.was_water and track.mean < water.mean and not rigid and (moves or not water_moved):
        return SOON if track.hits > water.hits else AFTER_A_WHILE  # we were on a passing echo
    if track.hid_water:
        return AT_LAST if moves else NEVER
    if track.mean > water.mean:
        if _is_double(track, water) and water_moved:
            return AT_LAST
        return AT_ONCE if moves else AT_LAST if rigid else SOON
    if track.waving and track.spread > LEEWAY + 2 * water.spread:
        return AT_ONCE  # a bore
    if moves:
        return AFTER_A_WHILE  # a bore too steep to show its front, or a boat
    # In a dead calm, nothing tells a sensor that has slipped from a plank laid under it.
    rigid &= track.viewed_since - water.viewed_at < CALMING
    return NEVER if rigid or track.mean == NEAREST_MM else AT_LAST


def _within_reach(track: Track, water: Track) -> bool:
    """Whether the water could have got to where the track came into view, in the time for which it was unseen."""
    unseen = max(track.viewed_since - water.viewed_at, 0)
    expected = water.mean + water.rate * min(unseen + INTERVAL, 30)
    low, high = min(water.mean, water.last, expected), max(water.mean, water.last, expected)
    margin = LEEWAY + 2 * water.spread + (TSUNAMI if track.waving else TIDE) * unseen
    return track.views <= 2 and low - margin < track.ranges[0] < high + margin


def _is_rigid(track: Track, water: Track) -> bool:
    """Whether it lacks the motion that the water had."""
    if track.waving or track.moved_at > track.viewed_since:
        return False
    smaller = water.spread > max(LEAST_WAVE, 3 * track.spread)
    rougher = water.waving and 2 * track.variance * water.jitter < water.variance * track.jitter
    return smaller or rougher or (track.frozen and not water.frozen)


def _is_double(track: Track, other: Track) -> bool:
    return track.mean > other.mean and abs(track.mean - 2 * other.mean) < 0.1 * other.mean + 2 * other.spread
