"""Cutting the sonar's readings into intervals, and averaging the water's echoes in each."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from marigraph_core.protocol.entries import INTERVAL_S
from marigraph_core.quality import Reason
from marigraph_gauge.echoes import tuning
from marigraph_gauge.echoes.front import end_of_front
from marigraph_gauge.echoes.selection import Surface, SurfaceSelection
from marigraph_gauge.echoes.track import Track
from marigraph_gauge.echoes.tracker import Tracker
from marigraph_gauge.sensors.maxbotix import FARTHEST_MM, NEAREST_MM, NO_ECHO_MM

# Readings that stand in for an outage, so that no track predicts across it.
_OUTAGE = [NO_ECHO_MM] * tuning.COAST_AFTER_READINGS
_END_OF_SCALE_MM = {Reason.AT_LEAST: NEAREST_MM, Reason.AT_MOST: FARTHEST_MM}


class Interval(NamedTuple):
    """What the sonar saw in one interval.

    `reason` is NONE or FEW_ECHOES for the water, and STEP for a surface that moves with the water but is not known
    to be the water. With AT_LEAST or AT_MOST, `range_mm` is the end of the scale. With NO_DATA, NO_ECHO or
    OBSTRUCTED it is NaN.
    """

    start: float  # seconds
    range_mm: float  # not corrected for the speed of sound
    readings: int
    echoes: int  # the readings that came from the followed surface
    spread: float  # their standard deviation, in metres
    reason: Reason


class Echoes:
    """Follows the water among the sonar's other echoes, at any rate of ranging."""

    def __init__(self) -> None:
        self._start = math.nan  # of the open interval
        self._last_time = math.nan
        self._ranges: list[int] = []  # of the open interval
        self._earlier_ranges: list[int] = []  # of the interval before it
        self._outages = 0  # within the open interval
        self._first_index = 0  # of the open interval
        self._usual_readings = 0.0  # in an interval
        self.reset()

    def reset(self) -> None:
        """Forget which surface is the water, as after someone has moved the sensor."""
        self._tracker = Tracker()
        self._selection = SurfaceSelection(self._tracker)
        self._off_scale: Reason | None = None

    def feed(self, readings: Iterable[tuple[float, int]], now: float | None = None) -> list[Interval]:
        """Take readings, and return the intervals that have ended.

        Args:
            readings: Pairs of time in seconds and range in mm, in time order. One that is older than the open
                interval is ignored.
            now: The present time. It ends intervals while the sonar is silent.
        """
        ended: list[Interval] = []
        for time, range_mm in readings:
            if not 0 <= time - self._start < INTERVAL_S:
                if time < self._start:
                    continue
                ended += self._close_until(time)
            pause = time - self._last_time
            if pause > tuning.OUTAGE_LEAST_S and pause * self._usual_readings > tuning.OUTAGE_READINGS * INTERVAL_S:
                self._ranges += _OUTAGE
                self._outages += 1
            self._last_time = time
            self._ranges.append(range_mm)
        if now is not None:
            ended += self._close_until(now)
        return ended

    def flush(self) -> list[Interval]:
        """Close the open interval, if it holds any reading."""
        return [self._close()] if self._ranges else []

    def _close_until(self, time: float) -> list[Interval]:
        if math.isnan(self._start):
            self._start = time // INTERVAL_S * INTERVAL_S
        ended = []
        while time >= self._start + INTERVAL_S:
            ended.append(self._close())
        return ended

    def _close(self) -> Interval:
        start = self._start
        self._start += INTERVAL_S
        if not self._ranges:
            return Interval(start, math.nan, 0, 0, math.nan, Reason.NO_DATA)
        readings = len(self._ranges) - self._outages * len(_OUTAGE)
        self._usual_readings = max(readings, tuning.READING_RATE_DECAY * self._usual_readings)

        self._tracker.associate(self._first_index, self._ranges, self._usual_readings)
        others = self._tracker.confirm(start, self._usual_readings)
        self._selection.update(start, others, self._end_of_front())
        interval = self._measure(start, readings, others)

        self._tracker.start_interval(start, self._usual_readings)
        self._first_index += len(self._ranges)
        self._earlier_ranges = self._ranges
        self._ranges = []
        self._outages = 0
        return interval

    def _end_of_front(self) -> int:
        """Return where the followed surface was last heard, including a front that outran its track."""
        followed = self._tracker.followed
        if not followed:
            return 0
        readings_since = self._first_index + len(self._ranges) - 1 - followed.last_index
        if not tuning.FRONT_LEAST_READINGS <= readings_since <= len(self._earlier_ranges) + len(self._ranges):
            return followed.last_mm
        return end_of_front(followed.last_mm, (self._earlier_ranges + self._ranges)[-readings_since:])

    def _measure(self, start: float, readings: int, others: list[Track]) -> Interval:
        followed = self._tracker.followed
        echoes = len(followed.indices) if followed else 0
        if followed and followed.last_seen_at == start:
            self._off_scale = None
            span = followed.indices[-1] - followed.indices[0] + 1
            if span >= tuning.LEAST_SPAN_SHARE * self._usual_readings:
                return self._average(start, readings, followed)

        if any(not followed or track.mean_mm < followed.mean_mm for track in others):
            return Interval(start, math.nan, readings, echoes, math.nan, Reason.OBSTRUCTED)
        last_readings = self._ranges[-tuning.COAST_AFTER_READINGS :]
        is_silent = 2 * sum(range_mm > FARTHEST_MM for range_mm in last_readings) > len(last_readings)
        if followed and is_silent and start - followed.last_seen_at <= 2 * INTERVAL_S:
            self._off_scale = self._off_scale or self._end_passed(followed)
        if self._off_scale:
            return Interval(start, _END_OF_SCALE_MM[self._off_scale], readings, echoes, math.nan, self._off_scale)
        return Interval(start, math.nan, readings, echoes, math.nan, Reason.NO_ECHO)

    def _average(self, start: float, readings: int, followed: Track) -> Interval:
        echoes = len(followed.indices)
        bounces = self._selection.bounces
        spread_m = followed.moments()[1] / bounces / 1000
        range_mm = followed.time_mean(self._first_index, self._first_index + len(self._ranges) - 1) / bounces
        if self._selection.surface is not Surface.WATER:
            reason = Reason.STEP
        elif 2 * followed.ranges.count(NEAREST_MM) > echoes:
            reason = Reason.AT_LEAST
            range_mm = NEAREST_MM
        elif echoes < tuning.FULL_ECHO_SHARE * self._usual_readings:
            reason = Reason.FEW_ECHOES
        else:
            reason = Reason.NONE
        # Dividing a multipath range can give less than the sensor could have reported.
        return Interval(start, max(range_mm, NEAREST_MM), readings, echoes, spread_m, reason)

    def _end_passed(self, followed: Track) -> Reason | None:
        """Say whether water that has just vanished was heading off the scale. A flooded sensor may hear nothing."""
        if self._selection.surface is not Surface.WATER:
            return None
        last_mm = self._end_of_front()
        heading_mm = last_mm + 2 * (last_mm - followed.mean_mm)
        margin_mm = tuning.GATE_MM + followed.spread_mm
        if heading_mm > FARTHEST_MM - margin_mm:
            return Reason.AT_MOST
        if heading_mm < NEAREST_MM + margin_mm:
            return Reason.AT_LEAST
        return None
