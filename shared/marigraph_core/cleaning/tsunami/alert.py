"""The alert: each minute's mean level, a tick, against the expected tide and the forecasts of the seiche."""

import math
from dataclasses import dataclass, field

from marigraph_core.cleaning.tsunami import limits, seiche, tide
from marigraph_core.cleaning.tsunami.limits import FLOOR, TESTS, Limits
from marigraph_core.cleaning.tsunami.seiche import Seiche
from marigraph_core.cleaning.tsunami.tide import Tide
from marigraph_core.quality import RAISED_ABOVE

TICK = 60.0  # seconds; a mean over this long has lost the wind waves
COARSEST = 900.0  # samples further apart than this miss a tsunami, so the alert is off
HIDDEN = 12  # times the usual change between samples; the PCA sees any larger step
CLEAR = 1.5  # times its limit, at which one tick is enough; a smaller departure must come twice
LONG_GAP = 900.0  # seconds, after which the sea may be in another state
SETTLING = 5  # ticks in which that is found out
HOLD = 1800.0  # seconds of calm water, seen, before the level starts to fall
FALL = 180.0  # seconds for each level that it then falls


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
    last: float = 0.0  # sample
    slope: float = 0.0  # the change to it
    bends: float = 0.0  # the sum of the squared changes of slope
    # What the last ticks showed.
    closed: float = -math.inf
    fresh: int = 0  # ticks since the last long gap
    doubt: float = 1.0  # the expected level's standard deviation
    limit: float = math.inf  # on the departure from the tide
    leap: float = 0.0  # the largest recent change that came within one tick
    departure: float = 0.0
    change: float = 0.0
    roughness: float = 0.002  # the median second difference, which follows swell at once and a wave hardly at all
    chop: float = 0.0  # the standard error that short waves have lately left in a tick
    usual_chop: float = 0.0  # over the last hour, and so already in the limits
    jolt: float = math.inf  # the largest change between the samples since the last tick, where that is known
    last_leap: float = 0.0
    excused: float = 0.0  # added to the limits for a while, after a fault that mimics a wave
    stranded: int = 0  # ticks in a row that were beyond the limit, yet were no wave
    beyond: float = 0.0  # the last departure beyond the limit
    beyond_time: float = -math.inf
    wave_time: float = -math.inf  # of the last tick that looked like a wave
    # The alert itself.
    level: int = 0
    armed: int = 0
    calm: float = 0.0  # seconds
    keep_above: float = 0.0  # waves larger than this keep it raised
    peak: float = math.nan
    lesser: float = math.nan  # the peak before it last grew
    onset: float = math.nan


def start(alert: Alert, time: float, level: float) -> None:
    tide.start(alert.tide, time, level)
    alert.doubt = 1.0


def gather(alert: Alert, time: float, level: float, interval: float, lag: float, step: float) -> None:
    """Take a sample, NaN if untrusted. A still reading would seem to be `lag` behind the tide, so that is excused."""
    if time - alert.opened > alert.period - interval / 2:
        alert.opened, alert.count, alert.levels, alert.times = time, 0, 0.0, 0.0
    if not math.isnan(level):
        alert.bends = alert.bends + (level - alert.last - alert.slope) ** 2 if alert.count > 1 else 0.0
        alert.last, alert.slope = level, level - alert.last
        alert.count += 1
        alert.levels += level
        alert.times += time
    if time - alert.closed > 4 * TICK + 1.5 * alert.period:
        alert.armed = 0
    share = alert.count * interval / alert.period
    if time + interval - alert.opened > alert.period - interval / 2 and share > 0.3:
        _tick(alert, alert.times / alert.count, alert.levels / alert.count, share, lag, step)
        alert.opened = -math.inf


def sound(alert: Alert, departure: float) -> None:
    """Raise the alert, or keep it raised. Its level runs from 3 for a wave under 12 cm to 10 for one of 2 m."""
    if alert.period > COARSEST:
        return
    size = abs(departure)
    if alert.level <= RAISED_ABOVE:
        alert.peak, alert.lesser, alert.keep_above = departure, departure, min(2 * alert.limit, size + 2 * FLOOR)
    if size > abs(alert.peak):
        alert.peak, alert.lesser = departure, alert.peak
    alert.level = max(alert.level, _level(size))
    alert.calm = 0.0


def retract_peak(alert: Alert) -> None:
    """The sample that set the peak has turned out to be a spike. The alert stays raised."""
    if alert.level > RAISED_ABOVE:
        alert.peak, alert.level = alert.lesser, min(alert.level, _level(abs(alert.lesser)))


def _level(size: float) -> int:
    return min(10, 3 + int(1.5 * math.log2(max(size / 0.075, 1.0))))


def rejoin(alert: Alert, metres: float) -> None:
    """The level may have shifted by about this much, for a reason that is not the sea."""
    tide.loosen(alert.tide, metres)
    seiche.forget(alert.seiche)
    alert.count, alert.levels, alert.times, alert.leap, alert.stranded, alert.beyond = 0, 0.0, 0.0, 0.0, 0, 0.0


