"""Growing the classification trees of a random forest: CART with the Gini impurity, to pure leaves.

A mapping grows eleven forests, and scikit-learn spends most of that time sorting each node's pixels again. Here each
feature is sorted once for a whole forest, and a split keeps that order. The random draws follow scikit-learn's, so a
seed gives the same trees as `RandomForestClassifier`.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from marigraph.compiled import compiled
from marigraph.wetlands.bands import Pixels

PREDICTORS = 5  # the number of features that each split tries
LEAF = 1 << 31  # This bit is set in a link that holds a class, and not the number of another split.
MAX_SEED = 2**31 - 1
MIN_DIFFERENCE = np.float32(1e-7)  # Values closer than this count as equal.

Indices = NDArray[np.int64]


class Tree(NamedTuple):
    """The splits of one tree. The first is the root."""

    features: Indices
    thresholds: NDArray[np.float64]
    links: Indices  # (split, side): the left side holds the values up to the threshold
    impurity_decrease: NDArray[np.float64]  # by feature


def grow_trees(features: Pixels, labels: Indices, count: int, seed: int) -> Iterator[Tree]:
    """Yield `count` trees, each from a bootstrap sample of the columns of `features`."""
    pixels = len(labels)
    classes = int(labels.max()) + 1
    order = np.argsort(features, axis=1).astype(np.uint32)
    random = np.random.RandomState(seed)
    for tree_seed in random.randint(MAX_SEED, size=count):
        random.seed(tree_seed)
        weights = np.bincount(random.randint(pixels, size=pixels), minlength=pixels)
        random.seed(tree_seed)
        state = random.randint(MAX_SEED, size=1)
        yield Tree(*_grow(features, labels, weights, order, classes, state))


@compiled
def _grow(features: Any, labels: Any, weights: Any, order: Any, classes: int, state: Any) -> Any:
    """Grow one tree, depth first. Each node owns the same slice of every row of `sample`."""
    sample, size = _bootstrap_sample(order, weights)
    split_features = np.zeros(size, np.int64)
    thresholds = np.zeros(size, np.float64)
    links = np.zeros(2 * size, np.int64)
    decrease = np.zeros(len(features), np.float64)
    counts = np.zeros(classes, np.int64)
    left_counts = np.zeros(classes, np.int64)
    scratch = np.zeros(size, np.uint32)
    candidates = np.zeros(len(features), np.int64)
    constants = np.zeros(len(features), np.int64)
    for feature in range(len(features)):
        candidates[feature] = feature

    splits = 0
    # A waiting node is its slice, the place of its link in `links`, and the number of features constant in it.
    waiting = [(0, size, -1, 0)]
    while waiting:
        start, end, link, known = waiting.pop()
        for label in range(classes):
            counts[label] = 0
        for pixel in sample[0, start:end]:
            counts[labels[pixel]] += weights[pixel]
        majority = 0
        total = 0
        squares = 0
        for label in range(classes):
            total += counts[label]
            squares += counts[label] * counts[label]
            if counts[label] > counts[majority]:
                majority = label

        feature = -1
        if counts[majority] < total:
            node = (features, labels, weights, sample, start, end, counts, left_counts, total, squares)
            feature, middle, impurity, known = _best_split(node, candidates, constants, known, state)
        if feature < 0:
            if link >= 0:
                links[link] = LEAF + majority
            else:  # The root is a leaf, which is stored as a split with equal sides.
                links[0] = LEAF + majority
                links[1] = LEAF + majority
                splits = 1
            continue

        values = features[feature]
        threshold = values[sample[feature, middle - 1]] / 2.0 + values[sample[feature, middle]] / 2.0
        split_features[splits] = feature
        thresholds[splits] = threshold
        decrease[feature] += total - squares / total - impurity
        if link >= 0:
            links[link] = splits
        for row in range(len(sample)):
            _partition(sample[row, start:end], values, threshold, scratch)
        waiting.append((middle, end, 2 * splits + 1, known))
        waiting.append((start, middle, 2 * splits, known))
        splits += 1
    return split_features[:splits], thresholds[:splits], links[: 2 * splits].reshape(splits, 2), decrease


@compiled
def _bootstrap_sample(order: Any, weights: Any) -> Any:
    """Return the pixels that were drawn, sorted by each feature, and their number."""
    sample = np.zeros((len(order), len(weights)), np.uint32)
    size = 0
    for feature in range(len(order)):
        size = 0
        for pixel in order[feature]:
            sample[feature, size] = pixel
            size += weights[pixel] > 0
    return sample, size


@compiled
def _best_split(node: Any, candidates: Any, constants: Any, known: int, state: Any) -> Any:
    """Try PREDICTORS features, drawn without replacement, or more until one of them is not constant.

    `candidates` begins with the `known` features that are constant in the parent, and `constants` keeps their order.

    Returns:
        The best feature (-1 if there is none), the start of the right side, the weighted impurity of the two sides,
        and the number of constant features.
    """
    features, _, _, sample, start, end, _, _, _, _ = node
    best_feature = -1
    best_middle = 0
    best_impurity = np.inf
    untried = len(candidates)
    draws = 0
    known_drawn = 0
    found = 0
    while untried > known + found and (draws < PREDICTORS or draws <= found + known_drawn):
        draws += 1
        place = known_drawn + _xorshift(state) % (untried - found - known_drawn)
        if place < known:
            _swap(candidates, place, known_drawn)
            known_drawn += 1
            continue
        place += found
        feature = candidates[place]
        if features[feature, sample[feature, end - 1]] <= features[feature, sample[feature, start]] + MIN_DIFFERENCE:
            _swap(candidates, place, known + found)
            found += 1
            continue
        untried -= 1
        _swap(candidates, place, untried)
        impurity, middle = _best_cut(node, feature)
        if impurity < best_impurity:
            best_feature = feature
            best_middle = middle
            best_impurity = impurity
    for place in range(known):
        candidates[place] = constants[place]
    for place in range(known, known + found):
        constants[place] = candidates[place]
    return best_feature, best_middle, best_impurity, known + found


@compiled
def _best_cut(node: Any, feature: int) -> Any:
    """Return the least weighted Gini impurity that a cut of one feature gives, and the start of its right side."""
    features, labels, weights, sample, start, end, counts, left_counts, total, right_squares = node
    values = features[feature]
    pixels = sample[feature, start:end]
    for label in range(len(counts)):
        left_counts[label] = 0
    left = 0
    left_squares = 0
    best_impurity = np.inf
    best_middle = 0
    for place in range(len(pixels) - 1):
        pixel = pixels[place]
        label = labels[pixel]
        weight = weights[pixel]
        left_squares += weight * (2 * left_counts[label] + weight)
        right_squares -= weight * (2 * (counts[label] - left_counts[label]) - weight)
        left_counts[label] += weight
        left += weight
        if values[pixels[place + 1]] > values[pixel] + MIN_DIFFERENCE:
            right = total - left
            impurity = right * (1.0 - right_squares / (right * right)) + left * (1.0 - left_squares / (left * left))
            if impurity < best_impurity:
                best_impurity = impurity
                best_middle = start + place + 1
    return best_impurity, best_middle


@compiled
def _partition(pixels: Any, values: Any, threshold: float, scratch: Any) -> None:
    """Move the pixels with values up to `threshold` to the front. Both sides keep their order."""
    left = np.uint64(0)  # Numba adds no test for a negative index if it is unsigned.
    right = np.uint64(0)
    for pixel in pixels:
        pixels[left] = pixel
        scratch[right] = pixel
        left += np.uint64(values[pixel] <= threshold)
        right += np.uint64(values[pixel] > threshold)
    for place in range(right):
        pixels[left + place] = scratch[place]


@compiled
def _swap(items: Any, first: int, second: int) -> None:
    items[first], items[second] = items[second], items[first]


@compiled
def _xorshift(state: Any) -> Any:
    """Advance Marsaglia's 32-bit xorshift generator, and return 31 random bits."""
    bits = max(state[0], 1)
    bits ^= (bits << 13) & 0xFFFFFFFF
    bits ^= bits >> 17
    bits ^= (bits << 5) & 0xFFFFFFFF
    state[0] = bits
    return bits & MAX_SEED
