"""Made-up sonar readings: a sea, and what gets in its way. Ranges are in mm, and times in seconds."""

import numpy as np

from marigraph_core.quality import Reason
from marigraph_gauge.echoes import Echoes

NO_ECHO = 9999
WATER_REASONS = [Reason.NONE, Reason.FEW_ECHOES, Reason.AT_LEAST, Reason.AT_MOST]


class Scene:
    """`water` is the true range at each of `time`. Change it, call `read()`, spoil the readings, and call `run()`."""

    def __init__(self, seconds, waves=30, period=3, rate=6, seed=0, mean=5000):
        self.rng = np.random.default_rng(seed)
        self.rate = rate
        self.time = (np.arange(seconds * rate) + 0.5) / rate
        self.water = mean + self.waves(waves, period)

    def waves(self, deviation, period):
        frequencies = self.rng.uniform(0.6, 1.4, 20) / period
        phases = 2 * np.pi * (np.outer(self.time, frequencies) + self.rng.random(20))
        return deviation * np.sin(phases).sum(axis=1) / np.sqrt(10)

    def ramp(self, start, seconds):
        """0 before `start`, and 1 from `seconds` later."""
        return np.clip((self.time - start) / seconds, 0, 1)

    def add_tide(self, mm_per_hour):
        self.water = self.water - mm_per_hour * self.time / 3600
        return self

    def read(self, lost=0.05, strays=0.01):
        self.mm = self.water + self.rng.normal(0, 4, len(self.time))
        self._lost = lost
        self._strays = strays
        return self

    def during(self, start, end, share=1.0):
        return (self.time >= start) & (self.time < end) & (self.rng.random(len(self.time)) < share)

    def block(self, start, end, mm, share=1.0, scatter=4):
        """This share of the echoes comes from a surface at `mm`, which may be an array."""
        self.mm = np.where(self.during(start, end, share), mm + self.rng.normal(0, scatter, len(self.time)), self.mm)
        return self

    def lose(self, start, end, share=1.0):
        return self.block(start, end, NO_ECHO, share, scatter=0)

    def rain(self, start, end, share):
        return self.block(start, end, self.rng.uniform(500, self.water), share, scatter=0)

    def storm(self):
        """Spray hides a tenth of the crests' echoes, and half of the troughs' are lost."""
        is_crest = self.water < self.water.mean()
        spray = self.during(0, np.inf, 0.1) & is_crest
        self.mm[spray] -= self.rng.uniform(200, 1500, spray.sum())
        self.mm[self.during(0, np.inf, 0.5) & ~is_crest] = NO_ECHO
        return self

    def readings(self):
        mm = np.where(self.during(0, np.inf, self._strays), self.rng.uniform(501, 9998, len(self.mm)), self.mm)
        mm[self.during(0, np.inf, self._lost)] = NO_ECHO
        return list(zip(self.time.tolist(), mm.round().clip(500, NO_ECHO).astype(int).tolist(), strict=True))

    def run(self):
        """Set `start`, `reason`, `echoes` and `error` (mm, NaN with no range) for each interval."""
        echoes = Echoes()
        intervals = echoes.feed(self.readings()) + echoes.flush()
        self.start, self.range_mm, _, self.echoes, self.spread, self.reason = np.array(intervals).T
        self.error = self.range_mm - self.water.clip(500, 9998).reshape(-1, 5 * self.rate).mean(axis=1)
        self.is_water = np.isin(self.reason, WATER_REASONS)
        return self

    def between(self, start, end):
        return (self.start >= start) & (self.start < end)

    def reasons(self, start, end):
        return set(self.reason[self.between(start, end)])

    def followed(self, start=0, end=np.inf, within=60):
        """The share of these intervals that are called the water, and give its range."""
        return np.mean((self.is_water & (np.abs(self.error) < within))[self.between(start, end)])

    def wrong(self, start=0, end=np.inf, beyond=200):
        """The number of these intervals that are called the water, and are not."""
        return np.sum((self.is_water & (np.abs(self.error) > beyond))[self.between(start, end)])
