"""Cross-validation: how well the forest classifies labelled pixels that it was not trained on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from marigraph.wetlands.folds import FOLDS, grouped_folds, spatial_blocks, stratified_folds
from marigraph.wetlands.forest import TREES, Forest
from marigraph.wetlands.labels import wetland_classes
from marigraph.wetlands.training import Integers, Training
from marigraph.wetlands.workers import Mapper
from marigraph_core.errors import InputError

TWO_CLASSES = ["wetland", "other"]


@dataclass(frozen=True)
class Confusion:
    """A confusion matrix, in pixels or hectares. Rows are the labels or the reference, and columns are the map."""

    matrix: pd.DataFrame

    @classmethod
    def of(cls, counts: NDArray[Any], classes: Sequence[str]) -> "Confusion":
        """Name the rows and columns of a square array."""
        return cls(pd.DataFrame(counts, pd.Index(classes, name="truth"), list(classes)))

    @property
    def accuracy(self) -> float:
        """The overall accuracy: the share of all pixels that have the right class."""
        return _ratio(np.trace(self.matrix), self.matrix.to_numpy().sum())

    @property
    def kappa(self) -> float:
        """Cohen's kappa."""
        counts = self.matrix.to_numpy(float)
        by_chance = _ratio(counts.sum(axis=0) @ counts.sum(axis=1), counts.sum() ** 2)
        return _ratio(self.accuracy - by_chance, 1 - by_chance)

    @property
    def by_class(self) -> pd.DataFrame:
        """Each class's producer's accuracy (recall), user's accuracy (precision) and overlap (Jaccard index)."""
        correct = np.diag(self.matrix)
        labelled = self.matrix.sum(axis=1)
        mapped = self.matrix.sum(axis=0)
        overlap = correct / (labelled + mapped - correct)
        return pd.DataFrame({"producers": correct / labelled, "users": correct / mapped, "overlap": overlap})

    def wetland_or_not(self, wetland: Sequence[str]) -> "Confusion":
        """Merge the classes into two: those in `wetland`, and all others."""
        is_wetland = self.matrix.index.isin(wetland)
        membership = np.array([is_wetland, ~is_wetland], int)
        return Confusion.of(membership @ self.matrix.to_numpy() @ membership.T, TWO_CLASSES)

    def to_dict(self) -> dict[str, Any]:
        """Return the scores as summary.json holds them."""
        matrix = self.matrix.round(2).to_numpy().tolist()
        by_class = self.by_class.to_dict("index")
        return {"accuracy": self.accuracy, "kappa": self.kappa, "confusion": matrix, "classes": by_class}


@dataclass(frozen=True)
class AccuracyAssessment:
    """The results of two cross-validations. Each of them tests every labelled pixel once."""

    blocked: Confusion | None  # Whole blocks of ground are held out. None if the pixels' places are unknown.
    random: Confusion  # The paper's method. It is too optimistic, because a pixel's neighbours stay in the training.
    pixels: int
    blocks: str  # a description, such as "16 tiles of 2 km"
    wetland: list[str]
    notes: list[str]

    @property
    def scores(self) -> dict[str, Confusion]:
        """Those that exist of blocked, random, blocked_wetland and random_wetland."""
        splits = {"blocked": self.blocked, "random": self.random}
        scores = {name: confusion for name, confusion in splits.items() if confusion}
        if self.wetland:
            scores |= {f"{name}_wetland": each.wetland_or_not(self.wetland) for name, each in scores.items()}
        return scores

    def to_dict(self) -> dict[str, Any]:
        """Return the assessment as summary.json holds it."""
        scores = {name: confusion.to_dict() for name, confusion in self.scores.items()}
        return {"pixels": self.pixels, "blocks": self.blocks, "blocked": None, **scores}


def assess(
    training: Training,
    *,
    wetland: Sequence[str] = (),
    block_size: float | None = None,
    trees: int = TREES,
    seed: int = 0,
    mapper: Mapper = map,
) -> AccuracyAssessment:
    """Cross-validate the forest, with five folds of spatial blocks and with five random folds.

    Args:
        training: Labelled pixels with their reflectance, such as `read_training` gives for a table.
        wetland: The classes that are wetland. By default their names decide.
        block_size: The side of a block, in metres. At 0, each polygon is a block.
        trees: The number of trees in each forest.
        seed: Of the random draws.
        mapper: Runs the folds, as `map` does.

    Raises:
        InputError: If there are too few labels, or `block_size` puts them all in one block.
    """
    wetland = wetland_classes(training.classes, wetland)
    labels = training.labels
    counts = np.bincount(labels, minlength=len(training.classes))
    if training.reflectance is None or (counts >= FOLDS).sum() < 2:
        raise InputError(f"{training.path} needs {FOLDS} usable pixels in each of two classes: label more.")
    blocks, description = spatial_blocks(training, block_size)

    splits = {"random": stratified_folds(labels, seed)}
    if blocks is not None:
        splits["blocked"] = grouped_folds(blocks)
    tests = [(name, held_out) for name, folds in splits.items() for held_out in folds]
    predictions = mapper(partial(_predict_held_out, training, trees, seed), [held_out for _, held_out in tests])
    matrices = {name: np.zeros((len(counts), len(counts)), int) for name in splits}
    for (name, held_out), predicted in zip(tests, predictions, strict=True):
        np.add.at(matrices[name], (labels[held_out], predicted), 1)
    scores = {name: Confusion.of(matrix, training.classes) for name, matrix in matrices.items()}
    notes = _notes(training, blocks)
    return AccuracyAssessment(scores.get("blocked"), scores["random"], len(labels), description, wetland, notes)


def _notes(training: Training, blocks: Integers | None) -> list[str]:
    members = {name: training.labels == label for label, name in enumerate(training.classes)}
    notes = [f"The class {name} has no usable pixel." for name, pixels in members.items() if not pixels.any()]
    if blocks is None:
        return [*notes, "With no coordinates or polygons there is only the random split, which is too optimistic."]
    return notes + [
        f"The class {name} lies in one block, so blocked validation can never find it: label it in more places."
        for name, pixels in members.items()
        if len(np.unique(blocks[pixels])) == 1
    ]


def _predict_held_out(training: Training, trees: int, seed: int, held_out: Integers) -> NDArray[np.uint8]:
    assert training.reflectance is not None
    reflectance = np.delete(training.reflectance, held_out, axis=1)
    forest = Forest.grow(reflectance, np.delete(training.labels, held_out), trees, seed)
    return forest.classify(training.reflectance[:, held_out])


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else float("nan")
