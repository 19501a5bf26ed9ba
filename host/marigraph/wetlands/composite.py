"""Periods, and the median composite of each period's scenes, one window at a time."""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from marigraph.wetlands.bands import BANDS, Pixels
from marigraph.wetlands.grid import MAX_PIXELS, TILE, PixelBox, bounding_box, covering_grid, open_geotiff
from marigraph.wetlands.landsat import TOP_OF_ATMOSPHERE
from marigraph.wetlands.scene import Scene
from marigraph.wetlands.workers import Mapper
from marigraph_core.errors import InputError

MEMORY_BYTES = 5 * 10**8  # for the windows of all cores together
# The bytes that one pixel of a window needs:
BYTES_PER_STACKED_SCENE = 4 * len(BANDS)
BYTES_PER_SCENE_NDVI = 12
BYTES_PER_PERIOD = 2
BYTES_OF_WORKSPACE = 90
MAX_WINDOW_PIXELS = 2**20
MAX_PERIODS = 60
_PERIOD = re.compile(r"(\d{4})(?:-(\d{4}))?|(\d{4}-\d\d-\d\d)(?:/|\.\.)(\d{4}-\d\d-\d\d)")


@dataclass(frozen=True)
class CompositePeriod:
    """The days whose scenes make one composite. Both ends are included."""

    name: str
    first: date
    last: date

    @classmethod
    def parse(cls, text: str | int) -> Self:
        """Read 2009, 2008-2010 or 2021-11-01..2022-04-30."""
        name = str(text).strip()
        if match := _PERIOD.fullmatch(name):
            first_year, last_year, first, last = match.groups()
            if first_year:
                first = f"{first_year}-01-01"
                last = f"{last_year or first_year}-12-31"
            with suppress(ValueError):
                return cls(name.replace("/", ".."), date.fromisoformat(first), date.fromisoformat(last))
        raise InputError(f"{text!r} is not a period: write 2009, 2008-2010 or 2021-11-01..2022-04-30.")

    def holds(self, scene: Scene) -> bool:
        """Whether the scene was taken in this period."""
        return self.first <= scene.day <= self.last


