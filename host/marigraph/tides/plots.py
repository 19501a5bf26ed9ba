"""Pictures of a fit and of a prediction."""

from __future__ import annotations

from datetime import tzinfo
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from marigraph.plotting import BLUE, GREY, ORANGE, figure
from marigraph.tides.tide import Tide
from marigraph_core.units import HOURS_PER_DAY, MILLIMETRES_PER_METRE

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_POINTS = 4000
_RECENT_PERIOD = pd.Timedelta(days=15)  # from springs to springs
_LONGEST_LABELLED_PERIOD = pd.Timedelta(days=8)
_LEAST_AMPLITUDE_MM = 0.1
_LABEL_WIDTH = 0.012  # of the frequency axis


def plot_fit(tide: Tide, table: pd.DataFrame, path: Path) -> None:
    """Draw the last fortnight beside its tide, the whole residual, and the constituents. `table` is from `surge`."""
    with figure(path, (11, 9)) as drawing:
        recent_axes, surge_axes, constituent_axes = drawing.subplots(3)
        recent = table[table.index >= table.index[-1] - _RECENT_PERIOD]
        _draw(recent_axes, recent["level"], ORANGE, "Observed")
        _draw(recent_axes, tide.predict(pd.date_range(recent.index[0], recent.index[-1], freq="10min")), BLUE, "Tide")
        _mark_bed(recent_axes, tide)
        recent_axes.set(title=f"{tide.station or 'The record'}: the last days, in UTC", ylabel=f"m above {tide.zero}")
        recent_axes.legend(loc="lower right", bbox_to_anchor=(1, 0.98), ncols=3)

        _draw(surge_axes, table["surge"], BLUE)
        surge_axes.set(title="Surge: observed less tide", ylabel="m")
        _draw_constituents(constituent_axes, tide.constituents)


def plot_prediction(tide: Tide, start: pd.Timestamp, end: pd.Timestamp, zone: tzinfo, path: Path) -> None:
    """Draw the curve, with the times of high and low water where there is room for them."""
    with figure(path, (11, 4.5)) as drawing:
        axes = drawing.subplots()
        axes.xaxis.axis_date(zone)
        points = max(500, (end - start) // pd.Timedelta("20min"))
        _draw(axes, tide.predict(pd.date_range(start, end, points)), BLUE)
        if end - start <= _LONGEST_LABELLED_PERIOD:
            label_waters(axes, tide.high_and_low_waters(start, end).tz_convert(zone))
        _mark_bed(axes, tide)
        axes.margins(0.02, 0.08)
        axes.set(title=f"{tide.station or 'Predicted tide'}, in {zone}", ylabel=f"m above {tide.zero}")


def label_waters(axes: Axes, waters: pd.DataFrame) -> None:
    """Write the clock time above each high water and below each low water."""
    for time, kind, level in zip(waters.index, waters["kind"], waters["level"], strict=True):
        shift = (0, 7 if kind == "high" else -14)
        axes.annotate(f"{time:%H:%M}", (time, level), shift, textcoords="offset points", ha="center", size=8)


def _draw_constituents(axes: Axes, constituents: pd.DataFrame) -> None:
    frequencies_cpd = HOURS_PER_DAY * constituents["frequency"]
    amplitudes_mm = (MILLIMETRES_PER_METRE * constituents["amplitude"]).clip(lower=_LEAST_AMPLITUDE_MM)
    colours = np.where(constituents["inferred"], ORANGE, BLUE).tolist()
    axes.vlines(frequencies_cpd, _LEAST_AMPLITUDE_MM, amplitudes_mm, colors=colours)
    half_widths_mm = MILLIMETRES_PER_METRE * constituents["amplitude_ci"]
    axes.plot(frequencies_cpd, half_widths_mm, "_", color=GREY, label="95% half-width")
    if constituents["inferred"].any():
        axes.plot([], [], color=ORANGE, label="Inferred")
    for name, x, y in zip(constituents.index, frequencies_cpd, amplitudes_mm, strict=True):
        is_near = (frequencies_cpd - x).abs() < _LABEL_WIDTH * frequencies_cpd.max()
        if not (is_near & (amplitudes_mm > y)).any():
            axes.annotate(name, (x, y), (0, 2), textcoords="offset points", ha="center", fontsize=8)
    axes.set(title="Constituents", xlabel="Cycles a day", ylabel="Amplitude (mm)", yscale="log")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter("")
    axes.set_ylim(_LEAST_AMPLITUDE_MM, 3 * amplitudes_mm.max())
    axes.legend(loc="upper right")


def _draw(axes: Axes, values: pd.Series, colour: str, label: str | None = None) -> None:
    """Draw a line that breaks at gaps, or the band between its extremes if it has too many points."""
    times = values.tz_convert(None).index.to_numpy()
    if len(values) > _MOST_POINTS:
        width = (times[-1] - times[0]) / (_MOST_POINTS // 2)
        slots = ((times - times[0]) // width).astype(int)
        band = values.groupby(slots).agg(["min", "max"]).reindex(range(slots[-1] + 1))
        x = times[0] + width * band.index.to_numpy()
        axes.fill_between(x, band["min"], band["max"], color=colour, linewidth=0.6, label=label)
    else:
        intervals = np.diff(times)
        gaps = 1 + np.flatnonzero(intervals > 3 * np.median(intervals)) if len(intervals) else np.zeros(0, int)
        x = np.insert(times, gaps, times[gaps])
        axes.plot(x, np.insert(values.to_numpy(), gaps, np.nan), color=colour, label=label)


def _mark_bed(axes: Axes, tide: Tide) -> None:
    if tide.bed is not None:
        axes.axhline(tide.bed, color=GREY, linestyle="--", label="Bed")
