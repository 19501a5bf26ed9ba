"""Somebody else's map of the wetland, such as Global Mangrove Watch, to compare ours with."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from marigraph.wetlands import labels
from marigraph.wetlands.grid import RASTER_SUFFIXES, Box, Grid, glimpse, opened
from marigraph.wetlands.shapes import paint, reaching, read_shapes
from marigraph_core.errors import InputError

WETLAND, OTHER, BLANK, OUTSIDE = STATES = range(4)


class Reference:
    """A GeoTIFF of classes, or polygons. `wetland` names its classes that are wetland."""

    def __init__(self, path: Path, grid: Grid, wetland: Sequence[str]) -> None:
        self.path, self.grid = path.absolute(), grid
        self.parts: NDArray[Any] | None = None
        if not path.is_file():
            raise InputError(f"{path} is not a file: check its name.")
        if not (self._raster(wetland) if path.suffix.lower() in RASTER_SUFFIXES else self._polygons(wetland)):
            raise InputError(f"Nothing in {path} lies on the scenes: check its place and its CRS.")

    def _raster(self, wetland: Sequence[str]) -> bool:
        overlap = self.grid.box_of(Grid.of(self.path)).within(self.grid.whole)
        with opened(self.path) as file:
            self.blank = file.nodata
        codes = [labels.tidy(code) for code in np.unique(glimpse(self.path, 1))[:20]]
        wanted = [labels.tidy(code) for code in wetland or ["1"]]
        if not all(code.isdecimal() for code in wanted) or not (wetland or set(codes) <= {"0", "1"}):
            raise InputError(
                f"{self.path} has the classes {', '.join(codes)}: give the wetland's as --reference-class."
            )
        self.codes = [int(code) for code in wanted]
        return not overlap.empty

    def _polygons(self, wetland: Sequence[str]) -> bool:
        shapes = read_shapes(self.path, self.grid)
        self.parts = shapes.on(self.grid)
        self.states = np.full(len(self.parts), WETLAND)
        column = labels.find_column(self.path, list(shapes.fields), "class" if wetland else None, labels.CLASS_COLUMNS)
        names = [] if column is None else [labels.tidy(name) for name in list(shapes.fields.values())[column]]
        if len(classes := sorted(set(names))) > 1:
            wanted = {labels.tidy(name).casefold() for name in wetland or labels.wetland_classes(classes, ())}
            self.states = np.array([WETLAND if name.casefold() in wanted else OTHER for name in names])
            if WETLAND not in self.states:
                raise InputError(
                    f"Say which class of {self.path} is wetland: --reference-class {labels.choices(classes)}."
                )
        return bool(len(reaching(self.parts, self.grid.whole)))

    def read(self, box: Box) -> NDArray[np.uint8]:
        """One of STATES for each pixel."""
        if self.parts is not None:
            return paint(self.parts, self.states, box, BLANK).ravel()
        values, covered = self.grid.cut(box).read_classes(self.path)
        states = np.select(
            [~covered, values == self.blank, np.isin(values, self.codes)], [OUTSIDE, BLANK, WETLAND], OTHER
        )
        return states.astype(np.uint8).ravel()


def settle(hectares: NDArray[np.float64]) -> NDArray[np.float64]:
    """From a row for each of STATES to two: wetland and other.

    A map that marks only the wetland, as Global Mangrove Watch does, means "other" where it is blank.
    """
    return hectares[[WETLAND, OTHER if hectares[OTHER].any() else BLANK]]
