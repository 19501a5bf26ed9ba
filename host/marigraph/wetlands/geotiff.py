"""Writing maps a window at a time, with colours and a legend for QGIS."""

import colorsys
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
import rasterio
from rasterio.errors import RasterioError
from rasterio.windows import Window

from marigraph.plotting import BLUE, GREEN, ORANGE, PURPLE, RED, SKY
from marigraph.wetlands.bands import BANDS
from marigraph.wetlands.forest import UNSEEN
from marigraph.wetlands.grid import TILE, Box, Grid
from marigraph.wetlands.windows import CHANGES
from marigraph_core import __version__
from marigraph_core.errors import MarigraphError
from marigraph_core.files import whole_file

REFLECTANCE_SCALE, NO_REFLECTANCE = 0.0001, -9999
WETLAND_COLOURS = (GREEN, "#00584a", "#63d6b4")
USUAL_COLOURS = {
    r"water|sea\b|ocean|river|lake": "#8ec5e8",
    r"forest|tree|wood": "#6b7d2a",
    r"urban|built|town": "#b0413e",
    r"bare|barren|sand|soil|mud": "#c9a877",
    r"grass|herb|crop": "#d5dd7a",
}
SPARE_COLOURS = ("#e5d9b6", PURPLE, ORANGE, BLUE, RED, SKY, "#f0e442", "#7b5141", "#5e4b9c")


class Entry(NamedTuple):
    value: int  # in the file
    name: str
    colour: str


CHANGE_LEGEND = [Entry(at, *each) for at, each in enumerate(zip(CHANGES, ("#e3ded0", GREEN, RED, BLUE), strict=True))]


def legend(classes: Sequence[str], wetland: Sequence[str]) -> list[Entry]:
    """Classes that are numbers keep them. Named ones count from 1."""
    numbered = all(name.isdecimal() and int(name) < UNSEEN for name in classes)
    entries: list[Entry] = []
    for at, name in enumerate(classes):
        usual = [colour for words, colour in USUAL_COLOURS.items() if re.search(words, name, re.IGNORECASE)]
        hue = "#" + bytes(round(255 * part) for part in colorsys.hsv_to_rgb(at * 0.618 % 1, 0.5, 0.8)).hex()
        wishes = [*(WETLAND_COLOURS if name in wetland else usual), *SPARE_COLOURS, hue]
        colour = next((wish for wish in wishes if wish not in [entry.colour for entry in entries]), hue)
        entries.append(Entry(int(name) if numbered else at + 1, name, colour))
    return entries


@contextmanager
def class_map(path: Path, grid: Grid, entries: Sequence[Entry]) -> Iterator[Callable[[Box, Any], None]]:
    """Yields a function that writes a window of places in `entries`."""
    values = bytes(entry.value for entry in entries).ljust(256, bytes([UNSEEN]))
    with _geotiff(path, grid, {"count": 1, "dtype": "uint8", "nodata": UNSEEN}) as file:
        file.write_colormap(1, {entry.value: (*bytes.fromhex(entry.colour[1:]), 255) for entry in entries})
        file.update_tags(1, **{f"CLASS_{entry.value}": entry.name for entry in entries})
        yield lambda box, places: file.write(np.frombuffer(values, "u1")[places], 1, Window.from_slices(*box.slices))
    _write_style(path.with_suffix(".qml"), entries)


@contextmanager
def reflectance_image(path: Path, grid: Grid) -> Iterator[Callable[[Box, Any], None]]:
    """Yields a function that writes a window of the counts that `counts` gives."""
    with _geotiff(
        path, grid, {"count": len(BANDS), "dtype": "int16", "nodata": NO_REFLECTANCE, "predictor": 2}
    ) as file:
        file.descriptions, file.scales = BANDS, [REFLECTANCE_SCALE] * len(BANDS)
        yield lambda box, values: file.write(values, window=Window.from_slices(*box.slices))


def counts(reflectance: Any) -> Any:
    return np.nan_to_num(np.round(reflectance / REFLECTANCE_SCALE), nan=NO_REFLECTANCE).astype(np.int16)


@contextmanager
def _geotiff(path: Path, grid: Grid, layout: Mapping[str, Any]) -> Iterator[Any]:
    tiles = {"tiled": True, "blockxsize": TILE, "blockysize": TILE, "compress": "deflate", "zlevel": 2}
    with whole_file(path) as scratch, rasterio.Env(GDAL_CACHEMAX=2**26):
        try:
            with rasterio.open(scratch, "w", "GTiff", bigtiff="if_safer", **vars(grid), **tiles, **layout) as file:
                file.update_tags(MARIGRAPH=__version__)
                yield file
            # GDAL raises nothing if the disk fills while it closes a file.
            with rasterio.open(scratch) as file:
                for (row, column), window in file.block_windows(1):
                    file.block_size(1, row, column)
                    file.read(window=window)
        except RasterioError as error:
            raise MarigraphError(f"Cannot write {path}: make room on its disk, or choose another place.") from error


def _write_style(path: Path, entries: Sequence[Entry]) -> None:
    """QGIS takes a layer's legend from the .qml file of the same name."""
    root = ElementTree.Element("qgis", version="3.22", styleCategories="Symbology")
    pipe = ElementTree.SubElement(root, "pipe")
    renderer = ElementTree.SubElement(pipe, "rasterrenderer", type="paletted", band="1", opacity="1", alphaBand="-1")
    palette = ElementTree.SubElement(renderer, "colorPalette")
    for value, name, colour in entries:
        ElementTree.SubElement(palette, "paletteEntry", value=str(value), label=name, color=colour, alpha="255")
    with whole_file(path) as scratch:
        ElementTree.ElementTree(root).write(scratch, "utf-8")
