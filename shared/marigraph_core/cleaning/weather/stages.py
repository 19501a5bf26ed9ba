"""From daily rows to a coefficient for each term: least squares, then the three FastICA stages.

Pressure is nearly Gaussian, so FastICA alone cannot tell one rotation from another, and its coefficients
wander by a factor of two. Each stage therefore starts from least squares, and moves only as far as the evidence goes.
"""

import math

import numpy as np

from marigraph_core.cleaning.fastica import CONTRASTS, Stopping, fastica
from marigraph_core.cleaning.samples import Floats
from marigraph_core.cleaning.weather.history import ROW_DATUM, ROW_DAY, ROW_LEVEL
from marigraph_core.cleaning.weather.terms import PRIOR_MEAN, PRIOR_SIGMA, STAGE_MASKS, TEMPERATURE_NOW, TERM_COUNT

LEAST_DAYS = 7
LEAST_DAYS_FOR_FASTICA = 90
NOISE_M2_DAYS = 0.007  # the variance that the weather leaves unexplained, times the days for which it persists
PREWHITENING = 0.3  # This share of each day is taken from the next, so that one odd season cannot rule the fit.
ROTATION_PRIOR_SIGMA = math.radians(2)
LARGEST_ROTATION = math.radians(3)
BLOCK_DAYS = 15  # Standard errors come from blocks of this length, because one day is much like the next.
LEAST_SIGMA_M = 1e-5  # A smaller signal gives FastICA nothing to separate.
FASTICA_STOPPING = Stopping(reset_after=10)

# The coefficient of the present temperature is the sensor's error, which `history` measures.
IS_FITTED = np.arange(TERM_COUNT) != TEMPERATURE_NOW


def fit(rows: Floats, normals: Floats, temperature_error: float) -> Floats:
    """Return the metres of level for a unit of each term.

    Args:
        rows: Those of `WeatherHistory`.
        normals: Each term's usual value.
        temperature_error: The sensor's, in m/°C.
    """
    prior = np.where(IS_FITTED, PRIOR_MEAN, temperature_error)
    if len(rows) <= LEAST_DAYS:
        return prior
    anomalies = _anomalies(rows, normals)
    terms = anomalies[:, :TERM_COUNT] * IS_FITTED
    unexplained = anomalies[:, ROW_LEVEL] - anomalies[:, :TERM_COUNT] @ prior
    ridge_penalty = np.diag(NOISE_M2_DAYS / PRIOR_SIGMA**2)
    coefficients: Floats = prior + np.linalg.solve(terms.T @ terms + ridge_penalty, terms.T @ unexplained)
    if len(anomalies) >= LEAST_DAYS_FOR_FASTICA:
        for in_stage in STAGE_MASKS:
            sea = unexplained - terms @ (coefficients - prior)
            coefficients[in_stage & IS_FITTED] *= fastica_gain(terms @ (coefficients * in_stage), sea)
    return coefficients


def fastica_gain(weather: Floats, sea: Floats) -> float:
    """Return the factor on one stage's contribution that leaves the sea independent of it, not just uncorrelated."""
    count = len(sea)
    weather_sigma = math.sqrt(weather @ weather / count)
    if weather_sigma < LEAST_SIGMA_M:
        return 1.0
    weather = weather / weather_sigma
    sea = sea - weather * (weather @ sea / count)
    sea_sigma = math.sqrt(sea @ sea / count)
    if sea_sigma < LEAST_SIGMA_M:
        return 1.0
    sea = sea / sea_sigma

    unmixing = fastica(np.column_stack([sea, weather]), "tanh", FASTICA_STOPPING, start=np.eye(2))
    if not unmixing.converged:
        return 1.0
    # The components come in any order and sign, so the angle is folded into ±45°.
    angle = math.atan2(unmixing.weights[1, 0], unmixing.weights[0, 0])
    rotation = (angle + math.pi / 4) % (math.pi / 2) - math.pi / 4

    # Shrink it by prior² / (prior² + standard error²). The standard error is that of an M-estimator.
    score, mean_slope = CONTRASTS["tanh"](sea)
    block_sums = np.add.reduceat(score * weather, np.arange(0, count, BLOCK_DAYS))
    scaled_prior_variance = (ROTATION_PRIOR_SIGMA * float(score @ sea - mean_slope * count)) ** 2
    rotation *= scaled_prior_variance / (scaled_prior_variance + float(block_sums @ block_sums))
    rotation = min(max(rotation, -LARGEST_ROTATION), LARGEST_ROTATION)
    return 1 - math.tan(rotation) * sea_sigma / weather_sigma


def _anomalies(rows: Floats, normals: Floats) -> Floats:
    """Return the prewhitened terms and level, each about the mean of the rows that it can be compared with.

    Those are the rows on the same datum. In a spell that lacks one of the usual inputs, that input's effect stays in
    the level, so such a spell is compared only with itself.
    """
    is_missing = np.isnan(rows[:, :TERM_COUNT])
    table = np.column_stack([np.where(is_missing, 0, rows[:, :TERM_COUNT] - normals), rows[:, ROW_LEVEL]])
    missing_bits = is_missing @ (1 << np.arange(TERM_COUNT))
    has_usual_inputs = missing_bits == np.bincount(missing_bits).argmax()

    # From here on, each element is for a row and the one before it.
    starts_spell = (np.diff(missing_bits) != 0) | (np.diff(rows[:, ROW_DATUM]) != 0)
    is_next_day = ~starts_spell & (np.diff(rows[:, ROW_DAY]) == 1)
    groups = np.where(has_usual_inputs[1:], rows[1:, ROW_DATUM], -1 - starts_spell.cumsum())[is_next_day]
    prewhitened = (table[1:] - PREWHITENING * table[:-1])[is_next_day]
    membership = groups == np.array(sorted(set(groups.tolist())))[:, None]
    group_means = membership @ prewhitened / membership.sum(axis=1)[:, None]
    anomalies: Floats = prewhitened - membership.T @ group_means
    return anomalies
