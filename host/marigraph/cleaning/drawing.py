"""The parts that the plots of both cleaning methods are made of."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from marigraph.means import daily_means
from marigraph.plotting import BLUE, GREY, RED, line_points
from marigraph_core.quality import Flag

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_MARKS = 5000
LONG_RECORD = pd.Timedelta(days=45)  # Beyond this the tide is a solid band, and daily means show more.
LEAST_MARGIN_M = 0.5


def draw_line(axes: Axes, series: pd.Series[float], colour: str, label: str | None = None, alpha: float = 1) -> None:
    """Draw a series against time, however long it is, without losing a crest."""
    points = line_points(series.index.to_numpy("datetime64[ns]"), np.asarray(series, np.float64))
    axes.plot(*points, color=colour, label=label, alpha=alpha, linewidth=0.9)


def draw_marks(axes: Axes, series: pd.Series[float], colour: str, label: str) -> None:
    """Draw dots, thinned if there are many. The legend gives their full number."""
    series = series.dropna()
    if len(series):
        shown = series.iloc[:: len(series) // MOST_MARKS + 1]
        times = shown.index.to_numpy("datetime64[ns]")
        axes.plot(times, shown.to_numpy(), ".", color=colour, markersize=4, label=f"{label} ({len(series):,})")


def draw_rejected(axes: Axes, result: pd.DataFrame) -> None:
    """Mark the rejected levels. A wild one is drawn at the edge, so that it cannot flatten the sea."""
    rejected = result["level_raw"][result["flag"] == Flag.REJECTED]
    lowest = result["level"].min()
    highest = result["level"].max()
    margin = max((highest - lowest) / 2, LEAST_MARGIN_M)
    draw_marks(axes, rejected.clip(lowest - margin, highest + margin), RED, "rejected")


def draw_before_and_after(axes: Axes, before: pd.Series[float], after: pd.Series[float], title: str) -> None:
    """Draw the level before and after a filter."""
    shown_before = daily_if_long(before, has_tide=True)
    draw_line(axes, shown_before, GREY, "before")
    draw_line(axes, daily_if_long(after, has_tide=True), BLUE, "after")
    label_level_axes(axes, title if shown_before is before else f"{title} (daily means)")


def daily_if_long(series: pd.Series[float], has_tide: bool = False) -> pd.Series[float]:
    """Return daily means of a long series, and a short one as it is."""
    if series.index[-1] - series.index[0] < LONG_RECORD:
        return series
    if has_tide and series.index.to_series().diff().median() <= pd.Timedelta(hours=1):
        return daily_means(series.to_frame("level"))["level"]
    return series.groupby(pd.DatetimeIndex(series.index).floor("D")).mean()


def label_level_axes(axes: Axes, title: str) -> None:
    """Add a title, the unit and a legend."""
    axes.set(title=title, ylabel="m")
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=4, borderaxespad=0, columnspacing=1, handlelength=1)


def at_station(table: pd.DataFrame) -> str:
    """Return " at NAME" for a title, if the table names its station."""
    return f" at {table.attrs['station']}" if table.attrs.get("station") else ""
