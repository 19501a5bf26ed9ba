"""The records that a gauge would have made of some readings: echoes, levels, then the cleaner."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from marigraph_core.cleaning.cleaner import Cleaner
from marigraph_core.cleaning.samples import Verdicts
from marigraph_core.errors import InputError
from marigraph_core.files import whole_file
from marigraph_core.protocol.entries import Setup
from marigraph_core.quality import RAISED_ABOVE, Reason
from marigraph_core.units import SECONDS_PER_HOUR
from marigraph_gauge import levels
from marigraph_gauge.compensation.uncertainty import level_uncertainty, share_without_weather, unmeasured_housing_c
from marigraph_gauge.echoes import Echoes, Interval

HEADER = "time,level,level_raw,level_filtered,range_mm,flag,reason,alert,echoes,spread,uncertainty\n"
LARGEST_HEIGHT_M = 10_000
LONGEST_SILENCE_S = SECONDS_PER_HOUR  # After a longer one the gauge is taken to have been off, and makes no records.
# Readings are processed in batches of at most this length, so that memory does not grow with the file.
BATCH_S = 2 * SECONDS_PER_HOUR
BATCH_READINGS = 50_000
REASON_LABELS = {reason: reason.label or "" for reason in Reason}


@dataclass
class ReplayCounts:
    """How many records were written."""

    records: int = 0
    with_level: int = 0
    with_alert: int = 0


def replay(
    readings: Iterable[tuple[float, int]], output: Path, sensor_height: float, bed_level: float | None = None
) -> ReplayCounts:
    """Write a CSV of 5 s records. Ranges are taken as reported, with no correction for the speed of sound.

    Args:
        readings: Pairs of Unix time and range in mm, in time order.
        output: The file to write. It is replaced only if all goes well.
        sensor_height: Metres above the datum.
        bed_level: Where the harbour dries, in metres above the datum.

    Raises:
        InputError: If a height is impossible.
    """
    if not abs(sensor_height) < LARGEST_HEIGHT_M:
        raise InputError("`sensor_height` is out of range: give it in metres above the datum.")
    if bed_level is not None and not -LARGEST_HEIGHT_M < bed_level < sensor_height:
        raise InputError("`bed_level` must be below `sensor_height`: give both in metres above the same datum.")
    setup = Setup(sensor_height=sensor_height, bed_level=bed_level)
    cleaner = Cleaner(levels.site(setup))
    counts = ReplayCounts()
    undecided: deque[tuple[Interval, float]] = deque()  # each with its raw level
    with whole_file(output) as scratch, scratch.open("w") as file:

        def write(verdicts: Verdicts) -> None:
            file.writelines(_lines(verdicts, undecided))
            counts.records += len(verdicts.time)
            counts.with_level += int(np.isfinite(verdicts.level).sum())
            counts.with_alert += int((verdicts.alert > RAISED_ABOVE).sum())

        file.write(HEADER)
        for intervals in _batches_of_intervals(readings):
            if intervals:
                samples = levels.samples(intervals, setup)
                undecided.extend(zip(intervals, samples.level.tolist(), strict=True))
                write(cleaner.feed(samples))
        write(cleaner.flush())
    return counts


def _batches_of_intervals(readings: Iterable[tuple[float, int]]) -> Iterator[list[Interval]]:
    echoes = Echoes()
    batch: list[tuple[float, int]] = []
    last_time = math.inf
    batch_ends_at = math.inf
    for reading in readings:
        time = reading[0]
        was_off = time - last_time > LONGEST_SILENCE_S
        if was_off or time > batch_ends_at or len(batch) == BATCH_READINGS:
            yield echoes.feed(batch)
            batch = []
            if was_off:
                yield echoes.flush()
                echoes = Echoes()
        if not batch:
            batch_ends_at = time + BATCH_S
        batch.append(reading)
        last_time = time
    yield echoes.feed(batch) + echoes.flush()


def _lines(verdicts: Verdicts, undecided: deque[tuple[Interval, float]]) -> Iterator[str]:
    sound_speed_share = share_without_weather(unmeasured_housing_c(1.0))  # The sun may have been overhead.
    times = np.datetime_as_string(verdicts.time.astype(np.int64).astype("datetime64[s]"))
    columns = (times, verdicts.level, verdicts.level_filtered, verdicts.flag, verdicts.reason, verdicts.alert)
    for time, level, filtered, flag, reason, alert in zip(*(column.tolist() for column in columns), strict=True):
        interval, raw = undecided.popleft()
        has_figure = not math.isnan(level) and reason != Reason.STEP
        uncertainty = level_uncertainty(interval, sound_speed_share) if has_figure else None
        yield (
            f"{time}Z,{level:.4f},{raw:.4f},{filtered:.4f},{interval.range_mm:.1f},{flag},{REASON_LABELS[reason]},"
            f"{alert},{interval.echoes},{interval.spread:.4f},{uncertainty or math.nan:.4f}\n"
        ).replace(",nan", ",")
