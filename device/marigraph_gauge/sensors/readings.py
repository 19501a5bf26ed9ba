"""What the sensors' threads hand to the daemon's loop."""

import time
from dataclasses import dataclass
from typing import NamedTuple


def uptime() -> float:
    """Monotonic time that runs on while a laptop sleeps, so that waking does not look like a step of the clock."""
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


class Moment(NamedTuple):
    """Both clocks, read together."""

    boot: str  # monotonic times compare only within one boot
    monotonic: float
    wall: float  # Unix seconds, as the system has them
    synchronised: bool  # whether the system vouches for `wall`


@dataclass(frozen=True)
class Ranging:
    """The sonar's readings since the last Ranging.

    One comes several times a second, even from a silent or unplugged sonar: they are the loop's only clock.
    """

    moment: Moment
    readings: list[tuple[float, int]]  # monotonic time, and millimetres as reported (500 and 9999 too)
    fault: str | None = None  # what is wrong and its cure, for as long as it lasts


@dataclass(frozen=True)
class Weather:
    """One packet from a weather station. A value that it lacks is None."""

    air_temperature: float | None = None
    humidity: float | None = None
    pressure: float | None = None  # at the station, where the source gives that
    wind_speed: float | None = None
    wind_gust: float | None = None
    wind_direction: float | None = None
    fault: str | None = None


@dataclass(frozen=True)
class Housing:
    """The thermometer on the sonar's housing."""

    temperature: float | None
    fault: str | None = None


@dataclass(frozen=True)
class Board:
    """The state of the Pi and its supply. What cannot be read is None."""

    cpu_temperature: float | None = None
    under_voltage: bool | None = None
    battery_volts: float | None = None
    panel_volts: float | None = None
    fault: str | None = None


Reading = Ranging | Weather | Housing | Board
