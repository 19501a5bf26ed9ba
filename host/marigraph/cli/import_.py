"""marigraph import"""

from pathlib import Path

import click

from marigraph.cli._options import Source, latitude_option, reads_levels
from marigraph_core.commands import config_option
from marigraph_core.errors import InputError


@click.command("import", epilog="Example: marigraph import constanta 2024.csv 2025.csv -c host.toml")
@click.argument("station")
@reads_levels(required=False)
@config_option("host")
@latitude_option
@click.option("--offset", type=float, metavar="METRES", help="Add this, to put the levels on the station's datum.")
@click.option("--remove", is_flag=True, help="Take out all that was imported for the station, and read no files.")
def command(
    station: str, source: Source, config: Path, latitude: float | None, offset: float | None, remove: bool
) -> None:
    """Load a station's earlier history into the host's store."""
    from marigraph.cli._show import progress
    from marigraph.service.settings import Settings

    if remove == bool(source):
        raise InputError("Name the station and then its files, or give --remove and no files.")
    if remove and (source.since or source.until):
        raise InputError("--remove takes out all that was imported: for a period, use marigraph correct --reject.")
    settings = Settings.load(config)

    from marigraph.store import history, stations
    from marigraph.store.database import opened

    if remove:
        with opened(settings.data_dir, "rw") as db, progress("Removing"):
            click.echo(f"Removed {history.remove(db, station):,} imported rows from {station}.")
        return
    table = source.read()
    if latitude is not None:
        table.attrs["latitude"] = latitude
    with opened(settings.data_dir, "rwc") as db, progress("Importing", len(table)) as advance:
        outcome = history.load(db, station, table, offset, advance)
        stored = stations.get_station(db, stations.find_station(db, station))
    if stored.latitude is None and settings.station(station).latitude is None:
        advice = "Forecasts need its latitude: unless its gauge will give that, import again with --latitude."
        click.echo(advice, err=True)
    held = f"; {outcome.already_held:,} were already held, and are left as they were" if outcome.already_held else ""
    click.echo(f"Imported {outcome.added:,} rows into {station}{held}.")
