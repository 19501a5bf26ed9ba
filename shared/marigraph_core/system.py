"""Asking the operating system about its clock, and reporting to systemd."""

import ctypes
import os
import socket
from contextlib import suppress

_LIBC = ctypes.CDLL(None)
_TIME_ERROR = 5  # what adjtimex returns for a clock that is not synchronised
_TIMEX_BYTES = 512  # more than struct timex needs on any platform


def clock_is_synchronised() -> bool:
    """Whether NTP is steering the clock. The kernel withdraws this when the date is set by hand."""
    # With its `modes` field at zero, adjtimex only reads.
    return hasattr(_LIBC, "adjtimex") and 0 <= _LIBC.adjtimex(ctypes.create_string_buffer(_TIMEX_BYTES)) < _TIME_ERROR


def notify_systemd(state: str) -> None:
    """Send lines such as READY=1 or WATCHDOG=1. Outside systemd this does nothing."""
    address = os.environ.get("NOTIFY_SOCKET")
    if not address:
        return
    if address.startswith("@"):  # This is how systemd writes an address in the abstract namespace.
        address = "\0" + address[1:]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel, suppress(OSError):
        channel.sendto(state.encode(), socket.MSG_DONTWAIT, address)
