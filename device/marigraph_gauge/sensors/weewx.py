"""Weather from weewx's MQTT extension, for a console whose one port weewx already holds."""

import json
import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from marigraph_core.errors import MarigraphError
from marigraph_core.protocol.mqtt import Broker, Connection
from marigraph_core.system import clock_is_synchronised
from marigraph_gauge.sensors.readings import Weather
from marigraph_gauge.sensors.weather import INCH_OF_MERCURY, MPH, celsius, plausible

MAX_BYTES = 100_000
SILENT_AFTER = 660.0  # by default weewx publishes only its archive, every five minutes
OLDEST = 1800.0  # after an outage it publishes the hours that it missed

# For each quantity: the suffixes that weewx may add, then the unit that no suffix means under each usUnits.
Units = tuple[dict[str, Callable[[float], float]], dict[float | None, str]]
TEMPERATURE: Units = ({"C": float, "F": celsius, "K": lambda kelvin: kelvin - 273.15}, {1: "F", 16: "C", 17: "C"})
PRESSURE: Units = (
    {
        "mbar": float,
        "hPa": float,
        "kPa": lambda value: value * 10,
        "inHg": lambda value: value * INCH_OF_MERCURY,
        "mmHg": lambda value: value * INCH_OF_MERCURY / 25.4,
    },
    {1: "inHg", 16: "mbar", 17: "mbar"},
)
SPEED: Units = (
    {
        "mps": float,
        "kph": lambda value: value / 3.6,
        "mph": lambda value: value * MPH,
        "knot": lambda value: value * 1852 / 3600,
    },
    {1: "mph", 16: "kph", 17: "mps"},
)


class PayloadParser:
    def __init__(self) -> None:
        self._has_station_pressure = False

    def parse(self, payload: bytes, now: float | None = None) -> Weather:
        """`now` is the Unix time, if it can be trusted."""
        try:
            values = json.loads(payload[:MAX_BYTES])
        except (ValueError, RecursionError):
            values = None
        if not isinstance(values, dict):
            return Weather(fault="weewx's message is not a JSON object: set weather.topic to its aggregate topic.")
        stamp = _number(values.get("dateTime"))
        if now and stamp and now - stamp > OLDEST:
            return Weather(fault="weewx is sending old weather: if this lasts, set its clock.")
        # The barometer is reduced to sea level, so going back and forth would make the pressure jump.
        pressure = _measure(values, "pressure", PRESSURE)
        self._has_station_pressure |= pressure is not None
        return plausible(
            air_temperature=_measure(values, "outTemp", TEMPERATURE),
            humidity=_number(values.get("outHumidity")),
            pressure=pressure if self._has_station_pressure else _measure(values, "barometer", PRESSURE),
            wind_speed=_measure(values, "windSpeed", SPEED),
            wind_gust=_measure(values, "windGust", SPEED),
            wind_direction=_number(values.get("windDir")),
        )


def _measure(values: dict[str, Any], name: str, units: Units) -> float | None:
    converters, systems = units
    for suffix, convert in converters.items():
        if (value := _number(values.get(f"{name}_{suffix}"))) is not None:
            return convert(value)
    value, unit = _number(values.get(name)), systems.get(_number(values.get("usUnits")))
    return converters[unit](value) if unit and value is not None else None


def _number(value: Any) -> float | None:
    try:
        return float(value)  # weewx sends numbers as strings
    except (TypeError, ValueError, OverflowError):
        return None


class Weewx:
    pause = 2.0

    def __init__(self, broker: Broker, topic: str) -> None:
        self._topic, self._parser = topic, PayloadParser()
        self._inbox: deque[bytes] = deque(maxlen=20)
        self._heard = time.monotonic()
        self._stack = ExitStack()
        self._connection = self._stack.enter_context(Connection(broker, subscriptions=[topic], on_message=self._take))

    def poll(self) -> list[Weather]:
        if not self._connection.alive:
            raise MarigraphError("The connection to weewx's broker has died.")
        if self._inbox:
            self._heard = time.monotonic()
            now = time.time() if clock_is_synchronised() else None
            return [self._parser.parse(self._inbox.popleft(), now) for _ in range(len(self._inbox))]
        silence = time.monotonic() - self._heard
        if self._connection.fault and silence > self.pause:
            return [Weather(fault=self._connection.fault)]
        if silence > SILENT_AFTER:
            return [Weather(fault=f"Nothing comes on {self._topic}: check weather.topic, and that weewx is running.")]
        return []

    def close(self) -> None:
        self._stack.close()

    def _take(self, _: str, payload: bytes, retained: bool) -> None:
        if not retained:  # that could be of any age
            self._inbox.append(payload[:MAX_BYTES])
