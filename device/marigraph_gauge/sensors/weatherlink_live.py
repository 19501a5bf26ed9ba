"""A WeatherLink Live, asked over its local HTTP interface."""

import http.client
import socket
import threading
from contextlib import closing, suppress

from pydantic import BaseModel

from marigraph_gauge.sensors.readings import Weather
from marigraph_gauge.sensors.settings import WeatherSettings
from marigraph_gauge.sensors.weather import from_davis_units

PERIOD = 10.0  # Davis allows no more
TIMEOUT = 8.0
MAX_BYTES = 100_000
OUTDOORS, BAROMETER = 1, 3  # data_structure_type
LOST = 2  # rx_state; the values are then the last that it heard


class _Condition(BaseModel):
    data_structure_type: int
    txid: int = 0
    rx_state: int | None = None
    temp: float | None = None
    hum: float | None = None
    wind_speed_last: float | None = None
    wind_dir_last: float | None = None
    wind_speed_hi_last_10_min: float | None = None
    bar_absolute: float | None = None


class _Data(BaseModel):
    conditions: list[_Condition]


class _Reply(BaseModel):
    data: _Data


def parse(reply: bytes, transmitter: int | None = None, wind_transmitter: int | None = None) -> Weather:
    """Raises ValueError for anything but current conditions."""
    conditions = sorted(_Reply.model_validate_json(reply).data.conditions, key=lambda found: found.txid)
    nothing = _Condition(data_structure_type=0)

    def choose(kind: int, field: str, txid: int | None = None) -> _Condition:
        for found in conditions:
            if found.data_structure_type == kind and txid in (None, found.txid) and getattr(found, field) is not None:
                # No other takes the place of a lost one: the next thermometer may be in a shed.
                return nothing if found.rx_state == LOST else found
        return nothing

    air, wind = choose(OUTDOORS, "temp", transmitter), choose(OUTDOORS, "wind_speed_last", wind_transmitter)
    return from_davis_units(
        fahrenheit=air.temp,
        humidity=air.hum,
        inches=choose(BAROMETER, "bar_absolute").bar_absolute,
        mph=wind.wind_speed_last,
        gust_mph=wind.wind_speed_hi_last_10_min,
        direction=wind.wind_dir_last or None,  # north is 360, and 0 is calm
    )


class WeatherLinkLive:
    pause = PERIOD

    def __init__(self, settings: WeatherSettings, timeout: float = TIMEOUT) -> None:
        self._settings, self._timeout = settings, timeout

    def poll(self) -> list[Weather]:
        settings = self._settings
        try:
            return [parse(self._fetch(), settings.transmitter, settings.wind_transmitter)]
        except (OSError, http.client.HTTPException):
            problem = "does not answer: check weather.host, or switch the WeatherLink Live off and on"
        except ValueError:
            problem = "did not send current conditions: check that weather.host is a WeatherLink Live"
        return [Weather(fault=f"{settings.host} {problem}.")]

    def close(self) -> None:
        pass

    def _fetch(self) -> bytes:
        with closing(http.client.HTTPConnection(str(self._settings.host), timeout=self._timeout)) as connection:
            connection.request("GET", "/v1/current_conditions")
            # The socket's timeout is for each read, so a reply that trickles would never meet it.
            limit = threading.Timer(self._timeout, _hang_up, [connection.sock])
            limit.start()
            try:
                with connection.getresponse() as response:
                    return response.read(MAX_BYTES)
            finally:
                limit.cancel()


def _hang_up(channel: socket.socket) -> None:
    with suppress(OSError):
        channel.shutdown(socket.SHUT_RDWR)
