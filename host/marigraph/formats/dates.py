"""Whole columns of times as nanoseconds since 1970: from their parts, and from local time to UTC."""

from collections.abc import Mapping
from datetime import tzinfo
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from marigraph_core.errors import InputError
from marigraph_core.times import FIRST_YEAR, LAST_YEAR, LocalClock, TimeError
from marigraph_core.units import (
    NANOSECONDS_PER_HOUR,
    NANOSECONDS_PER_SECOND,
    SECONDS_PER_DAY,
    SECONDS_PER_HOUR,
    SECONDS_PER_MINUTE,
)

Nanoseconds = NDArray[np.int64]

NO_TIME = np.iinfo(np.int64).min  # NaT
TIME_PARTS = ("year", "month", "day", "hour", "minute", "second")
_PART_LIMITS = dict(
    zip(TIME_PARTS, [(FIRST_YEAR, LAST_YEAR), (1, 12), (1, 31), (0, 24), (0, 60), (0, 60)], strict=True)
)
MOST_CLOCK_CHANGES = 200  # more steps back than this are disorder, not summer time
SUNDAY = 6


class CellError(Exception):
    """A cell that cannot be read. The caller, which knows the file and the line, makes the sentence."""

    def __init__(self, row: int, text: str, problem: str) -> None:
        self.row = row
        self.text = text
        self.problem = problem


def from_parts(given: Mapping[str, ArrayLike]) -> Nanoseconds:
    """Join columns of year, month and so on. A day, month or year with no time in it is stamped with its middle.

    Args:
        given: The first few of `TIME_PARTS`. The last may have a fraction, unless it is the month or the day.

    Raises:
        CellError: If the parts of a row make no time.
    """
    parts = {name: np.asarray(values, float) for name, values in given.items()}
    _check_parts(parts)
    months = ((parts["year"] // 1 - 1970) * 12 + parts.get("month", 1) - 1).astype(np.int64)
    start_s = _month_starts_s(months)
    end_s = _month_starts_s(months + (1 if "month" in parts else 12))
    if "day" not in parts:
        year_fraction = parts["year"] % 1
        share = year_fraction if year_fraction.any() else 0.5
        return np.asarray((start_s + (end_s - start_s) * share).astype(np.int64) * NANOSECONDS_PER_SECOND)
    midnight_s = start_s + ((parts["day"] - 1) * SECONDS_PER_DAY).astype(np.int64)
    if (midnight_s >= end_s).any():
        row = int((midnight_s >= end_s).argmax())
        raise CellError(row, f"{parts['day'][row]:g}", "is no day of its month: mend it")
    time_of_day_s = parts.get("hour", 12) * SECONDS_PER_HOUR + parts.get("minute", 0) * SECONDS_PER_MINUTE
    time_of_day_ms = np.round((time_of_day_s + parts.get("second", 0)) * 1000).astype(np.int64)
    return np.asarray(midnight_s * NANOSECONDS_PER_SECOND + time_of_day_ms * 10**6)


def from_digits(numbers: ArrayLike) -> Nanoseconds:
    """Read whole numbers such as 202403142300, as `from_parts` does."""
    remainder = np.asarray(numbers, np.int64)
    parts = {}
    for name in ("minute", "hour", "day", "month"):
        remainder, parts[name] = np.divmod(remainder, 100)
    parts["year"] = remainder
    return from_parts(dict(reversed(parts.items())))


def to_utc(path: Path, local_times: Nanoseconds, zone: tzinfo) -> Nanoseconds:
    """Convert a zone's clock times. Raise InputError if a change of the clocks leaves one in doubt."""
    placed = pd.DatetimeIndex(local_times.view("M8[ns]")).tz_localize(zone, ambiguous="NaT", nonexistent="NaT")
    utc_times = placed.to_numpy("M8[ns]", copy=True).view(np.int64)
    in_doubt = np.flatnonzero(placed.isna() & (local_times != NO_TIME))
    # The few rows near a change go through the same clock as the gauge's replay, with the rows around them.
    rows = np.unique((in_doubt[:, None] + [-2, -1, 0, 1]).clip(0, len(local_times) - 1))
    clock = LocalClock(zone)
    for row in rows[local_times[rows] != NO_TIME]:
        local_s = int(local_times[row]) / NANOSECONDS_PER_SECOND
        try:
            offset_s = round(local_s - clock.to_utc(local_s))
        except TimeError as error:
            raise InputError(f"A time in {path} {error}.") from None
        utc_times[row] = local_times[row] - offset_s * NANOSECONDS_PER_SECOND
    return utc_times


def clocks_go_back(times: Nanoseconds) -> bool:
    """Tell whether times run on, except that an hour comes twice early on a Sunday in spring or autumn."""
    steps = np.diff(times)
    back = np.flatnonzero(steps[1:] <= 0) + 1
    if not 0 < len(back) < MOST_CLOCK_CHANGES:
        return False
    repeated = pd.DatetimeIndex(times[back + 1].astype("M8[ns]"))
    is_usual_time = (repeated.day_of_week == SUNDAY) & repeated.hour.isin([1, 2, 3])
    is_usual_month = repeated.month.isin([3, 4, 10, 11])
    is_one_hour = steps[back - 1] - steps[back] == NANOSECONDS_PER_HOUR
    return bool((is_usual_time & is_usual_month & is_one_hour).all())


def _check_parts(parts: Mapping[str, NDArray[np.float64]]) -> None:
    last_name = list(parts)[-1]
    for name, values in parts.items():
        low, high = _PART_LIMITS[name]
        may_have_fraction = name == last_name and name not in ("month", "day")
        is_valid = (values >= low) & (values <= high) & ((values % 1 == 0) | may_have_fraction)
        if not is_valid.all():
            row = int(is_valid.argmin())
            raise CellError(row, f"{values[row]:g}", f"is not a whole {name}: mend it")


def _month_starts_s(months_since_1970: NDArray[np.int64]) -> NDArray[np.int64]:
    return months_since_1970.astype("M8[M]").astype("M8[s]").astype(np.int64)
