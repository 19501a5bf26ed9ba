"""What a forecast of the weather adds to a forecast of the sea.

The station's own weather, as it came, stands in for the forecasts that nobody kept. A model's errors are regressed on
it, starting from the inverse barometer, so a gauge with no weather of its own gains from the first day.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from marigraph.forecast.features import chunks
from marigraph.forecast.record import HORIZON, LEADS, YEAR, Array, Hours, Record, ahead, hours_of, trailing_means
from marigraph.forecast.surge import ANCHOR
from marigraph.means import bridged
from marigraph_core.errors import InputError

STEP = 3  # hours in each mean: a weather model knows no finer detail
STEPS = HORIZON // STEP
PAST = (1, 3, 6, 12, 24, 48, 96, 168)  # hours in the means of what has been
CHANNELS = 5  # pressure, wind to the east and north, and its stress to the east and north
BAROMETER = -0.007  # m for each hPa: the static 0.01 is seldom reached within days
SETTLING = 48  # hours in which a high or a low usually fades to 1/e
PENALTY = 300.0  # hours of evidence that the starting point is worth
TRUST = 0.5  # of the variance that the true weather explains, the share that a forecast of it is taken to
LONGEST_STEP = 6  # hours between the rows of a forecast that are interpolated


@dataclass(frozen=True)
class Outlook:
    centre: Array
    scale: Array
    gram: Array
    moments: Array
    variance: Array  # of the errors, summed over the hours of `gram`
    hours: int

    @classmethod
    def fit(cls, record: Record, rows: Array, errors: Array) -> Self:
        every = int(np.median(np.diff(rows))) if len(rows) > 1 else 1  # hours that each row stands for
        inputs = np.empty((len(rows), _WIDTH))
        for run in chunks(rows):
            inputs[run] = _inputs(record, rows[run], came(record.source, rows[run]))
        known = np.isfinite(inputs)
        # An instrument that was mostly absent is left out; with the others, the hours that had them all are used.
        fitted = known.sum(axis=0) > 0.4 * known.sum(axis=0)[: CHANNELS * STEPS].max()
        complete = known[:, fitted].all(axis=1) & (np.isfinite(errors).mean(axis=1) > 0.8)
        inputs, errors = inputs[complete], np.nan_to_num(errors[complete], copy=False)
        inputs[:, ~fitted] = 0
        count = max(len(inputs), 1)
        centre = inputs.sum(axis=0) / count
        centre[:STEPS] = 0  # pressure is a change
        inputs -= centre
        scale = np.maximum(np.sqrt((inputs**2).sum(axis=0) / count), _LEAST_SCALES)
        inputs /= scale
        gram, moments = inputs.T @ inputs, inputs.T @ errors
        return cls(centre, scale, every * gram, every * moments, every * (errors**2).sum(axis=0), every * len(inputs))

    def effect(self, record: Record, rows: Array, coming: Array) -> tuple[Array, Array]:
        """What to add to each forecast, and what to multiply its band by. Whatever `coming` lacks is done without."""
        inputs = (_inputs(record, rows, coming) - self.centre) / self.scale
        shift, narrowing = np.zeros((len(rows), HORIZON)), np.ones((len(rows), HORIZON))
        known = np.isfinite(inputs)
        _, firsts, patterns = np.unique(np.packbits(known, axis=1), axis=0, return_index=True, return_inverse=True)
        for pattern, used in enumerate(known[firsts]):
            if not used[: CHANNELS * STEPS].any():
                continue
            gram, moments = self.gram[used][:, used], self.moments[used]
            start = self._barometer(used[:STEPS])[used]
            weights = np.linalg.solve(gram + PENALTY * np.eye(len(gram)), moments + PENALTY * start)
            explained = (weights * (2 * moments - gram @ weights)).sum(axis=0) / self.variance.clip(1e-12)
            these = patterns.ravel() == pattern
            shift[these] = inputs[these][:, used] @ weights
            narrowing[these] = np.sqrt(1 - TRUST * explained.clip(0, 1) * self.hours / (self.hours + YEAR / 2))
        return shift, narrowing

    def _barometer(self, given: Array) -> Array:
        """Weights that lower the sea by the rise in pressure, which is held where the forecast of it ends."""
        weights, steps = np.zeros((_WIDTH, HORIZON)), np.flatnonzero(given)
        middles = np.append(0, STEP * steps + (STEP + 1) / 2)
        for step, unit in zip(steps, np.eye(len(middles))[1:], strict=True):
            weights[step] = BAROMETER * self.scale[step] * np.interp(LEADS, middles, unit)
        return weights

    @staticmethod
    def read(weather: pd.DataFrame, record: Record) -> Array:
        """A weather forecast for the hours after the record's last, made to agree with the station's instruments."""
        first = record.source.last - PAST[-1] + 1
        model, station = (
            _hourly(weather, first, PAST[-1] + HORIZON),
            _channels(record.source.cut(max(len(record) - PAST[-1], 0), len(record))),
        )
        station = np.pad(station, ((0, 0), (PAST[-1] - station.shape[1], 0)), constant_values=np.nan)
        past, future = model[:, : PAST[-1]], model[:, PAST[-1] :]
        # A barometer may be off, or above the sea, so pressure counts from the forecast's own value for now.
        starts = np.array([past[0, -1], *future[0, :1], station[0, -1], *future[0]])
        pressure = future[0] - next(iter(starts[np.isfinite(starts)]), np.nan)
        week = past[0] if np.isfinite(past[0, -48:]).all() else station[0]
        pressure = pressure + _returning(week, np.array([PAST[-1] - 1]))[0]
        # A vane on a quay is sheltered, and may be turned.
        theirs, ours, wind = (part[1] + 1j * part[2] for part in (past, station, future))
        both = np.isfinite(theirs + ours)
        if both.sum() >= 48 and (power := np.vdot(theirs[both], theirs[both]).real):
            ratio = np.sqrt(np.vdot(ours[both], ours[both]).real / power).clip(0.3, 2)
            wind = wind * ratio * np.exp(1j * np.angle(np.vdot(theirs[both], ours[both])))
        return np.array([[pressure, *_with_stress(wind.real, wind.imag)]])

    @staticmethod
    def hours_covered(coming: Array) -> int:
        return int(np.isfinite(coming[0]).any(axis=0).sum())


def came(hours: Hours, rows: Array) -> Array:
    """The weather that really followed each row, as a perfect forecast of it: rows by channels by leads."""
    begin = max(rows[0] - PAST[-1] - LONGEST_STEP, 0)
    hours, rows = hours.cut(begin, rows[-1] + HORIZON + LONGEST_STEP), rows - begin
    channels = np.pad(_channels(hours), ((0, 0), (0, HORIZON)), constant_values=np.nan)
    times = np.arange(channels.shape[1], dtype=np.float64)
    channels = np.array([bridged(times, times, values, LONGEST_STEP) for values in channels])
    coming = np.stack([ahead(values, rows) for values in channels], axis=1)
    coming[:, 0] += _returning(channels[0], rows) - channels[0, rows, None]
    return coming


def _returning(pressure: Array, rows: Array) -> Array:
    """How far pressure would fall back to its mean unaided. The sea's forecast has allowed for that much already."""
    now, usual = np.hsplit(trailing_means(pressure, rows, (1, PAST[-1])), 2)
    return np.asarray(np.nan_to_num(now - usual) * (1 - np.exp(-LEADS / SETTLING)))


