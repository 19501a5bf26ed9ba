"""The report's figures."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar  # type: ignore[import-untyped]

from marigraph.plotting import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, SKY
from marigraph.trends import Trend
from marigraph.trends.arrays import decimal_years
from marigraph.wetlands.geotiff import CHANGE_LEGEND, Entry
from marigraph.wetlands.results import Wetlands

WHITE = 0.25  # the reflectance that is drawn white
SENSORS = {"tm": ("Landsat 4–7", ORANGE), "oli": ("Landsat 8–9", GREEN), "msi": ("Sentinel-2", PURPLE)}


def map_size(found: Wetlands, across: int = 2) -> tuple[float, float]:
    height, width = found.previews.shape[1:]
    return 10, 1.1 + float(np.clip(10 / across * height / width, 1.5, 6.5))


def draw_period(figure: Figure, found: Wetlands, at: int) -> None:
    image, classes = figure.subplots(1, 2)
    colours = np.clip(np.moveaxis(found.colours[at], 0, -1) / WHITE, 0, 1) ** 0.6
    _show(image, found, np.nan_to_num(colours, nan=1), f"{found.periods[at]}: median, in natural colour")
    _show_classes(classes, found, found.previews[at], found.legend, f"{found.periods[at]}: classes")


def draw_change(figure: Figure, found: Wetlands) -> None:
    title = f"{found.periods[0]} to {found.periods[-1]}"
    _show_classes(figure.subplots(), found, found.previews[-1], CHANGE_LEGEND, title)


def draw_years(figure: Figure, found: Wetlands, sea: "pd.Series[float] | None", trend: Trend | None) -> None:
    """Area, NDVI and sea level, over the same years."""
    area, green, *rest = figure.subplots(2 if sea is None else 3, sharex=True)
    periods, common = found.job.mosaic.periods, found.common_areas
    first, last = (
        decimal_years(pd.DatetimeIndex([getattr(each, end) for each in periods])) for end in ("first", "last")
    )
    shown = [entry for entry in found.legend if entry.name in found.wetland] or found.legend
    for entry in shown:
        how: dict[str, Any] = {"fmt": "o-", "color": entry.colour, "label": entry.name}
        area.errorbar((first + last) / 2, common[entry.name], xerr=(last - first) / 2, **how)
    area.set(title="Area, over the ground that every period shows", ylabel="ha")
    area.set_ylim(0, 1.3 * max(common[[entry.name for entry in shown]].to_numpy().max(), 1))
    area.legend(handles=[Patch(color=each.colour, label=each.name) for each in shown[:12]], ncols=6, loc="upper left")

    series, years = found.ndvi, decimal_years(found.ndvi.index)
    for sensor in series["sensor"].unique():
        (name, colour), chosen = SENSORS.get(sensor, ("Scenes", GREY)), (series["sensor"] == sensor).to_numpy()
        green.plot(years[chosen], series["ndvi"][chosen], "o", ms=4, color=colour, label=name)
    if slope := found.ndvi_trend:
        line = series["ndvi"].mean() + slope.rate * (years - years.mean())
        green.plot(years, line, color=RED, label=f"{slope.rate:+.4f} ± {slope.ci95:.4f} a year")
    green.set(title="NDVI of the wetland" if found.wetland else "NDVI", ymargin=0.4)
    if len(series):
        green.legend(ncols=4, loc="upper left")

    span = min([*first, *years]) - 0.5, max([*last, *years]) + 0.5
    if sea is not None:
        months = decimal_years(sea.index)
        near = (months > span[0]) & (months < span[1])
        if not near.any():
            near, span = ~near, (min(span[0], months[0]), max(span[1], months[-1]))
        rest[0].plot(months[near], sea[near], ".-", ms=3, color=SKY, label="Monthly means")
        if trend:
            label = "{:+.1f} ± {:.1f} mm a year, over the whole record".format(*trend.relative)
            rest[0].plot(months[near], trend.line(months[near]), color=BLUE, label=label)
        rest[0].set(title="Sea level", ylabel="m above datum", ymargin=0.3)
        rest[0].legend(ncols=2, loc="upper left")
    area.set_xlim(span)
    area.xaxis.set_major_locator(MaxNLocator(integer=True))


def draw_importances(figure: Figure, found: Wetlands) -> None:
    shares = found.importances.sort_values()
    axes = figure.subplots()
    axes.barh(shares.index, 100 * shares, color=BLUE)
    axes.set(xlabel="% of the fall in Gini impurity")


def _show_classes(axes: Axes, found: Wetlands, places: Any, legend: Sequence[Entry], title: str) -> None:
    palette = np.ones((256, 3))
    palette[: len(legend)] = [to_rgb(entry.colour) for entry in legend]
    _show(axes, found, palette[places], title)
    keys = [Patch(color=entry.colour, label=entry.name[:24]) for entry in legend[:23]]
    axes.figure.legend(
        handles=[*keys, Patch(fc="white", ec=GREY, label="not seen")], loc="outside lower center", ncols=6
    )


def _show(axes: Axes, found: Wetlands, image: Any, title: str) -> None:
    """With a scale bar, and each pixel in its true shape."""
    grid = found.job.mosaic.grid
    tall = abs(grid.transform.e / grid.transform.a) if grid.transform.a else 1
    if grid.crs.is_geographic:
        tall /= math.cos(math.radians(grid.coordinates(grid.height / 2, grid.width / 2)[1]))
    axes.imshow(image, interpolation="nearest", aspect=tall)
    kilometres = grid.pixel_metres / math.sqrt(tall) * found.job.stride / 1000  # across a pixel of the picture
    fifth = kilometres * image.shape[1] / 5
    power = 10.0 ** math.floor(math.log10(fifth))
    bar = power * max(step for step in (1, 2, 5) if step == 1 or step * power <= fifth)
    axes.add_artist(AnchoredSizeBar(axes.transData, bar / kilometres, f"{bar:g} km", "lower left", pad=0.4, sep=4))
    axes.set(title=title, xticks=[], yticks=[])
    axes.spines[:].set(visible=True, color=GREY)
