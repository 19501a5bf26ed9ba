"""The pixels that each fold of a cross-validation holds out.

The folds are those of scikit-learn's `StratifiedKFold` and `GroupKFold`. Importing that library would add a quarter to
the time of a small mapping.
"""

import numpy as np

from marigraph.wetlands.training import Integers, Training
from marigraph_core.errors import InputError

FOLDS = 5
TILES_PER_SIDE = 4
MIN_BLOCKS = 2 * FOLDS
TILE_SHRINK_FACTOR = 1.5


def stratified_folds(labels: Integers, seed: int) -> list[Integers]:
    """Return random folds, in which each class has the same share."""
    random = np.random.RandomState(seed)
    first_pixels = np.sort(np.unique(labels, return_index=True)[1])
    fold_of_pixel = np.empty(len(labels), np.int64)
    dealt = 0
    for label in labels[first_pixels]:
        members = np.flatnonzero(labels == label)
        folds = np.sort((dealt + np.arange(len(members))) % FOLDS)
        fold_of_pixel[members] = random.permutation(folds)
        dealt += len(members)
    return _held_out(fold_of_pixel)


def grouped_folds(blocks: Integers) -> list[Integers]:
    """Return folds of whole blocks. From the largest block down, each joins the fold that is smallest so far."""
    _, block_of_pixel, sizes = np.unique(blocks, return_inverse=True, return_counts=True)
    fold_sizes = np.zeros(FOLDS, np.int64)
    fold_of_block = np.empty(len(sizes), np.int64)
    for block in np.argsort(sizes, kind="stable")[::-1]:
        fold = np.argmin(fold_sizes)
        fold_of_block[block] = fold
        fold_sizes[fold] += sizes[block]
    return _held_out(fold_of_block[block_of_pixel])


def spatial_blocks(training: Training, size_m: float | None) -> tuple[Integers | None, str]:
    """Return each pixel's block (None if there are not two blocks), and a description of the blocks."""
    blocks = training.polygons
    kind = "given blocks" if training.blocks_given else "polygons"
    if training.places is not None and not training.blocks_given and size_m != 0:
        blocks, side_m = _tiles(training, size_m)
        kind = f"tiles of {side_m / 1000:.3g} km"
    count = 0 if blocks is None else len(np.unique(blocks))
    if count >= 2:
        return blocks, f"{count:,} {kind}"
    if size_m:
        raise InputError(f"All of {training.path} lies in one block of {size_m:g} m: give a smaller `block_size`.")
    return None, "none"


def _tiles(training: Training, size_m: float | None) -> tuple[Integers, float]:
    """Return each pixel's square tile, and the tiles' side. A whole polygon goes to the tile that holds its centre."""
    assert training.places is not None
    if training.polygons is None:
        polygon_of_pixel = np.arange(len(training.labels))
    else:
        polygon_of_pixel = np.unique(training.polygons, return_inverse=True)[1]
    centres = np.array([np.bincount(polygon_of_pixel, axis) for axis in training.places])
    centres = centres / np.bincount(polygon_of_pixel) * training.metres_per_unit
    centres -= centres.min(axis=1, keepdims=True)
    side_m = size_m or (centres.max() + training.metres_per_unit) / TILES_PER_SIDE
    while True:
        tiles = np.unique(centres // side_m, axis=1, return_inverse=True)[1].ravel()
        has_enough = tiles.max() + 1 >= min(MIN_BLOCKS, len(tiles))
        if size_m or has_enough or side_m < training.metres_per_unit:
            return tiles[polygon_of_pixel], side_m
        # Labels that are clustered in a few places leave most large tiles empty.
        side_m /= TILE_SHRINK_FACTOR


def _held_out(fold_of_pixel: Integers) -> list[Integers]:
    return [np.flatnonzero(fold_of_pixel == fold) for fold in np.unique(fold_of_pixel)]
