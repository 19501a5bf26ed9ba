"""Putting each message into words. The alarms are the host's, so the terminal agrees with the pages."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import Literal, NamedTuple

from marigraph.service.messages import ALARMS_TOPIC, AlarmList, AlarmSummary, ThresholdStates, host_topic
from marigraph.terminal.network import ForecastMessage, NetworkView, StationView
from marigraph_core.protocol import topics
from marigraph_core.protocol.messages import Alert, Level, Status
from marigraph_core.quality import Flag

STATION_TOPICS = (topics.LEVEL, topics.ALERT, topics.STATUS, topics.FORECAST, topics.THRESHOLD)
MOST_STATIONS = 10_000
MOST_HOSTS = 100
LEVEL_LINE_PERIOD_S = 4.0  # In real time, so that a simulator's fast time does not flood the screen.

LineKind = Literal["level", "rejected", "news", "fault", "warning", "tsunami"]
ALARM_LINE_KINDS: dict[str | None, LineKind] = {"siren": "tsunami", "chime": "warning", None: "fault"}


class Line(NamedTuple):
    """One line for the screen."""

    kind: LineKind
    text: str


class Commentary:
    """Follows one station, or all if `station` is None, and says what each message changes."""

    def __init__(self, station: str | None = None) -> None:
        self.network = NetworkView()
        self.counts: Counter[str] = Counter()
        self._station = station
        # What was last said of each host's alarms. It outlasts a restart of the host, so that nothing is said twice.
        self._described: dict[str, dict[int, AlarmSummary]] = {}

    @property
    def subscriptions(self) -> list[str]:
        """The topics to subscribe to. The hosts' come first, so that their retained messages do too."""
        station = self._station or topics.ANY
        return [host_topic(topics.ANY, ALARMS_TOPIC), *(topics.topic(station, kind) for kind in STATION_TOPICS)]

    def take(self, topic: str, payload: bytes, retained: bool, now: float) -> list[Line]:
        """Return the lines for a message. One that cannot be read is only counted."""
        try:
            if topic.startswith("marigraph/"):
                return self._take_from_station(topic, payload, retained, now)
            return list(self._take_alarms(AlarmList.model_validate_json(payload)))
        except ValueError:
            self.counts["unreadable"] += 1
            return []

    def _take_from_station(self, topic: str, payload: bytes, retained: bool, now: float) -> list[Line]:
        name, kind = topics.split(topic)
        stations = self.network.stations
        if name not in stations and len(stations) >= MOST_STATIONS:
            raise ValueError("too many stations")
        station = stations.get(name) or StationView()
        if kind == topics.LEVEL:
            lines = _describe_level(station, Level.decode(payload), retained, now)
        elif kind == topics.ALERT:
            lines = _describe_alert(station, Alert.decode(payload), self.network.has_host)
        elif kind == topics.STATUS:
            lines = _describe_status(station, Status.decode(payload), self.network.has_host)
        elif kind == topics.FORECAST:
            lines = _describe_forecast(station, ForecastMessage.decode(payload))
        else:
            lines = _describe_thresholds(ThresholdStates.decode(payload), self.network.has_host)
        named = [Line(line.kind, f"{name} {line.text}") for line in lines]
        stations[name] = station
        self.counts[kind] += 1
        return named

    def _take_alarms(self, message: AlarmList) -> Iterator[Line]:
        hosts = self.network.hosts
        if message.host not in hosts and len(hosts) >= MOST_HOSTS:
            raise ValueError("too many hosts")
        is_complete = message.total <= len(message.alarms)
        if self._station:
            message.alarms = [alarm for alarm in message.alarms if alarm.station in (self._station, None)]
        previous = hosts.get(message.host)
        hosts[message.host] = message
        if previous and previous.online and not message.online:
            yield Line("fault", f"The host {message.host} has stopped, so only the gauges' own alerts are shown")
        elif previous and not previous.online and message.online:
            yield Line("news", f"The host {message.host} is running")
        if not (message.online and message.on_duty):
            return
        before = self._described.get(message.host, {})
        self._described[message.host] = {alarm.id: alarm for alarm in message.alarms}
        for alarm in message.alarms:
            yield from _describe_alarm(alarm, before.pop(alarm.id, None))
        for alarm in before.values():
            if is_complete and alarm.end is None:
                yield Line("news", f"No longer standing: {alarm.title} (alarm {alarm.id})")


