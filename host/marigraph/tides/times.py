"""Times as whole microseconds since 1970, which is how the tidal code computes with them."""

from collections.abc import Iterable
from datetime import datetime

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from marigraph.tides.arrays import Integers
from marigraph_core.errors import InputError
from marigraph_core.units import MICROSECONDS_PER_SECOND, SECONDS_PER_DAY, SECONDS_PER_HOUR, SECONDS_PER_MINUTE

Times = pd.Index | pd.Series | NDArray[np.datetime64] | Iterable[datetime | str]

MINUTE_US = SECONDS_PER_MINUTE * MICROSECONDS_PER_SECOND
HOUR_US = SECONDS_PER_HOUR * MICROSECONDS_PER_SECOND
DAY_US = SECONDS_PER_DAY * MICROSECONDS_PER_SECOND

M2_PERIOD_H = 12.4206012


def utc_index(times: Times) -> pd.DatetimeIndex:
    """Return the times as an index with a zone. Times without a zone are UTC.

    Raises:
        InputError: If a time is missing, or if the times are plain numbers, which state no epoch.
    """
    index = times if isinstance(times, pd.Index) else pd.Index(times)
    if len(index) and pd.api.types.is_numeric_dtype(index.dtype):
        raise InputError("Times are plain numbers, which state no epoch: give datetimes, as from pandas.to_datetime.")
    if not isinstance(index, pd.DatetimeIndex):
        try:
            index = pd.DatetimeIndex(pd.to_datetime(index, utc=True, format="ISO8601"))
        except (TypeError, ValueError):
            raise InputError("Times must be datetimes, or ISO 8601 text such as 2027-01-31T12:00Z.") from None
    if index.hasnans:
        raise InputError("Some times are missing (NaT): leave those rows out.")
    return index if index.tz else index.tz_localize("UTC")


def to_microseconds(times: Times) -> Integers:
    """Return microseconds since 1970 in UTC."""
    return utc_index(times).to_numpy("datetime64[us]").view(np.int64)


def from_microseconds(times_us: Integers) -> pd.DatetimeIndex:
    """Return a UTC index named `time`."""
    return pd.DatetimeIndex(times_us.view("datetime64[us]"), name="time").tz_localize("UTC")
