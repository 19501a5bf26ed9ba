"""What really happened at the simulated station, as CSV, to hold a gauge's output against."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from marigraph_core.files import whole_file
from marigraph_core.protocol.entries import INTERVAL
from marigraph_gauge.sensors.maxbotix import RATE
from marigraph_gauge.simulator.recorded import Array
from marigraph_gauge.simulator.world import HOUR, Atmosphere, World

ROWS = 2000  # at a time, so that memory does not grow with the period


def interval_means(world: World, starts: Array) -> Array:
    """The water's mean over the 5 s from each start, waves included."""
    times = starts[:, None] + (np.arange(INTERVAL * RATE) + 0.5) / RATE
    return np.asarray(world.level(times.ravel()).reshape(times.shape).mean(axis=1))


def write_intervals(world: World, start: float, end: float, path: Path) -> None:
    """`time,level` for each whole interval, stamped with its start as a record is."""
    stamps = range(int(-(-start // INTERVAL)) * INTERVAL, int(end) - INTERVAL + 1, INTERVAL)
    _write(path, ["level"], stamps, lambda times: [interval_means(world, times)])


def write_hours(world: World, start: float, end: float, path: Path) -> None:
    """The mean level and the weather, centred on each hour from `start` until before `end`."""

    def columns(hours: Array) -> list[Array]:
        minutes = hours[:, None] + np.arange(30 - HOUR / 2, HOUR / 2, 60)
        levels = world.level(minutes.ravel(), waves=False).reshape(minutes.shape).mean(axis=1)
        return [levels, *world.atmosphere(hours)]

    _write(path, ["level", *Atmosphere._fields], range(int(-(-start // HOUR)) * HOUR, int(end), HOUR), columns)


def _write(path: Path, names: list[str], stamps: range, columns: Callable[[Array], Sequence[Array]]) -> None:
    row = "%s,%.4f" + ",%.1f" * (len(names) - 1) + "\n"
    with whole_file(path) as scratch, scratch.open("w") as file:
        file.write(",".join(["time", *names]) + "\n")
        for first in range(0, len(stamps), ROWS):
            times = np.array(stamps[first : first + ROWS])
            text = np.datetime_as_string(times.astype("M8[s]"), timezone="UTC")
            values = (column.tolist() for column in columns(times.astype(float)))
            file.writelines(row % cells for cells in zip(text.tolist(), *values, strict=True))
