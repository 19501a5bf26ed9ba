"""A real record of levels, played as the sea."""

from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from marigraph_core.errors import InputError
from marigraph_gauge.timed_csv import TimedColumn

Array = NDArray[np.float64]
WIDEST_RANGE = 40  # metres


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


def read_sea(path: Path, date_order: str | None = None) -> RecordedSea:
    """A CSV with `time` and `level`. Rows without a level are bridged."""
    column = TimedColumn(path, "level", "levelm?", date_order=date_order)
    rows = np.fromiter(column.read(lambda cell: float(cell.replace(",", ".")), "give it in metres"), (float, 2))
    times, levels = rows[np.isfinite(rows).all(axis=1)].T
    if len(np.unique(times)) < 2:
        raise InputError(f"{path} has fewer than two levels: check that it is the whole file.")
    if np.ptp(levels) > WIDEST_RANGE:
        raise InputError(
            f"{path} runs from {levels.min():g} to {levels.max():g}: give metres, and leave missing levels empty."
        )
    return RecordedSea(times, levels)
