"""Trying each part of a station as the daemon would use it, and naming the cure for each fault."""

import os
import queue
import secrets
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from statistics import median, pstdev
from typing import Literal, NamedTuple

from marigraph_core.errors import MarigraphError
from marigraph_core.files import sole_use
from marigraph_core.protocol import topics
from marigraph_core.protocol.messages import TimeAnswer, TimeRequest
from marigraph_core.protocol.mqtt import Connection
from marigraph_core.system import clock_is_synchronised
from marigraph_gauge.config import GaugeConfig
from marigraph_gauge.pins import Pins
from marigraph_gauge.sensors.maxbotix import NO_TARGET, TOO_CLOSE
from marigraph_gauge.sensors.readings import Board, Housing, Ranging, Reading, Weather
from marigraph_gauge.sensors.sonar import SILENT, SILENT_AFTER
from marigraph_gauge.sensors.station import Sensors

LISTEN = SILENT_AFTER + 1
PATIENCE = 20.0  # for the weather station, and for the broker
HOST_PATIENCE = 3.0
LEAST_DISK_MB, USUAL_DISK_MB = 100, 1000
RUNNING = (
    "The gauge is running, and holds the sensors: run sudo systemctl stop marigraph-gauge,"
    " check again, and then start it."
)


class Finding(NamedTuple):
    part: str
    verdict: Literal["ok", "note", "fault"]
    text: str


def gauge_is_running(config: GaugeConfig) -> bool:
    if not os.access(config.data_dir, os.R_OK) or not config.data_dir.is_dir():
        return False
    with suppress(MarigraphError), sole_use(config.data_dir, "gauge"):
        return False
    return True


@contextmanager
def listening(config: GaugeConfig) -> Iterator[tuple[Iterator[Reading], Pins]]:
    """The sensors' readings. Meanwhile an IDSL's watchdog is fed, or it would reset the Pi under the technician."""
    inbox: queue.Queue[Reading] = queue.Queue(1000)

    def put(reading: Reading) -> None:
        with suppress(queue.Full):
            inbox.put(reading, timeout=0.5)

    def readings() -> Iterator[Reading]:
        while True:
            pins.update(time.monotonic(), alert_raised=False, online=True)
            try:
                yield inbox.get(timeout=PATIENCE)
            except queue.Empty:
                raise MarigraphError("No readings come: if simulated_time is set, start the simulator.") from None

    with Pins(config.pins) as pins, Sensors(config, put):
        yield readings(), pins


def check_sensors(config: GaugeConfig) -> Iterator[Finding]:
    awaited: set[type] = {Ranging, Board}
    awaited |= ({Weather} if config.weather else set()) | ({Housing} if config.sonar.has_thermometer else set())
    ranges: list[int] = []
    latest: dict[type, Reading] = {}
    started, first = time.monotonic(), None
    with listening(config) as (readings, pins):
        for reading in readings:
            latest[type(reading)] = reading
            if isinstance(reading, Ranging):
                first = reading.moment.monotonic if first is None else first
                ranges = ranges[-1000:] + [millimetres for _, millimetres in reading.readings]
                heard_all = awaited <= latest.keys() and reading.moment.monotonic - first >= LISTEN
                if heard_all or time.monotonic() - started > PATIENCE:
                    break
    fault = latest[Ranging].fault
    yield Finding("sonar", "fault", fault) if fault else judge_ranges(ranges, config.sensor_height)
    yield _weather(config, latest.get(Weather))
    if isinstance(housing := latest.get(Housing), Housing):
        yield _finding("housing", housing.fault, (housing.temperature, "{:.1f} °C"))
    if isinstance(board := latest.get(Board), Board):
        values = (board.cpu_temperature, "CPU {:.0f} °C"), (board.battery_volts, "battery {:.1f} V")
        yield _finding("board", board.fault or pins.fault, *values, (board.panel_volts, "panel {:.1f} V"))


def judge_ranges(ranges: list[int], sensor_height: float) -> Finding:
    if not ranges:
        return Finding("sonar", "fault", SILENT)
    if ranges.count(TOO_CLOSE) > len(ranges) / 2:
        return Finding(
            "sonar", "fault", "Something is within 0.5 m of the sonar: take off its cap, and clear the horn."
        )
    echoes = [millimetres for millimetres in ranges if TOO_CLOSE < millimetres < NO_TARGET]
    if len(echoes) < len(ranges) / 2:
        cure = "point the sonar straight down, from less than 10 m above the water"
        return Finding("sonar", "fault", f"Only {len(echoes) / len(ranges):.0%} of pings bring an echo: {cure}.")
    middle = median(echoes)
    water = [millimetres for millimetres in echoes if abs(millimetres - middle) <= 500]
    if len(water) < 0.8 * len(echoes):
        cure = "unless the waves are that high, move the sonar away from the wall, ladder or pile in its beam"
        return Finding("sonar", "fault", f"Echoes come from {min(echoes)} to {max(echoes)} mm: {cure}.")
    text = f"{middle:.0f} mm ± {pstdev(water):.0f}, level {sensor_height - middle / 1000:.2f} m"
    return Finding("sonar", "ok", f"{text}, {len(water) / len(ranges):.0%} good echoes")


