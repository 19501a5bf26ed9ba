"""Polygons and points from a GeoPackage, Shapefile, GeoJSON or KML file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio import Affine, features, warp

from marigraph.wetlands.grid import PixelBox, RasterGrid
from marigraph_core.errors import InputError

SUFFIXES = (".gpkg", ".shp", ".geojson", ".json", ".kml", ".fgb")


@dataclass(frozen=True)
class Shapes:
    """The geometries of a file, with their attributes."""

    path: Path
    crs: Any
    parts: NDArray[Any]  # single polygons and points
    fields: dict[str, NDArray[Any]]  # one value to a part

    def on(self, grid: RasterGrid) -> NDArray[Any]:
        """Return the parts, with the grid's columns and rows as x and y."""

        def to_pixels(points: NDArray[Any]) -> NDArray[Any]:
            rows, columns = grid.places(self.crs, points[:, 0], points[:, 1])
            return np.column_stack([columns, rows])

        try:
            placed = shapely.transform(self.parts, to_pixels)
        except Exception as error:  # rasterio gives PROJ's errors no public class
            raise InputError(f"{self.path} lies far from the scenes, or its CRS is wrong: check both.") from error
        return np.asarray(placed)


def read_shapes(path: Path, near: RasterGrid | None = None) -> Shapes:
    """Read a file of polygons or points. With `near`, only the shapes over that grid are read."""
    import pyogrio

    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"Cannot read shapes from {path}: save them as a GeoPackage, Shapefile or GeoJSON.")
    try:
        layers = [name for name, geometry in pyogrio.list_layers(path) if geometry]
        if len(layers) > 1:
            raise InputError(f"{path} has {len(layers)} layers: save the one you mean in a file of its own.")
        layer = layers[0] if layers else None
        crs = pyogrio.read_info(path, layer)["crs"]
        if not crs:
            raise InputError(f"{path} does not state its CRS: set it in your GIS, and keep a Shapefile's .prj with it.")
        box = warp.transform_bounds(near.crs, crs, *near.bounds) if near else None
        if box and box[0] >= box[2]:  # The box crosses the 180th meridian.
            box = None
        metadata, _, shapes, values = pyogrio.raw.read(path, layer, force_2d=True, bbox=box)
        parts, shape_of_part = shapely.get_parts(shapely.from_wkb(shapes, on_invalid="fix"), return_index=True)
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError, shapely.errors.ShapelyError) as error:
        raise InputError(f"{path} is damaged, or lacks a file that goes with it: export it again.") from error
    if (shapely.get_dimensions(parts) == 1).any():
        raise InputError(f"{path} holds lines: give polygons or points.")
    kept = ~shapely.is_empty(parts)
    fields = {name: column[shape_of_part[kept]] for name, column in zip(metadata["fields"], values, strict=True)}
    return Shapes(path, crs, parts[kept], fields)


def parts_near(parts: NDArray[Any], box: PixelBox) -> NDArray[np.intp]:
    """Return the positions of the parts, in pixel coordinates, whose bounds overlap a box."""
    left, top, right, bottom = shapely.bounds(parts).T
    return np.flatnonzero((left < box.right) & (right > box.left) & (top < box.bottom) & (bottom > box.top))


def rasterise(parts: NDArray[Any], values: Any, box: PixelBox, blank: int = 0) -> NDArray[np.uint8]:
    """Return an image of the box, in which each pixel has the value of the part that holds its centre."""
    image = np.full((box.height, box.width), blank, np.uint8)
    near = parts_near(parts, box)
    if len(near):
        pairs = zip(parts[near], np.broadcast_to(values, len(parts))[near].tolist(), strict=True)
        features.rasterize(pairs, out=image, transform=Affine.translation(box.left, box.top))
    return image
