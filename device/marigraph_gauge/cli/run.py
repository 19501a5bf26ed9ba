"""marigraph-gauge run"""

import os
import sys
from pathlib import Path

import click

from marigraph_core.commands import config_option, log_to_stderr


@click.command(epilog="Example: marigraph-gauge run -c gauge.toml")
@config_option("gauge")
def command(config: Path) -> None:
    """Measure, log and publish, until stopped."""
    from marigraph_gauge.daemon import Daemon

    log_to_stderr()
    if Daemon(config).run():
        # A gauge that was started by hand has no systemd to start it again.
        os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])
