"""marigraph-gauge settle"""

from pathlib import Path

import click

from marigraph_core.commands import config_option, gauge_options


@click.command(epilog='Example: marigraph-gauge settle --note "The staff agrees; the lock was opened"')
@config_option("gauge")
@gauge_options.attribution_options
def command(config: Path, by: str | None, note: str | None) -> None:
    """Accept a step in the level as real. If the sensor has moved, calibrate instead."""
    from marigraph_core.protocol.commands import SettleStep
    from marigraph_gauge.config import load_config
    from marigraph_gauge.control.local import ask_daemon

    click.echo(ask_daemon(load_config(config).data_dir, SettleStep(), gauge_options.attribution(by, note)))
