"""A broker inside the host, for trying things out. It has no passwords, so it listens only on loopback."""

import asyncio
import logging
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager

from amqtt.broker import Broker  # type: ignore[import-untyped]
from amqtt.errors import BrokerError  # type: ignore[import-untyped]

from marigraph_core.errors import MarigraphError

NOISY_LOGGERS = ("amqtt", "transitions", "asyncio")  # They log a traceback for each client that hangs up.
START_TIMEOUT_S = 60
STOP_TIMEOUT_S = 2
STOP_POLL_PERIOD_S = 0.1


@contextmanager
def embedded_broker(port: int) -> Iterator[threading.Thread]:
    """Run the broker in a thread, and yield that thread once the broker listens.

    Raises:
        MarigraphError: The port is in use.
    """
    for name in NOISY_LOGGERS:
        logging.getLogger(name).setLevel(logging.CRITICAL)
    started: Future[None] = Future()
    stopping = threading.Event()

    async def serve() -> None:
        broker = Broker(
            {
                "listeners": {"default": {"type": "tcp", "bind": f"127.0.0.1:{port}"}},
                "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
            }
        )
        try:
            await broker.start()
        except BrokerError as error:
            started.set_exception(error)
            return
        started.set_result(None)
        while not stopping.is_set():
            await asyncio.sleep(STOP_POLL_PERIOD_S)
        await broker.shutdown()

    thread = threading.Thread(target=lambda: asyncio.run(serve()), name="broker", daemon=True)
    thread.start()
    try:
        started.result(START_TIMEOUT_S)
    except BrokerError as error:
        raise MarigraphError(
            f"The embedded broker cannot listen on port {port}: if another broker has it, "
            f'add [mqtt] with url = "mqtt://localhost:{port}"; otherwise set another broker.port.'
        ) from error
    try:
        yield thread
    finally:
        stopping.set()
        thread.join(STOP_TIMEOUT_S)
