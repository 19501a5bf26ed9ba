"""The tables of gauge.toml that describe what is wired to the Pi."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from marigraph_core.config import ConfigPath, Section
from marigraph_core.protocol.entries import CompensationMode
from marigraph_core.protocol.mqtt import Broker

WeatherSource = Literal["vantage", "weatherlink-ip", "weatherlink-live", "weewx"]
Transmitter = Annotated[int, Field(ge=1, le=8)]
Channel = Annotated[int, Field(ge=1, le=8)]
Address = Annotated[int, Field(ge=0x68, le=0x6F)]

# The keys of [weather] that each source reads. The first of them must have a value.
SOURCE_KEYS = {
    "vantage": ("port", "baud"),
    "weatherlink-ip": ("host",),
    "weatherlink-live": ("host", "transmitter", "wind_transmitter"),
    "weewx": ("topic", "mqtt"),
}


class SonarSettings(Section):
    """The [sonar] table."""

    port: ConfigPath = Path("/dev/serial0")
    compensation: CompensationMode = "stock"
    assumed_temperature: Annotated[float, Field(ge=-40, le=65)] | None = None
    thermometer: ConfigPath | None = None  # a DS18B20's folder; `housing` finds a lone one by itself
    shaded: bool = False  # The sun never reaches the thermometer that the sonar itself uses.

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.compensation == "fixed" and self.assumed_temperature is None:
            raise ValueError('compensation = "fixed" needs assumed_temperature, in °C; add it')
        if self.compensation != "fixed" and self.assumed_temperature is not None:
            raise ValueError('assumed_temperature is only for compensation = "fixed"; remove it, or set that')
        return self

    @property
    def has_thermometer(self) -> bool:
        """Whether a thermometer on the housing is to be read."""
        return self.compensation == "housing" or self.thermometer is not None


class WeatherSettings(Section):
    """The [weather] table."""

    source: WeatherSource = "vantage"
    port: ConfigPath | None = None
    baud: Literal[1200, 2400, 4800, 9600, 14400, 19200] = 19200
    host: str | None = None
    transmitter: Transmitter | None = None  # of temperature and humidity; otherwise the lowest that has them
    wind_transmitter: Transmitter | None = None
    topic: Annotated[str, Field(pattern=r"^[^#+\x00]{1,200}$")] = "weather/loop"
    mqtt: Broker | None = None  # weewx's broker, if it is not the gauge's

    @field_validator("host")
    @classmethod
    def _is_a_host(cls, host: str) -> str:
        found = re.fullmatch(r"(?:[\w-]{1,63}(?:\.[\w-]{1,63})*|\[[0-9A-Fa-f:]+\])(?::(\d{1,5}))?", host, re.ASCII)
        if not found or not 0 < int(found[1] or 1) < 65536:
            raise ValueError('write a name or address with an optional port, such as "192.168.1.20"')
        return host

    @model_validator(mode="after")
    def _suits_the_source(self) -> Self:
        keys = SOURCE_KEYS[self.source]
        if unused := sorted(self.model_fields_set - {"source", *keys}):
            raise ValueError(f'{unused[0]} is not for source = "{self.source}", which takes {", ".join(keys)}')
        if getattr(self, keys[0]) is None:
            raise ValueError(f'source = "{self.source}" needs {keys[0]}; add it')
        return self


class PowerSettings(Section):
    """The [power] table. Channels 1 to 4 are on the first of the IDSL's MCP3424 converters, 5 to 8 on the second."""

    battery_channel: Channel | None = None
    panel_channel: Channel | None = None
    battery_multiplier: Annotated[float, Field(gt=0, le=100)] = 5.5
    panel_multiplier: Annotated[float, Field(gt=0, le=100)] = 5.5
    bus: ConfigPath = Path("/dev/i2c-1")
    addresses: tuple[Address, Address] = (0x6A, 0x69)
