"""Weather from weewx's MQTT extension, for a console whose one port weewx already holds."""

import json
import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NamedTuple

from marigraph_core.errors import MarigraphError
from marigraph_core.protocol import topics
from marigraph_core.protocol.mqtt import Broker, Connection
from marigraph_core.system import clock_is_synchronised
from marigraph_gauge.sensors.readings import Weather
from marigraph_gauge.sensors.settings import WeatherSettings
from marigraph_gauge.sensors.weather import HPA_PER_INCH_OF_MERCURY, METRES_PER_SECOND_PER_MPH, celsius, plausible

LONGEST_PAYLOAD_BYTES = 100_000
MOST_WAITING_PAYLOADS = 20
POLL_PERIOD_S = 2.0
SILENT_AFTER_S = 660.0  # By default weewx publishes only its archive, every five minutes.
OLDEST_S = 1800.0  # After an outage weewx publishes the hours that it missed.
STATION_TOPIC = "weewx"  # The shipped ACL lets a station's login use this topic under its own name, and no other.

# The values of weewx's usUnits.
US = 1
METRIC = 16
METRIC_WX = 17


class WeewxUnits(NamedTuple):
    """The units in which weewx may send one kind of quantity."""

    converters: dict[str, Callable[[float], float]]  # to our unit, by the suffix of the field's name
    by_system: dict[float | None, str]  # the unit of a field with no suffix, by usUnits


TEMPERATURE = WeewxUnits(
    {"C": float, "F": celsius, "K": lambda kelvin: kelvin - 273.15},
    {US: "F", METRIC: "C", METRIC_WX: "C"},
)
PRESSURE = WeewxUnits(
    {
        "mbar": float,
        "hPa": float,
        "kPa": lambda value: value * 10,
        "inHg": lambda value: value * HPA_PER_INCH_OF_MERCURY,
        "mmHg": lambda value: value * HPA_PER_INCH_OF_MERCURY / 25.4,
    },
    {US: "inHg", METRIC: "mbar", METRIC_WX: "mbar"},
)
SPEED = WeewxUnits(
    {
        "mps": float,
        "kph": lambda value: value / 3.6,
        "mph": lambda value: value * METRES_PER_SECOND_PER_MPH,
        "knot": lambda value: value * 1852 / 3600,
    },
    {US: "mph", METRIC: "kph", METRIC_WX: "mps"},
)


class PayloadParser:
    """Reads the JSON object that weewx publishes on its aggregate topic."""

    def __init__(self) -> None:
        self._has_station_pressure = False

    def parse(self, payload: bytes, now: float | None = None) -> Weather:
        """Return the weather in one message. `now` is the Unix time, if it can be trusted."""
        try:
            values = json.loads(payload[:LONGEST_PAYLOAD_BYTES])
        except (ValueError, RecursionError):
            values = None
        if not isinstance(values, dict):
            return Weather(fault="weewx's message is not a JSON object: set weather.topic to its aggregate topic.")
        sent_at = _number(values.get("dateTime"))
        if now and sent_at and now - sent_at > OLDEST_S:
            return Weather(fault="weewx is sending old weather: if this lasts, set its clock.")
        # The barometer is reduced to sea level, so going back and forth would make the pressure jump.
        pressure = _converted(values, "pressure", PRESSURE)
        self._has_station_pressure |= pressure is not None
        return plausible(
            air_temperature=_converted(values, "outTemp", TEMPERATURE),
            humidity=_number(values.get("outHumidity")),
            pressure=pressure if self._has_station_pressure else _converted(values, "barometer", PRESSURE),
            wind_speed=_converted(values, "windSpeed", SPEED),
            wind_gust=_converted(values, "windGust", SPEED),
            wind_direction=_number(values.get("windDir")),
            solar_radiation=_number(values.get("radiation_Wpm2", values.get("radiation"))),
        )


def _converted(values: dict[str, Any], name: str, units: WeewxUnits) -> float | None:
    """Return a field in our unit. A suffix on its name overrules the message's system of units."""
    for suffix, convert in units.converters.items():
        value = _number(values.get(f"{name}_{suffix}"))
        if value is not None:
            return convert(value)
    value = _number(values.get(name))
    unit = units.by_system.get(_number(values.get("usUnits")))
    return units.converters[unit](value) if unit and value is not None else None


def _number(value: Any) -> float | None:
    try:
        return float(value)  # weewx sends numbers as strings.
    except (TypeError, ValueError, OverflowError):
        return None


def explain_silence(settings: WeatherSettings, station: str) -> str:
    """Return the fault for when nothing comes. A broker that denies a topic delivers nothing, and does not say so."""
    cure = "check that weewx runs with binding = loop, and that the broker's ACL lets this login read weather.topic"
    if not settings.mqtt:
        own_topic = topics.topic(station, STATION_TOPIC)
        cure += f" (with Marigraph's ACL, weewx must log in as the station and publish to {own_topic})"
    return f"Nothing comes from weewx on {settings.topic}: {cure}."


class Weewx:
    """A `threads.Sensor` that listens to weewx.

    Args:
        settings: The [weather] table.
        gauge_broker: The gauge's own broker, which is used unless `settings` names another.
        station: The gauge's name. On its own broker, the gauge also listens under that name.
    """

    pause_s = POLL_PERIOD_S

    def __init__(self, settings: WeatherSettings, gauge_broker: Broker, station: str) -> None:
        self._parser = PayloadParser()
        self._payloads: deque[bytes] = deque(maxlen=MOST_WAITING_PAYLOADS)
        self._heard_at = time.monotonic()
        self._silence_fault = explain_silence(settings, station)
        subscriptions = {settings.topic} if settings.mqtt else {settings.topic, topics.topic(station, STATION_TOPIC)}
        self._stack = ExitStack()
        self._connection = self._stack.enter_context(
            Connection(settings.mqtt or gauge_broker, subscriptions=sorted(subscriptions), on_message=self._receive)
        )

    def poll(self) -> list[Weather]:
        """Return the weather that has come. Raise MarigraphError if the connection's thread has died."""
        if not self._connection.alive:
            raise MarigraphError("The connection to weewx's broker has died.")
        if self._payloads:
            self._heard_at = time.monotonic()
            now = time.time() if clock_is_synchronised() else None
            return [self._parser.parse(self._payloads.popleft(), now) for _ in range(len(self._payloads))]
        silent_s = time.monotonic() - self._heard_at
        if self._connection.fault and silent_s > POLL_PERIOD_S:
            return [Weather(fault=self._connection.fault)]
        if silent_s > SILENT_AFTER_S:
            return [Weather(fault=self._silence_fault)]
        return []

    def close(self) -> None:
        """Disconnect."""
        self._stack.close()

    def _receive(self, _: str, payload: bytes, retained: bool) -> None:
        if not retained:  # A retained message could be of any age.
            self._payloads.append(payload[:LONGEST_PAYLOAD_BYTES])
