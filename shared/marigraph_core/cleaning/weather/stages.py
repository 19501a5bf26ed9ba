"""From daily rows to a coefficient for each term: least squares, then the three FastICA stages.

Pressure is nearly Gaussian, so FastICA alone cannot tell one rotation from another, and its coefficients
wander by a factor of two. Each stage therefore starts from least squares, and moves as far as the evidence goes.
"""

import math

import numpy as np

from marigraph_core.cleaning.fastica import CONTRASTS, Stopping, fastica
from marigraph_core.cleaning.samples import Floats
from marigraph_core.cleaning.weather.history import ROW_DATUM, ROW_DAY, ROW_LEVEL
from marigraph_core.cleaning.weather.terms import PRIOR, PRIOR_SD, STAGES, TEMPERATURE_NOW, TERMS

LEAST_DAYS, LEAST_DAYS_TO_ROTATE = 7, 90
NOISE = 0.02  # m²·days: the variance that the weather leaves, times the days for which it persists
PERSISTENCE = 0.8  # of that remainder, from one day to the next
LIKELY_TURN, LARGEST_TURN = math.radians(2), math.radians(3)
BLOCK_DAYS = 15


def fit(rows: Floats, reference: Floats, temperature_error: float) -> Floats:
    """Metres of level for a unit of each term."""
    prior = PRIOR.copy()
    prior[TEMPERATURE_NOW] = temperature_error
    terms = np.nan_to_num(rows[:, :TERMS] - reference)
    table = np.column_stack([terms, rows[:, ROW_LEVEL] - terms @ prior])
    follows = (np.diff(rows[:, ROW_DAY]) == 1) & (np.diff(rows[:, ROW_DATUM]) == 0)
    table = (table[1:] - PERSISTENCE * table[:-1])[follows]
    if len(table) < LEAST_DAYS:
        return prior
    _, first, datum, count = np.unique(rows[1:, ROW_DATUM][follows], True, True, True)
    table -= (np.add.reduceat(table, first) / count[:, None])[datum]
    terms, level = table[:, :-1], table[:, -1]
    penalty = NOISE * (1 - PERSISTENCE) / PRIOR_SD**2
    penalty[TEMPERATURE_NOW] *= 1e9
    coefficients: Floats = prior + np.linalg.solve(terms.T @ terms + np.diag(penalty), terms.T @ level)
    if len(table) >= LEAST_DAYS_TO_ROTATE:
        for stage in STAGES:
            free = stage & (np.arange(TERMS) != TEMPERATURE_NOW)
            coefficients[free] *= _gain(terms[:, free] @ coefficients[free], level - terms @ (coefficients - prior))
    return coefficients


def _gain(weather: Floats, sea: Floats) -> float:
    """The factor on one stage's contribution that leaves the sea independent of it, and not just uncorrelated."""
    count = len(sea)
    weather_sd = math.sqrt(weather @ weather / count)
    if weather_sd < 1e-5:
        return 1.0
    weather = weather / weather_sd
    sea = sea - weather * (weather @ sea / count)
    sea_sd = math.sqrt(sea @ sea / count)
    if sea_sd < 1e-5:
        return 1.0
    sea = sea / sea_sd
    found = fastica(np.column_stack([sea, weather]), "tanh", Stopping(reset_after=10), start=np.eye(2))
    if not found.converged:
        return 1.0
    turn = (math.atan2(found.weights[1, 0], found.weights[0, 0]) + math.pi / 4) % (math.pi / 2) - math.pi / 4
    g, slope = CONTRASTS["tanh"](sea)
    blocks = np.add.reduceat(g * weather, np.arange(0, count, BLOCK_DAYS))
    evidence = (LIKELY_TURN * float(g @ sea - slope * count)) ** 2
    turn *= evidence / (evidence + float(blocks @ blocks))
    return 1 - math.tan(min(max(turn, -LARGEST_TURN), LARGEST_TURN)) * sea_sd / weather_sd
