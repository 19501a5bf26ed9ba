"""Threshold alarms: the water has passed a named high or low level, or is forecast to."""

from datetime import UTC, datetime

import numpy as np

from marigraph.service.alarms.register import AlarmRegister
from marigraph.service.alarms.waves import LIVE_FOR_S, NEWS_FOR_S
from marigraph.service.context import Context, GaugeState
from marigraph.service.messages import Crossing, Outlook, ThresholdStates
from marigraph.service.settings.stations import Threshold
from marigraph.store import alarms, records
from marigraph.store.alarms import FORECAST, THRESHOLD, Alarm
from marigraph.store.columns import Column, Table
from marigraph.store.stations import last_message, save_message
from marigraph_core.protocol import topics
from marigraph_core.protocol.entries import INTERVAL_S, Record
from marigraph_core.protocol.messages import Batch
from marigraph_core.units import SECONDS_PER_HOUR

CLOCK_TOLERANCE_S = 90  # A record that is dated further ahead than this comes from a clock that was wrong.
LIVE_CHECK_DELAY_S = 120  # Within this time every live record has been compared with the thresholds.
LEAST_COVERAGE = 0.25  # The share of the averaging time that must have levels, so that a lone crest cannot cross.
SAME_CROSSING_GAP_S = SECONDS_PER_HOUR  # A backlog comes in pieces. Crossings this close together are one.


