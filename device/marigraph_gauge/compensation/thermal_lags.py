"""The regressors for the sun's heating: how each of a few simple bodies would warm in the measured sun and wind.

Nobody knows the mount, the shade or the exposure of a given sonar. Its heating is taken to be a weighted sum of:

- 2 kinds of light: that on a level surface, and that on an upright one;
- 3 ways in which the wind may cool it;
- 2 time constants of its shell;
- the shell itself, and a core that follows the shell.
"""

import math
from typing import NamedTuple

import numpy as np

from marigraph_gauge.compensation.multiscale_regression import Array

FULL_SUN_W_M2 = 1000.0
SHELL_TIME_CONSTANTS_S = np.array([200.0, 600.0])
CORE_TIME_CONSTANT_S = 240.0
REFERENCE_WIND_M_S = 4.0  # Each way of cooling is scaled to 1 at this wind.
STILL_AIR_COOLING = (0.2, 0.4)  # What is left with no wind: of cooling by its root, and of cooling in proportion.

# The beam's share of the radiation is judged by how near the radiation is to that of Haurwitz's clear sky.
HAURWITZ_W_M2 = 1098.0
HAURWITZ_EXTINCTION = 0.057
OVERCAST_INDEX = 0.3
CLEAR_INDEX = 0.95
CLEAR_BEAM_SHARE = 0.9
LOWEST_SUN_SINE = 0.1  # Below this, the light on a wall cannot be worked out from the light on a level surface.
SIDE_SCALE = 3.0  # This makes the light on the side about as large as that on the top, so that one prior suits both.

_SHAPE = (2, 2, 3, 2)  # shell or core, light, cooling, time constant
TERMS = math.prod(_SHAPE)


class Exposure(NamedTuple):
    """The sun and the wind at one time."""

    radiation: float  # W/m² on a level surface
    wind_speed: float  # m/s
    elevation_sine: float  # of the sun


def steady(exposure: Exposure) -> Array:
    """Return the terms after a long time in this exposure. Each is about 1 in full sun."""
    return advance(np.zeros(TERMS), exposure, math.inf)


def advance(terms: Array, exposure: Exposure, seconds: float) -> Array:
    """Return the terms after this much more time in this exposure."""
    shells, cores = terms.reshape(_SHAPE)
    relative_wind = exposure.wind_speed / REFERENCE_WIND_M_S
    by_root = STILL_AIR_COOLING[0] + (1 - STILL_AIR_COOLING[0]) * math.sqrt(relative_wind)
    in_proportion = STILL_AIR_COOLING[1] + (1 - STILL_AIR_COOLING[1]) * relative_wind
    # A sheltered body ignores the wind. A light one is cooled and quickened by it. A heavy mount is only cooled.
    cooling = np.array([[1.0], [by_root], [in_proportion]])
    quickening = np.array([[1.0], [by_root], [1.0]])
    settled = _light(exposure)[:, None, None] / cooling
    shells = settled + (shells - settled) * np.exp(-seconds * quickening / SHELL_TIME_CONSTANTS_S)
    cores = shells + (cores - shells) * math.exp(-seconds / CORE_TIME_CONSTANT_S)
    return np.concatenate([shells, cores], axis=None)


def _light(exposure: Exposure) -> Array:
    """Return the light on a level surface and on an upright one, in units of full sun."""
    sine = max(exposure.elevation_sine, LOWEST_SUN_SINE)
    clear_sky_index = exposure.radiation / (HAURWITZ_W_M2 * sine * math.exp(-HAURWITZ_EXTINCTION / sine))
    clearness = (clear_sky_index - OVERCAST_INDEX) / (CLEAR_INDEX - OVERCAST_INDEX)
    beam_share = CLEAR_BEAM_SHARE * min(max(clearness, 0.0), 1.0)
    on_top = exposure.radiation / FULL_SUN_W_M2
    # Averaged over all bearings, an upright surface gets 1/π of the beam's level component, and half of the sky.
    cotangent = math.sqrt(max(1 - sine * sine, 0.0)) / sine
    on_side = on_top * (beam_share * cotangent / math.pi + (1 - beam_share) / 2)
    return np.array([on_top, SIDE_SCALE * on_side])
