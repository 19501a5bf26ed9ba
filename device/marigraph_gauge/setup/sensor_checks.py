"""Reading the sensors as the daemon would, and judging what they send."""

import queue
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from statistics import median, pstdev

from marigraph_core.errors import MarigraphError
from marigraph_core.units import MILLIMETRES_PER_METRE
from marigraph_gauge.config import GaugeConfig
from marigraph_gauge.control.findings import CheckResult, describe_values, judge_compensation
from marigraph_gauge.pins import Pins
from marigraph_gauge.sensors.maxbotix import NEAREST_MM, NO_ECHO_MM
from marigraph_gauge.sensors.readings import Board, Housing, Ranging, Reading, Weather
from marigraph_gauge.sensors.sonar import SILENT, SILENT_AFTER_S
from marigraph_gauge.sensors.threads import Sensors
from marigraph_gauge.sensors.weewx import explain_silence

MIN_LISTENING_S = SILENT_AFTER_S + 1
MAX_LISTENING_S = 20.0  # A weather station may need this long.
MAX_QUEUED_READINGS = 1000
MAX_JUDGED_RANGES = 1000
FULL_QUEUE_TIMEOUT_S = 0.5
WATER_BAND_MM = 500  # Echoes this close to the median are taken to come from the water.
MIN_WATER_SHARE = 0.8
AIM_PERIOD_S = 1.0
RANGES_PER_LINE = 6
RANGES_WIDTH = 32


def check_sensors(config: GaugeConfig) -> Iterator[CheckResult]:
    """Listen to the sensors for up to 20 s, and judge each."""
    awaited: set[type] = {Ranging, Board}
    if config.weather:
        awaited.add(Weather)
    if config.sonar.has_thermometer:
        awaited.add(Housing)
    ranges: deque[int] = deque(maxlen=MAX_JUDGED_RANGES)
    latest: dict[type, Reading] = {}
    deadline = time.monotonic() + MAX_LISTENING_S
    first_ranging_at = None
    with _listening(config) as (readings, pins):
        for reading in readings:
            latest[type(reading)] = reading
            if not isinstance(reading, Ranging):
                continue
            if first_ranging_at is None:
                first_ranging_at = reading.moment.monotonic
            ranges.extend(range_mm for _, range_mm in reading.readings)
            heard_enough = reading.moment.monotonic - first_ranging_at >= MIN_LISTENING_S
            if (heard_enough and awaited <= latest.keys()) or time.monotonic() > deadline:
                break

    sonar_fault = latest[Ranging].fault
    yield CheckResult("sonar", "fault", sonar_fault) if sonar_fault else judge_ranges(ranges, config.sensor_height)
    weather = latest.get(Weather)
    yield _judge_weather(config, weather)
    housing = latest.get(Housing)
    if isinstance(housing, Housing):
        yield _finding("housing", housing.fault, (housing.temperature, "{:.1f} °C"))
    measures_sun = isinstance(weather, Weather) and weather.solar_radiation is not None
    yield from judge_compensation(config, measures_sun)
    board = latest.get(Board)
    if isinstance(board, Board) and (pins.fault or board != Board()):  # Only a Pi has a board to read.
        yield _finding(
            "board",
            board.fault or pins.fault,
            (board.cpu_temperature, "CPU {:.0f} °C"),
            (board.battery_volts, "battery {:.1f} V"),
            (board.panel_volts, "panel {:.1f} V"),
        )


def aiming_lines(config: GaugeConfig) -> Iterator[str]:
    """Yield a line each second, without end, with the newest ranges and a verdict on them."""
    ranges: list[int] = []
    shown_at = None
    with _listening(config.model_copy(update={"weather": None})) as (readings, _):
        for reading in readings:
            if not isinstance(reading, Ranging):
                continue
            now = reading.moment.monotonic
            if shown_at is None:
                shown_at = now
            ranges += [range_mm for _, range_mm in reading.readings]
            if now - shown_at >= AIM_PERIOD_S and (ranges or reading.fault):
                verdict = reading.fault or judge_ranges(ranges, config.sensor_height).text
                numbers = " ".join(f"{range_mm:4}" for range_mm in ranges[-RANGES_PER_LINE:])
                yield numbers.ljust(RANGES_WIDTH) + verdict
                ranges = []
                shown_at = now


