"""Times as people write them, in UTC."""

import calendar
import re
from datetime import UTC, date, datetime, tzinfo
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from marigraph.formats.cells import CellError, edges_of, first_row
from marigraph.formats.hints import ORDERS, utc_offset

Nanoseconds = NDArray[np.int64]
NO_TIME = np.iinfo(np.int64).min  # NaT
SECOND = 10**9
DAY = 86_400 * SECOND
FIRST_YEAR, LAST_YEAR = 1700, 2250

_MONTHS = "january february march april may june july august september october november december".split()
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(\d{1,4}|[a-z]{3,9})[-/., ]+(\d\d?|[a-z]{3,9})(?:st|nd|rd|th)?"
    r"[-/., ]+(\d{1,4})\.?[t_, -]*"
)
_COMPACT = re.compile(r"((?:1[7-9]|2[0-2])\d\d)-?(\d\d)-?(\d\d)(?:[t_ ]?(\d\d)(\d\d)?(\d\d)?(z)?)?[t_ ]*")
_UNIX = re.compile(r"([1-3]\d{9}|[4-9]\d{8})(?:\.(\d+)|(\d{3}))?")  # seconds or milliseconds
_MONTH = re.compile(r"(1[7-9]\d\d|2[01]\d\d)[-/](0[1-9]|1[0-2])")
_CLOCK = re.compile(r"[t_ ]?(\d\d?):([0-5]\d)(?::([0-5]\d|60)(?:[.,](\d{1,9}))?)?\s*(?:([ap])\.?(?:m\.?)?)?\s*(.*)")
_NO_TIME = ("", "nat", "nan", "null")
_NOT_A_TIME = "is not a time that can be read: write it like 2024-03-01T12:00:00Z"


def has_date(cell: str) -> bool:
    before, colon, _ = cell.lower().replace("\xa0", " ").partition(":")
    match = _DATE.fullmatch(before[:-2] if colon else before) if len(cell) < 60 else None
    if match:
        return all(part.isdigit() or _month(part) for part in match.groups())
    return bool(_COMPACT.fullmatch(before[:-2] if colon else before) or _UNIX.fullmatch(cell) or _MONTH.fullmatch(cell))


def has_clock(cell: str) -> bool:
    return bool(_CLOCK.fullmatch(cell.lower()))


