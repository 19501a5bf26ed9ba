"""marigraph alarms"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from marigraph.cli._desk import ALARM_ID, open_desk
from marigraph.cli._options import json_option
from marigraph_core.commands import config_option

if TYPE_CHECKING:
    from marigraph.service.alarms.desk import AlarmDesk

EXAMPLES = """\b
Examples:
  marigraph alarms -c host.toml
  marigraph alarms 12 -c host.toml
"""


@click.command(epilog=EXAMPLES)
@click.argument("alarm", type=ALARM_ID, required=False)
@config_option("host")
@click.option("--all", "show_all", is_flag=True, help="List the last 100 alarms, closed ones too.")
@json_option
def command(alarm: int | None, config: Path, show_all: bool, as_json: bool) -> None:
    """List the host's standing alarms, worst first, or show one with its history."""
    from marigraph.cli._show import print_json, print_table
    from marigraph.service.alarms.publisher import summarise
    from marigraph.service.alarms.wording import format_time

    desk = open_desk(config)
    if alarm:
        _show_one(desk, alarm, as_json)
        return
    found = desk.alarms() if show_all else desk.standing()
    if as_json:
        print_json([summarise(each).model_dump(mode="json") for each in found])
    elif found:
        rows = [
            [each.id, each.event, each.state, format_time(each.onset), each.title, each.agreement] for each in found
        ]
        print_table(["alarm", "event", "state", "since", "what", "seen by"], rows)
    else:
        click.echo("There have been no alarms." if show_all else "No alarm stands.")


def _show_one(desk: AlarmDesk, alarm_id: int, as_json: bool) -> None:
    from datetime import UTC, datetime

    from marigraph.cli._show import print_json, print_table
    from marigraph.service.alarms.publisher import summarise
    from marigraph.service.alarms.wording import describe_agreement, describe_earthquake
    from marigraph.text import printable

    alarm = desk.alarm(alarm_id)
    header = ["time", "action", "by", "note"]
    rows = [
        [datetime.fromtimestamp(int(change.time), UTC), change.action, change.by, change.note]
        for change in desk.changes(alarm_id)
    ]
    if as_json:
        changes = [dict(zip(header, row, strict=True)) for row in rows]
        print_json(summarise(alarm).model_dump(mode="json") | {"changes": changes})
        return
    lines = [f"{alarm.title} ({alarm.state})", alarm.text]
    if alarm.event:
        lines.append(describe_agreement(alarm))
        if earthquake := desk.event(alarm.event).earthquake:
            lines.append(describe_earthquake(earthquake))
    for line in lines:
        click.echo(printable(line))
    print_table(header, rows)
