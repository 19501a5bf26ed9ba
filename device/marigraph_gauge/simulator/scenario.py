"""What is to happen at the simulated station. Times are Unix seconds."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from marigraph_core.protocol.entries import CompensationMode
from marigraph_gauge.simulator.recorded import RecordedSea

Instrument = Literal["sonar", "weather", "housing"]


class Tsunami(NamedTuple):
    """A train of waves that begins with a rise."""

    arrival: float
    height: float = 0.5  # metres from the tide to its highest crest
    period: float = 900  # seconds


class Obstruction(NamedTuple):
    """A boat or a bird under the sonar."""

    start: float
    seconds: float


class Outage(NamedTuple):
    """A time in which one instrument is silent."""

    instrument: Instrument
    start: float
    seconds: float


@dataclass(frozen=True)
class Scenario:
    """The station, its sea and its faults. The same scenario always gives the same readings."""

    seed: int = 0
    latitude: float = 44.15
    longitude: float = 28.67
    sensor_height: float = 5.0  # metres above the datum

    sea: RecordedSea | None = None  # in place of the made-up tide and surge
    still: bool = False  # With no tide and no surge, the water stays at the datum.
    waves: float = 0.0  # significant height, in metres
    tsunami: Tsunami | None = None
    air_temperature: float | None = None  # °C; the air is held at this

    compensation: CompensationMode = "stock"
    assumed_temperature: float | None = None  # °C that a `fixed` sonar assumes; any other uses its housing's
    sun: float = 0.0  # °C that the housing gains over the air at a clear noon, in a moderate breeze
    clouds: float = 0.0  # the share of the time for which clouds hide the sun, on average
    solar_sensor: bool = True  # whether the weather station reports that sun
    noise: float = 0.002  # metres, in one reading
    false_echoes: float = 0.0  # the share of readings that are spoilt: half are lost, and half come back early
    obstructions: tuple[Obstruction, ...] = ()
    outages: tuple[Outage, ...] = ()

    def is_silent(self, instrument: Instrument, time: float) -> bool:
        """Whether that instrument has an outage at this time."""
        return any(
            outage.instrument == instrument and 0 <= time - outage.start < outage.seconds for outage in self.outages
        )
