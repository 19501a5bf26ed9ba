"""Long faults: half a day or more in which the levels are not the sea's. Shorter ones are the cleaner's work."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from marigraph.review.findings import Finding
from marigraph.review.residuals import DayGrid, Floats, robust_sigma, runs, timestamp
from marigraph_core.units import HOURS_PER_DAY, SECONDS_PER_HOUR

Mask = NDArray[np.bool_]

WINDOW_H = 25  # two semidiurnal tides
LEAST_HOURS_IN_WINDOW = 13
SHORTEST_FAULT_H = 12
LONGEST_PAUSE_H = 72  # faults that are closer than this are one
SIGMAS = 8  # storms are so much rougher than ordinary days that a usual limit would be far too low
STILL_M = 0.001  # an hour's change that counts as none
LEAST_TIDE_IN_STILL_RUN_M = 0.1
LEAST_GAIN_ERROR = 0.25
NO_TIDE_GAIN = 0.3  # no flood or storm damps a tide to this share of its range
LEAST_MISSING_TIDE_M_PER_H = 0.04  # the sea itself can change a small tide by a large share
LEAST_LOST_TIDE_M_PER_H = 0.02  # where nearly all is missing; a lake's fitted "tide" is smaller
LEAST_NOISE_M = 0.1
LEAST_EXCURSION_M = 0.3


@dataclass(frozen=True)
class FaultCheck:
    """The faults that were found, and their hours on the grid."""

    findings: list[Finding]
    is_faulty: Mask


def check_tide_shape(grid: DayGrid, levels: Floats, tide: Floats) -> FaultCheck:
    """Find where the levels stand still, show too little or too much tide, or are far rougher than usual.

    Args:
        grid: The record's days.
        levels: Its hourly levels on `grid`.
        tide: The fitted tide there.
    """
    levels = levels.ravel()
    tide = np.where(np.isnan(levels), np.nan, tide.ravel())
    residuals = levels - tide
    residuals -= np.nanmedian(residuals)
    # Hour-to-hour rises are compared, because a surge or a datum shift counts for little in them.
    level_rises = np.diff(levels, prepend=np.nan)
    tide_rises = np.diff(tide, prepend=np.nan)
    misfits = np.abs(level_rises - tide_rises)
    usual_misfit = np.nanmedian(misfits)
    is_stuck = _is_stuck(levels, tide)
    is_rough = _window(misfits).median().to_numpy() > max(LEAST_NOISE_M, SIGMAS * usual_misfit)

    findings = []
    is_faulty = np.zeros(len(levels), bool)
    for first, end in _periods(is_stuck | is_rough | _has_wrong_gain(level_rises, tide_rises), np.isfinite(levels)):
        stuck_hours = first + np.flatnonzero(is_stuck[first:end])
        is_mostly_stuck = len(stuck_hours) > np.isfinite(levels[first:end]).sum() / 2
        if is_mostly_stuck:  # the hour on each side may be partly stuck too
            hours = slice(max(stuck_hours[0] - 1, 0), min(stuck_hours[-1] + 2, len(levels)))
        else:
            hours = slice(*_sharpened(first, end, misfits))
        gain = np.nansum(level_rises[hours] * tide_rises[hours]) / max(np.nansum(tide_rises[hours] ** 2), 1e-12)
        if is_mostly_stuck:
            evidence = "The level stands still while the tide rises and falls: the sensor is stuck."
        elif abs(gain - 1) > LEAST_GAIN_ERROR:
            evidence = f"The levels show {max(gain, 0):.0%} of the tide's range, as from a blocked well or wrong scale."
        elif is_rough[hours].any():
            evidence = (
                f"The residual changes by {np.nanmedian(misfits[hours]):.2f} m in a typical hour, where "
                f"{usual_misfit:.3f} m is usual. A tsunami or a strong seiche would look the same."
            )
        else:
            continue
        has_tide = np.nanstd(tide_rises[hours]) > LEAST_LOST_TIDE_M_PER_H
        confident = bool(is_mostly_stuck or (has_tide and abs(gain) < NO_TIDE_GAIN))
        findings.append(_fault(grid, hours.start, hours.stop, residuals[hours], evidence, confident))
        is_faulty[hours] = True
    return FaultCheck(findings, is_faulty.reshape(grid.hours.shape))


def check_excursions(grid: DayGrid, anomalies: Floats, sigmas: Floats) -> list[Finding]:
    """Find days whose mean lies far from all that the weather and the other gauges explain.

    Args:
        grid: The record's days.
        anomalies: Each day's mean residual in metres, less what is explained and any datum shifts.
        sigmas: Their usual scatter.
    """
    is_far = np.abs(anomalies) > np.maximum(SIGMAS * sigmas, np.minimum(LEAST_EXCURSION_M, 4 * SIGMAS * sigmas))
    findings = []
    for first, end in runs(is_far):
        if end - first == 1 and abs(anomalies[first]) < 2 * SIGMAS * sigmas[first]:
            continue  # the references explain a storm's worst day poorly
        evidence = (
            f"The daily mean is {anomalies[first:end].mean():+.2f} m from what is expected, where "
            f"{sigmas[first:end].mean():.3f} m is usual. A great storm or flood could do the same."
        )
        hours = (first * HOURS_PER_DAY, end * HOURS_PER_DAY)
        findings.append(_fault(grid, *hours, anomalies[first:end], evidence, confident=False))
    return findings


def _window(values: Floats) -> "pd.api.typing.Rolling[pd.Series[float]]":
    return pd.Series(values).rolling(WINDOW_H, min_periods=LEAST_HOURS_IN_WINDOW, center=True)


def _has_wrong_gain(level_rises: Floats, tide_rises: Floats) -> Mask:
    """The gain is the share of the tide's range that the levels show, in a window around each hour."""
    if np.nanstd(tide_rises) < robust_sigma(level_rises - tide_rises):
        return np.zeros(len(level_rises), bool)  # the weather moves this water more than the tide does
    tide_strength = np.sqrt(np.maximum(_window(tide_rises**2).mean().to_numpy(), STILL_M**2))
    gains = _window(level_rises * tide_rises).mean().to_numpy() / tide_strength**2
    # The gain is known less well when the tide is weak, so its significance is judged in metres an hour.
    missing_tide = (1 - gains) * tide_strength
    is_significant = np.abs(missing_tide) > SIGMAS * robust_sigma(missing_tide)
    is_large = np.abs(missing_tide) > np.where(
        gains < NO_TIDE_GAIN, LEAST_LOST_TIDE_M_PER_H, LEAST_MISSING_TIDE_M_PER_H
    )
    return np.asarray((np.abs(gains - 1) > LEAST_GAIN_ERROR) & is_significant & is_large)


