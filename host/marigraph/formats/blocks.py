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

from marigraph.formats.layout import COMMENT, SPACES, Layout, split
from marigraph_core.errors import InputError

BLOCK = 2**21  # characters
LONGEST_LINE = 20_000
# How a line starts that is no part of the data: a comment, a rule, a code fence or a spreadsheet's sum.
ASIDE = rf"^\W*(?i:total|sum|mean|average)\b|^\s*({COMMENT}|```|----|====)"
COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")  # in text that was saved from a terminal


@dataclass
class Block:
    cells: dict[int, Any]  # text by column, with any blanks that stood around it
    text: str
    first_line: int
    layout: Layout

    def line(self, row: int) -> int:
        """The number of a row's line in the file. Only a message needs it, so it may be slow."""
        lines = enumerate(self.text.split("\n"), self.first_line)
        rows = (number for number, line in lines if len(split(line, self.layout.separator)) == self.layout.width)
        return next(itertools.islice(rows, row, None), self.first_line + row)


def next_text(path: Path, file: IO[str], start: str = "") -> str:
    """About a block of whole lines, or nothing at the end."""
    text = start + file.read(BLOCK) + (rest := file.readline(LONGEST_LINE))
    for _ in range(100 if '"' in text and text.count('"') % 2 else 0):  # a quoted cell may hold line ends
        text += (line := file.readline(LONGEST_LINE))
        if line.count('"') % 2:
            break
    if "\0" in text:
        raise InputError(f"{path} is not a UTF-8 text file, or is damaged: unpack it, or save it as CSV in UTF-8.")
    if len(rest) == LONGEST_LINE:
        raise InputError(f"{path} has a line of over {LONGEST_LINE:,} characters: give a table with a line to a row.")
    return COLOUR.sub("", text) if "\x1b" in text else text


def blocks(path: Path, head: str, file: IO[str], layout: Layout, wanted: list[int]) -> Iterator[Block]:
    """`head` is the text that has been taken from `file` already."""
    first_line, text = layout.start + 1, head.split("\n", layout.start)[-1]
    while text:
        cut = _by_spaces if layout.separator == SPACES else _by_separator
        cells, strays = cut(path, text, layout, wanted)
        for stray in strays:
            _refuse_unless_aside(path, stray, text, first_line, layout)
        if not text.endswith("\n") and layout.width - 1 in wanted and _ends_early(text):
            raise _cut_short(path, first_line + text.count("\n"))
        yield Block(cells, text, first_line, layout)
        first_line += int(np.count_nonzero(np.frombuffer(text.encode(), np.uint8) == 10))  # str.count is far slower
        text = next_text(path, file)


def _ends_early(text: str) -> bool:
    """Whether the last number lacks decimals that all those above it have."""
    *above, last = (re.sub(r"\d", "0", re.split(r"[,;\t ]", line)[-1]) for line in text.rsplit("\n", 200)[1:] or [""])
    decimals = {cell.partition(".")[2] for cell in above}
    return len(above) >= 50 and len(decimals) == 1 and len(last.partition(".")[2]) < len(decimals.pop()) and last != ""


def _cut_short(path: Path, line: int) -> InputError:
    return InputError(f"{path} is cut short in line {line}: fetch the file again, or delete that line.")


def _by_separator(path: Path, text: str, layout: Layout, wanted: list[int]) -> tuple[dict[int, Any], list[str]]:
    strays: list[str] = []

    def set_aside(row: Any) -> str:
        strays.append(row.text)
        return "skip"

    if '"' in text:
        text = text.replace(f'{layout.separator} "', f'{layout.separator}"')
    names = [str(index) for index in range(layout.width)]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(content := text.encode()),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(content) + 1),
        pyarrow.csv.ParseOptions(delimiter=layout.separator, invalid_row_handler=set_aside),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), include_columns=list(map(str, wanted)), check_utf8=False
        ),
    )
    cells = {index: _whole(table[str(index)]) for index in wanted}
    # A quote that never closes would swallow the rows after it.
    if '"' in text and text.count('"') % 2 and len(table) + len(strays) < sum(map(bool, text.split("\n"))):
        raise InputError(f"{path} has a quotation mark that is never closed: remove it.")
    return cells, strays


def _whole(column: Any) -> Any:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()  # which would copy even one


def _by_spaces(path: Path, text: str, layout: Layout, wanted: list[int]) -> tuple[dict[int, Any], list[str]]:
    if "a" in text or "p" in text or "M" in text:
        text = re.sub(r"(?i)(:\d\d) ([ap]m?)\b", r"\1\2", text)
    lines = pc.ascii_trim_whitespace(pc.split_pattern(pa.array([text]), "\n").flatten())
    rows = pc.ascii_split_whitespace(lines)
    whole = pc.equal(pc.list_value_length(rows), layout.width)
    strays = lines.filter(pc.invert(whole)).to_pylist()
    rows = rows.filter(whole)
    return {index: pc.list_element(rows, index) for index in wanted}, strays


def _refuse_unless_aside(path: Path, stray: str, text: str, first_line: int, layout: Layout) -> None:
    cells = split(stray.partition("\n")[0][:LONGEST_LINE], layout.separator)
    if not any(cells) or re.match(ASIDE, stray) or cells[:2] == [each.text for each in layout.headings[:2]]:
        return
    lines = enumerate(text.split("\n"), first_line)
    number = next((number for number, line in lines if line.strip() == stray.partition("\n")[0].strip()), first_line)
    if len(cells) < layout.width and text.rstrip().endswith(stray.strip()) and re.search(r"\d\d", cells[0]):
        raise _cut_short(path, number)
    raise InputError(
        f"Line {number} of {path} has {len(cells)} cells where the others have {layout.width}: mend or delete it."
    )
