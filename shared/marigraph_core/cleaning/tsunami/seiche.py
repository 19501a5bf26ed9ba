"""Forecasts of a harbour's own swing about the tide, by autoregression, so that a seiche does not hide a wave."""

import math
from dataclasses import dataclass

from marigraph_core.cleaning.samples import filled

ORDER = 16  # ticks
LEADS = (4, 8)  # ticks ahead
HORIZONS = len(LEADS)
REACH = LEADS[-1]
MEMORY = 720  # ticks


@dataclass
class Seiche:
    past: list[float] = filled(ORDER)  # departures from the tide, newest first; forecasts where there was none
    products: list[float] = filled(ORDER + 1)  # their autocovariance
    weights: list[float] = filled(ORDER)
    made: list[float] = filled(REACH * HORIZONS, math.nan)  # forecasts, by the tick that they are for
    forecast: list[float] = filled(HORIZONS, math.nan)  # those made for the newest tick
    unknown: float = ORDER  # about how many of the last ticks were not seen
    ticks: int = 0
    learnt: int = 0
    _ahead: list[float] = filled(2 * ORDER)


def follow(seiche: Seiche, departure: float, missed: int) -> float:
    """Take a departure, after `missed` ticks without one. Returns how far it is from the last tick's forecast."""
    for _ in range(min(missed, ORDER + REACH)):
        _advance(seiche, math.nan)
    return _advance(seiche, departure)


def forget(seiche: Seiche) -> None:
    for i in range(ORDER):
        seiche.past[i] = 0.0
    for i in range(REACH * HORIZONS):
        seiche.made[i] = math.nan
    seiche.unknown = 100.0  # the tide has to settle again too


def _advance(seiche: Seiche, departure: float) -> float:
    past, weights, ahead = seiche.past, seiche.weights, seiche._ahead
    expected = 0.0
    for i in range(ORDER):
        expected += weights[i] * past[i]
    seiche.ticks += 1
    seiche.unknown *= 0.85
    if math.isnan(departure):
        departure = expected
        seiche.unknown += 1
    else:
        seiche.learnt += 1
    seiche.products[0] += (departure * departure - seiche.products[0]) / MEMORY
    for i in range(ORDER):
        seiche.products[i + 1] += (departure * past[i] - seiche.products[i + 1]) / MEMORY
    for i in range(ORDER - 1, 0, -1):
        past[i] = past[i - 1]
    past[0] = departure
    if seiche.ticks % 30 == 0:
        _fit(seiche)

    for i in range(ORDER):
        ahead[REACH + i] = past[i]
    for step in range(REACH - 1, -1, -1):
        total = 0.0
        for i in range(ORDER):
            total += weights[i] * ahead[step + 1 + i]
        ahead[step] = total
    for k in range(HORIZONS):
        seiche.forecast[k] = seiche.made[seiche.ticks % REACH * HORIZONS + k]
        place = (seiche.ticks + LEADS[k]) % REACH * HORIZONS + k
        seiche.made[place] = ahead[REACH - LEADS[k]] if seiche.unknown < 2 and seiche.learnt > 60 else math.nan
    sudden, surprise = departure - past[1], departure - expected
    return sudden if abs(sudden) < abs(surprise) else surprise


def _fit(seiche: Seiche) -> None:
    """Levinson's recursion. It stops early if the running products are not those of a stable process."""
    products, weights, earlier = seiche.products, seiche.weights, seiche._ahead
    error = 1.005 * products[0] + 1e-8
    for i in range(ORDER):
        weights[i] = 0.0
        earlier[ORDER + i] = products[i + 1] * (1 - 1 / MEMORY) ** ((i + 1) / 2)  # so that the result is stable
    for order in range(ORDER):
        reflection = earlier[ORDER + order]
        for i in range(order):
            earlier[i] = weights[i]
            reflection -= weights[i] * earlier[ORDER + order - i - 1]
        reflection /= error
        if abs(reflection) >= 1:
            return
        for i in range(order):
            weights[i] -= reflection * earlier[order - 1 - i]
        weights[order] = reflection
        error *= 1 - reflection * reflection
