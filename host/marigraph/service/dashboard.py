"""Where the service starts the web server."""

import threading
from contextlib import ExitStack

from marigraph.service.settings import Settings
from marigraph.service.writer import Vitals


def start_dashboard(stack: ExitStack, settings: Settings, vitals: Vitals) -> list[threading.Thread]:
    """Return its threads, whose death ends the service. `stack` stops it."""
    return []
