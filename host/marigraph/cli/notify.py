"""marigraph notify"""

from pathlib import Path

import click

from marigraph_core.commands import config_option
from marigraph_core.errors import InputError, MarigraphError

TITLE = "A test from Marigraph"
BODY = "This is only a test. Alerts and faults will come this way."


@click.command(epilog="Example: marigraph notify -c host.toml")
@config_option("host")
def command(config: Path) -> None:
    """Send a test notification to every URL, whatever its tags."""
    from marigraph.service.background import in_thread
    from marigraph.service.notifications.channels import read_channels
    from marigraph.service.settings import Settings

    path = Settings.load(config).notify.urls_file
    if not path:
        raise InputError(f"{config} names nobody to notify: set notify.urls_file to a file of apprise URLs.")
    sends = {channel.label: in_thread(channel.send, TITLE, BODY, False) for channel in read_channels(path)}
    failed = []
    for label, send in sends.items():
        if send.result():
            click.echo(f"Sent to {label}.")
        else:
            failed.append(label)
    if failed:
        raise MarigraphError(f"Could not send to {', '.join(failed)}: check {path}, or try the URL with apprise -vv.")
