"""Each message from a gauge is checked here, and then stored, answered or dropped."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Protocol, TypeVar

from marigraph.service.context import Context, GaugeState
from marigraph.service.ingest.inbox import Arrival
from marigraph.service.ingest.resend import Resender
from marigraph.service.rate_limits import REQUESTED
from marigraph.store import photos, stations
from marigraph.store.records import latest_plausible_time
from marigraph.store.replica import Replica
from marigraph_core.protocol import topics
from marigraph_core.protocol.entries import Span
from marigraph_core.protocol.messages import (
    MAX_MESSAGE_BYTES,
    Alert,
    Batch,
    Level,
    Message,
    Photo,
    Status,
    TimeAnswer,
    TimeRequest,
)
from marigraph_core.system import clock_is_synchronised

log = logging.getLogger(__name__)
M = TypeVar("M", bound=Message)

MAX_STATIONS = 10_000
MAX_RECORD_AGE_S = 90  # A live record is published some intervals after the time that it bears.
WARNING_INTERVAL_S = 60
REMEMBERED_RUNS = 10
REMEMBERED_RETURNS = 3


class Listener(Protocol):
    """Hears of valid messages, inside the transaction that stores them."""

    def on_alert(self, gauge: GaugeState, alert: Alert, live: bool) -> None:
        """Take an alert message. `live` is False for a retained one."""

    def on_level(self, gauge: GaugeState, level: Level) -> None:
        """Take a live record."""

    def on_batch(self, gauge: GaugeState, batch: Batch) -> None:
        """Take a batch, asked for or not, whose entries have just been stored."""


class DroppedError(Exception):
    """A message cannot be used. The text is the name of the counter for that reason."""


def subscriptions(host: str, station_names: Iterable[str] | None) -> list[str]:
    """Return the topics that a host of this name follows, for the named stations or else for all."""
    # Status comes first, so that its retained message says what kind of gauge the others are from.
    kinds = (topics.STATUS, topics.ALERT, topics.LEVEL, topics.LOG, topics.PHOTO, topics.TIME_REQUEST)
    answers = f"{topics.ANSWER}/{host}"
    return [topics.topic(station, kind) for station in station_names or [topics.ANY] for kind in (*kinds, answers)]


class Intake:
    """Hands each message to the handler for its topic."""

    def __init__(self, context: Context, replica: Replica, resender: Resender, listener: Listener) -> None:
        self._context = context
        self._replica = replica
        self._resender = resender
        self._listener = listener
        # These two gather one round's work, so that it takes few statements.
        self._levels_by_run: defaultdict[tuple[GaugeState, int], list[Level]] = defaultdict(list)
        self._heard: set[GaugeState] = set()
        self._warned_at: dict[str, float] = {}
        self._handlers = {
            topics.LEVEL: self._on_level,
            topics.STATUS: self._on_status,
            topics.ALERT: self._on_alert,
            topics.LOG: self._on_log,
            topics.PHOTO: self._on_photo,
            topics.TIME_REQUEST: self._on_time_request,
            f"{topics.ANSWER}/{context.name}": self._on_answer,
        }

    def take(self, arrivals: Iterable[Arrival]) -> None:
        """Handle one round's messages. Call this inside a transaction."""
        for arrival in arrivals:
            self._context.counts["messages"] += 1
            station, kind = topics.split(arrival.topic)
            if not arrival.payload or kind not in self._handlers:  # An empty payload clears a retained message.
                continue
            try:
                self._apply_rate_limit(station, topics.ANSWER if kind.startswith(topics.ANSWER) else kind)
                self._handlers[kind](station, arrival)
            except DroppedError as reason:
                self._drop(arrival, str(reason))
        for (gauge, run), levels in self._levels_by_run.items():
            seqs = [level.seq for level in levels]
            may_have_gap = self._replica.add(gauge.id, Span(run=run, first=min(seqs), last=max(seqs)), levels)
            if may_have_gap:
                self._resender.check(gauge)
        stations.save_contacts(self._context.db, [(gauge.heard, gauge.ahead, gauge.id) for gauge in self._heard])
        self._levels_by_run.clear()
        self._heard.clear()

    def _apply_rate_limit(self, station: str, topic: str) -> None:
        """Each topic has its own limit, so that a flood of levels does not cost a gauge its alerts."""
        gauge = self._context.gauges.get(station)
        if gauge is None:
            return
        now = self._context.monotonic()
        if gauge.rate_limits[topic].is_empty(now):
            gauge.throttled = self._context.clock()
            raise DroppedError("too_fast")
        gauge.rate_limits[topic].take(1, now)

    def _on_level(self, station: str, arrival: Arrival) -> None:
        level = _decode(Level, station, arrival)
        gauge = self._gauge(station)
        self._levels_by_run[gauge, level.run].append(level)
        if arrival.retained:
            return
        self._note_contact(gauge, level.run)
        if level.time is None:
            # A record with no date would not be found as the latest one, so its message is kept.
            stations.save_message(self._context.db, gauge.id, topics.LEVEL, level.encode())
        else:
            self._note_record_time(gauge, level.time)
            if gauge.undated:
                stations.delete_message(self._context.db, gauge.id, topics.LEVEL)
        gauge.undated = level.time is None
        self._listener.on_level(gauge, level)

    def _on_status(self, station: str, arrival: Arrival) -> None:
        status = _decode(Status, station, arrival)
        gauge = self._gauge(station)
        if status.log:
            self._replica.expect(gauge.id, status.log)
        if status.simulated and status.run is not None:
            self._replica.mark_simulated(gauge.id, status.run)
        if status.online:
            self._note_online(gauge, status, live=not arrival.retained)
        elif gauge.run is not None and status.run not in (None, gauge.run):
            return  # This is the last will of an earlier run, whose end the broker has only now noticed.
        else:
            gauge.reachable = False
            if gauge.status and not status.log:
                status = gauge.status.model_copy(update={"online": False})
        if status.latitude is not None:
            stations.set_position(self._context.db, gauge.id, status.latitude, status.longitude)
        gauge.status = status
        stations.save_message(self._context.db, gauge.id, topics.STATUS, status.encode())
        self._resender.check(gauge)

    def _on_alert(self, station: str, arrival: Arrival) -> None:
        alert = _decode(Alert, station, arrival)
        gauge = self._gauge(station)
        if not arrival.retained:
            self._note_contact(gauge, None)
        self._listener.on_alert(gauge, alert, not arrival.retained)

    def _on_photo(self, station: str, arrival: Arrival) -> None:
        photo = _decode(Photo, station, arrival)
        photos.save(self._context.db, self._gauge(station).id, photo, self._context.clock())

    def _on_log(self, station: str, arrival: Arrival) -> None:
        gauge, batch = self._store_batch(station, arrival)
        gauge.rate_limits[topics.LOG].take(len(batch.entries), self._context.monotonic())
        self._note_contact(gauge, batch.span.run)
        gauge.batched = batch.span.last
        self._replica.mark_unavailable(gauge.id, batch.span)
        self._resender.check(gauge)

    def _on_answer(self, station: str, arrival: Arrival) -> None:
        try:
            gauge, batch = self._store_batch(station, arrival)
        except DroppedError:
            if station in self._context.gauges:
                self._resender.on_unreadable_answer(self._context.gauges[station])
            raise
        was_requested = self._resender.on_answer(gauge, batch)
        bucket = gauge.rate_limits[REQUESTED if was_requested else topics.ANSWER]
        bucket.take(len(batch.entries), self._context.monotonic())

    def _on_time_request(self, station: str, arrival: Arrival) -> None:
        request = _decode(TimeRequest, station, arrival)
        if not arrival.retained and (self._context.settings.trust_clock or clock_is_synchronised()):
            answer = TimeAnswer(station=station, token=request.token, time=datetime.now(UTC))
            self._context.link.publish(topics.topic(station, topics.TIME_ANSWER), answer.encode())

    def _store_batch(self, station: str, arrival: Arrival) -> tuple[GaugeState, Batch]:
        batch = _decode(Batch, station, arrival)
        if batch.span.last < batch.span.first or not all(map(batch.span.holds, batch.entries)):
            raise DroppedError("malformed")
        gauge = self._gauge(station)
        if batch.entries:
            seqs = [entry.seq for entry in batch.entries]
            self._replica.add(gauge.id, Span(run=batch.span.run, first=min(seqs), last=max(seqs)), batch.entries)
            self._listener.on_batch(gauge, batch)
        return gauge, batch

    def _gauge(self, name: str) -> GaugeState:
        """Return the station's state. A station that is new is added."""
        context = self._context
        if name not in context.gauges:
            if len(context.gauges) >= MAX_STATIONS:
                raise DroppedError("too_many_stations")
            stations.add_station(context.db, name)
            context.load_gauges()
            log.info("A new station: %s.", name)
        return context.gauges[name]

    def _note_online(self, gauge: GaugeState, status: Status, *, live: bool) -> None:
        if live:
            self._note_contact(gauge, status.run)
        else:
            self._note_reachable(gauge)
        # A retained status is old, so its time is used only when nothing better is known.
        if status.time and (live or gauge.ahead is None):
            gauge.ahead = status.time.timestamp() - self._context.clock()
            self._heard.add(gauge)

    def _note_record_time(self, gauge: GaugeState, time: datetime) -> None:
        """A status gives the gauge's clock exactly. A record replaces that only if the two cannot both be right."""
        at_least_ahead = time.timestamp() - self._context.clock()
        if gauge.ahead is None or not 0 <= gauge.ahead - at_least_ahead <= MAX_RECORD_AGE_S:
            gauge.ahead = at_least_ahead

    def _note_contact(self, gauge: GaugeState, run: int | None) -> None:
        now = self._context.clock()
        gauge.heard = now
        self._heard.add(gauge)
        self._note_reachable(gauge)
        if run is not None and run != gauge.run:
            self._switch_run(gauge, run, now)

    def _switch_run(self, gauge: GaugeState, run: int, now: float) -> None:
        """The gauge has restarted, or else two gauges share a name and take turns."""
        had_twin = gauge.has_twin(now)
        if run in gauge.earlier_runs:
            gauge.returns = [*gauge.returns, now][-REMEMBERED_RETURNS:]
        if gauge.run is not None:
            gauge.earlier_runs = [*gauge.earlier_runs, gauge.run][-REMEMBERED_RUNS:]
            if not had_twin:
                self._replica.retry_missing(gauge.id)
                self._resender.check(gauge, reset=True)
        gauge.run = run
        gauge.batched = -1

    def _note_reachable(self, gauge: GaugeState) -> None:
        if not gauge.reachable:
            gauge.reachable = True
            self._resender.check(gauge, reset=True)

    def _drop(self, arrival: Arrival, reason: str) -> None:
        self._context.counts[f"dropped_{reason}"] += 1
        now = self._context.clock()
        gauge = self._context.gauges.get(topics.split(arrival.topic)[0])
        if gauge and reason == "far_future":
            gauge.postdated = now
        if now - self._warned_at.get(reason, 0) > WARNING_INTERVAL_S:
            self._warned_at[reason] = now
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
    if time and time.timestamp() > latest_plausible_time():
        raise DroppedError("far_future")
    return message
