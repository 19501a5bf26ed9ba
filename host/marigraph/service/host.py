"""The service: one loop that writes, with paho, the web server and slow work around it."""

import logging
import secrets
import signal
from collections import Counter
from contextlib import ExitStack

from marigraph.service.alerts import Alerts
from marigraph.service.context import Context
from marigraph.service.inbox import Inbox
from marigraph.service.intake import Intake, subscriptions
from marigraph.service.notices import Notices, read_targets
from marigraph.service.resend import Resender
from marigraph.service.settings import Settings
from marigraph.store import means
from marigraph.store.database import opened, transaction
from marigraph.store.ranges import STALE
from marigraph.store.replica import Replica
from marigraph_core.files import sole_use
from marigraph_core.mqtt import Connection
from marigraph_core.system import notify_systemd

log = logging.getLogger(__name__)
ROUND = 0.2


def serve(settings: Settings) -> None:
    stopping = []
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.append(True))
    with ExitStack() as stack:
        stack.enter_context(sole_use(settings.data_dir, "host"))
        db = stack.enter_context(opened(settings.data_dir, "rwc"))
        if not settings.mqtt:
            from marigraph.service.broker import embedded_broker

            stack.enter_context(embedded_broker(settings.broker.port))
        name = settings.name or f"host-{secrets.token_hex(4)}"
        counts: Counter[str] = Counter()
        inbox = Inbox(counts)
        link = Connection(
            settings.mqtt_or_embedded, subscriptions=subscriptions(name, settings.only), on_message=inbox.put
        )
        context = Context(settings, db, link, name, counts)
        replica = Replica(db, counts)
        replica.hope_again()
        resender = Resender(context, replica)
        notices = Notices(context, read_targets(settings.notify.urls_file))
        intake = Intake(context, replica, resender, Alerts(context, notices).follow)
        stack.enter_context(link)
        notify_systemd("READY=1")
        while not stopping:
            inbox.pressing.wait(ROUND)
            with transaction(db):
                intake.take(inbox.take())
                station = 0
                while station := STALE.next_owner(db, station):
                    means.refresh(db, station)
            resender.ask()
            notices.deliver()
            notify_systemd("WATCHDOG=1")
