"""Readings that stand still: a frozen sensor, a fixed reflector, a clipped crest, or merely slack water."""

import math
from dataclasses import dataclass

from marigraph_core.quality import Reason

IMPROBABLE = 20.0  # minus the logarithm of the chance that a working sensor repeats itself so often
STUCK_AFTER = 1800.0  # seconds; no crest is clipped for so long
LEFT_BEHIND = 0.5  # metres that the tide may move while real water stands still
ASTRAY = 2.0  # metres; water that has come so far so fast does not then stand still


@dataclass
class Flat:
    """The present run of readings within a narrow band, and the run of identical ones."""

    low: float = math.nan
    high: float = math.nan
    count: int = 0
    time: float = 0.0
    since: float = 0.0
    rise: float = 0.0  # the tide's, when the run began
    lag: float = 0.0  # how far the tide has risen since
    last_lag: float = 0.0  # of the last run that clearly fell behind the tide
    lag_time: float = -math.inf
    last: float = math.nan
    repeats: int = 0
    repeats_since: float = 0.0
    repeat_share: float = 0.9  # how often this sensor repeats itself in health
    improbability: float = 0.0  # of so many repeats, as minus its logarithm
    reason: int = 0


def follow(
    flat: Flat, time: float, interval: float, level: float, rise: float, astray: float, step: float, swing: float
) -> None:
    """Set `reason`: FLAT if the sea is unlikely to be so still, STUCK if it cannot be, else NONE.

    `rise` is the tide's, summed from any start, or NaN while it is unknown. `step` is the sea's usual change between
    samples, `swing` its usual departure from the tide, and `astray` how far it has outrun any surge.
    """
    band = min(max(6 * step, 0.0155), 0.0305)  # the half millimetres keep rounded levels off the edge
    same = abs(level - flat.last) < 1e-6
    thawed = flat.improbability > IMPROBABLE and not same
    lost = time - flat.time > 600 + 3 * interval and not flat.reason
    flat.time = time
    if thawed or lost or not max(flat.high, level) - min(flat.low, level) <= band:
        flat.low, flat.high, flat.count, flat.since, flat.rise = level, level, 0, time, rise
        flat.reason = Reason.NONE
    flat.low, flat.high, flat.count = min(flat.low, level), max(flat.high, level), flat.count + 1
    flat.lag = 0.0 if math.isnan(rise - flat.rise) else (rise - flat.rise) * flat.count / max(flat.count - 1, 1)
    if flat.count >= 4 and abs(flat.lag) > band:
        flat.last_lag, flat.lag_time = flat.lag, time

    flat.last = level
    flat.repeats = flat.repeats + 1 if same else 0
    if not same:
        flat.repeats_since = time
    flat.improbability = improbability = -flat.repeats * math.log(flat.repeat_share)
    if improbability < IMPROBABLE:
        flat.repeat_share = min(max(flat.repeat_share + (same - flat.repeat_share) / 200, 0.05), 0.995)

    frozen = improbability > 2 * IMPROBABLE and time - flat.repeats_since >= 2 * STUCK_AFTER
    left_behind = abs(flat.lag) > LEFT_BEHIND and flat.high - flat.low < 0.0205 and flat.count >= 8
    if frozen or (flat.count >= 4 and time - flat.since >= STUCK_AFTER and (left_behind or abs(astray) > ASTRAY)):
        flat.reason = Reason.STUCK
    elif flat.reason != Reason.STUCK:
        lagging = flat.count >= 4 and abs(flat.lag) > 2 * band + swing * (1 + (time - flat.since) / 1800)
        flat.reason = Reason.FLAT if lagging or improbability > IMPROBABLE else Reason.NONE
