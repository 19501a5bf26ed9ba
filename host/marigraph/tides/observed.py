"""Tidal datums from the high and low waters that were measured, weather and all."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from marigraph.tides.datums import Epoch, mean_datums, predicted_waters
from marigraph.tides.least_squares import robust_sigma
from marigraph.tides.observations import thinned
from marigraph.tides.surges import observed_waters, surge
from marigraph.tides.tide import Tide
from marigraph.tides.times import MINUTE_US, from_microseconds, to_microseconds

_SMOOTHING_US = 15 * MINUTE_US  # so that the highest of many noisy readings does not raise every high water
# A residual beyond both of these is a fault, or so rare a surge that leaving it out moves no mean.
_OUTLIER_SIGMAS = 15
_OUTLIER_M = 1.0
_LEAST_SHARE_OF_LOWS = 0.9  # of the high waters that were measured, in a harbour that dries


@dataclass(frozen=True)
class ObservedDatums:
    """Means of measured high and low waters."""

    datums: dict[str, float]  # MHHW, MHW, MSL, MTL, MLW and MLLW in metres; one that was not measured is absent
    start: pd.Timestamp
    end: pd.Timestamp
    high_waters: int
    low_waters: int
    coverage: float  # the share of the epoch's high waters that were measured

    def to_dict(self) -> dict[str, Any]:
        """Return plain values for JSON."""
        return vars(self) | {"start": f"{self.start:%Y-%m-%dT%H:%M:%SZ}", "end": f"{self.end:%Y-%m-%dT%H:%M:%SZ}"}


def observed_datums(
    levels: pd.Series | pd.DataFrame, tide: Tide, epoch: str | tuple[int, int] | None = None
) -> ObservedDatums | None:
    """Average the high and low waters that were measured.

    Args:
        levels: Metres, indexed by time, hourly or finer.
        tide: The station's tide, which says when to look for each high and low water.
        epoch: The years to use, such as "2002-2020". By default, the whole record.

    Returns:
        The datums, or None if no whole high water was measured in the epoch.
    """
    table = thinned(levels)
    years = None if epoch is None else Epoch.parse(epoch)
    if years:
        table = table[(table.index >= years.start) & (table.index < years.end)]
    table = _smoothed(surge(table, tide), tide)
    if table.empty:
        return None
    start, end = table.index[[0, -1]]
    waters = predicted_waters(tide.predict, start, end)
    highs = observed_waters(table, tide, waters["level"][waters["kind"] == "high"], sign=1)["level"]
    lows = observed_waters(table, tide, waters["level"][waters["kind"] == "low"], sign=-1)["level"]
    if not highs.count():
        return None

    # The mean surge is added to the tide's mean, so that gaps at one state of the tide do not bias the mean level.
    predicted = tide.predict(pd.date_range(start, end, freq="h"))
    datums = mean_datums(highs, lows, predicted.mean() + table["surge"].mean())
    if tide.bed is not None and lows.count() < _LEAST_SHARE_OF_LOWS * highs.count():
        datums = {name: datums[name] for name in ("MHHW", "MHW")}
    share_of_epoch = (end - start) / (years.end - years.start) if years else 1.0
    return ObservedDatums(
        datums={name: level for name, level in datums.items() if np.isfinite(level)},
        start=start,
        end=end,
        high_waters=int(highs.count()),
        low_waters=int(lows.count()),
        coverage=round(float(highs.notna().mean() * share_of_epoch), 3),
    )


def _smoothed(table: pd.DataFrame, tide: Tide) -> pd.DataFrame:
    """Drop gross outliers from a table of surges, and average the surge over each quarter of an hour."""
    if table.empty:
        return table
    surges = table["surge"].to_numpy()
    departures = surges - np.median(surges)
    kept = np.abs(departures) <= max(_OUTLIER_SIGMAS * robust_sigma(departures), _OUTLIER_M)
    slots = (to_microseconds(table.index)[kept] + _SMOOTHING_US // 2) // _SMOOTHING_US
    starts = np.flatnonzero(np.diff(slots, prepend=slots[0] - 1))
    means = np.add.reduceat(surges[kept], starts) / np.diff(starts, append=len(slots))
    predicted = tide.predict(from_microseconds(slots[starts] * _SMOOTHING_US))
    return pd.DataFrame({"level": predicted + means, "surge": means})
