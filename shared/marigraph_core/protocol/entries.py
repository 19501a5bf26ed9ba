"""The entries of a gauge's log. None ever changes: a later entry corrects it, and readers apply that."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field

from marigraph_core.quality import Flag

INTERVAL = 5  # seconds to a record

Compensation = Literal["stock", "housing", "fixed"]
Run = Annotated[int, Field(ge=0, lt=2**48)]  # short enough for JavaScript and spreadsheets to keep whole
Seq = Annotated[int, Field(ge=0, lt=2**48)]
Text = Annotated[str, Field(max_length=500)]
Number = Annotated[float, Field(gt=-1e6, lt=1e6)]
Seconds = Annotated[float, Field(gt=-1e11, lt=1e11)]
Count = Annotated[int, Field(ge=0, le=10_000)]
AlertLevel = Annotated[int, Field(ge=0, le=10)]
Time = Annotated[
    AwareDatetime,
    Field(gt=datetime(1800, 1, 1, tzinfo=UTC), lt=datetime(2200, 1, 1, tzinfo=UTC)),
    AfterValidator(lambda time: time.astimezone(UTC)),
]


class Model(BaseModel):
    """Gauges lag hosts by years, so readers ignore fields that they do not know."""

    model_config = ConfigDict(extra="ignore", allow_inf_nan=False, defer_build=True)


class Span(Model):
    """The entries `first` to `last` of one run, both included."""

    run: Run
    first: Seq
    last: Seq

    def holds(self, entry: "Keyed") -> bool:
        return entry.run == self.run and self.first <= entry.seq <= self.last


class Keyed(Model):
    """Each start draws a new `run`, and `seq` counts on, so a restored card cannot pass new data off as old."""

    run: Run
    seq: Seq
    time: Time | None = None  # None until the clock is trusted


class Record(Keyed):
    """One interval, stamped with its start."""

    kind: Literal["record"] = "record"
    level: Number | None = None
    level_raw: Number | None = None  # compensated, but before the spike remover
    level_filtered: Number | None = None
    flag: Flag
    reason: Text | None = None
    alert: AlertLevel = 0
    departure: Number | None = None  # from the level that the alert expected
    range_mm: Number | None = None  # as the sensor reported it
    echoes: Count = 0  # readings that came from the water
    spread: Number | None = None  # their standard deviation, in metres
    air_temperature: Number | None = None
    housing_temperature: Number | None = None
    humidity: Number | None = None
    pressure: Number | None = None
    wind_speed: Number | None = None
    wind_gust: Number | None = None
    wind_direction: Number | None = None
    sound_factor: Number = 1.0  # true range = range_mm × this
    weather_stale: bool = False  # sound_factor is held over from older weather
    monotonic: Seconds | None = None


class Start(Keyed):
    """The first entry of a run. Following `previous` from the newest run finds all that the gauge holds."""

    kind: Literal["start"] = "start"
    version: Text
    previous: Span | None = None


class Setup(Model):
    """What turns a range into a level."""

    sensor_height: Number
    compensation: Compensation = "stock"
    assumed_temperature: Number | None = None
    bed_level: Number | None = None
    datum: Text | None = None
    bench_mark: Text | None = None


class Settings(Keyed):
    """The setup of the records that follow. Each run has one, and one more for each change."""

    kind: Literal["settings"] = "settings"
    setup: Setup


class Correction(Keyed):
    """The height was mistyped: add `offset` to the levels of records from `since` until before `until`."""

    kind: Literal["correction"] = "correction"
    since: Time
    until: Time
    offset: Number


class Clock(Keyed):
    """The clock was set. A record in `spans`, dated or not, was made at Unix time `monotonic` + `offset`.

    Where two of these cover a record, the one with the higher `seq` holds.
    """

    kind: Literal["clock"] = "clock"
    source: Text  # "system" (NTP), "host", or "assumed" (trust_clock)
    offset: Seconds
    spans: Annotated[list[Span], Field(max_length=1000)] = []


Entry = Annotated[Record | Start | Settings | Correction | Clock, Field(discriminator="kind")]
