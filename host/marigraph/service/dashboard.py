"""Where the service starts the web server."""

import threading
from contextlib import ExitStack

from marigraph.service.settings import Settings
from marigraph.service.writer import Vitals
from marigraph.web.app import make_app
from marigraph.web.server import serving


def start_dashboard(stack: ExitStack, settings: Settings, vitals: Vitals) -> list[threading.Thread]:
    """Return its threads, whose death ends the service. `stack` stops it."""
    return [stack.enter_context(serving(make_app(settings, vitals), settings.web))]
