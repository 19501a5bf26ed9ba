"""The process. Its threads only put things in queues, and one loop owns the gauge and feeds the watchdog."""

import logging
import math
import queue
import signal
import time
import zlib
from collections import deque
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from marigraph_core.errors import InputError, MarigraphError
from marigraph_core.files import sole_use, unmounted_disk
from marigraph_core.protocol import topics
from marigraph_core.protocol.commands import Attribution
from marigraph_core.protocol.messages import Status
from marigraph_core.protocol.mqtt import Connection
from marigraph_core.system import notify_systemd
from marigraph_gauge import uplink
from marigraph_gauge.config import load_config
from marigraph_gauge.config_file import LIVE_SETTINGS, ConfigWatcher
from marigraph_gauge.control import local, reports
from marigraph_gauge.control.settings_trial import SettingsTrial
from marigraph_gauge.gauge import Gauge
from marigraph_gauge.log.log import Log
from marigraph_gauge.operations import history
from marigraph_gauge.pins import Pins
from marigraph_gauge.saved_state import crash_loop_guard
from marigraph_gauge.sensors.readings import Ranging, Reading, uptime
from marigraph_gauge.sensors.threads import Sensors

if TYPE_CHECKING:  # These parts are imported only if they are configured, to save memory.
    from marigraph_gauge.camera import Camera
    from marigraph_gauge.control.remote import RemoteControl
    from marigraph_gauge.tad.upload import Upload

logger = logging.getLogger(__name__)

MAX_QUEUED_READINGS = 100
MAX_QUEUED_MESSAGES = 16  # A host asks for one thing at a time, and asks again on silence.
MAX_INCOMING_BYTES = 20_000
HOUSEKEEPING_PERIOD_S = 2.0
READING_TIMEOUT_S = 2.0
FULL_QUEUE_RETRY_S = 0.5


class Incoming(NamedTuple):
    """A message from the broker, with its monotonic time of arrival."""

    topic: str
    payload: bytes
    arrived_at: float


