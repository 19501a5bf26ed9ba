"""One run of the gauge: each reading goes to the recorder, each record to the log and then to the uplink.

It has no thread and reads no clock. Time comes with the sonar's readings.
"""

import logging
from datetime import datetime

from marigraph_core import __version__
from marigraph_core.protocol.entries import Clock as ClockEntry
from marigraph_core.protocol.entries import Correction, Entry, Settings, Setup, Span, Start
from marigraph_core.protocol.messages import Status
from marigraph_core.quality import RAISED_ABOVE
from marigraph_gauge.alerts import Event
from marigraph_gauge.clock import Clock, Setting
from marigraph_gauge.config import GaugeConfig
from marigraph_gauge.health import Monitor
from marigraph_gauge.log.keeper import Log
from marigraph_gauge.log.tables import Logged
from marigraph_gauge.notes import Calibration, Maintenance
from marigraph_gauge.recorder import Fields, Recorder
from marigraph_gauge.saved import Saved
from marigraph_gauge.sensors.readings import Board, Moment, Ranging, Reading, Weather
from marigraph_gauge.uplink import Link, Uplink

logger = logging.getLogger(__name__)

SNAPSHOT_PERIOD = 3600.0
MOST_RUNS = 999  # that a clock entry can name beside its own
LAST_SEQ = 2**48 - 1


