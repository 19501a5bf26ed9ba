"""A track is one surface, followed from echo to echo: the water, a ladder, a bird, or a single stray echo.

Within an interval, time is the `index` of a reading. A serial port stamps readings unevenly and a file may give
whole seconds, but the sensor ranges at a steady rate.
"""

import math
from collections import deque
from operator import mul, sub

from marigraph_core.averages import median_low
from marigraph_core.protocol.entries import INTERVAL_S
from marigraph_gauge.echoes import tuning
from marigraph_gauge.echoes.tuning import COAST_AFTER_READINGS, GATE_ERRORS, GATE_MM
from marigraph_gauge.sensors.maxbotix import NEAREST_MM


class Track:
    """An alpha-beta filter on one surface's echoes, and statistics of how that surface moves."""

    def __init__(self, index: int, range_mm: int, error_mm: float) -> None:
        # The filter, which changes with each echo.
        self.last_index = index
        self.last_mm = range_mm
        self.slope = 0.0  # mm for each reading
        self.error_mm = error_mm  # the usual size of a prediction's miss
        self.detection_probability = tuning.LEAST_DETECTION_PROBABILITY

        # The echoes of the open interval.
        self.indices = [index]
        self.ranges = [range_mm]

        # The statistics, which change with each interval in which the track is seen.
        self.seen_s = 0.0
        self.last_seen_at = -math.inf
        self.mean_mm = float(range_mm)
        self.spread_mm = 0.0  # the standard deviation within an interval
        self.jitter_mm = 0.0  # the part of the spread that is new with each reading
        self.has_drifted = False
        self._spreads: deque[float] = deque(maxlen=tuning.SPREAD_INTERVALS)
        self._jitters: deque[float] = deque(maxlen=tuning.SPREAD_INTERVALS)
        self._smoothed_means: deque[float] = deque(maxlen=round(tuning.SURGE_WINDOW_S / INTERVAL_S))
        self._drift_anchor_mm = math.nan
        self._drift_steps = 0  # away from the sensor, less those towards it

    def cost(self, index: int, range_mm: int, clutter_cost: float) -> float:
        """Return the negative log-likelihood that this surface gave the echo. It is infinite outside the gate."""
        steps = index - self.last_index
        # However long a surface goes without an echo, it stays within the height of its waves.
        widest_error = max(self.spread_mm, self.error_mm)
        if steps > COAST_AFTER_READINGS:
            miss = range_mm - self.mean_mm
            error = widest_error
        else:
            change = self.slope * min(steps, tuning.SLOPE_HOLDS_READINGS)
            miss = range_mm - self.last_mm - change
            error = min(self.error_mm * steps, widest_error)
            # A front may stop as suddenly as it began, so the gate always holds the last echo.
            error = max(error, abs(change) / GATE_ERRORS)
        if abs(miss) > GATE_MM + GATE_ERRORS * error:
            return math.inf
        probability = self.detection_probability
        if steps == 1:
            probability = max(probability, tuning.REPEAT_PROBABILITY)
        cost = abs(miss) / error + math.log(error / probability)
        # Rain and spray only make echoes early.
        return math.inf if miss < -GATE_MM and cost > clutter_cost else cost

    def update(self, index: int, range_mm: int) -> None:
        """Take an echo."""
        steps = index - self.last_index
        if steps > COAST_AFTER_READINGS:
            self.slope = 0.0
        else:
            slope = (range_mm - self.last_mm) / steps
            miss = slope - self.slope
            self.slope += tuning.SLOPE_GAIN * miss
            # Readings are whole millimetres. Without the half, a constant reading would shrink the error to zero.
            percentile = self.error_mm / tuning.ERROR_PER_PERCENTILE - 0.5
            if abs(miss) < percentile or abs(slope) < percentile:
                self.error_mm *= tuning.ERROR_STEP_DOWN
            else:
                self.error_mm *= tuning.ERROR_STEP_UP
        self.last_index = index
        self.last_mm = range_mm
        self.indices.append(index)
        self.ranges.append(range_mm)

    def drop_spray(self, index: int, next_mm: int) -> None:
        """Give up the last echo if the next one shows that it was a lone leap towards the sensor."""
        if len(self.indices) < 2 or index - self.indices[-2] > COAST_AFTER_READINGS:
            return
        before_mm = self.ranges[-2]
        leap = min(before_mm, next_mm) - self.last_mm
        if leap > GATE_MM + self.error_mm and abs(next_mm - before_mm) < 2 * leap:
            del self.indices[-1], self.ranges[-1]
            self.last_index = self.indices[-1]
            self.last_mm = before_mm
            self.slope = 0.0

    def merge(self, other: "Track") -> None:
        """Take over the open interval's echoes from a track that has turned out to be the same surface."""
        echoes = sorted(zip(self.indices + other.indices, self.ranges + other.ranges, strict=True))
        self.indices = [index for index, _ in echoes]
        self.ranges = [range_mm for _, range_mm in echoes]
        if other.last_index > self.last_index:
            self.last_index = other.last_index
            self.last_mm = other.last_mm
            self.slope = other.slope
        self.error_mm = max(self.error_mm, other.error_mm)

    def mark_seen(self, now: float) -> None:
        """Update the statistics from the open interval, which began at `now`."""
        self.seen_s += INTERVAL_S
        self.last_seen_at = now
        self.mean_mm, spread_mm = self.moments()
        self._spreads.append(spread_mm)
        self.spread_mm = median_low(self._spreads)
        differences = max(len(self.ranges) - 1, 1)
        self._jitters.append(math.dist(self.ranges[1:], self.ranges[:-1]) / math.sqrt(2 * differences))
        self.jitter_mm = median_low(self._jitters)

        if self._smoothed_means:
            smoothed_mm = self._smoothed_means[-1]
            smoothed_mm += (self.mean_mm - smoothed_mm) / tuning.SMOOTHING_INTERVALS
        else:
            smoothed_mm = self.mean_mm
            self._drift_anchor_mm = self.mean_mm
        self._smoothed_means.append(smoothed_mm)

        if abs(self.mean_mm - self._drift_anchor_mm) > tuning.DRIFT_STEP_MM + self.spread_mm:
            self._drift_steps += 1 if self.mean_mm > self._drift_anchor_mm else -1
            self._drift_anchor_mm = self.mean_mm
            self.has_drifted |= abs(self._drift_steps) >= tuning.DRIFT_STEPS

    def start_interval(self, readings: float) -> None:
        """Forget the echoes of an interval that had this many readings."""
        self.detection_probability = max(len(self.indices) / readings, tuning.LEAST_DETECTION_PROBABILITY)
        self.indices = []
        self.ranges = []

    def moments(self) -> tuple[float, float]:
        """Return the mean and the standard deviation of the open interval's echoes, in mm."""
        count = len(self.ranges)
        mean = sum(self.ranges) / count
        mean_square = math.hypot(*self.ranges) ** 2 / count
        return mean, math.sqrt(max(mean_square - mean * mean, 0.0))

    def time_mean(self, first_index: int, last_index: int) -> float:
        """Return the mean range over these readings, with straight lines across lost echoes.

        A plain mean would put the water too high in a storm, because troughs lose more echoes than crests.
        """
        # Each echo stands for the time half way to its neighbours. Mirroring extends the outer ones to the ends.
        neighbours = [2 * first_index - 1 - self.indices[0], *self.indices, 2 * last_index + 1 - self.indices[-1]]
        doubled_weights = map(sub, neighbours[2:], neighbours)
        doubled_area: float = sum(map(mul, self.ranges, doubled_weights))
        return doubled_area / (2 * (last_index - first_index + 1))

    @property
    def has_waves(self) -> bool:
        """Whether it moves smoothly within an interval. The echoes of a bird or a ladder only scatter."""
        is_smooth = self.spread_mm > max(tuning.LEAST_WAVE_MM, tuning.SMOOTH_RATIO * self.jitter_mm)
        return is_smooth or self.spread_mm > tuning.SURE_WAVE_MM

    @property
    def moves(self) -> bool:
        """Whether it has waves now, or has ever moved with the tide."""
        return self.has_waves or self.has_drifted

    @property
    def is_frozen(self) -> bool:
        """Whether its reading never changes. Such a reading is a code, as 5000 is on MaxBotix's 5 m models."""
        return self.jitter_mm == 0

    @property
    def recent_range_mm(self) -> float:
        """The distance between its highest and lowest positions within SURGE_WINDOW_S."""
        return max(self._smoothed_means) - min(self._smoothed_means)

    @property
    def recent_fall_mm(self) -> float:
        """How far it is below its highest position within SURGE_WINDOW_S."""
        return self._smoothed_means[-1] - min(self._smoothed_means)

    def is_rigid_beside(self, other: "Track") -> bool:
        """Whether this surface lacks the waves that `other` has, and so cannot be the same water."""
        if self.moves or self.mean_mm == NEAREST_MM:  # Water above the scale shows no waves either.
            return False
        if not other.has_waves:
            return self.is_frozen and not other.is_frozen
        is_smaller = tuning.RIGID_RATIO * self.spread_mm < other.spread_mm
        is_rougher = tuning.SMOOTH_RATIO * self.spread_mm * other.jitter_mm < other.spread_mm * self.jitter_mm
        return is_smaller or is_rougher

    def overlaps(self, other: "Track") -> bool:
        """Whether `other` lies within this surface's waves, and moves like it."""
        if other.is_rigid_beside(self):
            return False
        beyond_mm = other.mean_mm - self.mean_mm
        # Spray lies just above the crests, but nothing lies below the troughs.
        spreads = tuning.TROUGH_SPREADS if beyond_mm > 0 else tuning.CREST_SPREADS
        return abs(beyond_mm) < GATE_MM + spreads * self.spread_mm

    def alternates_with(self, other: "Track") -> bool:
        """Whether both returned echoes during the same part of the open interval, and not one after the other."""
        if len(self.indices) < 2 or len(other.indices) < 2:
            return False
        return other.indices[-2] > self.indices[1] and self.indices[-1] > other.indices[1]
