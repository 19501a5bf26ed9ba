"""The median and the mean of a few numbers.

NumPy's `median` and `unique` load its masked arrays, and `statistics` loads decimal arithmetic. Together that is 2 MB
of the daemon's memory, so the gauge uses these.
"""

import math
from collections.abc import Collection, Iterable


def median(values: Iterable[float]) -> float:
    """Return the middle value, or the mean of the two middle ones. There must be at least one value."""
    ordered = sorted(values)
    return (ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2


def mean(values: Collection[float]) -> float:
    """Return the arithmetic mean. There must be at least one value."""
    return math.fsum(values) / len(values)


def median_low(values: Iterable[float]) -> float:
    """Return the middle value, or the lower of the two middle ones. There must be at least one value."""
    ordered = sorted(values)
    return ordered[(len(ordered) - 1) // 2]
