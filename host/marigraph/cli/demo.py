"""marigraph demo"""

import sys

import click


@click.command(epilog="Example: marigraph demo")
def command() -> None:
    """Run three simulated gauges, a broker and a host, and show a tsunami that reaches them all.

    On a terminal it runs until Ctrl-C; otherwise it ends by itself with a summary.
    """
    from marigraph.terminal.demo import run_demo

    run_demo(stay=sys.stdout.isatty())
