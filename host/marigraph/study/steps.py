"""A record with a row for every step, as all of these methods need."""

from typing import Literal

import numpy as np
import pandas as pd

from marigraph import means
from marigraph_core.errors import InputError
from marigraph_core.quality import WITHOUT_LEVEL

Weather = Literal[
    "water_temperature", "air_temperature", "pressure", "wind_speed", "wind_gust", "wind_direction", "humidity"
]

MAX_ROWS = 20_000_000
MONTH = pd.Timedelta(days=27), pd.Timedelta(days=32)


def stepped(table: pd.DataFrame, step: str | None = None) -> pd.DataFrame:
    """Means by "hour", "day" or "month"; or the record at its own step, with empty rows in its gaps."""
    if step == "hour":
        return means.hourly_means(table, keep_tide=True)
    if step == "day":
        return means.daily_means(table)
    if step == "month" or is_monthly(table):
        return means.monthly_means(table)
    times, own = pd.DatetimeIndex(table.index), _own_step(table)
    places = np.asarray((times - times[0]) / own)
    rows = np.round(places)
    if np.abs(places - rows).max() > 0.25 or not np.diff(rows).all():
        raise InputError("These levels are not evenly spaced: take means, with --step hour, day or month.")
    if rows[-1] >= MAX_ROWS:
        raise InputError(f"With its gaps this record has over {MAX_ROWS:,} steps: take means, with --step hour.")
    grid = pd.date_range(times[0], periods=int(rows[-1]) + 1, freq=own, name=times.name)
    if "flag" in table:
        table = table.assign(level=table.level.mask(table.flag.isin(WITHOUT_LEVEL)))
    return table.set_axis(grid[rows.astype(int)]).reindex(grid)


def is_monthly(table: pd.DataFrame) -> bool:
    return MONTH[0] < _own_step(table) < MONTH[1]


def _own_step(table: pd.DataFrame) -> pd.Timedelta:
    if len(table) < 2:
        raise InputError("There is only one level: give a longer record.")
    own = pd.Series(pd.DatetimeIndex(table.index)).diff().median()
    assert isinstance(own, pd.Timedelta)
    return own


def without_angles(table: pd.DataFrame) -> pd.DataFrame:
    """The wind's direction becomes its sine and cosine, as 359° lies next to 1°."""
    if "wind_direction" not in table:
        return table
    angle = np.radians(table.wind_direction)
    return table.drop(columns="wind_direction").assign(wind_from_east=np.sin(angle), wind_from_north=np.cos(angle))
