"""One sample's way through the cleaner. These are plain loops: the gauge interprets them, and a host compiles them."""

import math
from dataclasses import dataclass, field

from marigraph_core.cleaning import alert, flats, jumps, pca, tide
from marigraph_core.cleaning.alert import Alert
from marigraph_core.cleaning.flats import Flat
from marigraph_core.cleaning.jumps import Jump
from marigraph_core.cleaning.pca import JUDGED, OPEN, SLOTS, Model, Window
from marigraph_core.cleaning.samples import Codes, Floats, filled
from marigraph_core.quality import RAISED_ABOVE, Flag, Reason

SMALLEST_SPIKE = 0.04  # metres; a smaller misfit keeps its level
SHEER = 1.0  # metres; the sea does not fall so far between two samples
WET = 0.05  # metres of water over the bed, below which the harbour is dry
IMPOSSIBLE = 30.0  # metres from the expected level
FASTEST_TIDE = 0.0015  # m/s
CONFIRMED = 7200.0  # seconds after which a step is taken to be for good


@dataclass
class State:
    interval: float = 0.0
    bed: float = -math.inf
    lowest: float = -math.inf
    highest: float = math.inf
    window: Window = field(default_factory=Window)
    model: Model = field(default_factory=Model)
    flat: Flat = field(default_factory=Flat)
    jump: Jump = field(default_factory=Jump)
    alert: Alert = field(default_factory=Alert)
    row: int = -1  # the newest sample's serial number
    time: float = math.nan
    clock: float = 0.0  # seconds, from the first sample; never runs back
    expected: float = math.nan
    rise: float = 0.0  # the tide's, summed
    sea: float = math.nan  # the last trusted level, less `rise`
    sea_time: float = 0.0
    seen: int = 0
    last: float = math.nan  # the last level, trusted or not, less `rise`
    step: float = 0.01  # the median change between samples, less the tide's
    rate: float = 0.001  # the share of samples that are faulty
    bound: int = 0
    adrift: int = 0  # 1 if the next level need not join on to the last
    datum_changed: int = -1  # the row at which a step was last accepted
    departure: float = math.nan
    # The verdicts on the open samples, by serial number modulo OPEN.
    flags: list[float] = filled(OPEN)
    reasons: list[float] = filled(OPEN)


def judge_all(state: State, times: Floats, levels: Floats, given: Codes, out: Floats) -> None:
    """Row i of `out` gets the alert, the departure and a change of datum at sample i, and the verdict on i - 3."""
    for i in range(len(times)):
        judge(state, float(times[i]), float(levels[i]), int(given[i]))
        due = (state.row + 1) % OPEN
        out[i, 0], out[i, 1], out[i, 2] = state.alert.level, state.departure, state.datum_changed == state.row
        out[i, 3], out[i, 4] = state.flags[due], state.reasons[due]


def judge(state: State, time: float, level: float, given: int) -> None:
    window, warning = state.window, state.alert
    _advance(state, time)
    _rule(state, state.row, Flag.SUSPECT if given else Flag.GOOD, given)
    state.departure = math.nan
    believed = math.nan
    if _readable(state, level, given):
        believed = _assess(state, level)
    else:
        pca.push(window, math.nan, math.nan, state.row)
    if not math.isnan(believed):
        state.departure = believed - state.expected
    alert.gather(warning, state.clock, believed, state.interval, state.flat.lag)
    if warning.closed > state.clock - warning.period and not math.isnan(state.expected):
        state.expected = tide.expect(warning.tide, state.clock)
    if warning.level <= RAISED_ABOVE:
        warning.onset = warning.peak = math.nan
    elif math.isnan(warning.onset):
        warning.onset = time


def _rule(state: State, row: float, flag: int, reason: int) -> None:
    if row >= 0 and row > state.row - OPEN:
        state.flags[int(row) % OPEN], state.reasons[int(row) % OPEN] = flag + 0, reason + 0


