"""Labelled pixels to learn from: out of polygons, points, a map of classes or a table."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from marigraph.wetlands.bands import Hints, Pixels
from marigraph.wetlands.grid import RASTER_SUFFIXES, Grid, opened
from marigraph.wetlands.labels import class_column, count_classes, find_column, tidy
from marigraph.wetlands.shapes import SUFFIXES, Shapes, reaching, read_shapes
from marigraph_core.errors import InputError

SAMPLES = 5000
FEWEST_OF_A_CLASS = 10  # drawn from a map, however rare the class is
MOST_CANDIDATES = 10**6
EARTH_RADIUS = 6_371_000
Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Training:
    """Labelled pixels. They have either their own reflectance, or places on a grid where it can be read."""

    path: Path
    classes: list[str]
    labels: Integers  # places in `classes`
    reflectance: Pixels | None = None
    places: NDArray[Any] | None = None  # two rows: the grid's rows and columns, or else metres east and north
    metres: float = 1.0  # in a unit of `places`
    polygons: Integers | None = None  # pixels that share one are never parted in blocked validation
    blocks_given: bool = False
    notes: tuple[str, ...] = ()

    def take(self, which: NDArray[Any]) -> "Training":
        arrays = {name: getattr(self, name) for name in ("labels", "reflectance", "places", "polygons")}
        return replace(self, **{name: array[..., which] for name, array in arrays.items() if array is not None})

    def without(self, unfit: Any, why: str) -> "Training":
        notes = (f"Left out {unfit.sum():,} of the labelled pixels, {why}.",) if unfit.any() else ()
        return replace(self.take(~unfit), notes=self.notes + notes)


def read_training(
    path: str | PathLike[str],
    grid: Grid | None = None,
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
    """At most about `samples` pixels. Only a table with bands can do without the `grid` of the scenes."""
    path, names, random = Path(path), class_names or {}, np.random.default_rng(seed)
    if not path.is_file():
        raise InputError(f"{path} is not a file: check its name.")
    if path.suffix.lower() in (*RASTER_SUFFIXES, *SUFFIXES):
        if not grid:
            raise _needs_scenes(path)
        if path.suffix.lower() in RASTER_SUFFIXES:
            return _from_map(path, grid, names, samples, random)
        training = _from_shapes(read_shapes(path), grid, class_column, block_column, names)
    else:
        training = _from_table(path, grid, class_column, block_column, names, Hints(None, sensor, scale, offset))
    return _thinned(replace(training, blocks_given=bool(block_column)), samples, random)


def _from_table(
    path: Path, grid: Grid | None, column: str | None, block: str | None, names: Mapping[str, str], hints: Hints
) -> Training:
    from marigraph.wetlands.table import read_table

    table = read_table(path, column, block, hints)
    training = Training(path, *count_classes(path, table.labels, names), table.reflectance, table.places)
    training = replace(training, polygons=table.polygons)
    if table.places is not None:
        training = training.without(np.isnan(table.places).any(axis=0), "which have no coordinates")
    if training.reflectance is not None:
        lacking = np.isnan(training.reflectance).any(axis=0)
        if training.places is not None and table.in_degrees:
            longitudes, latitudes = np.radians(training.places)
            east = np.angle(np.exp(1j * (longitudes - longitudes[0]))) * np.cos(latitudes.mean())
            training = replace(training, places=EARTH_RADIUS * np.array([east, latitudes]))
        return training.without(lacking, "which lack a band or are saturated")
    if not grid:
        raise _needs_scenes(path)
    if training.places is None or not table.in_degrees:
        raise InputError(f"The places in {path} are not degrees: give longitude and latitude, or a GeoPackage.")
    points = Shapes(path, "EPSG:4326", shapely.points(*training.places), {}).on(grid)
    return _on_grid(training, np.floor(shapely.get_coordinates(points).T[::-1]), grid)


def _from_shapes(
    shapes: Shapes, grid: Grid, column: str | None, block: str | None, names: Mapping[str, str]
) -> Training:
    path, fields, values = shapes.path, list(shapes.fields), list(shapes.fields.values())
    classes, labels = count_classes(path, values[class_column(path, fields, column)], names)
    parts = shapes.on(grid)
    near = reaching(shapely.buffer(shapely.envelope(parts), 1e-6, quad_segs=1), grid.whole)
    most = max(MOST_CANDIDATES // max(len(near), 1), 16)
    inside = [_pixels_in(part, grid, most) for part in parts[near]]
    owners = np.repeat(near, [places.shape[1] for places in inside]).astype(np.int64)
    polygons = owners
    if (given := find_column(path, fields, block, ())) is not None:
        polygons = np.unique([tidy(value) for value in values[given]], return_inverse=True)[1][owners]
    notes = (f"Left out {len(parts) - len(near):,} of the shapes, which lie outside the map.",) * (
        len(near) < len(parts)
    )
    training = Training(path, classes, labels[owners], polygons=polygons, notes=notes)
    return _on_grid(training, np.concatenate([np.empty((2, 0)), *inside], axis=1), grid)


def _pixels_in(part: Any, grid: Grid, most: int) -> NDArray[Any]:
    """Those whose centres lie in a placed polygon, evenly thinned if it is large; or else the one that holds it."""
    left, top, right, bottom = np.clip(part.bounds, 0, [grid.width, grid.height] * 2)
    step = max(1, math.ceil(math.sqrt((right - left) * (bottom - top) / most)))
    rows, columns = np.mgrid[int(top) : math.ceil(bottom) : step, int(left) : math.ceil(right) : step].reshape(2, -1)
    shapely.prepare(part)
    if (inside := shapely.contains_xy(part, columns + 0.5, rows + 0.5)).any():
        return np.array([rows[inside], columns[inside]])
    return np.asarray(np.floor(shapely.get_coordinates(part.representative_point()).T[::-1]))


def _on_grid(training: Training, places: NDArray[Any], grid: Grid) -> Training:
    """Each pixel once, and only where the labels agree."""
    outside = ~((places >= 0) & (places < np.array(grid.shape)[:, None])).all(axis=0)
    if outside.all():
        raise InputError(f"Nothing in {training.path} lies on the scenes: check its place and its CRS.")
    training = replace(training, places=np.where(outside, -1, places).astype(np.int64), metres=grid.pixel_metres)
    training = training.without(outside, "which lie outside the map")
    training = training.without(training.labels < 0, "whose class is empty")
    assert training.places is not None
    pixels = np.ravel_multi_index(tuple(training.places), grid.shape)
    first = np.sort(np.unique(pixels * len(training.classes) + training.labels, return_index=True)[1])
    _, which, counts = np.unique(pixels[first], return_inverse=True, return_counts=True)
    return training.take(first).without(counts[which] > 1, "which were given two classes")


def _from_map(path: Path, grid: Grid, names: Mapping[str, str], samples: int, random: np.random.Generator) -> Training:
    """A random sample, in which each class has its share of the area."""
    box = grid.box_of(Grid.of(path)).within(grid.whole)
    with opened(path) as file:
        blank = file.nodata
        if file.count > 1:
            raise InputError(f"{path} has {file.count} bands: give a map with one band, of classes.")
    step = math.ceil(math.sqrt(max((box.bottom - box.top) * (box.right - box.left), 1) / MOST_CANDIDATES)) | 1
    values, covered = (np.empty(0), np.empty(0, bool)) if box.empty else grid.cut(box, step).read_classes(path)
    places = np.array(np.nonzero(covered & (values != blank) & (values == values)))
    if not places.size:
        raise InputError(f"Nothing in {path} lies on the scenes: check its place and its CRS.")
    codes, which = np.unique(values[tuple(places)], return_inverse=True)
    classes, labels = count_classes(path, codes, names)
    labels = labels[which]
    shares = np.maximum(np.round(samples * np.bincount(labels) / len(labels)), FEWEST_OF_A_CLASS)
    drawn = _ranks(labels, random) < shares[labels]
    centres = places[:, drawn] * step + step // 2 + np.array([[box.top], [box.left]])
    return _on_grid(
        Training(path, classes, labels[drawn]), np.minimum(centres, np.array(grid.shape)[:, None] - 1), grid
    )


def _thinned(training: Training, samples: int, random: np.random.Generator) -> Training:
    """The largest polygons give up pixels first: neighbours say much the same."""
    if (count := len(training.labels)) <= samples:
        return training
    polygons = 0 if training.polygons is None else training.polygons
    ranks = _ranks(polygons * len(training.classes) + training.labels, random)
    kept = np.sort(np.lexsort([random.random(count), ranks])[:samples])
    note = f"Drew {samples:,} of {count:,} labelled pixels; --samples changes that."
    return replace(training.take(kept), notes=(*training.notes, note))


def _ranks(groups: Integers, random: np.random.Generator) -> Integers:
    """Each member's turn in its group, drawn by lot."""
    order = np.lexsort([random.random(len(groups)), groups])
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return ranks


def _needs_scenes(path: Path) -> InputError:
    return InputError(f"{path} labels places, and holds no bands: give the folder of scenes too.")
