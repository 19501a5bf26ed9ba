"""Holding samples back after a jump, until it is known what it was, and acting on that."""

import math

from marigraph_core.cleaning.faults import fronts, jumps, pca, spikes, swings
from marigraph_core.cleaning.faults.pca import HELD, JUDGED, OPEN, SLOTS
from marigraph_core.cleaning.faults.spikes import SHEER
from marigraph_core.cleaning.state import FINE, State, knows_tide, rule, slack
from marigraph_core.cleaning.tsunami import alert
from marigraph_core.quality import RAISED_ABOVE, Flag, Reason

YOUNG = 10  # changes seen, before their usual size is known
BLIND_BAND = 0.7  # metres, at the widest
BOAT = 0.3  # metres by which the top of a moored boat rises and falls, as its deck drifts through the beam
FASTEST_FALL = 2 / 60  # m/s
UNDO_WITHIN = 7200.0  # seconds for which a step may yet prove to have been a fault
BORE_WITHIN = 900.0  # or a bore


def before_search(state: State, known: int, change: float) -> None:
    """Follow a jump with the newest sample. One may also start at it, where the PCA could not tell."""
    jump, calm, size = state.jump, state.window.calm[-1], state.shift
    if not jump.size:
        blind = known < 1 if state.alert.level else known < OPEN or state.clock - state.sea_time > 4.5 * state.interval
        reach = 0.15 + 10 * state.step + slack(state)
        recent = state.clock - state.shift_time < UNDO_WITHIN
        if recent and abs(calm - state.sea + size) < abs(size) / 4 and change > max(abs(size) / 2, 12 * state.step):
            shift(state, -size)
            pca.forget(state.window, 1)
            jumps.begin(jump, state.clock, calm, size)
            state.shift, jump.returns = 0.0, 1
        elif blind and state.seen >= YOUNG and not state.model.trusting and abs(calm - state.sea) > reach:
            _begin(state, calm - state.sea)
    if jump.size:
        _follow(state, SLOTS - 1)


def hold_from(state: State, first: int, size: float) -> None:
    """Follow a jump that began at slot `first`."""
    _begin(state, size)
    # At a fixed reflector the reading sticks, jumps ahead of the tide, and sticks again.
    lagged = size * state.flat.last_lag > 0 and state.clock - state.flat.lag_time < 300 + 5 * state.interval
    if lagged and abs(size) < BLIND_BAND:
        state.alert.excused = max(state.alert.excused, abs(size) / 2)
    for slot in range(first, SLOTS):
        if state.jump.size and not math.isnan(state.window.level[slot]):
            _follow(state, slot)


def alert_raised(state: State) -> None:
    """A wall of water that stood for minutes before it moved, or a crest after a gap, has been taken for a step."""
    if state.shift and state.clock - state.shift_time < BORE_WITHIN:
        state.alert.peak = state.shift + state.alert.peak
        alert.sound(state.alert, state.shift)
        shift(state, -state.shift)
        state.shift = 0.0


def shift(state: State, metres: float) -> None:
    """Expect the level this much higher from now on."""
    state.new_datum, state.home = state.row, state.home + metres
    state.alert.tide.weights[0] += metres
    state.expected += metres
    if not knows_tide(state):  # what little was learnt may have been of a fault
        state.expected = state.last + state.rise
        alert.start(state.alert, state.clock, state.expected)
    alert.rejoin(state.alert, state.step)


def _begin(state: State, size: float) -> None:
    jumps.begin(state.jump, state.clock, state.sea, size)
    # Fine samples show a bore's front. A surface that came without one, over the water, may be a boat.
    if state.interval < FINE and size > 0 and state.hidden_time > state.sea_time:
        state.jump.sway = BOAT


def _is_wave(state: State, slot: int, proof: int) -> bool:
    """Whether the readings since the jump swing, came by degrees, or have been well to both sides of the sea."""
    jump, front = state.jump, state.jump.front
    enough = jump.samples >= proof and jump.high - jump.low >= jump.sway
    if enough and (swings.is_train(state, slot) or swings.has_swept(state, slot)):
        return True
    possible = abs(front.travel) > BLIND_BAND and front.travel > -2 * FASTEST_FALL * state.interval
    clipped = possible and front.rest == 2 and state.flat.repeats >= 2  # the end of a scale that was not given
    if not jump.sway and fronts.is_water(front, clipped):
        return True
    orderly = not front.zigzags and abs(jump.size) > jumps.LARGE
    return min(jump.above, jump.below) >= 2 and (orderly or state.alert.level > RAISED_ABOVE)


def _follow(state: State, slot: int) -> None:
    window, jump = state.window, state.jump
    time, calm, size = state.clock - (SLOTS - 1 - slot) * state.interval, window.calm[slot], jump.size
    still = state.flat.improbability > 6
    proof = 9 if state.interval < FINE or spikes.is_faulty(state) else OPEN
    proof += size < 0  # the sea can rise as a wall, but cannot fall as one
    home = state.expected - state.rise
    if knows_tide(state) and abs(calm - home) < abs(jump.sea - home) / 3:
        jump.sea, jump.count = calm, 0  # what was last taken for the sea was already astray
    outcome = jumps.follow(jump, time, calm, window.level[slot] - calm, state.step, slack(state), still, proof)
    if _is_wave(state, slot, proof):
        outcome, jump.count = jumps.WAVE, jump.samples
    if outcome == jumps.WAVE and slot < SLOTS - 1:
        outcome = jumps.UNDECIDED  # three faulty samples may happen to curve; the later ones must agree
    choppy = min(jump.above, jump.below) >= OPEN and jump.changes < jump.samples * SHEER**2
    if choppy and (state.interval < FINE or state.fresh < YOUNG):
        outcome = jumps.ROUGH if outcome != jumps.WAVE else outcome  # wind waves, unlike a fault, go both ways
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
        if state.interval >= FINE:  # the alert averages finer samples, and sees their chop for itself
            for test in range(len(state.alert.limits.hour)):
                state.alert.limits.hour[test] += state.step**2