def _describe_alarm(alarm: AlarmSummary, before: AlarmSummary | None) -> Iterator[Line]:
    if before and (before.state, before.revision) == (alarm.state, alarm.revision):
        return
    if alarm.state == "acknowledged":
        yield Line("news", f"Acknowledged by {alarm.changed_by}: {alarm.title} (alarm {alarm.id})")
    elif alarm.state == "ended":
        yield Line("news", f"Ended, but not acknowledged: {alarm.title} (alarm {alarm.id})")
    else:
        place = f"alarm {alarm.id}, event {alarm.event}" if alarm.event else f"alarm {alarm.id}"
        agreement = f" Seen by {alarm.agreement}." if alarm.agreement else ""
        text = f"{format_clock(alarm.onset)} {alarm.title} ({place}). {alarm.text}{agreement}"
        yield Line(ALARM_LINE_KINDS.get(alarm.sound, "warning"), text)


def _describe_level(station: StationView, record: Level, retained: bool, now: float) -> Iterator[Line]:
    before = station.level
    station.level = record
    if not retained:
        station.heard_at = now
    is_recent = station.level_shown_at is not None and now - station.level_shown_at < LEVEL_LINE_PERIOD_S
    if is_recent and before and before.reason == record.reason:
        return
    station.level_shown_at = now
    if record.level is None:
        verdict = "rejected" if record.flag == Flag.REJECTED else "no level"
        yield Line("rejected", f"{format_clock(record.time)} {verdict}: {record.reason}")
        return
    text = f"{format_clock(record.time)} level {record.level:+.3f} m from {record.echoes} echoes"
    if record.range_mm and record.sound_factor != 1:
        air = "stale weather" if record.air_temperature is None else f"{record.air_temperature:.1f} °C"
        text += f", range corrected {record.range_mm * (record.sound_factor - 1):+.0f} mm for {air}"
    if record.reason:
        text += f" ({record.reason})"
    yield Line("level", text)


def _describe_alert(station: StationView, alert: Alert, has_host: bool) -> Iterator[Line]:
    before = station.alert
    station.alert = alert
    was_raised = before is not None and before.raised
    if alert.raised:
        if not (before and was_raised and before.event == alert.event):
            yield _describe_raised_alert(alert, has_host)
    elif was_raised and alert.armed:
        yield Line("news", f"{format_clock(alert.time)} the gauge has ended its alert")
    elif was_raised:
        yield Line("fault", f"{format_clock(alert.time)} the gauge cannot see its alert through: do not assume calm")
    elif before is None or before.armed != alert.armed:
        yield Line("news", f"{format_clock(alert.time)} the alert is {'armed' if alert.armed else 'not armed'}")


def _describe_raised_alert(alert: Alert, has_host: bool) -> Line:
    """A host grades the alert and rings the bell. With none, any alert may be a tsunami."""
    words = "the gauge has raised its alert" if has_host else "TSUNAMI ALERT raised"
    if alert.simulated:
        words = f"EXERCISE: {words}"
    if alert.peak is not None:
        words += f": a {alert.direction} of {abs(alert.peak):.2f} m so far"
    return Line("fault" if has_host else "tsunami", f"{format_clock(alert.onset)} {words}")


def _describe_status(station: StationView, status: Status, has_host: bool) -> Iterator[Line]:
    before = station.status
    known_faults = station.faults
    station.status = status
    if before is None or before.online != status.online:
        yield Line("news", "online") if status.online else Line("fault", "offline")
    for part, text in station.faults.items():
        if part not in known_faults and not has_host:
            yield Line("fault", text)


def _describe_forecast(station: StationView, forecast: ForecastMessage) -> Iterator[Line]:
    station.forecast = forecast
    waters = [
        f"{water.kind} {water.level:+.2f} m ({water.lower:+.2f} to {water.upper:+.2f}) at {water.time:%H:%M}"
        for water in forecast.waters[:2]
    ]
    summary = ", then ".join(waters) or "no high or low water"
    yield Line("news", f"{format_clock(forecast.issued)} 72-hour forecast: {summary}")


def _describe_thresholds(message: ThresholdStates, has_host: bool) -> Iterator[Line]:
    """A host of release 0.1.0 lists no alarms, so its thresholds are read from their own topic."""
    for name, crossing in message.thresholds.items():
        if has_host or name not in message.changed:
            continue
        subject = f"threshold {name} ({crossing.side} {crossing.level} m)"
        if crossing.crossed:
            yield Line("warning", f"{subject} is crossed")
        else:
            yield Line("news", f"{subject} is {'expected to be crossed' if crossing.expected else 'clear'}")


def format_clock(time: datetime | None) -> str:
    """Write a time of day in UTC, in nine characters."""
    return f"{time:%H:%M:%S}Z" if time else "undated  "
