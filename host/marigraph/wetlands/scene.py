"""One image of one day, read as reflectance with its clouds taken out."""

from dataclasses import dataclass
from datetime import date
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from marigraph.wetlands.bands import SATURATED, Pixels
from marigraph.wetlands.grid import TILE, RasterGrid

# The bits that make a pixel unusable, by the name of the quality band.
UNUSABLE_BITS = {
    "qa_pixel": 0b11111,  # Collection 2: fill, cloud's edge, cirrus, cloud, shadow
    "pixel_qa": 0b101001,  # Collection 1: fill, shadow, cloud
    "bqa": 0b100010001,  # Collection 1, Level 1: fill, cloud, likely shadow
}
MASK_KINDS = (*UNUSABLE_BITS, "fmask")  # Fmask has codes, not bits
FMASK_CODES = (0, 1, 2, 3, 4, 255)
FMASK_SHADOW = 2
FILL_BIT = 1
FMASK_CLEAR = (0, 1, 3)  # land, water, snow


class SceneBand(NamedTuple):
    """Where a band is stored. Its reflectance is value × scale + offset."""

    path: Path
    number: int  # in the file, from 1
    scale: float
    offset: float
    fill: float | None


class QualityMask(NamedTuple):
    """The band that marks clouds, shadows and fill."""

    path: Path
    number: int
    kind: str  # one of MASK_KINDS

    def unusable(self, grid: RasterGrid) -> Any:
        """Return whether each pixel of `grid` is masked, row by row."""
        outside = FMASK_SHADOW if self.kind == "fmask" else FILL_BIT
        codes = grid.read(self.path, [self.number], outside).ravel()
        if self.kind == "fmask":
            return ~np.isin(codes, FMASK_CLEAR)
        return (np.nan_to_num(codes, nan=FILL_BIT).astype(np.uint16) & UNUSABLE_BITS[self.kind]).astype(bool)


@dataclass(frozen=True)
class Scene:
    """One image of one day."""

    name: str
    day: date
    sensor: str | None  # "tm", "oli" or "msi"
    product: str  # a description
    grid: RasterGrid
    bands: tuple[SceneBand, ...]  # blue, green, red, nir, swir1, swir2
    mask: QualityMask | None

    def read(self, grid: RasterGrid | None = None) -> Pixels:
        """Return reflectance as (band, row, column), on the scene's own grid or another. Unusable pixels are NaN."""
        grid = grid or self.grid
        reflectance = np.empty((len(self.bands), grid.height * grid.width), np.float32)
        self.read_into(reflectance, grid)
        return reflectance.reshape(-1, *grid.shape)

    def usable(self) -> int:
        """Count the pixels that are neither fill nor cloud."""
        windows = self.grid.windows(TILE, 16 * TILE)
        return sum(int(np.isfinite(self.read(self.grid.cut(box))[0]).sum()) for box in windows)

    def read_into(self, reflectance: Pixels, grid: RasterGrid) -> None:
        """Fill an array of (band, pixel) with the reflectance on `grid`."""
        unusable = self.mask.unusable(grid) if self.mask else np.zeros(reflectance.shape[1], bool)
        if not unusable.all():
            all_zero = np.ones_like(unusable)  # Many files have a border of zeros that is not tagged as no data.
            for band, counts, values in zip(self.bands, self._counts(grid), reflectance, strict=True):
                np.multiply(counts, np.float32(band.scale), out=values, casting="unsafe")
                values += np.float32(band.offset)
                all_zero &= counts == 0
                unusable |= ~(np.abs(values) < SATURATED)
                if band.fill is not None:
                    unusable |= counts == band.fill
            unusable |= all_zero
        np.copyto(reflectance, np.nan, where=unusable)

    def _counts(self, grid: RasterGrid) -> Any:
        for path, bands in groupby(self.bands, lambda band: band.path):
            for counts in grid.read(path, [band.number for band in bands], 0):
                yield counts.ravel()
