"""From readings to records in the log: the echo stage, the speed of sound, and then the cleaner.

All three work in station time, which is monotonic time plus an offset. Station time never steps back, runs on across
restarts, and has its 5 s intervals on the same grid as UTC once the clock is set.
"""

import logging
import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from marigraph_core.averages import median
from marigraph_core.cleaning.cleaner import Cleaner
from marigraph_core.cleaning.samples import AlertState, Samples, Verdicts
from marigraph_core.protocol.entries import INTERVAL_S, Setup
from marigraph_core.protocol.messages import Step
from marigraph_core.quality import Flag, Reason
from marigraph_core.units import MILLIMETRES_PER_METRE, SECONDS_PER_MINUTE
from marigraph_gauge import levels
from marigraph_gauge.clock import Clock
from marigraph_gauge.compensation import QUANTITIES, Compensator, Conditions
from marigraph_gauge.config import GaugeConfig
from marigraph_gauge.echoes import Echoes, Interval
from marigraph_gauge.log.log import Log
from marigraph_gauge.log.tables import LoggedRecord
from marigraph_gauge.sensors.readings import Housing, Ranging, Weather

logger = logging.getLogger(__name__)

INTERVALS_PER_MINUTE = SECONDS_PER_MINUTE // INTERVAL_S
MAX_MISSED_START_S = 1.0  # The run's first interval is kept if no more of it than this was missed.
MAX_TAIL_TIME_ERROR_S = 600.0
MAX_PUBLISHED_MAGNITUDE = 1e5


@dataclass
class RecorderState:
    """What one run leaves for the next. Times are in station time."""

    seq: int  # the last entry that this state takes in
    boot: str
    clock_offset: float | None  # None unless a source had confirmed it
    station_offset: float
    last_interval: float
    maintenance_until: float
    compensator: dict[str, Any]
    cleaner: dict[str, Any]
    simulated: bool | None = None
    step_began: float | None = None  # the Unix time of an unsettled step


class Measurement(NamedTuple):
    """An interval that has been measured, and awaits the cleaner's verdict."""

    interval: Interval
    conditions: Conditions
    level_raw: float
    monotonic: float
    simulated: bool


