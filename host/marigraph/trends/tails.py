"""Fits the upper tail of a distribution by maximum likelihood (Coles, 2001, chapters 3, 4 and 7).

Both usual methods are one Poisson point process. A height `y` above a base is passed at a yearly rate of

    rate * (1 + shape * y / scale) ** (-1 / shape).

Peaks over a threshold then follow the generalised Pareto distribution, and annual maxima the generalised extreme value
distribution. The best `rate` has a closed form, so only shape and scale are searched. They are searched on a grid,
which cannot fail to converge, and which also gives the profile-likelihood interval.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import boxcox, chdtri

from marigraph.trends.arrays import Floats

LOWEST_SHAPE = -0.95  # From −1 down, the likelihood has no maximum.
HIGHEST_SHAPE = 1.0  # From here up, the peaks would have no finite mean.
SCALE_RANGE = (0.005, 20)  # In standard deviations of the peaks.
COARSE_POINTS = 61
FINE_POINTS = 151
ZOOM_LOG_LIKELIHOOD = 6.0  # The fine grid covers all that is within this of the coarse grid's best.
INTERVAL_LOG_LIKELIHOOD = float(chdtri(1, 0.05)) / 2
NEARLY_ZERO_SHAPE = 1e-9


class _Grid(NamedTuple):
    """Points of the parameter space, each with its best rate."""

    shapes: Floats
    scales: Floats
    rates: Floats
    log_likelihoods: Floats

    def within(self, drop: float) -> "_Grid":
        is_near = self.log_likelihoods >= self.log_likelihoods.max() - drop
        return _Grid(*(values[is_near] for values in self))

    def heights(self, yearly_rate: float, rate_factor: Floats | float = 1.0) -> Floats:
        return np.asarray(self.scales * boxcox(self.rates * rate_factor / yearly_rate, self.shapes))


@dataclass(frozen=True)
class Tail:
    """A fitted tail. Heights are in metres above the base."""

    _best: _Grid
    _confidence_region: _Grid
    _peak_count: int

    @property
    def shape(self) -> float:
        """Negative if the tail has an upper bound, and zero if it is exponential."""
        return round(float(self._best.shapes[0]), 4)

    def height(self, yearly_rate: float) -> tuple[float, float, float]:
        """Return the height that is passed `yearly_rate` times a year, and the ends of its 95% interval."""
        region = self._confidence_region
        # What a point leaves of the interval's likelihood is spent on the rate, whose logarithm has variance 1 / n.
        spare = region.log_likelihoods - (region.log_likelihoods.max() - INTERVAL_LOG_LIKELIHOOD)
        rate_factor = np.exp(np.sqrt(2 * np.maximum(spare, 0) / self._peak_count))
        lower = region.heights(yearly_rate, 1 / rate_factor).min()
        upper = region.heights(yearly_rate, rate_factor).max()
        best = float(self._best.heights(yearly_rate)[0])
        return best, min(float(lower), best), max(float(upper), best)


def fit_tail(heights: Floats, years: float | None) -> Tail:
    """Fit peaks over a threshold, or annual maxima.

    The shape is taken as zero unless Akaike's criterion prefers another. The interval always leaves it free.

    Args:
        heights: Metres above the base, which is the threshold or the lowest annual maximum. They must not all be equal.
        years: The time in which the peaks were seen, or None for annual maxima.
    """
    shapes = np.linspace(LOWEST_SHAPE, HIGHEST_SHAPE, COARSE_POINTS)
    scales = heights.std() * np.geomspace(*SCALE_RANGE, COARSE_POINTS)
    shape_step = shapes[1] - shapes[0]
    scale_ratio = scales[1] / scales[0]
    near = _evaluate(heights, years, shapes, scales).within(ZOOM_LOG_LIKELIHOOD)

    lowest_shape = max(near.shapes.min() - shape_step, LOWEST_SHAPE)
    highest_shape = min(near.shapes.max() + shape_step, HIGHEST_SHAPE)
    shapes = np.linspace(lowest_shape, highest_shape, FINE_POINTS)
    scales = np.geomspace(near.scales.min() / scale_ratio, near.scales.max() * scale_ratio, FINE_POINTS)
    free = _evaluate(heights, years, shapes, scales)
    exponential = _evaluate(heights, years, np.zeros(1), np.geomspace(scales[0], scales[-1], 10 * FINE_POINTS))

    parameters = 3 if years is None else 2  # Annual maxima have a location too.
    needs_shape = _aicc(free, parameters, len(heights)) < _aicc(exponential, parameters - 1, len(heights))
    best = free if needs_shape else exponential
    return Tail(best.within(0), free.within(INTERVAL_LOG_LIKELIHOOD), len(heights))


def _aicc(grid: _Grid, parameters: int, count: int) -> float:
    """Return Akaike's information criterion, corrected for a small sample. Lower is better."""
    return float(2 * parameters * count / (count - parameters - 1) - 2 * grid.log_likelihoods.max())


def _evaluate(heights: Floats, years: float | None, shapes: Floats, scales: Floats) -> _Grid:
    """Return every pair of shape and scale under which all the heights are possible."""
    count = len(heights)
    rows = []
    for shape in np.where(shapes == 0, NEARLY_ZERO_SHAPE, shapes):
        possible = scales[scales > -shape * heights.max()]
        # This is minus the logarithm of the rate of passing each height, relative to the rate at the base.
        reduced = np.log1p(shape * heights / possible[:, None]) / shape
        exposure_years = np.exp(-reduced).sum(axis=1) if years is None else np.full(len(possible), years)
        rates = count / exposure_years
        log_likelihoods = count * np.log(rates / possible) - (1 + shape) * reduced.sum(axis=1)
        rows.append([np.full(len(possible), shape), possible, rates, log_likelihoods])
    return _Grid(*(np.concatenate(column) for column in zip(*rows, strict=True)))
