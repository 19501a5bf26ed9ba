"""Asking the operating system about its clock, and reporting to systemd."""

import ctypes
import os
import socket
from contextlib import suppress

_LIBC = ctypes.CDLL(None)
_TIME_ERROR = 5


def clock_is_synchronised() -> bool:
    """Whether NTP is steering the clock. The kernel withdraws this when the date is set by hand."""
    # With its `modes` field at zero, adjtimex only reads.
    return hasattr(_LIBC, "adjtimex") and 0 <= _LIBC.adjtimex(ctypes.create_string_buffer(512)) < _TIME_ERROR


def notify_systemd(state: str) -> None:
    """Send READY=1 or WATCHDOG=1. Outside systemd this does nothing."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel, suppress(OSError):
            channel.sendto(state.encode(), socket.MSG_DONTWAIT, "\0" + address[1:] if address[0] == "@" else address)
