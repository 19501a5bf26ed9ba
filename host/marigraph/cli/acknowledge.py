"""marigraph acknowledge"""

from pathlib import Path

import click

from marigraph.cli._desk import ALARM_ID, by_option, open_desk
from marigraph.text import printable
from marigraph_core.commands import config_option
from marigraph_core.errors import InputError

EXAMPLES = """\b
Examples:
  marigraph acknowledge 12 13 -c host.toml
  marigraph acknowledge --event 4 -c host.toml
"""


@click.command(epilog=EXAMPLES)
@click.argument("alarms", type=ALARM_ID, nargs=-1)
@config_option("host")
@click.option("--event", type=ALARM_ID, metavar="NUMBER", help="Every alarm of this event.")
@click.option("--all", "everything", is_flag=True, help="Every standing alarm.")
@by_option
def command(alarms: tuple[int, ...], config: Path, event: int | None, everything: bool, by: str) -> None:
    """Say that you have seen alarms. That stops their sound and their escalation, until they get worse."""
    if not (alarms or event or everything):
        raise InputError("Give the alarms' numbers, --event or --all: marigraph alarms lists them.")
    desk = open_desk(config)
    ids = list(alarms)
    if event:
        ids += [alarm.id for alarm in desk.event(event).alarms]
    if everything:
        ids += [alarm.id for alarm in desk.standing()]
    changed = desk.acknowledge(ids, by)
    for alarm in changed:
        click.echo(f"Acknowledged alarm {alarm.id}: {printable(alarm.title)}.\n  {printable(alarm.text)}")
    if not changed:
        click.echo("Nothing was waiting for an acknowledgement.")
