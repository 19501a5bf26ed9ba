"""The one grid that every scene and map is read on, and the true area of its pixels."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self
from warnings import catch_warnings

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio import Affine, warp
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.vrt import WarpedVRT
from rasterio.windows import Window

from marigraph_core.errors import InputError

TILE = 256  # pixels: the side of a tile in USGS's files and in ours
MOST_PIXELS = 5 * 10**9  # about eighty scenes side by side
RASTER_SUFFIXES = (".tif", ".tiff", ".gtif", ".gtiff")


class Box(NamedTuple):
    """Rows and columns of a grid."""

    top: int
    left: int
    bottom: int
    right: int

    @property
    def empty(self) -> bool:
        return self.bottom <= self.top or self.right <= self.left

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def within(self, other: "Box") -> "Box":
        return Box(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))


@dataclass(frozen=True)
class Grid:
    crs: Any
    transform: Any  # from (column, row) to the CRS
    height: int
    width: int

    @classmethod
    def of(cls, path: Path) -> Self:
        with catch_warnings(action="ignore", category=NotGeoreferencedWarning), opened(path) as file:
            if not file.crs or not (file.crs.is_projected or file.crs.is_geographic) or file.transform.is_identity:
                raise InputError(f"{path} does not say where on Earth it lies: export it as a GeoTIFF with its CRS.")
            return cls(file.crs, file.transform, file.height, file.width)

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def whole(self) -> Box:
        return Box(0, 0, self.height, self.width)

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        x, y = self.coordinates(np.array([0, 0, self.height, self.height]), np.array([0, self.width] * 2))
        return x.min(), y.min(), x.max(), y.max()

    @property
    def pixel_metres(self) -> float:
        row, column = self.height // 2, self.width // 2
        return 100 * math.sqrt(self.cut(Box(row, column, row + 1, column + 1)).hectares()[0, 0])

    def coordinates(self, rows: Any, columns: Any) -> tuple[Any, Any]:
        a, b, c, d, e, f = self.transform[:6]
        return a * columns + b * rows + c, d * columns + e * rows + f

    def places(self, crs: Any, x: Any, y: Any) -> tuple[Any, Any]:
        """The fractional rows and columns of points given in `crs`."""
        x, y = map(np.asarray, (x, y) if crs == self.crs else warp.transform(crs, self.crs, x, y))
        if self.crs.is_geographic:  # Fiji and Tuvalu straddle the 180th meridian
            middle = self.coordinates(self.height / 2, self.width / 2)[0]
            x = x + 360 * np.round((middle - x) / 360)
        a, b, c, d, e, f = (~self.transform)[:6]
        return d * x + e * y + f, a * x + b * y + c

    def cut(self, box: Box, step: int = 1) -> "Grid":
        """A part of the grid, with pixels `step` times as wide."""
        a, b, _, d, e, _ = self.transform[:6]
        x, y = self.coordinates(box.top, box.left)
        size = (math.ceil(span / step) for span in (box.bottom - box.top, box.right - box.left))
        return Grid(self.crs, Affine(a * step, b * step, x, d * step, e * step, y), *size)

    def box_of(self, other: "Grid") -> Box:
        """The pixels that `other` covers. They may reach beyond this grid."""
        rows, columns = np.meshgrid(np.linspace(0, other.height, 9), np.linspace(0, other.width, 9))
        return around(*self.places(other.crs, *other.coordinates(rows.ravel(), columns.ravel())))

    def windows(self, height: int, width: int) -> list[Box]:
        tops, lefts = range(0, self.height, height), range(0, self.width, width)
        return [Box(top, left, top + height, left + width).within(self.whole) for top in tops for left in lefts]

    def hectares(self) -> NDArray[np.float64]:
        """Each pixel's area on the WGS 84 ellipsoid: measured at a lattice of pixels, and interpolated between."""
        knots = [np.linspace(0, size - 1, min(size, 17)) for size in self.shape]
        rows, columns = (each.ravel() for each in np.meshgrid(*knots, indexing="ij"))
        corners = self.coordinates(np.add.outer([0, 0, 1, 1], rows), np.add.outer([0, 1, 1, 0], columns))
        longitudes, latitudes = np.radians(warp.transform(self.crs, "EPSG:4326", *map(np.ravel, corners)))
        x, y = np.unwrap(longitudes.reshape(4, -1), axis=0), _zone(latitudes).reshape(4, -1)
        areas = np.abs((x[2] - x[0]) * (y[3] - y[1]) - (x[3] - x[1]) * (y[2] - y[0])) / 2e4
        down, across = (
            np.array([np.interp(np.arange(size), at, one) for one in np.eye(len(at))])
            for size, at in zip(self.shape, knots, strict=True)
        )
        return np.asarray(down.T @ areas.reshape(len(down), -1) @ across)

    def read(self, path: Path, bands: Sequence[int], outside: float) -> NDArray[Any]:
        """A file's bands on this grid, by nearest neighbour, which keeps flags and classes whole."""
        with opened(path) as file:
            source = Grid(file.crs, file.transform, file.height, file.width)
            rows, columns = source.places(
                file.crs, *self.coordinates(np.array([0, 0, self.height]), np.array([0, self.width, 0]))
            )
            top, left = round(rows[0]), round(columns[0])
            offsets = [rows - top - [0, 0, self.height], columns - left - [0, self.width, 0]]
            if file.crs != self.crs or np.abs(offsets).max() > 0.01:
                shape = {"crs": self.crs, "transform": self.transform, "height": self.height, "width": self.width}
                # With a no-data value, GDAL may alter the real values that equal it.
                blank = {"src_nodata": None, "nodata": None, "init_dest_nodata": False, "init_dest": outside}
                with WarpedVRT(file, tolerance=1e-4, **shape, **blank) as warped:
                    return np.asarray(warped.read(list(bands)))
            values = np.full((len(bands), *self.shape), outside, file.dtypes[0])
            part = Box(top, left, top + self.height, left + self.width).within(source.whole)
            if not part.empty:
                into = values[:, part.top - top : part.bottom - top, part.left - left : part.right - left]
                file.read(list(bands), window=Window.from_slices(*part.slices), out=into)
            return values

    def read_classes(self, path: Path) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """A map on this grid, and where it reaches. Any code may be a class, so none can stand for outside."""
        values = self.read(path, [1], 0)[0]
        return values, values == self.read(path, [1], 1)[0]


