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
from marigraph.service.notifications.order import Sendable, find_sendable
from marigraph.store import notifications
from marigraph.store.database import transaction
from marigraph.store.notifications import PendingNotification, Priority
from marigraph_core.units import SECONDS_PER_DAY

log = logging.getLogger(__name__)

LONGEST_RETRY_DELAY_S = 60.0
URGENT_RETRY_DELAY_S = 10.0
GIVE_UP_AFTER_S = 3 * SECONDS_PER_DAY
FAILING_FROM_ATTEMPTS = 3

OVERTAKE_AFTER_S = 5.0  # A wave's notification waits no longer than this for one about another subject.
SEND_TIMEOUT_S = 120.0
MOST_SENDS_AT_ONCE = 10
CLOSE_TIMEOUT_S = 5.0

DELAYED_AFTER_S = 120  # A notification that is older than this says when it was written.
DIGEST_FROM = 4  # This many routine notifications go as one message.
LONGEST_DIGEST = 30
# So that a wave which a service refuses cannot block what is less urgent, some retries ignore the priorities.
IGNORE_PRIORITY_EVERY_ATTEMPTS = 4


class Send(NamedTuple):
    """A message that is on its way."""

    outcome: Future[bool]
    batch: list[Sendable]
    started_at: float
    deadline: float  # By `time.monotonic`, because a thread runs in real time even if the service does not.

    @property
    def is_urgent(self) -> bool:
        """Whether it is about a real wave."""
        return _is_urgent(self.batch[0])


