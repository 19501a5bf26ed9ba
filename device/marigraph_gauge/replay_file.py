"""Reads a CSV of sonar readings, as people save it, with the standard library alone."""

import csv
import math
import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, tzinfo
from itertools import islice
from pathlib import Path
from typing import TextIO
from zoneinfo import ZoneInfo

from marigraph_core.errors import InputError
from marigraph_gauge.echoes import NEAREST_MM

Reading = tuple[float, int]

TITLE_LINES, LONGEST_LINE = 100, 100_000
TIME_NAMES = ("time", "timestamp", "datetime", "unixtime", "date")
NO_VALUE = {"", "nan", "na", "n/a", "#n/a", "null", "none", "-", "--"}
FIRST_TIME, LAST_TIME = -5e9, 7e9  # about 1810 and 2190
JUMP, WITNESSES, DAY = 60, 30, 86400  # a jump of so many seconds is believed once so many readings follow it
MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
STAMP = re.compile(r"(\w+)[-/. ]+(\w+)[-/., ]+(\d+)[t, ]+(\d\d?)(:[\d:.,]+) ?(am|pm)? ?(z|utc|gmt|[-+][\d:]+)?")


class ReadingsFile:
    """Iterating gives (Unix time, mm) in time order, in bounded memory."""

    def __init__(self, path: Path, timezone: str = "UTC", date_order: str | None = None) -> None:
        self.out_of_order = 0
        self._path, self._date_order = path, date_order
        self._line = 0
        try:
            self._zone: tzinfo = UTC if timezone == "UTC" else ZoneInfo(timezone)
        except (KeyError, ValueError, OSError):
            raise InputError(f"--timezone {timezone} is not known: give a name such as Europe/Rome.") from None

    def __iter__(self) -> Iterator[Reading]:
        with self._path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            yield from self._in_order(self._rows(file))

    def _rows(self, file: TextIO) -> Iterator[Reading]:
        lines = iter(lambda: file.readline(LONGEST_LINE), "")
        separator, names = self._header(lines)
        time_at = next(names.index(name) for name in TIME_NAMES if name in names)
        date_at = names.index("date") if "date" in names and names[time_at] == "time" else None
        range_at = next(place for place, name in enumerate(names) if name.endswith("rangemm"))
        # The first that reads a row is tried first on the next.
        parsers: list[Callable[[str], float]] = [self._iso, self._unix, self._spelled]
        try:
            for row in csv.reader(lines, delimiter=separator, skipinitialspace=True):
                self._line += 1
                try:
                    text = row[time_at] if date_at is None else f"{row[date_at]} {row[time_at]}"
                    yield parsers[0](text), int(row[range_at])
                except (ValueError, IndexError):
                    cells = [cell.strip() for cell in row] + [""] * len(names)
                    if cells[range_at].lower() in NO_VALUE or cells[0].startswith("#") or _name(cells[0]) == names[0]:
                        continue
                    text = cells[time_at] if date_at is None else f"{cells[date_at]} {cells[time_at]}"
                    yield self._time(text, parsers), self._range(cells[range_at])
        except csv.Error as error:
            raise self._error(f"is not CSV ({error}): save it again as CSV") from None

    def _header(self, lines: Iterator[str]) -> tuple[str, list[str]]:
        for line in islice(lines, TITLE_LINES):
            self._line += 1
            for separator in ",;\t| ":
                names = [
                    _name(cell) for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
                ]
                if any(name in names for name in TIME_NAMES) and any(name.endswith("rangemm") for name in names):
                    return separator, names
        raise InputError(f"{self._path} has no header with time and range_mm: save it as UTF-8 CSV with those columns.")

    def _in_order(self, readings: Iterator[Reading]) -> Iterator[Reading]:
        """Leave out lone wild times, which would otherwise end the record or pad it with years of silence."""
        last, behind = -math.inf, 0
        ahead: list[Reading] = []  # after a jump that is not yet believed
        for reading in readings:
            time = reading[0]
            if last <= time <= last + JUMP:
                if ahead:
                    self.out_of_order += len(ahead)
                    ahead = []
                last, behind = time, 0
                yield reading
            elif time < last or not FIRST_TIME < time < LAST_TIME:
                self.out_of_order += 1
                behind += not last - JUMP < time < last
                if behind > WITNESSES:
                    raise self._error("goes back in time: sort the rows, or give --timezone if the clocks changed")
            else:
                while ahead and ahead[-1][0] > time:
                    ahead.pop()
                    self.out_of_order += 1
                    behind += 1
                if behind > WITNESSES and not ahead:
                    raise self._error("goes back in time: sort the rows, oldest first")
                ahead.append(reading)
                if len(ahead) > WITNESSES:
                    yield from self._not_alone(last, ahead, time)
                    last, ahead, behind = time, [], 0
        if last == -math.inf and not ahead:
            raise InputError(f"{self._path} holds no readings: check that it is the whole file.")
        yield from self._not_alone(last, ahead, math.inf)

    def _not_alone(self, before: float, readings: list[Reading], after: float) -> list[Reading]:
        times = [before, *(time for time, _ in readings), after]
        kept = [
            r
            for r, left, right in zip(readings, times, times[2:], strict=False)
            if min(r[0] - left, right - r[0]) < DAY
        ]
        if before == -math.inf and not kept:
            return readings
        self.out_of_order += len(readings) - len(kept)
        return kept

    def _time(self, text: str, parsers: list[Callable[[str], float]]) -> float:
        for parser in parsers:
            try:
                time = parser(text)
            except InputError:
                raise
            except ValueError:
                continue
            parsers.sort(key=lambda each: each != parser)
            return time
        raise self._error(f"has the time {text[:40]!r}: write times as in 2026-01-31T23:59:59.5Z")

    def _iso(self, text: str) -> float:
        if ":" not in text and "T" not in text:
            raise ValueError(text)  # a bare date, or a number that only looks like one
        moment = datetime.fromisoformat(text)
        return (moment if moment.tzinfo else moment.replace(tzinfo=self._zone)).timestamp()

    def _unix(self, text: str) -> float:
        number = float(text.replace(",", "."))
        if not 1e8 < number < 1e13:
            raise ValueError(text)  # a spreadsheet's day number, perhaps
        return number / 1000 if number > 1e11 else number

    def _spelled(self, text: str) -> float:
        if not (match := STAMP.fullmatch(text.lower())):
            raise ValueError(text)
        first, second, third, hour, rest, noon, zone = match.groups()
        if len(first) == 4 and first.isdigit():
            year, month, day = first, second, third
        else:
            year, month, day = (
                (third, second, first) if self._day_first(first, second, text) else (third, first, second)
            )
        month = month if month.isdigit() else MONTHS.index(month[:3]) + 1
        hour = int(hour) % 12 + 12 * (noon == "pm") if noon else int(hour)
        offset = "Z" if zone and zone.isalpha() else zone or ""
        return self._iso(f"{int(year) + 2000 * (len(year) == 2)}-{int(month):02}-{int(day):02}T{hour:02}{rest}{offset}")

    def _day_first(self, first: str, second: str, text: str) -> bool:
        if not (first + second).isdigit():
            return first.isdigit()
        if self._date_order is None and int(first) != int(second):
            if text[len(first)] == "." or int(first) > 12:
                self._date_order = "dmy"
            elif int(second) > 12:
                self._date_order = "mdy"
            else:
                raise self._error(f"has the date {text[:40]!r}, which reads two ways: give --date-order dmy or mdy")
        return self._date_order == "dmy"

    def _range(self, text: str) -> int:
        # Ranges are whole millimetres of at least 500, so 4,123 and 4.123 can only be 4123.
        digits = re.sub(r"^R?(\d)[,.'\s](\d{3})(?!\d)", r"\1\2", text).removeprefix("R").removesuffix("mm")
        try:
            mm = float(digits.replace(",", "."))
            if mm >= NEAREST_MM or mm.is_integer():
                return round(mm)
        except (ValueError, OverflowError):
            pass
        raise self._error(f"has the range {text[:40]!r}: give range_mm in millimetres, as the sensor reported it")

    def _error(self, problem: str) -> InputError:
        return InputError(f"Line {self._line} of {self._path} {problem}.")


def _name(cell: str) -> str:
    return re.sub(r"[^a-z]|utc|gmt", "", cell.lower())
