"""What goes to the broker, and when. Nothing is queued while the link is down: the host asks for it later."""

import logging
import secrets
from collections.abc import Callable
from itertools import pairwise
from typing import Protocol

from marigraph_core.protocol import topics
from marigraph_core.protocol.entries import Entry, Record, Span
from marigraph_core.protocol.messages import (
    MAX_BATCH_ENTRIES,
    Alert,
    Batch,
    Level,
    Request,
    Status,
    TimeAnswer,
    TimeRequest,
)
from marigraph_gauge.log.keeper import Log

logger = logging.getLogger(__name__)

ANSWER_ENTRIES = 500  # more would swell the Pi's memory, and hold live records up on a slow link
MINUTE = 60.0
METERED_STATUS_PERIOD = 600.0
LONGEST_ROUND_TRIP = 5.0  # beyond this, the host's time is too old to use


class Link(Protocol):
    connected: bool

    def publish(self, topic: str, payload: bytes, *, qos: int = 0, retain: bool = False) -> bool: ...


def subscriptions(station: str) -> list[str]:
    return [topics.topic(station, topics.REQUEST), topics.topic(station, topics.TIME_ANSWER)]


class Uplink:
    def __init__(self, station: str, metered: bool, link: Link, log: Log) -> None:
        self._station, self._metered, self._link, self._log = station, metered, link, log
        self._held: list[Entry] = []
        self._question: tuple[str, float] | None = None  # token, and when it was asked
        self.reconnected()

    def reconnected(self) -> None:
        """A broker may have lost what it retained, so say it all again."""
        self._alert: Alert | None = None
        self._concerns: object = None
        self._entries_at = self._status_at = self._asked_at = -float("inf")

    def send_entries(self, entries: list[Entry], now: float, urgent: bool) -> None:
        if not self._link.connected:
            self._held.clear()
            return
        self._held += entries
        thrifty = self._metered and not urgent
        if not self._held or (thrifty and now - self._entries_at < MINUTE):
            return
        held, self._held, self._entries_at = self._held, [], now
        records = [entry for entry in held if isinstance(entry, Record)]
        if len(records) < len(held) or (self._metered and len(records) > 1):
            for start in range(0, len(held), MAX_BATCH_ENTRIES):
                part = held[start : start + MAX_BATCH_ENTRIES]
                span = Span(run=part[0].run, first=part[0].seq, last=part[-1].seq)
                self._send(Batch(station=self._station, span=span, entries=list(part)).encode(), topics.LOG)
        for record in records[-1:] if self._metered else records:
            self._send(Level(station=self._station, **record.__dict__).encode(), topics.LEVEL, retain=True)

    def send_alert(self, alert: Alert) -> None:
        """On any change of state, and with each new departure while it is raised."""
        last = self._alert
        unchanged = last and all(
            getattr(alert, name) == getattr(last, name) for name in ("alert", "armed", "held", "bound")
        )
        if (alert.raised or not unchanged) and self._send(alert.encode(), topics.ALERT, qos=1, retain=True):
            self._alert = alert

    @property
    def owes_alert(self) -> bool:
        return self._alert is None and self._link.connected

    def send_status(self, status: Callable[[], Status], concerns: object, now: float) -> None:
        """Regularly, and soon after `concerns` changes."""
        period = METERED_STATUS_PERIOD if self._metered else MINUTE
        due = now - self._status_at >= (period if concerns == self._concerns else period / 10)
        if due and self._link.connected and self._send(status().encode(), topics.STATUS, retain=True):
            self._status_at, self._concerns = now, concerns

    def say_goodbye(self, status: Status) -> None:
        self._send(status.encode(), topics.STATUS, qos=1, retain=True)

    def ask_the_time(self, now: float, period: float) -> None:
        if now - self._asked_at >= period and self._link.connected:
            self._question, self._asked_at = (secrets.token_hex(8), now), now
            self._send(TimeRequest(station=self._station, token=self._question[0]).encode(), topics.TIME_REQUEST)

    def receive(self, topic: str, payload: bytes, now: float) -> float | None:
        """Act on a host's message. If it tells the time, return Unix time less monotonic time."""
        try:
            if topics.split(topic)[1] == topics.REQUEST:
                self._answer(Request.decode(payload))
            elif self._question:
                answer, (token, asked) = TimeAnswer.decode(payload), self._question
                if answer.token == token and now - asked <= LONGEST_ROUND_TRIP:
                    self._question = None
                    return answer.time.timestamp() - (asked + now) / 2
        except ValueError:
            logger.debug("Dropped a malformed message on %s.", topic)
        return None

    def _answer(self, request: Request) -> None:
        asked, log = request.span, self._log
        # What the present run has yet to make is not gone.
        last = min(asked.last, log.last) if asked.run == log.run else asked.last
        if request.station != self._station or last < asked.first:
            return
        if not (answer := log.entries(Span(run=asked.run, first=asked.first, last=last), ANSWER_ENTRIES)):
            return
        span, entries = answer
        edges = [span.first - 1, *(entry.seq for entry in entries), span.last + 1]
        gone = [Span(run=span.run, first=a + 1, last=b - 1) for a, b in pairwise(edges) if b - a > 1]
        batch = Batch(station=self._station, span=span, entries=list(entries), gone=gone)
        self._send(batch.encode(), topics.ANSWER, request.host)

    def _send(self, payload: bytes, *topic: str, qos: int = 0, retain: bool = False) -> bool:
        return self._link.publish(topics.topic(self._station, *topic), payload, qos=qos, retain=retain)
