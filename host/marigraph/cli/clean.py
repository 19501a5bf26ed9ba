"""marigraph clean"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from marigraph.cli._options import Source, json_option, output_option, plot_option, reads_levels
from marigraph.cli._show import print_json, print_table, progress
from marigraph_core.commands import OUTPUT_FILE
from marigraph_core.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

SHOWN = 10  # alerts in the table; --json has them all


@click.command(epilog="Example: marigraph clean levels.csv -o cleaned.csv --plot cleaned.png")
@output_option()
@click.option(
    "--method",
    type=click.Choice(["live", "paper"]),
    default="live",
    help="live, the default, is the gauge's own cleaner. paper is the Black Sea paper's batch method.",
)
@click.option("--bed-level", type=float, metavar="METRES", help="Where the harbour dries.")
@click.option("--lowest", type=float, metavar="METRES", help="The bottom of the sensor's scale.")
@click.option("--highest", type=float, metavar="METRES", help="The top of the sensor's scale.")
@click.option(
    "--contrast", type=click.Choice(["tanh", "gauss"]), help="FastICA's, for --method paper. The default is tanh."
)
@click.option(
    "--report", type=OUTPUT_FILE, help="With --method paper, write its tables and figures to this .html file."
)
@json_option
@plot_option
@reads_levels
def command(
    source: Source,
    output: Path | None,
    method: str,
    contrast: Any,
    report: Path | None,
    as_json: bool,
    plot: Path | None,
    **site: float | None,
) -> None:
    """Flag faults, find tsunamis, and filter out the weather."""
    if method == "paper":
        if any(value is not None for value in site.values()):
            raise InputError("--bed-level, --lowest and --highest belong to the live method: leave out --method paper.")
        from marigraph.cli._paper import run_paper

        run_paper(source, contrast or "tanh", output=output, plot=plot, report=report, as_json=as_json)
        return
    if contrast or report:
        raise InputError("--contrast and --report belong to the paper's method: add --method paper.")

    import pyarrow

    from marigraph.cleaning.live import clean
    from marigraph.formats import PLACE, write

    table = source.read(as_given=True)
    pyarrow.default_memory_pool().release_unused()
    with progress("Cleaning"):
        result = clean(table, **site)
        if output:
            write(result, output, facts=PLACE)
    if plot:
        from marigraph.cleaning.plots import plot_live

        plot_live(result, plot)
    _summarise(result, as_json)
    if not output and not as_json:
        click.echo("To keep the cleaned levels, add -o FILE.", err=True)


def _summarise(result: pd.DataFrame, as_json: bool) -> None:
    from marigraph.cleaning.summary import alerts, counts

    found, raised = counts(result), alerts(result)
    if as_json:
        print_json({"rows": len(result), "flags": found.to_dict("records"), "alerts": raised.to_dict("records")})
        return
    print_table(["flag", "meaning", "reason", "rows"], found.to_numpy().tolist())
    if len(raised):
        largest = raised.loc[raised["peak"].abs().nlargest(SHOWN).index].sort_index()
        title = "\nAlerts" if len(raised) <= SHOWN else f"\nThe {SHOWN} largest of {len(raised)} alerts"
        headings = ["onset", "end", "alert", "peak (m)", "trigger", "threshold (m)", "set by"]
        print_table(headings, largest.to_numpy().tolist(), title=title)
