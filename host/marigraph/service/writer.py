"""The one thread that writes. Each round stores the messages that have come, and then gives every other part a turn."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from marigraph.service.alarms.monitor import AlarmMonitor
from marigraph.service.alarms.publisher import AlarmPublisher
from marigraph.service.context import Context
from marigraph.service.decisions import DecisionSharing
from marigraph.service.failover import Failover
from marigraph.service.ingest.inbox import Inbox
from marigraph.service.ingest.intake import Intake
from marigraph.service.ingest.resend import Resender
from marigraph.service.job import PeriodicJob, Problem
from marigraph.service.jobs import start_jobs
from marigraph.service.notifications.channels import NotificationChannel
from marigraph.service.notifications.daily import DailyReport
from marigraph.service.notifications.delivery import Deliverer
from marigraph.service.notifications.notifier import Notifier
from marigraph.store import notifications
from marigraph.store.database import set_state, transaction
from marigraph.store.replica import Replica

REVIEW_PERIOD_S = 2.0
STALLED_AFTER_S = 60.0


@dataclass
class Vitals:
    """How the service is doing, for other threads to read. The writer replaces each value whole."""

    started: float = field(default_factory=time.time)
    progressed: float = field(default_factory=time.monotonic)  # When the writer's last round ended.
    connected: bool = False
    broker_fault: str | None = None
    on_duty: bool = True
    reaches_nobody: bool = False  # Every notification channel is failing.
    counts: dict[str, int] = field(default_factory=dict)  # Since the start.
    waiting: dict[str, int] = field(default_factory=dict)  # The length of each queue.

    @property
    def fault(self) -> str | None:
        """Why records are not being stored, or None if they are."""
        if time.monotonic() - self.progressed > STALLED_AFTER_S:
            return "The host has stopped writing to its store."
        if self.connected:
            return None
        return self.broker_fault or "Not yet connected to the broker."

    @property
    def health_fault(self) -> str | None:
        """Why an alert would not get from a gauge to a person, or None if it would."""
        if self.fault is None and self.reaches_nobody:
            return "No notification can be delivered: check the URLs in notify.urls_file."
        return self.fault


class Writer:
    """Owns every part of the service that uses the store.

    Args:
        context: What the parts share.
        inbox: Where the messages from the broker wait.
        channels: Where notifications go.
        start_problems: Problems that were found before the start, and that last until the next one.
    """

    def __init__(
        self,
        context: Context,
        inbox: Inbox,
        channels: list[NotificationChannel],
        start_problems: Sequence[Problem] = (),
    ) -> None:
        self.vitals = Vitals()
        self._context = context
        self._inbox = inbox
        self._start_problems = start_problems
        self._has_reconnected = False
        self._reviewed_at = -math.inf
        with transaction(context.db):
            unlisted = [gauge.id for gauge in context.gauges.values() if not context.serves(gauge)]
            set_state(context.db, "unlisted", str(unlisted))
            replica = Replica(context.db, context.counts)
            replica.retry_missing()
            self._monitor = AlarmMonitor(context)
            self._resender = Resender(context, replica)
            self._intake = Intake(context, replica, self._resender, self._monitor)
            self._failover = Failover(context, on_take_over=self._republish)
            self._decisions = DecisionSharing(context, self._monitor.register)
            self._notifier = Notifier(context, self._monitor.register, channels)
            self._deliverer = Deliverer(context, channels)
            self._publisher = AlarmPublisher(context)
            self._jobs: list[PeriodicJob] = [self._failover, self._decisions, self._notifier]
            if self._monitor.earthquakes:
                self._jobs.append(self._monitor.earthquakes)
            if context.settings.notify.daily_message:
                self._jobs.append(DailyReport(context, channels))
            self._jobs += start_jobs(context, self._monitor.thresholds)
        self._ran_at = dict.fromkeys(self._jobs, -math.inf)

    def reconnected(self) -> None:
        """Note that the link is up again. Any thread may call this."""
        self._has_reconnected = True

    def round(self) -> None:
        """Store, then work, then send."""
        context = self._context
        arrivals = self._inbox.take()
        with transaction(context.db):
            if self._has_reconnected:
                self._follow_reconnection()
            self._failover.take_heartbeats(arrivals)
            self._intake.take(arrivals)
            self._decisions.take(arrivals)
        self._resender.ask()
        with transaction(context.db):
            self._run_jobs()
            if context.monotonic() - self._reviewed_at >= REVIEW_PERIOD_S:
                self._review()
            changes = self._monitor.collect_changes()
            self._notifier.take_changes(changes)
        if changes:
            self._publisher.mark_changed()
        # Only what has been committed is sent. Otherwise a crash could make the host send it twice, in two forms.
        self._deliverer.deliver()
        with transaction(context.db):
            self._publisher.publish()
        self._update_vitals()

    def close(self) -> None:
        """Stop the jobs, and let the notifications that are on their way arrive."""
        for job in self._jobs:
            job.close()
        self._deliverer.close()

    def _follow_reconnection(self) -> None:
        self._has_reconnected = False
        for gauge in self._context.gauges.values():
            gauge.reachable = False  # When it is heard again, it is asked at once for what is missing.
        self._republish()

    def _republish(self) -> None:
        self._monitor.thresholds.republish()
        self._publisher.republish()
        for job in self._jobs:
            job.republish()

    def _run_jobs(self) -> None:
        now = self._context.monotonic()
        for job in self._jobs:
            if now - self._ran_at[job] >= job.period_s:
                self._ran_at[job] = now
                job.run()

    def _review(self) -> None:
        context = self._context
        self._reviewed_at = context.monotonic()
        context.load_gauges()
        self._deliverer.abandon_old()
        problems = [*self._start_problems, *self._deliverer.problems()]
        waiting = {"messages": len(self._inbox), "requests": self._resender.waiting, "influx": 0}
        for job in self._jobs:
            problems += job.problems()
            waiting |= job.queue_lengths()
        self._monitor.review(problems)
        self.vitals.waiting = waiting | {"notices": notifications.count_pending(context.db)}

    def _update_vitals(self) -> None:
        context = self._context
        vitals = self.vitals
        vitals.progressed = time.monotonic()
        vitals.counts = dict(context.counts)
        vitals.connected = context.link.connected
        vitals.broker_fault = context.link.fault
        vitals.on_duty = context.on_duty
        vitals.reaches_nobody = self._deliverer.reaches_nobody
