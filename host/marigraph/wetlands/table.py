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
from marigraph.formats.tables.blocks import LONGEST_LINE, NOT_DATA, Block, blocks, next_text
from marigraph.formats.tables.layout import (
    MOST_COLUMNS,
    MOST_TITLE_LINES,
    SEPARATORS,
    TableLayout,
    parse_headings,
    split,
)
from marigraph.text import quoted
from marigraph.wetlands.bands import BANDS, SATURATED, Hints, Pixels, band_number, find_bands, plain
from marigraph.wetlands.labels import class_column, find_column, tidy
from marigraph_core.errors import InputError

LARGEST_TABLE = 5 * 10**8  # bytes
LONGITUDES, LATITUDES = ("longitude", "lon", "long", "lng", "x"), ("latitude", "lat", "y")
BLOCK_COLUMNS = ("block", "polygon", "polygonid", "plot", "site", "systemindex")
KELVIN = (200, 350)


@dataclass(frozen=True)
class Table:
    labels: list[str]
    reflectance: Pixels | None
    places: NDArray[np.float64] | None  # longitudes and latitudes, or else metres east and north
    polygons: NDArray[np.intp] | None

    @property
    def in_degrees(self) -> bool:
        return self.places is not None and not (np.abs(self.places.T) > [360, 90]).any()


def read_table(path: Path, column: str | None, block_column: str | None, hints: Hints) -> Table:
    if path.stat().st_size > LARGEST_TABLE:
        raise InputError(f"{path} is over {LARGEST_TABLE // 10**6} MB: give a sample of its rows.")
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        rows = _Rows(path, file, column, block_column)
    names = rows.names

    reflectance = places = polygons = None
    sixth = [at for at in rows.numeric if band_number(names[at]) == 6]
    is_thermal = sixth and KELVIN[0] < np.median(np.nan_to_num(rows.numbers[sixth[0]])) < KELVIN[1]
    if found := find_bands(path, names, hints.sensor or ("tm" if is_thermal else None)):
        counts = np.array([rows.numbers[at] for at in found[0]])
        scale, offset = hints.scaling(path, names, counts[3][np.isfinite(counts[3])])
        counts = np.where(counts == -9999, np.nan, counts * scale + offset)
        reflectance = np.where(np.abs(counts) < SATURATED, counts, np.nan).astype(np.float32)
    if None not in rows.position:
        places = np.array([rows.numbers[at] for at in rows.position if at is not None])
        places = np.where(np.isfinite(places), places, np.nan) if np.isfinite(places).all(axis=0).any() else None
    if rows.block is not None:
        keys = [tidy(text).casefold() for text in rows.text[rows.block]]
        if plain(names[rows.block]) == "systemindex":  # Earth Engine's: the polygon, then the pixel's number in it
            keys = [key.rpartition("_")[0] for key in keys]
        polygons = np.unique(keys, return_inverse=True)[1] if any(keys) else None
    if reflectance is None and places is None:
        raise _no_table(path)
    return Table(rows.text[rows.label], reflectance, places, polygons)


class _Rows:
    """The columns that may matter, from the rows that hold data."""

    def __init__(self, path: Path, file: IO[str], column: str | None, block_column: str | None) -> None:
        self.path, head = path, next_text(path, file)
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
        is_aside = pc.or_(pc.match_substring_regex(block.cells[0], NOT_DATA), pc.equal(labels, self.names[self.label]))
        rows = np.flatnonzero(~np.array(pc.or_(is_aside, pc.equal(labels, ""))))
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
    word = re.sub(r"^(nir|swir)\d*$", "nir", plain(name))
    return word in (*BANDS, "nearinfrared", *LONGITUDES, *LATITUDES) or band_number(name) is not None


def _no_table(path: Path) -> InputError:
    return InputError(f"{path} needs a header with class, and either {', '.join(BANDS)} or longitude and latitude.")
