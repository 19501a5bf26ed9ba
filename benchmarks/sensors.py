"""The cost of reading the sensors, and the speed of the simulator: python benchmarks/sensors.py"""

import tempfile
import threading
from contextlib import closing
from pathlib import Path

import serial

from timing import BIN, row, time_call  # first, since it puts the tests' support on the path

# isort: split
from marigraph_gauge.config import load_config
from marigraph_gauge.pins import PinSettings
from marigraph_gauge.sensors.readings import Ranging
from marigraph_gauge.sensors.settings import SonarSettings
from marigraph_gauge.sensors.sonar import Sonar
from marigraph_gauge.sensors.threads import Sensors
from marigraph_gauge.simulator.ports import Pty
from support import Process, wait_for

BATCH = b"R4321\r" * 3  # what half a second brings


def sonar(folder, minutes):
    """Frames through a pty, beside the usual way of reading them."""
    batches = minutes * 120

    def ours():
        with Pty(folder / "port") as pty, closing(Sonar(SonarSettings(port=folder / "port"), PinSettings())) as reader:
            reader.poll()
            count = 0
            for batch in range(1, batches + 1):
                pty.write(BATCH)
                while count < 3 * batch:
                    count += len(reader.poll()[0].readings)

    def line_by_line():
        with Pty(folder / "port") as pty, serial.Serial(str(folder / "port")) as port:
            for _ in range(batches):
                pty.write(BATCH)
                assert [int(port.read_until(b"\r")[1:]) for _ in range(3)] == [4321] * 3

    row(f"Read {minutes} min of sonar frames", time_call(ours), "pyserial's read_until", time_call(line_by_line))


def simulator(folder, days):
    """From the simulator's process to readings in this one, with no daemon behind."""

    def play():
        ended = threading.Event()
        (folder / "gauge.toml").unlink(missing_ok=True)
        options = "--fast", "--duration", f"{days}d", "--waves", 0.3
        with Process(folder / "log", BIN / "marigraph-gauge", "simulate", folder, *options):
            wait_for((folder / "gauge.toml").exists)
            config = load_config(folder / "gauge.toml")
            with Sensors(config, lambda reading: isinstance(reading, Ranging) and reading.fault and ended.set()):
                ended.wait()  # the port vanishes when all has been read

    cost = time_call(play, repeats=1)
    row(f"Simulate {days} d through the pty ({days * 86_400 / cost.wall:,.0f} × real time)", cost)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for size in (1, 10):
            sonar(Path(scratch), 30 * size)
        for size in (0.5, 5):
            simulator(Path(scratch), size)
