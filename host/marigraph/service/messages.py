"""What a host says over MQTT. Its forecast is `Forecast.to_dict()`, with `v`, `station` and `thresholds` added."""

from typing import Literal

from marigraph_core.protocol.entries import Model, Time
from marigraph_core.protocol.messages import Message


class Outlook(Model):
    """What a forecast says of one threshold."""

    chance: float  # of passing it within the forecast
    extreme: float  # the forecast's highest level, or for a low threshold its lowest
    time: Time | None = None  # when the forecast level is first past it


class Crossing(Model):
    side: Literal["above", "below"]
    level: float
    crossed: bool = False
    since: Time | None = None  # when `crossed` last changed
    observed: float | None = None  # the average level then
    expected: bool = False
    outlook: Outlook | None = None


class Thresholds(Message):
    """All of a station's thresholds. It is sent when one changes, and with each forecast."""

    changed: list[str]
    thresholds: dict[str, Crossing]


class Heartbeat(Model):
    """From a named host, for its standby."""

    v: int = 1
    host: str
    unsent_notices: int


def heartbeat_topic(host: str) -> str:
    return f"marigraph-host/{host}/alive"
