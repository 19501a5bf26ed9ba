"""Applies each hour's correction to its samples, and hands the hours' means to the model."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from marigraph_core.acoustics import STANDARD_PRESSURE
from marigraph_core.cleaning.samples import Floats
from marigraph_core.cleaning.weather.model import (
    CORRECTION_COLUMNS,
    PRESSURE_FACTOR,
    PRESSURE_OFFSET,
    TEMPERATURE_FACTOR,
    TEMPERATURE_OFFSET,
    WIND_OFFSET,
    HourlyModel,
    fade_out,
)
from marigraph_core.cleaning.weather.saved_arrays import from_plain, to_plain
from marigraph_core.cleaning.weather.terms import INPUT_COLUMNS, LEVEL, PRESSURE, TEMPERATURE
from marigraph_core.units import PLAUSIBLE_WEATHER, SECONDS_PER_HOUR, SECONDS_PER_YEAR

SNAPSHOT_VERSION = 1
BLOCK_SAMPLES = 16_384  # This many stay in the processor's cache.
NEVER_SEEN_S = -1e15

_LIMITS = np.array(
    [PLAUSIBLE_WEATHER[name] for name in ("pressure", "wind_speed", "wind_direction", "air_temperature")]
)


class WeatherFilter:
    """Removes the weather's part from the level, using only the past. It starts as the inverse barometer.

    Args:
        interval: The seconds between samples.
    """

    def __init__(self, interval: float) -> None:
        self._interval_s = interval
        self._model = HourlyModel(interval)
        self._last_time = math.nan
        self._time_offset_s = 0.0  # This is added to times to keep them going forward.
        self._open_hour = np.zeros((2, INPUT_COLUMNS))  # a row of sums, and a row of counts
        self._corrections = np.zeros((2, CORRECTION_COLUMNS))  # at the start of the open hour, and at its end
        # The last pressure and temperature, and their times.
        self._held_values = np.zeros(2)
        self._held_times = np.full(2, NEVER_SEEN_S)

    def feed(
        self,
        time: Floats,
        level: Floats,
        pressure: Floats,
        wind_speed: Floats,
        wind_direction: Floats,
        air_temperature: Floats,
    ) -> Floats:
        """Return `level_filtered` for the next samples. NaN and implausible weather count as missing.

        Args:
            time: Seconds from any origin.
            level: Metres.
            pressure: hPa.
            wind_speed: m/s.
            wind_direction: Degrees.
            air_temperature: °C.
        """
        filtered = np.array(level, dtype=float)
        for first in range(0, len(time), BLOCK_SAMPLES):
            block = slice(first, first + BLOCK_SAMPLES)
            weather = np.array([pressure[block], wind_speed[block], wind_direction[block], air_temperature[block]])
            filtered[block] -= self._weathers_part(time[block], _inputs(weather, level[block]))
        return filtered

    @property
    def temperature_error(self) -> float:
        """How much the measured level rises with the air's temperature, in m/°C. Under 0.001 on a good gauge."""
        return self._model.history.temperature_error

    def shift_datum(self, metres: float) -> None:
        """Say that levels will be this much higher from now on."""
        sums, counts = self._open_hour
        sums[LEVEL] += metres * counts[LEVEL]
        self._model.history.shift_datum(metres)

    def datum_changed(self) -> None:
        """Say that levels from now on cannot be compared with earlier ones. What each stretch has taught is kept."""
        self._open_hour[:, LEVEL] = 0
        self._model.history.datum_changed()

    def snapshot(self) -> dict[str, Any]:
        """Return the state as plain numbers. A change to its keys, or to their meaning, needs a new version."""
        return {
            "version": SNAPSHOT_VERSION,
            "clock": to_plain([self._last_time, self._time_offset_s]),
            "open_hour": to_plain(self._open_hour),
            "recipes": to_plain(self._corrections),
            "held": to_plain([self._held_values, self._held_times]),
        } | self._model.snapshot()

    @classmethod
    def restore(cls, interval: float, snapshot: dict[str, Any]) -> "WeatherFilter":
        """Return a filter that goes on from a snapshot. Raise ValueError if it is damaged or of another version."""
        restored = cls(interval)
        try:
            if snapshot["version"] != SNAPSHOT_VERSION:
                raise ValueError(f"it is of version {snapshot['version']}, and this release reads {SNAPSHOT_VERSION}")
            restored._last_time, restored._time_offset_s = from_plain(snapshot["clock"], (2,)).tolist()
            restored._open_hour = from_plain(snapshot["open_hour"], (2, INPUT_COLUMNS))
            restored._corrections = from_plain(snapshot["recipes"], (2, CORRECTION_COLUMNS))
            restored._held_values, restored._held_times = from_plain(snapshot["held"], (2, 2))
            restored._model.restore(snapshot)
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise ValueError(f"The weather filter's saved state cannot be read: {error}.") from error
        return restored

    def _weathers_part(self, time: Floats, inputs: Floats) -> Floats:
        if math.isnan(self._last_time):
            self._last_time = float(time[0])
            self._corrections[:] = self._model.begin(int(time[0] // SECONDS_PER_HOUR))
        open_hour = int((self._last_time + self._time_offset_s) // SECONDS_PER_HOUR)
        time = self._monotonic(time)
        hour_indices = (time // SECONDS_PER_HOUR).astype(int) - open_hour
        by_hour = self._corrections_by_hour(open_hour, hour_indices, inputs)

        # Each hour's correction is interpolated from the last hour's, so that there are no steps.
        into_hour = time / SECONDS_PER_HOUR - open_hour - hour_indices
        new_share = np.minimum(into_hour + self._interval_s / SECONDS_PER_HOUR, 1)
        correction = by_hour[hour_indices].T * (1 - new_share) + by_hour[hour_indices + 1].T * new_share

        values, weights = self._hold(time, inputs[[PRESSURE, TEMPERATURE]])
        factors = correction[[PRESSURE_FACTOR, TEMPERATURE_FACTOR]]
        offsets = correction[[PRESSURE_OFFSET, TEMPERATURE_OFFSET]]
        metres: Floats = (weights * (factors * values + offsets)).sum(axis=0) + correction[WIND_OFFSET]
        return metres

    def _monotonic(self, time: Floats) -> Floats:
        """Return times that never go back, as they do when the origin changes, nor leap by more than a year."""
        steps = time - np.concatenate([[self._last_time], time[:-1]])
        allowed_steps = np.where(steps < 0, self._interval_s, np.minimum(steps, SECONDS_PER_YEAR))
        offsets: Floats = self._time_offset_s + np.cumsum(allowed_steps - steps)
        self._last_time = float(time[-1])
        self._time_offset_s = float(offsets[-1])
        return time + offsets

    def _corrections_by_hour(self, open_hour: int, hour_indices: NDArray[np.int_], inputs: Floats) -> Floats:
        """Hand the hours that have ended to the model. Return the correction at each hour's start, and at the end."""
        is_known = np.isfinite(inputs)
        starts = np.flatnonzero(np.concatenate([[True], hour_indices[1:] != hour_indices[:-1]]))
        totals = np.zeros((hour_indices[-1] + 1, 2, INPUT_COLUMNS))  # by hour, then sums or counts, then input
        by_start = np.add.reduceat([np.where(is_known, inputs, 0), is_known], starts, axis=2)
        totals[hour_indices[starts]] = by_start.transpose(2, 0, 1)
        totals[0] += self._open_hour
        self._open_hour = totals[-1].copy()
        if len(totals) == 1:
            return self._corrections
        with np.errstate(invalid="ignore"):
            means = totals[:-1, 0] / totals[:-1, 1]
        corrections = np.concatenate([self._corrections, self._model.advance(open_hour, means)])
        self._corrections = corrections[-2:].copy()
        return corrections

    def _hold(self, time: Floats, values: Floats) -> tuple[Floats, Floats]:
        """Return the latest pressure and temperature at each time, and how much each still counts."""
        # This counts from 1, and is 0 where the latest value came before this block.
        latest = np.maximum.accumulate(np.isfinite(values) * np.arange(1, len(time) + 1), axis=1)
        held_values = np.where(latest, values[[[0], [1]], latest - 1], self._held_values[:, None])
        held_times = np.where(latest, time[latest - 1], self._held_times[:, None])
        self._held_values = held_values[:, -1].copy()
        self._held_times = held_times[:, -1].copy()
        return held_values, fade_out((time - held_times) / SECONDS_PER_HOUR)


def _inputs(weather: Floats, level: Floats) -> Floats:
    """Return a row for each of the input columns, from rows of pressure, wind speed, direction and temperature."""
    is_plausible = (weather >= _LIMITS[:, :1]) & (weather <= _LIMITS[:, 1:])
    pressure, speed, direction, temperature = np.where(is_plausible, weather, np.nan)
    angle = np.radians(np.where(speed == 0, 0, direction))  # A calm has no direction.
    return np.array(
        [pressure - STANDARD_PRESSURE, speed, speed * np.sin(angle), speed * np.cos(angle), temperature, level]
    )
