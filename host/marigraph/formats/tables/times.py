"""A table's column of times, read in blocks by the rules of `marigraph_core.times`."""

import re
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from marigraph.formats.dates import NO_TIME, CellError, Nanoseconds
from marigraph.formats.tables.cells import cell_offsets, first_row
from marigraph_core.times import (
    DATE_ORDERS,
    NOT_A_TIME,
    OTHER_DATE_ORDER,
    ParsedDate,
    TimeOfDay,
    are_unix_times,
    choose_date_order,
    parse_date,
    parse_time_of_day,
)

MOST_REMEMBERED_TIMES_OF_DAY = 200_000
UNIX_SAMPLE_SIZE = 100
_EMPTY_TEXTS = ("", "nat", "nan", "null")
_SERIAL_DATE = re.compile(r"[1-6]\d{4}([.,]\d+)?")  # days since 1900, from 1927 to 2091
_NO_DATE = ParsedDate(dict.fromkeys(DATE_ORDERS, NO_TIME), is_utc=True)


class ColumnTimes(NamedTuple):
    """A whole column."""

    times: Nanoseconds | None  # None if its dates can be read in two ways
    is_local: NDArray[np.bool_]  # the rows that state no time zone


class TimeColumn:
    """Gathers a column of times. It is read in every date order that fits so far, since a late date may settle that."""

    def __init__(self, date_order: str | None) -> None:
        self.starts_with_year = True  # as ISO 8601 does, in every row so far
        self._blocks_by_order: dict[str, list[Nanoseconds]] = {
            order: [] for order in ([date_order] if date_order else DATE_ORDERS)
        }
        self._is_local: list[NDArray[np.bool_]] = []
        self._is_unix: bool | None = None
        self._times_of_day: dict[str, TimeOfDay | None] = {}

    def add_text(self, cells: Any) -> None:
        """Add a block of cells, or raise CellError."""
        for zone in ("UTC", None):
            try:
                cells[:1].cast(pa.timestamp("ns", zone))  # Arrow is slow to fail on a whole column
                times = cells.cast(pa.timestamp("ns", zone))
            except pa.ArrowInvalid:
                continue
            self.add_times(times.cast(pa.int64()).to_numpy(), is_local=zone is None)
            return
        if not pc.all(pc.string_is_ascii(cells)).as_py():
            cells = pc.utf8_normalize(cells, "NFKC")  # above all, for no-break spaces
        self._add_spelled(cells)

    def add_times(self, times: Nanoseconds, *, is_local: bool) -> None:
        """Add a block that has only one reading."""
        for blocks in self._blocks_by_order.values():
            blocks.append(times)
        self._is_local.append(np.full(len(times), is_local))

    def finish(self) -> ColumnTimes:
        """Join the blocks."""
        distinct: dict[str, list[Nanoseconds]] = {}
        for order, blocks in self._blocks_by_order.items():
            if not any(_are_equal(blocks, other) for other in distinct.values()):
                distinct[order] = blocks
        readings = {order: np.concatenate(blocks) for order, blocks in distinct.items()}
        chosen: str | None = next(iter(readings))
        if len(readings) > 1:
            chosen = choose_date_order({order: times[times != NO_TIME] for order, times in readings.items()})
        return ColumnTimes(readings[chosen] if chosen else None, np.concatenate(self._is_local))

    def _add_spelled(self, cells: Any) -> None:
        """Rows share their dates and their times of day, so each distinct one is parsed once."""
        date_cells, time_cells = (half.dictionary_encode() for half in _split_times(cells))
        time_of_day_ns, states_zone = self._parse_times_of_day(cells, time_cells)
        date_of_row = date_cells.indices.to_numpy()
        texts = [text.lower() for text in date_cells.dictionary.to_pylist()]
        self.starts_with_year &= all(re.match(r"\d{4}", text) or text in _EMPTY_TEXTS for text in texts)
        if self._is_unix is None:
            self._is_unix = are_unix_times(texts[:UNIX_SAMPLE_SIZE])
        dates = [_NO_DATE if text in _EMPTY_TEXTS else parse_date(text, prefer_unix=self._is_unix) for text in texts]

        lacks_date = np.array([date is _NO_DATE for date in dates])[date_of_row] & (time_of_day_ns != 0)
        if lacks_date.any():
            raise _first_error(cells, lacks_date, NOT_A_TIME)
        self._drop_unfitting_orders(cells, dates, date_of_row)
        for order, blocks in self._blocks_by_order.items():
            blocks.append(np.array([date.by_order[order] for date in dates])[date_of_row] + time_of_day_ns)
        self._is_local.append(~states_zone & ~np.array([date.is_utc for date in dates])[date_of_row])

    def _parse_times_of_day(self, cells: Any, time_cells: Any) -> tuple[Nanoseconds, NDArray[np.bool_]]:
        if len(self._times_of_day) > MOST_REMEMBERED_TIMES_OF_DAY:
            self._times_of_day.clear()
        time_of_row = time_cells.indices.to_numpy()
        parsed = []
        for place, text in enumerate(time_cells.dictionary.to_pylist()):
            if text not in self._times_of_day:
                self._times_of_day[text] = parse_time_of_day(text)
            if self._times_of_day[text] is None:
                raise _first_error(cells, time_of_row == place, NOT_A_TIME)
            parsed.append(self._times_of_day[text])
        nanoseconds, is_utc = zip(*parsed, strict=True)
        return np.array(nanoseconds)[time_of_row], np.array(is_utc)[time_of_row]

    def _drop_unfitting_orders(self, cells: Any, dates: list[ParsedDate], date_of_row: NDArray[np.int32]) -> None:
        first_misfits = []
        for order in list(self._blocks_by_order):
            misfit = next((place for place, date in enumerate(dates) if order not in date.by_order), None)
            if misfit is not None:
                first_misfits.append(misfit)
                del self._blocks_by_order[order]
        if not self._blocks_by_order:
            place = max(first_misfits)  # the date that ruled out the last order
            raise _first_error(cells, date_of_row == place, OTHER_DATE_ORDER if dates[place].by_order else NOT_A_TIME)


def _are_equal(blocks: list[Nanoseconds], others: list[Nanoseconds]) -> bool:
    return all(block is other or np.array_equal(block, other) for block, other in zip(blocks, others, strict=True))


def _first_error(cells: Any, is_wrong: NDArray[np.bool_], problem: str) -> CellError:
    row = int(is_wrong.argmax())
    text = cells[row].as_py()
    if _SERIAL_DATE.fullmatch(text):
        problem = "is a spreadsheet's count of days: format that column as dates, and save the file again"
    return CellError(row, text, problem)


def _split_times(cells: Any) -> tuple[Any, Any]:
    """Cut every cell as `marigraph_core.times.split_time` does, by giving Arrow new offsets into the same bytes."""
    offsets = cell_offsets(cells)
    colons = pc.find_substring(cells, ":").to_numpy()
    cuts = np.empty(2 * len(cells) + 1, np.int32)
    cuts[::2] = offsets
    cuts[1::2] = np.where(colons < 0, offsets[1:], offsets[:-1] + np.maximum(colons - 2, 0))
    halves = pa.Array.from_buffers(pa.binary(), 2 * len(cells), [None, pa.py_buffer(cuts), cells.buffers()[2]])
    try:
        return halves[::2].cast(pa.string()), halves[1::2].cast(pa.string())
    except pa.ArrowInvalid:  # a cut fell inside a character, so what follows it is no hour
        text = cells.filter(pc.invert(pc.string_is_ascii(cells)))[0].as_py()
        raise CellError(first_row(cells, text), text, NOT_A_TIME) from None
