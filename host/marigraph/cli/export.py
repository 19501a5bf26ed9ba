"""marigraph export"""

from pathlib import Path
from typing import Literal

import click

from marigraph.cli._options import output_option
from marigraph.cli._period import period_options
from marigraph_core.commands import config_option


@click.command(epilog="Example: marigraph export constanta -c host.toml --since 2026-03-01 -o march.nc")
@click.argument("station")
@config_option("host")
@output_option("The file to write: .csv, .nc, .mseed (miniSEED), .xml (StationXML) or .bufr.", required=True)
@period_options
@click.option(
    "--every",
    type=click.Choice(["record", "minute", "hour"]),
    default="record",
    show_default=True,
    help="Records, or means with their lowest and highest levels.",
)
@click.option("--undated", is_flag=True, help="Add, at the end of a CSV, the records that no clock has dated.")
@click.option("--history", is_flag=True, help="Write the visits, levellings, moves and corrections instead, as CSV.")
@click.option("--simulated", is_flag=True, help="Put a simulator's levels in miniSEED or BUFR too, for a trial.")
def command(
    station: str,
    config: Path,
    output: Path,
    since: float | None,
    until: float | None,
    every: Literal["record", "minute", "hour"],
    undated: bool,
    history: bool,
    simulated: bool,
) -> None:
    """Write a station's stored levels, corrected and in time order."""
    from marigraph.cli._show import print_notes, progress
    from marigraph.service.settings import Settings

    settings = Settings.load(config)

    from marigraph.delivery.export import export

    with progress("Exporting"):
        outcome = export(
            settings.data_dir,
            station,
            output,
            since=since,
            until=until,
            every=every,
            undated=undated,
            history=history,
            simulated=simulated,
            details=settings.delivery_details(station),
        )
    print_notes([f"Wrote {outcome.summary} to {output}.", *outcome.notes])
