"""A WeatherLink Live, asked over its local HTTP interface."""

import http.client
import socket
import threading
from contextlib import closing, suppress

from pydantic import BaseModel

from marigraph_gauge.sensors.readings import Weather
from marigraph_gauge.sensors.settings import WeatherSettings
from marigraph_gauge.sensors.weather import from_davis_units

POLL_PERIOD_S = 10.0  # Davis allows no faster polling.
TIMEOUT_S = 8.0
LONGEST_REPLY_BYTES = 100_000
# Values of data_structure_type.
OUTDOORS = 1
BAROMETER = 3
SIGNAL_LOST = 2  # With this rx_state, a transmitter's values are the last that were heard.


class _Condition(BaseModel):
    data_structure_type: int
    txid: int = 0
    rx_state: int | None = None
    temp: float | None = None
    hum: float | None = None
    wind_speed_last: float | None = None
    wind_dir_last: float | None = None
    wind_speed_hi_last_10_min: float | None = None
    solar_rad: float | None = None
    bar_absolute: float | None = None


class _Data(BaseModel):
    conditions: list[_Condition]


class _Reply(BaseModel):
    data: _Data


def parse(reply: bytes, transmitter: int | None = None, wind_transmitter: int | None = None) -> Weather:
    """Read a reply to /v1/current_conditions.

    Args:
        reply: Its JSON.
        transmitter: The id of the transmitter of temperature and humidity. None takes the lowest that has them.
        wind_transmitter: The same for the wind.

    Raises:
        ValueError: If the reply is anything but current conditions.
    """
    conditions = sorted(_Reply.model_validate_json(reply).data.conditions, key=lambda found: found.txid)
    nothing = _Condition(data_structure_type=0)

    def choose(kind: int, field: str, txid: int | None = None) -> _Condition:
        for found in conditions:
            if found.data_structure_type == kind and txid in (None, found.txid) and getattr(found, field) is not None:
                # No other transmitter takes the place of a lost one: the next thermometer may be in a shed.
                return nothing if found.rx_state == SIGNAL_LOST else found
        return nothing

    air = choose(OUTDOORS, "temp", transmitter)
    wind = choose(OUTDOORS, "wind_speed_last", wind_transmitter)
    return from_davis_units(
        fahrenheit=air.temp,
        humidity=air.hum,
        pressure_inches=choose(BAROMETER, "bar_absolute").bar_absolute,
        wind_mph=wind.wind_speed_last,
        gust_mph=wind.wind_speed_hi_last_10_min,
        direction=wind.wind_dir_last or None,  # North is 360, and 0 is calm.
        solar_radiation=choose(OUTDOORS, "solar_rad").solar_rad,
    )


class WeatherLinkLive:
    """A `threads.Sensor` for the WeatherLink Live at `settings.host`."""

    pause_s = POLL_PERIOD_S

    def __init__(self, settings: WeatherSettings, timeout_s: float = TIMEOUT_S) -> None:
        self._settings = settings
        self._timeout_s = timeout_s

    def poll(self) -> list[Weather]:
        """Ask for the current conditions."""
        settings = self._settings
        try:
            return [parse(self._fetch(), settings.transmitter, settings.wind_transmitter)]
        except (OSError, http.client.HTTPException):
            problem = "does not answer: check weather.host, or switch the WeatherLink Live off and on"
        except ValueError:
            problem = "did not send current conditions: check that weather.host is a WeatherLink Live"
        return [Weather(fault=f"{settings.host} {problem}.")]

    def close(self) -> None:
        """Do nothing: each poll has its own connection."""

    def _fetch(self) -> bytes:
        with closing(http.client.HTTPConnection(str(self._settings.host), timeout=self._timeout_s)) as connection:
            connection.request("GET", "/v1/current_conditions")
            # The socket's timeout is for each read, so a reply that trickles would never meet it.
            deadline = threading.Timer(self._timeout_s, _hang_up, [connection.sock])
            deadline.start()
            try:
                with connection.getresponse() as response:
                    return response.read(LONGEST_REPLY_BYTES)
            finally:
                deadline.cancel()


def _hang_up(channel: socket.socket) -> None:
    with suppress(OSError):
        channel.shutdown(socket.SHUT_RDWR)
