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
    click.option("--land-motion", type=float, metavar="MM/YR", help="Correct levels for this; uplift is positive."),
    click.option("--set", "settings", multiple=True, metavar="KEY=VALUE", help="A recipe's setting: network.units=64."),
)
# Each measure's heading, factor and form.
SHOWN = {
    "rmse": ("RMSE mm", 1000, ".1f"),
    "mae": ("MAE mm", 1000, ".1f"),
    "r": ("r", 1, ".4f"),
    "willmott": ("d", 1, ".4f"),
    "nash_sutcliffe": ("NS", 1, ".4f"),
    "legates_mccabe": ("LM", 1, ".4f"),
    "rrmse": ("RRMSE %", 1, ".2f"),
    "mape": ("MAPE %", 1, ".2f"),
    "dm": ("DM", 1, ".2f"),
    "p_value": ("p", 1, ".3f"),
}


def recipe_options(command: Command) -> Command:
    for option in reversed(OPTIONS):
        command = option(command)
    return command


def recipe_changes(
    settings: tuple[str, ...],
    land_motion: float | None,
    train_end: datetime.datetime | None,
    validation_end: datetime.datetime | None,
) -> dict[str, Any]:
    from marigraph.study.recipe import parse_changes

    given = {
        "land_motion": land_motion,
        "split.train_end": train_end and train_end.date(),
        "split.validation_end": validation_end and validation_end.date(),
    }
    return parse_changes(settings) | {name: value for name, value in given.items() if value is not None}


def print_scores(scores: pd.DataFrame, title: str | None = None) -> None:
    shown = {name: how for name, how in SHOWN.items() if scores[name].notna().any()}
    rows = [
        [
            model,
            *(format(row[name] * by, form) if row[name] == row[name] else "" for name, (_, by, form) in shown.items()),
        ]
        for model, row in scores.iterrows()
    ]
    print_table(["Model", *(heading for heading, _, _ in shown.values())], rows, title=title)
