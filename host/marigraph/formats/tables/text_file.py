"""A text file that is being read: its first lines, for telling its format, and the rest when it is needed."""

import io
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from marigraph.formats.options import ReadOptions
from marigraph.formats.tables.blocks import LONGEST_LINE, line_too_long, next_text
from marigraph.formats.tables.layout import MOST_TITLE_LINES, TableLayout, detect_layout, parse_headings
from marigraph.text import quoted
from marigraph_core.errors import InputError

LARGEST_FILE_BYTES = 4 * 10**9  # some five years of 5 s records with all their columns
LARGEST_WHOLE_TEXT = 10**8  # characters, for the formats that are not read in blocks
FIRST_LINES = MOST_TITLE_LINES + 60
_JSON_START = re.compile(r"\s*(\{|\[\s*[{\[\]])")
_MARKUP_START = re.compile(r"\s*<")


def too_large(path: Path) -> InputError:
    """Return the error for a file past `LARGEST_FILE_BYTES`."""
    return InputError(f"{path} is over {LARGEST_FILE_BYTES // 10**9} GB: give a shorter span of it.")


class TextFile:
    """What each of the agencies' readers is given.

    Attributes:
        path: The file's name, for messages.
        options: What the user has said about it.
        head: The text that has been taken from `stream`: about one block of whole lines.
        lines: The first lines of `head`.
        first_line: The first that is not blank, without the blanks around it.
    """

    def __init__(self, path: Path, stream: IO[str], options: ReadOptions) -> None:
        self.path = path
        self.options = options
        self.stream = stream
        start = stream.read(100)
        self._is_json = bool(_JSON_START.match(start))
        if self._is_json or _MARKUP_START.match(start):  # either may be one long line
            self._set_head(start)
            self.whole_text()
        else:
            self._set_head(next_text(path, stream, start))
            if max(map(len, self.lines)) > LONGEST_LINE:
                raise line_too_long(path)

    @cached_property
    def layout(self) -> TableLayout | None:
        """The file's table, if it has one with a header. A reader may adjust it and return it."""
        return None if self._is_json else detect_layout(self.lines)

    @property
    def column_names(self) -> list[str]:
        """The `name` of each heading in `layout`."""
        return [heading.name for heading in self.layout.headings] if self.layout else []

    @cached_property
    def json(self) -> Any:
        """The file's content if it is JSON, or else None."""
        if not self._is_json:
            return None
        with suppress(ValueError, RecursionError):
            return json.loads(self.head)
        raise InputError(f"{self.path} is JSON that is broken or cut short: download it again.")

    def whole_text(self) -> str:
        """Read the rest of the file, and return all of it."""
        parts = [self.head]
        while part := self.stream.read(2**22):
            parts.append(part)
            if sum(map(len, parts)) > LARGEST_WHOLE_TEXT:
                raise InputError(f"{self.path} is over {LARGEST_WHOLE_TEXT // 10**6} MB: give it in parts, or as CSV.")
        self._set_head("".join(parts))
        return self.head

    def numbered_lines(self) -> list[tuple[int, str]]:
        """Return every line that is not blank, after its number."""
        return [(number, line) for number, line in enumerate(self.whole_text().split("\n"), 1) if line.strip()]

    def replace_text(self, text: str) -> None:
        """Go on as if the file held `text`."""
        self.stream = io.StringIO(text)
        self._is_json = False
        self._set_head(next_text(self.path, self.stream))

    def replace_with_rows(self, names: list[str], rows: Iterable[Iterable[object]]) -> TableLayout:
        """Go on as if the file were a table of these rows with no header, and return its layout."""
        lines = ("\t".join(" ".join(str(cell).split()) for cell in row) + "\n" for row in rows)
        self.replace_text("".join(lines))
        return TableLayout("\t", 0, len(names), parse_headings(names))

    def bad_line(self, number: int, line: str, format_name: str) -> InputError:
        """Return the error for a line that does not fit its format."""
        text = quoted(line.strip())
        return InputError(f"Line {number} of {self.path}, {text}, is not a whole {format_name} row: mend or delete it.")

    def no_rows(self) -> InputError:
        """Return the error for a file that has only a header."""
        return InputError(f"{self.path} has a header but no rows of data: download or export it again.")

    def _set_head(self, text: str) -> None:
        self.head = text
        self.lines = text.split("\n", FIRST_LINES)[:FIRST_LINES]
        self.first_line = next((line.strip() for line in self.lines if line.strip()), "")