def judge_ranges(ranges: Sequence[int], sensor_height: float) -> CheckResult:
    """Judge the sonar's mounting from a few seconds of ranges in millimetres. `sensor_height` is in metres."""
    if not ranges:
        return CheckResult("sonar", "fault", SILENT)
    if ranges.count(NEAREST_MM) > len(ranges) / 2:
        cure = "take off its cap, and clear the horn"
        return CheckResult("sonar", "fault", f"Something is within 0.5 m of the sonar: {cure}.")
    echoes = [range_mm for range_mm in ranges if NEAREST_MM < range_mm < NO_ECHO_MM]
    if len(echoes) < len(ranges) / 2:
        cure = "point the sonar straight down, from less than 10 m above the water"
        return CheckResult("sonar", "fault", f"Only {len(echoes) / len(ranges):.0%} of pings bring an echo: {cure}.")
    median_mm = median(echoes)
    water = [range_mm for range_mm in echoes if abs(range_mm - median_mm) <= WATER_BAND_MM]
    if len(water) < MIN_WATER_SHARE * len(echoes):
        cure = "unless the waves are that high, move the sonar away from the wall, ladder or pile in its beam"
        return CheckResult("sonar", "fault", f"Echoes come from {min(echoes)} to {max(echoes)} mm: {cure}.")
    level = sensor_height - median_mm / MILLIMETRES_PER_METRE
    text = f"{median_mm:.0f} mm ± {pstdev(water):.0f}, level {level:z.2f} m, {len(water) / len(ranges):.0%} good echoes"
    return CheckResult("sonar", "ok", text)


@contextmanager
def _listening(config: GaugeConfig) -> Iterator[tuple[Iterator[Reading], Pins]]:
    """Yield the sensors' readings. Meanwhile an IDSL's watchdog is fed, or it would reset the Pi during the check."""
    inbox: queue.Queue[Reading] = queue.Queue(MAX_QUEUED_READINGS)

    def put(reading: Reading) -> None:
        with suppress(queue.Full):
            inbox.put(reading, timeout=FULL_QUEUE_TIMEOUT_S)

    def readings() -> Iterator[Reading]:
        while True:
            pins.update(time.monotonic(), alert_raised=False, online=True)
            try:
                yield inbox.get(timeout=MAX_LISTENING_S)
            except queue.Empty:
                raise MarigraphError("No readings come: if simulated_time is set, start the simulator.") from None

    with Pins(config.pins) as pins, Sensors(config, put):
        yield readings(), pins


def _judge_weather(config: GaugeConfig, weather: Reading | None) -> CheckResult:
    if not config.weather:
        return CheckResult("weather", "note", "None is configured, so the speed of sound is not corrected.")
    if isinstance(weather, Weather):
        return _finding(
            "weather",
            weather.fault,
            (weather.air_temperature, "{:.1f} °C"),
            (weather.humidity, "{:.0f}%"),
            (weather.pressure, "{:.1f} hPa"),
            (weather.wind_speed, "wind {:.1f} m/s"),
            (weather.solar_radiation, "sun {:.0f} W/m²"),
        )
    if config.weather.source == "weewx":
        return CheckResult("weather", "note", explain_silence(config.weather, config.station))
    return CheckResult("weather", "fault", "The station sends no weather: check that it is a Vantage, and restart it.")


def _finding(part: str, fault: str | None, *values: tuple[float | None, str]) -> CheckResult:
    if fault:
        return CheckResult(part, "fault", fault)
    return CheckResult(part, "ok", describe_values(*values) or "nothing to measure")
