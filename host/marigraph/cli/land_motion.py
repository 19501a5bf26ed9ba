from pathlib import Path

import click

from marigraph.cli._options import json_option, output_option, plot_option
from marigraph.cli._show import print_json, print_table
from marigraph_core.commands import INPUT_FILE
from marigraph_core.errors import InputError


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
        if land.positions is None:
            raise InputError(f"{file} is a table of rates, with no series to draw: leave out --plot.")
        from marigraph.trends.plots import plot_land_motion

        plot_land_motion(plot, land)
    rates = {name: velocity for name in ("up", "east", "north") if (velocity := getattr(land, name))}
    if output:
        import pandas as pd

        from marigraph.formats import write

        write(pd.DataFrame(list(rates.values()), pd.Index(rates, name="direction")).round(4), output)
    about: dict[str, object] = {"site": land.site, "method": "published"}
    title = f"{land.site}, as published"
    if land.positions is not None:
        first, last = land.positions.index[[0, -1]]
        about |= {"method": "MIDAS", "first": first, "last": last, "days": len(land.positions), "steps": land.steps}
        title = f"{land.site} by MIDAS, {first:.1f} to {last:.1f}, with {len(land.steps)} known steps"
    if as_json:
        print_json({name: {"rate": round(v.rate, 4), "sigma": round(v.sigma, 4)} for name, v in rates.items()} | about)
    else:
        print_table(["", "mm/yr", "sigma"], [(name, *velocity) for name, velocity in rates.items()], title=title)
