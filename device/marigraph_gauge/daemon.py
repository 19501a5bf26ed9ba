"""The process: threads that only enqueue, and one loop that owns the gauge and feeds the watchdog."""

import logging
import queue
import signal
import time
import zlib
from collections import deque
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from marigraph_core.errors import MarigraphError
from marigraph_core.files import sole_use
from marigraph_core.protocol import topics
from marigraph_core.protocol.messages import Status
from marigraph_core.protocol.mqtt import Connection
from marigraph_core.system import notify_systemd
from marigraph_gauge import uplink
from marigraph_gauge.config import load_config
from marigraph_gauge.gauge import Gauge
from marigraph_gauge.log.keeper import Log
from marigraph_gauge.pins import Pins
from marigraph_gauge.saved import no_crash_loop
from marigraph_gauge.sensors.readings import Ranging, Reading, uptime
from marigraph_gauge.sensors.station import Sensors

logger = logging.getLogger(__name__)

QUEUED_READINGS = 100
QUEUED_MESSAGES = 16  # a host asks one thing at a time, and asks again
LONGEST_MESSAGE = 10_000
CHORES_PERIOD = 2.0


class Daemon:
    def __init__(self, config_path: Path) -> None:
        self._config_path, self._config = config_path, load_config(config_path)
        self._config_stamp = self._stamp()
        self._readings: queue.Queue[Reading | None] = queue.Queue(QUEUED_READINGS)  # None only wakes the loop
        self._messages: deque[tuple[str, bytes, float]] = deque(maxlen=QUEUED_MESSAGES)
        self._connections = self._connections_seen = 0
        self._stopping = False

    def run(self) -> None:
        """Until SIGTERM or Ctrl-C."""
        config = self._config
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._stop)
        with ExitStack() as stack:
            stack.enter_context(sole_use(config.data_dir, "gauge"))
            log = stack.enter_context(closing(Log(config.data_dir, config.retention_days)))
            will = Status(station=config.station, online=False, run=log.run).model_dump_json(exclude_unset=True)
            self._link = stack.enter_context(
                Connection(
                    config.mqtt,
                    subscriptions=uplink.subscriptions(config.station),
                    on_message=self._on_message,
                    on_connect=self._on_connect,
                    will=(topics.topic(config.station, topics.STATUS), will.encode()),
                    # A restarted gauge evicts its old session, whose will would otherwise come late.
                    name=f"marigraph-gauge-{config.station}-{_machine(config.data_dir)}",
                )
            )
            self._pins = stack.enter_context(Pins(config.pins))
            self._upload = None
            if config.tad:
                from marigraph_gauge.tad.upload import Upload  # only its users pay for urllib

                self._upload = stack.enter_context(Upload(config.tad, config.data_dir))
            self._sensors = stack.enter_context(Sensors(config, self._put))
            try:
                with no_crash_loop(log):
                    self._loop(log)
            finally:
                self._stopping = True

    def _loop(self, log: Log) -> None:
        gauge, chores_at = None, -CHORES_PERIOD
        early: deque[Reading] = deque(maxlen=QUEUED_READINGS)
        while not self._stopping:
            reading = self._next()
            if gauge is None:
                if not isinstance(reading, Ranging):
                    early.extend([reading] if reading else [])
                    continue
                gauge = Gauge(self._config, log, self._link, reading.moment)
                for first in early:
                    gauge.read(first)
                logger.info("Station %s is measuring, as run %d.", self._config.station, log.run)
                notify_systemd("READY=1")
            if self._connections != self._connections_seen:
                self._connections_seen = self._connections
                gauge.uplink.reconnected()
            if reading:
                gauge.read(reading)
            if self._messages:
                gauge.receive(*self._messages.popleft())
            if isinstance(reading, Ranging):
                self._pins.update(
                    reading.moment.monotonic, alert_raised=gauge.event.raised, online=self._link.connected
                )
                if time.monotonic() - chores_at >= CHORES_PERIOD:
                    chores_at = time.monotonic()
                    self._chores(gauge)
        if gauge:
            gauge.close()

    def _next(self) -> Reading | None:
        if not (self._sensors.alive and self._link.alive and (self._upload is None or self._upload.alive)):
            raise MarigraphError("A thread of the gauge has died, so it stops: see the log above, and start it again.")
        try:
            return self._readings.get(timeout=2)
        except queue.Empty:
            return None

    def _chores(self, gauge: Gauge) -> None:
        notify_systemd("WATCHDOG=1")  # reached only when the sonar's thread and this loop both make progress
        gauge.monitor.reported["pins"] = self._pins.fault
        if self._upload:
            self._upload.board = gauge.monitor.board
            gauge.monitor.reported["tad"] = self._upload.fault
        if (stamp := self._stamp()) != self._config_stamp:
            self._config_stamp = stamp
            try:
                edited = load_config(self._config_path)
            except (MarigraphError, OSError) as error:
                gauge.monitor.reported["configuration"] = f"The gauge would not start again: {error}"
                return
            gauge.monitor.reported["configuration"] = None
            # The rest of the file takes effect at the next start.
            survey = edited.setup.model_dump(include={"sensor_height", "bed_level", "datum", "bench_mark"})
            if (setup := gauge.setup.model_copy(update=survey)) != gauge.setup:
                gauge.change_setup(setup)

    def _stamp(self) -> tuple[int, int] | None:
        with suppress(OSError):
            status = self._config_path.stat()
            return status.st_ino, status.st_mtime_ns
        return None

    def _put(self, reading: Reading) -> None:
        while not self._stopping:
            with suppress(queue.Full):
                return self._readings.put(reading, timeout=0.5)
        return None

    def _on_message(self, topic: str, payload: bytes, retained: bool) -> None:
        if not retained and len(payload) <= LONGEST_MESSAGE:
            self._messages.append((topic, payload, uptime()))
            with suppress(queue.Full):
                self._readings.put_nowait(None)

    def _on_connect(self) -> None:
        self._connections += 1

    def _stop(self, *_: object) -> None:
        self._stopping = True


def _machine(data_dir: Path) -> str:
    """Differs between two gauges that were given one name, so that they do not evict each other."""
    identity = Path("/etc/machine-id")
    return f"{zlib.crc32((identity.read_bytes() if identity.exists() else b'') + bytes(data_dir)):08x}"
