"""One sample's way through the cleaner.

This and all that it calls are plain loops over plain numbers: the gauge interprets them, and a host compiles them.
"""

import math

from marigraph_core.cleaning.faults import ends, flats, holding, onsets, pca, spikes, swings
from marigraph_core.cleaning.faults.pca import FIRST, OPEN, SLOTS
from marigraph_core.cleaning.samples import Codes, Floats
from marigraph_core.cleaning.state import COARSE, State, knows_tide, rule
from marigraph_core.cleaning.tsunami import alert, limits, tide
from marigraph_core.quality import RAISED_ABOVE, Flag, Reason

FASTEST_SURGE = 1 / 3600  # m/s
IMPOSSIBLE = 40.0  # metres from the expected level; no gauge has measured such a wave
HIGHEST_LAKE = 6000.0  # metres above any datum; beyond it is a code for "missing"


def judge_all(state: State, times: Floats, levels: Floats, given: Codes, out: Floats) -> None:
    """Row i of `out` gets the alert, the departure and a change of datum at sample i, and the verdict on i - 3."""
    warning = state.alert
    for i in range(len(times)):
        _advance(state, float(times[i]))
        level = _believed(state, float(levels[i]), int(given[i]))
        if not math.isnan(level):
            state.departure = level - state.expected
        closed, peak = warning.closed, abs(warning.peak)
        alert.gather(warning, state.clock, level, state.interval, state.flat.lag, state.step)
        if abs(warning.peak) > peak:
            state.peak_row = state.row
        if warning.closed != closed:
            state.expected = tide.expect(warning.tide, state.clock)
        if warning.level <= RAISED_ABOVE:
            warning.onset = warning.peak = math.nan
        elif math.isnan(warning.onset):
            warning.onset = state.time
            holding.alert_raised(state)
        due = (state.row + 1) % OPEN
        out[i, 0], out[i, 1], out[i, 2] = warning.level, state.departure, state.new_datum == state.row
        out[i, 3], out[i, 4] = state.flags[due], state.reasons[due]


def _advance(state: State, time: float) -> None:
    gap = time - state.time
    if not gap > 0:
        gap = state.interval
    state.row, state.time, state.clock, state.departure = state.row + 1, time, state.clock + gap, math.nan
    for _ in range(int(min(gap / state.interval - 0.5, SLOTS))):
        pca.push(state.window, math.nan, math.nan, -1)
    if not math.isnan(state.expected):
        expected = tide.expect(state.alert.tide, state.clock)
        state.rise, state.expected = state.rise + expected - state.expected, expected


def _believed(state: State, level: float, given: int) -> float:
    """Give verdicts on a sample and on those before it. Returns its level if the alert may use it, else NaN."""
    rule(state, state.row, Flag.SUSPECT if given else Flag.GOOD, given)
    side = ends.side_of(state, level, given)
    astray = abs(level - state.expected) > IMPOSSIBLE and state.clock - state.sea_time < 86400 and state.seen > SLOTS
    if math.isnan(level):
        onsets.water_lost(state)
        state.hidden_time = state.clock if given == Reason.OBSTRUCTED else state.hidden_time
        refused = given == Reason.OBSTRUCTED or given == Reason.OUT_OF_RANGE or given == Reason.OPERATOR
        rule(state, state.row, Flag.REJECTED if refused else Flag.MISSING, max(given, 1))
    elif given == Reason.MAINTENANCE and abs(level) <= HIGHEST_LAKE:
        state.adrift, state.bound, state.sea = 1, 0, math.nan
    elif abs(level) > HIGHEST_LAKE or (astray and not state.adrift):
        rule(state, state.row, Flag.REJECTED, Reason.OUT_OF_RANGE)
    elif side:
        ends.judge_end(state, level, side)
    else:
        return _judge_water(state, level)
    pca.push(state.window, math.nan, math.nan, -1)
    return math.nan


