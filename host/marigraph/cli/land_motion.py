from pathlib import Path

import click

from marigraph.cli._options import json_option, output_option, plot_option
from marigraph.cli._show import print_json, print_table
from marigraph_core.commands import INPUT_FILE


@click.command(epilog="Example: marigraph land-motion TPW2.tenv3 --steps steps.txt")
@click.argument("file", type=INPUT_FILE)
@click.option("--site", help="Which row of a table: a GNSS code, or a tide gauge's name or PSMSL number.")
@click.option("--steps", type=INPUT_FILE, help="The laboratory's list of equipment changes and earthquakes.")
@output_option("Write the rates to a .csv file: direction, rate, sigma.")
@json_option
@plot_option
def command(
    file: Path, site: str | None, steps: Path | None, output: Path | None, as_json: bool, plot: Path | None
) -> None:
    """Find how fast the land rises, from GNSS.

    FILE is the Nevada Geodetic Laboratory's tenv or tenv3 series, its MIDAS table, or Hammond's table of tide gauges.
    """
    from marigraph.trends import land_motion

    land = land_motion(file, site=site, steps=steps)
    if plot:
        from marigraph.trends.plots import plot_land_motion

        plot_land_motion(plot, land)
    if output:
        from marigraph.formats import write

        write(land.table(), output)
    if as_json:
        print_json(land.as_dict())
        return
    title = f"{land.site}, as published"
    if land.positions is not None:
        years = land.positions.index
        title = f"{land.site} by MIDAS, {years[0]:.1f} to {years[-1]:.1f}, with {len(land.steps)} known steps"
    rows = [(direction, *velocity) for direction, velocity in land.velocities.items()]
    print_table(["", "mm/yr", "sigma"], rows, title=title)
