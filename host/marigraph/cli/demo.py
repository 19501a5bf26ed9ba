"""marigraph demo"""

import sys

import click


@click.command(epilog="Example: marigraph demo")
@click.option(
    "--tsunami-after",
    type=click.IntRange(-120, 300),
    default=60,
    show_default=True,
    metavar="SECONDS",
    help="When the wave reaches the first gauge. Under 0, it is already rising at the start.",
)
def command(tsunami_after: int) -> None:
    """Run three simulated gauges, a broker and a host, and show a tsunami that reaches them all.

    On a terminal it runs until Ctrl-C; otherwise it ends by itself with a summary.
    """
    from marigraph.terminal.demo import run_demo

    run_demo(stay=sys.stdout.isatty(), tsunami_after_s=tsunami_after)
