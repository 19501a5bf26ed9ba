"""Generalised least squares for a series with gaps, whose noise is correlated and not known.

A short record leaves the noise itself uncertain, so one estimated noise model would give intervals that are too narrow.
The fit is therefore made under many models, which are weighted by their restricted likelihood (model averaging).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from scipy.special import ndtr, ndtri

from marigraph.trends.arrays import Floats, Integers
from marigraph.trends.noise import SEA_LEVEL_NOISE, NoiseFamily, whitened_products

Z95 = float(ndtri(0.975))
NEGLIGIBLE_WEIGHT = 1e-6
TRIAL_WIDTHS = 200
LEAST_SQUARES_SUM = 1e-18  # A series with no noise must not give the logarithm of zero.


@dataclass(frozen=True)
class Regression:
    """The fitted coefficients, with their distribution under each noise model that the data allow."""

    solution: Floats  # Under AR(1) noise, as agencies publish it. The other models only widen its interval.
    autocorrelation: float  # The AR(1) coefficient.
    _weights: Floats
    _solutions: Floats
    _variances: Floats

    def ci95(self, column: int) -> float:
        """Return half the width of the 95% interval of one coefficient."""
        offsets = np.abs(self._solutions[:, column] - self.solution[column])
        sigmas = np.sqrt(self._variances[:, column])
        # The mixture's width lies between those of its narrowest and its widest member.
        widths = np.geomspace((Z95 * sigmas).min(), (offsets + Z95 * sigmas).max(), TRIAL_WIDTHS)[:, None]
        probabilities = (ndtr((widths - offsets) / sigmas) - ndtr((-widths - offsets) / sigmas)) @ self._weights
        return float(np.interp(0.95, probabilities, widths[:, 0]))


class WhitenedSeries:
    """A series and the columns that may explain it, under each noise model. Whitening is most of the cost of a fit.

    Args:
        row_numbers: The place of each row in time, such as a count of months. They rise, and may have gaps.
        design: One row for each value, and one column for each coefficient.
        values: The series.
        noise: The noise models to weigh. The first family is plain AR(1).
    """

    def __init__(self, row_numbers: Integers, design: Floats, values: Floats, noise: Sequence[NoiseFamily]) -> None:
        # Families with as many components as each other go through the filter together, which saves a loop over rows.
        groups = (group for _, group in groupby(noise, key=lambda family: family.variances.shape[1]))
        joined = [NoiseFamily(*map(np.concatenate, zip(*group, strict=True))) for group in groups]
        whitened = [whitened_products(row_numbers, np.column_stack([design, values]), family) for family in joined]
        self._products = np.concatenate([each for each, _ in whitened])
        self._log_determinant = np.concatenate([each for _, each in whitened])
        self._noise = noise
        self._row_count = len(values)

    def fit(self, prior_sigmas: Floats, *, ar1_only: bool = False) -> Regression:
        """Fit the first columns of the design, one for each of `prior_sigmas`.

        Args:
            prior_sigmas: For each coefficient, the standard deviation of a normal prior about zero, or infinity.
            ar1_only: Whether to weigh only the first family of noise models.
        """
        noise = self._noise[:1] if ar1_only else self._noise
        models = np.arange(sum(len(family.prior) for family in noise))
        columns = np.append(np.arange(len(prior_sigmas)), -1)
        products = self._products[np.ix_(models, columns, columns)]
        return _average_models(products, self._log_determinant[models], self._row_count, noise, prior_sigmas)


def regress(
    row_numbers: Integers, design: Floats, values: Floats, noise: Sequence[NoiseFamily] = SEA_LEVEL_NOISE
) -> Regression:
    """Fit `values` as `design @ solution`, with no prior. The arguments are those of `WhitenedSeries`."""
    return WhitenedSeries(row_numbers, design, values, noise).fit(np.full(design.shape[1], np.inf))


def _average_models(
    products: Floats, log_determinant: Floats, row_count: int, noise: Sequence[NoiseFamily], prior_sigmas: Floats
) -> Regression:
    has_prior = np.isfinite(prior_sigmas)

    # A prior is a ridge penalty, whose weight depends on the size of the noise. A first, free fit gives that size.
    _, _, squares = _solve(products)
    penalties = squares[:, None] / (row_count - len(prior_sigmas)) / prior_sigmas**2
    diagonal = np.arange(len(prior_sigmas))
    products[:, diagonal, diagonal] += penalties
    solutions, inverses, squares = _solve(products)

    degrees_of_freedom = row_count - int((~has_prior).sum())
    log_likelihood = np.linalg.slogdet(inverses)[1] - log_determinant - degrees_of_freedom * np.log(squares)
    log_likelihood = (log_likelihood + np.log(penalties[:, has_prior]).sum(axis=1)) / 2
    # Dividing by two fewer gives the variance of Student's t distribution.
    variances = inverses[:, diagonal, diagonal] * (squares / (degrees_of_freedom - 2))[:, None]

    ar1_count = len(noise[0].prior)
    ar1_weights = _posterior(log_likelihood[:ar1_count], noise[0].prior)
    weights = _posterior(log_likelihood, np.concatenate([family.prior for family in noise]))
    likely = weights > NEGLIGIBLE_WEIGHT
    return Regression(
        solution=ar1_weights @ solutions[:ar1_count],
        autocorrelation=float(ar1_weights @ noise[0].coefficients[:, 0]),
        _weights=weights[likely],
        _solutions=solutions[likely],
        _variances=variances[likely],
    )


def _solve(products: Floats) -> tuple[Floats, Floats, Floats]:
    """Return each model's solution, the inverse of its normal matrix, and its residual sum of squares."""
    inverses = np.linalg.inv(products[:, :-1, :-1])
    moments = products[:, :-1, -1]
    solutions = np.einsum("mij,mj->mi", inverses, moments)
    squares = products[:, -1, -1] - (solutions * moments).sum(axis=1)
    return solutions, np.asarray(inverses, np.float64), np.maximum(squares, LEAST_SQUARES_SUM)


def _posterior(log_likelihood: Floats, prior: Floats) -> Floats:
    weights = prior * np.exp(log_likelihood - log_likelihood.max())
    return np.asarray(weights / weights.sum())
