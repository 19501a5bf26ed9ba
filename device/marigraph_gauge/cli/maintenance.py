"""marigraph-gauge maintenance"""

from pathlib import Path

import click

from marigraph_core.commands import config_option, gauge_options


@click.command(epilog="Example: marigraph-gauge maintenance --minutes 45")
@config_option("gauge")
@gauge_options.maintenance_options
@gauge_options.attribution_options
def command(config: Path, minutes: int, end: bool, by: str | None, note: str | None) -> None:
    """Flag records during a visit, and alert only to large waves."""
    from marigraph_gauge.config import load_config
    from marigraph_gauge.control.local import ask_daemon

    action = gauge_options.maintenance_action(minutes, end)
    click.echo(ask_daemon(load_config(config).data_dir, action, gauge_options.attribution(by, note)))
