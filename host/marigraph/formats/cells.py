"""Numbers and words from a column of text."""

import math
import re
import unicodedata
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from marigraph.formats.csv_out import FORMULA
from marigraph.formats.units import Floats

COMPASS = "n nne ne ene e ese se sse s ssw sw wsw w wnw nw nnw".split()
_NOTHING = re.compile(r"-*|\**|\?|\.|nan|na|n/a|null|none|missing|mm|<na>|#(n/a|div/0!|value!|ref!|num!|name\?|null!)")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?|[-+]?[1-9]\d{0,2}(\.\d{3})+,\d*")


class CellError(Exception):
    """A cell that cannot be read. Whoever knows the file and the line makes the sentence."""

    def __init__(self, row: int, text: str, cure: str) -> None:
        self.row, self.text, self.cure = row, text, cure


def first_row(cells: Any, text: str) -> int:
    return int(pc.index(pc.ascii_trim_whitespace(cells), text).as_py())


def starts_with_digit(cells: Any) -> NDArray[np.bool_]:
    edges, text = edges_of(cells), np.frombuffer(cells.buffers()[2] or b" ", np.uint8)
    return np.asarray((text.take(edges[:-1], mode="clip") - np.uint8(ord("0")) < 10) & (edges[1:] > edges[:-1]))


def edges_of(cells: Any) -> NDArray[np.int32]:
    """Where each cell starts in the column's bytes, and where the last ends."""
    return np.frombuffer(cells.buffers()[1], np.int32)[cells.offset : cells.offset + len(cells) + 1]


def numbers(cells: Any, *, unit: str = "", thousands: bool = False, pointed: str = "", compass: bool = False) -> Floats:
    """NaN where missing. `thousands` says that 1,234 is likelier to be a thousand than to have a decimal comma.

    In a cell that matches `pointed`, points mark thousands.
    """
    distinct = cells.dictionary_encode()
    spellings = pc.ascii_trim_whitespace(distinct.dictionary)  # readings repeat, so each is worked out once
    if pointed and pc.any(pc.match_substring(spellings, ".")).as_py():
        is_pointed = pc.match_substring_regex(spellings, pointed)
        spellings = pc.if_else(is_pointed, pc.replace_substring(spellings, ".", ""), spellings)
    try:
        values = pc.if_else(pc.equal(spellings, ""), "nan", spellings).cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        values = np.empty(len(spellings))
        for place, text in enumerate(spellings.to_pylist()):
            try:
                values[place] = _number(re.sub(rf"(?<=\d)\s*{unit}$", "", text), thousands, compass)
            except ValueError:
                raise CellError(first_row(cells, text), text, "is not a number: mend or empty it") from None
    result: Floats = values.take(distinct.indices.to_numpy())
    return result


def _number(text: str, thousands: bool, compass: bool) -> float:
    text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("–", "-").strip().lower()
    if _NOTHING.fullmatch(text):
        return math.nan
    if compass and text in COMPASS:
        return 22.5 * COMPASS.index(text)
    text = re.sub(r"^\((.*)\)$|^(.*)-$", r"-\1\2", re.sub(r"(?<=\d)[ '](?=\d{3}\b)", "", text))
    if "_" in text:
        raise ValueError(text)
    if _GROUPED.fullmatch(text) and (thousands or "." in text):
        text = text.replace("." if text.rfind(",") > text.rfind(".") >= 0 else ",", "")
    return float(text.replace(",", "."))


def words(cells: Any) -> Any:
    """Text as it was before we guarded it from spreadsheets, and null where there is none."""
    distinct = cells.dictionary_encode()
    text = pc.ascii_trim_whitespace(distinct.dictionary)
    text = pc.replace_substring_regex(text, f"^'({FORMULA})", r"\1", max_replacements=1)
    return pc.if_else(pc.equal(text, ""), pa.scalar(None, pa.string()), text).take(distinct.indices)
