"""One column of a CSV with its times, row by row. The gauge has no pandas, so it cannot use the host's readers."""

import csv
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from marigraph_core.errors import InputError
from marigraph_core.times import TimeError, TimeReader, parse_zone

Value = TypeVar("Value")

MOST_TITLE_LINES = 100
LONGEST_LINE_CHARACTERS = 100_000
SEPARATORS = ",;\t| "
TIME_NAMES = ("time", "timestamp", "datetime", "unixtime", "date")
NO_VALUE = {"", "nan", "na", "n/a", "null", "none", "-", "--"}


class _Header(NamedTuple):
    line_number: int
    separator: str
    width: int
    time_index: int
    date_index: int | None  # if the date has a column of its own
    value_index: int


class TimedColumn:
    """Reads one column of values.

    Args:
        path: The file.
        name: The column's name, for messages.
        heading: A pattern for that name in bare lower-case letters: "Level (m)" is "levelm".
        timezone: That of times which state none.
        date_order: "dmy", "mdy" or "ymd", for dates that could be read in two ways.
    """

    def __init__(
        self, path: Path, name: str, heading: str, timezone: str = "UTC", date_order: str | None = None
    ) -> None:
        self.path = path
        self._name = name
        self._heading = re.compile(heading)
        self._zone = parse_zone(timezone)
        self._date_order = date_order
        self._line_number: Callable[[], int] = lambda: 0

    def read(self, parse: Callable[[str], Value], cure: str) -> Iterator[tuple[float, Value]]:
        """Yield (Unix time, value) for each row that has a value, in the file's order.

        Args:
            parse: Reads a cell, or raises ValueError.
            cure: What to tell the user when it does.

        Raises:
            InputError: If the header, a time or a value cannot be read.
        """
        read_time = TimeReader(self._zone, self._date_order, whole_column=self._time_cells).read
        with self._open() as (header, rows):
            self._line_number = lambda: header.line_number + rows.line_num
            _, _, width, time_index, date_index, value_index = header
            for row in rows:
                if len(row) != width:
                    row = self._padded(row, width)
                time_text = row[time_index] if date_index is None else f"{row[date_index]} {row[time_index]}"
                cell = row[value_index]
                try:
                    value = parse(cell)
                    yield read_time(time_text), value
                except TimeError as error:
                    if _holds_data(row, time_text, cell):
                        raise InputError(
                            f"In line {self._line_number()} of {self.path}, {time_text[:40]!r} {error}."
                        ) from None
                except ValueError:
                    if _holds_data(row, time_text, cell):
                        raise self.error(f"has {cell.strip()[:40]!r} for {self._name}: {cure}") from None

    def error(self, problem: str) -> InputError:
        """Return an error about the line that was read last. `problem` finishes "Line 3 of the file ..."."""
        return InputError(f"Line {self._line_number()} of {self.path} {problem}.")

    @contextmanager
    def _open(self) -> Iterator[tuple[_Header, Any]]:
        """Yield the header, and a `csv.reader` of the rows below it."""
        with self.path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            lines = iter(partial(file.readline, LONGEST_LINE_CHARACTERS), "")
            try:
                header = self._find_header(lines)
                yield header, csv.reader(lines, delimiter=header.separator, skipinitialspace=True)
            except csv.Error as error:
                raise self.error(f"is not CSV ({error}): save it again as CSV") from None

    def _time_cells(self) -> Iterator[str]:
        with self._open() as (header, rows):
            index = header.time_index if header.date_index is None else header.date_index
            yield from (row[index] for row in rows if len(row) > index)

    def _find_header(self, lines: Iterator[str]) -> _Header:
        for line_number, line in enumerate(islice(lines, MOST_TITLE_LINES), 1):
            for separator in SEPARATORS:
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
                names = [re.sub(r"[^a-z]|utc|gmt", "", cell.lower()) for cell in cells]
                value_indices = [index for index, name in enumerate(names) if self._heading.fullmatch(name)]
                time_name = next((name for name in TIME_NAMES if name in names), None)
                if not value_indices or time_name is None:
                    continue
                if len(value_indices) > 1:
                    raise InputError(f"{self.path} has several columns that could be {self._name}: keep one.")
                date_index = names.index("date") if time_name == "time" and "date" in names else None
                return _Header(line_number, separator, len(names), names.index(time_name), date_index, value_indices[0])
        raise InputError(f"{self.path} has no header with time and {self._name}: save it as UTF-8 CSV with both.")

    def _padded(self, row: list[str], width: int) -> list[str]:
        if any(cell.strip() for cell in row[width:]) and not row[0].startswith("#"):
            raise self.error("has more cells than the header: quote any cell that holds the separator")
        return row + [""] * width


def _holds_data(row: list[str], time_text: str, cell: str) -> bool:
    """A comment, a missing value, a spreadsheet's #ERROR and a row of units or totals do not."""
    cell = cell.strip()
    is_remark = row[0].startswith("#") or cell.startswith("#")
    return not is_remark and cell.lower() not in NO_VALUE and re.search(r"\d", time_text) is not None
