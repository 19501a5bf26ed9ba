"""Two hosts that each hold every record. The standby keeps quiet for as long as it hears the other's heartbeat."""

from collections.abc import Callable, Iterable, Iterator

from marigraph.service.context import Context
from marigraph.service.ingest.inbox import Arrival
from marigraph.service.job import PeriodicJob, Problem
from marigraph.service.messages import HEARTBEAT_TOPIC, Heartbeat, host_topic
from marigraph.store import notifications

HEARTBEAT_TRANSIT_S = 2.0  # A heartbeat may be this much older than it looks.


class Failover(PeriodicJob):
    """Sends a named host's heartbeat, and sets `Context.on_duty` on a standby."""

    period_s = 2.0

    def __init__(self, context: Context, on_take_over: Callable[[], None]) -> None:
        self._context = context
        self._on_take_over = on_take_over
        self._other_host = context.settings.standby_for
        self._heard_at = context.monotonic()
        context.on_duty = self._other_host is None

    def take_heartbeats(self, arrivals: Iterable[Arrival]) -> None:
        """Pick out the other host's heartbeats from the messages that have come."""
        if self._other_host is None:
            return
        topic = host_topic(self._other_host, HEARTBEAT_TOPIC)
        for arrival in arrivals:
            if arrival.topic == topic and not arrival.retained:
                self._take_heartbeat(arrival.payload)

    def run(self) -> None:
        context = self._context
        now = context.monotonic()
        if not context.link.connected:
            self._heard_at = now  # The silence is this host's own, and says nothing of the other.
        elif context.settings.name:
            heartbeat = Heartbeat(host=context.name, unsent_notices=notifications.count_pending(context.db))
            context.link.publish(host_topic(context.name, HEARTBEAT_TOPIC), heartbeat.model_dump_json().encode())
        if not context.on_duty and now - self._heard_at >= context.settings.take_over_after_seconds:
            context.on_duty = True
            self._on_take_over()

    def problems(self) -> Iterator[Problem]:
        if self._other_host and self._context.on_duty:
            text = f"{self._other_host} is not heard, so this standby now publishes forecasts and sends notifications."
            yield Problem("failover", "has taken over", text, ends_at_once=True)

    def _take_heartbeat(self, payload: bytes) -> None:
        try:
            heartbeat = Heartbeat.model_validate_json(payload)
        except ValueError:
            return
        context = self._context
        self._heard_at = context.monotonic()
        context.on_duty = False
        if not heartbeat.unsent_notices:
            notifications.leave_to_other_host(context.db, context.clock() - HEARTBEAT_TRANSIT_S)
