"""The forecaster's clock, which counts hours since 1970, and its leads."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from marigraph_core.errors import InputError
from marigraph_core.units import SECONDS_PER_HOUR

Array = NDArray[Any]

HORIZON = 72  # hours
LEADS = np.arange(1, HORIZON + 1)
TOLERANCE_H = 1e-6  # for rounding, since a record from a zone such as India's is on the half hour

_UNITS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def as_utc(time: pd.Timestamp | str) -> pd.Timestamp:
    """Return the time in UTC. One with no zone is taken to be in UTC."""
    time = pd.Timestamp(time)
    return time.tz_convert("UTC") if time.tz else time.tz_localize("UTC")


def to_hour(time: pd.Timestamp | str) -> float:
    """Return hours since 1970."""
    return as_utc(time).timestamp() / SECONDS_PER_HOUR


def to_hours(times: pd.Index) -> Array:
    """Return hours since 1970, with NaN for a missing time."""
    if not isinstance(times, pd.DatetimeIndex):
        raise InputError("The table has no times: index it by time, as marigraph.read does.")
    seconds = times.to_numpy(f"M8[{times.unit}]").view(np.int64) // _UNITS_PER_SECOND[times.unit]
    hours: Array = seconds / SECONDS_PER_HOUR
    return np.where(times.isna(), np.nan, hours) if times.hasnans else hours


def to_time(hour: float) -> pd.Timestamp:
    """Return the UTC time of an hour since 1970, to the second."""
    return pd.Timestamp(round(hour * SECONDS_PER_HOUR), unit="s", tz="UTC").as_unit("ns")


def to_times(hours: Array) -> pd.DatetimeIndex:
    """Return the UTC times of hours since 1970, to the second."""
    stamps = np.round(hours * SECONDS_PER_HOUR).astype("datetime64[s]").astype("datetime64[ns]")
    return pd.DatetimeIndex(stamps, tz="UTC", name="time")
