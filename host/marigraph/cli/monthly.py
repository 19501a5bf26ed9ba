"""marigraph monthly"""

from pathlib import Path

import click

from marigraph_core.commands import config_option


@click.command(epilog="Example: marigraph monthly -c host.toml --month 2026-03 -o march")
@click.argument("stations", metavar="[STATION]...", nargs=-1)
@config_option("host")
@click.option("--month", metavar="YYYY-MM", help="In UTC. By default, the last month that has ended.")
@click.option(
    "-o", "--output", type=click.Path(file_okay=False, path_type=Path), required=True, help="The folder to write in."
)
def command(stations: tuple[str, ...], config: Path, month: str | None, output: Path) -> None:
    """Write a month's report on all stations, and their files for the PSMSL, the UHSLC and Copernicus."""
    from marigraph.cli._show import print_notes, print_table, progress
    from marigraph.service.settings import Settings

    settings = Settings.load(config)

    from marigraph.delivery.monthly.month import Month
    from marigraph.delivery.monthly.run import REPORT_NAME, deliver_month, stations_to_report

    chosen = Month.parse(month)
    names = stations or stations_to_report(settings.data_dir, chosen, lambda name: settings.station(name).retired)
    details = {name: settings.delivery_details(name) for name in names}
    with progress("Reviewing and writing", len(details)) as advance:
        outcome = deliver_month(settings.data_dir, chosen, details, output, advance)
    print_table(list(outcome.summary.columns), outcome.summary.itertuples(index=False), title=str(chosen))
    print_notes([*outcome.warnings, f"Wrote {output / REPORT_NAME}. Nothing has been sent to any centre."])