def _tick(alert: Alert, time: float, level: float, share: float, lag: float, step: float) -> None:
    departure, unseen = level - tide.expect(alert.tide, time), time - alert.closed
    raised = alert.level > RAISED_ABOVE
    alert.chop = max(0.8 * alert.chop, math.sqrt(alert.bends / 6 / alert.count / max(alert.count - 2, 1)))
    alert.usual_chop += (alert.chop - alert.usual_chop) / min(alert.limits.ticks + 1, 60)
    if unseen > 4 * TICK + 4 * alert.period and not raised:
        rejoin(alert, 3 * departure)  # a wave will show itself by moving on
    alert.fresh = 0 if unseen > LONG_GAP + 4 * alert.period else alert.fresh + 1
    variance, usual = tide.doubt(alert.tide, time), limits.usual(alert.limits, 0)
    settled = variance < 4 * usual**2 + 0.02**2 or alert.period > COARSEST
    leap = seiche.follow(alert.seiche, departure if settled else math.nan, int(min(unseen / alert.period - 0.5, 99.0)))
    _remember(alert, departure, leap, step)
    alert.closed, alert.doubt = time, math.sqrt(variance)

    wave = _is_wave(alert, departure, settled, share, lag)
    alert.armed = settled and alert.fresh >= SETTLING and alert.limit < math.inf and alert.period <= COARSEST
    if (wave and alert.fresh >= SETTLING) or (raised and abs(departure) > alert.keep_above):
        sound(alert, departure)
    elif alert.level:
        alert.calm += alert.period
        while alert.calm >= HOLD + FALL and alert.level:
            alert.level, alert.calm = alert.level - 1, alert.calm - FALL
    alert.keep_above *= 1 + min(alert.period / 43200, 1.0) * raised  # a sea that stays rough is the new normal

    # The tide's own misfit is slow, and is no noise to it. Nor is a wave the tide, so a large departure teaches little.
    noise = min(usual, 2 * limits.usual(alert.limits, 1)) ** 2 * max(10 * TICK / alert.period, 1.0)
    wild = abs(departure) * 3 * usual
    if alert.level > RAISED_ABOVE:
        wild = max(departure**2, min(alert.peak**2, 1.0) * (1 - min(alert.calm / HOLD, 1.0)))
    tide.learn(alert.tide, departure, variance + max(noise, wild - 9 * variance))
    # A wave swings back within the hour. What stays beyond the limit on one side is a new level.
    far = abs(departure) > (alert.keep_above if raised else alert.limit + alert.excused)
    staying = alert.departure * departure > 0 and (raised or abs(departure) < abs(alert.departure) + alert.limit / 4)
    alert.stranded = alert.stranded + 1 if far and staying else 0
    alert.departure = departure
    if alert.stranded > (4 if alert.level <= RAISED_ABOVE else 3600 / alert.period):
        rejoin(alert, 3 * departure)


def _remember(alert: Alert, departure: float, leap: float, step: float) -> None:
    """Keep the largest recent leap, and the roughness of the ticks."""
    if alert.count == 1:  # samples that were in doubt, and gave no tick, may have covered it by degrees
        leap = math.copysign(min(abs(leap), alert.jolt), leap)
    both, alert.last_leap, alert.jolt = leap + alert.last_leap, leap, math.inf
    # A small step hides among noisy samples, and may be shared between two ticks.
    hidden = min(abs(both), HIDDEN * step)
    if hidden > abs(leap) and (alert.count > 1 or abs(both) > 0.1):
        leap = math.copysign(hidden, both)
    alert.leap = leap if abs(leap) > 0.97 * abs(alert.leap) else 0.97 * alert.leap
    alert.excused *= 1 - min(alert.period / HOLD, 0.2)

    change = departure - alert.departure
    rougher = abs(change - alert.change) > alert.roughness
    speed = 1.03 + 3 / (alert.fresh + 1)
    alert.change, alert.roughness = change, alert.roughness * speed if rougher else max(alert.roughness / speed, 0.002)


def _is_wave(alert: Alert, departure: float, settled: bool, share: float, lag: float) -> bool:
    time, excess = alert.closed, 0.0
    alert.limits.ticks += 1
    for test in range(TESTS):
        error = departure - alert.seiche.forecast[test - 1] if test else departure
        limit = limits.follow(alert.limits, test, error if settled else math.nan, alert.period) / math.sqrt(share)
        limit = max(limit, 3.5 * alert.roughness, 4 * (alert.chop - alert.usual_chop))
        if not test:
            limit = math.sqrt(limit**2 + 25 * max(alert.doubt**2 - limits.usual(alert.limits, 0) ** 2, 0.0))
            alert.limit = limit
        limit += alert.excused + (abs(lag) if lag * error < 0 else 0.0)
        learnt_a_fault = abs(error - departure) > alert.limit  # no seiche is forecast beyond the harbour's limit
        if abs(error) > limit and not learnt_a_fault:
            # A wave builds up. What came all at once may be the sensor, but no shift of that goes both ways.
            leap = abs(alert.leap) if test or alert.leap * error > 0 else abs(alert.last_leap)
            if abs(error) - 1.2 * leap > limit / 2:
                excess = max(excess, abs(error) / limit)
            if not test:
                if alert.beyond * error < 0 and time - alert.beyond_time < HOLD:
                    excess = CLEAR
                alert.beyond, alert.beyond_time = error, time
    again = time - alert.wave_time < HOLD / 3
    alert.wave_time = time if excess else alert.wave_time
    return excess >= CLEAR or (excess > 0 and again)
