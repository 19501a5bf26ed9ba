"""Polygons and points from a GeoPackage, Shapefile, GeoJSON or KML file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio import Affine, features, warp

from marigraph.wetlands.grid import Box, Grid
from marigraph_core.errors import InputError

SUFFIXES = (".gpkg", ".shp", ".geojson", ".json", ".kml", ".fgb")


@dataclass(frozen=True)
class Shapes:
    path: Path
    crs: Any
    parts: NDArray[Any]  # single polygons and points
    fields: dict[str, NDArray[Any]]  # one value to a part

    def on(self, grid: Grid) -> NDArray[Any]:
        """The parts with x and y as the grid's columns and rows."""
        try:
            placed = shapely.transform(self.parts, lambda xy: np.column_stack(grid.places(self.crs, *xy.T)[::-1]))
        except Exception as error:  # rasterio gives PROJ's errors no public class
            raise InputError(f"{self.path} lies far from the scenes, or its CRS is wrong: check both.") from error
        return np.asarray(placed)


def read_shapes(path: Path, near: Grid | None = None) -> Shapes:
    """`near` spares reading the rest of a map of the whole world."""
    import pyogrio

    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"Cannot read shapes from {path}: save them as a GeoPackage, Shapefile or GeoJSON.")
    try:
        if len(layers := [name for name, kind in pyogrio.list_layers(path) if kind]) > 1:
            raise InputError(f"{path} has {len(layers)} layers: save the one you mean in a file of its own.")
        layer = layers[0] if layers else None
        if not (crs := pyogrio.read_info(path, layer)["crs"]):
            raise InputError(f"{path} does not state its CRS: set it in your GIS, and keep a Shapefile's .prj with it.")
        box = warp.transform_bounds(near.crs, crs, *near.bounds) if near else None
        about, _, shapes, values = pyogrio.raw.read(
            path, layer, force_2d=True, bbox=box if box and box[0] < box[2] else None
        )
        parts, owners = shapely.get_parts(shapely.from_wkb(shapes, on_invalid="fix"), return_index=True)
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError, shapely.errors.ShapelyError) as error:
        raise InputError(f"{path} is damaged, or lacks a file that goes with it: export it again.") from error
    if (shapely.get_dimensions(parts) == 1).any():
        raise InputError(f"{path} holds lines: give polygons or points.")
    kept = ~shapely.is_empty(parts)
    fields = {name: column[owners[kept]] for name, column in zip(about["fields"], values, strict=True)}
    return Shapes(path, crs, parts[kept], fields)


def reaching(parts: NDArray[Any], box: Box) -> NDArray[np.intp]:
    """Which of the placed parts may touch a box."""
    left, top, right, bottom = shapely.bounds(parts).T
    return np.flatnonzero((left < box.right) & (right > box.left) & (top < box.bottom) & (bottom > box.top))


def paint(parts: NDArray[Any], values: Any, box: Box, blank: int = 0) -> NDArray[np.uint8]:
    """Each pixel of the box takes the value of the placed part that holds its centre."""
    image = np.full((box.bottom - box.top, box.right - box.left), blank, np.uint8)
    if len(near := reaching(parts, box)):
        pairs = zip(parts[near], np.broadcast_to(values, len(parts))[near].tolist(), strict=True)
        features.rasterize(pairs, out=image, transform=Affine.translation(box.left, box.top))
    return image
