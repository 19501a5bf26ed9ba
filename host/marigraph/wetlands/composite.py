"""Periods, and the median of each period's scenes, a window at a time."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from marigraph.wetlands.bands import BANDS, Pixels
from marigraph.wetlands.grid import MOST_PIXELS, TILE, Box, around, covering, opened
from marigraph.wetlands.landsat import TOP_OF_ATMOSPHERE
from marigraph.wetlands.scene import Scene
from marigraph.wetlands.work import Run
from marigraph_core.errors import InputError

MEMORY = 5 * 10**8  # bytes, for the windows of all cores together
LARGEST_WINDOW = 2**20  # pixels
MOST_PERIODS = 60
_PERIOD = re.compile(r"(\d{4})(?:-(\d{4}))?|(\d{4}-\d\d-\d\d)(?:/|\.\.)(\d{4}-\d\d-\d\d)")


@dataclass(frozen=True)
class Period:
    name: str
    first: date
    last: date

    @classmethod
    def parse(cls, text: str | int) -> "Period":
        try:
            if match := _PERIOD.fullmatch(name := str(text).strip()):
                year, other = match[1], match[2] or match[1]
                ends = (f"{year}-01-01", f"{other}-12-31") if year else match.group(3, 4)
                return cls(name.replace("/", ".."), *map(date.fromisoformat, ends))
        except ValueError:
            pass
        raise InputError(f"{text!r} is not a period: write 2009, 2008-2010 or 2021-11-01..2022-04-30.")

    def holds(self, scene: Scene) -> bool:
        return self.first <= scene.day <= self.last


class Mosaic:
    """Scenes on one grid, in periods: by default, each calendar year. `area` is a file of polygons to keep within."""

    def __init__(
        self, scenes: Sequence[Scene], periods: Sequence[str | int] = (), area: str | PathLike[str] | None = None
    ) -> None:
        self.scenes = sorted(scenes, key=lambda scene: scene.day)
        if not self.scenes:
            raise InputError("There are no scenes: give some.")
        if len({scene.product == TOP_OF_ATMOSPHERE for scene in scenes}) > 1:
            name = next(scene.name for scene in scenes if scene.product == TOP_OF_ATMOSPHERE)
            raise InputError(f"{name} is a Level-1 scene, which cannot be compared with the others: get its Level 2.")
        named = {Period.parse(each) for each in periods or [scene.day.year for scene in scenes]}
        self.periods = sorted(named, key=lambda period: (period.first, period.last))
        if len(named) > MOST_PERIODS:
            raise InputError(f"There are over {MOST_PERIODS} periods: give fewer.")
        if empty := [period.name for period in self.periods if not any(map(period.holds, scenes))]:
            days = f"{self.scenes[0].day} to {self.scenes[-1].day}"
            raise InputError(f"No scene falls in {empty[0]}: choose a period within {days}.")

        self.grid = covering([scene.grid for scene in self.scenes if any(each.holds(scene) for each in self.periods)])
        self.area = self._crop(Path(area)) if area else None
        if self.grid.height * self.grid.width > MOST_PIXELS:
            size = f"{self.grid.width:,} × {self.grid.height:,}"
            raise InputError(f"The scenes span {size} pixels: give those of one coast, or an --area.")
        self.boxes = [self.grid.box_of(scene.grid) for scene in self.scenes]

    def _crop(self, path: Path) -> NDArray[Any]:
        import shapely

        from marigraph.wetlands.shapes import reaching, read_shapes

        shapes = read_shapes(path)
        parts = shapes.on(self.grid)
        if not len(near := reaching(parts, self.grid.whole)) or not shapely.area(parts[near]).all():
            raise InputError(f"{path} has no polygon on the scenes: check its place and its CRS.")
        self.grid = self.grid.cut(around(*shapely.get_coordinates(parts[near]).T[::-1]).within(self.grid.whole))
        return shapes.on(self.grid)[near]

    def windows(self, cores: int) -> list[Box]:
        """Whole tiles, as large as memory allows. Files stored in strips are read in wide windows."""
        deepest = max(sum(map(period.holds, self.scenes)) for period in self.periods)
        cost = 24 * deepest + 12 * len(self.scenes) + 2 * len(self.periods) + 90  # bytes to a pixel
        tiles = max(1, min(LARGEST_WINDOW, MEMORY // (cost * cores)) // TILE**2)
        with opened(self.scenes[0].bands[0].path) as file:
            down = math.isqrt(tiles) if file.block_shapes[0][1] < file.width else 1
        return self.grid.windows(down * TILE, tiles // down * TILE)

    def inside(self, box: Box) -> NDArray[np.bool_]:
        if self.area is None:
            return np.ones((box.bottom - box.top) * (box.right - box.left), bool)
        from marigraph.wetlands.shapes import paint

        return paint(self.area, 1, box).ravel().astype(bool)

    def reaching(self, box: Box) -> list[Scene]:
        return [scene for scene, its in zip(self.scenes, self.boxes, strict=True) if not box.within(its).empty]

    def median(self, period: Period, box: Box, look: Callable[[Scene, Pixels], None] | None = None) -> Pixels:
        """As (band, pixel), NaN where no scene is usable. `look` is shown each scene, so that none is read twice."""
        from marigraph.wetlands import loops

        scenes, grid, inside = list(filter(period.holds, self.reaching(box))), self.grid.cut(box), self.inside(box)
        if not scenes or not inside.any():
            return np.full((len(BANDS), len(inside)), np.nan, np.float32)
        stack = np.empty((len(scenes), len(BANDS), len(inside)), np.float32)
        for scene, reflectance in zip(scenes, stack, strict=True):
            scene.read_into(reflectance, grid)
            if look:
                look(scene, reflectance)
        median = np.empty(stack.shape[1:], np.float32)
        loops.medians(stack.reshape(len(scenes), -1), median.reshape(-1))
        median[:, ~inside] = np.nan
        return median

    def at(self, period: Period, places: NDArray[Any], run: Run) -> Pixels:
        """The median at some rows and columns. Only the tiles that hold them are read."""
        tiles = np.ravel_multi_index(tuple(places // TILE), self.grid.shape)
        order = np.argsort(tiles, kind="stable")
        groups = np.split(places[:, order], np.flatnonzero(np.diff(tiles[order])) + 1, axis=1)
        return np.concatenate(list(run(partial(self._at, period), groups)), axis=1)[:, np.argsort(order)]

    def _at(self, period: Period, places: NDArray[Any]) -> Pixels:
        low, high = places.min(axis=1), places.max(axis=1) + 1
        median = self.median(period, Box(*low.tolist(), *high.tolist())).reshape(-1, *(high - low))
        return median[:, places[0] - low[0], places[1] - low[1]]
