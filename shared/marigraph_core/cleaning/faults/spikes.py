"""Verdicts from the PCA: a sample that misfits its window is a spike, unless the sea itself has changed."""

import math

from marigraph_core.cleaning.faults import pca, swings
from marigraph_core.cleaning.faults.pca import HELD, JUDGED, ODD, OPEN, SLOTS
from marigraph_core.cleaning.state import COARSE, FASTEST_TIDE, FINE, State, rule
from marigraph_core.cleaning.tsunami import alert
from marigraph_core.quality import RAISED_ABOVE, Flag, Reason

SMALLEST = 0.0405  # metres; a smaller misfit keeps its level
SHEER = 1.0  # metres; the sea does not fall so far between two samples and stay there


def find(state: State) -> None:
    window = state.window
    pca.search(state.model, window)
    later = False  # whether a later sample is with the sea, which is what tells a spike from a change
    for slot in range(SLOTS - 1, JUDGED - 1, -1):
        if window.odd[slot] != HELD and not math.isnan(window.level[slot]):
            offset = window.level[slot] - window.fitted[slot]
            if abs(offset) > SMALLEST and not (state.interval < FINE and _is_in_line(state, slot)):
                sheer = offset < -SHEER and state.alert.level <= RAISED_ABOVE
                rule(state, window.row[slot], Flag.REJECTED if later or sheer else Flag.SUSPECT, Reason.SPIKE)
                if later and window.row[slot] == state.peak_row:
                    alert.retract_peak(state.alert)
            else:
                acquit(state, slot)
            later = later or not window.odd[slot]

    _find_lone(state)
    pca.learn(state.model, window)


def _is_in_line(state: State, slot: int) -> bool:
    """Whether it is near the line between its trusted neighbours. The PCA reads too much into wind waves."""
    window, before, after = state.window, slot - 1, slot + 1
    while before > 0 and not pca.trusted(window, before):
        before -= 1
    while after < SLOTS and not pca.trusted(window, after):
        after += 1
    if after == SLOTS:
        return False
    line = (window.calm[before] * (after - slot) + window.calm[after] * (slot - before)) / (after - before)
    return abs(window.calm[slot] - line) < max(SMALLEST, 2 * state.step)


def _find_lone(state: State) -> None:
    """The PCA would learn dense faults as normal. But they stand alone, to one side, and leave most changes small."""
    window, model = state.window, state.model
    before, level, after = window.calm[JUDGED - 1], window.calm[JUDGED], window.calm[JUDGED + 1]
    if math.isnan(before + level + after):
        return
    model.quiet = model.quiet * 1.015 if abs(level - before) > model.quiet else max(model.quiet / 1.045, 0.001)
    offset = max(level - max(before, after), 0.0) + min(level - min(before, after), 0.0)
    side = math.copysign(1.0, offset) if abs(offset) > max(4 * model.quiet, 0.0155) else 0.0
    model.bias += (side - model.bias) / pca.MEMORY
    dense = side * model.bias > pca.DENSE
    stark = abs(offset) > max(5 * state.step, 2 * abs(after - before), 0.0105)
    if (dense or stark) and not (window.odd[JUDGED] or window.odd[JUDGED - 1] or window.odd[JUDGED + 1]):
        window.odd[JUDGED], window.fitted[JUDGED] = ODD, window.level[JUDGED] - level + (before + after) / 2
        if dense and abs(level - (before + after) / 2) > SMALLEST:
            rule(state, window.row[JUDGED], Flag.REJECTED, Reason.SPIKE)


def reprieve(state: State) -> None:
    """Keep the level of an odd sample whose verdict is due, if it may be part of a wave."""
    if not (state.window.odd[JUDGED] and swings.is_swinging(state)):
        return
    if state.jump.size:  # to end a jump takes proof
        rule(state, state.window.row[JUDGED], Flag.SUSPECT, Reason.STEP)
    elif state.interval < COARSE:
        believe(state, OPEN)
    else:  # coarse samples raise the alert by being odd on both sides of the sea
        acquit(state, JUDGED)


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
