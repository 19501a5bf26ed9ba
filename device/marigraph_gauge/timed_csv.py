"""One column of a CSV with its times, as people save it, read with the standard library alone."""

import csv
import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, tzinfo
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TypeVar
from zoneinfo import ZoneInfo

from marigraph_core.errors import InputError

Value = TypeVar("Value")

TITLE_LINES, LONGEST_LINE = 100, 100_000
TIME_NAMES = ("time", "timestamp", "datetime", "unixtime", "date")
NO_VALUE = {"", "nan", "na", "n/a", "null", "none", "-", "--"}
MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
STAMP = re.compile(r"(\w+)[-/. ]+(\w+)[-/., ]+(\d+)[t, ]+(\d\d?)(:[\d:.,]+) ?(am|pm)? ?(z|utc|gmt|[-+][\d:]+)?")


class TimedColumn:
    """`heading` is a pattern for the column's name in bare lower-case letters: "Level (m)" is "levelm"."""

    def __init__(
        self, path: Path, column: str, heading: str, timezone: str = "UTC", date_order: str | None = None
    ) -> None:
        self.path, self._column, self._heading, self._date_order = path, column, re.compile(heading), date_order
        self._line = 0
        # The one that read the last row is tried first on the next.
        self._parsers = [self._iso, self._unix, self._spelled]
        try:
            self._zone: tzinfo = UTC if timezone == "UTC" else ZoneInfo(timezone)
        except (KeyError, ValueError, OSError):
            raise InputError(f"--timezone {timezone} is not known: give a name such as Europe/Rome.") from None

    def read(self, value: Callable[[str], Value], cure: str) -> Iterator[tuple[float, Value]]:
        """(Unix time, value) for each row that has one, in the file's order. `cure` is said if `value` fails."""
        with self.path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            lines = iter(partial(file.readline, LONGEST_LINE), "")
            separator, names, value_at = self._header(lines)
            time_at = next(names.index(name) for name in TIME_NAMES if name in names)
            date_at = names.index("date") if "date" in names and names[time_at] == "time" else None
            parsers, width = self._parsers, len(names)
            try:
                for row in csv.reader(lines, delimiter=separator, skipinitialspace=True):
                    self._line += 1
                    if len(row) != width:
                        row = self._fitted(row, width)
                    text = row[time_at] if date_at is None else f"{row[date_at]} {row[time_at]}"
                    try:
                        yield parsers[0](text), value(row[value_at])
                    except ValueError:
                        cell = row[value_at].strip()
                        if cell.lower() in NO_VALUE or "#" in (cell[0], row[0][:1]) or not re.search(r"\d", text):
                            continue  # a comment, a spreadsheet's error, a row of units or totals
                        time = self._time(" ".join(text.split()))
                        try:
                            yield time, value(cell)
                        except ValueError:
                            raise self.error(f"has {cell[:40]!r} for {self._column}: {cure}") from None
            except csv.Error as error:
                raise self.error(f"is not CSV ({error}): save it again as CSV") from None

    def error(self, problem: str) -> InputError:
        return InputError(f"Line {self._line} of {self.path} {problem}.")

    def _header(self, lines: Iterator[str]) -> tuple[str, list[str], int]:
        for line in islice(lines, TITLE_LINES):
            self._line += 1
            for separator in ",;\t| ":
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
                names = [_bare(cell) for cell in cells]
                places = [place for place, name in enumerate(names) if self._heading.fullmatch(name)]
                if len(places) > 1:
                    raise self.error(f"has {len(places)} columns that could be {self._column}: keep one")
                if places and any(name in names for name in TIME_NAMES):
                    return separator, names, places[0]
        raise InputError(f"{self.path} has no header with time and {self._column}: save it as UTF-8 CSV with both.")

    def _fitted(self, row: list[str], width: int) -> list[str]:
        if any(cell.strip() for cell in row[width:]) and not row[0].startswith("#"):
            raise self.error("has more cells than the header: quote any cell that holds the separator")
        return row + [""] * width

    def _time(self, text: str) -> float:
        for parser in self._parsers:
            try:
                time = parser(text)
            except InputError:
                raise
            except ValueError:
                continue
            self._parsers.sort(key=lambda each: each != parser)
            return time
        raise self.error(f"has the time {text[:40]!r}: write times as in 2026-01-31T23:59:59.5Z")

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
                raise self.error(f"has the date {text[:40]!r}, which reads two ways: give --date-order dmy or mdy")
        return self._date_order == "dmy"


def _bare(cell: str) -> str:
    return re.sub(r"[^a-z]|utc|gmt", "", cell.lower())
