"""The [stations.NAME] tables of host.toml."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from marigraph_core.config import ConfigPath, Section
from marigraph_core.protocol.messages import Name

Metres = Annotated[float, Field(gt=-1e4, lt=1e4)]
ThresholdName = Annotated[str, Field(max_length=100)]


class Threshold(Section):
    """A high or low level that matters to someone."""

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
        """The threshold's height above the datum, in metres."""
        if self.above is not None:
            return self.above
        return self.below or 0.0

    @property
    def side(self) -> Literal["above", "below"]:
        """The side on which the water is past the threshold."""
        return "above" if self.above is not None else "below"

    @property
    def sign(self) -> int:
        """1 for a high threshold, and -1 for a low one."""
        return 1 if self.above is not None else -1


class StationSettings(Section):
    """What the host knows of a station besides what its gauge says."""

    latitude: Annotated[float, Field(ge=-90, le=90)] | None = None
    longitude: Annotated[float, Field(ge=-180, le=360)] | None = None
    has_gauge: bool | None = None  # By default a gauge is expected, unless the station has imported history alone.
    retired: bool = False
    model: str | None = None
    neighbours: list[Name] | None = None
    constants: ConfigPath | None = None
    code: Annotated[str, Field(pattern=r"^[A-Z0-9]{1,5}$")] | None = None  # In miniSEED and BUFR.
    uhslc_number: Annotated[int, Field(ge=0, le=999)] = 0
    low_battery: Annotated[float, Field(ge=0)] = 11.8
    thresholds: Annotated[dict[ThresholdName, Threshold], Field(max_length=50)] = Field(default_factory=dict)
