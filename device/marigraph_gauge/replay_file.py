"""A file of sonar readings, with its wild times left out."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

from marigraph_core.errors import InputError
from marigraph_gauge.echoes import NEAREST_MM
from marigraph_gauge.timed_csv import TimedColumn

Reading = tuple[float, int]

FIRST_TIME, LAST_TIME = -5e9, 7e9  # about 1810 and 2190
JUMP, WITNESSES = 60, 30  # a jump of more seconds than this is believed once so many readings follow it
DAY = 86400


class ReadingsFile:
    """Iterating gives (Unix time, mm) in time order, in bounded memory."""

    def __init__(self, path: Path, timezone: str = "UTC", date_order: str | None = None) -> None:
        self.out_of_order = 0
        self._column = TimedColumn(path, "range_mm", ".*rangemm", timezone, date_order)

    def __iter__(self) -> Iterator[Reading]:
        last, late = -math.inf, 0
        ahead: list[Reading] = []  # since a jump that is not yet believed
        for reading in self._column.read(_millimetres, "give it in millimetres, as the sensor reported it"):
            time = reading[0]
            if last <= time <= last + JUMP:
                if ahead:
                    self.out_of_order += len(ahead)
                    ahead = []
                last, late = time, 0
                yield reading
                continue
            if time < (ahead[-4][0] if len(ahead) > 3 else last) or not FIRST_TIME < time < LAST_TIME:
                self.out_of_order += 1
                late += not last - JUMP < time < last  # a clock may step back a little
            else:
                while ahead and ahead[-1][0] > time:
                    ahead.pop()
                    self.out_of_order += 1
                    late += 1
                ahead.append(reading)
            # The newest few may be wild themselves, and must not become the time to go on from.
            if len(ahead) > WITNESSES and (time - ahead[-4][0] < DAY or len(ahead) > 2 * WITNESSES):
                yield from self._not_alone(last, ahead, time)
                last, ahead, late = time, [], 0
            elif late > WITNESSES:
                raise self._column.error("goes back in time: sort the rows, or remove those of a wrong clock")
        if last == -math.inf and not ahead:
            raise InputError(f"{self._column.path} holds no readings: check that it is the whole file.")
        yield from self._not_alone(last, ahead, math.inf)

    def _not_alone(self, before: float, readings: list[Reading], after: float) -> list[Reading]:
        """A time that is a day from both its neighbours is wild, though it be in order."""
        times = [before, *(time for time, _ in readings), after]
        kept = [
            reading
            for reading, earlier, later in zip(readings, times, times[2:], strict=False)
            if min(reading[0] - earlier, later - reading[0]) < DAY
        ]
        if before == -math.inf and not kept:
            return readings
        self.out_of_order += len(readings) - len(kept)
        return kept


def _millimetres(text: str) -> int:
    if text.isdigit():
        return int(text)
    digits = text.removeprefix("R").removesuffix("mm").replace(",", ".")
    mm = float(re.sub(r"^(\d)['\s]", r"\1", digits))
    if re.fullmatch(r"\d\.\d{3}", digits):
        return round(1000 * mm)  # metres or a thousands mark, and the same either way
    if not (math.isfinite(mm) and (mm >= NEAREST_MM or mm.is_integer())):
        raise ValueError(text)
    return round(mm)
