"""marigraph export"""

import os
from itertools import chain
from pathlib import Path
from typing import Literal

import click

from marigraph.cli._options import output_option
from marigraph.cli._period import bounds, period_options
from marigraph_core.commands import config_option
from marigraph_core.errors import InputError


@click.command(epilog="Example: marigraph export constanta -c host.toml --since 2026-03-01 -o march.nc")
@click.argument("station")
@config_option("host")
@output_option(required=True)
@period_options
@click.option(
    "--every",
    type=click.Choice(["record", "minute", "hour"]),
    default="record",
    show_default=True,
    help="Records, or means with their lowest and highest levels.",
)
@click.option("--undated", is_flag=True, help="Add, at the end of a CSV, the records that no clock has dated.")
def command(
    station: str,
    config: Path,
    output: Path,
    since: float | None,
    until: float | None,
    every: Literal["record", "minute", "hour"],
    undated: bool,
) -> None:
    """Write a station's stored levels, corrected and in time order."""
    from marigraph.service.settings import Settings
    from marigraph.store.database import FILE_NAME, find_station, opened

    if undated and (every != "record" or output.suffix.lower() in (".nc", ".nc4")):
        raise InputError("Undated records fit only a CSV of records: leave out --undated.")
    period = bounds(since, until)
    folder = Settings.load(config).data_dir
    # A host that was stopped, or a correction that was interrupted, may have left means to work out.
    catching_up = every != "record" and all(os.access(path, os.W_OK) for path in (folder, folder / FILE_NAME))
    with opened(folder, "rw" if catching_up else "ro") as db:
        number = find_station(db, station)
        from marigraph.cli._show import progress
        from marigraph.formats import write
        from marigraph.store import exports, means

        with progress("Exporting"):
            if catching_up:
                means.catch_up(db, number)
            elif every != "record":
                means.check_settled(db, number, *period)
            tables = exports.tables(db, number, *period, every)
            rows = write(chain(tables, exports.undated(db, number) if undated else ()), output)
        click.echo(f"Wrote {rows:,} rows to {output}.", err=True)
        if "datum" not in exports.attributes(db, number):
            click.echo("Its datum is not known: calibrate the gauge, or use correct --shift 0 --datum NAME.", err=True)
        if not undated and (left_out := exports.count_undated(db, number)):
            click.echo(f"Records with no date yet are left out ({left_out:,}): --undated adds them.", err=True)
