"""Noticing that a record's clock jumps, as it does when summer time is labelled UTC. `review` finds the details."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from marigraph.text import counted
from marigraph.tides.arrays import Floats, Integers
from marigraph.tides.least_squares import robust_sigma
from marigraph.tides.times import DAY_US, HOUR_US, from_microseconds

_WINDOW_DAYS = 15  # on each side of a jump; a stormy spell can shift the tide for nearly half of that
_LEAST_JUMP_H = 0.5
_LEAST_JUMP_SIGMAS = 3  # of the usual change from one day to the next
_LEAST_READINGS_PER_DAY = 8
_LONGEST_INTERVAL_US = 3 * HOUR_US
_LEAST_SHARE_OF_TRUE_CLOCK = 0.25  # a clock that held for less of the record is taken to be the wrong one


@dataclass(frozen=True)
class ClockJumps:
    """The days on which the tide moves against the time stamps."""

    times_us: Integers
    sizes_h: Floats  # by which the stamps become later
    possible_bias_h: float = 0.0  # by which the fitted tide may be early or late as a result

    @property
    def notes(self) -> tuple[str, ...]:
        """What to tell the user."""
        if not len(self.times_us):
            return ()
        first = from_microseconds(self.times_us)[0]
        size = counted(int(abs(self.sizes_h[0])), "hour")
        others = f", and on {counted(len(self.times_us) - 1, 'more date')}" if len(self.times_us) > 1 else ""
        return (
            f"The clock seems to jump by about {size} near {first:%Y-%m-%d}{others}, as it does when summer "
            "time is labelled UTC. The phases may be wrong, and their intervals have been widened: give the true time "
            "zone, or find the corrections with `marigraph review`.",
        )


def find_clock_jumps(times_us: Integers, fitted: Floats, residuals: Floats) -> ClockJumps:
    """Look for steps in the daily lag of the levels behind the fitted tide.

    The lag itself says little, because the fit's seasonal constituents absorb most of a summer's shift.
    """
    days, lags_h = _daily_lags(times_us, fitted, residuals)
    if len(days) < 2 * _WINDOW_DAYS:
        return ClockJumps(days[:0], lags_h[:0])
    medians = np.median(sliding_window_view(lags_h, _WINDOW_DAYS), axis=1)
    steps_h = medians[_WINDOW_DAYS:] - medians[:-_WINDOW_DAYS]
    least_h = max(_LEAST_JUMP_H, _LEAST_JUMP_SIGMAS * robust_sigma(np.diff(lags_h)))
    # One jump shows on a run of days, and lies in the middle of that run.
    above = np.flatnonzero(np.abs(steps_h) >= least_h)
    runs = np.split(above, 1 + np.flatnonzero(np.diff(above) > _WINDOW_DAYS)) if len(above) else []
    positions = np.array([run[len(run) // 2] for run in runs], int)
    # The fit absorbs part of a jump, and clocks are usually wrong by whole hours.
    sizes_h = np.sign(steps_h[positions]) * np.maximum(np.round(np.abs(steps_h[positions])), 1)
    positions += _WINDOW_DAYS
    return ClockJumps(days[positions] * DAY_US, sizes_h, _possible_bias_h(positions, sizes_h, len(days)))


def _daily_lags(times_us: Integers, fitted: Floats, residuals: Floats) -> tuple[Integers, Floats]:
    """Regress each day's residuals on the tide's rate of fall: a tide that is late leaves just that shape."""
    spans_us = times_us[2:] - times_us[:-2]
    usable = np.flatnonzero((spans_us > 0) & (spans_us <= 2 * _LONGEST_INTERVAL_US))
    fall_m_per_h = (fitted[usable] - fitted[usable + 2]) / spans_us[usable] * HOUR_US
    residuals = residuals[usable + 1]
    first_day = times_us[0] // DAY_US
    day_of_row = times_us[usable + 1] // DAY_US - first_day
    counts = np.bincount(day_of_row)
    fall_m_per_h -= (np.bincount(day_of_row, fall_m_per_h) / counts.clip(1))[day_of_row]
    energy = np.bincount(day_of_row, fall_m_per_h**2)
    days = np.flatnonzero((counts >= _LEAST_READINGS_PER_DAY) & (energy > 0))
    return first_day + days, np.bincount(day_of_row, fall_m_per_h * residuals)[days] / energy[days]


def _possible_bias_h(positions: Integers, sizes_h: Floats, day_count: int) -> float:
    """The fit follows the record's mean clock. Return how far that is from any clock that could be the true one."""
    steps = np.zeros(day_count)
    steps[positions] = sizes_h
    clocks_h = np.cumsum(steps)
    candidates = np.quantile(clocks_h, [_LEAST_SHARE_OF_TRUE_CLOCK, 1 - _LEAST_SHARE_OF_TRUE_CLOCK])
    # The spread covers the case in which a jump was missed, so that the clocks seem to differ by more.
    return float(max(np.abs(candidates - clocks_h.mean()).max(), clocks_h.std()))
