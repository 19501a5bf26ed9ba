"""The factor that turns a reported range into a true one, for each interval."""

import logging
import math
from typing import Any, NamedTuple

from marigraph_core.acoustics import STANDARD_PRESSURE, Air, speed_ratio
from marigraph_core.protocol.entries import INTERVAL_S, Setup
from marigraph_core.quality import Reason
from marigraph_core.units import MILLIMETRES_PER_METRE, SECONDS_PER_HOUR, SECONDS_PER_MINUTE
from marigraph_gauge.compensation import uncertainty
from marigraph_gauge.compensation.latest_weather import HOUSING, LONGEST_LIFETIME_S, LatestWeather
from marigraph_gauge.compensation.sun_heating import SunHeating
from marigraph_gauge.compensation.sun_position import elevation_sine
from marigraph_gauge.compensation.thermal_lags import Exposure
from marigraph_gauge.echoes import Interval
from marigraph_gauge.sensors.readings import Housing, Weather

logger = logging.getLogger(__name__)

# When a source is lost or returns, the factor moves to its new value at this rate, so that it makes no step.
SLEW_PER_INTERVAL = 4e-4 / SECONDS_PER_MINUTE * INTERVAL_S  # 2 mm a minute at 5 m
LARGEST_GOOD_OFFSET = 2e-3  # Until the factor is this close, which is 1 cm at 5 m, the level is uncorrected.
LARGEST_GOOD_SIGMA_C = 2.0  # If the temperature is more uncertain than this, the level is uncorrected.
FALSE_WAVE_SIGMAS = 3.0
HOUSING_COOLS_S = 1800.0  # In the afternoon a housing is still warm from the sun of this long ago.
PLAUSIBLE_FACTORS = (0.7, 1.3)
# These stand in until the weather station has given them.
USUAL_HUMIDITY = 75.0  # %, over the sea
USUAL_WIND_M_S = 4.0
UNKNOWN_ELEVATION_SINE = 0.8  # With no trusted clock, the sun is taken to be fairly high.


class Conditions(NamedTuple):
    """The weather in one interval, and what follows from it for the level."""

    weather: Weather  # only what is fresh
    housing_temperature: float | None
    sound_factor: float  # true range over reported range
    stale: bool  # The factor rests on old weather, or is still on its way to a new value.
    jump: float  # the part of the factor that arrived in this interval, with the first weather
    uncertainty: float | None  # of the level, in metres
    uncorrected: bool  # An error of centimetres is known to be possible, so the level is suspect.
    sensor_error: float  # the largest false wave that the sun may be making, in metres


class _Sources(NamedTuple):
    """Which of the temperatures that the correction needs are fresh."""

    air: bool
    housing: bool


class _TemperatureUncertainty(NamedTuple):
    """How wrong the temperature that the correction rests on may be, in °C."""

    sigma_c: float  # its standard uncertainty
    swing_c: float = 0.0  # the largest change of its error that could pass for a wave


