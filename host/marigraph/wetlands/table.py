"""A CSV table of labelled pixels or places, such as Earth Engine or a GPS receiver gives."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from marigraph.formats.dates import CellError
from marigraph.formats.tables import cells
from marigraph.formats.tables.blocks import LONGEST_LINE, NOT_A_NAME, Block, blocks, next_text
from marigraph.formats.tables.layout import (
    MOST_COLUMNS,
    MOST_TITLE_LINES,
    SEPARATORS,
    TableLayout,
    parse_headings,
    split,
)
from marigraph.text import quoted
from marigraph.wetlands.bands import (
    BANDS,
    COLLECTION_1_FILL,
    NIR,
    SATURATED,
    BandOptions,
    Pixels,
    band_number,
    find_bands,
    normalise_name,
)
from marigraph.wetlands.labels import class_column, find_column, normalise_label
from marigraph_core.errors import InputError

MAX_TABLE_BYTES = 5 * 10**8  # bytes
LONGITUDES = ("longitude", "lon", "long", "lng", "x")
LATITUDES = ("latitude", "lat", "y")
BLOCK_COLUMNS = ("block", "polygon", "polygonid", "plot", "site", "systemindex")
THERMAL_RANGE_K = (200, 350)


@dataclass(frozen=True)
class LabelTable:
    """The columns of a table of labels."""

    labels: list[str]
    reflectance: Pixels | None
    places: NDArray[np.float64] | None  # longitudes and latitudes, or else metres east and north
    polygons: NDArray[np.intp] | None

    @property
    def in_degrees(self) -> bool:
        """Whether the places can be longitudes and latitudes."""
        return self.places is not None and not (np.abs(self.places.T) > [360, 90]).any()


def read_table(path: Path, column: str | None, block_column: str | None, options: BandOptions) -> LabelTable:
    """Read the classes of a table, with its bands, its coordinates, or both."""
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise InputError(f"{path} is over {MAX_TABLE_BYTES // 10**6} MB: give a sample of its rows.")
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        rows = _Rows(path, file, column, block_column)
    reflectance = _reflectance(rows, options)
    places = _places(rows)
    if reflectance is None and places is None:
        raise _no_table(path)
    return LabelTable(rows.text[rows.label], reflectance, places, _polygons(rows))


def _reflectance(rows: "_Rows", options: BandOptions) -> Pixels | None:
    # Band 6 is thermal on TM, and infrared on OLI. So its values can tell the sensor.
    band_6 = [rows.numbers[at] for at in rows.numeric if band_number(rows.names[at]) == 6]
    is_thermal = band_6 and THERMAL_RANGE_K[0] < np.median(np.nan_to_num(band_6[0])) < THERMAL_RANGE_K[1]
    found = find_bands(rows.path, rows.names, options.sensor or ("tm" if is_thermal else None))
    if not found:
        return None
    counts = np.array([rows.numbers[at] for at in found[0]])
    scale, offset = options.scaling(rows.path, rows.names, counts[NIR][np.isfinite(counts[NIR])])
    reflectance = counts * scale + offset
    is_usable = (counts != COLLECTION_1_FILL) & (np.abs(reflectance) < SATURATED)
    return np.where(is_usable, reflectance, np.nan).astype(np.float32)


def _places(rows: "_Rows") -> NDArray[np.float64] | None:
    if None in rows.position:
        return None
    places = np.array([rows.numbers[at] for at in rows.position if at is not None])
    is_known = np.isfinite(places)
    return np.where(is_known, places, np.nan) if is_known.all(axis=0).any() else None


def _polygons(rows: "_Rows") -> NDArray[np.intp] | None:
    if rows.block is None:
        return None
    keys = [normalise_label(text).casefold() for text in rows.text[rows.block]]
    # Earth Engine's index is that of the polygon, followed by the pixel's number in it.
    if normalise_name(rows.names[rows.block]) == "systemindex":
        keys = [key.rpartition("_")[0] for key in keys]
    return np.unique(keys, return_inverse=True)[1] if any(keys) else None


class _Rows:
    """The columns that may matter, from the rows that hold data."""

    def __init__(self, path: Path, file: IO[str], column: str | None, block_column: str | None) -> None:
        self.path = path
        head = next_text(path, file)
        layout = _layout(path, head)
        self.names = names = [heading.text for heading in layout.headings]
        self.label = class_column(path, names, column)
        self.block = find_column(path, names, block_column, BLOCK_COLUMNS)
        self.position = [find_column(path, names, None, usual) for usual in (LONGITUDES, LATITUDES)]
        self.numeric = [at for at, name in enumerate(names) if _is_known(name)]
        self.text: dict[int, list[str]] = {at: [] for at in (self.label, self.block) if at is not None}
        parts = [
            self._take(block) for block in blocks(path, head, file, layout, sorted({0, *self.text, *self.numeric}))
        ]
        if not self.text[self.label]:
            raise InputError(f"{path} has a header but no labelled rows: export it again.")
        self.numbers = dict(zip(self.numeric, np.concatenate(parts, axis=1), strict=True))

    def _take(self, block: Block) -> NDArray[np.float64]:
        labels = block.cells[self.label]
        is_not_data = pc.or_(
            pc.match_substring_regex(block.cells[0], NOT_A_NAME), pc.equal(labels, self.names[self.label])
        )
        rows = np.flatnonzero(~np.array(pc.or_(is_not_data, pc.equal(labels, ""))))
        kept: dict[int, Any] = {at: column.take(pa.array(rows)) for at, column in block.cells.items()}
        for at, texts in self.text.items():
            texts += cells.words(kept[at]).to_pylist()
        try:
            return np.array([cells.numbers(kept[at]) for at in self.numeric])
        except CellError as error:
            line = block.line(int(rows[error.row]))
            raise InputError(f"In line {line} of {self.path}, {quoted(error.text)} {error.problem}.") from None


def _layout(path: Path, head: str) -> TableLayout:
    """The header is the first line that names bands or coordinates."""
    for number, line in enumerate(head.split("\n", MOST_TITLE_LINES)[:MOST_TITLE_LINES], 1):
        for separator in SEPARATORS[:-1]:
            names = split(line[:LONGEST_LINE], separator)
            if len(names) <= MOST_COLUMNS and sum(map(_is_known, names)) >= 2:
                return TableLayout(separator, number, len(names), parse_headings(names))
    raise _no_table(path)


def _is_known(name: str) -> bool:
    word = re.sub(r"^(nir|swir)\d*$", "nir", normalise_name(name))
    return word in (*BANDS, "nearinfrared", *LONGITUDES, *LATITUDES) or band_number(name) is not None


def _no_table(path: Path) -> InputError:
    return InputError(f"{path} needs a header with class, and either {', '.join(BANDS)} or longitude and latitude.")
