"""Writing a table as CSV or NetCDF, whole or not at all."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

import pandas as pd

from marigraph.formats.csv_out import write_csv
from marigraph_core.errors import InputError
from marigraph_core.files import whole_file

NETCDF_SUFFIXES = (".nc", ".nc4")
PLACE = ("station", "latitude", "longitude")
# CSV under one of these names would not open in the program that the name calls for.
OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".json", ".parquet", ".mat", ".h5", ".gz", ".zip", ".png", ".svg", ".pdf")


def write(
    table: pd.Series | pd.DataFrame | Iterable[pd.DataFrame], path: str | PathLike[str], *, facts: Iterable[str] = ()
) -> int:
    """Write CF NetCDF if `path` ends in .nc, or else CSV, and return the number of rows.

    A named index is written as the first column. Times with no zone are taken as UTC.
    Give an iterable of tables with the same columns to write more than fits in memory.
    CSV has nowhere but its columns for `.attrs`: it gets the datum, the bench mark, and any others named in `facts`.
    """
    path, facts = Path(path), ("datum", "bench_mark", *facts)
    if path.suffix.lower() in OTHER_FORMATS:
        raise InputError(f"Cannot write a table as {path.suffix}: end the name of {path} in .csv or .nc.")
    if isinstance(table, pd.Series):
        table = table.to_frame(table.name or "level")
    chunks = map(_flat, [table] if isinstance(table, pd.DataFrame) else table)
    with whole_file(path) as scratch:
        if path.suffix.lower() in NETCDF_SUFFIXES:
            from marigraph.formats.netcdf_out import write_netcdf

            return write_netcdf(chunks, scratch, path)
        with scratch.open("wb") as file:
            return write_csv((_with_facts(chunk, facts) for chunk in chunks), file)


def _flat(table: pd.DataFrame) -> pd.DataFrame:
    if isinstance(table.index, pd.DatetimeIndex) and table.index.name is None and "time" not in table:
        table = table.rename_axis("time")
    return table.reset_index(drop=not any(table.index.names))


def _with_facts(table: pd.DataFrame, facts: Iterable[str]) -> pd.DataFrame:
    for name in facts:
        if table.attrs.get(name) not in (None, "") and name not in table and "time" in table and "level" in table:
            table[name] = pd.Series(table.attrs[name], table.index, dtype="category")
    return table
