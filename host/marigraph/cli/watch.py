"""marigraph watch"""

from contextlib import closing, suppress
from pathlib import Path

import click

from marigraph_core.commands import INPUT_FILE
from marigraph_core.errors import InputError


@click.command(epilog="Example: marigraph watch mqtts://broker.example.org --username duty --password-file secret")
@click.argument("url", required=False)
@click.option("-c", "--config", type=INPUT_FILE, help="Use the broker of this host.toml, in place of URL.")
@click.option("--station", help="Only this station.")
@click.option("--username", help="The login at the broker.")
@click.option("--password-file", type=INPUT_FILE, help="A file that holds its password.")
@click.option("--ca-file", type=INPUT_FILE, help="The certificate of a private authority.")
def command(url: str | None, config: Path | None, station: str | None, **login: str | Path | None) -> None:
    """Follow stations and the host's alarms, on any broker (by default mqtt://localhost:1883)."""
    import re

    from marigraph.terminal.commentary import Commentary
    from marigraph.terminal.screen import follow
    from marigraph_core.config import validate
    from marigraph_core.protocol import topics
    from marigraph_core.protocol.mqtt import Broker

    if station and not re.fullmatch(topics.NAME_PATTERN, station):
        raise InputError("--station takes one name, of letters, digits, dots, dashes and underscores.")
    given = {name: value for name, value in login.items() if value}
    if config and (url or given):
        raise InputError("The configuration names the broker and its login, so give either it or a URL.")
    if config:
        from marigraph.service.settings import Settings

        broker = Settings.load(config).mqtt_or_embedded
    else:
        broker = validate({"url": url or "mqtt://localhost:1883", **given}, Broker, "The broker")
    with suppress(KeyboardInterrupt), closing(follow(broker, Commentary(station))) as screen:
        for _ in screen:
            pass
