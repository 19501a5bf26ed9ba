"""A real record of levels, played as the sea."""

from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from marigraph_core.errors import InputError
from marigraph_gauge.timed_csv import TimedColumn

Array = NDArray[np.float64]
WIDEST_RANGE_M = 40


class RecordedSea:
    """A smooth curve through levels at Unix times. It never overshoots them, and is flat beyond their ends.

    This is PCHIP interpolation. It is written out because the gauge's install has no scipy.
    """

    def __init__(self, times: Array, levels: Array) -> None:
        self.times, first_at_each_time = np.unique(times, return_index=True)
        self.levels = levels[first_at_each_time]
        steps = np.diff(self.times)
        secants = np.diff(self.levels) / steps
        before = secants[:-1]
        after = secants[1:]
        weight_before = 2 * steps[1:] + steps[:-1]
        weight_after = steps[1:] + 2 * steps[:-1]
        with np.errstate(all="ignore"):
            harmonic_mean = (weight_before + weight_after) / (weight_before / before + weight_after / after)
        inner_slopes = np.where(before * after > 0, harmonic_mean, 0)
        self._slopes = np.concatenate([secants[:1], inner_slopes, secants[-1:]])

    def beginning_at(self, start: float) -> Self:
        """Return the same sea, moved in time to begin at `start`."""
        return type(self)(self.times - self.times[0] + start, self.levels)

    def level(self, times: Array) -> Array:
        """Return metres at Unix times."""
        index = np.clip(np.searchsorted(self.times, times, "right") - 1, 0, len(self.times) - 2)
        step = self.times[index + 1] - self.times[index]
        x = np.clip((times - self.times[index]) / step, 0, 1)
        # The cubic Hermite polynomial, as a part from the two levels and a part from the two slopes.
        from_levels = (self.levels[index + 1] - self.levels[index]) * x * x * (3 - 2 * x)
        from_slopes = step * x * (1 - x) * ((1 - x) * self._slopes[index] - x * self._slopes[index + 1])
        return np.asarray(self.levels[index] + from_levels + from_slopes)


def read_sea(path: Path, date_order: str | None = None) -> RecordedSea:
    """Read a CSV with `time` and `level` in metres. Rows without a level are bridged.

    Raises:
        InputError: If it cannot be read, has under two levels, or is plainly not in metres.
    """
    column = TimedColumn(path, "level", "levelm?", date_order=date_order)
    rows = np.fromiter(column.read(lambda cell: float(cell.replace(",", ".")), "give it in metres"), (float, 2))
    times, levels = rows[np.isfinite(rows).all(axis=1)].T
    if len(np.unique(times)) < 2:
        raise InputError(f"{path} has fewer than two levels: check that it is the whole file.")
    if np.ptp(levels) > WIDEST_RANGE_M:
        raise InputError(
            f"{path} runs from {levels.min():g} to {levels.max():g}: give metres, and leave missing levels empty."
        )
    return RecordedSea(times, levels)
