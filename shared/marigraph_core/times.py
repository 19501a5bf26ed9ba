"""The one reader of times as people write them. The gauge and the host both use it, so they agree.

`TimeReader` reads a column cell by cell. The host reads long columns in blocks with the same parts:
`parse_date`, `parse_time_of_day`, `choose_date_order` and `LocalClock`.
"""

import calendar
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
from numpy.typing import NDArray

from marigraph_core.errors import InputError
from marigraph_core.units import (
    NANOSECONDS_PER_DAY,
    NANOSECONDS_PER_SECOND,
    SECONDS_PER_DAY,
    SECONDS_PER_HOUR,
    SECONDS_PER_MINUTE,
)

DATE_ORDERS = ("dmy", "mdy", "ymd")
# Nanoseconds in 64 bits can count these years.
FIRST_YEAR = 1700
LAST_YEAR = 2250
TWO_DIGIT_YEARS_AHEAD = 10  # a year of two digits is taken to be at most this far in the future
LARGEST_UTC_OFFSET_H = 14
LONGEST_DATE_CELL = 60  # characters

# Each of these finishes a sentence that starts with the text of a cell.
NOT_A_TIME = "is not a time that can be read: write it like 2024-03-01T12:00:00Z"
OTHER_DATE_ORDER = "has its day and month in another order than the rest, or than `date_order`: mend it"
AMBIGUOUS_DATE = "could have its day or its month first: give `date_order` (dmy, mdy or ymd)"

_EPOCH = datetime(1970, 1, 1)  # noqa: DTZ001 (local times are counted from it too)
_MONTH_NAMES = "january february march april may june july august september october november december".split()
_UTC_OFFSET = re.compile(r"(?:z|utc|gmt|ut)?\s*(?:([+-])(\d\d?)(?::?([0-5]\d))?)?", re.IGNORECASE)
_SPELLED_DATE = re.compile(
    r"""(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\ )?
        (\d{1,4}|[a-z]{3,9}) [-/.,\ ]+
        (\d\d?|[a-z]{3,9}) (?:st|nd|rd|th)? [-/.,\ ]+
        (\d{1,4}) \.? [t_,\ -]*""",
    re.VERBOSE,
)
_COMPACT_DATE = re.compile(  # 20240301, 2024030112 or 20240301T120000Z
    r"((?:1[7-9]|2[0-2])\d\d)-?(\d\d)-?(\d\d)(?:[t_ ]?(\d\d)(\d\d)?(\d\d)?(z)?)?[t_ ]*"
)
_PLAIN_UTC_TIME = re.compile(r"(?:19|20)\d\d-\d\d-\d\dT[\d:.]{8,15}Z")
_UNIX_TIME = re.compile(r"([1-3]\d{9}|[4-9]\d{8})(?:[.,](\d+)|(\d{3}))?")  # seconds or milliseconds
_YEAR_AND_MONTH = re.compile(r"(1[7-9]\d\d|2[01]\d\d)[-/](0[1-9]|1[0-2])")
_TIME_OF_DAY = re.compile(
    r"""[t_\ ]? (?P<hour>\d\d?) : (?P<minute>[0-5]\d)
        (?: : (?P<second>[0-5]\d|60) (?:[.,](?P<fraction>\d{1,9}))? )?
        \s* (?:(?P<meridiem>[ap])\.?(?:m\.?)?)? \s* (?P<zone>.*)""",
    re.VERBOSE,
)


class TimeError(InputError):
    """A time that cannot be read. Its text lacks a subject, which the caller adds: "In line 3, '25:00' ..."."""


class ParsedDate(NamedTuple):
    """The date part of a cell."""

    by_order: dict[str, int]  # nanoseconds since 1970, for each date order in which the text is a valid date
    is_utc: bool = False  # true if the text needs no time zone, as a Unix time does not


class TimeOfDay(NamedTuple):
    """The part of a cell that follows its date."""

    nanoseconds: int  # since midnight, less any UTC offset that the text states
    is_utc: bool


def utc_offset(text: str) -> timedelta | None:
    """Return the offset that Z, UTC, +10:00 or GMT-4 states, with east positive. Return None for other text."""
    match = _UTC_OFFSET.fullmatch(text.strip())
    if not match or not match[0]:
        return None
    sign, hours, minutes = match.groups(default="0")
    if int(hours) > LARGEST_UTC_OFFSET_H:
        return None
    offset = timedelta(hours=int(hours), minutes=int(minutes))
    return -offset if sign == "-" else offset


