"""The entries of a gauge's log. An entry never changes: a later entry corrects it, and readers apply that."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field

from marigraph_core.quality import Flag

INTERVAL_S = 5  # the length of one record
MAX_SEQ = 2**48 - 1  # small enough for JavaScript and spreadsheets to keep every digit
MAX_TEXT_LENGTH = 500

CompensationMode = Literal["stock", "housing", "fixed"]
Run = Annotated[int, Field(ge=0, le=MAX_SEQ)]
Seq = Annotated[int, Field(ge=0, le=MAX_SEQ)]
Text = Annotated[str, Field(max_length=MAX_TEXT_LENGTH)]
Number = Annotated[float, Field(gt=-1e6, lt=1e6)]
Seconds = Annotated[float, Field(gt=-1e11, lt=1e11)]
Count = Annotated[int, Field(ge=0, le=10_000)]
AlertLevel = Annotated[int, Field(ge=0, le=10)]
Time = Annotated[
    AwareDatetime,
    Field(gt=datetime(1800, 1, 1, tzinfo=UTC), lt=datetime(2200, 1, 1, tzinfo=UTC)),
    AfterValidator(lambda time: time.astimezone(UTC)),
]


class ProtocolModel(BaseModel):
    """The base of all that is sent. Gauges lag hosts by years, so readers ignore fields that they do not know."""

    model_config = ConfigDict(extra="ignore", allow_inf_nan=False, defer_build=True)


class BaseEntry(ProtocolModel):
    """The key and time that every entry has.

    Each start of the gauge draws a random `run`, and `seq` counts on across runs. So a restored card cannot make new
    entries look like old ones.
    """

    run: Run
    seq: Seq
    time: Time | None = None  # None until the clock is trusted


class Span(ProtocolModel):
    """The entries `first` to `last` of one run, both included."""

    run: Run
    first: Seq
    last: Seq

    def holds(self, entry: BaseEntry) -> bool:
        """Return whether the entry's key is within this span."""
        return entry.run == self.run and self.first <= entry.seq <= self.last


class Record(BaseEntry):
    """The measurements of one interval. `time` is the start of the interval."""

    kind: Literal["record"] = "record"
    level: Number | None = None
    level_raw: Number | None = None  # compensated, but before the spike remover
    level_filtered: Number | None = None
    uncertainty: Number | None = None  # the standard uncertainty (one sigma) of `level`, in metres
    flag: Flag
    reason: Text | None = None
    alert: AlertLevel = 0
    departure: Number | None = None  # from the level that the alert expected, in metres
    range_mm: Number | None = None  # as the sensor reported it
    echoes: Count = 0  # how many readings came from the water
    spread: Number | None = None  # the standard deviation of those readings, in metres
    air_temperature: Number | None = None
    housing_temperature: Number | None = None
    humidity: Number | None = None
    pressure: Number | None = None
    wind_speed: Number | None = None
    wind_gust: Number | None = None
    wind_direction: Number | None = None
    solar_radiation: Number | None = None  # in W/m²
    sound_factor: Number = 1.0  # the true range is `range_mm` times this
    weather_stale: bool = False  # `sound_factor` rests on older weather
    simulated: bool = False  # the readings came from a simulator
    monotonic: Seconds | None = None  # the gauge's own seconds, by which a clock entry dates the record


class StartEntry(BaseEntry):
    """The first entry of a run. Following `previous` from the newest run finds all that the gauge holds."""

    kind: Literal["start"] = "start"
    version: Text
    previous: Span | None = None


class Setup(ProtocolModel):
    """The settings that turn a range into a level. Heights are in metres above the datum."""

    sensor_height: Number
    compensation: CompensationMode = "stock"
    assumed_temperature: Number | None = None
    bed_level: Number | None = None
    datum: Text | None = None
    bench_mark: Text | None = None


class SettingsEntry(BaseEntry):
    """The setup of the records that follow. Each run has one such entry, and one more for each change."""

    kind: Literal["settings"] = "settings"
    setup: Setup


class CorrectionEntry(BaseEntry):
    """The height was mistyped: add `offset` metres to the levels of records from `since` until before `until`."""

    kind: Literal["correction"] = "correction"
    since: Time
    until: Time
    offset: Number


class ClockEntry(BaseEntry):
    """The clock was set. An entry in `spans`, dated or not, was made at Unix time `monotonic` + `offset`.

    Where two clock entries cover a record, the one with the higher `seq` applies.
    """

    kind: Literal["clock"] = "clock"
    source: Text  # "system" (NTP), "host", or "assumed" (trust_clock)
    offset: Seconds
    spans: Annotated[list[Span], Field(max_length=1000)] = []


class HistoryEntry(BaseEntry):
    """Something that a person did at the station, or to it from afar.

    `summary` says all of it in a sentence, so a reader needs no knowledge of the categories. They are "visit",
    "equipment", "levelling", "staff_check", "move", "height_correction", "step_settled", "maintenance" and "command".
    Later versions may add more.
    """

    kind: Literal["history"] = "history"
    category: Text
    summary: Text
    happened: Time | None = None  # given only if it happened before it was logged
    author: Text | None = None
    note: Text | None = None  # the author's own words
    details: Annotated[dict[Text, bool | Number | Text], Field(max_length=50)] = {}  # lengths are in metres
    bench_marks: Annotated[dict[Text, Number], Field(max_length=50)] = {}  # metres above the datum, by name
    monotonic: Seconds | None = None  # as in a record


class AlertEntry(BaseEntry):
    """An alert was raised or has ended. From these a host learns of the alerts that came while the link was down."""

    kind: Literal["alert"] = "alert"
    event: Text  # the same id as in the `alert` message
    raised: bool
    onset: Time | None = None
    highest_alert: AlertLevel = 0  # so far in this event
    peak: Number | None = None  # the largest departure so far, signed, in metres
    trigger: Text | None = None
    threshold: Number | None = None  # This and its term are as in the `alert` message.
    threshold_term: Text | None = None
    held: bool = False  # maintenance was on
    simulated: bool = False
    monotonic: Seconds | None = None  # as in a record


Entry = Annotated[
    Record | StartEntry | SettingsEntry | CorrectionEntry | ClockEntry | HistoryEntry | AlertEntry,
    Field(discriminator="kind"),
]
