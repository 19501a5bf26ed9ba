"""host.toml. To add a table, write its class in a module of this package and give `Settings` a field for it."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, model_validator

from marigraph.delivery.details import UNKNOWN_CENTRE, UNREGISTERED_NETWORK, DeliveryDetails
from marigraph.service.settings.alarms import CapSettings, EarthquakeSettings, NotifySettings
from marigraph.service.settings.delivery import BufrSettings, MiniseedSettings
from marigraph.service.settings.forecast import ForecastSettings
from marigraph.service.settings.influx import InfluxSettings
from marigraph.service.settings.stations import StationSettings
from marigraph.service.settings.web import WebSettings
from marigraph_core.config import ConfigPath, Section, load
from marigraph_core.protocol.messages import Name
from marigraph_core.protocol.mqtt import Broker

DEFAULT_STATION = StationSettings()


class EmbeddedBrokerSettings(Section):
    """The [broker] table."""

    port: Annotated[int, Field(ge=1, le=65535)] = 1883


class Settings(Section):
    """The whole of host.toml."""

    data_dir: ConfigPath
    name: Name | None = None
    standby_for: Name | None = None
    take_over_after_seconds: Annotated[float, Field(ge=10)] = 60
    only: Annotated[list[Name], Field(min_length=1)] | None = None
    trust_clock: bool = False
    daily_review: bool = True
    mqtt: Broker | None = None
    broker: EmbeddedBrokerSettings = EmbeddedBrokerSettings()
    web: WebSettings = WebSettings()
    forecast: ForecastSettings = ForecastSettings()
    notify: NotifySettings = NotifySettings()
    earthquakes: EarthquakeSettings | None = None
    cap: CapSettings = CapSettings()
    influx: InfluxSettings | None = None
    miniseed: MiniseedSettings | None = None
    bufr: BufrSettings | None = None
    stations: dict[Name, StationSettings] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.mqtt and "broker" in self.model_fields_set:
            raise ValueError("[broker] is for the embedded broker, and [mqtt] for another: remove one of them")
        if self.standby_for and self.standby_for == self.name:
            raise ValueError("standby_for names the other host, so it must differ from name")
        return self

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read host.toml.

        Raises:
            InputError: A setting is unknown, missing or impossible.
        """
        return load(path, cls)

    @property
    def first_host_of_pair(self) -> str | None:
        """The name under which a host and its standby share decisions. A host with no name can have no standby."""
        return self.standby_for or self.name

    @property
    def mqtt_or_embedded(self) -> Broker:
        """The broker to connect to."""
        return self.mqtt or Broker(url=f"mqtt://127.0.0.1:{self.broker.port}")

    @property
    def host_label(self) -> str:
        """How a notification names this host, at the start of a sentence."""
        return f"The host {self.name}" if self.name else "The host"

    def station(self, name: str) -> StationSettings:
        """Return a station's table, or the defaults if it has none."""
        return self.stations.get(name, DEFAULT_STATION)

    def delivery_details(self, name: str) -> DeliveryDetails:
        """Return the codes and the position under which a station's levels go to other centres."""
        station = self.station(name)
        network = self.miniseed.network if self.miniseed else UNREGISTERED_NETWORK
        centre = self.bufr.centre if self.bufr else UNKNOWN_CENTRE
        return DeliveryDetails(station.code, network, centre, station.uhslc_number, station.latitude, station.longitude)

    def expects_gauge(self, name: str, has_history: bool = False) -> bool:
        """Return whether to wait for a gauge that has never connected.

        Args:
            name: The station.
            has_history: Whether the store holds imported levels of it. Its table may then be there for those alone.
        """
        station = self.station(name)
        if station.retired or name not in (self.only or self.stations):
            return False
        return not has_history if station.has_gauge is None else station.has_gauge
