"""What is well and what is not, for `status`. Each fault names its cure."""

import logging
from collections.abc import Mapping

from marigraph_core.protocol.messages import Health
from marigraph_gauge.clock import Clock
from marigraph_gauge.log.keeper import Log
from marigraph_gauge.recorder import Recorder, number
from marigraph_gauge.sensors.readings import Board

logger = logging.getLogger(__name__)

FEWEST_ECHOES = 0.3
HOTTEST_CPU = 80.0  # a Pi throttles itself from here
LOW_DISK_MB = 100
LONGEST_HOLDOVER = 7 * 86400  # by now a crystal may be a minute out
GRACE = 120.0  # seconds for a clock or a weather station to come up


class Monitor:
    def __init__(self, started: float, has_weather_station: bool) -> None:
        self.board = Board()
        self.reported: dict[str, str | None] = {}  # each part's own account of its fault
        self.faults: dict[str, str] = {}
        self._started, self._has_weather_station = started, has_weather_station
        self._free_mb = 0.0

    def review(self, recorder: Recorder, clock: Clock, log: Log, now: float) -> None:
        self._free_mb = round(log.card.free_bytes() / 1e6)
        settled, share, age = now - self._started > GRACE, _echo_share(recorder), recorder.compensation.age(now)
        found: Mapping[str, str | bool | None] = {
            "echoes": sum(interval.readings > 0 for interval in recorder.recent) == 12  # a whole minute heard
            and share is not None
            and share < FEWEST_ECHOES
            and not recorder.dry
            and "Few echoes come from the water: clear the beam, and check that the sensor points straight down.",
            "weather": self._has_weather_station
            and (settled if age is None else not recorder.compensation.is_fresh(now))
            and "No air temperature is arriving: check the weather station and its outdoor transmitter.",
            "clock": _clock_fault(clock, now, settled),
            "disk": log.card.fault or (self._free_mb < LOW_DISK_MB and "The disk is nearly full: free some space."),
            "power": self.board.under_voltage and "The Pi's supply is too low: check the battery and the 5 V wiring.",
            "cpu": (self.board.cpu_temperature or 0) > HOTTEST_CPU and "The Pi is overheating: shade its box.",
        }
        faults = {part: text[:500] for part, text in (*found.items(), *self.reported.items()) if isinstance(text, str)}
        for part in faults.keys() - self.faults.keys():
            logger.warning("%s", faults[part])
        for part in self.faults.keys() - faults.keys():
            logger.info("The %s fault has cleared.", part)
        self.faults = faults

    def health(self, recorder: Recorder, clock: Clock, now: float) -> Health:
        age = recorder.compensation.age(now)
        return Health(
            echo_share=_echo_share(recorder),
            weather_age=None if age is None else round(age),
            temperature_error=None if age is None else number(recorder.cleaner.temperature_error),
            clock=clock.state(now),
            disk_free_mb=self._free_mb,
            cpu_temperature=self.board.cpu_temperature,
            under_voltage=self.board.under_voltage,
            battery_volts=self.board.battery_volts,
            panel_volts=self.board.panel_volts,
            faults=self.faults,
        )


def _clock_fault(clock: Clock, now: float, settled: bool) -> str | None:
    if not clock.word:
        return "The clock is not set: allow NTP, or run a host." if settled else None
    if clock.rival:
        who = " and ".join("NTP" if name == "system" else "a host" for name in clock.rival.sources) or "the Pi's date"
        step = clock.rival.offset - clock.word.offset
        return f"The gauge's time is disputed by {who}, by {step:+,.0f} s: check the NTP server and the host's clock."
    if now - clock.confirmed_at > LONGEST_HOLDOVER:
        return "The clock has run unchecked for over a week: allow NTP, or run a host."
    return None


def _echo_share(recorder: Recorder) -> float | None:
    readings = sum(interval.readings for interval in recorder.recent)
    return round(sum(interval.echoes for interval in recorder.recent) / readings, 2) if readings else None
