"""Playing the devices' bytes on the ports, in real time or as fast as the gauge can take them."""

import secrets
import select
import time
from collections.abc import Callable

from marigraph_gauge.sensors.maxbotix import FRAME_BYTES, FRAMES_PER_SECOND, SIMULATOR_LINE
from marigraph_gauge.simulator.console import WeatherConsole
from marigraph_gauge.simulator.devices import WEATHER_PERIOD_S, Devices
from marigraph_gauge.simulator.encoding import w1_slave
from marigraph_gauge.simulator.ports import Pty, SimulatedPorts

BATCH_S = 30  # This much is sent at each request, so a gauge that is killed misses two batches at most.
SUSPENDED_AFTER_S = 1.0


def play_in_real_time(devices: Devices, ports: SimulatedPorts, start: int, end: float) -> None:
    """Send each device's bytes on its own port, from the Unix time `start` to `end`. What nobody reads is lost."""
    console = WeatherConsole()
    clock_offset_s = time.time() - time.monotonic()
    frame_number = start * FRAMES_PER_SECOND
    report_number = -1
    while frame_number < end * FRAMES_PER_SECOND:
        wait_s = (frame_number + 1) / FRAMES_PER_SECOND - clock_offset_s - time.monotonic()
        if wait_s < -SUSPENDED_AFTER_S:
            frame_number += int(-wait_s * FRAMES_PER_SECOND)  # The machine was suspended.
        second, frame_in_second = divmod(frame_number, FRAMES_PER_SECOND)
        if second // WEATHER_PERIOD_S != report_number:
            report_number = second // WEATHER_PERIOD_S
            scratch = ports.housing.with_suffix(".new")
            scratch.write_bytes(w1_slave(devices.housing(second)))
            scratch.replace(ports.housing)
        console_was_asked, _, _ = select.select([ports.weather], [], [], max(wait_s, 0))
        if not console_was_asked or wait_s <= 0:
            ports.sonar.write(_one_frame(devices.frames(second), frame_in_second))
            frame_number += 1
        ports.weather.write(console.step(time.monotonic(), ports.weather.read(), devices.weather(second)))


def _one_frame(second_of_bytes: bytes, number: int) -> bytes:
    """Cut out one frame. The first comes with any banner, and with the line that says that this is no real sonar."""
    if not second_of_bytes:
        return b""
    end = len(second_of_bytes) - (FRAMES_PER_SECOND - 1 - number) * FRAME_BYTES
    if number == 0:
        return SIMULATOR_LINE + b"\r" + second_of_bytes[:end]
    return second_of_bytes[end - FRAME_BYTES : end]


def play_with_simulated_time(
    devices: Devices, port: Pty, start: int, end: float, *, latest: Callable[[], float], hold: bool = False
) -> None:
    """Send the devices' bytes with their times, as the gauge asks for them.

    Args:
        devices: What to play.
        port: The sonar's port.
        start: The first Unix time.
        end: The last, which may be infinite.
        latest: Returns the time beyond which nothing may be sent yet.
        hold: Whether to go on answering after the end, with time standing still.
    """
    boot = secrets.token_hex(4)
    sent_until = start
    opening = devices.timed_weather(boot, start).encode()
    unsent = b""
    is_asked = False
    while True:
        until = int(min(sent_until + BATCH_S, end, latest()))
        has_ended = sent_until + 1 > end
        if unsent or port.has_unread():
            is_asked = False  # The gauge will ask again when it has read that.
        if is_asked and (until > sent_until or opening):
            lines = (sent.encode() for sent in devices.timed_bytes(boot, sent_until, until))
            unsent = opening + b"".join(lines) + b"\n"
            sent_until = max(sent_until, until)
            opening = b""
            is_asked = False
        elif is_asked and has_ended:
            if not hold:
                return
            unsent = devices.timed_weather(boot, sent_until).encode()
            is_asked = False
        unsent = port.write(unsent)
        until_next_second_s = 1.001 - time.time() % 1
        readable, _, _ = select.select([port], [port] if unsent else [], [], until_next_second_s)
        if readable and port.read():
            is_asked = True
