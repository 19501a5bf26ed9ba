"""The option and the table of datums, which `tides` and `predict` share."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from marigraph.cli._options import Decorator
from marigraph.cli._show import print_notes, print_table

if TYPE_CHECKING:
    from marigraph.tides import ObservedDatums, Tide

epoch_option: Decorator = click.option("--epoch", metavar="YEARS", help="Take datums over these years: 2002-2020.")


def print_datums(
    tide: Tide, datums: dict[str, float], epoch: str | None, observed: ObservedDatums | None = None
) -> None:
    """Print the predicted datums, beside any observed ones."""
    remarks = dict.fromkeys(tide.modelled(datums), "modelled: the harbour dries")
    if epoch is None:
        remarks |= dict.fromkeys(tide.published_datums, "published")
    title = f"Datums above {tide.zero}" + (f", for {epoch}" if epoch else "")
    if observed:
        rows = [(name, level, observed.datums.get(name), remarks.get(name, "")) for name, level in datums.items()]
        print_table(("Datum", "Predicted (m)", "Observed (m)", ""), rows, title=title)
        click.echo(
            f"Observed: {observed.high_waters:,} high and {observed.low_waters:,} low waters from "
            f"{observed.start:%Y-%m-%d} to {observed.end:%Y-%m-%d}, which is {observed.coverage:.0%} of those in "
            f"the {'epoch' if epoch else 'record'}."
        )
    else:
        levels = [(name, level, remarks.get(name, "")) for name, level in datums.items()]
        print_table(("Datum", "Level (m)", ""), levels, title=title)
    print_notes(tide.datum_notes)
