"""One run of the gauge: each reading goes to the recorder, and each record to the log and then to the uplink.

It has no thread and reads no clock. Time comes with the sonar's readings.
"""

import logging

from marigraph_core import __version__
from marigraph_core.protocol import topics
from marigraph_core.protocol.commands import Attribution
from marigraph_core.protocol.entries import Setup, Span, StartEntry
from marigraph_core.protocol.messages import Alert, ResendRequest, Status, TimeAnswer
from marigraph_core.quality import RAISED_ABOVE
from marigraph_core.units import SECONDS_PER_HOUR
from marigraph_gauge.alerts import AlertEvent, AlertTracker
from marigraph_gauge.clock import Adjustment, Clock
from marigraph_gauge.config import GaugeConfig
from marigraph_gauge.health import HealthMonitor
from marigraph_gauge.log.log import Log
from marigraph_gauge.operations.executor import Operation, OperationExecutor
from marigraph_gauge.recorder import INTERVALS_PER_MINUTE, Recorder
from marigraph_gauge.saved_state import SavedState
from marigraph_gauge.sensors.readings import Housing, Instant, Ranging, Reading, Weather
from marigraph_gauge.timekeeper import Timekeeper, TimekeeperState
from marigraph_gauge.uplink import Publisher, Uplink

logger = logging.getLogger(__name__)

SAVE_PERIOD_S = SECONDS_PER_HOUR
RETAINED_ALERT_WAIT_S = 10.0