class Mosaic:
    """Scenes on one grid, grouped in periods.

    Args:
        scenes: As `find_scenes` gives them.
        periods: Such as 2009, "2008-2010" or "2021-11-01..2022-04-30". The default is each calendar year.
        area: A file of polygons. The maps keep within them.

    Raises:
        InputError: If a period has no scene, the scenes cannot be compared, or they cover too many pixels.
    """

    def __init__(
        self, scenes: Sequence[Scene], periods: Sequence[str | int] = (), area: str | PathLike[str] | None = None
    ) -> None:
        self.scenes = sorted(scenes, key=lambda scene: scene.day)
        if not self.scenes:
            raise InputError("There are no scenes: give some.")
        level_1 = [scene.name for scene in scenes if scene.product == TOP_OF_ATMOSPHERE]
        if 0 < len(level_1) < len(scenes):
            raise InputError(f"{level_1[0]} is a Level-1 scene, and the others are not: get its Level 2.")
        distinct = {CompositePeriod.parse(each) for each in periods or [scene.day.year for scene in scenes]}
        self.periods = sorted(distinct, key=lambda period: (period.first, period.last))
        if len(distinct) > MAX_PERIODS:
            raise InputError(f"There are over {MAX_PERIODS} periods: give fewer.")
        for period in self.periods:
            if not self.scenes_in(period):
                days = f"{self.scenes[0].day} to {self.scenes[-1].day}"
                raise InputError(f"No scene falls in {period.name}: choose a period within {days}.")

        used = [scene for scene in self.scenes if any(period.holds(scene) for period in self.periods)]
        self.grid = covering_grid([scene.grid for scene in used])
        self.area_path = Path(area) if area else None
        self.area = self._crop(self.area_path) if self.area_path else None
        if self.grid.height * self.grid.width > MAX_PIXELS:
            size = f"{self.grid.width:,} × {self.grid.height:,}"
            raise InputError(f"The scenes span {size} pixels: give those of one coast, or an `area`.")
        self._scene_boxes = [self.grid.box_of(scene.grid) for scene in self.scenes]

    def _crop(self, path: Path) -> NDArray[Any]:
        """Cut the grid to the polygons of a file, and return those polygons on the new grid."""
        import shapely

        from marigraph.wetlands.shapes import parts_near, read_shapes

        shapes = read_shapes(path)
        parts = shapes.on(self.grid)
        near = parts_near(parts, self.grid.whole)
        if not len(near) or not shapely.area(parts[near]).all():
            raise InputError(f"{path} has no polygon on the scenes: check its place and its CRS.")
        columns, rows = shapely.get_coordinates(parts[near]).T
        self.grid = self.grid.cut(bounding_box(rows, columns).intersection(self.grid.whole))
        return shapes.on(self.grid)[near]

    def scenes_in(self, period: CompositePeriod) -> list[Scene]:
        """Return the scenes of one period."""
        return [scene for scene in self.scenes if period.holds(scene)]

    def scenes_over(self, box: PixelBox) -> list[Scene]:
        """Return the scenes that overlap a box."""
        pairs = zip(self.scenes, self._scene_boxes, strict=True)
        return [scene for scene, scene_box in pairs if not box.intersection(scene_box).empty]

    def windows(self, cores: int) -> list[PixelBox]:
        """Divide the grid into windows of whole tiles, as large as the memory allows."""
        pixel_bytes = (
            BYTES_PER_STACKED_SCENE * max(len(self.scenes_in(period)) for period in self.periods)
            + BYTES_PER_SCENE_NDVI * len(self.scenes)
            + BYTES_PER_PERIOD * len(self.periods)
            + BYTES_OF_WORKSPACE
        )
        pixels = min(MAX_WINDOW_PIXELS, MEMORY_BYTES // (pixel_bytes * cores))
        tiles = max(1, pixels // TILE**2)
        with open_geotiff(self.scenes[0].bands[0].path) as file:
            is_tiled = file.block_shapes[0][1] < file.width
        tiles_down = math.isqrt(tiles) if is_tiled else 1  # A file stored in strips is read fastest in wide windows.
        return self.grid.windows(tiles_down * TILE, tiles // tiles_down * TILE)

    def in_area(self, box: PixelBox) -> NDArray[np.bool_]:
        """Return whether each pixel of a box lies within the area, row by row."""
        if self.area is None:
            return np.ones(box.height * box.width, bool)
        from marigraph.wetlands.shapes import rasterise

        return rasterise(self.area, 1, box).ravel().astype(bool)

    def median(
        self, period: CompositePeriod, box: PixelBox, on_read: Callable[[Scene, Pixels], None] | None = None
    ) -> Pixels:
        """Return the median reflectance as (band, pixel), with NaN where no scene is usable.

        `on_read` is given each scene's reflectance, so that the caller need not read it again.
        """
        from marigraph.wetlands.median import nan_median

        scenes = [scene for scene in self.scenes_over(box) if period.holds(scene)]
        inside = self.in_area(box)
        if not scenes or not inside.any():
            return np.full((len(BANDS), len(inside)), np.nan, np.float32)
        stack = np.empty((len(scenes), len(BANDS), len(inside)), np.float32)
        for scene, reflectance in zip(scenes, stack, strict=True):
            scene.read_into(reflectance, self.grid.cut(box))
            if on_read:
                on_read(scene, reflectance)
        median = np.empty(stack.shape[1:], np.float32)
        nan_median(stack.reshape(len(scenes), -1), median.reshape(-1))
        median[:, ~inside] = np.nan
        return median

    def median_at(self, period: CompositePeriod, places: NDArray[Any], mapper: Mapper = map) -> Pixels:
        """Return the median at some rows and columns. Only the tiles that hold them are read."""
        if not places.size:
            return np.empty((len(BANDS), 0), np.float32)
        tiles = np.ravel_multi_index(tuple(places // TILE), self.grid.shape)
        order = np.argsort(tiles, kind="stable")
        groups = np.split(places[:, order], np.flatnonzero(np.diff(tiles[order])) + 1, axis=1)
        medians = list(mapper(partial(self._median_in_tile, period), groups))
        return np.concatenate(medians, axis=1)[:, np.argsort(order)]

    def _median_in_tile(self, period: CompositePeriod, places: NDArray[Any]) -> Pixels:
        rows, columns = places
        box = PixelBox(int(rows.min()), int(columns.min()), int(rows.max()) + 1, int(columns.max()) + 1)
        median = self.median(period, box).reshape(-1, box.height, box.width)
        return median[:, rows - box.top, columns - box.left]
