"""The tsunami alert: minute means against the expected tide, and against forecasts of the harbour's own swing."""

import math
from dataclasses import dataclass, field

from marigraph_core.cleaning import seiche, tide
from marigraph_core.cleaning.samples import filled
from marigraph_core.cleaning.seiche import HORIZONS, Seiche
from marigraph_core.cleaning.tide import Tide
from marigraph_core.quality import RAISED_ABOVE

TICK = 60.0  # seconds; a mean over this long has lost the wind waves
COARSEST = 900.0  # samples further apart than this miss a tsunami, so the alert is off
FLOOR = 0.03  # metres; a smaller departure never alerts
SIGMAS = 5.5
PEAKS = 1.4  # times the largest departure of about the last day
DELAY = 16  # ticks before a departure raises the limits, so that a wave does not raise its own
TESTS = 1 + HORIZONS  # the departure from the tide, and from each forecast
HOLD = 1800.0  # seconds of calm water, seen, before the level starts to fall
FALL = 180.0  # seconds for each level that it then falls
WARM_UP = 20  # ticks


@dataclass
class Limits:
    """How large each test's departure is in the sea as it has lately been."""

    waiting: list[float] = filled(DELAY * TESTS, math.nan)
    day: list[float] = filled(TESTS, 0.01**2)  # mean squares
    hour: list[float] = filled(TESTS, 0.01**2)
    peak: list[float] = filled(TESTS)
    count: list[float] = filled(TESTS)
    ticks: int = 0


@dataclass
class Alert:
    period: float = TICK
    tide: Tide = field(default_factory=Tide)
    seiche: Seiche = field(default_factory=Seiche)
    limits: Limits = field(default_factory=Limits)
    # The tick being gathered.
    opened: float = -math.inf
    count: int = 0
    levels: float = 0.0
    times: float = 0.0
    # What the last ticks showed.
    closed: float = -math.inf
    doubt: float = 1.0  # the expected level's standard deviation
    limit: float = math.inf  # on the departure from the tide
    leap: float = 0.0  # the largest recent change that came within one tick
    leapt: int = 0  # ticks for which only that has kept the alert down
    last_side: float = 0.0  # the sign of the last departure beyond the limit
    last_beyond: float = -math.inf
    # The alert itself.
    level: int = 0
    armed: int = 0
    calm: float = 0.0  # seconds
    keep_above: float = 0.0  # waves larger than this keep it raised
    peak: float = math.nan
    onset: float = math.nan


def gather(alert: Alert, time: float, level: float, interval: float, lag: float) -> None:
    """Take a sample, NaN if untrusted. A still reading would seem to depart by `lag`, so that much is excused."""
    if time - alert.opened > alert.period - interval / 2:
        alert.opened, alert.count, alert.levels, alert.times = time, 0, 0.0, 0.0
    if not math.isnan(level):
        alert.count += 1
        alert.levels += level
        alert.times += time
    share = alert.count * interval / alert.period
    if time + interval - alert.opened > alert.period - interval / 2 and share > 0.3:
        _tick(alert, alert.times / alert.count, alert.levels / alert.count, min(share, 1.0), lag)
        alert.opened = -math.inf
    if time - alert.closed > max(5 * TICK, 2.5 * alert.period):
        alert.armed = 0


def sound(alert: Alert, departure: float) -> None:
    """Raise the alert, or keep it raised. The level goes up by one as the wave doubles, from 3 to 10 at 2 m."""
    if alert.period > COARSEST:
        return
    if alert.level <= RAISED_ABOVE:
        alert.peak, alert.keep_above = departure, 2 * min(alert.limit, 0.5 * abs(departure) + FLOOR)
    if abs(departure) > abs(alert.peak):
        alert.peak = departure
    alert.level = max(alert.level, min(10, 3 + int(1.5 * math.log2(max(abs(departure) / 0.075, 1.0)))))
    alert.calm = 0.0


