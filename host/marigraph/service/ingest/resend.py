"""Asking each gauge for what the store lacks, one range at a time."""

import logging
from dataclasses import dataclass

from marigraph.service.context import Context, GaugeState
from marigraph.store.replica import Replica
from marigraph_core.protocol import topics
from marigraph_core.protocol.entries import Span
from marigraph_core.protocol.messages import MAX_BATCH_ENTRIES, Batch, Request

log = logging.getLogger(__name__)

FIRST_WAIT, METERED_WAIT, LONGEST_WAIT = 3.0, 30.0, 300.0  # seconds for an answer
ENTRIES_IN_FLIGHT = 10_000  # across all stations, so that answers cannot crowd out live records
MOST_FAILURES = 8  # answers in a row that cannot be used
REST = 86_400.0  # after those, unless the gauge restarts


@dataclass
class Asking:
    span: Span | None = None  # awaiting its answer
    asked: float = 0.0
    due: float = 0.0
    silences: int = 0
    failures: int = 0
    round_trip: float = 0.0
    shunned: int = -1  # a run that it does not answer for, which must not hold up the others

    @property
    def size(self) -> int:
        """Smaller after each failure, to close in on an entry that spoils its batch."""
        return max(1, MAX_BATCH_ENTRIES >> 3 * self.failures)


class Resender:
    def __init__(self, context: Context, replica: Replica) -> None:
        self._context, self._replica = context, replica
        self._asking: dict[GaugeState, Asking] = {}

    @property
    def waiting(self) -> int:
        """The stations that have yet to answer."""
        return sum(asking.span is not None for asking in self._asking.values())

    def check(self, gauge: GaugeState, afresh: bool = False) -> None:
        """Something may be lacking. `afresh` forgets earlier silences, for a gauge that has come back."""
        if afresh or gauge not in self._asking:
            self._asking[gauge] = Asking()

    def answered(self, gauge: GaugeState, batch: Batch) -> bool:
        """Call this once its entries are stored. Return whether it was the answer awaited."""
        asking, span = self._asking.get(gauge), batch.span
        if not (asking and asking.span and (span.run, span.first) == (asking.span.run, asking.span.first)):
            return False
        # One of two gauges under a name would call the other's entries gone.
        if gauge.has_twin(self._context.clock()) and not batch.entries:
            return False
        self._replica.give_up(gauge.id, Span(run=span.run, first=span.first, last=min(span.last, asking.span.last)))
        self._asking[gauge] = Asking(round_trip=self._context.monotonic() - asking.asked, shunned=asking.shunned)
        return True

    def unusable(self, gauge: GaugeState) -> None:
        asking = self._asking.get(gauge)
        if not (asking and asking.span):
            return
        if asking.span.first == asking.span.last:
            self._replica.give_up(gauge.id, asking.span)
        asking.span, asking.failures = None, asking.failures + 1
        asking.due = self._context.monotonic() + 0.05 * 2**asking.failures
        if asking.failures >= MOST_FAILURES:
            log.warning("%s's answers cannot be read, so it is left for a day: compare its version.", gauge.name)
            asking.failures, asking.due = 0, self._context.monotonic() + REST

    def ask(self) -> None:
        if not self._context.link.connected:
            return
        now = self._context.monotonic()
        awaited = (each.span for each in self._asking.values() if each.span and now - each.asked < FIRST_WAIT)
        in_flight = sum(map(_weight, awaited))
        for gauge, asking in list(self._asking.items()):
            if in_flight >= ENTRIES_IN_FLIGHT:
                return
            if now < asking.due or gauge.asked.is_spent(now):
                continue
            del self._asking[gauge]
            if asking.span and asking.silences >= 2:
                asking.shunned = asking.span.run
            if not (gauge.reachable and (span := self._next_span(gauge, asking))):
                continue
            self._asking[gauge] = asking  # at the back, so that all get their turn
            asking.silences += asking.span is not None
            wait = max(METERED_WAIT if gauge.metered else FIRST_WAIT, 3 * asking.round_trip)
            asking.span, asking.asked = span, now
            asking.due = now + min(wait * 2 ** min(asking.silences, 10), LONGEST_WAIT)
            in_flight += _weight(span)
            request = Request(station=gauge.name, host=self._context.name, span=span)
            self._context.link.publish(topics.topic(gauge.name, topics.REQUEST), request.encode())
            self._context.counts["requests"] += 1

    def _next_span(self, gauge: GaugeState, asking: Asking) -> Span | None:
        status = gauge.status
        oldest = status.oldest_seq if status and not gauge.has_twin(self._context.clock()) else None
        for span in self._replica.lacking(gauge.id, oldest or 0, asking.shunned):
            last = span.last
            if status and status.metered and span.run == status.run:
                last = min(last, gauge.batched)  # the rest comes with its next batch
            if asking.failures:  # otherwise the gauge bounds its own answer, and can call any number gone in one
                last = min(last, span.first + asking.size - 1)
            if span.first <= last:
                return Span(run=span.run, first=span.first, last=last)
        return None


def _weight(span: Span) -> int:
    return min(span.last - span.first + 1, MAX_BATCH_ENTRIES)
