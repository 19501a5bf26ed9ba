"""The papers' plots. Each draws on an empty figure."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from marigraph.plotting import BLUE, GREEN, GREY, ORANGE, RED
from marigraph.study.arrays import Floats
from marigraph.study.lags import white_noise_bound

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from marigraph.trends import Trend

MAX_POINTS = 4000  # in a scatter plot
MAX_FEATURES = 30
PANELS_ACROSS = 2  # More would be too small on a phone.
VERDICT_COLOURS = {"confirmed": GREEN, "tentative": ORANGE, "rejected": RED}


def modes(figure: "Figure", parts: pd.DataFrame) -> None:
    """A strip for each column."""
    strips = figure.subplots(len(parts.columns), sharex=True, squeeze=False)[:, 0]
    for axes, (name, values) in zip(strips, parts.items(), strict=True):
        axes.plot(parts.index, values, linewidth=0.8)
        axes.set_ylabel(str(name), rotation=0, ha="right", va="center")
        axes.tick_params(labelsize=8)
        axes.locator_params("y", nbins=3)
    figure.align_ylabels()


def correlogram(figure: "Figure", acf: Floats, pacf: Floats, samples: int) -> None:
    """Draw the ACF beside the PACF."""
    pairs = {"Autocorrelation": acf, "Partial autocorrelation": pacf}
    for axes, (title, values) in zip(figure.subplots(1, 2, sharey=True), pairs.items(), strict=True):
        axes.axhspan(-white_noise_bound(samples), white_noise_bound(samples), color=GREY, alpha=0.3, linewidth=0)
        axes.bar(np.arange(1, len(values)), values[1:], width=0.6)
        axes.set(title=title, xlabel="Lag", ylim=(-1.05, 1.05))


def correlations(figure: "Figure", matrix: pd.DataFrame) -> None:
    """Draw a correlation matrix."""
    axes = figure.subplots()
    places = range(len(matrix))
    figure.colorbar(axes.imshow(matrix, vmin=-1, vmax=1, cmap="RdBu_r", aspect="auto"), label="r")
    axes.set_xticks(places, matrix.columns, rotation=35, ha="right")
    axes.set_yticks(places, matrix.index)
    axes.grid(False)
    for (row, column), r in np.ndenumerate(matrix.to_numpy()):
        if np.isfinite(r):
            axes.text(column, row, f"{r:.2f}", ha="center", va="center", size=7, color="w" if abs(r) > 0.6 else "k")


def boruta(figure: "Figure", verdicts: pd.DataFrame) -> None:
    """The most important features, each beside the best shuffled copy."""
    shown = verdicts.nlargest(MAX_FEATURES, "importance").iloc[::-1]
    axes = figure.subplots()
    places = np.arange(len(shown))
    for verdict, colour in VERDICT_COLOURS.items():
        chosen = (shown.verdict == verdict).to_numpy()
        if chosen.any():
            axes.barh(places[chosen], shown.importance[chosen], color=colour, label=verdict)
    axes.plot(shown.shadow, places, "k|", label="best shuffled copy")
    axes.set_yticks(places, shown.index, size=8)
    axes.set(xlabel="Importance", xscale="log")
    axes.xaxis.set_major_formatter("{x:g}")  # The default would need mathtext, which is turned off.
    axes.xaxis.set_minor_formatter("")
    axes.legend(loc="lower right")


def scatter(figure: "Figure", forecasts: pd.DataFrame) -> None:
    """Draw each model's forecasts against the observations."""
    observed = forecasts.observed
    shown = forecasts.sample(min(len(forecasts), MAX_POINTS), random_state=0)
    for axes, name in _panels(figure, forecasts):
        slope, intercept = np.polyfit(observed, forecasts[name], 1)
        axes.plot(shown.observed, shown[name], ".", markersize=2 if len(shown) > 500 else 5, alpha=0.5)
        axes.axline((observed.mean(), observed.mean()), slope=1, color=GREY, linewidth=0.8)
        fit = f"y = {slope:.3f}x {intercept:+.3f}\nr² = {observed.corr(forecasts[name]) ** 2:.4f}"
        axes.text(0.04, 0.96, fit, va="top", size=9, transform=axes.transAxes)
    figure.supxlabel("Observed (m)", size=10)
    figure.supylabel("Forecast (m)", size=10)


def error_histograms(figure: "Figure", forecasts: pd.DataFrame) -> None:
    """Draw the distribution of each model's absolute errors."""
    errors = 1000 * forecasts.drop(columns="observed").sub(forecasts.observed, axis=0).abs()
    edges = np.linspace(0, errors.quantile(0.99).max() or 1, 26)
    for axes, name in _panels(figure, forecasts):
        axes.stairs(100 * np.histogram(errors[name].clip(upper=edges[-1]), edges)[0] / len(errors), edges, fill=True)
    figure.supxlabel("Absolute error (mm); the last bar holds all larger ones", size=10)
    figure.supylabel("Forecasts (%)", size=10)


def time_series(figure: "Figure", forecasts: pd.DataFrame) -> None:
    """Draw the observations and two forecasts, above their errors."""
    levels, errors = figure.subplots(2, sharex=True, height_ratios=[2, 1])
    levels.plot(forecasts.index, forecasts.observed, color="k", linewidth=1.6, label="Observed")
    for name, colour in zip(forecasts.columns.drop("observed"), (ORANGE, BLUE), strict=True):
        levels.plot(forecasts.index, forecasts[name], color=colour, label=name)
        errors.plot(forecasts.index, 1000 * (forecasts[name] - forecasts.observed), color=colour)
    levels.set_ylabel("Level (m)")
    errors.set_ylabel("Error (mm)")
    figure.legend(loc="outside upper left", ncols=2, fontsize=8)


def annual_means(figure: "Figure", observed: pd.Series, track: pd.DataFrame, trend: "Trend | None") -> None:
    """Both are indexed by year. `track` holds the means of `observed` and of a model, at the times tested."""
    axes = figure.subplots()
    axes.plot(observed.index, observed, "o-", color="k", markersize=4, label="Observed")
    if trend:
        axes.plot(observed.index, observed.rolling(3, center=True).mean(), color=BLUE, label="3-year mean")
        rate = "{:+.1f} ± {:.1f} mm/yr".format(*trend.relative)
        axes.plot(observed.index, trend.line(observed.index.to_numpy(float) + 0.5), "--", color=RED, label=rate)
    name = track.columns[1]
    axes.plot(track.index, track.observed, "+", color="k", label="Observed at the times tested")
    axes.plot(track.index, track[name], "s-", color=ORANGE, markersize=8, fillstyle="none", label=name)
    axes.set_ylabel("Annual mean level (m)")
    axes.locator_params("x", integer=True)
    figure.legend(loc="outside upper left", ncols=2, fontsize=8)


def grid_shape(panels: int) -> tuple[int, int]:
    """Return the rows and columns for a number of panels."""
    columns = min(panels, PANELS_ACROSS)
    return math.ceil(panels / columns), columns


def _panels(figure: "Figure", forecasts: pd.DataFrame) -> list[tuple[Any, str]]:
    names = forecasts.columns.drop("observed")
    panels: list[tuple[Any, str]] = []
    for place, name in enumerate(names, 1):
        first = panels[0][0] if panels else None
        axes = figure.add_subplot(*grid_shape(len(names)), place, sharex=first, sharey=first)
        axes.set_title(name.replace(" (", "\n("), size=9)
        panels.append((axes, name))
    return panels
