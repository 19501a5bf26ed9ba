"""--since and --until, for the commands that work on the host's store."""

from collections.abc import Callable
from typing import Any

import click

from marigraph_core.commands import MOMENT, Moment
from marigraph_core.errors import InputError


def period_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """They arrive as `since` and `until`, in Unix seconds or None."""
    for name, text in (("--until", "The end, which is left out."), ("--since", "The start: 2026-03-01T12:00, in UTC.")):
        command = click.option(name, type=MOMENT, callback=_seconds, help=text)(command)
    return command


def bounds(since: float | None, until: float | None) -> tuple[float, float]:
    from marigraph.store.database import FOREVER

    since, until = -FOREVER if since is None else since, FOREVER if until is None else until
    if since >= until:
        raise InputError("--since must be before --until, which is left out.")
    return since, until


def _seconds(_: click.Context, __: click.Parameter, moment: Moment | None) -> float | None:
    return moment.start().timestamp() if moment else None
