"""The Black Sea paper's Figures 3 and 5 to 10, for the inputs that the record has."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from marigraph.cleaning.drawing import (
    MOST_MARKS,
    at_station,
    daily_if_long,
    draw_before_and_after,
    draw_line,
    draw_rejected,
    label_level_axes,
)
from marigraph.cleaning.paper import STAGES, PaperResult
from marigraph.plotting import BLUE, GREEN, PURPLE, figure
from marigraph_core.units import DAYS_PER_YEAR

if TYPE_CHECKING:
    from matplotlib.figure import FigureBase

AXIS_LABELS = {
    "pressure": "Pressure (hPa)",
    "wind_speed": "Wind speed (m/s)",
    "air_temperature": "Air temperature (°C)",
}
# Sizes are in inches.
PAGE_WIDTH = 11
SERIES_HEIGHT = 2.6
HISTOGRAM_HEIGHT = 2.0
SCATTER_HEIGHT = 5.8


class PaperPanel(NamedTuple):
    """One figure, which can be drawn alone or as a part of a page."""

    caption: str
    height: float
    draw: Callable[[FigureBase], None]


def panels(result: PaperResult) -> list[PaperPanel]:
    """Return the figures in the paper's order."""
    levels = result.levels
    found = [PaperPanel("The level after PCA, and what was rejected.", SERIES_HEIGHT, partial(_draw_pca, levels))]
    before = "after_pca"
    for name in result.stages:
        caption = f"The level before and after the stage for {name.replace('_', ' ')}, which is drawn in green."
        found.append(PaperPanel(caption, SERIES_HEIGHT, partial(_draw_stage, levels, name, before)))
        before = STAGES[name]
    if result.stages:
        caption = "The distribution of each input. FastICA cannot separate one that is close to Gaussian."
        found.append(PaperPanel(caption, HISTOGRAM_HEIGHT, partial(_draw_histograms, levels, list(result.stages))))
    if "air_temperature" in result.stages:
        caption = "The level against the air's temperature, before and after FastICA."
        found.append(PaperPanel(caption, SCATTER_HEIGHT, partial(_draw_against_temperature, levels)))
    return found


def plot_paper(result: PaperResult, path: Path | str) -> None:
    """Draw all the figures on one page, in a .png, .svg or .pdf file."""
    all_panels = panels(result)
    heights = [panel.height for panel in all_panels]
    with figure(path, (PAGE_WIDTH, sum(heights))) as drawing:
        parts = drawing.subfigures(len(heights), height_ratios=heights, squeeze=False)
        for panel, part in zip(all_panels, parts.flat, strict=True):
            panel.draw(part)


def _draw_pca(levels: pd.DataFrame, part: FigureBase) -> None:
    axes = part.subplots()
    draw_line(axes, levels["after_pca"], BLUE, "corrected")
    draw_rejected(axes, levels)
    label_level_axes(axes, f"PCA error correction{at_station(levels)}")


def _draw_stage(levels: pd.DataFrame, name: str, before: str, part: FigureBase) -> None:
    axes = part.subplots()
    draw_before_and_after(axes, levels[before], levels[STAGES[name]], f"FastICA stage: {name.replace('_', ' ')}")
    input_axes = axes.twinx()
    draw_line(input_axes, daily_if_long(levels[name]), GREEN, alpha=0.35)
    input_axes.set_ylabel(AXIS_LABELS[name], color=GREEN)
    input_axes.grid(False)


def _draw_histograms(levels: pd.DataFrame, names: list[str], part: FigureBase) -> None:
    for axes, name in zip(part.subplots(1, len(names), squeeze=False).flat, names, strict=True):
        axes.hist(levels[name].dropna(), bins=40, color=GREEN)
        axes.set(xlabel=AXIS_LABELS[name], ylabel="Samples")


def _draw_against_temperature(levels: pd.DataFrame, part: FigureBase) -> None:
    sample = levels.sample(min(len(levels), MOST_MARKS), random_state=0)
    times = pd.DatetimeIndex(sample.index)
    years = times.year + times.day_of_year / DAYS_PER_YEAR
    temperature = sample["air_temperature"]
    limits = (sample["after_pca"].min(), sample["after_pca"].max())
    for row, (when, column, colour) in enumerate([("Before", "after_pca", PURPLE), ("After", "level_filtered", BLUE)]):
        with_time = part.add_subplot(2, 2, 2 * row + 1, projection="3d")
        with_time.scatter(years, temperature, sample[column], s=2, color=colour, linewidths=0)
        with_time.set(ylabel="°C", zlabel="m", zlim=limits, title=f"{when} FastICA")
        with_time.locator_params(nbins=3)
        with_time.locator_params("x", integer=True)
        with_time.tick_params(pad=0)
        without_time = part.add_subplot(2, 2, 2 * row + 2)
        without_time.scatter(temperature, sample[column], s=4, color=colour, linewidths=0, alpha=0.5)
        correlation = levels[column].corr(levels["air_temperature"])
        without_time.set(xlabel=AXIS_LABELS["air_temperature"], ylabel="m", ylim=limits, title=f"r = {correlation:.3f}")
