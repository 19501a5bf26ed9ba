"""--since and --until, for the commands that work on the host's store."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import click

from marigraph_core.errors import InputError


def period_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """They arrive as `since` and `until`, in Unix seconds or None."""
    for name, text in (("--until", "The end, which is left out."), ("--since", "The start: 2026-03-01T12:00, in UTC.")):
        command = click.option(name, metavar="TIME", callback=_seconds, help=text)(command)
    return command


def bounds(since: float | None, until: float | None) -> tuple[float, float]:
    from marigraph.store.database import FOREVER

    since, until = -FOREVER if since is None else since, FOREVER if until is None else until
    if since >= until:
        raise InputError("--since must be before --until, which is left out.")
    return since, until


def _seconds(_: click.Context, option: click.Parameter, text: str | None) -> float | None:
    try:
        time = None if text is None else datetime.fromisoformat(text.strip())
    except ValueError:
        raise InputError(f"--{option.name} cannot be {text!r}: write it as 2026-03-01 or 2026-03-01T12:00Z.") from None
    return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp() if time else None