class ChannelQueue:
    """Sends one channel's notifications, the most urgent first, and retries them with exponential backoff."""

    def __init__(self, context: Context, channel: NotificationChannel) -> None:
        self.channel = channel
        self.sends: list[Send] = []
        self.failures = notifications.count_failures(context.db, channel.key)  # Since the last success.
        self._context = context
        self._retry_at = 0.0
        self._has_digest_failed = False  # Since the last success.
        # For `find_sendable`. The notification that has failed last comes last, so that retries take turns.
        self._failed_before: dict[int, int] = {}

    def collect(self) -> None:
        """Record the sends that have finished or have timed out."""
        for send in list(self.sends):
            if send.outcome.done():
                self._finish(send, not send.outcome.exception() and send.outcome.result())
            elif time.monotonic() > send.deadline:
                self._finish(send, False)

    def take_batch(self) -> list[Sendable]:
        """Return what is due to go as the next message, if anything is, and give up on what that supersedes."""
        context = self._context
        is_due = context.monotonic() >= self._retry_at
        is_free = is_due and not self.sends
        if not (is_free or self._may_wave_overtake()):
            return []
        sendable = self._sendable_in_turn()
        # A slow service must not hold up a wave, and neither must the backoff of an earlier failure.
        waves = [each for each in sendable if _is_urgent(each) and (is_due or self._is_news(each))]
        ignores_priority = (self.failures + 1) % IGNORE_PRIORITY_EVERY_ATTEMPTS == 0
        if is_free and ignores_priority and not any(map(self._is_news, waves)):
            batch = self._batch_for_first(sendable)
        elif is_free:
            batch = self._batch_for_first(sorted(sendable, key=lambda each: each.notification.priority))
        else:
            batch = waves[:1]
        notifications.supersede(context.db, self.channel.key, [number for each in batch for number in each.supersedes])
        return batch

    def start(self, batch: list[Sendable]) -> None:
        """Send what `take_batch` has returned."""
        context = self._context
        title, body = self._compose([each.notification for each in batch])
        outcome = in_thread(self.channel.send, title, body, _is_urgent(batch[0]))
        outcome.add_done_callback(lambda _: context.wake.set())
        self.sends.append(Send(outcome, batch, context.monotonic(), time.monotonic() + SEND_TIMEOUT_S))

    def _may_wave_overtake(self) -> bool:
        now = self._context.monotonic()
        is_in_line = any(send.is_urgent and now - send.started_at < OVERTAKE_AFTER_S for send in self.sends)
        has_room = len(self.sends) < MOST_SENDS_AT_ONCE
        return has_room and not is_in_line and notifications.has_pending_wave(self._context.db, self.channel.key)

    def _sendable_in_turn(self) -> list[Sendable]:
        """News comes first, in the order of writing. Retries follow, from the one that has waited longest."""
        pending = notifications.pending(self._context.db, self.channel.key, of_host_only=not self._context.on_duty)
        pending_ids = {each.id for each in pending}
        self._failed_before = {key: value for key, value in self._failed_before.items() if key in pending_ids}
        on_their_way = {each.notification.id for send in self.sends for each in send.batch}
        turns = {number: turn for turn, number in enumerate(self._failed_before)}
        sendable = find_sendable(pending, on_their_way, self._failed_before)
        return sorted(sendable, key=lambda each: -1 if self._is_news(each) else turns[each.notification.id])

    def _is_news(self, sendable: Sendable) -> bool:
        """Whether it has not failed since the newest notification of its subject was written."""
        return self._failed_before.get(sendable.notification.id, 0) < sendable.newest_id

    def _batch_for_first(self, sendable: list[Sendable]) -> list[Sendable]:
        """When a whole network falls silent, people get a list and not a message for each station."""
        alike = [each for each in sendable if each.notification.priority == sendable[0].notification.priority]
        # A service may have refused a list for the sake of one line, so the next attempt takes one notification alone.
        if len(alike) < DIGEST_FROM or _is_urgent(alike[0]) or self._has_digest_failed:
            return alike[:1]
        return alike[:LONGEST_DIGEST]

    def _compose(self, batch: list[PendingNotification]) -> tuple[str, str]:
        first = batch[0]
        if len(batch) == 1:
            return first.title, first.body + self._delay_note(first)
        prefix = EXERCISE_PREFIX if first.priority == Priority.EXERCISE else ""
        lines = [f"{each.title}. {each.body}{self._delay_note(each)}" for each in batch]
        return f"{prefix}{len(batch)} notifications", "\n".join(lines)

    def _delay_note(self, notification: PendingNotification) -> str:
        if self._context.clock() - notification.time <= DELAYED_AFTER_S:
            return ""
        return f" (Delayed: this was written at {format_time(notification.time)}.)"

    def _finish(self, send: Send, delivered: bool) -> None:
        context = self._context
        self.sends.remove(send)
        ids = [each.notification.id for each in send.batch]
        notifications.record_attempt(context.db, self.channel.key, ids, context.clock(), delivered)
        if delivered:
            context.counts["notifications_sent"] += 1
            self.failures = 0
            self._retry_at = 0.0
            self._has_digest_failed = False
        else:
            context.counts["notifications_failed"] += 1
            self._back_off(send)

    def _back_off(self, send: Send) -> None:
        context = self._context
        if not self.failures:
            log.warning("A notification to %s failed, and will be tried again.", self.channel.label)
        if len(send.batch) > 1:
            self._has_digest_failed = True
        else:
            self._failed_before.pop(send.batch[0].notification.id, None)
            self._failed_before[send.batch[0].notification.id] = send.batch[0].newest_id
        holds_up_wave = notifications.has_pending_wave(context.db, self.channel.key)
        longest_s = URGENT_RETRY_DELAY_S if holds_up_wave else LONGEST_RETRY_DELAY_S
        self._retry_at = context.monotonic() + min(2 ** min(self.failures, 10), longest_s)
        self.failures += 1


def _is_urgent(sendable: Sendable) -> bool:
    return sendable.notification.priority == Priority.WAVE


class Deliverer:
    """Drives every channel's queue. Call `deliver` outside any transaction, after the notifications' commit."""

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
        batches = {}
        with transaction(self._context.db):
            for queue in self._queues:
                queue.collect()
                batches[queue] = queue.take_batch()
        # If a message left before that commit, a crash could bring back an older one to follow it.
        for queue, batch in batches.items():
            if batch:
                queue.start(batch)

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
