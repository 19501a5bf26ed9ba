"""What the commands that train the papers' models share."""

from __future__ import annotations

import datetime
from typing import TYPE_CHECKING, Any

import click

from marigraph.cli._options import Command
from marigraph.cli._show import print_table

if TYPE_CHECKING:
    import pandas as pd

DAY = click.DateTime(["%Y-%m-%d"])
OPTIONS = (
    click.option("--train-end", type=DAY, metavar="DATE", help="The last day of training.  [default: at 60%]"),
    click.option("--validation-end", type=DAY, metavar="DATE", help="The last day before the test.  [default: at 80%]"),
    click.option("--land-rate", "land_motion", type=float, metavar="MM/YR", help="Correct levels for this uplift."),
    click.option("--set", "settings", multiple=True, metavar="KEY=VALUE", help="A recipe's setting: network.units=64."),
)


def recipe_options(command: Command) -> Command:
    """Add the options that change a recipe."""
    for option in reversed(OPTIONS):
        command = option(command)
    return command


def recipe_changes(
    settings: tuple[str, ...],
    land_motion: float | None,
    train_end: datetime.datetime | None,
    validation_end: datetime.datetime | None,
) -> dict[str, Any]:
    """Return those options as the argument of `Recipe.changed`."""
    from marigraph.study.recipe import parse_changes

    given = {
        "land_motion": land_motion,
        "split.train_end": train_end and train_end.date(),
        "split.validation_end": validation_end and validation_end.date(),
    }
    return parse_changes(settings) | {name: value for name, value in given.items() if value is not None}


def print_scores(scores: pd.DataFrame, title: str | None = None) -> None:
    """Print a table from `compare`."""
    from marigraph.study.significance import format_scores

    table, forms = format_scores(scores)
    table = table.dropna(axis=1, how="all")
    text = table.apply(lambda column: column.map(f"{{:{forms[column.name]}}}".format, na_action="ignore"))
    print_table(["Model", *table.columns], text.itertuples(), title=title)
