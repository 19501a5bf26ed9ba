"""The sonar's driver. It stamps frames with their times, says what is wrong, and revives a hung sensor."""

import logging
import math
import secrets
import time
from collections.abc import Callable
from pathlib import Path

from marigraph_core.protocol.entries import CompensationMode
from marigraph_core.system import clock_is_synchronised
from marigraph_gauge.pins import Outputs, PinSettings, PowerCycler
from marigraph_gauge.sensors.maxbotix import BAUD, FRAME_BYTES, FRAMES_PER_SECOND, FrameParser
from marigraph_gauge.sensors.port import Port
from marigraph_gauge.sensors.readings import Instant, Ranging, uptime
from marigraph_gauge.sensors.settings import SonarSettings

logger = logging.getLogger(__name__)

READ_PERIOD_S = 0.5  # Waking up costs more than the work does, so frames are read in batches.
READ_DELAY_S = 0.003  # after the half second, so that the clock has surely passed the end of an interval
FRAME_PERIOD_S = 1 / FRAMES_PER_SECOND
TRIGGER_PERIOD_S = 0.18  # The sensor's cycle is 166 ms.
SILENT_AFTER_S = 3.0
REOPEN_AFTER_S = 20.0  # A USB adapter can stop delivering without an error.
STALLED_AFTER_S = 60.0  # The kernel holds under two minutes of frames, and then drops the newest.
STUCK_AFTER_S = 900.0  # Even slack water moves by a millimetre in this time.
POWER_CUT_AFTER_S = 30.0
LONGEST_POWER_CUT_WAIT_S = 3600.0
POWER_OFF_S = 2.0

SILENT = "The sonar is silent: check its supply (pins 6 and 7), the wire from its pin 5, and sonar.port."
GARBLED = (
    "The sonar's port has bytes but no frames, which is wrong polarity or baud rate:"
    " the MB7363 sends RS232 at 9600 baud, so it needs an inverter, or an RS232 (not TTL) adapter."
)
# The faults for a compensation mode, and whether the sonar's banner names an external probe.
WRONG_MODE: dict[tuple[CompensationMode, bool | None], str] = {
    ("fixed", False): 'The sonar is using its own thermometer, so "fixed" corrects twice: set sonar.compensation.',
    ("housing", True): 'The sonar is using an outside probe, so "housing" is wrong: set sonar.compensation = "stock".',
}


class SonarStream:
    """Turns each batch of the sonar's bytes into a Ranging."""

    def __init__(self, compensation: CompensationMode, frame_period_s: float = FRAME_PERIOD_S) -> None:
        self.parser = FrameParser()
        self._compensation = compensation
        self._frame_period_s = frame_period_s
        self._read_at: float | None = None
        self._bytes_at = 0.0
        self._frame_at = 0.0
        self._range_changed_at = 0.0
        self._range_mm = 0

    def read(self, moment: Instant, data: bytes, fault: str | None = None) -> Ranging:
        """Parse the bytes that had arrived by `moment`. A `fault` of the port takes the place of any found here."""
        now = moment.monotonic
        if self._read_at is None:
            self._read_at = now - len(data) / FRAME_BYTES * self._frame_period_s
            self._frame_at = now
            self._range_changed_at = now
        elapsed_s = now - self._read_at
        self._read_at = now
        if data:
            self._bytes_at = now

        restarts = self.parser.restarts
        ranges = self.parser.feed(data)
        if self.parser.restarts != restarts:
            logger.info("The sonar has started up; its first readings are left out.")
        readings = []
        if ranges:
            self._frame_at = now
            if ranges.count(self._range_mm) < len(ranges):
                self._range_mm = ranges[-1]
                self._range_changed_at = now
            # The frames are evenly spaced, and the last came within one period of now.
            spacing_s = min(self._frame_period_s, elapsed_s / len(ranges))
            first_time = now - (len(ranges) - 0.5) * spacing_s
            readings = [(first_time + index * spacing_s, range_mm) for index, range_mm in enumerate(ranges)]
        return Ranging(moment, readings, fault or self._fault(now), self.parser.simulated)

    def silent_s(self, now: float) -> float:
        """Return the time since the last frame."""
        return now - self._frame_at

    def is_hung(self, now: float) -> bool:
        """Whether the sonar is silent, or repeats one range."""
        return self.silent_s(now) > SILENT_AFTER_S or now - self._range_changed_at > STUCK_AFTER_S

    def _fault(self, now: float) -> str | None:
        if self.silent_s(now) <= SILENT_AFTER_S:
            return WRONG_MODE.get((self._compensation, self.parser.external_probe))
        if self.parser.garbled and now - self._bytes_at < SILENT_AFTER_S:
            return GARBLED
        return SILENT


class SystemClock:
    """Call it to read the machine's clocks."""

    def __init__(self) -> None:
        try:
            self._boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        except OSError:
            self._boot = secrets.token_hex(16)  # Every start then counts as a boot, which is safe.

    def __call__(self) -> Instant:
        # This is asked first, so that a clock which is set in between cannot vouch for the time before.
        synchronised = clock_is_synchronised()
        return Instant(self._boot, uptime(), time.time(), synchronised)


class Sonar:
    """A `threads.Sensor` for the MB7363, with its optional trigger and power pins."""

    def __init__(self, settings: SonarSettings, pins: PinSettings, clock: Callable[[], Instant] | None = None) -> None:
        self._clock = clock or SystemClock()
        self._port = Port(str(settings.port), BAUD, "sonar.port")
        self._outputs = Outputs(pins, "sonar_trigger", "sonar_power")
        self._is_triggered = self._outputs.has("sonar_trigger")
        self._stream = SonarStream(settings.compensation, TRIGGER_PERIOD_S if self._is_triggered else FRAME_PERIOD_S)
        self._power = PowerCycler(
            "sonar", timeout_s=POWER_CUT_AFTER_S, longest_timeout_s=LONGEST_POWER_CUT_WAIT_S, off_s=POWER_OFF_S
        )
        self._read_at = -math.inf
        self._opened_at = -math.inf

    @property
    def pause_s(self) -> float:
        """The time until the next poll."""
        if self._is_triggered:
            return TRIGGER_PERIOD_S
        # Reading in step with the clock closes a record as soon as its interval ends.
        return READ_PERIOD_S - time.time() % READ_PERIOD_S + READ_DELAY_S

    def poll(self) -> list[Ranging]:
        """Return what the sonar has sent since the last poll."""
        moment = self._clock()
        now = moment.monotonic
        if self._is_triggered:
            if not self._power.is_off:
                self._outputs.pulse("sonar_trigger")
            if now - self._read_at < 1.5 * TRIGGER_PERIOD_S:
                return []  # The port is read at every second pulse.
        if now - self._read_at > STALLED_AFTER_S:
            self._port.close()  # The times of the frames that are waiting cannot be known.
        self._read_at = now
        self._open(now)
        data = self._port.read()
        ranging = self._stream.read(moment, data, self._port.fault or self._outputs.fault)
        if min(self._stream.silent_s(now), now - self._opened_at) > REOPEN_AFTER_S:
            self._port.close()  # This comes just after a read, so that a banner is not thrown away.
            self._open(now)
        if self._outputs.has("sonar_power"):
            self._outputs.set("sonar_power", self._power.update(now, working=not self._stream.is_hung(now)))
        return [ranging]

    def close(self) -> None:
        """Release the port and the pins."""
        self._port.close()
        self._outputs.close()

    def _open(self, now: float) -> None:
        if self._port.open(now):
            self._opened_at = now
            self._stream.parser.drop_partial_line()
