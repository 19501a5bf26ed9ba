"""Threads and processes for slow work, which must be kept off the thread that writes."""

import importlib
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

T = TypeVar("T")

WORKER_NICENESS = 10


def in_thread(function: Callable[..., T], *arguments: Any) -> Future[T]:
    """Call a function in a daemon thread. Unlike an executor's, it cannot hold up a shutdown while a server hangs."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(function(*arguments))
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="background", daemon=True).start()
    return outcome


class Worker:
    """A process at low priority that makes one call at a time. It starts on demand, and ends with its parent.

    Args:
        module: The module that the process imports as it starts, so that its first call is quick.
    """

    def __init__(self, module: str) -> None:
        self._module = module
        self._process: BaseProcess | None = None

    def start(self) -> None:
        """Start the process, unless it is running."""
        if self._process and self._process.is_alive():
            return
        spawning = multiprocessing.get_context("spawn")  # A fork would inherit the lock on the data folder.
        self._pipe, worker_end = spawning.Pipe()
        self._process = spawning.Process(target=_answer_calls, args=(worker_end, self._module), daemon=True)
        self._process.start()
        worker_end.close()

    def call(self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        """Call a function in the process. If the process dies, the future holds an EOFError or an OSError."""
        self.start()

        def exchange() -> T:
            try:
                self._pipe.send((function, arguments))
                result: T = self._pipe.recv()
            except (EOFError, OSError):
                self.close()  # Otherwise the process might still seem alive at the next call.
                raise
            return result

        return in_thread(exchange)

    def close(self) -> None:
        """Kill the process."""
        if self._process:
            self._process.kill()
            self._process.join()


def _answer_calls(pipe: Connection, module: str) -> None:
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    # A terminal sends these to the whole process group. It is for the parent to decide what happens.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    importlib.import_module(module)
    os.nice(WORKER_NICENESS)
    while True:
        try:
            function, arguments = pipe.recv()
            pipe.send(function(*arguments))
        except (EOFError, ConnectionError):
            return


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        wait([parent.sentinel])
        os._exit(0)
