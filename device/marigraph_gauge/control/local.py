"""Commands from this machine. Each is a file in the data folder, which the daemon answers with another file."""

import os
import secrets
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from pydantic import Field

from marigraph_core.errors import MarigraphError
from marigraph_core.files import sole_use
from marigraph_core.protocol.commands import Attribution, Check
from marigraph_core.protocol.entries import ProtocolModel
from marigraph_gauge.control.findings import CheckResult
from marigraph_gauge.control.reports import live_findings
from marigraph_gauge.gauge import Gauge
from marigraph_gauge.operations.executor import Operation
from marigraph_gauge.operations.height_note import write_for_daemon

REQUEST_SUFFIX = ".request"
REPLY_SUFFIX = ".reply"
REPLY_TIMEOUT_S = 15.0
POLL_PERIOD_S = 0.1
NOT_RUNNING = "The gauge is not making records: start it with sudo systemctl start marigraph-gauge, and try again."


class LocalRequest(ProtocolModel):
    """What a command asks of the daemon."""

    operation: Annotated[Operation | Check, Field(discriminator="name")]
    attribution: Attribution


class LocalReply(ProtocolModel):
    """The daemon's answer."""

    ok: bool
    text: str = ""
    findings: list[CheckResult] = Field(default_factory=list)


def gauge_is_running(data_dir: Path) -> bool:
    """Return whether a daemon holds the data folder."""
    if not os.access(data_dir, os.R_OK) or not data_dir.is_dir():
        return False
    with suppress(MarigraphError), sole_use(data_dir, "gauge"):
        return False
    return True


def ask_daemon(data_dir: Path, operation: Operation, attribution: Attribution) -> str:
    """Have the running daemon carry out an operation, and return its sentence.

    Raises:
        MarigraphError: The daemon does not answer, or refuses.
    """
    return _ask(data_dir, LocalRequest(operation=operation, attribution=attribution)).text


def ask_for_findings(data_dir: Path) -> list[CheckResult]:
    """Return the running daemon's own check of each part.

    Raises:
        MarigraphError: The daemon does not answer.
    """
    return _ask(data_dir, LocalRequest(operation=Check(), attribution=Attribution())).findings


def _ask(data_dir: Path, request: LocalRequest) -> LocalReply:
    if data_dir.is_dir() and not os.access(data_dir, os.W_OK):
        raise MarigraphError(f"This user may not write in {data_dir}: put sudo before the command.")
    if not gauge_is_running(data_dir):
        raise MarigraphError(NOT_RUNNING)
    request_path = data_dir / f"{secrets.token_hex(8)}{REQUEST_SUFFIX}"
    reply_path = request_path.with_suffix(REPLY_SUFFIX)
    write_for_daemon(request_path, request)
    try:
        deadline = time.monotonic() + REPLY_TIMEOUT_S
        while not reply_path.exists():
            if time.monotonic() > deadline:
                raise MarigraphError(NOT_RUNNING)
            time.sleep(POLL_PERIOD_S)
        reply = LocalReply.model_validate_json(reply_path.read_bytes())
    finally:
        request_path.unlink(missing_ok=True)
        reply_path.unlink(missing_ok=True)
    if not reply.ok:
        raise MarigraphError(reply.text)
    return reply


def discard_requests(data_dir: Path) -> None:
    """Remove what a killed command left behind. Otherwise maintenance could begin at a start with nobody there."""
    with suppress(OSError):
        for path in [*_files(data_dir, REQUEST_SUFFIX), *_files(data_dir, REPLY_SUFFIX)]:
            path.unlink()


def answer_requests(gauge: Gauge) -> None:
    """Carry out the waiting requests, and write the replies."""
    for path in _files(gauge.config.data_dir, REQUEST_SUFFIX):
        try:
            content = path.read_bytes()
            path.unlink()  # This comes first, so that nothing is done twice.
            request = LocalRequest.model_validate_json(content)
        except (OSError, ValueError):
            continue
        reply = _answer(request, gauge)
        with suppress(MarigraphError, OSError):
            write_for_daemon(path.with_suffix(REPLY_SUFFIX), reply)


def _answer(request: LocalRequest, gauge: Gauge) -> LocalReply:
    if isinstance(request.operation, Check):
        return LocalReply(ok=True, findings=live_findings(gauge))
    try:
        return LocalReply(ok=True, text=gauge.perform(request.operation, request.attribution))
    except MarigraphError as error:
        return LocalReply(ok=False, text=str(error))


def _files(data_dir: Path, suffix: str) -> list[Path]:
    """A file that is still being written has a name that starts with a dot."""
    try:
        return [path for path in data_dir.iterdir() if path.suffix == suffix and not path.name.startswith(".")]
    except OSError:
        return []
