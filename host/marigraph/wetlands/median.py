"""The median of each pixel over a stack of scenes, compiled."""

from typing import Any

import numpy as np

from marigraph.compiled import compiled

BATCH = 256  # This many pixels stay in the first-level cache.


@compiled
def nan_median(stack: Any, out: Any) -> None:
    """Write the median over the first axis of `stack` into `out`. NaN is left out."""
    dates, size = stack.shape
    ranked = np.empty((dates, BATCH), np.float32)
    counts = np.empty(BATCH, np.int32)
    inserted = np.empty(BATCH, np.float32)
    for first in range(0, size, BATCH):
        batch = min(BATCH, size - first)
        counts[:] = 0
        # This is an insertion sort of all pixels at once. It has no branches, so it compiles to vector instructions.
        for date in range(dates):
            values = stack[date, first : first + batch]
            for pixel in range(batch):
                known = not np.isnan(values[pixel])
                counts[pixel] += known
                inserted[pixel] = values[pixel] if known else np.float32(np.inf)
            for rank in range(date):
                for pixel in range(BATCH):
                    old = ranked[rank, pixel]
                    new = inserted[pixel]
                    ranked[rank, pixel] = new if new < old else old
                    inserted[pixel] = old if new < old else new
            for pixel in range(BATCH):
                ranked[date, pixel] = inserted[pixel]
        for pixel in range(batch):
            count = counts[pixel]
            middle = (ranked[max(count - 1, 0) // 2, pixel] + ranked[count // 2, pixel]) / 2
            out[first + pixel] = middle if count else np.nan
