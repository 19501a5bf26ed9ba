"""Deciding who is notified of each change of an alarm, and passing on the alarms that nobody acknowledges."""

from collections import defaultdict
from collections.abc import Iterator

from marigraph.service.alarms.register import EXERCISE_PREFIX, AlarmRegister
from marigraph.service.alarms.wording import format_time
from marigraph.service.context import Context
from marigraph.service.job import PeriodicJob, Problem
from marigraph.service.notifications.channels import LOG, NotificationChannel, next_tier, recipients
from marigraph.service.notifications.events import EventNotifier
from marigraph.service.notifications.outbox import queue_notification
from marigraph.store import alarms
from marigraph.store.alarms import FORECAST, THRESHOLD, Alarm, AlarmChange
from marigraph.store.notifications import Draft, Priority
from marigraph.text import listed
from marigraph_core.units import SECONDS_PER_MINUTE

NEVER_ESCALATED = ("maintenance",)  # It announces planned work, and asks nothing of anyone.


class Notifier(PeriodicJob):
    """Queues notifications. As a job, it escalates."""

    period_s = 2.0

    def __init__(self, context: Context, register: AlarmRegister, channels: list[NotificationChannel]) -> None:
        self._context = context
        self._register = register
        self._channels = channels
        self._events = EventNotifier(context, channels)
        self._started_at = context.monotonic()
        subscriptions = [subscription for channel in channels for subscription in channel.subscriptions]
        self._has_tiers = any(subscription.tier > 1 for subscription in subscriptions)
        self._tagged_stations = {station for subscription in subscriptions for station in subscription.stations}

    def take_changes(self, changes: list[AlarmChange]) -> None:
        """Queue what these changes call for, and the news of events that has become due."""
        by_alarm: defaultdict[int, list[AlarmChange]] = defaultdict(list)
        for change in changes:
            if change.action != "acknowledged":
                by_alarm[change.alarm].append(change)
        changed = {alarm.id: alarm for alarm in alarms.with_ids(self._context.db, by_alarm)} if by_alarm else {}
        for alarm_id, its_changes in by_alarm.items():
            alarm = changed[alarm_id]
            if alarm.event:
                self._events.mark_changed(alarm.event)
            else:
                self._notify_of(alarm, its_changes)
        self._events.notify()

    def run(self) -> None:
        if not self._has_tiers:
            return
        wait_s = self._context.settings.notify.escalate_after_minutes * SECONDS_PER_MINUTE
        for alarm in alarms.unacknowledged(self._context.db, self._context.clock() - wait_s):
            tier = next_tier(self._channels, alarm)
            if tier and alarm.kind not in NEVER_ESCALATED:
                self._register.escalate(alarm, tier)

    def problems(self) -> Iterator[Problem]:
        """A tag with a misspelt station would leave its recipient without alerts, and nobody would notice."""
        context = self._context
        if not self._tagged_stations or context.monotonic() - self._started_at < context.patience_s:
            return
        unknown = self._tagged_stations - {name.lower() for name in context.gauges}
        if unknown:
            text = f"No gauge is called {listed(sorted(unknown))}: check the tags in notify.urls_file."
            yield Problem("tags", "has recipients for a station that it does not know", text)

    def _notify_of(self, alarm: Alarm, changes: list[AlarmChange]) -> None:
        actions = {change.action for change in changes}
        # A channel is not sent the news of its own failure, which would be stale when it arrived.
        channels = [channel for channel in self._channels if (alarm.kind, alarm.key) != ("channel", channel.key)]
        addressed = recipients(channels, alarm, alarm.tier)
        is_only_escalated = actions == {"escalated"}
        if is_only_escalated:
            addressed = [channel for channel in addressed if channel.tier_for(alarm) == alarm.tier]
        if is_only_escalated or "raised" in actions:
            title, body = _describe_start(alarm)
        else:
            title, body = _describe_end(alarm)
        if is_only_escalated:
            body += " Nobody has acknowledged it."
        priority = Priority.THRESHOLD if alarm.kind == THRESHOLD else Priority.ROUTINE
        if alarm.exercise:
            title = EXERCISE_PREFIX + title
            priority = Priority.EXERCISE
        draft = Draft(alarm.station_id, alarm.kind, title, f"{body} (Alarm {alarm.id})", priority, changes[-1].id)
        queue_notification(self._context, draft, [LOG, *addressed])


def _describe_start(alarm: Alarm) -> tuple[str, str]:
    verb = "It is expected from" if alarm.kind == FORECAST else "It began at"
    return alarm.title.removeprefix(EXERCISE_PREFIX), f"{alarm.text} {verb} {format_time(alarm.onset)}."


def _describe_end(alarm: Alarm) -> tuple[str, str]:
    title = alarm.title.removeprefix(EXERCISE_PREFIX)
    if alarm.state == "dismissed":
        return f"Dismissed: {title}", f"{alarm.changed_by} gave this reason: {(alarm.reason or '').rstrip('.')}."
    sentences = [alarm.reason] if alarm.reason else []
    if alarm.kind != FORECAST:
        sentences.append(f"It began at {format_time(alarm.onset)}.")
    return f"Over: {title}", " ".join(sentences)
