"""Which of the candidates to keep as neighbours: those that explain a model's errors in hours left out of the fit."""

from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from marigraph.forecast.error_regression import ErrorRegression, is_complete
from marigraph.forecast.hours import LEADS, Array
from marigraph_core.units import HOURS_PER_DAY

LEAST_SHARED_HOURS = 60 * HOURS_PER_DAY

_FOLDS = 3
_BLOCKS = 12
_LEAST_GAIN = 0.015  # of the held-out squared error in the first day, for the first neighbour
_LEAST_FURTHER_GAIN = 0.002
_JUDGED_LEADS = slice(1, HOURS_PER_DAY, 2)  # The first lead is often the hour of issue itself.


class Fold(NamedTuple):
    """Some of the examples, with their sums and those of all the other examples."""

    positions: Array
    own: ErrorRegression
    others: ErrorRegression


def choose(inputs: Array, errors: Array, hours_per_example: float) -> list[int]:
    """Take the candidates in the order of their gain alone, and keep each that adds to those before it.

    Args:
        inputs: Standardised, as gauges by inputs by rows. The station comes first, and then each candidate.
        errors: Rows by leads.
        hours_per_example: How many hours of the history each row stands for.

    Returns:
        Positions among the candidates, the most helpful first.
    """
    by_gauge = np.ascontiguousarray(inputs.transpose(0, 2, 1))
    errors = np.ascontiguousarray(errors[:, _JUDGED_LEADS])

    def gain_of_last(candidates: list[int]) -> float:
        """Return the share of the held-out squared error that the last candidate removes, in the median fold."""
        design = np.hstack([by_gauge[0], *(by_gauge[1 + index] for index in candidates)])
        without_last = np.arange(design.shape[1]) < inputs.shape[1] * len(candidates)
        gains = []
        for fold in into_folds(design, errors, hours_per_example):
            with_it = fold.own.explained_share(fold.others.weights())
            without_it = fold.own.subset(without_last).explained_share(fold.others.subset(without_last).weights())
            gains.append(np.average(with_it - without_it.clip(0), weights=LEADS[_JUDGED_LEADS] ** -0.5))
        return float(np.median(gains)) if gains else 0.0

    gains_alone = np.array([gain_of_last([index]) for index in range(len(inputs) - 1)])
    best, *others = np.argsort(-gains_alone, kind="stable").tolist()
    if gains_alone[best] < _LEAST_GAIN:
        return []
    chosen = [best]
    for index in others:
        if gain_of_last([*chosen, index]) > _LEAST_FURTHER_GAIN:
            chosen.append(index)
    return chosen


def into_folds(design: Array, errors: Array, hours_per_example: float) -> list[Fold]:
    """Deal the complete examples into folds, in blocks. There are no folds if the examples are too few."""
    complete = np.flatnonzero(is_complete(design, errors))
    if len(complete) * hours_per_example < LEAST_SHARED_HOURS / 2:
        return []
    fold_of_example = np.arange(len(complete)) * _BLOCKS // len(complete) % _FOLDS
    positions = [complete[fold_of_example == fold] for fold in range(_FOLDS)]
    sums = [ErrorRegression.from_examples(design[own], errors[own], hours_per_example) for own in positions]
    return [Fold(own, sums[fold], reduce(add, sums[:fold] + sums[fold + 1 :])) for fold, own in enumerate(positions)]