class Times:
    """Gathers a column of times, block by block. Whether the day or the month comes first may show only late."""

    def __init__(self, order: str | None) -> None:
        self.blocks: dict[str, list[Nanoseconds]] = {each: [] for each in ([order] if order else ORDERS)}
        self.local: list[NDArray[np.bool_]] = []  # which rows state no zone
        self.is_iso = True
        self._is_unix: bool | None = None
        self._clocks: dict[str, tuple[int, bool]] = {"": (0, True)}

    def add(self, cells: Any) -> None:
        for zone in ("UTC", None):
            try:
                for part in (cells[:1], cells):  # Arrow is slow to fail on a whole column
                    stamps = part.cast(pa.timestamp("ns", zone))
            except pa.ArrowInvalid:
                continue
            return self.add_nanoseconds(stamps.cast(pa.int64()).to_numpy(), local=zone is None)
        if not pc.all(pc.string_is_ascii(cells)).as_py():
            cells = pc.utf8_normalize(cells, "NFKC")  # no-break spaces, above all
        return self._add_spelled(cells)

    def add_nanoseconds(self, stamps: Nanoseconds, *, local: bool) -> None:
        for blocks in self.blocks.values():
            blocks.append(stamps)
        self.local.append(np.full(len(stamps), local))

    def _add_spelled(self, cells: Any) -> None:
        """Rows share their dates and their times of day, so each is worked out once."""
        dates, clocks = (half.dictionary_encode() for half in _halves(cells))
        date_of, clock_of = dates.indices.to_numpy(), clocks.indices.to_numpy()
        spellings = [text.lower() for text in dates.dictionary.to_pylist()]
        self.is_iso &= all(re.match(r"\d{4}", text) or text in _NO_TIME for text in spellings)

        def refusal(rows: NDArray[np.bool_], cure: str = _NOT_A_TIME) -> CellError:
            return CellError(int(rows.argmax()), cells[int(rows.argmax())].as_py(), cure)

        if len(self._clocks) > 200_000:
            self._clocks = {"": (0, True)}
        known = [self._clocks.get(text) or self._clock(text) for text in clocks.dictionary.to_pylist()]
        if None in known:
            raise refusal(clock_of == known.index(None))
        since_midnight, local = (np.array(part)[clock_of] for part in zip(*known, strict=True))

        if self._is_unix is None:  # 2024031423 could be either, but most Unix times are no date
            numbers = [text for text in spellings[:100] if _UNIX.fullmatch(text)]
            self._is_unix = 2 * sum(not _dates(text) for text in numbers) > len(spellings[:100])
        read = [(self._is_unix and _unix(text)) or _dates(text) for text in spellings]
        undated = np.array([text in _NO_TIME for text in spellings])[date_of]
        if (undated & (since_midnight != 0)).any():
            raise refusal(undated & (since_midnight != 0))
        fails = {order: next((at for at, each in enumerate(read) if order not in each), None) for order in self.blocks}
        if None not in fails.values():
            place = max(at for at in fails.values() if at is not None)
            order = "has its day and month in another order than the rest, or than --date-order: mend it"
            raise refusal(date_of == place, order if read[place] else _NOT_A_TIME)
        self.blocks = {order: blocks for order, blocks in self.blocks.items() if fails[order] is None}
        for order, blocks in self.blocks.items():
            blocks.append(np.array([each[order] for each in read])[date_of] + since_midnight * ~undated)
        in_utc = np.array([text.endswith("z") or self._is_unix or bool(_MONTH.fullmatch(text)) for text in spellings])[
            date_of
        ]
        self.local.append(local & ~undated & ~in_utc)

    def _clock(self, text: str) -> tuple[int, bool] | None:
        """Nanoseconds since midnight, in UTC if it states its zone, and whether it does not."""
        match = _CLOCK.fullmatch(text.lower())
        if not match:
            return None
        hour, offset = int(match[1]), utc_offset(match[6])
        if (match[6] and offset is None) or hour > (12 if match[5] else 24):
            return None
        if match[5]:
            hour = hour % 12 + (12 if match[5] == "p" else 0)
        seconds = hour * 3600 + int(match[2]) * 60 + int(match[3] or 0) - int(offset.total_seconds() if offset else 0)
        self._clocks[text] = (seconds * SECOND + int((match[4] or "").ljust(9, "0")), offset is None)
        return self._clocks[text]

    def finish(self) -> tuple[Nanoseconds | None, NDArray[np.bool_]]:
        """The times, or None if they can be read in two ways; and which of them are local."""
        readings: list[Nanoseconds] = []
        taken: list[list[Nanoseconds]] = []
        for blocks in self.blocks.values():
            if not any(all(a is b or np.array_equal(a, b) for a, b in zip(blocks, t, strict=True)) for t in taken):
                taken.append(blocks)
                readings.append(np.concatenate(blocks))
        if len(readings) > 1:
            readings = [stamps for stamps in readings if not _a_year_each_night(stamps)] or readings
        return readings[0] if len(readings) == 1 else None, np.concatenate(self.local)


