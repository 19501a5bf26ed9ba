"""Corrects each sample by the recipe for its hour, and hands the hours' means to the model."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from marigraph_core.cleaning.samples import Floats
from marigraph_core.cleaning.weather.model import Model, presence
from marigraph_core.cleaning.weather.terms import HOUR, LEVEL, PRESSURE, STANDARD_PRESSURE, TEMPERATURE, YEAR

VERSION = 1
BLOCK = 16384  # samples at a time, which stay in the processor's cache
# Beyond these a pressure, wind speed, direction or temperature is a fault or a code for "missing".
LOWEST, HIGHEST = np.array([[500.0], [0], [0], [-70]]), np.array([[1100.0], [100], [360], [65]])


class WeatherFilter:
    """Removes the weather's part from the level, using only the past. It starts as the inverse barometer."""

    def __init__(self, interval: float) -> None:
        self._interval = interval
        self._model = Model(interval)
        self._clock = np.array([np.nan, 0.0])  # the last time, and what is added to times to keep them going forward
        self._open_hour = np.zeros((2, LEVEL + 1))  # sums and counts
        self._recipes = np.zeros((2, 5))  # at the start of the open hour and at its end
        self._held = np.array([[0.0, 0.0], [-1e15, -1e15]])  # the last pressure and temperature, and their times

    def feed(
        self,
        time: Floats,
        level: Floats,
        pressure: Floats,
        wind_speed: Floats,
        wind_direction: Floats,
        air_temperature: Floats,
    ) -> Floats:
        """Return `level_filtered`. Time is in seconds from any origin, and missing values are NaN."""
        filtered = np.array(level, dtype=float)
        for first in range(0, len(time), BLOCK):
            block = slice(first, first + BLOCK)
            weather = np.array([pressure[block], wind_speed[block], wind_direction[block], air_temperature[block]])
            filtered[block] -= self._correction(time[block], _inputs(weather, level[block]))
        return filtered

    @property
    def temperature_error(self) -> float:
        """How much the measured level rises with the air's temperature, in m/°C. Under 0.001 on a good gauge."""
        return self._model.history.temperature_error

    def shift_datum(self, metres: float) -> None:
        """Levels will be this much higher from now on."""
        self._open_hour[0, LEVEL] += metres * self._open_hour[1, LEVEL]
        self._model.history.shift_datum(metres)

    def datum_changed(self) -> None:
        """Levels from now on cannot be compared with earlier ones. What each stretch has taught is kept."""
        self._open_hour[:, LEVEL] = 0
        self._model.history.datum_changed()

    def snapshot(self) -> dict[str, Any]:
        """Plain numbers, with None for NaN. The keys are the names of the arrays in `_state`."""
        arrays = {name.lstrip("_"): getattr(owner, name) for owner, name in self._state()}
        return {"version": VERSION} | {name: _plain(array) for name, array in arrays.items()}

    @classmethod
    def restore(cls, interval: float, snapshot: dict[str, Any]) -> "WeatherFilter":
        restored = cls(interval)
        try:
            if snapshot["version"] != VERSION:
                raise ValueError(f"it is of version {snapshot['version']}, and this release reads {VERSION}")
            for owner, name in restored._state():
                shape = getattr(owner, name).shape
                saved = np.array(snapshot[name.lstrip("_")], dtype=float)
                setattr(owner, name, saved.reshape(shape[0] or -1, *shape[1:]))
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"The weather filter's saved state cannot be read: {error}.") from error
        return restored

    def _state(self) -> list[tuple[object, str]]:
        """Where the state is held. A change here, or in an array's meaning, needs a new VERSION."""
        held = {
            self: ("_clock", "_open_hour", "_recipes", "_held"),
            self._model: ("schedule", "sums", "seen", "normals", "fits"),
            self._model.history: ("hours", "rows", "datum", "notched"),
        }
        return [(owner, name) for owner, names in held.items() for name in names]

    def _correction(self, time: Floats, inputs: Floats) -> Floats:
        if np.isnan(self._clock[0]):
            self._clock[0] = time[0]
            self._recipes[:] = self._model.begin(int(time[0] // HOUR))
        open_hour = int(self._clock.sum() // HOUR)
        time = self._steady(time)
        hours = time / HOUR - open_hour
        index = (time // HOUR).astype(int) - open_hour
        recipes = self._recipes_by_hour(open_hour, index, inputs)
        # Each recipe is eased in over its hour, so that the correction has no steps.
        eased = np.minimum(hours - index + self._interval / HOUR, 1)
        recipe = recipes[index].T * (1 - eased) + recipes[index + 1].T * eased

        values, weights = self._hold(time, inputs[[PRESSURE, TEMPERATURE]])
        correction: Floats = (weights * (recipe[:2] * values + recipe[[2, 4]])).sum(axis=0) + recipe[3]
        return correction

    def _steady(self, time: Floats) -> Floats:
        """Times that never go back, as they do when the origin changes, nor leap by years, as a wild one does."""
        steps = time - np.concatenate([self._clock[:1], time[:-1]])
        mended = np.where(steps < 0, self._interval, np.minimum(steps, YEAR * HOUR))
        offsets = self._clock[1] + np.cumsum(mended - steps)
        self._clock[:] = time[-1], offsets[-1]
        steady: Floats = time + offsets
        return steady

    def _recipes_by_hour(self, open_hour: int, index: NDArray[np.int_], inputs: Floats) -> Floats:
        known = np.isfinite(inputs)
        starts = np.flatnonzero(np.concatenate([[True], index[1:] != index[:-1]]))
        sums = np.zeros((index[-1] + 1, 2, LEVEL + 1))
        sums[index[starts]] = np.add.reduceat([np.where(known, inputs, 0), known], starts, axis=2).transpose(2, 0, 1)
        sums[0] += self._open_hour
        self._open_hour = sums[-1].copy()
        if len(sums) == 1:
            return self._recipes
        with np.errstate(invalid="ignore"):
            means = sums[:-1, 0] / sums[:-1, 1]
        recipes = np.concatenate([self._recipes, self._model.advance(open_hour, means)])
        self._recipes = recipes[-2:].copy()
        return recipes

    def _hold(self, time: Floats, values: Floats) -> tuple[Floats, Floats]:
        """The latest pressure and temperature at each time, and how much each still counts."""
        latest = np.maximum.accumulate(np.isfinite(values) * np.arange(1, len(time) + 1), axis=1)
        values = np.where(latest, values[[[0], [1]], latest - 1], self._held[0, :, None])
        times = np.where(latest, time[latest - 1], self._held[1, :, None])
        self._held = np.array([values[:, -1], times[:, -1]])
        return values, presence((time - times) / HOUR)


def _plain(array: Floats) -> Any:
    plain = array.astype(object)
    plain[np.isnan(array)] = None
    return plain.tolist()


def _inputs(weather: Floats, level: Floats) -> Floats:
    pressure, speed, direction, temperature = np.where((weather >= LOWEST) & (weather <= HIGHEST), weather, np.nan)
    angle = np.radians(np.where(speed == 0, 0, direction))  # a calm has no direction
    return np.array(
        [pressure - STANDARD_PRESSURE, speed, speed * np.sin(angle), speed * np.cos(angle), temperature, level]
    )
