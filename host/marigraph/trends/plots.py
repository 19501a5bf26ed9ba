"""Pictures of a trend and of land motion."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from marigraph.plotting import BLUE, GREEN, GREY, ORANGE, RED, SKY, figure
from marigraph.trends.land import LandMotion
from marigraph.trends.trend import Trend, decimal_years

MOVING_YEARS = 3


def plot_trend(
    path: Path, trend: Trend, year: int, land: LandMotion | None, returns: dict[int, pd.DataFrame], name: str
) -> None:
    with figure(path, (10, 8)) as drawing:
        lower: list[Any] = [
            panel for panel, shown in (("seasons", trend.seasonal_cycle.notna().any()), ("returns", returns)) if shown
        ]
        axes = drawing.subplot_mosaic([["trend"] * len(lower), lower], height_ratios=[2, 1]) if lower else {}
        draw_trend(axes["trend"] if lower else drawing.subplots(), trend, year, land, name)
        if "seasons" in axes:
            axes["seasons"].bar(range(12), 1000 * trend.seasonal_cycle, color=BLUE, tick_label=list("JFMAMJJASOND"))
            axes["seasons"].set(title="Seasonal cycle", ylabel="mm")
        for (when, table), colour in zip(returns.items(), (BLUE, RED), strict=False):
            axes["returns"].semilogx(table.index, table["level"], "o-", color=colour, label=str(when))
            axes["returns"].fill_between(table.index, table["lower"], table["upper"], color=colour, alpha=0.15, lw=0)
            axes["returns"].set_xticks(table.index, [str(period) for period in table.index])
            axes["returns"].set(title="Return levels", xlabel="Return period, years", ylabel="m")
            axes["returns"].legend()


def draw_trend(axes: Axes, trend: Trend, year: int, land: LandMotion | None, name: str) -> None:
    first, last = trend.years
    months = decimal_years(trend.means.index)
    breaks = np.flatnonzero(np.diff(months) > 1.5 * np.median(np.diff(months))) + 1
    levels = np.insert(trend.means["deseasoned"].to_numpy(), breaks, np.nan)
    axes.plot(np.insert(months, breaks, np.nan), levels, color=SKY, lw=0.6, label="Means, less the seasons")
    annual = trend.annual.reindex(range(int(first), int(last) + 1))
    middles = annual.index.to_numpy(float) + 0.5
    axes.plot(middles, annual, "o", color=BLUE, ms=3.5, label="Annual means")
    axes.plot(middles, annual.rolling(MOVING_YEARS, center=True).mean(), color=BLUE, label=f"{MOVING_YEARS}-year mean")

    along = np.r_[np.linspace(first, last, 30), np.linspace(last, max(year + 0.5, last), 10)]
    for step in decimal_years(trend.steps.index):
        axes.axvline(step, color=GREY, ls=":", label="Step, taken out")
    line, band = trend.line(along), np.array([trend.project(each - 0.5).ci95 for each in along])
    axes.fill_between(along, line - band, line + band, color=RED, alpha=0.15, lw=0)
    rate = "{:.2f} ± {:.2f} mm/yr".format
    axes.plot(
        [first, last], trend.line(np.array([first, last])), color=RED, lw=2, label=f"Relative, {rate(*trend.relative)}"
    )
    axes.plot(along[along >= last], line[along >= last], "--", color=RED, label=f"Extrapolated to {year}")
    if land:
        absolute = trend.absolute(*land.up)
        lifted = annual + land.up.rate / 1000 * (middles - first)
        axes.plot(middles, lifted, "s", color=GREEN, ms=3, mfc="none", label="Annual means, with land motion")
        axes.plot(
            along, line + land.up.rate / 1000 * (along - first), color=GREEN, label=f"Absolute, {rate(*absolute)}"
        )
    axes.set(title=f"Mean sea level{f' at {name}' if name else ''}", ylabel="m above datum")
    low, high = axes.get_ylim()
    axes.set_ylim(low - 0.22 * (high - low), high)  # room for the legend
    axes.legend(ncols=3, loc="lower center", fontsize="small")


def plot_land_motion(path: Path, land: LandMotion) -> None:
    assert land.positions is not None
    years = land.positions.index.to_numpy()
    with figure(path, (10, 8)) as drawing:
        for axes, direction in zip(drawing.subplots(3, sharex=True), ("up", "east", "north"), strict=True):
            velocity, millimetres = getattr(land, direction), 1000 * land.positions[direction].to_numpy()
            drift = velocity.rate * (years - years[0])
            axes.plot(years, millimetres, ".", color=BLUE, ms=2)
            # MIDAS steps over known steps, so the line is drawn through each stretch between them.
            stretch = np.searchsorted(land.steps, years)
            for inside in (stretch == each for each in np.unique(stretch)):
                axes.plot(years[inside], drift[inside] + np.median((millimetres - drift)[inside]), color=ORANGE, lw=2)
            for step in land.steps:
                axes.axvline(step, color=GREY, ls=":")
            axes.set(
                title=f"{land.site} {direction}: {velocity.rate:.2f} ± {velocity.sigma:.2f} mm/yr (1σ)", ylabel="mm"
            )