class Compensator:
    """Keeps the latest weather, and corrects for the speed of sound in it.

    Args:
        has_weather_station: Whether one is configured.
        latitude: Degrees north, for the sun's elevation.
        longitude: Degrees east.
        shaded: The sun never reaches the sonar's own thermometer.
    """

    def __init__(self, has_weather_station: bool, latitude: float, longitude: float, shaded: bool = False) -> None:
        self.factor = 1.0
        self._has_weather_station = has_weather_station
        self._latitude = latitude
        self._longitude = longitude
        self._shaded = shaded
        self._latest = LatestWeather()
        self._sun = SunHeating()
        self._sources: _Sources | None = None  # None until all of them have been fresh once
        self._offset = 0.0  # of the factor from its target, while it slews

    @property
    def sun_heating_c(self) -> float | None:
        """How much a stock sensor has been learned to gain in full sun, or None if that is not known."""
        return self._sun.full_sun_heating_c

    def note(self, reading: Weather | Housing, now: float) -> None:
        """Take a reading that came at the monotonic time `now`."""
        self._latest.note(reading, now)

    def age(self, now: float) -> float | None:
        """Return the seconds since the air's temperature last came, or None if it never has."""
        return self._latest.age("air_temperature", now)

    def is_fresh(self, now: float) -> bool:
        """Whether the air's temperature is known."""
        return "air_temperature" in self._latest.fresh(now)

    def snapshot(self) -> dict[str, Any]:
        """Return what should outlast a restart, as plain numbers."""
        return {"factor": self.factor, "sun": self._sun.snapshot()}

    def restore(self, state: dict[str, Any], factor: float | None = None) -> None:
        """Go on from a snapshot. Its factor, or a later `factor`, is held until the weather comes.

        A part that is missing or damaged starts afresh.
        """
        held = state.get("factor") if factor is None else factor
        if isinstance(held, float | int) and PLAUSIBLE_FACTORS[0] < held < PLAUSIBLE_FACTORS[1]:
            self.factor = held
        try:
            if "sun" in state:
                self._sun.restore(state["sun"])
        except (KeyError, TypeError, ValueError) as error:
            logger.warning("What was learned about the sun cannot be used (%s), so it is learned again.", error)
            self._sun = SunHeating()

    def next_interval(self, setup: Setup, interval: Interval, now: float, utc: float | None) -> Conditions:
        """Return the conditions in the next interval. Call it once for each, in order.

        Args:
            setup: How the sonar is wired.
            interval: What the sonar saw, from which the sun's effect is learned.
            now: The monotonic time.
            utc: The interval's Unix time, or None if the clock is not trusted.
        """
        fresh = self._latest.fresh(now)
        housing_c = fresh.pop(HOUSING, None)
        weather = Weather(**fresh, fault=None)
        air_age_s = self.age(now)
        if air_age_s is None:
            return self._without_air(setup, interval, weather, housing_c, utc)

        air = Air(
            self._latest.last("air_temperature", math.nan),
            self._latest.last("humidity", USUAL_HUMIDITY),
            self._latest.last("pressure", STANDARD_PRESSURE),
        )
        sources = _Sources(
            air=weather.air_temperature is not None,
            housing=housing_c is not None or setup.compensation != "housing",
        )
        if setup.compensation == "stock":
            self._learn_sun(interval, air, None if self._shaded else weather.solar_radiation, utc)
            assumed_c = air.temperature + self._sun.heating_c
        elif setup.compensation == "fixed":
            assumed_c = setup.assumed_temperature or 0.0
        elif housing_c is not None and sources.air:
            assumed_c = housing_c
        else:
            assumed_c = air.temperature  # With either thermometer lost, this is the best guess.
        jump = self._move_factor(speed_ratio(air, assumed_c), sources)

        per_degree = uncertainty.share_per_degree(air.temperature)
        temperature = self._temperature_uncertainty(setup, sources, air_age_s, utc)
        humidity_share = uncertainty.UNMEASURED_HUMIDITY if self._latest.age("humidity", now) is None else 0.0
        air_is_too_old = setup.compensation == "fixed" and air_age_s > LONGEST_LIFETIME_S
        is_far_from_target = abs(self._offset) > LARGEST_GOOD_OFFSET
        return Conditions(
            weather=weather,
            housing_temperature=housing_c,
            sound_factor=self.factor,
            stale=not all(sources) or self._offset != 0,
            jump=jump,
            uncertainty=uncertainty.level_uncertainty(
                interval, math.hypot(per_degree * temperature.sigma_c, humidity_share, self._offset)
            ),
            uncorrected=temperature.sigma_c > LARGEST_GOOD_SIGMA_C or is_far_from_target or air_is_too_old,
            sensor_error=_metres(interval, per_degree * temperature.swing_c),
        )

    def _without_air(
        self, setup: Setup, interval: Interval, weather: Weather, housing_c: float | None, utc: float | None
    ) -> Conditions:
        """An earlier run's factor is held while a weather station is awaited, and dropped if there is none now."""
        jump = 0.0 if self._has_weather_station else 1.0 - self.factor
        self.factor += jump
        is_fixed = setup.compensation == "fixed"
        temperature = _TemperatureUncertainty(uncertainty.UNMEASURED_AIR_C) if is_fixed else self._unmeasured_sun(utc)
        # An owner who fixes the temperature and fits no weather station has stated that the air keeps to it.
        air_is_stated = is_fixed and not self._has_weather_station
        return Conditions(
            weather=weather,
            housing_temperature=housing_c,
            sound_factor=self.factor,
            stale=self._has_weather_station,
            jump=jump,
            uncertainty=uncertainty.level_uncertainty(interval, uncertainty.share_without_weather(temperature.sigma_c)),
            uncorrected=temperature.sigma_c > LARGEST_GOOD_SIGMA_C and not air_is_stated,
            sensor_error=_metres(interval, uncertainty.share_per_degree() * temperature.swing_c),
        )

    def _learn_sun(self, interval: Interval, air: Air, radiation: float | None, utc: float | None) -> None:
        wind_speed = self._latest.last("wind_speed", USUAL_WIND_M_S)
        exposure = None if radiation is None else Exposure(radiation, wind_speed, self._elevation_sine(utc))
        self._sun.advance(interval.start, exposure)
        if radiation is not None and interval.reason in (Reason.NONE, Reason.FEW_ECHOES):
            range_mm = interval.range_mm * speed_ratio(air, air.temperature)
            self._sun.learn(range_mm, uncertainty.share_per_degree(air.temperature))

    def _move_factor(self, target: float, sources: _Sources) -> float:
        """Follow `target`, but slew across a change of sources. Return the jump that the first weather makes."""
        jump = 0.0
        if self._sources is None and all(sources):
            jump = target - self.factor
            self._offset = 0.0
        elif sources != self._sources:
            self._offset = self.factor - target
        if self._sources or all(sources):
            self._sources = sources
        self._offset -= math.copysign(min(abs(self._offset), SLEW_PER_INTERVAL), self._offset)
        self.factor = round(target + self._offset, 6)
        return jump

    def _temperature_uncertainty(
        self, setup: Setup, sources: _Sources, air_age_s: float, utc: float | None
    ) -> _TemperatureUncertainty:
        if setup.compensation == "fixed":
            drift_c = uncertainty.AIR_DRIFT_C_PER_HOUR * air_age_s / SECONDS_PER_HOUR
            return _TemperatureUncertainty(
                math.hypot(uncertainty.MEASURED_AIR_C, min(drift_c, uncertainty.UNMEASURED_AIR_C))
            )
        if setup.compensation == "housing" and all(sources):
            return _TemperatureUncertainty(uncertainty.MEASURED_AIR_C)
        if setup.compensation == "stock" and self._sun.is_measured:
            sigma_c = math.hypot(uncertainty.SHADED_HOUSING_C, self._sun.sigma_c)
            return _TemperatureUncertainty(sigma_c, FALSE_WAVE_SIGMAS * self._sun.swing_sigma_c)
        return self._unmeasured_sun(utc)

    def _unmeasured_sun(self, utc: float | None) -> _TemperatureUncertainty:
        """Nothing measures how warm the housing is, so only the sun's elevation limits it."""
        if self._shaded:
            return _TemperatureUncertainty(uncertainty.SHADED_HOUSING_C)
        earlier = None if utc is None else utc - HOUSING_COOLS_S
        sine = max(self._elevation_sine(utc), self._elevation_sine(earlier))
        return _TemperatureUncertainty(
            uncertainty.unmeasured_housing_c(sine), FALSE_WAVE_SIGMAS * uncertainty.unmeasured_sun_c(sine)
        )

    def _elevation_sine(self, utc: float | None) -> float:
        return UNKNOWN_ELEVATION_SINE if utc is None else float(elevation_sine(utc, self._latitude, self._longitude))


def _metres(interval: Interval, share: float) -> float:
    """Return a share of the interval's range in metres, or 0 if it has no range."""
    return round(share * interval.range_mm / MILLIMETRES_PER_METRE, 4) if math.isfinite(interval.range_mm) else 0.0
