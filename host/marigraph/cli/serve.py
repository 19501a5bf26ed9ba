"""marigraph serve"""

from pathlib import Path

import click

from marigraph_core.commands import config_option, log_to_stderr


@click.command(epilog="Example: marigraph serve -c host.toml")
@config_option("host")
def command(config: Path) -> None:
    """Run the host: store, forecast, notify and show what gauges publish. SIGHUP reloads the settings."""
    from marigraph.service.settings import Settings

    Settings.load(config)  # A mistake is reported before the slow imports.
    from marigraph.service.host import serve
    from marigraph.web.dashboard import start_dashboard

    log_to_stderr()
    serve(config, start_dashboard)
