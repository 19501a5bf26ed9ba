"""The simulator's folder: ptys in place of serial ports, a file in place of the thermometer, and a gauge.toml."""

import fcntl
import os
import termios
import tty
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, Self

from marigraph_core.errors import InputError, MarigraphError
from marigraph_core.files import sole_use, whole_file
from marigraph_gauge.sensors.port import READ_BYTES
from marigraph_gauge.simulator.scenario import Scenario

CONFIG_HEADER = "# Written by marigraph-gauge simulate, and again each time that it starts.\n"


class Pty:
    """A context manager for a pty with a link to it. It keeps the gauge's end open too, so a gauge may come and go."""

    def __init__(self, link: Path) -> None:
        if link.exists() and not link.is_symlink():
            raise InputError(f"{link} is in the way: give the simulator a folder of its own.")
        self._link = link
        self._our_end, self._gauge_end = os.openpty()
        tty.setraw(self._gauge_end)
        os.set_blocking(self._our_end, False)
        link.unlink(missing_ok=True)
        link.symlink_to(os.ttyname(self._gauge_end))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._link.unlink(missing_ok=True)  # The pty's number will be given to somebody's terminal.
        os.close(self._our_end)
        os.close(self._gauge_end)

    def fileno(self) -> int:
        """Return the descriptor, for `select`."""
        return self._our_end

    def read(self) -> bytes:
        """Return what the gauge has sent, without waiting."""
        with suppress(BlockingIOError):
            return os.read(self._our_end, READ_BYTES)
        return b""

    def write(self, data: bytes) -> bytes:
        """Send without waiting, and return what did not fit."""
        if data:
            with suppress(BlockingIOError):
                return data[os.write(self._our_end, data) :]
        return data

    def has_unread(self) -> bool:
        """Whether bytes are waiting for the gauge."""
        return any(fcntl.ioctl(self._gauge_end, termios.FIONREAD, bytes(4)))


class SimulatedPorts(NamedTuple):
    """Where each instrument's bytes go."""

    sonar: Pty
    weather: Pty
    housing: Path


@contextmanager
def open_ports(folder: Path, config_text: str) -> Iterator[SimulatedPorts]:
    """Make the ports in `folder`, and then its gauge.toml.

    Raises:
        InputError: If the folder is in use, or holds files that are not the simulator's.
    """
    config = folder / "gauge.toml"
    with ExitStack() as stack:
        try:
            stack.enter_context(sole_use(folder, "simulator"))
        except MarigraphError:
            raise InputError(f"{folder} is another simulator's, or cannot be made: choose another folder.") from None
        if config.exists() and not config.read_bytes().startswith(CONFIG_HEADER.encode()):
            raise InputError(f"{config} is not the simulator's: give the simulator a folder of its own.")
        sonar = stack.enter_context(Pty(folder / "sonar"))
        weather = stack.enter_context(Pty(folder / "weather"))
        (folder / "housing").mkdir(exist_ok=True)
        with whole_file(config) as scratch:
            scratch.write_text(CONFIG_HEADER + config_text, "utf-8")
        yield SimulatedPorts(sonar, weather, folder / "housing/w1_slave")


def gauge_toml(scenario: Scenario, station: str, broker: str, *, simulated_time: bool) -> str:
    """Return the configuration of a gauge that reads the simulator's folder."""
    assumed = scenario.assumed_temperature
    return f"""\
station = "{station}"
latitude = {scenario.latitude}
longitude = {scenario.longitude}
sensor_height = {scenario.sensor_height}
data_dir = "data"
trust_clock = true
simulated_time = {str(simulated_time).lower()}

[sonar]
port = "sonar"
thermometer = "housing"
compensation = "{scenario.compensation}"
shaded = {str(not scenario.sun).lower()}
{"" if assumed is None else f"assumed_temperature = {assumed}"}
[weather]
source = "vantage"
port = "weather"

[mqtt]
url = "{broker}"
"""
