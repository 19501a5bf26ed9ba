"""All of a gauge's sensors, each on a thread of its own, so that none can delay another."""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from typing import Protocol, Self

from marigraph_core.errors import InputError
from marigraph_core.protocol.mqtt import Broker
from marigraph_gauge.config import GaugeConfig
from marigraph_gauge.sensors.board import BoardMonitor
from marigraph_gauge.sensors.readings import Reading
from marigraph_gauge.sensors.settings import WeatherSettings
from marigraph_gauge.sensors.sonar import Sonar
from marigraph_gauge.sensors.thermometer import Thermometer
from marigraph_gauge.sensors.vantage import Vantage

log = logging.getLogger(__name__)


class Sensor(Protocol):
    """A fault of the device is never raised: it is told in a reading, and the next poll tries again."""

    @property
    def pause(self) -> float:
        """Seconds until the next poll."""

    def poll(self) -> Iterable[Reading]: ...

    def close(self) -> None: ...


class Sensors:
    """A context manager. `put` is called from the sensors' threads, and may block."""

    def __init__(self, config: GaugeConfig, put: Callable[[Reading], None]) -> None:
        self._config, self._put = config, put
        self._stop = threading.Event()
        self._threads: list[threading.Thread] = []

    @property
    def alive(self) -> bool:
        return all(thread.is_alive() for thread in self._threads)

    def __enter__(self) -> Self:
        with ExitStack() as opened:
            sensors = [opened.enter_context(closing(sensor)) for sensor in _sensors(self._config)]
            opened.pop_all()  # from here on, each thread closes its own
        for sensor in sensors:
            self._threads.append(threading.Thread(None, self._run, type(sensor).__name__, [sensor], daemon=True))
            self._threads[-1].start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        deadline = time.monotonic() + 2  # one may be held up by the network, or in `put`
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
                    if self._stop.wait(sensor.pause):
                        return
        except Exception:
            log.exception("The %s thread has failed.", type(sensor).__name__)


def _sensors(config: GaugeConfig) -> Iterable[Sensor]:
    if config.simulated_time:
        from marigraph_gauge.sensors.simulated import SimulatedStation

        yield SimulatedStation(config.sonar, weather=config.weather is not None)
    else:
        yield Sonar(config.sonar, config.pins)
        if config.weather:
            yield _weather_station(config.weather, config.mqtt)
        if config.sonar.has_thermometer:
            yield Thermometer(config.sonar.thermometer)
    yield BoardMonitor(config.power)


def _weather_station(settings: WeatherSettings, own_broker: Broker | None) -> Sensor:
    if settings.source == "weatherlink-live":
        from marigraph_gauge.sensors.weatherlink_live import WeatherLinkLive

        return WeatherLinkLive(settings)
    if settings.source == "weewx":
        from marigraph_gauge.sensors.weewx import Weewx

        if not (broker := settings.mqtt or own_broker):
            raise InputError('weather.source = "weewx" needs a broker: add a [weather.mqtt] table with its url.')
        return Weewx(broker, settings.topic)
    return Vantage(settings)