def around(rows: Any, columns: Any) -> Box:
    """The least box that holds these fractional places."""
    low, high = np.floor([rows.min() + 1e-3, columns.min() + 1e-3]), np.ceil([rows.max() - 1e-3, columns.max() - 1e-3])
    return Box(*map(int, np.clip([*low, *high], -(2**31), 2**31)))


def covering(grids: Sequence[Grid]) -> Grid:
    """The finest of the grids, widened to hold them all. Among those nearly as fine, the first."""
    sizes = [grid.pixel_metres for grid in grids]
    finest = next(grid for grid, size in zip(grids, sizes, strict=True) if size < 1.02 * min(sizes))
    boxes = np.array([finest.box_of(grid) for grid in grids])
    return finest.cut(Box(*boxes[:, :2].min(axis=0).tolist(), *boxes[:, 2:].max(axis=0).tolist()))


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """Only as a GeoTIFF: other formats that GDAL knows may point at other files, or at the network."""
    try:
        with rasterio.Env(GDAL_CACHEMAX=2**26), rasterio.open(path, driver="GTiff") as file:
            yield file
    except RasterioError as error:
        raise InputError(f"{path} is not a GeoTIFF, or is damaged or cut short: download it again.") from error


def glimpse(path: Path, band: int) -> NDArray[Any]:
    """An even sample of a band's values, without those that mean no data."""
    with opened(path) as file:
        values = file.read(band, out_shape=(min(file.height, 512), min(file.width, 512)), masked=True).compressed()
    return np.asarray(values[np.isfinite(values)])


def _zone(latitudes: Any) -> Any:
    """Square metres between the equator and each latitude, to a radian of longitude."""
    radius, eccentricity = 6_378_137, 0.0818191908426
    sine = eccentricity * np.sin(latitudes)
    return radius**2 * (1 - eccentricity**2) / (2 * eccentricity) * (sine / (1 - sine**2) + np.arctanh(sine))
