"""When a simulation starts and ends, and how lengths of time are written."""

import math
import re
import time
from typing import NamedTuple

from marigraph_core.errors import InputError
from marigraph_core.units import SECONDS_PER_DAY, SECONDS_PER_HOUR, SECONDS_PER_MINUTE, SECONDS_PER_YEAR

SECONDS_PER_UNIT = {"s": 1, "m": SECONDS_PER_MINUTE, "h": SECONDS_PER_HOUR, "d": SECONDS_PER_DAY}
LONGEST_S = 100 * SECONDS_PER_YEAR
_NUMBER_AND_UNIT = r"(\d+(?:\.\d+)?)([smhd])"


class Timeline(NamedTuple):
    """The first and last Unix times of a simulation. `end` may be infinite."""

    start: int
    end: float


def parse_length(text: str) -> float | None:
    """Return the seconds in text such as 90s or 3h30m, or None if it is no such length."""
    if not re.fullmatch(f"(?:{_NUMBER_AND_UNIT})+", text):
        return None
    seconds = sum(float(number) * SECONDS_PER_UNIT[unit] for number, unit in re.findall(_NUMBER_AND_UNIT, text))
    return seconds if seconds <= LONGEST_S else None


def plan(
    *,
    fast: bool,
    history: float | None,
    start: float | None,
    duration: float | None,
    sea_times: tuple[float, float] | None,
) -> Timeline:
    """Decide when to start and end.

    Args:
        fast: Whether to run as fast as the gauge can read. A recorded sea then keeps its dates.
        history: Seconds before now at which to begin, before going on in real time.
        start: With `fast`, the Unix time at which to begin.
        duration: Seconds after which to end.
        sea_times: The first and last times of a recorded sea.

    Raises:
        InputError: If these contradict each other.
    """
    if fast and history is not None:
        raise InputError("`history` ends in real time, so leave out `fast`.")
    if start is not None and not fast:
        raise InputError("`start` needs `fast`; to begin in the past and catch up, use `history`.")
    if start is None:
        start = sea_times[0] if sea_times and fast else time.time() - (history or 0)
    start = int(start)
    end = math.inf
    if sea_times:
        first, last = sea_times
        end = last if fast else start + last - first
        if fast and not first - 1 < start < last:
            raise InputError("`start` is outside the times of `sea`.")
    return Timeline(start, end if duration is None else start + duration)
