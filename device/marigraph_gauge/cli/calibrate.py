"""marigraph-gauge calibrate"""

from __future__ import annotations

import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from marigraph_core.commands import config_option, gauge_options
from marigraph_core.errors import InputError, MarigraphError

if TYPE_CHECKING:
    from marigraph_core.protocol.commands import StaffReading
    from marigraph_gauge.control.calibration import Calibration, PlacedReading

EXAMPLES = """\b
Examples:
  marigraph-gauge calibrate --staff 1.24   compares and logs, and changes nothing
  marigraph-gauge calibrate --moved        asks for staff readings as you take them
  marigraph-gauge calibrate --staff 1.24@2027-03-01T10:40Z --staff 1.27@2027-03-01T10:50Z --moved
  marigraph-gauge calibrate --height 5.012 --mistyped-since 2027-01-15"""


@click.command(epilog=EXAMPLES)
@config_option("gauge")
@gauge_options.calibration_options
@gauge_options.attribution_options
def command(config: Path, by: str | None, note: str | None, **options: Any) -> None:
    """Check the gauge against the staff, or set sensor_height, while it runs."""
    from marigraph_core.protocol.commands import CheckStaff, SettleStep
    from marigraph_gauge.control.calibration import Calibration
    from marigraph_gauge.control.local import ask_daemon

    action = gauge_options.calibration_action(**options)
    attribution = gauge_options.attribution(by, note)
    with Calibration(config, click.echo) as calibration:
        data_dir = calibration.config.data_dir
        if isinstance(action, CheckStaff):
            calibration.require_running()
            result = calibration.staff_check(_readings(action.staff, calibration))
            click.echo(ask_daemon(data_dir, result, attribution))
            click.echo("Nothing was changed. To set the height, add --moved or --mistyped-since DATE.")
            return

        calibration.check_mistyped_since(action.mistyped_since)
        height = action.height
        if height is None:
            height = calibration.height_from(_readings(action.staff, calibration))
        allow_large_change = (lambda _: True) if action.allow_large_change else _confirm
        if not calibration.set_height(height, action.mistyped_since, attribution, allow_large_change):
            # The old height is confirmed, so any step was the water's. There may be none.
            with suppress(MarigraphError):
                click.echo(ask_daemon(data_dir, SettleStep(), attribution))


def _readings(given: list[StaffReading], calibration: Calibration) -> list[PlacedReading]:
    readings = [calibration.place(reading) for reading in given] or _ask_for_readings(calibration)
    click.echo("Averaging the sonar over the minute around each reading...", err=True)
    return readings


def _ask_for_readings(calibration: Calibration) -> list[PlacedReading]:
    calibration.require_running()
    if not sys.stdin.isatty():
        raise InputError("Give --staff METRES or --height METRES, or run this on a terminal to be asked.")
    readings = []
    while text := click.prompt("Staff reading now, in metres (Enter when done)", default="", show_default=False):
        try:
            readings.append(calibration.place(gauge_options.parse_staff_reading(text)))
        except InputError as error:
            click.echo(error, err=True)
    return readings


def _confirm(warning: str) -> bool:
    return sys.stdin.isatty() and click.confirm(f"{warning}. Go on?")
