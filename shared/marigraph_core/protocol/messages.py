"""What a gauge says over MQTT, and what a host asks of it."""

import zlib
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, field_validator

from marigraph_core.protocol.entries import (
    AlertLevel,
    BaseEntry,
    Count,
    Entry,
    Number,
    ProtocolModel,
    Record,
    Seconds,
    Seq,
    Setup,
    Span,
    Text,
    Time,
)
from marigraph_core.protocol.topics import NAME_PATTERN

MAX_MESSAGE_BYTES = 1_000_000
MAX_BATCH_ENTRIES = 2000
MAX_UNPACKED_BYTES = 4_000_000
MAX_PHOTO_BYTES = 700_000  # Base64 adds a third, and the message must stay within its limit.
JPEG_SIGNATURE = b"\xff\xd8\xff"

Name = Annotated[str, Field(pattern=NAME_PATTERN)]


class Message(ProtocolModel):
    """The base of every MQTT message. `v` is the version of the protocol."""

    v: int = 1
    station: Name

    def encode(self) -> bytes:
        """Return the payload to publish."""
        return self.model_dump_json().encode()

    @classmethod
    def decode(cls, payload: bytes) -> Self:
        """Read a payload.

        Raises:
            ValueError: The payload is too large, or is not a message of this class.
        """
        if len(payload) > MAX_MESSAGE_BYTES:
            raise ValueError("the message is too large")
        return cls.model_validate_json(payload)


class Level(Record, Message):
    """A record, published as soon as it is made."""

    datum: Text | None = None  # the name of the gauge's datum; a correction on a host does not change it


class Alert(Message):
    """The alert's present state."""

    time: Time | None = None
    alert: AlertLevel
    raised: bool
    armed: bool  # False while the gauge could not yet tell a wave from the tide
    held: bool = False  # maintenance is on, so only a large wave raises the alert
    event: Text | None = None  # the same from onset to end, across restarts; kept after the end
    onset: Time | None = None
    departure: Number | None = None  # from the expected level now, in metres
    peak: Number | None = None  # the event's largest departure
    direction: Literal["rise", "fall"] | None = None  # of that largest departure
    bound: Text | None = None  # "at_least" or "at_most" while the water is off scale
    trigger: Text | None = None  # the name of the test that raised this event
    threshold: Number | None = None  # the size of wave that this test passed at the onset, in metres
    threshold_term: Text | None = None  # the name of what set that threshold
    since_trigger: Seconds | None = None  # seconds since the water last did what would raise a quiet gauge's alert
    smallest_wave: Number | None = None  # the smallest amplitude that would now raise the alert, in metres
    simulated: bool = False  # the gauge reads a simulator, so its alerts are exercises


class Step(ProtocolModel):
    """The level jumped and has stayed there, so the sensor may have moved. Levels are suspect until it is settled."""

    since: Time | None = None
    size: Number  # in metres; positive when the levels are now too high


class Health(ProtocolModel):
    """The state of the gauge's sensors, clock, disk and power."""

    echo_share: Number | None = None  # of the last minute's readings, those from the water
    weather_age: Seconds | None = None
    temperature_error: Number | None = None  # how far the measured level follows the air, in m/°C
    sun_heating: Number | None = None  # what a stock sensor's housing gains in full sun, in °C
    clock: Text | None = None  # "system", "host", "assumed", "disputed", "holdover" or "unset"
    disk_free_mb: Seconds | None = None
    cpu_temperature: Number | None = None
    under_voltage: bool | None = None
    battery_volts: Number | None = None
    panel_volts: Number | None = None
    faults: dict[Text, Text] = Field(default_factory=dict, max_length=50)  # part: what is wrong, and the cure


class Status(Message):
    """The state of the gauge, sent regularly. The last will holds only `online` and `run`."""

    online: bool
    run: Seq | None = None
    time: Time | None = None
    version: Text | None = None
    latitude: Annotated[float, Field(ge=-90, le=90)] | None = None
    longitude: Annotated[float, Field(ge=-180, le=360)] | None = None
    setup: Setup | None = None
    metered: bool = False  # records come each minute, and status every ten
    maintenance: bool = False
    simulated: bool = False  # the gauge reads a simulator
    takes_commands: bool = False  # a key for remote commands is set
    step: Step | None = None
    log: Span | None = None  # what the present run has committed
    oldest_seq: Seq | None = None  # all before it is gone from the gauge
    health: Health | None = None


class Photo(Message):
    """A photograph taken during an alert. The image is a JPEG, and is URL-safe Base64 text in the JSON."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    event: Text  # the id of the alert
    number: Count  # counts within the event; with `event` it identifies the photograph, which may come twice
    time: Time | None = None
    simulated: bool = False
    image: Annotated[bytes, Field(max_length=MAX_PHOTO_BYTES)]

    @field_validator("image")
    @classmethod
    def _is_jpeg(cls, image: bytes) -> bytes:
        if not image.startswith(JPEG_SIGNATURE):
            raise ValueError("the image is not a JPEG")
        return image


class ResendRequest(Message):
    """A host asks the gauge to send `span` again, to resend/answer/<host>."""

    host: Name
    span: Span


class Batch(Message):
    """Entries of one run, compressed. Any entry of `span` that is not among them is gone for good.

    An answer's `span` starts where the request's did, and may stop short of its end.
    """

    span: Span
    # An entry of a later version's kind, or a faulty one, is read as its bare key and does not spoil the rest.
    entries: Annotated[
        list[Annotated[Entry | BaseEntry, Field(union_mode="left_to_right")]], Field(max_length=MAX_BATCH_ENTRIES)
    ]
    gone: list[Span] = Field(default_factory=list, max_length=MAX_BATCH_ENTRIES + 1)

    def encode(self) -> bytes:
        """Return the payload to publish: JSON, compressed with zlib."""
        return zlib.compress(self.model_dump_json(exclude_none=True).encode())

    @classmethod
    def decode(cls, payload: bytes) -> Self:
        """Read a compressed payload.

        Raises:
            ValueError: The payload is not a batch, or unpacks to more than the limit.
        """
        unpacker = zlib.decompressobj()
        try:
            text = unpacker.decompress(payload, MAX_UNPACKED_BYTES)
        except zlib.error as error:
            raise ValueError("the batch is not compressed with zlib") from error
        if not unpacker.eof:
            raise ValueError("the batch is too large, or cut short")
        return cls.model_validate_json(text)


class TimeRequest(Message):
    """A gauge asks a host for the time. The token pairs an answer with its question."""

    token: Text


class TimeAnswer(Message):
    """The answer to a `TimeRequest`. Only a host that trusts its own clock sends one."""

    token: Text
    time: Time
