"""The Pi's own health, and the volts of battery and panel from the IDSL's I2C converters."""

import errno
import fcntl
import math
import time
from collections.abc import Callable
from pathlib import Path

from marigraph_gauge.sensors.readings import Board
from marigraph_gauge.sensors.settings import PowerSettings

REPORT_PERIOD_S = 30.0
ALARM_POLL_PERIOD_S = 2.0  # The kernel's under-voltage alarm lasts only this long.
ALARM_HOLD_S = 900.0  # This is longer than the gap between two status messages.

I2C_SLAVE = 0x0703  # the ioctl that chooses a device on the bus
# The MCP3424's configuration byte. Writing BUSY starts one conversion.
BUSY = 0x80
EIGHTEEN_BITS = 0x0C
CHANNEL_SHIFT = 5
CHANNELS_PER_CONVERTER = 4
VOLTS_PER_COUNT = 2.048 / 2**17 * (10 + 6.8) / 6.8  # its reference, and the divider on the converter board
CONVERSION_S = 0.3
CONVERSION_TRIES = 3

UNDER_VOLTAGE = "The Pi's supply has dipped: use a stronger 5.1 V supply, or a shorter, thicker cable."
CONVERTER_CURE = "check power.addresses, that config.txt has dtparam=i2c_arm=on, and that this user is in group i2c"


def read_converter(bus: Path, address: int, channel: int) -> float:
    """Return the volts at input 0 to 3 of one MCP3424, or raise OSError."""
    with bus.open("r+b", buffering=0) as device:
        fcntl.ioctl(device, I2C_SLAVE, address)
        device.write(bytes([BUSY | channel << CHANNEL_SHIFT | EIGHTEEN_BITS]))
        for _ in range(CONVERSION_TRIES):
            time.sleep(CONVERSION_S)
            reply = device.read(4)  # three bytes of count, then the configuration
            if len(reply) == 4 and not reply[3] & BUSY:
                return int.from_bytes(reply[:3], signed=True) * VOLTS_PER_COUNT
    raise OSError(errno.ETIMEDOUT, "no conversion")


class BoardMonitor:
    """A `threads.Sensor` for the Pi itself. `system` is the kernel's folder of device classes."""

    def __init__(
        self, power: PowerSettings, system: Path = Path("/sys/class"), clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._power = power
        self._clock = clock
        self._temperature_file = system / "thermal/thermal_zone0/temp"
        self._alarm_file = next(system.glob("hwmon/*/in0_lcrit_alarm"), None)
        self._reported_at = -math.inf
        self._alarmed_at = -math.inf
        self.pause_s = ALARM_POLL_PERIOD_S if self._alarm_file else REPORT_PERIOD_S

    def poll(self) -> list[Board]:
        """Watch the under-voltage alarm, and return a reading if one is due."""
        now = self._clock()
        if self._alarm_file and _read_number(self._alarm_file):
            self._alarmed_at = now
        if now - self._reported_at < REPORT_PERIOD_S:
            return []
        self._reported_at = now

        under_voltage = now - self._alarmed_at < ALARM_HOLD_S if self._alarm_file else None
        fault = UNDER_VOLTAGE if under_voltage else None
        battery_volts = None
        panel_volts = None
        try:
            battery_volts = self._volts(self._power.battery_channel, self._power.battery_multiplier)
            panel_volts = self._volts(self._power.panel_channel, self._power.panel_multiplier)
        except OSError as error:
            fault = fault or f"The converter on {self._power.bus} cannot be read ({error.strerror}): {CONVERTER_CURE}."
        millidegrees = _read_number(self._temperature_file)
        cpu_temperature = None if millidegrees is None else round(millidegrees / 1000, 1)
        return [Board(cpu_temperature, under_voltage, battery_volts, panel_volts, fault)]

    def close(self) -> None:
        """Do nothing: no file stays open."""

    def _volts(self, channel: int | None, multiplier: float) -> float | None:
        if channel is None:
            return None
        converter, its_input = divmod(channel - 1, CHANNELS_PER_CONVERTER)
        return round(read_converter(self._power.bus, self._power.addresses[converter], its_input) * multiplier, 2)


def _read_number(path: Path) -> int | None:
    try:
        return int(path.read_bytes())
    except (OSError, ValueError):
        return None
