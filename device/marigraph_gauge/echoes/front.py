"""The front of a bore or a drawdown, which moves too fast for a track's gate."""

from collections.abc import Iterable
from itertools import pairwise

from marigraph_gauge.echoes import tuning
from marigraph_gauge.sensors.maxbotix import FARTHEST_MM, NEAREST_MM


def end_of_front(start_mm: int, later_readings: Iterable[int]) -> int:
    """Return the range to which the water ran after its track lost it, or `start_mm` if it shows no front.

    Water cannot jump, so even a steep front leaves echoes on its way. A bird or a hull arrives in one step.

    Args:
        start_mm: The track's last echo.
        later_readings: All the readings after that echo, in mm.
    """
    path = [start_mm]
    lost = 0
    for range_mm in later_readings:
        if _continues(path, range_mm):
            path.append(range_mm)
            lost = 0
        else:
            lost += 1
            if lost > tuning.FRONT_MOST_LOST_READINGS:
                break
    steps = [abs(after - before) for before, after in pairwise(path)]
    is_front = len(steps) >= tuning.FRONT_LEAST_READINGS and 2 * max(steps) <= sum(steps)
    return path[-1] if is_front else start_mm


def _continues(path: list[int], range_mm: int) -> bool:
    if not NEAREST_MM <= range_mm <= FARTHEST_MM:
        return False
    step = range_mm - path[-1]
    keeps_direction = step * (path[-1] - path[0]) >= 0
    return keeps_direction and tuning.FRONT_LEAST_STEP_MM <= abs(step) <= tuning.FRONT_MOST_STEP_MM