class Gauge:
    def __init__(self, config: GaugeConfig, log: Log, link: Link, moment: Moment) -> None:
        self._config, self._log, self._now = config, log, moment.monotonic
        self._entries: list[Entry] = []
        self._snapshot_at = self._now
        self.uplink = Uplink(config.station, config.mqtt.metered, link, log)
        self.monitor = Monitor(self._now, config.weather is not None)
        self._awaits_clock: Setup | None = None

        saved = Saved.find(log)
        self._clock = Clock(moment.boot)
        if saved and saved.clock.boot == moment.boot:
            self._clock = saved.clock
            self._clock.earlier_runs = [*saved.clock.earlier_runs, saved.run][-MOST_RUNS:]
        setting = self._clock.read_system(moment, config.trust_clock)
        self._disputed = False
        self._resume(saved)
        self._knows_past = log.card.was_read

        self._entries.append(Start(**log.next_key(), time=self._time, version=__version__, previous=log.previous))
        self._log_clock(setting)
        self.change_setup(config.setup)

    def read(self, reading: Reading) -> None:
        if isinstance(reading, Ranging):
            self.monitor.reported["sonar"] = reading.fault
            self._advance(reading)
        elif isinstance(reading, Board):
            self.monitor.board, self.monitor.reported["board"] = reading, reading.fault
        else:
            self.monitor.reported["weather" if isinstance(reading, Weather) else "housing"] = reading.fault
            self._recorder.compensation.note(reading, self._now)

    def receive(self, topic: str, payload: bytes, arrived: float | None = None) -> None:
        """`arrived` is monotonic. It is later than the last reading when the loop has fallen behind."""
        offset = self.uplink.receive(topic, payload, self._now if arrived is None else arrived)
        if offset is not None:
            self._log_clock(self._clock.confirm("host", offset, self._now))

    def change_setup(self, setup: Setup) -> None:
        """Log the setup, and take it up if it is new. A mistyped height also corrects what was recorded."""
        recorder, folder = self._recorder, self._config.data_dir
        old, new = recorder.setup.sensor_height, setup.sensor_height
        note = Calibration.explaining(folder, new)
        since = note.wrong_since if note and new != old else None
        until = self._clock.date(recorder.next_start)
        # A correction must say when it ends, so until the clock is set the old height stays.
        self._awaits_clock = setup if since and not until else None
        if self._awaits_clock:
            setup = setup.model_copy(update={"sensor_height": old})
        if setup != recorder.setup:
            self._log_records(recorder.flush())
            recorder.change_setup(setup, sensor_moved=new != old and not since)
            logger.info("The setup has changed; sensor_height is %s m.", setup.sensor_height)
        self._entries.append(Settings(**self._log.next_key(), time=self._time, setup=setup))
        if since and until:
            offset = round(new - old, 4)
            self._entries.append(
                Correction(**self._log.next_key(), time=self._time, since=since, until=until, offset=offset)
            )
        self._commit_and_send(snapshot=True)
        if note and not self._awaits_clock:
            Calibration.remove(folder)

    @property
    def setup(self) -> Setup:
        """As last given."""
        return self._awaits_clock or self._recorder.setup

    def close(self) -> None:
        self._log_records(self._recorder.flush())
        self._commit_and_send(snapshot=True, urgent=True)
        self.uplink.say_goodbye(self._status(online=False))

    def _advance(self, ranging: Ranging) -> None:
        self._now, recorder, clock = ranging.moment.monotonic, self._recorder, self._clock
        self._log_clock(clock.read_system(ranging.moment, self._config.trust_clock))
        if self._awaits_clock and clock.offset is not None:
            self.change_setup(self._awaits_clock)
        # A simulator's time is not the host's.
        if (period := clock.asking_period(self._now)) and not self._config.simulated_time:
            self.uplink.ask_the_time(self._now, period)

        before = recorder.next_start
        self._log_records(recorder.feed(ranging))
        if recorder.next_start != before or self._entries or self.uplink.owes_alert:
            visit = Maintenance.find(self._config.data_dir)
            if visit:
                recorder.maintain(self._now, visit.seconds)
            self._commit_and_send(snapshot=self._now - self._snapshot_at >= SNAPSHOT_PERIOD)
            if visit:
                Maintenance.remove(self._config.data_dir)
            self._tend_log()

    def _resume(self, saved: Saved | None) -> None:
        config = self._config
        setup = saved.setup if saved else config.setup
        self._recorder = Recorder(setup, config.weather is not None, self._clock, self._now)
        if saved:
            self._recorder.resume(saved.recorder, self._log.records_after(saved.run, saved.recorder.seq))
            self.event = saved.event
        else:
            past = self._log.previous
            tail = self._log.records_after(past.run, past.last - 12) if past else []
            self.event = Event.going_on() if tail and tail[-1].alert > RAISED_ABOVE else Event()
        self.event.orphaned |= self.event.raised and self._recorder.cleaner.alert.level <= RAISED_ABOVE
        self._inherited = self.event.name  # its onset may be from another boot's clock

    def _tend_log(self) -> None:
        log, recorder = self._log, self._recorder
        if log.tend():
            recorder.wants_snapshot = True
            if not self._knows_past:
                self._knows_past, saved = True, Saved.find(log)
                # What the card remembers is worth more than the little that has been learned without it.
                if saved and saved.setup == recorder.setup and not (recorder.cleaner.alert.armed or self.event.raised):
                    self._log_records(recorder.flush())
                    self._resume(saved)
                    self._recorder.carry_on_from(recorder)
        for span in log.unnamed_runs():
            self._entries.append(Start(**log.next_key(), time=self._time, version=__version__, previous=span))

    def _log_records(self, decided: list[Fields]) -> None:
        for fields in decided:
            self._entries.append(Logged(**self._log.next_key(), time=self._clock.stamp(fields["monotonic"]), **fields))

    def _log_clock(self, setting: Setting | None) -> None:
        if self._disputed != bool(self._clock.rival):  # or a restart would forget how long each time has stood
            self._disputed, self._recorder.wants_snapshot = not self._disputed, True
        if setting:
            spans = []
            if setting.whole_boot:
                spans = [Span(run=run, first=0, last=LAST_SEQ) for run in self._clock.earlier_runs] + [self._log.span]
                if self.event.raised and self.event.name != self._inherited:
                    self.event.onset = None  # to be dated again, like the records
            key = self._log.next_key()
            self._entries.append(
                ClockEntry(**key, time=self._time, source=setting.source, offset=setting.offset, spans=spans)
            )
            self._recorder.align()
            logger.info("The clock is set (%s): it is %s.", setting.source, self._time)

    def _commit_and_send(self, snapshot: bool, urgent: bool = False) -> None:
        recorder, event, now = self._recorder, self.event, self._now
        state, states = recorder.cleaner.alert, {}
        if event.follow(state, self._clock, recorder.base):
            snapshot = True  # so that a restart carries on the same event
            logger.warning("The alert %s is %s.", event.name, "raised" if event.raised else "over")
        if snapshot or recorder.wants_snapshot:
            self._snapshot_at = now
            kept = recorder.snapshot(self._log.last)
            states["gauge"] = Saved(
                run=self._log.run, setup=recorder.setup, clock=self._clock, event=event, recorder=kept
            ).model_dump()
        entries, self._entries = self._entries, []
        self._log.commit(entries, states)

        held = recorder.in_maintenance(now)
        # Having lost its memory, the gauge must not call off an alert that it may have raised.
        if self._knows_past or state.armed or event.raised:
            self.uplink.send_alert(event.message(self._config.station, self._time, state, held))
        self.uplink.send_entries(entries, now, urgent or event.raised)
        self.monitor.review(recorder, self._clock, self._log, now)
        self.uplink.send_status(
            self._status, (set(self.monitor.faults), held, recorder.setup, self._clock.state(now)), now
        )

    def _status(self, online: bool = True) -> Status:
        config = self._config
        return Status(
            station=config.station,
            online=online,
            run=self._log.run,
            time=self._time,
            version=__version__,
            latitude=config.latitude,
            longitude=config.longitude,
            setup=self._recorder.setup,
            metered=config.mqtt.metered,
            maintenance=self._recorder.in_maintenance(self._now),
            log=self._log.span,
            oldest_seq=self._log.oldest,
            health=self.monitor.health(self._recorder, self._clock, self._now),
        )

    @property
    def _time(self) -> datetime | None:
        return self._clock.date(self._now)
