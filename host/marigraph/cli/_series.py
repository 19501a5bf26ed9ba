"""What the commands that need an evenly spaced series share."""

from __future__ import annotations

from typing import TYPE_CHECKING, get_args

import click

from marigraph.cli._options import Decorator
from marigraph_core.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

step_option: Decorator = click.option(
    "--step", type=click.Choice(["hour", "day", "month"]), help="Take means first.  [default: the files' own step]"
)


def inputs_option(text: str) -> Decorator:
    return click.option("--inputs", metavar="NAME,...", help=text)


def evenly(table: pd.DataFrame, step: str | None, inputs: str | None) -> pd.DataFrame:
    """The columns named in `inputs`, or else level and weather, with a row for every step."""
    from marigraph.study.steps import Weather, stepped

    table = stepped(table, step).dropna(axis=1, how="all")
    usable = [name for name in ("level", *get_args(Weather)) if name in table]
    names = list(dict.fromkeys(name.strip().lower() for name in inputs.split(","))) if inputs else usable or ["level"]
    numeric = table.select_dtypes("number").columns
    if absent := [name for name in names if name not in numeric]:
        others = f"choose from {', '.join(usable)}" if usable else "give a longer record"
        raise InputError(f"The files have no values of {absent[0]} at this step: {others}.")
    return table[names]
