"""A DS18B20 on the sonar's housing, read through the kernel's 1-Wire files."""

import re
from pathlib import Path

from marigraph_gauge.sensors.readings import Housing

BUS = Path("/sys/bus/w1/devices")
PERIOD = 10.0


def parse(text: bytes) -> Housing:
    """The two lines of a w1_slave file: the CRC's verdict, then thousandths of a degree."""
    found = re.search(rb"YES\n.* t=(-?\d{1,6})$", text)
    # A data line held low gives nine zero bytes, whose CRC is right.
    if not found or text.startswith(b"00 " * 9):
        return Housing(None, "The housing thermometer's reply is spoilt: check its cable and 4.7 kΩ pull-up.")
    temperature = int(found[1]) / 1000
    if not -55 <= temperature < 85:  # 85 °C is what it holds after losing power
        return Housing(None, "The housing thermometer is not measuring: check its 3.3 V wire.")
    return Housing(temperature)


class Thermometer:
    pause = PERIOD

    def __init__(self, folder: Path | None, bus: Path = BUS) -> None:
        self._folder, self._bus = folder, bus

    def poll(self) -> list[Housing]:
        folders = [self._folder] if self._folder else sorted(self._bus.glob("28-*"))
        if len(folders) > 1:
            return [Housing(None, f"There are several thermometers: set sonar.thermometer, such as to {folders[0]}.")]
        try:
            with (folders[0] / "w1_slave").open("rb") as file:
                return [parse(file.read(256))]
        except (OSError, IndexError):
            cure = "check its wiring, sonar.thermometer, and that config.txt has dtoverlay=w1-gpio"
            return [Housing(None, f"The housing thermometer is not there: {cure}.")]

    def close(self) -> None:
        pass
