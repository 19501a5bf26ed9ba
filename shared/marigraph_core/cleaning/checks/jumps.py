"""How large a change between samples must be to count as a jump, in the sea as it is now."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from marigraph_core.cleaning import parameters, rolling
from marigraph_core.cleaning.history import History
from marigraph_core.cleaning.samples import Floats, Mask

# What the small change is taken to be before any has been seen.
_FIRST_CHANGE_M = 0.005
# A level is compared with this many earlier ones.
EARLIER_SAMPLES = 3
# A curve of this many points holds a whole cycle of the shortest wave that can be told from faults.
CYCLE_POINTS = 9


class Jumps(NamedTuple):
    """One element to a sample. Where the level is missing, the element is zero."""

    threshold: Floats  # a change of this many metres is a jump
    bend_noise: Floats  # noise alone gives second differences of about this size
    new_noise: Floats  # the size of swell that has got up too fast for the threshold to follow
    previous_level: Floats  # the last level that was not missing
    is_smooth: Mask  # the last levels, trusted or not, lie on a smooth wave
    possible: Mask  # False where the level surely continues from the levels before it


@dataclass
class JumpScale:
    """Follows the small changes of the level. It sees all levels, so it also follows a sea that gets rough at once."""

    interval: float
    levels: History = field(default_factory=History)
    changes: History = field(default_factory=History)

    def measure(self, level: Floats) -> Jumps:
        """Take de-tided levels, of which the missing ones are NaN."""
        size = len(level)
        jumps = Jumps(*(np.zeros(size, kind) for kind in (float, float, float, float, bool, bool)))
        known = np.flatnonzero(np.isfinite(level))
        if not len(known):
            return jumps
        levels = self.levels.extend(level[known], CYCLE_POINTS)
        new = slice(CYCLE_POINTS, None)

        # A level that returns from a fault is near one of the earlier levels, and a level in a wave is near the
        # line through the last two. So the least of these distances is small in both cases.
        distances = [rolling.difference(levels, lag) for lag in range(1, EARLIER_SAMPLES + 1)]
        bend = np.abs(rolling.difference(levels, order=2))
        change = np.fmin.reduce(np.abs([*distances, bend]))[new]
        change[np.isnan(change)] = _FIRST_CHANGE_M
        window = parameters.JUMP_WINDOW_SAMPLES
        changes = self.changes.extend(change, window, _FIRST_CHANGE_M)
        small_change, large_change = rolling.quantiles_before(
            changes, window, (parameters.SMALL_CHANGE_QUANTILE, parameters.LARGE_CHANGE_QUANTILE)
        )

        threshold = np.maximum(parameters.SMALLEST_JUMP_M, parameters.JUMP_RATIO * small_change)
        compared = EARLIER_SAMPLES if self.interval < parameters.FINE_INTERVAL_S else 1
        jumps.threshold[known] = threshold
        jumps.bend_noise[known] = parameters.JUMP_RATIO / 3 * small_change
        jumps.previous_level[known] = levels[CYCLE_POINTS - 1 : -1]
        jumps.possible[known] = rolling.moving_range(levels, compared + 1)[new] > threshold
        if self.interval < parameters.FINE_INTERVAL_S:
            jumps.new_noise[known] = 3 * np.maximum(large_change - parameters.STEADY_SEA_RATIO * small_change, 0)
        else:
            # In fine samples even a hull that slides in would pass this test.
            jumps.is_smooth[known] = _is_oscillation(levels, bend)[new] & np.isfinite(levels[: len(known)])
        return jumps


def _is_oscillation(levels: Floats, bend: Floats) -> Mask:
    """Return where the last levels have turned back, along a curve that is smooth or that is a sinusoid."""
    size = rolling.moving_range(levels, CYCLE_POINTS)
    moves = np.nan_to_num(rolling.difference(levels))
    path = (CYCLE_POINTS - 1) * rolling.moving_mean(np.abs(moves), CYCLE_POINTS - 1)
    allowed_bend = parameters.SMOOTHNESS_PER_POINT * (CYCLE_POINTS - 2) * size
    is_smooth = rolling.moving_max(bend, CYCLE_POINTS - 2) < allowed_bend
    is_wave: Mask = (is_smooth | _is_sinusoid(moves)) & (path > parameters.TURNED_BACK_RATIO * size)
    # Random readings pass that test now and then, but seldom twice running.
    is_wave[1:] &= is_wave[:-1].copy()
    return is_wave


def _is_sinusoid(moves: Floats) -> Mask:
    """Return where the last moves fit an AR(2) model. In a sinusoid, x[i-1] + x[i+1] = 2 cos(2 pi / period) x[i]."""
    middle = rolling.lagged(moves, 1)
    neighbours = moves + rolling.lagged(moves, 2)
    power = rolling.moving_mean(middle**2, CYCLE_POINTS - 3) + parameters.SENSOR_NOISE_M**2
    coefficient = rolling.moving_mean(middle * neighbours, CYCLE_POINTS - 3) / power
    residual_power = rolling.moving_mean(neighbours**2, CYCLE_POINTS - 3) - coefficient**2 * power
    least_coefficient = 2 * math.cos(2 * math.pi / parameters.SHORTEST_PERIOD_SAMPLES)
    return (coefficient > least_coefficient) & (residual_power < parameters.SINUSOID_MISFIT**2 * power)
