"""MIDAS (Blewitt and others, 2016): the median of slopes between days a year apart.

Pairing a year apart cancels the seasons, and the median stands outliers and unknown steps.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from marigraph.trends.red_noise import Floats
from marigraph_core.errors import InputError

TOLERANCE = 0.001  # years
FEWEST_YEARS = 3  # an unknown step spoils up to a year of pairs
FEWEST_PAIRS = 20
MAD_TO_SIGMA = 1.4826


class Velocity(NamedTuple):
    """In mm a year, with its standard error."""

    rate: float
    sigma: float


def midas(years: Floats, positions: Floats, steps: Sequence[float] = ()) -> list[Velocity]:
    """A velocity for each column of `positions`, in metres at rising decimal `years`. No pair crosses a step."""
    if years[-1] - years[0] < FEWEST_YEARS:
        raise InputError(f"The series spans {years[-1] - years[0]:.1f} years, and land motion needs {FEWEST_YEARS}.")
    breaks = np.sort(np.array(steps, float))
    backward = len(years) - 1 - _pairs(-years[::-1], -breaks[::-1])
    first, second = np.concatenate([_pairs(years, breaks), backward], axis=1)
    if len(first) < FEWEST_PAIRS:
        raise InputError(
            "Too few days lie a year apart with no step between them: give a longer series, or fewer steps."
        )
    slopes = 1000 * (positions[second] - positions[first]) / (years[second] - years[first])[:, None]
    return [_velocity(column) for column in slopes.T]


def _pairs(years: Floats, steps: Floats) -> NDArray[np.int64]:
    """Each day, with the day a year on. After a gap, the days that follow it take turns."""
    partners = np.searchsorted(years, years + 1 - TOLERANCE)
    next_steps = np.append(steps, np.inf)[np.searchsorted(steps + TOLERANCE, years, "right")]
    ends = np.searchsorted(years, next_steps - TOLERANCE, "right")
    pairs, turn = [], 0
    for day in np.flatnonzero(partners < ends).tolist():
        partner = int(partners[day])
        turn = max(turn, partner)
        if years[partner] - years[day] >= 1 + TOLERANCE:
            partner = turn if turn < ends[day] else partner
            turn = partner + 1
        pairs.append((day, partner))
    return np.array(pairs, np.int64).reshape(-1, 2).T


def _velocity(slopes: Floats) -> Velocity:
    rate, scatter = _median_and_scatter(slopes)
    if scatter:  # a series without noise would otherwise lose every slope
        slopes = slopes[np.abs(slopes - rate) < 2 * scatter]
        rate, scatter = _median_and_scatter(slopes)
    # Each day serves in about four pairs, and the 3 allows for noise that is correlated in time.
    return Velocity(rate, 3 * math.sqrt(math.pi / 2) * scatter / math.sqrt(len(slopes) / 4))


def _median_and_scatter(slopes: Floats) -> tuple[float, float]:
    median = float(np.median(slopes))
    return median, MAD_TO_SIGMA * float(np.median(np.abs(slopes - median)))
