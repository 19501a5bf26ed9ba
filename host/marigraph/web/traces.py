"""The de-tided traces of alerts, thinned for a screen and cached, because an event has many and many watch it."""

import time
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from marigraph.service.alarms.desk import AlarmDesk
from marigraph.store.alarms import Alarm
from marigraph.store.columns import Column
from marigraph.store.reader import Store
from marigraph.store.waves import Wave, read_wave, wave_period
from marigraph.waves import measure_wave, smooth
from marigraph.web.cache import BudgetedCache
from marigraph_core.protocol.entries import INTERVAL_S

TRACES_CPU_FRACTION = 0.08
MIN_TRACE_LIFETIME_S = 2.0
MAX_TRACE_LIFETIME_S = 60.0
MIN_GAP_S = 120  # No line is drawn across a gap of this length, unless the station's records are that far apart.
GAP_INTERVALS = 2.5


@dataclass(frozen=True)
class WaveRequest:
    """The wave of one station. Times are Unix seconds, and the rest is as in `Alarm`."""

    station: str
    onset: float
    end: float | None = None
    peak: float | None = None
    drill: int | None = None

    @classmethod
    def of(cls, alarms: list[Alarm]) -> "WaveRequest":
        """Join one station's wave alarms, because an alert may end and be raised again within one event."""
        first = min(alarms, key=lambda alarm: alarm.onset)
        assert first.station
        ends = [alarm.end for alarm in alarms if alarm.end is not None]
        peak = max((alarm.peak for alarm in alarms if alarm.peak is not None), key=abs, default=None)
        return cls(first.station, first.onset, max(ends) if len(ends) == len(alarms) else None, peak, first.drill)


class Traces:
    """Any thread may call."""

    def __init__(self, store: Store, desk: AlarmDesk) -> None:
        self._store = store
        self._desk = desk
        self._cache = BudgetedCache[Wave](TRACES_CPU_FRACTION, MIN_TRACE_LIFETIME_S, MAX_TRACE_LIFETIME_S)

    def get(
        self, request: WaveRequest, points: int, period: tuple[float, float] | None = None, sharing: int = 1
    ) -> Wave:
        """Return a wave whose trace is smoothed, and thinned to about `points` values that keep every extreme.

        Args:
            request: Which wave.
            points: The most values to draw.
            period: The trace's start and end, if not the alert's own.
            sharing: How many traces are being shown together.
        """
        since, until = period or wave_period(request.onset, request.end)
        key = (request, points, since, until)
        return self._cache.get(key, lambda: _thin(self._read(request, since, until), points), sharing)

    def _read(self, request: WaveRequest, since: float, until: float) -> Wave:
        if not request.drill:
            return read_wave(self._store, request.station, request.onset, request.end, request.peak, (since, until))
        # A drill's wave is in no record.
        times = np.arange(since, min(until, time.time()), INTERVAL_S, dtype=float)
        residual = self._desk.drill(request.drill).departure(request.station, times)
        return Wave(measure_wave(times, residual, request.onset, request.peak), False, times, residual)


def _thin(wave: Wave, points: int) -> Wave:
    """Keep the lowest and highest value of each block of records, and mark each gap with a NaN."""
    smoothed = smooth(wave.times, wave.residual)
    times = wave.times[~np.isnan(smoothed)]
    values = smoothed[~np.isnan(smoothed)]
    if len(times) < 2:
        return replace(wave, times=times, residual=values)
    kept = _extreme_rows(values, points)
    spacings = np.diff(times)
    before_gaps = np.flatnonzero(spacings > max(MIN_GAP_S, GAP_INTERVALS * float(np.median(spacings))))
    gap_times = times[before_gaps] + spacings[before_gaps] / 2
    rows = np.searchsorted(times[kept], gap_times)
    return replace(wave, times=np.insert(times[kept], rows, gap_times), residual=np.insert(values[kept], rows, np.nan))


def _extreme_rows(values: Column, points: int) -> NDArray[np.intp]:
    block_length = -(-2 * len(values) // points)
    blocks = np.pad(values, (0, -len(values) % block_length), mode="edge").reshape(-1, block_length)
    starts = np.arange(len(blocks)) * block_length
    return np.unique([*(starts + blocks.argmin(axis=1)), *(starts + blocks.argmax(axis=1)), len(values) - 1])
