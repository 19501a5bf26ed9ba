"""Wave alarms: raising them from what gauges report, and ending them only when the water is calm.

Messages can be lost, repeated or reordered, and a gauge can lose its memory. So each sighting is matched to an alarm by
the gauge's id for the alert or else by time, and can only ever add to it.
"""

from marigraph.service.alarms import calm, dismissals, sightings
from marigraph.service.alarms.register import AlarmRegister
from marigraph.service.alarms.sightings import SAME_ALERT_GAP_S, WaveSighting, larger_departure
from marigraph.service.alarms.wording import THIS_GAUGE_ONLY, grade_wave
from marigraph.service.context import Context, GaugeState
from marigraph.store import alarms, records
from marigraph.store.alarms import WAVE, Alarm
from marigraph.store.stations import save_message
from marigraph_core.protocol import topics
from marigraph_core.protocol.entries import AlertEntry, Record
from marigraph_core.protocol.messages import Alert, Batch
from marigraph_core.quality import RAISED_ABOVE
from marigraph_core.units import SECONDS_PER_DAY, SECONDS_PER_HOUR

LIVE_FOR_S = 900  # A retained message or a backlog that is older than this no longer says how the water is.
NEWS_FOR_S = SECONDS_PER_DAY  # An older alert is only history.
RECORD_DELAY_S = 30  # A record is published this long after the start of its interval, at most.
SAME_DISTURBANCE_GAP_S = SECONDS_PER_HOUR  # A new alert this soon after an open alarm's last sighting continues it.
MOST_ALARMS_PER_HOUR = 10  # Past this a faulty gauge reopens its last alarm, so that it cannot bury the others.

WORSE_BY_LEVELS = 2
REFERENCE_HOLD_S = 1800  # For this long after a change, a level that falls and rises again is the same wave.
WATER_CHECK_PERIOD_S = 60


