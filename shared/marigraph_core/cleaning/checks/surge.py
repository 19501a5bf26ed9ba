"""The surge test: levels that stay further from the tide than any surge that this station could have."""

import math
from dataclasses import dataclass, field

import numpy as np

from marigraph_core.cleaning import parameters, rolling
from marigraph_core.cleaning.history import History
from marigraph_core.cleaning.samples import Codes, Floats
from marigraph_core.cleaning.tide import TIDAL_CYCLE_S
from marigraph_core.quality import Reason


@dataclass
class Moments:
    """Running sums, from which a mean and a standard deviation follow."""

    count: float = 0.0
    total: float = 0.0
    squares: float = 0.0

    @property
    def mean(self) -> float:
        """The mean of the values so far."""
        return self.total / self.count

    @property
    def deviation(self) -> float:
        """Their standard deviation."""
        return math.sqrt(max(self.squares / self.count - self.mean**2, 0.0))

    def add(self, values: Floats) -> None:
        """Take more values."""
        self.count += len(values)
        self.total += float(values.sum())
        self.squares += float(values @ values)


@dataclass
class SurgeTest:
    """Learns the mean and the spread of the residual, which is the level less the tide."""

    interval: float
    mean: float = math.nan
    variance: float = math.nan
    age_s: float = 0.0
    sides: History = field(default_factory=History)
    suspect_until: float = -math.inf
    plausible: Moments = field(default_factory=Moments)
    implausible: Moments = field(default_factory=Moments)

    def check(self, time: Floats, residual: Floats, still_s: Floats) -> Codes:
        """Return IMPLAUSIBLE, STUCK or NONE for each residual. `still_s` is how long the level has not moved."""
        surge = residual - self.mean
        sigmas = np.where(surge > 0, parameters.SURGE_SIGMAS, parameters.NEGATIVE_SURGE_SIGMAS)
        limit = np.maximum(parameters.SMALLEST_IMPLAUSIBLE_M, sigmas * math.sqrt(self.variance))
        # A few days say little about the spread, and about the tide too. So the first limit is doubled.
        limit *= 1 + parameters.SURGE_REVIEW_S / max(self.age_s, parameters.SURGE_REVIEW_S)
        side = np.where(np.abs(surge) > limit, np.sign(surge), 0.0)

        # A tsunami goes as far, but it swings back within the hour. So does a spike, within three samples.
        needed = rolling.samples_in(parameters.SURGE_PERSISTENCE_S, self.interval)
        needed = max(needed, parameters.VERDICT_DELAY_SAMPLES + 1)
        known = np.isfinite(residual)
        sides = self.sides.extend(side[known], needed, 0.0)
        beyond = np.zeros(len(time), bool)
        beyond[known] = np.abs(rolling.moving_mean(sides, needed)[needed:]) > 1 - 0.5 / needed

        # A faulty level passes through the right one now and then, so a whole tide must be plausible again.
        suspect_until = np.maximum.accumulate(np.where(beyond, time + TIDAL_CYCLE_S, self.suspect_until))
        self.suspect_until = float(suspect_until[-1])
        suspect = known & (time < suspect_until)
        self.plausible.add(residual[known & ~suspect])
        self.implausible.add(residual[suspect])

        reason = np.where(suspect, Reason.IMPLAUSIBLE, Reason.NONE).astype(np.int8)
        far = np.abs(surge) > np.maximum(parameters.STUCK_DISTANCE_M, limit)
        reason[far & (still_s >= max(parameters.STUCK_AFTER_S, 3 * self.interval))] = Reason.STUCK
        return reason

    def learn(self, tide_is_known: bool) -> None:
        """Update the mean and the spread, once enough residuals have come from a tide that is known."""
        seconds = (self.plausible.count + self.implausible.count) * self.interval
        if tide_is_known and seconds < parameters.SURGE_REVIEW_S:
            return
        if tide_is_known:
            self._review()
        self.plausible = Moments()
        self.implausible = Moments()

    def _review(self) -> None:
        usual = self.plausible
        if self.implausible.count > usual.count:
            # A residual that is far off but as steady as ever shows a new datum, and no fault.
            if self.implausible.deviation < 2 * math.sqrt(self.variance):
                self.mean = self.implausible.mean
            return
        if self.implausible.count:
            return  # the levels beside a fault may be faulty too
        if math.isnan(self.mean):
            self.mean = usual.mean
            self.variance = usual.deviation**2
        seconds = usual.count * self.interval
        self.age_s = min(self.age_s + seconds, max(parameters.MEMORY_S, seconds))
        weight = seconds / self.age_s
        # A fault that grows slowly must not teach that it is usual, so one review counts as twice the spread at most.
        variance = min(usual.deviation**2 + (usual.mean - self.mean) ** 2, 4 * self.variance)
        self.variance += weight * (variance - self.variance)
        self.mean += weight * (usual.mean - self.mean)
