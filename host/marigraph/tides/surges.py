"""What the weather adds to the tide, and the high and low waters that really came."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from marigraph.means import FROZEN_DURATION
from marigraph.tides.arrays import Booleans, Integers
from marigraph.tides.astronomy import CHUNK_ROWS
from marigraph.tides.observations import Observations, thinned, tidal_columns
from marigraph.tides.tide import Tide
from marigraph.tides.times import HOUR_US, MINUTE_US, from_microseconds, to_microseconds

_LONGEST_GAP_US = HOUR_US + MINUTE_US
_REACH_US = 3 * HOUR_US  # on each side of a predicted high or low water, over which the record must have no gap
_REACH_IF_DRYING_US = HOUR_US
_CURVE_STEP_US = 6 * MINUTE_US
_WATERS_AT_ONCE = 2000
# With this much of the record on each side, a piece shows its frozen levels and its high waters as the whole would.
_MARGIN = pd.Timedelta(FROZEN_DURATION) + pd.Timedelta(days=1)


class _Piece(NamedTuple):
    """The surges of one period, and of a margin on each side. None leaves an end of the period open."""

    surges: pd.DataFrame
    since: pd.Timestamp | None
    until: pd.Timestamp | None

    def own_rows(self, table: pd.DataFrame) -> pd.DataFrame:
        first = table.index.searchsorted(self.since) if self.since else 0
        end = table.index.searchsorted(self.until) if self.until else len(table)
        return table.iloc[first:end]


def surge(levels: pd.Series | pd.DataFrame, tide: Tide) -> pd.DataFrame:
    """Return `level`, `tide` and their difference `surge`, in metres, at each usable reading. Dry rows have none."""
    return pd.concat(surge_in_pieces(levels, tide))


def surge_in_pieces(levels: pd.Series | pd.DataFrame, tide: Tide) -> Iterator[pd.DataFrame]:
    """Yield the table of `surge` piece by piece, so that `write` can save a long record in little memory."""
    for piece in _pieces(levels, tide):
        table = piece.own_rows(piece.surges)
        table.attrs = levels.attrs
        yield table


def skew_surges(levels: pd.Series | pd.DataFrame, tide: Tide) -> pd.DataFrame:
    """Compare each predicted high water with the highest level of that tide.

    Returns:
        `tide`, `level`, `peak_time` and `skew_surge`, indexed by the predicted time. A tide is left out if more than
        an hour's readings are missing within three hours of its high water.
    """
    result = pd.concat(piece.own_rows(_observed_high_waters(piece.surges, tide)) for piece in _pieces(levels, tide))
    return result.assign(skew_surge=result["level"] - result["tide"])


def observed_waters(table: pd.DataFrame, tide: Tide, predicted: pd.Series, sign: int) -> pd.DataFrame:
    """Find the extreme level of each predicted high or low water.

    Args:
        table: From `surge`.
        tide: The tide that it was made with.
        predicted: The levels of the predicted high waters, or of the low waters, by time.
        sign: 1 for high waters and -1 for low waters.

    Returns:
        `tide`, `level` and `peak_time` for each of `predicted`. The last two are missing where the record has a gap.
    """
    times_us = to_microseconds(table.index)
    due_us = to_microseconds(predicted.index)
    reach_us = _REACH_US if tide.bed is None else _REACH_IF_DRYING_US
    covered = np.flatnonzero(_is_covered(times_us, due_us, reach_us))
    heights = np.full(len(due_us), np.nan)
    peaks_us = np.full(len(due_us), np.iinfo(np.int64).min)  # NaT

    # Hourly readings miss the crest, so the surge is interpolated between them onto the tide's own curve.
    for first in range(0, len(covered), _WATERS_AT_ONCE):
        some = covered[first : first + _WATERS_AT_ONCE]
        curve_us = due_us[some, None] // _CURVE_STEP_US * _CURVE_STEP_US + np.arange(
            -reach_us, reach_us, _CURVE_STEP_US
        )
        curve = tide.predict(from_microseconds(curve_us.ravel())).to_numpy().reshape(curve_us.shape)
        curve = curve + np.interp(curve_us, times_us, table["surge"].to_numpy())
        best = np.arange(len(some)), (sign * curve).argmax(axis=1)
        heights[some] = curve[best]
        peaks_us[some] = curve_us[best]

    # A reading may be more extreme than that curve. Each belongs to the nearest predicted water.
    if len(covered):
        readings = table["level"].to_numpy()
        owner = np.searchsorted((due_us[:-1] + due_us[1:]) // 2, times_us)
        rows = pd.Series(sign * readings).groupby(owner).idxmax().to_numpy()
        rows = rows[sign * (readings[rows] - heights[owner[rows]]) >= 0]
        heights[owner[rows]] = readings[rows]
        peaks_us[owner[rows]] = times_us[rows]
    return pd.DataFrame({"tide": predicted, "level": heights, "peak_time": from_microseconds(peaks_us)})


def _is_covered(times_us: Integers, due_us: Integers, reach_us: int) -> Booleans:
    """Tell whether one run of readings without a gap covers `reach_us` on each side of each due time."""
    gaps = np.flatnonzero(np.diff(times_us) > _LONGEST_GAP_US)
    run_starts_us = np.r_[times_us[:1], times_us[gaps + 1]]
    run_ends_us = np.r_[times_us[gaps], times_us[-1:]]
    runs_started = np.searchsorted(run_starts_us, due_us - reach_us, "right")
    runs_ended = np.searchsorted(run_ends_us, due_us + reach_us)
    return np.asarray(runs_started > runs_ended)


def _observed_high_waters(table: pd.DataFrame, tide: Tide) -> pd.DataFrame:
    span = table.index[[0, -1]] if len(table) else from_microseconds(np.zeros(2, np.int64))
    waters = tide.high_and_low_waters(*span)
    return observed_waters(table, tide, waters["level"][waters["kind"] == "high"], sign=1).dropna()


def _pieces(levels: pd.Series | pd.DataFrame, tide: Tide) -> Iterator[_Piece]:
    """Cut a record into pieces of about `CHUNK_ROWS` readings. An empty record gives one empty piece."""
    table = tidal_columns(levels)
    bed = Observations.from_table(thinned(table)).bed if tide.bed is None else tide.bed
    for since, until in pairwise([None, *table.index[CHUNK_ROWS::CHUNK_ROWS], None]):
        first = None if since is None else since - _MARGIN
        last = None if until is None else until + _MARGIN
        record = Observations.from_table(table.loc[first:last], bed, find_bed=False)
        exact = record.censoring == 0
        times = from_microseconds(record.times_us[exact])
        observed = record.levels[exact]
        predicted = tide.predict(times).to_numpy()
        columns = {"level": observed, "tide": predicted, "surge": observed - predicted}
        yield _Piece(pd.DataFrame(columns, times, copy=False), since, until)
