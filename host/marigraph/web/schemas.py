"""The bodies of the API's requests and responses. /api/openapi.json is made from these."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints

from marigraph.store.alarms import Severity, State
from marigraph.store.columns import Column
from marigraph.web.conditions import Condition
from marigraph.web.parameters import MAX_ID, MAX_LIMIT
from marigraph_core.protocol.entries import Setup
from marigraph_core.protocol.messages import Alert, Health, Step
from marigraph_core.quality import Reason

REASON_LABELS = {float(reason): reason.label for reason in Reason}


def _from_unix_seconds(given: Any) -> Any:
    return datetime.fromtimestamp(round(given), UTC) if isinstance(given, int | float) else given


Time = Annotated[datetime, BeforeValidator(_from_unix_seconds)]
Times = Annotated[list[str], Field(description="UTC, in ISO 8601")]
Values = list[float | None]
Sound = Literal["siren", "chime"]
Id = Annotated[int, Field(ge=1, le=MAX_ID)]
Operator = Annotated[str, StringConstraints(strip_whitespace=True, max_length=60), Field(description="A person's name")]


def to_iso_times(seconds: Column) -> list[str]:
    """Return Unix seconds as ISO 8601 text, with milliseconds only if some time has them."""
    unit: Literal["ms", "s"] = "ms" if (seconds % 1).any() else "s"
    texts: list[str] = np.datetime_as_string(np.rint(seconds * 1000).astype("M8[ms]"), unit, "UTC").tolist()
    return texts


def to_json_numbers(column: Column, decimals: int = 4) -> list[Any]:
    """Return a column as rounded numbers, which are integers if `decimals` is 0. NaN is written as null."""
    if decimals:
        return list(column.round(decimals).tolist())
    whole = np.nan_to_num(column).round().astype(int).astype(object)
    whole[np.isnan(column)] = None
    return list(whole.tolist())


class Schema(BaseModel):
    model_config = ConfigDict(from_attributes=True, defer_build=True)


class ErrorSchema(Schema):
    error: str = Field(description="One sentence")


# Alarms and events


class AlarmSchema(Schema):
    id: int
    kind: str = Field(description="wave, threshold or forecast. Any other kind is a fault of a gauge or of the host.")
    station: str | None = Field(description="Null for the host itself")
    state: State
    severity: Severity
    sound: Sound | None
    title: str
    text: str
    onset: Time
    end: Time | None
    needs_acknowledgement: bool
    revision: int = Field(description="Grows each time that the alarm worsens")
    changed_at: Time
    changed_by: str
    reason: str | None
    exercise: bool
    maintenance: bool
    event: int | None
    level: int = Field(description="The highest alert level so far, from 0 to 10")
    peak: float | None
    trigger: str | None
    agreement: str | None
    confirmed: bool
    period: tuple[Time, Time] | None = Field(description="The levels that dismissing it can reject")


class AlarmListSchema(Schema):
    matched: int
    alarms: list[AlarmSchema]


class AlarmChangeSchema(Schema):
    time: Time
    action: str
    by: str
    note: str | None


class AlarmDetailSchema(AlarmSchema):
    changes: list[AlarmChangeSchema]


class AcknowledgeSchema(BaseModel):
    alarms: dict[Id, Id] = Field(max_length=MAX_LIMIT, description="Each alarm's id, with the revision that was seen")
    by: Operator = ""


class DismissSchema(BaseModel):
    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500)]
    reject: bool = Field(False, description="Also reject the levels of the alarm's `period`")
    revision: int | None = Field(None, description="The one that you saw. An alarm that has risen unseen is kept")
    by: Operator = ""


class BannerSchema(Schema):
    """Standing alarms that belong together."""

    key: str
    title: str
    text: str
    severity: Severity
    sound: Sound | None
    exercise: bool
    is_open: bool
    onset: Time
    event: int | None
    stations: list[str]
    unacknowledged: dict[int, int] = Field(description="Each waiting alarm's id, with its revision")
    unacknowledged_stations: list[str]


class DeliverySchema(Schema):
    channel: str
    state: str
    attempts: int


class NotificationSchema(Schema):
    time: Time
    kind: str
    title: str
    body: str
    undelivered: bool
    deliveries: list[DeliverySchema]


class EarthquakeSchema(Schema):
    time: Time
    latitude: float
    longitude: float
    depth_km: float | None
    magnitude: float
    place: str


class EventSchema(Schema):
    id: int
    title: str
    onset: Time
    is_open: bool
    severity: Severity
    confirmed: bool
    exercise: bool
    stations: list[str]
    earthquake: EarthquakeSchema | None


class WaveMeasuresSchema(Schema):
    arrival: Time
    crest: float | None
    trough: float | None
    height: float | None = Field(description="The largest rise or fall from one turn of the water to the next")
    period: float | None = Field(description="Seconds; null until the water has turned twice")
    at_least: bool = Field(description="The water went off the sensor's scale, so the true height is greater")


class TraceSchema(Schema):
    time: Times
    departure: Values = Field(description="The level minus the tide; null marks a gap")


class EventStationSchema(WaveMeasuresSchema, TraceSchema):
    station: str
    latitude: float | None
    longitude: float | None
    alarm: AlarmSchema = Field(description="The station's worst alarm in this event")
    unknown: str | None = Field(description="Why the gauge could now miss a wave")


class NeighbourSchema(TraceSchema):
    station: str
    latitude: float
    longitude: float
    distance_km: float = Field(description="From the nearest station of the event")
    unknown: str | None = Field(description="Why the gauge could now miss a wave")


class EventDetailSchema(EventSchema):
    since: Time
    until: Time = Field(description="The present by the gauges' clock, or the end of the event")
    arrivals: list[EventStationSchema] = Field(description="In the order of arrival")
    neighbours: list[NeighbourSchema] = Field(description="The nearest gauges that have no part in the event")


# The network


class TroubleSchema(Schema):
    kind: str
    since: Time
    text: str


class StationAlarmSchema(Schema):
    id: str = Field(description="The same for as long as it lasts")
    station: str
    condition: Literal["alert", "crossed"]
    why: str
    since: Time | None
    alert: int | None
    exercise: bool


class SummarySchema(Schema):
    time: Time
    version: str
    refresh_seconds: float = Field(description="How often the pages ask for this summary")
    fault: str | None = Field(description="Why the host is not storing records")
    troubles: list[TroubleSchema]
    stations: int
    counts: dict[Condition, int] = Field(description="A station in alert or past a threshold may also be unknown")
    alarms: list[StationAlarmSchema]
    ended: list[StationAlarmSchema] = Field(description="Alerts that ended within a day")
    banners: list[BannerSchema]
    standing: int = Field(description="How many alarms of all kinds are open or unacknowledged")


class WaveAlarmSchema(Schema):
    id: int
    event: int | None
    severity: Severity
    exercise: bool


class MapStationSchema(Schema):
    station: str
    latitude: float | None
    longitude: float | None
    condition: Condition
    wave: WaveAlarmSchema | None = Field(description="Its open wave alarm, which may be a drill's")


class HighWaterSchema(Schema):
    time: Time
    level: float


class StationRowSchema(MapStationSchema):
    why: str
    unknown: bool = Field(description="The gauge could miss a wave, whatever its condition")
    now: Time = Field(description="By the gauge's clock")
    time: Time | None = Field(description="Of `level`")
    level: float | None
    flag: int | None
    reason: str | None
    trend: float | None = Field(description="Metres an hour, over the last 15 minutes")
    alert: int | None = Field(description="0 to 10; null if the gauge could not raise it")
    smallest_wave: float | None = Field(description="The smallest amplitude that would now raise the alert")
    simulated: bool
    age: float | None = Field(description="Of the newest record, in seconds")
    stale: bool
    next_high_water: HighWaterSchema | None
    troubles: list[TroubleSchema]


class StationListSchema(Schema):
    time: Time
    matched: int
    stations: list[StationRowSchema]


# One station


class StationSchema(StationRowSchema):
    datum: str | None
    datum_shift: float = Field(description="The metres that this host adds to the levels on the gauge's MQTT topic")
    bench_mark: str | None
    first: Time | None
    last: Time | None
    latest: dict[str, Any] | None = Field(description="The newest record, corrected")
    alert_state: Alert | None
    alarms: list[AlarmSchema] = Field(description="Those that are open, worst first")
    thresholds: dict[str, dict[str, Any]]
    version: str | None
    setup: Setup | None
    health: Health | None
    step: Step | None = Field(description="A jump of the level that nobody has settled")


class SeriesSchema(Schema):
    station: str
    step: float = Field(description="Seconds to a row of means; 0 for records")
    time: Times
    columns: dict[str, list[Any]]


class TideSchema(Schema):
    time: Times
    tide: Values


class AlertSchema(Schema):
    event: str | None = Field(description="The gauge's own id for the alert")
    onset: Time
    ended: Time | None
    alert: int
    peak: float | None
    direction: str | None
    alarm: AlarmSchema


class PhotographSchema(Schema):
    id: int
    time: Time


class WaveSchema(AlertSchema, WaveMeasuresSchema, TraceSchema):
    photographs: list[PhotographSchema]


class HistorySchema(Schema):
    time: Time | None
    category: str
    summary: str
    author: str | None
    note: str | None


class RateSchema(Schema):
    rate: float
    ci95: float


class TrendSchema(Schema):
    relative: RateSchema | None = Field(None, description="mm a year; null while the record is too short")
    year: list[int] = Field(default_factory=list)
    level: Values = Field(default_factory=list, description="Annual means")
    line: Values = Field(default_factory=list)
    notes: list[str]


class ScoreSchema(Schema):
    lead_h: int
    forecasts: int
    rmse: float
    bias: float
    in_band: float


class CorrectionSchema(Schema):
    id: int
    kind: str
    since: Time | None
    until: Time | None
    value: float | None
    datum: str | None
    note: str | None
    made: Time
    undone: Time | None
