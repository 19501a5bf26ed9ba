"""The sonar's thread: it stamps frames with their times, says what is wrong, and revives a hung sensor."""

import logging
import secrets
import time
from collections.abc import Callable
from pathlib import Path

from marigraph_core.protocol.entries import Compensation
from marigraph_core.system import clock_is_synchronised
from marigraph_gauge.pins import Outputs, PowerCycler
from marigraph_gauge.sensors.maxbotix import BAUD, RATE, FrameParser
from marigraph_gauge.sensors.port import Port
from marigraph_gauge.sensors.readings import Moment, Ranging, uptime
from marigraph_gauge.sensors.settings import PinSettings, SonarSettings

log = logging.getLogger(__name__)

BATCH = 0.5  # seconds between reads: waking up costs more than the work does
TRIGGER_PERIOD = 0.18  # the sensor's cycle is 166 ms
SILENT_AFTER = 3.0
REOPEN_AFTER = 20.0  # a USB adapter can go deaf without an error
STALLED_AFTER = 60.0  # the kernel holds under two minutes of frames, and then drops the newest
STUCK_AFTER = 900.0  # even slack water moves by a millimetre in this time

SILENT = "The sonar is silent: check its supply (pins 6 and 7), the wire from its pin 5, and sonar.port."
GARBLED = (
    "The sonar's port has bytes but no frames, which is wrong polarity or baud rate:"
    " the MB7363 sends RS232 at 9600 baud, so it needs an inverter, or an RS232 (not TTL) adapter."
)
WRONG_MODE: dict[tuple[Compensation, bool | None], str] = {
    ("fixed", False): 'The sonar is using its own thermometer, so "fixed" corrects twice: set sonar.compensation.',
    ("housing", True): 'The sonar is using an outside probe, so "housing" is wrong: set sonar.compensation = "stock".',
}


class Frames:
    """Turns each batch of the sonar's bytes into a Ranging."""

    def __init__(self, compensation: Compensation, period: float = 1 / RATE) -> None:
        self._compensation, self._period = compensation, period
        self._parser = FrameParser()
        self._last: float | None = None
        self._heard = self._moved = self._had_bytes = 0.0
        self._range = 0

    def start_again(self) -> None:
        self._parser.start_again()

    def take(self, moment: Moment, data: bytes, fault: str | None = None) -> Ranging:
        now, restarts = moment.monotonic, self._parser.restarts
        if self._last is None:
            self._last, self._heard, self._moved = now - len(data) / 6 * self._period, now, now
        elapsed, self._last = now - self._last, now
        ranges = self._parser.feed(data)
        if data:
            self._had_bytes = now
        if self._parser.restarts != restarts:
            log.info("The sonar has started up; its first readings are left out.")
        if not ranges:
            return Ranging(moment, [], fault or self._fault(now))
        self._heard = now
        if ranges.count(self._range) < len(ranges):
            self._range, self._moved = ranges[-1], now
        # The frames are evenly spaced, and the last came within one period of now.
        spacing = min(self._period, elapsed / len(ranges))
        first = now - (len(ranges) - 0.5) * spacing
        readings = [(first + index * spacing, millimetres) for index, millimetres in enumerate(ranges)]
        return Ranging(moment, readings, fault or self._fault(now))

    def silence(self, now: float) -> float:
        return now - self._heard

    def is_hung(self, now: float) -> bool:
        return self.silence(now) > SILENT_AFTER or now - self._moved > STUCK_AFTER

    def _fault(self, now: float) -> str | None:
        if self.silence(now) > SILENT_AFTER:
            return GARBLED if self._parser.garbled and now - self._had_bytes < SILENT_AFTER else SILENT
        return WRONG_MODE.get((self._compensation, self._parser.external_probe))


class SystemClock:
    def __init__(self) -> None:
        try:
            self._boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        except OSError:
            self._boot = secrets.token_hex(16)  # then every start counts as a boot, which is safe

    def __call__(self) -> Moment:
        # Asked first, so that a clock which is set in between cannot vouch for the time before.
        synchronised = clock_is_synchronised()
        return Moment(self._boot, uptime(), time.time(), synchronised)


class Sonar:
    def __init__(self, settings: SonarSettings, pins: PinSettings, clock: Callable[[], Moment] | None = None) -> None:
        self._clock = clock or SystemClock()
        self._port = Port(str(settings.port), BAUD, "sonar.port")
        self._outputs = Outputs(pins, "sonar_trigger", "sonar_power")
        self._triggered = self._outputs.has("sonar_trigger")
        self._frames = Frames(settings.compensation, TRIGGER_PERIOD if self._triggered else 1 / RATE)
        self._power = PowerCycler("sonar", patience=30, longest=3600, off_for=2)
        self._read_at = self._opened_at = -float("inf")

    @property
    def pause(self) -> float:
        # In step with the clock, so that a record is closed as soon as its interval ends.
        return TRIGGER_PERIOD if self._triggered else BATCH - time.time() % BATCH + 0.003

    def poll(self) -> list[Ranging]:
        moment = self._clock()
        now = moment.monotonic
        if self._triggered and not self._power.is_off:
            self._outputs.pulse("sonar_trigger")
        if self._triggered and now - self._read_at < 1.5 * TRIGGER_PERIOD:
            return []
        if now - self._read_at > STALLED_AFTER:
            self._port.close()  # the times of what is waiting cannot be known
        self._read_at = now
        self._open(now)
        data = self._port.read()
        ranging = self._frames.take(moment, data, self._port.fault or self._outputs.fault)
        if min(self._frames.silence(now), now - self._opened_at) > REOPEN_AFTER:
            self._port.close()  # just after a read, so that a banner is not thrown away
            self._open(now)
        if self._outputs.has("sonar_power"):
            self._outputs.set("sonar_power", self._power.update(now, working=not self._frames.is_hung(now)))
        return [ranging]

    def close(self) -> None:
        self._port.close()
        self._outputs.close()

    def _open(self, now: float) -> None:
        if self._port.open(now):
            self._opened_at = now
            self._frames.start_again()
