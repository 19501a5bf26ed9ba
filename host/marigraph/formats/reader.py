"""Files in, one series out."""

from collections.abc import Iterable
from os import PathLike
from typing import Any

import pandas as pd

Paths = str | PathLike[str] | Iterable[str | PathLike[str]]
BUREAU = "time level water_temperature air_temperature pressure _a _b wind_direction wind_gust wind_speed _c".split()


def read(paths: Paths, *, as_given: bool = False, **options: Any) -> pd.DataFrame:
    """Read level files as one table, indexed by UTC time."""
    table = pd.concat([_one(path) for path in ([paths] if isinstance(paths, str | PathLike) else paths)])
    return table if as_given else table[~table.index.duplicated() & table.index.notna()].sort_index()


def read_weather(paths: Paths, **options: Any) -> pd.DataFrame:
    """Read files that need hold no levels."""
    return read(paths, **options)


def notes(table: pd.DataFrame) -> list[str]:
    """What reading had to put right."""
    return []


def _one(path: str | PathLike[str]) -> pd.DataFrame:
    table = pd.read_csv(path, engine="c", skipinitialspace=True)
    form = "ISO8601"
    if "Residuals" in table:
        form = "%d/%m/%y %H:%M" if "SSH" in table else "%d-%b-%Y %H:%M"
        table = table.set_axis(BUREAU, axis=1).drop(columns=["_a", "_b", "_c"]).replace(-9999, float("nan"))
        table["wind_direction"] = table["wind_direction"].where(table["wind_direction"] <= 360)
    time = pd.DatetimeIndex(pd.to_datetime(table.pop("time"), format=form, utc=True)).as_unit("ns")
    return table.drop(columns="bad", errors="ignore").set_index(time)
