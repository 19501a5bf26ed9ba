"""The entry point of the web package, which `marigraph serve` hands to the service."""

import threading
from contextlib import ExitStack

from marigraph.service.settings import Settings
from marigraph.service.writer import Vitals
from marigraph.web.app import make_app
from marigraph.web.server import serving


def start_dashboard(stack: ExitStack, settings: Settings, vitals: Vitals) -> list[threading.Thread]:
    """Start the web server.

    Args:
        stack: Stops the server when it closes.
        settings: The host's settings.
        vitals: The service's state, which the server only reads.

    Returns:
        The server's threads. The service stops if one of them dies.

    Raises:
        MarigraphError: If the port, the password file or the certificate cannot be used.
    """
    app = make_app(settings, vitals)
    return [stack.enter_context(serving(app, settings.web))]