class ThresholdWatch:
    """Compares levels and forecasts with each station's thresholds. Call its methods inside a transaction."""

    def __init__(self, context: Context, register: AlarmRegister) -> None:
        self._context = context
        self._register = register
        self._crossings: dict[GaugeState, dict[str, Crossing]] = {}

    def observe(self, gauge: GaugeState) -> None:
        """Compare the latest average level with each threshold."""
        context = self._context
        thresholds = context.settings.station(gauge.name).thresholds
        if not thresholds or gauge.ahead is None or context.reason_to_stop_watching(gauge, gauge.simulated):
            return
        now = context.gauge_time(gauge)
        newest = records.newest_time(context.db, gauge.id, now + CLOCK_TOLERANCE_S)
        if newest is None or now - newest > LIVE_FOR_S:
            return
        longest_s = max(threshold.average_seconds for threshold in thresholds.values())
        recent = records.read(context.db, gauge.id, newest - longest_s, newest + 1)
        changed = []
        for name, threshold in thresholds.items():
            crossing = self._crossings_of(gauge)[name]
            mean = float(_running_means(recent, threshold.average_seconds)[-1])
            if np.isnan(mean):
                continue
            if _is_past(threshold, mean, crossing.crossed) != crossing.crossed:
                crossing.crossed = not crossing.crossed
                crossing.since = datetime.fromtimestamp(newest, UTC)
                crossing.observed = mean
                changed.append(name)
                self._report_crossing(gauge, name, crossing, newest)
            elif crossing.crossed and (alarm := self._open_alarm(gauge, THRESHOLD, name)):
                alarm.last_seen = newest
                self._register.save(alarm)
        if changed:
            self._publish(gauge, changed)

    def take_batch(self, gauge: GaugeState, batch: Batch) -> None:
        """Find the crossings that came and went while the gauge was out of contact."""
        thresholds = self._context.settings.station(gauge.name).thresholds
        if not thresholds or not self._context.serves(gauge):
            return
        times = [entry.time.timestamp() for entry in batch.entries if isinstance(entry, Record) and entry.time]
        for name, threshold in thresholds.items() if times else ():
            self._look_back(gauge, name, threshold, min(times), max(times))

    def foresee(self, gauge: GaugeState, outlooks: dict[str, Outlook]) -> None:
        """Take what a new forecast says of each threshold."""
        now = self._context.clock()
        # With no levels a forecast sinks back to the tide, which is no reason to call off a warning.
        is_unseen = now - (gauge.blind_since or gauge.heard or now) > LIVE_FOR_S
        changed = []
        for name, outlook in outlooks.items():
            threshold = self._context.settings.station(gauge.name).thresholds[name]
            crossing = self._crossings_of(gauge)[name]
            crossing.outlook = outlook
            if crossing.expected and is_unseen:
                continue
            is_expected = _is_past(threshold, outlook.extreme, crossing.expected)
            is_new = is_expected and not crossing.expected
            if is_expected != crossing.expected:
                crossing.expected = is_expected
                changed.append(name)
            self._report_forecast(gauge, name, crossing, outlook, is_new)
        if outlooks:
            self._publish(gauge, changed)

    def review(self) -> None:
        """End the alarms whose threshold has been edited or removed, or whose station is no longer watched."""
        context = self._context
        for alarm in alarms.open_of_kind(context.db, THRESHOLD) + alarms.open_of_kind(context.db, FORECAST):
            gauge = context.by_id[alarm.station_id]
            crossing = self._crossings_of(gauge).get(alarm.key)
            state = "crossed" if alarm.kind == THRESHOLD else "expected"
            if not (crossing and getattr(crossing, state)):
                self._register.end(alarm, context.gauge_time(gauge), "The threshold has been changed.")
            elif reason := context.reason_to_stop_watching(gauge, alarm.exercise):
                self._register.end(alarm, context.gauge_time(gauge), reason)
                setattr(crossing, state, False)
                self._publish(gauge, [alarm.key])

    def republish(self) -> None:
        """Publish every station's thresholds again, since the broker may have lost them or they may be edited."""
        for gauge in filter(self._context.serves, self._context.gauges.values()):
            if self._crossings_of(gauge) or last_message(self._context.db, gauge.id, topics.THRESHOLD):
                self._publish(gauge, [])

    def _report_crossing(self, gauge: GaugeState, name: str, crossing: Crossing, time: float) -> None:
        text = f"It averaged {crossing.observed:.2f} m; the threshold is {crossing.level:.2f} m."
        if crossing.crossed:
            title = f"The water at {gauge.name} is {crossing.side} {name}"
            self._register.raise_alarm(_new_alarm(gauge, THRESHOLD, name, title, text, time))
        elif alarm := self._open_alarm(gauge, THRESHOLD, name):
            alarm.last_seen = time
            self._register.end(alarm, time, text)

    def _report_forecast(
        self, gauge: GaugeState, name: str, crossing: Crossing, outlook: Outlook, is_new: bool
    ) -> None:
        now = self._context.gauge_time(gauge)
        onset = outlook.time.timestamp() if outlook.time else None
        text = (
            f"The threshold is {crossing.level:.2f} m. The forecast reaches {outlook.extreme:.2f} m, "
            f"and the chance of passing is {outlook.chance:.0%}."
        )
        if is_new:
            title = f"The water at {gauge.name} is forecast {crossing.side} {name}"
            self._register.raise_alarm(_new_alarm(gauge, FORECAST, name, title, text, onset or now))
        elif alarm := self._open_alarm(gauge, FORECAST, name):
            if crossing.expected:
                alarm.text = text
                alarm.onset = onset or alarm.onset
                self._register.save(alarm)
            else:
                self._register.end(alarm, now, text)

    def _look_back(self, gauge: GaugeState, name: str, threshold: Threshold, since: float, until: float) -> None:
        db = self._context.db
        now = self._context.gauge_time(gauge)
        span_s = threshold.average_seconds
        first = max(since, now - NEWS_FOR_S)
        last = min(until + span_s, now - span_s - LIVE_CHECK_DELAY_S)  # What came later is for `observe`.
        if first > last:
            return
        table = records.read(db, gauge.id, first - span_s, last)
        excess = threshold.sign * (_running_means(table, span_s) - threshold.level)
        times = table["time"][(table["time"] >= first) & (excess > 0)]
        if not len(times):
            return
        for alarm in alarms.newest(db, station_id=gauge.id, kind=THRESHOLD, key=name, limit=10):
            alarm_end = now if alarm.is_open else max(alarm.last_seen, alarm.end or 0)
            if alarm.onset - SAME_CROSSING_GAP_S <= times[-1] and times[0] <= alarm_end + SAME_CROSSING_GAP_S:
                if alarm.out_of_contact:
                    alarm.end = alarm.last_seen = max(alarm_end, float(times[-1]))
                    self._register.save(alarm)
                return
        title = f"The water at {gauge.name} went {threshold.side} {name} while out of contact"
        alarm = _new_alarm(gauge, THRESHOLD, name, title, f"It passed {threshold.level:.2f} m.", float(times[0]))
        alarm.out_of_contact = True
        alarm.last_seen = float(times[-1])
        self._register.raise_alarm(alarm)
        self._register.end(alarm, alarm.last_seen)

    def _open_alarm(self, gauge: GaugeState, kind: str, name: str) -> Alarm | None:
        found = alarms.newest(self._context.db, station_id=gauge.id, kind=kind, key=name, limit=10)
        return next((alarm for alarm in found if alarm.is_open), None)

    def _crossings_of(self, gauge: GaugeState) -> dict[str, Crossing]:
        """The saved state of each threshold is kept unless its side or level has been edited."""
        if gauge not in self._crossings:
            text = last_message(self._context.db, gauge.id, topics.THRESHOLD)
            saved = ThresholdStates.model_validate_json(text).thresholds if text else {}
            crossings = self._crossings[gauge] = {}
            for name, threshold in self._context.settings.station(gauge.name).thresholds.items():
                crossing = saved.get(name)
                if not crossing or (crossing.side, crossing.level) != (threshold.side, threshold.level):
                    crossing = Crossing(side=threshold.side, level=threshold.level)
                crossings[name] = crossing
        return self._crossings[gauge]

    def _publish(self, gauge: GaugeState, changed: list[str]) -> None:
        payload = ThresholdStates(station=gauge.name, changed=changed, thresholds=self._crossings_of(gauge)).encode()
        save_message(self._context.db, gauge.id, topics.THRESHOLD, payload)
        self._context.announce(gauge, topics.THRESHOLD, payload, qos=1)


def _new_alarm(gauge: GaugeState, kind: str, name: str, title: str, text: str, onset: float) -> Alarm:
    return Alarm(
        station=gauge.name,
        station_id=gauge.id,
        kind=kind,
        key=name,
        severity="warning" if kind == THRESHOLD else "notice",
        title=title,
        text=text,
        onset=onset,
        last_seen=onset,
        exercise=gauge.simulated,
    )


def _running_means(table: Table, span_s: int) -> Column:
    """The mean level over the span up to each record, to the millimetre. It is NaN where too few have a level."""
    starts = table["time"].searchsorted(table["time"] - span_s, "right")
    running_sums = np.concatenate([[0], np.cumsum(np.nan_to_num(table["level"]))])
    running_counts = np.concatenate([[0], np.cumsum(~np.isnan(table["level"]))])
    sums = running_sums[1:] - running_sums[starts]
    counts = running_counts[1:] - running_counts[starts]
    is_covered = counts * INTERVAL_S >= LEAST_COVERAGE * span_s
    return np.where(is_covered, sums / np.maximum(counts, 1), np.nan).round(3)


def _is_past(threshold: Threshold, level: float, was_past: bool) -> bool:
    margin = -threshold.hysteresis if was_past else 0
    return threshold.sign * (level - threshold.level) > margin
