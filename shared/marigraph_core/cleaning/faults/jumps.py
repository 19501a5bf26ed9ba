"""After a jump: is it a dropout, a step of the datum, or a wave?

A dropout is ragged or dead still, and comes back. After a step the sea goes on as before. A wave keeps moving,
and smoothly. All levels here have the tide's rise and fall taken out.
"""

import math
from dataclasses import dataclass, field

from marigraph_core.cleaning.faults import fronts

UNDECIDED, RETURNED, STEP, WAVE, ROUGH = range(5)
LARGE = 0.5  # metres; after a jump this large, more are expected
DWELL = 180.0  # seconds, and
DWELL_SAMPLES = 8  # samples, for which a new level must be steady to be believed
MOORED = 1800.0  # seconds, instead, if it may be a boat
EPISODE = 3600.0  # seconds after which ragged readings are taken for a rough sea


@dataclass
class Jump:
    size: float = 0.0  # 0 while the readings are with the sea
    sea: float = math.nan  # where the sea was last seen
    time: float = 0.0
    samples: int = 0
    back: int = 0  # samples in a row that were with the sea again
    returns: int = 0
    above: int = 0  # samples well clear of the sea, on each side
    below: int = 0
    first_rise: float = 0.0  # the tide's, at the first of them
    last: float = math.nan
    front: fronts.Front = field(default_factory=fronts.Front)
    sway: float = 0.0  # how far the surface may move and yet be a boat
    origin: float = 0.0  # where the sea was at the jump
    changes: float = 0.0  # the sum of the squared changes between its samples
    # The present stretch of readings that are away from the sea.
    count: int = 0
    rise: float = 0.0  # the tide's, when it began
    low: float = 0.0
    high: float = 0.0
    largest: float = 0.0  # change between two samples
    steady: int = 0
    steady_since: float = 0.0


def begin(jump: Jump, time: float, sea: float, size: float) -> None:
    jump.size, jump.time = size, time
    jump.sea = jump.origin = jump.last = sea
    jump.samples = jump.back = jump.returns = jump.count = jump.above = jump.below = 0
    jump.changes = jump.sway = 0.0
    fronts.begin(jump.front)


def follow(
    jump: Jump, time: float, level: float, rise: float, step: float, slack: float, still: bool, proof: int
) -> int:
    """`step` is the sea's usual change between samples, and `slack` how far it may have strayed while unseen.

    `still` says that the reading has frozen, and `proof` is the fewest samples that can show a wave.
    """
    size, change = abs(jump.size), abs(level - jump.last)
    fronts.follow(jump.front, level - jump.last, max(size / 15, 6 * step))
    jump.changes += change**2 if jump.samples else 0.0
    jump.last, jump.samples = level, jump.samples + 1
    jump.first_rise = rise if jump.samples == 1 else jump.first_rise
    clear = size / 4 + abs(rise - jump.first_rise)  # the tide can carry the sea past a stuck reading
    jump.above += level - jump.origin > clear
    jump.below += level - jump.origin < -clear
    near = min(size / 3, size / 12 + 6 * step + slack)
    if abs(level - jump.sea) < near and (jump.count < 2 or change > size / 4):
        jump.sea, jump.count, jump.returns, jump.back = level, 0, jump.returns + (jump.count > 0), jump.back + 1
        if jump.back >= (DWELL_SAMPLES if size > LARGE else 2):
            jump.size = 0.0
        return RETURNED

    if not jump.count or change > size / 2:
        jump.count, jump.low, jump.high, jump.largest, jump.rise, change = 0, level, level, 0.0, rise, math.inf
    else:
        jump.low, jump.high, jump.largest = min(jump.low, level), max(jump.high, level), max(jump.largest, change)
    if still or change > max(8 * step, 0.025):
        jump.steady, jump.steady_since = 0, time
    jump.count, jump.steady, jump.back = jump.count + 1, jump.steady + 1, 0

    rising = jump.size > 0 and not jump.returns
    moved = jump.high - jump.low - abs(rise - jump.rise)  # a still reading seems to move against the tide
    drifts = jump.count >= (proof if rising else proof + 3) and moved > (2.2 if rising else 3.5) * jump.largest
    if drifts and moved > max(size * (0.06 if rising else 0.2), least_drift(step, slack), jump.sway):
        return WAVE
    patience = min(1 + jump.returns, 5)
    dwell = MOORED if jump.sway else patience * DWELL
    if jump.steady >= patience * DWELL_SAMPLES and time - jump.steady_since >= dwell:
        return STEP
    return ROUGH if time - jump.time > EPISODE and jump.samples > 4 * DWELL_SAMPLES and not still else UNDECIDED


def least_drift(step: float, slack: float) -> float:
    """How far readings must move by degrees for it to be more than the sea's own noise and wandering."""
    return max(8 * step + slack / 2, 0.08)
