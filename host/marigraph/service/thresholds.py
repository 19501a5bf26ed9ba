"""Named high and low levels: noticing that the water has crossed one, or is forecast to."""

from datetime import UTC, datetime

import numpy as np

from marigraph.service.alerts import WORTH_TELLING_FOR
from marigraph.service.context import Context, GaugeState
from marigraph.service.messages import Crossing, Outlook, Thresholds
from marigraph.service.notices import Notices, stamp
from marigraph.service.settings.stations import Threshold
from marigraph.store import records
from marigraph.store.columns import Column, Table
from marigraph.store.database import keep_message, last_message
from marigraph_core.protocol import topics
from marigraph_core.protocol.entries import INTERVAL

OLD_AFTER = 900  # seconds; older water is history, and is not announced as news
LATE_BY = 120  # seconds within which live records have been compared with the thresholds
LEAST_COVER = 0.25  # of the averaging time, so that a lone wave crest cannot cross


class ThresholdWatch:
    def __init__(self, context: Context, notices: Notices) -> None:
        self._context, self._notices = context, notices
        self._states: dict[GaugeState, dict[str, Crossing]] = {}

    def observe(self, gauge: GaugeState) -> None:
        """Compare the latest average level with each threshold."""
        context = self._context
        if gauge.ahead is None or not (thresholds := context.settings.station(gauge.name).thresholds):
            return
        now = context.clock() + gauge.ahead
        newest = records.newest_time(context.db, gauge.id, now + 90)
        if newest is None or now - newest > OLD_AFTER:
            return
        longest = max(threshold.average_seconds for threshold in thresholds.values())
        recent = records.read(context.db, gauge.id, newest - longest, newest + 1)
        changed = []
        for name, threshold in thresholds.items():
            state = self._state(gauge)[name]
            if np.isnan(mean := float(_averages(recent, threshold.average_seconds)[-1])):
                continue
            if _is_past(threshold, mean, state.crossed) != state.crossed:
                state.crossed, state.since, state.observed = (
                    not state.crossed,
                    datetime.fromtimestamp(newest, UTC),
                    mean,
                )
                changed.append(name)
                where = f"is {state.side}" if state.crossed else f"is no longer {state.side}"
                body = f"It averaged {mean:.2f} m at {stamp(newest)}; the threshold is {state.level:.2f} m."
                self._notices.tell(gauge.id, "threshold", f"The water at {gauge.name} {where} {name}", body)
        if changed:
            self._publish(gauge, changed)

    def look_back(self, gauge: GaugeState, since: float, until: float) -> None:
        """Tell, as past, of a crossing in these resent records that nobody heard of."""
        context = self._context
        now = context.clock() + (gauge.ahead or 0)
        for name, threshold in context.settings.station(gauge.name).thresholds.items():
            state, span = self._state(gauge)[name], threshold.average_seconds
            # What came before the last change, or has only just happened, is for `observe`.
            first = max(since, now - WORTH_TELLING_FOR, state.since.timestamp() + span if state.since else since)
            if state.crossed or first > (last := min(until + span, now - span - LATE_BY)):
                continue
            found = records.read(context.db, gauge.id, first - span, last)
            means = _averages(found, span)
            past = (found["time"] >= first) & (threshold.sign * (means - threshold.level) > 0)
            title = f"The water at {gauge.name} went {state.side} {name} while out of contact"
            if past.any() and not self._notices.was_told_lately(gauge.id, "threshold_past", title):
                body = f"It passed {state.level:.2f} m by {stamp(found['time'][past][0])}."
                self._notices.tell(gauge.id, "threshold_past", title, body)

    def foresee(self, gauge: GaugeState, outlooks: dict[str, Outlook]) -> None:
        changed, now = [], self._context.clock()
        # With no levels a forecast sinks back to the tide, which is no reason to call off a warning.
        unseen = now - (gauge.blind_since or gauge.heard or now) > OLD_AFTER
        for name, outlook in outlooks.items():
            threshold, state = self._context.settings.station(gauge.name).thresholds[name], self._state(gauge)[name]
            state.outlook = outlook
            if state.expected and unseen:
                continue
            if _is_past(threshold, outlook.extreme, state.expected) != state.expected:
                state.expected = not state.expected
                changed.append(name)
                when = f" from {stamp(outlook.time.timestamp())}" if outlook.time else ""
                title = (
                    f"The water at {gauge.name} is {'' if state.expected else 'no longer '}forecast {state.side} {name}"
                )
                body = (
                    f"The threshold is {state.level:.2f} m{when and f', and is passed{when}'}. The forecast reaches "
                    f"{outlook.extreme:.2f} m, and the chance of passing is {outlook.chance:.0%}."
                )
                self._notices.tell(gauge.id, "threshold_forecast", title, body)
        if outlooks:
            self._publish(gauge, changed)

    def repeat(self, gauge: GaugeState) -> None:
        """Say the present state again, for a broker that may have lost it or thresholds that were edited."""
        if self._state(gauge) or last_message(self._context.db, gauge.id, topics.THRESHOLD):
            self._publish(gauge, [])

    def _state(self, gauge: GaugeState) -> dict[str, Crossing]:
        if gauge not in self._states:
            text = last_message(self._context.db, gauge.id, topics.THRESHOLD)
            kept = Thresholds.model_validate_json(text).thresholds if text else {}
            states = self._states[gauge] = {}
            for name, threshold in self._context.settings.station(gauge.name).thresholds.items():
                fresh = Crossing(side="above" if threshold.sign > 0 else "below", level=threshold.level)
                old = kept.get(name, fresh)
                states[name] = old if (old.side, old.level) == (fresh.side, fresh.level) else fresh
        return self._states[gauge]

    def _publish(self, gauge: GaugeState, changed: list[str]) -> None:
        payload = Thresholds(station=gauge.name, changed=changed, thresholds=self._state(gauge)).encode()
        keep_message(self._context.db, gauge.id, topics.THRESHOLD, payload)
        self._context.announce(gauge, topics.THRESHOLD, payload, qos=1)


def _averages(table: Table, seconds: int) -> Column:
    """The mean level over the time up to each record; NaN where too little of that has a level."""
    starts = table["time"].searchsorted(table["time"] - seconds, "right")
    running = np.pad(np.cumsum([np.nan_to_num(table["level"]), ~np.isnan(table["level"])], axis=1), ((0, 0), (1, 0)))
    sums, counts = running[:, 1:] - running[:, starts]
    return np.where(counts * INTERVAL >= LEAST_COVER * seconds, sums / np.maximum(counts, 1), np.nan).round(3)


def _is_past(threshold: Threshold, level: float, was_past: bool) -> bool:
    return threshold.sign * (level - threshold.level) > (-threshold.hysteresis if was_past else 0)
