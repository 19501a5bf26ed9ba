"""Where paho's thread leaves messages for the writer."""

import threading
from collections import Counter, deque

from marigraph.service.ingest.intake import Arrival
from marigraph_core.protocol import topics
from marigraph_core.protocol.messages import MAX_MESSAGE_BYTES

MOST_BYTES = 100_000_000  # ten minutes of 2,000 gauges
OVERHEAD = 200  # bytes of memory that any message costs
LIVE_AT_ONCE = 2000
ANSWER_BYTES_AT_ONCE = 30_000


class Inbox:
    """Answers to requests wait apart, so that a backlog never delays what is live.

    What overflows is dropped: it shows up as a gap, and is asked for.
    """

    def __init__(self, counts: Counter[str]) -> None:
        self._counts = counts
        self._live: deque[Arrival] = deque()
        self._answers: deque[Arrival] = deque()
        self._bytes_in = self._bytes_out = 0  # each is written by one thread only
        self.wake = threading.Event()  # something has come that should not wait for the next round

    def __len__(self) -> int:
        return len(self._live) + len(self._answers)

    def put(self, topic: str, payload: bytes, retained: bool) -> None:
        kind = topics.split(topic)[1]
        payload = payload[: MAX_MESSAGE_BYTES + 1]
        if self._bytes_in - self._bytes_out > MOST_BYTES * (2 if kind == topics.ALERT else 1):
            self._counts["dropped_overflow"] += 1
            return
        self._bytes_in += len(payload) + OVERHEAD
        (self._answers if kind.startswith(topics.ANSWER) else self._live).append(Arrival(topic, payload, retained))
        if kind not in (topics.LEVEL, topics.STATUS):
            self.wake.set()

    def take(self) -> list[Arrival]:
        self.wake.clear()
        taken = [self._live.popleft() for _ in range(min(len(self._live), LIVE_AT_ONCE))]
        answer_bytes = 0
        while self._answers and answer_bytes < ANSWER_BYTES_AT_ONCE:
            taken.append(self._answers.popleft())
            answer_bytes += len(taken[-1].payload) + OVERHEAD
        self._bytes_out += sum(len(arrival.payload) + OVERHEAD for arrival in taken)
        if self:
            self.wake.set()
        return taken
