"""Sudden changes that are more than spikes: the front of a wave, or a jump to be held back."""

import math

from marigraph_core.cleaning.faults import fronts, holding, jumps, pca, spikes
from marigraph_core.cleaning.faults.holding import YOUNG
from marigraph_core.cleaning.faults.pca import JUDGED, OPEN, SLOTS
from marigraph_core.cleaning.faults.spikes import SHEER, SMALLEST
from marigraph_core.cleaning.state import COARSE, FINE, State
from marigraph_core.cleaning.tsunami import alert


def after_search(state: State) -> None:
    """Look for a wave that cannot wait for the minute's mean, and for odd samples too many to be spikes."""
    window = state.window
    start, end = window.calm[-4], window.calm[-1]
    recovering = window.odd[-4] and abs(end - state.sea) < abs(start - state.sea)  # from a fault
    far = abs(end - start) > jumps.LARGE and not recovering
    if state.seen >= YOUNG and far and spikes.even_moves(state) == 3:
        spikes.believe(state, 3)
        alert.sound(state.alert, window.level[-1] - state.expected)
    if window.odd[-1]:
        _weigh_odd(state)
    elif _races(state):
        alert.sound(state.alert, window.level[-1] - state.expected)


def water_lost(state: State) -> None:
    """A sensor that fails as the water races by has seen a wave, though too little of it for the other tests."""
    moves, calm = spikes.even_moves(state), state.window.calm
    raced = moves >= 2 and abs(calm[-1] - calm[-3]) > SHEER and state.alert.armed > 0
    if state.jump.size:
        moves, raced = OPEN, fronts.is_racing(state.jump.front) and not math.isnan(calm[-1])
    if raced:
        state.jump.size = 0.0
        spikes.believe(state, moves)
        alert.sound(state.alert, state.window.level[-1] - state.expected)


def _weigh_odd(state: State) -> None:
    window, warning = state.window, state.alert
    for slot in range(SLOTS):
        state.sea = window.calm[slot] if pca.trusted(window, slot) else state.sea
    # Gather the samples that are far out, back to where two in a row were with the sea.
    odd, kept, gap, first, up, down, largest = 0, 0, 0, SLOTS - 1, -math.inf, -math.inf, 0.0
    for slot in range(SLOTS - 1, -1, -1):
        offset = window.calm[slot] - state.sea
        if math.isnan(window.level[slot]):
            continue
        trailing = slot >= JUDGED and not (gap or kept)
        if window.odd[slot] and (trailing or abs(offset) >= abs(window.calm[-1] - state.sea) / 5):
            largest = max(largest, abs(window.calm[slot] - window.calm[first]))
            odd, kept, gap, first, up, down = odd + 1, kept + gap, 0, slot, max(up, offset), max(down, -offset)
        elif gap:
            break
        else:
            gap = 1
    size, start = up if up > down else -down, window.calm[first] - state.sea
    swings = not kept or (odd >= 3 and not spikes.is_faulty(state))
    if state.interval >= COARSE and swings and min(up, down) > max(warning.limit, abs(size) / 5):
        spikes.believe(state, SLOTS - first)  # a fault keeps to one side of the sea
        alert.sound(warning, size)
    if odd < OPEN or not window.odd[-1]:
        return

    level = not kept and _levels_off(state, first, size)
    # Coarse samples of a wave are as sudden as a fault, but they do not fall by metres and stay there.
    telling = state.interval < COARSE or abs(state.model.bias) > pca.DENSE or down > max(SHEER, 5 * up)
    abrupt = kept > 0 or max(largest, abs(start)) > 0.45 * abs(size)
    sudden = telling and abs(size) > max(0.2, 15 * state.step) and state.interval <= alert.COARSEST
    # A sensor steps at an instant. If even fine samples catch the level on its way up, it is a bore.
    margin = max(size / 12, 6 * state.step)
    if level and state.interval < FINE and size > jumps.LARGE and margin < start < _lowest(state, first) - margin:
        spikes.believe(state, SLOTS - first)
        alert.sound(warning, size)
    elif abrupt and (level or sudden) and not abs(size) < 3 * abs(warning.peak):  # less is part of a raised alert
        holding.hold_from(state, first, size)
    elif not kept:
        spikes.believe(state, SLOTS - first)


def _levels_off(state: State, first: int, size: float) -> bool:
    """Whether the samples from `first` stand at one new level. The first may be a mean of the old and the new."""
    low, high = math.inf, -math.inf
    for slot in range(first + 1, SLOTS):
        if not math.isnan(state.window.level[slot]):
            low, high = min(low, state.window.calm[slot]), max(high, state.window.calm[slot])
    clear = abs(size) - (high - low) > max(SMALLEST, 4 * state.step)
    return clear and high - low < 0.25 * abs(size) + 4 * state.step


def _lowest(state: State, first: int) -> float:
    """The least rise of the samples after `first`; minus infinity from a sensor too faulty to be believed."""
    low = -math.inf if spikes.is_faulty(state) else math.inf
    for slot in range(first + 1, SLOTS):
        low = min(low, state.window.calm[slot] - state.sea)
    return low


def _races(state: State) -> bool:
    """Whether fine samples have moved so far, and so evenly, that there is no need to wait for the minute's mean."""
    window = state.window
    least = 0.15 + 10 * state.step + (2 * state.alert.limit if state.alert.armed else jumps.LARGE)
    if state.interval >= FINE or state.seen < YOUNG or abs(window.level[-1] - state.expected) < least / 2:
        return False
    last, largest = window.calm[-1], 0.0
    for slot in range(SLOTS - 2, -1, -1):
        if pca.trusted(window, slot):
            last, largest = window.calm[slot], max(largest, abs(window.calm[slot] - last))
            if abs(window.calm[-1] - last) > max(least, 3 * largest):
                return True
    return False
