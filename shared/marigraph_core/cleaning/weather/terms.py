"""The weather's inputs, and the terms that the filter makes of them."""

import numpy as np

from marigraph_core.units import HOURS_PER_DAY

INVERSE_BAROMETER_M_PER_HPA = -0.00995

# The columns of an hour's means.
PRESSURE = 0  # less the standard pressure
WIND_SPEED = 1
WIND_EAST = 2
WIND_NORTH = 3
TEMPERATURE = 4
LEVEL = 5
INPUT_COLUMNS = 6

# Each term is an input's exponential mean with this time constant in hours: the sea takes time to pile up and to warm.
_TERMS = [
    (PRESSURE, 0),
    (PRESSURE, HOURS_PER_DAY),
    *[(wind, hours) for hours in (6, 72) for wind in (WIND_SPEED, WIND_EAST, WIND_NORTH)],
    (TEMPERATURE, 0),
    (TEMPERATURE, HOURS_PER_DAY),
    (TEMPERATURE, 30 * HOURS_PER_DAY),
]
TERM_COUNT = len(_TERMS)
TERM_INPUTS = np.array([column for column, _ in _TERMS])
TIME_CONSTANTS_H = np.array([hours for _, hours in _TERMS])
IS_LAGGED = TIME_CONSTANTS_H > 0
PRESSURE_NOW = _TERMS.index((PRESSURE, 0))
TEMPERATURE_NOW = _TERMS.index((TEMPERATURE, 0))

# A mask of the terms of each FastICA stage, in the order in which the stages run.
STAGE_MASKS = [
    np.isin(TERM_INPUTS, columns) for columns in ([PRESSURE], [WIND_SPEED, WIND_EAST, WIND_NORTH], [TEMPERATURE])
]

# The prior of the coefficients, in metres for each unit of their term: the inverse barometer and nothing else.
PRIOR_MEAN = np.where(np.arange(TERM_COUNT) == PRESSURE_NOW, INVERSE_BAROMETER_M_PER_HPA, 0.0)
PRIOR_SIGMA = np.where(TERM_INPUTS == PRESSURE, 0.003, 0.02)
