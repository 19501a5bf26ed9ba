"""What the service's parts share. All of it belongs to the one thread that writes."""

import secrets
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from marigraph.service.rate_limits import RateLimits
from marigraph.service.settings import Settings
from marigraph.store.database import Database, get_state, set_state
from marigraph.store.records import newest_recorded_time
from marigraph.store.stations import add_station, last_message, list_stations
from marigraph_core.protocol import topics
from marigraph_core.protocol.messages import Alert, Status
from marigraph_core.units import SECONDS_PER_MINUTE

DRAWN_NAME = "drawn_host_name"
TWIN_RETURNS = 3
TWIN_WINDOW_S = 900


class Link(Protocol):
    """The connection to the broker."""

    connected: bool
    fault: str | None

    def publish(self, topic: str, payload: bytes, *, qos: int = 0, retain: bool = False) -> bool:
        """Send now or not at all, and return which."""


@dataclass(eq=False)
class GaugeState:
    """A station, as the running service knows it. Times are Unix seconds by the host's clock."""

    id: int
    name: str
    status: Status | None = None
    alert: Alert | None = None
    heard: float | None = None  # When its last live message came.
    ahead: float | None = None  # Its clock minus the host's, in seconds.

    # For the intake and the resender.
    reachable: bool = False  # Whether a request is likely to reach it.
    run: int | None = None  # The run that spoke last.
    earlier_runs: list[int] = field(default_factory=list)
    returns: list[float] = field(default_factory=list)  # The times at which an earlier run spoke again.
    batched: int = -1  # The last seq that it sent in a batch without being asked.
    rate_limits: RateLimits = field(default_factory=RateLimits)
    undated: bool = True  # Whether the store may hold an undated record as its latest.

    # For the health checks.
    has_history: bool = False  # Whether it was found to have imported levels, before any gauge had spoken.
    postdated: float = 0.0  # When it last sent a message that was dated far in the future.
    throttled: float = 0.0  # When a message from it was last dropped by a rate limit.
    blind_since: float | None = None  # Since when its live records have had no level.
    unarmed_since: float | None = None  # Since when it has been sending records with its alert not armed.
    is_flat: bool = False  # Whether its last live record had a level that stands still.

    # For the forecasts.
    forecast_hour: int | None = None
    forecast_fault: str | None = None

    @property
    def has_spoken(self) -> bool:
        """Whether a gauge has ever sent anything, as opposed to a station with imported history alone."""
        return self.heard is not None or self.status is not None or self.alert is not None

    @property
    def simulated(self) -> bool:
        """Whether the gauge says that it reads a simulator."""
        message = self.alert or self.status
        return bool(message and message.simulated)

    @property
    def metered(self) -> bool:
        """Whether the gauge sends only once a minute, to spare its link."""
        return bool(self.status and self.status.metered)

    def has_twin(self, now: float) -> bool:
        """Return whether two runs are taking turns. One late message from before a restart is not enough."""
        return len(self.returns) >= TWIN_RETURNS and now - self.returns[-TWIN_RETURNS] < TWIN_WINDOW_S


@dataclass
class Context:
    """The settings, the store, the link to the broker, the gauges and the clocks."""

    settings: Settings
    db: Database
    link: Link
    name: str  # Gauges send their answers to this name. It is drawn afresh at each start, unless the host has a name.
    counts: Counter[str] = field(default_factory=Counter)
    wake: threading.Event = field(default_factory=threading.Event)  # Set it to start the next round at once.
    gauges: dict[str, GaugeState] = field(default_factory=dict)
    by_id: dict[int, GaugeState] = field(default_factory=dict)
    on_duty: bool = True  # False for a standby, while the other host is alive.
    clock: Callable[[], float] = time.time
    monotonic: Callable[[], float] = time.monotonic

    def __post_init__(self) -> None:
        settings = self.settings
        self.lasting_name = lasting_host_name(self.db, settings)
        self.host_label = settings.host_label
        self.patience_s = settings.notify.silent_after_minutes * SECONDS_PER_MINUTE
        self._only = frozenset(settings.only or ())
        self._retired = frozenset(name for name, station in settings.stations.items() if station.retired)
        self._expected = frozenset(filter(settings.expects_gauge, settings.only or settings.stations))
        for name in sorted(self._expected):
            add_station(self.db, name)
        self.load_gauges()

    def load_gauges(self) -> None:
        """Take in the store's new stations, which an import may have added."""
        for row in list_stations(self.db, after_id=max(self.by_id, default=0)):
            gauge = GaugeState(row.id, row.name, heard=row.heard, ahead=row.ahead)
            if text := last_message(self.db, row.id, topics.STATUS):
                gauge.status = Status.model_validate_json(text)
            if text := last_message(self.db, row.id, topics.ALERT):
                gauge.alert = Alert.model_validate_json(text)
            self.gauges[row.name] = gauge
            self.by_id[row.id] = gauge

    def serves(self, gauge: GaugeState) -> bool:
        """Return whether the station is listed and forecast. The history of one that is not can still be read."""
        return (not self._only or gauge.name in self._only) and gauge.name not in self._retired

    def watches(self, gauge: GaugeState) -> bool:
        """Return whether the station is served, and has a gauge or should have one."""
        return (gauge.has_spoken or self._awaits_first_contact(gauge)) and self.serves(gauge)

    def _awaits_first_contact(self, gauge: GaugeState) -> bool:
        if gauge.name not in self._expected:
            return False
        gauge.has_history = gauge.has_history or newest_recorded_time(self.db, gauge.id) is not None
        return self.settings.expects_gauge(gauge.name, gauge.has_history)

    def reason_to_stop_watching(self, gauge: GaugeState, exercise: bool) -> str | None:
        """Return why an alarm of this station must end although its cause has not been seen to go, or None."""
        if not self.serves(gauge):
            return "This host no longer serves the station."
        if not exercise:
            return None
        is_offline = gauge.status is not None and not gauge.status.online
        is_silent = gauge.heard is None or self.clock() - gauge.heard > self.patience_s
        if is_offline or is_silent or not gauge.simulated:
            return "The simulation has stopped."
        return None

    def gauge_time(self, gauge: GaugeState) -> float:
        """Return the present time by a gauge's clock, in Unix seconds. In a simulation it is far from the host's."""
        return self.clock() + (gauge.ahead or 0)

    def announce(self, gauge: GaugeState, topic: str, payload: bytes, *, qos: int = 0) -> None:
        """Publish a retained message on one of a station's topics, unless another host is on duty."""
        if self.on_duty:
            self.link.publish(topics.topic(gauge.name, topic), payload, qos=qos, retain=True)


def lasting_host_name(db: Database, settings: Settings) -> str:
    """Return the name in the host's topics and CAP messages. A host with no `name` draws one, and keeps it."""
    if settings.name:
        return settings.name
    if get_state(db, DRAWN_NAME) is None:
        set_state(db, DRAWN_NAME, draw_host_name())
    return str(get_state(db, DRAWN_NAME))


def draw_host_name() -> str:
    """Return a name that no other host on the broker will have."""
    return f"host-{secrets.token_hex(4)}"