class WaveAlarms:
    """Keeps each station's wave alarms in step with its gauge. Call its methods inside a transaction."""

    def __init__(self, context: Context, register: AlarmRegister) -> None:
        self._context = context
        self._register = register
        self._water_checked_at: dict[int, float] = {}

    def take_message(self, gauge: GaugeState, alert: Alert, live: bool) -> None:
        """Take an `alert` message. `live` is False for a retained one, whose gauge may have long been dead."""
        now = self._context.gauge_time(gauge) if live else self._context.clock()
        known = gauge.alert
        if live or not (known and known.time and alert.time and alert.time < known.time):
            gauge.alert = alert
            save_message(self._context.db, gauge.id, topics.ALERT, alert.encode())
        if not self._context.serves(gauge):
            return
        is_live = live or (alert.time is not None and now - alert.time.timestamp() < LIVE_FOR_S)
        sighting = sightings.from_message(alert, now, is_live=is_live)
        if alert.raised:
            if known and not known.raised:
                sighting.smallest_wave = known.smallest_wave or alert.smallest_wave  # The wave may have changed it.
            self.see(gauge, sighting)
        elif alert.event:
            # A gauge that is not armed, or is under maintenance, does not know whether the water is calm.
            self._see_finished(gauge, sighting, saw_calm=alert.armed and not alert.held)

    def take_live_record(self, gauge: GaugeState, record: Record) -> None:
        """Records repeat the alert's level, so a lost `alert` message cannot hide a wave."""
        if record.alert > RAISED_ABOVE and self._context.serves(gauge):
            time = record.time.timestamp() if record.time else self._context.gauge_time(gauge) - RECORD_DELAY_S
            self.see(gauge, sightings.from_live_record(record, time))

    def take_batch(self, gauge: GaugeState, batch: Batch) -> None:
        """Find the alerts that came while the gauge was out of contact."""
        if not self._context.serves(gauge):
            return
        now = self._context.gauge_time(gauge)
        for entry in batch.entries:
            if isinstance(entry, AlertEntry) and entry.raised:
                self._see_past(gauge, sightings.from_entry(entry, now))
            elif isinstance(entry, AlertEntry):
                self._see_finished(gauge, sightings.from_entry(entry, now), saw_calm=not entry.held)
        found = [entry for entry in batch.entries if isinstance(entry, Record)]
        for sighting in sightings.from_backlog(found):
            self._see_past(gauge, sighting)

    def see(self, gauge: GaugeState, sighting: WaveSighting) -> Alarm:
        """Add a sighting to the alarm that it belongs to, or raise a new one. Return that alarm."""
        return self._apply(gauge, sighting, self._find_alarm(gauge, sighting))

    def review(self) -> None:
        """End the alarms whose water has become calm, or whose source has gone for good."""
        context = self._context
        open_alarms = [alarm for alarm in alarms.open_of_kind(context.db, WAVE) if not alarm.drill]
        checked_at = {}
        for alarm in open_alarms:
            gauge = context.by_id[alarm.station_id]
            now = context.gauge_time(gauge)
            checked_at[alarm.id] = self._water_checked_at.get(alarm.id, 0.0)
            if reason := context.reason_to_stop_watching(gauge, alarm.exercise):
                self._end(alarm, now, reason)
            elif abs(now - checked_at[alarm.id]) >= WATER_CHECK_PERIOD_S:
                checked_at[alarm.id] = now
                self._end_if_calm(gauge, alarm)
        self._water_checked_at = checked_at

    def _find_alarm(self, gauge: GaugeState, sighting: WaveSighting) -> Alarm | None:
        since = sighting.onset - SAME_DISTURBANCE_GAP_S
        until = sighting.time + SAME_ALERT_GAP_S
        found = alarms.candidate_waves(self._context.db, gauge.id, sighting.key, since, until)
        candidates = [alarm for alarm in found if (alarm.exercise, alarm.drill) == (sighting.exercise, sighting.drill)]
        for alarm in candidates:
            self._correct_future_dates(gauge, alarm)
        same_key = [alarm for alarm in candidates if sighting.key and alarm.key == sighting.key]
        same_time = [alarm for alarm in candidates if _is_same_disturbance(alarm, sighting)]
        if matches := same_key or same_time:
            return min(matches, key=lambda alarm: not alarm.is_open)
        if len(candidates) >= MOST_ALARMS_PER_HOUR:
            return _reopened(candidates[0]) if sighting.is_live else candidates[0]
        return None

    def _correct_future_dates(self, gauge: GaugeState, alarm: Alarm) -> None:
        """A gauge's clock has been set back. Otherwise the alarm would take new waves for old news of its own."""
        said_at = gauge.alert.time.timestamp() if gauge.alert and gauge.alert.time else 0.0
        now = max(self._context.gauge_time(gauge), self._context.clock(), said_at)
        if alarm.last_seen <= now + LIVE_FOR_S:
            return
        earlier = now - SAME_ALERT_GAP_S
        alarm.onset = min(alarm.onset, earlier)
        alarm.last_seen = earlier
        alarm.cleared = alarm.cleared and earlier
        alarm.end = alarm.end and earlier
        self._register.save(alarm)

    def _apply(self, gauge: GaugeState, sighting: WaveSighting, alarm: Alarm | None) -> Alarm:
        if alarm is None:
            return self._raise(gauge, sighting)
        if self._is_later_wave(gauge, alarm, sighting):
            return self._raise(gauge, _part_after(alarm, sighting))
        self._move_onset_back(alarm, sighting.onset)
        if alarm.state == "dismissed":
            self._follow_dismissed(alarm, sighting)
        else:
            self._add_sighting(alarm, sighting)
        return alarm

    def _is_later_wave(self, gauge: GaugeState, alarm: Alarm, sighting: WaveSighting) -> bool:
        """Whether a sighting that matches a closed alarm shows something that came after it."""
        if alarm.end is None or sighting.time <= alarm.end:
            return False
        is_newest = sighting.time > max(alarm.last_seen, alarm.cleared or 0)
        # The last records of an alert come after the message of its end, and an undated one may seem later than it.
        is_new_alert = is_newest and (bool(sighting.key) or sighting.time > (alarm.cleared or 0) + RECORD_DELAY_S)
        if alarm.state == "ended":
            return sighting.is_live and is_new_alert
        if sighting.level > alarm.level or (alarm.cleared and is_new_alert):
            return True
        return not alarm.drill and dismissals.shows_later_wave(self._context, gauge, alarm, sighting)

    def _move_onset_back(self, alarm: Alarm, onset: float) -> None:
        """An alarm that a record raised may have begun earlier. But that time may belong to a closed alarm."""
        if onset < alarm.onset:
            others = alarms.candidate_waves(self._context.db, alarm.station_id, "", onset, alarm.onset)
            if all(other.id == alarm.id or other.last_seen < onset for other in others):
                alarm.onset = onset

    def _see_past(self, gauge: GaugeState, sighting: WaveSighting) -> None:
        """A backlog raises the alarm that was missed. It is over if the gauge has since said something else."""
        known = self._find_alarm(gauge, sighting)
        sighting.is_live = known is None and self._context.gauge_time(gauge) - sighting.time < RECORD_DELAY_S
        alarm = self._apply(gauge, sighting, known)
        latest = gauge.alert
        has_moved_on = bool(latest and latest.armed and latest.time and latest.time.timestamp() > sighting.time)
        is_history = self._context.gauge_time(gauge) - sighting.time > NEWS_FOR_S
        if alarm is not known and (has_moved_on or is_history):
            self._clear(gauge, alarm, sighting.time)

    def _see_finished(self, gauge: GaugeState, sighting: WaveSighting, saw_calm: bool) -> None:
        """The gauge names an alert that it no longer holds. Only the alert's own id can end an alarm."""
        said_at = sighting.time
        alarm = self._find_alarm(gauge, sighting)
        if alarm is None:
            # The message does not say when the alert ended. The backlog will.
            sighting.time = sighting.onset
            alarm = self._raise(gauge, sighting)
            saw_calm = saw_calm or alarm.acknowledged
        elif alarm.state != "dismissed":
            self._move_onset_back(alarm, sighting.onset)
            sighting.time = min(said_at, alarm.last_seen)
            if not alarm.is_open:
                sighting.level = alarm.level  # A level that is worked out from the peak must not renew an old alarm.
            self._add_sighting(alarm, sighting)
        if saw_calm and alarm.key == sighting.key and not alarm.cleared and said_at >= alarm.last_seen:
            self._clear(gauge, alarm, said_at)

    def _raise(self, gauge: GaugeState, sighting: WaveSighting) -> Alarm:
        alarm = Alarm(
            station=gauge.name,
            station_id=gauge.id,
            kind=WAVE,
            key=sighting.key,
            severity="warning",
            title="",
            text="",
            onset=sighting.onset,
            last_seen=sighting.time,
            exercise=sighting.exercise,
            drill=sighting.drill,
            out_of_contact=not sighting.is_live,
            reference_level=sighting.level,
            agreement=THIS_GAUGE_ONLY,
        )
        _add_measurements(alarm, sighting)
        if not sighting.is_live and self._context.gauge_time(gauge) - sighting.time > NEWS_FOR_S:
            alarm.state = "acknowledged"
            alarm.acknowledged = True
            self._register.add_to_history(alarm)
        else:
            self._register.raise_alarm(alarm)
        return alarm

    def _add_sighting(self, alarm: Alarm, sighting: WaveSighting) -> None:
        is_newest = sighting.time >= max(alarm.last_seen, alarm.cleared or 0)
        is_current = alarm.is_open and sighting.is_live and is_newest
        has_returned = is_current and (alarm.cleared is not None or alarm.out_of_contact)
        has_new_key = sighting.key not in ("", alarm.key)
        is_new_alert = is_current and has_new_key and sighting.onset > alarm.last_seen + RECORD_DELAY_S
        # A late sighting is compared with the highest level, because the reference may have fallen since.
        baseline = alarm.reference_level if is_current else alarm.level
        has_risen = sighting.level >= baseline + WORSE_BY_LEVELS
        severity = alarm.severity

        if is_current:
            alarm.cleared = None
            alarm.out_of_contact = False
        if sighting.key and (is_current or not alarm.key):
            alarm.key = sighting.key
        alarm.last_seen = max(alarm.last_seen, sighting.time)
        if alarm.end is not None:
            alarm.end = max(alarm.end, alarm.last_seen)
        _add_measurements(alarm, sighting)

        has_become_tsunami = severity == "warning" and alarm.severity == "tsunami"
        is_history = _is_history(alarm) and not is_current
        if (has_risen or has_become_tsunami or has_returned or is_new_alert) and not is_history:
            alarm.reference_level = sighting.level
            self._register.worsen(alarm, f"Alert level {sighting.level}.")
            return
        if is_current and self._context.clock() - alarm.changed_at > REFERENCE_HOLD_S:
            alarm.reference_level = min(alarm.reference_level, sighting.level)
        self._register.save(alarm)

    def _follow_dismissed(self, alarm: Alarm, sighting: WaveSighting) -> None:
        """Records have no key, so they are matched to the alarm by the time at which it was last seen."""
        alarm.last_seen = max(alarm.last_seen, sighting.time)
        self._register.save(alarm)

    def _clear(self, gauge: GaugeState, alarm: Alarm, time: float) -> None:
        alarm.cleared = time
        if alarm.is_open:
            grade_wave(alarm)
        self._register.save(alarm)
        if alarm.is_open:
            self._end_if_calm(gauge, alarm)

    def _end_if_calm(self, gauge: GaugeState, alarm: Alarm) -> None:
        db = self._context.db
        now = self._context.gauge_time(gauge)
        if gauge.simulated and not alarm.exercise:
            return  # A simulator under a real station's name says nothing of the real sea.
        newest = records.newest_time(db, gauge.id, now + RECORD_DELAY_S)
        if alarm.cleared:
            # The levels are judged up to the newest, so that a gauge that dies in rough water leaves the alarm open.
            until = max(newest or now, alarm.last_seen) + 1
            if self._has_successor(alarm) or not calm.is_rough(db, gauge.id, alarm.onset, until):
                was_seen_to_end = alarm.cleared - alarm.last_seen < LIVE_FOR_S
                self._end(alarm, alarm.cleared if was_seen_to_end else alarm.last_seen, None)
            return
        if newest is None or newest - alarm.last_seen < calm.CALM_WINDOW_S:
            return
        if calm.is_calm(db, gauge.id, alarm.onset, newest + 1):
            self._end(alarm, alarm.last_seen, "The host has seen an hour of calm water.")

    def _has_successor(self, alarm: Alarm) -> bool:
        """Whether a later alarm is open at the station. Rough water is then that one's."""
        others = alarms.newest(self._context.db, station_id=alarm.station_id, kind=WAVE, limit=MOST_ALARMS_PER_HOUR)
        return any(other.is_open and other.exercise == alarm.exercise and other.onset > alarm.onset for other in others)

    def _end(self, alarm: Alarm, time: float, reason: str | None) -> None:
        if _is_history(alarm):
            alarm.state = "ended"
            alarm.end = time
        else:
            self._register.end(alarm, time, reason)
        grade_wave(alarm)
        self._register.save(alarm)


