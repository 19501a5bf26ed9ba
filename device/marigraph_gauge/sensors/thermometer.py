"""A DS18B20 on the sonar's housing, read through the kernel's 1-Wire files."""

import re
from pathlib import Path

from marigraph_gauge.sensors.readings import Housing

BUS = Path("/sys/bus/w1/devices")
POLL_PERIOD_S = 10.0
LONGEST_FILE_BYTES = 256
LOWEST_C = -55
POWER_ON_C = 85  # It reads this after losing power, until it has measured.
ALL_ZERO = b"00 " * 9  # A data line that is held low gives these bytes, and their CRC is right.

SPOILT = "The housing thermometer's reply is spoilt: check its cable and 4.7 kΩ pull-up."
NOT_MEASURING = "The housing thermometer is not measuring: check its 3.3 V wire."
MISSING = (
    "The housing thermometer is not there:"
    " check its wiring, sonar.thermometer, and that config.txt has dtoverlay=w1-gpio."
)


def parse(text: bytes) -> Housing:
    """Read the two lines of a w1_slave file: the verdict of the CRC, then thousandths of a degree."""
    found = re.search(rb"YES\n.* t=(-?\d{1,6})$", text)
    if not found or text.startswith(ALL_ZERO):
        return Housing(None, SPOILT)
    temperature = int(found[1]) / 1000
    if not LOWEST_C <= temperature < POWER_ON_C:
        return Housing(None, NOT_MEASURING)
    return Housing(temperature)


class Thermometer:
    """A `threads.Sensor` for the DS18B20 in `folder`. With no folder it takes the only one on the bus."""

    pause_s = POLL_PERIOD_S

    def __init__(self, folder: Path | None, bus: Path = BUS) -> None:
        self._folder = folder
        self._bus = bus

    def poll(self) -> list[Housing]:
        """Return one reading."""
        folders = [self._folder] if self._folder else sorted(self._bus.glob("28-*"))
        if not folders:
            return [Housing(None, MISSING)]
        if len(folders) > 1:
            return [Housing(None, f"There are several thermometers: set sonar.thermometer, such as to {folders[0]}.")]
        try:
            with (folders[0] / "w1_slave").open("rb") as file:
                return [parse(file.read(LONGEST_FILE_BYTES))]
        except OSError:
            return [Housing(None, MISSING)]

    def close(self) -> None:
        """Do nothing: no file stays open."""
