"""The paper's random forest, which classifies pixels by their reflectance."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from marigraph.wetlands import voting
from marigraph.wetlands.bands import Pixels, features
from marigraph.wetlands.trees import LEAF, grow_trees
from marigraph_core.errors import InputError

TREES = 200
UNSEEN = 255  # the class of a pixel that no scene shows
CHUNK_PIXELS = 64 * voting.BATCH


@dataclass(frozen=True)
class Forest:
    """The splits of all trees, in one array."""

    splits: NDArray[Any]  # of the type voting.SPLIT
    roots: NDArray[np.uint32]  # the first split of each tree
    classes: int
    importances: NDArray[np.float64]  # each feature's share of the decrease in impurity, in the order of FEATURES

    @classmethod
    def grow(cls, reflectance: Pixels, labels: NDArray[Any], trees: int = TREES, seed: int = 0) -> Self:
        """Train a forest.

        Args:
            reflectance: The six bands, shaped (band, pixel), from 0 to 1.
            labels: Each pixel's class, from 0 to 254.
            trees: The number of trees.
            seed: Of the random draws.

        Raises:
            InputError: If a value is missing, or the labels do not match the pixels.
        """
        values = features(reflectance).astype(np.float32)
        labels = np.array(labels, np.int64)
        # The compiled loops do not check their indices.
        if labels.shape != values.shape[1:] or not labels.size or labels.min() < 0 or labels.max() >= UNSEEN:
            raise InputError(f"`labels` should hold one class, from 0 to {UNSEEN - 1}, for each pixel.")
        if not np.isfinite(values).all():
            raise InputError("`reflectance` has missing values: leave those pixels out.")
        grown = list(grow_trees(np.ascontiguousarray(values), labels, trees, seed))

        sizes = [len(tree.features) for tree in grown]
        roots = np.cumsum([0, *sizes[:-1]])
        links = np.concatenate([tree.links for tree in grown])
        splits = np.zeros(len(links), voting.SPLIT)
        splits["links"] = np.where(links < LEAF, links + np.repeat(roots, sizes)[:, None], links)
        splits["start"] = np.concatenate([tree.features for tree in grown]) * voting.BATCH
        splits["threshold"] = _round_down(np.concatenate([tree.thresholds for tree in grown]))
        importances = _shares(np.sum([_shares(tree.impurity_decrease) for tree in grown], axis=0))
        return cls(splits, roots.astype(np.uint32), int(labels.max()) + 1, importances)

    def classify(self, reflectance: Pixels) -> NDArray[np.uint8]:
        """Return the class of each pixel of (band, pixel), or UNSEEN where a band is NaN."""
        classes = np.full(reflectance.shape[1], UNSEEN, np.uint8)
        for first in range(0, len(classes), CHUNK_PIXELS):
            chunk = reflectance[:, first : first + CHUNK_PIXELS]
            seen = np.flatnonzero(~np.isnan(chunk).any(axis=0))
            winners = np.empty(len(seen), np.uint8)
            voting.vote(self.splits, self.roots, self.classes, features(chunk.take(seen, axis=1)), winners)
            classes[first + seen] = winners
        return classes


def _round_down(thresholds: NDArray[np.float64]) -> NDArray[np.float32]:
    """A threshold that is rounded down to single precision still separates the same single-precision values."""
    nearest = thresholds.astype(np.float32)
    return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)


def _shares(amounts: NDArray[np.float64]) -> NDArray[np.float64]:
    return amounts / (float(amounts.sum()) or 1.0)
