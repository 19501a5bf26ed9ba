"""All that is done to one window: its class in each period, and the sums that the results are made from."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from marigraph.wetlands import greenness
from marigraph.wetlands.bands import Pixels, ndvi
from marigraph.wetlands.composite import Mosaic
from marigraph.wetlands.forest import UNSEEN, Forest
from marigraph.wetlands.grid import Box
from marigraph.wetlands.reference import STATES, Reference
from marigraph.wetlands.scene import Scene

CHANGES = ("never wetland", "wetland kept", "wetland lost", "wetland gained")
SURE_LOOKS = 3  # with fewer, a median cannot outvote a cloud that the mask missed
PREVIEW = 900  # pixels along the longer side of a map in the report


@dataclass
class Tally:
    """Hectares, which add up over windows. After the classes comes one more, for what was not seen."""

    areas: NDArray[np.float64]  # period, class
    common: NDArray[np.float64]  # the same, over the pixels that every period shows
    changes: NDArray[np.float64]  # pair of periods, whether both had SURE_LOOKS, class before, class after
    agreement: NDArray[np.float64]  # period, the reference's state, class
    ndvi: greenness.Sums

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True)))


@dataclass(frozen=True)
class Piece:
    maps: NDArray[np.uint8]  # layer, row, column: each period, then any change from the first to the last
    colours: Pixels  # period, red green and blue, row, column: thinned, for the report
    tally: Tally


@dataclass(frozen=True)
class Job:
    """It travels to a cluster's workers, which open the scenes themselves."""

    mosaic: Mosaic
    forests: list[Forest]  # one to a period
    is_wetland: NDArray[np.bool_]  # by class
    reference: Reference | None

    @property
    def pairs(self) -> list[tuple[int, int]]:
        """Each period with the next, and the first with the last."""
        count = len(self.forests)
        return [*pairwise(range(count)), *[(0, count - 1)] * (count > 2)]

    @property
    def maps_change(self) -> bool:
        return bool(self.pairs and self.is_wetland.any())

    @property
    def dates(self) -> list[tuple[Any, str | None]]:
        """Neighbouring scenes of one pass are one date."""
        return list(dict.fromkeys((scene.day, scene.sensor) for scene in self.mosaic.scenes))

    @property
    def stride(self) -> int:
        return -(-max(self.mosaic.grid.shape) // PREVIEW)

    def __call__(self, box: Box) -> Piece:
        grid, dates, inside = self.mosaic.grid.cut(box), self.dates, self.mosaic.inside(box)
        unread = {id(scene): scene for scene in self.mosaic.reaching(box)}
        greens: dict[int, Pixels] = {}
        looks = np.zeros(len(inside), np.uint16)

        def look(scene: Scene, reflectance: Pixels) -> None:
            unread.pop(id(scene), None)
            date, green = dates.index((scene.day, scene.sensor)), ndvi(reflectance)
            greens[date] = np.where(np.isnan(green), greens[date], green) if date in greens else green
            looks[:] += green == green

        maps, colours, is_sure = [], [], []
        for period, forest in zip(self.mosaic.periods, self.forests, strict=True):
            looks[:] = 0
            median = self.mosaic.median(period, box, look)
            is_sure.append(looks >= SURE_LOOKS)
            maps.append(forest.classify(median))
            colours.append(thin(median[2::-1].reshape(3, *grid.shape), box, self.stride).copy())
        classes = np.minimum(maps, len(self.is_wetland))
        is_seen, is_wetland = classes < len(self.is_wetland), np.append(self.is_wetland, False)[classes]

        # Wetland at any time, so that both loss and gain show in the NDVI.
        watched = np.flatnonzero((is_wetland if self.is_wetland.any() else is_seen).any(axis=0))
        sums = greenness.Sums.none(len(dates))
        if len(watched):
            for scene in list(unread.values()):
                look(scene, scene.read(grid).reshape(-1, len(inside)))
            sums.add(list(greens), np.array([green[watched] for green in greens.values()]))
        if self.maps_change:
            change = np.array([[0, 3], [2, 1]], np.uint8)[is_wetland[0].view(np.uint8), is_wetland[-1].view(np.uint8)]
            maps.append(np.where(is_seen[0] & is_seen[-1], change, np.uint8(UNSEEN)))
        tally = self._tally(box, classes, is_sure, grid.hectares().ravel() * inside, sums)
        return Piece(np.reshape(maps, (-1, *grid.shape)), np.array(colours), tally)

    def _tally(
        self, box: Box, classes: NDArray[np.uint8], is_sure: list[Any], hectares: NDArray[Any], sums: greenness.Sums
    ) -> Tally:
        size = len(self.is_wetland) + 1

        def crossed(rows: Any, columns: NDArray[Any], height: int) -> NDArray[Any]:
            return np.bincount(rows.astype(np.intp) * size + columns, hectares, height * size).reshape(height, size)

        always = (classes < size - 1).all(axis=0)
        areas = np.array([crossed(always, each, 2) for each in classes])
        both = [crossed((is_sure[a] & is_sure[b]) * size + classes[a], classes[b], 2 * size) for a, b in self.pairs]
        changes = np.reshape(both, (-1, 2, size, size))
        states = self.reference.read(box) if self.reference else None
        agreement = np.array([crossed(states, each, len(STATES)) for each in classes if states is not None])
        return Tally(areas.sum(axis=1), areas[:, 1], changes, agreement, sums)


def thin(image: NDArray[Any], box: Box, stride: int) -> NDArray[Any]:
    """The pixels of a window that fall on every `stride`th row and column of the whole grid."""
    return image[..., -box.top % stride :: stride, -box.left % stride :: stride]


def thinned_place(box: Box, stride: int) -> tuple[slice, slice]:
    return Box(*(-(-edge // stride) for edge in box)).slices
