"""What the service's parts share. All of it belongs to the one thread that writes."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from marigraph.service.ingest.allowance import Allowance, for_answers, for_topic
from marigraph.service.settings import Settings
from marigraph.store.database import Database, last_message
from marigraph_core.protocol import topics
from marigraph_core.protocol.messages import Alert, Status


class Link(Protocol):
    connected: bool
    fault: str | None

    def publish(self, topic: str, payload: bytes, *, qos: int = 0, retain: bool = False) -> bool: ...


@dataclass(eq=False)
class GaugeState:
    """A station, as the running service knows it."""

    id: int
    name: str
    status: Status | None = None
    alert: Alert | None = None
    heard: float | None = None  # the last message that was not a retained one, by the host's clock
    ahead: float | None = None  # its clock less the host's
    reachable: bool = False  # worth sending a request to
    run: int | None = None  # the run that is speaking
    earlier_runs: list[int] = field(default_factory=list)
    returns: list[float] = field(default_factory=list)  # when an earlier run spoke again
    batched: int = -1  # the last seq that it sent in a batch unasked
    blind_since: float | None = None  # its live records have had no level since then
    postdated: float = 0.0  # when a message of its was last dropped as from the far future
    unasked: dict[str, Allowance] = field(default_factory=dict)  # by topic
    asked: Allowance = field(default_factory=for_answers)
    throttled: float = 0.0  # when a message of its was last dropped as one too many
    undated: bool = True  # whether the store may hold an undated record as its latest
    forecast_hour: int | None = None
    forecast_fault: str | None = None

    @property
    def metered(self) -> bool:
        return bool(self.status and self.status.metered)

    def allowance(self, kind: str) -> Allowance:
        return self.unasked.get(kind) or self.unasked.setdefault(kind, for_topic(kind))

    def has_twin(self, now: float) -> bool:
        """Whether two runs are taking turns. One straggler from before a restart is not enough."""
        return len(self.returns) >= 3 and now - self.returns[-3] < 900


@dataclass
class Context:
    settings: Settings
    db: Database
    link: Link
    name: str  # this host's
    counts: Counter[str] = field(default_factory=Counter)
    wake: threading.Event = field(default_factory=threading.Event)  # set it to start the next round at once
    gauges: dict[str, GaugeState] = field(default_factory=dict)
    by_id: dict[int, GaugeState] = field(default_factory=dict)
    on_duty: bool = True  # False for a standby, while the other host is alive
    clock: Callable[[], float] = time.time
    monotonic: Callable[[], float] = time.monotonic

    def load_gauges(self) -> None:
        """Take in the store's stations, to which an import may have added."""
        query = "SELECT id, name, heard, ahead FROM stations WHERE id > ?"
        for number, name, heard, ahead in self.db.execute(query, (max(self.by_id, default=0),)).fetchall():
            gauge = self.gauges[name] = self.by_id[number] = GaugeState(number, name, heard=heard, ahead=ahead)
            if text := last_message(self.db, number, topics.STATUS):
                gauge.status = Status.model_validate_json(text)
            if text := last_message(self.db, number, topics.ALERT):
                gauge.alert = Alert.model_validate_json(text)

    def serves(self, gauge: GaugeState) -> bool:
        """Whether it is watched, forecast and listed. The history of one that is not can still be read."""
        return (not self._only or gauge.name in self._only) and not self.settings.station(gauge.name).retired

    def __post_init__(self) -> None:
        self._only = frozenset(self.settings.only or ())
        self.load_gauges()

    def announce(self, gauge: GaugeState, topic: str, payload: bytes, *, qos: int = 0) -> None:
        """Publish, unless that is another host's job just now."""
        if self.on_duty:
            self.link.publish(topics.topic(gauge.name, topic), payload, qos=qos, retain=True)
