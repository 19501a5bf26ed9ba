"""`marigraph clean --method paper`: the result file, the paper's tables, and its plots."""

from pathlib import Path

import click
import pandas as pd

from marigraph.cleaning.paper import STAGES, PaperResult, clean_as_published
from marigraph.cli._show import print_json, print_table, progress
from marigraph.formats import write
from marigraph_core.cleaning.fastica import Contrast
from marigraph_core.quality import Flag

UNITS = {"pressure": "mm/hPa", "wind_speed": "mm per m/s", "air_temperature": "mm/°C"}


def run_paper(table: pd.DataFrame, output: Path | None, plot: Path | None, as_json: bool, contrast: Contrast) -> None:
    with progress("Cleaning"):
        result = clean_as_published(table, contrast)
        if output:
            write(result.levels.round(dict.fromkeys(["after_pca", *STAGES.values()], 4)), output)
    if plot:
        from marigraph.cleaning.plots import plot_paper

        plot_paper(result, plot)
    spikes = int((result.levels["flag"] == Flag.REJECTED).sum())
    if as_json:
        print_json(
            {
                "rows": len(result.levels),
                "spikes": spikes,
                "contrast": contrast,
                "fastica": {name: stage._asdict() for name, stage in result.stages.items()},
                "by_stage": result.by_stage.reset_index().to_dict("records"),
                "by_season": result.by_season.reset_index().to_dict("records"),
            }
        )
    else:
        click.echo(f"PCA replaced {spikes:,} spikes in {len(result.levels):,} rows.\n")
        _print_tables(result)
    for note in result.notes:
        click.echo(note, err=True)


def _print_tables(result: PaperResult) -> None:
    by_stage, by_season = result.by_stage, result.by_season
    print_table(
        ["after", "sd (m)", *(f"r with {name}" for name in result.stages)],
        by_stage.itertuples(name=None),
        title="By stage",
    )
    for when in ("before", "after"):
        part = by_season.filter(like=f"_{when}")
        header = ["season", "mean (m)", "deviation (m)", "sd (m)", "r with air_temperature"]
        print_table(header[: 1 + part.shape[1]], part.itertuples(name=None), title=f"\nBy season, {when} FastICA")
    if result.stages:
        print_table(
            ["stage", "gain on the level", "effect removed", "", "steps", "resets"],
            [
                [name, stage.gain, f"{1000 * stage.coefficient:.1f}", UNITS[name], stage.steps, stage.resets]
                for name, stage in result.stages.items()
            ],
            title="\nFastICA",
        )
