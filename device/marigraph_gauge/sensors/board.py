"""The Pi's own health, and the volts of battery and panel from the IDSL's I2C converters."""

import errno
import fcntl
import time
from collections.abc import Callable
from pathlib import Path

from marigraph_gauge.sensors.readings import Board
from marigraph_gauge.sensors.settings import PowerSettings

PERIOD = 30.0
ALARM_PERIOD = 2.0  # the kernel's under-voltage alarm lasts only this long
ALARM_HOLD = 900.0  # longer than the gap between two status messages

I2C_SLAVE = 0x0703
BUSY, EIGHTEEN_BITS = 0x80, 0x0C  # in the MCP3424's configuration byte; writing BUSY starts one conversion
VOLTS_PER_COUNT = 2.048 / 2**17 * (10 + 6.8) / 6.8  # its reference, and the divider on the converter board
CONVERSION = 0.3  # seconds


def read_converter(bus: Path, address: int, channel: int) -> float:
    """The volts at input 0 to 3 of one MCP3424."""
    with bus.open("r+b", buffering=0) as device:
        fcntl.ioctl(device, I2C_SLAVE, address)
        device.write(bytes([BUSY | channel << 5 | EIGHTEEN_BITS]))
        for _ in range(3):
            time.sleep(CONVERSION)
            reply = device.read(4)
            if len(reply) == 4 and not reply[3] & BUSY:
                return int.from_bytes(reply[:3], signed=True) * VOLTS_PER_COUNT
    raise OSError(errno.ETIMEDOUT, "no conversion")


class BoardMonitor:
    def __init__(
        self, power: PowerSettings, system: Path = Path("/sys/class"), clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._power, self._clock = power, clock
        self._thermal = system / "thermal/thermal_zone0/temp"
        self._alarm = next(system.glob("hwmon/*/in0_lcrit_alarm"), None)
        self._reported_at = self._alarmed_at = -float("inf")
        self.pause = ALARM_PERIOD if self._alarm else PERIOD

    def poll(self) -> list[Board]:
        now = self._clock()
        if self._alarm and _number(self._alarm):
            self._alarmed_at = now
        if now - self._reported_at < PERIOD:
            return []
        self._reported_at = now
        low = now - self._alarmed_at < ALARM_HOLD if self._alarm else None
        fault = "The Pi's supply has dipped: use a stronger 5.1 V supply, or a shorter, thicker cable." if low else None
        power, battery, panel = self._power, None, None
        try:
            battery = self._volts(power.battery_channel, power.battery_multiplier)
            panel = self._volts(power.panel_channel, power.panel_multiplier)
        except OSError as error:
            cure = "check power.addresses, that config.txt has dtparam=i2c_arm=on, and that this user is in group i2c"
            fault = fault or f"The converter on {power.bus} cannot be read ({error.strerror}): {cure}."
        heat = _number(self._thermal)
        return [Board(None if heat is None else round(heat / 1000, 1), low, battery, panel, fault)]

    def close(self) -> None:
        pass

    def _volts(self, channel: int | None, multiplier: float) -> float | None:
        if channel is None:
            return None
        chip, line = divmod(channel - 1, 4)
        return round(read_converter(self._power.bus, self._power.addresses[chip], line) * multiplier, 2)


def _number(path: Path) -> int | None:
    try:
        return int(path.read_bytes())
    except (OSError, ValueError):
        return None
