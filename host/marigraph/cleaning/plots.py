"""What `marigraph clean --plot` draws, for the live method and for the paper's."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from marigraph.cleaning.paper import STAGES, PaperResult
from marigraph.means import daily_means
from marigraph.plotting import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, figure
from marigraph_core.quality import RAISED_ABOVE, Flag

if TYPE_CHECKING:
    from matplotlib.axes import Axes

COLUMNS = 1500  # of pixels, about
MOST_MARKS = 5000
LONG = pd.Timedelta(days=45)  # beyond which the tide is a solid band, and daily means show more
LABELS = {"pressure": "Pressure (hPa)", "wind_speed": "Wind speed (m/s)", "air_temperature": "Air temperature (°C)"}
LEGEND: dict[str, Any] = {"loc": "lower right", "bbox_to_anchor": (1, 1), "ncols": 4, "borderaxespad": 0}


def plot_live(result: pd.DataFrame, path: Path | str) -> None:
    """The level with what was flagged, the weather filter if it had weather, and the alert."""
    result = result.set_index("time") if "time" in result else result
    result = result[result.index.notna()].sort_index()
    filtered = bool(((result["level_filtered"] - result["level"]).abs() > 1e-4).any())
    with figure(path, (11, 8 if filtered else 5.5)) as drawing:
        heights = [3, 2.5, 1] if filtered else [3, 1]
        top, *middle, bottom = drawing.subplots(len(heights), sharex=True, height_ratios=heights)
        _line(top, result["level"], BLUE, "level")
        _marks(top, result["level"][result["flag"] == Flag.SUSPECT], ORANGE, "suspect")
        _rejected(top, result)
        _title(top, f"Level{_at(result)}")
        if filtered:
            _before_and_after(middle[0], result["level"], result["level_filtered"], "Weather filter")
        _line(bottom, result["alert"].astype(float), RED)
        bottom.axhline(RAISED_ABOVE + 0.5, color=GREY, linestyle=":")
        bottom.set_title("Tsunami alert, raised above the dotted line")
        bottom.set(ylim=(-0.4, 10.4), yticks=[0, 5, 10], xlabel="UTC")


def plot_paper(result: PaperResult, path: Path | str) -> None:
    """The paper's Figures 3 and 5 to 10 on one page, for the inputs that the record has."""
    levels, inputs = result.levels, list(result.stages)
    rows = [1.0] * (1 + len(inputs)) + [0.8] * bool(inputs) + [2.4] * ("air_temperature" in inputs)
    with figure(path, (11, 2.4 * sum(rows) + 0.6)) as drawing:
        parts = iter(drawing.subfigures(len(rows), height_ratios=rows, squeeze=False).flat)
        axes = next(parts).subplots()
        _line(axes, levels["after_pca"], BLUE, "corrected")
        _rejected(axes, levels)
        _title(axes, f"PCA error correction{_at(levels)}")
        before = "after_pca"
        for name in inputs:
            axes = next(parts).subplots()
            _before_and_after(axes, levels[before], levels[STAGES[name]], f"FastICA stage: {name.replace('_', ' ')}")
            twin = axes.twinx()
            _line(twin, _slow(levels[name]), GREEN, alpha=0.35)
            twin.set_ylabel(LABELS[name], color=GREEN)
            twin.grid(False)
            before = STAGES[name]
        if inputs:
            for axes, name in zip(next(parts).subplots(1, len(inputs), squeeze=False).flat, inputs, strict=True):
                axes.hist(levels[name].dropna(), bins=40, color=GREEN)
                axes.set(xlabel=LABELS[name], ylabel="Samples")
        if "air_temperature" in inputs:
            _against_temperature(next(parts), levels)


def _against_temperature(part: Any, levels: pd.DataFrame) -> None:
    some = levels.sample(min(len(levels), MOST_MARKS), random_state=0)
    times = pd.DatetimeIndex(some.index)
    years, temperature = times.year + times.day_of_year / 365.25, some["air_temperature"]
    span = some["after_pca"].min(), some["after_pca"].max()
    for place, (when, column, colour) in enumerate(
        [("Before", "after_pca", PURPLE), ("After", "level_filtered", BLUE)]
    ):
        space = part.add_subplot(2, 2, 2 * place + 1, projection="3d")
        space.scatter(years, temperature, some[column], s=2, color=colour, linewidths=0)
        space.set(ylabel="°C", zlabel="m", zlim=span, title=f"{when} FastICA")
        space.locator_params(nbins=3)
        space.locator_params("x", integer=True)
        space.tick_params(pad=0)
        flat = part.add_subplot(2, 2, 2 * place + 2)
        flat.scatter(temperature, some[column], s=4, color=colour, linewidths=0, alpha=0.5)
        correlation = levels[column].corr(levels["air_temperature"])
        flat.set(xlabel=LABELS["air_temperature"], ylabel="m", ylim=span, title=f"r = {correlation:.3f}")


def _before_and_after(axes: Axes, before: pd.Series[float], after: pd.Series[float], title: str) -> None:
    slow = _slow(before, tidal=True)
    _line(axes, slow, GREY, "before")
    _line(axes, _slow(after, tidal=True), BLUE, "after")
    _title(axes, title if slow is before else f"{title} (daily means)")


def _slow(series: pd.Series[float], tidal: bool = False) -> pd.Series[float]:
    if series.index[-1] - series.index[0] < LONG:
        return series
    if tidal and series.index.to_series().diff().median() <= pd.Timedelta(hours=1):
        return daily_means(series.to_frame("level"))["level"]
    return series.groupby(pd.DatetimeIndex(series.index).floor("D")).mean()


def _rejected(axes: Axes, result: pd.DataFrame) -> None:
    """A wild value is drawn at the edge, so that it cannot flatten the sea."""
    rejected = result["level_raw"][result["flag"] == Flag.REJECTED]
    low, high = result["level"].min(), result["level"].max()
    margin = max((high - low) / 2, 0.5)
    _marks(axes, rejected.clip(low - margin, high + margin), RED, "rejected")


def _line(axes: Axes, series: pd.Series[float], colour: str, label: str | None = None, alpha: float = 1) -> None:
    """A long series is drawn by the least and greatest in each column of pixels, so that no crest is lost."""
    times, values = _times(series), series.to_numpy(float)
    if len(values) > 4 * COLUMNS:
        edges = times[0] + (times[-1] - times[0]) // COLUMNS * np.arange(COLUMNS)
        starts = np.searchsorted(times, edges)
        extremes = np.column_stack([np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)])
        extremes[np.diff(starts, append=len(values)) == 0] = np.nan
        times, values = edges.repeat(2), extremes.ravel()
    axes.plot(times, values, color=colour, label=label, alpha=alpha, linewidth=0.9)


def _marks(axes: Axes, series: pd.Series[float], colour: str, label: str) -> None:
    series = series.dropna()
    if len(series):
        some = series.iloc[:: len(series) // MOST_MARKS + 1]
        axes.plot(_times(some), some.to_numpy(), ".", color=colour, markersize=4, label=f"{label} ({len(series):,})")


def _times(series: pd.Series[float]) -> NDArray[np.datetime64]:
    return series.index.to_numpy("datetime64[ns]")


def _title(axes: Axes, title: str) -> None:
    axes.set(title=title, ylabel="m")
    axes.legend(**LEGEND)


def _at(table: pd.DataFrame) -> str:
    return f" at {table.attrs['station']}" if table.attrs.get("station") else ""
