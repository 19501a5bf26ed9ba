"""Sending the stored notifications. Each channel has its own queue and threads, so that none can delay another."""

import logging
import time
from collections.abc import Iterator
from concurrent.futures import Future, wait
from typing import NamedTuple

from marigraph.service.alarms.register import EXERCISE_PREFIX
from marigraph.service.alarms.wording import format_time
from marigraph.service.background import in_thread
from marigraph.service.context import Context
from marigraph.service.job import Problem
from marigraph.service.notifications.channels import NotificationChannel
from marigraph.store import notifications
from marigraph.store.notifications import PendingNotification, Priority
from marigraph_core.units import SECONDS_PER_DAY

log = logging.getLogger(__name__)

LONGEST_RETRY_DELAY_S = 60.0
URGENT_RETRY_DELAY_S = 10.0
GIVE_UP_AFTER_S = 3 * SECONDS_PER_DAY
FAILING_FROM_ATTEMPTS = 3

OVERTAKE_AFTER_S = 5.0  # A wave's notification waits no longer than this for the one before it.
SEND_TIMEOUT_S = 120.0
MOST_SENDS_AT_ONCE = 10
CLOSE_TIMEOUT_S = 5.0

DELAYED_AFTER_S = 120  # A notification that is older than this says when it was written.
DIGEST_FROM = 4  # This many routine notifications go as one message.
LONGEST_DIGEST = 30
# A service may refuse one message for its length or its words. So that it cannot block the queue, some retries take
# the notification that has been tried least, alone.
OUT_OF_TURN_EVERY_ATTEMPTS = 4


class Send(NamedTuple):
    """A message that is on its way."""

    outcome: Future[bool]
    notification_ids: list[int]
    started_at: float
    deadline: float  # By `time.monotonic`, because a thread runs in real time even if the service does not.
    is_urgent: bool  # It is about a wave, or a wave waits for it.


class ChannelQueue:
    """Sends one channel's notifications in order, and retries them with exponential backoff."""

    def __init__(self, context: Context, channel: NotificationChannel) -> None:
        self.channel = channel
        self.sends: list[Send] = []
        self.failures = notifications.count_failures(context.db, channel.key)  # Since the last success.
        self._context = context
        self._retry_at = 0.0
        self._newest_tried = 0

    def advance(self) -> None:
        """Record the sends that have finished, and start the next one if it is due."""
        self.collect()
        context = self._context
        on_their_way = {number for send in self.sends for number in send.notification_ids}
        limit = LONGEST_DIGEST + len(on_their_way)
        found = notifications.pending(context.db, self.channel.key, of_host_only=not context.on_duty, limit=limit)
        waiting = [each for each in found if each.id not in on_their_way]
        if waiting and self._may_start(waiting):
            self._start(waiting)

    def collect(self) -> None:
        """Record the sends that have finished or have timed out."""
        for send in list(self.sends):
            if send.outcome.done():
                self._finish(send, not send.outcome.exception() and send.outcome.result())
            elif time.monotonic() > send.deadline:
                self._finish(send, False)

    def _may_start(self, waiting: list[PendingNotification]) -> bool:
        now = self._context.monotonic()
        urgent = [each for each in waiting if each.priority == Priority.WAVE]
        if not urgent:
            return not self.sends and now >= self._retry_at
        # A slow service must not hold up a wave, and neither must the backoff of an earlier failure.
        is_in_line = any(send.is_urgent and now - send.started_at < OVERTAKE_AFTER_S for send in self.sends)
        is_due = now >= self._retry_at or urgent[-1].id > self._newest_tried
        return is_due and not is_in_line and len(self.sends) < MOST_SENDS_AT_ONCE

    def _start(self, waiting: list[PendingNotification]) -> None:
        context = self._context
        is_out_of_turn = (self.failures + 1) % OUT_OF_TURN_EVERY_ATTEMPTS == 0
        first = _least_tried(waiting) if is_out_of_turn else waiting[0]
        is_urgent = first.priority == Priority.WAVE
        # When a whole network falls silent, people get a list and not a message for each station.
        batch = [each for each in waiting if each.priority == first.priority][:LONGEST_DIGEST]
        if is_urgent or len(batch) < DIGEST_FROM or is_out_of_turn:
            batch = [first]
            title = first.title
            body = first.body + self._delay_note(first)
        else:
            prefix = EXERCISE_PREFIX if first.priority == Priority.EXERCISE else ""
            title = f"{prefix}{len(batch)} notifications"
            body = "\n".join(f"{each.title}. {each.body}{self._delay_note(each)}" for each in batch)
        self._newest_tried = max(self._newest_tried, *(each.id for each in waiting))
        outcome = in_thread(self.channel.send, title, body, is_urgent)
        outcome.add_done_callback(lambda _: context.wake.set())
        ids = [each.id for each in batch]
        holds_up_wave = waiting[0].priority == Priority.WAVE
        self.sends.append(Send(outcome, ids, context.monotonic(), time.monotonic() + SEND_TIMEOUT_S, holds_up_wave))

    def _finish(self, send: Send, delivered: bool) -> None:
        context = self._context
        self.sends.remove(send)
        notifications.record_attempt(context.db, self.channel.key, send.notification_ids, context.clock(), delivered)
        if delivered:
            context.counts["notifications_sent"] += 1
            self.failures = 0
            self._retry_at = 0.0
            return
        if not self.failures:
            log.warning("A notification to %s failed, and will be tried again.", self.channel.label)
        context.counts["notifications_failed"] += 1
        longest_s = URGENT_RETRY_DELAY_S if send.is_urgent else LONGEST_RETRY_DELAY_S
        self._retry_at = context.monotonic() + min(2 ** min(self.failures, 10), longest_s)
        self.failures += 1

    def _delay_note(self, notification: PendingNotification) -> str:
        if self._context.clock() - notification.time <= DELAYED_AFTER_S:
            return ""
        return f" (Delayed: this was written at {format_time(notification.time)}.)"


