"""marigraph-gauge note"""

from pathlib import Path
from typing import Any

import click

from marigraph_core.commands import config_option, gauge_options

EXAMPLES = """\b
Examples:
  marigraph-gauge note "Cleared a web from the horn"
  marigraph-gauge note --serial sonar=A12345 --serial console=MB170213
  marigraph-gauge note --bench-mark TGBM=2.315 --bench-mark BM2=3.102 --at 2027-03-01"""


@click.command(epilog=EXAMPLES)
@config_option("gauge")
@gauge_options.note_options
@gauge_options.author_option
def command(config: Path, text: str | None, by: str | None, **options: Any) -> None:
    """Add a visit, serial numbers or a levelling to the station's history."""
    from marigraph_gauge.config import load_config
    from marigraph_gauge.control.local import ask_daemon

    action = gauge_options.note_action(text, **options)
    click.echo(ask_daemon(load_config(config).data_dir, action, gauge_options.attribution(by, text)))
