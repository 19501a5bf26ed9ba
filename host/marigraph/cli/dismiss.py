"""marigraph dismiss"""

from pathlib import Path

import click

from marigraph.cli._desk import ALARM_ID, by_option, open_desk
from marigraph.text import printable
from marigraph_core.commands import config_option


@click.command(epilog='Example: marigraph dismiss 12 --reason "A boat under the sonar" --reject -c host.toml')
@click.argument("alarm", type=ALARM_ID)
@config_option("host")
@click.option("--reason", required=True, metavar="TEXT", help="Why it is false. Its recipients are sent this.")
@click.option("--reject", is_flag=True, help="Also reject the levels that raised it.")
@by_option
def command(alarm: int, config: Path, reason: str, reject: bool, by: str) -> None:
    """Close an alarm as false. A later wave at its station raises a new one.

    An alarm that has become worse must first be acknowledged, so that you cannot dismiss a rise that you have not seen.
    """
    from marigraph.service.alarms.wording import format_time

    dismissed = open_desk(config).dismiss(alarm, by, reason, reject)
    click.echo(f"Dismissed alarm {dismissed.id}: {printable(dismissed.title)}.")
    if dismissed.period is None:
        return
    since, until = map(format_time, dismissed.period)
    levels = f"The levels of {dismissed.station} from {since} to {until}"
    if reject:
        click.echo(f"{levels} are rejected. marigraph correct can undo that.")
    else:
        click.echo(f"{levels} are kept. If they are wrong too, run this again with --reject.")
