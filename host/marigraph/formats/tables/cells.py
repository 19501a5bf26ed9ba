"""Numbers, words and flags from a column of text, which is an Arrow array.

Cells repeat, so each distinct one is worked out only once.
"""

import math
import re
import unicodedata
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from marigraph.formats.csv_out import FORMULA_START
from marigraph.formats.dates import CellError
from marigraph.formats.units import Floats
from marigraph_core.quality import Flag

COMPASS_POINTS = "n nne ne ene e ese se sse s ssw sw wsw w wnw nw nnw".split()
# The BODC puts these straight after a level: improbable, null and interpolated. They stay when a file is saved as CSV.
BODC_MARKS = {"M": Flag.REJECTED, "N": Flag.MISSING, "T": Flag.SUSPECT}
_NO_VALUE = re.compile(r"-*|\**|\?|\.|nan|na|n/a|null|none|missing|mm|<na>|#(n/a|div/0!|value!|ref!|num!|name\?|null!)")
_WITH_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?|[-+]?[1-9]\d{0,2}(\.\d{3})+,\d*")


def first_row(cells: Any, text: str) -> int:
    """Return the first row that holds `text`."""
    return int(pc.index(pc.ascii_trim_whitespace(cells), text).as_py())


def cell_offsets(cells: Any) -> NDArray[np.int32]:
    """Return where each cell starts in the column's bytes, and where the last ends."""
    return np.frombuffer(cells.buffers()[1], np.int32)[cells.offset : cells.offset + len(cells) + 1]


def starts_with_digit(cells: Any) -> NDArray[np.bool_]:
    """Tell for each cell whether its first character is a digit."""
    offsets = cell_offsets(cells)
    first_bytes = np.frombuffer(cells.buffers()[2] or b" ", np.uint8).take(offsets[:-1], mode="clip")
    return np.asarray((first_bytes >= ord("0")) & (first_bytes <= ord("9")) & (offsets[1:] > offsets[:-1]))


def numbers(
    cells: Any, *, unit: str = "", comma_is_thousands: bool = False, point_is_thousands: str = "", compass: bool = False
) -> Floats:
    """Read numbers as people write them, with NaN for no value.

    Args:
        cells: The column.
        unit: A symbol that may follow a number.
        comma_is_thousands: Whether 1,234 is more likely a thousand than a number with a decimal comma.
        point_is_thousands: A pattern for the cells in which points mark thousands.
        compass: Whether to read N, NNE and so on as degrees.

    Raises:
        CellError: If a cell is no number.
    """
    encoded = cells.dictionary_encode()
    texts = pc.ascii_trim_whitespace(encoded.dictionary)
    if point_is_thousands and pc.any(pc.match_substring(texts, ".")).as_py():
        matches = pc.match_substring_regex(texts, point_is_thousands)
        texts = pc.if_else(matches, pc.replace_substring(texts, ".", ""), texts)
    try:
        values = pc.if_else(pc.equal(texts, ""), "nan", texts).cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        values = np.empty(len(texts))
        for place, text in enumerate(texts.to_pylist()):
            try:
                values[place] = _number(re.sub(rf"(?<=\d)\s*{unit}$", "", text), comma_is_thousands, compass)
            except ValueError:
                raise CellError(first_row(cells, text), text, "is not a number: mend or empty it") from None
    result: Floats = values.take(encoded.indices.to_numpy())
    return result


def marked_levels(cells: Any, unit: str) -> tuple[Floats, NDArray[np.int8] | None]:
    """Read levels that may bear `BODC_MARKS`. Return them, and their flags if any has a mark."""
    content = np.frombuffer(cells.buffers()[2] or b" ", np.uint8)
    level_flags = None
    if content.max() >= ord("M"):  # a column of plain numbers has no letters, and needs no search
        cells = pc.ascii_trim_whitespace(cells)
        encoded = cells.dictionary_encode()
        is_marked = pc.match_substring_regex(encoded.dictionary, r"^[-+]?[\d.,]+[MNT]$")
        if pc.any(is_marked).as_py():
            marks = pc.if_else(is_marked, pc.utf8_slice_codeunits(encoded.dictionary, -1), "")
            level_flags = flags([marks], lambda mark: BODC_MARKS.get(mark, Flag.GOOD)).take(encoded.indices.to_numpy())
            bare = pc.if_else(is_marked, pc.utf8_slice_codeunits(encoded.dictionary, 0, -1), encoded.dictionary)
            cells = bare.take(encoded.indices)
    return numbers(cells, unit=unit, comma_is_thousands=unit == "mm"), level_flags


def flags(columns: list[Any], convert: Callable[..., Flag]) -> NDArray[np.int8]:
    """Return QARTOD's flag for each row. `convert` takes the row's text in each of `columns`."""
    encoded = pc.binary_join_element_wise(*columns, "\0").dictionary_encode()
    distinct = [convert(*map(str.strip, text.split("\0"))) for text in encoded.dictionary.to_pylist()]
    return np.asarray(np.array(distinct, np.int8).take(encoded.indices.to_numpy()))


def encoded_words(cells: Any) -> Any:
    """Return `words` as a dictionary array, which is smaller."""
    encoded = cells.dictionary_encode()
    texts = pc.ascii_trim_whitespace(encoded.dictionary)
    texts = pc.replace_substring_regex(texts, f"^'({FORMULA_START})", r"\1", max_replacements=1)
    return (
        pc.if_else(pc.equal(texts, ""), pa.scalar(None, pa.string()), texts).dictionary_encode().take(encoded.indices)
    )


def words(cells: Any) -> Any:
    """Return text as it was before we guarded it from spreadsheets, and null where there is none."""
    return encoded_words(cells).dictionary_decode()


def _number(text: str, comma_is_thousands: bool, compass: bool) -> float:
    text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("–", "-").strip().lower()
    if _NO_VALUE.fullmatch(text):
        return math.nan
    if compass and text in COMPASS_POINTS:
        return 360 / len(COMPASS_POINTS) * COMPASS_POINTS.index(text)
    text = re.sub(r"(?<=\d)[ '](?=\d{3}\b)", "", text)  # 1 234 and 1'234
    text = re.sub(r"^\((.*)\)$|^(.*)-$", r"-\1\2", text)  # (1.5) and 1.5- are negative
    if "_" in text:  # Python would read 1_5 as 15
        raise ValueError(text)
    if _WITH_THOUSANDS.fullmatch(text) and (comma_is_thousands or "." in text):
        has_decimal_comma = text.rfind(",") > text.rfind(".") >= 0
        text = text.replace("." if has_decimal_comma else ",", "")
    return float(text.replace(",", "."))
