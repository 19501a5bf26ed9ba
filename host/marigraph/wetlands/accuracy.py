"""How often the forest is right about pixels that it has not seen."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from marigraph.wetlands.forest import TREES, Forest
from marigraph.wetlands.labels import wetland_classes
from marigraph.wetlands.training import Integers, Training
from marigraph.wetlands.work import Run, in_turn
from marigraph_core.errors import InputError

FOLDS = 5
TILES_A_SIDE = 4
FEWEST_BLOCKS = 2 * FOLDS
TWO_CLASSES = ["wetland", "other"]


@dataclass(frozen=True)
class Confusion:
    """Rows are the labels or the reference, and columns are the map. In pixels or in hectares."""

    matrix: pd.DataFrame

    @classmethod
    def of(cls, counts: NDArray[Any], classes: Sequence[str]) -> "Confusion":
        return cls(pd.DataFrame(counts, pd.Index(classes, name="truth"), list(classes)))

    @property
    def accuracy(self) -> float:
        return _share(np.trace(self.matrix), self.matrix.to_numpy().sum())

    @property
    def kappa(self) -> float:
        counts = self.matrix.to_numpy(float)
        by_chance = _share(counts.sum(axis=0) @ counts.sum(axis=1), counts.sum() ** 2)
        return _share(self.accuracy - by_chance, 1 - by_chance)

    @property
    def by_class(self) -> pd.DataFrame:
        """The producer's accuracy is the share of a class that is found; the user's, of its map that is right."""
        hits, true, mapped = np.diag(self.matrix), self.matrix.sum(axis=1), self.matrix.sum(axis=0)
        return pd.DataFrame(
            {"producers": hits / true, "users": hits / mapped, "overlap": hits / (true + mapped - hits)}
        )

    def wetland_or_not(self, wetland: Sequence[str]) -> "Confusion":
        is_wetland = self.matrix.index.isin(wetland)
        sides = np.array([is_wetland, ~is_wetland], int)
        return Confusion.of(sides @ self.matrix.to_numpy() @ sides.T, TWO_CLASSES)

    def to_dict(self) -> dict[str, Any]:
        matrix = self.matrix.round(2).to_numpy().tolist()
        by_class = self.by_class.to_dict("index")
        return {"accuracy": self.accuracy, "kappa": self.kappa, "confusion": matrix, "classes": by_class}


@dataclass(frozen=True)
class Assessment:
    """Every labelled pixel is tested once in each validation."""

    blocked: Confusion | None  # whole blocks of ground are held out; None if the pixels' places are unknown
    random: Confusion  # as in the paper; it flatters, for a pixel's neighbours stay in the training
    pixels: int
    blocks: str  # in words
    wetland: list[str]
    notes: list[str]

    @property
    def scores(self) -> dict[str, Confusion]:
        splits = {"blocked": self.blocked, "random": self.random}
        scores = {name: confusion for name, confusion in splits.items() if confusion}
        return scores | {
            f"{name}_wetland": each.wetland_or_not(self.wetland) for name, each in scores.items() if self.wetland
        }

    def to_dict(self) -> dict[str, Any]:
        scores = {name: confusion.to_dict() for name, confusion in self.scores.items()}
        return {"pixels": self.pixels, "blocks": self.blocks, "blocked": None, **scores}


def assess(
    training: Training,
    *,
    wetland: Sequence[str] = (),
    block_size: float | None = None,
    trees: int = TREES,
    seed: int = 0,
    run: Run = in_turn,
) -> Assessment:
    """Five folds of blocks, and five random 80/20 splits. `block_size` is in metres; at 0 each polygon is a block."""
    wetland, labels = wetland_classes(training.classes, wetland), training.labels
    counts = np.bincount(labels, minlength=len(training.classes))
    if training.reflectance is None or (counts >= FOLDS).sum() < 2:
        raise InputError(f"{training.path} needs {FOLDS} usable pixels in each of two classes: label more.")
    blocks, described = _blocks(training, block_size)
    notes = [
        f"The class {name} has no usable pixel."
        for name, count in zip(training.classes, counts, strict=True)
        if not count
    ]
    splits = {"random": _folds(labels, None, seed)}
    if blocks is None:
        notes.append(
            "With no coordinates or polygons to hold out, there is only the random split, which flatters the forest."
        )
    else:
        splits["blocked"] = _folds(labels, blocks, seed)
        notes += [
            f"The class {name} lies in one block, so blocked validation can never find it: label it in more places."
            for at, name in enumerate(training.classes)
            if len(np.unique(blocks[labels == at])) == 1
        ]
    tests = [(name, held) for name, folds in splits.items() for held in folds]
    matrices = {name: np.zeros((len(counts), len(counts)), int) for name in splits}
    answers = run(partial(_answer, training, trees, seed), [held for _, held in tests])
    for (name, held), answer in zip(tests, answers, strict=True):
        np.add.at(matrices[name], (labels[held], answer), 1)
    found = {name: Confusion.of(matrix, training.classes) for name, matrix in matrices.items()}
    return Assessment(found.get("blocked"), found["random"], len(labels), described, wetland, notes)


def _answer(training: Training, trees: int, seed: int, held: Integers) -> NDArray[np.uint8]:
    assert training.reflectance is not None
    forest = Forest.grow(np.delete(training.reflectance, held, axis=1), np.delete(training.labels, held), trees, seed)
    return forest.classify(training.reflectance[:, held])


def _folds(labels: Integers, blocks: Integers | None, seed: int) -> Iterable[Integers]:
    """The pixels that each fold holds out."""
    from sklearn.model_selection import GroupKFold, StratifiedKFold

    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of a class with under five pixels
        if blocks is None:
            folds = StratifiedKFold(FOLDS, shuffle=True, random_state=seed).split(labels, labels)
        else:
            folds = GroupKFold(min(FOLDS, len(np.unique(blocks)))).split(labels, labels, blocks)
        return [held for _, held in folds if 0 < len(held) < len(labels)]


def _blocks(training: Training, size: float | None) -> tuple[Integers | None, str]:
    """Square tiles of ground. A polygon goes whole to the tile that holds its middle."""
    polygons, kind = training.polygons, "given blocks" if training.blocks_given else "polygons"
    if training.places is not None and not training.blocks_given and size != 0:
        which = np.arange(len(training.labels)) if polygons is None else np.unique(polygons, return_inverse=True)[1]
        middles = np.array([np.bincount(which, row) / np.bincount(which) for row in training.places]) * training.metres
        middles -= middles.min(axis=1, keepdims=True)
        side = size or (middles.max() + training.metres) / TILES_A_SIDE
        while True:
            tiles = np.unique(middles // side, axis=1, return_inverse=True)[1].ravel()
            if size or tiles.max() + 1 >= min(FEWEST_BLOCKS, len(tiles)) or side < training.metres:
                break
            side /= 1.5  # labels that huddle in a few places leave most tiles empty
        polygons, kind = tiles[which], f"tiles of {side / 1000:.3g} km"
    if polygons is None or (count := len(np.unique(polygons))) < 2:
        if size:
            raise InputError(
                f"Blocks of {size:g} m do not part the pixels of {training.path}: give a smaller size, or none."
            )
        return None, "none"
    return polygons, f"{count:,} {kind}"


def _share(part: float, whole: float) -> float:
    return float(part / whole) if whole else float("nan")
