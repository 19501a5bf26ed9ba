"""marigraph remote"""

from __future__ import annotations

import logging
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from marigraph_core.commands import OUTPUT_FILE, gauge_options
from marigraph_core.errors import InputError, MarigraphError

if TYPE_CHECKING:
    from marigraph_core.protocol.commands import Action

MASTER_KEY_FILE = "remote.key"
EXAMPLES = """\b
Examples:
  marigraph remote constanta key -o gauge.key    for the gauge, once
  marigraph remote constanta check
  marigraph remote constanta maintenance --minutes 30
  marigraph remote constanta set mqtt.metered=true"""


@dataclass
class Target:
    """The gauge that a subcommand is for, and how to reach it."""

    station: str
    config: Path
    key_file: Path | None

    @property
    def master_key_file(self) -> Path:
        """The file that was named, or else the one beside the configuration."""
        return self.key_file or self.config.with_name(MASTER_KEY_FILE)


class RemoteCommand(click.Command):
    """A subcommand that also takes the group's options, so that -c may come last as in every other command."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        for flags in (["-c", "--config"], ["--key-file"]):
            self.params.append(click.Option(flags, hidden=True, expose_value=False, callback=_set_on_target))


def _set_on_target(context: click.Context, option: click.Parameter, path: str | None) -> None:
    if path:
        setattr(context.obj, str(option.name), Path(path))


@click.group(epilog=EXAMPLES)
@click.option(
    "-c",
    "--config",
    type=click.Path(dir_okay=False, path_type=Path),  # It need not exist for a subcommand's --help.
    default="/etc/marigraph/host.toml",
    show_default=True,
    help="The host's configuration, for its broker and login.",
)
@click.option(
    "--key-file",
    type=click.Path(dir_okay=False, path_type=Path),
    help=f"The master key.  [default: {MASTER_KEY_FILE}, beside the configuration]",
)
@click.argument("station")
@click.pass_context
def command(context: click.Context, config: Path, key_file: Path | None, station: str) -> None:
    """Give a gauge a signed command, over its own MQTT link."""
    from marigraph_core.names import NAME_PATTERN

    if not re.fullmatch(NAME_PATTERN, station):
        raise InputError("A station's name has only letters, digits, dots, dashes and underscores.")
    context.obj = Target(station, config, key_file)


command.command_class = RemoteCommand


@command.command()
@click.option("-o", "--output", type=OUTPUT_FILE, help="Write it to this file, which only you can read.")
@click.pass_obj
def key(target: Target, output: Path | None) -> None:
    """Give the station's key, for its gauge. Make the master key if there is none."""
    from marigraph.remote import create_master_key, station_key, write_key

    master = target.master_key_file
    if output and output.resolve() in (master.resolve(), target.config.resolve()):
        raise InputError(f"{output} is the host's own file: give -o another name.")
    if not master.exists():
        create_master_key(master)
        click.echo(f"Made the master key {master}. Keep a copy: every gauge's key comes from it.", err=True)
    if output:
        write_key(output, station_key(master, target.station))
        click.echo(f"Wrote the key of {target.station} to {output}.", err=True)
    else:
        click.echo(station_key(master, target.station))


@command.command()
@gauge_options.author_option
@click.pass_obj
def check(target: Target, by: str | None) -> None:
    """Show the state of each part of the gauge."""
    from marigraph_core.protocol.commands import Check

    _send(target, Check(), by)


@command.command()
@click.option("-n", "--lines", default=50, show_default=True, help="How many.")
@gauge_options.author_option
@click.pass_obj
def journal(target: Target, lines: int, by: str | None) -> None:
    """Show the last lines of the gauge's journal."""
    from marigraph_core.protocol.commands import ReadJournal

    with gauge_options.refusing_invalid():
        action = ReadJournal(lines=lines)
    _send(target, action, by)


@command.command()
@gauge_options.maintenance_options
@gauge_options.attribution_options
@click.pass_obj
def maintenance(target: Target, minutes: int, end: bool, by: str | None, note: str | None) -> None:
    """Flag records during a visit, and alert only to large waves."""
    _send(target, gauge_options.maintenance_action(minutes, end), by, note)


