"""Made-up records for the tutorials. Their truth is known, so a learner can check each result against it."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from marigraph.formats import write
from marigraph.tides import Waves
from marigraph_core.errors import InputError
from marigraph_core.units import HOURS_PER_DAY, MILLIMETRES_PER_METRE

Floats = NDArray[np.float64]

# The amplitude in metres and the Greenwich phase in degrees of each constituent.
CONSTITUENTS = {
    "M2": (0.80, 120.0),
    "S2": (0.28, 155.0),
    "N2": (0.16, 100.0),
    "K2": (0.08, 153.0),
    "K1": (0.10, 60.0),
    "O1": (0.07, 320.0),
    "P1": (0.03, 58.0),
    "M4": (0.03, 200.0),
}
MEAN_LEVEL_M = 2.0
SENSOR_NOISE_M = 0.004
SEICHE_M = 0.008
SEICHE_MEMORY_MINUTES = 20

MEAN_PRESSURE_HPA = 1013.0
PRESSURE_SPREAD_HPA = 8.0
WIND_SPREAD_M_PER_S = 5.0
WEATHER_MEMORY_HOURS = 48
INVERSE_BAROMETER_M_PER_HPA = -0.01
WIND_SETUP_M_PER_STRESS = 0.0008  # The stress is the wind speed times its eastward part, in m²/s².

# This surge runs along the coast, so the neighbour sees it first and the harbour's own weather does not explain it.
TRAVELLING_SURGE_M = 0.07
SURGE_MEMORY_HOURS = 12
NEIGHBOUR_LEAD_HOURS = 6
NEIGHBOUR_TIDE_RATIO = 0.8

YEAR_OF_HOURS = pd.date_range("2025-01-01", "2026-01-01", freq="h", inclusive="left", tz="UTC", name="time")
SUMMER_TIME = slice("2025-04-01", "2025-05-15")
SENSOR_SLIP_DATE = "2025-09-10"
SENSOR_SLIP_M = 0.20

DAYS_OF_MINUTES = pd.date_range("2026-01-01", "2026-01-04", freq="min", inclusive="left", tz="UTC", name="time")
SPIKES_M = {"2026-01-01 09:17": 0.9, "2026-01-01 20:42": -0.6, "2026-01-02 05:03": 1.3, "2026-01-02 17:30": 0.5}
GAP = slice("2026-01-02 10:00", "2026-01-02 10:39")
TSUNAMI_ARRIVAL = pd.Timestamp("2026-01-03 06:00", tz="UTC")
TSUNAMI_AMPLITUDE_M = 0.5
TSUNAMI_PERIOD = pd.Timedelta(minutes=24)
TSUNAMI_DECAY = pd.Timedelta(hours=3)

MONTHS = pd.date_range("1966-01-01", "2025-12-01", freq="MS", tz="UTC", name="time")
MONTHS_PER_YEAR = 12
RISE_MM_PER_YEAR = 3.0
SEASONAL_CYCLE_M = 0.05
MONTHLY_SCATTER_M = 0.03
MONTHLY_MEMORY_MONTHS = 3


class MadeUpStation(NamedTuple):
    """A made-up station. Its position is in degrees north and east."""

    station: str
    latitude: float
    longitude: float


HARBOUR = MadeUpStation("harbour", 43.4, -3.8)
NEIGHBOUR = MadeUpStation("neighbour", 43.6, -5.7)

# What each file holds, for the person who asked for them.
CONTENTS = {
    "minutes.csv": f"Three days, each minute: {len(SPIKES_M)} spikes, a gap, "
    f"and a tsunami at {TSUNAMI_ARRIVAL:%Y-%m-%d %H:%M}",
    "hourly.csv": f"A year with weather: one hour late from {SUMMER_TIME.start} to {SUMMER_TIME.stop}, "
    f"and {SENSOR_SLIP_M:.2f} m too high from {SENSOR_SLIP_DATE}",
    "neighbour.csv": f"The same year, with no faults, at a gauge that surges reach {NEIGHBOUR_LEAD_HOURS} hours sooner",
    "monthly.csv": f"{len(MONTHS) // MONTHS_PER_YEAR} years of monthly means, rising by {RISE_MM_PER_YEAR} mm a year",
}


def write_samples(folder: Path, seed: int = 0) -> None:
    """Write the files that `CONTENTS` lists.

    Args:
        folder: It is made if it does not exist.
        seed: Another seed gives other weather and noise, with the same tide and faults.

    Raises:
        InputError: One of the files exists already. Nothing has then been written.
    """
    for name in CONTENTS:
        if (folder / name).exists():
            raise InputError(f"{folder / name} exists already: delete it, or name another folder.")
    random = np.random.default_rng(seed)
    hourly, neighbour = _year_at_both_sites(random)
    files = {
        "minutes.csv": (_minutes(random), HARBOUR),
        "hourly.csv": (_with_faults(hourly), HARBOUR),
        "neighbour.csv": (neighbour, NEIGHBOUR),
        "monthly.csv": (_monthly_means(random), HARBOUR),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, (table, site) in files.items():
        rounded = table.round(3)
        rounded.attrs.update(site._asdict())
        write(rounded, folder / name, facts=MadeUpStation._fields)


def _tide(times: pd.DatetimeIndex) -> Floats:
    constants = [amplitude * np.exp(-1j * np.radians(phase)) for amplitude, phase in CONSTITUENTS.values()]
    tide: Floats = (Waves(HARBOUR.latitude, CONSTITUENTS).basis(times) @ constants).real
    return tide


def _red_noise(random: np.random.Generator, count: int, spread: float, memory: float) -> Floats:
    """Return smooth noise that lasts about `memory` samples, with the standard deviation `spread`."""
    lags = np.arange(8 * memory) / memory
    kernel = lags * np.exp(-2 * lags)
    white = random.normal(0, spread, count + len(kernel) - 1)
    return np.convolve(white, kernel / np.linalg.norm(kernel), "valid")


def _year_at_both_sites(random: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the true hourly levels of the harbour, with its weather, and those of the neighbour."""
    times = YEAR_OF_HOURS
    count = len(times)
    pressure_anomaly = _red_noise(random, count, PRESSURE_SPREAD_HPA, WEATHER_MEMORY_HOURS)
    eastward_wind = _red_noise(random, count, WIND_SPREAD_M_PER_S, HOURS_PER_DAY)
    northward_wind = _red_noise(random, count, WIND_SPREAD_M_PER_S, HOURS_PER_DAY)
    wind_speed = np.hypot(eastward_wind, northward_wind)
    wind_setup = WIND_SETUP_M_PER_STRESS * wind_speed * eastward_wind
    shared_level = MEAN_LEVEL_M + INVERSE_BAROMETER_M_PER_HPA * pressure_anomaly + wind_setup
    surge = _red_noise(random, count + NEIGHBOUR_LEAD_HOURS, TRAVELLING_SURGE_M, SURGE_MEMORY_HOURS)

    harbour = pd.DataFrame(index=times)
    harbour["level"] = shared_level + _tide(times) + surge[:count] + random.normal(0, SENSOR_NOISE_M, count)
    harbour["pressure"] = (MEAN_PRESSURE_HPA + pressure_anomaly).round(1)
    harbour["wind_speed"] = wind_speed.round(1)
    harbour["wind_direction"] = np.degrees(np.arctan2(-eastward_wind, -northward_wind)).round() % 360

    neighbour_level = shared_level + NEIGHBOUR_TIDE_RATIO * _tide(times) + surge[NEIGHBOUR_LEAD_HOURS:]
    neighbour = pd.DataFrame({"level": neighbour_level + random.normal(0, SENSOR_NOISE_M, count)}, index=times)
    return harbour, neighbour


