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
NOISE = 0.007  # m²·days: the variance that the weather leaves, times the days for which it lasts
PERSISTENCE = 0.3  # this much of each day is taken from the next, so that one odd season cannot rule the fit
LIKELY_TURN, LARGEST_TURN = math.radians(2), math.radians(3)
BLOCK_DAYS = 15
LEARNED = np.arange(TERMS) != TEMPERATURE_NOW  # that one is the sensor's error, which is measured apart


def fit(rows: Floats, normal: Floats, temperature_error: float) -> Floats:
    """Metres of level for a unit of each term."""
    prior = np.where(LEARNED, PRIOR, temperature_error)
    if len(rows) <= LEAST_DAYS:
        return prior
    table = _anomalies(rows, normal)
    terms, level = table[:, :TERMS] * LEARNED, table[:, ROW_LEVEL] - table[:, :TERMS] @ prior
    coefficients: Floats = prior + np.linalg.solve(terms.T @ terms + np.diag(NOISE / PRIOR_SD**2), terms.T @ level)
    if len(table) >= LEAST_DAYS_TO_ROTATE:
        for stage in STAGES:
            sea = level - terms @ (coefficients - prior)
            coefficients[stage & LEARNED] *= _gain(terms @ (coefficients * stage), sea)
    return coefficients


def _anomalies(rows: Floats, normal: Floats) -> Floats:
    """Terms and level about the mean of the rows that can be compared with them.

    Those are the rows on the same datum. In a spell without one of the usual inputs its effect stays in the
    level, so such a spell is compared only with itself.
    """
    absent = np.isnan(rows[:, :TERMS])
    table = np.column_stack([np.where(absent, 0, rows[:, :TERMS] - normal), rows[:, ROW_LEVEL]])
    pattern = absent @ (1 << np.arange(TERMS))
    breaks = (np.diff(pattern) != 0) | (np.diff(rows[:, ROW_DATUM]) != 0)
    group = np.where(pattern[1:] == np.bincount(pattern).argmax(), rows[1:, ROW_DATUM], -1 - breaks.cumsum())
    follows = ~breaks & (np.diff(rows[:, ROW_DAY]) == 1)
    table, group = (table[1:] - PERSISTENCE * table[:-1])[follows], group[follows]
    members = group == np.unique(group)[:, None]
    anomalies: Floats = table - members.T @ (members @ table / members.sum(axis=1)[:, None])
    return anomalies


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
    # Shrink the turn by its standard error, taken from blocks because one day is much like the next.
    g, slope = CONTRASTS["tanh"](sea)
    blocks = np.add.reduceat(g * weather, np.arange(0, count, BLOCK_DAYS))
    evidence = (LIKELY_TURN * float(g @ sea - slope * count)) ** 2
    turn *= evidence / (evidence + float(blocks @ blocks))
    return 1 - math.tan(min(max(turn, -LARGEST_TURN), LARGEST_TURN)) * sea_sd / weather_sd