def _a_year_each_night(stamps: Nanoseconds) -> bool:
    """What comes of taking the days of 21/02/13 for years."""
    steps = np.abs(np.diff(stamps[stamps != NO_TIME] // DAY))
    return bool(steps.any() and np.median(steps) == 0 and np.median(steps[steps > 0]) > 360)


def _halves(cells: Any) -> tuple[Any, Any]:
    """Cut each cell two characters before its first colon, where the time of day starts."""
    edges, text = edges_of(cells), cells.buffers()[2]
    colons = pc.find_substring(cells, ":").to_numpy()
    cuts = np.empty(2 * len(cells) + 1, np.int32)
    cuts[::2], cuts[1::2] = edges, np.where(colons < 0, edges[1:], edges[:-1] + np.maximum(colons - 2, 0))
    pieces = pa.Array.from_buffers(pa.binary(), 2 * len(cells), [None, pa.py_buffer(cuts), text])
    try:
        return pieces[::2].cast(pa.string()), pieces[1::2].cast(pa.string())
    except pa.ArrowInvalid:  # the cut fell inside a character, so that was no hour
        odd = cells.filter(pc.invert(pc.string_is_ascii(cells)))[0].as_py()
        raise CellError(first_row(cells, odd), odd, _NOT_A_TIME) from None


def _month(word: str) -> int:
    return next((number for number, name in enumerate(_MONTHS, 1) if name.startswith(word)), 0)


def _unix(text: str) -> dict[str, int]:
    match = _UNIX.fullmatch(text)
    fraction = (match and (match[2] or match[3])) or ""
    return dict.fromkeys(ORDERS, int(match[1]) * SECOND + int(fraction.ljust(9, "0")[:9])) if match else {}


def _dates(text: str) -> dict[str, int]:
    """Nanoseconds since 1970, for each order of day, month and year in which `text` is a date."""
    if text in _NO_TIME:
        return dict.fromkeys(ORDERS, NO_TIME)
    if match := _MONTH.fullmatch(text):
        middle = from_parts({"year": np.array([float(match[1])]), "month": np.array([float(match[2])])})
        return dict.fromkeys(ORDERS, int(middle[0]))
    clock = 0
    if match := _COMPACT.fullmatch(text):
        hour, minute, second = (int(part or 0) for part in match.groups()[3:6])
        clock = (hour * 3600 + minute * 60 + second) * SECOND
        match = match if hour <= 24 and minute < 60 and second <= 60 else None
    match = match or _DATE.fullmatch(text)
    if not match:
        return {}
    a, b, c = match.groups()[:3]
    if a.isalpha():
        spelled = dict.fromkeys(ORDERS, (c, a, b))
    elif len(a) == 4:
        spelled = dict.fromkeys(ORDERS, (a, b, c))
    elif b.isalpha():
        spelled = dict.fromkeys(ORDERS, (c, b, a))
    else:
        spelled = {"dmy": (c, b, a), "mdy": (c, a, b), "ymd": (a, b, c)}
    days = {parts: _day(*parts) for parts in set(spelled.values())}
    return {order: day * DAY + clock for order, parts in spelled.items() if (day := days[parts]) is not None}


def _day(year: str, month: str, day: str) -> int | None:
    if len(year) not in (2, 4) or len(day) > 2 or not (year + day).isdigit():
        return None
    latest = datetime.now(UTC).year + 10 if len(year) == 2 else None
    whole = latest - (latest - int(year)) % 100 if latest else int(year)
    number = int(month) if month.isdigit() else _month(month)
    if (
        FIRST_YEAR <= whole <= LAST_YEAR
        and 1 <= number <= 12
        and 1 <= int(day) <= calendar.monthrange(whole, number)[1]
    ):
        return date(whole, number, int(day)).toordinal() - 719_163
    return None


def from_parts(parts: dict[str, NDArray[np.float64]]) -> Nanoseconds:
    """From columns of year, month and so on. A day, month or year with no time in it is stamped with its middle."""
    limits = {"year": (FIRST_YEAR, LAST_YEAR), "month": (1, 12), "day": (1, 31), "hour": (0, 24)}
    for name, values in parts.items():
        low, high = limits.get(name, (0, 60))
        wrong = ~(
            (values >= low) & (values <= high) & ((values % 1 == 0) | (name == list(parts)[-1] not in ("month", "day")))
        )
        if wrong.any():
            raise CellError(int(wrong.argmax()), f"{values[wrong][0]:g}", f"is not a whole {name}: mend it")
    months = ((parts["year"] // 1 - 1970) * 12 + parts.get("month", 1) - 1).astype(np.int64)
    start, end = ((months + step).astype("M8[M]").astype("M8[s]").astype(np.int64) for step in (0, 1))
    if "month" not in parts:
        end = (months + 12).astype("M8[M]").astype("M8[s]").astype(np.int64)
        if (parts["year"] % 1).any():  # decimal years
            return np.asarray((start + (end - start) * (parts["year"] % 1)).astype(np.int64) * SECOND)
    if "day" not in parts:
        return np.asarray((start + end) // 2 * SECOND)
    start += ((parts["day"] - 1) * 86_400).astype(np.int64)
    if (start >= end).any():
        raise CellError(
            int((start >= end).argmax()), f"{parts['day'][start >= end][0]:g}", "is no day of its month: mend it"
        )
    seconds = parts.get("hour", 12) * 3600 + parts.get("minute", 0) * 60 + parts.get("second", 0)
    return np.asarray(start * SECOND + np.round(seconds * 1e3).astype(np.int64) * 10**6)


def in_utc(stamps: Nanoseconds, zone: tzinfo) -> Nanoseconds:
    """From clock times in `zone`. Raises ValueError, with the time, where a change of the clocks leaves a doubt."""
    local = pd.DatetimeIndex(stamps.view("M8[ns]"))
    placed = local.tz_localize(zone, ambiguous="NaT", nonexistent="NaT")
    if placed.hasnans:
        try:
            placed = local.tz_localize(zone, ambiguous="infer")  # from the order of the rows
        except Exception as error:  # its class depends on the version of pandas
            raise ValueError(f"{local[placed.isna()][0]:%Y-%m-%d %H:%M}") from error
    return placed.to_numpy("M8[ns]").view(np.int64)


def clocks_go_back(stamps: Nanoseconds) -> bool:
    """Whether times run on, except that an hour comes twice early on a Sunday in spring or autumn."""
    steps = np.diff(stamps)
    back = np.flatnonzero(steps[1:] <= 0) + 1
    if not 0 < len(back) < 200:
        return False
    again = pd.DatetimeIndex(stamps[back + 1].astype("M8[ns]"))
    is_then = (again.day_of_week == 6) & again.hour.isin([1, 2, 3]) & again.month.isin([3, 4, 10, 11])
    return bool((is_then & (steps[back - 1] - steps[back] == DAY // 24)).all())
