"""The one thread that writes. Each round stores what has come, then gives each other part its turn."""

import time
from dataclasses import dataclass, field

from marigraph.service.alerts import Alerts
from marigraph.service.context import Context
from marigraph.service.failover import Duty
from marigraph.service.ingest.inbox import Inbox
from marigraph.service.ingest.intake import Intake
from marigraph.service.ingest.resend import Resender
from marigraph.service.jobs import start_jobs
from marigraph.service.notices import Notices, Target
from marigraph.service.thresholds import ThresholdWatch
from marigraph.service.troubles import Troubles
from marigraph.store.database import transaction, value
from marigraph.store.replica import Replica

REVIEW_EVERY = 2.0  # seconds
REFRESHES_A_SECOND = 40  # of live stations' means; each of 2,000 then has its turn within a minute
BACKLOG_SPAN = 900  # seconds of stale means that are more than live records would leave
STALLED_AFTER = 60.0


@dataclass
class Vitals:
    """How the service is, for other threads to read. The writer replaces each value whole."""

    started: float = field(default_factory=time.time)
    progressed: float = field(default_factory=time.monotonic)  # the end of the writer's last round
    connected: bool = False
    broker_fault: str | None = None
    on_duty: bool = True
    counts: dict[str, int] = field(default_factory=dict)  # since the start
    waiting: dict[str, int] = field(default_factory=dict)  # the length of each queue

    @property
    def fault(self) -> str | None:
        """Why records are not being stored, or None if they are."""
        if time.monotonic() - self.progressed > STALLED_AFTER:
            return "The host has stopped writing to its store."
        return None if self.connected else self.broker_fault or "Not yet connected to the broker."


class Writer:
    def __init__(self, context: Context, inbox: Inbox, targets: list[Target]) -> None:
        self.vitals = Vitals()
        self._context, self._inbox = context, inbox
        with transaction(context.db):
            replica = Replica(context.db, context.counts)
            replica.hope_again()
            self._notices = Notices(context, targets)
            self._troubles = Troubles(context, self._notices)
            self._thresholds = ThresholdWatch(context, self._notices)
            self._jobs = start_jobs(context, self._thresholds)
        self._resender = Resender(context, replica)
        alerts = Alerts(context, self._notices, self._thresholds.look_back)
        self._intake = Intake(context, replica, self._resender, alerts)
        self._duty = Duty(context, self._notices)
        self._reconnected = False
        self._reviewed, self._refreshed, self._turn = 0.0, context.monotonic(), 0

    def reconnected(self) -> None:
        """May be called from any thread."""
        self._reconnected = True

    def round(self) -> None:
        context, arrivals = self._context, self._inbox.take()
        with transaction(context.db):
            if self._reconnected:
                self._reconnected = False
                for gauge in context.gauges.values():
                    gauge.reachable = False  # until it is heard again, and then it is asked at once
                self._repeat_retained()
            for beat in (each for each in arrivals if each.topic == self._duty.topic and not each.retained):
                self._duty.hear(beat.payload)
            self._intake.take(arrivals)
        self._resender.ask()
        with transaction(context.db):
            for job in self._jobs:
                job.run()
            if context.monotonic() - self._reviewed >= REVIEW_EVERY:
                self._review()
        with transaction(context.db):  # of its own: a notice that was sent but not yet committed could go twice
            self._notices.deliver()
        self.vitals.progressed, self.vitals.counts = time.monotonic(), dict(context.counts)
        self.vitals.connected, self.vitals.broker_fault = context.link.connected, context.link.fault

    def close(self) -> None:
        for job in self._jobs:
            job.close()
        self._notices.close()

    def _review(self) -> None:
        context, db = self._context, self._context.db
        self._reviewed = context.monotonic()
        context.load_gauges()
        if self._duty.tend():
            self._repeat_retained()
        self._troubles.review(
            {
                "duty": self._duty.trouble,
                **{each.kind: each.text for job in self._jobs for each in job.problems() if not each.gauge},
            }
        )
        self.vitals.on_duty = context.on_duty
        self.vitals.waiting = {
            "messages": len(self._inbox),
            "requests": self._resender.waiting,
            "influx": 0,
            **{name: length for job in self._jobs for name, length in job.queue_lengths().items()},
            "notices": value(db, "SELECT count(*) FROM outbox"),
        }

    def _repeat_retained(self) -> None:
        """The broker may have lost them."""
        for gauge in filter(self._context.serves, self._context.gauges.values()):
            self._thresholds.repeat(gauge)
        for job in self._jobs:
            job.republish()
