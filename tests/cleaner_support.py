"""Made-up seas, waves and sensor faults, and a run of the cleaner over them."""

import numpy as np

from marigraph_core.cleaning.cleaner import Cleaner
from marigraph_core.cleaning.samples import Samples, Site, Verdicts

MINUTE, HOUR = 60, 3600


def sea(hours, interval=60, tide=0.6, noise=0.004, seiche=0.003, seed=0):
    """Times and levels about 8 m: a tide with springs and overtides, a slow surge, a seiche, and noise."""
    rng = np.random.default_rng(seed)
    time = np.arange(0, hours * HOUR, interval, dtype=float)

    def swing(periods, amplitudes):
        phases = rng.uniform(0, 7, len(periods))
        return np.cos(2 * np.pi * time[:, None] / np.array(periods) + phases) @ amplitudes

    level = 8 + tide * swing(np.array([12.42, 12, 12.66, 6.21, 4.14]) * HOUR, [0.75, 0.2, 0.12, 0.05, 0.015])
    level += min(tide, 0.6) * swing([23.93 * HOUR, 25.82 * HOUR], [0.25, 0.15])
    level += swing(rng.uniform(20, 120, 4) * HOUR, [0.04] * 4)
    level += seiche * swing(rng.uniform(12, 40) * MINUTE * rng.normal(1, 0.04, 8), [0.5] * 8)
    return time, (level + rng.normal(0, noise, len(time))).round(3)


def wave(time, arrival, height, period=20 * MINUTE):
    """A train that starts abruptly, and dies away over hours."""
    age = np.maximum(time - arrival, 0)
    return height * np.sin(2 * np.pi * age / period) * np.exp(-age / (6 * HOUR))


def bore(time, arrival, height, period=30 * MINUTE):
    """A wall of water, which then drains and swings."""
    age = np.maximum(time - arrival, 0)
    return height * (time >= arrival) * np.cos(2 * np.pi * age / period) * np.exp(-age / (2 * HOUR))


def between(time, start, seconds):
    return (time >= start) & (time < start + seconds)


def ragged(time, level, start, seconds, rng, fall=6.0, share=0.75):
    """Most readings fall to about one low value, with good ones between. Returns the levels, and which are bad."""
    bad = between(time, start, seconds) & (rng.random(len(time)) < share)
    low = level[time >= start][0] - fall + np.maximum(rng.normal(0, 0.15, len(time)), 0)
    return np.where(bad, low, level).round(3), bad


def blind_band(level, middle, width, rng):
    """Within the band the reading sticks at the nearer edge."""
    inside = np.abs(level - middle) < width / 2
    edge = middle + np.sign(level - middle) * width / 2 + rng.normal(0, 0.003, len(level))
    return np.where(inside, edge, level).round(3)


def samples(time, level, reason=0, pressure=np.nan, sensor_error=0.0):
    columns = np.broadcast_arrays(time, level, reason, pressure, np.nan, np.nan, np.nan, sensor_error)
    return Samples(*columns[:2], columns[2].astype(np.int8), *columns[3:])


def joined(verdicts):
    return Verdicts(*map(np.concatenate, zip(*verdicts, strict=True)))


def cleaned(time, level, reason=0, **site):
    cleaner = Cleaner(Site(float(np.median(np.diff(time))), **site))
    return joined([cleaner.feed(samples(time, level, reason)), cleaner.flush()])


def delay(result, arrival):
    """Minutes from the arrival to the first alert, which is negative for a false one."""
    raised = result.time[result.alert > 2]
    return (raised[0] - arrival) / MINUTE if len(raised) else np.inf
