"""Readings in, intervals out."""

import math
from collections import deque
from collections.abc import Iterable
from itertools import combinations
from typing import NamedTuple

from marigraph_core.protocol.entries import INTERVAL
from marigraph_core.quality import Reason
from marigraph_gauge.echoes import choice
from marigraph_gauge.echoes.tracks import FARTHEST_MM, LEEWAY, MEMORY, NEAREST_MM, Track

FAIR_SHARE = 0.2  # of an interval's readings: strays and spray come to less
LEAST_SPAN = 0.4  # of the interval; a shorter glimpse measures one wave, not the mean
MOST_TRACKS = 12


class Interval(NamedTuple):
    start: float
    range_mm: float  # uncompensated; NaN when there is none, the end of the scale when the water is beyond it
    readings: int
    echoes: int  # the readings that came from the water
    spread: float  # their standard deviation, in metres
    reason: Reason


class Echoes:
    """Follows the water among the sonar's other echoes, at any rate of ranging."""

    def __init__(self) -> None:
        self._start = math.nan  # of the open interval
        self._time = math.nan
        self._tick = self._readings = 0
        self._first_tick = 1
        self._usual = 0.0  # readings to an interval
        self._water: Track | None = None
        self._others: list[Track] = []
        self._outran: deque[tuple[int, int]] = deque(maxlen=3)
        self._off_scale = Reason.NONE

    def feed(self, readings: Iterable[tuple[float, int]], now: float | None = None) -> list[Interval]:
        """Take (seconds, mm) in order. Return the intervals that a reading, or `now`, has passed the end of."""
        done: list[Interval] = []
        for time, mm in readings:
            if not 0 <= time - self._start < INTERVAL:
                if time < self._start:
                    continue  # its interval has been published
                self._advance(time, done)
            if time - self._time > 1.5 and (time - self._time) * self._usual > 3 * INTERVAL:
                self._tick += MEMORY  # a silence breaks the thread
            self._time = time
            self._tick = tick = self._tick + 1
            if not self._readings:
                self._first_tick = tick
            self._readings += 1
            if not NEAREST_MM <= mm <= FARTHEST_MM:
                continue
            water = self._water
            in_view = water and water.tick == tick - 1 and water.viewed_at == self._start
            if water and in_view and abs(mm - water.last - water.slope) < 3 * water.error:
                water.hit(tick, mm)  # no other surface is a likelier source
            else:
                self._assign(tick, mm)
        if now is not None:
            self._advance(now, done)
        return done

    def flush(self) -> list[Interval]:
        """Close the open interval, if it holds any reading."""
        return [self._close()] if self._readings else []

    def _advance(self, time: float, done: list[Interval]) -> None:
        if math.isnan(self._start):
            self._start = time // INTERVAL * INTERVAL
        while time >= self._start + INTERVAL:
            done.append(self._close())

    def _assign(self, tick: int, mm: int) -> None:
        if best := self._water:
            best.retract_front(tick, mm)
            best.retract_spray(tick, mm)
        # Water that is in view returns most of the echoes; water that is hidden, few.
        least = best.misfit(tick, mm) + (-1 if best.viewed_at == self._start else 2) if best else math.inf
        for track in self._others:
            if (misfit := track.misfit(tick, mm) + (not track.views)) < least:
                best, least = track, misfit
        if (not best or least == math.inf or not best.views) and self._is_front(tick, mm):
            return
        if best and least < math.inf:
            best.hit(tick, mm)
            return
        if len(self._others) >= MOST_TRACKS:
            self._others.remove(min(self._others, key=lambda track: (track.views > 0, track.tick)))
        error = min(900 / (self._usual or 15), 180)  # enough for a rough sea, at this rate of ranging
        self._others.append(Track(tick, mm, error))

    def _is_front(self, tick: int, mm: int) -> bool:
        """If the latest readings that outran the water are a bore's front, or a drawdown's, give them to it."""
        water, front = self._water, self._outran
        front.append((tick, mm))
        if not water or len(front) < 3 or not choice.is_front(water, front):
            return False
        self._others = [track for track in self._others if track.views or track.tick < front[0][0]]
        water.surge([reading for reading in front if reading[0] >= self._first_tick])
        return True

    def _close(self) -> Interval:
        start, readings = self._start, self._readings
        self._start, self._readings = start + INTERVAL, 0
        if not readings:
            return Interval(start, math.nan, 0, 0, math.nan, Reason.NO_DATA)
        self._usual = max(readings, 0.9 * self._usual)
        enough = max(FAIR_SHARE * self._usual, min(self._usual / 2, 2))
        self._find_water(enough)
        interval = self._measure(start, readings, enough)
        if self._water:
            self._water.clear()
        for track in self._others:
            track.clear()
        if self._others:
            self._others = [
                track for track in self._others if self._tick - track.tick < (3600 if track.views else MEMORY)
            ]
        return interval

    def _find_water(self, enough: float) -> None:
        now, water = self._start, self._water
        if water and len(water.ticks) >= enough:
            water.view(now)
        viewed = [track for track in self._others if len(track.ticks) >= max(enough, 3 - track.hits)]
        for track in viewed:
            track.view(now, afresh=True)
        for older, younger in combinations(viewed, 2):
            if older.ticks and younger.ticks and abs(older.mean - younger.mean) < LEEWAY:
                older.absorb(younger)
                viewed.remove(younger)
                self._others.remove(younger)
        if not water:
            viewed = [track for track in viewed if track.mean > NEAREST_MM]  # a blocked horn
            if viewed:
                for track in viewed:
                    track.was_water = True  # any of them might have been
                self._water = choice.first_water(viewed)
                self._others.remove(self._water)
            return
        for track in viewed:
            if choice.is_same_surface(track, water):
                water.absorb(track)
                water.view(now)
                self._others.remove(track)
            elif choice.replaces(track, water, now):
                if choice.alternates(track, water):
                    water.hid_water = water.mean < track.mean
                elif water.ticks:
                    track.absorb(water)
                self._others[self._others.index(track)] = water
                self._water = water = track
                track.was_water, track.hid_water = True, False

    def _measure(self, start: float, readings: int, enough: float) -> Interval:
        water = self._water
        echoes = len(water.ticks) if water else 0
        if water and echoes >= enough and water.ticks[-1] - water.ticks[0] + 1 >= LEAST_SPAN * self._usual:
            spread = math.sqrt(water.moments()[1]) / 1000
            if 2 * water.ranges.count(NEAREST_MM) > echoes:
                self._off_scale = Reason.AT_LEAST
                return Interval(start, NEAREST_MM, readings, echoes, spread, Reason.AT_LEAST)
            self._off_scale = Reason.NONE
            reason = Reason.FEW_ECHOES if 2 * echoes < self._usual else Reason.NONE
            return Interval(start, water.time_mean(self._first_tick, self._tick), readings, echoes, spread, reason)

        if any(len(track.ticks) >= enough and (not water or track.mean < water.mean) for track in self._others):
            return Interval(start, math.nan, readings, echoes, math.nan, Reason.OBSTRUCTED)
        if water and start - water.viewed_at < 2 * INTERVAL:
            # Water that vanished on its way to an end of the scale has passed it. A flooded sensor may hear nothing.
            heading, margin = water.last + water.rate * 2 * INTERVAL, LEEWAY + water.spread
            if heading > FARTHEST_MM - margin:
                self._off_scale = Reason.AT_MOST
            elif heading < NEAREST_MM + margin:
                self._off_scale = Reason.AT_LEAST
        if self._off_scale:
            end = NEAREST_MM if self._off_scale == Reason.AT_LEAST else FARTHEST_MM
            return Interval(start, end, readings, echoes, math.nan, self._off_scale)
        return Interval(start, math.nan, readings, echoes, math.nan, Reason.NO_ECHO)
