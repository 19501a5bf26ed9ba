"""What the messages so far say of each station, and of each host's alarms."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from marigraph.service.messages import AlarmList, AlarmSummary
from marigraph_core.protocol.entries import ProtocolModel, Time
from marigraph_core.protocol.messages import Alert, Level, Message, Status

SILENT_AFTER_S = 30.0
METERED_SILENT_AFTER_S = 150.0


class Urgency(IntEnum):
    """How much a station's state matters."""

    CALM = 0
    NOTE = 1
    UNKNOWN = 2
    WARNING = 3
    TSUNAMI = 4


class StationState(NamedTuple):
    urgency: Urgency
    words: str


class ForecastWater(ProtocolModel):
    """A high or low water, with its band."""

    time: Time
    kind: str
    level: float
    lower: float
    upper: float


class ForecastMessage(Message):
    """The part of a `forecast` message that the terminal shows."""

    issued: Time
    waters: list[ForecastWater]


@dataclass
class StationView:
    """The last message on each of a station's topics. Times are by `time.monotonic`."""

    level: Level | None = None
    alert: Alert | None = None
    status: Status | None = None
    forecast: ForecastMessage | None = None
    heard_at: float | None = None  # When a live record last came. A retained one may be days old.
    level_shown_at: float | None = None

    @property
    def faults(self) -> dict[str, str]:
        """The gauge's own faults, by part."""
        return self.status.health.faults if self.status and self.status.health else {}

    def next_high_water(self) -> ForecastWater | None:
        """Return the first forecast high water after the last record."""
        now = self.level.time if self.level else None
        if now is None or self.forecast is None:
            return None
        return next((water for water in self.forecast.waters if water.kind == "high" and water.time > now), None)

    def own_state(self, now: float) -> StationState:
        """Return the state by the gauge's messages alone. A gauge that cannot see is never called calm."""
        if self.status and not self.status.online:
            return StationState(Urgency.UNKNOWN, "unknown: offline")
        limit_s = METERED_SILENT_AFTER_S if self.status and self.status.metered else SILENT_AFTER_S
        if self.heard_at is None or now - self.heard_at > limit_s:
            return StationState(Urgency.UNKNOWN, "unknown: silent")
        if self.level and self.level.reason == "dry":
            return StationState(Urgency.NOTE, "dry")
        if not self.level or self.level.level is None:
            return StationState(Urgency.UNKNOWN, "unknown: no level")
        if self.alert and self.alert.held:
            return StationState(Urgency.NOTE, "maintenance")
        if not (self.alert and self.alert.armed):
            return StationState(Urgency.NOTE, "alert not armed")
        if self.faults:
            return StationState(Urgency.NOTE, "fault")
        return StationState(Urgency.CALM, "calm")


@dataclass
class NetworkView:
    """Every station and host that has been heard."""

    stations: dict[str, StationView] = field(default_factory=dict)
    hosts: dict[str, AlarmList] = field(default_factory=dict)

    @property
    def has_host(self) -> bool:
        """Whether a host is on duty. If none is, the gauges' own alerts are all that there is to show."""
        return any(host.online and host.on_duty for host in self.hosts.values())

    def alarms(self) -> list[AlarmSummary]:
        """Return the standing alarms of all hosts, each host's worst first."""
        return [alarm for host in self.hosts.values() for alarm in host.alarms]

    def states(self, now: float) -> dict[str, StationState]:
        """Return each station's state. The host's open alarms about the water come before all else."""
        states = {name: self._state_without_alarms(station, now) for name, station in self.stations.items()}
        for alarm in reversed(self.alarms()):
            if alarm.station in states and alarm.end is None and alarm.kind in ("wave", "threshold"):
                states[alarm.station] = _state_of_alarm(alarm)
        return states

    def _state_without_alarms(self, station: StationView, now: float) -> StationState:
        alert = station.alert
        if not (alert and alert.raised):
            return station.own_state(now)
        if self.has_host:  # Its alarm has been dismissed, or the host does not serve it.
            return StationState(Urgency.UNKNOWN, f"gauge says alert {alert.alert}")
        return StationState(Urgency.TSUNAMI, f"{'EXERCISE: ' * alert.simulated}ALERT {alert.alert}")


def _state_of_alarm(alarm: AlarmSummary) -> StationState:
    prefix = "EXERCISE: " if alarm.exercise else ""
    if alarm.severity == "tsunami":
        return StationState(Urgency.TSUNAMI, f"{prefix}TSUNAMI ALERT {alarm.level}")
    words = f"unusual wave {alarm.level}" if alarm.kind == "wave" else "past a threshold"
    return StationState(Urgency.WARNING, prefix + words)
