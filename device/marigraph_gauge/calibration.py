"""Tying the sensor to the datum: its height is the staff's reading plus the range at that moment."""

import math
import re
import sqlite3
import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from marigraph_core.errors import InputError, MarigraphError
from marigraph_core.files import whole_file
from marigraph_core.protocol.entries import INTERVAL, Correction, Settings
from marigraph_core.quality import Flag
from marigraph_gauge.config import GaugeConfig, load_config
from marigraph_gauge.echoes import FARTHEST_MM, NEAREST_MM
from marigraph_gauge.log.tables import Logged, Tables
from marigraph_gauge.notes import Calibration

HALF_MINUTE = 30 // INTERVAL  # records
UNDECIDED = 3  # records that are measured but not yet in the log
NOT_RUNNING = "The gauge is not making records: start it with sudo systemctl start marigraph-gauge, and try again."


class StaffReading(NamedTuple):
    level: float
    when: datetime | int  # a time, or the place in the log that was being measured


class Survey:
    """Reads the log of the running gauge."""

    def __init__(self, config: GaugeConfig) -> None:
        try:
            self._tables = Tables.read_only(config.data_dir)
        except sqlite3.Error:
            raise MarigraphError(f"Cannot read the log in {config.data_dir}: start the gauge, and use sudo.") from None

    def now(self) -> int:
        return self._last() + UNDECIDED

    def gauge_time(self) -> datetime | None:
        """By the gauge's own clock, which may be right where the Pi's is not. None while that is unset."""
        records = self._tables.dated_records(self._last() - 2 * HALF_MINUTE, self._last())
        newest = records[-1].time if records else None
        return newest and newest + timedelta(seconds=(UNDECIDED + 2) * INTERVAL)

    def true_range(self, when: datetime | int) -> float:
        """The mean over the minute centred on `when`, so that the tide's movement cancels."""
        if isinstance(when, int):
            self._wait_for(when + HALF_MINUTE)
            records = self._tables.records(when - HALF_MINUTE + 1, when + HALF_MINUTE)
        else:
            day = self._tables.dated_records(self._last() - 2 * 86400 // INTERVAL, self._last())
            records = [record for record in day if record.time and abs(record.time - when) <= timedelta(seconds=30)]
        ranges = _ranges(records)
        if len(ranges) < HALF_MINUTE:
            moment = "just now" if isinstance(when, int) else f"at {when:%Y-%m-%d %H:%M} UTC"
            raise InputError(
                f"The gauge did not see the water {moment}: give a reading from the last two days when it did."
            )
        return fmean(ranges)

    def latest_range(self) -> float | None:
        ranges = _ranges(self._tables.records(self._last() - 2 * HALF_MINUTE, self._last()))
        return fmean(ranges) if ranges else None

    def one_height_since(self) -> datetime | None:
        """Before this the records have another height, so that one correction cannot serve. None if none has."""
        events = self._tables.events(0, 2**62)
        shifts = {each.run: each.shift for each in self._tables.runs()}
        corrections = {(event.run, event.seq - 1): event for event in events if isinstance(event, Correction)}
        oldest, changes = self._time_at(0), []
        for old, new in pairwise(event for event in events if isinstance(event, Settings)):
            if new.setup.sensor_height != old.setup.sensor_height:
                correction = corrections.get((new.run, new.seq))
                place = new.seq + shifts.get(new.run, 0)
                changes.append(correction.since if correction else new.time or self._time_at(place))
        latest = max((change for change in changes if change and oldest and change > oldest), default=None)
        return latest and datetime.fromtimestamp(math.ceil(latest.timestamp()), UTC)

    def _time_at(self, place: int) -> datetime | None:
        """That of the first dated record from `place` on."""
        for first in range(max(place, (self._tables.places() or (0, 0))[0]), self._last() + 1, 100):
            for record in self._tables.dated_records(first, first + 99):
                if record.time:
                    return record.time
        return None

    def _last(self) -> int:
        return (self._tables.places() or (0, 0))[1]

    def _wait_for(self, place: int) -> None:
        seen, at = self._last(), time.monotonic()
        while (last := self._last()) < place:
            if last > seen:
                seen, at = last, time.monotonic()
            elif time.monotonic() - at > 5 * INTERVAL:
                raise MarigraphError(NOT_RUNNING)
            time.sleep(0.2)


def _ranges(records: Sequence[Logged]) -> list[float]:
    return [
        record.range_mm * record.sound_factor / 1000
        for record in records
        if record.range_mm and NEAREST_MM < record.range_mm < FARTHEST_MM and record.flag != Flag.REJECTED
    ]


def set_height(path: Path, height: float, wrong_since: datetime | None) -> None:
    """Rewrite the one line, and tell the daemon why."""
    config = load_config(path)
    text, lines = re.subn(
        rb"(?m)^((?:\xef\xbb\xbf)?[ \t]*sensor_height[ \t]*=[ \t]*)[^\s#]+", rb"\g<1>%a" % height, path.read_bytes()
    )
    if lines != 1:
        raise InputError(f"{path}: write sensor_height = {config.sensor_height} on a line of its own, and try again.")
    if config.bed_level is not None and height <= config.bed_level:
        raise InputError(f"A sensor_height of {height} m would be under bed_level: check the readings, or bed_level.")
    waiting = Calibration.explaining(config.data_dir, config.sensor_height)
    if waiting and bool(waiting.wrong_since) != bool(wrong_since):
        raise InputError(
            "The gauge has not yet taken up the last change: let it run with its clock set, and try again."
        )
    note = Calibration(new_height=height, wrong_since=wrong_since)
    with whole_file(path) as scratch:
        scratch.write_bytes(text)
        # The note goes first: the daemon looks for it as soon as the file changes.
        config.data_dir.mkdir(parents=True, exist_ok=True)
        note.leave(config.data_dir)