def _with_faults(hourly: pd.DataFrame) -> pd.DataFrame:
    """Return the record of a logger that kept summer time for some weeks, and whose sensor later slipped."""
    faulty = hourly.copy()
    faulty.loc[SUMMER_TIME] = hourly.shift(1).loc[SUMMER_TIME]
    faulty.loc[faulty.index >= SENSOR_SLIP_DATE, "level"] += SENSOR_SLIP_M
    return faulty


def _minutes(random: np.random.Generator) -> pd.DataFrame:
    times = DAYS_OF_MINUTES
    seiche = _red_noise(random, len(times), SEICHE_M, SEICHE_MEMORY_MINUTES)
    since_arrival = np.maximum((times - TSUNAMI_ARRIVAL).to_numpy(), np.timedelta64(0, "s"))
    envelope = TSUNAMI_AMPLITUDE_M * np.exp(-since_arrival / TSUNAMI_DECAY)
    tsunami = envelope * np.sin(2 * np.pi * (since_arrival / TSUNAMI_PERIOD))
    noise = random.normal(0, SENSOR_NOISE_M, len(times))
    level = pd.Series(MEAN_LEVEL_M + _tide(times) + seiche + tsunami + noise, times, name="level")
    for time, size in SPIKES_M.items():
        level.loc[time] += size
    level.loc[GAP] = np.nan
    return level.to_frame()


def _monthly_means(random: np.random.Generator) -> pd.DataFrame:
    years_before_end = np.arange(len(MONTHS))[::-1] / MONTHS_PER_YEAR
    rise = -RISE_MM_PER_YEAR / MILLIMETRES_PER_METRE * years_before_end
    seasons = SEASONAL_CYCLE_M * np.cos(2 * np.pi * years_before_end)
    scatter = _red_noise(random, len(MONTHS), MONTHLY_SCATTER_M, MONTHLY_MEMORY_MONTHS)
    return pd.DataFrame({"level": MEAN_LEVEL_M + rise + seasons + scatter}, index=MONTHS)