def _least_tried(waiting: list[PendingNotification]) -> PendingNotification:
    """Waves that may yet be taken come first."""
    waves = [each for each in waiting[1:] if each.priority == Priority.WAVE and each.attempts < waiting[0].attempts]
    return min(waves or waiting, key=lambda each: each.attempts)


class Deliverer:
    """Drives every channel's queue. Call `deliver` in a transaction of its own, after the notifications' commit."""

    def __init__(self, context: Context, channels: list[NotificationChannel]) -> None:
        self._context = context
        self._queues = [ChannelQueue(context, channel) for channel in channels]
        self.abandon_old()

    @property
    def reaches_nobody(self) -> bool:
        """Whether there are channels, and all of them are failing."""
        return bool(self._queues) and all(queue.failures >= FAILING_FROM_ATTEMPTS for queue in self._queues)

    def deliver(self) -> None:
        """Record what has arrived, and send what is due."""
        for queue in self._queues:
            queue.advance()

    def abandon_old(self) -> None:
        """Give up on what has waited for days, or waits for a URL that has been removed."""
        keys = [queue.channel.key for queue in self._queues]
        notifications.abandon(self._context.db, self._context.clock() - GIVE_UP_AFTER_S, keys)

    def problems(self) -> Iterator[Problem]:
        """Report each channel that keeps failing."""
        for queue in self._queues:
            if queue.failures >= FAILING_FROM_ATTEMPTS:
                title = f"cannot notify {queue.channel.label}"
                text = "Whoever reads it is missing alarms: check that URL, and test it with marigraph notify."
                yield Problem("channel", title, text, key=queue.channel.key, ends_at_once=True, sounds=True)

    def close(self) -> None:
        """Wait a little for what is on its way, so that it is not sent again after a restart."""
        wait([send.outcome for queue in self._queues for send in queue.sends], CLOSE_TIMEOUT_S)
        for queue in self._queues:
            queue.collect()
