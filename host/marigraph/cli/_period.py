"""--since and --until, for the commands that work on the host's store."""

from collections.abc import Callable
from typing import Any

import click

from marigraph_core.commands import MOMENT, Moment


def period_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the two options. They arrive as `since` and `until`, in Unix seconds or None."""
    for name, text in (("--until", "The end, which is left out."), ("--since", "The start: 2026-03-01T12:00, in UTC.")):
        command = click.option(name, type=MOMENT, callback=_unix_seconds, help=text)(command)
    return command


def _unix_seconds(_: click.Context, __: click.Parameter, moment: Moment | None) -> float | None:
    return moment.start().timestamp() if moment else None