def rejoin(alert: Alert, metres: float) -> None:
    """The level may have shifted by about this much, for a reason that is not the sea."""
    tide.loosen(alert.tide, metres)
    seiche.forget(alert.seiche)
    alert.count, alert.levels, alert.times, alert.leap, alert.leapt = 0, 0.0, 0.0, 0.0, 0


def _tick(alert: Alert, time: float, level: float, share: float, lag: float) -> None:
    limits, swing = alert.limits, alert.seiche
    departure = level - tide.expect(alert.tide, time)
    variance = tide.doubt(alert.tide, time)
    noise = max(limits.day[0], limits.hour[0], 0.003**2)
    settled = variance < 4 * noise + 0.01**2
    missed = int(min((time - alert.closed) / alert.period - 0.5, 100.0))
    surprise = seiche.follow(swing, departure if settled else math.nan, missed)
    alert.closed, alert.doubt = time, math.sqrt(variance)
    alert.armed = settled and limits.count[0] >= WARM_UP - DELAY and alert.period <= COARSEST
    alert.leap *= 1 - min(alert.period / 1800, 0.5)
    if abs(surprise) > abs(alert.leap):
        alert.leap = surprise

    beyond, built_up = False, False
    place = limits.ticks % DELAY * TESTS
    limits.ticks += 1
    for test in range(TESTS):
        error = departure - swing.forecast[test - 1] if test else departure
        usual = _limit(limits, test, limits.waiting[place + test], alert.period)
        limits.waiting[place + test] = error if settled else math.nan
        limit = math.sqrt(usual**2 / share + (0.0 if test else 9 * variance)) + (abs(lag) if lag * error < 0 else 0.0)
        if not test:
            alert.limit = limit
        if abs(error) > limit and limits.count[test] >= WARM_UP - DELAY:
            beyond = beyond or not test
            # A wave builds up. What came all at once may be the sensor.
            built_up = built_up or abs(error) - (abs(alert.leap) if alert.leap * error > 0 else 0.0) > limit / 2
    if beyond:  # no shift of the sensor takes it both ways
        built_up = built_up or (alert.last_side * departure < 0 and time - alert.last_beyond < HOLD)
        alert.last_side, alert.last_beyond = departure, time

    if built_up or (alert.level > RAISED_ABOVE and abs(departure) > alert.keep_above + 3 * alert.doubt):
        sound(alert, departure)
    elif alert.level:
        alert.calm += alert.period
        while alert.calm >= HOLD + FALL and alert.level:
            alert.level, alert.calm = alert.level - 1, alert.calm - FALL
    alert.keep_above *= 1 + alert.period / 43200  # a sea that stays rough is the new normal

    # A wave is not the tide, so a large departure teaches little.
    tide.learn(
        alert.tide, departure, variance + max(10 * noise * TICK / alert.period, noise, departure**2 - 9 * variance)
    )
    alert.leapt = alert.leapt + 1 if beyond and alert.level <= RAISED_ABOVE else 0
    if alert.leapt > 4:
        rejoin(alert, 3 * departure)


def _limit(limits: Limits, test: int, error: float, period: float) -> float:
    """Learn one test's `error` of DELAY ticks ago, and give its limit."""
    count = limits.count[test]
    youth = 1 + 10 / (count + 10)  # a short record understates the sea
    usual = SIGMAS * math.sqrt(max(limits.day[test], limits.hour[test]))
    limit = max(FLOOR, youth * usual, PEAKS * limits.peak[test])
    if not math.isnan(error):
        size = min(abs(error), limit) if count > WARM_UP else abs(error)
        limits.count[test] += 1
        limits.day[test] += (size * size - limits.day[test]) * max(period / 86400, 1 / (count + 2))
        limits.hour[test] += (size * size - limits.hour[test]) * max(min(period / 3600, 0.05), 1 / (count + 2))
        limits.peak[test] = max(limits.peak[test] * (1 - min(period / 86400, 0.05)), min(size, max(usual, FLOOR) * 1.5))
    return limit
