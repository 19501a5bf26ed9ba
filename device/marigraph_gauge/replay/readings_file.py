"""A file of sonar readings, without those whose times are plainly wrong."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

from marigraph_core.errors import InputError
from marigraph_core.units import MILLIMETRES_PER_METRE, SECONDS_PER_DAY
from marigraph_gauge.sensors.maxbotix import NEAREST_MM
from marigraph_gauge.timed_csv import TimedColumn

TimedRange = tuple[float, int]  # Unix time and mm

# Times outside about 1810 to 2190 are wrong.
EARLIEST_TIME_S = -5e9
LATEST_TIME_S = 7e9
LARGEST_STEP_S = 60  # A larger step forward is a gap or a wrong time, and the readings that follow show which.
CONFIRMING_READINGS = 30
MOST_WRONG_IN_A_ROW = 3


class ReadingsFile:
    """Iterating gives (Unix time, mm) in time order, in bounded memory.

    Args:
        path: A CSV with the columns time and range_mm.
        timezone: That of times which state none.
        date_order: "dmy", "mdy" or "ymd", for dates that could be read in two ways.

    Raises:
        InputError: While iterating, if the file cannot be read, is empty, or is not in time order.
    """

    def __init__(self, path: Path, timezone: str = "UTC", date_order: str | None = None) -> None:
        self.out_of_order = 0  # readings that were left out
        self._column = TimedColumn(path, "range_mm", ".*rangemm", timezone, date_order)
        self._unconfirmed: list[TimedRange] = []  # the readings since a step forward
        self._backward_steps = 0

    def __iter__(self) -> Iterator[TimedRange]:
        last_time = -math.inf
        for reading in self._column.read(_millimetres, "give it in millimetres, as the sensor reported it"):
            time = reading[0]
            if last_time <= time <= last_time + LARGEST_STEP_S:
                if self._unconfirmed:  # The old times go on, so the step was wrong.
                    self.out_of_order += len(self._unconfirmed)
                    self._unconfirmed = []
                last_time = time
                self._backward_steps = 0
                yield reading
                continue
            self._hold(reading, last_time)
            if self._step_is_confirmed(time):
                yield from self._release(last_time, time)
                last_time = time
            elif self._backward_steps > CONFIRMING_READINGS:
                raise self._column.error("goes back in time: sort the rows, or remove those of a wrong clock")
        if last_time == -math.inf and not self._unconfirmed:
            raise InputError(f"{self._column.path} holds no readings: check that it is the whole file.")
        yield from self._release(last_time, math.inf)

    def _hold(self, reading: TimedRange, last_time: float) -> None:
        """Add a reading to the unconfirmed ones, which stay in order."""
        time = reading[0]
        has_several = len(self._unconfirmed) > MOST_WRONG_IN_A_ROW
        earliest = self._unconfirmed[-1 - MOST_WRONG_IN_A_ROW][0] if has_several else last_time
        if time < earliest or not EARLIEST_TIME_S < time < LATEST_TIME_S:
            self.out_of_order += 1
            if not last_time - LARGEST_STEP_S < time < last_time:  # A clock may step back a little.
                self._backward_steps += 1
            return
        while self._unconfirmed and self._unconfirmed[-1][0] > time:
            self._unconfirmed.pop()
            self.out_of_order += 1
            self._backward_steps += 1
        self._unconfirmed.append(reading)

    def _step_is_confirmed(self, time: float) -> bool:
        if len(self._unconfirmed) <= CONFIRMING_READINGS:
            return False
        # The newest few may be wrong themselves, and must not become the time to go on from.
        newest_agree = time - self._unconfirmed[-1 - MOST_WRONG_IN_A_ROW][0] < SECONDS_PER_DAY
        return newest_agree or len(self._unconfirmed) > 2 * CONFIRMING_READINGS

    def _release(self, time_before: float, time_after: float) -> list[TimedRange]:
        """Return the unconfirmed readings, without any that is a day from both its neighbours."""
        readings = self._unconfirmed
        self._unconfirmed = []
        self._backward_steps = 0
        times = [time_before, *(time for time, _ in readings), time_after]
        kept = [
            reading
            for reading, earlier, later in zip(readings, times, times[2:], strict=False)
            if min(reading[0] - earlier, later - reading[0]) < SECONDS_PER_DAY
        ]
        if time_before == -math.inf and not kept:
            return readings  # They are all that the file has.
        self.out_of_order += len(readings) - len(kept)
        return kept


def _millimetres(text: str) -> int:
    """Read 4120, R4120, 4120.0, 4 120 mm or 4.120. Raise ValueError for other text."""
    if text.isdigit():
        return int(text)
    digits = text.strip().removeprefix("R").removesuffix("mm").replace(",", ".")
    number = float(re.sub(r"^(\d)['\s]", r"\1", digits))
    if re.fullmatch(r"\d\.\d{3}", digits):
        return round(MILLIMETRES_PER_METRE * number)  # It has a thousands mark, or is in metres: both give this.
    if not math.isfinite(number) or (number < NEAREST_MM and not number.is_integer()):
        raise ValueError(text)
    return round(number)
