"""Pictures of a trend, of its floods, and of land motion."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from marigraph.plotting import BLUE, GREEN, GREY, ORANGE, RED, SKY, figure
from marigraph.trends.arrays import decimal_years
from marigraph.trends.extremes import Extremes
from marigraph.trends.land import LandMotion
from marigraph.trends.summary import TrendSummary
from marigraph.trends.trend import Rate, Trend
from marigraph_core.errors import InputError
from marigraph_core.units import MILLIMETRES_PER_METRE

MOVING_MEAN_YEARS = 3
GAP_IN_INTERVALS = 1.5
CURVE_POINTS = 40
LEGEND_SHARE = 0.25  # The axis is made longer by this share, so that the legend covers no data.
BAND_OPACITY = 0.15


def plot_trend(path: Path, summary: TrendSummary, station: str = "") -> None:
    """Draw the trend, with the seasons, the peaks and the return levels below it if there are any."""
    panels = []
    if summary.trend.seasonal_cycle.notna().any():
        panels.append("seasons")
    if summary.extremes:
        panels += ["peaks", "returns"]
    layout: Any = [["trend"] * len(panels), panels] if panels else [["trend"]]
    with figure(path, (12, 8)) as drawing:
        axes = drawing.subplot_mosaic(layout, height_ratios=[3, 2][: len(layout)])
        _draw_means(axes["trend"], summary.trend)
        _draw_lines(axes["trend"], summary)
        axes["trend"].set(title=f"Mean sea level at {station}" if station else "Mean sea level", ylabel="m above datum")
        _add_legend_below(axes["trend"])
        if "seasons" in axes:
            _draw_seasons(axes["seasons"], summary.trend)
        if summary.extremes:
            _draw_peaks(axes["peaks"], summary.extremes, summary.trend.last_year)
            _draw_return_levels(axes["returns"], summary.extremes, summary.years)


def plot_land_motion(path: Path, land: LandMotion) -> None:
    """Draw the daily positions of a GNSS site, with their rates.

    Raises:
        InputError: The rates came from a table, so there are no positions.
    """
    if land.positions is None:
        raise InputError(f"The rates of {land.site} come from a table, with no series to draw: leave out `plot`.")
    years = land.positions.index.to_numpy()
    segment_of_day = np.searchsorted(land.steps, years)
    with figure(path, (10, 8)) as drawing:
        for axes, (direction, velocity) in zip(drawing.subplots(3, sharex=True), land.velocities.items(), strict=True):
            positions_mm = MILLIMETRES_PER_METRE * land.positions[direction].to_numpy()
            motion_mm = velocity.rate * (years - years[0])
            axes.plot(years, positions_mm, ".", color=BLUE, ms=2)
            # MIDAS gives a slope but no offsets, so the line is drawn through each segment between known steps.
            for segment in np.unique(segment_of_day):
                inside = segment_of_day == segment
                offset_mm = np.median((positions_mm - motion_mm)[inside])
                axes.plot(years[inside], motion_mm[inside] + offset_mm, color=ORANGE, lw=2)
            for step in land.steps:
                axes.axvline(step, color=GREY, ls=":")
            title = f"{land.site} {direction}: {velocity.rate:.2f} ± {velocity.sigma:.2f} mm/yr (1σ)"
            axes.set(title=title, ylabel="mm")


def _draw_means(axes: Axes, trend: Trend) -> None:
    years = decimal_years(trend.means.index)
    intervals = np.diff(years)
    gaps = np.flatnonzero(intervals > GAP_IN_INTERVALS * np.median(intervals)) + 1
    levels = np.insert(trend.means["deseasoned"].to_numpy(), gaps, np.nan)
    axes.plot(np.insert(years, gaps, np.nan), levels, color=SKY, lw=0.6, label="Means, less the seasons")

    annual = trend.annual.reindex(range(int(years[0]), trend.last_year + 1))
    middles = annual.index.to_numpy(float) + 0.5
    axes.plot(middles, annual, "o", color=BLUE, ms=3.5, label="Annual means")
    moving_mean = annual.rolling(MOVING_MEAN_YEARS, center=True).mean()
    axes.plot(middles, moving_mean, color=BLUE, label=f"{MOVING_MEAN_YEARS}-year mean")
    if len(trend.steps):
        label = f"Step, taken out (with none: {_rate_text(trend.relative_without_steps)})"
        full_height = axes.get_xaxis_transform()
        axes.vlines(decimal_years(trend.steps.index), 0, 1, GREY, "dotted", label=label, transform=full_height)


def _draw_lines(axes: Axes, summary: TrendSummary) -> None:
    trend = summary.trend
    first, last = trend.years
    measured = np.array([first, last])
    extrapolated = np.array([last, summary.later_year + 0.5])
    years = np.linspace(first, extrapolated[-1], CURVE_POINTS)
    line = trend.line(years)
    half_widths = np.array([trend.line_ci95(year) for year in years])
    axes.fill_between(years, line - half_widths, line + half_widths, color=RED, alpha=BAND_OPACITY, lw=0)
    axes.plot(measured, trend.line(measured), color=RED, lw=2, label=f"Relative, {_rate_text(trend.relative)}")
    axes.plot(extrapolated, trend.line(extrapolated), "--", color=RED, label=f"Extrapolated to {summary.later_year}")
    if summary.land and summary.absolute:
        uplift_m_per_year = summary.land.up.rate / MILLIMETRES_PER_METRE
        middles = trend.annual.index.to_numpy(float) + 0.5
        lifted = trend.annual + uplift_m_per_year * (middles - first)
        axes.plot(middles, lifted, "s", color=GREEN, ms=3, mfc="none", label="Annual means, with land motion")
        label = f"Absolute, {_rate_text(summary.absolute)}"
        axes.plot(years, line + uplift_m_per_year * (years - first), color=GREEN, label=label)


def _draw_seasons(axes: Axes, trend: Trend) -> None:
    cycle_mm = MILLIMETRES_PER_METRE * trend.seasonal_cycle
    axes.bar(cycle_mm.index, cycle_mm, color=BLUE, tick_label=list("JFMAMJJASOND"))
    axes.set(title="Seasonal cycle", ylabel="mm")


def _draw_peaks(axes: Axes, extremes: Extremes, year: int) -> None:
    levels = extremes.peaks["level_now"]
    axes.plot(decimal_years(levels.index), levels, "o", color=BLUE, ms=3.5)
    highest = levels.nlargest(1)
    place = (decimal_years(highest.index)[0], highest.iloc[0])
    axes.annotate(f"{highest.index[0]:%Y-%m-%d}", place, (0, 6), textcoords="offset points", ha="center", size="small")
    axes.margins(0.12)
    axes.locator_params(axis="x", nbins=5, integer=True)
    axes.set(title=f"Peaks, at the mean level of {year}", ylabel="m above datum")
    if extremes.threshold is not None:
        axes.axhline(extremes.threshold, color=GREY, ls="--", label=f"Threshold, {extremes.threshold:.2f} m")
        axes.legend(loc="lower center", fontsize="small", borderaxespad=0)


def _draw_return_levels(axes: Axes, extremes: Extremes, years: tuple[int, int]) -> None:
    tabled_periods = extremes.return_levels(years[0]).index
    periods = np.geomspace(tabled_periods[0], tabled_periods[-1], CURVE_POINTS).tolist()
    for year, colour in zip(years, (BLUE, RED), strict=True):
        curve = extremes.return_levels(year, periods)
        axes.semilogx(periods, curve["level"], color=colour, label=str(year))
        axes.fill_between(periods, curve["lower"], curve["upper"], color=colour, alpha=BAND_OPACITY, lw=0)
    observed = extremes.observed_periods()
    is_shown = observed >= periods[0]
    axes.plot(observed[is_shown], extremes.peaks["level_now"][is_shown], "o", color=BLUE, ms=3.5, label="Peaks")
    axes.set_xticks(tabled_periods, [str(period) for period in tabled_periods])
    axes.set(title="Return levels", xlabel="Return period, years", ylabel="m above datum")
    axes.legend(loc="upper left", fontsize="small")


def _add_legend_below(axes: Axes) -> None:
    low, high = axes.get_ylim()
    axes.set_ylim(low - LEGEND_SHARE * (high - low), high)
    axes.legend(ncols=4, loc="lower center", fontsize="small")


def _rate_text(rate: Rate) -> str:
    return f"{rate.rate:.2f} ± {rate.ci95:.2f} mm/yr"
