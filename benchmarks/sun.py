"""A stock sonar's errors and false alerts in simulated sun: python benchmarks/sun.py

The fit was designed on other seeds. The last two housings do not use the simulator's heat balance.
"""

import sys
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy.signal import lfilter

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from marigraph_core.cleaning.cleaner import Cleaner
from marigraph_core.cleaning.samples import Samples, Site
from marigraph_core.protocol.entries import INTERVAL_S
from marigraph_core.quality import RAISED_ABOVE
from marigraph_gauge.simulator import devices
from marigraph_gauge.simulator.scenario import Scenario
from marigraph_gauge.simulator.world import World
from sun_support import DAY, JUNE, play

SEA_NOISE_MM = 5
BARE_STATIONS = 20


def lagged_housing(wind_for_half_m_s):
    """A housing that gains 11 °C for 1,000 W/m² on a level surface, with one lag of ten minutes."""

    def temperature(world, start, end):
        times = np.arange(start - 7200, end + 1, 10.0)
        air = world.atmosphere(times)
        cooling = (1 + 4 / wind_for_half_m_s) / (1 + air.wind_speed / wind_for_half_m_s)
        gain = 1 - np.exp(-10 / 600)
        heating = lfilter([gain], [1, gain - 1], 0.011 * world.sunlight(times).horizontal * cooling)
        return (air.air_temperature + heating)[times >= start]

    return patch.object(devices, "housing_temperature", temperature)


CASES = [
    ("44° N, June, 40% cloud", Scenario(seed=101, sun=10, clouds=0.4), JUNE, nullcontext()),
    ("44° N, June, 15% cloud", Scenario(seed=102, sun=10, clouds=0.15), JUNE, nullcontext()),
    ("The same, another sky", Scenario(seed=1, sun=10, clouds=0.15), JUNE, nullcontext()),
    ("5° N, June, 50% cloud", Scenario(seed=103, sun=10, clouds=0.5, latitude=5), JUNE, nullcontext()),
    ("55° N, October, 60% cloud", Scenario(seed=104, sun=10, clouds=0.6, latitude=55), JUNE + 130 * DAY, nullcontext()),
    ("34° S, June, 30% cloud", Scenario(seed=105, sun=10, clouds=0.3, latitude=-34), JUNE, nullcontext()),
    ("44° N, June, no cloud ever", Scenario(seed=106, sun=10), JUNE, nullcontext()),
    ("A shaded sensor, 40% cloud", Scenario(seed=107, sun=1e-6, clouds=0.4), JUNE, nullcontext()),
    ("One plain lag, 40% cloud", Scenario(seed=108, sun=10, clouds=0.4), JUNE, lagged_housing(1e9)),
    ("The same, cooled by wind", Scenario(seed=109, sun=10, clouds=0.4), JUNE, lagged_housing(3)),
]


def errors_after_a_week():
    print("| Case, at 5 m | Worst uncorrected (mm) | Worst | Rms by day | Good by day | Within 2 uncertainties |")
    for name, scenario, start, housing in CASES:
        with housing:
            all_days = play(scenario, start, 10 * DAY, sea_noise_mm=SEA_NOISE_MM)
        days = all_days.since(start + 7 * DAY)
        is_day = World(scenario).sunlight(days.time).elevation_sine > 0
        print(
            f"| {name} | {abs(days.error_without_correction).max():.0f} | {abs(days.error).max():.0f}"
            f" | {np.sqrt(np.mean(days.error[is_day] ** 2)):.1f} | {days.is_good[is_day].mean():.0%}"
            f" | {np.mean(abs(all_days.error) < 2 * all_days.uncertainty):.1%} |",
            flush=True,
        )


def clean(scenario, days, sensor_error):
    level = World(scenario).level(days.time.astype(float)) + days.error / 1000
    no_weather = [np.full(len(level), np.nan)] * 4
    samples = Samples(days.time.astype(float), level, np.zeros(len(level), np.int8), *no_weather, sensor_error)
    return Cleaner(Site(INTERVAL_S)).feed(samples)


def alerts_of_bare_sensors():
    """New gauges at 5 m, with no thermometer and no solar sensor, at any season and time of day."""
    random = np.random.default_rng(2)
    rows = []
    for seed in range(200, 200 + BARE_STATIONS):
        sky = {"sun": random.uniform(8, 15), "clouds": random.uniform(0.15, 0.6), "latitude": random.uniform(-55, 55)}
        scenario = Scenario(seed=seed, solar_sensor=False, **sky)
        days = play(scenario, JUNE + 3600 * int(random.integers(365 * 24)), 2 * DAY)
        ignoring = clean(scenario, days, None)
        allowing = clean(scenario, days, days.sensor_error / 1000)
        sensor_error = days.sensor_error[: len(allowing.time)]
        rows.append(
            (
                ignoring.alert.max() > RAISED_ABOVE,
                allowing.alert.max() > RAISED_ABOVE,
                abs(days.error[days.is_good]).max(),
                np.nanmedian(allowing.smallest_wave[sensor_error == 0]),
                np.nanmedian(allowing.smallest_wave[sensor_error > 0.9 * sensor_error.max()]),
            )
        )
    ignoring, allowing, worst_good_mm, at_night, at_noon = np.array(rows).T
    print(f"Of {BARE_STATIONS} bare sensors, {allowing.sum():.0f} alert; {ignoring.sum():.0f} if the sun is ignored.")
    print(f"The worst level that is flagged good is {worst_good_mm.max():.0f} mm wrong.")
    print(f"The median smallest wave is {np.median(at_night):.3f} m at night, and {np.median(at_noon):.3f} m at noon.")


if __name__ == "__main__":
    alerts_of_bare_sensors()
    errors_after_a_week()
