"""The gauge's cleaner, run over a table."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from marigraph_core.cleaning.cleaner import Cleaner, interpreted
from marigraph_core.cleaning.samples import Codes, Floats, Samples, Site, Verdicts
from marigraph_core.errors import InputError
from marigraph_core.quality import Flag, Reason

WEATHER = ("pressure", "wind_speed", "wind_direction", "air_temperature")
COMPILE_FROM = 20_000  # rows; fewer are done before Numba would have loaded
BLOCK = 32_768
STEADY = 48  # samples at a new interval, for the record to have changed its sampling
# Verdicts of an earlier cleaning, which is done again from `level_raw`. Other reasons are the sensor's, and stand.
JUDGED = (Reason.SPIKE, Reason.DROPOUT, Reason.STEP, Reason.STUCK, Reason.FLAT, Reason.REPEATED_TIME)
LABELS = [reason.label for reason in Reason if reason]
Rows = NDArray[np.intp]


def clean(
    table: "pd.DataFrame | pd.Series[float]",
    *,
    bed_level: float | None = None,
    lowest: float | None = None,
    highest: float | None = None,
) -> pd.DataFrame:
    """Flag faults, raise tsunami alerts and filter out the weather, as the gauge would have done live.

    `table` has `level` in metres, and times as its index or as `time`. The result has one row for each of its
    rows, in the same order: level, level_raw, level_filtered, flag, reason, alert, departure, and its other columns.
    `bed_level` is where the harbour dries; `lowest` and `highest` are the ends of the sensor's scale.
    """
    table = table.to_frame("level") if isinstance(table, pd.Series) else table
    if lowest is not None and highest is not None and lowest >= highest:
        raise InputError("The lowest level of the sensor's scale must be below the highest.")
    times = _times(table)
    raw, level, reason = _levels(table, JUDGED if bed_level is None else (*JUDGED, Reason.DRY))
    order, twins, originals = _in_time_order(times, level)
    seconds = times[order].astype(np.int64) / 1e9
    weather = [_numbers(table, name) for name in WEATHER]

    size = len(table)
    out = {name: np.full(size, np.nan) for name in ("level", "level_filtered", "departure")}
    out |= {
        "flag": np.full(size, Flag.NOT_EVALUATED, np.int8),
        "reason": reason.copy(),
        "alert": np.zeros(size, np.int8),
    }
    out["level"][:] = level  # an undated row cannot be judged
    out["flag"][np.isnan(level)] = Flag.MISSING
    done = 0
    for verdicts in _verdicts(seconds, order, [level, reason, *weather], bed_level, lowest, highest):
        rows, done = order[done : done + len(verdicts.time)], done + len(verdicts.time)
        for name, column in out.items():
            column[rows] = getattr(verdicts, name)
    _judge_twins(out, level, twins, originals)
    del order, seconds

    np.round(out["departure"], 3, out=out["departure"])
    out["departure"] += 0.0  # no minus zeros
    corrected = out["level_filtered"] != out["level"]
    out["level_filtered"][corrected] = out["level_filtered"][corrected].round(4)
    given = {name: table[name].array for name in table}
    columns = ({"time": given["time"]} if "time" in given else {}) | {
        "level": out["level"],
        "level_raw": raw.copy(),
        "level_filtered": out["level_filtered"],
        "flag": out["flag"],
        "reason": pd.Categorical.from_codes(out["reason"] - 1, pd.Index(LABELS)),
        "alert": out["alert"],
        "departure": out["departure"],
    }
    result = pd.DataFrame(columns, table.index, copy=False)
    result = pd.concat([result, table[[name for name in given if name not in columns]]], axis=1)
    result.attrs = dict(table.attrs)
    return result


def precompile() -> None:
    """Compile the cleaner now and keep the result on disk, so that the first large file need not wait for it."""
    clean(pd.Series(np.nan, pd.date_range("2000", periods=COMPILE_FROM, freq="min")))


def _times(table: pd.DataFrame) -> NDArray[np.datetime64]:
    times = table.get("time", table.index)
    if times.dtype.kind in "fiub":
        raise InputError("The table has no times: give it a DatetimeIndex, or a time column of dates.")
    try:
        return (
            pd.DatetimeIndex(pd.to_datetime(times, utc=True, format="ISO8601"))
            .tz_localize(None)
            .as_unit("ns")
            .to_numpy()
        )
    except (ValueError, TypeError):
        raise InputError("The table's times are not ISO 8601 dates: read the file with marigraph.read.") from None


def _numbers(table: pd.DataFrame, name: str) -> Floats:
    if name not in table:
        return np.broadcast_to(np.nan, len(table))
    try:
        return table[name].to_numpy(float, na_value=np.nan)
    except (ValueError, TypeError):
        raise InputError(f"The column {name} holds text: read the file with marigraph.read.") from None


def _levels(table: pd.DataFrame, judged: tuple[Reason, ...]) -> tuple[Floats, Floats, Codes]:
    """The levels as measured, the levels to judge, and what is already known of each."""
    if "level" not in table:
        raise InputError("The table has no column named level: rename the one that holds levels in metres.")
    level = _numbers(table, "level")
    reason = np.zeros(len(table), np.int8)
    if "reason" in table:
        codes, labels = pd.factorize(table["reason"])
        reason = np.array([*(Reason.labelled(str(label)) for label in labels), Reason.NONE], np.int8)[codes]
    raw = np.where(np.isnan(level), _numbers(table, "level_raw"), level) if "level_raw" in table else level
    again = np.isin(reason, judged) & ~np.isnan(raw)
    reason[(_numbers(table, "flag") == Flag.REJECTED) & (reason == Reason.NONE)] = Reason.OPERATOR
    reason[again] = Reason.NONE
    return raw, np.where(again, raw, np.where(reason == Reason.OPERATOR, np.nan, level)), reason


def _in_time_order(times: NDArray[np.datetime64], level: Floats) -> tuple[Rows, Rows, Rows]:
    """One row for each time, in order; the other rows of those times; and for each of them the row that stands in."""
    if (times[1:] > times[:-1]).all() and not np.isnat(times[:1]).any():
        return np.arange(len(times)), np.arange(0), np.arange(0)
    order = np.lexsort((np.isnan(level), times))
    order = order[~np.isnat(times[order])]
    first = np.ones(len(order), bool)
    first[1:] = times[order[1:]] != times[order[:-1]]
    return order[first], order[~first], order[first][np.cumsum(first)[~first] - 1]


def _judge_twins(out: dict[str, NDArray[np.generic]], level: Floats, twins: Rows, originals: Rows) -> None:
    """A repeated row shares the first one's verdict if it has its level. If not, one of the two is wrong."""
    for column in out.values():
        column[twins] = column[originals]
    other = twins[(level[twins] != level[originals]) & ~np.isnan(level[originals])]
    empty = np.isnan(level[other])
    out["level"][other] = out["level_filtered"][other] = out["departure"][other] = np.nan
    out["flag"][other] = np.where(empty, Flag.MISSING, Flag.REJECTED)
    out["reason"][other] = np.where(empty, Reason.NO_DATA, Reason.REPEATED_TIME)


