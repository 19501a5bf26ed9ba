"""A real record of levels, played as the sea."""

import csv
import math
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from marigraph_core.errors import InputError

Array = NDArray[np.float64]


class RecordedSea:
    """A smooth curve through the levels that never overshoots them (PCHIP), and is flat beyond their ends."""

    def __init__(self, times: Array, levels: Array) -> None:
        self.times, first = np.unique(times, return_index=True)
        self.levels = levels[first]
        steps = np.diff(self.times)
        chords = np.diff(self.levels) / steps
        before, after = chords[:-1], chords[1:]
        near, far = 2 * steps[1:] + steps[:-1], steps[1:] + 2 * steps[:-1]
        with np.errstate(all="ignore"):
            inner = np.where(before * after > 0, (near + far) / (near / before + far / after), 0)
        self._slopes = np.concatenate([chords[:1], inner, chords[-1:]])

    def beginning_at(self, start: float) -> Self:
        return type(self)(self.times - self.times[0] + start, self.levels)

    def level(self, times: Array) -> Array:
        index = np.clip(np.searchsorted(self.times, times, "right") - 1, 0, len(self.times) - 2)
        step = self.times[index + 1] - self.times[index]
        x = np.clip((times - self.times[index]) / step, 0, 1)
        rise = self.levels[index + 1] - self.levels[index]
        bend = (1 - x) * self._slopes[index] - x * self._slopes[index + 1]
        return np.asarray(self.levels[index] + rise * x * x * (3 - 2 * x) + step * x * (1 - x) * bend)


def read_sea(path: Path) -> RecordedSea:
    """A CSV with `time` and `level`. Rows without a level are bridged."""
    times, levels = [], []
    with path.open(newline="", encoding="utf-8-sig", errors="replace") as file:
        rows = csv.DictReader(file)
        try:
            for row in rows:
                if math.isfinite(level := float(row["level"] or "nan")):
                    time = datetime.fromisoformat(row["time"])
                    times.append(time.replace(tzinfo=time.tzinfo or UTC).timestamp())
                    levels.append(level)
        except (KeyError, ValueError, TypeError, csv.Error):
            raise InputError(f"{path}, line {rows.line_num}: give an ISO 8601 time and a level in metres.") from None
    if len(set(times)) < 2:
        raise InputError(f"{path} has fewer than two levels.")
    return RecordedSea(np.array(times), np.array(levels))
