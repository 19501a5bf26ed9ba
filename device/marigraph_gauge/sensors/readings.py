"""What the sensors' threads hand to the daemon's loop."""

import time
from dataclasses import dataclass
from typing import NamedTuple


def uptime() -> float:
    """Return monotonic seconds that run on while a laptop sleeps, so that waking is not a step of the clock."""
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


class Instant(NamedTuple):
    """Both clocks, read together."""

    boot: str  # Monotonic times compare only within one boot.
    monotonic: float
    wall: float  # Unix seconds, as the system has them
    synchronised: bool  # whether the system vouches for `wall`


@dataclass(frozen=True)
class Ranging:
    """The sonar's readings since the last Ranging.

    One comes several times a second, even from a silent or unplugged sonar: they are the loop's only clock.
    """

    moment: Instant
    readings: list[tuple[float, int]]  # monotonic time, and millimetres as reported (500 and 9999 too)
    fault: str | None = None  # what is wrong and its cure, for as long as it lasts
    simulated: bool | None = None  # whether the readings are the simulator's; None until enough have come to tell


@dataclass(frozen=True)
class Weather:
    """One packet from a weather station. A value that it lacks is None."""

    air_temperature: float | None = None  # °C
    humidity: float | None = None  # %
    pressure: float | None = None  # hPa; at the station, where the source gives that
    wind_speed: float | None = None  # m/s
    wind_gust: float | None = None  # m/s
    wind_direction: float | None = None  # degrees from true north
    solar_radiation: float | None = None  # W/m² on a level surface
    fault: str | None = None


@dataclass(frozen=True)
class Housing:
    """The thermometer on the sonar's housing."""

    temperature: float | None  # °C
    fault: str | None = None


@dataclass(frozen=True)
class Board:
    """The state of the Pi and its supply. What cannot be read is None."""

    cpu_temperature: float | None = None  # °C
    under_voltage: bool | None = None
    battery_volts: float | None = None
    panel_volts: float | None = None
    fault: str | None = None


Reading = Ranging | Weather | Housing | Board