def _advance(state: State, time: float) -> None:
    gap = time - state.time
    if not gap > 0:
        gap = state.interval
    state.row, state.time, state.clock = state.row + 1, time, state.clock + gap
    for _ in range(int(min(gap / state.interval - 0.5, SLOTS))):
        pca.push(state.window, math.nan, math.nan, -1)
    if not math.isnan(state.expected):
        expected = tide.expect(state.alert.tide, state.clock)
        state.rise, state.expected = state.rise + expected - state.expected, expected
    if state.jump.step and state.clock - state.jump.step_time > CONFIRMED:
        state.jump.step = 0.0


def _readable(state: State, level: float, given: int) -> bool:
    """Whether this is a reading of the water. If not, give its verdict."""
    if not math.isfinite(level):
        blocked = given == Reason.OBSTRUCTED
        _rule(state, state.row, Flag.REJECTED if blocked else Flag.MISSING, given if given else 1)
        return False
    if given == Reason.MAINTENANCE:
        state.adrift, state.bound = 1, 0
        return False
    top = given == Reason.AT_LEAST or level >= state.highest
    dry = not top and given != Reason.AT_MOST and abs(level - state.bed) <= WET
    if top or dry or given == Reason.AT_MOST or level <= max(state.lowest, state.bed):
        _off_scale(state, level, 1.0 if top else -1.0, dry)
        return False
    if abs(level) > 9e3 or (abs(level - state.expected) > IMPOSSIBLE and state.clock - state.sea_time < 86400):
        _rule(state, state.row, Flag.REJECTED, Reason.OUT_OF_RANGE)
        return False
    state.bound = 0
    return True


def _off_scale(state: State, level: float, side: float, dry: bool) -> None:
    """The end of the scale, or the bed, is the sea's doing if the sea was near it or was on its way there."""
    window, warning = state.window, state.alert
    calm, raised = level - state.rise, warning.level > RAISED_ABOVE
    near = not side * (calm - state.sea) > 0.2 + 8 * state.step + _slack(state)
    moves = _run(state, side) if not state.jump.size else 0
    # The last move, kept up, would have taken it there.
    rushed = moves * state.interval >= min(60.0, 2 * state.interval) and side * (calm - state.last) < 4 * abs(
        window.calm[-1] - window.calm[-2]
    )
    held = (
        raised
        and state.clock - state.sea_time < 900 + 3 * state.interval
        and abs(warning.peak) > 0.25 * abs(level - state.expected)
    )
    if not (state.bound * side > 0 or near or rushed or held):
        blocked = Reason.OBSTRUCTED if side > 0 else Reason.OUT_OF_RANGE
        _rule(state, state.row, Flag.REJECTED, blocked)
        return
    if rushed:
        _believe(state, moves)
    state.departure = level - state.expected
    if (
        side * state.departure > (0.3 if rushed else max(warning.limit, 0.3))
        and not state.bound
        and (rushed or warning.armed)
    ):
        alert.sound(warning, state.departure)
    state.bound, state.last, state.sea, state.sea_time = int(side), calm, calm, state.clock
    state.jump.size = 0.0
    if warning.level > RAISED_ABOVE:
        warning.calm = 0.0
    else:
        state.adrift, state.departure = 1, math.nan
    if dry and not (warning.level > RAISED_ABOVE and state.expected > level):
        _rule(state, state.row, Flag.MISSING, Reason.DRY)
    else:
        _rule(state, state.row, Flag.SUSPECT, Reason.AT_LEAST if side > 0 else Reason.AT_MOST)


def _slack(state: State) -> float:
    """How far the tide may have taken the sea from its forecast, since it was last seen."""
    unseen = state.clock - state.sea_time
    if state.alert.limits.count[0] < 10:
        return min(FASTEST_TIDE * unseen, 15.0)
    return min(unseen / 1200, 3.0) * max(state.alert.doubt, 0.01) * 5 + min(unseen / 43200, 1.0)


