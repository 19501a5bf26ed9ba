"""The demo's child processes, none of which may outlive it."""

import ctypes
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from marigraph_core.errors import MarigraphError

STOP_TIMEOUT_S = 10
PR_SET_PDEATHSIG = 1  # See prctl(2).


class ChildProcesses:
    """Starts commands with their output in `folder`. `stack` stops them, the last one first."""

    def __init__(self, stack: ExitStack, folder: Path) -> None:
        self._stack = stack
        self._folder = folder
        self._logs: dict[subprocess.Popen[bytes], Path] = {}

    def start(self, name: str, package: str, *arguments: str | Path) -> subprocess.Popen[bytes]:
        """Run `python -m package arguments`. `name` is what an error message calls it."""
        log = self._folder / f"{name}.log"
        with log.open("wb") as output:
            # It gets a session of its own, so that Ctrl-C reaches only the demo, which stops each child in turn.
            process = subprocess.Popen(
                [sys.executable, "-m", package, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                preexec_fn=_die_with_parent,
            )
        self._stack.callback(_stop, process)
        self._logs[process] = log
        return process

    def check(self) -> None:
        """Raise MarigraphError, with the child's last words, if any has failed."""
        for process, log in self._logs.items():
            if process.poll():
                lines = log.read_text().strip().splitlines() or ["it gave no reason."]
                raise MarigraphError(f"The demo's {log.stem} stopped: {lines[-1]}")


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(STOP_TIMEOUT_S)
    finally:
        process.kill()


def _die_with_parent() -> None:
    """Have Linux end the child even if the demo is killed outright."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGTERM)