def _with_stress(east: Array, north: Array) -> list[Array]:
    speed = np.hypot(east, north)
    return [east, north, east * speed, north * speed]


def _channels(hours: Hours) -> Array:
    weather = hours.weather
    return np.array([weather["pressure"], *_with_stress(weather["wind_east"], weather["wind_north"])])


def _hourly(weather: pd.DataFrame, first: float, count: int) -> Array:
    """The channels of a forecast whose rows may be any time apart."""
    if "pressure" not in weather and not {"wind_speed", "wind_direction"} <= set(weather):
        raise InputError("The weather forecast has neither pressure, nor wind_speed with wind_direction: add them.")
    weather = weather.sort_index()
    given = Hours(first, Hours.plausible(weather, np.arange(len(weather))))
    wanted, times = first + np.arange(count, dtype=np.float64), hours_of(weather.index)
    return np.array([bridged(wanted, times, part, LONGEST_STEP) for part in _channels(given)])


def _inputs(record: Record, rows: Array, coming: Array) -> Array:
    """The weather to come, and enough of the past to tell what of it the model had already foreseen."""
    future = coming.reshape(len(rows), CHANNELS * STEPS, STEP) @ np.full(STEP, 1 / STEP)
    begin = max(rows[0] - ANCHOR, 0)
    series = *_channels(record.source.cut(begin, rows[-1] + 1)), record.residual[begin:]
    past = [trailing_means(values, rows - begin, (*PAST, ANCHOR)) for values in series]
    return np.hstack([future, *(means[:, :-1] - means[:, -1:] for means in past)])


_WIDTH = CHANNELS * STEPS + (CHANNELS + 1) * len(PAST)
# So that a few calm days do not make a later gale look enormous.
_LEAST_SCALES = np.concatenate([np.repeat([3, 3, 3, 25, 25], STEPS), np.repeat([3, 3, 3, 25, 25, 0.03], len(PAST))])
