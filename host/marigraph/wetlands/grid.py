"""The grid on which every scene and map is read, and the true area of its pixels."""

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

TILE = 256  # the side of a tile, in pixels, in USGS's files and in ours
MAX_PIXELS = 5 * 10**9  # about eighty scenes side by side
RASTER_SUFFIXES = (".tif", ".tiff", ".gtif", ".gtiff")
GDAL_CACHE_BYTES = 2**26
ALIGNED_WITHIN_PIXELS = 0.01
ROUNDING_PIXELS = 1e-3
SAME_RESOLUTION_RATIO = 1.02
POINTS_PER_EDGE = 9  # An edge can curve in another CRS, so its corners are not enough.
AREA_KNOTS = 17
SAMPLE_SIDE = 512
SQUARE_METRES_PER_HECTARE = 1e4
WGS84_RADIUS_M = 6_378_137
WGS84_ECCENTRICITY = 0.0818191908426


class PixelBox(NamedTuple):
    """A rectangle of a grid's rows and columns. `bottom` and `right` are outside it."""

    top: int
    left: int
    bottom: int
    right: int

    @property
    def height(self) -> int:
        """The number of rows."""
        return self.bottom - self.top

    @property
    def width(self) -> int:
        """The number of columns."""
        return self.right - self.left

    @property
    def empty(self) -> bool:
        """Whether the box has no pixel."""
        return self.height <= 0 or self.width <= 0

    @property
    def slices(self) -> tuple[slice, slice]:
        """The rows and columns, for indexing an array."""
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def intersection(self, other: "PixelBox") -> "PixelBox":
        """Return the part that both boxes cover, which may be empty."""
        return PixelBox(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))


@dataclass(frozen=True)
class RasterGrid:
    """Pixels with a place on Earth."""

    crs: Any
    transform: Any  # from (column, row) to the CRS
    height: int
    width: int

    @classmethod
    def of(cls, path: Path) -> Self:
        """Return the grid of a GeoTIFF, or raise InputError if it has no place on Earth."""
        with catch_warnings(action="ignore", category=NotGeoreferencedWarning), open_geotiff(path) as file:
            if not file.crs or not (file.crs.is_projected or file.crs.is_geographic) or file.transform.is_identity:
                raise InputError(f"{path} does not say where on Earth it lies: export it as a GeoTIFF with its CRS.")
            return cls(file.crs, file.transform, file.height, file.width)

    @property
    def shape(self) -> tuple[int, int]:
        """The height and width."""
        return self.height, self.width

    @property
    def whole(self) -> PixelBox:
        """The box of all pixels."""
        return PixelBox(0, 0, self.height, self.width)

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """West, south, east and north, in the CRS."""
        x, y = self.coordinates(np.array([0, 0, self.height, self.height]), np.array([0, self.width] * 2))
        return x.min(), y.min(), x.max(), y.max()

    @property
    def centre(self) -> tuple[float, float]:
        """The latitude and longitude of the middle, in degrees."""
        x, y = self.coordinates(self.height / 2, self.width / 2)
        longitudes, latitudes = warp.transform(self.crs, "EPSG:4326", [x], [y])
        return latitudes[0], longitudes[0]

    @property
    def pixel_metres(self) -> float:
        """The side of a square that has the area of the middle pixel."""
        row = self.height // 2
        column = self.width // 2
        hectares = self.cut(PixelBox(row, column, row + 1, column + 1)).hectares()[0, 0]
        return math.sqrt(SQUARE_METRES_PER_HECTARE) * math.sqrt(hectares)

    def coordinates(self, rows: Any, columns: Any) -> tuple[Any, Any]:
        """Return x and y in the CRS, for fractional rows and columns."""
        a, b, c, d, e, f = self.transform[:6]
        return a * columns + b * rows + c, d * columns + e * rows + f

    def places(self, crs: Any, x: Any, y: Any) -> tuple[Any, Any]:
        """Return the fractional rows and columns of points that are given in `crs`."""
        if crs != self.crs:
            x, y = warp.transform(crs, self.crs, x, y)
        x = np.asarray(x)
        y = np.asarray(y)
        if self.crs.is_geographic:  # Fiji and Tuvalu lie on both sides of the 180th meridian.
            middle = self.coordinates(self.height / 2, self.width / 2)[0]
            x = x + 360 * np.round((middle - x) / 360)
        a, b, c, d, e, f = (~self.transform)[:6]
        return d * x + e * y + f, a * x + b * y + c

    def cut(self, box: PixelBox, step: int = 1) -> "RasterGrid":
        """Return a part of the grid, with pixels `step` times as wide."""
        a, b, _, d, e, _ = self.transform[:6]
        x, y = self.coordinates(box.top, box.left)
        transform = Affine(a * step, b * step, x, d * step, e * step, y)
        return RasterGrid(self.crs, transform, math.ceil(box.height / step), math.ceil(box.width / step))

    def box_of(self, other: "RasterGrid") -> PixelBox:
        """Return the pixels that `other` covers. They may reach beyond this grid."""
        rows, columns = np.meshgrid(*(np.linspace(0, size, POINTS_PER_EDGE) for size in other.shape))
        x, y = other.coordinates(rows.ravel(), columns.ravel())
        return bounding_box(*self.places(other.crs, x, y))

    def windows(self, height: int, width: int) -> list[PixelBox]:
        """Divide the grid into boxes of at most this size."""
        return [
            PixelBox(top, left, top + height, left + width).intersection(self.whole)
            for top in range(0, self.height, height)
            for left in range(0, self.width, width)
        ]

    def hectares(self) -> NDArray[np.float64]:
        """Return each pixel's area on the WGS 84 ellipsoid. It is computed at a lattice of pixels, and interpolated."""
        knots = [np.linspace(0, size - 1, min(size, AREA_KNOTS)) for size in self.shape]
        rows, columns = (each.ravel() for each in np.meshgrid(*knots, indexing="ij"))
        corners = self.coordinates(np.add.outer([0, 0, 1, 1], rows), np.add.outer([0, 1, 1, 0], columns))
        longitudes, latitudes = np.radians(warp.transform(self.crs, "EPSG:4326", *map(np.ravel, corners)))
        # In an equal-area projection, a quadrilateral's area is half the cross product of its diagonals.
        x = np.unwrap(longitudes.reshape(4, -1), axis=0)
        y = _area_from_equator(latitudes).reshape(4, -1)
        cross_product = (x[2] - x[0]) * (y[3] - y[1]) - (x[3] - x[1]) * (y[2] - y[0])
        areas = np.abs(cross_product) / (2 * SQUARE_METRES_PER_HECTARE)
        down = _interpolation_weights(self.height, knots[0])
        across = _interpolation_weights(self.width, knots[1])
        return np.asarray(down.T @ areas.reshape(len(down), -1) @ across)

    def read(self, path: Path, bands: Sequence[int], outside: float) -> NDArray[Any]:
        """Return a file's bands on this grid. Resampling is by nearest neighbour, which keeps flags and classes."""
        with open_geotiff(path) as file:
            source = RasterGrid(file.crs, file.transform, file.height, file.width)
            box = self._aligned_box(source)
            if box is None:
                # With a no-data value, GDAL may alter the real values that equal it.
                blank = {"src_nodata": None, "nodata": None, "init_dest_nodata": False, "init_dest": outside}
                with WarpedVRT(file, tolerance=1e-4, **vars(self), **blank) as warped:
                    return np.asarray(warped.read(list(bands)))
            values = np.full((len(bands), *self.shape), outside, file.dtypes[0])
            part = box.intersection(source.whole)
            if not part.empty:
                rows = slice(part.top - box.top, part.bottom - box.top)
                columns = slice(part.left - box.left, part.right - box.left)
                file.read(list(bands), window=Window.from_slices(*part.slices), out=values[:, rows, columns])
            return values

    def _aligned_box(self, source: "RasterGrid") -> PixelBox | None:
        """Return this grid as a box of `source`, or None if their pixels do not coincide."""
        if source.crs != self.crs:
            return None
        corner_rows = np.array([0, 0, self.height])
        corner_columns = np.array([0, self.width, 0])
        rows, columns = source.places(self.crs, *self.coordinates(corner_rows, corner_columns))
        top = round(rows[0])
        left = round(columns[0])
        if np.abs([rows - top - corner_rows, columns - left - corner_columns]).max() > ALIGNED_WITHIN_PIXELS:
            return None
        return PixelBox(top, left, top + self.height, left + self.width)

    def read_classes(self, path: Path) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """Return a map of classes on this grid, and whether it covers each pixel."""
        # Any code can be a class. So the map is read twice, with two different codes for the outside.
        values = self.read(path, [1], 0)[0]
        return values, values == self.read(path, [1], 1)[0]


