"""Fronts: water gets from one level to another by degrees, where a fault leaps or zigzags."""

from dataclasses import dataclass

LEAST = 0.5  # metres; a smaller front is left to the other tests


@dataclass
class Front:
    """The latest run of large moves in one direction, and what the earlier ones were like."""

    moves: int = 0
    travel: float = 0.0  # signed
    last: float = 0.0
    rest: int = 0  # samples since its last move
    leaps: int = 0  # runs of a single move
    zigzags: int = 0  # short runs that turned straight back


def begin(front: Front) -> None:
    front.moves = front.rest = front.leaps = front.zigzags = 0
    front.travel = front.last = 0.0


def follow(front: Front, move: float, least: float) -> None:
    """Take the change from one sample to the next. One under `least` is a rest."""
    if abs(move) < least:
        front.rest += 1
        return
    if front.rest or move * front.travel <= 0:
        front.leaps += front.moves == 1
        front.zigzags += 0 < front.moves < 3 and not front.rest
        front.moves, front.travel, front.rest = 0, 0.0, 0
    front.moves, front.travel, front.last = front.moves + 1, front.travel + move, move


def is_racing(front: Front) -> bool:
    """Whether the newest samples are on a front. Averaging can share a fault's leap between two moves, no more."""
    return _is_orderly(front) and front.moves >= 3 and not front.rest


def is_water(front: Front, clipped: bool) -> bool:
    """It takes three moves and a sample that does not turn back, or two that end `clipped` by the sensor's scale."""
    if front.moves < 3:
        return _is_orderly(front) and front.moves == 2 and clipped
    slowed = abs(front.last) < abs(front.travel) / 2  # water does not stop at its fastest
    return _is_orderly(front) and front.moves + front.rest > 3 and slowed


def _is_orderly(front: Front) -> bool:
    return not front.zigzags and front.leaps <= 1 and abs(front.travel) > LEAST
