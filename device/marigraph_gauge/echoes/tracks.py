"""A track is one surface, followed by continuity: the water, a ladder, a bird, or one stray echo.

Ranges are in mm. Within an interval the clock is the `tick`, the count of readings: a serial port
stamps readings unevenly, and a file may give whole seconds, but the sensor keeps its own beat.
"""

import math
from operator import mul, sub

from marigraph_core.protocol.entries import INTERVAL

NEAREST_MM = 500  # anything nearer reads as this
FARTHEST_MM = 9998  # one more means no echo

LEEWAY = 50.0  # a reading this close to a surface is from it, however calm the water
GATE = 5.0  # or this many of its usual prediction errors
MEMORY = 8  # ticks for which the last reading says more of a wave than the mean does
STRIDE = 20.0  # three of these in one direction are a tide or a long wave, and not a bird that shuffles
LEAST_WAVE = 8.0  # the sensor's own noise is half of this


class Track:
    def __init__(self, tick: int, mm: int, error: float) -> None:
        self.tick, self.last, self.slope = tick, mm, 0.0
        self.error = error  # the usual size of a prediction's error
        self.ticks, self.ranges = [tick], [mm]  # of the present interval
        self.hits = 0  # in earlier intervals
        self.unsurged: tuple[int, int, float] | None = None  # its tick, last and error before a recent front

        self.anchor = self.mean = float(mm)
        self.rate = 0.0  # mm/s, from one interval to the next
        self.strides = 0  # in a row, signed
        self.variance = self.jitter = 0.0  # within an interval: in all, and from one reading to the next
        self.views = 0  # intervals in which it returned a fair share of the echoes
        self.viewed_since = self.viewed_at = self.moved_at = -math.inf
        self.waving = self.was_water = self.hid_water = False

    def hit(self, tick: int, mm: int) -> None:
        steps = tick - self.tick
        if steps <= MEMORY:
            step = (mm - self.last) / steps
            miss = step - self.slope
            self.slope += 0.6 * miss
            # From a low quantile: a mean would let the gate widen until it held two surfaces.
            small = self.error / 3 - 0.5
            self.error *= 0.91 if -small < miss < small or -small < step < small else 1.04
        else:
            self.slope = 0.0
        self.tick, self.last = tick, mm
        self.ticks.append(tick)
        self.ranges.append(mm)

    def misfit(self, tick: int, mm: int) -> float:
        """How unlikely it is that this surface returned the echo; infinite outside its gate."""
        steps = tick - self.tick
        # However long it goes unseen, it stays within the sway of its waves.
        sway = max(0.8 * self.spread + 5, self.error)
        if steps <= MEMORY:
            miss, error = abs(mm - self.last - self.slope * min(steps, 3)), min(self.error * steps, sway)
            error = max(error, abs(self.slope) * min(steps, 3) / GATE)  # a front may end as abruptly as it began
        else:
            miss, error = abs(mm - self.mean), sway
        return miss / error + math.log(error) if miss < LEEWAY + GATE * error else math.inf

    def retract_spray(self, tick: int, mm: int) -> None:
        """Give up the last reading if this one shows that it was a lone leap towards the sensor."""
        ticks, ranges = self.ticks, self.ranges
        if len(ticks) < 2 or tick - ticks[-2] > 4:
            return
        leap = min(mm, ranges[-2]) - self.last
        if leap > LEEWAY + 2 * self.error and abs(mm - ranges[-2]) < 2 * leap:
            del ticks[-1], ranges[-1]
            self.tick, self.last, self.slope = ticks[-1], ranges[-1], 0.0

    def surge(self, front: list[tuple[int, int]]) -> None:
        """Follow a front that outran the gate."""
        self.unsurged = self.tick, self.last, self.error
        for tick, mm in front:
            self.slope = (mm - self.last) / (tick - self.tick)
            self.hit(tick, mm)
        self.error = max(self.error, abs(self.slope) / 2)

    def retract_front(self, tick: int, mm: int) -> None:
        """Give up a front if this reading leaps back to where it began: strays lie on a line now and then."""
        if not self.unsurged:
            return
        since, last, error = self.unsurged
        if tick - since > 2 * MEMORY:
            self.unsurged = None
        elif abs(mm - last) < min(LEEWAY + GATE * error, abs(mm - self.last) / 2):
            while self.ticks and self.ticks[-1] > since:
                del self.ticks[-1], self.ranges[-1]
            self.tick, self.last, self.slope, self.error, self.unsurged = tick - 1, mm, 0.0, error, None

    def absorb(self, other: "Track") -> None:
        """Take over the present readings of a track that has turned out to be the same surface."""
        readings = sorted(zip(self.ticks + other.ticks, self.ranges + other.ranges, strict=True))
        self.ticks, self.ranges = [tick for tick, _ in readings], [mm for _, mm in readings]
        if other.tick > self.tick:
            self.tick, self.last, self.slope = other.tick, other.last, other.slope
        self.error = max(self.error, other.error)
        other.ticks, other.ranges = [], []

    def moments(self) -> tuple[float, float]:
        """The plain mean and variance of the present interval's readings."""
        count = len(self.ranges)
        mean = sum(self.ranges) / count
        return mean, max(math.hypot(*self.ranges) ** 2 / count - mean * mean, 0.0)

    def view(self, now: float, afresh: bool = False) -> None:
        """Learn how it behaves, from an interval that showed it well."""
        ranges = self.ranges
        mean, variance = self.moments()
        ordered, quarter = sorted(ranges), len(ranges) // 4
        variance = min(variance, (1.2 * (ordered[-1 - quarter] - ordered[quarter])) ** 2)  # one stray is not a wave
        if (ranges[-1] - ranges[0]) ** 2 > 8 * variance > 0 and self.views:
            variance = min(variance, self.variance)  # nor is a ramp
        jitter = math.dist(ranges[1:], ranges[:-1]) ** 2 / max(2 * len(ranges) - 2, 1)
        if now - self.viewed_at > 3 * INTERVAL:
            self.viewed_since = now - INTERVAL
            if afresh or not self.views:  # another bird may have come to the same perch
                self.views, self.anchor, self.strides, self.rate, self.moved_at = 0, mean, 0, 0.0, -math.inf
        if self.views and now > self.viewed_at:
            self.rate += ((mean - self.mean) / (now - self.viewed_at) - self.rate) / 2
        self.views += 1
        weight = 1 / min(self.views, 6)
        self.variance += (variance - self.variance) * weight
        self.jitter += (jitter - self.jitter) * weight
        self.mean, self.viewed_at = mean, now
        if abs(mean - self.anchor) > STRIDE:
            way = 1 if mean > self.anchor else -1
            self.anchor, self.strides = mean, way + (self.strides if self.strides * way > 0 else 0)
            if abs(self.strides) >= 3:
                self.moved_at = now
        # Water moves smoothly; the echoes of a bird or a rung only scatter. Slow ranging shows no more than the size.
        smooth = self.variance > max(3 * self.jitter, LEAST_WAVE**2)
        large = min(variance, self.variance) > (4 * LEAST_WAVE) ** 2
        self.waving = smooth or (large and self.views > 1 and 3 < len(ranges) <= 12)
        if self.waving and self.views > 2:
            self.moved_at = now

    def clear(self) -> None:
        self.hits += len(self.ticks)
        self.ticks, self.ranges = [], []

    def time_mean(self, first: int, last: int) -> float:
        """The mean over these ticks, with straight lines across lost echoes.

        A plain mean would ride high in a storm, since troughs lose more echoes than crests.
        """
        ticks = self.ticks
        edges = [2 * first - 1 - ticks[0], *ticks, 2 * last + 1 - ticks[-1]]
        area: float = sum(map(mul, self.ranges, map(sub, edges[2:], edges)))
        return area / (2 * (last - first + 1))

    @property
    def spread(self) -> float:
        return math.sqrt(self.variance)

    @property
    def frozen(self) -> bool:
        """A real echo wavers by a millimetre or two. One that never does is a code, as 5000 is on the 5 m models."""
        return self.jitter == 0

    def moving(self, now: float) -> bool:
        """With waves, or lately with the tide."""
        return self.waving or now - self.moved_at < 1800
