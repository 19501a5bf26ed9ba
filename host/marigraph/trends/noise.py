"""Models of the noise in mean sea level, and the Kalman filter that whitens it.

Every model is a sum of independent AR(1) components and white noise. One component gives the AR(1) noise that agencies
assume. Several components, with correlation times in a geometric series, give power-law noise, which has a long memory.
"""

from typing import NamedTuple

import numpy as np

from marigraph.trends.arrays import Floats, Integers

ROWS_PER_BLOCK = 64  # This bounds the filter's memory on a long record.
CORRELATION_TIMES = 0.5 * 5.0 ** np.arange(7)  # In rows. For monthly means, the longest is 650 years.
SPECTRAL_INDICES = np.linspace(0.2, 1.4, 13)
HIGHEST_HIDDEN_INDEX = 1.05  # Noise that is steeper than flicker noise is assumed only where the data show it.
ADDED_AR1_CORRELATION_TIME = CORRELATION_TIMES[1]
ADDED_WHITE_AND_AR1_VARIANCES = ((0, 0), (0.25, 0), (1, 0), (4, 0), (0, 2), (0, 8), (2, 8))


class NoiseFamily(NamedTuple):
    """A grid of noise models, with one row for each. Their common scale is left to the fit."""

    coefficients: Floats  # The correlation of each component from one row to the next.
    variances: Floats  # The variance of each component.
    white_variance: Floats
    prior: Floats  # The probability of each model before the data are seen.


def _ar1_family(probability: float) -> NoiseFamily:
    coefficients = np.sin(np.linspace(-0.6, 1.45, 60))  # Even steps in the arcsine give Jeffreys' prior.
    count = len(coefficients)
    prior = np.full(count, probability / count)
    return NoiseFamily(coefficients[:, None], np.ones((count, 1)), np.zeros(count), prior)


def _ar1_and_white_family(probability: float) -> NoiseFamily:
    grid = np.meshgrid(np.sin(np.linspace(0.1, 1.45, 20)), np.linspace(0.1, 0.9, 5))
    coefficients = grid[0].ravel()
    white_share = grid[1].ravel()
    weights = np.sqrt(1 - coefficients**2) * (1 - white_share)
    prior = probability * weights / weights.sum()
    return NoiseFamily(coefficients[:, None], 1 - white_share[:, None], white_share, prior)


def _power_law_family(probability: float) -> NoiseFamily:
    """The spectrum falls as frequency to the power of minus the spectral index. An index of 1 is flicker noise.

    Weather adds white or AR(1) noise, which could otherwise hide the long memory beneath it.
    """
    coefficients = np.exp(-1 / CORRELATION_TIMES)
    variances = []
    white_variance = []
    weights = []
    for spectral_index in SPECTRAL_INDICES:
        # These variances give the autocovariance of fractionally integrated noise, as a sum of exponentials.
        power_law = (np.sqrt(coefficients) / (1 - coefficients)) ** spectral_index / CORRELATION_TIMES
        # What is added is measured against the power law's own change from one row to the next.
        power_law /= power_law @ (1 - coefficients)
        for white, ar1 in ADDED_WHITE_AND_AR1_VARIANCES:
            if ar1 and spectral_index > HIGHEST_HIDDEN_INDEX:
                continue
            variances.append(power_law + ar1 * (CORRELATION_TIMES == ADDED_AR1_CORRELATION_TIME))
            white_variance.append(white)
            weights.append(spectral_index**2)  # A long memory is the safer assumption.
    count = len(variances)
    prior = probability * np.array(weights) / sum(weights)
    return NoiseFamily(np.tile(coefficients, (count, 1)), np.array(variances), np.array(white_variance), prior)


# A record of a few decades can hardly tell the families apart, so the prior matters. These probabilities make a 95%
# interval hold in flicker noise. The fit takes its solution from the first family.
AR1_NOISE = (_ar1_family(1.0),)
SHORT_MEMORY_NOISE = (_ar1_family(0.8), _ar1_and_white_family(0.2))
SEA_LEVEL_NOISE = (_ar1_family(0.05), _ar1_and_white_family(0.05), _power_law_family(0.9))


def whitened_products(row_numbers: Integers, columns: Floats, family: NoiseFamily) -> tuple[Floats, Floats]:
    """Whiten `columns` under each model of `family`.

    The Kalman filter's innovations are independent of each other, which is what least squares needs.

    Args:
        row_numbers: The place of each row in time, such as a count of months. They rise, and may have gaps.
        columns: One row for each row number.
        family: The noise models.

    Returns:
        For each model, the matrix `columns.T @ inverse(covariance) @ columns`, and the logarithm of the covariance's
        determinant.
    """
    model_count, component_count = family.variances.shape
    column_count = columns.shape[1]
    # The models lie along the last axis of each array, where NumPy is fastest.
    gaps, gap_of_row = np.unique(np.diff(row_numbers, append=row_numbers[-1] + 1), return_inverse=True)
    decay = family.coefficients.T[None] ** gaps[:, None, None]
    stationary = np.eye(component_count)[:, :, None] * family.variances.T
    covariance_decay = decay[:, :, None] * decay[:, None, :]
    process_noise = stationary * (1 - covariance_decay)

    state = np.zeros((component_count, column_count, model_count))
    covariance = stationary.copy()
    products = np.zeros((model_count, column_count, column_count))
    log_determinant = np.zeros(model_count)
    for first in range(0, len(columns), ROWS_PER_BLOCK):
        block = columns[first : first + ROWS_PER_BLOCK, :, None]
        innovations = np.empty((len(block), column_count, model_count))
        innovation_variances = np.empty((len(block), model_count))
        for place, gap in enumerate(gap_of_row[first : first + len(block)]):
            cross_covariance = covariance.sum(axis=0)
            innovation_variances[place] = cross_covariance.sum(axis=0) + family.white_variance
            innovations[place] = block[place] - state.sum(axis=0)
            gain = (cross_covariance / innovation_variances[place])[:, None]
            state += gain * innovations[place]
            state *= decay[gap, :, None]
            covariance -= gain * cross_covariance
            covariance *= covariance_decay[gap]
            covariance += process_noise[gap]
        whitened = np.ascontiguousarray((innovations / np.sqrt(innovation_variances)[:, None]).T)
        products += whitened @ whitened.transpose(0, 2, 1)
        log_determinant += np.log(innovation_variances).sum(axis=0)
    return products, log_determinant
