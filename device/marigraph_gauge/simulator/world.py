"""The sea and the weather, as pure functions of time: any period can be had, in any order, and always the same."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from marigraph_core.acoustics import STANDARD_PRESSURE
from marigraph_core.units import SECONDS_PER_DAY, SECONDS_PER_HOUR
from marigraph_gauge.compensation.sun_position import elevation_sine
from marigraph_gauge.simulator.recorded import Array
from marigraph_gauge.simulator.scenario import Scenario, Tsunami

# Period in hours, and amplitude in metres: a mixed tide with a spring range of about 1.7 m.
CONSTITUENTS = {
    "M2": (12.4206012, 0.50),
    "S2": (12.0, 0.17),
    "N2": (12.6583475, 0.10),
    "K1": (23.9344721, 0.14),
    "O1": (25.8193387, 0.09),
    "M4": (6.2103006, 0.02),
}
INVERSE_BAROMETER_M_PER_HPA = -0.00995
WIND_SET_UP_M = 0.0008  # for each (m/s)² towards the shore, which lies to the west
SEICHE_M = 0.008
SEICHE_PERIOD_S = 1320
WAVE_COMPONENTS = 12
WAVE_FREQUENCIES_HZ = (0.12, 0.45)
SOLAR_CONSTANT_W_M2 = 1353
RANDOM_KNOTS = 8192


class RandomCurve(IntEnum):
    """The independent random curves."""

    PRESSURE = 0
    EAST_WIND = 1
    NORTH_WIND = 2
    TEMPERATURE = 3
    HUMIDITY = 4
    GUSTS = 5
    SEICHE = 6
    MEAN_LEVEL = 7
    CLOUD_COVER = 8
    LARGE_CLOUDS = 9
    SMALL_CLOUDS = 10
    CLOUD_THICKNESS = 11


class Atmosphere(NamedTuple):
    """The weather, in the units and the order of `Weather`."""

    air_temperature: Array
    humidity: Array
    pressure: Array
    wind_speed: Array
    wind_gust: Array
    wind_direction: Array


class Sunlight(NamedTuple):
    """Irradiances in W/m²."""

    beam: Array  # on a surface that faces the sun
    diffuse: Array  # from the sky, on a level surface
    elevation_sine: Array

    @property
    def horizontal(self) -> Array:
        """All that falls on a level surface, which is what a pyranometer measures."""
        return self.beam * self.elevation_sine + self.diffuse


class World:
    """The truth at one station. All times are Unix seconds."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        random = np.random.default_rng(scenario.seed)
        self._tide_phases = random.uniform(0, 2 * np.pi, len(CONSTITUENTS))
        self._wave_frequencies = random.uniform(*WAVE_FREQUENCIES_HZ, WAVE_COMPONENTS)
        self._wave_phases = random.uniform(0, 2 * np.pi, WAVE_COMPONENTS)
        self._knots = random.normal(size=(len(RandomCurve), RANDOM_KNOTS))

    def level(self, times: Array, *, waves: bool = True) -> Array:
        """Return the true water, in metres above the datum, with or without its wind waves."""
        scenario = self.scenario
        if scenario.sea:
            level = scenario.sea.level(times)
        elif scenario.still:
            level = np.zeros(len(times))
        else:
            level = self._tide(times) + self._surge(times)
        if scenario.tsunami:
            level += _tsunami(times, scenario.tsunami)
        if waves and scenario.waves:
            # The significant height is four standard deviations.
            amplitude = scenario.waves / 4 * np.sqrt(2 / WAVE_COMPONENTS)
            for frequency, phase in zip(self._wave_frequencies, self._wave_phases, strict=True):
                level += amplitude * np.sin(2 * np.pi * (frequency * times % 1) + phase)
        return level

    def atmosphere(self, times: Array) -> Atmosphere:
        """Return a mild coastal climate, which is warmest and driest at three in the afternoon."""
        local_days = (times - 3 * SECONDS_PER_HOUR) / SECONDS_PER_DAY % 1 + self.scenario.longitude / 360
        afternoon = -np.cos(2 * np.pi * local_days)
        temperature = 16 + 3 * afternoon + 3 * self._noise(RandomCurve.TEMPERATURE, times, 2.3 * SECONDS_PER_DAY)
        if self.scenario.air_temperature is not None:
            temperature = np.full(len(times), self.scenario.air_temperature)
        humidity = 72 - 12 * afternoon + 10 * self._noise(RandomCurve.HUMIDITY, times, 0.9 * SECONDS_PER_DAY)
        east, north = self._wind(times)
        mean_speed = np.hypot(east, north)
        return Atmosphere(
            air_temperature=temperature,
            humidity=np.clip(humidity, 20, 100),
            pressure=self._pressure(times),
            wind_speed=mean_speed * np.clip(1 + 0.15 * self._noise(RandomCurve.GUSTS, times, 20), 0.6, 1.4),
            wind_gust=mean_speed * 1.4,
            wind_direction=np.degrees(np.arctan2(-east, -north)) % 360,
        )

    def sunlight(self, times: Array) -> Sunlight:
        """Return the sun under the scenario's clouds."""
        clear = clear_sky(elevation_sine(times, self.scenario.latitude, self.scenario.longitude))
        if not self.scenario.clouds:
            return clear
        # A cloud covers the sun where a random field, made of cells of minutes, passes a slowly changing threshold.
        cells = 0.9 * self._noise(RandomCurve.LARGE_CLOUDS, times, 1100) + 0.5 * self._noise(
            RandomCurve.SMALL_CLOUDS, times, 170
        )
        cover = 0.6 * self._noise(RandomCurve.CLOUD_COVER, times, 7 * SECONDS_PER_HOUR)
        share = min(self.scenario.clouds, 0.999)
        threshold = np.log((1 - share) / share) / 1.7  # This is close to the normal distribution's quantile.
        shadow = np.clip(0.5 + 4 * (cells + cover - threshold), 0, 1)
        # Cloud scatters a part of the beam that it stops, and thin cloud scatters more of it downwards.
        scattered = np.clip(
            0.25 + 0.1 * self._noise(RandomCurve.CLOUD_THICKNESS, times, 2 * SECONDS_PER_HOUR), 0.05, 0.5
        )
        diffuse = clear.diffuse + shadow * scattered * clear.beam * clear.elevation_sine
        return Sunlight(clear.beam * (1 - shadow), diffuse, clear.elevation_sine)

    def _tide(self, times: Array) -> Array:
        periods_h, amplitudes = np.array(list(CONSTITUENTS.values())).T
        cycles = times[:, None] / (periods_h * SECONDS_PER_HOUR) % 1
        return np.asarray(np.cos(2 * np.pi * cycles - self._tide_phases) @ amplitudes)

    def _surge(self, times: Array) -> Array:
        east, north = self._wind(times)
        inverse_barometer = INVERSE_BAROMETER_M_PER_HPA * (self._pressure(times) - STANDARD_PRESSURE)
        set_up = -WIND_SET_UP_M * east * np.hypot(east, north)
        seiche_height = SEICHE_M * self._noise(RandomCurve.SEICHE, times, 3 * SECONDS_PER_HOUR)
        seiche = seiche_height * np.sin(2 * np.pi * (times / SEICHE_PERIOD_S % 1))
        mean_level = 0.02 * self._noise(RandomCurve.MEAN_LEVEL, times, 4.1 * SECONDS_PER_DAY)
        return np.asarray(inverse_barometer + set_up + seiche + mean_level)

    def _pressure(self, times: Array) -> Array:
        return STANDARD_PRESSURE + 7 * self._noise(RandomCurve.PRESSURE, times, 1.9 * SECONDS_PER_DAY)

    def _wind(self, times: Array) -> tuple[Array, Array]:
        east = 4 * self._noise(RandomCurve.EAST_WIND, times, 0.7 * SECONDS_PER_DAY)
        north = 4 * self._noise(RandomCurve.NORTH_WIND, times, 0.8 * SECONDS_PER_DAY)
        return east, north

    def _noise(self, curve: RandomCurve, times: Array, correlation_s: float) -> Array:
        """Return a smooth random curve with a standard deviation near 1."""
        whole, fraction = np.divmod(times / correlation_s, 1)
        index = whole.astype(np.int64)
        before = self._knots[curve, index % RANDOM_KNOTS]
        after = self._knots[curve, (index + 1) % RANDOM_KNOTS]
        smoothstep = fraction * fraction * (3 - 2 * fraction)
        return np.asarray(before + (after - before) * smoothstep)


def clear_sky(sine: Array) -> Sunlight:
    """Return the sun in a clear sky, by Meinel's law of air mass, for sines of its elevation."""
    sine = np.maximum(sine, 0)
    air_mass = 1 / np.maximum(sine, 1e-3)
    beam = SOLAR_CONSTANT_W_M2 * 0.7 ** (air_mass**0.678)
    return Sunlight(beam, 0.1 * beam * np.sqrt(sine), sine)


def _tsunami(times: Array, wave: Tsunami) -> Array:
    """A rise comes first. The second crest is the highest, and the harbour rings for many more."""
    cycles = np.maximum(times - wave.arrival, 0) / wave.period
    envelope = np.minimum(0.6 + 0.4 * cycles, 1) * np.exp(-np.maximum(cycles - 1.25, 0) / 4)
    return np.asarray(wave.height * envelope * np.sin(2 * np.pi * cycles))
