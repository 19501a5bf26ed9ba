"""After a jump: is it a dropout, a step of the datum, or a bore?

A dropout is ragged or dead still, and comes back. After a step the sea goes on as before. After a bore it keeps
moving, smoothly. All levels here have the tide's rise and fall taken out.
"""

import math
from dataclasses import dataclass

UNDECIDED, RETURNED, STEP, WAVE = 0, 1, 2, 3
LARGE = 0.5  # metres; after a jump this large, more are expected
DWELL = 180.0  # seconds, and
DWELL_SAMPLES = 8  # samples, for which a new level must be steady to be believed
EPISODE = 3600.0  # seconds for which ragged readings are held off


@dataclass
class Jump:
    size: float = 0.0  # 0 while the readings are with the sea
    sea: float = math.nan  # where the sea was last seen
    time: float = 0.0
    back: int = 0  # samples in a row that were with the sea again
    returns: int = 0
    # The present stretch of readings that are away from the sea.
    last: float = math.nan
    count: int = 0
    low: float = 0.0
    high: float = 0.0
    largest: float = 0.0  # change between two samples
    steady: int = 0
    steady_since: float = 0.0
    # A step that was accepted, and may yet be undone.
    step: float = 0.0
    step_time: float = -math.inf


def begin(jump: Jump, time: float, sea: float, size: float) -> None:
    jump.size, jump.sea, jump.time, jump.back, jump.returns, jump.count = size, sea, time, 0, 0, 0


def follow(jump: Jump, time: float, level: float, step: float, slack: float) -> int:
    """`step` is the sea's usual change between samples, and `slack` what the tide's forecast may be out by."""
    size = abs(jump.size)
    if abs(level - jump.sea) < size / 3 and (jump.count < 2 or abs(level - jump.last) > size / 3):
        jump.sea, jump.count, jump.back, jump.returns = level, 0, jump.back + 1, jump.returns + 1
        if size < LARGE or jump.back >= DWELL_SAMPLES:
            jump.size = 0.0
        return RETURNED

    change = abs(level - jump.last)
    if not jump.count or change > size / 2:
        jump.count, jump.low, jump.high, jump.largest, change = 0, level, level, 0.0, math.inf
    else:
        jump.low, jump.high, jump.largest = min(jump.low, level), max(jump.high, level), max(jump.largest, change)
    if change > max(8 * step, 0.025):
        jump.steady, jump.steady_since = 0, time
    jump.last, jump.count, jump.steady, jump.back = level, jump.count + 1, jump.steady + 1, 0

    # The sea can rise as a wall, but cannot fall as one, so a fall needs more proof.
    rising = jump.size > 0 and not jump.returns
    moved = jump.high - jump.low - slack
    smooth = jump.count >= (4 if rising else 6) and moved > (2 if rising else 2.5) * jump.largest
    if smooth and moved > max(size * (0.08 if rising else 0.2), 12 * step, 0.08):
        return WAVE
    steady = jump.steady >= DWELL_SAMPLES and time - jump.steady_since >= DWELL and not jump.returns
    return STEP if steady or time - jump.time > EPISODE and jump.count >= DWELL_SAMPLES else UNDECIDED
