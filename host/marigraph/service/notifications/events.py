"""The notifications about waves. Each describes a whole event, as far as it concerns the channel.

What people must act on goes at once: the first that they hear of an event, its first alert in a new region, its
becoming a tsunami alert, its confirmation, a rise of two levels above what they last heard, a dismissal, and any alert
at a station that they subscribe to by name. Other news, such as an alert at one more station, is rate limited by a
token bucket for each channel and event. A change at one of several stations that are already in alert is lesser news.
It goes with the next message, or alone when there has been none for a while.
"""

from collections import defaultdict

from marigraph.service.alarms.register import EXERCISE_PREFIX
from marigraph.service.alarms.waves import WORSE_BY_LEVELS
from marigraph.service.alarms.wording import describe_agreement, describe_earthquake, format_time
from marigraph.service.context import Context
from marigraph.service.notifications.channels import LOG, NotificationChannel, recipients
from marigraph.service.notifications.outbox import queue_notification
from marigraph.service.rate_limits import Limit, TokenBucket
from marigraph.store import alarms, events, notifications
from marigraph.store.alarms import WAVE, Alarm, AlarmChange
from marigraph.store.events import WaveEvent, and_more_stations
from marigraph.store.notifications import Draft, EventReport, Priority
from marigraph.text import counted, listed

JOINING_PERIOD_S = 600  # The longest that an alert at one more station waits.
MESSAGE_LIMIT = Limit(burst=2, tokens_per_s=1 / JOINING_PERIOD_S)
LESSER_NEWS_PERIOD_S = 1800  # The longest that any news waits.
RECHECK_PERIOD_S = 5
MOST_LINES = 15  # Some services refuse a message of more than 4,096 characters.

WORSENING = ("raised", "worsened")
CLOSING = ("ended", "dismissed")


class EventNotifier:
    """Works out from the store what each channel has yet to hear, so a restart neither loses nor repeats news."""

    def __init__(self, context: Context, channels: list[NotificationChannel]) -> None:
        self._context = context
        self._channels = channels
        self._check_at = dict.fromkeys(events.with_news(context.db), 0.0)

    def mark_changed(self, event: int) -> None:
        """Note that an alarm of this event has changed."""
        events.set_has_news(self._context.db, event, True)
        self._check_at[event] = 0.0

    def notify(self) -> None:
        """Queue the notifications that are due."""
        context = self._context
        now = context.monotonic()
        for event_id in [event for event, due in self._check_at.items() if due <= now]:
            del self._check_at[event_id]
            event = events.get(context.db, event_id)
            has_news = self._notify_of(event)
            events.set_has_news(context.db, event.id, has_news)
            if has_news:
                self._check_at[event.id] = now + RECHECK_PERIOD_S

    def _notify_of(self, event: WaveEvent) -> bool:
        """Return whether some channel's news must wait."""
        db = self._context.db
        changes = [each for each in alarms.changes_of_event(db, event.id) if each.action in WORSENING + CLOSING]
        tier = max(alarm.tier for alarm in event.alarms)
        addressed = {LOG}.union(*(recipients(self._channels, alarm, tier) for alarm in event.alarms))
        open_waves = [alarm for alarm in alarms.open_of_kind(db, WAVE) if alarm.exercise == event.exercise]
        in_other_events = {alarm.station for alarm in open_waves if alarm.event != event.id}
        drafts = defaultdict(list)
        must_wait = False
        for channel in [LOG, *self._channels]:
            reports = notifications.reports_of_event(db, event.id, channel.key)
            if not (reports or channel in addressed):
                continue
            # Once a channel hears of an event, it hears of all its stations, whatever their grade and tier.
            concerns = [alarm for alarm in event.alarms if channel.tier_for(alarm, as_tsunami=True)]
            news = EventNews(event, concerns, changes, reports[-1] if reports else None)
            if not news.changed:
                continue
            if news.is_urgent_for(channel) or self._is_within_limit(news, reports):
                drafts[news.draft(in_other_events)].append(channel)
            else:
                must_wait = True
        for draft, channels in drafts.items():
            queue_notification(self._context, draft, channels)
        return must_wait

    def _is_within_limit(self, news: "EventNews", reports: list[EventReport]) -> bool:
        """The bucket is worked out from the stored notifications each time, so it outlasts a restart."""
        now = self._context.clock()
        if not 0 <= now - reports[-1].time < LESSER_NEWS_PERIOD_S:
            return True  # The time is negative if the host's clock has been set back.
        if news.is_lesser:
            return False
        bucket = TokenBucket(MESSAGE_LIMIT)
        for report in reports:
            # An urgent message goes even without a token. It must not make later news wait longer.
            bucket.take(min(1, bucket.tokens_at(report.time)), report.time)
        return bucket.tokens_at(now) >= 1


