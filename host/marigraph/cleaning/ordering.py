"""A file's rows in the order that the cleaner needs: one row to a time, in stretches of one sampling interval."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from marigraph_core.cleaning.samples import Floats, Indices

# The sampling has changed when this many steps in a row agree within a quarter, and differ by this ratio from before.
_STEADY_STEPS = 48
_CHANGE_RATIO = 1.5
# The interval of a record that has only one row, and the shortest interval of any.
_DEFAULT_INTERVAL_S = 60.0
_SHORTEST_INTERVAL_S = 0.001


class TimeOrder(NamedTuple):
    """Row numbers of the table. Rows with no time are in none of these."""

    rows: Indices  # one row for each time, in time order
    repeats: Indices  # the other rows of those times
    originals: Indices  # for each repeat, the row in `rows` that has its time


class Stretch(NamedTuple):
    """A part of a record that has one sampling interval."""

    start: int
    end: int
    interval: float


def in_time_order(times: NDArray[np.datetime64], level: Floats) -> TimeOrder:
    """Sort the rows. Of rows that share a time, the first one with a level is the original."""
    if (times[1:] > times[:-1]).all() and not np.isnat(times[:1]).any():
        return TimeOrder(np.arange(len(times)), np.arange(0), np.arange(0))
    order = np.lexsort((np.isnan(level), times))
    order = order[~np.isnat(times[order])]
    is_first = np.ones(len(order), bool)
    is_first[1:] = times[order[1:]] != times[order[:-1]]
    rows = order[is_first]
    return TimeOrder(rows, order[~is_first], rows[np.cumsum(is_first)[~is_first] - 1])


def stretches(seconds: Floats) -> list[Stretch]:
    """Cut increasing times where the sampling changes, as archives do from hourly to six minutes to one."""
    steps = np.diff(seconds).round(3)
    if not len(steps):
        return [Stretch(0, len(seconds), _DEFAULT_INTERVAL_S)]
    changes = np.flatnonzero(np.abs(np.diff(steps)) > steps[1:] / 4) + 1
    edges = np.concatenate([[0], changes, [len(steps)]])
    starts = [0]
    interval = None
    for run in np.flatnonzero(np.diff(edges) >= _STEADY_STEPS):
        step = steps[edges[run]]
        if interval and not 1 / _CHANGE_RATIO < step / interval < _CHANGE_RATIO:
            starts.append(edges[run] + 1)
        interval = step
    return [
        Stretch(start, end, max(float(np.median(steps[start:end])), _SHORTEST_INTERVAL_S))
        for start, end in pairwise([*starts, len(seconds)])
    ]
