"""The life of an alarm. Every change of state goes through this module, and is logged.

raised ──> active ──acknowledge──> acknowledged
             ^──────── worsen ─────────┘
active or acknowledged ──> ended (by the host) or dismissed (by a person)
"""

from collections.abc import Callable

from marigraph.store import alarms
from marigraph.store.alarms import BY_HOST, LATCHING_KINDS, Action, Alarm
from marigraph.store.database import Database

EXERCISE_PREFIX = "EXERCISE: "


class AlarmRegister:
    """Changes alarms in the store. Call its methods inside the transaction in which the alarm was read."""

    def __init__(self, db: Database, clock: Callable[[], float]) -> None:
        self._db = db
        self._clock = clock

    def raise_alarm(self, alarm: Alarm) -> None:
        """Store a new alarm, of which people will be notified."""
        self.add_to_history(alarm)
        self._log(alarm, "raised")

    def add_to_history(self, alarm: Alarm) -> None:
        """Store an alarm that is too old to be news, and notify nobody."""
        alarm.raised_at = alarm.changed_at = alarm.waiting_since = self._clock()
        _mark_exercise(alarm)
        alarms.insert(self._db, alarm)

    def save(self, alarm: Alarm) -> None:
        """Store new measurements or words that are no news."""
        _mark_exercise(alarm)
        alarms.update(self._db, alarm)

    def worsen(self, alarm: Alarm, note: str) -> None:
        """Notify people again. An earlier acknowledgement no longer counts."""
        if alarm.acknowledged:
            alarm.waiting_since = self._clock()
        if alarm.is_open:
            alarm.state = "active"
        alarm.acknowledged = False
        alarm.revision += 1
        self._change(alarm, "worsened", note=note)

    def escalate(self, alarm: Alarm, tier: int) -> None:
        """Pass an unacknowledged alarm on to the recipients of a further tier."""
        alarm.tier = tier
        alarm.waiting_since = self._clock()
        self.save(alarm)
        self._log(alarm, "escalated", note=f"Passed on to tier {tier}.")

    def end(self, alarm: Alarm, time: float, reason: str | None = None) -> None:
        """End an alarm whose cause has gone. One that has been dismissed stays so."""
        alarm.cleared = alarm.cleared or time
        if not alarm.is_open:
            self.save(alarm)
            return
        alarm.state = "ended"
        alarm.end = time
        alarm.reason = reason
        if alarm.exercise or alarm.kind not in LATCHING_KINDS:
            alarm.acknowledged = True
        self._change(alarm, "ended", note=reason)

    def acknowledge(self, alarm: Alarm, by: str) -> None:
        """Record that a person has seen the alarm. That stops its sound and its escalation."""
        if alarm.is_open:
            alarm.state = "acknowledged"
        alarm.acknowledged = True
        self._change(alarm, "acknowledged", by)

    def dismiss(self, alarm: Alarm, time: float, by: str, reason: str) -> None:
        """Close an alarm as false. `time` is by the same clock as its onset."""
        if alarm.is_open:
            alarm.end = time
        alarm.state = "dismissed"
        alarm.acknowledged = True
        alarm.reason = reason
        self._change(alarm, "dismissed", by, reason)

    def _change(self, alarm: Alarm, action: Action, by: str = BY_HOST, note: str | None = None) -> None:
        alarm.changed_at = self._clock()
        alarm.changed_by = by
        self.save(alarm)
        self._log(alarm, action, by, note)

    def _log(self, alarm: Alarm, action: Action, by: str = BY_HOST, note: str | None = None) -> None:
        alarms.log_change(self._db, alarm.id, self._clock(), action, by, note)


def _mark_exercise(alarm: Alarm) -> None:
    """The mark is added here, so that no source of alarms can forget it."""
    if alarm.exercise and not alarm.title.startswith(EXERCISE_PREFIX):
        alarm.title = EXERCISE_PREFIX + alarm.title
