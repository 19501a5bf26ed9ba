"""The gauge's cleaner, run over a table."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from marigraph.cleaning.ordering import TimeOrder, in_time_order, stretches
from marigraph.cleaning.table_input import GivenLevels, levels_of, numbers_of, times_of
from marigraph_core.cleaning.cleaner import Cleaner
from marigraph_core.cleaning.samples import Floats, Indices, Samples, Site, Verdicts
from marigraph_core.errors import InputError
from marigraph_core.quality import Flag, LabelledCode, Reason, ThresholdTerm, Trigger
from marigraph_core.units import NANOSECONDS_PER_SECOND

_WEATHER = ("pressure", "wind_speed", "wind_direction", "air_temperature")
# The cleaner gets this many rows at a time, which bounds its memory.
_CHUNK_ROWS = 32_768

Columns = dict[str, NDArray[Any]]


def clean(
    table: "pd.DataFrame | pd.Series[float]",
    *,
    bed_level: float | None = None,
    lowest: float | None = None,
    highest: float | None = None,
) -> pd.DataFrame:
    """Flag faults, raise tsunami alerts and filter out the weather, as the gauge would have done live.

    Args:
        table: Has `level` in metres, and times as its index or as `time`. Weather columns are used if present.
        bed_level: The level at which the harbour dries, in metres.
        lowest: The bottom of the sensor's scale, in metres.
        highest: The top of the sensor's scale, in metres.

    Returns:
        One row for each row of `table`, in the same order, with `level`, `level_raw`, `level_filtered`, `flag`,
        `reason`, `alert`, `departure`, `trigger`, `threshold`, `threshold_term` and `smallest_wave`, and then the
        table's other columns.

    Raises:
        InputError: The table has no times or no levels, or `lowest` is not below `highest`.
    """
    table = table.to_frame("level") if isinstance(table, pd.Series) else table
    if lowest is not None and highest is not None and lowest >= highest:
        raise InputError("The lowest level of the sensor's scale must be below the highest.")
    times = times_of(table)
    given = levels_of(table)
    order = in_time_order(times, given.level)
    seconds = times[order.rows].astype(np.int64) / NANOSECONDS_PER_SECOND
    inputs: list[NDArray[Any]] = [given.level, given.reason, *(numbers_of(table, name) for name in _WEATHER)]
    site = Site(0.0, bed_level, lowest, highest, attended=False)

    columns = _unjudged(given)
    done = 0
    for verdicts in _verdicts(site, seconds, order.rows, inputs):
        rows = order.rows[done : done + len(verdicts.time)]
        done += len(rows)
        for name, column in columns.items():
            column[rows] = getattr(verdicts, name)
    _judge_repeats(columns, given.level, order)

    # What the table called suspect may have been so for a reason that the levels do not show.
    stays_suspect = (given.suspect_reason != Reason.NONE) & (columns["flag"] < Flag.SUSPECT)
    columns["flag"][stays_suspect] = Flag.SUSPECT
    columns["reason"][stays_suspect] = given.suspect_reason[stays_suspect]
    return _as_table(table, columns, given.raw)


def _unjudged(given: GivenLevels) -> Columns:
    """Return the columns as they stay for rows with no time, which cannot be judged."""
    size = len(given.level)
    return {
        "level": given.level.copy(),
        "level_filtered": np.full(size, np.nan),
        "flag": np.where(np.isnan(given.level), Flag.MISSING, Flag.NOT_EVALUATED).astype(np.int8),
        "reason": given.reason.copy(),
        "alert": np.zeros(size, np.int8),
        "departure": np.full(size, np.nan),
        "trigger": np.zeros(size, np.int8),
        "threshold": np.full(size, np.nan),
        "threshold_term": np.zeros(size, np.int8),
        "smallest_wave": np.full(size, np.nan),
    }


def _verdicts(site: Site, seconds: Floats, rows: Indices, inputs: list[NDArray[Any]]) -> Iterator[Verdicts]:
    cleaner = None
    for stretch in stretches(seconds):
        site = replace(site, interval=stretch.interval)
        cleaner = Cleaner.restore(site, cleaner.snapshot()) if cleaner else Cleaner(site)
        for start in range(stretch.start, stretch.end, _CHUNK_ROWS):
            chunk = slice(start, min(start + _CHUNK_ROWS, stretch.end))
            yield cleaner.feed(Samples(seconds[chunk], *(column[rows[chunk]] for column in inputs)))
        yield cleaner.flush()


def _judge_repeats(columns: Columns, level: Floats, order: TimeOrder) -> None:
    """Give a repeated row the first one's verdict if it has the same level. If it has another, it is rejected."""
    for column in columns.values():
        column[order.repeats] = column[order.originals]
    differs = (level[order.repeats] != level[order.originals]) & ~np.isnan(level[order.originals])
    rows = order.repeats[differs]
    is_empty = np.isnan(level[rows])
    for name in ("level", "level_filtered", "departure"):
        columns[name][rows] = np.nan
    columns["flag"][rows] = np.where(is_empty, Flag.MISSING, Flag.REJECTED)
    columns["reason"][rows] = np.where(is_empty, Reason.NO_DATA, Reason.REPEATED_TIME)


def _as_table(table: pd.DataFrame, columns: Columns, raw: Floats) -> pd.DataFrame:
    level = columns["level"]
    filtered = columns["level_filtered"]
    ours: dict[str, Any] = {"time": table["time"].array} if "time" in table else {}
    ours |= {
        "level": level,
        "level_raw": raw,
        "level_filtered": np.where(filtered == level, level, filtered.round(4)),
        "flag": columns["flag"],
        "reason": _labels(columns["reason"], Reason),
        "alert": columns["alert"],
        "departure": columns["departure"].round(3) + 0.0,  # adding zero turns -0.0 into 0.0
        "trigger": _labels(columns["trigger"], Trigger),
        "threshold": columns["threshold"].round(3),
        "threshold_term": _labels(columns["threshold_term"], ThresholdTerm),
        "smallest_wave": columns["smallest_wave"].round(3),
    }
    others = table[[name for name in table if name not in ours]]
    result = pd.concat([pd.DataFrame(ours, table.index, copy=False), others], axis=1)
    result.attrs = dict(table.attrs)
    return result


def _labels(codes: NDArray[np.int8], kind: type[LabelledCode]) -> "pd.Categorical[str]":
    return pd.Categorical.from_codes(codes - 1, pd.Index([member.label for member in kind if member]))
