"""What the commands that need an evenly spaced series share."""

import click

from marigraph.cli._options import Decorator

step_option: Decorator = click.option(
    "--step", type=click.Choice(["hour", "day", "month"]), help="Take means first.  [default: the files' own step]"
)


def inputs_option(text: str) -> Decorator:
    """Return the option --inputs, with `text` as its help."""
    return click.option("--inputs", metavar="NAME,...", help=text)


def split_names(inputs: str | None) -> list[str]:
    """Return the names that --inputs gives."""
    return inputs.split(",") if inputs else []
