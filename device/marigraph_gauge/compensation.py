"""The air as last measured, and the factor that corrects a range for the speed of sound in it."""

import math
from dataclasses import fields
from typing import NamedTuple

from marigraph_core.acoustics import STANDARD_PRESSURE, Air, sound_factor
from marigraph_core.protocol.entries import INTERVAL, Setup
from marigraph_gauge.sensors.readings import Housing, Weather

QUANTITIES = tuple(field.name for field in fields(Weather) if field.name != "fault")
SHORTEST_PATIENCE, LONGEST_PATIENCE = 60.0, 1800.0  # seconds until a value is stale
# How fast the factor may move when a source is lost or returns: 2 mm a minute at 5 m, too slow to look like a wave.
SLEW = 4e-4 / 60 * INTERVAL
LARGEST_LAG = 2e-3  # a centimetre at 5 m
USUAL_HUMIDITY = 75.0  # over the sea; stands in until a hygrometer has spoken


class Conditions(NamedTuple):
    weather: Weather  # only what is fresh
    housing_temperature: float | None
    sound_factor: float
    stale: bool
    jump: float  # how much of the factor arrived just now, with the first weather


class Compensation:
    def __init__(self, has_weather_station: bool) -> None:
        self._expected = has_weather_station
        self.factor = 1.0
        self._latest: dict[str, tuple[float, float, float]] = {}  # value, when it came, when it goes stale
        self._sources: tuple[bool, bool] | None = None  # whether the air's and the housing's temperatures were fresh
        self._lag = 0.0

    def start_from(self, factor: float) -> None:
        """Hold an earlier run's factor until the weather comes, so that a restart makes no step."""
        self.factor = factor

    def note(self, reading: Weather | Housing, now: float) -> None:
        if isinstance(reading, Housing):
            values = {"housing": reading.temperature}
        else:
            values = {name: getattr(reading, name) for name in QUANTITIES}
        for name, value in values.items():
            if value is not None:
                # A console speaks every 2 s and weewx's archive every 5 min, so patience follows the source.
                gap = now - self._latest[name][1] if name in self._latest else 0.0
                self._latest[name] = value, now, now + min(max(2.5 * gap, SHORTEST_PATIENCE), LONGEST_PATIENCE)

    def age(self, now: float) -> float | None:
        """Seconds since the air's temperature last came."""
        return now - self._latest["air_temperature"][1] if "air_temperature" in self._latest else None

    def is_fresh(self, now: float) -> bool:
        return "air_temperature" in self._latest and now <= self._latest["air_temperature"][2]

    def lacks_the_air(self, setup: Setup, now: float) -> bool:
        """Whether a `fixed` sensor is going uncorrected, at 9 mm a degree at 5 m. Others follow the air."""
        age = self.age(now)
        out_of_date = age is None or age > LONGEST_PATIENCE or abs(self._lag) > LARGEST_LAG
        return setup.compensation == "fixed" and self._expected and out_of_date

    def next_interval(self, setup: Setup, now: float) -> Conditions:
        fresh = {name: round(value, 2) for name, (value, _, expiry) in self._latest.items() if now <= expiry}
        housing = fresh.pop("housing", None)
        weather = Weather(**fresh, fault=None)
        if "air_temperature" not in self._latest:
            jump = 0.0 if self._expected else 1.0 - self.factor  # the station may have been taken away
            self.factor += jump
            return Conditions(weather, housing, self.factor, self._expected, jump)

        has_air, wants_housing = weather.air_temperature is not None, setup.compensation == "housing"
        # With either thermometer lost, the best guess is that the housing is at the air's temperature.
        assumed = (housing if has_air else None) if wants_housing else setup.assumed_temperature
        air = Air(
            self._last("air_temperature"),
            self._last("humidity", USUAL_HUMIDITY),
            self._last("pressure", STANDARD_PRESSURE),
        )
        target = sound_factor(setup.compensation, air, assumed)

        sources, jump = (has_air, housing is not None or not wants_housing), 0.0
        if self._sources is None and all(sources):
            jump, self._lag = target - self.factor, 0.0
        elif sources != self._sources:
            self._lag = self.factor - target
        if self._sources or all(sources):
            self._sources = sources
        self._lag -= math.copysign(min(abs(self._lag), SLEW), self._lag)
        self.factor = round(target + self._lag, 6)
        return Conditions(weather, housing, self.factor, not all(sources) or self._lag != 0, jump)

    def _last(self, name: str, default: float = math.nan) -> float:
        return self._latest[name][0] if name in self._latest else default
