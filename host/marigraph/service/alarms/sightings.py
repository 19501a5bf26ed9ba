"""Sightings: the one form into which every piece of evidence of a wave is put.

A gauge reports its alert in three ways, any of which may be lost: in `alert` messages, in entries of its log, and in
the `alert` field of each record. A drill is a fourth source.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from marigraph_core.protocol.entries import AlertEntry, Record
from marigraph_core.protocol.messages import Alert
from marigraph_core.quality import RAISED_ABOVE, alert_level

LOWEST_RAISED_LEVEL = RAISED_ABOVE + 1
SAME_ALERT_GAP_S = 600  # Raised records that are no further apart than this belong to one alert.


@dataclass(kw_only=True)
class WaveSighting:
    """Evidence that a station's alert was raised from `onset` to `time`, in Unix seconds by the gauge's clock."""

    onset: float
    time: float
    level: int
    is_live: bool  # It says how the water is now, and not how it was.
    key: str = ""  # The gauge's id for this alert. Records do not carry it.
    departure: float | None = None  # In metres from the expected level, at `time`.
    peak: float | None = None
    at_least: bool = False
    trigger: str | None = None
    smallest_wave: float | None = None
    maintenance: bool = False
    exercise: bool = False
    drill: int | None = None


def from_message(alert: Alert, now: float, *, is_live: bool) -> WaveSighting:
    """Read an `alert` message. One that is not raised still describes the gauge's last alert."""
    time = alert.time.timestamp() if alert.time else now
    level = max(alert.alert, LOWEST_RAISED_LEVEL) if alert.raised else alert_level(abs(alert.peak or 0))
    return WaveSighting(
        onset=alert.onset.timestamp() if alert.onset else time,
        time=time,
        level=level,
        is_live=is_live and alert.raised,
        key=alert.event or "",
        departure=alert.departure if alert.raised else None,
        peak=alert.peak,
        at_least=alert.raised and alert.bound is not None,
        trigger=alert.trigger,
        smallest_wave=alert.smallest_wave,
        maintenance=alert.raised and alert.held,
        exercise=alert.simulated,
    )


def from_entry(entry: AlertEntry, now: float) -> WaveSighting:
    """Read the entry that a gauge logs at the start or at the end of an alert."""
    time = entry.time.timestamp() if entry.time else now
    return WaveSighting(
        onset=entry.onset.timestamp() if entry.onset else time,
        time=time,
        level=max(entry.highest_alert, LOWEST_RAISED_LEVEL),
        is_live=False,
        key=entry.event,
        peak=entry.peak,
        trigger=entry.trigger,
        maintenance=entry.held,
        exercise=entry.simulated,
    )


def from_live_record(record: Record, time: float) -> WaveSighting:
    """Read a record whose alert is raised."""
    return WaveSighting(
        onset=time, time=time, level=record.alert, is_live=True, departure=record.departure, exercise=record.simulated
    )


def from_backlog(records: list[Record]) -> Iterator[WaveSighting]:
    """Yield one sighting for each run of raised records. Undated records are left out."""
    run: WaveSighting | None = None
    for record in records:
        if record.alert <= RAISED_ABOVE or record.time is None:
            continue
        time = record.time.timestamp()
        if run and (abs(time - run.time) > SAME_ALERT_GAP_S or run.exercise != record.simulated):
            yield run
            run = None
        run = run or WaveSighting(onset=time, time=time, level=record.alert, is_live=False, exercise=record.simulated)
        run.time = time
        run.level = max(run.level, record.alert)
        run.peak = larger_departure(run.peak, record.departure)
    if run:
        yield run


def larger_departure(first: float | None, second: float | None) -> float | None:
    """Return the one that is further from zero."""
    known = [departure for departure in (first, second) if departure is not None]
    return max(known, key=abs, default=None)
