"""What the API answers with. /api/openapi.json is made from these."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from marigraph.store.columns import Column
from marigraph.web.conditions import Condition
from marigraph_core.protocol.entries import Setup
from marigraph_core.protocol.messages import Alert, Health


def _from_seconds(given: Any) -> Any:
    return datetime.fromtimestamp(round(given), UTC) if isinstance(given, int | float) else given


Time = Annotated[datetime, BeforeValidator(_from_seconds)]
Times = Annotated[list[str], Field(description="UTC, in ISO 8601")]
Values = list[float | None]


def times(seconds: Column) -> list[str]:
    unit: Literal["ms", "s"] = "ms" if (seconds % 1).any() else "s"
    stamps: list[str] = np.datetime_as_string(np.rint(seconds * 1000).astype("M8[ms]"), unit, "UTC").tolist()
    return stamps


def values(column: Column, decimals: int = 4) -> list[Any]:
    """NaN is written as null."""
    numbers: list[Any] = column.round(decimals).tolist()
    return numbers if decimals else [int(each) if each == each else None for each in numbers]


class Answer(BaseModel):
    model_config = ConfigDict(from_attributes=True, defer_build=True)


class Refusal(Answer):
    error: str = Field(description="One sentence")


class Trouble(Answer):
    kind: str
    since: Time
    text: str


class Alarm(Answer):
    """Something to act on."""

    id: str = Field(description="The same for as long as it lasts")
    station: str
    condition: Literal["alert", "crossed"]
    why: str
    since: Time | None
    alert: int | None


class Summary(Answer):
    time: Time
    version: str
    fault: str | None = Field(description="Why the host is not storing records")
    troubles: list[Trouble]
    counts: dict[Condition, int]
    alarms: list[Alarm]
    ended: list[Alarm] = Field(description="Alerts that ended within a day, perhaps while nobody could see them")


class HighWater(Answer):
    time: Time
    level: float


class StationRow(Answer):
    station: str
    condition: Condition
    why: str
    now: Time = Field(description="By the gauge's clock")
    time: Time | None = Field(description="Of `level`")
    level: float | None
    flag: int | None
    reason: str | None
    trend: float | None = Field(description="Metres an hour")
    alert: int | None = Field(description="0 to 10; null if the gauge could not raise it")
    age: float | None = Field(description="Of the newest record, in seconds")
    stale: bool
    next_high_water: HighWater | None
    troubles: list[Trouble]


class Stations(Answer):
    time: Time
    matched: int
    stations: list[StationRow]


class Station(StationRow):
    latitude: float | None = None
    longitude: float | None = None
    datum: str | None = None
    bench_mark: str | None = None
    first: Time | None
    last: Time | None
    latest: dict[str, Any] | None = Field(description="The newest record, corrected")
    alert_state: Alert | None
    thresholds: dict[str, dict[str, Any]]
    version: str | None
    setup: Setup | None
    health: Health | None


class Series(Answer):
    station: str
    step: float = Field(description="Seconds to a row of means; 0 for records")
    time: Times
    columns: dict[str, list[Any]]


class Tide(Answer):
    time: Times
    tide: Values


class Episode(Answer):
    event: str | None
    onset: Time
    ended: Time | None
    alert: int
    peak: float | None
    direction: str | None


class Wave(Episode):
    arrival: Time
    crest: float | None
    trough: float | None
    height: float | None = Field(description="The largest rise or fall from one turn of the water to the next")
    period: float | None = Field(description="Seconds; null until the water has turned twice")
    time: Times
    departure: Values


class Rate(Answer):
    rate: float
    ci95: float


class LongTerm(Answer):
    relative: Rate | None = Field(None, description="mm a year; null while the record is too short")
    year: list[int] = Field(default_factory=list)
    level: Values = Field(default_factory=list, description="Annual means")
    line: Values = Field(default_factory=list)
    notes: list[str]


class Score(Answer):
    lead_h: int
    forecasts: int
    rmse: float
    bias: float
    in_band: float


class Notice(Answer):
    time: Time
    kind: str
    title: str
    body: str


class Correction(Answer):
    id: int
    kind: str
    since: Time | None
    until: Time | None
    value: float | None
    datum: str | None
    note: str | None
    made: Time
    undone: Time | None
