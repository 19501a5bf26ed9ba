"""Recorded readings through the daemon's own steps: echoes, levels, the cleaner."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from marigraph_core.cleaning.cleaner import Cleaner
from marigraph_core.cleaning.samples import Verdicts
from marigraph_core.files import whole_file
from marigraph_core.protocol.entries import Setup
from marigraph_core.quality import RAISED_ABOVE, Reason
from marigraph_gauge import levels
from marigraph_gauge.echoes import Echoes, Interval

HEADER = "time,level,level_raw,level_filtered,range_mm,flag,reason,alert,echoes,spread\n"
LONGEST_SILENCE = 3600  # seconds; after more the gauge was off, and made no records
BATCH_SECONDS, BATCH_READINGS = 7200, 50_000
LABELS = {reason: reason.label or "" for reason in Reason}


@dataclass
class Summary:
    records: int = 0
    levels: int = 0
    alerts: int = 0


def replay(readings: Iterable[tuple[float, int]], setup: Setup, output: Path) -> Summary:
    """Write the records that a gauge would have made of (Unix time, mm) readings."""
    cleaner, summary = Cleaner(levels.site(setup)), Summary()
    waiting: deque[tuple[Interval, float]] = deque()
    with whole_file(output) as scratch, scratch.open("w") as file:

        def write(verdicts: Verdicts) -> None:
            file.writelines(_lines(verdicts, waiting))
            summary.records += len(verdicts.time)
            summary.levels += int(np.isfinite(verdicts.level).sum())
            summary.alerts += int((verdicts.alert > RAISED_ABOVE).sum())

        file.write(HEADER)
        for intervals in _intervals(readings):
            if intervals:
                samples = levels.samples(intervals, setup)
                waiting.extend(zip(intervals, samples.level.tolist(), strict=True))
                write(cleaner.feed(samples))
        write(cleaner.flush())
    return summary


def _intervals(readings: Iterable[tuple[float, int]]) -> Iterator[list[Interval]]:
    echoes = Echoes()
    batch: list[tuple[float, int]] = []
    last = due = math.inf
    for reading in readings:
        time = reading[0]
        off = time - last > LONGEST_SILENCE
        if off or time > due or len(batch) == BATCH_READINGS:
            yield echoes.feed(batch)
            batch = []
            if off:
                yield echoes.flush()
                echoes = Echoes()
        if not batch:
            due = time + BATCH_SECONDS
        batch.append(reading)
        last = time
    yield echoes.feed(batch) + echoes.flush()


def _lines(verdicts: Verdicts, waiting: deque[tuple[Interval, float]]) -> Iterator[str]:
    times = np.datetime_as_string(verdicts.time.astype(np.int64).astype("datetime64[s]"))
    columns = (times, verdicts.level, verdicts.level_filtered, verdicts.flag, verdicts.reason, verdicts.alert)
    for time, level, filtered, flag, reason, alert in zip(*(column.tolist() for column in columns), strict=True):
        interval, raw = waiting.popleft()
        yield (
            f"{time}Z,{level:.4f},{raw:.4f},{filtered:.4f},{interval.range_mm:.1f},{flag},{LABELS[reason]},{alert},"
            f"{interval.echoes},{interval.spread:.4f}\n"
        ).replace(",nan", ",")
