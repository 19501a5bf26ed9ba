import os
import time
from pathlib import Path

import click

from marigraph_core.commands import config_option
from marigraph_core.errors import MarigraphError

LONGEST = 12 * 60  # minutes: a forgotten visit must not blind the station for long
PATIENCE = 15.0


@click.command(epilog="Example: marigraph-gauge maintenance --minutes 45")
@config_option("gauge")
@click.option(
    "--minutes", type=click.IntRange(1, LONGEST), default=60, show_default=True, help="When it ends by itself."
)
@click.option("--end", is_flag=True, help="End it now.")
def command(config: Path, minutes: int, end: bool) -> None:
    """Flag records and hold alerts during a visit."""
    from marigraph_gauge.calibration import NOT_RUNNING
    from marigraph_gauge.config import load_config
    from marigraph_gauge.notes import Maintenance

    folder = load_config(config).data_dir
    if not folder.is_dir():
        raise MarigraphError(NOT_RUNNING)
    if not os.access(folder, os.W_OK):
        raise MarigraphError(f"This user may not write in {folder}: put sudo before the command.")
    Maintenance(seconds=0 if end else 60 * minutes).leave(folder)
    try:
        deadline = time.monotonic() + PATIENCE
        while Maintenance.find(folder):
            if time.monotonic() > deadline:
                raise MarigraphError(NOT_RUNNING)
            time.sleep(0.1)
    finally:
        Maintenance.remove(folder)  # or it would hold alerts at some later start, with nobody there
    click.echo("Maintenance has ended." if end else f"Records are flagged and alerts held for {minutes} min.")
