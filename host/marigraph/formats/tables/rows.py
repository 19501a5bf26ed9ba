"""Parsing the chosen columns of a table, block by block, into whole arrays."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from marigraph.formats import dates
from marigraph.formats.series import METADATA
from marigraph.formats.tables import cells
from marigraph.formats.tables.blocks import NOT_DATA, Block, Cells, blocks
from marigraph.formats.tables.columns import MIDNIGHT
from marigraph.formats.tables.headings import Heading
from marigraph.formats.tables.layout import TableLayout
from marigraph.formats.tables.text_file import LARGEST_FILE_BYTES, TextFile, too_large
from marigraph.formats.tables.times import TimeColumn
from marigraph.formats.units import Floats
from marigraph.text import quoted
from marigraph_core.errors import InputError
from marigraph_core.quality import Flag

TEXT_COLUMNS = (*METADATA, "sensor", "reason")
# Cells in which 1.234 can only be a thousand: counts are whole, and no sonar ranges under 100 mm.
_WHOLE_THOUSANDS = r"^[1-9]\d{0,2}(\.\d{3})+$"
_POINT_IS_THOUSANDS = {"range_mm": r"^[1-9]\d?\.\d{3}$", "run": _WHOLE_THOUSANDS, "seq": _WHOLE_THOUSANDS}


@dataclass(frozen=True)
class ChosenColumns:
    """The columns to read."""

    times: list[Heading]
    levels: list[Heading]  # later ones fill the gaps in the first
    others: dict[str, Heading]  # by our names


class RowParser:
    """Parses all the rows of a table.

    Attributes:
        times: The column of times.
        numbers: By our names, the columns of numbers, in the file's units.
        texts: By our names, the columns of text, as Arrow dictionary arrays.
        agency_flags: QARTOD's flag for each row, if the agency has flagged them in a way of its own.
    """

    def __init__(self, file: TextFile, layout: TableLayout, chosen: ChosenColumns, level_unit: str) -> None:
        self._layout = layout
        self._chosen = chosen
        self._level_unit = level_unit
        self._missing_codes = (*layout.missing, *file.options.missing)
        self._parts: dict[str, list[Any]] = defaultdict(list)
        self._flag_parts: list[NDArray[np.int8] | None] = []
        self.times = TimeColumn(layout.date_order or file.options.date_order)
        self.used_columns = sorted(
            {heading.index for heading in (*chosen.times, *chosen.levels, *chosen.others.values())}
            | {*(layout.flag_rule.columns if layout.flag_rule else ()), *layout.required_cells}
        )
        self._parse_file(file)
        self.agency_flags = self._joined_flags()
        self.texts = {name: pa.chunked_array(self._parts.pop(name)) for name in TEXT_COLUMNS if name in self._parts}
        # Each column's blocks are let go as soon as they are joined.
        self.numbers: dict[str, Floats] = {name: np.concatenate(self._parts.pop(name)) for name in list(self._parts)}

    def _parse_file(self, file: TextFile) -> None:
        characters = 0
        has_rows = False
        for block in blocks(file.path, file.head, file.stream, self._layout, self.used_columns):
            characters += len(block.text)
            if characters > LARGEST_FILE_BYTES:  # a packed file shows its size only now
                raise too_large(file.path)
            has_rows |= self._parse_block(file, block)
        if not has_rows and self._layout.required_cells:
            raise InputError(f"{file.path} has no rows of measured water levels: download those.")
        if not has_rows:
            raise file.no_rows()

    def _parse_block(self, file: TextFile, block: Block) -> bool:
        columns = dict(block.cells)
        for heading in self._chosen.times:
            columns[heading.index] = pc.ascii_trim_whitespace(columns[heading.index])
        is_data = self._is_data(columns)
        if not is_data.any():
            return False
        if not is_data.all():
            columns = {index: column.filter(is_data) for index, column in columns.items()}
        try:
            self._parse_levels(columns)
            for name, heading in self._chosen.others.items():
                self._parts[name].append(self._parse_other(name, columns[heading.index]))
            self._parse_times(columns)
        except dates.CellError as error:
            line = block.line(int(np.flatnonzero(is_data)[error.row]))
            raise InputError(f"In line {line} of {file.path}, {quoted(error.text)} {error.problem}.") from None
        return True

    def _is_data(self, columns: Cells) -> NDArray[np.bool_]:
        """Rule out blank rows, repeated headers, comments and sums. None of their times starts with a digit."""
        time_heading = self._chosen.times[0]
        is_data = cells.starts_with_digit(columns[time_heading.index])
        doubtful = np.flatnonzero(~is_data)
        if len(doubtful):
            rows = {index: pc.ascii_trim_whitespace(column.take(doubtful)) for index, column in columns.items()}
            labels = pc.if_else(pc.equal(rows[time_heading.index], ""), rows[min(rows)], rows[time_heading.index])
            is_other = pc.or_(pc.match_substring_regex(labels, NOT_DATA), pc.equal(labels, time_heading.text))
            lengths = sum(pc.binary_length(column).to_numpy() for column in rows.values())
            is_data[doubtful] = (lengths > 0) & ~np.array(is_other)
        for index, text in self._layout.required_cells.items():
            is_data &= np.array(pc.equal(pc.ascii_lower(pc.ascii_trim_whitespace(columns[index])), text))
        return is_data

    def _parse_levels(self, columns: Cells) -> None:
        if not self._chosen.levels:
            return
        first, *fallbacks = self._chosen.levels
        levels, flags = cells.marked_levels(columns[first.index], self._level_unit)
        levels = self._without_codes(levels)
        for heading in fallbacks:
            fallback = self._without_codes(cells.numbers(columns[heading.index], unit=self._level_unit))
            levels = np.where(np.isnan(levels), fallback, levels)
        if flags is None and (rule := self._layout.flag_rule):
            flags = cells.flags([columns[index] for index in rule.columns], rule.convert)
        self._parts["level"].append(levels)
        self._flag_parts.append(flags)

    def _parse_other(self, name: str, column: Any) -> Any:
        if name in TEXT_COLUMNS:
            return cells.encoded_words(column)
        if name == "flag" and not pc.all(pc.match_substring_regex(column.unique(), r"^[\d.\s]*$")).as_py():
            return np.zeros(len(column))  # no flag of QARTOD's, so the column will be left out
        numbers = cells.numbers(
            column,
            comma_is_thousands=name == "pressure" or name in _POINT_IS_THOUSANDS,
            point_is_thousands=_POINT_IS_THOUSANDS.get(name, ""),
            compass=name == "wind_direction",
        )
        return self._without_codes(numbers)

    def _parse_times(self, columns: Cells) -> None:
        first, *others = (columns[heading.index] for heading in self._chosen.times)
        if self._chosen.times[0].role == "year":
            parts = dict(zip(dates.TIME_PARTS, map(cells.numbers, [first, *others]), strict=False))
            self.times.add_times(dates.from_parts(parts), is_local="hour" in parts)
        elif not others:
            self.times.add_text(first)
        else:
            days = pc.replace_substring_regex(first, MIDNIGHT, "") if ":" in first[0].as_py() else first
            times_of_day = others[0]
            if self._chosen.times[1].role == "hour":
                times_of_day = pc.replace_substring_regex(times_of_day, r"^(\d\d?)$", r"\1:00")
            self.times.add_text(pc.ascii_trim_whitespace(pc.binary_join_element_wise(days, times_of_day, " ")))

    def _without_codes(self, numbers: Floats) -> Floats:
        for code in self._missing_codes:
            numbers[numbers == code] = np.nan
        return numbers

    def _joined_flags(self) -> NDArray[np.int8] | None:
        if all(flags is None for flags in self._flag_parts):
            return None
        # In a file with marks, a block that has none is all good.
        blocks_of_flags = [
            np.full(len(levels), Flag.GOOD, np.int8) if flags is None else flags
            for flags, levels in zip(self._flag_parts, self._parts["level"], strict=True)
        ]
        return np.concatenate(blocks_of_flags)
