"""One HTML page with the maps, their accuracy and their change, beside the station's sea level."""

from __future__ import annotations

from collections.abc import Callable
from datetime import UTC, datetime
from os import PathLike
from typing import TYPE_CHECKING, Any

import pandas as pd

from marigraph.plotting import styled_figure
from marigraph.report import Report
from marigraph.text import counted, listed
from marigraph.wetlands import plots, wording
from marigraph.wetlands.results import Wetlands
from marigraph.wetlands.trees import PREDICTORS
from marigraph_core.commands import with_option_names

if TYPE_CHECKING:
    from marigraph.wetlands.sea import SeaLevelSummary

MAX_LISTED_FOLDERS = 5
PANEL_HEIGHT_IN = 2.6


def write_report(
    found: Wetlands, path: str | PathLike[str], sea_level: pd.DataFrame | SeaLevelSummary | None = None
) -> None:
    """Write the page.

    Args:
        found: From `map_wetlands`.
        path: The .html file to write.
        sea_level: A table of the station's levels, at any sampling.

    Raises:
        InputError: If the levels have no complete month.
    """
    if isinstance(sea_level, pd.DataFrame):
        from marigraph.wetlands.sea import SeaLevelSummary

        sea_level = SeaLevelSummary.of(sea_level, found.mosaic.periods)
    years = " to ".join(dict.fromkeys([found.periods[0], found.periods[-1]]))
    report = Report(
        f"Wetlands at {_position(found)}, {years}",
        f"Mapped from satellite images by a random forest. Made on {datetime.now(UTC):%Y-%m-%d at %H:%M} UTC.",
    )
    report.heading("Findings")
    report.items([with_option_names(line) for line in wording.findings(found, sea_level)])
    for note in found.all_notes(sea_level):
        report.warning(with_option_names(note))
    _add_maps(report, found)
    _add_years(report, found, sea_level)
    if found.transitions:
        _add_change(report, found)
    _add_accuracy(report, found)
    if found.classifier.reference:
        report.heading("Reference map")
        name = found.classifier.reference.path.name
        report.text(f"Agreement with {name} is not accuracy, because that map has its own errors and its own date.")
        _add_table(report, wording.agreement(found).transposed())
    report.heading("Input and method")
    report.items(_provenance(found, sea_level))
    _add_table(report, wording.scenes(found.mosaic))
    report.write(str(path))


def _position(found: Wetlands) -> str:
    latitude, longitude = found.mosaic.grid.centre
    north_south = "N" if latitude >= 0 else "S"
    east_west = "E" if longitude >= 0 else "W"
    return f"{abs(latitude):.2f}°{north_south} {abs(longitude):.2f}°{east_west}"


def _provenance(found: Wetlands, sea: SeaLevelSummary | None) -> list[str]:
    mosaic = found.mosaic
    grid = mosaic.grid
    folders = list(dict.fromkeys(scene.bands[0].path.parent.name for scene in mosaic.scenes))
    place = counted(len(folders), "folder")
    if len(folders) <= MAX_LISTED_FOLDERS:
        place += f" ({listed(folders)})"
    lines = [
        f"Images: {counted(len(mosaic.scenes), 'scene')} in {place}, as listed below.",
        f"Labels: {found.training_path.name}.",
    ]
    if mosaic.area_path:
        lines.append(f"Area: {mosaic.area_path.name}.")
    if sea:
        lines.append(f"Sea level: {', '.join(filter(None, [sea.station, *sea.sources])) or 'a table of levels'}.")
    lines += [
        f"Place: {grid.width:,} × {grid.height:,} pixels of {grid.pixel_metres:,.0f} m, centred on {_position(found)}, "
        f"in {grid.crs.to_string()}.",
        "Method: clouds are masked, and each period's scenes are combined by their median. A random forest of "
        f"{len(found.classifier.forests[0].roots)} trees, with {PREDICTORS} predictors to a split, classifies each "
        "pixel from six bands and six indices.",
    ]
    if found.files:
        lines.append(f"Maps at full size: {listed([path.name for path in found.files])}.")
    return lines


def _add_maps(report: Report, found: Wetlands) -> None:
    report.heading("Maps")
    height = plots.map_height(found)
    for period, name in enumerate(found.periods):
        _add_figure(report, 2 * height, f"The composite of {name}, and its classes.", plots.draw_period, found, period)
    _add_table(report, wording.class_areas(found))


def _add_years(report: Report, found: Wetlands, sea: SeaLevelSummary | None) -> None:
    report.heading("Wetland and sea level" if sea else "Over the years")
    caption = "Each date's NDVI is corrected for which pixels the clouds hid."
    if sea:
        caption += " Changes that go together need not cause each other: felling and building remove wetland too."
    _add_figure(report, PANEL_HEIGHT_IN * (3 if sea else 2), caption, plots.draw_years, found, sea)
    _add_table(report, wording.areas(found, sea).transposed())


def _add_change(report: Report, found: Wetlands) -> None:
    report.heading("Change")
    report.text(
        "Areas are counts of pixels. Each map's errors show as both loss and gain, so trust the net change more "
        "than either part. Change is doubtful where a period has under three clear scenes, because a cloud that the "
        "mask missed can then decide the median."
    )
    _add_table(report, wording.change(found).transposed())
    if found.classifier.maps_change:
        _add_figure(report, plots.map_height(found) + 0.5, "Where the wetland changed.", plots.draw_change, found)
    (before, after), matrix = list(found.transitions.items())[-1]
    title = f"Hectares that went from a row's class in {before} to a column's in {after}"
    _add_table(report, wording.matrix(matrix, title))


def _add_accuracy(report: Report, found: Wetlands) -> None:
    report.heading("Accuracy")
    report.text(
        "Blocked validation holds out whole pieces of ground, and is the figure to quote. A random split is too "
        "optimistic, because each test pixel's neighbours stay in the training. Both measure agreement with the labels."
    )
    _add_table(report, wording.accuracy(found.accuracy).transposed())
    for name, assessment in found.accuracy.items():
        _add_table(report, wording.confusion(name, assessment))
    _add_figure(report, 3.2, "How much the classifier relies on each input.", plots.draw_importances, found)


def _add_table(report: Report, table: wording.TitledTable) -> None:
    # A caption would scroll out of a phone's view together with a wide table.
    report.text(f"{table.title}:")
    report.table(table.frame, formats=table.formats)


def _add_figure(report: Report, height: float, caption: str, draw: Callable[..., None], *arguments: Any) -> None:
    with styled_figure((plots.WIDTH_IN, height)) as figure:
        draw(figure, *arguments)
        report.figure(figure, caption)
