"""When did a step happen? The daily means give its date roughly, and a jump between two samples may give it exactly."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from marigraph.review.changes import Change
from marigraph.review.residuals import MAD_TO_SIGMA, Floats, TimedLevels, as_floats, predict, robust_sigma
from marigraph.tides import Tide
from marigraph_core.units import SECONDS_PER_DAY

SEARCH_S = 120 * SECONDS_PER_DAY  # on each side of the date that the daily means prefer
DAILY_WEIGHT = 0.5  # the sea's slow swings make the daily means surer of a date than they should be
INTERPOLATION_NEIGHBOURS = 4  # on each side
LASTING_SAMPLES = 4  # a jump must still be there in the mean of this many, which a spike is not
NOISE_SAMPLES = 97
SMALLEST_NOISE_M = 0.002
OUTLIER_SIGMAS = 4
TAIL_FREEDOM = 6  # of the Student's t that describes the residual's jumps
LEAST_JUMP_SCORE = 5  # standard deviations
LEAST_JUMP_PROBABILITY = 0.8
LEAST_LASTING_SHARE = 1 / 3  # of a jump, in the mean of the samples after it
SCAN_PIECE_S = 2 * SEARCH_S  # a whole record is scanned in pieces, which bounds the memory
MOST_JUMPS_IN_A_PIECE = 10  # the plainest are kept
SHORTEST_OUTAGE_S = SECONDS_PER_DAY  # a gap so long often ends with a repair, which may move the sensor
OUTAGE_RISK_S = 180 * SECONDS_PER_DAY  # an outage is taken to bring as many steps as so long a time in service


@dataclass(frozen=True)
class StepTiming:
    """The result of `time_step`."""

    time: float
    uncertainty_days: float  # half the span that holds the step with a chance of 90%
    jump_m: float = 0.0  # the step between two samples, if it is plain to see
    jump_sigma_m: float = np.inf
    is_after_outage: bool = False

    def jump_score(self, size: float) -> float:
        """Return the jump in standard deviations, or 0 if there is none of about this size."""
        return abs(self.jump_m) / self.jump_sigma_m if abs(self.jump_m - size) <= abs(size) / 2 else 0.0


def time_step(samples: TimedLevels, tide: Tide, step: Change, midnights: Floats, log_likelihoods: Floats) -> StepTiming:
    """Find the sample at which a step most likely happened, by Bayes's rule.

    Args:
        samples: The record's levels.
        tide: Fitted to them.
        step: As found in the daily means.
        midnights: The starts of the days around it.
        log_likelihoods: From the daily means, for a step at each of those midnights.
    """
    best_day = max(int(log_likelihoods.argmax()), 1)
    since = max(midnights[best_day - 1] - SEARCH_S, midnights[0])
    near = samples.between(since, min(midnights[best_day] + SEARCH_S, midnights[-1] + SECONDS_PER_DAY))
    intervals = np.diff(near.times, prepend=near.times[0])
    jumps, lasting_jumps = _jumps(near, tide)

    # Within a day, the daily means allow a step as much as at the better of its two ends.
    day = (np.searchsorted(midnights, near.times, "right") - 1).clip(0)
    log_chances = DAILY_WEIGHT * np.maximum(log_likelihoods, np.append(log_likelihoods[1:], -np.inf))[day]
    # A gap has had more time in which to hold the step.
    log_chances += np.log(np.maximum(intervals, 1) + OUTAGE_RISK_S * (intervals >= SHORTEST_OUTAGE_S))
    log_chances += _log_likelihood_ratios(jumps, step) + _log_likelihood_ratios(lasting_jumps, step)
    chances = np.exp(log_chances - log_chances.max())
    chances /= chances.sum()

    best = int(chances.argmax())
    jump_sigma = float(_local_sigmas(jumps)[best])
    is_plain = (
        chances[best] >= LEAST_JUMP_PROBABILITY
        and jumps[best] * np.sign(step.size) >= LEAST_JUMP_SCORE * jump_sigma
        and lasting_jumps[best] / step.size >= LEAST_LASTING_SHARE
    )
    if is_plain:
        return StepTiming(near.times[best], 0, float(jumps[best]), jump_sigma)
    early, middle, late = np.searchsorted(np.cumsum(chances), [0.05, 0.5, 0.95])
    return StepTiming(near.times[middle], (near.times[late] - near.times[max(early - 1, 0)]) / SECONDS_PER_DAY / 2)


def outage_ends(samples: TimedLevels) -> list[StepTiming]:
    """Return the first time after each long gap."""
    ends = samples.times[1:][np.diff(samples.times) >= SHORTEST_OUTAGE_S]
    return [StepTiming(time, 0, is_after_outage=True) for time in ends]


def plain_jumps(samples: TimedLevels, tide: Tide) -> list[StepTiming]:
    """Return the jumps between two samples that stand out from the noise, and that last."""
    timings = []
    for since in np.arange(samples.times[0], samples.times[-1], SCAN_PIECE_S):
        # The pieces overlap, because a jump cannot be judged at the end of one.
        piece = samples.between(since - SECONDS_PER_DAY, since + SCAN_PIECE_S + SECONDS_PER_DAY)
        if len(piece.times) < NOISE_SAMPLES:
            continue
        jumps, lasting_jumps = _jumps(piece, tide)
        sigmas = _local_sigmas(jumps)
        is_own = (piece.times >= since) & (piece.times < since + SCAN_PIECE_S)
        scores = (jumps.abs() / sigmas)[is_own & (lasting_jumps / jumps >= LEAST_LASTING_SHARE)]
        plainest = scores[scores >= LEAST_JUMP_SCORE].nlargest(MOST_JUMPS_IN_A_PIECE).index
        timings += [StepTiming(piece.times[row], 0, float(jumps[row]), float(sigmas[row])) for row in plainest]
    return timings


def _jumps(samples: TimedLevels, tide: Tide) -> "tuple[pd.Series[float], pd.Series[float]]":
    """Return the residual's jump at each sample, and the same between the means of a few samples on each side."""
    intervals = np.diff(samples.times, prepend=samples.times[0])
    is_after_gap = intervals > 2 * np.median(intervals)
    residuals = pd.Series(samples.levels - predict(tide, samples.times))
    means = residuals.rolling(LASTING_SAMPLES).mean()
    lasting_jumps = (means.shift(1 - LASTING_SAMPLES) - means.shift(1)).mask(is_after_gap)
    return _unexpected_rises(residuals.diff().mask(is_after_gap)), lasting_jumps


