from __future__ import annotations

import math
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from marigraph_core.commands import MOMENT, Moment, config_option
from marigraph_core.errors import InputError, MarigraphError

if TYPE_CHECKING:
    from marigraph_gauge.calibration import StaffReading, Survey

LARGE_CHANGE = 0.10  # metres
WIDEST_SPREAD = 0.05
EXAMPLES = """\b
Examples:
  marigraph-gauge calibrate --moved        asks for staff readings as you take them
  marigraph-gauge calibrate --staff 1.24@2027-03-01T10:40Z --staff 1.27@2027-03-01T10:50Z --moved
  marigraph-gauge calibrate --height 5.012 --mistyped-since 2027-01-15"""


@click.command(epilog=EXAMPLES)
@config_option("gauge")
@click.option("--staff", multiple=True, metavar="METRES[@TIME]", help="A staff reading above datum, now or at a time.")
@click.option("--height", type=float, metavar="METRES", help="The sensor's height above datum, as levelled.")
@click.option("--moved", is_flag=True, help="The sensor is new or has moved: the height holds from now on.")
@click.option("--mistyped-since", type=MOMENT, help="The old height was wrong: correct records from this date too.")
@click.option("--yes", is_flag=True, help="Make a large change without asking.")
def command(
    config: Path, staff: tuple[str, ...], height: float | None, moved: bool, mistyped_since: Moment | None, yes: bool
) -> None:
    """Set sensor_height from staff readings, while the gauge runs."""
    from marigraph_gauge.calibration import NOT_RUNNING, StaffReading, Survey, set_height
    from marigraph_gauge.config import load_config
    from marigraph_gauge.echoes import FARTHEST_MM, NEAREST_MM
    from marigraph_gauge.setup.checks import gauge_is_running

    if moved == bool(mistyped_since):
        raise InputError("Give --moved if the sensor is new or has moved, or --mistyped-since DATE if it has not.")
    if staff and height is not None:
        raise InputError("Give either --staff or --height, not both.")
    settings = load_config(config)
    survey, running = Survey(settings), gauge_is_running(settings)
    gauge_time = survey.gauge_time()
    now = max(filter(None, [datetime.now(UTC), gauge_time]))
    since = _past("--mistyped-since", mistyped_since, now) if mistyped_since else None
    if since and (start := survey.one_height_since()) and since < start:
        raise InputError(
            f"Records before {start:%Y-%m-%dT%H:%M:%SZ} have another height: make --mistyped-since no earlier."
        )

    if height is None:
        if not running and not (staff and all("@" in text for text in staff)):
            raise MarigraphError(NOT_RUNNING)
        readings = [
            StaffReading(_metres(level), _staff_time(when, now) if when else survey.now())
            for level, _, when in (text.partition("@") for text in staff)
        ]
        height = _height_from(readings or _ask_for_readings(survey), survey)
    if not -1000 < height < 5000:
        raise InputError(f"{height} is not a sensor's height: give metres above the datum.")
    height = round(height, 3)
    change = height - settings.sensor_height

    click.echo(f"sensor_height  {settings.sensor_height:.3f} m -> {height:.3f} m ({change:+.3f} m)")
    top, bottom = height - NEAREST_MM / 1000, height - FARTHEST_MM / 1000
    click.echo(f"scale          {bottom:.3f} to {top:.3f} m")
    if running and (reach := survey.latest_range()) is not None:
        click.echo(f"level now      {height - reach:.3f} m")
        click.echo(f"headroom       {top - (height - reach):.3f} m above the water")
    if not round(change, 4):
        click.echo("Nothing to change.")
        return
    if abs(change) > LARGE_CHANGE and not yes:
        if not sys.stdin.isatty():
            raise InputError(f"That moves every level by {change:+.3f} m: if it is right, add --yes.")
        if not click.confirm(f"That moves every level by {change:+.3f} m. Go on?"):
            raise InputError("Nothing was changed.")
    set_height(config, height, since)
    if not running:
        effect = "it takes effect when the gauge starts"
    elif since and not gauge_time:
        effect = "it takes effect when the gauge's clock is set"
    else:
        effect = "no restart is needed"
    click.echo(f"Saved. It holds from {f'{since:%Y-%m-%d %H:%M} UTC' if since else 'now on'}; {effect}.")


def _ask_for_readings(survey: Survey) -> list[StaffReading]:
    from marigraph_gauge.calibration import StaffReading

    if not sys.stdin.isatty():
        raise InputError("Give --staff METRES or --height METRES, or run this on a terminal to be asked.")
    readings = []
    while text := click.prompt("Staff reading now, in metres (Enter when done)", default="", show_default=False):
        try:
            readings.append(StaffReading(_metres(text), survey.now()))
        except InputError as error:
            click.echo(error, err=True)
    if not readings:
        raise InputError("No reading was given, so nothing was changed.")
    return readings


def _height_from(readings: list[StaffReading], survey: Survey) -> float:
    click.echo("Averaging the sonar over the minute around each reading...", err=True)
    heights = []
    for reading in readings:
        reach = survey.true_range(reading.when)
        heights.append(reading.level + reach)
        click.echo(f"staff {reading.level:.3f} m + range {reach:.3f} m = {heights[-1]:.3f} m")
    if max(heights) - min(heights) > WIDEST_SPREAD:
        raise InputError(
            f"The readings disagree by {max(heights) - min(heights):.3f} m: drop the odd one, or read again."
        )
    return sum(heights) / len(heights)


def _metres(text: str) -> float:
    try:
        if math.isfinite(value := float(text.strip().removesuffix("m").replace(",", "."))):
            return value
    except ValueError:
        pass
    raise InputError(f"{text!r} is not a staff reading: give metres, such as 1.24.")


def _staff_time(text: str, now: datetime) -> datetime:
    if not (moment := MOMENT.read("The time of --staff", text)).first.tzinfo:
        raise InputError(f"--staff: give the time of day, and end {text} with Z for UTC or an offset such as +02:00.")
    return _past("--staff", moment, now)


def _past(option: str, moment: Moment, now: datetime) -> datetime:
    if (time := moment.start()) > max(now, datetime.now(UTC)):
        raise InputError(f"{option}: {time:%Y-%m-%dT%H:%MZ} is still to come; check the date, and this Pi's clock.")
    return time
