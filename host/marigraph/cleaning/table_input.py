"""From a user's table to what the cleaner needs: times, levels, and what is already known about each level."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from marigraph_core.cleaning.samples import Codes, Floats, Mask
from marigraph_core.errors import InputError
from marigraph_core.quality import Flag, Reason

# These are verdicts of an earlier cleaning, which is made again. Other reasons come from the sensor or from a
# person, and they stand.
_JUDGED = (
    Reason.SPIKE,
    Reason.DROPOUT,
    Reason.STEP,
    Reason.STUCK,
    Reason.FLAT,
    Reason.DRY,
    Reason.OUT_OF_RANGE,
    Reason.IMPLAUSIBLE,
    Reason.REPEATED_TIME,
    Reason.MARKED,
)


class GivenLevels(NamedTuple):
    """One element to a row of the table."""

    raw: Floats  # as measured; an existing `level_raw` is never overwritten
    level: Floats  # what is to be judged, which includes what an earlier cleaning removed
    reason: Codes  # what the sensor or a person has said about it
    suspect_reason: Codes  # why the table calls it suspect, or NONE if it does not


def times_of(table: pd.DataFrame) -> NDArray[np.datetime64]:
    """Return the table's times in UTC, from its `time` column or else from its index.

    Raises:
        InputError: It has no times, or they are not dates.
    """
    times = table.get("time", table.index)
    if times.dtype.kind in "fiub":
        raise InputError("The table has no times: give it a DatetimeIndex, or a time column of dates.")
    try:
        index = pd.DatetimeIndex(pd.to_datetime(times, utc=True, format="ISO8601"))
        return index.tz_localize(None).as_unit("ns").to_numpy()
    except (ValueError, TypeError):
        raise InputError("The table's times are not ISO 8601 dates: read the file with marigraph.read.") from None


def numbers_of(table: pd.DataFrame, name: str) -> Floats:
    """Return a column as numbers, or NaN throughout if the table lacks it.

    Raises:
        InputError: The column holds text.
    """
    if name not in table:
        return np.broadcast_to(np.nan, len(table))
    try:
        return table[name].to_numpy(float, na_value=np.nan)
    except (ValueError, TypeError):
        raise InputError(f"The column {name} holds text: read the file with marigraph.read.") from None


def levels_of(table: pd.DataFrame) -> GivenLevels:
    """Return the levels to judge. A table that was cleaned before gets back what that cleaning removed.

    Raises:
        InputError: The table has no column named level.
    """
    if "level" not in table:
        raise InputError("The table has no column named level: rename the one that holds levels in metres.")
    level = numbers_of(table, "level")
    flag = numbers_of(table, "flag")
    raw = numbers_of(table, "level_raw")
    reason = _reasons(table)
    suspect_reason = np.where(reason == Reason.NONE, Reason.MARKED, reason) * (flag == Flag.SUSPECT)

    is_judged: Mask = np.isin(reason, _JUDGED)
    corrected_raw = raw + np.nan_to_num(numbers_of(table, "level_correction"))
    restored = np.where(is_judged & np.isnan(level), corrected_raw, level)
    reason[(flag == Flag.REJECTED) & (reason == Reason.NONE)] = Reason.OPERATOR
    reason[is_judged & ~np.isnan(restored)] = Reason.NONE
    restored[reason == Reason.OPERATOR] = np.nan
    return GivenLevels(np.where(np.isnan(raw), level, raw), restored, reason, suspect_reason.astype(np.int8))


def _reasons(table: pd.DataFrame) -> Codes:
    if "reason" not in table:
        return np.zeros(len(table), np.int8)
    codes, labels = pd.factorize(table["reason"])
    # An empty cell has the code -1, which picks the last element.
    reasons = [*(Reason.labelled(str(label)) for label in labels), Reason.NONE]
    return np.array(reasons, np.int8)[codes]
