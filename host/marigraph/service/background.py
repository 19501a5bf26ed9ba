"""Slow work, kept off the thread that writes."""

import importlib
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar

T = TypeVar("T")


def in_thread(function: Callable[..., T], *arguments: Any) -> Future[T]:
    """Unlike an executor's, this thread cannot hold up a shutdown by waiting on a dead server."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(function(*arguments))
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="background", daemon=True).start()
    return outcome


class Worker:
    """A process at low priority that makes one call at a time. It starts on demand, and ends with its parent."""

    def __init__(self, module: str) -> None:
        """It imports `module` as it starts."""
        self._module = module
        self._process: Any = None

    def start(self) -> None:
        if not (self._process and self._process.is_alive()):
            spawning = multiprocessing.get_context("spawn")  # a fork would inherit the lock on the data folder
            self._pipe, far_end = spawning.Pipe()
            self._process = spawning.Process(target=_serve, args=(far_end, self._module), daemon=True)
            self._process.start()
            far_end.close()

    def call(self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        """The outcome is an EOFError or an OSError if the process died."""
        self.start()

        def exchange() -> T:
            try:
                self._pipe.send((function, arguments))
                result: T = self._pipe.recv()
            except (EOFError, OSError):
                self.close()  # or it might still seem alive at the next call
                raise
            return result

        return in_thread(exchange)

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.join()


def _serve(pipe: Connection, module: str) -> None:
    def end_with_parent() -> None:
        wait([multiprocessing.parent_process().sentinel])  # type: ignore[union-attr]
        os._exit(0)

    threading.Thread(target=end_with_parent, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group; the parent ends us
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    importlib.import_module(module)
    os.nice(10)
    while True:
        try:
            function, arguments = pipe.recv()
            pipe.send(function(*arguments))
        except (EOFError, ConnectionError):
            return
