"""From a table of levels at any interval to what a forecaster reads."""

import numpy as np
import pandas as pd

from marigraph.forecast.record import Array, hours_of, times_of
from marigraph.means import hourly_means
from marigraph_core.errors import InputError


def hourly_history(levels: pd.DataFrame) -> pd.DataFrame:
    """Values on the hour that keep the tide's full height, with each hour's highest `alert`."""
    history = hourly_means(levels, keep_tide=True)
    if "level" not in history or history["level"].isna().all():
        raise InputError("No hour has enough levels to forecast from: give a record with a level at least every hour.")
    if "alert" in levels:
        alerts = np.zeros(len(history))
        rows = np.floor(hours_of(levels.index) - hours_of(history.index[:1]) + 0.5)
        dated = np.isfinite(rows)
        np.fmax.at(alerts, rows[dated].astype(int).clip(0, len(alerts) - 1), levels["alert"].to_numpy(float)[dated])
        history["alert"] = alerts
    return history


def issue_times(levels: pd.DataFrame, history: pd.DataFrame) -> tuple[pd.DatetimeIndex, Array]:
    """The hours that have a level, even a rejected one, and the hours by which `history` is behind at each.

    A mean of finer levels reaches half an hour past its own time, so it can serve only the next hour's forecast.
    """
    start = hours_of(history.index[:1])[0]
    hours = hours_of(levels.index)[levels.filter(["level", "level_raw"]).notna().any(axis=1).to_numpy()] - start
    nearest, counts = np.unique(np.floor(hours + 0.5), return_counts=True)
    return times_of(start + nearest), (counts > 1).astype(int)
