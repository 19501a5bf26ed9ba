"""Feature importances from a shallow random forest, which is all that Boruta asks of one.

Boruta grows thousands of trees on the same columns, and a general forest sorts those columns again at every node.
Here they are cut once into quantile bins, and no tree is kept.
"""

import numpy as np
from numpy.typing import NDArray

from marigraph.study.arrays import Floats, Rows
from marigraph.study.gains import compiled

BINS = 128
Binned = NDArray[np.uint8]  # (feature, row)


def binned(features: Floats) -> Binned:
    edges = np.quantile(features, np.arange(1, BINS) / BINS, axis=0)
    return np.array([np.searchsorted(*pair) for pair in zip(edges.T, features.T, strict=True)], dtype=np.uint8)


def importances(columns: Binned, target: Floats, trees: int, depth: int, random: np.random.Generator) -> Floats:
    """Each feature's mean share of the squared error that a tree removes, with bootstrapped rows."""
    total, tried = np.zeros(len(columns)), int(np.sqrt(len(columns)))
    for _ in range(trees):
        weights = np.bincount(random.integers(len(target), size=len(target)), minlength=len(target)).astype(float)
        removed = _grow(columns, weights * target, weights, depth, random.random((2**depth, tried)))
        total += removed / (removed.sum() or 1)
    return total / trees


@compiled
def _grow(columns: Binned, weighted: Floats, weights: Floats, depth: int, draws: Floats) -> Floats:
    """Nodes are numbered as in a heap, and each owns a stretch of `rows`. `draws` picks the features it tries."""
    removed, order, rows = np.zeros(len(columns)), np.arange(len(columns)), np.flatnonzero(weights)
    starts, ends = np.zeros(2 ** (depth + 1), np.intp), np.zeros(2 ** (depth + 1), np.intp)
    ends[1] = len(rows)
    for node in range(1, 2**depth):
        here = rows[starts[node] : ends[node]]
        best, feature, cut = 1e-12, -1, 0
        for place in range(draws.shape[1] if len(here) > 1 else 0):
            other = place + int(draws[node, place] * (len(order) - place))
            order[place], order[other] = order[other], order[place]
            gain, at = _best_cut(columns[order[place]], here, weighted, weights)
            if gain > best:
                best, feature, cut = gain, order[place], at
        if feature >= 0:
            removed[feature] += best
            low = 0
            for place in range(len(here)):
                row = here[place]
                here[place], here[low] = here[low], row
                low += columns[feature, row] <= cut
            starts[2 * node], ends[2 * node + 1] = starts[node], ends[node]
            ends[2 * node] = starts[2 * node + 1] = starts[node] + low
    return removed


@compiled
def _best_cut(column: Binned, rows: Rows, weighted: Floats, weights: Floats) -> tuple[float, int]:
    sums, counts = np.zeros(BINS), np.zeros(BINS)
    for row in rows:
        sums[column[row]] += weighted[row]
        counts[column[row]] += weights[row]
    total, count = sums.sum(), counts.sum()
    best, cut, below, counted = 0.0, 0, 0.0, 0.0
    for place in range(BINS):
        below += sums[place]
        counted += counts[place]
        if 0 < counted < count:
            gain = (below - total * counted / count) ** 2 * count / (counted * (count - counted))
            if gain > best:
                best, cut = gain, place
    return best, cut