def _assess(state: State, level: float) -> float:
    """Give verdicts on a reading and on those before it. Returns the level if the alert may use it, else NaN."""
    window, jump, warning = state.window, state.jump, state.alert
    if math.isnan(state.expected):
        tide.start(warning.tide, state.clock, level)
        state.expected = level
    calm = level - state.rise
    if state.adrift:
        pca.forget(window, 0)
        alert.rejoin(warning, 10.0)
        state.adrift, jump.size, state.sea, state.last = 0, 0.0, math.nan, math.nan
    was_flat, lag = state.flat.reason, state.flat.lag
    sure = warning.limits.count[0] >= 10
    flat = flats.follow(
        state.flat, state.clock, level, state.rise if sure else 0.0, level - state.expected if sure else 0.0, state.step
    )
    if was_flat and not flat and warning.level <= RAISED_ABOVE:
        alert.rejoin(warning, 10 * lag)
    change, state.last = abs(calm - state.last), calm
    if flat:
        pca.push(window, math.nan, math.nan, state.row)
        lost = flat == Reason.STUCK or jump.size < -SHEER
        _rule(state, state.row, Flag.REJECTED if lost else Flag.SUSPECT, flat)
        return math.nan

    pca.push(window, level, calm, state.row)
    known = 0
    for slot in range(pca.FIRST, SLOTS - 1):
        known += pca.trusted(window, slot)
    if not jump.size:
        if jump.step and abs(calm - state.sea + jump.step) < abs(jump.step) / 4 and change > abs(jump.step) / 2:
            _shift(state, -jump.step)  # it was no step, but a fault that has ended
            jumps.begin(jump, state.clock, calm, jump.step)
            pca.forget(window, 1)
            jump.step = 0.0
        elif not known and abs(calm - state.sea) > jumps.LARGE + 10 * state.step + _slack(state):
            jumps.begin(jump, state.clock, state.sea, calm - state.sea)
    if jump.size:
        if not _follow_jump(state, SLOTS - 1):
            return math.nan
    else:
        if change >= 0:
            state.seen += 1
            speed = 1.03 + 2 / state.seen
            state.step = state.step * speed if change > state.step else max(state.step / speed, 0.001)
        _find_spikes(state)
    if not pca.trusted(window, SLOTS - 1):
        return math.nan
    state.sea, state.sea_time = calm, state.clock
    return level if known >= 2 or state.interval >= 120 else math.nan


def _find_spikes(state: State) -> None:
    window = state.window
    pca.search(state.model, window, state.rate)
    later = False
    run, first, low, high = 0, SLOTS, math.inf, -math.inf
    for slot in range(SLOTS - 1, -1, -1):
        if pca.trusted(window, slot):
            if not later and run:
                state.sea = window.calm[slot]
            later = True
        elif window.odd[slot] and not later and not math.isnan(window.level[slot]):
            run, first, low, high = run + 1, slot, min(low, window.calm[slot]), max(high, window.calm[slot])
        if slot >= JUDGED and not math.isnan(window.level[slot]):
            offset = window.level[slot] - window.fitted[slot]
            if abs(offset) > SMALLEST_SPIKE:
                sheer = offset < -SHEER and state.alert.level <= RAISED_ABOVE
                _rule(state, window.row[slot], Flag.REJECTED if later or sheer else Flag.SUSPECT, Reason.SPIKE)
            else:
                _clear(state, slot)
        if later and slot <= JUDGED:
            break
    state.rate = max(state.rate + (window.odd[JUDGED] - state.rate) / 50, 0.001) if DENSE else 0.02

    surging = max(_run(state, 1.0), _run(state, -1.0)) >= 3 and abs(window.calm[-1] - window.calm[-4]) > jumps.LARGE
    if surging and state.seen >= 10:
        _believe(state, 3)
        alert.sound(state.alert, window.level[-1] - state.expected)
    elif run >= OPEN:
        near, far = min(abs(low - state.sea), abs(high - state.sea)), max(abs(low - state.sea), abs(high - state.sea))
        one_side = (low - state.sea) * (high - state.sea) > 0
        level_top = high - low < 0.3 * near + 4 * state.step
        sudden = abs(window.calm[first] - state.sea) > max(0.3, 20 * state.step) and state.interval < 90
        if one_side and near > max(SMALLEST_SPIKE, 6 * state.step) and (level_top or sudden):
            jumps.begin(state.jump, state.clock, state.sea, math.copysign(far, low - state.sea))
            for slot in range(first, SLOTS):
                if state.jump.size and not math.isnan(window.level[slot]):
                    _follow_jump(state, slot)
        else:
            _believe(state, SLOTS - first)
    pca.learn(state.model, window)


