"""How far the sun warms a stock sonar's own thermometer above the air, learned from the levels.

A warm thermometer lengthens the range. When a cloud passes, the range follows the solar radiation within minutes,
and the sea does not. So a regression of the range on lagged radiation finds the heating with no reference level.
"""

import math
from typing import Any

import numpy as np

from marigraph_core.units import SECONDS_PER_DAY, SECONDS_PER_MINUTE
from marigraph_gauge.compensation import thermal_lags
from marigraph_gauge.compensation.multiscale_regression import MultiscaleRegression

# --- Learning

# A bare sensor gains about 10 °C, and a shaded probe nothing. The prior mean is zero, so that neither is harmed.
PRIOR_SIGMA_C = 1.7  # for each coefficient
PRIOR_COMMON_SIGMA_C = 0.5  # for all of them together
MEMORY_S = 30 * SECONDS_PER_DAY  # The sun's path, and so the shadows on the sensor, change with the season.
NOISE_RANGE_MM = (3.0, 40.0)
LEAST_INTERVALS_PER_MINUTE = 9

# --- Applying it

# A new estimate is phased in at this rate, which is 2.5 cm an hour at 5 m: too slow to look like a wave.
PHASE_IN_C_PER_S = 3.0 / 3600
MODEL_ERROR_SHARE = 0.07  # No sum of lags is exactly a real housing.
KNOWN_SIGMA_C = 2.0
HIGH_SUN = thermal_lags.Exposure(radiation=850.0, wind_speed=4.0, elevation_sine=0.85)
SWING_TIME_CONSTANT_S = 1800.0  # Changes that are faster than this could pass for a tsunami.


class SunHeating:
    """Call `advance` and then `learn` once for each interval."""

    def __init__(self) -> None:
        size = thermal_lags.TERMS
        prior = PRIOR_SIGMA_C**2 * np.eye(size) + PRIOR_COMMON_SIGMA_C**2
        self._regression = MultiscaleRegression(prior, MEMORY_S / SECONDS_PER_MINUTE, NOISE_RANGE_MM)
        self.is_measured = False  # whether there is a reading of the sun
        self.swing_sigma_c = 0.0  # the standard deviation of recent swings that the model may have missed
        self._time = -math.inf
        self._terms = np.zeros(size)  # of `thermal_lags`
        self._slow_terms = np.zeros(size)
        self._pending_c = 0.0  # the part of the estimate that is not yet applied
        self._minute = -math.inf
        self._minute_sums = np.zeros(size + 1)  # of the regressors and the range
        self._minute_count = 0

    @property
    def heating_c(self) -> float:
        """The heating to correct for now. It never jumps."""
        return self._estimate_c() - self._pending_c

    @property
    def sigma_c(self) -> float:
        """The standard uncertainty of `heating_c`, while the sun is measured."""
        model_error_c = MODEL_ERROR_SHARE * self._estimate_c()
        return math.hypot(self._regression.sigma(self._terms), model_error_c, self._pending_c)

    @property
    def full_sun_heating_c(self) -> float | None:
        """What has been learned: the steady heating under a high sun in a moderate breeze. None until it is known."""
        terms = thermal_lags.steady(HIGH_SUN)
        is_known = self._regression.sigma(terms) < KNOWN_SIGMA_C
        return float(terms @ self._regression.coefficients) if is_known else None

    def advance(self, time: float, exposure: thermal_lags.Exposure | None) -> None:
        """Move on to the interval that starts at `time`. `exposure` is None with no fresh reading of the sun."""
        elapsed_s = time - self._time if time > self._time else math.inf
        self._time = time
        self._pending_c -= math.copysign(min(abs(self._pending_c), PHASE_IN_C_PER_S * elapsed_s), self._pending_c)
        if exposure and self.is_measured:
            self._terms = thermal_lags.advance(self._terms, exposure, elapsed_s)
        elif exposure or self.is_measured:
            # When the reading goes or returns, the estimate changes but the housing does not.
            before_c = self._estimate_c()
            self._terms = thermal_lags.steady(exposure) if exposure else np.zeros_like(self._terms)
            self._slow_terms = self._terms
            self._pending_c += self._estimate_c() - before_c
            self._regression.interrupt()
        self.is_measured = exposure is not None

        retention = math.exp(-elapsed_s / SWING_TIME_CONSTANT_S)
        self._slow_terms = self._terms + retention * (self._slow_terms - self._terms)
        swing_sigma_c = self._regression.sigma(self._terms - self._slow_terms)
        self.swing_sigma_c = max(swing_sigma_c, retention * self.swing_sigma_c)

    def learn(self, range_mm: float, share_per_c: float) -> None:
        """Take the interval's range to the water, corrected for all but the sun, and the share that one degree adds."""
        minute = self._time // SECONDS_PER_MINUTE
        if minute != self._minute:
            self._close_minute(follows=minute == self._minute + 1)
            self._minute = minute
        self._minute_sums[:-1] += share_per_c * self._terms
        self._minute_sums[-1] += range_mm
        self._minute_count += 1

    def snapshot(self) -> dict[str, Any]:
        """Return the state as plain numbers."""
        return {
            "regression": self._regression.snapshot(),
            "time": self._time if self.is_measured else None,
            "terms": self._terms.tolist(),
            "pending_c": self._pending_c,
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Go on from a snapshot. Raise KeyError, TypeError or ValueError if it is damaged."""
        self._regression.restore(state["regression"])
        if state["time"] is not None:
            self._time = float(state["time"])
            self._terms = np.array(state["terms"], float).reshape(self._terms.shape)
            self._slow_terms = self._terms
            self._pending_c = float(state["pending_c"])
            self.is_measured = True
        if not math.isfinite(self.heating_c):
            raise ValueError("it holds impossible numbers")

    def _estimate_c(self) -> float:
        return float(self._terms @ self._regression.coefficients)

    def _close_minute(self, *, follows: bool) -> None:
        is_complete = self._minute_count >= LEAST_INTERVALS_PER_MINUTE
        if is_complete:
            means = self._minute_sums / self._minute_count
            before_c = self._estimate_c()
            self._regression.add(means[:-1], means[-1])
            self._pending_c += self._estimate_c() - before_c
        if not (is_complete and follows):
            self._regression.interrupt()
        self._minute_sums[:] = 0
        self._minute_count = 0
