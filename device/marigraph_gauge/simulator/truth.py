"""What really happened at the simulated station, as CSV, to hold a gauge's output against."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from marigraph_core.files import whole_file
from marigraph_core.protocol.entries import INTERVAL_S
from marigraph_core.units import SECONDS_PER_HOUR, SECONDS_PER_MINUTE
from marigraph_gauge.sensors.maxbotix import FRAMES_PER_SECOND
from marigraph_gauge.simulator.recorded import Array
from marigraph_gauge.simulator.world import Atmosphere, World

CHUNK_ROWS = 2000  # Rows are made this many at a time, so that memory does not grow with the period.


def interval_means(world: World, starts: Array) -> Array:
    """Return the water's mean over the 5 s from each Unix time, waves included."""
    times = starts[:, None] + (np.arange(INTERVAL_S * FRAMES_PER_SECOND) + 0.5) / FRAMES_PER_SECOND
    return np.asarray(world.level(times.ravel()).reshape(times.shape).mean(axis=1))


def write_intervals(world: World, start: float, end: float, path: Path) -> None:
    """Write `time,level` for each whole interval between two Unix times, stamped with its start as a record is."""
    starts = range(math.ceil(start / INTERVAL_S) * INTERVAL_S, int(end) - INTERVAL_S + 1, INTERVAL_S)
    _write(path, ["level"], starts, lambda times: [interval_means(world, times)])


def write_hours(world: World, start: float, end: float, path: Path) -> None:
    """Write the mean level and the weather, centred on each hour from `start` until before `end`."""
    first_minute_s = (SECONDS_PER_MINUTE - SECONDS_PER_HOUR) / 2

    def columns(hours: Array) -> list[Array]:
        minutes = hours[:, None] + np.arange(first_minute_s, SECONDS_PER_HOUR / 2, SECONDS_PER_MINUTE)
        levels = world.level(minutes.ravel(), waves=False).reshape(minutes.shape).mean(axis=1)
        return [levels, *world.atmosphere(hours)]

    hours = range(math.ceil(start / SECONDS_PER_HOUR) * SECONDS_PER_HOUR, int(end), SECONDS_PER_HOUR)
    _write(path, ["level", *Atmosphere._fields], hours, columns)


def _write(path: Path, names: list[str], all_times: range, columns: Callable[[Array], Sequence[Array]]) -> None:
    row_format = "%s,%.4f" + ",%.1f" * (len(names) - 1) + "\n"
    with whole_file(path) as scratch, scratch.open("w") as file:
        file.write(",".join(["time", *names]) + "\n")
        for first in range(0, len(all_times), CHUNK_ROWS):
            times = np.array(all_times[first : first + CHUNK_ROWS])
            texts = np.datetime_as_string(times.astype("M8[s]"), timezone="UTC")
            values = (column.tolist() for column in columns(times.astype(float)))
            file.writelines(row_format % cells for cells in zip(texts.tolist(), *values, strict=True))
