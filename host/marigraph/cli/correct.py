"""marigraph correct"""

from __future__ import annotations

from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from marigraph.cli._options import json_option
from marigraph.cli._period import period_options
from marigraph_core.commands import INPUT_FILE, config_option
from marigraph_core.errors import InputError

if TYPE_CHECKING:
    from marigraph.store.correcting import CorrectionRequest, ListOutcome
    from marigraph.store.corrections import StoredCorrection

EXAMPLES = """\b
Examples:
  marigraph correct constanta --reject --since 2026-03-01T09:00 --until 2026-03-01T11:00 --note "A boat"
  marigraph correct constanta --shift -0.012 --since 2026-01-10 --until 2026-02-01
  marigraph correct constanta --corrections corrections.csv
  marigraph correct constanta --undo 2
"""
ONE_CHANGE = "Make one change at a time: give only one option that corrects or undoes."


@click.command(epilog=EXAMPLES)
@click.argument("station")
@config_option("host")
@click.option("--reject", is_flag=True, help="Reject the period's levels.")
@click.option("--restore", is_flag=True, help="Bring back the period's rejected levels.")
@click.option("--shift", type=click.FloatRange(-1e4, 1e4), metavar="METRES", help="Add this to the period's levels.")
@click.option("--datum", metavar="NAME", help="With --shift and no period: the name of the new datum.")
@click.option("--drift", type=float, metavar="METRES", help="Add an amount that grows from 0 to this over the period.")
@click.option("--time-shift", type=float, metavar="SECONDS", help="Add this to the period's times.")
@click.option(
    "--compensation", type=click.Choice(["stock", "housing", "fixed"]), help="How the sonar was really wired."
)
@click.option("--assumed-temperature", type=click.FloatRange(-40, 65), metavar="°C", help="With --compensation fixed.")
@period_options
@click.option("--note", metavar="TEXT", help="Why.")
@click.option("--corrections", "list_file", type=INPUT_FILE, help="Apply a list, as marigraph review writes.")
@click.option("--undo", type=click.IntRange(1, 10**9), metavar="NUMBER", help="Withdraw a correction.")
@json_option
def command(
    station: str, config: Path, as_json: bool, undo: int | None, list_file: Path | None, **options: Any
) -> None:
    """List a station's corrections, make some, or undo one. The stored records are never changed."""
    from marigraph.cli._show import print_json, print_table, progress
    from marigraph.corrections import read_corrections
    from marigraph.service.settings import Settings
    from marigraph.store import correcting, corrections
    from marigraph.store.database import opened
    from marigraph.store.stations import find_station

    request = _request(options)
    changes = [change for change in (request, undo, list_file) if change]
    if len(changes) > 1:
        raise InputError(ONE_CHANGE)
    with opened(Settings.load(config).data_dir, "rw" if changes else "ro") as db:
        station_id = find_station(db, station)
        with progress("Working out the means again"):
            if request:
                correcting.make(db, station_id, request)
            elif undo:
                correcting.withdraw(db, station_id, undo)
            elif list_file:
                _report(correcting.apply_list(db, station_id, read_corrections(list_file)))
        rows = [_as_row(correction) for correction in corrections.list_corrections(db, station_id)]
    if as_json:
        print_json(rows)
    elif rows:
        print_table(list(rows[0]), [list(row.values()) for row in rows])
    else:
        click.echo(f"{station} has no corrections.")


def _request(options: dict[str, Any]) -> CorrectionRequest | None:
    """Return the one correction that the options describe, or None if they describe none."""
    from marigraph.store.correcting import CorrectionRequest

    values: dict[Any, float | None] = {kind: None for kind in ("reject", "restore") if options[kind]}
    for kind, option in (("shift", "shift"), ("drift", "drift"), ("time", "time_shift")):
        if options[option] is not None:
            values[kind] = options[option]
    if options["compensation"]:
        values[options["compensation"]] = options["assumed_temperature"]
    elif options["assumed_temperature"] is not None:
        raise InputError("--compensation fixed and --assumed-temperature go together.")
    details = {name: options[name] for name in ("since", "until", "datum", "note")}
    if len(values) > 1:
        raise InputError(ONE_CHANGE)
    if values:
        kind, value = values.popitem()
        return CorrectionRequest(kind, value=value, **details)
    if any(detail is not None for detail in details.values()):
        raise InputError("Say what to do: --reject, --restore, --shift, --drift, --time-shift or --compensation.")
    return None


def _report(outcome: ListOutcome) -> None:
    from marigraph.store.station_history import format_time
    from marigraph.text import counted

    click.echo(f"Added {counted(outcome.added, 'correction')}; {outcome.already_in_force} stood already.", err=True)
    if outcome.closed_at is not None:
        click.echo(
            f"Lines with no end stop at {format_time(outcome.closed_at)}, after the newest record. "
            "If the gauge is still wrong, calibrate it and then apply the list again.",
            err=True,
        )


def _as_row(correction: StoredCorrection) -> dict[str, Any]:
    from marigraph.store.database import FOREVER

    row = correction._asdict()
    for name in ("since", "until", "made", "undone"):
        is_open = row[name] is None or abs(row[name]) >= FOREVER
        row[name] = None if is_open else datetime.fromtimestamp(int(row[name]), UTC)
    return row