class EventNews:
    """What has changed in an event since a channel last heard of it."""

    def __init__(
        self, event: WaveEvent, concerns: list[Alarm], changes: list[AlarmChange], previous: EventReport | None
    ) -> None:
        self._event = event
        self._concerns = concerns
        self._previous = previous
        self._last_change = changes[-1].id if changes else 0
        unheard = [change for change in changes if previous is None or change.id > previous.last_change]
        changed_ids = {change.alarm for change in unheard}
        worsened_ids = {change.alarm for change in unheard if change.action in WORSENING}
        self._raised_ids = {change.alarm for change in unheard if change.action == "raised"}
        worst_first = sorted(concerns, key=lambda alarm: (alarm.severity != "tsunami", -alarm.level, -alarm.amplitude))
        self.changed = [alarm for alarm in worst_first if alarm.id in changed_ids]
        self._worsened = [alarm for alarm in worst_first if alarm.id in worsened_ids and alarm.state != "dismissed"]
        self._open = [alarm for alarm in worst_first if alarm.is_open]
        self.is_lesser = len(self._open) > 1 and not any(alarm.id in self._raised_ids for alarm in concerns)

    def is_urgent_for(self, channel: NotificationChannel) -> bool:
        """Return whether it must not wait for the rate limit."""
        previous = self._previous
        if previous is None:
            return True
        if any(alarm.state == "dismissed" for alarm in self.changed) or (self._event.drill and not self._open):
            return True
        for alarm in self._worsened:
            has_risen = _grade(alarm) > previous.grade or alarm.level >= previous.level + WORSE_BY_LEVELS
            if has_risen or self._opens_region(alarm) or channel.names_station_of(alarm):
                return True
        return False

    def draft(self, in_other_events: set[str | None]) -> Draft:
        """Write the notification. It states the whole event, so that it can stand in for any that did not arrive.

        Args:
            in_other_events: The stations that have an open alarm in another event.
        """
        event = self._event
        changed_ids = {alarm.id for alarm in self.changed}
        shown = self.changed + [alarm for alarm in self._open if alarm.id not in changed_ids]
        lines = [_describe(alarm, with_name=len(event.stations) > 1) for alarm in shown[:MOST_LINES]]
        if len(shown) > MOST_LINES:
            lines.append(f"And {counted(len(shown) - MOST_LINES, 'more alarm')}: see the dashboard.")
        shown_stations = {alarm.station for alarm in shown}
        for state, words in (("ended", "Ended earlier"), ("dismissed", "Dismissed earlier as false")):
            closed = {alarm.station for alarm in self._concerns if alarm.state == state} - shown_stations
            if closed:
                lines.append(f"{words}: {listed(sorted(map(str, closed)))}.")
        if event.earthquake:
            lines.append(describe_earthquake(event.earthquake))
        title = self._title().removeprefix(EXERCISE_PREFIX)
        if not self._open and self.changed[0].station in in_other_events:
            title += f"; another alert still stands at {self.changed[0].station}"
        if event.exercise:
            title = EXERCISE_PREFIX + title
            lines.insert(0, "EXERCISE: this is not a real alert.")
        return Draft(
            station=self.changed[0].station_id,
            kind=WAVE,
            title=title,
            body="\n".join(lines),
            priority=Priority.EXERCISE if event.exercise else Priority.WAVE,
            event=event.id,
            last_change=self._last_change,
            level=max((alarm.level for alarm in self._open), default=0),
            grade=max(map(_grade, self._open), default=0),
        )

    def _opens_region(self, alarm: Alarm) -> bool:
        """Whether it is its station's first alarm in the event, and no neighbour has had one."""
        if alarm.id not in self._raised_ids or alarm.agreeing:
            return False
        return not any(other.station == alarm.station and other.id < alarm.id for other in self._event.alarms)

    def _title(self) -> str:
        still_open = [alarm for alarm in self._worsened if alarm.is_open]
        open_stations = {alarm.station for alarm in self._open}
        if still_open:
            # The title names a station that has news, unless that would understate the event.
            worst = min([still_open[0], self._open[0]], key=lambda alarm: alarm.severity != "tsunami")
            if worst.out_of_contact and len(open_stations) == 1 and not worst.cleared:
                return f"{worst.station} had {_name_grade(worst)} when it was last heard"
            return worst.title + and_more_stations(len(open_stations) - 1)
        missed = [alarm for alarm in self._worsened if alarm.out_of_contact]
        dismissed = [alarm for alarm in self.changed if alarm.state == "dismissed"]
        if missed:
            title = f"{_name_stations(missed)} had an alert while out of contact, which is over"
        elif dismissed:
            title = f"The alert at {_name_stations(dismissed)} was dismissed as false"
        else:
            title = f"The alert at {_name_stations(self.changed)} has ended"
        if open_stations:
            title += f"; {_name_grade(self._open[0])} still stands at {counted(len(open_stations), 'station')}"
        return title


def _name_stations(worst_first: list[Alarm]) -> str:
    others = {alarm.station for alarm in worst_first} - {worst_first[0].station}
    return f"{worst_first[0].station}{and_more_stations(len(others))}"


def _name_grade(alarm: Alarm) -> str:
    return "a TSUNAMI ALERT" if alarm.severity == "tsunami" else "an unusual wave"


def _grade(alarm: Alarm) -> int:
    """0 for an unusual wave, 1 for a tsunami alert, and 2 for one that is confirmed."""
    return (alarm.severity == "tsunami") + alarm.confirmed


def _describe(alarm: Alarm, with_name: bool) -> str:
    sentences = [f"{alarm.station}:"] if with_name else []
    if alarm.state == "dismissed":
        sentences.append(f"Dismissed as false by {alarm.changed_by}: {(alarm.reason or '').rstrip('.')}.")
    elif alarm.state == "ended":
        sentences.append(f"It was {_name_grade(alarm)}, and has ended. {alarm.reason or ''}".strip())
    sentences += [alarm.text, f"It began at {format_time(alarm.onset)}.", describe_agreement(alarm)]
    if alarm.needs_acknowledgement and alarm.tier > 1:
        sentences.append("Nobody has acknowledged it.")
    sentences.append(f"(Alarm {alarm.id})")
    return " ".join(sentences)