def _unexpected_rises(rises: "pd.Series[float]") -> "pd.Series[float]":
    """Return each rise of the residual, less what the rises around it imply. That is the best estimate of a jump."""
    shifts = [shift for shift in range(-INTERPOLATION_NEIGHBOURS, INTERPOLATION_NEIGHBOURS + 1) if shift]
    around = np.column_stack([rises.shift(shift).fillna(0) for shift in shifts])
    limit = OUTLIER_SIGMAS * max(robust_sigma(as_floats(rises)), SMALLEST_NOISE_M)
    is_usual = (rises.abs() <= limit).to_numpy() & (np.abs(around) <= limit).all(axis=1)
    coefficients = np.linalg.lstsq(around[is_usual], rises.to_numpy()[is_usual], rcond=None)[0]
    return pd.Series(rises.to_numpy() - around @ coefficients)


def _local_sigmas(jumps: "pd.Series[float]") -> Floats:
    medians = jumps.abs().rolling(NOISE_SAMPLES, min_periods=1, center=True).median()
    return np.asarray(np.fmax(MAD_TO_SIGMA * medians.to_numpy(), SMALLEST_NOISE_M))


def _log_likelihood_ratios(jumps: "pd.Series[float]", step: Change) -> Floats:
    """Return how much better each jump is explained by the step than by noise. It is 0 where the jump is unknown."""
    noise = _local_sigmas(jumps)
    with_step = _log_t_density(as_floats(jumps - step.size), np.hypot(noise, step.sigma / 2))
    return np.nan_to_num(with_step - _log_t_density(as_floats(jumps), noise))


def _log_t_density(errors: Floats, scales: Floats) -> Floats:
    return np.asarray(-(TAIL_FREEDOM + 1) / 2 * np.log1p((errors / scales) ** 2 / TAIL_FREEDOM) - np.log(scales))
