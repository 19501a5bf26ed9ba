"""Named high and low levels: noticing that the water has crossed one, or is forecast to."""

from datetime import UTC, datetime

import numpy as np

from marigraph.service.context import Context, Gauge
from marigraph.service.messages import Crossing, Outlook, Thresholds
from marigraph.service.notices import Notices, stamp
from marigraph.service.settings import Threshold
from marigraph.store import records
from marigraph.store.database import keep_message, last_message
from marigraph_core import topics
from marigraph_core.entries import INTERVAL

OLD_AFTER = 900  # seconds; older water is history, and is not announced
LEAST_COVER = 0.25  # of the averaging time, so that a lone wave crest cannot cross


class ThresholdWatch:
    def __init__(self, context: Context, notices: Notices) -> None:
        self._context, self._notices = context, notices
        self._states: dict[Gauge, dict[str, Crossing]] = {}

    def observe(self, gauge: Gauge) -> None:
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
            levels = recent["level"][(recent["time"] > newest - threshold.average_seconds) & ~np.isnan(recent["level"])]
            if len(levels) * INTERVAL < LEAST_COVER * threshold.average_seconds:
                continue
            mean = round(float(levels.mean()), 3)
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

    def foresee(self, gauge: Gauge, outlooks: dict[str, Outlook]) -> None:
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

    def repeat(self, gauge: Gauge) -> None:
        """Say the present state again, for a broker that may have lost it or thresholds that were edited."""
        if self._state(gauge) or last_message(self._context.db, gauge.id, topics.THRESHOLD):
            self._publish(gauge, [])

    def _state(self, gauge: Gauge) -> dict[str, Crossing]:
        if gauge not in self._states:
            text = last_message(self._context.db, gauge.id, topics.THRESHOLD)
            kept = Thresholds.model_validate_json(text).thresholds if text else {}
            states = self._states[gauge] = {}
            for name, threshold in self._context.settings.station(gauge.name).thresholds.items():
                fresh = Crossing(side="above" if threshold.sign > 0 else "below", level=threshold.level)
                old = kept.get(name, fresh)
                states[name] = old if (old.side, old.level) == (fresh.side, fresh.level) else fresh
        return self._states[gauge]

    def _publish(self, gauge: Gauge, changed: list[str]) -> None:
        payload = Thresholds(station=gauge.name, changed=changed, thresholds=self._state(gauge)).encode()
        keep_message(self._context.db, gauge.id, topics.THRESHOLD, payload)
        self._context.announce(gauge, topics.THRESHOLD, payload, qos=1)


def _is_past(threshold: Threshold, level: float, was_past: bool) -> bool:
    return threshold.sign * (level - threshold.level) > (-threshold.hysteresis if was_past else 0)
