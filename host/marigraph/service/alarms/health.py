"""Fault alarms. Each is raised when a health check first reports a problem, and ends when the problem has gone."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from marigraph.service.alarms.register import AlarmRegister
from marigraph.service.context import Context
from marigraph.service.job import Problem
from marigraph.store import alarms
from marigraph.store.alarms import HOST_ID, Alarm

MOST_FAULTS_PER_GAUGE = 20  # Past this, a gauge is ignored when it names yet another faulty part.
RECOVERY_FACTOR = 2  # A problem must stay away for this many times `notify.silent_after_minutes`.

FaultKey = tuple[int, str, str]  # The station's id, the kind, and the problem's key.


@dataclass
class OpenFault:
    """What is needed of a fault in every review, so that its alarm need not be read from the store."""

    alarm_id: int
    text: str
    ends_at_once: bool
    reported_at: float


class FaultAlarms:
    """Turns the problems that health checks report into alarms. A dismissed one stays quiet until it has gone."""

    def __init__(self, context: Context, register: AlarmRegister) -> None:
        self._context = context
        self._register = register
        self._faults: dict[FaultKey, OpenFault] = {}
        for alarm in alarms.uncleared_faults(context.db):
            fault = OpenFault(alarm.id, alarm.text, alarm.ends_at_once, context.clock())
            self._faults[alarm.station_id, alarm.kind, alarm.key] = fault

    def is_open(self, station_id: int, kind: str) -> bool:
        """Return whether a fault of this kind, with no key, is going on."""
        return (station_id, kind, "") in self._faults

    def update(self, problems: Iterable[Problem]) -> None:
        """Take all that the health checks report now."""
        context = self._context
        now = context.clock()
        reported = set()
        counts = Counter(station_id for station_id, _, _ in self._faults)
        for problem in list(problems):
            if problem.gauge and not context.serves(problem.gauge):
                continue
            station_id = problem.gauge.id if problem.gauge else HOST_ID
            key = (station_id, problem.kind, problem.key)
            reported.add(key)
            if key in self._faults:
                self._refresh(self._faults[key], problem)
            elif not (problem.gauge and problem.key and counts[station_id] >= MOST_FAULTS_PER_GAUGE):
                counts[station_id] += 1
                self._faults[key] = OpenFault(self._raise(problem).id, problem.text, problem.ends_at_once, now)
        for key in [key for key in reversed(self._faults) if key not in reported]:
            self._end_if_gone(key)

    def _raise(self, problem: Problem) -> Alarm:
        gauge = problem.gauge
        onset = problem.since or self._context.clock()
        alarm = Alarm(
            station=gauge.name if gauge else None,
            station_id=gauge.id if gauge else HOST_ID,
            kind=problem.kind,
            key=problem.key,
            severity="warning" if problem.sounds else "notice",
            title=f"{gauge.name if gauge else self._context.host_label} {problem.title}",
            text=problem.text,
            onset=onset,
            last_seen=onset,
            exercise=bool(gauge and gauge.simulated),
            ends_at_once=problem.ends_at_once,
        )
        self._register.raise_alarm(alarm)
        return alarm

    def _refresh(self, fault: OpenFault, problem: Problem) -> None:
        fault.reported_at = self._context.clock()
        if fault.text != problem.text:
            alarm = alarms.get(self._context.db, fault.alarm_id)
            fault.text = alarm.text = problem.text
            self._register.save(alarm)

    def _end_if_gone(self, key: FaultKey) -> None:
        context = self._context
        fault = self._faults[key]
        now = context.clock()
        gauge = context.by_id.get(key[0])
        reason = context.reason_to_stop_watching(gauge, exercise=False) if gauge else None
        if not reason:
            if gauge and not context.link.connected:
                return  # Nothing is known of any gauge just now.
            # Time counts only up to the last news of the gauge, because one that has died has not recovered.
            last_news = (gauge.heard or now) if gauge else now
            if not fault.ends_at_once and last_news - fault.reported_at <= RECOVERY_FACTOR * context.patience_s:
                return
        del self._faults[key]
        self._register.end(alarms.get(context.db, fault.alarm_id), now, reason)
