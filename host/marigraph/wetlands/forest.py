"""The paper's random forest. scikit-learn grows it; it is then kept as plain arrays, which vote faster."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from marigraph.wetlands import loops
from marigraph.wetlands.bands import Pixels, features

TREES = 200
PREDICTORS = 5  # drawn at random for each split
UNSEEN = 255  # the class of a pixel that no scene shows


@dataclass(frozen=True)
class Forest:
    splits: NDArray[Any]
    roots: NDArray[np.uint32]
    classes: int
    importances: NDArray[np.float64]  # in the order of FEATURES

    @classmethod
    def grow(cls, reflectance: Pixels, labels: NDArray[Any], trees: int = TREES, seed: int = 0) -> Self:
        """`labels` counts classes from 0."""
        from sklearn.ensemble import RandomForestClassifier

        model = RandomForestClassifier(trees, max_features=PREDICTORS, random_state=seed, n_jobs=1)
        return cls.of(model.fit(features(reflectance).T, labels))

    @classmethod
    def of(cls, model: Any) -> Self:
        """From a fitted RandomForestClassifier."""
        parts, roots = [], [0]
        for tree in (estimator.tree_ for estimator in model.estimators_):
            is_leaf = tree.children_left < 0
            leads = model.classes_[tree.value[:, 0].argmax(axis=1)].astype(np.int64) + loops.LEAF
            links = np.where(is_leaf, leads, roots[-1] + np.cumsum(~is_leaf) - 1)
            inner = np.flatnonzero(~is_leaf)
            part = np.zeros(max(len(inner), 1), loops.SPLIT)
            if len(inner):
                # Rounded down, a threshold parts single-precision values just as it did in double precision.
                near = (exact := tree.threshold[inner]).astype(np.float32)
                part["threshold"] = np.where(near > exact, np.nextafter(near, np.float32(-np.inf)), near)
                part["start"] = tree.feature[inner] * loops.BATCH
                part["links"] = links[np.column_stack([tree.children_left, tree.children_right])[inner]]
            else:
                part["links"] = links[0]
            parts.append(part)
            roots.append(roots[-1] + len(part))
        classes = int(model.classes_.max()) + 1
        return cls(np.concatenate(parts), np.array(roots[:-1], np.uint32), classes, model.feature_importances_)

    def classify(self, reflectance: Pixels) -> NDArray[np.uint8]:
        """The class of each pixel of (band, pixel), or UNSEEN where it is NaN."""
        classes = np.full(reflectance.shape[1], UNSEEN, np.uint8)
        for first in range(0, len(classes), step := 64 * loops.BATCH):
            part = reflectance[:, first : first + step]
            seen = np.flatnonzero(~np.isnan(part).any(axis=0))
            winners = np.empty(len(seen), np.uint8)
            loops.vote(self.splits, self.roots, self.classes, features(part.take(seen, axis=1)), winners)
            classes[first + seen] = winners
        return classes
