"""How commands speak: results on stdout, progress on stderr."""

import json
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, date, datetime
from typing import Any

import click

from marigraph.text import printable


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], *, title: str | None = None) -> None:
    """Print aligned columns, never cut or wrapped. Numbers go to the right; floats get three decimals."""
    cells = [[_cell(value) for value in row] for row in rows]
    lines = [list(header), *cells]
    for column in range(len(header)):
        width = max(len(line[column]) for line in lines)
        numeric = all(_is_number(row[column]) for row in cells)
        for line in lines:
            line[column] = line[column].rjust(width) if numeric else line[column].ljust(width)
    if title:
        click.secho(title, bold=True)
    if any(header):
        click.secho("  ".join(lines[0]).rstrip(), bold=True)
    if cells:
        click.echo("\n".join("  ".join(row).rstrip() for row in cells))


def print_json(result: object) -> None:
    click.echo(json_text(result))


def json_text(result: object) -> str:
    """Strict JSON: NaN and NaT are null, times are ISO 8601, and numpy values are plain ones."""
    return json.dumps(_plain(result), indent=2, allow_nan=False, default=str)


@contextmanager
def progress(label: str, total: int | None = None) -> Iterator[Callable[..., None]]:
    """Show a bar on a terminal while the block runs. Yields `advance(steps=1, total=None)`."""
    if not sys.stderr.isatty():
        yield lambda steps=1, total=None: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(escape(label), total=total)
        yield lambda steps=1, total=None: bar.update(task, advance=steps, total=total)


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(_plain(key)): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if type(value).__name__ in ("NaTType", "NAType"):  # by name, so that printing never imports pandas
        return None
    if isinstance(value, date):
        return value.isoformat().replace("+00:00", "Z")
    return _plain(value.tolist()) if hasattr(value, "tolist") else value


def _cell(value: object) -> str:
    if isinstance(value, datetime) and value == value and value.tzinfo:
        value = value.astimezone(UTC)
    value = _plain(value)
    text = "" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)
    return printable(text)


def _is_number(text: str) -> bool:
    return not text.strip("0123456789+-−±.,%× ")
