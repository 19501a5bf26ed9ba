"""Uvicorn, in a thread of the host's process."""

import asyncio
import logging
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import h11
import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from marigraph.service.settings.web import WebSettings
from marigraph_core.errors import InputError, MarigraphError

log = logging.getLogger(__name__)

MAX_CONNECTIONS = 500
REQUEST_TIMEOUT_S = 15.0  # A client has this long to send a whole request.
GRACEFUL_SHUTDOWN_S = 2
STOP_TIMEOUT_S = 5


@contextmanager
def serving(app: ASGIApp, web: WebSettings) -> Iterator[threading.Thread]:
    """Serve `app`, and yield the server's thread once the port is open.

    Raises:
        MarigraphError: If the port or the certificate cannot be used.
    """
    server = uvicorn.Server(_configure(app, web))
    with _listen(web) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), name="web", daemon=True)
        thread.start()
        scheme = "https" if web.certificate_file else "http"
        host = f"[{web.address}]" if web.address.version == 6 else web.address
        log.info("The dashboard is at %s://%s:%d/", scheme, host, web.port)
        if not (web.address.is_loopback or web.is_encrypted):
            log.warning("Other machines are refused until you set web.certificate_file or web.private_network.")
        try:
            yield thread
        finally:
            server.should_exit = True
            thread.join(STOP_TIMEOUT_S)


class RequestTimeoutProtocol(H11Protocol):
    """Closes connections that do not finish their request. Uvicorn alone would wait for them for ever."""

    _timer: asyncio.TimerHandle

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        """Start the timeout. If the server is full, make room by closing the client that has stalled longest."""
        super().connection_made(transport)
        self._start_timer()
        if len(self.connections) >= MAX_CONNECTIONS:
            others = [each for each in self.connections if isinstance(each, RequestTimeoutProtocol) and each != self]
            waiting = [each for each in others if each._awaits_request()]
            if waiting:
                min(waiting, key=lambda each: each._timer.when())._close_if_waiting()

    def on_response_complete(self) -> None:
        """Start the timeout of the connection's next request."""
        self._timer.cancel()
        self._start_timer()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        """Stop the timeout."""
        self._timer.cancel()
        super().connection_lost(exc)

    def _start_timer(self) -> None:
        self._timer = self.loop.call_later(REQUEST_TIMEOUT_S, self._close_if_waiting)

    def _awaits_request(self) -> bool:
        is_still_sending = self.transport.get_write_buffer_size() > 0
        return self.conn.their_state in (h11.IDLE, h11.SEND_BODY) and not is_still_sending

    def _close_if_waiting(self) -> None:
        if self._awaits_request():
            self.connections.discard(self)
            self.transport.abort()


def _configure(app: ASGIApp, web: WebSettings) -> uvicorn.Config:
    config = uvicorn.Config(
        app,
        http=RequestTimeoutProtocol,
        ws="none",
        log_config=None,
        log_level="error",
        access_log=False,
        server_header=False,
        limit_concurrency=MAX_CONNECTIONS,
        timeout_graceful_shutdown=GRACEFUL_SHUTDOWN_S,
        ssl_certfile=web.certificate_file,
        ssl_keyfile=web.key_file,
        ssl_keyfile_password="none",  # Without one, OpenSSL would wait for someone to type a passphrase.
    )
    try:
        config.load()
    except OSError as error:
        raise InputError(
            f"web.certificate_file: cannot use {web.certificate_file} and its key; "
            "both must be readable PEM files that belong together, and the key must have no passphrase."
        ) from error
    return config


def _listen(web: WebSettings) -> socket.socket:
    family = socket.AF_INET6 if web.address.version == 6 else socket.AF_INET
    is_dual_stack = family == socket.AF_INET6 and web.address.is_unspecified
    try:
        listener = socket.create_server((str(web.address), web.port), family=family, dualstack_ipv6=is_dual_stack)
    except (OSError, ValueError) as error:
        cause = os.strerror(error.errno).lower() if isinstance(error, OSError) and error.errno else error
        raise MarigraphError(
            f"The dashboard cannot listen on port {web.port} of {web.address} ({cause}): "
            "set another web.port or web.address."
        ) from error
    # Connections inherit this option. Without it, each body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
