"""One image of one day, read as reflectance with its clouds taken out."""

from dataclasses import dataclass
from datetime import date
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from marigraph.wetlands.bands import SATURATED, Pixels
from marigraph.wetlands.grid import TILE, Grid

# The bits that spoil a pixel, by the name of the quality band.
SPOILT = {
    "qa_pixel": 0b11111,  # Collection 2: fill, cloud's edge, cirrus, cloud, shadow
    "pixel_qa": 0b101001,  # Collection 1: fill, shadow, cloud
    "bqa": 0b100010001,  # Collection 1, Level 1: fill, cloud, likely shadow
}
MASKS = (*SPOILT, "fmask")  # Fmask has codes, not bits
FMASK_CLEAR = (0, 1, 3)  # land, water, snow


class Band(NamedTuple):
    path: Path
    number: int  # in the file, from 1
    scale: float
    offset: float
    fill: float | None


class Mask(NamedTuple):
    path: Path
    number: int
    kind: str  # one of MASKS

    def spoilt(self, grid: Grid) -> Any:
        codes = grid.read(self.path, [self.number], 2 if self.kind == "fmask" else 1).ravel()
        if self.kind == "fmask":
            return ~np.isin(codes, FMASK_CLEAR)
        return (np.nan_to_num(codes, nan=1).astype(np.uint16) & SPOILT[self.kind]).astype(bool)


@dataclass(frozen=True)
class Scene:
    name: str
    day: date
    sensor: str | None  # "tm", "oli" or "msi"
    product: str  # in words
    grid: Grid
    bands: tuple[Band, ...]  # blue, green, red, nir, swir1, swir2
    mask: Mask | None

    def read(self, grid: Grid | None = None) -> Pixels:
        """Reflectance, as (band, row, column), on the scene's own grid or another. NaN where it is not usable."""
        grid = grid or self.grid
        reflectance = np.empty((len(self.bands), grid.height * grid.width), np.float32)
        self.read_into(reflectance, grid)
        return reflectance.reshape(-1, *grid.shape)

    def usable(self) -> int:
        """How many pixels are neither fill nor cloud."""
        windows = self.grid.windows(TILE, 16 * TILE)
        return sum(int(np.isfinite(self.read(self.grid.cut(box))[0]).sum()) for box in windows)

    def read_into(self, reflectance: Pixels, grid: Grid) -> None:
        spoilt = self.mask.spoilt(grid) if self.mask else np.zeros(reflectance.shape[1], bool)
        if not spoilt.all():
            blank = np.ones_like(spoilt)  # a border of zeros is often left untagged
            for band, counts, values in zip(self.bands, self._counts(grid), reflectance, strict=True):
                np.multiply(counts, np.float32(band.scale), out=values, casting="unsafe")
                values += np.float32(band.offset)
                blank &= counts == 0
                spoilt |= ~(np.abs(values) < SATURATED)
                if band.fill is not None:
                    spoilt |= counts == band.fill
            spoilt |= blank
        np.copyto(reflectance, np.nan, where=spoilt)

    def _counts(self, grid: Grid) -> Any:
        for path, bands in groupby(self.bands, lambda band: band.path):
            for counts in grid.read(path, [band.number for band in bands], 0):
                yield counts.ravel()
