"""The ends of the sensor's scale, and the bed: the largest wave must not pass for a broken sensor."""

from marigraph_core.cleaning.faults import pca, spikes
from marigraph_core.cleaning.state import State, rule, slack
from marigraph_core.cleaning.tsunami import alert
from marigraph_core.quality import RAISED_ABOVE, Flag, Reason

WET = 0.05  # metres of water over the bed, below which the harbour is dry
NEAR = 0.3  # metres; the sea can pass the end unseen from this far, and the tide can be this far out
PERIOD = 1800.0  # seconds, about, from a tsunami's crest to its trough


def side_of(state: State, level: float, given: int) -> int:
    """1 if the reading is off the top, -1 if it is off the bottom or on the bed, else 0."""
    if given == Reason.AT_LEAST or level >= state.highest:
        return 1
    return -1 if given == Reason.AT_MOST or level <= max(state.lowest, state.bed + WET) else 0


def judge_end(state: State, level: float, side: int) -> None:
    """It is the sea if the sea was near, or on its way. Otherwise something is in front of the sensor."""
    window, warning = state.window, state.alert
    calm, departure, unseen = level - state.rise, level - state.expected, state.clock - state.sea_time
    if level < state.bed - NEAR:
        rule(state, state.row, Flag.REJECTED, Reason.OUT_OF_RANGE)
        return
    near = state.bound == side or not side * (calm - state.sea) > NEAR + 8 * state.step + slack(state)
    rushed = _rushed(state, calm, side * departure)
    in_waves = warning.level > RAISED_ABOVE and abs(warning.peak) > abs(departure) / 4 and unseen < PERIOD
    # No obstacle is off both ends in turn.
    both_ends = -state.blocked * side * state.interval > 100 and state.clock - state.blocked_time < PERIOD
    if not (near or rushed or in_waves or both_ends):
        state.blocked, state.blocked_time = state.blocked * (state.blocked * side > 0) + side, state.clock
        rule(state, state.row, Flag.REJECTED, Reason.OBSTRUCTED if side > 0 else Reason.OUT_OF_RANGE)
        return

    if rushed:
        spikes.believe(state, 3)
    arrived = state.bound != side and (rushed or both_ends or in_waves or warning.armed > 0)
    if arrived and side * departure > (NEAR if rushed else max(NEAR, min(warning.limit, 1.0))):
        alert.sound(warning, departure)
        state.step = max(state.step, abs(departure) * min(state.interval / PERIOD, 1.0))
    pca.forget(window, 0)
    state.bound, state.blocked, state.jump.size = side, 0, 0.0
    state.last, state.sea, state.sea_time = calm, calm, state.clock
    wave = warning.level > RAISED_ABOVE and side * departure > 0
    if wave:
        warning.calm, state.departure, state.model.trusting = 0.0, departure, pca.OPEN
    else:
        state.adrift = 1
    if side < 0 and level <= state.bed + WET and not wave:
        rule(state, state.row, Flag.MISSING, Reason.DRY)
    else:
        rule(state, state.row, Flag.SUSPECT, Reason.AT_LEAST if side > 0 else Reason.AT_MOST)


def _rushed(state: State, end: float, way: float) -> bool:
    """Whether the last readings were moving from the tide to this end, which is `way` metres from it."""
    calm = state.window.calm
    last, before, earlier = way - abs(end - calm[-1]), way - abs(end - calm[-2]), way - abs(end - calm[-3])
    if not (way > NEAR and last > max(way / 10, 8 * state.step) and last - earlier > 6 * state.step):
        return False
    # Fine samples show a wave's front more than once. A single one may be a bird about to land.
    return earlier > 0.3 * way or (last > before + way / 50 and (before > earlier + way / 20 or state.interval > 10))
