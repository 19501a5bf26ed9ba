"""Days of sun on a sonar, through the compensator alone. The echo stage is left out, for speed."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from marigraph_core.acoustics import Air, sound_speed
from marigraph_core.protocol.entries import INTERVAL_S, Setup
from marigraph_core.quality import Reason
from marigraph_gauge.compensation import Compensator
from marigraph_gauge.echoes import Interval
from marigraph_gauge.sensors.davis import PacketParser
from marigraph_gauge.simulator.devices import WEATHER_PERIOD_S, Devices
from marigraph_gauge.simulator.encoding import loop_packet

JUNE = 1_780_272_000  # 2026-06-01T00:00Z
DAY = 86_400


class SunnyDays(NamedTuple):
    """One value for each interval. Errors are of the level, in mm."""

    time: np.ndarray
    error: np.ndarray
    error_without_correction: np.ndarray
    uncertainty: np.ndarray
    is_good: np.ndarray
    sensor_error: np.ndarray

    def since(self, time):
        return SunnyDays(*(column[self.time >= time] for column in self))


def compensator_for(scenario, shaded=False):
    return Compensator(True, scenario.latitude, scenario.longitude, shaded)


def play(scenario, start, seconds, compensator=None, sea_noise_mm=3.0):
    """Run a stock sensor in the simulator's world. `sea_noise_mm` of red noise is added to its sea."""
    compensator = compensator or compensator_for(scenario)
    always_reporting = Devices(replace(scenario, outages=()))
    setup = Setup(sensor_height=scenario.sensor_height)
    times = np.arange(start, start + seconds, INTERVAL_S)
    true_mm = 1000 * (scenario.sensor_height - always_reporting.world.level(times + INTERVAL_S / 2))
    true_mm += sea_noise_mm * red_noise(len(times), np.random.default_rng([scenario.seed, start]))
    rows = []
    for time, water_mm in zip(times.tolist(), true_mm.tolist(), strict=True):
        if not rows or time % WEATHER_PERIOD_S == 0:
            air = always_reporting.weather(time)
            true_speed = sound_speed(Air(air.air_temperature, air.humidity, air.pressure))
            stretch = sound_speed(Air(always_reporting.housing(time))) / true_speed
            stretch_in_shade = sound_speed(Air(air.air_temperature)) / true_speed
            if not scenario.is_silent("weather", time):
                compensator.note(PacketParser().feed(loop_packet(air))[0].weather(), time)
        reported_mm = water_mm * stretch
        interval = Interval(time, reported_mm, 30, 30, 0.02, Reason.NONE)
        conditions = compensator.next_interval(setup, interval, time, time)
        rows.append(
            (
                water_mm - reported_mm * conditions.sound_factor,
                water_mm - reported_mm / stretch_in_shade,
                1000 * conditions.uncertainty,
                not conditions.uncorrected,
                1000 * conditions.sensor_error,
            )
        )
    error, without_correction, uncertainty, is_good, sensor_error = np.array(rows).T
    return SunnyDays(times, error, without_correction, uncertainty, is_good.astype(bool), sensor_error)


def red_noise(count, rng):
    """Unit noise with equal power in each octave from 10 s to 6 hours, as a harbour's background roughly has."""
    frequencies = np.maximum(np.fft.rfftfreq(count, INTERVAL_S), 1 / 21_600)
    spectrum = (rng.normal(size=len(frequencies)) + 1j * rng.normal(size=len(frequencies))) / np.sqrt(frequencies)
    noise = np.fft.irfft(spectrum, count)
    return noise / noise.std()
