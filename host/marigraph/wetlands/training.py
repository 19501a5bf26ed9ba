"""Labelled pixels to learn from. They come from polygons, points, a map of classes or a table."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from marigraph.wetlands.bands import BandOptions, Pixels
from marigraph.wetlands.grid import RASTER_SUFFIXES, RasterGrid, open_geotiff
from marigraph.wetlands.labels import class_column, encode_labels, find_column, normalise_label
from marigraph.wetlands.shapes import SUFFIXES, Shapes, parts_near, read_shapes
from marigraph_core.errors import InputError

SAMPLES = 5000
MIN_CLASS_SAMPLES = 10  # This many are drawn from a map, however rare the class is.
MAX_CANDIDATES = 10**6  # pixels that the sample is drawn from
MIN_POLYGON_CANDIDATES = 16
EARTH_RADIUS_M = 6_371_000
Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Training:
    """Labelled pixels. They have either their own reflectance, or places on a grid where it can be read."""

    path: Path
    classes: list[str]
    labels: Integers  # positions in `classes`
    reflectance: Pixels | None = None
    places: NDArray[Any] | None = None  # (2, pixel): the grid's rows and columns, or else metres east and north
    metres_per_unit: float = 1.0  # of `places`
    polygons: Integers | None = None  # Blocked validation keeps the pixels of one polygon together.
    blocks_given: bool = False
    notes: tuple[str, ...] = ()

    def take(self, selection: NDArray[Any]) -> "Training":
        """Return the pixels that an index or a mask selects."""
        arrays = {name: getattr(self, name) for name in ("labels", "reflectance", "places", "polygons")}
        return replace(self, **{name: array[..., selection] for name, array in arrays.items() if array is not None})

    def without(self, unusable: Any, reason: str) -> "Training":
        """Leave out the pixels of a mask, with a note that gives the reason."""
        if not unusable.any():
            return self
        return self.take(~unusable).with_note(f"Left out {unusable.sum():,} of the labelled pixels, {reason}.")

    def with_note(self, note: str) -> "Training":
        """Return a copy with one more note."""
        return replace(self, notes=(*self.notes, note))


def read_training(
    path: str | PathLike[str],
    grid: RasterGrid | None = None,
    *,
    class_column: str | None = None,
    class_names: Mapping[str, str] | None = None,
    block_column: str | None = None,
    samples: int = SAMPLES,
    seed: int = 0,
    sensor: str | None = None,
    scale: float | None = None,
    offset: float = 0.0,
) -> Training:
    """Read labels.

    Args:
        path: Polygons, points, a GeoTIFF of classes, or a CSV table.
        grid: The mosaic's grid. Only a table that holds the six bands can do without it.
        class_column: The column of classes, if it has no usual name.
        class_names: New names for classes. Classes with the same new name are merged.
        block_column: Validation holds out together the labels that have the same value in this column.
        samples: The largest number of pixels to keep, approximately.
        seed: Of the random draws.
        sensor: For a table's bands, as in `find_scenes`. So are `scale` and `offset`.

    Raises:
        InputError: If the file cannot be read, has under two classes, or does not lie on the grid.
    """
    path = Path(path)
    names = class_names or {}
    random = np.random.default_rng(seed)
    if not path.is_file():
        raise InputError(f"{path} is not a file: check its name.")
    if path.suffix.lower() in RASTER_SUFFIXES:
        return _from_map(path, _required(grid, path), names, samples, random)
    if path.suffix.lower() in SUFFIXES:
        training = _from_shapes(_required(grid, path), read_shapes(path), class_column, block_column, names)
    else:
        training = _from_table(path, grid, class_column, block_column, names, BandOptions(None, sensor, scale, offset))
    return _subsample(replace(training, blocks_given=bool(block_column)), samples, random)


def _from_table(
    path: Path,
    grid: RasterGrid | None,
    column: str | None,
    block_column: str | None,
    names: Mapping[str, str],
    options: BandOptions,
) -> Training:
    from marigraph.wetlands.table import read_table

    table = read_table(path, column, block_column, options)
    classes, labels = encode_labels(path, table.labels, names)
    training = Training(path, classes, labels, table.reflectance, table.places, polygons=table.polygons)
    if table.places is not None:
        training = training.without(np.isnan(table.places).any(axis=0), "which have no coordinates")
    if training.reflectance is not None:
        incomplete = np.isnan(training.reflectance).any(axis=0)
        if training.places is not None and table.in_degrees:
            training = replace(training, places=_local_metres(training.places))
        return training.without(incomplete, "which lack a band or are saturated")
    grid = _required(grid, path)
    if training.places is None or not table.in_degrees:
        raise InputError(f"The places in {path} are not degrees: give longitude and latitude, or a GeoPackage.")
    points = Shapes(path, "EPSG:4326", shapely.points(*training.places), {}).on(grid)
    return _on_grid(training, _pixels_under(points), grid)


def _local_metres(degrees: NDArray[Any]) -> NDArray[Any]:
    """Project longitudes and latitudes to metres east and north, also across the 180th meridian."""
    longitudes, latitudes = np.radians(degrees)
    east = np.angle(np.exp(1j * (longitudes - longitudes[0]))) * np.cos(latitudes.mean())
    return np.asarray(EARTH_RADIUS_M * np.array([east, latitudes]))


def _from_shapes(
    grid: RasterGrid, shapes: Shapes, column: str | None, block_column: str | None, names: Mapping[str, str]
) -> Training:
    path = shapes.path
    fields = list(shapes.fields)
    values = list(shapes.fields.values())
    classes, labels = encode_labels(path, values[class_column(path, fields, column)], names)
    parts = shapes.on(grid)
    # The tiny buffer keeps a point that lies exactly on the grid's edge.
    near = parts_near(shapely.buffer(shapely.envelope(parts), 1e-6, quad_segs=1), grid.whole)
    limit = max(MAX_CANDIDATES // max(len(near), 1), MIN_POLYGON_CANDIDATES)
    inside = [_pixels_in(part, grid, limit) for part in parts[near]]
    part_of_pixel = np.repeat(near, [places.shape[1] for places in inside]).astype(np.int64)
    polygons = part_of_pixel
    block_field = find_column(path, fields, block_column, ())
    if block_field is not None:
        block_names = [normalise_label(value) for value in values[block_field]]
        polygons = np.unique(block_names, return_inverse=True)[1][part_of_pixel]
    training = Training(path, classes, labels[part_of_pixel], polygons=polygons)
    if len(near) < len(parts):
        training = training.with_note(f"Left out {len(parts) - len(near):,} of the shapes, which lie outside the map.")
    return _on_grid(training, np.concatenate([np.empty((2, 0)), *inside], axis=1), grid)


def _pixels_in(part: Any, grid: RasterGrid, limit: int) -> NDArray[Any]:
    """Return at most about `limit` pixels whose centres lie in a polygon, or else the one pixel under it."""
    left, top, right, bottom = np.clip(part.bounds, 0, [grid.width, grid.height] * 2)
    step = max(1, math.ceil(math.sqrt((right - left) * (bottom - top) / limit)))
    rows, columns = np.mgrid[int(top) : math.ceil(bottom) : step, int(left) : math.ceil(right) : step].reshape(2, -1)
    shapely.prepare(part)
    inside = shapely.contains_xy(part, columns + 0.5, rows + 0.5)
    if inside.any():
        return np.array([rows[inside], columns[inside]])
    return _pixels_under(part.representative_point())


def _pixels_under(points: Any) -> NDArray[Any]:
    columns, rows = shapely.get_coordinates(points).T
    return np.asarray(np.floor([rows, columns]))


def _on_grid(training: Training, places: NDArray[Any], grid: RasterGrid) -> Training:
    """Give the labels their places. Keep each pixel once, and only if all its labels agree."""
    outside = ~((places >= 0) & (places < np.array(grid.shape)[:, None])).all(axis=0)
    if outside.all():
        raise InputError(f"Nothing in {training.path} lies on the scenes: check its place and its CRS.")
    places = np.where(outside, -1, places).astype(np.int64)
    training = replace(training, places=places, metres_per_unit=grid.pixel_metres)
    training = training.without(outside, "which lie outside the map")
    training = training.without(training.labels < 0, "whose class is empty")
    assert training.places is not None
    pixels = np.ravel_multi_index(tuple(training.places), grid.shape)
    distinct = np.sort(np.unique(pixels * len(training.classes) + training.labels, return_index=True)[1])
    _, inverse, counts = np.unique(pixels[distinct], return_inverse=True, return_counts=True)
    return training.take(distinct).without(counts[inverse] > 1, "which were given two classes")


def _from_map(
    path: Path, grid: RasterGrid, names: Mapping[str, str], samples: int, random: np.random.Generator
) -> Training:
    """Draw a stratified random sample, in which each class has its share of the area."""
    box = grid.box_of(RasterGrid.of(path)).intersection(grid.whole)
    with open_geotiff(path) as file:
        no_data = file.nodata
        if file.count > 1:
            raise InputError(f"{path} has {file.count} bands: give a map with one band, of classes.")
    elsewhere = InputError(f"Nothing in {path} lies on the scenes: check its place and its CRS.")
    if box.empty:
        raise elsewhere
    # The step is odd, so that each coarse pixel has one fine pixel at its centre.
    step = math.ceil(math.sqrt(box.height * box.width / MAX_CANDIDATES)) | 1
    values, covered = grid.cut(box, step).read_classes(path)
    places = np.array(np.nonzero(covered & (values != no_data) & ~np.isnan(values)))
    if not places.size:
        raise elsewhere
    codes, code_of_pixel = np.unique(values[tuple(places)], return_inverse=True)
    classes, label_of_code = encode_labels(path, codes, names)
    labels = label_of_code[code_of_pixel]
    quotas = np.maximum(np.round(samples * np.bincount(labels) / len(labels)), MIN_CLASS_SAMPLES)
    drawn = _random_ranks(labels, random) < quotas[labels]
    centres = places[:, drawn] * step + step // 2 + np.array([[box.top], [box.left]])
    centres = np.minimum(centres, np.array(grid.shape)[:, None] - 1)
    return _on_grid(Training(path, classes, labels[drawn]), centres, grid)


def _subsample(training: Training, samples: int, random: np.random.Generator) -> Training:
    """Keep `samples` pixels. The largest polygons lose pixels first, because neighbours add little information."""
    count = len(training.labels)
    if count <= samples:
        return training
    polygons = 0 if training.polygons is None else training.polygons
    ranks = _random_ranks(polygons * len(training.classes) + training.labels, random)
    kept = np.sort(np.lexsort([random.random(count), ranks])[:samples])
    return training.take(kept).with_note(f"Drew {samples:,} of {count:,} labelled pixels; `samples` changes that.")


def _random_ranks(groups: Integers, random: np.random.Generator) -> Integers:
    """Number the members of each group from 0, in a random order."""
    order = np.lexsort([random.random(len(groups)), groups])
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return ranks


def _required(grid: RasterGrid | None, path: Path) -> RasterGrid:
    if not grid:
        raise InputError(f"{path} labels places, and holds no bands: give the folder of scenes too.")
    return grid
