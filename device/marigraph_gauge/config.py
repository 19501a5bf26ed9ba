"""The settings in gauge.toml. Those of the sensors are in `sensors.settings`."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from marigraph_core.config import ConfigPath, Section, load
from marigraph_core.protocol.entries import Setup, Text
from marigraph_core.protocol.messages import Name
from marigraph_core.protocol.mqtt import Broker
from marigraph_gauge.pins import PinSettings
from marigraph_gauge.sensors.settings import PowerSettings, SonarSettings, WeatherSettings

MIN_HEIGHT_M = -1000
MAX_HEIGHT_M = 5000

Metres = Annotated[float, Field(gt=MIN_HEIGHT_M, lt=MAX_HEIGHT_M)]


class UplinkSettings(Broker):
    """The [mqtt] table."""

    metered: bool = False


class TadSettings(Section):
    """Upload to the JRC's TAD server, as an IDSL does."""

    device: Name
    url: str
    alert_url: str | None = None

    @field_validator("url", "alert_url")
    @classmethod
    def _is_a_page(cls, url: str) -> str:
        if not url.startswith(("http://", "https://")) or "?" in url or "@" in url:
            raise ValueError("write it as https://server/path.aspx, with no query or password")
        return url


class CameraSettings(Section):
    """A network camera that photographs the water during an alert."""

    url: str
    username: str | None = None
    password_file: ConfigPath | None = None
    photos_per_alert: Annotated[int, Field(ge=1, le=30)] = 10

    @field_validator("url")
    @classmethod
    def _is_a_web_address(cls, url: str) -> str:
        if not url.startswith(("http://", "https://")) or "@" in url:
            raise ValueError("write it as http://camera/snapshot.jpg, with any login in username and password_file")
        return url


class RemoteSettings(Section):
    """Commands over MQTT. Without this table the gauge does not listen for any."""

    key_file: ConfigPath


class GaugeConfig(Section):
    """The whole file. Heights are in metres above the datum."""

    station: Name
    latitude: Annotated[float, Field(ge=-90, le=90)]
    longitude: Annotated[float, Field(ge=-180, le=360)]
    sensor_height: Metres
    bed_level: Metres | None = None
    datum: Text | None = None
    bench_mark: Text | None = None
    data_dir: ConfigPath = Path("/var/lib/marigraph-gauge")
    retention_days: Annotated[float, Field(ge=1, le=10_000)] = 400
    trust_clock: bool = False
    simulated_time: bool = False  # take the time from the simulator's marks on the sonar's port
    sonar: SonarSettings
    weather: WeatherSettings | None = None
    mqtt: UplinkSettings
    pins: PinSettings = Field(default_factory=PinSettings)
    power: PowerSettings = Field(default_factory=PowerSettings)
    tad: TadSettings | None = None
    camera: CameraSettings | None = None
    remote: RemoteSettings | None = None

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.bed_level is not None and self.bed_level >= self.sensor_height:
            raise ValueError("bed_level must be below sensor_height; give both in metres above the same datum")
        return self

    @property
    def setup(self) -> Setup:
        """The settings that turn a range into a level."""
        return Setup(
            sensor_height=self.sensor_height,
            compensation=self.sonar.compensation,
            assumed_temperature=self.sonar.assumed_temperature,
            bed_level=self.bed_level,
            datum=self.datum,
            bench_mark=self.bench_mark,
        )


def load_config(path: Path) -> GaugeConfig:
    """Read a gauge's configuration.

    Raises:
        InputError: The file has a mistake, which the message names.
    """
    return load(path, GaugeConfig)