def _weather(config: GaugeConfig, weather: Reading | None) -> Finding:
    if not config.weather:
        return Finding("weather", "note", "None is configured, so the speed of sound is not corrected.")
    if not isinstance(weather, Weather):
        if config.weather.source == "weewx":
            return Finding("weather", "note", "Nothing from weewx yet: set binding = loop in its MQTT section.")
        return Finding("weather", "fault", "The station sends no weather: check that it is a Vantage, and restart it.")
    values = (weather.air_temperature, "{:.1f} °C"), (weather.humidity, "{:.0f}%"), (weather.pressure, "{:.1f} hPa")
    return _finding("weather", weather.fault, *values, (weather.wind_speed, "wind {:.1f} m/s"))


def _finding(part: str, fault: str | None, *values: tuple[float | None, str]) -> Finding:
    shown = ", ".join(form.format(value) for value, form in values if value is not None)
    return Finding(part, "fault", fault) if fault else Finding(part, "ok", shown or "nothing to measure")


def check_disk(config: GaugeConfig) -> Finding:
    try:
        folder = next(place for place in (config.data_dir, *config.data_dir.parents) if place.exists())
        with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
            file.write(b"marigraph")
            os.fsync(file.fileno())
        free = shutil.disk_usage(folder).free // 10**6
    except OSError as error:
        cure = "set data_dir to a folder that the gauge's user may write, on a disk with room"
        return Finding("disk", "fault", f"Cannot write in {config.data_dir} ({error.strerror}): {cure}.")
    if free < USUAL_DISK_MB:
        text = f"Only {free} MB is free, so old records will be dropped early: free some space."
        return Finding("disk", "fault" if free < LEAST_DISK_MB else "note", text)
    return Finding("disk", "ok", f"{free / 1000:.1f} GB free")


def check_uplink(config: GaugeConfig) -> Iterator[Finding]:
    """The broker, the host behind it, and the clock, which the host can set."""
    request = TimeRequest(station=config.station, token=secrets.token_hex(8))
    answered = threading.Event()

    def take(_: str, payload: bytes, __: bool) -> None:
        with suppress(ValueError):
            if TimeAnswer.decode(payload).token == request.token:
                answered.set()

    try:
        answers = [topics.topic(config.station, topics.TIME_ANSWER)]
        link = Connection(config.mqtt, subscriptions=answers, on_message=take)
    except MarigraphError as error:
        yield Finding("broker", "fault", str(error))
    else:
        untried, deadline = link.fault, time.monotonic() + PATIENCE
        with link:
            while link.fault == untried and time.monotonic() < deadline:
                time.sleep(0.02)
            fault = link.fault
            if link.publish(topics.topic(config.station, topics.TIME_REQUEST), request.encode()):
                answered.wait(HOST_PATIENCE)
        if fault == untried:
            fault = f"{config.mqtt.url} does not answer: check mqtt.url, the network, and whether it needs mqtts://."
        yield Finding("broker", "fault" if fault else "ok", fault or f"connected to {config.mqtt.url}")
        if answered.is_set():
            yield Finding("host", "ok", "it answers")
        elif not fault:
            cure = "check that marigraph serve runs with a set clock, and that the broker's ACL has this station"
            yield Finding("host", "note", f"No host answers: {cure}.")
    yield _clock(config, host_answers=answered.is_set())


def _clock(config: GaugeConfig, *, host_answers: bool) -> Finding:
    now = time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime())
    if clock_is_synchronised():
        return Finding("clock", "ok", f"{now}, set by NTP")
    if config.trust_clock:
        return Finding("clock", "note", f"NTP has not set it, and trust_clock takes {now} as true.")
    if host_answers:
        return Finding("clock", "ok", "NTP has not set it, so the host's time is used")
    cure = "run sudo timedatectl set-ntp true and allow UDP port 123, or start a host"
    return Finding("clock", "fault", f"The clock is not set, so records would have no time: {cure}.")
