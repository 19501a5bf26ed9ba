"""`marigraph samples`: made-up files to learn with."""

from pathlib import Path

import click

from marigraph.cli._show import print_table


@click.command(epilog="Example: marigraph samples samples")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--seed", type=click.IntRange(0), default=0, help="Another seed gives other weather and noise.")
def command(folder: Path, seed: int) -> None:
    """Write made-up levels with known faults, for the tutorials."""
    from marigraph.samples import CONTENTS, write_samples

    write_samples(folder, seed)
    print_table(["File", "Holds"], [(str(folder / name), text) for name, text in CONTENTS.items()])