def _verdicts(seconds: Floats, order: Rows, columns: list[NDArray[Any]], *site: float | None) -> Iterator[Verdicts]:
    run = interpreted
    if len(seconds) >= COMPILE_FROM:
        from marigraph_core.compiled import run_compiled as run
    cleaner = None
    for first, end, interval in _stretches(seconds):
        here = Site(interval, *site)
        cleaner = Cleaner.restore(here, cleaner.snapshot(), run) if cleaner else Cleaner(here, run)
        for start in range(first, end, BLOCK):
            block = slice(start, min(start + BLOCK, end))
            yield cleaner.feed(Samples(seconds[block], *(column[order[block]] for column in columns)))
        yield cleaner.flush()


def _stretches(seconds: Floats) -> list[tuple[int, int, float]]:
    """The first row, the end and the interval of each stretch. Archives go from hourly to six minutes to one."""
    steps = np.diff(seconds).round(3)
    if not len(steps):
        return [(0, len(seconds), 60.0)]
    edges = np.r_[0, np.flatnonzero(np.abs(np.diff(steps)) > 0.25 * steps[1:]) + 1, len(steps)]
    starts, interval = [0], None
    for run in np.flatnonzero(np.diff(edges) >= STEADY):
        step = steps[edges[run]]
        if interval and not 1 / 1.5 < step / interval < 1.5:
            starts.append(edges[run] + 1)
        interval = step
    spans = pairwise([*starts, len(seconds)])
    return [(first, end, max(float(np.median(steps[first:end])), 0.001)) for first, end in spans]
