"""What a record says about the water: levels, and bounds where the harbour dried or the gauge was off its scale."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from marigraph.means import frozen
from marigraph.tides.astronomy import HOUR, Floats, Integers, microseconds
from marigraph_core.errors import InputError
from marigraph_core.quality import WITHOUT_LEVEL, Reason

_BED_BAND = 0.02  # m: a reading this near the bed is the bed


@dataclass(frozen=True)
class Observations:
    ticks: Integers  # in order
    levels: Floats
    side: NDArray[np.int8]  # 0: the water was at the level; -1: at or below it; 1: at or above it
    bed: float | None

    @classmethod
    def of(cls, record: pd.Series | pd.DataFrame, bed: float | None = None) -> "Observations":
        """Leave out missing, rejected and frozen rows. With no `bed`, it is found from dry rows or flat low waters."""
        table = record.to_frame("level") if isinstance(record, pd.Series) else record
        if not isinstance(table, pd.DataFrame) or "level" not in table:
            raise InputError("Levels must be a pandas Series, or a DataFrame with a `level` column, indexed by time.")
        if bed is not None and not np.isfinite(bed):
            raise InputError(f"The bed cannot be at {bed}: give its level in metres.")
        ticks = microseconds(table.get("time", table.index))
        if (np.diff(ticks) < 0).any():
            order = np.argsort(ticks, kind="stable")
            ticks, table = ticks[order], table.iloc[order]
        try:
            levels = table["level"].to_numpy(float, na_value=np.nan, copy=True)
        except (TypeError, ValueError):
            raise InputError("Levels must be numbers, in metres.") from None
        levels[~(np.abs(levels) < 9000)] = np.nan  # no shore is that high
        if "flag" in table:
            levels[table["flag"].isin(WITHOUT_LEVEL).to_numpy()] = np.nan

        dry, below, above = (_because(table, reason) for reason in (Reason.DRY, Reason.AT_MOST, Reason.AT_LEAST))
        if not (stuck := frozen(ticks.view("M8[us]"), levels)).all():  # a wholly flat record is told so later
            levels[stuck] = np.nan
        if bed is None:
            bed = _bed_beside(dry, levels) if dry.any() else _flat_floor(levels[np.isfinite(levels)])
        if bed is not None:
            ceiling = _ceiling(dry, ticks, levels, bed + _BED_BAND)
            dry |= levels <= bed + _BED_BAND
            levels[dry] = ceiling[dry]
        side = np.where(dry | below, -1, above).astype(np.int8)
        known = np.isfinite(levels)
        return cls(ticks[known], levels[known], side[known], bed)


def _because(table: pd.DataFrame, reason: Reason) -> NDArray[np.bool_]:
    if "reason" not in table:
        return np.zeros(len(table), bool)
    return table["reason"].isin([reason.label]).to_numpy(bool, copy=True)


def _bed_beside(dry: NDArray[np.bool_], levels: Floats) -> float | None:
    """The last and first wet readings lie between the bed and one step of the tide above it."""
    edge = (np.r_[dry[1:], False] | np.r_[False, dry[:-1]]) & ~dry & np.isfinite(levels)
    wet = levels[~dry & np.isfinite(levels)]
    if edge.any():
        return float(np.quantile(levels[edge], 0.02))
    return float(np.quantile(wet, 0.002)) if len(wet) else None


def _ceiling(dry: NDArray[np.bool_], ticks: Integers, levels: Floats, bed: float) -> Floats:
    """How high the sea can have been in dry rows. An hour that was only partly dry may average more than the bed."""
    wet, apart = np.where(dry, np.nan, levels), np.diff(ticks) >= HOUR // 2
    beside = np.fmax(np.r_[np.nan, np.where(apart, wet[:-1], np.nan)], np.r_[np.where(apart, wet[1:], np.nan), np.nan])
    return np.where(dry, np.fmax(bed + (beside - bed) / 3, bed), bed)


def _flat_floor(levels: Floats) -> float | None:
    """A bed shows as a heap of readings at the bottom of the range, far denser than a sine's own trough."""
    if len(levels) < 24:
        return None
    low, high = np.quantile(levels, [0.01, 0.99])
    heap = levels[np.abs(levels - low) <= 1.5 * _BED_BAND]
    above = np.count_nonzero((levels > low + 1.5 * _BED_BAND) & (levels <= low + 7.5 * _BED_BAND))
    # A heap far below all else is a code for missing values, which the fit rejects as outliers.
    if high - low > 20 * _BED_BAND and 0 < above < len(heap) / 1.5 and len(heap) >= 12:
        return float(np.median(heap))
    return None