@command.command()
@gauge_options.calibration_options
@gauge_options.attribution_options
@click.pass_obj
def calibrate(target: Target, /, by: str | None, note: str | None, **options: Any) -> None:
    """Check the gauge against the staff, or set sensor_height."""
    if not options["staff"] and options["height"] is None:
        raise InputError("Give --staff METRES or --height METRES.")
    _send(target, gauge_options.calibration_action(**options), by, note)


@command.command()
@gauge_options.attribution_options
@click.pass_obj
def settle(target: Target, by: str | None, note: str | None) -> None:
    """Accept a step in the level as real. If the sensor has moved, calibrate instead."""
    from marigraph_core.protocol.commands import SettleStep

    _send(target, SettleStep(), by, note)


@command.command("note")
@gauge_options.note_options
@gauge_options.author_option
@click.pass_obj
def add_note(target: Target, /, text: str | None, by: str | None, **options: Any) -> None:
    """Add a visit, serial numbers or a levelling to the station's history."""
    _send(target, gauge_options.note_action(text, **options), by, text)


@command.command("set")
@click.argument("settings", nargs=-1, metavar="[KEY=VALUE]...")
@click.option("--unset", multiple=True, metavar="KEY", help="Remove a setting, so that its default applies.")
@gauge_options.attribution_options
@click.pass_obj
def change(target: Target, settings: tuple[str, ...], unset: tuple[str, ...], by: str | None, note: str | None) -> None:
    """Change gauge.toml. A change that loses the link undoes itself."""
    from marigraph_core.protocol.commands import ChangeSettings

    texts = gauge_options.parse_pairs(settings, "mqtt.metered=true")
    values = {name: _setting_value(text) for name, text in texts.items()} | dict.fromkeys(unset)
    if not values:
        raise InputError("Give a setting, such as mqtt.metered=true, or --unset KEY.")
    with gauge_options.refusing_invalid():
        action = ChangeSettings(values=values)
    _send(target, action, by, note)


@command.command()
@gauge_options.author_option
@click.pass_obj
def confirm(target: Target, by: str | None) -> None:
    """Keep settings that are on trial, as after moving a gauge to another broker."""
    from marigraph_core.protocol.commands import Confirm

    _send(target, Confirm(), by)


@command.command()
@gauge_options.attribution_options
@click.pass_obj
def restart(target: Target, by: str | None, note: str | None) -> None:
    """Restart the gauge, and wait until it is back."""
    from marigraph_core.protocol.commands import Restart

    _send(target, Restart(), by, note)


def _send(target: Target, action: Action, by: str | None, note: str | None = None) -> None:
    from marigraph.remote import RemoteGauge, station_key
    from marigraph.service.settings import Settings
    from marigraph_core.protocol.commands import ChangeSettings, Check, Confirm

    logging.disable(logging.WARNING)  # A fault of the link is raised as well.
    attribution = gauge_options.attribution(by, note)
    broker = Settings.load(target.config).mqtt_or_embedded
    with RemoteGauge(broker, target.station, station_key(target.master_key_file, target.station)) as gauge:
        result = gauge.send(action, attribution)
        if not result.ok and not isinstance(action, Check):
            raise MarigraphError(result.text)
        click.echo(result.text)
        if not result.ok:
            raise SystemExit(1)
        if not result.restarting:
            return
        is_trial = isinstance(action, ChangeSettings)
        if not gauge.wait_for_restart():
            cure = "if it is on another broker, run confirm there; or let it undo the change" if is_trial else "wait"
            raise MarigraphError(f"{target.station} is not back yet: {cure}.")
        click.echo(gauge.send(Confirm(), attribution).text if is_trial else f"{target.station} is back.")


def _setting_value(text: str) -> Any:
    """Read a number, true, false or a list as TOML does. Anything else is text, and needs no quotes."""
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text
    return value if isinstance(value, int | float | str | list) else text
