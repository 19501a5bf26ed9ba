"""All of a gauge's sensors, each on a thread of its own, so that none can delay another."""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from typing import Protocol, Self

from marigraph_core.protocol.mqtt import Broker
from marigraph_gauge.pins import PinSettings
from marigraph_gauge.sensors.board import BoardMonitor
from marigraph_gauge.sensors.readings import Reading
from marigraph_gauge.sensors.settings import PowerSettings, SonarSettings, WeatherSettings
from marigraph_gauge.sensors.sonar import Sonar
from marigraph_gauge.sensors.thermometer import Thermometer
from marigraph_gauge.sensors.vantage import Vantage

logger = logging.getLogger(__name__)

STOP_TIMEOUT_S = 2.0  # A thread may be held up by the network, or by a full queue.


class Sensor(Protocol):
    """A driver. It never raises a fault of its device: it reports it in a reading, and the next poll tries again."""

    @property
    def pause_s(self) -> float:
        """The time until the next poll."""

    def poll(self) -> Iterable[Reading]:
        """Return the readings that have come since the last poll."""

    def close(self) -> None:
        """Release the device."""


class SensorConfig(Protocol):
    """The parts of gauge.toml that the sensors read."""

    @property
    def station(self) -> str: ...
    @property
    def simulated_time(self) -> bool: ...
    @property
    def sonar(self) -> SonarSettings: ...
    @property
    def weather(self) -> WeatherSettings | None: ...
    @property
    def mqtt(self) -> Broker: ...
    @property
    def pins(self) -> PinSettings: ...
    @property
    def power(self) -> PowerSettings: ...


class Sensors:
    """A context manager that runs the sensors. `put` is called from their threads, and may block."""

    def __init__(self, config: SensorConfig, put: Callable[[Reading], None]) -> None:
        self._config = config
        self._put = put
        self._stop = threading.Event()
        self._threads: list[threading.Thread] = []

    @property
    def alive(self) -> bool:
        """Whether every thread is still running."""
        return all(thread.is_alive() for thread in self._threads)

    def __enter__(self) -> Self:
        with ExitStack() as opened:
            sensors = [opened.enter_context(closing(sensor)) for sensor in _open_sensors(self._config)]
            opened.pop_all()  # From here on, each thread closes its own sensor.
        for sensor in sensors:
            thread = threading.Thread(target=self._run, args=[sensor], name=type(sensor).__name__, daemon=True)
            thread.start()
            self._threads.append(thread)
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        deadline = time.monotonic() + STOP_TIMEOUT_S
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))

    def _run(self, sensor: Sensor) -> None:
        try:
            with closing(sensor):
                while True:
                    for reading in sensor.poll():
                        if self._stop.is_set():
                            return
                        self._put(reading)
                    if self._stop.wait(sensor.pause_s):
                        return
        except Exception:
            logger.exception("The %s thread has failed.", type(sensor).__name__)


# The less usual drivers are imported only when they are used, to save the Pi's memory.


def _open_sensors(config: SensorConfig) -> Iterable[Sensor]:
    if config.simulated_time:
        from marigraph_gauge.sensors.simulated_time import SimulatedTimeSensors

        yield SimulatedTimeSensors(config.sonar, has_weather=config.weather is not None)
    else:
        yield Sonar(config.sonar, config.pins)
        if config.weather:
            yield _open_weather_station(config.weather, config)
        if config.sonar.has_thermometer:
            yield Thermometer(config.sonar.thermometer)
    yield BoardMonitor(config.power)


def _open_weather_station(settings: WeatherSettings, config: SensorConfig) -> Sensor:
    if settings.source == "weatherlink-live":
        from marigraph_gauge.sensors.weatherlink_live import WeatherLinkLive

        return WeatherLinkLive(settings)
    if settings.source == "weewx":
        from marigraph_gauge.sensors.weewx import Weewx

        return Weewx(settings, config.mqtt, config.station)
    return Vantage(settings)