def zone_named(name: str) -> tzinfo | None:
    """Return the zone for an offset or an IANA name such as Europe/Rome, or None if there is no such zone."""
    offset = utc_offset(name)
    if offset is not None:
        return timezone(offset)
    try:
        return ZoneInfo(name.strip())
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return None


def parse_zone(name: str) -> tzinfo:
    """Return the zone that a user names, or raise InputError."""
    zone = zone_named(name)
    if zone is None:
        raise InputError(f"The time zone {name[:40]!r} is unknown: give one like UTC, +10:00 or Europe/Rome.")
    return zone


def split_time(text: str) -> tuple[str, str]:
    """Cut a cell into its date and its time of day, which starts two characters before the first colon."""
    colon = text.find(":")
    if colon < 0:
        return text, ""
    cut = max(colon - 2, 0)
    return text[:cut], text[cut:]


def has_date(cell: str) -> bool:
    """Tell whether a cell has the shape of a date, with or without a time of day."""
    if len(cell) >= LONGEST_DATE_CELL:
        return False
    text, _ = split_time(cell.lower().replace("\xa0", " "))
    if match := _SPELLED_DATE.fullmatch(text):
        return all(part.isdigit() or _month_number(part) for part in match.groups())
    return bool(_COMPACT_DATE.fullmatch(text) or _UNIX_TIME.fullmatch(cell) or _YEAR_AND_MONTH.fullmatch(cell))


def has_time_of_day(cell: str) -> bool:
    """Tell whether a cell has the shape of a time of day with no date."""
    return bool(_TIME_OF_DAY.fullmatch(cell.lower()))


def are_unix_times(texts: Iterable[str]) -> bool:
    """Tell whether a sample of a column holds Unix times. 2024031423 could be one, but most are no valid date."""
    sample = list(texts)
    only_unix = [text for text in sample if _UNIX_TIME.fullmatch(text) and not _calendar_date(text).by_order]
    return 2 * len(only_unix) > len(sample)


def parse_date(text: str, *, prefer_unix: bool = False) -> ParsedDate:
    """Read the date part of a cell in each order of day, month and year.

    Args:
        text: The first part from `split_time`. A month such as 2024-03 stands for its middle.
        prefer_unix: Whether the column holds Unix times; see `are_unix_times`.

    Returns:
        The readings. There are none if the text is no date.
    """
    text = text.lower()
    match = _UNIX_TIME.fullmatch(text) if prefer_unix else None
    if not match:
        return _calendar_date(text)
    nanoseconds = int(match[1]) * NANOSECONDS_PER_SECOND + _fraction_ns(match[2] or match[3])
    return ParsedDate(dict.fromkeys(DATE_ORDERS, nanoseconds), is_utc=True)


def parse_time_of_day(text: str) -> TimeOfDay | None:
    """Read text such as 23:00, 11:00:05.5 PM or 04:30+05:30. Empty text is midnight. Return None for other text."""
    if not text:
        return TimeOfDay(0, is_utc=False)
    match = _TIME_OF_DAY.fullmatch(text.lower())
    if not match:
        return None
    offset = utc_offset(match["zone"]) if match["zone"] else timedelta(0)
    hour = int(match["hour"])
    if offset is None or hour > (12 if match["meridiem"] else 24):
        return None
    if match["meridiem"]:
        hour = hour % 12 + (12 if match["meridiem"] == "p" else 0)
    seconds = hour * SECONDS_PER_HOUR + int(match["minute"]) * SECONDS_PER_MINUTE + int(match["second"] or 0)
    seconds -= int(offset.total_seconds())
    return TimeOfDay(seconds * NANOSECONDS_PER_SECOND + _fraction_ns(match["fraction"]), is_utc=bool(match["zone"]))


def choose_date_order(readings: Mapping[str, NDArray[np.int64]]) -> str | None:
    """Choose among the date orders that fit a whole column.

    Args:
        readings: For each such order, the column's times in nanoseconds since 1970.

    Returns:
        An order, or None if two sensible orders give different times, so that the user must be asked.
    """
    sensible = [order for order, times in readings.items() if not _a_year_passes_each_night(times)]
    first, *others = sensible or readings
    if all(np.array_equal(readings[first], readings[other]) for other in others):
        return first
    return None


