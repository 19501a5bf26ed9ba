"""Verdicts from the PCA: a sample that misfits its window is a spike, unless the sea itself has changed."""

import math

from marigraph_core.cleaning.faults import pca
from marigraph_core.cleaning.faults.pca import HELD, JUDGED, ODD, OPEN, SLOTS
from marigraph_core.cleaning.state import FASTEST_TIDE, State, rule
from marigraph_core.quality import RAISED_ABOVE, Flag, Reason

SMALLEST = 0.04  # metres; a smaller misfit keeps its level
SHEER = 1.0  # metres; the sea does not fall so far between two samples and stay there


def find(state: State) -> None:
    window = state.window
    pca.search(state.model, window)
    later = False  # whether a later sample is with the sea, which is what tells a spike from a change
    for slot in range(SLOTS - 1, JUDGED - 1, -1):
        if window.odd[slot] != HELD and not math.isnan(window.level[slot]):
            offset = window.level[slot] - window.fitted[slot]
            if abs(offset) > SMALLEST:
                sheer = offset < -SHEER and state.alert.level <= RAISED_ABOVE
                rule(state, window.row[slot], Flag.REJECTED if later or sheer else Flag.SUSPECT, Reason.SPIKE)
            else:
                acquit(state, slot)
            later = later or not window.odd[slot]

    # Small, dense faults would be learnt as normal. They do not move the median change, so that can tell them.
    before, level, after = window.calm[JUDGED - 1], window.calm[JUDGED], window.calm[JUDGED + 1]
    offset = min(abs(level - before), abs(level - after))
    if not (window.odd[JUDGED] or window.odd[JUDGED - 1]) and offset > max(
        5 * state.step, 2 * abs(after - before), 0.01
    ):
        window.odd[JUDGED], window.fitted[JUDGED] = ODD, window.level[JUDGED] - level + (before + after) / 2
    pca.learn(state.model, window)


def acquit(state: State, slot: int) -> None:
    """Take back a verdict of a spike or a jump."""
    row = state.window.row[slot]
    reason = int(state.reasons[int(row) % OPEN])
    if reason == Reason.SPIKE or reason == Reason.DROPOUT or state.window.odd[slot] == HELD:
        rule(state, row, Flag.GOOD, Reason.NONE)


def believe(state: State, count: int) -> None:
    """The last `count` samples were the sea after all, which is rougher than was thought."""
    window = state.window
    for slot in range(SLOTS - count, SLOTS):
        if window.odd[slot]:
            acquit(state, slot)
            state.model.trusting = OPEN
        window.odd[slot], window.fitted[slot] = 0.0, window.level[slot]


def is_faulty(state: State) -> bool:
    """Whether so many samples are odd that a few in a row could look like anything."""
    return state.model.rate > 0.08


def even_moves(state: State) -> int:
    """For how many samples, up to three, the level has made large and even moves to one side."""
    if is_faulty(state):
        return 0
    calm = state.window.calm
    least = max(6 * state.step, 0.02) + (0.0 if state.alert.armed else FASTEST_TIDE * state.interval)
    side = math.copysign(1.0, calm[-1] - calm[-2])
    last = side * (calm[-1] - calm[-2])
    for count in range(3):
        move = side * (calm[-1 - count] - calm[-2 - count])
        if not (move > least and last / 2.5 < move < 2.5 * last):
            return count
    return 3
