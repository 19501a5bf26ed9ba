"""The tide to expect, learned from the gauge's own levels by recursive Bayesian least squares.

The fit is made on changes of the level, not on the level. A surge or a new datum then does not disturb it.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from marigraph_core.cleaning import parameters
from marigraph_core.cleaning.samples import Floats
from marigraph_core.units import SECONDS_PER_HOUR

# Each constituent's period in hours, and its likely amplitude in metres at a port of which nothing is known.
CONSTITUENTS = {
    "Q1": (26.868357, 0.05),
    "O1": (25.819342, 0.25),
    "P1": (24.065890, 0.1),
    "K1": (23.934470, 0.3),
    "MU2": (12.871758, 0.06),
    "N2": (12.658348, 0.25),
    "NU2": (12.626004, 0.06),
    "M2": (12.420601, 1.5),
    "L2": (12.191620, 0.06),
    "S2": (12.0, 0.4),
    "K2": (11.967235, 0.12),
    "MK3": (8.177140, 0.03),
    "MN4": (6.269174, 0.05),
    "M4": (6.210301, 0.2),
    "MS4": (6.103339, 0.08),
    "M6": (4.140200, 0.08),
    "2MS6": (4.092388, 0.04),
    "M8": (3.105150, 0.02),
}
_PERIODS_H, _AMPLITUDES_M = np.array(list(CONSTITUENTS.values())).T
_FREQUENCIES = 2 * np.pi / (_PERIODS_H * SECONDS_PER_HOUR)
_PRIOR_INFORMATION = np.diag(np.tile(_AMPLITUDES_M**-2, 2))
_TERMS = len(_PRIOR_INFORMATION)

TIDAL_CYCLE_S = CONSTITUENTS["M2"][0] * SECONDS_PER_HOUR

# The tide is worked out at this spacing, and is a straight line in between, which errs by 2 mm at most.
KNOT_S = 300.0
_OUTLIER_SIGMAS = 3


def _harmonics(time: Floats) -> Floats:
    angles = time[:, None] * _FREQUENCIES
    return np.hstack([np.cos(angles), np.sin(angles)])


@dataclass
class ExpectedTide:
    """A sum of tidal constituents about a mean of zero."""

    interval: float
    coefficients: Floats = field(default_factory=lambda: np.zeros(_TERMS))
    # The two sides of the normal equations, without the prior.
    information: Floats = field(default_factory=lambda: np.zeros((_TERMS, _TERMS)))
    projection: Floats = field(default_factory=lambda: np.zeros(_TERMS))
    age_s: float = 0.0  # for how long it has learned
    joining_offset: float = 0.0  # added to `height`, this keeps the tide from jumping when it learns
    # The trusted levels that it has not yet learned from.
    new_times: Floats = field(default_factory=lambda: np.empty(0))
    new_levels: Floats = field(default_factory=lambda: np.empty(0))

    @property
    def is_known(self) -> bool:
        """Whether a whole tidal cycle has been seen."""
        return self.age_s >= TIDAL_CYCLE_S

    def height(self, time: Floats) -> Floats:
        """Return the tide in metres at increasing times, which are in seconds."""
        if self.interval >= KNOT_S:
            return _harmonics(time) @ self.coefficients
        earlier = np.floor(time / KNOT_S)
        earlier = earlier[np.diff(earlier, prepend=-np.inf) > 0]
        knots = np.column_stack([earlier, earlier + 1]).ravel()
        knots = knots[np.diff(knots, prepend=-np.inf) > 0] * KNOT_S
        return np.interp(time, knots, _harmonics(knots) @ self.coefficients)

    def observe(self, time: Floats, level: Floats) -> None:
        """Keep trusted levels for the next `learn`. The others are NaN."""
        known = np.isfinite(level)
        self.new_times = np.concatenate([self.new_times, time[known]])
        self.new_levels = np.concatenate([self.new_levels, level[known]])

    def learn(self, now: float) -> None:
        """Update the constituents from the levels that were observed since the last call."""
        design, change = self._changes()
        if not len(change):
            # The last level may yet be the start of a change.
            self.new_times = self.new_times[-1:]
            self.new_levels = self.new_levels[-1:]
            return
        seconds = len(self.new_times) * self.interval
        self.age_s += seconds
        noise_variance = self._noise_variance()
        self.new_times = np.empty(0)
        self.new_levels = np.empty(0)

        # Errors beyond what the fit's own uncertainty explains are waves or faults, so such a period teaches little.
        covariance = np.linalg.inv(self.information + _PRIOR_INFORMATION)
        explained = _OUTLIER_SIGMAS**2 * ((design @ covariance) * design).sum(axis=1)
        error = change - design @ self.coefficients
        variance = parameters.TIDE_NOISE_M**2 + noise_variance + np.maximum(error**2 - explained, 0).mean()

        retained = math.exp(-seconds / parameters.MEMORY_S)
        self.information = retained * self.information + design.T @ design / variance
        self.projection = retained * self.projection + design.T @ change / variance
        height_before = self.height(np.array([now]))[0]
        self.coefficients = np.linalg.solve(self.information + _PRIOR_INFORMATION, self.projection)
        self.joining_offset += float(height_before - self.height(np.array([now]))[0])

    def _noise_variance(self) -> float:
        """Return the variance that sample-to-sample noise leaves in the change between two means."""
        if len(self.new_levels) < 3 or self.interval >= KNOT_S:
            return 0.0
        # The second difference of white noise has six times its variance.
        sample_variance = float(np.mean(np.diff(self.new_levels, 2) ** 2)) / 6
        return 2 * sample_variance * self.interval / KNOT_S

    def _changes(self) -> tuple[Floats, Floats]:
        """Return the changes of the harmonics and of the level, between means that follow each other with no gap."""
        if not len(self.new_times):
            return np.empty((0, _TERMS)), np.empty(0)
        starts = np.flatnonzero(np.diff(self.new_times // KNOT_S, prepend=-np.inf))
        counts = np.diff(starts, append=len(self.new_times))
        time = np.add.reduceat(self.new_times, starts) / counts
        level = np.add.reduceat(self.new_levels, starts) / counts
        adjacent = np.diff(time) < 2 * max(KNOT_S, self.interval)
        return np.diff(_harmonics(time), axis=0)[adjacent], np.diff(level)[adjacent]
