"""Sharing acknowledgements and dismissals between a host and its standby, so that people need make each only once.

Each host numbers its own alarms, so a decision names its alarm by station, kind and time. In doubt it is not applied,
and the alarm sounds. The messages are not retained: a host that has died must not silence what comes after it.
"""

import math
from collections.abc import Iterable

from marigraph.service.alarms.register import AlarmRegister
from marigraph.service.context import Context
from marigraph.service.ingest.inbox import Arrival
from marigraph.service.job import PeriodicJob
from marigraph.service.messages import DECISIONS_TOPIC, Decision, DecisionList, host_topic
from marigraph.store import alarms
from marigraph.store.alarms import WAVE, Alarm
from marigraph.text import printable
from marigraph_core.units import SECONDS_PER_HOUR

REPEAT_CLOSED_FOR_S = SECONDS_PER_HOUR  # The other host may be restarting when an alarm is dismissed.
MOST_DECISIONS = 1000  # With more, the message could near the limit of 1 MB.


class DecisionSharing(PeriodicJob):
    """Repeats the decisions that hold on this host, and applies those of the other host of its pair."""

    period_s = 5.0

    def __init__(self, context: Context, register: AlarmRegister) -> None:
        self._context = context
        self._register = register
        first_host = context.settings.first_host_of_pair
        self._topic = host_topic(first_host, DECISIONS_TOPIC) if first_host else None

    def run(self) -> None:
        if self._topic is None:
            return
        context = self._context
        now = context.clock()
        decisions = [
            Decision(
                station=alarm.station,
                kind=alarm.kind,
                key=_shared_key(alarm),
                exercise=alarm.exercise,
                since=_start_of(alarm),
                until=alarm.end,
                level=alarm.level,
                tsunami=alarm.severity == "tsunami",
                dismissed_because=change.note if change.action == "dismissed" else None,
                by=change.by,
                age_s=now - change.time,
            )
            for alarm, change in alarms.decided(context.db, now - REPEAT_CLOSED_FOR_S)[:MOST_DECISIONS]
        ]
        if decisions:
            message = DecisionList(host=context.lasting_name, decisions=decisions)
            context.link.publish(self._topic, message.model_dump_json().encode())

    def take(self, arrivals: Iterable[Arrival]) -> None:
        """Pick out the other host's decisions from the messages that have come. Call this inside a transaction."""
        for arrival in arrivals:
            if arrival.topic == self._topic and not arrival.retained:
                self._take_message(arrival.payload)

    def _take_message(self, payload: bytes) -> None:
        try:
            message = DecisionList.model_validate_json(payload)
        except ValueError:
            return
        if message.host == self._context.lasting_name:
            return
        decisions = {(each.station, each.kind, each.key, each.exercise): each for each in message.decisions}
        for alarm in alarms.standing(self._context.db):
            decision = decisions.get((alarm.station or "", alarm.kind, _shared_key(alarm), alarm.exercise))
            if decision and not alarm.drill:
                self._apply(decision, alarm)

    def _apply(self, decision: Decision, alarm: Alarm) -> None:
        is_applied = alarm.acknowledged and not decision.dismissed_because
        if is_applied or not self._covers(decision, alarm):
            return
        if decision.dismissed_because and decision.until:
            self._register.dismiss(alarm, decision.until, printable(decision.by), printable(decision.dismissed_because))
        else:
            self._register.acknowledge(alarm, printable(decision.by))

    def _covers(self, decision: Decision, alarm: Alarm) -> bool:
        """Whether the person saw this alarm, and saw it as bad as it is now."""
        overlaps = _start_of(alarm) <= (decision.until or math.inf) and decision.since <= (alarm.end or math.inf)
        is_worse = alarm.level > decision.level or (alarm.severity == "tsunami" and not decision.tsunami)
        if is_worse or not overlaps:
            return False
        decided_at = self._context.clock() - decision.age_s
        if alarm.kind == WAVE and alarm.onset > decided_at:
            return False  # The other host has yet to hear of this wave, and its earlier alarm is still open.
        changes = alarms.changes_of(self._context.db, alarm.id)
        return not any(change.action == "worsened" and change.time > decided_at for change in changes)


def _shared_key(alarm: Alarm) -> str:
    """A wave has no key on a host that missed the gauge's `alert` message."""
    return "" if alarm.kind == WAVE else alarm.key


def _start_of(alarm: Alarm) -> float:
    """The onset of a forecast alarm lies in the future."""
    return min(alarm.onset, alarm.last_seen)
