"""Writing a table as CSV or NetCDF, whole or not at all."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

import pandas as pd

from marigraph.formats.csv_out import write_csv
from marigraph_core.files import whole_file

NETCDF_SUFFIXES = (".nc", ".nc4")


def write(table: pd.DataFrame | Iterable[pd.DataFrame], path: str | PathLike[str]) -> int:
    """Write CF NetCDF if `path` ends in .nc, or else CSV, and return the number of rows.

    A named index is written as the first column. Times with no zone are taken as UTC.
    Give an iterable of tables with the same columns to write more than fits in memory.
    """
    path = Path(path)
    chunks = map(_flat, [table] if isinstance(table, pd.DataFrame) else table)
    with whole_file(path) as scratch:
        if path.suffix.lower() in NETCDF_SUFFIXES:
            from marigraph.formats.netcdf_out import write_netcdf

            return write_netcdf(chunks, scratch, path)
        with scratch.open("wb") as file:
            return write_csv(map(_with_datum, chunks), file)


def _flat(table: pd.DataFrame) -> pd.DataFrame:
    if isinstance(table.index, pd.DatetimeIndex) and table.index.name is None and "time" not in table:
        table = table.rename_axis("time")
    return table.reset_index(drop=not any(table.index.names))


def _with_datum(table: pd.DataFrame) -> pd.DataFrame:
    """A CSV file has nowhere but its columns to say what the levels are measured from."""
    for name in ("datum", "bench_mark"):
        if table.attrs.get(name) and name not in table and "time" in table and "level" in table:
            table[name] = pd.Series(table.attrs[name], table.index, dtype="category")
    return table
