"""Statistics of a moving window that ends at each element, so that none of them looks ahead.

Before the first element, the input is taken to repeat that element.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from marigraph_core.cleaning import parameters
from marigraph_core.cleaning.samples import Floats, Indices, Mask

# The filter of `white_noise`: its notch, and how much it amplifies white noise.
_NOTCH = 2 * math.cos(2 * math.pi / 6.5)
_NOISE_GAIN = float(np.linalg.norm(np.convolve([1, -2, 1], [1, -_NOTCH, 1])))


def lagged(values: Floats, lag: int) -> Floats:
    """Return the value `lag` elements earlier."""
    lag = min(lag, len(values))
    shifted = np.empty_like(values)
    shifted[:lag] = values[0]
    shifted[lag:] = values[: len(values) - lag]
    return shifted


def difference(values: Floats, lag: int = 1, order: int = 1) -> Floats:
    """Return the backward difference of the given order."""
    for _ in range(order):
        values = values - lagged(values, lag)
    return values


def moving_mean(values: Floats, window: int) -> Floats:
    """Return the mean of the last `window` elements. The input must hold no NaN."""
    if window == 1:
        return values
    totals = np.cumsum(values - values[0])
    mean: Floats = values[0] + (totals - lagged(totals, window)) / window
    return mean


def moving_max(values: Floats, window: int) -> Floats:
    """Return the largest of the last `window` elements, ignoring NaN."""
    covered = 1
    # Each pass doubles the window, so a long window costs only a few passes.
    while covered < window:
        lag = min(covered, window - covered)
        values = np.fmax(values, lagged(values, lag))
        covered += lag
    return values


def moving_min(values: Floats, window: int) -> Floats:
    """Return the smallest of the last `window` elements, ignoring NaN."""
    return -moving_max(-values, window)


def moving_range(values: Floats, window: int) -> Floats:
    """Return the largest less the smallest of the last `window` elements, ignoring NaN."""
    return moving_max(values, window) - moving_min(values, window)


def quantiles_before(values: Floats, window: int, quantiles: tuple[float, ...]) -> Floats:
    """Return a row for each quantile of the `window` elements before each element but the first `window`."""
    windows = sliding_window_view(values[:-1].astype(np.float32), window)
    return np.sort(windows, axis=1)[:, [int(quantile * window) for quantile in quantiles]].T.astype(float)


def latest_index(mask: Mask) -> Indices:
    """Return the index of the latest True element up to each element, or -1 if there is none."""
    return np.maximum.accumulate(np.where(mask, np.arange(len(mask)), -1))


def held(values: Floats) -> Floats:
    """Return the values with each NaN replaced by the latest known value, if there is one."""
    return values[np.maximum(latest_index(np.isfinite(values)), 0)]


def interpolated(values: Floats) -> Floats:
    """Return the values with each NaN filled on a straight line, or zeros if all are NaN.

    This does use the element after a gap, so read the result only at elements that were known.
    """
    known = np.flatnonzero(np.isfinite(values))
    if len(known) == len(values):
        return values
    if not len(known):
        return np.zeros(len(values))
    return np.interp(np.arange(len(values)), known, values[known])


def samples_in(seconds: float, interval: float) -> int:
    """Return how many samples span this time, and at least one."""
    return max(1, round(seconds / interval))


def white_noise(values: Floats, lag: int) -> Floats:
    """Return a scale of sample-to-sample noise, whose largest value over ten elements is about its standard deviation.

    It is the output of a high-pass filter that passes neither a slope nor a wave of about six samples, and little of
    any longer wave. The largest of ten values of white noise is about 1.7 standard deviations.
    """
    bend = difference(values, lag, order=2)
    filtered = bend - _NOTCH * lagged(bend, lag) + lagged(bend, 2 * lag)
    return np.abs(filtered) / (1.7 * _NOISE_GAIN)


def longest_bridge_s(interval: float) -> float:
    """Return the longest gap across which the water is followed. It always spans a spike."""
    return max(parameters.LONGEST_BRIDGE_S, (parameters.VERDICT_DELAY_SAMPLES + 2.5) * interval)