class LocalClock:
    """Turns a zone's clock times into UTC. The order of the rows places an hour that the clocks showed twice."""

    def __init__(self, zone: tzinfo) -> None:
        self._zone = zone
        self._previous_s: float | None = None
        self._last_step_s = 0.0
        self._awaiting_repeat: datetime | None = None  # a time in the first showing of a repeated hour

    def to_utc(self, local_s: float) -> float:
        """Return the Unix time of the next row.

        Args:
            local_s: What the clock showed, in seconds since it showed 1970-01-01 00:00.

        Raises:
            TimeError: If the clocks skipped this time, or if an hour that they showed twice is in the rows once.
        """
        shown = _EPOCH + timedelta(seconds=local_s)
        first = local_s - self._offset_s(shown)
        second = local_s - self._offset_s(shown.replace(fold=1))
        if second < first:
            raise self._error(shown)
        if second == first:
            if self._awaiting_repeat:
                raise self._error(self._awaiting_repeat)
            utc_s = first
        elif self._clocks_went_back(first, shift_s=second - first):
            self._awaiting_repeat = None
            utc_s = second
            if self._previous_s is not None and second < self._previous_s:
                raise self._error(shown)
        else:
            self._awaiting_repeat = self._awaiting_repeat or shown
            utc_s = first
        if self._previous_s is not None:
            self._last_step_s = utc_s - self._previous_s
        self._previous_s = utc_s
        return utc_s

    def _clocks_went_back(self, first_s: float, shift_s: float) -> bool:
        if self._previous_s is None:
            return False
        if first_s == self._previous_s:
            # Hourly rows show the change as one time twice. Faster rows may just share a second.
            return self._last_step_s >= shift_s
        return first_s < self._previous_s

    def _offset_s(self, shown: datetime) -> float:
        return (self._zone.utcoffset(shown) or timedelta(0)).total_seconds()

    def _error(self, shown: datetime) -> TimeError:
        return TimeError(
            f"is near {shown:%Y-%m-%d %H:%M}, which the clocks in {self._zone} skipped or showed twice: "
            "if the file keeps standard time all year, give an offset such as +01:00 as its time zone"
        )


class TimeReader:
    """Reads the cells of one column of times, in the file's order.

    Args:
        zone: The zone of times that state none.
        date_order: "dmy", "mdy" or "ymd", if the user has given it.
        whole_column: Returns all the column's cells again. It is called at most once, and only if a date such as
            03/04/2024 can be read in two ways, because a later date may settle the order.
    """

    def __init__(
        self,
        zone: tzinfo = UTC,
        date_order: str | None = None,
        whole_column: Callable[[], Iterable[str]] | None = None,
    ) -> None:
        self._local_clock = None if zone == UTC else LocalClock(zone)
        self._orders = [date_order] if date_order else list(DATE_ORDERS)
        self._whole_column = whole_column
        self._is_unix = False
        self._last_date_text: str | None = None
        self._last_date = (0, False)  # nanoseconds since 1970, and whether they are UTC

    def read(self, text: str) -> float:
        """Return the Unix time of the next cell, or raise TimeError."""
        if _PLAIN_UTC_TIME.fullmatch(text):  # the standard library reads these several times as fast
            with suppress(ValueError):
                return datetime.fromisoformat(text).timestamp()
        date_text, time_text = split_time(" ".join(text.split()))
        time_of_day = parse_time_of_day(time_text)
        if time_of_day is None:
            raise TimeError(NOT_A_TIME)
        if date_text != self._last_date_text:
            self._last_date = self._read_date(date_text)
            self._last_date_text = date_text
        date_ns, date_is_utc = self._last_date
        seconds = (date_ns + time_of_day.nanoseconds) / NANOSECONDS_PER_SECOND
        if self._local_clock is None or date_is_utc or time_of_day.is_utc:
            return seconds
        return self._local_clock.to_utc(seconds)

    def _read_date(self, text: str) -> tuple[int, bool]:
        self._is_unix = self._is_unix or are_unix_times([text])
        parsed = parse_date(text, prefer_unix=self._is_unix)
        fitting = [order for order in self._orders if order in parsed.by_order]
        if not fitting:
            raise TimeError(OTHER_DATE_ORDER if parsed.by_order else NOT_A_TIME)
        self._orders = fitting
        if len({parsed.by_order[order] for order in fitting}) > 1:
            self._orders = [self._order_of_whole_column()]
        return parsed.by_order[self._orders[0]], parsed.is_utc

    def _order_of_whole_column(self) -> str:
        if self._whole_column is None:
            raise TimeError(AMBIGUOUS_DATE)
        readings: dict[str, list[int]] = {order: [] for order in self._orders}
        for cell in self._whole_column():
            date_text, _ = split_time(" ".join(cell.lower().split()))
            by_order = _calendar_date(date_text).by_order
            # A cell that fits no order is passed over here, and refused with its line when its turn comes.
            if by_order.keys() & readings.keys():
                readings = {order: times for order, times in readings.items() if order in by_order}
                for order, times in readings.items():
                    times.append(by_order[order])
            if len(readings) == 1:
                break
        chosen = choose_date_order({order: np.array(times, np.int64) for order, times in readings.items()})
        if chosen is None:
            raise TimeError(AMBIGUOUS_DATE)
        return chosen


