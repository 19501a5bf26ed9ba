"""Each station's condition in one word. It is "calm" only while a gauge that could raise an alert sees the water."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

from marigraph.store.alarms import WATER_KINDS, WAVE, Alarm
from marigraph.store.reader import StationSummary

Condition = Literal["alert", "crossed", "unknown", "expected", "trouble", "calm", "archive"]
CONDITIONS_WORST_FIRST: tuple[Condition, ...] = get_args(Condition)

STALE_AFTER_S = 75  # A record is 20 s old when it is published, because its flag waits for three more records.
METERED_STALE_AFTER_S = 195

BLINDNESS_CAUSES = {
    "no_data": "the sonar is silent",
    "no_echo": "no echo comes from the water",
    "obstructed": "something is under the sonar",
    "dry": "the harbour has dried",
    "stuck": "the sonar repeats one value",
    "operator": "a correction rejects its levels",
}
NOT_ARMED = "The alert is not armed: the gauge cannot yet tell a wave from the tide."


@dataclass
class Assessment:
    """A station as the list and its own page show it.

    Attributes:
        station: What the store holds of it.
        record: Its newest record with a level if that is recent, or else its newest record. It may be empty.
        alarms: Its open alarms, worst first.
        now: The host's clock, in Unix seconds.
        expects_gauge: Whether host.toml says that a gauge should connect.
        host_can_hear: Whether the host is connected to its broker and storing records.
    """

    station: StationSummary
    record: dict[str, Any]
    alarms: list[Alarm]
    now: float
    expects_gauge: bool
    host_can_hear: bool

    def __post_init__(self) -> None:
        self.age = self._find_age()  # The newest record's, in seconds.
        self.stale = self._is_stale()
        self.unknown_because = self._find_blind_spot()  # Why the gauge could miss a wave, if it could.
        self.condition, self.why = self._find_condition()

    @property
    def has_position(self) -> bool:
        """Whether its latitude and longitude are known."""
        return self.station.latitude is not None and self.station.longitude is not None

    @property
    def waves(self) -> list[Alarm]:
        """Its open wave alarms, real ones before exercises."""
        return [alarm for alarm in self.alarms if alarm.kind == WAVE]

    @property
    def faults(self) -> list[Alarm]:
        """Its open alarms that concern the gauge and not the water."""
        return [alarm for alarm in self.alarms if alarm.kind not in WATER_KINDS]

    @property
    def alert_level(self) -> int | None:
        """From 0 to 10, or None if the gauge could not raise an alert."""
        message = self.station.alert
        wave = self._measured_wave()
        if wave:
            # An alarm outlasts a gauge that has restarted or fallen silent, because the wave may have caused that.
            return message.alert if message and message.raised else wave.level
        if self.unknown_because or not message:
            return None
        return message.alert

    @property
    def rank(self) -> tuple[int, bool, int, int, str]:
        """A key that sorts the worst station to the front."""
        condition = CONDITIONS_WORST_FIRST.index(self.condition)
        return condition, not self.waves, -(self.alert_level or 0), -len(self.faults), self.station.name.lower()

    def is_in(self, condition: Condition) -> bool:
        """Return whether it counts under a condition. One that is in alert or past a threshold can be unknown too."""
        return condition == self.condition or (condition == "unknown" and bool(self.unknown_because))

    def _measured_wave(self) -> Alarm | None:
        """A drill changes no condition, so that no program that watches the API takes it for a wave."""
        return next((alarm for alarm in self.waves if not alarm.drill), None)

    def _is_archive(self) -> bool:
        return self.station.heard is None and self.station.status is None and not self.expects_gauge

    def _silence(self) -> float | None:
        return None if self.station.heard is None else self.now - self.station.heard

    def _find_age(self) -> float | None:
        latest = self.station.latest
        if not latest:
            return None
        if latest["time"] is None:
            return self._silence()
        return float(self.station.now - latest["time"])

    def _is_stale(self) -> bool:
        silence = self._silence()
        if self.age is None or silence is None:
            return True
        status = self.station.status
        limit = METERED_STALE_AFTER_S if status and status.metered else STALE_AFTER_S
        # The silence is negative if the host's clock has been set back.
        return max(self.age, abs(silence)) > limit

    def _find_blind_spot(self) -> str | None:
        status = self.station.status
        alert = self.station.alert
        if self._is_archive():
            return None
        if not self.host_can_hear:
            return "The host cannot hear any gauge."
        if self.station.heard is None and status is None:
            return "Its gauge has never connected: check the gauge, its link and its station name."
        if status and not status.online:
            return "The gauge is offline: check its power and its link."
        if self.stale:
            return "No new records are coming: check the gauge's power and its link."
        if (status and status.maintenance) or (alert and alert.held):
            return "A technician is at work, so only a large wave would raise the alert."
        if self.record.get("level") is None:
            cause = BLINDNESS_CAUSES.get(self.record.get("reason") or "", "its readings are rejected")
            return f"The gauge is blind: {cause}."
        if not alert or not (alert.armed or alert.raised):
            return NOT_ARMED
        return None

    def _find_condition(self) -> tuple[Condition, str]:
        caveat = f" {self.unknown_because}" if self.unknown_because else ""
        wave = self._measured_wave()
        if wave:
            return "alert", ("EXERCISE: " if wave.exercise else "") + wave.text + caveat
        if self._is_archive():
            return "archive", "Stored history only: no gauge has been heard."
        crossed = self._describe_thresholds("crossed")
        if crossed:
            return "crossed", f"The water {'was last' if caveat else 'is'} {crossed}.{caveat}"
        if self.unknown_because:
            return "unknown", self.unknown_because
        expected = self._describe_thresholds("expected")
        if expected:
            return "expected", f"The water is forecast {expected}."
        if self.faults:
            return "trouble", describe_fault(self.faults[0])
        if self.station.alert and self.station.alert.raised:
            return "trouble", "The gauge still reports an alert whose alarm is over or was dismissed."
        return "calm", "The gauge sees the water, and its alert is armed."

    def _describe_thresholds(self, state: Literal["crossed", "expected"]) -> str:
        return " and ".join(
            f"{threshold['side']} {name} ({threshold['level']:.2f} m)"
            for name, threshold in self.station.thresholds.items()
            if threshold.get(state)
        )


def describe_fault(alarm: Alarm) -> str:
    """Return a fault of a gauge or of the host as whole sentences."""
    return f"{alarm.title}. {alarm.text}"
