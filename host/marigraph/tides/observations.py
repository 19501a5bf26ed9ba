"""What a record says about the water: levels, and bounds where the harbour dried or the gauge was off its scale."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from marigraph.means import frozen
from marigraph.tides.arrays import Booleans, Floats, Integers
from marigraph.tides.astronomy import CHUNK_ROWS
from marigraph.tides.times import HOUR_US, MINUTE_US, to_microseconds, utc_index
from marigraph_core.errors import InputError
from marigraph_core.quality import WITHOUT_LEVEL, Reason

_BED_TOLERANCE_M = 0.02  # a reading this near the bed is the bed
_HIGHEST_SHORE_M = 9000
_LEAST_READINGS_OF_BED = 12

# More readings than this cost memory and do not improve the constants, whose errors then come from the weather.
MOST_READINGS = 600_000
_THINNED_INTERVALS_US = tuple(int(minutes * MINUTE_US) for minutes in (0.1, 0.5, 1, 2, 3, 6, 10))


@dataclass(frozen=True)
class Observations:
    """The usable readings of a record, in time order."""

    times_us: Integers
    levels: Floats  # m
    censoring: NDArray[np.int8]  # 0: the water was at the level; -1: at or below it; 1: at or above it
    bed: float | None = None  # m; the level at which the harbour dries

    @classmethod
    def from_table(
        cls, record: pd.Series | pd.DataFrame, bed: float | None = None, *, find_bed: bool = True
    ) -> "Observations":
        """Leave out missing, rejected and frozen rows. With no `bed`, find it from dry rows or flat low waters.

        Give `find_bed=False` for a piece of a record, whose lowest waters say nothing about the bed.
        """
        table = tidal_columns(record)
        if bed is not None and not np.isfinite(bed):
            raise InputError(f"The bed cannot be at {bed}: give its level in metres.")
        times_us = to_microseconds(table.index)
        try:
            levels = table["level"].to_numpy(float, na_value=np.nan, copy=True)
        except (TypeError, ValueError):
            raise InputError("Levels must be numbers, in metres.") from None
        levels[~(np.abs(levels) < _HIGHEST_SHORE_M)] = np.nan
        if "flag" in table:
            levels[table["flag"].isin(WITHOUT_LEVEL).to_numpy()] = np.nan
        is_frozen = frozen(times_us.view("M8[us]"), levels)
        if not is_frozen.all():  # A wholly flat record gets a message of its own later.
            levels[is_frozen] = np.nan

        is_dry = _has_reason(table, Reason.DRY)
        if bed is None and find_bed:
            bed = _bed_beside_dry_rows(is_dry, levels) if is_dry.any() else _flat_floor(levels[np.isfinite(levels)])
        if bed is not None:
            upper_bounds = _upper_bounds(is_dry, times_us, levels, bed + _BED_TOLERANCE_M)
            is_dry |= levels <= bed + _BED_TOLERANCE_M
            levels[is_dry] = upper_bounds[is_dry]
        censoring = _has_reason(table, Reason.AT_LEAST).astype(np.int8)
        censoring[is_dry | _has_reason(table, Reason.AT_MOST)] = -1
        known = np.isfinite(levels)
        return cls(times_us[known], levels[known], censoring[known], bed)


def thinned(record: pd.Series | pd.DataFrame) -> pd.DataFrame:
    """Return about MOST_READINGS rows of a longer record, evenly in time, but at least one every 10 minutes."""
    table = tidal_columns(record)
    if len(table) <= MOST_READINGS:
        return table
    first_us, last_us = to_microseconds(table.index[[0, -1]])
    wanted_us = (last_us - first_us) / MOST_READINGS
    interval_us = next((each for each in _THINNED_INTERVALS_US if each >= wanted_us), _THINNED_INTERVALS_US[-1])
    kept = []
    for start in range(0, len(table), CHUNK_ROWS):
        chunk = table.iloc[start : start + CHUNK_ROWS]
        rows = np.flatnonzero(chunk["level"].notna().to_numpy() | _has_reason(chunk, Reason.DRY))
        slots = to_microseconds(chunk.index)[rows] // interval_us
        kept.append(start + rows[np.diff(slots, prepend=slots[:1] - 1) > 0])
    return table.iloc[np.concatenate(kept)]


def tidal_columns(record: pd.Series | pd.DataFrame) -> pd.DataFrame:
    """Return the columns that matter to a tide, indexed by time and in time order."""
    table = record.to_frame("level") if isinstance(record, pd.Series) else record
    if not isinstance(table, pd.DataFrame) or "level" not in table:
        raise InputError("Levels must be a pandas Series, or a DataFrame with a `level` column, indexed by time.")
    times = utc_index(table.get("time", table.index))
    table = table.filter(["level", "flag", "reason"]).set_axis(times)
    return table if times.is_monotonic_increasing else table.sort_index(kind="stable")


def _has_reason(table: pd.DataFrame, reason: Reason) -> Booleans:
    if "reason" not in table:
        return np.zeros(len(table), bool)
    return table["reason"].isin([reason.label]).to_numpy(bool, copy=True)


def _bed_beside_dry_rows(is_dry: Booleans, levels: Floats) -> float | None:
    """The last and the first wet readings lie between the bed and one step of the tide above it."""
    is_wet = ~is_dry & np.isfinite(levels)
    is_edge = is_wet & (np.r_[is_dry[1:], False] | np.r_[False, is_dry[:-1]])
    if is_edge.any():
        return float(np.quantile(levels[is_edge], 0.02))
    return float(np.quantile(levels[is_wet], 0.002)) if is_wet.any() else None


def _upper_bounds(is_dry: Booleans, times_us: Integers, levels: Floats, bed: float) -> Floats:
    """Return how high the sea can have been in dry rows. An hour that was partly dry may average more than the bed."""
    wet_levels = np.where(is_dry, np.nan, levels)
    is_coarse = np.diff(times_us) >= HOUR_US // 2
    before = np.r_[np.nan, np.where(is_coarse, wet_levels[:-1], np.nan)]
    after = np.r_[np.where(is_coarse, wet_levels[1:], np.nan), np.nan]
    partly_dry = bed + (np.fmax(before, after) - bed) / 3
    return np.where(is_dry, np.fmax(partly_dry, bed), bed)


def _flat_floor(levels: Floats) -> float | None:
    """A bed shows as a peak at the bottom of the levels' histogram, far denser than a sine's own trough makes."""
    if len(levels) < 2 * _LEAST_READINGS_OF_BED:
        return None
    low, high = np.quantile(levels, [0.01, 0.99])
    half_width = 1.5 * _BED_TOLERANCE_M
    peak = levels[np.abs(levels - low) <= half_width]
    just_above = np.count_nonzero((levels > low + half_width) & (levels <= low + 5 * half_width))
    has_tide = high - low > 20 * _BED_TOLERANCE_M
    # A peak with nothing just above it is a code for missing values, which the fit rejects as outliers.
    is_dense = 0 < just_above < len(peak) / 1.5
    if has_tide and is_dense and len(peak) >= _LEAST_READINGS_OF_BED:
        return float(np.median(peak))
    return None
