"""Uvicorn, in a thread of the host's process."""

import logging
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from starlette.types import ASGIApp

from marigraph.service.settings.web import WebSettings
from marigraph_core.errors import InputError, MarigraphError

log = logging.getLogger(__name__)

MAX_CONNECTIONS = 500


@contextmanager
def serving(app: ASGIApp, web: WebSettings) -> Iterator[threading.Thread]:
    """Yield its thread once the port is open."""
    server = uvicorn.Server(_configure(app, web))
    with _listen(web) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), name="web", daemon=True)
        thread.start()
        host = f"[{web.address}]" if web.address.version == 6 else web.address
        log.info("The dashboard is at %s://%s:%d/", "https" if web.certificate_file else "http", host, web.port)
        if not (web.address.is_loopback or web.certificate_file):
            log.warning("Its password crosses the network unencrypted: set web.certificate_file, or use a VPN.")
        try:
            yield thread
        finally:
            server.should_exit = True
            thread.join(5)


def _configure(app: ASGIApp, web: WebSettings) -> uvicorn.Config:
    config = uvicorn.Config(
        app,
        ws="none",
        log_config=None,
        log_level="error",
        access_log=False,
        server_header=False,
        limit_concurrency=MAX_CONNECTIONS,
        timeout_graceful_shutdown=2,
        ssl_certfile=web.certificate_file,
        ssl_keyfile=web.key_file,
        ssl_keyfile_password="none",  # or OpenSSL would wait for someone to type one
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
    everywhere = family == socket.AF_INET6 and web.address.is_unspecified
    try:
        listener = socket.create_server((str(web.address), web.port), family=family, dualstack_ipv6=everywhere)
    except (OSError, ValueError) as error:
        cause = os.strerror(error.errno).lower() if isinstance(error, OSError) and error.errno else error
        raise MarigraphError(
            f"The dashboard cannot listen on port {web.port} of {web.address} ({cause}): "
            "set another web.port or web.address."
        ) from error
    # Connections inherit this. Without it, each body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
