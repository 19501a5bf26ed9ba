"""Tying the sensor to the datum: its height is the staff's reading plus the range at that moment."""

import re
import sqlite3
import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from marigraph_core.entries import INTERVAL, Correction, Settings
from marigraph_core.errors import InputError, MarigraphError
from marigraph_core.files import whole_file
from marigraph_core.quality import Flag
from marigraph_gauge.config import GaugeConfig, load_config
from marigraph_gauge.log.tables import Logged, Tables
from marigraph_gauge.notes import Calibration

HALF_MINUTE = 30 // INTERVAL  # records
UNDECIDED = 3  # records that are measured but not yet in the log
NOT_RUNNING = "The gauge is not making records: start it with sudo systemctl start marigraph-gauge, and try again."


class StaffReading(NamedTuple):
    level: float
    when: datetime | int  # a time, or the seq that was being measured


class Survey:
    """Reads the log of the running gauge."""

    def __init__(self, config: GaugeConfig) -> None:
        try:
            self._tables = Tables.read_only(config.data_dir)
        except sqlite3.Error:
            raise MarigraphError(f"Cannot read the log in {config.data_dir}: start the gauge, and use sudo.") from None

    def now(self) -> int:
        return self._last() + UNDECIDED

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

    def last_move(self) -> datetime | None:
        """When the sensor last moved. No correction can reach further back."""
        events = sorted(self._tables.events(0, 2**62), key=lambda event: event.seq)
        corrections = {event.seq - 1 for event in events if isinstance(event, Correction)}
        moved, height = None, None
        for event in events:
            if isinstance(event, Settings):
                if height not in (None, event.setup.sensor_height) and event.seq not in corrections:
                    moved = event.time
                height = event.setup.sensor_height
        return moved

    def _last(self) -> int:
        return (self._tables.seq_range() or (0, 0))[1]

    def _wait_for(self, seq: int) -> None:
        seen, at = self._last(), time.monotonic()
        while (last := self._last()) < seq:
            if last > seen:
                seen, at = last, time.monotonic()
            elif time.monotonic() - at > 5 * INTERVAL:
                raise MarigraphError(NOT_RUNNING)
            time.sleep(0.2)


def _ranges(records: Sequence[Logged]) -> list[float]:
    return [
        record.range_mm * record.sound_factor / 1000
        for record in records
        if record.range_mm and record.echoes and record.flag != Flag.REJECTED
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
    note = Calibration(
        old_height=config.sensor_height, new_height=height, written=datetime.now(UTC), wrong_since=wrong_since
    )
    with whole_file(path) as scratch:
        scratch.write_bytes(text)
        # The note goes first: the daemon looks for it as soon as the file changes.
        config.data_dir.mkdir(parents=True, exist_ok=True)
        note.leave(config.data_dir)
