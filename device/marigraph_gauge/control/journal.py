"""Reading the service's journal, for an operator who cannot log in."""

import subprocess

from marigraph_core.errors import MarigraphError
from marigraph_core.protocol.commands import MAX_RESULT_LENGTH

JOURNAL_TIMEOUT_S = 30


def read_journal(lines: int) -> str:
    """Return the last lines of the service's journal.

    Raises:
        MarigraphError: The journal cannot be read.
    """
    arguments = ["journalctl", "--unit=marigraph-gauge", f"--lines={lines}", "--output=short-iso", "--no-pager"]
    try:
        done = subprocess.run(arguments, capture_output=True, check=True, timeout=JOURNAL_TIMEOUT_S)
    except (OSError, subprocess.SubprocessError):
        raise MarigraphError("The journal cannot be read: run the gauge as the installer's service.") from None
    return done.stdout.decode(errors="replace").rstrip()[-MAX_RESULT_LENGTH:]
