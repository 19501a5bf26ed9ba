"""The tide that a forecast stands on. Unlike a `Tide`, it has sidebands, and no table of named constituents."""

from typing import Any, Self

import numpy as np
import pandas as pd

from marigraph.forecast.hours import TOLERANCE_H, Array, to_hours
from marigraph.tides import Waves
from marigraph_core.units import HOURS_PER_DAY, MICROSECONDS_PER_SECOND, SECONDS_PER_HOUR

_SPARE_H = 30 * HOURS_PER_DAY  # computed beyond those that are asked for


class FittedTide:
    """Waves with their complex constants, about a mean level. All are in metres."""

    def __init__(self, waves: Waves, constants: Array, mean: float) -> None:
        self.waves = waves
        self.constants = constants
        self.mean = mean
        self._cache = (0.0, np.empty(0))  # a first hour, and the tide less its mean from then on

    def at_times(self, times: pd.DatetimeIndex) -> Array:
        """Return the tide at any times."""
        return self.at_hours(to_hours(times))

    def at_hours(self, hours: Array) -> Array:
        """Return the tide at any hours since 1970."""
        return self._without_mean(hours) + self.mean

    def hourly(self, first_hour: float, count: int) -> Array:
        """Return the tide in `count` consecutive hours.

        They are cached, and the cache grows forwards, since the next forecast asks for nearly the same hours.
        """
        cached_from, cached = self._cache
        skipped = round(first_hour - cached_from)
        if not 0 <= skipped <= len(cached) or abs(first_hour - cached_from - skipped) > TOLERANCE_H:
            cached_from = first_hour
            cached = np.empty(0)
            skipped = 0
        if skipped + count > len(cached):
            new_rows = np.arange(len(cached), skipped + count + _SPARE_H)
            cached = np.concatenate([cached, self._without_mean(cached_from + new_rows)])
            self._cache = (cached_from, cached)
        return cached[skipped : skipped + count] + self.mean

    def copy(self) -> Self:
        """Return the same tide with an empty cache."""
        return type(self)(self.waves, self.constants, self.mean)

    def to_arrays(self) -> dict[str, Any]:
        """Return what `from_arrays` needs."""
        waves = {"latitude": self.waves.latitude, "carriers": self.waves.names, "offsets": self.waves.offsets}
        return waves | {"constants": self.constants, "mean": self.mean}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> Self:
        """Rebuild a saved tide."""
        waves = Waves(arrays["latitude"].item(), arrays["carriers"].tolist(), offsets=arrays["offsets"])
        return cls(waves, arrays["constants"], arrays["mean"].item())

    def _without_mean(self, hours: Array) -> Array:
        return self.waves.synthesise(self.constants, hours_to_microseconds(hours))


def hours_to_microseconds(hours: Array) -> Array:
    """Return times as the tidal code counts them, rounded to the second."""
    return np.asarray(np.rint(hours * SECONDS_PER_HOUR).astype(np.int64) * MICROSECONDS_PER_SECOND)
