"""Asking each gauge for the entries that the store lacks, one range at a time."""

import logging
from dataclasses import dataclass

from marigraph.service.context import Context, GaugeState
from marigraph.service.rate_limits import REQUESTED
from marigraph.store.replica import Replica
from marigraph_core.protocol import topics
from marigraph_core.protocol.entries import Span
from marigraph_core.protocol.messages import MAX_BATCH_ENTRIES, Batch, ResendRequest
from marigraph_core.units import SECONDS_PER_DAY

log = logging.getLogger(__name__)

# The wait for an answer doubles after each timeout.
FIRST_TIMEOUT_S = 3.0
METERED_TIMEOUT_S = 30.0
MAX_TIMEOUT_S = 300.0
MAX_DOUBLINGS = 10
TIMEOUT_IN_ROUND_TRIPS = 3
TIMEOUTS_BEFORE_OTHER_RUNS = 2

MAX_ENTRIES_IN_FLIGHT = 10_000  # This is for all stations together, so that answers cannot crowd out live records.

# After an unreadable answer a smaller range is requested, to close in on the entry that spoils its batch.
SHRINK_FACTOR = 8
FAILURE_DELAY_S = 0.05
MAX_FAILURES = 8
PAUSE_AFTER_FAILURES_S = SECONDS_PER_DAY


@dataclass
class RequestState:
    """The exchange with one gauge. Times are monotonic."""

    awaited: Span | None = None
    sent_at: float = 0.0
    due_at: float = 0.0  # when the next request may be sent
    timeouts: int = 0
    failures: int = 0  # unreadable answers in a row
    round_trip_s: float = 0.0
    deprioritised_run: int = -1  # a run for which the gauge does not answer, and which must not hold up the others


class Resender:
    """Sends the requests, and follows their answers."""

    def __init__(self, context: Context, replica: Replica) -> None:
        self._context = context
        self._replica = replica
        self._states: dict[GaugeState, RequestState] = {}

    @property
    def waiting(self) -> int:
        """The number of stations that have yet to answer."""
        return sum(state.awaited is not None for state in self._states.values())

    def check(self, gauge: GaugeState, *, reset: bool = False) -> None:
        """Look for missing entries in the next round. `reset` forgets earlier timeouts, for a gauge that is back."""
        if reset or gauge not in self._states:
            self._states[gauge] = RequestState()

    def on_answer(self, gauge: GaugeState, batch: Batch) -> bool:
        """Take an answer whose entries have been stored. Return whether it was the one that was awaited."""
        state = self._states.get(gauge)
        if state is None or state.awaited is None:
            return False
        span = batch.span
        if (span.run, span.first) != (state.awaited.run, state.awaited.first):
            return False
        # One of two gauges under one name would report the other's entries as gone.
        if gauge.has_twin(self._context.clock()) and not batch.entries:
            return False
        settled = Span(run=span.run, first=span.first, last=min(span.last, state.awaited.last))
        self._replica.mark_unavailable(gauge.id, settled)
        round_trip_s = self._context.monotonic() - state.sent_at
        self._states[gauge] = RequestState(round_trip_s=round_trip_s, deprioritised_run=state.deprioritised_run)
        return True

    def on_unreadable_answer(self, gauge: GaugeState) -> None:
        """Ask for less next time. A single entry that cannot be read is given up."""
        state = self._states.get(gauge)
        if state is None or state.awaited is None:
            return
        if state.awaited.first == state.awaited.last:
            self._replica.mark_unavailable(gauge.id, state.awaited)
        state.awaited = None
        state.failures += 1
        state.due_at = self._context.monotonic() + FAILURE_DELAY_S * 2**state.failures
        if state.failures >= MAX_FAILURES:
            log.warning("%s's answers cannot be read, so it is left for a day: compare its version.", gauge.name)
            state.failures = 0
            state.due_at = self._context.monotonic() + PAUSE_AFTER_FAILURES_S

    def ask(self) -> None:
        """Send the requests that are due."""
        if not self._context.link.connected:
            return
        now = self._context.monotonic()
        recent = [state for state in self._states.values() if now - state.sent_at < FIRST_TIMEOUT_S]
        in_flight = sum(_expected_entries(state.awaited) for state in recent if state.awaited)
        for gauge, state in list(self._states.items()):
            if in_flight >= MAX_ENTRIES_IN_FLIGHT:
                return
            if now < state.due_at or gauge.rate_limits[REQUESTED].is_empty(now):
                continue
            del self._states[gauge]
            if state.awaited and state.timeouts >= TIMEOUTS_BEFORE_OTHER_RUNS:
                state.deprioritised_run = state.awaited.run
            span = self._next_span(gauge, state) if gauge.reachable else None
            if span:
                self._states[gauge] = state  # It goes to the back, so that all get their turn.
                self._send(gauge, state, span, now)
                in_flight += _expected_entries(span)

    def _send(self, gauge: GaugeState, state: RequestState, span: Span, now: float) -> None:
        if state.awaited:
            state.timeouts += 1
        least_timeout_s = METERED_TIMEOUT_S if gauge.metered else FIRST_TIMEOUT_S
        timeout_s = max(least_timeout_s, TIMEOUT_IN_ROUND_TRIPS * state.round_trip_s)
        state.awaited = span
        state.sent_at = now
        state.due_at = now + min(timeout_s * 2 ** min(state.timeouts, MAX_DOUBLINGS), MAX_TIMEOUT_S)
        request = ResendRequest(station=gauge.name, host=self._context.name, span=span)
        self._context.link.publish(topics.topic(gauge.name, topics.REQUEST), request.encode())
        self._context.counts["requests"] += 1

    def _next_span(self, gauge: GaugeState, state: RequestState) -> Span | None:
        status = gauge.status
        oldest_seq = 0
        if status and not gauge.has_twin(self._context.clock()):
            oldest_seq = status.oldest_seq or 0
        for span in self._replica.missing_spans(gauge.id, oldest_seq, state.deprioritised_run):
            last = span.last
            if status and status.metered and span.run == status.run:
                last = min(last, gauge.batched)  # The rest comes with its next batch.
            # With no failure the gauge limits its own answer, and can report any number of entries as gone in one.
            if state.failures:
                size = max(1, MAX_BATCH_ENTRIES // SHRINK_FACTOR**state.failures)
                last = min(last, span.first + size - 1)
            if span.first <= last:
                return Span(run=span.run, first=span.first, last=last)
        return None


def _expected_entries(span: Span) -> int:
    return min(span.last - span.first + 1, MAX_BATCH_ENTRIES)
