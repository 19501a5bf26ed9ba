"""Whether the newest samples, odd ones included, move as a wave does.

The PCA knows only the sea that it has seen, so to it the first crest of a short tsunami is a spike. But in any
sinusoid, the neighbours of each sample add up to one multiple of it: 2 cos(2π interval / period).
"""

import math

from marigraph_core.cleaning.faults.jumps import least_drift
from marigraph_core.cleaning.faults.pca import JUDGED, SLOTS
from marigraph_core.cleaning.state import COARSE, FINE, State, knows_tide, slack

SHORTEST = 120.0  # seconds; a shorter swing is no tsunami
START = 0.1  # the weight of a push in the wave's own direction, while it may be starting from rest
LOOSE, CLOSE = 0.8, 0.4  # the misfit allowed, as a share of the square of the changes
TRAIN = 10  # samples, so that one spike does not hide a wave for long


def is_swinging(state: State) -> bool:
    """Whether the judged sample, with two before it and three after, may be a wave. This is no proof of one."""
    calm, home, first = state.window.calm, state.home, JUDGED - 2
    # Leaving out a spike leaves an ordinary sea, and leaving out a crest does not.
    unexplained = state.jump.size or state.interval < FINE or state.model.misfit > 3 * state.model.scale
    allowed = (LOOSE if unexplained else CLOSE) * _motion(state, first) - state.step**2
    if state.interval < FINE and not state.jump.size:  # wind waves ride on a front
        allowed += min(5 * state.step, abs(calm[-1] - calm[first])) ** 2
    way = calm[JUDGED] - calm[first]
    for tenths in range(int(10 * _least_multiple(state)), 21):
        misfit = 0.0
        for slot in range(first + 1, SLOTS - 1):
            push = calm[slot - 1] + calm[slot + 1] - 2 * home - tenths / 10 * (calm[slot] - home)
            misfit += push * push * (START if slot <= JUDGED and push * way > 0 else 1.0)
        if misfit < allowed:
            return True
    return False


def _least_multiple(state: State) -> float:
    """That of the shortest wave. In fewer samples to a period, a reading that is on and off by turns would fit."""
    return 2 * math.cos(2 * math.pi / max(SHORTEST / state.interval, 4.5))


def _motion(state: State, first: int) -> float:
    """The median change since slot `first`, times their root mean square. A fault has two leaps, and rests between."""
    calm, count = state.window.calm, SLOTS - 1 - first
    squares = median = 0.0
    for slot in range(first + 1, SLOTS):
        change, smaller = abs(calm[slot] - calm[slot - 1]), 0
        for other in range(first + 1, SLOTS):
            smaller += abs(calm[other] - calm[other - 1]) < change
        squares += change * change
        median = max(median, change) if 2 * smaller < count else median
    return median * math.sqrt(squares / count)


def is_train(state: State, last: int) -> bool:
    """Whether the samples of a jump, up to slot `last`, swing widely and closer to a sinusoid than noise would."""
    calm, jump = state.window.calm, state.jump
    middle_sum = side_sum = middles = products = sides = changes = 0.0
    count = 0
    for slot in range(max(last + 2 - min(jump.samples, TRAIN), 1), last):
        middle, side = calm[slot] - state.home, calm[slot - 1] + calm[slot + 1] - 2 * state.home
        if not math.isnan(middle + side):
            changes += (calm[slot + 1] - calm[slot]) ** 2 + (calm[slot] - calm[slot - 1]) ** 2 * (not count)
            middles, products, sides = middles + middle * middle, products + middle * side, sides + side * side
            middle_sum, side_sum, count = middle_sum + middle, side_sum + side, count + 1
    least, freedom = max(6 * state.step, 0.04), count - 1
    if jump.samples > TRAIN and count:
        # The jump itself is past, and may have been a fault. The wave need not match its size, nor swing about home.
        middles, sides = middles - middle_sum**2 / count, sides - side_sum**2 / count
        products -= middle_sum * side_sum / count
        freedom //= 3  # a long fault gets many chances
    else:
        least = max(least, abs(jump.size) / 10)
    if freedom < 1 or changes < (count + 2) * least**2:
        return False
    lowest = _least_multiple(state) if state.interval < COARSE else 0.0  # coarse samples have few to a period
    multiple = min(max(products / (middles + 1e-12), lowest), 2.0)
    return sides - 2 * multiple * products + multiple**2 * middles < 0.4 * math.exp(-5 / freedom) * changes


def has_swept(state: State, last: int) -> bool:
    """Whether the samples of a jump, up to slot `last`, have gone further than it did, and by small moves."""
    calm, jump = state.window.calm, state.jump
    low, high, largest = calm[last], calm[last], 0.0
    for slot in range(max(last + 1 - jump.samples, 0), last):
        if math.isnan(calm[slot]):
            return False
        low, high = min(low, calm[slot]), max(high, calm[slot])
        largest = max(largest, abs(calm[slot + 1] - calm[slot]))
    return knows_tide(state) and high - low > max(4 * largest, abs(jump.size), least_drift(state.step, slack(state)))
