"""What is to happen at the simulated station. Times are Unix seconds."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from marigraph_core.protocol.entries import Compensation
from marigraph_gauge.simulator.recorded import RecordedSea

Part = Literal["sonar", "weather", "housing"]


class Tsunami(NamedTuple):
    arrival: float
    height: float = 0.5  # of its highest crest above the tide
    period: float = 900


class Period(NamedTuple):
    start: float
    seconds: float


class Outage(NamedTuple):
    part: Part
    start: float
    seconds: float


@dataclass(frozen=True)
class Scenario:
    seed: int = 0
    latitude: float = 44.15
    longitude: float = 28.67
    sensor_height: float = 5.0

    sea: RecordedSea | None = None  # in place of the made-up tide and surge
    still: bool = False  # no tide and no surge: the water stays at the datum
    waves: float = 0.0  # significant height
    tsunami: Tsunami | None = None
    air_temperature: float | None = None  # held at this

    compensation: Compensation = "stock"
    assumed_temperature: float | None = None  # what a `fixed` sonar assumes; any other uses its housing's
    sun: float = 0.0  # °C that the housing gains over the air at noon
    noise: float = 0.002  # of one reading
    false_echoes: float = 0.0  # share of readings; half are lost, and half come back early
    obstructions: tuple[Period, ...] = ()  # a boat or a bird under the sonar
    outages: tuple[Outage, ...] = ()

    def is_out(self, part: Part, time: float) -> bool:
        return any(outage.part == part and 0 <= time - outage.start < outage.seconds for outage in self.outages)
