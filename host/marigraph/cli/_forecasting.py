"""Options that `forecast` and `backtest` share."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from marigraph.cli._options import Decorator, Source
from marigraph_core.commands import INPUT_FILE, INPUT_FILE_OR_FOLDER
from marigraph_core.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

model_option: Decorator = click.option(
    "--model",
    "name",
    type=str.lower,
    metavar="NAME",
    default="default",
    help="default, or a paper's: svmd-cnn-bilstm, svmd-boruta-bilstm, mvmd-cnn-bilstm.",
)
constants_option: Decorator = click.option(
    "--constants", type=INPUT_FILE, help="Published tidal constants, or a saved fit: a head start for a short record."
)
neighbour_option: Decorator = click.option(
    "--neighbour",
    "neighbour_files",
    type=INPUT_FILE_OR_FOLDER,
    multiple=True,
    help="Another gauge's file, or its folder of files. It is used if it helps. May be repeated.",
)


def read_neighbours(source: Source, files: tuple[Path, ...]) -> dict[str, pd.DataFrame]:
    """Return each neighbour's hourly history, under the station name that its files state, or else its file's name.

    Files that state the same station are joined.
    """
    import pandas as pd

    from marigraph.forecast import hourly_history

    tables: dict[str, list[pd.DataFrame]] = {}
    for path in dict.fromkeys(files):
        table = source.read_other(path)
        name = table.attrs.get("station") or path.stem
        if name in tables and not table.attrs.get("station"):
            name = str(path)
        tables.setdefault(str(name), []).append(table)

    histories = {}
    for name, parts in tables.items():
        levels = pd.concat(parts).sort_index(kind="stable")
        try:
            histories[name] = hourly_history(levels[~levels.index.duplicated()])
        except InputError as error:
            raise InputError(f"The neighbour {name} cannot be used. {error}") from None
    return histories