def _judge_water(state: State, level: float) -> float:
    window, jump = state.window, state.jump
    if math.isnan(state.expected):
        alert.start(state.alert, state.clock, level)
        state.expected = level
    if state.adrift:
        pca.forget(window, 0)
        state.last = level - state.rise
        holding.shift(state, level - state.expected)
        alert.rejoin(state.alert, 0.1 + 3 * state.step)
        state.new_datum = -1 if state.bound else state.row
        state.adrift, jump.size, state.sea, state.last = 0, 0.0, math.nan, math.nan
    if state.clock - state.alert.closed > 600 + 2 * state.interval:
        state.alert.doubt = math.sqrt(tide.doubt(state.alert.tide, state.clock))
    if state.clock - state.sea_time > alert.LONG_GAP + 12 * state.interval and not jump.size:
        state.fresh = 0
    calm = level - state.rise
    if not state.clock - state.sea_time < 86400 or math.isnan(state.sea):
        state.home = calm
    change, state.last, state.bound = abs(calm - state.last), calm, 0
    if _stands_still(state, level, change):
        return math.nan

    pca.push(window, level, calm, state.row)
    known = 0
    for slot in range(SLOTS - 2, FIRST - 1, -1):
        known += pca.trusted(window, slot)
        if known == OPEN:
            break
    holding.before_search(state, known, change)
    if not jump.size and change >= 0:
        _follow_sea_state(state, change)
    if not window.odd[-1]:
        spikes.find(state)
    spikes.reprieve(state)
    if not jump.size:
        onsets.after_search(state)
    if window.odd[-1]:
        return math.nan
    doubtful = spikes.is_faulty(state) and abs(calm - state.sea) > 6 * state.step and not swings.is_swinging(state)
    if known >= 2 or not math.isnan(state.sea):
        state.sea, state.sea_time = calm, state.clock
    if state.clock - state.alert.closed > 1.5 * state.alert.period:
        state.alert.jolt = pca.largest_change(window)
    # With so few samples a spike cannot be told, but coarse ones cannot wait.
    return level if (known >= 2 or state.interval >= COARSE) and not doubtful else math.nan


def _follow_sea_state(state: State, change: float) -> None:
    """Track the median change. It moves fast at first and after a gap, since a storm may have got up."""
    state.seen, state.fresh = state.seen + 1, state.fresh + 1
    speed = 1.03 + 2 / min(state.seen, 1 + state.fresh)
    larger = change > state.step + 1e-9  # rounded levels can tie with it, and the datum must not break the tie
    state.step = state.step * speed if larger else max(state.step / speed, 0.001)
    if state.seen < 3 * holding.YOUNG:
        state.model.scale = max(state.model.scale, 0.5 * (state.step / 0.01) ** 2)  # a new model expects a centimetre


def _stands_still(state: State, level: float, change: float) -> bool:
    flat, jump, warning = state.flat, state.jump, state.alert
    was_still, lag = flat.reason, flat.lag
    if not flat.reason:
        reach = FASTEST_SURGE * state.interval
        state.home += min(max(state.last - state.home, -reach), reach)
    rise, astray = (state.rise, state.last - state.home) if knows_tide(state) else (math.nan, 0.0)
    flats.follow(flat, state.clock, state.interval, level, rise, astray, state.step, limits.usual(warning.limits, 0))
    if flat.reason and state.window.odd[-1] == pca.ODD and not jump.size:
        return False  # first let the jump to it be seen
    if not flat.reason:
        if was_still and change < 0.05 + 6 * state.step and not jump.size:
            state.sea, state.sea_time = state.last, state.clock
        if was_still and warning.level <= RAISED_ABOVE and abs(jump.size) < holding.BLIND_BAND:
            alert.rejoin(warning, 10 * lag)
        return False
    if flat.reason == Reason.FLAT and not jump.size:  # it may be the sea, and is something to tell a spike by
        pca.push(state.window, level, state.last, -1)
        state.sea, state.sea_time = state.last, state.clock
    else:
        pca.push(state.window, math.nan, math.nan, -1)
    dropped = jump.size < -spikes.SHEER or (jump.size != 0 and jump.returns > 0)
    rule(state, state.row, Flag.REJECTED if dropped or flat.reason == Reason.STUCK else Flag.SUSPECT, flat.reason)
    return True