DENSE = False


def _run(state: State, side: float) -> int:
    """For how many samples, up to three, the level has made large and even moves to one side."""
    window = state.window
    least = max(6 * state.step, 0.02) + (0.0 if state.alert.armed else FASTEST_TIDE * state.interval)
    last = side * (window.calm[-1] - window.calm[-2])
    for count in range(3):
        move = side * (window.calm[-1 - count] - window.calm[-2 - count])
        if not (move > least and last / 4 < move < 4 * last):
            return count
    return 3


def _clear(state: State, slot: int) -> None:
    row = state.window.row[slot]
    if row >= 0 and row > state.row - OPEN:
        reason = state.reasons[int(row) % OPEN]
        if reason == Reason.SPIKE or reason == Reason.DROPOUT:
            _rule(state, row, Flag.GOOD, Reason.NONE)


def _believe(state: State, count: int) -> None:
    """The last `count` samples were the sea after all, which is rougher than the model knew."""
    window, model = state.window, state.model
    for slot in range(SLOTS - count, SLOTS):
        if window.odd[slot]:
            model.scale *= 1.5
        window.odd[slot], window.fitted[slot] = 0.0, window.level[slot]
        _clear(state, slot)


def _follow_jump(state: State, slot: int) -> bool:
    """Whether the sample in `slot`, after a jump, is to be believed."""
    window, jump, warning = state.window, state.jump, state.alert
    size, slack = jump.size, _slack(state) if not warning.armed and state.alert.limits.count[0] < 10 else 0.0
    time = state.clock - (SLOTS - 1 - slot) * state.interval
    outcome = jumps.follow(jump, time, window.calm[slot], state.step, slack)
    if outcome == jumps.UNDECIDED:
        window.odd[slot] = 1.0
        window.fitted[slot] = math.nan
        if jump.returns or size < -SHEER:
            _rule(state, window.row[slot], Flag.REJECTED, Reason.DROPOUT)
        else:
            _rule(state, window.row[slot], Flag.SUSPECT, Reason.STEP)
        return False
    if outcome == jumps.RETURNED:
        window.odd[slot] = 0.0
        _clear(state, slot)
        for earlier in range(JUDGED, slot):
            if window.odd[earlier] and not math.isnan(window.level[earlier]):
                _rule(state, window.row[earlier], Flag.REJECTED, Reason.DROPOUT)
        return True
    count = min(jump.count, SLOTS)
    pca.forget(window, count)
    for kept in range(SLOTS - count, SLOTS):
        window.odd[kept], window.fitted[kept] = 0.0, window.level[kept]
        if not math.isnan(window.level[kept]):
            if outcome == jumps.STEP:
                _rule(state, window.row[kept], Flag.SUSPECT, Reason.STEP)
            else:
                _rule(state, window.row[kept], Flag.GOOD, Reason.NONE)
    jump.size = 0.0
    if outcome == jumps.WAVE:
        state.model.scale *= 4
        if state.flat.count < 3:
            alert.sound(warning, size)
    else:
        jump.step, jump.step_time = window.calm[slot] - jump.sea, state.clock
        _shift(state, jump.step)
    return True


def _shift(state: State, metres: float) -> None:
    state.datum_changed = state.row
    state.alert.tide.weights[0] += metres
    state.expected += metres
    alert.rejoin(state.alert, metres)
