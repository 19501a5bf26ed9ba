"""The common part of the jobs that send stored records elsewhere."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from typing import Generic, TypeVar

from marigraph.service.background import in_thread
from marigraph.service.context import Context
from marigraph.service.job import PeriodicJob, Problem
from marigraph.store.queues import DeliveryQueue

log = logging.getLogger(__name__)
Result = TypeVar("Result")

FIRST_RETRY_DELAY_S = 1.0
MAX_RETRY_DELAY_S = 30.0
MAX_DOUBLINGS = 10
REPORT_AFTER_S = 300.0
CLOSE_TIMEOUT_S = 2.0


class SendingJob(PeriodicJob, ABC, Generic[Result]):
    """Sends what waits in a queue of the store, on a thread of its own and one batch at a time.

    A period leaves the queue only when it has been sent. After a failure, a stop or a crash it is sent again.

    Args:
        context: The service.
        name: The job's name in problems and in /metrics.
        queues: The first says what to send. Any others are finished and retried together with it.
        destination: Where it goes. When this changes, all that the store holds is sent again.
    """

    failure_title: str  # For example "cannot write to InfluxDB".

    def __init__(self, context: Context, name: str, queues: list[DeliveryQueue], destination: str) -> None:
        self.context = context
        self.due_at = 0.0  # The monotonic time before which no batch is started.
        self.name = name
        self._queues = queues
        self._sending: Future[Result] | None = None
        self._failures = 0
        self._failing_since = 0.0
        self._fault = ""
        for queue in queues:
            queue.start(context.db, destination)

    @abstractmethod
    def next_batch(self) -> Callable[[], Result] | None:
        """Claim work from the queues, and set `due_at`. Return the function that sends it, or None if there is none."""

    @abstractmethod
    def describe_failure(self, error: BaseException) -> str:
        """Return a sentence that names the cause and the cure."""

    def on_sent(self, result: Result) -> None:
        """Take the result of a batch, just before its periods leave the queues."""

    def run(self) -> None:
        if self._sending and self._sending.done():
            self._finish(self._sending)
            self._sending = None
        if self._sending or self.context.monotonic() < self.due_at:
            return
        send = self.next_batch()
        if send:
            self._sending = in_thread(send)
            self._sending.add_done_callback(lambda _: self.context.wake.set())

    def problems(self) -> Iterator[Problem]:
        if self._failures and self.context.monotonic() - self._failing_since > REPORT_AFTER_S:
            yield Problem(self.name, self.failure_title, f"{self._fault} The records wait in the store.")

    def queue_lengths(self) -> dict[str, int]:
        return {self.name: self._queues[0].pending.count(self.context.db)}

    def close(self) -> None:
        # After a reload the new job sends this batch again, and the two must not append to one file at once.
        if self._sending:
            wait([self._sending], CLOSE_TIMEOUT_S)

    def _finish(self, outcome: Future[Result]) -> None:
        error = outcome.exception()
        if error:
            self._note_failure(error)
            for queue in self._queues:
                queue.retry(self.context.db)
            return
        if self._failures:
            log.info("The delivery to %s works again.", self.name)
        self._failures = 0
        self.on_sent(outcome.result())
        for queue in self._queues:
            queue.finish(self.context.db)

    def _note_failure(self, error: BaseException) -> None:
        now = self.context.monotonic()
        self._fault = self.describe_failure(error)
        if not self._failures:
            self._failing_since = now
            log.warning("%s", self._fault)
        self.due_at = now + min(FIRST_RETRY_DELAY_S * 2 ** min(self._failures, MAX_DOUBLINGS), MAX_RETRY_DELAY_S)
        self._failures += 1
        self.context.counts[f"{self.name}_failures"] += 1
