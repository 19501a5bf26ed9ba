"""Readings that stand still: a frozen sensor, a fixed reflector, a clipped crest, or merely slack water."""

import math
from dataclasses import dataclass

from marigraph_core.quality import Reason

STUCK_AFTER = 1800.0  # seconds; no crest is clipped for so long
ASTRAY = 0.75  # metres from the expected level, at which still water is not believed


@dataclass
class Flat:
    """The present run of readings within a narrow band, and the run of identical ones."""

    low: float = math.nan
    high: float = math.nan
    count: int = 0
    since: float = 0.0
    rise: float = 0.0  # the tide's, when the run began
    lag: float = 0.0  # how far the tide has risen since
    last: float = math.nan
    repeats: int = 0
    repeats_since: float = 0.0
    repeat_share: float = 0.9  # how often this sensor repeats itself in health
    improbability: float = 0.0  # of so many repeats, as minus its logarithm
    reason: int = 0


def follow(flat: Flat, time: float, level: float, rise: float, departure: float, step: float, swing: float) -> None:
    """Set `reason`: FLAT if the sea is unlikely to be so still, STUCK if it cannot be, else NONE.

    `rise` is the tide's, summed from any start, or NaN while it is unknown. `step` is the sea's usual change between
    samples, and `swing` its usual departure from the tide.
    """
    band = min(max(6 * step, 0.0155), 0.0305)
    if not max(flat.high, level) - min(flat.low, level) <= band:
        flat.low, flat.high, flat.count, flat.since, flat.rise = level, level, 0, time, rise
        flat.reason = Reason.NONE
    flat.low, flat.high, flat.count = min(flat.low, level), max(flat.high, level), flat.count + 1
    flat.lag = 0.0 if math.isnan(rise - flat.rise) else rise - flat.rise

    same = abs(level - flat.last) < 1e-6
    flat.last = level
    flat.repeats = flat.repeats + 1 if same else 0
    if not same:
        flat.repeats_since = time
    flat.improbability = improbability = -flat.repeats * math.log(flat.repeat_share)
    if improbability < 20:
        flat.repeat_share = min(max(flat.repeat_share + (same - flat.repeat_share) / 200, 0.05), 0.995)

    if (flat.count >= 4 and time - flat.since >= STUCK_AFTER and abs(departure) > ASTRAY) or (
        improbability > 40 and time - flat.repeats_since >= 2 * STUCK_AFTER
    ):
        flat.reason = Reason.STUCK
    elif flat.reason != Reason.STUCK:
        lagging = flat.count >= 4 and abs(flat.lag) > 2 * band + swing * (1 + (time - flat.since) / 1800)
        flat.reason = Reason.FLAT if lagging or improbability > 20 else Reason.NONE
