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
    import numpy as np
    import pandas as pd
    from matplotlib.figure import Figure
    from numpy.typing import NDArray

POINTS_ACROSS = 4000
GAP_INTERVALS = 10  # a line is broken where the points are this many of their usual intervals apart
SUFFIXES = (".png", ".svg", ".pdf")
# Okabe and Ito's colours, which stay apart for colour-blind readers.
BLUE = "#0072b2"
ORANGE = "#e69f00"
GREEN = "#009e73"
RED = "#d55e00"
PURPLE = "#cc79a7"
SKY = "#56b4e9"
GREY = "#777777"
COLOURS = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY, GREY)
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


def line_points(times: NDArray[np.datetime64], values: NDArray[np.float64]) -> tuple[Any, Any]:
    """Return few enough points to draw quickly, with the same picture, and with the line broken across gaps."""
    import numpy as np

    if len(times) > 2 * POINTS_ACROSS:
        # The lowest and the highest value of each stretch keep every spike in view.
        starts = np.linspace(0, len(times), POINTS_ACROSS, endpoint=False).astype(int)
        values = np.column_stack([np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)]).ravel()
        times = np.repeat(times[starts], 2)
    if len(times) < 2:
        return times, values
    intervals = np.diff(times)
    gaps = np.flatnonzero(intervals > GAP_INTERVALS * np.quantile(intervals, 0.9)) + 1
    return np.insert(times, gaps, times[gaps]), np.insert(values, gaps, np.nan)


def plot_levels(table: pd.DataFrame, path: Path) -> None:
    """Draw a table's levels against time in a .png, .svg or .pdf file."""
    datum = table.attrs.get("datum")
    with figure(path, (10, 4)) as drawing:
        axes = drawing.subplots()
        axes.plot(*line_points(table.index.to_numpy("M8[ns]"), table["level"].to_numpy()))
        axes.set_title(table.attrs.get("station", "Sea level"))
        axes.set_xlabel("Time (UTC)")
        axes.set_ylabel(f"Level (m above {datum})" if datum else "Level (m)")
