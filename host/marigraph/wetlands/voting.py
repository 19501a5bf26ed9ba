"""The majority vote of a forest's trees for each pixel, compiled."""

from typing import Any

import numpy as np

from marigraph.compiled import compiled
from marigraph.wetlands.trees import LEAF

BATCH = 256  # This many pixels, with their features, stay in the first-level cache.
# A lead of this many standard errors is overturned less than once in 100,000, even if the whole forest is tied.
SAFE_LEAD_SIGMAS = 5
FIRST_COUNT_AFTER_TREES = 16
COUNT_EVERY_TREES = 8
# A split sends a pixel to `links[1]` if its feature is above the threshold. `start` is the feature's row × BATCH.
SPLIT = np.dtype([("threshold", "f4"), ("start", "u4"), ("links", "u4", 2)])


@compiled
def vote(splits: Any, roots: Any, classes: int, features: Any, winners: Any) -> None:
    """Write the class that most trees give each pixel into `winners`. A tie goes to the first class.

    A batch of pixels descends each tree together, one level at a time, so the processor has no branch to predict.
    A pixel leaves the batch when its leading class cannot be caught, or is SAFE_LEAD_SIGMAS ahead. That is sound
    because the trees that have voted are a random sample of the forest.
    """
    values = np.empty(len(features) * BATCH, np.float32)
    votes = np.empty((BATCH, classes), np.int32)
    undecided = np.empty(BATCH, np.uint32)
    reached = np.empty(BATCH, np.uint32)
    pixels = np.empty(BATCH, np.uint32)
    nodes = np.empty(BATCH, np.uint32)
    for first in range(0, len(winners), BATCH):
        count = min(BATCH, len(winners) - first)
        for feature in range(len(features)):
            for column in range(count):
                values[feature * BATCH + column] = features[feature, first + column]
        votes[:] = 0
        for at in range(BATCH):
            undecided[at] = at
        for tree in range(len(roots)):
            for at in range(count):
                pixels[at] = undecided[at]
                nodes[at] = roots[tree]
            descending = np.uint64(count)  # Numba adds no test for a negative index if it is unsigned.
            while descending:
                kept = np.uint64(0)
                for place in range(descending):
                    pixel = pixels[place]
                    split = splits[nodes[place]]
                    link = split.links[np.uint64(values[split.start + pixel] > split.threshold)]
                    reached[pixel] = link
                    pixels[kept] = pixel
                    nodes[kept] = link
                    kept += np.uint64(link < LEAF)
                descending = kept
            for at in range(count):
                votes[undecided[at], np.uint8(reached[undecided[at]])] += 1

            remaining = len(roots) - 1 - tree
            if remaining % COUNT_EVERY_TREES == 0 and (tree >= FIRST_COUNT_AFTER_TREES or not remaining):
                count = _count_votes(votes, undecided[:count], remaining, len(roots), winners[first:])


@compiled
def _count_votes(votes: Any, undecided: Any, remaining: int, trees: int, winners: Any) -> int:
    """Record each pixel's leading class. Move the pixels still in doubt to the front, and return their number."""
    in_doubt = 0
    for pixel in undecided:
        leader = 0
        most = -1
        second = -1
        for label in range(votes.shape[1]):
            second = max(second, min(most, votes[pixel, label]))
            leader = label if votes[pixel, label] > most else leader
            most = max(most, votes[pixel, label])
        winners[pixel] = leader
        undecided[in_doubt] = pixel
        lead = most - second
        variance = (most + second) * remaining / trees
        in_doubt += (lead <= remaining) & (lead * lead <= SAFE_LEAD_SIGMAS**2 * variance)
    return in_doubt
