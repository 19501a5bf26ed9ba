"""Samples on a regular grid: one slot to each sampling interval, with empty slots where samples are missing."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from marigraph_core.cleaning.samples import Codes, Floats, Indices, Samples

# A longer gap gets no more slots than this, which is as long as the spike test's window.
_MOST_SLOTS_IN_A_GAP = 12


class Slots(NamedTuple):
    """One element to a slot."""

    time: Floats  # always increasing
    level: Floats
    reason: Codes
    sensor_error: Floats


def empty_slots(time: Floats) -> Slots:
    """Return slots with no samples at these times."""
    return Slots(time, np.full(len(time), np.nan), np.zeros(len(time), np.int8), np.zeros(len(time)))


@dataclass
class SlotGrid:
    """Places samples in slots. A slot's time is the sample's time plus `time_offset`, so that it never steps back."""

    last_time: float = math.nan  # as it was given
    time_offset: float = 0.0

    def place(self, samples: Samples, interval: float) -> tuple[Slots, Indices]:
        """Return the slots up to the last of these samples, and the slot of each sample."""
        last_time = self.last_time if math.isfinite(self.last_time) else samples.time[0] - interval
        gaps = np.diff(samples.time, prepend=last_time)
        forward_gaps = np.where(gaps > 0, gaps, interval)
        offsets = self.time_offset + np.cumsum(forward_gaps - gaps)
        times = np.append(last_time + self.time_offset, samples.time + offsets)
        places = np.cumsum(np.round(forward_gaps / interval).clip(1, _MOST_SLOTS_IN_A_GAP).astype(np.intp)) - 1
        self.last_time = float(samples.time[-1])
        self.time_offset = float(offsets[-1])

        slots = empty_slots(np.interp(np.arange(places[-1] + 1), np.append(-1, places), times))
        slots.level[places] = samples.level
        slots.reason[places] = samples.reason
        if samples.sensor_error is not None:
            slots.sensor_error[places] = np.nan_to_num(samples.sensor_error)
        return slots, places

    def next_times(self, count: int, interval: float) -> Floats:
        """Return the times of the slots that would come next."""
        return self.last_time + self.time_offset + interval * np.arange(1.0, count + 1)
