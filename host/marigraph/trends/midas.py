"""MIDAS (Blewitt and others, 2016): a site's velocity as the median of the slopes between days a year apart.

Pairing days a year apart cancels the seasons, and the median resists outliers and unknown steps.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from marigraph.trends.arrays import Floats, Integers, robust_sigma
from marigraph_core.errors import InputError
from marigraph_core.units import MILLIMETRES_PER_METRE

TOLERANCE_YEARS = 0.001
FEWEST_YEARS = 3  # An unknown step spoils up to a year of pairs.
FEWEST_PAIRS = 20
TRIM_SIGMAS = 2
PAIRS_PER_DAY = 4  # Each day serves in about this many pairs, so they are not independent.
CORRELATED_NOISE_FACTOR = 3  # The paper's own allowance for noise that is correlated in time.
MEDIAN_ERROR_FACTOR = math.sqrt(math.pi / 2)  # The standard error of a median over that of a mean.


class Velocity(NamedTuple):
    """A rate in mm a year, with its standard error."""

    rate: float
    sigma: float


def midas(years: Floats, positions: Floats, steps: Sequence[float] = ()) -> list[Velocity]:
    """Return a velocity for each column of `positions`.

    Args:
        years: The decimal year of each day, in rising order.
        positions: One row for each day, in metres.
        steps: The decimal years of known steps. No pair of days crosses one.

    Raises:
        InputError: The series is too short, or gives too few pairs.
    """
    if years[-1] - years[0] < FEWEST_YEARS:
        raise InputError(f"The series spans {years[-1] - years[0]:.1f} years, and land motion needs {FEWEST_YEARS}.")
    step_years = np.sort(np.array(steps, float))
    forward_pairs = _pair_days(years, step_years)
    backward_pairs = len(years) - 1 - _pair_days(-years[::-1], -step_years[::-1])
    first, second = np.concatenate([forward_pairs, backward_pairs], axis=1)
    if len(first) < FEWEST_PAIRS:
        raise InputError(
            "Too few days lie a year apart with no step between them: give a longer series, or fewer steps."
        )
    movements_mm = MILLIMETRES_PER_METRE * (positions[second] - positions[first])
    slopes = movements_mm / (years[second] - years[first])[:, None]
    return [_trimmed_median(column) for column in slopes.T]


def _pair_days(years: Floats, steps: Floats) -> Integers:
    """Pair each day with the day a year later. If that falls in a gap, the days after the gap are used in turn."""
    year_later = np.searchsorted(years, years + 1 - TOLERANCE_YEARS)
    next_steps = np.append(steps, np.inf)[np.searchsorted(steps + TOLERANCE_YEARS, years, "right")]
    segment_ends = np.searchsorted(years, next_steps - TOLERANCE_YEARS, "right")
    pairs = []
    next_unused = 0
    for day in np.flatnonzero(year_later < segment_ends).tolist():
        partner = int(year_later[day])
        next_unused = max(next_unused, partner)
        if years[partner] - years[day] >= 1 + TOLERANCE_YEARS:
            if next_unused < segment_ends[day]:
                partner = next_unused
            next_unused = partner + 1
        pairs.append((day, partner))
    return np.array(pairs, np.int64).reshape(-1, 2).T


def _trimmed_median(slopes: Floats) -> Velocity:
    residuals = slopes - np.median(slopes)
    scatter = robust_sigma(residuals)
    if scatter > 0:  # A series without noise would otherwise lose every slope.
        slopes = slopes[np.abs(residuals) < TRIM_SIGMAS * scatter]
    rate = float(np.median(slopes))
    standard_error = MEDIAN_ERROR_FACTOR * robust_sigma(slopes - rate) / math.sqrt(len(slopes) / PAIRS_PER_DAY)
    return Velocity(rate, CORRELATED_NOISE_FACTOR * standard_error)
