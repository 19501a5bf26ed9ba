"""A text table in blocks of rows, so that memory holds its numbers and never all of its text."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from marigraph.formats.tables.layout import COMMENT, SPACES, TableLayout, join_meridiem, split
from marigraph_core.errors import InputError

BLOCK_SIZE = 2**21  # characters
LONGEST_LINE = 20_000  # characters
MOST_LINES_IN_CELL = 100
LINES_TO_SHOW_DECIMALS = 50  # this many numbers with the same decimals show that a shorter last one was cut
_FOOTER_WORD = r"^\W*(?i:total|sum|mean|average|median|max|maximum|min|minimum|count|source|notes?)"
_COMMENT_OR_RULE = rf"^\s*({COMMENT}|```|----|====)"
# The start of a line that is no part of the data: a summary, a footnote, a comment, a code fence or a rule.
NOT_DATA = rf"{_FOOTER_WORD}\b|{_COMMENT_OR_RULE}"
# The same for a cell that may hold a name, such as "Min River". There the word must stand alone, or before a colon.
NOT_A_NAME = rf"{_FOOTER_WORD}\W*($|:)|{_COMMENT_OR_RULE}"
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*[mK]")  # in text that was saved from a terminal

Cells = dict[int, Any]  # by column, an Arrow array of text, with any blanks that stood around it


@dataclass
class Block:
    """Some rows of a table."""

    cells: Cells
    text: str
    first_line: int
    layout: TableLayout

    def line(self, row: int) -> int:
        """Return the number of a row's line in the file. Only a message needs it, so it may be slow."""
        lines = enumerate(self.text.split("\n"), self.first_line)
        rows = (number for number, line in lines if len(split(line, self.layout.separator)) == self.layout.width)
        return next(itertools.islice(rows, row, None), self.first_line + row)


def line_too_long(path: Path) -> InputError:
    """Return the error for a line past `LONGEST_LINE`."""
    return InputError(f"{path} has a line of over {LONGEST_LINE:,} characters: give a table with a line to a row.")


def next_text(path: Path, file: IO[str], start: str = "") -> str:
    """Return `start` and about a block of whole lines after it, or nothing at the end of the file."""
    text = start + file.read(BLOCK_SIZE)
    rest_of_line = file.readline(LONGEST_LINE)
    text += rest_of_line
    if _has_open_quote(text):  # a quoted cell may hold line ends
        for _ in range(MOST_LINES_IN_CELL):
            line = file.readline(LONGEST_LINE)
            text += line
            if _has_open_quote(line):
                break
    if "\0" in text:
        raise InputError(f"{path} is not a UTF-8 text file, or is damaged: unpack it, or save it as CSV in UTF-8.")
    if len(rest_of_line) == LONGEST_LINE:
        raise line_too_long(path)
    return _COLOUR_CODE.sub("", text) if "\x1b" in text else text


def blocks(path: Path, head: str, file: IO[str], layout: TableLayout, wanted: list[int]) -> Iterator[Block]:
    """Yield the `wanted` columns of a table. `head` is the text that has been taken from `file` already.

    Raises:
        InputError: If a line has the wrong number of cells, or the file is cut short.
    """
    first_line = layout.start + 1
    text = head.split("\n", layout.start)[-1]
    while text:
        if layout.separator == SPACES:
            cells, misfits = _split_at_spaces(text, layout, wanted)
        else:
            cells, misfits = _split_at_separator(path, text, layout, wanted)
        for misfit in misfits:
            _refuse_if_data(path, misfit, text, first_line, layout)
        if not text.endswith("\n") and layout.width - 1 in wanted and _last_number_is_cut(text):
            raise _cut_short(path, first_line + text.count("\n"))
        yield Block(cells, text, first_line, layout)
        # This is several times as fast as str.count.
        first_line += int(np.count_nonzero(np.frombuffer(text.encode(), np.uint8) == ord("\n")))
        text = next_text(path, file)


def _has_open_quote(text: str) -> bool:
    return '"' in text and text.count('"') % 2 == 1


def _last_number_is_cut(text: str) -> bool:
    """Tell whether the last cell lacks decimals that all those above it have."""
    last_cells = [re.split(r"[,;\t ]", line)[-1] for line in text.rsplit("\n", 4 * LINES_TO_SHOW_DECIMALS)[1:]]
    if len(last_cells) <= LINES_TO_SHOW_DECIMALS or not last_cells[-1]:
        return False
    *above, last = (len(cell.partition(".")[2]) for cell in last_cells)
    return len(set(above)) == 1 and last < above[0]


def _cut_short(path: Path, line: int) -> InputError:
    return InputError(f"{path} is cut short in line {line}: fetch the file again, or delete that line.")


def _split_at_separator(path: Path, text: str, layout: TableLayout, wanted: list[int]) -> tuple[Cells, list[str]]:
    """Return the wanted columns, and the lines that have another number of cells."""
    misfits: list[str] = []

    def set_aside(row: Any) -> str:
        misfits.append(row.text)
        return "skip"

    if '"' in text:
        text = text.replace(f'{layout.separator} "', f'{layout.separator}"')
    content = text.encode()
    names = [str(index) for index in range(layout.width)]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(content),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(content) + 1),
        pyarrow.csv.ParseOptions(delimiter=layout.separator, invalid_row_handler=set_aside),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), include_columns=list(map(str, wanted)), check_utf8=False
        ),
    )
    # A quotation that never closes would swallow the rows after it.
    if _has_open_quote(text) and len(table) + len(misfits) < sum(map(bool, text.split("\n"))):
        raise InputError(f"{path} has a quotation mark that is never closed: remove it.")
    return {index: _one_array(table[str(index)]) for index in wanted}, misfits


def _one_array(column: Any) -> Any:
    # Arrow's combine_chunks would copy even a single chunk.
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _split_at_spaces(text: str, layout: TableLayout, wanted: list[int]) -> tuple[Cells, list[str]]:
    """Return the wanted columns, and the lines that have another number of cells."""
    if any(marker in text for marker in (" a", " p", " A", " P")):
        text = join_meridiem(text)
    lines = pc.ascii_trim_whitespace(pc.split_pattern(pa.array([text]), "\n").flatten())
    rows = pc.ascii_split_whitespace(lines)
    fits = pc.equal(pc.list_value_length(rows), layout.width)
    misfits = lines.filter(pc.invert(fits)).to_pylist()
    rows = rows.filter(fits)
    return {index: pc.list_element(rows, index) for index in wanted}, misfits


def _refuse_if_data(path: Path, misfit: str, text: str, first_line: int, layout: TableLayout) -> None:
    """Pass over a blank line, a comment, a sum or a repeated header. Refuse any other line of the wrong width."""
    misfit_line = misfit.partition("\n")[0]
    cells = split(misfit_line[:LONGEST_LINE], layout.separator)
    is_header = cells[:2] == [heading.text for heading in layout.headings[:2]]
    if not any(cells) or re.match(NOT_DATA, misfit) or is_header:
        return
    lines = enumerate(text.split("\n"), first_line)
    number = next((number for number, line in lines if line.strip() == misfit_line.strip()), first_line)
    if len(cells) < layout.width and text.rstrip().endswith(misfit.strip()) and re.search(r"\d\d", cells[0]):
        raise _cut_short(path, number)
    raise InputError(
        f"Line {number} of {path} has {len(cells)} cells where the others have {layout.width}: mend or delete it."
    )
