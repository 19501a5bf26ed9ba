"""`marigraph serve`: starting the parts, watching them, and stopping them."""

import logging
import secrets
import signal
import sqlite3
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, closing
from threading import Thread

from marigraph.service.context import Context
from marigraph.service.ingest.inbox import Inbox
from marigraph.service.ingest.intake import subscriptions
from marigraph.service.messages import heartbeat_topic
from marigraph.service.notices import read_targets, tell_of_stop
from marigraph.service.settings import Settings
from marigraph.service.writer import Vitals, Writer
from marigraph.store.database import opened
from marigraph_core.errors import MarigraphError
from marigraph_core.files import sole_use
from marigraph_core.protocol.mqtt import Connection
from marigraph_core.system import notify_systemd

log = logging.getLogger(__name__)

ROUND = 0.2  # seconds for records to gather; an alert or an answer starts a round at once


def serve(settings: Settings, start_dashboard: Callable[[ExitStack, Settings, Vitals], list[Thread]]) -> None:
    """Run until SIGTERM or Ctrl-C."""
    signals: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda received, _: signals.append(received))
    targets = read_targets(settings.notify.urls_file)
    name = settings.name or f"host-{secrets.token_hex(4)}"
    counts: Counter[str] = Counter()
    inbox = Inbox(counts)
    heartbeats = [heartbeat_topic(settings.standby_for)] if settings.standby_for else []
    link = Connection(
        settings.mqtt_or_embedded,
        subscriptions=subscriptions(name, settings.only) + heartbeats,
        on_message=inbox.put,
        on_connect=lambda: writer.reconnected(),
    )
    running = False

    def on_stop(_: object, error: BaseException | None, __: object) -> None:
        # Other faults at the start are the settings', and whoever changed those is there to see them.
        if error and (running or isinstance(error.__cause__, sqlite3.Error)):
            cause = str(error) if isinstance(error, MarigraphError) else "It met an error: see its log."
            tell_of_stop(targets, settings.data_dir, f"The host {settings.name or ''}".strip(), cause, running)

    with ExitStack() as stack:
        stack.enter_context(sole_use(settings.data_dir, "host"))
        stack.push(on_stop)
        db = stack.enter_context(opened(settings.data_dir, "rwc"))
        writer = stack.enter_context(
            closing(Writer(Context(settings, db, link, name, counts, inbox.wake), inbox, targets))
        )
        threads = []
        if not settings.mqtt:
            from marigraph.service.broker import embedded_broker

            threads.append(stack.enter_context(embedded_broker(settings.broker.port)))
        threads += start_dashboard(stack, settings, writer.vitals)
        stack.enter_context(link)
        log.info("Storing in %s.", settings.data_dir)
        notify_systemd("READY=1")
        running, reported = True, 0.0
        while not signals:
            inbox.wake.wait(ROUND)
            writer.round()
            if dead := [thread.name for thread in threads if not thread.is_alive()] + ["MQTT"] * (not link.alive):
                raise MarigraphError(f"The {dead[0]} thread has died, so the host stops: start it again.")
            if time.monotonic() - reported >= 1:
                reported = time.monotonic()
                notify_systemd("WATCHDOG=1")
        notify_systemd("STOPPING=1")
        writer.round()
