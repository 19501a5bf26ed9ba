"""Writing CSV: one header row, UTC times that end in Z, and empty cells for what is missing."""

from collections.abc import Iterable
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from marigraph_core.units import NANOSECONDS_PER_DAY

ROWS_AT_ONCE = 65_536
# A spreadsheet runs a cell that starts with one of these. After an apostrophe it shows the text.
FORMULA_START = r"'*[=+\-@\t\r]"


def write_csv(chunks: Iterable[pd.DataFrame], file: IO[bytes]) -> int:
    """Write tables with the same columns under one header, and return the number of rows."""
    names = None
    row_count = 0
    for chunk in chunks:
        if names is None:
            names = list(chunk.columns)
            file.write(",".join(_escaped(pa.array(map(str, names), pa.string())).to_pylist()).encode() + b"\n")
        chunk = chunk[names]
        for start in range(0, len(chunk), ROWS_AT_ONCE):
            file.write(_lines(chunk.iloc[start : start + ROWS_AT_ONCE]))
        row_count += len(chunk)
    return row_count


def _lines(table: pd.DataFrame) -> Any:
    """Return the bytes of the rows. Arrow's own writer would put every time and word in quotes."""
    pieces: list[Any] = []
    for place, (_, column) in enumerate(table.items(), 1):
        ending = "\n" if place == len(table.columns) else ","
        for piece in [*_pieces(column), ending]:
            # Joining is much of the cost, so text that is the same in every row is joined only once.
            if isinstance(piece, str) and pieces and isinstance(pieces[-1], str):
                pieces[-1] += piece
            else:
                pieces.append(piece)
    if len(pieces) == 1:
        return (pieces[0] * len(table)).encode()
    lines = pc.binary_join_element_wise(*pieces, "")
    _, offsets, text = lines.buffers()
    return text[: np.frombuffer(offsets, np.int32)[len(lines)]]


def _pieces(column: "pd.Series[Any]") -> list[Any]:
    """Return the parts of the column's cells, each as `_texts` gives it."""
    if column.dtype.kind == "M":
        return _time_pieces(pd.DatetimeIndex(column).to_numpy("M8[ns]"))
    values = pa.array(column, from_pandas=True)
    if isinstance(values, pa.ChunkedArray):
        values = values.combine_chunks()
    return [_texts(values)]


def _time_pieces(times: Any) -> list[Any]:
    """Write the date and the time of day apart, since both repeat. Write whole seconds, unless that loses something."""
    is_missing = np.isnat(times)
    days, nanoseconds = np.divmod(times.view(np.int64), NANOSECONDS_PER_DAY)
    for unit in ("s", "ms", "us"):
        ticks, rest = np.divmod(nanoseconds, np.timedelta64(1, unit) // np.timedelta64(1, "ns"))
        if not rest[~is_missing].any():
            break
    dates = pa.array(days.astype(np.int32), pa.date32(), mask=is_missing)
    if unit == "us":
        times_of_day = pa.array(ticks, pa.time64(unit), mask=is_missing)
    else:
        times_of_day = pa.array(ticks.astype(np.int32), pa.time32(unit), mask=is_missing)
    return [_texts(dates, "T"), _texts(times_of_day, "Z")]


def _texts(values: Any, suffix: str = "") -> Any:
    """Return an array of the values as text, or one `str` if they are all the same. A missing value is empty.

    Measurements repeat, so each distinct value is formatted only once.
    """
    if values.null_count == len(values):
        return ""
    encoded = values if pa.types.is_dictionary(values.type) else values.dictionary_encode()
    distinct = encoded.dictionary.cast(pa.string())
    if pa.types.is_string(encoded.dictionary.type) or pa.types.is_large_string(encoded.dictionary.type):
        distinct = _escaped(distinct)
    if suffix:
        distinct = pc.binary_join_element_wise(distinct, suffix, "")
    if len(distinct) == 1 and not values.null_count:
        return distinct[0].as_py()
    return pc.fill_null(distinct.take(encoded.indices), "")


def _escaped(text: Any) -> Any:
    """Guard text from spreadsheets, and quote it if it holds a separator."""
    text = pc.replace_substring_regex(text, f"^({FORMULA_START})", r"'\1", max_replacements=1)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(text, r'[",;\t\r\n]'), quoted, text)
