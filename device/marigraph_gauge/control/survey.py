"""Reading the log of a gauge, which may be running, to compare its ranges with the tide staff."""

import math
import sqlite3
import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path

from marigraph_core.averages import mean
from marigraph_core.errors import InputError, MarigraphError
from marigraph_core.protocol.entries import INTERVAL_S, CorrectionEntry, SettingsEntry
from marigraph_core.quality import Flag
from marigraph_core.units import MILLIMETRES_PER_METRE, SECONDS_PER_DAY
from marigraph_gauge.control.local import NOT_RUNNING
from marigraph_gauge.echoes import FARTHEST_MM, NEAREST_MM
from marigraph_gauge.log.tables import MAX_ROW, LoggedRecord, Tables

HALF_WINDOW_S = 30
HALF_WINDOW_RECORDS = HALF_WINDOW_S // INTERVAL_S
RECORDS_AWAITING_VERDICT = 3  # These are measured, but are not in the log yet.
MAX_READING_AGE_RECORDS = 2 * SECONDS_PER_DAY // INTERVAL_S
ROWS_PER_QUERY = 500  # The daemon may run a survey, so memory must stay small.
MAX_SILENCE_S = 5 * INTERVAL_S
POLL_PERIOD_S = 0.2


class Survey:
    """A read-only connection to the log.

    Raises:
        MarigraphError: There is no log in `data_dir` that this user may read.
    """

    def __init__(self, data_dir: Path) -> None:
        try:
            self.tables = Tables.read_only(data_dir)
        except sqlite3.Error:
            raise MarigraphError(f"Cannot read the log in {data_dir}: start the gauge, and use sudo.") from None

    def close(self) -> None:
        """Close the connection."""
        self.tables.close()

    def current_row(self) -> int:
        """Return the row number that the interval being measured now will get."""
        return self._newest_row() + RECORDS_AWAITING_VERDICT

    def gauge_time(self) -> datetime | None:
        """Return the time by the gauge's clock, which may be right where the Pi's is not. None while it is unset."""
        records = self._last_minute()
        if not records or records[-1].time is None:
            return None
        # Beyond the records that await a verdict, the newest record's own interval and the present one have passed.
        return records[-1].time + timedelta(seconds=(RECORDS_AWAITING_VERDICT + 2) * INTERVAL_S)

    def range_at_row(self, row: int) -> float:
        """Wait until the minute centred on a row is logged, and return its mean true range in metres.

        Raises:
            MarigraphError: The gauge has stopped, or did not see the water.
        """
        self._wait_for_row(row + HALF_WINDOW_RECORDS)
        return _mean_range(self.tables.records(row - HALF_WINDOW_RECORDS + 1, row + HALF_WINDOW_RECORDS), "just now")

    def range_at_time(self, when: datetime) -> float:
        """Return the mean true range in metres over the minute centred on a time in the last two days.

        Raises:
            InputError: The gauge did not see the water then.
        """
        half_window = timedelta(seconds=HALF_WINDOW_S)
        newest = self._newest_row()
        near = []
        for last in range(newest, max(0, newest - MAX_READING_AGE_RECORDS), -ROWS_PER_QUERY):
            records = self.tables.dated_records(last - ROWS_PER_QUERY + 1, last)
            near += [record for record in records if record.time and abs(record.time - when) <= half_window]
            if any(record.time and record.time < when - half_window for record in records):
                break
        return _mean_range(near, f"at {when:%Y-%m-%d %H:%M} UTC")

    def latest_range(self) -> float | None:
        """Return the mean true range of the last minute in metres, or None if the water was not seen."""
        ranges = _true_ranges(self._last_minute())
        return mean(ranges) if ranges else None

    def present_height_since(self) -> datetime | None:
        """Return the time from which all records have the present height, or None if all in the log have it."""
        events = self.tables.events(0, MAX_ROW)
        row_offsets = {each.run: each.row_offset for each in self.tables.runs()}
        # A correction is logged directly after the settings that it explains.
        corrections = {(each.run, each.seq - 1): each for each in events if isinstance(each, CorrectionEntry)}
        oldest_time = self._time_from_row(0)
        changes = []
        for old, new in pairwise(each for each in events if isinstance(each, SettingsEntry)):
            if new.setup.sensor_height == old.setup.sensor_height:
                continue
            correction = corrections.get((new.run, new.seq))
            row = new.seq + row_offsets.get(new.run, 0)
            changed_at = correction.since if correction else (new.time or self._time_from_row(row))
            if changed_at and oldest_time and changed_at > oldest_time:
                changes.append(changed_at)
        return datetime.fromtimestamp(math.ceil(max(changes).timestamp()), UTC) if changes else None

    def _time_from_row(self, row: int) -> datetime | None:
        """Return the time of the first dated record from this row on."""
        oldest, newest = self.tables.row_range()
        for first in range(max(row, oldest), newest + 1, ROWS_PER_QUERY):
            for record in self.tables.dated_records(first, first + ROWS_PER_QUERY - 1):
                if record.time:
                    return record.time
        return None

    def _last_minute(self) -> list[LoggedRecord]:
        newest = self._newest_row()
        return self.tables.dated_records(newest - 2 * HALF_WINDOW_RECORDS, newest)

    def _newest_row(self) -> int:
        _, newest = self.tables.row_range()
        return newest

    def _wait_for_row(self, row: int) -> None:
        newest = self._newest_row()
        grew_at = time.monotonic()
        while newest < row:
            time.sleep(POLL_PERIOD_S)
            before = newest
            newest = self._newest_row()
            if newest > before:
                grew_at = time.monotonic()
            elif time.monotonic() - grew_at > MAX_SILENCE_S:
                raise MarigraphError(NOT_RUNNING)


def _mean_range(records: Sequence[LoggedRecord], when: str) -> float:
    ranges = _true_ranges(records)
    if len(ranges) < HALF_WINDOW_RECORDS:
        raise InputError(f"The gauge did not see the water {when}: give a reading from the last two days when it did.")
    return mean(ranges)


def _true_ranges(records: Sequence[LoggedRecord]) -> list[float]:
    return [
        record.range_mm * record.sound_factor / MILLIMETRES_PER_METRE
        for record in records
        if record.range_mm and NEAREST_MM < record.range_mm < FARTHEST_MM and record.flag != Flag.REJECTED
    ]