def _is_stuck(levels: Floats, tide: Floats) -> Mask:
    is_stuck = np.zeros(len(levels), bool)
    for first, end in runs(np.abs(np.diff(levels)) < STILL_M):
        hours = slice(first, end + 1)
        if end - first >= SHORTEST_FAULT_H:
            is_stuck[hours] = np.ptp(tide[hours]) > LEAST_TIDE_IN_STILL_RUN_M or end - first > 2 * HOURS_PER_DAY
    return is_stuck


def _periods(is_wrong: Mask, has_level: Mask) -> list[tuple[int, int]]:
    """Join the wrong hours into periods, and leave out the short ones."""
    is_wrong = is_wrong & has_level
    periods: list[tuple[int, int]] = []
    for first, end in runs(is_wrong):
        if periods and first - periods[-1][1] <= LONGEST_PAUSE_H:
            first = periods.pop()[0]
        periods.append((first, end))
    return [(first, end) for first, end in periods if is_wrong[first:end].sum() >= SHORTEST_FAULT_H]


def _sharpened(first: int, end: int, misfits: Floats) -> tuple[int, int]:
    """A window blurs a period's ends. Return the nearby run of hours whose misfit is, in sum, most above the usual."""
    start = max(first - WINDOW_H, 0)
    inside = misfits[first:end][np.isfinite(misfits[first:end])]
    if not len(inside):
        return first, end
    limit = np.sqrt(np.nanmedian(misfits) * np.median(inside))
    sums = np.concatenate([[0], np.nancumsum(np.clip(misfits[start : end + WINDOW_H] - limit, -limit, limit))])
    best_end = int((sums - np.minimum.accumulate(sums)).argmax())
    best_first = best_end - int(sums[best_end::-1].argmin())
    return (start + best_first, start + best_end) if best_end - best_first >= SHORTEST_FAULT_H else (first, end)


def _fault(grid: DayGrid, first: int, end: int, errors: Floats, evidence: str, confident: bool) -> Finding:
    since = grid.hours.flat[first] - SECONDS_PER_HOUR / 2
    until = grid.hours.flat[end - 1] + SECONDS_PER_HOUR / 2
    size = round(float(np.sqrt(np.nanmean(errors**2))), 3)
    return Finding("fault", timestamp(since), timestamp(until), size, evidence, confident)
