"""From readings to records: echoes, sound speed, then the cleaner.

All three work on the station's own time, which is monotonic time plus `base`. It never steps back, runs on
across restarts, and has its 5 s cells on UTC's once the clock is known.
"""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from marigraph_core.cleaning.cleaner import Cleaner
from marigraph_core.cleaning.samples import Samples, Verdicts
from marigraph_core.protocol.entries import INTERVAL, Setup
from marigraph_core.quality import Flag, Reason
from marigraph_gauge import levels
from marigraph_gauge.clock import Clock
from marigraph_gauge.compensation import QUANTITIES, Compensation
from marigraph_gauge.echoes import Echoes, Interval
from marigraph_gauge.log.tables import Logged
from marigraph_gauge.sensors.readings import Ranging

logger = logging.getLogger(__name__)

Fields = dict[str, Any]  # of a record, less its key and time


@dataclass
class Snapshot:
    seq: int  # the last entry that it takes in
    boot: str
    offset: float | None  # the clock's, if a source vouched for it
    base: float
    fed: float
    maintenance_until: float
    sound_factor: float
    cleaner: dict[str, Any]


class Recorder:
    def __init__(self, setup: Setup, has_weather_station: bool, clock: Clock, now: float) -> None:
        self.setup, self._clock = setup, clock
        self.compensation = Compensation(has_weather_station)
        self.cleaner = Cleaner(levels.site(setup))
        self.base = 0.0
        self.maintenance_until = -math.inf
        self.wants_snapshot = True  # something has happened that replaying records would not repeat
        self._echoes = Echoes()
        self._started = now
        self._fed = -math.inf  # the newest sample that the cleaner has
        self._cut_until = -math.inf
        self._undecided: dict[float, tuple[Fields, bool]] = {}  # with whether it went uncorrected
        self.recent: list[Interval] = []  # the last minute, for health
        self.dry = False
        self.align()

    def align(self) -> None:
        """Move forward, by less than an interval, onto the clock's grid."""
        if self._clock.offset is not None:
            self.base += round(self._clock.offset - self.base, 3) % INTERVAL % INTERVAL
            self.wants_snapshot = True
            self._cut_until = self._fed + 2 * INTERVAL

    def feed(self, ranging: Ranging) -> list[Fields]:
        now = ranging.moment.monotonic
        readings = [(time + self.base, millimetres) for time, millimetres in ranging.readings]
        decided = []
        for interval in self._echoes.feed(readings, now + self.base):
            if interval.start <= self._cut_until and math.isnan(interval.range_mm):
                continue  # `align` cut it short, so its lack of echoes is no fault
            # The interval in which the daemon started is only part of one.
            if interval.start > self._fed and interval.start > self._started + self.base - 1:
                decided += self._measure(interval, now)
        return decided

    def flush(self) -> list[Fields]:
        self.wants_snapshot = True
        return self._decided(self.cleaner.flush())

    def change_setup(self, setup: Setup, sensor_moved: bool) -> None:
        """Call `flush` first. The step in the level must not pass for a wave."""
        old, self.setup = self.setup, setup
        self.cleaner = Cleaner.restore(levels.site(setup), self.cleaner.snapshot())
        if sensor_moved or (old.compensation, old.assumed_temperature) != (
            setup.compensation,
            setup.assumed_temperature,
        ):
            self.cleaner.lose_track()
        elif setup.sensor_height != old.sensor_height:
            self.cleaner.shift_datum(setup.sensor_height - old.sensor_height)

    @property
    def next_start(self) -> float:
        """The monotonic time from which intervals are still to be measured."""
        return max(self._fed + INTERVAL - self.base, self._started - 1)

    def maintain(self, now: float, seconds: float) -> None:
        self.maintenance_until, self.wants_snapshot = now + self.base + seconds, True

    def in_maintenance(self, now: float) -> bool:
        return now + self.base < self.maintenance_until

    def snapshot(self, seq: int) -> Snapshot:
        self.wants_snapshot = False
        return Snapshot(
            seq=seq,
            boot=self._clock.boot,
            offset=self._clock.vouched_offset,
            base=self.base,
            fed=self._fed,
            maintenance_until=self.maintenance_until,
            sound_factor=self.compensation.factor,
            cleaner=self.cleaner.snapshot(),
        )

    def resume(self, snapshot: Snapshot, tail: Sequence[Logged]) -> None:
        """Go on from an earlier run's snapshot and the records that came after it."""
        self._fed, self.base, self.maintenance_until = snapshot.fed, snapshot.base, snapshot.maintenance_until
        self.compensation.start_from(tail[-1].sound_factor if tail else snapshot.sound_factor)
        try:
            self.cleaner = Cleaner.restore(levels.site(self.setup), snapshot.cleaner)
        except ValueError as error:
            logger.warning("The cleaner's saved state cannot be used (%s), so it starts afresh.", error)
        self._replay(tail)
        if snapshot.boot != self._clock.boot:
            gap_is_known = False
            if snapshot.offset is not None and (offset := self._clock.vouched_offset) is not None:
                self.base += offset - snapshot.offset
                gap_is_known = self._started + self.base > self._fed
            if math.isfinite(self._fed) and not gap_is_known:
                self.base = round(self._fed + 2 * INTERVAL - self._started, 3)
                self.cleaner.lose_track()
        self.align()

    def carry_on_from(self, other: "Recorder") -> None:
        """Take over from one that has been running."""
        self.compensation, self.recent = other.compensation, other.recent
        self.maintenance_until = max(self.maintenance_until, other.maintenance_until - other.base + self.base)

    def _replay(self, tail: Sequence[Logged]) -> None:
        def column(name: str) -> np.ndarray:
            return np.array([getattr(record, name) for record in tail], float)

        # A damaged row may still read, with a time that would stall all that follow.
        starts = column("monotonic") - INTERVAL * column("seq")
        if not np.isfinite(starts).any():
            return
        tail = list(compress(tail, abs(starts - np.nanmedian(starts)) < 600))
        time = ((column("monotonic") + self.base) / INTERVAL).round() * INTERVAL
        weather = [column(name) for name in ("pressure", "wind_speed", "wind_direction", "air_temperature")]
        columns = time, column("level_raw"), column("sensed").astype(np.int8), *weather
        if (new := time > self._fed).any():
            self.cleaner.feed(Samples(*(values[new] for values in columns)))
            self._fed = float(time[-1])

    def _measure(self, interval: Interval, now: float) -> list[Fields]:
        self.recent = [*self.recent[-11:], interval]
        air = self.compensation.next_interval(self.setup, now)
        decided = []
        if air.jump:
            decided = self.flush()
            seen = [past.range_mm for past in self.recent if math.isfinite(past.range_mm)]
            self.cleaner.shift_datum(-air.jump * seen[-1] / 1000) if seen else self.cleaner.lose_track()
        if interval.start < self.maintenance_until:
            interval = interval._replace(reason=Reason.MAINTENANCE)
        sample = levels.samples([interval], self.setup, air.sound_factor, air.weather)
        self._fed = interval.start
        fields = {
            "monotonic": round(interval.start - self.base, 3),
            "level_raw": number(sample.level[0]),
            "sensed": int(interval.reason),
            "range_mm": number(interval.range_mm, 1),
            "echoes": interval.echoes,
            "spread": number(interval.spread, 3),
            "housing_temperature": air.housing_temperature,
            "sound_factor": air.sound_factor,
            "weather_stale": air.stale,
            **{name: getattr(air.weather, name) for name in QUANTITIES},
        }
        self._undecided[interval.start] = fields, self.compensation.lacks_the_air(self.setup, now)
        return decided + self._decided(self.cleaner.feed(sample))

    def _decided(self, verdicts: Verdicts) -> list[Fields]:
        decided = []
        for i, time in enumerate(verdicts.time.tolist()):
            # A sample that an earlier run left undecided was never a record.
            if time in self._undecided:
                fields, uncorrected = self._undecided.pop(time)
                flag, reason = Flag(int(verdicts.flag[i])), Reason(int(verdicts.reason[i]))
                if uncorrected and flag == Flag.GOOD:
                    flag, reason = Flag.SUSPECT, Reason.UNCORRECTED
                fields |= {
                    "level": number(verdicts.level[i]),
                    "level_filtered": number(verdicts.level_filtered[i]),
                    "flag": flag,
                    "reason": reason.label,
                    "alert": int(verdicts.alert[i]),
                    "departure": number(verdicts.departure[i], 3),
                }
                decided.append(fields)
                self.dry = reason == Reason.DRY
        return decided


def number(value: float, digits: int = 4) -> float | None:
    """None for what a message could not carry."""
    return round(float(value), digits) if abs(value) < 1e5 else None
