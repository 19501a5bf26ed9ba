"""All that the cleaner remembers, apart from the weather filter. Only plain numbers, so it compiles and saves."""

import math
from dataclasses import dataclass, field

from marigraph_core.cleaning.faults.flats import Flat
from marigraph_core.cleaning.faults.jumps import Jump
from marigraph_core.cleaning.faults.pca import OPEN, Model, Window
from marigraph_core.cleaning.samples import filled
from marigraph_core.cleaning.tsunami import limits
from marigraph_core.cleaning.tsunami.alert import Alert

FASTEST_TIDE = 0.0015  # m/s
FINE = 30.0  # seconds; samples closer than this show even a bore as a slope
COARSE = 90.0  # seconds; samples this far apart show a tsunami as jumps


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
    clock: float = 0.0  # seconds from the first sample; never runs back
    expected: float = math.nan
    departure: float = math.nan
    rise: float = 0.0  # the tide's, summed; a level less this is "calm"
    sea: float = math.nan  # the last calm level that was trusted
    sea_time: float = 0.0
    last: float = math.nan  # the last calm level, trusted or not
    home: float = math.nan  # follows the calm level, but no faster than a surge
    step: float = 0.01  # the median change between two of them
    seen: int = 0  # changes that have gone into it
    fresh: int = 0  # of those, since the last long gap
    hidden_time: float = -math.inf  # when something nearer last hid the water
    adrift: int = 0  # 1 if the next level need not join on to the last
    bound: int = 0  # 1 while the sea is off the top of the scale, -1 off the bottom
    blocked: int = 0  # samples in a row off one end, signed, which were not believed
    blocked_time: float = -math.inf
    shift: float = 0.0  # the last step that was accepted, which may yet be undone
    shift_time: float = -math.inf
    peak_row: int = -1  # the row at which the alert's peak last grew
    new_datum: int = -1  # the row at which the datum last changed
    # The verdicts on the open samples, by serial number modulo OPEN.
    flags: list[float] = filled(OPEN)
    reasons: list[float] = filled(OPEN)


def rule(state: State, row: float, flag: int, reason: int) -> None:
    """Give or revise a verdict, unless it has gone out already."""
    if row >= 0 and row > state.row - OPEN:
        state.flags[int(row) % OPEN], state.reasons[int(row) % OPEN] = flag + 0, reason + 0


def knows_tide(state: State) -> bool:
    return state.alert.limits.count[0] >= limits.ENOUGH and state.alert.doubt < 0.5


def slack(state: State) -> float:
    """How far the sea may have strayed from the expected tide since it was last seen."""
    unseen = state.clock - state.sea_time
    if not knows_tide(state):
        return min(FASTEST_TIDE * unseen, 15.0)
    return max(limits.usual(state.alert.limits, 0), state.alert.doubt) * min(unseen / 60, 4.0) + min(
        unseen / 18000, 2.0
    )
