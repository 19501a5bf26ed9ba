"""The background: how much this sea usually moves. It is a median over days, so that no one event can raise it."""

from dataclasses import dataclass, field

import numpy as np

from marigraph_core.cleaning import parameters
from marigraph_core.cleaning.samples import Floats, Indices, Mask
from marigraph_core.cleaning.tide import TIDAL_CYCLE_S
from marigraph_core.units import SECONDS_PER_DAY, SECONDS_PER_MINUTE

# Time is cut into segments. A ring buffer keeps the peaks of the last week's segments.
SEGMENT_S = 10.0 * SECONDS_PER_MINUTE
_RING_SEGMENTS = 1024
_MEMORY_SEGMENTS = round(parameters.BACKGROUND_DAYS * SECONDS_PER_DAY / SEGMENT_S)
# What was learned from many segments is kept until at least this many calm ones can replace it.
_FEWEST_TO_REPLACE = 36

# The rows of `peaks` are the bands, and then the range of the water.
_ROWS = len(parameters.BANDS) + 1


@dataclass
class Background:
    """The peaks of each ten minutes, and what is usual among them."""

    segment_numbers: Floats = field(default_factory=lambda: np.full(_RING_SEGMENTS, -np.inf))
    peaks: Floats = field(default_factory=lambda: np.full((_ROWS, _RING_SEGMENTS), np.nan))
    in_alert: Floats = field(default_factory=lambda: np.zeros(_RING_SEGMENTS))
    usual: Floats = field(default_factory=lambda: np.full(_ROWS, np.nan))
    segments_learned: Floats = field(default_factory=lambda: np.zeros(_ROWS))

    @property
    def daily_peak(self) -> Floats:
        """For each band, the largest wave of a usual day, in metres. It is NaN while that is not known."""
        return self.usual[:-1]

    @property
    def usual_range(self) -> float:
        """The usual range of the water over CALM_WINDOW_S, in metres. It is zero while that is not known."""
        return float(np.nan_to_num(self.usual[-1]))

    def record(self, time: Floats, band_wave: Floats, recent_range: Floats) -> None:
        """Keep the peaks of these measures, which are NaN where they were not seen."""
        numbers, starts = _segments(time)
        slots = _slots(numbers)
        reused = slots[self.segment_numbers[slots] != numbers]
        self.peaks[:, reused] = np.nan
        self.in_alert[reused] = 0
        self.segment_numbers[slots] = numbers
        peaks = np.fmax.reduceat(np.vstack([band_wave, recent_range]), starts, axis=1)
        self.peaks[:, slots] = np.fmax(self.peaks[:, slots], peaks)

    def exclude(self, time: Floats, in_alert: Mask) -> None:
        """Keep the segments of an alert out of what is usual."""
        self.in_alert[_slots(time[in_alert] // SEGMENT_S)] = 1

    def sea_state(self, time: Floats) -> Floats:
        """Return for each band and time the median peak of the hours before. A wave must last hours to move it."""
        numbers, starts = _segments(time)
        ages = 2 + np.arange(round(parameters.SEA_STATE_S / SEGMENT_S))
        peaks = np.sort(self._band_peaks(numbers[:, None] - ages), axis=2)  # NaN sorts last
        count = np.isfinite(peaks).sum(axis=2, keepdims=True)
        median = np.take_along_axis(peaks, np.maximum(count - 1, 0) // 2, axis=2)[..., 0]
        return _for_each_sample(median, starts, len(time))

    def recurring(self, time: Floats) -> Floats:
        """Return for each band and time the lesser of its peaks one tide ago and two tides ago."""
        numbers, starts = _segments(time)
        reach = round(parameters.RECURRING_TOLERANCE_S / SEGMENT_S)
        tides_ago = np.round(np.array([1, 2]) * TIDAL_CYCLE_S / SEGMENT_S)
        ages = tides_ago[:, None] + np.arange(-reach, reach + 1)
        peak_of_each_tide = np.fmax.reduce(self._band_peaks(numbers[:, None, None] - ages), axis=3)
        return _for_each_sample(np.fmin.reduce(peak_of_each_tide, axis=2), starts, len(time))

    def learn(self) -> None:
        """Work out what is usual, from the latest segments that had no alert."""
        order = np.argsort(self.segment_numbers)
        for row, peaks in enumerate(self.peaks[:, order[self.in_alert[order] == 0]]):
            peaks = peaks[np.isfinite(peaks)][-_MEMORY_SEGMENTS:]
            if len(peaks) < max(1, min(self.segments_learned[row], _FEWEST_TO_REPLACE)):
                continue
            self.segments_learned[row] = len(peaks)
            if row < len(parameters.BANDS):
                # A record of under five days is cut into five parts all the same.
                days = min(parameters.BACKGROUND_DAYS, len(peaks))
                peaks = np.maximum.reduceat(peaks, np.arange(days) * len(peaks) // days)
            self.usual[row] = np.sort(peaks)[len(peaks) // 2]

    def _band_peaks(self, numbers: Floats) -> Floats:
        slots = _slots(numbers)
        return np.where(self.segment_numbers[slots] == numbers, self.peaks[:-1, slots], np.nan)


def _segments(time: Floats) -> tuple[Floats, Indices]:
    """Return the numbers of the segments that these times lie in, and where each of them starts."""
    numbers = time // SEGMENT_S
    starts = np.flatnonzero(numbers != np.append(np.nan, numbers[:-1]))
    return numbers[starts], starts


def _slots(numbers: Floats) -> Indices:
    return numbers.astype(np.intp) % _RING_SEGMENTS


def _for_each_sample(of_segments: Floats, starts: Indices, size: int) -> Floats:
    known = np.where(np.isnan(of_segments), 0.0, of_segments)
    return np.repeat(known, np.append(starts[1:], size) - starts, axis=1)