def bounding_box(rows: Any, columns: Any) -> PixelBox:
    """Return the smallest box that holds these fractional rows and columns."""
    low = np.floor([rows.min() + ROUNDING_PIXELS, columns.min() + ROUNDING_PIXELS])
    high = np.ceil([rows.max() - ROUNDING_PIXELS, columns.max() - ROUNDING_PIXELS])
    return PixelBox(*map(int, np.clip([*low, *high], -(2**31), 2**31)))


def covering_grid(grids: Sequence[RasterGrid]) -> RasterGrid:
    """Return the first grid of the finest resolution, widened to cover all the grids."""
    sizes = [grid.pixel_metres for grid in grids]
    finest = next(grid for grid, size in zip(grids, sizes, strict=True) if size < SAME_RESOLUTION_RATIO * min(sizes))
    tops, lefts, bottoms, rights = zip(*(finest.box_of(grid) for grid in grids), strict=True)
    return finest.cut(PixelBox(min(tops), min(lefts), max(bottoms), max(rights)))


@contextmanager
def open_geotiff(path: Path) -> Iterator[Any]:
    """Open a GeoTIFF. GDAL's other formats are refused, because they may point at other files or at the network."""
    try:
        with rasterio.Env(GDAL_CACHEMAX=GDAL_CACHE_BYTES), rasterio.open(path, driver="GTiff") as file:
            yield file
    except RasterioError as error:
        raise InputError(f"{path} is not a GeoTIFF, or is damaged or cut short: download it again.") from error


def sample_band(path: Path, band: int) -> NDArray[Any]:
    """Return an even sample of a band's values, without those that mean no data."""
    with open_geotiff(path) as file:
        shape = (min(file.height, SAMPLE_SIDE), min(file.width, SAMPLE_SIDE))
        values = file.read(band, out_shape=shape, masked=True).compressed()
    return np.asarray(values[np.isfinite(values)])


def _interpolation_weights(size: int, knots: NDArray[Any]) -> NDArray[Any]:
    """The weight of each knot at each pixel, for linear interpolation."""
    return np.array([np.interp(np.arange(size), knots, unit_vector) for unit_vector in np.eye(len(knots))])


def _area_from_equator(latitudes: Any) -> Any:
    """The square metres between the equator and each latitude, for one radian of longitude."""
    sine = WGS84_ECCENTRICITY * np.sin(latitudes)
    factor = WGS84_RADIUS_M**2 * (1 - WGS84_ECCENTRICITY**2) / (2 * WGS84_ECCENTRICITY)
    return factor * (sine / (1 - sine**2) + np.arctanh(sine))
