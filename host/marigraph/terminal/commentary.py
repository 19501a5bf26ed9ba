"""What each station's messages say, in words."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from marigraph.service.messages import Thresholds
from marigraph_core.protocol import topics
from marigraph_core.protocol.entries import Model, Time
from marigraph_core.protocol.messages import Alert, Level, Message, Status
from marigraph_core.quality import Flag

WATCHED = (topics.LEVEL, topics.ALERT, topics.STATUS, topics.FORECAST, topics.THRESHOLD)
MOST_STATIONS = 10_000
LEVEL_PERIOD = 4.0  # real seconds between lines, so that a simulator's fast time does not flood the screen
SILENT_AFTER = {False: 30.0, True: 150.0}  # by whether the gauge is metered


class Water(Model):
    time: Time
    kind: str
    level: float
    lower: float
    upper: float


class Forecast(Message):
    issued: Time
    waters: list[Water]


class Line(NamedTuple):
    station: str
    kind: str  # level, rejected, alert, fault or news
    text: str


@dataclass
class Station:
    level: Level | None = None
    alert: Alert | None = None
    status: Status | None = None
    forecast: Forecast | None = None
    heard: float | None = None  # when a live record last came; a retained one may be days old
    told: float = -LEVEL_PERIOD

    def state(self, now: float) -> tuple[int, str]:
        """How much it matters, and a word for it. A gauge that cannot see is never called calm."""
        if self.alert and self.alert.raised:
            return 3, f"ALERT {self.alert.alert}"
        if self.status and not self.status.online:
            return 2, "unknown: offline"
        if self.heard is None or now - self.heard > SILENT_AFTER[bool(self.status and self.status.metered)]:
            return 2, "unknown: silent"
        if self.level and self.level.reason == "dry":
            return 1, "dry"
        if not self.level or self.level.level is None:
            return 2, "unknown: no level"
        if self.alert and self.alert.held:
            return 1, "maintenance"
        if not (self.alert and self.alert.armed):
            return 1, "alert not armed"
        return (1, "fault") if _faults(self.status) else (0, "calm")


@dataclass
class Commentary:
    stations: dict[str, Station] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)

    def take(self, topic: str, payload: bytes, retained: bool, now: float) -> list[Line]:
        name, kind = topics.split(topic)
        station = self.stations.get(name) or Station()
        try:
            if len(self.stations) >= MOST_STATIONS and name not in self.stations:
                raise ValueError("too many stations")
            if kind == topics.LEVEL:
                station.heard = station.heard if retained else now
                said = _level(station, Level.decode(payload), now)
            elif kind == topics.ALERT:
                said = _alert(station, Alert.decode(payload))
            elif kind == topics.STATUS:
                said = _status(station, Status.decode(payload))
            elif kind == topics.FORECAST:
                said = _forecast(station, Forecast.decode(payload))
            else:
                said = _thresholds(Thresholds.decode(payload))
        except ValueError:
            self.counts["unreadable"] += 1
            return []
        self.stations[name] = station
        self.counts[kind] += 1
        return [Line(name, *saying) for saying in said]


Said = list[tuple[str, str]]


def _level(station: Station, record: Level, now: float) -> Said:
    before, station.level = station.level, record
    if now - station.told < LEVEL_PERIOD and before and before.reason == record.reason:
        return []
    station.told = now
    if record.level is None:
        what = "rejected" if record.flag == Flag.REJECTED else "no level"
        return [("rejected", f"{clock(record.time)} {what}: {record.reason}")]
    text = f"{clock(record.time)} level {record.level:+.3f} m from {record.echoes} echoes"
    if record.range_mm and record.sound_factor != 1:
        air = "stale weather" if record.air_temperature is None else f"{record.air_temperature:.1f} °C"
        text += f", range corrected {record.range_mm * (record.sound_factor - 1):+.0f} mm for {air}"
    return [("level", text + (f" ({record.reason})" if record.reason else ""))]


def _alert(station: Station, alert: Alert) -> Said:
    before, station.alert = station.alert, alert
    if alert.raised and not (before and before.raised and before.event == alert.event):
        size = "" if alert.peak is None else f": a {alert.direction} of {abs(alert.peak):.2f} m so far"
        return [("alert", f"{clock(alert.onset)} TSUNAMI ALERT raised{size}")]
    if before and before.raised and not alert.raised:
        end = "on hold" if alert.held else "over" if alert.armed else "no longer known: do not assume calm"
        return [("news" if alert.armed else "fault", f"{clock(alert.time)} the alert is {end}")]
    if not alert.raised and (not before or before.armed != alert.armed):
        return [("news", f"{clock(alert.time)} the alert is {'armed' if alert.armed else 'not armed'}")]
    return []


def _status(station: Station, status: Status) -> Said:
    before, station.status = station.status, status
    said = [("fault", text) for part, text in _faults(status).items() if part not in _faults(before)]
    if not before or before.online != status.online:
        said.insert(0, ("news", "online") if status.online else ("fault", "offline"))
    return said


def _forecast(station: Station, forecast: Forecast) -> Said:
    station.forecast = forecast
    waters = [
        f"{water.kind} {water.level:+.2f} m ({water.lower:+.2f} to {water.upper:+.2f}) at {water.time:%H:%M}"
        for water in forecast.waters[:2]
    ]
    return [("news", f"{clock(forecast.issued)} 72-hour forecast: {', then '.join(waters) or 'no high or low water'}")]


def _thresholds(message: Thresholds) -> Said:
    return [
        (
            "fault" if crossing.crossed else "news",
            f"threshold {name} ({crossing.side} {crossing.level} m) is "
            + ("crossed" if crossing.crossed else "expected to be crossed" if crossing.expected else "clear"),
        )
        for name, crossing in message.thresholds.items()
        if name in message.changed
    ]


def _faults(status: Status | None) -> dict[str, str]:
    return status.health.faults if status and status.health else {}


def clock(time: datetime | None) -> str:
    return f"{time:%H:%M:%S}Z" if time else "undated  "
