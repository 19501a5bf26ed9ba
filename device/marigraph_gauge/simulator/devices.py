"""What the instruments measure, second by second. Nothing here touches a port or a clock."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from marigraph_core.acoustics import Air, sound_speed
from marigraph_core.units import MILLIMETRES_PER_METRE
from marigraph_gauge.sensors.maxbotix import FRAME_BYTES, FRAMES_PER_SECOND, NEAREST_MM, NO_ECHO_MM
from marigraph_gauge.sensors.readings import Weather
from marigraph_gauge.sensors.simulated_time import TimedBytes
from marigraph_gauge.simulator import encoding
from marigraph_gauge.simulator.housing import STEP_S, housing_temperature
from marigraph_gauge.simulator.recorded import Array
from marigraph_gauge.simulator.scenario import Scenario
from marigraph_gauge.simulator.world import World

# Readings are computed this many seconds at a time. Noise is seeded by block, so it too depends only on the time.
BLOCK_S = 1800
WEATHER_PERIOD_S = STEP_S  # The outdoor unit reports about this often.
SOLAR_PERIOD_S = 60  # Its solar sensor reports only once a minute.
SOLAR_GAIN = 0.96  # Davis allows that sensor an error of 5%.
OBSTRUCTION_RANGE_SHARE = 0.7
EARLY_ECHO_RANGE_SHARES = (0.15, 0.9)


class _Block(NamedTuple):
    number: int
    ranges: list[int]
    frames: bytes
    weather: list[Weather]
    housing: list[float]


class Devices:
    """A sonar, a weather console and a thermometer, all measuring one World. Times are whole Unix seconds."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.world = World(scenario)
        self._latest: _Block | None = None

    def ranges(self, second: int) -> list[int]:
        """Return the sonar's millimetres in one second, taken 1/12, 3/12 … 11/12 of the way through it."""
        if self.scenario.is_silent("sonar", second):
            return []
        first = second % BLOCK_S * FRAMES_PER_SECOND
        return self._block(second).ranges[first : first + FRAMES_PER_SECOND]

    def frames(self, second: int) -> bytes:
        """Return those ranges as the sonar sends them, after a banner if it has just come back."""
        if self.scenario.is_silent("sonar", second):
            return b""
        length = FRAMES_PER_SECOND * FRAME_BYTES
        first = second % BLOCK_S * length
        frames = self._block(second).frames[first : first + length]
        if self.scenario.is_silent("sonar", second - 1):
            return encoding.banner(external_probe=self.scenario.compensation == "fixed") + frames
        return frames

    def weather(self, second: int) -> Weather | None:
        """Return the outdoor unit's latest report, or None in an outage."""
        if self.scenario.is_silent("weather", second):
            return None
        return self._block(second).weather[second % BLOCK_S // WEATHER_PERIOD_S]

    def housing(self, second: int) -> float | None:
        """Return the housing's temperature in °C, or None in an outage of its thermometer."""
        if self.scenario.is_silent("housing", second):
            return None
        return self._block(second).housing[second % BLOCK_S // WEATHER_PERIOD_S]

    def timed_bytes(self, boot: str, after: int, until: int) -> Iterator[TimedBytes]:
        """Yield the bytes of each second. The console's packets are thinned to one for each outdoor report."""
        for second in range(after + 1, until + 1):
            frames = self.frames(second - 1)
            if second % WEATHER_PERIOD_S:
                yield TimedBytes(boot, second, frames)
            else:
                yield self.timed_weather(boot, second)._replace(sonar=frames)

    def timed_weather(self, boot: str, second: int) -> TimedBytes:
        """Return the bytes of the console and the thermometer at one second."""
        weather = self.weather(second)
        packet = encoding.loop_packet(weather) if weather else b""
        return TimedBytes(boot, second, weather=packet, housing=encoding.w1_slave(self.housing(second)))

    def _block(self, second: int) -> _Block:
        number = second // BLOCK_S
        if self._latest is None or self._latest.number != number:
            self._latest = self._compute_block(number)
        return self._latest

    def _compute_block(self, number: int) -> _Block:
        start = number * BLOCK_S
        report_times = start + np.arange(0.0, BLOCK_S + 1, WEATHER_PERIOD_S)
        atmosphere = self.world.atmosphere(report_times)
        columns = [*atmosphere]
        if self.scenario.sun and self.scenario.solar_sensor:
            sunlight = self.world.sunlight(report_times // SOLAR_PERIOD_S * SOLAR_PERIOD_S)
            columns.append(SOLAR_GAIN * sunlight.horizontal)
        weather = [Weather(*values) for values in np.transpose(columns).tolist()]
        housing = housing_temperature(self.world, start, start + BLOCK_S).tolist()

        # The sonar times the echo in the real air, and turns that into a range with dry air of its own temperature.
        fixed = self.scenario.assumed_temperature
        reported_over_true = [
            sound_speed(Air(own if fixed is None else fixed)) / sound_speed(Air(*air))
            for own, air in zip(housing, np.transpose(atmosphere[:3]).tolist(), strict=True)
        ]
        times = start + (np.arange(BLOCK_S * FRAMES_PER_SECOND) + 0.5) / FRAMES_PER_SECOND
        metres = self._distances(times, number) * np.interp(times, report_times, reported_over_true)
        ranges = np.clip(np.round(metres * MILLIMETRES_PER_METRE), NEAREST_MM, NO_ECHO_MM).astype(int).tolist()
        return _Block(number, ranges, encoding.frames(ranges), weather, housing)

    def _distances(self, times: Array, block_number: int) -> Array:
        """Return the true distance in metres to whatever answers each ping, or infinity if nothing does."""
        scenario = self.scenario
        random = np.random.default_rng([scenario.seed, block_number % 2**32])
        distance = scenario.sensor_height - self.world.level(times)
        for start, seconds in scenario.obstructions:
            is_hidden = (times >= start) & (times < start + seconds)
            if is_hidden.any():
                water_distance = scenario.sensor_height - self.world.level(np.array([start]))[0]
                distance[is_hidden] = OBSTRUCTION_RANGE_SHARE * water_distance
        distance += random.normal(0, scenario.noise, len(times))
        draw = random.random(len(times))
        early_distance = distance * random.uniform(*EARLY_ECHO_RANGE_SHARES, len(times))
        distance = np.where(draw < scenario.false_echoes, early_distance, distance)
        return np.where(draw < scenario.false_echoes / 2, np.inf, distance)
