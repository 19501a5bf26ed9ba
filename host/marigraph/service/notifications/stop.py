"""Notifying people that the host has stopped. This cannot use the store, which may be what failed."""

import hashlib
import os
import tempfile
import time
from concurrent.futures import wait
from contextlib import suppress
from pathlib import Path

from marigraph.service.background import in_thread
from marigraph.service.notifications.channels import NotificationChannel
from marigraph_core.units import SECONDS_PER_HOUR

MARKER_NAME = "told-of-stop"
REPEAT_AFTER_S = SECONDS_PER_HOUR
SEND_TIMEOUT_S = 20


def notify_of_stop(channels: list[NotificationChannel], data_dir: Path, host_label: str, cause: str) -> None:
    """Send to every channel, whatever its tags, since none will get an alert until the host runs again.

    systemd restarts a failing host again and again, so an empty marker file limits this to once an hour.
    """
    markers = _marker_paths(data_dir)
    if not channels or any(_is_recent(marker) for marker in markers):
        return
    body = f"{cause} It passes on no alert until it runs again. This is repeated each hour while it keeps failing."
    sends = [in_thread(channel.send, f"{host_label} has stopped", body, True) for channel in channels]
    finished = wait(sends, SEND_TIMEOUT_S).done
    if any(not send.exception() and send.result() for send in finished):
        for marker in markers:
            with suppress(OSError):
                marker.touch()
                return


def _marker_paths(data_dir: Path) -> list[Path]:
    """The second place is for a store that is read-only. systemd keeps its runtime directory across restarts."""
    spare_folder = Path(os.environ.get("RUNTIME_DIRECTORY") or tempfile.gettempdir())
    digest = hashlib.sha256(bytes(data_dir.absolute())).hexdigest()[:16]
    return [data_dir / MARKER_NAME, spare_folder / f"marigraph-{MARKER_NAME}-{digest}"]


def _is_recent(marker: Path) -> bool:
    try:
        return abs(time.time() - marker.stat().st_mtime) < REPEAT_AFTER_S
    except OSError:
        return False