class Daemon:
    """The gauge as a process, with the configuration at `config_path`."""

    def __init__(self, config_path: Path) -> None:
        self._config_path = config_path
        self._watcher = ConfigWatcher(config_path)
        self._config = load_config(config_path)
        self._trial = SettingsTrial(config_path, self._config.data_dir)
        self._readings: queue.Queue[Reading | None] = queue.Queue(MAX_QUEUED_READINGS)  # None only wakes the loop.
        self._messages: deque[Incoming] = deque(maxlen=MAX_QUEUED_MESSAGES)
        self._connections_made = 0
        self._connections_handled = 0
        self._stopping = False
        self._was_signalled = False
        self._folder_lock = ExitStack()
        self._holds_data_folder = False
        self._upload: Upload | None = None
        self._camera: Camera | None = None
        self._remote: RemoteControl | None = None

    def run(self) -> bool:
        """Run until SIGTERM, Ctrl-C, or a remote command. Return whether the gauge should now start again.

        Raises:
            MarigraphError: The gauge cannot start, or one of its threads has died.
        """
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._on_signal)
        with ExitStack() as stack:
            stack.enter_context(self._folder_lock)
            self._claim_data_folder()
            if self._trial.on_start():
                self._config = load_config(self._config_path)
            self._open_parts(stack)
            stack.callback(self._stop)  # This frees any sensor's thread that waits on a full queue.
            with crash_loop_guard(self._log):
                gauge = self._start_gauge()
                if gauge:
                    self._loop(gauge)
                    gauge.close()
        return not self._was_signalled

    def _claim_data_folder(self) -> None:
        """Without its disk the gauge must still measure and alert, so it takes the folder once that is mounted."""
        if not self._holds_data_folder and not unmounted_disk(self._config.data_dir):
            self._folder_lock.enter_context(sole_use(self._config.data_dir, "gauge"))
            self._holds_data_folder = True
            local.discard_requests(self._config.data_dir)

    def _open_parts(self, stack: ExitStack) -> None:
        config = self._config
        self._log = stack.enter_context(closing(Log(config.data_dir, config.station, config.retention_days)))
        self._link = stack.enter_context(self._connection())
        self._pins = stack.enter_context(Pins(config.pins))
        if config.tad:
            from marigraph_gauge.tad.upload import Upload

            self._upload = stack.enter_context(Upload(config.tad, config.data_dir))
        if config.camera:
            from marigraph_gauge.camera import Camera

            self._camera = stack.enter_context(Camera(config.camera, config.mqtt))
        self._sensors = stack.enter_context(Sensors(config, self._put_reading))

    def _connection(self) -> Connection:
        config = self._config
        subscriptions = uplink.subscriptions(config.station)
        if config.remote:
            subscriptions.append(topics.topic(config.station, topics.COMMAND))
        will = Status(station=config.station, online=False, run=self._log.run).model_dump_json(exclude_unset=True)
        return Connection(
            config.mqtt,
            subscriptions=subscriptions,
            on_message=self._on_message,
            on_connect=self._on_connect,
            will=(topics.topic(config.station, topics.STATUS), will.encode()),
            # With a constant name, a restarted gauge evicts its old session, whose will would otherwise come late.
            name=f"marigraph-gauge-{config.station}-{_installation_id(config.data_dir)}",
        )

    def _start_gauge(self) -> Gauge | None:
        """Wait for the sonar's first reading, which brings the time. Return None if the daemon is stopped first."""
        earlier: deque[Reading] = deque(maxlen=MAX_QUEUED_READINGS)
        while not isinstance(reading := self._next_reading(), Ranging):
            if self._stopping:
                return None
            if reading:
                earlier.append(reading)
        gauge = Gauge(self._config, self._log, self._link, reading.moment)
        for each in (*earlier, reading):
            gauge.read(each)
        self._start_remote_control(gauge)
        undone_keys = self._trial.take_undone_keys()
        if undone_keys:
            gauge.perform(history.settings_undone(undone_keys), Attribution())
        logger.info("Station %s is measuring, as run %d.", self._config.station, self._log.run)
        notify_systemd("READY=1")
        return gauge

    def _start_remote_control(self, gauge: Gauge) -> None:
        if self._config.remote is None:
            return
        from marigraph_gauge.control.authentication import Authenticator, read_station_key
        from marigraph_gauge.control.remote import RemoteControl

        try:
            key = read_station_key(self._config.remote.key_file)
        except InputError as error:
            gauge.monitor.report("remote", str(error))  # Measuring must go on without it.
            return
        authenticator = Authenticator(self._config.station, self._log.run, key)
        self._remote = RemoteControl(gauge, self._link, authenticator, self._config_path, self._trial)

    def _loop(self, gauge: Gauge) -> None:
        housekeeping_at = -math.inf
        while not self._stopping:
            reading = self._next_reading()
            if self._connections_made != self._connections_handled:
                self._connections_handled = self._connections_made
                gauge.uplink.reconnected()
            if reading:
                gauge.read(reading, more_waiting=not self._readings.empty())
            if self._messages:
                self._dispatch(self._messages.popleft(), gauge)
            if isinstance(reading, Ranging):
                self._pins.update(gauge.now, alert_raised=gauge.alerts.is_real_alert, online=self._link.connected)
                if time.monotonic() - housekeeping_at >= HOUSEKEEPING_PERIOD_S:
                    housekeeping_at = time.monotonic()
                    self._housekeeping(gauge)

    def _next_reading(self) -> Reading | None:
        threads = (self._sensors, self._link, self._upload, self._camera)
        if not all(each.alive for each in threads if each):
            raise MarigraphError("A thread of the gauge has died, so it stops: see the log above, and start it again.")
        try:
            return self._readings.get(timeout=READING_TIMEOUT_S)
        except queue.Empty:
            return None

    def _dispatch(self, message: Incoming, gauge: Gauge) -> None:
        _, name = topics.split(message.topic)
        if name != topics.COMMAND:
            gauge.receive(*message)
        elif self._remote:
            self._remote.receive(message.payload)
            if self._remote.restart_requested:
                self._stop()

    def _housekeeping(self, gauge: Gauge) -> None:
        # This is reached only while both the sonar's thread and the loop make progress.
        status = reports.status_line(self._log.records_stored, gauge.recorder.latest, self._link.connected)
        notify_systemd(f"WATCHDOG=1\nSTATUS={status}")
        try:
            self._claim_data_folder()
            gauge.monitor.report("folder", None)
        except MarigraphError as error:
            gauge.monitor.report("folder", str(error))  # Stopping would lose the records that are only in memory.
        self._take_up_edits(gauge)
        local.answer_requests(gauge)
        if self._remote:
            self._remote.poll()
        if self._trial.undo_if_overdue():
            self._stop()
        gauge.monitor.report("pins", self._pins.fault)
        if self._upload:
            self._upload.note_board(gauge.monitor.board)
            gauge.monitor.report("tad", self._upload.fault)
        if self._camera:
            self._camera.follow(gauge.alerts.message(gauge.now))
            gauge.monitor.report("camera", self._camera.fault)

    def _take_up_edits(self, gauge: Gauge) -> None:
        edited = self._watcher.poll()
        gauge.monitor.report("configuration", self._watcher.fault)
        if edited:
            setup = gauge.setup.model_copy(update=edited.setup.model_dump(include=set(LIVE_SETTINGS)))
            if setup != gauge.setup:
                gauge.change_setup(setup)

    def _put_reading(self, reading: Reading) -> None:
        while not self._stopping:
            with suppress(queue.Full):
                self._readings.put(reading, timeout=FULL_QUEUE_RETRY_S)
                return

    def _on_message(self, topic: str, payload: bytes, retained: bool) -> None:
        # Of the gauge's own alerts, only the retained one is news. Any other retained message is out of date.
        is_own_alert = topics.split(topic)[1] == topics.ALERT
        if retained == is_own_alert and len(payload) <= MAX_INCOMING_BYTES:
            self._messages.append(Incoming(topic, payload, uptime()))
            with suppress(queue.Full):
                self._readings.put_nowait(None)

    def _on_connect(self) -> None:
        self._connections_made += 1

    def _on_signal(self, *_: object) -> None:
        self._was_signalled = True
        self._stop()

    def _stop(self) -> None:
        self._stopping = True


def _installation_id(data_dir: Path) -> str:
    """Return an id that differs between two gauges with the same name, so that they do not evict each other."""
    machine_id_file = Path("/etc/machine-id")
    machine_id = machine_id_file.read_bytes() if machine_id_file.exists() else b""
    return f"{zlib.crc32(machine_id + bytes(data_dir)):08x}"
