"""The fixed list of commands that a gauge takes, and how those sent over MQTT are signed."""

import hashlib
import hmac
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field

from marigraph_core.protocol.entries import Number, ProtocolModel, Run, Seconds, Text, Time
from marigraph_core.protocol.messages import Message, Name

MAX_MAINTENANCE_MINUTES = 12 * 60  # A forgotten visit must not mark a station's levels as suspect for long.
MAX_JOURNAL_LINES = 500
MAX_RESULT_LENGTH = 100_000
MIN_KEY_LENGTH = 32
# The sender counts this from the gauge's newest record, which on a metered link is up to 80 s old.
COMMAND_LIFETIME_S = 180
# A change of settings is undone unless a command reaches the gauge within this time of its restart.
SETTINGS_TRIAL_S = 600

SettingValue = bool | int | float | Text | list[int | Text] | None  # None removes the setting
Label = Annotated[str, Field(min_length=1, max_length=40)]


class BaseAction(ProtocolModel):
    """Unlike other messages, an action with an unknown field is refused: a gauge must not do half of what is asked."""

    model_config = ConfigDict(extra="forbid")


class StaffReading(BaseAction):
    """The level on the tide staff, in metres above the datum. With no `time`, it is being read now."""

    level: Number
    time: Time | None = None


StaffReadings = Annotated[list[StaffReading], Field(max_length=50)]


class Maintenance(BaseAction):
    """Start maintenance for some minutes, or end it with 0."""

    name: Literal["maintenance"] = "maintenance"
    minutes: Annotated[int, Field(ge=0, le=MAX_MAINTENANCE_MINUTES)]


class SettleStep(BaseAction):
    """Accept the levels since an unsettled step as the water's."""

    name: Literal["settle"] = "settle"


class AddNote(BaseAction):
    """Add a visit to the station's history, with any serial numbers, and any bench marks' heights in metres."""

    name: Literal["note"] = "note"
    happened: Time | None = None
    serial_numbers: dict[Label, Label] = Field(default_factory=dict, max_length=20)
    bench_marks: dict[Label, Number] = Field(default_factory=dict, max_length=20)


class CheckStaff(BaseAction):
    """Compare the gauge with staff readings, and change nothing."""

    name: Literal["staff_check"] = "staff_check"
    staff: StaffReadings


class Calibrate(BaseAction):
    """Set the sensor's height: to `height` metres, or else from staff readings."""

    name: Literal["calibrate"] = "calibrate"
    height: Number | None = None
    staff: StaffReadings = Field(default_factory=list)
    mistyped_since: Time | None = None  # None if the sensor is new or has moved
    allow_large_change: bool = False


class ChangeSettings(BaseAction):
    """Change gauge.toml. Keys are dotted, like "mqtt.metered"."""

    name: Literal["set"] = "set"
    values: Annotated[dict[Label, SettingValue], Field(min_length=1, max_length=20)]


class Confirm(BaseAction):
    """Do nothing. Like any command, it shows that the link works, so that new settings are kept."""

    name: Literal["confirm"] = "confirm"


class Restart(BaseAction):
    """End the daemon, and start it again."""

    name: Literal["restart"] = "restart"


class Check(BaseAction):
    """Describe the state of each part of the running gauge."""

    name: Literal["check"] = "check"


class ReadJournal(BaseAction):
    """Return the last lines of the service's journal."""

    name: Literal["journal"] = "journal"
    lines: Annotated[int, Field(ge=1, le=MAX_JOURNAL_LINES)] = 50


Action = Annotated[
    Maintenance
    | SettleStep
    | AddNote
    | CheckStaff
    | Calibrate
    | ChangeSettings
    | Confirm
    | Restart
    | Check
    | ReadJournal,
    Field(discriminator="name"),
]


class Attribution(ProtocolModel):
    """Who gave a command, and their own words about it. Both go into the station's history."""

    author: Text | None = None
    note: Text | None = None


class Command(ProtocolModel):
    """What an operator signs.

    It names one station and one run, and expires by that run's monotonic clock. So it needs no correct date, and it
    is worthless at another station or after a restart. Within a run, a gauge remembers each `id` until it expires.
    """

    id: Label
    station: Name
    run: Run
    expires: Seconds
    action: Action
    attribution: Attribution = Attribution()


class SignedCommand(Message):
    """A `Command` as JSON text, with the HMAC-SHA256 of that text under the station's key."""

    id: Label  # repeats the command's, so that a refusal can name it
    command: str
    signature: Text

    @classmethod
    def sign(cls, command: Command, station_key: str) -> Self:
        """Sign a command with the key of its station."""
        text = command.model_dump_json()
        return cls(station=command.station, id=command.id, command=text, signature=_hmac(station_key, text))

    def is_signed_with(self, station_key: str) -> bool:
        """Return whether the signature is right for this key."""
        return hmac.compare_digest(self.signature.encode(), _hmac(station_key, self.command).encode())


class CommandResult(Message):
    """A gauge's answer to a command."""

    id: Label
    ok: bool
    text: Annotated[str, Field(max_length=MAX_RESULT_LENGTH)]
    restarting: bool = False


def derive_station_key(master_key: str, station: str) -> str:
    """Return the key that one gauge holds. A stolen gauge reveals neither the master key nor any other gauge's."""
    return _hmac(master_key, f"station:{station}")


def _hmac(key: str, text: str) -> str:
    return hmac.new(key.encode(), text.encode(), hashlib.sha256).hexdigest()
