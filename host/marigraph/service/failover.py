"""Two hosts with every record. The standby keeps quiet for as long as it hears the other's heartbeat."""

from contextlib import suppress

from marigraph.service.context import Context
from marigraph.service.messages import Heartbeat, heartbeat_topic
from marigraph.service.notices import Notices
from marigraph.store.database import value

IN_TRANSIT = 2.0  # seconds by which a heartbeat may be older than it looks


class Duty:
    def __init__(self, context: Context, notices: Notices) -> None:
        self._context, self._notices = context, notices
        other = context.settings.standby_for
        self.topic = other and heartbeat_topic(other)
        context.on_duty = not other
        self._heard = context.monotonic()

    @property
    def trouble(self) -> str | None:
        other = self._context.settings.standby_for
        if other and self._context.on_duty:
            return f"{other} is not heard, so this standby now publishes forecasts and sends notifications."
        return None

    def hear(self, payload: bytes) -> None:
        with suppress(ValueError):
            beat = Heartbeat.model_validate_json(payload)
            self._heard, self._context.on_duty = self._context.monotonic(), False
            if not beat.unsent_notices:
                self._notices.leave_to_other_host(self._context.clock() - IN_TRANSIT)

    def tend(self) -> bool:
        """Send a heartbeat, and return whether this host has just taken over."""
        context, now = self._context, self._context.monotonic()
        if not context.link.connected:
            self._heard = now  # the silence is ours, and says nothing of the other host
        elif context.settings.name:
            beat = Heartbeat(host=context.name, unsent_notices=value(context.db, "SELECT count(*) FROM outbox"))
            context.link.publish(heartbeat_topic(context.name), beat.model_dump_json().encode())
        if context.on_duty or now - self._heard < context.settings.take_over_after_seconds:
            return False
        context.on_duty = True
        return True
