"""marigraph drill"""

from pathlib import Path

import click

from marigraph.cli._desk import by_option, open_desk
from marigraph_core.commands import config_option
from marigraph_core.errors import InputError
from marigraph_core.units import SECONDS_PER_MINUTE

EXAMPLES = """\b
Examples:
  marigraph drill constanta mangalia sulina -c host.toml
  marigraph drill --stop -c host.toml
"""


@click.command(epilog=EXAMPLES)
@click.argument("stations", nargs=-1)
@config_option("host")
@click.option("--height", type=float, default=1.0, show_default=True, metavar="METRES", help="From tide to crest.")
@click.option("--minutes", type=float, default=15.0, show_default=True, help="How long the drill lasts.")
@click.option("--stop", is_flag=True, help="End the drill that is running.")
@by_option
def command(stations: tuple[str, ...], config: Path, height: float, minutes: float, stop: bool, by: str) -> None:
    """Play a wave across stations, in the order given, through the real notifications and pages.

    All of it says EXERCISE. Nothing enters the data or reaches a gauge, and a real alert ends the drill at once.
    """
    from marigraph.service.alarms.wording import format_time
    from marigraph.text import listed

    desk = open_desk(config)
    if stop and stations:
        raise InputError("--stop ends the whole drill, so give it no stations.")
    if stop:
        click.echo("The drill has been stopped." if desk.stop_drill() else "No drill is running.")
        return
    drill = desk.start_drill(stations, by, height, minutes * SECONDS_PER_MINUTE)
    desk.wait_until_played(drill)
    click.echo(f"EXERCISE: a wave of {drill.height:g} m is crossing {listed(list(drill.delays_s))}.")
    click.echo(f"The drill ends at {format_time(drill.end)}, or with marigraph drill --stop.")
