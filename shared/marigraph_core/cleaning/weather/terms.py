"""The weather's inputs, and the terms that the filter makes of them."""

import numpy as np

HOUR, DAY, YEAR = 3600, 24, 8766  # an hour in seconds; a day and a year in hours

STANDARD_PRESSURE = 1013.25
INVERSE_BAROMETER = -0.00995  # m/hPa

# The columns of an hour's means. Pressure is counted from the standard; EAST and NORTH are the wind's components.
PRESSURE, SPEED, EAST, NORTH, TEMPERATURE, LEVEL = range(6)

# Each term is an input's exponential mean over so many hours: the sea takes time to pile up, and to warm.
_TERMS = [
    (PRESSURE, 0),
    (PRESSURE, 24),
    *[(wind, hours) for hours in (6, 72) for wind in (SPEED, EAST, NORTH)],
    (TEMPERATURE, 0),
    (TEMPERATURE, DAY),
    (TEMPERATURE, 30 * DAY),
]
SOURCE, MEMORY = np.array(_TERMS).T
TERMS = len(_TERMS)
SLOW = MEMORY > 0
PRESSURE_NOW, TEMPERATURE_NOW = _TERMS.index((PRESSURE, 0)), _TERMS.index((TEMPERATURE, 0))

# The terms of each FastICA stage, in the order in which they run.
STAGES = [np.isin(SOURCE, inputs) for inputs in ([PRESSURE], [SPEED, EAST, NORTH], [TEMPERATURE])]

# What is believed before any is learned, in metres to a unit.
PRIOR = np.where(np.arange(TERMS) == PRESSURE_NOW, INVERSE_BAROMETER, 0.0)
PRIOR_SD = np.where(SOURCE == PRESSURE, 0.003, 0.02)
