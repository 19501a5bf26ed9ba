"""host.toml."""

from pathlib import Path
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from marigraph.web.settings import Web
from marigraph_core.config import ConfigPath, Section, load
from marigraph_core.protocol.messages import Name
from marigraph_core.protocol.mqtt import Broker

Metres = Annotated[float, Field(gt=-1e4, lt=1e4)]


def _is_a_web_address(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or "@" in url:
        raise ValueError("write it as http://host:port or https://host, with no password in it")
    return url


WebAddress = Annotated[str, AfterValidator(_is_a_web_address)]


class Threshold(Section):
    """A level that matters to someone, high or low."""

    above: Metres | None = None
    below: Metres | None = None
    hysteresis: Annotated[float, Field(ge=0, le=10)] = 0.05
    average_seconds: Annotated[int, Field(ge=5, le=3600)] = 180

    @model_validator(mode="after")
    def _has_one_side(self) -> Self:
        if (self.above is None) == (self.below is None):
            raise ValueError("give either above or below, in metres")
        return self

    @property
    def level(self) -> float:
        return self.above if self.above is not None else self.below or 0.0

    @property
    def sign(self) -> int:
        return 1 if self.above is not None else -1


class Station(Section):
    latitude: Annotated[float, Field(ge=-90, le=90)] | None = None  # for a station whose gauge has not said
    longitude: Annotated[float, Field(ge=-180, le=360)] | None = None
    retired: bool = False
    model: str | None = None
    constants: ConfigPath | None = None
    low_battery: Annotated[float, Field(ge=0)] = 11.8
    thresholds: Annotated[dict[Annotated[str, Field(max_length=100)], Threshold], Field(max_length=50)] = Field(
        default_factory=dict
    )


class Forecasting(Section):
    enabled: bool = True
    model: str = "default"
    open_meteo: bool = False
    open_meteo_url: WebAddress = "https://api.open-meteo.com/v1/forecast"


class Notifying(Section):
    urls_file: ConfigPath | None = None  # they hold passwords
    silent_after_minutes: Annotated[float, Field(gt=0)] = 5


class Influx(Section):
    url: WebAddress
    bucket: Annotated[str, Field(min_length=1)]
    org: Annotated[str, Field(min_length=1)] = "-"
    token_file: ConfigPath | None = None
    ca_file: ConfigPath | None = None


class EmbeddedBroker(Section):
    port: Annotated[int, Field(ge=1, le=65535)] = 1883


class Settings(Section):
    data_dir: ConfigPath
    name: Name | None = None
    standby_for: Name | None = None
    take_over_after_seconds: Annotated[float, Field(ge=10)] = 60
    only: Annotated[list[Name], Field(min_length=1)] | None = None
    trust_clock: bool = False
    mqtt: Broker | None = None
    broker: EmbeddedBroker = EmbeddedBroker()
    web: Web = Web()
    forecast: Forecasting = Forecasting()
    notify: Notifying = Notifying()
    influx: Influx | None = None
    stations: dict[Name, Station] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.mqtt and "broker" in self.model_fields_set:
            raise ValueError("[broker] is for the embedded broker, and [mqtt] for another: remove one of them")
        if self.standby_for and self.standby_for == self.name:
            raise ValueError("standby_for names the other host, so it must differ from name")
        return self

    @classmethod
    def load(cls, path: Path) -> Self:
        return load(path, cls)

    @property
    def mqtt_or_embedded(self) -> Broker:
        return self.mqtt or Broker(url=f"mqtt://127.0.0.1:{self.broker.port}")

    def station(self, name: str) -> Station:
        return self.stations.get(name, _UNLISTED)


_UNLISTED = Station()
