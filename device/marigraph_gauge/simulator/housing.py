"""The temperature inside the sonar, from the heat balance of an upright plastic cylinder.

The shell absorbs sunlight on its top and its side, and loses heat to the wind. The electronics inside follow the
shell with a lag of their own. The gauge's correction for the sun knows none of these formulas.
"""

import numpy as np

from marigraph_core.units import SECONDS_PER_DAY, SECONDS_PER_HOUR
from marigraph_gauge.compensation.sun_position import elevation_sine
from marigraph_gauge.simulator.recorded import Array
from marigraph_gauge.simulator.world import Sunlight, World, clear_sky

STEP_S = 10
SPIN_UP_S = 2 * SECONDS_PER_HOUR  # After this, nothing is left of the starting temperature.

SIDE_TO_TOP = 1.5  # the ratio of the cylinder's outline from the side to its outline from above
SEA_ALBEDO = 0.07
# Heat transfer in W/m²K: radiation and free convection, and forced convection, which goes as the wind's root.
STILL_AIR_TRANSFER = 10.0
WIND_TRANSFER = 9.0
MODERATE_BREEZE_M_S = 4.0
SHELL_CAPACITY_J_M2K = 7000.0  # of about 5 mm of PVC
CORE_TIME_CONSTANT_S = 300.0


def housing_temperature(world: World, start: float, end: float) -> Array:
    """Return °C at each STEP_S from the Unix time `start` to `end`, both included."""
    count = round((end - start) / STEP_S) + 1
    if not world.scenario.sun:
        return world.atmosphere(start + STEP_S * np.arange(count, dtype=float)).air_temperature

    times = np.arange(start - SPIN_UP_S, end + 1, STEP_S, dtype=float)
    air = world.atmosphere(times)
    absorbed = _absorptance(world, times) * _intercepted(world.sunlight(times))
    shell = float(air.air_temperature[0])
    core = shell
    cores = []
    for air_c, transfer, heat in zip(
        air.air_temperature.tolist(), _heat_transfer(air.wind_speed).tolist(), absorbed.tolist(), strict=True
    ):
        cores.append(core)
        core += (shell - core) * STEP_S / CORE_TIME_CONSTANT_S
        shell += (heat - transfer * (shell - air_c)) * STEP_S / SHELL_CAPACITY_J_M2K
    return np.array(cores[-count:])


def _absorptance(world: World, times: Array) -> Array:
    """Return the share of sunlight to absorb, so that a clear noon gives the scenario's heating."""
    scenario = world.scenario
    # The day's highest sun is found from a moving time of day, so that it does not jump at midnight.
    noon_longitude = 180 - 360 * (times / SECONDS_PER_DAY % 1)
    noon_sine = elevation_sine(times, scenario.latitude, noon_longitude)
    at_noon = _intercepted(clear_sky(np.maximum(noon_sine, 0.1)))
    return scenario.sun * _heat_transfer(np.array(MODERATE_BREEZE_M_S)) / at_noon


def _intercepted(sun: Sunlight) -> Array:
    """Return the light that falls on the cylinder, in watts for each square metre of its top."""
    elevation_cosine = np.sqrt(1 - sun.elevation_sine**2)
    # The whole side is π times its outline. It sees half of the sky and half of the sea.
    side = sun.beam * elevation_cosine + np.pi / 2 * (sun.diffuse + SEA_ALBEDO * sun.horizontal)
    return np.asarray(sun.horizontal + SIDE_TO_TOP * side)


def _heat_transfer(wind_speed: Array) -> Array:
    return STILL_AIR_TRANSFER + WIND_TRANSFER * np.sqrt(wind_speed)
