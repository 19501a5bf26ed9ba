"""Running every source of alarms, and passing their changes on. All of this belongs to the writer's thread."""

from collections.abc import Iterable
from itertools import chain

from marigraph.service.alarms.cap import issue_cap_messages
from marigraph.service.alarms.checks import HealthChecks
from marigraph.service.alarms.drills import DrillPlayer
from marigraph.service.alarms.earthquakes import EarthquakeFeed
from marigraph.service.alarms.events import EventGrouper
from marigraph.service.alarms.health import FaultAlarms
from marigraph.service.alarms.register import AlarmRegister
from marigraph.service.alarms.thresholds import ThresholdWatch
from marigraph.service.alarms.waves import WaveAlarms
from marigraph.service.context import Context, GaugeState
from marigraph.service.job import Problem
from marigraph.store import alarms
from marigraph.store.alarms import BY_HOST, WATER_KINDS, WAVE, AlarmChange
from marigraph.store.database import get_state, set_state
from marigraph_core.protocol.messages import Alert, Batch, Level
from marigraph_core.units import SECONDS_PER_DAY

CHANGE_CURSOR = "last_alarm_change"
# This outlasts a weekend. Without a limit, ended alarms would pile up wherever nobody uses the pages.
ENDED_STANDS_FOR_S = 4 * SECONDS_PER_DAY
CAP_ACTIONS = ("raised", "worsened", "ended", "dismissed")


class AlarmMonitor:
    """Listens to the intake, and reviews what only time can show. Call its methods inside a transaction."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self.register = AlarmRegister(context.db, context.clock)
        self.thresholds = ThresholdWatch(context, self.register)
        settings = context.settings.earthquakes
        self.earthquakes = EarthquakeFeed(context, settings) if settings else None
        self._waves = WaveAlarms(context, self.register)
        self._drills = DrillPlayer(context, self.register, self._waves)
        self._faults = FaultAlarms(context, self.register)
        self._checks = HealthChecks(context, self._faults)
        self._grouper = EventGrouper(context, self.register)
        self._cursor = int(get_state(context.db, CHANGE_CURSOR) or 0)

    def on_alert(self, gauge: GaugeState, alert: Alert, live: bool) -> None:
        """Take an `alert` message. `live` is False for a retained one."""
        now = self._context.clock()
        if alert.time and alert.time.timestamp() > now + SECONDS_PER_DAY:
            gauge.postdated = now
        self._waves.take_message(gauge, alert, live)

    def on_level(self, gauge: GaugeState, level: Level) -> None:
        """Take a live record."""
        self._checks.take_live_record(gauge, level)
        self._waves.take_live_record(gauge, level)

    def on_batch(self, gauge: GaugeState, batch: Batch) -> None:
        """Take a batch whose entries have just been stored."""
        self._waves.take_batch(gauge, batch)
        self.thresholds.take_batch(gauge, batch)

    def review(self, problems: Iterable[Problem]) -> None:
        """Do what no message prompts. `problems` are those of the service's jobs."""
        self._waves.review()
        self._drills.play()
        self.thresholds.review()
        self._faults.update(chain(problems, self._checks.problems()))
        for alarm in alarms.ended_unacknowledged(self._context.db, self._context.clock() - ENDED_STANDS_FOR_S):
            self.register.acknowledge(alarm, BY_HOST)

    def collect_changes(self) -> list[AlarmChange]:
        """Group the alarms that have changed, issue their CAP messages, and return the changes.

        Each change is returned once, also across restarts. Those that pages and commands have made are among them.
        """
        db = self._context.db
        changes = alarms.changes_after(db, self._cursor)
        if not changes:
            return []
        waves = [alarm for alarm in alarms.with_ids(db, {change.alarm for change in changes}) if alarm.kind == WAVE]
        if waves:
            self._grouper.regroup(waves)
            self._drills.stop_if_due()
            if self.earthquakes:
                self.earthquakes.find_sources(waves)
            changes = alarms.changes_after(db, self._cursor)
        newsworthy = alarms.with_ids(db, {change.alarm for change in changes if change.action in CAP_ACTIONS})
        if about_water := [alarm for alarm in newsworthy if alarm.kind in WATER_KINDS]:
            issue_cap_messages(self._context, about_water)
        self._cursor = changes[-1].id
        set_state(db, CHANGE_CURSOR, self._cursor)
        return changes
