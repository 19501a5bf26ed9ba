"""marigraph backup"""

from pathlib import Path

import click

from marigraph.cli._options import output_option
from marigraph_core.commands import config_option


@click.command(epilog="Example: marigraph backup -c host.toml -o /mnt/backup/store.sqlite")
@config_option("host")
@output_option("The copy. To restore it, put it in an empty data_dir as store.sqlite.", required=True)
def command(config: Path, output: Path) -> None:
    """Copy the host's store as it is at one moment, even while it is serving."""
    from marigraph.cli._show import progress
    from marigraph.service.settings import Settings
    from marigraph.store.database import back_up

    with progress("Copying"):
        back_up(Settings.load(config).data_dir, output)
    click.echo(f"Wrote {output.stat().st_size / 1e6:,.1f} MB to {output}.", err=True)
