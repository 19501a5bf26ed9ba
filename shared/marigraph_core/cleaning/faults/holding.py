"""When too many samples misfit to be spikes: believe them as a wave, or hold them back and follow the jump."""

import math

from marigraph_core.cleaning.faults import jumps, pca, spikes
from marigraph_core.cleaning.faults.pca import HELD, JUDGED, OPEN, SLOTS
from marigraph_core.cleaning.faults.spikes import SHEER, SMALLEST
from marigraph_core.cleaning.state import State, knows_tide, rule, slack
from marigraph_core.cleaning.tsunami import alert
from marigraph_core.quality import RAISED_ABOVE, Flag, Reason

FINE = 30.0  # seconds; samples closer than this show even a bore as a slope
COARSE = 90.0  # seconds; samples this far apart show a tsunami as jumps
BLIND_BAND = 0.7  # metres, at the widest
UNDO_WITHIN = 7200.0  # seconds for which a step may yet prove to have been a fault
BORE_WITHIN = 900.0  # or a bore


def before_search(state: State, known: int, change: float) -> None:
    """Follow a jump with the newest sample. One may also start at it, where the PCA could not tell."""
    jump, calm, size = state.jump, state.window.calm[-1], state.shift
    if not jump.size:
        recent = state.clock - state.shift_time < UNDO_WITHIN
        if recent and abs(calm - state.sea + size) < abs(size) / 4 and change > max(abs(size) / 2, 12 * state.step):
            shift(state, -size)
            pca.forget(state.window, 1)
            jumps.begin(jump, state.clock, calm, size)
            state.shift, jump.returns = 0.0, 1
        elif (
            known < (1 if state.alert.level else OPEN)
            and not state.model.trusting
            and abs(calm - state.sea) > 0.15 + 10 * state.step + slack(state)
        ):
            jumps.begin(jump, state.clock, state.sea, calm - state.sea)
    if jump.size:
        _follow(state, SLOTS - 1)


def after_search(state: State) -> None:
    """Look for a wave that cannot wait for the minute's mean, and for odd samples too many to be spikes."""
    window = state.window
    if state.seen >= 10 and abs(window.calm[-1] - window.calm[-4]) > jumps.LARGE and spikes.even_moves(state) == 3:
        spikes.believe(state, 3)
        alert.sound(state.alert, window.level[-1] - state.expected)
    if window.odd[-1]:
        _weigh_odd(state)
    elif _races(state):
        alert.sound(state.alert, window.level[-1] - state.expected)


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
    if state.interval >= COARSE and not kept and min(up, down) > max(warning.limit, abs(size) / 5):
        spikes.believe(state, SLOTS - first)  # a fault keeps to one side of the sea
        alert.sound(warning, size)
    if odd < OPEN or not window.odd[-1]:
        return

    level = not kept and _levels_off(state, first, size)
    # Coarse samples of a wave are as sudden as a fault, but they do not fall by metres and stay there.
    telling = state.interval < COARSE or abs(state.model.bias) > 0.05 or down > max(SHEER, 5 * up)
    abrupt = kept > 0 or max(largest, abs(start)) > 0.45 * abs(size)
    sudden = telling and abs(size) > max(0.2, 15 * state.step) and state.interval <= alert.COARSEST
    # A sensor steps at an instant. If even fine samples catch the level on its way up, it is a bore.
    margin = max(size / 12, 6 * state.step)
    if level and state.interval < FINE and size > jumps.LARGE and margin < start < _lowest(state, first) - margin:
        spikes.believe(state, SLOTS - first)
        alert.sound(warning, size)
    elif abrupt and (level or sudden) and not abs(size) < 3 * abs(warning.peak):
        _hold_from(state, first, size)
    elif not kept:
        spikes.believe(state, SLOTS - first)


def _lowest(state: State, first: int) -> float:
    """The least rise of the samples after `first`; minus infinity from a sensor too faulty to be believed."""
    low = -math.inf if spikes.is_faulty(state) else math.inf
    for slot in range(first + 1, SLOTS):
        low = min(low, state.window.calm[slot] - state.sea)
    return low


def _hold_from(state: State, first: int, size: float) -> None:
    jumps.begin(state.jump, state.clock, state.sea, size)
    # At a fixed reflector the reading sticks, jumps ahead of the tide, and sticks again.
    lagged = size * state.flat.last_lag > 0 and state.clock - state.flat.lag_time < 300 + 5 * state.interval
    if lagged and abs(size) < BLIND_BAND:
        state.alert.excused = max(state.alert.excused, abs(size) / 2)
    for slot in range(first, SLOTS):
        if state.jump.size and not math.isnan(state.window.level[slot]):
            _follow(state, slot)


