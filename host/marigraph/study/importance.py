"""Feature importances from a shallow random forest, which is all that Boruta asks of one.

Boruta grows thousands of trees on the same columns, and a general forest sorts those columns again at every node.
Here they are cut once into quantile bins, and no tree is kept.
"""

import numpy as np
from numpy.typing import NDArray

from marigraph.compiled import compiled_with_fast_sums
from marigraph.study.arrays import Floats, Rows

BINS = 128
MIN_GAIN = 1e-12
Binned = NDArray[np.uint8]  # (feature, row)


def quantile_bins(features: Floats) -> Binned:
    """Replace each value of (row, feature) by the number of its quantile bin, and transpose."""
    edges = np.quantile(features, np.arange(1, BINS) / BINS, axis=0)
    return np.array([np.searchsorted(*pair) for pair in zip(edges.T, features.T, strict=True)], dtype=np.uint8)


def forest_importances(columns: Binned, target: Floats, trees: int, depth: int, random: np.random.Generator) -> Floats:
    """Each feature's mean share of the squared error that a tree removes, with bootstrapped rows."""
    total = np.zeros(len(columns))
    tried = int(np.sqrt(len(columns)))
    for _ in range(trees):
        weights = np.bincount(random.integers(len(target), size=len(target)), minlength=len(target)).astype(float)
        decrease = _grow(columns, weights * target, weights, depth, random.random((2**depth, tried)))
        total += decrease / (decrease.sum() or 1)
    return total / trees


@compiled_with_fast_sums
def _grow(columns: Binned, weighted: Floats, weights: Floats, depth: int, draws: Floats) -> Floats:
    """Nodes are numbered as in a heap, and each owns a stretch of `rows`. `draws` picks the features it tries."""
    decrease = np.zeros(len(columns))
    order = np.arange(len(columns))
    rows = np.flatnonzero(weights)
    starts = np.zeros(2 ** (depth + 1), np.intp)
    ends = np.zeros(2 ** (depth + 1), np.intp)
    ends[1] = len(rows)
    for node in range(1, 2**depth):
        node_rows = rows[starts[node] : ends[node]]
        best = MIN_GAIN
        feature = -1
        cut = 0
        for place in range(draws.shape[1] if len(node_rows) > 1 else 0):
            other = place + int(draws[node, place] * (len(order) - place))
            order[place], order[other] = order[other], order[place]
            gain, at = _best_cut(columns[order[place]], node_rows, weighted, weights)
            if gain > best:
                best = gain
                feature = order[place]
                cut = at
        if feature >= 0:
            decrease[feature] += best
            left_rows = 0
            for place in range(len(node_rows)):
                row = node_rows[place]
                node_rows[place], node_rows[left_rows] = node_rows[left_rows], row
                left_rows += columns[feature, row] <= cut
            starts[2 * node] = starts[node]
            ends[2 * node + 1] = ends[node]
            ends[2 * node] = starts[2 * node + 1] = starts[node] + left_rows
    return decrease


@compiled_with_fast_sums
def _best_cut(column: Binned, rows: Rows, weighted: Floats, weights: Floats) -> tuple[float, int]:
    sums = np.zeros(BINS)
    counts = np.zeros(BINS)
    for row in rows:
        sums[column[row]] += weighted[row]
        counts[column[row]] += weights[row]
    total = sums.sum()
    count = counts.sum()
    best = 0.0
    cut = 0
    left_sum = 0.0
    left_count = 0.0
    for place in range(BINS):
        left_sum += sums[place]
        left_count += counts[place]
        if 0 < left_count < count:
            gain = (left_sum - total * left_count / count) ** 2 * count / (left_count * (count - left_count))
            if gain > best:
                best = gain
                cut = place
    return best, cut
