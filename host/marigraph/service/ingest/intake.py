"""Each message from a gauge: checked, then stored, answered or dropped."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import NamedTuple, Protocol, TypeVar

from marigraph.service.context import Context, GaugeState
from marigraph.service.ingest.resend import Resender
from marigraph.store.database import add_station, keep_message
from marigraph.store.replica import Replica, is_far_future
from marigraph_core.protocol import topics
from marigraph_core.protocol.entries import Span
from marigraph_core.protocol.messages import (
    MAX_MESSAGE_BYTES,
    Alert,
    Batch,
    Level,
    Message,
    Status,
    TimeAnswer,
    TimeRequest,
)
from marigraph_core.system import clock_is_synchronised

log = logging.getLogger(__name__)
M = TypeVar("M", bound=Message)

MOST_STATIONS = 10_000


class Arrival(NamedTuple):
    topic: str
    payload: bytes
    retained: bool


class Listener(Protocol):
    """Hears of valid messages, inside the transaction that stores them."""

    def on_alert(self, gauge: GaugeState, alert: Alert, live: bool) -> None:
        """Take an alert message. `live` is False for a retained one."""

    def on_level(self, gauge: GaugeState, level: Level) -> None:
        """Take a live record."""

    def on_batch(self, gauge: GaugeState, batch: Batch) -> None:
        """Take a batch, asked for or not, whose entries have just been stored."""


class DroppedError(Exception):
    """Its text names the counter."""


def subscriptions(host: str, stations: Iterable[str] | None) -> list[str]:
    # Status comes first, so that its retained message says what kind of gauge the others are from.
    kinds = (topics.STATUS, topics.ALERT, topics.LEVEL, topics.LOG, topics.TIME_REQUEST, f"{topics.ANSWER}/{host}")
    return [topics.topic(station, kind) for station in stations or [topics.ANY] for kind in kinds]


class Intake:
    def __init__(
        self,
        context: Context,
        replica: Replica,
        resender: Resender,
        listener: Listener,
    ) -> None:
        self._context, self._replica, self._resender = context, replica, resender
        self._listener = listener
        self._levels: defaultdict[tuple[GaugeState, int], list[Level]] = defaultdict(list)
        self._heard: set[GaugeState] = set()
        self._complained: dict[str, float] = {}
        self._handlers = {
            topics.LEVEL: self._level,
            topics.STATUS: self._status,
            topics.ALERT: self._alert,
            topics.LOG: self._log,
            topics.TIME_REQUEST: self._time_request,
            f"{topics.ANSWER}/{context.name}": self._answer,
        }

    def take(self, arrivals: Iterable[Arrival]) -> None:
        """Call this inside a transaction."""
        context = self._context
        for arrival in arrivals:
            context.counts["messages"] += 1
            station, kind = topics.split(arrival.topic)
            try:
                if arrival.payload and kind in self._handlers:  # an empty one clears a retained message
                    self._admit(station, kind)
                    self._handlers[kind](station, arrival)
            except DroppedError as reason:
                self._drop(arrival, str(reason))
        for (gauge, run), levels in self._levels.items():
            seqs = [level.seq for level in levels]
            if self._replica.add(gauge.id, Span(run=run, first=min(seqs), last=max(seqs)), levels):
                self._resender.check(gauge)
        rows = [(gauge.heard, gauge.ahead, gauge.id) for gauge in self._heard]
        context.db.executemany("UPDATE stations SET heard = ?, ahead = ? WHERE id = ?", rows)
        self._levels.clear()
        self._heard.clear()

    def _admit(self, station: str, kind: str) -> None:
        """What is dropped shows up as a gap, and is asked for. A flood of levels leaves the gauge its alerts."""
        if gauge := self._context.gauges.get(station):
            allowance, now = gauge.allowance(kind), self._context.monotonic()
            if allowance.is_spent(now):
                gauge.throttled = self._context.clock()
                raise DroppedError("too_fast")
            allowance.spend(1, now)

    def _level(self, station: str, arrival: Arrival) -> None:
        level = _decode(Level, station, arrival)
        gauge = self._gauge(station)
        self._levels[gauge, level.run].append(level)
        if arrival.retained:
            return
        self._hear(gauge, level.run, level.time)
        if level.time is None:  # with no date, it would not be found as the latest record
            keep_message(self._context.db, gauge.id, topics.LEVEL, level.encode())
        elif gauge.undated:
            self._context.db.execute("DELETE FROM messages WHERE station = ? AND topic = ?", (gauge.id, topics.LEVEL))
        gauge.undated = level.time is None
        self._listener.on_level(gauge, level)

    def _status(self, station: str, arrival: Arrival) -> None:
        status = _decode(Status, station, arrival)
        gauge, db = self._gauge(station), self._context.db
        if status.log:
            self._replica.note(gauge.id, status.log)
        if not status.online:
            if gauge.run is not None and status.run not in (None, gauge.run):
                return  # the will of an earlier run, which the broker has only now missed
            gauge.reachable = False
            if gauge.status and not status.log:
                status = gauge.status.model_copy(update={"online": False})
        elif not arrival.retained:
            self._hear(gauge, status.run, status.time)
        else:
            self._reach(gauge)
            if gauge.ahead is None and status.time:
                gauge.ahead = status.time.timestamp() - self._context.clock()
                self._heard.add(gauge)
        if status.latitude is not None:
            position = (status.latitude, status.longitude, gauge.id)
            db.execute("UPDATE stations SET latitude = ?, longitude = ? WHERE id = ?", position)
        gauge.status = status
        keep_message(db, gauge.id, topics.STATUS, status.encode())
        self._resender.check(gauge)

    def _alert(self, station: str, arrival: Arrival) -> None:
        alert = _decode(Alert, station, arrival)
        gauge = self._gauge(station)
        if not arrival.retained:
            self._hear(gauge, None, None)
        self._listener.on_alert(gauge, alert, not arrival.retained)

    def _log(self, station: str, arrival: Arrival) -> None:
        gauge, batch = self._batch(station, arrival)
        gauge.allowance(topics.LOG).spend(len(batch.entries), self._context.monotonic())
        self._hear(gauge, batch.span.run, None)
        gauge.batched = batch.span.last
        self._replica.give_up(gauge.id, batch.span)
        self._resender.check(gauge)

    def _answer(self, station: str, arrival: Arrival) -> None:
        try:
            gauge, batch = self._batch(station, arrival)
        except DroppedError:
            if known := self._context.gauges.get(station):
                self._resender.unusable(known)
            raise
        asked = self._resender.answered(gauge, batch)
        allowance = gauge.asked if asked else gauge.allowance(topics.split(arrival.topic)[1])
        allowance.spend(len(batch.entries), self._context.monotonic())

    def _batch(self, station: str, arrival: Arrival) -> tuple[GaugeState, Batch]:
        batch = _decode(Batch, station, arrival)
        if batch.span.last < batch.span.first or not all(map(batch.span.holds, batch.entries)):
            raise DroppedError("malformed")
        gauge = self._gauge(station)
        if batch.entries:
            seqs = [entry.seq for entry in batch.entries]
            self._replica.add(gauge.id, Span(run=batch.span.run, first=min(seqs), last=max(seqs)), batch.entries)
            self._listener.on_batch(gauge, batch)
        return gauge, batch

    def _time_request(self, station: str, arrival: Arrival) -> None:
        request, context = _decode(TimeRequest, station, arrival), self._context
        if not arrival.retained and (context.settings.trust_clock or clock_is_synchronised()):
            answer = TimeAnswer(station=station, token=request.token, time=datetime.now(UTC))
            context.link.publish(topics.topic(station, topics.TIME_ANSWER), answer.encode())

    def _gauge(self, name: str) -> GaugeState:
        context = self._context
        if name not in context.gauges:
            if len(context.gauges) >= MOST_STATIONS:
                raise DroppedError("too_many_stations")
            add_station(context.db, name)
            context.load_gauges()
            log.info("A new station: %s.", name)
        return context.gauges[name]

    def _hear(self, gauge: GaugeState, run: int | None, time: datetime | None) -> None:
        now = gauge.heard = self._context.clock()
        self._heard.add(gauge)
        self._reach(gauge)
        if time:
            gauge.ahead = time.timestamp() - now
        if run is None or run == gauge.run:
            return
        had_twin = gauge.has_twin(now)
        if run in gauge.earlier_runs:
            gauge.returns = [*gauge.returns[-2:], now]
        if gauge.run is not None:
            gauge.earlier_runs = [*gauge.earlier_runs[-9:], gauge.run]
            if not had_twin:
                self._replica.hope_again(gauge.id)
                self._resender.check(gauge, afresh=True)
        gauge.run, gauge.batched = run, -1

    def _reach(self, gauge: GaugeState) -> None:
        if not gauge.reachable:
            gauge.reachable = True
            self._resender.check(gauge, afresh=True)

    def _drop(self, arrival: Arrival, reason: str) -> None:
        self._context.counts[f"dropped_{reason}"] += 1
        now = self._context.clock()
        if reason == "far_future" and (gauge := self._context.gauges.get(topics.split(arrival.topic)[0])):
            gauge.postdated = now
        if now - self._complained.get(reason, 0) > 60:
            self._complained[reason] = now
            log.warning("Dropped a message on %.100r: %s.", arrival.topic, reason.replace("_", " "))


def _decode(kind: type[M], station: str, arrival: Arrival) -> M:
    if len(arrival.payload) > MAX_MESSAGE_BYTES:
        raise DroppedError("oversized")
    try:
        message = kind.decode(arrival.payload)
    except (ValueError, OverflowError):
        raise DroppedError("malformed") from None
    if message.station != station or not re.fullmatch(topics.NAME_PATTERN, station):
        raise DroppedError("wrong_station")
    # An alert is never dropped for its date, because it may be the host's clock that is wrong.
    time = None if isinstance(message, Alert) else getattr(message, "time", None)
    if time and is_far_future(time.timestamp()):
        raise DroppedError("far_future")
    return message
