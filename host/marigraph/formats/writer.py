"""Writing a table as CSV or NetCDF, whole or not at all."""

import gzip
from collections.abc import Iterable
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from marigraph.formats.csv_out import write_csv
from marigraph_core.errors import InputError
from marigraph_core.files import whole_file

NETCDF_SUFFIXES = (".nc", ".nc4")
# These promise no other format. A file with any other suffix would not open in the program that its name calls for.
CSV_SUFFIXES = (".csv", ".txt", ".dat", ".out", ".tmp", "")
GZIP_LEVEL = 3  # several times as fast as the default, and nearly as small
PLACE = ("station", "latitude", "longitude")


def check_table_suffix(path: Path) -> None:
    """Raise InputError unless `write` can make the format that this name calls for. Call it before long work."""
    suffix = path.suffix.lower()
    is_number = suffix[1:].isdigit()  # as in levels.2024
    if not (suffix in (*CSV_SUFFIXES, *NETCDF_SUFFIXES) or is_number or path.name.lower().endswith(".csv.gz")):
        raise InputError(f"Cannot write a table as {path.suffix}: end the name of {path} in .csv or .nc.")


def write(
    table: pd.Series | pd.DataFrame | Iterable[pd.DataFrame], path: str | PathLike[str], *, facts: Iterable[str] = ()
) -> int:
    """Write CSV, or CF NetCDF if `path` ends in .nc, and return the number of rows.

    Args:
        table: A named index is written as the first column, and times with no zone are taken as UTC. To write more
            than fits in memory, give an iterable of tables with the same columns.
        path: The file, which appears whole or not at all. A name that ends in .csv.gz is compressed.
        facts: Names in `.attrs` that CSV should carry as columns, besides the datum and the bench mark.

    Raises:
        InputError: If the name calls for another format.
        MarigraphError: If the file cannot be written.
    """
    path = Path(path)
    check_table_suffix(path)
    if isinstance(table, pd.Series):
        table = table.to_frame(table.name or "level")
    chunks = map(_with_index_as_column, [table] if isinstance(table, pd.DataFrame) else table)
    with whole_file(path) as scratch:
        if path.suffix.lower() in NETCDF_SUFFIXES:
            from marigraph.formats.netcdf_out import write_netcdf

            return write_netcdf(chunks, scratch, path)
        names = ("datum", "bench_mark", *facts)
        chunks_with_metadata = (_with_metadata_columns(chunk, names) for chunk in chunks)
        with scratch.open("wb") as file:
            if path.suffix.lower() != ".gz":
                return write_csv(chunks_with_metadata, file)
            with gzip.GzipFile(path.stem, "wb", GZIP_LEVEL, file) as packed:
                return write_csv(chunks_with_metadata, packed)  # type: ignore[arg-type]


def _with_index_as_column(table: pd.DataFrame) -> pd.DataFrame:
    if isinstance(table.index, pd.DatetimeIndex) and table.index.name is None and "time" not in table:
        table = table.rename_axis("time")
    return table.reset_index(drop=not any(table.index.names))


def _with_metadata_columns(table: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    if "time" in table and "level" in table:
        for name in names:
            if table.attrs.get(name) not in (None, "") and name not in table:
                table[name] = pd.Categorical.from_codes(np.zeros(len(table), np.int8), pd.Index([table.attrs[name]]))
    return table
