"""`marigraph clean --method paper`."""

from pathlib import Path

import click

from marigraph.cleaning.paper import STAGES, clean_as_published
from marigraph.cli._options import Source
from marigraph.cli._show import print_json, print_notes, print_table, progress
from marigraph.formats import write
from marigraph.text import counted
from marigraph_core.cleaning.fastica import Contrast
from marigraph_core.errors import InputError

LEVEL_DECIMALS = 4


def run_paper(
    source: Source, contrast: Contrast, *, output: Path | None, plot: Path | None, report: Path | None, as_json: bool
) -> None:
    """Clean by the Black Sea paper's method, write the files that were asked for, and print its tables."""
    from marigraph.cleaning.paper_plots import plot_paper
    from marigraph.cleaning.paper_report import titled_tables, write_report

    if report and report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report is a web page: end the name {report} in .html.")
    table = source.read()
    with progress("Cleaning"):
        result = clean_as_published(table, contrast)
        if output:
            write(result.levels.round(dict.fromkeys(["after_pca", *STAGES.values()], LEVEL_DECIMALS)), output)
    if plot:
        plot_paper(result, plot)
    if report:
        weather_files = source.options.get("weather") or ()
        write_report(result, report, [*source.files, *weather_files])
    if as_json:
        print_json(
            {
                "rows": len(result.levels),
                "spikes": result.spikes,
                "contrast": contrast,
                "fastica": {name: stage._asdict() for name, stage in result.stages.items()},
                "by_stage": result.by_stage.reset_index().to_dict("records"),
                "by_season": result.by_season.reset_index().to_dict("records"),
            }
        )
    else:
        click.echo(f"PCA replaced {counted(result.spikes, 'spike')} in {counted(len(result.levels), 'row')}.")
        for title, shown in titled_tables(result).items():
            print_table(list(shown.columns), shown.itertuples(index=False, name=None), title=f"\n{title}")
    print_notes(result.notes)
