"""What a host says over MQTT. Its forecast is `Forecast.to_dict()`, with `v`, `station` and `thresholds` added."""

from typing import Literal

from pydantic import Field

from marigraph_core.protocol.entries import ProtocolModel, Time
from marigraph_core.protocol.messages import Message

# These are under marigraph-host/<host>/.
HEARTBEAT_TOPIC = "alive"
ALARMS_TOPIC = "alarms"
CAP_TOPIC = "cap"
DECISIONS_TOPIC = "decisions"  # A standby also uses this topic of its first host.


class Outlook(ProtocolModel):
    """What a forecast says of one threshold."""

    chance: float  # Of passing it within the forecast.
    extreme: float  # The forecast's highest level, or for a low threshold its lowest.
    time: Time | None = None  # When the forecast level is first past it.


class Crossing(ProtocolModel):
    """The state of one threshold."""

    side: Literal["above", "below"]
    level: float
    crossed: bool = False
    since: Time | None = None  # When `crossed` last changed.
    observed: float | None = None  # The average level at that time.
    expected: bool = False
    outlook: Outlook | None = None


class ThresholdStates(Message):
    """All of a station's thresholds. It is sent when one changes, and with each forecast."""

    changed: list[str]
    thresholds: dict[str, Crossing]


class Heartbeat(ProtocolModel):
    """From a named host, for its standby."""

    v: int = 1
    host: str
    unsent_notices: int


class Decision(ProtocolModel):
    """An acknowledgement or a dismissal, with the alarm as its host has it now."""

    station: str
    kind: str
    key: str
    exercise: bool
    since: float  # The alarm's start and end, in Unix seconds.
    until: float | None
    level: int
    tsunami: bool
    dismissed_because: str | None  # None for an acknowledgement.
    by: str
    age_s: float  # An age does not depend on how well the two hosts' clocks agree.


class DecisionList(ProtocolModel):
    """From a host to its standby, or the other way."""

    v: int = 1
    host: str
    decisions: list[Decision]


class AlarmSummary(ProtocolModel):
    """The public fields of `store.alarms.Alarm`."""

    id: int
    kind: str
    station: str | None
    state: str
    severity: str
    sound: str | None
    title: str
    text: str
    onset: Time
    end: Time | None
    changed_at: Time
    changed_by: str
    reason: str | None
    acknowledged: bool
    revision: int
    exercise: bool
    maintenance: bool
    event: int | None
    level: int
    peak: float | None
    agreement: str | None
    confirmed: bool


class AlarmList(ProtocolModel):
    """A host's standing alarms, worst first. Its last will is this message with `online` false."""

    v: int = 1
    host: str
    online: bool = True
    on_duty: bool = True  # A standby lists no alarms until it takes over.
    total: int = 0  # More than are listed, if there are hundreds.
    alarms: list[AlarmSummary] = Field(default_factory=list)


def host_topic(host: str, name: str) -> str:
    """Return one of a host's own topics. Pass "+" as the host to subscribe to every one."""
    return f"marigraph-host/{host}/{name}"
