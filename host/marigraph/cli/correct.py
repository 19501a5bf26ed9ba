"""marigraph correct"""

from __future__ import annotations

from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from marigraph.cli._options import json_option
from marigraph.cli._period import bounds, period_options
from marigraph_core.commands import config_option
from marigraph_core.errors import InputError

if TYPE_CHECKING:
    from marigraph.store.corrections import Correction

EXAMPLES = """\b
Examples:
  marigraph correct constanta --reject --since 2026-03-01T09:00 --until 2026-03-01T11:00 --note "A boat"
  marigraph correct constanta --shift -0.012 --since 2026-01-10 --until 2026-02-01
  marigraph correct constanta --undo 2
"""


@click.command(epilog=EXAMPLES)
@click.argument("station")
@config_option("host")
@click.option("--reject", is_flag=True, help="Reject the period's levels.")
@click.option("--restore", is_flag=True, help="Bring back the period's rejected levels.")
@click.option("--shift", type=click.FloatRange(-1e4, 1e4), metavar="METRES", help="Add this to the period's levels.")
@click.option("--datum", metavar="NAME", help="With --shift and no period: the name of the new datum.")
@click.option(
    "--compensation", type=click.Choice(["stock", "housing", "fixed"]), help="How the sonar was really wired."
)
@click.option("--assumed-temperature", type=click.FloatRange(-40, 65), metavar="°C", help="With --compensation fixed.")
@period_options
@click.option("--note", metavar="TEXT", help="Why.")
@click.option("--undo", type=click.IntRange(1, 10**9), metavar="NUMBER", help="Withdraw a correction.")
@json_option
def command(station: str, config: Path, as_json: bool, undo: int | None, **asked: Any) -> None:
    """List a station's corrections, make one, or undo one. The stored records are never changed."""
    from marigraph.cli._show import print_json, print_table, progress
    from marigraph.service.settings import Settings
    from marigraph.store import corrections
    from marigraph.store.database import find_station, lasting_transaction, opened

    new = _correction(undo, **asked)
    with opened(Settings.load(config).data_dir, "rw" if new or undo else "ro") as db:
        number = find_station(db, station)
        if new or undo:
            from marigraph.store.means import settle

            with lasting_transaction(db):
                corrections.add(db, number, *new) if new else corrections.undo(db, number, undo or 0)
            with progress("Working out the means again"):
                settle(db, number)
        rows = [_shown(correction) for correction in corrections.listed(db, number)]
    if as_json:
        print_json(rows)
    elif rows:
        print_table(list(rows[0]), [list(row.values()) for row in rows])
    else:
        click.echo(f"{station} has no corrections.")


def _correction(
    undo: int | None,
    reject: bool,
    restore: bool,
    shift: float | None,
    datum: str | None,
    compensation: str | None,
    assumed_temperature: float | None,
    since: float | None,
    until: float | None,
    note: str | None,
) -> tuple[Any, ...] | None:
    kinds = [
        kind
        for kind in (reject and "reject", restore and "restore", shift is not None and "shift", compensation)
        if kind
    ]
    amount = assumed_temperature if shift is None else shift
    if len(kinds) + bool(undo) > 1:
        raise InputError("Make one change at a time: --reject, --restore, --shift, --compensation or --undo.")
    if (compensation == "fixed") != (assumed_temperature is not None):
        raise InputError("--compensation fixed and --assumed-temperature go together.")
    if datum is not None and (shift is None or since is not None or until is not None):
        raise InputError("--datum renames the datum of every level, so give it with --shift and no period.")
    if not kinds:
        if since is not None or until is not None or note:
            raise InputError("Say what to do with the period: --reject, --restore, --shift or --compensation.")
        return None
    # With no end it would go on changing new records, and an open rejection would hide a flood.
    if until is None and datum is None:
        raise InputError("Give --until, the end of the period; or for a lasting change of datum, --shift and --datum.")
    if since is None and shift is None and not compensation:
        raise InputError("Give --since, the start of the period.")
    return (kinds[0], *bounds(since, until), amount, datum, note)


def _shown(correction: Correction) -> dict[str, Any]:
    row = correction._asdict()
    for name in ("since", "until", "made", "undone"):
        row[name] = (
            None if row[name] is None or abs(row[name]) > 2.5e11 else datetime.fromtimestamp(int(row[name]), UTC)
        )
    return row
