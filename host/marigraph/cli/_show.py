"""Output of commands: results on stdout, and notes and progress on stderr."""

import json
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, date, datetime
from typing import Any

import click

from marigraph.text import printable
from marigraph_core.commands import with_option_names

COLUMN_GAP = "  "


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], *, title: str | None = None) -> None:
    """Print aligned columns, never cut or wrapped. Numbers go to the right, and floats get three decimals."""
    cells = [[_cell(value) for value in row] for row in rows]
    columns = [_aligned(name, [row[index] for row in cells]) for index, name in enumerate(header)]
    heading, *lines = (COLUMN_GAP.join(row).rstrip() for row in zip(*columns, strict=True))
    if title:
        click.secho(title, bold=True)
    if any(header):
        click.secho(heading, bold=True)
    if lines:
        click.echo("\n".join(lines))


def print_notes(notes: Iterable[str]) -> None:
    """Print a library's notes on stderr, with options in place of the Python arguments that they name."""
    for note in notes:
        click.echo(printable(with_option_names(note)), err=True)


def print_json(result: object) -> None:
    """Print `json_text` of the result."""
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
    """Convert to the types that JSON has."""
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


def _aligned(name: str, cells: list[str]) -> list[str]:
    """Pad a heading and its cells to one width on a terminal, where a Japanese character takes two places."""
    from rich.cells import cell_len

    texts = [printable(name), *cells]
    widths = [len(text) if text.isascii() else cell_len(text) for text in texts]
    widest = max(widths)
    pad = str.rjust if all(map(_is_number, cells)) else str.ljust
    return [pad(text, len(text) + widest - width) for text, width in zip(texts, widths, strict=True)]


def _cell(value: object) -> str:
    if isinstance(value, str):
        return printable(value)
    plain = _plain(value)
    if plain is None:
        return ""
    if isinstance(value, datetime) and value.tzinfo:
        plain = _plain(value.astimezone(UTC))
    return f"{plain:.3f}" if isinstance(plain, float) else printable(str(plain))


def _is_number(text: str) -> bool:
    return not text.strip("0123456789+-−±.,%× ")
