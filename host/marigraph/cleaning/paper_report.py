"""The Black Sea method's tables as people read them, and its report as one HTML page."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd

from marigraph.cleaning import paper_plots
from marigraph.cleaning.paper import COEFFICIENT_UNITS, PaperResult
from marigraph.plotting import styled_figure
from marigraph.report import Report
from marigraph.text import counted
from marigraph_core.units import MILLIMETRES_PER_METRE

PAPER_TITLE = "FastICA Algorithm Applied on Black Sea Water-Level Ultrasound Measurements"
INPUT_NAMES = {"pressure": "pressure", "wind_speed": "wind speed", "air_temperature": "air temperature"}
SEASON_HEADINGS = {
    "mean": "mean (m)",
    "deviation": "deviation (m)",
    "sd": "sd (m)",
    "temperature_r": "r with air temperature",
}
LARGEST_HARMLESS_GAIN_ERROR = 0.05
FIGURE_WIDTH = 6.5  # inches; narrow enough for its text to be read on a phone


def titled_tables(result: PaperResult) -> dict[str, pd.DataFrame]:
    """Return the paper's tables and one of the FastICA stages, by title. The first column names the rows."""
    by_stage = result.by_stage.rename(index=INPUT_NAMES)
    headings = {"sd": "sd (m)"} | {name: f"r with {label}" for name, label in INPUT_NAMES.items()}
    tables = {"By stage": by_stage.rename(columns=headings).reset_index()}
    by_season = result.by_season
    for when in ("before", "after"):
        headings = {f"{name}_{when}": heading for name, heading in SEASON_HEADINGS.items()}
        tables[f"By season, {when} FastICA"] = (
            by_season.filter(items=list(headings)).rename(columns=headings).reset_index()
        )
    if result.stages:
        tables["FastICA"] = pd.DataFrame(
            {
                "stage": INPUT_NAMES[name],
                "gain on the level": stage.gain,
                "effect removed": f"{MILLIMETRES_PER_METRE * stage.coefficient:.1f} {COEFFICIENT_UNITS[name]}",
                "steps": stage.steps,
                "resets": stage.resets,
            }
            for name, stage in result.stages.items()
        )
    return tables


def write_report(result: PaperResult, path: Path | str, input_files: Sequence[Path | str] = ()) -> None:
    """Write one self-contained page that says what was cleaned, how, and with what result.

    Args:
        result: From `clean_as_published`.
        path: The .html file to write.
        input_files: The files that the levels came from, to be named in the page.
    """
    station = result.levels.attrs.get("station")
    report = Report(
        f"Sea level at {station}, by the Black Sea method" if station else "Sea level by the Black Sea method",
        f"Made on {datetime.now(UTC):%Y-%m-%d at %H:%M} UTC.",
    )
    report.heading("Result")
    _add_findings(report, result)
    report.heading("Record and method")
    report.items(_provenance(result, input_files))
    report.heading("Tables")
    report.text("sd is the level's standard deviation, and r its correlation with an input.")
    for title, table in titled_tables(result).items():
        report.table(table, title, dict.fromkeys(table.select_dtypes(float).columns, ".3f"))
    report.heading("Figures")
    for panel in paper_plots.panels(result):
        with styled_figure((FIGURE_WIDTH, panel.height)) as drawing:
            panel.draw(drawing)
            report.figure(drawing, panel.caption)
    report.write(path)


def _add_findings(report: Report, result: PaperResult) -> None:
    sigmas_mm = MILLIMETRES_PER_METRE * result.by_stage["sd"]
    summary = f"PCA replaced {counted(result.spikes, 'spike')} in {counted(len(result.levels), 'row')}."
    if result.stages:
        summary += (
            f" FastICA then took the level's standard deviation from {sigmas_mm['PCA']:.0f} mm"
            f" to {sigmas_mm.iloc[-1]:.0f} mm."
        )
    report.text(summary)
    gain = 1.0
    for stage in result.stages.values():
        gain *= stage.gain
    if abs(gain - 1) > LARGEST_HARMLESS_GAIN_ERROR:
        report.warning(
            f"The stages also scaled the sea itself, tide included, to {gain:.2f} of its size."
            " That part of the change is not the weather's."
        )
    for note in result.notes:
        report.warning(note)
    report.text("The filtered level lacks real water that the weather moved. Take no trend or flood level from it.")


def _provenance(result: PaperResult, input_files: Sequence[Path | str]) -> list[str]:
    facts = result.levels.attrs
    place = str(facts.get("station") or "not named in the input")
    if facts.get("latitude") is not None and facts.get("longitude") is not None:
        place += f", at latitude {facts['latitude']:.3f}° and longitude {facts['longitude']:.3f}°"
    times = result.levels.index
    inputs = ", ".join(INPUT_NAMES[name] for name in result.stages) or "none"
    return [
        f"Input: {', '.join(Path(file).name for file in input_files) or 'a table given in Python'}.",
        f"Place: {place}.",
        f"Period: {times[0]:%Y-%m-%d %H:%M} to {times[-1]:%Y-%m-%d %H:%M} UTC.",
        f"Levels: metres above {facts.get('datum') or 'the datum of the input'}.",
        f"Method: that of “{PAPER_TITLE}”. Spikes are found by principal component analysis (PCA) of the same month"
        " in several years. Independent component analysis (FastICA) then separates the sea from each input in turn.",
        f"Settings: the {result.contrast} contrast. Inputs used: {inputs}.",
    ]
