"""How far the sea usually strays from each forecast of it, and so how far is too far."""

import math
from dataclasses import dataclass

from marigraph_core.cleaning.samples import filled
from marigraph_core.cleaning.tsunami.seiche import HORIZONS

TESTS = 1 + HORIZONS  # the departure from the tide, and from each forecast of the seiche
FLOOR = 0.025  # metres; a smaller departure never alerts
SIGMAS = 5.8  # times the root mean square of the last day, or of the last hour if swell is getting up
PEAKS = 1.8  # times the largest of the last days, since a harbour's worst is far from Gaussian
PEAK_MEMORY = 3 * 86400.0
DELAY = 30  # minutes before a departure raises the limits, so that a wave does not raise its own
ENOUGH = 12  # departures learnt, before a test is used


@dataclass
class Limits:
    waiting: list[float] = filled(DELAY * TESTS, math.nan)
    day: list[float] = filled(TESTS, 0.01**2)  # mean squares
    hour: list[float] = filled(TESTS, 0.01**2)
    peak: list[float] = filled(TESTS)
    count: list[float] = filled(TESTS)
    ticks: int = 0


def usual(limits: Limits, test: int) -> float:
    return math.sqrt(max(limits.day[test], limits.hour[test], 0.002**2))


def follow(limits: Limits, test: int, error: float, period: float) -> float:
    """Take a test's error, NaN if it has none, and give its limit: infinite until it is known."""
    count, ordinary = limits.count[test], SIGMAS * usual(limits, test)
    youth = 1 + 10 / (count + 10)  # a short record understates the sea
    limit = max(FLOOR, youth * ordinary, PEAKS * limits.peak[test]) if count >= ENOUGH else math.inf
    place = limits.ticks % min(DELAY, int(DELAY * 60 / period) + 1) * TESTS + test
    if count >= ENOUGH:
        error, limits.waiting[place] = limits.waiting[place], error
    if not math.isnan(error):
        size = min(abs(error), limit)
        limits.count[test] += 1
        limits.day[test] += (size * size - limits.day[test]) * max(
            period / 86400 if period < 3600 else 0.02, 2 / (count + 4)
        )
        limits.hour[test] += (size * size - limits.hour[test]) * max(min(period / 3600, 0.12), 1 / (count + 2))
        fading = max(min(period / PEAK_MEMORY, 0.02), 1 / (count + 4))
        limits.peak[test] = max(limits.peak[test] * (1 - fading), min(size, 1.5 * max(ordinary, FLOOR)))
    return limit
