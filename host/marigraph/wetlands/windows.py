"""The work on one window: its classes in each period, and the sums from which the results are made."""

import math
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from marigraph.wetlands.bands import Pixels, ndvi
from marigraph.wetlands.composite import Mosaic
from marigraph.wetlands.forest import UNSEEN, Forest
from marigraph.wetlands.grid import PixelBox
from marigraph.wetlands.ndvi import NdviEquations
from marigraph.wetlands.reference import STATES, ReferenceMap
from marigraph.wetlands.scene import Scene

CHANGES = ("never wetland", "wetland kept", "wetland lost", "wetland gained")
CHANGE_CODES = np.array([[0, 3], [2, 1]], np.uint8)  # positions in CHANGES, by [wetland before, wetland after]
MIN_CLEAR_SCENES = 3  # With fewer, a cloud that the mask missed can decide the median.
PREVIEW_PIXELS = 900  # along the longer side of a map in the report


@dataclass
class AreaTotals:
    """Hectares, which can be added over windows. Each axis of classes ends with one more, for what was not seen."""

    areas: NDArray[np.float64]  # (period, class)
    common: NDArray[np.float64]  # the same, over the pixels that every period shows
    changes: NDArray[np.float64]  # (pair of periods, whether both had MIN_CLEAR_SCENES, class before, class after)
    agreement: NDArray[np.float64]  # (period, the reference's state, class)
    ndvi: NdviEquations

    def __add__(self, other: "AreaTotals") -> "AreaTotals":
        return AreaTotals(**{name: value + getattr(other, name) for name, value in vars(self).items()})


@dataclass(frozen=True)
class WindowResult:
    """The maps and totals of a window."""

    maps: NDArray[np.uint8]  # (layer, row, column): each period, then any change from the first to the last
    colours: Pixels  # (period, red green and blue, row, column), subsampled for the report
    totals: AreaTotals


@dataclass(frozen=True)
class WindowClassifier:
    """Call it with a window. It can be sent to a cluster's workers, which open the scenes themselves."""

    mosaic: Mosaic
    forests: list[Forest]  # one for each period
    is_wetland: NDArray[np.bool_]  # by class
    reference: ReferenceMap | None

    @property
    def pairs(self) -> list[tuple[int, int]]:
        """The periods that are compared: each with the next, and the first with the last."""
        count = len(self.forests)
        pairs = list(pairwise(range(count)))
        if count > 2:
            pairs.append((0, count - 1))
        return pairs

    @property
    def maps_change(self) -> bool:
        """Whether there is a map of the wetland's change."""
        return bool(self.pairs and self.is_wetland.any())

    @property
    def dates(self) -> list[tuple[date, str | None]]:
        """Each day and sensor. Neighbouring scenes from one pass of a satellite count as one date."""
        return list(dict.fromkeys((scene.day, scene.sensor) for scene in self.mosaic.scenes))

    @property
    def preview_stride(self) -> int:
        """The report shows every n-th row and column."""
        return math.ceil(max(self.mosaic.grid.shape) / PREVIEW_PIXELS)

    def __call__(self, box: PixelBox) -> WindowResult:
        grid = self.mosaic.grid.cut(box)
        dates = self.dates
        unread = {id(scene): scene for scene in self.mosaic.scenes_over(box)}
        ndvi_by_date: dict[int, Pixels] = {}
        clear_scenes = np.zeros(box.height * box.width, np.uint16)

        def on_read(scene: Scene, reflectance: Pixels) -> None:
            unread.pop(id(scene), None)
            values = ndvi(reflectance)
            hidden = np.isnan(values)
            clear_scenes[:] += ~hidden
            position = dates.index((scene.day, scene.sensor))
            if position in ndvi_by_date:
                values = np.where(hidden, ndvi_by_date[position], values)
            ndvi_by_date[position] = values

        maps = []
        colours = []
        well_seen = []
        for period, forest in zip(self.mosaic.periods, self.forests, strict=True):
            clear_scenes[:] = 0
            median = self.mosaic.median(period, box, on_read)
            well_seen.append(clear_scenes >= MIN_CLEAR_SCENES)
            maps.append(forest.classify(median))
            red_green_blue = median[2::-1].reshape(3, *grid.shape)
            colours.append(subsample(red_green_blue, box, self.preview_stride).copy())
        classes = np.minimum(maps, len(self.is_wetland))
        is_seen = classes < len(self.is_wetland)
        is_wetland = np.append(self.is_wetland, False)[classes]

        # NDVI is of the pixels that are wetland in any period, so that it shows both loss and gain.
        followed = np.flatnonzero((is_wetland if self.is_wetland.any() else is_seen).any(axis=0))
        equations = NdviEquations.empty(len(dates))
        if len(followed):
            for scene in list(unread.values()):
                on_read(scene, scene.read(grid).reshape(-1, len(clear_scenes)))
            equations.add(list(ndvi_by_date), np.array([values[followed] for values in ndvi_by_date.values()]))
        if self.maps_change:
            change = CHANGE_CODES[is_wetland[0].view(np.uint8), is_wetland[-1].view(np.uint8)]
            maps.append(np.where(is_seen[0] & is_seen[-1], change, np.uint8(UNSEEN)))
        totals = self._totals(box, classes, well_seen, equations)
        return WindowResult(np.reshape(maps, (-1, *grid.shape)), np.array(colours), totals)

    def _totals(
        self, box: PixelBox, classes: NDArray[np.uint8], well_seen: list[Any], equations: NdviEquations
    ) -> AreaTotals:
        size = len(self.is_wetland) + 1
        hectares = self.mosaic.grid.cut(box).hectares().ravel() * self.mosaic.in_area(box)

        def crosstab(rows: Any, columns: NDArray[Any], height: int) -> NDArray[Any]:
            return np.bincount(rows.astype(np.intp) * size + columns, hectares, height * size).reshape(height, size)

        always_seen = (classes < size - 1).all(axis=0)
        areas = np.array([crosstab(always_seen, each, 2) for each in classes])
        changes = []
        for before, after in self.pairs:
            rows = (well_seen[before] & well_seen[after]) * size + classes[before]
            changes.append(crosstab(rows, classes[after], 2 * size))
        agreement = []
        if self.reference:
            states = self.reference.read(box)
            agreement = [crosstab(states, each, len(STATES)) for each in classes]
        by_pair = np.reshape(changes, (-1, 2, size, size))
        return AreaTotals(areas.sum(axis=1), areas[:, 1], by_pair, np.array(agreement), equations)


def subsample(image: NDArray[Any], box: PixelBox, stride: int) -> NDArray[Any]:
    """Return the pixels of a window that lie on every `stride`-th row and column of the whole grid."""
    return image[..., -box.top % stride :: stride, -box.left % stride :: stride]


def subsampled_slices(box: PixelBox, stride: int) -> tuple[slice, slice]:
    """Return where those pixels go in the subsampled whole."""
    return PixelBox(*(math.ceil(edge / stride) for edge in box)).slices
