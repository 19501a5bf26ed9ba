"""The sea and the weather, as pure functions of time: any period can be had, in any order, and always the same."""

from typing import NamedTuple

import numpy as np

from marigraph_gauge.simulator.recorded import Array
from marigraph_gauge.simulator.scenario import Scenario, Tsunami

HOUR, DAY = 3600, 86_400
# Period in hours, and amplitude: a mixed tide with a spring range of about 1.7 m.
TIDE = {
    "M2": (12.4206012, 0.50),
    "S2": (12.0, 0.17),
    "N2": (12.6583475, 0.10),
    "K1": (23.9344721, 0.14),
    "O1": (25.8193387, 0.09),
    "M4": (6.2103006, 0.02),
}
INVERSE_BAROMETER = -0.00995  # metres for each hPa
WIND_SET_UP = 0.0008  # metres for each (m/s)² towards the shore, which lies to the west
WAVES = 12
KNOTS = 8192


class Atmosphere(NamedTuple):
    air_temperature: Array
    humidity: Array
    pressure: Array
    wind_speed: Array
    wind_gust: Array
    wind_direction: Array


class World:
    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        random = np.random.default_rng(scenario.seed)
        self._phases = random.uniform(0, 2 * np.pi, len(TIDE))
        self._waves = random.uniform(0.12, 0.45, WAVES), random.uniform(0, 2 * np.pi, WAVES)
        self._knots = random.normal(size=(8, KNOTS))

    def level(self, times: Array, *, waves: bool = True) -> Array:
        """The true water, in metres above the datum."""
        scenario = self.scenario
        if scenario.sea:
            level = scenario.sea.level(times)
        else:
            level = np.zeros(len(times)) if scenario.still else self._tide(times) + self._surge(times)
        if scenario.tsunami:
            level += _tsunami(times, scenario.tsunami)
        if waves and scenario.waves:
            amplitude = scenario.waves / 4 * np.sqrt(2 / WAVES)  # the significant height is four deviations
            for frequency, phase in zip(*self._waves, strict=True):
                level += amplitude * np.sin(2 * np.pi * (frequency * times % 1) + phase)
        return level

    def atmosphere(self, times: Array) -> Atmosphere:
        afternoon = self._sun(times - 3 * HOUR)
        temperature = 16 + 3 * afternoon + 3 * self._wander(3, times, 2.3 * DAY)
        if self.scenario.air_temperature is not None:
            temperature = np.full(len(times), self.scenario.air_temperature)
        humidity = np.clip(72 - 12 * afternoon + 10 * self._wander(4, times, 0.9 * DAY), 20, 100)
        east, north = self._wind(times)
        speed = np.hypot(east, north)
        gusting = speed * np.clip(1 + 0.15 * self._wander(5, times, 20), 0.6, 1.4)
        direction = np.degrees(np.arctan2(-east, -north)) % 360
        return Atmosphere(temperature, humidity, self._pressure(times), gusting, speed * 1.4, direction)

    def housing_temperature(self, times: Array, air_temperature: Array) -> Array:
        return air_temperature + self.scenario.sun * np.maximum(self._sun(times), 0)

    def _tide(self, times: Array) -> Array:
        periods, amplitudes = np.array(list(TIDE.values())).T
        return np.asarray(np.cos(2 * np.pi * (times[:, None] / (periods * HOUR) % 1) - self._phases) @ amplitudes)

    def _surge(self, times: Array) -> Array:
        east, north = self._wind(times)
        seiche = 0.008 * self._wander(6, times, 3 * HOUR) * np.sin(2 * np.pi * (times / 1320 % 1))
        weather = INVERSE_BAROMETER * (self._pressure(times) - 1013.25) - WIND_SET_UP * east * np.hypot(east, north)
        return np.asarray(weather + seiche + 0.02 * self._wander(7, times, 4.1 * DAY))

    def _pressure(self, times: Array) -> Array:
        return 1013.25 + 7 * self._wander(0, times, 1.9 * DAY)

    def _wind(self, times: Array) -> tuple[Array, Array]:
        return 4 * self._wander(1, times, 0.7 * DAY), 4 * self._wander(2, times, 0.8 * DAY)

    def _sun(self, times: Array) -> Array:
        """1 at local noon, and −1 at midnight."""
        return -np.cos(2 * np.pi * (times / DAY % 1 + self.scenario.longitude / 360))

    def _wander(self, series: int, times: Array, step: float) -> Array:
        """A smooth random curve, with a deviation near 1, that forgets itself after about `step` seconds."""
        whole, x = np.divmod(times / step, 1)
        index = whole.astype(np.int64)
        before, after = self._knots[series, index % KNOTS], self._knots[series, (index + 1) % KNOTS]
        return np.asarray(before + (after - before) * x * x * (3 - 2 * x))


def _tsunami(times: Array, wave: Tsunami) -> Array:
    """A rise comes first. The second crest is the highest, and the harbour rings for many more."""
    cycles = np.maximum(times - wave.arrival, 0) / wave.period
    envelope = np.minimum(0.6 + 0.4 * cycles, 1) * np.exp(-np.maximum(cycles - 1.25, 0) / 4)
    return np.asarray(wave.height * envelope * np.sin(2 * np.pi * cycles))
