"""One page that sets the maps, their accuracy and their change beside the station's sea level."""

from collections.abc import Callable
from os import PathLike
from typing import Any

import pandas as pd

from marigraph.plotting import styled_figure
from marigraph.report import Report
from marigraph.text import listed
from marigraph.wetlands import plots, wording
from marigraph.wetlands.forest import PREDICTORS
from marigraph.wetlands.results import Wetlands
from marigraph.wetlands.sea import Sea


def write_report(found: Wetlands, path: str | PathLike[str], sea_level: "pd.DataFrame | Sea | None" = None) -> None:
    """`sea_level` is a table of the station's levels, at any sampling."""
    mosaic = found.job.mosaic
    sea = Sea.of(sea_level, mosaic.periods) if isinstance(sea_level, pd.DataFrame) else sea_level
    years = " to ".join(dict.fromkeys([found.periods[0], found.periods[-1]]))
    grid = f"{mosaic.grid.width:,} × {mosaic.grid.height:,} pixels of {mosaic.grid.pixel_metres:,.0f} m"
    report = Report(f"Wetlands, {years}", grid + (f"; sea level at {sea.station}" if sea and sea.station else ""))
    report.heading("Findings")
    report.items(wording.findings(found, sea))
    for note in [*found.notes, *(sea.notes if sea else [])]:
        report.warning(note)
    for part in (_years, _maps, _change, _accuracy, _reference, _scenes):
        part(report, found, sea)
    report.write(str(path))


def _years(report: Report, found: Wetlands, sea: Sea | None) -> None:
    report.heading("Wetland and sea level" if sea else "Over the years")
    caption = "Each date's NDVI is corrected for which pixels the clouds hid."
    if sea:
        caption += " Changes that go together need not cause each other: felling and building take wetland too."
    levels = (sea.monthly, sea.trend) if sea else (None, None)
    _figure(report, (10, 8 if sea else 5.5), caption, plots.draw_years, found, *levels)
    _table(report, wording.areas(found, sea))


def _maps(report: Report, found: Wetlands, _: Sea | None) -> None:
    report.heading("Maps")
    for at, name in enumerate(found.periods):
        _figure(
            report, plots.map_size(found), f"The composite of {name}, and its classes.", plots.draw_period, found, at
        )
    _table(report, wording.class_areas(found))


def _change(report: Report, found: Wetlands, _: Sea | None) -> None:
    if not found.transitions:
        return
    report.heading("Change")
    report.text(
        "Areas are counts of pixels. Each map's errors show as both loss and gain, so trust the net change more "
        "than either part. Change is doubtful where a period has under three clear looks: its median cannot then "
        "outvote a cloud that the mask missed."
    )
    _table(report, wording.change(found))
    if found.job.maps_change:
        _figure(report, plots.map_size(found, 1), "Where the wetland changed.", plots.draw_change, found)
    (before, after), matrix = list(found.transitions.items())[-1]
    _table(
        report, wording.matrix(matrix, f"Hectares that went from a row's class in {before} to a column's in {after}")
    )


def _accuracy(report: Report, found: Wetlands, _: Sea | None) -> None:
    report.heading("Accuracy")
    report.text(
        f"The forest has {len(found.job.forests[0].roots)} trees, and {PREDICTORS} predictors to a split. Blocked "
        "validation holds out whole pieces of ground, and is the figure to quote. A random split leaves each test "
        "pixel's neighbours in the training, and flatters. Both measure agreement with the labels."
    )
    _table(report, wording.accuracy(found.accuracy))
    for name, each in found.accuracy.items():
        _table(report, wording.confusion(name, each))
    _figure(report, (10, 3.2), "What the forest relies on.", plots.draw_importances, found)


def _reference(report: Report, found: Wetlands, _: Sea | None) -> None:
    if found.job.reference:
        report.heading("Reference map")
        report.text(
            f"Agreement with {found.job.reference.path.name} is not accuracy: it has its own errors, and its own date."
        )
        _table(report, wording.agreement(found))


def _scenes(report: Report, found: Wetlands, _: Sea | None) -> None:
    report.heading("Scenes and files")
    _table(report, wording.scenes(found.job.mosaic))
    report.text(f"The grid is in {found.job.mosaic.grid.crs.to_string()}.")
    if found.files:
        report.text(f"The maps at full size are {listed([path.name for path in found.files])}.")


def _table(report: Report, table: wording.Table) -> None:
    report.table(table.frame, table.title, table.formats)


def _figure(
    report: Report, size: tuple[float, float], caption: str, draw: Callable[..., None], *arguments: Any
) -> None:
    with styled_figure(size) as figure:
        draw(figure, *arguments)
        report.figure(figure, caption)
