"""Playing the devices' bytes on ptys, in real time or as fast as the gauge can take them."""

import fcntl
import os
import secrets
import select
import termios
import time
import tty
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, Self

from marigraph_core.errors import InputError, MarigraphError
from marigraph_core.files import sole_use, whole_file
from marigraph_gauge.sensors.maxbotix import RATE
from marigraph_gauge.simulator.devices import WEATHER_STEP, Console, Devices, w1_slave
from marigraph_gauge.simulator.scenario import Scenario

BATCH = 30  # seconds sent at one asking; a gauge that is killed misses two batches at most
HEADER = "# Written by marigraph-gauge simulate, and again each time that it starts.\n"


class Pty:
    """A context manager. It keeps the gauge's end open too, so that a gauge may come and go."""

    def __init__(self, link: Path) -> None:
        if link.exists() and not link.is_symlink():
            raise InputError(f"{link} is in the way: give the simulator a folder of its own.")
        self._link = link
        self._ours, self._theirs = os.openpty()
        tty.setraw(self._theirs)
        os.set_blocking(self._ours, False)
        link.unlink(missing_ok=True)
        link.symlink_to(os.ttyname(self._theirs))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._link.unlink(missing_ok=True)  # its pty's number will go to somebody's terminal
        os.close(self._ours)
        os.close(self._theirs)

    def fileno(self) -> int:
        return self._ours

    def read(self) -> bytes:
        with suppress(BlockingIOError):
            return os.read(self._ours, 4096)
        return b""

    def write(self, data: bytes) -> bytes:
        """Returns what did not fit."""
        with suppress(BlockingIOError):
            return data[os.write(self._ours, data) :] if data else b""
        return data

    def has_unread(self) -> bool:
        return any(fcntl.ioctl(self._theirs, termios.FIONREAD, bytes(4)))


class Wiring(NamedTuple):
    sonar: Pty
    weather: Pty
    housing: Path


@contextmanager
def wired(folder: Path, configuration: str) -> Iterator[Wiring]:
    """Make the links in `folder`, and last its gauge.toml."""
    config = folder / "gauge.toml"
    with ExitStack() as stack:
        try:
            stack.enter_context(sole_use(folder, "simulator"))
        except MarigraphError:
            raise InputError(f"{folder} is another simulator's, or cannot be made: choose another folder.") from None
        if config.exists() and not config.read_bytes().startswith(HEADER.encode()):
            raise InputError(f"{config} is not the simulator's: give the simulator a folder of its own.")
        sonar, weather = (stack.enter_context(Pty(folder / name)) for name in ("sonar", "weather"))
        (folder / "housing").mkdir(exist_ok=True)
        with whole_file(config) as scratch:
            scratch.write_text(HEADER + configuration, "utf-8")
        yield Wiring(sonar, weather, folder / "housing/w1_slave")


def gauge_toml(scenario: Scenario, station: str, broker: str, *, simulated_time: bool) -> str:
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
{"" if assumed is None else f"assumed_temperature = {assumed}"}
[weather]
source = "vantage"
port = "weather"

[mqtt]
url = "{broker}"
"""


def play_in_real_time(devices: Devices, wiring: Wiring, start: int, end: float) -> None:
    """Exactly the devices' bytes. As with them, what nobody reads is lost."""
    console, offset = Console(), time.time() - time.monotonic()
    count, measured = start * RATE, -1
    while count < end * RATE:
        wait = (count + 1) / RATE - offset - time.monotonic()
        if wait < -1:
            count += int(-wait * RATE)  # the machine was suspended
        second, place = divmod(count, RATE)
        if second // WEATHER_STEP != measured:
            measured = second // WEATHER_STEP
            scratch = wiring.housing.with_suffix(".new")
            scratch.write_bytes(w1_slave(devices.housing(second)))
            scratch.replace(wiring.housing)
        if not select.select([wiring.weather], [], [], max(wait, 0))[0] or wait <= 0:
            frames = devices.frames(second)
            banner = max(len(frames) - 6 * RATE, 0)
            wiring.sonar.write(frames[banner + 6 * place if place else 0 : banner + 6 * place + 6])
            count += 1
        wiring.weather.write(console.step(time.monotonic(), wiring.weather.read(), devices.weather(second)))


def play_with_time(
    devices: Devices, line: Pty, start: int, end: float, *, limit: Callable[[], float], hold: bool = False
) -> None:
    """Send Ticks as the gauge asks for them, never beyond the time `limit()`. With `hold`, stay on after the end."""
    boot, sent = secrets.token_hex(4), start
    opening = devices.tick_with_weather(boot, start).encode()
    waiting, asked = b"", False
    while True:
        until = int(min(sent + BATCH, end, limit()))
        if waiting or line.has_unread():
            asked = False  # the gauge will ask again when it has read that
        if asked:
            if until > sent or opening:
                waiting = opening + b"".join(tick.encode() for tick in devices.ticks(boot, sent, until)) + b"\n"
                sent, opening, asked = max(sent, until), b"", False
            elif sent + 1 > end and hold:
                waiting, asked = devices.tick_with_weather(boot, sent).encode(), False
            elif sent + 1 > end:
                return
        waiting = line.write(waiting)
        if select.select([line], [line] if waiting else [], [], 1.001 - time.time() % 1)[0]:
            asked |= bool(line.read())
