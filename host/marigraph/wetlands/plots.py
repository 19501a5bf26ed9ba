"""The report's figures. Each function draws on an empty figure."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar  # type: ignore[import-untyped]

from marigraph.plotting import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, SKY
from marigraph.trends.arrays import decimal_years
from marigraph.wetlands.geotiff import CHANGE_LEGEND, Legend
from marigraph.wetlands.results import Wetlands

if TYPE_CHECKING:
    from marigraph.wetlands.sea import SeaLevelSummary

WIDTH_IN = 5.2  # The text of a wider figure is too small to read on a phone.
WHITE_REFLECTANCE = 0.25
GAMMA = 0.6
MAX_LEGEND_ENTRIES = 23
MAX_LABEL_LENGTH = 18
SENSORS = {"tm": ("Landsat 4–7", ORANGE), "oli": ("Landsat 8–9", GREEN), "msi": ("Sentinel-2", PURPLE)}


def map_height(found: Wetlands) -> float:
    """Return the inches that one map needs, with its title."""
    height, width = found.previews.shape[1:]
    return 0.6 + float(np.clip(WIDTH_IN * height / width, 1.5, 6.5))


def draw_period(figure: Figure, found: Wetlands, period: int) -> None:
    """Draw a period's composite above its classes."""
    image_axes, class_axes = figure.subplots(2)
    name = found.periods[period]
    brightness = np.clip(np.moveaxis(found.colours[period], 0, -1) / WHITE_REFLECTANCE, 0, 1) ** GAMMA
    image = (255 * np.nan_to_num(brightness, nan=1)).astype(np.uint8)
    _draw_map(image_axes, found, image, f"{name}: median, in natural colour")
    _draw_classes(class_axes, found, found.previews[period], found.legend, f"{name}: classes")


def draw_change(figure: Figure, found: Wetlands) -> None:
    """Draw the change from the first period to the last."""
    title = f"{found.periods[0]} to {found.periods[-1]}"
    _draw_classes(figure.subplots(), found, found.previews[-1], CHANGE_LEGEND, title)


def draw_years(figure: Figure, found: Wetlands, sea: SeaLevelSummary | None) -> None:
    """Draw the area, the NDVI and any sea level, over the same years."""
    panels = figure.subplots(3 if sea else 2, sharex=True)
    years = [*_draw_areas(panels[0], found), *_draw_ndvi(panels[1], found)]
    span = (min(years) - 0.5, max(years) + 0.5)
    if sea:
        span = _draw_sea_level(panels[2], sea, span)
    panels[0].set_xlim(span)
    panels[0].xaxis.set_major_locator(MaxNLocator(6, integer=True))


def draw_importances(figure: Figure, found: Wetlands) -> None:
    """Draw each feature's importance."""
    shares = found.importances.sort_values()
    axes = figure.subplots()
    axes.barh(shares.index, 100 * shares, color=BLUE)
    axes.set(xlabel="% of the decrease in Gini impurity")


def _draw_areas(axes: Axes, found: Wetlands) -> list[float]:
    """Return the years that the periods begin and end."""
    first = decimal_years(pd.DatetimeIndex([period.first for period in found.mosaic.periods]))
    last = decimal_years(pd.DatetimeIndex([period.last for period in found.mosaic.periods]))
    shown = [entry for entry in found.legend if entry.name in found.wetland] or found.legend
    areas = found.common_areas[[entry.name for entry in shown]]
    for entry in shown:
        axes.errorbar((first + last) / 2, areas[entry.name], xerr=(last - first) / 2, fmt="o-", color=entry.colour)
    axes.set(title="Area, where every period shows the ground", ylabel="ha")
    axes.set_ylim(0, 1.5 * max(areas.to_numpy().max(), 1))
    axes.legend(handles=_legend_keys(shown), ncols=3, loc="upper left")
    return [*first, *last]


def _draw_ndvi(axes: Axes, found: Wetlands) -> list[float]:
    """Return the years of the points."""
    series = found.ndvi
    years = decimal_years(series.index)
    for sensor in series["sensor"].unique():
        name, colour = SENSORS.get(sensor, ("Scenes", GREY))
        chosen = (series["sensor"] == sensor).to_numpy()
        axes.plot(years[chosen], series["ndvi"][chosen], "o", ms=4, color=colour, label=name)
    if trend := found.ndvi_trend:
        line = series["ndvi"].mean() + trend.rate * (years - years.mean())
        axes.plot(years, line, color=RED, label=f"{trend.rate:+.4f} ± {trend.ci95:.4f} a year")
    axes.set(title="NDVI of the wetland" if found.wetland else "NDVI", ymargin=0.6)
    if len(series):
        axes.legend(ncols=2, loc="upper left")
    return list(years)


def _draw_sea_level(axes: Axes, sea: SeaLevelSummary, span: tuple[float, float]) -> tuple[float, float]:
    """Return the years to show. They are widened if the sea level has no month in `span`."""
    years = decimal_years(sea.monthly.index)
    shown = (years > span[0]) & (years < span[1])
    if not shown.any():
        shown[:] = True
        span = (min(span[0], years[0]), max(span[1], years[-1]))
    axes.plot(years[shown], sea.monthly[shown], ".-", ms=3, color=SKY, label="Monthly means")
    if sea.trend:
        label = "{:+.1f} ± {:.1f} mm a year, over the whole record".format(*sea.trend.relative)
        axes.plot(years[shown], sea.trend.line(years[shown]), color=BLUE, label=label)
    axes.set(title="Sea level", ylabel="m above datum", ymargin=0.6)
    axes.legend(loc="upper left")
    return span


def _legend_keys(legend: Legend) -> list[Patch]:
    return [Patch(color=entry.colour, label=entry.name[:MAX_LABEL_LENGTH]) for entry in legend[:MAX_LEGEND_ENTRIES]]


def _draw_classes(axes: Axes, found: Wetlands, classes: Any, legend: Legend, title: str) -> None:
    palette = np.full((256, 4), 255, np.uint8)
    palette[: len(legend)] = np.round(255 * to_rgba_array([entry.colour for entry in legend]))
    _draw_map(axes, found, palette[classes], title)
    keys = [*_legend_keys(legend), Patch(fc="white", ec=GREY, label="not seen")]
    axes.figure.legend(handles=keys, loc="outside lower center", ncols=3)


def _draw_map(axes: Axes, found: Wetlands, image: Any, title: str) -> None:
    """Draw an image with a scale bar, and with each pixel in its true shape."""
    grid = found.mosaic.grid
    aspect = abs(grid.transform.e / grid.transform.a) if grid.transform.a else 1
    if grid.crs.is_geographic:
        aspect /= math.cos(math.radians(grid.centre[0]))
    axes.imshow(image, interpolation="nearest", aspect=aspect)
    pixel_km = grid.pixel_metres / math.sqrt(aspect) * found.classifier.preview_stride / 1000
    longest_km = pixel_km * image.shape[1] / 5
    power = 10.0 ** math.floor(math.log10(longest_km))
    bar_km = power * max(step for step in (1, 2, 5) if step == 1 or step * power <= longest_km)
    axes.add_artist(AnchoredSizeBar(axes.transData, bar_km / pixel_km, f"{bar_km:g} km", "lower left", pad=0.4, sep=4))
    axes.set(title=title, xticks=[], yticks=[])
    axes.spines[:].set(visible=True, color=GREY)
