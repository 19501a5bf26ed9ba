"""marigraph notify"""

from pathlib import Path

import click

from marigraph_core.commands import config_option
from marigraph_core.errors import InputError, MarigraphError


@click.command(epilog="Example: marigraph notify -c host.toml")
@config_option("host")
def command(config: Path) -> None:
    """Send a test notification to everyone that the host would tell."""
    from marigraph.service.notices import read_targets
    from marigraph.service.settings import Settings

    path = Settings.load(config).notify.urls_file
    if not path:
        raise InputError(f"{config} names nobody to tell: set notify.urls_file to a file of apprise URLs.")
    failed = []
    for target in read_targets(path):
        if target.send("A test from Marigraph", "This is only a test. Alerts and faults will come this way.", False):
            click.echo(f"Sent to {target.label}.")
        else:
            failed.append(target.label)
    if failed:
        raise MarigraphError(f"Could not send to {', '.join(failed)}: check {path}, or try the URL with apprise -vv.")
