"""The tide that a forecast stands on: constituents and their slow modulations, summed at any times."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from marigraph.forecast.record import Array, times_of
from marigraph.tides import Waves

STEPS = 144  # a day, on the grid that serves times between the hours
DAYS_AT_ONCE = 1024


@dataclass(frozen=True)
class Lines:
    """Each line is a named constituent, with its nodal factor, moved by an offset in cycles an hour."""

    latitude: float
    carriers: Array
    offsets: Array

    @cached_property
    def _waves(self) -> tuple[Waves, Array]:
        names, which = np.unique(self.carriers, return_inverse=True)
        return Waves(self.latitude, names.tolist()), which

    @property
    def frequencies(self) -> Array:
        waves, which = self._waves
        return np.asarray(waves.frequencies[which] + self.offsets)

    def at_midnight(self, days: Array) -> Array:
        """The unit wave of each line at the start of each day since 1970."""
        waves, which = self._waves
        offsets, whose = np.unique(self.offsets, return_inverse=True)
        moved = np.exp(2j * np.pi * np.outer(24 * days, offsets))
        return np.asarray(waves.basis(times_of(24.0 * days)).take(which, axis=1) * moved.take(whose, axis=1))

    def turn(self, hours: Array) -> Array:
        """What each line is multiplied by in so many hours."""
        return np.asarray(np.exp(2j * np.pi * np.outer(hours, self.frequencies)))

    def over(self, first: float, count: int) -> Array:
        """The unit waves for `count` hours from `first`."""
        day, clock = np.divmod(int(first) + np.arange(count), 24)
        waves = self.at_midnight(np.arange(day[0], day[-1] + 1))[day - day[0]]
        return np.asarray(waves * self.turn(np.arange(24) + first - int(first))[clock])


@dataclass(frozen=True)
class Harmonics:
    lines: Lines
    constants: Array  # complex, in metres
    mean: float
    # An hourly forecast asks for nearly the same year of tide each time.
    _kept: list[tuple[float, Array]] = field(default_factory=lambda: [(0.0, np.empty(0))], repr=False, compare=False)

    def hourly(self, first: float, count: int) -> Array:
        start, levels = self._kept[0]
        skip = round(first - start)
        if skip < 0 or skip + count > len(levels) or abs(first - start - skip) > 1e-6:
            day, clock = divmod(first, 24)
            skip = int(clock)
            days = np.arange(int(day), int(day) + count * 5 // 96 + 10)  # a quarter more than was asked
            levels = self._on(days, np.arange(24) + clock - skip).ravel()
            levels.flags.writeable = False
            self._kept[0] = first - skip, levels
        return levels[skip : skip + count]

    def at(self, hours: Array) -> Array:
        """Cubic interpolation on a ten-minute grid, which is within 0.1 mm."""
        day, steps = np.divmod(hours * (STEPS / 24), STEPS)
        days, row = np.unique(day, return_inverse=True)
        grid = self._on(days.astype(int), np.arange(-1, STEPS + 2) * (24 / STEPS)).ravel()
        cell, x = row * (STEPS + 3) + steps.astype(int), steps % 1
        a, b, c, d = (grid[cell + k] for k in range(4))
        return np.asarray(b + x * (c - a / 3 - b / 2 - d / 6 + x * ((a + c) / 2 - b + x * ((d - a) / 6 + (b - c) / 2))))

    def _on(self, days: Array, clock: Array) -> Array:
        """Levels by day and time of day. Two real columns for each line make the sum one matrix product."""
        turns = (self.lines.turn(clock) * self.constants).conj().view(float).T
        levels = np.empty((len(days), len(clock)))
        for first in range(0, len(days), DAYS_AT_ONCE):
            some = slice(first, first + DAYS_AT_ONCE)
            levels[some] = self.lines.at_midnight(days[some]).view(float) @ turns
        return levels + self.mean
