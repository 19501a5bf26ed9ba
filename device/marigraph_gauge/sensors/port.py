"""A serial port, or a TCP socket in its place, that never waits and comes back by itself."""

import errno
import termios
from contextlib import suppress

import serial

RETRY_DELAY_S = 2.0
READ_BYTES = 4096
_FAILURES = (OSError, termios.error, ValueError)


class Port:
    """A port. While it is closed, `fault` gives the cause and the cure.

    Args:
        name: A path, or socket://host:port.
        baud: Its speed.
        setting: The key of gauge.toml that names it, for messages.
    """

    def __init__(self, name: str, baud: int, setting: str) -> None:
        self.name = name
        self._baud = baud
        self._setting = setting
        self.fault: str | None = None
        self._serial: serial.Serial | None = None
        self._retry_at = -float("inf")

    @property
    def is_open(self) -> bool:
        """Whether it is open."""
        return self._serial is not None

    def open(self, now: float) -> bool:
        """Open it if it is closed and an attempt is due. Return True if a new stream of bytes has begun."""
        if self._serial is not None or now < self._retry_at:
            return False
        self._retry_at = now + RETRY_DELAY_S
        try:
            # Two readers of one port would each get torn frames, so it is locked.
            self._serial = serial.serial_for_url(self.name, self._baud, timeout=0, write_timeout=1, exclusive=True)
        except _FAILURES as error:
            self.fault = self._explain(error)
            return False
        self.fault = None
        return True

    def read(self) -> bytes:
        """Return the bytes that have arrived."""
        try:
            return self._serial.read(READ_BYTES) if self._serial is not None else b""
        except _FAILURES:
            self._lost()
            return b""

    def write(self, data: bytes) -> None:
        """Send bytes, if it is open."""
        try:
            if self._serial is not None and data:
                self._serial.write(data)
        except _FAILURES:
            self._lost()

    def fileno(self) -> int:
        """Return the open port's descriptor, for `select`."""
        assert self._serial is not None
        return self._serial.fileno()

    def close(self) -> None:
        """Close it. The next `open` that is due tries again."""
        if self._serial is not None:
            with suppress(*_FAILURES):
                self._serial.close()
        self._serial = None

    def _lost(self) -> None:
        self.close()
        self.fault = f"{self.name} was disconnected: check its cable, and that no other program uses it."

    def _explain(self, error: Exception) -> str:
        if self.name.startswith("socket://"):
            address = self.name.removeprefix("socket://")
            return f"{address} cannot be reached: check {self._setting}, and that no other program is connected to it."
        match getattr(error, "errno", None):
            case errno.ENOENT | errno.ENXIO | errno.ENODEV:
                problem = f"is not there: plug it in, or correct {self._setting} (see ls /dev/serial/by-id)"
            case errno.EACCES | errno.EPERM:
                problem = "may not be opened by this user: run sudo adduser USER dialout, and log in again"
            case errno.EAGAIN | errno.EBUSY:
                problem = "is in use: stop the other program (for a gauge, sudo systemctl stop marigraph-gauge)"
            case _:
                problem = f"is not a working serial port: plug it in again, or correct {self._setting}"
        return f"{self.name} {problem}."
