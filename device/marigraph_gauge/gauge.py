"""One run of the gauge: each reading goes to the recorder, each record to the log and then to the uplink.

It has no thread and reads no clock. Time comes with the sonar's readings.
"""

import logging
from datetime import datetime

from marigraph_core import __version__
from marigraph_core.entries import Clock as ClockEntry
from marigraph_core.entries import Correction, Entry, Settings, Setup, Start
from marigraph_core.messages import Status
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
ASK_THE_TIME = {False: 30.0, True: 6 * 3600.0}  # how often, by whether the host has lately told it


class Gauge:
    def __init__(self, config: GaugeConfig, log: Log, link: Link, moment: Moment) -> None:
        self._config, self._log, self._now = config, log, moment.monotonic
        self._entries: list[Entry] = []
        self._snapshot_at = self._now
        self.uplink = Uplink(config.station, config.mqtt.metered, link, log)
        self.monitor = Monitor(self._now, config.weather is not None)
        self._awaits_clock: Setup | None = None

        saved = Saved.find(log)
        self._clock = saved.clock if saved and saved.clock.boot == moment.boot else Clock(moment.boot, log.first)
        self.event = saved.event if saved else Event()
        setting = self._clock.read_system(moment, config.trust_clock, log.first)
        setup = saved.setup if saved else config.setup
        self._recorder = Recorder(setup, config.weather is not None, self._clock, self._now)
        if saved:
            self._recorder.resume(saved.recorder, log.records_after(saved.recorder.seq))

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
            self._log_clock(self._clock.confirm("host", offset, self._now, self._log.last + 1))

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
        self._log_clock(clock.read_system(ranging.moment, self._config.trust_clock, self._log.last + 1))
        if self._awaits_clock and clock.offset is not None:
            self.change_setup(self._awaits_clock)
        if clock.confirmed_at != self._now:  # the system has not just vouched for it
            lately = clock.source == "host" and self._now - clock.confirmed_at < ASK_THE_TIME[True]
            self.uplink.ask_the_time(self._now, ASK_THE_TIME[lately])

        before = recorder.next_start
        self._log_records(recorder.feed(ranging))
        if recorder.next_start != before or self._entries or self.uplink.owes_alert:
            visit = Maintenance.find(self._config.data_dir)
            if visit:
                recorder.maintain(self._now, visit.seconds)
            self._commit_and_send(snapshot=self._now - self._snapshot_at >= SNAPSHOT_PERIOD)
            if visit:
                Maintenance.remove(self._config.data_dir)

    def _log_records(self, decided: list[Fields]) -> None:
        for fields in decided:
            self._entries.append(Logged(**self._log.next_key(), time=self._clock.date(fields["monotonic"]), **fields))

    def _log_clock(self, setting: Setting | None) -> None:
        if setting:
            spans = [] if setting.dates_from is None else self._log.runs(setting.dates_from)[-1000:]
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
            states["gauge"] = Saved(setup=recorder.setup, clock=self._clock, event=event, recorder=kept).model_dump()
        entries, self._entries = self._entries, []
        self._log.commit(entries, states)

        held = recorder.in_maintenance(now)
        self.uplink.send_alert(event.message(self._config.station, self._time, state, held))
        self.uplink.send_entries(entries, now, urgent or event.raised)
        self.monitor.review(recorder, self._clock, self._log, now)
        self.uplink.send_status(self._status, (set(self.monitor.faults), held, recorder.setup, self._clock.source), now)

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
