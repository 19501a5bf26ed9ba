"""The options of the commands that can be given both on a gauge and from afar, and the actions that they stand for."""

from __future__ import annotations

import getpass
import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

import click

from marigraph_core.commands.moments import MOMENT, Moment
from marigraph_core.commands.options import Function
from marigraph_core.errors import InputError

if TYPE_CHECKING:  # The functions import these when they run, so that --help does not wait for pydantic.
    from marigraph_core.protocol.commands import AddNote, Attribution, Calibrate, CheckStaff, Maintenance, StaffReading

DEFAULT_MAINTENANCE_MINUTES = 60


def _options(*options: Callable[[Function], Function]) -> Callable[[Function], Function]:
    def apply(function: Function) -> Function:
        for option in reversed(options):
            function = option(function)
        return function

    return apply


def author_option(function: Function) -> Function:
    """Add --by."""
    return click.option("--by", metavar="NAME", help="Who does this, for the history.  [default: your login]")(function)


def attribution_options(function: Function) -> Function:
    """Add --by and --note."""
    note = click.option("--note", metavar="TEXT", help="Your own words, for the station's history.")
    return author_option(note(function))


def maintenance_options(function: Function) -> Function:
    """Add the options that `maintenance_action` takes."""
    return _options(
        click.option(
            "--minutes", default=DEFAULT_MAINTENANCE_MINUTES, show_default=True, help="When it ends by itself."
        ),
        click.option("--end", is_flag=True, help="End it now."),
    )(function)


def calibration_options(function: Function) -> Function:
    """Add the options that `calibration_action` takes."""
    return _options(
        click.option("--staff", multiple=True, metavar="METRES[@TIME]", help="A staff reading, now or at a time."),
        click.option("--height", type=float, metavar="METRES", help="The sensor's height above datum, as levelled."),
        click.option("--moved", is_flag=True, help="The sensor is new or has moved: the height holds from now on."),
        click.option("--mistyped-since", type=MOMENT, help="The old height was wrong: correct records from this date."),
        click.option("--yes", is_flag=True, help="Make a large change without asking."),
    )(function)


def note_options(function: Function) -> Function:
    """Add the argument TEXT, and the options that `note_action` takes."""
    return _options(
        click.argument("text", required=False),
        click.option("--serial", multiple=True, metavar="PART=NUMBER", help="A part's serial number. May be repeated."),
        click.option(
            "--bench-mark", multiple=True, metavar="NAME=METRES", help="A levelled height above datum. May be repeated."
        ),
        click.option("--at", type=MOMENT, help="When it was done, in UTC.  [default: now]"),
    )(function)


def attribution(by: str | None, note: str | None) -> Attribution:
    """Return who gives a command, which by default is the user who called sudo."""
    from marigraph_core.protocol.commands import Attribution

    author = by or os.environ.get("SUDO_USER")
    with suppress(KeyError, OSError):  # A container's user may have no name.
        author = author or getpass.getuser()
    with refusing_invalid():
        return Attribution(author=author, note=note)


def maintenance_action(minutes: int, end: bool) -> Maintenance:
    """Return the action for `maintenance_options`."""
    from marigraph_core.protocol.commands import MAX_MAINTENANCE_MINUTES, Maintenance

    if not 1 <= minutes <= MAX_MAINTENANCE_MINUTES:
        raise InputError(f"--minutes cannot be {minutes}: give 1 to {MAX_MAINTENANCE_MINUTES}.")
    return Maintenance(minutes=0 if end else minutes)


def calibration_action(
    staff: Sequence[str], height: float | None, moved: bool, mistyped_since: Moment | None, yes: bool
) -> Calibrate | CheckStaff:
    """Return the action for `calibration_options`. Without a reason for a new height, it is only a staff check."""
    from marigraph_core.protocol.commands import Calibrate, CheckStaff

    if staff and height is not None:
        raise InputError("Give either --staff or --height, not both.")
    has_reason = moved or mistyped_since is not None
    if (moved and mistyped_since) or (height is not None and not has_reason):
        raise InputError("Give --moved if the sensor is new or has moved, or --mistyped-since DATE if it has not.")
    readings = [parse_staff_reading(text) for text in staff]
    with refusing_invalid():
        if not has_reason:
            return CheckStaff(staff=readings)
        since = mistyped_since.start() if mistyped_since else None
        return Calibrate(height=height, staff=readings, mistyped_since=since, allow_large_change=yes)


def note_action(text: str | None, serial: Sequence[str], bench_mark: Sequence[str], at: Moment | None) -> AddNote:
    """Return the action for `note_options`."""
    from marigraph_core.protocol.commands import AddNote

    if not (text or serial or bench_mark):
        raise InputError("Give a few words about the visit, or --serial, or --bench-mark.")
    serial_numbers = parse_pairs(serial, "--serial sonar=A12345")
    heights = parse_pairs(bench_mark, "--bench-mark TGBM=2.315")
    bench_marks = {name: _metres(height, "a height") for name, height in heights.items()}
    with refusing_invalid():
        return AddNote(happened=at.start() if at else None, serial_numbers=serial_numbers, bench_marks=bench_marks)


def parse_staff_reading(text: str) -> StaffReading:
    """Read METRES or METRES@TIME. The time must state its zone, since a wrong hour would give a wrong height."""
    from marigraph_core.protocol.commands import StaffReading

    level, _, when = text.partition("@")
    moment = MOMENT.read("The time of --staff", when) if when else None
    if moment and not moment.first.tzinfo:
        raise InputError(f"--staff: give the time of day, and end {when} with Z for UTC or an offset such as +02:00.")
    metres = _metres(level, "a staff reading")
    with refusing_invalid():
        return StaffReading(level=metres, time=moment.start() if moment else None)


def parse_pairs(texts: Sequence[str], example: str) -> dict[str, str]:
    """Read texts of the form NAME=VALUE. `example` is shown if one has another form."""
    pairs = {}
    for text in texts:
        name, _, value = (part.strip() for part in text.partition("="))
        if not (name and value):
            raise InputError(f"{text!r} needs a name and a value: write it like {example}.")
        if name in pairs:
            raise InputError(f"{name!r} is given twice: give it once.")
        pairs[name] = value
    return pairs


@contextmanager
def refusing_invalid() -> Iterator[None]:
    """Turn a value that the protocol cannot carry into one sentence."""
    from pydantic import ValidationError

    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{first['loc'][0]} cannot be {str(first['input'])[:40]!r}. {first['msg']}.") from None


def _metres(text: str, what: str) -> float:
    with suppress(ValueError):
        value = float(text.strip().removesuffix("m").replace(",", "."))
        if math.isfinite(value):
            return value
    raise InputError(f"{text!r} is not {what}: give metres, such as 1.24.")
