"""A record with a row for every step, as all of these methods need."""

from collections.abc import Sequence
from typing import Literal, get_args

import numpy as np
import pandas as pd

from marigraph import means
from marigraph_core.errors import InputError
from marigraph_core.quality import WITHOUT_LEVEL

Weather = Literal[
    "water_temperature", "air_temperature", "pressure", "wind_speed", "wind_gust", "wind_direction", "humidity"
]

MAX_ROWS = 20_000_000
MAX_JITTER_STEPS = 0.25
SHORTEST_MONTH = pd.Timedelta(days=27)
LONGEST_MONTH = pd.Timedelta(days=32)


def resample(table: pd.DataFrame, step: str | None = None) -> pd.DataFrame:
    """Means by "hour", "day" or "month"; or the record at its own step, with empty rows in its gaps."""
    if step == "hour":
        return means.hourly_means(table, keep_tide=True)
    if step == "day":
        return means.daily_means(table)
    if step == "month" or is_monthly(table):
        return means.monthly_means(table)
    times = pd.DatetimeIndex(table.index)
    own = _own_step(table)
    places = np.asarray((times - times[0]) / own)
    rows = np.round(places)
    if np.abs(places - rows).max() > MAX_JITTER_STEPS or not np.diff(rows).all():
        raise InputError("These levels are not evenly spaced: take means, with `step=hour`, day or month.")
    if rows[-1] >= MAX_ROWS:
        raise InputError(f"With its gaps this record has over {MAX_ROWS:,} steps: take means, with `step=hour`.")
    grid = pd.date_range(times[0], periods=int(rows[-1]) + 1, freq=own, name=times.name)
    if "flag" in table:
        table = table.assign(level=table.level.mask(table.flag.isin(WITHOUT_LEVEL)))
    return table.set_axis(grid[rows.astype(int)]).reindex(grid)


def resampled_columns(table: pd.DataFrame, step: str | None, names: Sequence[str] = ()) -> pd.DataFrame:
    """Return the named columns, or else the level and the weather, with a row for every step.

    Raises:
        InputError: If a named column has no values.
    """
    table = resample(table, step).dropna(axis=1, how="all")
    usable = [name for name in ("level", *get_args(Weather)) if name in table]
    wanted = list(dict.fromkeys(name.strip().lower() for name in names)) or usable or ["level"]
    numeric = table.select_dtypes("number").columns
    for name in wanted:
        if name not in numeric:
            cure = f"choose from {', '.join(usable)}" if usable else "give a longer record"
            raise InputError(f"The files have no values of {name} at this step: {cure}.")
    return table[wanted]


def is_monthly(table: pd.DataFrame) -> bool:
    """Return whether the rows are a month apart."""
    return SHORTEST_MONTH < _own_step(table) < LONGEST_MONTH


def _own_step(table: pd.DataFrame) -> pd.Timedelta:
    if len(table) < 2:
        raise InputError("There is only one level: give a longer record.")
    own = pd.Series(pd.DatetimeIndex(table.index)).diff().median()
    assert isinstance(own, pd.Timedelta)
    return own


def with_wind_components(table: pd.DataFrame) -> pd.DataFrame:
    """Replace the wind's direction by its sine and cosine, because 359° lies next to 1°."""
    if "wind_direction" not in table:
        return table
    angle = np.radians(table.wind_direction)
    return table.drop(columns="wind_direction").assign(wind_from_east=np.sin(angle), wind_from_north=np.cos(angle))