def _a_year_passes_each_night(times_ns: NDArray[np.int64]) -> bool:
    """This is what comes of taking the days of 21/02/13, 22/02/13 and so on for years."""
    steps_days = np.abs(np.diff(times_ns // NANOSECONDS_PER_DAY))
    return bool(steps_days.any() and np.median(steps_days) == 0 and np.median(steps_days[steps_days > 0]) > 360)


def _fraction_ns(digits: str | None) -> int:
    return int((digits or "").ljust(9, "0")[:9])


def _month_number(word: str) -> int:
    """Return 1 to 12 for the start of a month's English name, or else 0."""
    return next((number for number, name in enumerate(_MONTH_NAMES, 1) if name.startswith(word)), 0)


@lru_cache(64)
def _calendar_date(text: str) -> ParsedDate:
    if match := _YEAR_AND_MONTH.fullmatch(text):
        year = int(match[1])
        month = int(match[2])
        start_s = calendar.timegm((year, month, 1, 0, 0, 0))
        middle_s = start_s + calendar.monthrange(year, month)[1] * SECONDS_PER_DAY // 2
        return ParsedDate(dict.fromkeys(DATE_ORDERS, middle_s * NANOSECONDS_PER_SECOND), is_utc=True)
    if match := _COMPACT_DATE.fullmatch(text):
        midnight_ns = _midnight_ns(match[1], match[2], match[3])
        time_of_day = parse_time_of_day(":".join(part or "00" for part in match.group(4, 5, 6)))
        if midnight_ns is None or time_of_day is None:
            return ParsedDate({})
        return ParsedDate(dict.fromkeys(DATE_ORDERS, midnight_ns + time_of_day.nanoseconds), is_utc=bool(match[7]))
    if match := _SPELLED_DATE.fullmatch(text):
        candidates = _year_month_day(*match.groups())
        midnights = {parts: _midnight_ns(*parts) for parts in set(candidates.values())}
        readings = {order: midnights[parts] for order, parts in candidates.items()}
        return ParsedDate({order: time for order, time in readings.items() if time is not None})
    return ParsedDate({})


def _year_month_day(first: str, second: str, third: str) -> dict[str, tuple[str, str, str]]:
    """Arrange a date's three parts for each order. A month's name or a leading year leaves no choice."""
    if first.isalpha():
        return dict.fromkeys(DATE_ORDERS, (third, first, second))
    if len(first) == 4:
        return dict.fromkeys(DATE_ORDERS, (first, second, third))
    if second.isalpha():
        return dict.fromkeys(DATE_ORDERS, (third, second, first))
    return {"dmy": (third, second, first), "mdy": (third, first, second), "ymd": (first, second, third)}


def _midnight_ns(year_text: str, month_text: str, day_text: str) -> int | None:
    if len(year_text) not in (2, 4) or len(day_text) > 2 or not (year_text + day_text).isdigit():
        return None
    year = int(year_text)
    if len(year_text) == 2:
        latest_year = datetime.now(UTC).year + TWO_DIGIT_YEARS_AHEAD
        year = latest_year - (latest_year - year) % 100
    if not FIRST_YEAR <= year <= LAST_YEAR:
        return None
    month = int(month_text) if month_text.isdigit() else _month_number(month_text)
    try:
        return (date(year, month, int(day_text)) - _EPOCH.date()).days * NANOSECONDS_PER_DAY
    except ValueError:
        return None
