"""The queue in which the MQTT thread leaves messages for the writer."""

import threading
from collections import Counter, deque
from typing import NamedTuple

from marigraph_core.protocol import topics
from marigraph_core.protocol.messages import MAX_MESSAGE_BYTES

MAX_BYTES = 100_000_000  # This is ten minutes of 2,000 gauges. Alerts may use as much again.
OVERHEAD_BYTES = 200  # The memory that any message costs.
LIVE_MESSAGES_PER_ROUND = 2000
BULK_BYTES_PER_ROUND = 30_000


class Arrival(NamedTuple):
    """A message as the broker delivered it."""

    topic: str
    payload: bytes
    retained: bool

    @property
    def size(self) -> int:
        """The bytes of memory that it takes."""
        return len(self.payload) + OVERHEAD_BYTES


class Inbox:
    """Resent entries and photographs wait in a queue of their own, so that they never delay live messages.

    What overflows is dropped. It then shows as a gap, and the gauge is asked for it.
    """

    def __init__(self, counts: Counter[str]) -> None:
        self.wake = threading.Event()  # Set when something has come that should not wait for the next round.
        self._counts = counts
        self._live: deque[Arrival] = deque()
        self._bulk: deque[Arrival] = deque()
        # Each of these two is written by one thread only, so they need no lock.
        self._bytes_in = 0
        self._bytes_out = 0

    def __len__(self) -> int:
        return len(self._live) + len(self._bulk)

    def put(self, topic: str, payload: bytes, retained: bool) -> None:
        """Queue a message. One that is too large is cut short, but stays too large to be accepted."""
        kind = topics.split(topic)[1]
        capacity = 2 * MAX_BYTES if kind == topics.ALERT else MAX_BYTES
        if self._bytes_in - self._bytes_out > capacity:
            self._counts["dropped_overflow"] += 1
            return
        arrival = Arrival(topic, payload[: MAX_MESSAGE_BYTES + 1], retained)
        self._bytes_in += arrival.size
        queue = self._bulk if kind.startswith((topics.ANSWER, topics.PHOTO)) else self._live
        queue.append(arrival)
        if kind not in (topics.LEVEL, topics.STATUS):
            self.wake.set()

    def take(self) -> list[Arrival]:
        """Remove and return the messages for one round of the writer."""
        self.wake.clear()
        taken = [self._live.popleft() for _ in range(min(len(self._live), LIVE_MESSAGES_PER_ROUND))]
        bulk_bytes = 0
        while self._bulk and bulk_bytes < BULK_BYTES_PER_ROUND:
            taken.append(self._bulk.popleft())
            bulk_bytes += taken[-1].size
        self._bytes_out += sum(arrival.size for arrival in taken)
        if self:
            self.wake.set()
        return taken
