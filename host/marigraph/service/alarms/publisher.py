"""Publishing the list of standing alarms, and the CAP messages, on MQTT."""

from datetime import UTC, datetime

from marigraph.service.context import Context
from marigraph.service.messages import ALARMS_TOPIC, CAP_TOPIC, AlarmList, AlarmSummary, host_topic
from marigraph.store import alarms, cap_messages
from marigraph.store.alarms import Alarm
from marigraph.store.database import get_state, set_state
from marigraph_core.units import SECONDS_PER_DAY

MOST_LISTED = 500  # The worst alarms. With more, the message would near the limit of 1 MB.
REFRESH_PERIOD_S = 5  # The words of an alarm change with its wave, without a change of state.
CAP_KEPT_FOR_S = SECONDS_PER_DAY  # A CAP message that could not be published for this long is dropped.
CAP_CURSOR = "published_cap_message"


class AlarmPublisher:
    """Publishes only what has been committed, so call `publish` in a transaction of its own."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._published: bytes | None = None
        self._listed_at: float | None = None
        self._cap_cursor = int(get_state(context.db, CAP_CURSOR) or 0)

    def mark_changed(self) -> None:
        """Have the next `publish` look at the alarms again."""
        self._listed_at = None

    def republish(self) -> None:
        """Have the next `publish` send the list even if it is the same, because the broker may have lost it."""
        self._published = None
        self.mark_changed()

    def publish(self) -> None:
        """Send the list if it has changed, and the CAP messages that have not been sent."""
        now = self._context.monotonic()
        if self._context.link.connected and (self._listed_at is None or now - self._listed_at >= REFRESH_PERIOD_S):
            self._listed_at = now
            self._publish_list()
            self._publish_cap_messages()

    def _publish_list(self) -> None:
        context = self._context
        message = AlarmList(host=context.lasting_name, on_duty=context.on_duty)
        if context.on_duty:
            standing = alarms.standing(context.db)
            message.total = len(standing)
            message.alarms = [summarise(alarm) for alarm in standing[:MOST_LISTED]]
        payload = message.model_dump_json().encode()
        topic = host_topic(context.lasting_name, ALARMS_TOPIC)
        if payload != self._published and context.link.publish(topic, payload, qos=1, retain=True):
            self._published = payload

    def _publish_cap_messages(self) -> None:
        context = self._context
        topic = host_topic(context.lasting_name, CAP_TOPIC)
        # A standby keeps what the other host may have missed, if that has just died.
        kept_for_s = CAP_KEPT_FOR_S if context.on_duty else context.settings.take_over_after_seconds + REFRESH_PERIOD_S
        for message in cap_messages.after(context.db, self._cap_cursor):
            is_wanted = context.clock() - message.sent <= kept_for_s
            if is_wanted and not (context.on_duty and context.link.publish(topic, message.xml.encode(), qos=1)):
                return
            self._cap_cursor = message.id
            set_state(context.db, CAP_CURSOR, message.id)


def summarise(alarm: Alarm) -> AlarmSummary:
    """Return what MQTT and the command line show of an alarm."""
    times = {name: getattr(alarm, name) for name in ("onset", "end", "changed_at")}
    fields = {name: getattr(alarm, name) for name in AlarmSummary.model_fields if name not in times}
    for name, seconds in times.items():
        fields[name] = None if seconds is None else datetime.fromtimestamp(round(seconds), UTC)
    return AlarmSummary(**fields)
