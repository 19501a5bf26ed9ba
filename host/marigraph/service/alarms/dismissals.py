"""Telling a later wave from what an operator has dismissed, while the gauge goes on holding the same alert.

A quiet gauge raises its alert when a trigger fires. A gauge in alert still runs its triggers, and says when one last
fired. But for a while the dismissed disturbance affects them in two ways:

- They look back, so they fire on it again. So the levels since the dismissal must also show a wave by themselves, of
  the size that the gauge could detect before its alert.
- A large one counts as noise, and makes them less sensitive. While it does, those levels alone decide.

What cannot be checked is taken to be true, so a doubt brings the alarm back.
"""

import numpy as np

from marigraph.service.alarms.sightings import WaveSighting
from marigraph.service.context import Context, GaugeState
from marigraph.store import records
from marigraph.store.alarms import Alarm
from marigraph.store.columns import Table
from marigraph_core.cleaning.alert.movement import gains, wave_size
from marigraph_core.cleaning.parameters import BACKSTOP, BANDS
from marigraph_core.protocol.entries import INTERVAL_S
from marigraph_core.units import SECONDS_PER_HOUR, SECONDS_PER_MINUTE

ASSUMED_SMALLEST_WAVE_M = 0.05  # For a gauge that does not state its own, as release 0.1.0 does not.
RECOVERY_S = SECONDS_PER_HOUR  # After this long, a disturbance no longer counts in the gauge's estimate of noise.
SAME_SENSITIVITY_RATIO = 1.25  # The smallest wave varies by this much in a quiet sea.
THRESHOLD_SHARE = 0.8  # The host does not see the water quite as the gauge does, so it keeps a margin.
STILL_AVERAGE_S = SECONDS_PER_MINUTE  # The level at the dismissal is a mean over this long, to lose wind waves.
STILL_LEAD_S = 45 * SECONDS_PER_MINUTE  # No band looks further back than this.
LONGEST_RECORD_WAIT_S = 120  # If the records are further behind than this, the host cannot see the water.
LONGEST_LOOK_BACK_S = 6 * SECONDS_PER_HOUR


def shows_later_wave(context: Context, gauge: GaugeState, dismissed: Alarm, sighting: WaveSighting) -> bool:
    """Return whether a quiet gauge may have raised its alert between a dismissal and a sighting."""
    dismissed_at = dismissed.end or dismissed.last_seen
    smallest_wave = dismissed.smallest_wave or ASSUMED_SMALLEST_WAVE_M
    until = _last_possible_trigger(context, gauge, sighting.time)
    if not _is_known_to_be_sensitive(gauge, smallest_wave, sighting):
        until = max(until, dismissed_at + RECOVERY_S)
    until = min(until, sighting.time)
    if until <= dismissed_at:
        return False
    since = max(dismissed_at, until - LONGEST_LOOK_BACK_S)
    table = records.read(context.db, gauge.id, since - STILL_AVERAGE_S, until + 1)
    if until - table["time"].max(initial=since) > LONGEST_RECORD_WAIT_S:
        return True
    return _has_wave(table, since, smallest_wave)


def _is_known_to_be_sensitive(gauge: GaugeState, smallest_wave: float, sighting: WaveSighting) -> bool:
    """The gauge states only its present sensitivity, which says nothing of the time of an outage."""
    is_outage = not sighting.is_live and sighting.time - sighting.onset > LONGEST_RECORD_WAIT_S
    if is_outage or gauge.alert is None or gauge.alert.smallest_wave is None:
        return False
    return gauge.alert.smallest_wave <= SAME_SENSITIVITY_RATIO * smallest_wave


def _last_possible_trigger(context: Context, gauge: GaugeState, until: float) -> float:
    """When a trigger last fired. If the gauge's last message does not say, or is too old to know, that is `until`."""
    alert = gauge.alert
    if alert is None or alert.since_trigger is None:
        return until
    said_at = alert.time.timestamp() if alert.time else context.gauge_time(gauge)
    return said_at - alert.since_trigger if said_at >= until else until


def _has_wave(table: Table, since: float, smallest_wave: float) -> bool:
    """Apply the gauge's own measures of a wave to the departure, as if the water had been still until `since`."""
    is_seen = ~np.isnan(table["departure"])
    times = table["time"][is_seen]
    departure = table["departure"][is_seen]
    if not len(times) or times[-1] <= since:
        return False
    start = max(since, times[0])
    still_level = departure[times <= start].mean()
    grid = np.arange(start - STILL_LEAD_S, times[-1] + INTERVAL_S, INTERVAL_S)
    series = np.where(grid <= start, still_level, np.interp(grid, times, departure))
    # No band's threshold can be lower than this, or the gauge would have stated a smaller wave.
    for band, gain in zip((*BANDS, BACKSTOP), gains(INTERVAL_S), strict=True):
        threshold = THRESHOLD_SHARE * max(band.floor_m, gain * smallest_wave)
        if (wave_size(series, band, INTERVAL_S) >= threshold).any():
            return True
    return False
