"""The health of each part of the running gauge. Each fault is a sentence that names its cure."""

import logging

from marigraph_core.protocol.entries import MAX_TEXT_LENGTH
from marigraph_core.protocol.messages import Health
from marigraph_core.quality import Reason
from marigraph_core.units import SECONDS_PER_DAY
from marigraph_gauge.clock import Clock
from marigraph_gauge.log.storage import Storage
from marigraph_gauge.recorder import INTERVALS_PER_MINUTE, Recorder
from marigraph_gauge.sensors.readings import Board, Housing, Ranging, Reading, Weather

logger = logging.getLogger(__name__)

MIN_ECHO_SHARE = 0.3
MAX_CPU_TEMPERATURE_C = 80.0  # A Pi throttles itself from here.
MIN_FREE_DISK_MB = 100
BYTES_PER_MB = 10**6
MAX_HOLDOVER_S = 7 * SECONDS_PER_DAY  # By then a crystal may be a minute out.
STARTUP_GRACE_S = 120.0  # for a clock or a weather station to come up
PART_OF_READING = {Ranging: "sonar", Weather: "weather", Housing: "housing", Board: "board"}


class HealthMonitor:
    """Gathers the faults that parts report, and finds those that they cannot. Times named `now` are monotonic.

    Attributes:
        board: The newest reading of the Pi and its supply.
        faults: The faults as of the last `review`, by part.
    """

    def __init__(self, recorder: Recorder, clock: Clock, storage: Storage, has_weather: bool, now: float) -> None:
        self.board = Board()
        self.faults: dict[str, str] = {}
        self._recorder = recorder
        self._clock = clock
        self._storage = storage
        self._has_weather = has_weather
        self._started_at = now
        self._reported: dict[str, str | None] = {}
        self._free_disk_mb = 0

    def note(self, reading: Reading) -> None:
        """Take the fault that a sensor's reading carries, or clear it."""
        self.report(PART_OF_READING[type(reading)], reading.fault)
        if isinstance(reading, Board):
            self.board = reading

    def report(self, part: str, fault: str | None) -> None:
        """Set a part's own account of its fault, or clear it with None."""
        self._reported[part] = fault

    def review(self, now: float) -> None:
        """Bring `faults` up to date, and write each change to the journal."""
        self._free_disk_mb = round(self._storage.free_bytes() / BYTES_PER_MB)
        detected = {
            "echoes": self._echo_fault(),
            "weather": self._weather_fault(now),
            "clock": self._clock_fault(now),
            "disk": self._disk_fault(),
            "power": self._power_fault(),
            "cpu": self._cpu_fault(),
        }
        faults = {part: text[:MAX_TEXT_LENGTH] for part, text in (*detected.items(), *self._reported.items()) if text}
        for part in faults.keys() - self.faults.keys():
            logger.warning("%s", faults[part])
        for part in self.faults.keys() - faults.keys():
            logger.info("The %s fault has cleared.", part)
        self.faults = faults

    def health(self, now: float) -> Health:
        """Return the health, as `status` carries it."""
        weather_age = self._recorder.weather_age(now)
        return Health(
            echo_share=self._echo_share(),
            weather_age=None if weather_age is None else round(weather_age),
            temperature_error=None if weather_age is None else self._recorder.temperature_error,
            sun_heating=self._recorder.sun_heating_c,
            clock=self._clock.state(now),
            disk_free_mb=self._free_disk_mb,
            cpu_temperature=self.board.cpu_temperature,
            under_voltage=self.board.under_voltage,
            battery_volts=self.board.battery_volts,
            panel_volts=self.board.panel_volts,
            faults=self.faults,
        )

    def _echo_share(self) -> float | None:
        intervals = self._recorder.last_minute
        readings = sum(interval.readings for interval in intervals)
        return round(sum(interval.echoes for interval in intervals) / readings, 2) if readings else None

    def _echo_fault(self) -> str | None:
        latest = self._recorder.latest
        is_dry = latest is not None and latest.reason == Reason.DRY.label
        ranged_all_minute = sum(each.readings > 0 for each in self._recorder.last_minute) == INTERVALS_PER_MINUTE
        if ranged_all_minute and not is_dry and (self._echo_share() or 0) < MIN_ECHO_SHARE:
            return "Few echoes come from the water: clear the beam, and check that the sensor points straight down."
        return None

    def _weather_fault(self, now: float) -> str | None:
        may_still_come = self._recorder.weather_age(now) is None and self._is_starting(now)
        if not self._has_weather or may_still_come or self._recorder.weather_is_fresh(now):
            return None
        return "No air temperature is arriving: check the weather station and its outdoor transmitter."

    def _clock_fault(self, now: float) -> str | None:
        clock = self._clock
        if clock.accepted is None:
            return None if self._is_starting(now) else "The clock is not set: allow NTP, or run a host."
        if clock.candidate:
            names = ["NTP" if source == "system" else "a host" for source in clock.candidate.sources]
            step_s = clock.candidate.offset - clock.accepted.offset
            who = " and ".join(names) or "the Pi's date"
            cure = "check the NTP server and the host's clock"
            return f"The gauge's time is disputed by {who}, by {step_s:+,.0f} s: {cure}."
        if now - clock.confirmed_at > MAX_HOLDOVER_S:
            return "The clock has run unchecked for over a week: allow NTP, or run a host."
        return None

    def _disk_fault(self) -> str | None:
        if self._storage.fault:
            return self._storage.fault
        return "The disk is nearly full: free some space." if self._free_disk_mb < MIN_FREE_DISK_MB else None

    def _power_fault(self) -> str | None:
        if self.board.under_voltage:
            return "The Pi's supply is too low: check the battery and the 5 V wiring."
        return None

    def _cpu_fault(self) -> str | None:
        if (self.board.cpu_temperature or 0) > MAX_CPU_TEMPERATURE_C:
            return "The Pi is overheating: shade its box."
        return None

    def _is_starting(self, now: float) -> bool:
        return now - self._started_at <= STARTUP_GRACE_S
