"""Made-up sonar readings: a sea, and what gets in its way. Ranges are in mm, and times in seconds."""

import numpy as np

from marigraph_gauge.echoes import Echoes

NO_ECHO = 9999


class Scene:
    """`water` is the true range at each of `time`; change it, then `read()`, then spoil `mm`."""

    def __init__(self, seconds, waves=30, period=3, rate=6, seed=0, mean=5000):
        self.rng, self.rate = np.random.default_rng(seed), rate
        self.time = (np.arange(seconds * rate) + 0.5) / rate
        self.water = mean + self.waves(waves, period)

    def waves(self, sd, period):
        frequencies = self.rng.uniform(0.6, 1.4, 20) / period
        phases = 2 * np.pi * (np.outer(self.time, frequencies) + self.rng.random(20))
        return sd * np.sin(phases).sum(axis=1) / np.sqrt(10)

    def read(self, lost=0.05, strays=0.01):
        self.mm = self.water + self.rng.normal(0, 4, len(self.time))
        self._lost, self._strays = lost, strays
        return self

    def during(self, start, end, share=1.0):
        return (self.time >= start) & (self.time < end) & (self.rng.random(len(self.time)) < share)

    def block(self, start, end, mm, share=1.0, scatter=4):
        self.mm = np.where(self.during(start, end, share), mm + self.rng.normal(0, scatter, len(self.time)), self.mm)
        return self

    def lose(self, start, end, share=1.0):
        return self.block(start, end, NO_ECHO, share, scatter=0)

    def readings(self):
        mm = np.where(self.during(0, np.inf, self._strays), self.rng.uniform(501, 9998, len(self.mm)), self.mm)
        mm[self.during(0, np.inf, self._lost)] = NO_ECHO
        return list(zip(self.time.tolist(), mm.round().clip(500, NO_ECHO).astype(int).tolist(), strict=True))

    def run(self):
        """Set `start`, `reason`, `echoes` and `error` (mm, NaN with no range) for each interval."""
        echoes = Echoes()
        intervals = echoes.feed(self.readings()) + echoes.flush()
        self.start, ranges, _, self.echoes, self.spread, self.reason = np.array(intervals).T
        self.error = ranges - self.water.clip(500, 9998).reshape(-1, 5 * self.rate).mean(axis=1)
        return self

    def between(self, start, end):
        return (self.start >= start) & (self.start < end)

    def followed(self, start=0, end=np.inf, within=60):
        """The share of these intervals that give the water's range."""
        return np.mean(np.abs(self.error[self.between(start, end)]) < within)

    def wrong(self, start=0, end=np.inf, beyond=200):
        return np.sum(np.abs(self.error[self.between(start, end)]) > beyond)
