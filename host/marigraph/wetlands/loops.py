"""The two loops that visit every pixel, compiled by Numba. They release the GIL, so threads can share the cores."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

BATCH = 256  # pixels at a time: with their features, they stay in the first-level cache
SIGMAS = 5  # a lead this sure is overturned under once in 100,000, even where the whole forest is tied
LEAF = 1 << 31  # set in a link that leads to a class, and not to another split
# A split sends a pixel to `links[1]` if its feature is above the threshold. `start` is the feature's row × BATCH.
SPLIT = np.dtype([("threshold", "f4"), ("start", "u4"), ("links", "u4", 2)])


def _compiled(loop: Callable[..., None]) -> Any:
    try:
        return numba.njit(loop, nogil=True, cache=True, error_model="numpy")
    except RuntimeError:  # no folder can be written, to keep it in
        return numba.njit(loop, nogil=True, error_model="numpy")


@_compiled
def medians(stack: Any, out: Any) -> None:
    """The median over the first axis of `stack`, leaving out NaN."""
    dates, size = stack.shape
    ranked, counts = np.empty((dates, BATCH), np.float32), np.empty(BATCH, np.int32)
    rising = np.empty(BATCH, np.float32)
    for first in range(0, size, BATCH):
        batch = min(BATCH, size - first)
        counts[:] = 0
        # An insertion sort of every pixel at once. It has no branches, so it compiles to vector instructions.
        for date in range(dates):
            values = stack[date, first : first + batch]
            for pixel in range(batch):
                known = values[pixel] == values[pixel]
                counts[pixel] += known
                rising[pixel] = values[pixel] if known else np.float32(np.inf)
            for rank in range(date):
                for pixel in range(BATCH):
                    held, new = ranked[rank, pixel], rising[pixel]
                    ranked[rank, pixel] = new if new < held else held
                    rising[pixel] = held if new < held else new
            for pixel in range(BATCH):
                ranked[date, pixel] = rising[pixel]
        for pixel in range(batch):
            count = counts[pixel]
            middle = (ranked[max(count - 1, 0) // 2, pixel] + ranked[count // 2, pixel]) / 2
            out[first + pixel] = middle if count else np.nan


@_compiled
def vote(splits: Any, roots: Any, classes: int, features: Any, winners: Any) -> None:
    """The class that most trees give each pixel; of equals, the first.

    A batch goes down each tree together, a level at a time and with no branch to mispredict.
    A pixel leaves the batch once its leader is beyond reach, or SIGMAS ahead: the trees are drawn alike, so those
    that have voted are a fair sample of them all.
    """
    values, votes = np.empty(len(features) * BATCH, np.float32), np.empty((BATCH, classes), np.int32)
    undecided, reached = np.empty(BATCH, np.uint32), np.empty(BATCH, np.uint32)
    pixels, nodes = np.empty(BATCH, np.uint32), np.empty(BATCH, np.uint32)
    for first in range(0, len(winners), BATCH):
        count = min(BATCH, len(winners) - first)
        for feature in range(len(features)):
            for pixel in range(count):
                values[feature * BATCH + pixel] = features[feature, first + pixel]
        votes[:] = 0
        undecided[:] = np.arange(BATCH)
        for tree in range(len(roots)):
            for at in range(count):
                pixels[at], nodes[at] = undecided[at], roots[tree]
            descending = np.uint64(count)  # unsigned, so that Numba adds no test for a negative index
            while descending:
                kept = np.uint64(0)
                for place in range(descending):
                    each, split = pixels[place], splits[nodes[place]]
                    link = split.links[np.uint64(values[split.start + each] > split.threshold)]
                    reached[each], pixels[kept], nodes[kept] = link, each, link
                    kept += np.uint64(link < LEAF)
                descending = kept
            for at in range(count):
                votes[undecided[at], np.uint8(reached[undecided[at]])] += 1

            remaining = len(roots) - 1 - tree
            if remaining % 8 == 0 and (tree >= 16 or not remaining):
                still = 0
                for at in range(count):
                    each = undecided[at]
                    leader, most, second = 0, -1, -1
                    for kind in range(classes):
                        second = max(second, min(most, votes[each, kind]))
                        leader = kind if votes[each, kind] > most else leader
                        most = max(most, votes[each, kind])
                    winners[first + each], undecided[still] = leader, each
                    lead, variance = most - second, (most + second) * remaining / len(roots)
                    still += (lead <= remaining) & (lead * lead <= SIGMAS**2 * variance)
                count = still
