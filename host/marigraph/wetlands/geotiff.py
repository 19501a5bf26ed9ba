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
from marigraph.wetlands.grid import GDAL_CACHE_BYTES, TILE, PixelBox, RasterGrid
from marigraph.wetlands.windows import CHANGES
from marigraph_core import __version__
from marigraph_core.errors import MarigraphError
from marigraph_core.files import whole_file

REFLECTANCE_SCALE = 0.0001
NO_REFLECTANCE = -9999
GOLDEN_RATIO = 0.618  # Hues this far apart round the colour wheel never repeat.
CHANGE_COLOURS = ("#e3ded0", GREEN, RED, BLUE)
WETLAND_COLOURS = (GREEN, "#00584a", "#63d6b4")
USUAL_COLOURS = {
    r"water|sea\b|ocean|river|lake": "#8ec5e8",
    r"forest|tree|wood": "#6b7d2a",
    r"urban|built|town": "#b0413e",
    r"bare|barren|sand|soil|mud": "#c9a877",
    r"grass|herb|crop": "#d5dd7a",
}
SPARE_COLOURS = ("#e5d9b6", PURPLE, ORANGE, BLUE, RED, SKY, "#f0e442", "#7b5141", "#5e4b9c")


class LegendEntry(NamedTuple):
    """One class of a map."""

    value: int  # in the file
    name: str
    colour: str


Legend = list[LegendEntry]
CHANGE_LEGEND = [LegendEntry(value, name, CHANGE_COLOURS[value]) for value, name in enumerate(CHANGES)]


def legend(classes: Sequence[str], wetland: Sequence[str]) -> list[LegendEntry]:
    """Give each class a value and a colour. Classes that are numbers keep them, and named classes count from 1."""
    numbered = all(name.isdecimal() and int(name) < UNSEEN for name in classes)
    entries: list[LegendEntry] = []
    for at, name in enumerate(classes):
        usual = [colour for words, colour in USUAL_COLOURS.items() if re.search(words, name, re.IGNORECASE)]
        red_green_blue = colorsys.hsv_to_rgb(at * GOLDEN_RATIO % 1, 0.5, 0.8)
        hue = "#" + bytes(round(255 * part) for part in red_green_blue).hex()
        candidates = [*(WETLAND_COLOURS if name in wetland else usual), *SPARE_COLOURS, hue]
        taken = {entry.colour for entry in entries}
        colour = next((candidate for candidate in candidates if candidate not in taken), hue)
        entries.append(LegendEntry(int(name) if numbered else at + 1, name, colour))
    return entries


@contextmanager
def class_writer(
    path: Path, grid: RasterGrid, entries: Sequence[LegendEntry]
) -> Iterator[Callable[[PixelBox, Any], None]]:
    """Provide a function that writes one window of a map, given as positions in `entries`."""
    values = np.full(256, UNSEEN, np.uint8)
    values[: len(entries)] = [entry.value for entry in entries]
    with _geotiff(path, grid, {"count": 1, "dtype": "uint8", "nodata": UNSEEN}) as file:
        file.write_colormap(1, {entry.value: (*bytes.fromhex(entry.colour[1:]), 255) for entry in entries})
        file.update_tags(1, **{f"CLASS_{entry.value}": entry.name for entry in entries})
        yield lambda box, classes: file.write(values[classes], 1, Window.from_slices(*box.slices))
    _write_style(path.with_suffix(".qml"), entries)


@contextmanager
def reflectance_writer(path: Path, grid: RasterGrid) -> Iterator[Callable[[PixelBox, Any], None]]:
    """Provide a function that writes one window of six bands, as `to_counts` gives them."""
    layout = {"count": len(BANDS), "dtype": "int16", "nodata": NO_REFLECTANCE, "predictor": 2}
    with _geotiff(path, grid, layout) as file:
        file.descriptions = BANDS
        file.scales = [REFLECTANCE_SCALE] * len(BANDS)
        yield lambda box, values: file.write(values, window=Window.from_slices(*box.slices))


def to_counts(reflectance: Any) -> Any:
    """Return reflectance as the integers that a composite stores."""
    return np.nan_to_num(np.round(reflectance / REFLECTANCE_SCALE), nan=NO_REFLECTANCE).astype(np.int16)


@contextmanager
def _geotiff(path: Path, grid: RasterGrid, layout: Mapping[str, Any]) -> Iterator[Any]:
    tiles = {"tiled": True, "blockxsize": TILE, "blockysize": TILE, "compress": "deflate", "zlevel": 2}
    with whole_file(path) as temporary, rasterio.Env(GDAL_CACHEMAX=GDAL_CACHE_BYTES):
        try:
            with rasterio.open(temporary, "w", "GTiff", bigtiff="if_safer", **vars(grid), **tiles, **layout) as file:
                file.update_tags(MARIGRAPH=__version__)
                yield file
            # GDAL raises nothing if the disk fills while it closes a file, so the file is read back.
            with rasterio.open(temporary) as file:
                for (row, column), window in file.block_windows(1):
                    file.block_size(1, row, column)
                    file.read(window=window)
        except RasterioError as error:
            raise MarigraphError(f"Cannot write {path}: make room on its disk, or choose another place.") from error


def _write_style(path: Path, entries: Sequence[LegendEntry]) -> None:
    """QGIS takes a layer's legend from the .qml file of the same name."""
    root = ElementTree.Element("qgis", version="3.22", styleCategories="Symbology")
    pipe = ElementTree.SubElement(root, "pipe")
    renderer = ElementTree.SubElement(pipe, "rasterrenderer", type="paletted", band="1", opacity="1", alphaBand="-1")
    palette = ElementTree.SubElement(renderer, "colorPalette")
    for value, name, colour in entries:
        ElementTree.SubElement(palette, "paletteEntry", value=str(value), label=name, color=colour, alpha="255")
    with whole_file(path) as temporary:
        ElementTree.ElementTree(root).write(temporary, "utf-8")
