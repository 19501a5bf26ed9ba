"""Pictures of a fit and of a prediction."""

from __future__ import annotations

from datetime import tzinfo
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from marigraph.plotting import BLUE, GREY, ORANGE, figure
from marigraph.tides.tide import Tide

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_POINTS = 4000
_DAYS_SHOWN = 15  # springs to springs


def plot_fit(tide: Tide, table: pd.DataFrame, path: Path) -> None:
    """The last fortnight beside its tide, the whole residual, and the constituents. `table` is from `surge`."""
    with figure(path, (11, 9)) as drawing:
        recent, residual, lines = drawing.subplots(3)
        last = table[table.index >= table.index[-1] - pd.Timedelta(days=_DAYS_SHOWN)]
        _draw(recent, last["level"], ORANGE, "Observed")
        _draw(recent, tide.predict(pd.date_range(last.index[0], last.index[-1], freq="10min")), BLUE, "Tide")
        _mark_bed(recent, tide)
        recent.set(title=f"{tide.station or 'The record'}: the last days, in UTC", ylabel=f"m above {tide.zero}")
        recent.legend(loc="lower right", bbox_to_anchor=(1, 0.98), ncols=3)

        _draw(residual, table["surge"], BLUE)
        residual.set(title="Surge: observed less tide", ylabel="m")

        found = tide.constituents
        cycles, millimetres = 24 * found["frequency"], (1000 * found["amplitude"]).clip(lower=0.1)
        lines.vlines(cycles, 0.1, millimetres, colors=np.where(found["inferred"], ORANGE, BLUE).tolist())
        lines.plot(cycles, 1000 * found["amplitude_ci"], "_", color=GREY, label="95% half-width")
        if found["inferred"].any():
            lines.plot([], [], color=ORANGE, label="Inferred")
        for name, x, y in zip(found.index, cycles, millimetres, strict=True):
            crowded = (cycles - x).abs().lt(0.012 * cycles.max()) & (millimetres > y)
            if not crowded.any():
                lines.annotate(name, (x, y), (0, 2), textcoords="offset points", ha="center", fontsize=8)
        lines.set(title="Constituents", xlabel="Cycles a day", ylabel="Amplitude (mm)", yscale="log")
        lines.yaxis.set_major_formatter("{x:g}")
        lines.yaxis.set_minor_formatter("")
        lines.set_ylim(0.1, 3 * millimetres.max())
        lines.legend(loc="upper right")


def plot_prediction(tide: Tide, start: pd.Timestamp, end: pd.Timestamp, zone: tzinfo, path: Path) -> None:
    """The curve, with the times of high and low water where there is room for them."""
    with figure(path, (11, 4.5)) as drawing:
        axes = drawing.subplots()
        axes.xaxis.axis_date(zone)
        _draw(axes, tide.predict(pd.date_range(start, end, max(500, (end - start) // pd.Timedelta("20min")))), BLUE)
        if end - start <= pd.Timedelta(days=8):
            waters = tide.high_and_low_waters(start, end).tz_convert(zone)
            for time, kind, level in zip(waters.index, waters["kind"], waters["level"], strict=True):
                shift = 0, 4 if kind == "high" else -11
                axes.annotate(f"{time:%H:%M}", (time, level), shift, textcoords="offset points", ha="center", size=8)
        _mark_bed(axes, tide)
        axes.margins(0.02, 0.08)
        axes.set(title=f"{tide.station or 'Predicted tide'}, in {zone}", ylabel=f"m above {tide.zero}")


def _draw(axes: Axes, values: pd.Series, colour: str, label: str | None = None) -> None:
    """A line that breaks at gaps, or the band between its extremes where it is too long to draw."""
    times = values.tz_convert(None).index.to_numpy()
    if len(values) > _MOST_POINTS:
        width = (times[-1] - times[0]) / (_MOST_POINTS // 2)
        slots = ((times - times[0]) // width).astype(int)
        band = values.groupby(slots).agg(["min", "max"]).reindex(range(slots[-1] + 1))
        x = times[0] + width * band.index.to_numpy()
        axes.fill_between(x, band["min"], band["max"], color=colour, linewidth=0.6, label=label)
    else:
        steps = np.diff(times)
        gaps = 1 + np.flatnonzero(steps > 3 * np.median(steps)) if len(steps) else np.zeros(0, int)
        axes.plot(
            np.insert(times, gaps, times[gaps]), np.insert(values.to_numpy(), gaps, np.nan), color=colour, label=label
        )


def _mark_bed(axes: Axes, tide: Tide) -> None:
    if tide.bed is not None:
        axes.axhline(tide.bed, color=GREY, linestyle="--", label="Bed")
