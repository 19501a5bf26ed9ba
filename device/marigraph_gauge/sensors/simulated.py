"""Under `simulated_time`, the simulator supplies the clock along with the devices' bytes.

Separate ports could not stay in step at thousands of times real time, so all comes through the sonar's. Each
line is one Tick. An empty line ends a batch, and the gauge asks for the next: time waits for a slow or dead gauge.
"""

import logging
import select
import time
from collections.abc import Iterator
from typing import NamedTuple, Self

from marigraph_gauge.sensors import thermometer
from marigraph_gauge.sensors.davis import PacketParser
from marigraph_gauge.sensors.maxbotix import BAUD
from marigraph_gauge.sensors.port import Port
from marigraph_gauge.sensors.readings import Moment, Ranging, Reading
from marigraph_gauge.sensors.settings import SonarSettings
from marigraph_gauge.sensors.sonar import BATCH, Frames

log = logging.getLogger(__name__)

MORE = b"?"
LONGEST_LINE = 4096


class Tick(NamedTuple):
    """What the devices sent in the moments up to `time`."""

    boot: str  # one for each run of the simulator
    time: float  # Unix seconds
    sonar: bytes = b""
    weather: bytes = b""
    housing: bytes = b""

    def encode(self) -> bytes:
        return f"@{self.boot},{self.time:.3f},{self.sonar.hex()},{self.weather.hex()},{self.housing.hex()}\n".encode()

    @classmethod
    def decode(cls, line: bytes) -> Self:
        """Raises ValueError for a torn line."""
        boot, seconds, sonar, weather, housing = line.decode().split(",")
        if not boot.startswith("@"):
            raise ValueError("the line has lost its start")
        return cls(boot[1:], float(seconds), bytes.fromhex(sonar), bytes.fromhex(weather), bytes.fromhex(housing))


class TickReader:
    """Passes each Tick's bytes through the real parsers."""

    def __init__(self, sonar: SonarSettings, *, weather: bool) -> None:
        self.moment: Moment | None = None
        self._frames, self._packets = Frames(sonar.compensation), PacketParser()
        self._weather, self._housing = weather, sonar.has_thermometer

    def read(self, tick: Tick) -> Iterator[Reading]:
        if self.moment and tick.time < self.moment.monotonic:
            yield Ranging(self.moment, [], "The simulator has gone back in time: start the gauge again.")
            return
        self.moment = Moment(self.moment.boot if self.moment else tick.boot, tick.time, tick.time, True)
        if tick.weather and self._weather:
            yield from (packet.weather() for packet in self._packets.feed(tick.weather))
        if tick.housing and self._housing:
            yield thermometer.parse(tick.housing)
        yield self._frames.take(self.moment, tick.sonar)


class SimulatedStation:
    pause = 0.0

    def __init__(self, sonar: SonarSettings, *, weather: bool) -> None:
        self._port = Port(str(sonar.port), BAUD, "sonar.port")
        self._reader = TickReader(sonar, weather=weather)
        self._tail = b""
        log.info("Time and readings come from the simulator on %s.", sonar.port)

    def poll(self) -> Iterator[Reading]:
        if self._port.open(time.monotonic()):
            self._tail = b""
            self._port.write(MORE)
        ready = select.select([self._port] if self._port.is_open else [], [], [], BATCH)[0]
        *lines, tail = (self._tail + (self._port.read() if ready else b"")).split(b"\n")
        self._tail = tail[-LONGEST_LINE:]
        if not ready or b"" in lines:
            self._port.write(MORE)
        if not ready and self._reader.moment:
            yield Ranging(self._reader.moment, [], self._port.fault)  # time stands still, but the loop must turn
        for line in lines:
            try:
                tick = Tick.decode(line)
            except ValueError:
                continue
            yield from self._reader.read(tick)

    def close(self) -> None:
        self._port.close()
