"""Figures in one style. matplotlib is imported only to draw, and pyplot never: it would want a display."""

from __future__ import annotations

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from marigraph_core.errors import InputError
from marigraph_core.files import whole_file

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SUFFIXES = (".png", ".svg", ".pdf")
# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = BLUE, ORANGE, GREEN, RED, PURPLE, SKY, GREY = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#d55e00",
    "#cc79a7",
    "#56b4e9",
    "#777777",
)
STYLE: dict[Any, Any] = {
    "agg.path.chunksize": 10_000,  # or a line of a million points overflows the renderer
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.prop_cycle": f"cycler(color={list(COLOURS)})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "date.converter": "concise",
    "font.size": 10,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "lines.linewidth": 1.1,
    "savefig.dpi": 130,
    "text.parse_math": False,  # a station's name is text, whatever it holds
}


def check_suffix(path: Path) -> None:
    """Refuse a file that cannot be drawn. Call it before long work."""
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"Cannot draw {path}: end its name in .png, .svg or .pdf.")


@contextmanager
def styled_figure(size: tuple[float, float] = (10, 5)) -> Iterator[Figure]:
    """An empty figure, `size` inches wide and high. Draw it and call `figure_bytes` inside the block."""
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(STYLE):
        yield Figure(figsize=size, layout="constrained")


@contextmanager
def figure(path: Path | str, size: tuple[float, float] = (10, 5)) -> Iterator[Figure]:
    """An empty figure that is saved whole in `path` if the block succeeds."""
    path = Path(path)
    check_suffix(path)
    with styled_figure(size) as drawing:
        yield drawing
        with whole_file(path) as scratch:
            scratch.write_bytes(figure_bytes(drawing, path.suffix.lower()[1:]))


def figure_bytes(drawing: Figure, kind: str = "png") -> bytes:
    """The figure as a "png", "svg" or "pdf" file's content."""
    content = io.BytesIO()
    drawing.savefig(content, format=kind)
    return content.getvalue()
