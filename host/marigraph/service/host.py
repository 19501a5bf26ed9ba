"""`marigraph serve`: starting the parts, watching them, reloading the settings, and stopping."""

import logging
import signal
import sqlite3
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from threading import Thread
from typing import NamedTuple

from marigraph.service.context import Context, draw_host_name, lasting_host_name
from marigraph.service.ingest.inbox import Inbox
from marigraph.service.ingest.intake import subscriptions
from marigraph.service.job import Problem
from marigraph.service.messages import ALARMS_TOPIC, DECISIONS_TOPIC, HEARTBEAT_TOPIC, AlarmList, host_topic
from marigraph.service.notifications.channels import NotificationChannel, read_channels
from marigraph.service.notifications.stop import notify_of_stop
from marigraph.service.settings import Settings
from marigraph.service.writer import Vitals, Writer
from marigraph.store.database import opened
from marigraph_core.errors import MarigraphError
from marigraph_core.files import sole_use
from marigraph_core.protocol.mqtt import Connection
from marigraph_core.system import notify_systemd

log = logging.getLogger(__name__)

ROUND_PERIOD_S = 0.2  # Records gather for this long. An alert or an answer starts a round at once.
WATCHDOG_PERIOD_S = 1.0

# It starts the web server, has the stack stop it, and returns its threads. The web package provides it.
StartDashboard = Callable[[ExitStack, Settings, Vitals], list[Thread]]


class HostConfiguration(NamedTuple):
    """host.toml and the URLs that it names."""

    settings: Settings
    channels: list[NotificationChannel]

    @classmethod
    def read(cls, path: Path) -> "HostConfiguration":
        settings = Settings.load(path)
        return cls(settings, read_channels(settings.notify.urls_file))


class RunningHost:
    """The store, the broker, the dashboard and the link, all started from one configuration. `stack` stops them."""

    def __init__(
        self,
        stack: ExitStack,
        configuration: HostConfiguration,
        start_dashboard: StartDashboard,
        problems: list[Problem],
    ) -> None:
        settings = configuration.settings
        stack.enter_context(sole_use(settings.data_dir, "host"))
        db = stack.enter_context(opened(settings.data_dir, "rwc"))
        name = settings.name or draw_host_name()
        counts: Counter[str] = Counter()
        self._inbox = Inbox(counts)

        farewell = AlarmList(host=lasting_host_name(db, settings), online=False, on_duty=False)
        will = (host_topic(farewell.host, ALARMS_TOPIC), farewell.model_dump_json().encode())
        from_other_host = [host_topic(settings.standby_for, HEARTBEAT_TOPIC)] if settings.standby_for else []
        if settings.first_host_of_pair:
            from_other_host.append(host_topic(settings.first_host_of_pair, DECISIONS_TOPIC))
        self._link = Connection(
            settings.mqtt_or_embedded,
            subscriptions=subscriptions(name, settings.only) + from_other_host,
            on_message=self._inbox.put,
            on_connect=lambda: self.writer.reconnected(),
            will=will,
        )
        context = Context(settings, db, self._link, name, counts, self._inbox.wake)
        self.writer: Writer = Writer(context, self._inbox, configuration.channels, problems)
        stack.enter_context(closing(self.writer))

        self._threads = []
        if not settings.mqtt:
            from marigraph.service.broker import embedded_broker  # It is slow to import, and most hosts do without.

            self._threads.append(stack.enter_context(embedded_broker(settings.broker.port)))
        self._threads += start_dashboard(stack, settings, self.writer.vitals)
        stack.enter_context(self._link)
        stack.callback(self._link.publish, *will, qos=1, retain=True)  # The broker drops the will at a clean stop.
        log.info("Storing in %s.", settings.data_dir)

    def run_until(self, signals: list[int]) -> None:
        """Do the writer's rounds until a signal has been put in the list.

        Raises:
            MarigraphError: A thread has died.
        """
        watchdog_fed_at = 0.0
        while not signals:
            self._inbox.wake.wait(ROUND_PERIOD_S)
            self.writer.round()
            dead = [thread.name for thread in self._threads if not thread.is_alive()]
            if not self._link.alive:
                dead.append("MQTT")
            if dead:
                raise MarigraphError(f"The {dead[0]} thread has died, so the host stops: start it again.")
            if time.monotonic() - watchdog_fed_at >= WATCHDOG_PERIOD_S:
                watchdog_fed_at = time.monotonic()
                notify_systemd("WATCHDOG=1")


def serve(path: Path, start_dashboard: StartDashboard) -> None:
    """Run the host until SIGTERM or Ctrl-C. SIGHUP reloads the settings.

    A reload stops every part and starts it again, so every setting takes effect. That takes about a second. Nothing is
    lost in it, because alerts are retained by the broker and records are asked for again.

    Args:
        path: host.toml.
        start_dashboard: Starts the web server.
    """
    signals: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda received, _: signals.append(received))
    working = HostConfiguration.read(path)
    has_run = False
    try:
        while all(received == signal.SIGHUP for received in signals):
            with ExitStack() as stack:
                if has_run:
                    signals.remove(signal.SIGHUP)
                    host, working = _reload(stack, path, working, start_dashboard)
                else:
                    host = RunningHost(stack, working, start_dashboard, [])
                has_run = True
                notify_systemd("READY=1")
                host.run_until(signals)
                notify_systemd("RELOADING=1" if set(signals) == {signal.SIGHUP} else "STOPPING=1")
                host.writer.round()
    except Exception as error:
        settings = working.settings
        # Any other fault at the start is in the settings, and whoever changed them is there to see it.
        if has_run or _is_fault_of_store(error, settings.data_dir):
            cause = str(error) if isinstance(error, MarigraphError) else "It met an error: see its log."
            notify_of_stop(working.channels, settings.data_dir, settings.host_label, cause)
        raise


def _reload(
    stack: ExitStack, path: Path, working: HostConfiguration, start_dashboard: StartDashboard
) -> tuple[RunningHost, HostConfiguration]:
    """Start from the file as it is now. If that fails, go back to the configuration that worked, and say so."""
    try:
        configuration = HostConfiguration.read(path)
        with ExitStack() as attempt:
            host = RunningHost(attempt, configuration, start_dashboard, [])
            stack.enter_context(attempt.pop_all())
    except (MarigraphError, OSError, ModuleNotFoundError) as error:
        text = f"{str(error).rstrip('.')}. It goes on with its old settings, but would not start with these."
        problem = Problem("settings", "cannot use its new settings", text, ends_at_once=True)
        return RunningHost(stack, working, start_dashboard, [problem]), working
    log.info("Reloaded %s.", path)
    return host, configuration


def _is_fault_of_store(error: Exception, data_dir: Path) -> bool:
    cause = error.__cause__ or error
    if isinstance(cause, OSError) and cause.filename:
        return Path(cause.filename).absolute().is_relative_to(data_dir.absolute())
    return isinstance(cause, sqlite3.Error)
