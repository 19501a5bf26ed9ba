"""What a forecast of the weather adds to a forecast of the sea.

The weather that the station observed stands in for the forecasts that nobody kept. A model's errors are regressed on
it, starting from the inverse barometer, so a gauge with no weather of its own gains from the first day.

A weather forecast is an array of rows by channels by leads. The channels are the change of pressure, the wind to the
east and the north, and its stress to the east and the north.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from marigraph.forecast.error_regression import ErrorRegression, by_pattern, is_complete
from marigraph.forecast.history import HourlyArrays, plausible_values, wind_components
from marigraph.forecast.hours import HORIZON, LEADS, Array, to_hours
from marigraph.forecast.residuals import ResidualSeries
from marigraph.forecast.spectrum import BASELINE_H
from marigraph.forecast.windows import following, hours_per_row, subsample, trailing_means, zero_filled
from marigraph.means import bridged
from marigraph_core.errors import InputError
from marigraph_core.units import HOURS_PER_YEAR

_STEP_H = 3  # in each mean of the coming weather, since a weather model knows no finer detail
_STEPS = HORIZON // _STEP_H
_PAST_WINDOWS_H = (1, 3, 6, 12, 24, 48, 96, 168)
_PAST_H = _PAST_WINDOWS_H[-1]
_LONGEST_INTERPOLATED_GAP_H = 6

# For each channel, and then for the residual. With these, a few calm days do not make a later gale look enormous.
_LEAST_CHANNEL_SIGMAS = (3, 3, 3, 25, 25)
_LEAST_SIGMAS = np.concatenate(
    [np.repeat(_LEAST_CHANNEL_SIGMAS, _STEPS), np.repeat([*_LEAST_CHANNEL_SIGMAS, 0.03], len(_PAST_WINDOWS_H))]
)
_FUTURE_INPUTS = slice(len(_LEAST_CHANNEL_SIGMAS) * _STEPS)

_INVERSE_BAROMETER_M_PER_HPA = -0.007  # The static 0.01 is seldom reached within days.
_PRESSURE_DECAY_H = 48  # in which a high or a low usually fades to 1/e
_FORECAST_SKILL = 0.5  # the share of the true weather's explained variance that a forecast of it is taken to explain
_MOST_EXAMPLES = 10_000
_LEAST_HOURS_PER_EXAMPLE = 4  # The coming weather changes little from one hour to the next.
_LEAST_INSTRUMENT_SHARE = 0.4  # of the hours that the most complete instrument has
_LEAST_HOURS_TO_MATCH_VANE = 48
_VANE_GAIN_LIMITS = (0.3, 2)


@dataclass(frozen=True)
class WeatherCorrection:
    """The regression of a model's errors on the weather that followed."""

    input_means: Array
    input_sigmas: Array
    regression: ErrorRegression

    @classmethod
    def fit(cls, series: ResidualSeries, rows: Array, errors: Array) -> Self:
        """Learn from held-out `errors` at `rows`."""
        pressure, east, *_ = _channels(series.history)
        with_weather = np.flatnonzero(np.isfinite(np.fmax(pressure, east)[rows]))
        wanted_count = min(len(with_weather) // _LEAST_HOURS_PER_EXAMPLE + 1, _MOST_EXAMPLES)
        chosen = with_weather[subsample(len(with_weather), wanted_count)]
        rows = rows[chosen]
        errors = errors[chosen]
        inputs = np.empty((0, len(_LEAST_SIGMAS)))
        if len(rows):
            inputs = _inputs(series, rows, observed_weather(series.history, rows))
        # An instrument that was mostly absent is left out. Of the others, the hours that had them all are used.
        counts = np.isfinite(inputs).sum(axis=0)
        inputs[:, counts <= _LEAST_INSTRUMENT_SHARE * counts[_FUTURE_INPUTS].max()] = 0
        complete = is_complete(inputs, errors)
        inputs = inputs[complete]
        count = max(len(inputs), 1)
        means = inputs.sum(axis=0) / count
        means[:_STEPS] = 0  # The coming pressure is a change.
        inputs -= means
        sigmas = np.maximum(np.sqrt((inputs**2).sum(axis=0) / count), _LEAST_SIGMAS)
        return cls(means, sigmas, ErrorRegression.from_examples(inputs / sigmas, errors[complete], hours_per_row(rows)))

    def effect(self, series: ResidualSeries, rows: Array, forecast_weather: Array) -> tuple[Array, Array]:
        """Return what to add to each forecast, and what to multiply its band by, as rows by leads."""
        inputs = (_inputs(series, rows, forecast_weather) - self.input_means) / self.input_sigmas
        shifts = np.zeros((len(rows), HORIZON))
        narrowing = np.ones((len(rows), HORIZON))
        evidence = self.regression.hours / (self.regression.hours + HOURS_PER_YEAR / 2)
        for used, alike in by_pattern(np.isfinite(inputs)):
            if used[_FUTURE_INPUTS].any():
                regression = self.regression.subset(used)
                weights = regression.weights(self._inverse_barometer(used[:_STEPS])[used])
                shifts[alike] = inputs[alike][:, used] @ weights
                explained = regression.explained_share(weights).clip(0, 1)
                narrowing[alike] = np.sqrt(1 - _FORECAST_SKILL * evidence * explained)
        return shifts, narrowing

    def _inverse_barometer(self, has_pressure: Array) -> Array:
        """Return weights that lower the sea by the rise in pressure, which is held where its forecast ends."""
        weights = np.zeros((len(_LEAST_SIGMAS), HORIZON))
        steps = np.flatnonzero(has_pressure)
        middles_h = np.append(0, _STEP_H * steps + (_STEP_H + 1) / 2)
        for step, unit in zip(steps, np.eye(len(middles_h))[1:], strict=True):
            weights[step] = _INVERSE_BAROMETER_M_PER_HPA * self.input_sigmas[step] * np.interp(LEADS, middles_h, unit)
        return weights


def matched_forecast(weather: pd.DataFrame, history: HourlyArrays) -> Array:
    """Return a weather forecast for the hours after the history's last, matched to the station's instruments."""
    model = _hourly_channels(weather, history.last_hour + np.arange(1 - _PAST_H, HORIZON + 1))
    model_past = model[:, :_PAST_H]
    model_future = model[:, _PAST_H:]
    station = _channels(history.cut(max(len(history) - _PAST_H, 0), len(history)))
    station = np.pad(station, ((0, 0), (_PAST_H - station.shape[1], 0)), constant_values=np.nan)

    # A barometer may be off, or above the sea, so pressure counts from the forecast's own value for now.
    near_now = model[0, _PAST_H - 1 : _PAST_H + _STEP_H]
    pressure_now = near_now[np.isfinite(near_now).argmax()]
    past_pressure = station[0] if np.isfinite(station[0, -1]) else model_past[0]
    pressure = model_future[0] - pressure_now + _expected_decay(past_pressure, np.array([_PAST_H - 1]))[0]

    # A vane on a quay is sheltered, and may be turned.
    model_wind, station_wind, wind = (part[1] + 1j * part[2] for part in (model_past, station, model_future))
    both = np.isfinite(model_wind + station_wind)
    model_size = np.linalg.norm(model_wind[both])
    if both.sum() >= _LEAST_HOURS_TO_MATCH_VANE and model_size:
        gain = np.clip(np.linalg.norm(station_wind[both]) / model_size, *_VANE_GAIN_LIMITS)
        wind = wind * gain * np.exp(1j * np.angle(np.vdot(model_wind[both], station_wind[both])))
    return np.array([_with_stress(pressure, wind.real, wind.imag)])


def observed_weather(history: HourlyArrays, rows: Array) -> Array:
    """Return the weather that really followed each row, as a perfect forecast of it."""
    begin = max(rows[0] - _PAST_H - _LONGEST_INTERPOLATED_GAP_H, 0)
    channels = _channels(history.cut(begin, rows[-1] + HORIZON + _LONGEST_INTERPOLATED_GAP_H))
    channels = np.pad(channels, ((0, 0), (0, HORIZON)), constant_values=np.nan)
    rows = rows - begin
    for values in channels:
        gaps = np.flatnonzero(np.isnan(values))
        values[gaps] = bridged(
            gaps.astype(float), np.arange(len(values), dtype=float), values, _LONGEST_INTERPOLATED_GAP_H
        )
    future = np.stack([following(values, rows) for values in channels], axis=1)
    future[:, 0] += _expected_decay(channels[0], rows) - channels[0, rows, None]
    return future


def hours_covered(forecast_weather: Array) -> int:
    """Return how many leads the first row of a weather forecast covers."""
    return int(np.isfinite(forecast_weather[0]).any(axis=0).sum())


def _expected_decay(pressure: Array, rows: Array) -> Array:
    """Return how far pressure would fall back to its mean unaided. The sea's forecast allows for that already."""
    now, usual = trailing_means(pressure, rows, (1, _PAST_H))
    return np.outer(zero_filled(now - usual), 1 - np.exp(-LEADS / _PRESSURE_DECAY_H))


def _with_stress(pressure: Array, east: Array, north: Array) -> Array:
    speed = np.sqrt(east**2 + north**2)
    return np.array([pressure, east, north, east * speed, north * speed])


def _channels(history: HourlyArrays) -> Array:
    weather = history.weather
    return _with_stress(weather["pressure"], weather["wind_east"], weather["wind_north"])


def _hourly_channels(weather: pd.DataFrame, hours: Array) -> Array:
    """Interpolate a forecast whose rows may be any time apart."""
    if "pressure" not in weather and not {"wind_speed", "wind_direction"} <= set(weather):
        raise InputError("The weather forecast has neither pressure, nor wind_speed with wind_direction: add them.")
    weather = weather.sort_index()
    wind = wind_components(plausible_values(weather, "wind_speed"), plausible_values(weather, "wind_direction"))
    channels = _with_stress(plausible_values(weather, "pressure"), *wind)
    given_hours = to_hours(weather.index)
    return np.array([bridged(hours, given_hours, values, _LONGEST_INTERPOLATED_GAP_H) for values in channels])


def _inputs(series: ResidualSeries, rows: Array, forecast_weather: Array) -> Array:
    """Return the weather to come, and enough of the past to tell what of it the model had already foreseen."""
    future = (forecast_weather.reshape(-1, _STEP_H) @ np.full(_STEP_H, 1 / _STEP_H)).reshape(len(rows), -1)
    begin = max(rows[0] - BASELINE_H, 0)
    departures = []
    for values in (*_channels(series.history.cut(begin, rows[-1] + 1)), series.residual[begin:]):
        means = trailing_means(values, rows - begin, (*_PAST_WINDOWS_H, BASELINE_H))
        departures.append((means[:-1] - means[-1]).T)
    return np.hstack([future, *departures])
