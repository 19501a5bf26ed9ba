"""The arrival time, height and period of a wave, measured on de-tided levels."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# A moving average of this length hides wind waves, and takes less than 2% from a wave with a period of five minutes.
SMOOTHING_S = 30
LEAD_IN_S = 1800  # The water in this time before the onset shows the usual noise.
ARRIVAL_SEARCH_S = 600  # The water may begin to move this long before the alert is raised.
RECORD_DELAY_S = 120  # Records may end this long before the onset, because the alert is published ahead of them.
NOISE_SIGMAS = 3
MIN_NOISE_M = 0.02
MIN_REVERSAL_FRACTION = 0.25  # A reversal smaller than this fraction of the largest residual is a ripple.


@dataclass(frozen=True)
class WaveMeasures:
    """What has been seen of a wave so far. A measure is None until the levels can show it.

    Attributes:
        arrival: When the water left its usual noise, in Unix seconds.
        crest: The highest residual, in metres.
        trough: The lowest residual, in metres.
        height: The largest single rise or fall, in metres. It never shrinks as more levels come.
        period: The median time from crest to crest, in seconds.
    """

    arrival: float
    crest: float | None = None
    trough: float | None = None
    height: float | None = None
    period: float | None = None


def smooth(times: Floats, residual: Floats) -> Floats:
    """Return the centred moving average of `residual`, whose `times` are Unix seconds. A missing value stays NaN."""
    series = pd.Series(residual, pd.to_datetime(np.rint(times * 1000).astype(np.int64), unit="ms"))
    averaged = series.rolling(f"{SMOOTHING_S}s", center=True, closed="both").mean().to_numpy()
    return np.where(np.isnan(residual), np.nan, averaged)


def is_before_wave(times: Floats, onset: float) -> NDArray[np.bool_]:
    """Return which `times` show the undisturbed water just before an alert's onset. All are in Unix seconds."""
    return (times >= onset - LEAD_IN_S) & (times < onset - ARRIVAL_SEARCH_S)


def measure_wave(times: Floats, residual: Floats, onset: float, peak: float | None = None) -> WaveMeasures:
    """Measure the wave that raised an alert.

    Args:
        times: Unix seconds, in order. They should start half an hour before `onset`, to show the usual noise.
        residual: The level minus the tide, in metres, or NaN.
        onset: When the alert was raised, in Unix seconds.
        peak: The largest residual that the gauge has reported, in metres. It comes some seconds before the records.
    """
    smoothed = smooth(times, residual)
    # The newest averages still lack half of their window. Using them would let the height shrink later.
    usable = ~np.isnan(smoothed) & (times <= times.max(initial=-np.inf) - SMOOTHING_S / 2)
    times = times[usable]
    smoothed = smoothed[usable]
    if not (times >= onset - RECORD_DELAY_S).any():
        return WaveMeasures(arrival=onset, height=abs(peak) if peak else None)

    noise = _noise_amplitude(smoothed[is_before_wave(times, onset)])
    arrival = _pick_arrival(times, smoothed, onset, noise)
    wave_times = times[times >= arrival]
    wave = smoothed[times >= arrival]
    min_reversal = max(MIN_REVERSAL_FRACTION * float(np.abs(wave).max()), 2 * noise)
    turns = _turning_points(wave, min_reversal)

    # The gauge's peak is a departure from the tide, so the water has risen or fallen by at least that much.
    extremes = [float(wave.min()), float(wave.max()), peak or 0.0]
    height = max(_largest_swing(wave, turns), *map(abs, extremes))
    return WaveMeasures(
        arrival=arrival,
        crest=round(max(extremes), 3),
        trough=round(min(extremes), 3),
        height=round(height, 3),
        period=_median_period(wave_times[turns]),
    )


def _noise_amplitude(quiet_residual: Floats) -> float:
    if not len(quiet_residual):
        return MIN_NOISE_M
    return max(NOISE_SIGMAS * float(quiet_residual.std()), MIN_NOISE_M)


def _pick_arrival(times: Floats, residual: Floats, onset: float, noise: float) -> float:
    """Return the last time before the onset at which the residual was within the noise."""
    in_search_window = (times >= onset - ARRIVAL_SEARCH_S) & (times <= onset)
    quiet_times = times[in_search_window & (np.abs(residual) <= noise)]
    if len(quiet_times):
        return float(quiet_times[-1])
    return min(onset, float(times[-1]))


def _turning_points(wave: Floats, min_reversal: float) -> list[int]:
    """Return the index of each crest and trough from which the water has since come back by `min_reversal`."""
    levels = wave.tolist()
    turns = []
    extreme = 0  # The index of the furthest point of the present rise or fall.
    direction = 0  # 1 while the water rises, -1 while it falls, and 0 until it first moves.
    for index, level in enumerate(levels):
        change = level - levels[extreme]
        if direction * change > 0:
            extreme = index
        elif abs(change) >= min_reversal:
            if direction:
                turns.append(extreme)
            extreme = index
            direction = 1 if change > 0 else -1
    return turns


def _largest_swing(wave: Floats, turns: list[int]) -> float:
    """Return the largest rise or fall. The first, from the arrival, and the one in progress both count."""
    starts = [0, *turns]
    ends = [*turns, len(wave) - 1]
    return max(float(np.ptp(wave[start : end + 1])) for start, end in zip(starts, ends, strict=True))


def _median_period(turn_times: Floats) -> float | None:
    if len(turn_times) < 2:
        return None
    if len(turn_times) == 2:
        return round(2 * float(turn_times[1] - turn_times[0]))
    return round(float(np.median(turn_times[2:] - turn_times[:-2])))
