"""An excursion: the levels since a jump away from the water, and the shapes that tell what made the jump."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from marigraph_core.averages import median
from marigraph_core.cleaning import parameters, rolling
from marigraph_core.cleaning.checks.jumps import CYCLE_POINTS
from marigraph_core.cleaning.samples import Floats

# A curve is judged on at least this many points, and on no more than this many.
_FEWEST_POINTS = 5
_MOST_POINTS = 12
# A longer gap counts as one missing sample, because any jump would look smooth across a long enough gap.
_LONGEST_SPACING = 2


@dataclass
class Excursion:
    """All levels here are de-tided, and in metres."""

    interval: float
    since: float  # the time of the jump
    unseen_s: float  # how long before it the water was last seen
    water_level: float  # where the water was before the jump
    last_water_level: float  # the last trusted sample, which a wave would join on to
    limit: float  # how far the water itself could have moved at the time of the jump
    is_reportable: bool  # False where the water's level before the jump was itself in doubt
    is_doubtful: bool = False  # the sensor does not vouch for one of the two surfaces
    slots: int = 0  # how many sampling intervals it has lasted
    missing: int = 0  # how many of the last ones had no reading
    count: int = 0  # how many levels it has had
    levels: list[float] = field(default_factory=list)  # the latest of them
    level_slots: list[float] = field(default_factory=list)  # the slot of each of those, counted from 1

    @property
    def offset(self) -> float:
        """How far the newest level is above the water."""
        return self.levels[-1] - self.water_level

    def add(self, level: float) -> None:
        """Take the next level."""
        self.count += 1
        self.slots += 1
        self.missing = 0
        keep = max(self._steady_samples(), _MOST_POINTS * self._hull_stride())
        self.levels = [*self.levels, level][-keep:]
        self.level_slots = [*self.level_slots, self.slots][-keep:]

    def is_plateau(self, share: float = parameters.PLATEAU_SHARE) -> bool:
        """Whether the level has hardly moved since the jump, compared with the size of the jump."""
        # The first level is left out, because it may be a mean of both surfaces.
        recent = self.levels[1:] if self.count > parameters.VERDICT_DELAY_SAMPLES else self.levels
        return _range(recent[-_MOST_POINTS:]) < share * abs(self.offset)

    def began_gently(self) -> bool:
        """Whether the first jump was a small part of all the movement since."""
        return self.count == len(self.levels) and abs(self.levels[0] - self.water_level) < abs(self.offset) / 2

    def is_foot_of_a_front(self, age: int) -> bool:
        """Whether the level `age` samples ago had only just left the water, and the level has gone on since."""
        offset_then = abs(self.levels[-1 - age] - self.water_level)
        return offset_then < 2 * self.limit and offset_then < abs(self.offset) / 2

    def is_steady(self, threshold: float) -> bool:
        """Whether the level has made no further jump for long enough to be a new surface."""
        if self.count < self._steady_samples():
            return False
        levels = self._steady_levels()
        # It may drift, because a slow wave can lift a hull by too little to show as a wave beside the jump.
        moves_are_small = bool(np.abs(np.diff(levels)).max() <= threshold / 2)
        return (moves_are_small or _range(levels) <= threshold) and _range(levels) <= abs(self.offset) / 2

    def step_size(self) -> float:
        """Return how far the steady surface was above the water when it appeared."""
        return median(self._steady_levels()[: parameters.STEADY_SAMPLES]) - self.water_level

    def is_curve(self, threshold: float, bend_noise: float) -> bool:
        """Whether the level keeps moving along a smooth curve, as water does and faults do not."""
        points = self._points()
        if len(points) < _FEWEST_POINTS - 1:
            return False
        if _range(points[1:]) <= max(threshold, parameters.PLATEAU_SHARE * abs(self.offset)):
            return False
        indices = self._point_indices()
        spacing = np.diff([self.level_slots[index] for index in indices]) / indices.step
        first_spacing = max(self.unseen_s / self.interval / indices.step, 1.0)
        joined = [self.last_water_level, *points]
        if len(points) < _MOST_POINTS and _is_smooth(joined, np.append(first_spacing, spacing), bend_noise):
            return True
        # A bore starts with a jump, so a longer curve need not join on to the water.
        return len(points) > _FEWEST_POINTS and _is_smooth(points, spacing, bend_noise)

    def slots_of_curve(self) -> int:
        """Return how many slots before the newest level are known to lie on the curve that was judged."""
        indices = self._point_indices()
        if indices.step > 1:
            return 0  # faulty levels may lie between the points
        return self.slots - round(self.level_slots[indices[0]])

    def is_coarse_wave(self, threshold: float) -> bool:
        """Coarse samples do not show a wave's curve. But few faults lie on both sides of the water."""
        if self.interval < parameters.COARSE_INTERVAL_S:
            return False
        points = self._points()
        return min(points) + threshold < self.water_level < max(points) - threshold

    def was_front(self) -> bool:
        """Whether the level was moving steadily away from the water when it was last seen."""
        points = self._points() if self.levels else []
        if not 2 <= len(points) < _MOST_POINTS:
            return False
        direction = 1.0 if self.offset > 0 else -1.0
        moves = sorted(direction * (later - earlier) for earlier, later in pairwise([self.last_water_level, *points]))
        return moves[0] > parameters.SMALLEST_JUMP_M and moves[-2] >= moves[-1] / parameters.ACCELERATION_RATIO

    def may_be_clipped(self) -> bool:
        """Whether it was a large front whose last move was cut short."""
        if not self.was_front() or abs(self.offset) <= parameters.LOST_FRONT_M:
            return False
        before, middle, last = [self.last_water_level, *self.levels][-3:]
        return abs(last - middle) < abs(middle - before)

    def noise(self) -> float:
        """Return the standard deviation of white noise that would make the last levels as ragged as they are."""
        if self.count < _FEWEST_POINTS or self.is_plateau():
            return 0.0
        return float(rolling.white_noise(np.array(self.levels[-_FEWEST_POINTS:]), 1)[-1])

    def _steady_samples(self) -> int:
        if self.interval >= parameters.COARSE_INTERVAL_S:
            return parameters.STEADY_SAMPLES // 2
        return max(parameters.STEADY_SAMPLES, rolling.samples_in(parameters.STEADY_S, self.interval))

    def _steady_levels(self) -> list[float]:
        return self.levels[1 - self._steady_samples() :]

    def _hull_stride(self) -> int:
        return rolling.samples_in(parameters.HULL_STRIDE_S, self.interval)

    def _points(self) -> list[float]:
        return [self.levels[index] for index in self._point_indices()]

    def _point_indices(self) -> range:
        """Pick the latest levels. Fast movement is thinned out, so that it must last longer than a hull's does."""
        first_levels = [self.last_water_level, *self.levels[:_FEWEST_POINTS]]
        fastest = max(abs(later - earlier) for earlier, later in pairwise(first_levels))
        stride = 1
        if fastest > parameters.HULL_SPEED_M_PER_S * self.interval or self.count > _MOST_POINTS:
            stride = self._hull_stride()
        count = min(max(self.count // stride, 1), _MOST_POINTS)
        newest_first = range(len(self.levels))[::-stride][:count]
        return newest_first[::-1]


def _range(levels: list[float]) -> float:
    return max(levels) - min(levels)


def _is_smooth(points: list[float], spacing: Floats, bend_noise: float) -> bool:
    """Whether the second differences are small beside the range. Few points must do better, as they can by chance.

    `spacing` is the distance between the points, which is 1 where no sample is missing.
    """
    spacing = np.minimum(spacing, _LONGEST_SPACING)
    slopes = np.diff(points) / spacing
    bends = np.diff(slopes) / ((spacing[1:] + spacing[:-1]) / 2)
    allowed_share = parameters.SMOOTHNESS_PER_POINT * (min(len(points), CYCLE_POINTS) - 2)
    return bool(np.abs(bends).max() - bend_noise <= allowed_share * _range(points))
