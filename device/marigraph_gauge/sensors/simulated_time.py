"""Under `simulated_time`, the simulator supplies the clock along with the devices' bytes.

Separate ports could not stay in step at thousands of times real time, so everything comes through the sonar's port.
Each line is one TimedBytes. An empty line ends a batch, and the gauge then asks for the next. So simulated time
waits for a gauge that is slow or stopped.
"""

import logging
import select
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, Self

from marigraph_gauge.sensors import thermometer
from marigraph_gauge.sensors.davis import PacketParser
from marigraph_gauge.sensors.maxbotix import BAUD
from marigraph_gauge.sensors.port import Port
from marigraph_gauge.sensors.readings import Instant, Ranging, Reading
from marigraph_gauge.sensors.settings import SonarSettings
from marigraph_gauge.sensors.sonar import READ_PERIOD_S, SonarStream

logger = logging.getLogger(__name__)

ASK_FOR_MORE = b"?"
LONGEST_LINE_BYTES = 4096
WENT_BACK = "The simulator has gone back in time: start the gauge again."


class TimedBytes(NamedTuple):
    """What the devices sent in the moments up to `time`."""

    boot: str  # one for each run of the simulator
    time: float  # Unix seconds
    sonar: bytes = b""
    weather: bytes = b""
    housing: bytes = b""

    def encode(self) -> bytes:
        """Return the line that carries it."""
        return f"@{self.boot},{self.time:.3f},{self.sonar.hex()},{self.weather.hex()},{self.housing.hex()}\n".encode()

    @classmethod
    def decode(cls, line: bytes) -> Self:
        """Read a line, or raise ValueError if it is incomplete."""
        boot, seconds, sonar, weather, housing = line.decode().split(",")
        if not boot.startswith("@"):
            raise ValueError("the line has lost its start")
        return cls(boot[1:], float(seconds), bytes.fromhex(sonar), bytes.fromhex(weather), bytes.fromhex(housing))


class TimedBytesReader:
    """Passes the devices' bytes through the real parsers."""

    def __init__(self, sonar: SonarSettings, *, has_weather: bool) -> None:
        self.moment: Instant | None = None
        self._sonar = SonarStream(sonar.compensation)
        self._packets = PacketParser()
        self._has_weather = has_weather
        self._has_thermometer = sonar.has_thermometer

    def read(self, sent: TimedBytes) -> Iterator[Reading]:
        """Yield the readings in one line. The Ranging, which carries the time, comes last."""
        if self.moment and sent.time < self.moment.monotonic:
            yield Ranging(self.moment, [], WENT_BACK, simulated=True)
            return
        boot = self.moment.boot if self.moment else sent.boot
        self.moment = Instant(boot, monotonic=sent.time, wall=sent.time, synchronised=True)
        if sent.weather and self._has_weather:
            yield from (packet.weather() for packet in self._packets.feed(sent.weather))
        if sent.housing and self._has_thermometer:
            yield thermometer.parse(sent.housing)
        ranging = self._sonar.read(self.moment, sent.sonar)
        yield ranging if ranging.simulated else replace(ranging, simulated=True)


class SimulatedTimeSensors:
    """One `threads.Sensor` in place of the sonar, the weather station and the thermometer."""

    pause_s = 0.0

    def __init__(self, sonar: SonarSettings, *, has_weather: bool) -> None:
        self._port = Port(str(sonar.port), BAUD, "sonar.port")
        self._reader = TimedBytesReader(sonar, has_weather=has_weather)
        self._partial_line = b""
        logger.info("Time and readings come from the simulator on %s.", sonar.port)

    def poll(self) -> Iterator[Reading]:
        """Wait briefly for lines, and yield their readings."""
        if self._port.open(time.monotonic()):
            self._partial_line = b""
            self._port.write(ASK_FOR_MORE)
        readable, _, _ = select.select([self._port] if self._port.is_open else [], [], [], READ_PERIOD_S)
        if not readable:
            self._port.write(ASK_FOR_MORE)
            if self._reader.moment:
                # Time stands still, but the daemon's loop must keep turning.
                yield Ranging(self._reader.moment, [], self._port.fault, simulated=True)
            return
        *lines, rest = (self._partial_line + self._port.read()).split(b"\n")
        self._partial_line = rest[-LONGEST_LINE_BYTES:]
        if b"" in lines:
            self._port.write(ASK_FOR_MORE)
        for line in lines:
            try:
                sent = TimedBytes.decode(line)
            except ValueError:
                continue
            yield from self._reader.read(sent)

    def close(self) -> None:
        """Release the port."""
        self._port.close()
