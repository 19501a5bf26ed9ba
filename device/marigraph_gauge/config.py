"""gauge.toml."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from marigraph_core.config import ConfigPath, Section, load
from marigraph_core.protocol.entries import Setup, Text
from marigraph_core.protocol.messages import Name
from marigraph_core.protocol.mqtt import Broker
from marigraph_gauge.sensors.settings import PinSettings, PowerSettings, SonarSettings, WeatherSettings

Metres = Annotated[float, Field(gt=-1000, lt=5000)]


class UplinkSettings(Broker):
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


class GaugeConfig(Section):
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

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.bed_level is not None and self.bed_level >= self.sensor_height:
            raise ValueError("bed_level must be below sensor_height; give both in metres above the same datum")
        return self

    @property
    def setup(self) -> Setup:
        return Setup(
            sensor_height=self.sensor_height,
            compensation=self.sonar.compensation,
            assumed_temperature=self.sonar.assumed_temperature,
            bed_level=self.bed_level,
            datum=self.datum,
            bench_mark=self.bench_mark,
        )


def load_config(path: Path) -> GaugeConfig:
    return load(path, GaugeConfig)