class Gauge:
    """Connects the parts of a running gauge.

    Args:
        config: The configuration.
        log: The open log.
        link: The connection to the broker.
        moment: The time of the first reading.

    Attributes:
        now: The monotonic time of the newest reading.
    """

    def __init__(self, config: GaugeConfig, log: Log, link: Publisher, moment: Instant) -> None:
        self.now = moment.monotonic
        self.config = config
        self._log = log
        saved = SavedState.load(log)
        if saved:
            self._timekeeper = Timekeeper(saved.timekeeper.for_next_run(saved.run, moment.boot), log)
        else:
            self._timekeeper = Timekeeper(TimekeeperState(Clock(moment.boot)), log)
        self._clock = self._timekeeper.clock
        adjustment = self._clock.read_system(moment, config.trust_clock)
        self._log_start(log.previous)

        self.recorder = Recorder(config, saved.setup if saved else config.setup, log, self._clock, self.now)
        self.alerts = AlertTracker(config.station, self.recorder, self._clock, log, self.now)
        self.monitor = HealthMonitor(self.recorder, self._clock, log.storage, config.weather is not None, self.now)
        self.uplink = Uplink(config.station, config.mqtt.metered, link, log)
        self._executor = OperationExecutor(self.recorder, self._clock, log, config.data_dir)

        self._has_resumed = False
        self._has_read_card = log.storage.times_opened > 0
        self._saved_at = self.now
        self._saved_key: object = None
        self._resume(saved)
        self._apply_clock(adjustment)
        self.change_setup(config.setup)

    @property
    def setup(self) -> Setup:
        """The setup that was last given. A corrected height in it may still be waiting for the clock."""
        return self._executor.waiting_setup or self.recorder.setup

    def read(self, reading: Reading, more_waiting: bool = False) -> None:
        """Take a reading from any sensor.

        Args:
            reading: The reading.
            more_waiting: Later readings are already queued. The gauge then catches up a minute at a time, because the
                cleaner and the card take as long for many intervals as for one.
        """
        self.monitor.note(reading)
        if isinstance(reading, Ranging):
            self._advance(reading, more_waiting)
        elif isinstance(reading, Weather | Housing):
            self.recorder.note_weather(reading, self.now)

    def receive(self, topic: str, payload: bytes, arrived_at: float | None = None) -> None:
        """Take a message on one of `uplink.subscriptions`. A malformed one is dropped.

        Args:
            topic: The full topic.
            payload: The message.
            arrived_at: Its monotonic time of arrival, which is later than `now` if the loop has fallen behind.
        """
        _, name = topics.split(topic)
        try:
            if name == topics.REQUEST:
                self.uplink.resend(ResendRequest.decode(payload))
            elif name == topics.ALERT:
                self.alerts.note_retained(Alert.decode(payload))
            elif name == topics.TIME_ANSWER:
                self._take_host_time(TimeAnswer.decode(payload), self.now if arrived_at is None else arrived_at)
        except ValueError:
            logger.debug("Dropped a malformed message on %s.", topic)

    def perform(self, operation: Operation, attribution: Attribution) -> str:
        """Carry out a person's command, and return a sentence for them.

        Raises:
            InputError: The command does not apply, and nothing has changed.
        """
        result = self._executor.perform(operation, attribution, self.now)
        self._commit_and_publish(urgent=True)
        return result

    def change_setup(self, setup: Setup) -> None:
        """Log the setup, and make later records with it."""
        with self._executor.changing_setup(setup, self.now):
            self._commit_and_publish()

    def status(self, online: bool = True) -> Status:
        """Return the present status."""
        config = self.config
        return Status(
            station=config.station,
            online=online,
            run=self._log.run,
            time=self._clock.date(self.now),
            version=__version__,
            latitude=config.latitude,
            longitude=config.longitude,
            setup=self.recorder.setup,
            metered=config.mqtt.metered,
            maintenance=self.recorder.in_maintenance(self.now),
            simulated=bool(self.recorder.simulated),
            takes_commands=config.remote is not None,
            step=self.recorder.step,
            log=self._log.span,
            oldest_seq=self._log.oldest_seq,
            health=self.monitor.health(self.now),
        )

    def close(self) -> None:
        """End the run: log what awaits a verdict, save the state, and say that the gauge is offline."""
        self.recorder.flush()
        self._commit_and_publish(urgent=True)
        self.uplink.send_last_status(self.status(online=False))

    def _advance(self, ranging: Ranging, more_waiting: bool) -> None:
        self.now = ranging.moment.monotonic
        self._apply_clock(self._clock.read_system(ranging.moment, self.config.trust_clock))
        if self._executor.waiting_setup and self._clock.offset is not None:
            self.change_setup(self._executor.waiting_setup)
        ask_period_s = self._clock.ask_host_period(self.now)
        if ask_period_s and not self.config.simulated_time:  # A simulator's time is not the host's.
            self.uplink.ask_time(self.now, ask_period_s)

        self.recorder.feed(ranging)
        intervals_needed = INTERVALS_PER_MINUTE if more_waiting else 1
        intervals_are_due = self.recorder.uncleaned_intervals >= intervals_needed
        if intervals_are_due or self._log.has_uncommitted or self.uplink.alert_is_due:
            self._commit_and_publish()
            self._maintain_log()

    def _take_host_time(self, answer: TimeAnswer, arrived_at: float) -> None:
        offset = self.uplink.clock_offset_from(answer, arrived_at)
        if offset is not None:
            self._apply_clock(self._clock.observe("host", offset, self.now))

    def _apply_clock(self, adjustment: Adjustment | None) -> None:
        if adjustment is None:
            return
        self._timekeeper.log_adjustment(adjustment, self.now)
        self.recorder.align()
        if adjustment.whole_boot:
            self.alerts.redate_onset()

    def _commit_and_publish(self, urgent: bool = False) -> None:
        self.recorder.clean()
        self.alerts.update(self.now)
        entries = self._log.commit(self._state_to_save())

        if self._may_publish_alert():
            self.uplink.send_alert(self.alerts.message(self.now))
        self.uplink.send_entries(entries, self.recorder.setup.datum, self.now, urgent or self.alerts.event.raised)
        self.monitor.review(self.now)
        status_key = (
            set(self.monitor.faults),
            self.recorder.in_maintenance(self.now),
            self.recorder.setup,
            self.recorder.simulated,
            self.recorder.step is None,
            self._clock.state(self.now),
        )
        self.uplink.send_status(self.status, status_key, self.now)

    def _may_publish_alert(self) -> bool:
        """A gauge without its saved state must not call off an alert that an earlier run raised."""
        if self._has_resumed or self.alerts.event.raised:
            return True
        if not self._has_read_card and not self.recorder.alert.armed:
            return False
        return self.uplink.seconds_connected(self.now) >= RETAINED_ALERT_WAIT_S

    def _state_to_save(self) -> dict[str, object]:
        """Return the state each hour, and after any change that replaying the log would not repeat."""
        event = self.alerts.event
        key = (
            self.recorder.revision,
            self.recorder.step is None,
            self._clock.candidate is None,
            self._log.storage.times_opened,
            (event.id, event.raised, event.onset),
        )
        if key == self._saved_key and self.now - self._saved_at < SAVE_PERIOD_S:
            return {}
        self._saved_key = key
        self._saved_at = self.now
        state = SavedState(
            run=self._log.run,
            setup=self.recorder.setup,
            timekeeper=self._timekeeper.state,
            event=event,
            recorder=self.recorder.snapshot(),
        )
        return state.as_states()

    def _resume(self, saved: SavedState | None) -> None:
        if saved:
            self.recorder.resume(saved.recorder, self._log.records_after(saved.run, saved.recorder.seq), self.now)
            self.alerts.resume(saved.event)
            self._has_resumed = True
        elif self._log.previous:
            # The state is lost, but the last records still show whether an alert was raised.
            previous = self._log.previous
            tail = self._log.records_after(previous.run, previous.last - INTERVALS_PER_MINUTE)
            if tail and tail[-1].alert > RAISED_ABOVE:
                self.alerts.resume(AlertEvent.begin(simulated=tail[-1].simulated))

    def _maintain_log(self) -> None:
        self._log.maintain()
        if not self._has_read_card and self._log.storage.times_opened:
            self._has_read_card = True
            saved = SavedState.load(self._log)
            # The card has come back. Its state is worth more than the little that has been learned without it.
            if saved and saved.setup == self.recorder.setup and not self.alerts.event.raised:
                self._resume(saved)
        for span in self._log.unlinked_runs():
            self._log_start(span)

    def _log_start(self, previous: Span | None) -> None:
        self._log.append(StartEntry, time=self._clock.date(self.now), version=__version__, previous=previous)
