"""Writing CSV: one header row, UTC times that end in Z, and empty cells for what is missing."""

from collections.abc import Iterable
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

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
            part = chunk.iloc[start : start + ROWS_AT_ONCE]
            *cells, last = (pc.fill_null(_cells(column), "") for _, column in part.items())
            # Arrow's own writer would put every time and word in quotes.
            lines = pc.binary_join_element_wise(*cells, pc.binary_join_element_wise(last, "", "\n"), ",")
            _, offsets, text = lines.buffers()
            file.write(text[: np.frombuffer(offsets, np.int32)[len(lines)]])
        row_count += len(chunk)
    return row_count


def _cells(column: "pd.Series[Any]") -> Any:
    if column.dtype.kind == "M":
        return _times(pd.DatetimeIndex(column).to_numpy("M8[ns]"))
    values = pa.array(column, from_pandas=True)
    if isinstance(values, pa.ChunkedArray):
        values = values.combine_chunks()
    if column.dtype.kind in "fiub":
        return values.cast(pa.string())
    words = values if pa.types.is_dictionary(values.type) else values.dictionary_encode()
    text = words.dictionary.cast(pa.string())
    is_text = pa.types.is_string(words.dictionary.type) or pa.types.is_large_string(words.dictionary.type)
    return (_escaped(text) if is_text else text).take(words.indices)


def _times(times: Any) -> Any:
    """Write whole seconds, unless that would lose something."""
    for unit in ("s", "ms", "us"):
        rounded = times.astype(f"M8[{unit}]")
        if ((rounded == times) | np.isnat(times)).all():
            break
    text = pa.array(rounded, from_pandas=True).cast(pa.string())
    return pc.binary_join_element_wise(pc.binary_replace_slice(text, 10, 11, "T"), "", "Z")


def _escaped(text: Any) -> Any:
    """Guard text from spreadsheets, and quote it if it holds a separator."""
    text = pc.replace_substring_regex(text, f"^({FORMULA_START})", r"'\1", max_replacements=1)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(text, r'[",;\t\r\n]'), quoted, text)