def _is_history(alarm: Alarm) -> bool:
    """Whether it was too old to be news when it was found, so that nobody has been notified of it."""
    return alarm.event is None and alarm.acknowledged


def _is_same_disturbance(alarm: Alarm, sighting: WaveSighting) -> bool:
    """Match by time a sighting that does not have the alarm's key."""
    if alarm.is_open and sighting.is_live:
        return True  # The candidates were all seen within the last hour.
    if sighting.key and alarm.key:
        # These are two alerts of the gauge. The alarm covers both only if it was continued by a later one.
        return alarm.onset - RECORD_DELAY_S <= sighting.onset <= alarm.last_seen and sighting.time <= alarm.last_seen
    return sighting.onset <= max(alarm.last_seen + SAME_ALERT_GAP_S, alarm.cleared or 0)


def _part_after(closed: Alarm, sighting: WaveSighting) -> WaveSighting:
    """Leave out of a sighting what belongs to the alarm that has been closed."""
    if not closed.cleared:
        sighting.key = sighting.key or closed.key  # The gauge still holds that alert, and will end it by this id.
        sighting.smallest_wave = closed.smallest_wave
    if sighting.onset <= (closed.end or 0):
        sighting.onset = sighting.time
        sighting.peak = None
    return sighting


def _reopened(alarm: Alarm) -> Alarm:
    """Open a closed alarm again. The sighting that is added next makes it news."""
    alarm.state = "active"
    alarm.cleared = alarm.cleared or alarm.last_seen
    alarm.end = None
    return alarm


def _add_measurements(alarm: Alarm, sighting: WaveSighting) -> None:
    alarm.level = max(alarm.level, sighting.level)
    alarm.peak = larger_departure(alarm.peak, sighting.departure)
    # The gauge's peak is not this alarm's if the alert began before the alarm, and that earlier part was closed.
    if sighting.onset >= alarm.onset - SAME_ALERT_GAP_S:
        alarm.peak = larger_departure(alarm.peak, sighting.peak)
    alarm.at_least = alarm.at_least or sighting.at_least
    alarm.maintenance = alarm.maintenance or sighting.maintenance
    alarm.trigger = alarm.trigger or sighting.trigger
    alarm.smallest_wave = alarm.smallest_wave or sighting.smallest_wave
    grade_wave(alarm)