def water_lost(state: State) -> None:
    """A sensor that fails as the water races by has seen a wave, though too little of it for the other tests."""
    moves = spikes.even_moves(state)
    if (
        moves >= 2
        and abs(state.window.calm[-1] - state.window.calm[-3]) > SHEER
        and state.alert.armed
        and not state.jump.size
    ):
        spikes.believe(state, moves)
        alert.sound(state.alert, state.window.level[-1] - state.expected)


def alert_raised(state: State) -> None:
    """A wall of water that stood for minutes before it moved, or a crest after a gap, has been taken for a step."""
    if state.shift and state.clock - state.shift_time < BORE_WITHIN:
        state.alert.peak = state.shift + state.alert.peak
        alert.sound(state.alert, state.shift)
        shift(state, -state.shift)
        state.shift = 0.0


def _races(state: State) -> bool:
    """Whether fine samples have moved so far, and so evenly, that there is no need to wait for the minute's mean."""
    window = state.window
    least = 0.15 + 10 * state.step + (2 * state.alert.limit if state.alert.armed else jumps.LARGE)
    if state.interval >= FINE or state.seen < 10 or abs(window.level[-1] - state.expected) < least / 2:
        return False
    last, largest = window.calm[-1], 0.0
    for slot in range(SLOTS - 2, -1, -1):
        if pca.trusted(window, slot):
            last, largest = window.calm[slot], max(largest, abs(window.calm[slot] - last))
            if abs(window.calm[-1] - last) > max(least, 3 * largest):
                return True
    return False


def _levels_off(state: State, first: int, size: float) -> bool:
    """Whether the samples from `first` stand at one new level. The first may be a mean of the old and the new."""
    low, high = math.inf, -math.inf
    for slot in range(first + 1, SLOTS):
        if not math.isnan(state.window.level[slot]):
            low, high = min(low, state.window.calm[slot]), max(high, state.window.calm[slot])
    clear = abs(size) - (high - low) > max(SMALLEST, 4 * state.step)
    return clear and high - low < 0.25 * abs(size) + 4 * state.step


def _follow(state: State, slot: int) -> None:
    window, jump = state.window, state.jump
    time, calm, size = state.clock - (SLOTS - 1 - slot) * state.interval, window.calm[slot], jump.size
    still = state.flat.improbability > 6
    proof = 9 if state.interval < FINE or spikes.is_faulty(state) else OPEN
    home = state.expected - state.rise
    if knows_tide(state) and abs(calm - home) < abs(jump.sea - home) / 3:
        jump.sea, jump.count = calm, 0  # what was last taken for the sea was already astray
    outcome = jumps.follow(jump, time, calm, window.level[slot] - calm, state.step, slack(state), still, proof)
    if outcome == jumps.WAVE and slot < SLOTS - 1:
        outcome = jumps.UNDECIDED  # three faulty samples may happen to curve; the later ones must agree
    if outcome == jumps.UNDECIDED or outcome == jumps.RETURNED:
        if outcome == jumps.UNDECIDED:
            window.odd[slot], window.fitted[slot] = HELD, math.nan
        else:
            spikes.acquit(state, slot)
            window.odd[slot], window.fitted[slot] = 0.0, window.level[slot]
        fell = size < -SHEER and jump.high - jump.low < -size / 3 and state.alert.level <= RAISED_ABOVE
        for held in range(JUDGED, slot + 1):
            if window.odd[held] == HELD and (jump.returns or fell):
                rule(state, window.row[held], Flag.REJECTED, Reason.DROPOUT)
            elif window.odd[held] == HELD:
                rule(state, window.row[held], Flag.SUSPECT, Reason.STEP)
        return

    count = min(jump.count + SLOTS - 1 - slot, SLOTS)
    jump.size = 0.0
    pca.forget(window, count)
    spikes.believe(state, count)
    if outcome == jumps.STEP:
        rule(state, window.row[slot], Flag.SUSPECT, Reason.STEP)
        state.shift, state.shift_time = calm - jump.sea, state.clock
        shift(state, state.shift)
    elif outcome == jumps.WAVE:
        state.step = max(state.step, math.sqrt(jump.changes / jump.samples) / 2)
        alert.sound(state.alert, size)
    else:
        state.step, state.adrift = math.sqrt(jump.changes / jump.samples), 1
        for test in range(len(state.alert.limits.hour)):
            state.alert.limits.hour[test] += state.step**2


def shift(state: State, metres: float) -> None:
    """Expect the level this much higher from now on."""
    state.new_datum, state.home = state.row, state.home + metres
    state.alert.tide.weights[0] += metres
    state.expected += metres
    alert.rejoin(state.alert, state.step)
