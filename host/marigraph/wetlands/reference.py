"""An independent map of the wetland, such as Global Mangrove Watch, to compare ours with."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from marigraph.wetlands import labels
from marigraph.wetlands.grid import RASTER_SUFFIXES, PixelBox, RasterGrid, open_geotiff, sample_band
from marigraph.wetlands.shapes import parts_near, rasterise, read_shapes
from marigraph_core.errors import InputError

WETLAND, OTHER, BLANK, OUTSIDE = STATES = range(4)


class ReferenceMap:
    """A GeoTIFF of classes, or polygons. `wetland` names its classes that are wetland."""

    def __init__(self, path: Path, grid: RasterGrid, wetland: Sequence[str]) -> None:
        self.path = path.absolute()
        self.grid = grid
        self.parts: NDArray[Any] | None = None
        if not path.is_file():
            raise InputError(f"{path} is not a file: check its name.")
        load = self._load_raster if path.suffix.lower() in RASTER_SUFFIXES else self._load_polygons
        overlaps = load(wetland)
        if not overlaps:
            raise InputError(f"Nothing in {path} lies on the scenes: check its place and its CRS.")

    def _load_raster(self, wetland: Sequence[str]) -> bool:
        overlap = self.grid.box_of(RasterGrid.of(self.path)).intersection(self.grid.whole)
        with open_geotiff(self.path) as file:
            self.no_data = file.nodata
        codes = [labels.normalise_label(code) for code in np.unique(sample_band(self.path, 1))[: labels.MAX_LISTED]]
        wanted = [labels.normalise_label(code) for code in wetland or ["1"]]
        if not all(code.isdecimal() for code in wanted) or not (wetland or set(codes) <= {"0", "1"}):
            raise InputError(
                f"{self.path} has the classes {', '.join(codes)}: give the wetland's as `reference_classes`."
            )
        self.codes = [int(code) for code in wanted]
        return not overlap.empty

    def _load_polygons(self, wetland: Sequence[str]) -> bool:
        shapes = read_shapes(self.path, self.grid)
        self.parts = shapes.on(self.grid)
        self.states = np.full(len(self.parts), WETLAND)
        column = labels.find_column(self.path, list(shapes.fields), "class" if wetland else None, labels.CLASS_COLUMNS)
        names = (
            [] if column is None else [labels.normalise_label(name) for name in list(shapes.fields.values())[column]]
        )
        classes = sorted(set(names))
        if len(classes) > 1:
            wanted = {
                labels.normalise_label(name).casefold() for name in wetland or labels.wetland_classes(classes, ())
            }
            self.states = np.array([WETLAND if name.casefold() in wanted else OTHER for name in names])
            if WETLAND not in self.states:
                raise InputError(
                    f"Say which class of {self.path} is wetland: `reference_classes` {labels.choices(classes)}."
                )
        return bool(len(parts_near(self.parts, self.grid.whole)))

    def read(self, box: PixelBox) -> NDArray[np.uint8]:
        """Return one of STATES for each pixel of a box, row by row."""
        if self.parts is not None:
            return rasterise(self.parts, self.states, box, BLANK).ravel()
        values, covered = self.grid.cut(box).read_classes(self.path)
        states = np.select(
            [~covered, values == self.no_data, np.isin(values, self.codes)], [OUTSIDE, BLANK, WETLAND], OTHER
        )
        return states.astype(np.uint8).ravel()


def wetland_and_other(hectares: NDArray[np.float64]) -> NDArray[np.float64]:
    """Reduce a row for each of STATES to two rows: wetland and other.

    If a map marks only the wetland, as Global Mangrove Watch does, its blank pixels count as other.
    """
    return hectares[[WETLAND, OTHER if hectares[OTHER].any() else BLANK]]
