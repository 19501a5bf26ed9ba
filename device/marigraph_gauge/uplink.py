"""What goes to the broker, and when. Nothing is queued while the link is down: the host asks for it later."""

import math
import secrets
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple, Protocol

from marigraph_core.protocol import topics
from marigraph_core.protocol.entries import Entry, Record, Span
from marigraph_core.protocol.messages import (
    MAX_BATCH_ENTRIES,
    Alert,
    Batch,
    Level,
    Message,
    ResendRequest,
    Status,
    TimeAnswer,
    TimeRequest,
)
from marigraph_gauge.log.log import Log

ENTRIES_PER_ANSWER = 200  # Each takes 4.5 kB while the answer is made, and the process keeps its peak size.
STATUS_PERIOD_S = 60.0
METERED_STATUS_PERIOD_S = 600.0
CHANGED_STATUS_SPEEDUP = 10  # A status that has changed is sent this many times sooner.
METERED_BATCH_PERIOD_S = 60.0
MAX_TIME_ROUND_TRIP_S = 5.0  # A slower answer is too old to set the clock by.
SMALLEST_WAVE_TOLERANCE = 0.1  # A smaller relative change is not worth a message.


class Publisher(Protocol):
    """The part of an MQTT connection that the gauge needs."""

    connected: bool

    def publish(self, topic: str, payload: bytes, *, qos: int = 0, retain: bool = False) -> bool:
        """Send now or not at all, and return which."""


class TimeQuestion(NamedTuple):
    """A request for the time that awaits its answer."""

    token: str
    asked_at: float


def subscriptions(station: str) -> list[str]:
    """Return the topics that `Gauge.receive` takes."""
    return [topics.topic(station, name) for name in (topics.REQUEST, topics.TIME_ANSWER, topics.ALERT)]


class Uplink:
    """Publishes for one station. Times named `now` are monotonic."""

    def __init__(self, station: str, metered: bool, link: Publisher, log: Log) -> None:
        self._station = station
        self._metered = metered
        self._link = link
        self._log = log
        self._unsent: list[Entry] = []
        self._question: TimeQuestion | None = None
        self.reconnected()

    def reconnected(self) -> None:
        """Forget what was sent, so that all is sent again. A broker may have lost what it retained."""
        self._last_alert: Alert | None = None
        self._last_status_key: object = None
        self._connected_at: float | None = None
        self._entries_sent_at = -math.inf
        self._status_sent_at = -math.inf
        self._time_asked_at = -math.inf

    @property
    def alert_is_due(self) -> bool:
        """Whether no alert has been sent yet on this connection."""
        return self._last_alert is None and self._link.connected

    def seconds_connected(self, now: float) -> float:
        """Return how long the present connection has been in use."""
        return 0.0 if self._connected_at is None else now - self._connected_at

    def send_entries(self, entries: list[Entry], datum: str | None, now: float, urgent: bool) -> None:
        """Publish committed entries. On a metered link they wait for the minute's batch, unless `urgent`."""
        if not self._link.connected:
            self._unsent.clear()
            self._connected_at = None
            return
        if self._connected_at is None:
            self._connected_at = now
        self._unsent += entries
        must_wait = self._metered and not urgent and now - self._entries_sent_at < METERED_BATCH_PERIOD_S
        if must_wait or not self._unsent:
            return
        entries = self._unsent
        self._unsent = []
        self._entries_sent_at = now

        records = [entry for entry in entries if isinstance(entry, Record)]
        on_level_topic = records[-1:] if self._metered else records
        if len(on_level_topic) < len(entries):
            self._send_batches(entries)
        for record in on_level_topic:
            self._send(Level(station=self._station, datum=datum, **vars(record)), topics.LEVEL, retain=True)

    def send_alert(self, alert: Alert) -> None:
        """Publish the alert if it is raised, or has changed."""
        if (alert.raised or self._has_changed(alert)) and self._send(alert, topics.ALERT, qos=1, retain=True):
            self._last_alert = alert

    def send_status(self, make_status: Callable[[], Status], key: object, now: float) -> None:
        """Publish the status regularly, and sooner when `key` differs from that of the last one."""
        period_s = METERED_STATUS_PERIOD_S if self._metered else STATUS_PERIOD_S
        if key != self._last_status_key:
            period_s /= CHANGED_STATUS_SPEEDUP
        is_due = self._link.connected and now - self._status_sent_at >= period_s
        if is_due and self._send(make_status(), topics.STATUS, retain=True):
            self._status_sent_at = now
            self._last_status_key = key

    def send_last_status(self, status: Status) -> None:
        """Publish the status with which the run ends."""
        self._send(status, topics.STATUS, qos=1, retain=True)

    def ask_time(self, now: float, period_s: float) -> None:
        """Ask hosts for the time, unless that was done within `period_s`."""
        if now - self._time_asked_at >= period_s and self._link.connected:
            self._question = TimeQuestion(secrets.token_hex(8), now)
            self._time_asked_at = now
            self._send(TimeRequest(station=self._station, token=self._question.token), topics.TIME_REQUEST)

    def clock_offset_from(self, answer: TimeAnswer, now: float) -> float | None:
        """Return Unix time less monotonic time, if this is a prompt answer to the open question."""
        question = self._question
        if question is None or answer.token != question.token or now - question.asked_at > MAX_TIME_ROUND_TRIP_S:
            return None
        self._question = None
        return answer.time.timestamp() - (question.asked_at + now) / 2

    def resend(self, request: ResendRequest) -> None:
        """Answer with the first entries of the span. Stay silent while the log cannot tell what is gone."""
        wanted = request.span
        if wanted.run == self._log.run:
            # The entries that this run has yet to make must not be reported as gone.
            wanted = Span(run=wanted.run, first=wanted.first, last=min(wanted.last, self._log.last))
        if request.station != self._station or wanted.last < wanted.first:
            return
        found = self._log.entries(wanted, ENTRIES_PER_ANSWER)
        if found is None:
            return
        span, entries = found
        edges = [span.first - 1, *(entry.seq for entry in entries), span.last + 1]
        gaps = [(before, after) for before, after in pairwise(edges) if after - before > 1]
        gone = [Span(run=span.run, first=before + 1, last=after - 1) for before, after in gaps]
        batch = Batch(station=self._station, span=span, entries=list(entries), gone=gone)
        self._send(batch, f"{topics.ANSWER}/{request.host}")

    def _send_batches(self, entries: list[Entry]) -> None:
        for start in range(0, len(entries), MAX_BATCH_ENTRIES):
            part = entries[start : start + MAX_BATCH_ENTRIES]
            span = Span(run=part[0].run, first=part[0].seq, last=part[-1].seq)
            self._send(Batch(station=self._station, span=span, entries=list(part)), topics.LOG)

    def _has_changed(self, alert: Alert) -> bool:
        last = self._last_alert
        if last is None:
            return True
        if not math.isclose(alert.smallest_wave or 0, last.smallest_wave or 0, rel_tol=SMALLEST_WAVE_TOLERANCE):
            return True
        fields = ("alert", "raised", "armed", "held", "bound", "simulated")
        return any(getattr(alert, name) != getattr(last, name) for name in fields)

    def _send(self, message: Message, name: str, *, qos: int = 0, retain: bool = False) -> bool:
        return self._link.publish(topics.topic(self._station, name), message.encode(), qos=qos, retain=retain)