class Recorder:
    """Appends one record to the log for each interval. Arguments named `now` are monotonic times in seconds.

    Attributes:
        setup: The setup of the records that are being made.
        latest: The newest record of this run.
        simulated: Whether the readings come from a simulator. None until that is known.
        revision: Counts the changes that replaying the log would not repeat. After each, the state must be saved.
    """

    def __init__(self, config: GaugeConfig, setup: Setup, log: Log, clock: Clock, now: float) -> None:
        self.setup = setup
        self.latest: LoggedRecord | None = None
        self.simulated: bool | None = None
        self.revision = 0
        self._config = config
        self._log = log
        self._clock = clock
        self._echoes = Echoes()
        self._compensator = _new_compensator(config)
        self._cleaner = Cleaner(levels.site(setup))
        self._started_at = now
        self._station_offset = 0.0
        # These three are in station time.
        self._last_interval = -math.inf  # the start of the newest interval that was measured
        self._maintenance_until = -math.inf
        self._realigned_until = -math.inf
        # Station time skips a power cut of unknown length. So a step from before a reboot keeps its Unix time here.
        self._earlier_dates: dict[float, float] = {}
        self._uncleaned: list[Samples] = []
        self._awaiting_verdict: dict[float, Measurement] = {}
        self._last_minute: deque[Interval] = deque(maxlen=INTERVALS_PER_MINUTE)
        self.align()

    @property
    def alert(self) -> AlertState:
        """The cleaner's alert, as of the newest interval."""
        return self._cleaner.alert

    @property
    def step(self) -> Step | None:
        """The step in the level that nobody has settled yet, if there is one."""
        step = self._cleaner.step
        if step is None:
            return None
        since = self.date(step.since)
        if step.since in self._earlier_dates:
            since = datetime.fromtimestamp(self._earlier_dates[step.since], UTC)
        return Step(since=since, size=round(step.size, 3))

    @property
    def uncleaned_intervals(self) -> int:
        """How many intervals wait for `clean`."""
        return len(self._uncleaned)

    @property
    def last_minute(self) -> Sequence[Interval]:
        """The newest intervals from the echo stage."""
        return self._last_minute

    @property
    def temperature_error(self) -> float | None:
        """How far the level still follows the air's temperature, in m/°C."""
        return rounded(self._cleaner.temperature_error, 4)

    @property
    def sun_heating_c(self) -> float | None:
        """What the housing of a stock sensor has been learned to gain in full sun, in °C."""
        heating_c = self._compensator.sun_heating_c
        return None if heating_c is None else rounded(heating_c, 1)

    @property
    def next_interval_start(self) -> float:
        """The monotonic time from which intervals are still to be measured."""
        return max(self._last_interval + INTERVAL_S - self._station_offset, self._started_at - MAX_MISSED_START_S)

    def date(self, station_time: float) -> datetime | None:
        """Return a station time in UTC, or None if it is NaN or the clock is unset."""
        return self._clock.date(station_time - self._station_offset) if math.isfinite(station_time) else None

    def weather_age(self, now: float) -> float | None:
        """Return the seconds since the air's temperature last came, or None if it never has."""
        return self._compensator.age(now)

    def weather_is_fresh(self, now: float) -> bool:
        """Return whether the air's temperature is recent enough to use."""
        return self._compensator.is_fresh(now)

    def in_maintenance(self, now: float) -> bool:
        """Return whether maintenance is on."""
        return now + self._station_offset < self._maintenance_until

    def note_weather(self, reading: Weather | Housing, now: float) -> None:
        """Take a reading of the weather station, or of the thermometer on the sonar's housing."""
        self._compensator.note(reading, now)

    def feed(self, ranging: Ranging) -> None:
        """Take the sonar's readings. The intervals that they complete wait for `clean`."""
        self._note_source(ranging.simulated)
        now = ranging.moment.monotonic
        readings = [(time + self._station_offset, range_mm) for time, range_mm in ranging.readings]
        run_start = self._started_at + self._station_offset - MAX_MISSED_START_S
        for interval in self._echoes.feed(readings, now + self._station_offset):
            if interval.start <= self._realigned_until and math.isnan(interval.range_mm):
                continue  # `align` cut this interval short, so its lack of echoes is no fault.
            if interval.start > max(self._last_interval, run_start):
                self._measure(interval, now)

    def clean(self) -> None:
        """Give the cleaner the waiting intervals, and log the records whose verdicts are in."""
        if self._uncleaned:
            samples = Samples(*(np.concatenate(columns) for columns in zip(*self._uncleaned, strict=True)))
            self._uncleaned.clear()
            self._log_verdicts(self._cleaner.feed(samples))

    def flush(self) -> None:
        """Log the intervals that await their verdicts, judged on what is known now."""
        self.clean()
        self.revision += 1
        self._log_verdicts(self._cleaner.flush())

    def align(self) -> None:
        """Move station time forward, by less than one interval, onto the grid of the clock."""
        if self._clock.offset is None:
            return
        # The second modulo is for a tiny negative number, which the first turns into exactly INTERVAL_S.
        self._station_offset += round(self._clock.offset - self._station_offset, 3) % INTERVAL_S % INTERVAL_S
        self._realigned_until = self._last_interval + 2 * INTERVAL_S
        self.revision += 1

    def change_setup(self, setup: Setup, sensor_moved: bool) -> None:
        """Make later records with a new setup, so that the change in their level does not look like a wave.

        Args:
            setup: The new setup. A new height in it settles any step.
            sensor_moved: The height differs because the sensor is elsewhere, and not because it was mistyped.
        """
        self.flush()
        old = self.setup
        self.setup = setup
        self._cleaner = Cleaner.restore(levels.site(setup), self._cleaner.snapshot())
        height_change = setup.sensor_height - old.sensor_height
        if height_change:
            self.settle_step()
        compensation_changed = (
            old.compensation != setup.compensation or old.assumed_temperature != setup.assumed_temperature
        )
        if sensor_moved:
            self._echoes.reset()
        if sensor_moved or compensation_changed:
            self._cleaner.lose_track()
        elif height_change:
            self._cleaner.shift_datum(height_change)

    def settle_step(self) -> None:
        """Take the levels since the unsettled step, if there is one, as the water's."""
        if self.step:
            self.flush()
            self._cleaner.settle_step()

    def set_maintenance(self, now: float, seconds: float) -> None:
        """Start maintenance for this long, or end it with 0."""
        self._maintenance_until = now + self._station_offset + seconds
        self.revision += 1

    def snapshot(self) -> RecorderState:
        """Return the state as of the log's newest entry. Call `clean` first."""
        step = self.step
        return RecorderState(
            seq=self._log.last,
            boot=self._clock.boot,
            clock_offset=self._clock.confirmed_offset,
            station_offset=self._station_offset,
            last_interval=self._last_interval,
            maintenance_until=self._maintenance_until,
            compensator=self._compensator.snapshot(),
            cleaner=self._cleaner.snapshot(),
            simulated=self.simulated,
            step_began=step.since.timestamp() if step and step.since else None,
        )

    def resume(self, state: RecorderState, tail: Sequence[LoggedRecord], now: float) -> None:
        """Go on from an earlier run. This may be called late, when a card that had failed comes back.

        Args:
            state: What that run last saved.
            tail: The records that it logged after saving.
            now: The monotonic time.
        """
        self.flush()
        maintenance_left_s = self._maintenance_until - (now + self._station_offset)
        self._started_at = now
        self._echoes = Echoes()
        self._station_offset = state.station_offset
        self._last_interval = state.last_interval
        self.simulated = state.simulated
        self._compensator.restore(state.compensator, tail[-1].sound_factor if tail else None)
        try:
            self._cleaner = Cleaner.restore(levels.site(self.setup), state.cleaner)
        except ValueError as error:
            logger.warning("The cleaner's saved state cannot be used (%s), so it starts afresh.", error)
        if self._cleaner.step and state.step_began is not None:
            self._earlier_dates = {self._cleaner.step.since: state.step_began}
        self._replay(tail)
        if state.boot != self._clock.boot:
            self._bridge_reboot(state.clock_offset, now)
        self.align()
        self._maintenance_until = max(state.maintenance_until, now + self._station_offset + maintenance_left_s)

    def _bridge_reboot(self, old_clock_offset: float | None, now: float) -> None:
        """Monotonic time began again, so find the offset that lets station time run on."""
        clock_offset = self._clock.confirmed_offset
        gap_is_known = False
        if old_clock_offset is not None and clock_offset is not None:
            self._station_offset += clock_offset - old_clock_offset
            gap_is_known = now + self._station_offset > self._last_interval
        if math.isfinite(self._last_interval) and not gap_is_known:
            self._station_offset = round(self._last_interval + 2 * INTERVAL_S - now, 3)
            self._cleaner.lose_track()

    def _replay(self, tail: Sequence[LoggedRecord]) -> None:
        """Feed logged records to the cleaner again, to bring it to the state that it had."""
        # A damaged row may hold a time far ahead, which would stall every later record. So each time is compared
        # with the one that its seq implies.
        origins = _column(tail, "monotonic") - INTERVAL_S * _column(tail, "seq")
        if not np.isfinite(origins).any():
            return
        tail = list(
            compress(tail, abs(origins - median(origins[np.isfinite(origins)].tolist())) < MAX_TAIL_TIME_ERROR_S)
        )
        times = ((_column(tail, "monotonic") + self._station_offset) / INTERVAL_S).round() * INTERVAL_S
        is_new = times > self._last_interval
        if not is_new.any():
            return
        tail = list(compress(tail, is_new))
        samples = Samples(
            time=times[is_new],
            level=_column(tail, "level_raw"),
            reason=_column(tail, "sensed").astype(np.int8),
            pressure=_column(tail, "pressure"),
            wind_speed=_column(tail, "wind_speed"),
            wind_direction=_column(tail, "wind_direction"),
            air_temperature=_column(tail, "air_temperature"),
            sensor_error=_column(tail, "sensor_error"),
        )
        self._cleaner.feed(samples)
        self._last_interval = float(times[-1])

    def _note_source(self, simulated: bool | None) -> None:
        """A simulator's sea must not teach a real station anything, nor leave it an alert."""
        if simulated is None or simulated == self.simulated:
            return
        if self.simulated is not None:
            self.flush()
            if simulated:
                self._cleaner.lose_track()
            else:
                self._cleaner = Cleaner(levels.site(self.setup))
                self._compensator = _new_compensator(self._config)
        self.simulated = simulated
        self.revision += 1

    def _measure(self, interval: Interval, now: float) -> None:
        self._last_minute.append(interval)
        if interval.start < self._maintenance_until:
            interval = interval._replace(reason=Reason.MAINTENANCE)
        elif self._last_interval < self._maintenance_until:
            self._echoes.reset()  # Maintenance has just ended, and the technician may have moved the sensor.
        monotonic = round(interval.start - self._station_offset, 3)
        unix_time = None if self._clock.offset is None else monotonic + self._clock.offset
        conditions = self._compensator.next_interval(self.setup, interval, now, unix_time)
        if conditions.jump:
            self._allow_for_factor_jump(conditions.jump)
        sample = levels.samples(
            [interval], self.setup, conditions.sound_factor, conditions.weather, conditions.sensor_error
        )
        self._last_interval = interval.start
        self._awaiting_verdict[interval.start] = Measurement(
            interval=interval,
            conditions=conditions,
            level_raw=sample.level[0],
            monotonic=monotonic,
            simulated=bool(self.simulated),
        )
        self._uncleaned.append(sample)

    def _allow_for_factor_jump(self, jump: float) -> None:
        """The first weather changes the sound factor at once. Tell the cleaner, or it would see a wave."""
        self.flush()
        ranges_mm = [interval.range_mm for interval in self._last_minute if math.isfinite(interval.range_mm)]
        if ranges_mm:
            self._cleaner.shift_datum(-jump * ranges_mm[-1] / MILLIMETRES_PER_METRE)
        else:
            self._cleaner.lose_track()

    def _log_verdicts(self, verdicts: Verdicts) -> None:
        for index, time in enumerate(verdicts.time.tolist()):
            # A sample that an earlier run left without a verdict has no measurement here, and makes no record.
            measurement = self._awaiting_verdict.pop(time, None)
            if measurement:
                self.latest = self._log_record(measurement, verdicts, index)

    def _log_record(self, measurement: Measurement, verdicts: Verdicts, index: int) -> LoggedRecord:
        interval = measurement.interval
        conditions = measurement.conditions
        flag = Flag(int(verdicts.flag[index]))
        reason = Reason(int(verdicts.reason[index]))
        if conditions.uncorrected and flag == Flag.GOOD:
            flag = Flag.SUSPECT
            reason = Reason.UNCORRECTED
        level = rounded(verdicts.level[index], 4)
        return self._log.append(
            LoggedRecord,
            time=self._clock.stamp(measurement.monotonic),
            monotonic=measurement.monotonic,
            level=level,
            uncertainty=None if level is None else conditions.uncertainty,
            level_raw=rounded(measurement.level_raw, 4),
            level_filtered=rounded(verdicts.level_filtered[index], 4),
            flag=flag,
            reason=reason.label,
            alert=int(verdicts.alert[index]),
            departure=rounded(verdicts.departure[index], 3),
            range_mm=rounded(interval.range_mm, 1),
            echoes=interval.echoes,
            spread=rounded(interval.spread, 3),
            housing_temperature=conditions.housing_temperature,
            sound_factor=conditions.sound_factor,
            weather_stale=conditions.stale,
            sensed=int(interval.reason),
            sensor_error=conditions.sensor_error,
            simulated=measurement.simulated,
            **{name: getattr(conditions.weather, name) for name in QUANTITIES},
        )


def rounded(value: float, digits: int) -> float | None:
    """Round a value for a message. Return None for NaN, and for a size that a message could not carry."""
    return round(float(value), digits) if abs(value) < MAX_PUBLISHED_MAGNITUDE else None


def _new_compensator(config: GaugeConfig) -> Compensator:
    return Compensator(config.weather is not None, config.latitude, config.longitude, config.sonar.shaded)


def _column(records: Sequence[LoggedRecord], name: str) -> np.ndarray:
    return np.array([getattr(record, name) for record in records], float)
