"""What the regression and the networks see at each hour. Nothing here reads past its row, except for the tide.

A saved model's weights belong to these features in this order, so a change here needs a new format version.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import cache, cached_property

import numpy as np

from marigraph.forecast.history import HourlyArrays
from marigraph.forecast.hours import Array
from marigraph.forecast.residuals import ResidualSeries
from marigraph.forecast.spectrum import BASELINE_H, SpectralModel
from marigraph.forecast.windows import ROWS_AT_ONCE, fourier_terms, lagged, last_true, trailing_means, zero_filled
from marigraph_core.units import HOURS_PER_DAY, HOURS_PER_YEAR


class Group(IntEnum):
    """The groups of the regression's features. A model uses those that its history can support."""

    SEA = 0
    LONG_TERM = 1  # what takes years of history to weigh
    PRESSURE = 2
    WIND = 3
    AIR_TEMPERATURE = 4
    WATER_TEMPERATURE = 5


GROUP_SIZES = np.array([117, 166, 73, 103, 6, 6])
# The column that shows whether each instrument works.
INSTRUMENTS = {
    Group.PRESSURE: "pressure",
    Group.WIND: "wind_speed",
    Group.AIR_TEMPERATURE: "air_temperature",
    Group.WATER_TEMPERATURE: "water_temperature",
}

_SINGLE_LAGS = 76  # Older hours come as means between these edges.
_BLOCK_EDGES_H = (76, 88, 100, 124, 149, 174, 224, 273, 323, 373, 472, 596)
_SLOW_WINDOWS_H = (2160, 4383, HOURS_PER_YEAR)
_MOST_DRIFT_M = 0.25  # More is a change of datum.
_NETWORK_LAGS = 52
_INNOVATION_LAGS = 4
_TIDE_LEADS_H = [0, 1, 3, 6, 9, 12]

# Tides that the fit leaves behind wax and wane, so each period is demodulated with three memories.
_PERIODS_H = (26.868, 25.819, 24.0, 23.934, 12.872, 12.658, 12.421, 12.192, 12.0, 8.28, 8.177, 8.0, 6.21, 6.103, 4.14)
_DEMODULATION_MEMORIES_H = (120, 480, 2000)
_SEASONAL_PERIODS_H = (24.0, 12.421, 12.0, 8.0, 6.21)
_MOST_CHANGE_M = 0.15

_PRESSURE_LAGS_H = (1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 18, 21, 24, 30, 36, 42, 48, 60, 72, 96, 120)
_WIND_WINDOWS_H = (1, 2, 3, 6, 9, 12, 18, 24, 36, 48, 72, 120, 240)
_TEMPERATURE_WINDOWS_H = (1, 3, 12, 24, 72, 240)
_WEATHER_HOLD_H = 6  # for which the last reading stands
_NETWORK_WEATHER_SIZES = {Group.PRESSURE: 7, Group.AIR_TEMPERATURE: 2, Group.WIND: 12}


@dataclass(frozen=True)
class Features:
    """The inputs for some rows."""

    regression: Array  # features by rows, for the groups that were asked for
    missing_groups: Array  # for each row, a bit for each of those groups whose instrument has stopped
    network: Array | None  # rows by features, if they were asked for


@dataclass(frozen=True)
class FeatureSet:
    """Which features a model uses."""

    groups: Array  # ascending
    daily_weather: Array  # each weather series' usual departure from its mean, by hour of the day

    @classmethod
    def for_history(cls, history: HourlyArrays, groups: list[Group]) -> "FeatureSet":
        """Measure the weather's daily cycle, from hourly changes so that gaps and seasons do not bias it."""
        hour_of_day = (int(history.first_hour) + np.arange(1, len(history))) % HOURS_PER_DAY
        cycles = []
        for values in history.weather.values():
            changes = np.diff(values)
            known = np.isfinite(changes)
            counts = np.bincount(hour_of_day[known], minlength=HOURS_PER_DAY)
            mean_changes = np.bincount(hour_of_day[known], changes[known], HOURS_PER_DAY) / (counts + 1)
            cycle = np.cumsum(mean_changes - mean_changes.mean())
            cycles.append(cycle - cycle.mean())
        return cls(np.array(sorted(groups), int), np.array(cycles))

    @property
    def group_of_feature(self) -> Array:
        """The group of each of the regression's features."""
        return np.asarray(self.groups.repeat(GROUP_SIZES[self.groups]))

    def compute(self, series: ResidualSeries, rows: Array, spectrum: SpectralModel, for_network: bool) -> Features:
        """Return the features of rows that span at most ROWS_AT_ONCE hours."""
        span = np.arange(rows[0], rows[-1] + 1)
        sea = _SeaFeatures(series, span, spectrum, Group.LONG_TERM in self.groups)
        weather = _WeatherFeatures(series.history, span, self)
        regression = np.concatenate([*sea.regression_blocks(), *weather.regression_blocks], dtype=np.float32)
        wanted = slice(None) if len(rows) == len(span) else rows - rows[0]
        network = None
        if for_network:
            network = np.concatenate([*sea.network_blocks(), *weather.network_blocks()], dtype=np.float32).T[wanted]
        return Features(regression[:, wanted], weather.missing_groups[wanted], network)


class _SeaFeatures:
    """What the residual, the tide and the calendar say, as blocks of features by rows."""

    def __init__(self, series: ResidualSeries, rows: Array, spectrum: SpectralModel, long_term: bool) -> None:
        self._series = series
        self._rows = rows
        self._spectrum = spectrum
        self._long_term = long_term
        self._half_day, self._day, self._baseline = trailing_means(series.residual, rows, (12, 25, BASELINE_H))
        self._anomalies = lagged(series.residual, rows, range(_SINGLE_LAGS))
        self._anomalies -= self._baseline

    def regression_blocks(self) -> list[Array]:
        residual = self._series.residual
        edges = np.array(_BLOCK_EDGES_H)[:, None]
        sums = (trailing_means(residual, self._rows, _BLOCK_EDGES_H) - self._baseline) * edges
        block_means = np.diff(sums, axis=0) / np.diff(edges, axis=0)
        blocks = [self._anomalies, block_means, _demodulated(residual, self._rows, _DEMODULATION_MEMORIES_H[0])]
        if not self._long_term:
            return blocks

        time_of_day, season, tide, innovations = self._context
        drift = (self._baseline - trailing_means(residual, self._rows, _SLOW_WINDOWS_H)).clip(
            -_MOST_DRIFT_M, _MOST_DRIFT_M
        )
        recent_changes = [
            *innovations[:2],
            residual[self._rows] - self._half_day,
            self._half_day - self._day,
            self._day - self._baseline,
        ]
        modulators = np.vstack([season, time_of_day[[0, 1, 3, 4]], tide[[0, 2, 3, 4]]])
        seasonal = [2 * _PERIODS_H.index(period) + part for period in _SEASONAL_PERIODS_H for part in (0, 1)]
        return [
            *blocks,
            *(_demodulated(residual, self._rows, memory_h) for memory_h in _DEMODULATION_MEMORIES_H[1:]),
            _interactions(blocks[-1][seasonal], season[[0, 2]]),
            drift,
            _interactions(drift[-1:], tide),
            _interactions(np.array(recent_changes), modulators),
            season,
            time_of_day,
            tide,
            np.ones((1, len(self._rows))),
        ]

    def network_blocks(self) -> list[Array]:
        time_of_day, season, tide, innovations = self._context
        return [
            self._anomalies[:_NETWORK_LAGS] + (self._baseline - self._half_day),
            (self._day - self._baseline)[None],
            innovations,
            tide,
            season[[0, 2]],
            time_of_day[[0, 1, 3, 4]],
            np.log(trailing_means(self._series.roughness, self._rows, (6, 24, 120)) + 0.002),
        ]

    @cached_property
    def _context(self) -> tuple[Array, Array, Array, Array]:
        """The time of day, the season, the coming tide about its daily mean, and the last one-hour errors."""
        series = self._series
        hours = series.first_hour + self._rows
        tidal_day_h = 25
        day_ends = self._rows + tidal_day_h - 1
        tide = lagged(series.tide, day_ends, tidal_day_h - 1 - np.array(_TIDE_LEADS_H))
        tide -= trailing_means(series.tide, day_ends, (tidal_day_h,))
        time_of_day = fourier_terms(hours, HOURS_PER_DAY, 3)
        season = fourier_terms(hours, HOURS_PER_YEAR, 2)
        return time_of_day, season, tide, _innovations(series.residual, self._rows, self._spectrum)


class _WeatherFeatures:
    """A history of each instrument. What is missing counts as usual."""

    def __init__(self, history: HourlyArrays, rows: Array, feature_set: FeatureSet) -> None:
        self.regression_blocks: list[Array] = []
        self.missing_groups = np.zeros(len(rows), int)
        self._for_network = {group: np.zeros((size, len(rows))) for group, size in _NETWORK_WEATHER_SIZES.items()}
        groups = [group for group in INSTRUMENTS if group in feature_set.groups]
        if not groups:
            return
        begin = max(rows[0] - BASELINE_H - _WEATHER_HOLD_H, 0)
        history = history.cut(begin, rows[-1] + 1)
        self._rows = rows - begin
        pressure, east, north, air, water = _held_anomalies(history, feature_set.daily_weather)
        speed = np.sqrt(east**2 + north**2)

        # Summed changes have no step where the barometer stops or starts.
        summed_changes = np.nancumsum(np.diff(pressure, prepend=np.nan))
        rises = summed_changes[self._rows] - lagged(summed_changes, self._rows, _PRESSURE_LAGS_H)
        pressures = self._departures(pressure, (1, 120, 240))
        # A fall of pressure or a wind means one thing in a deep low, and another under a high or in a sea breeze.
        # The state levels off, so that a cyclone beyond any in the history is not squared.
        hours = history.first_hour + self._rows
        usual_sizes_hpa = np.array([[8], [3], [8]])
        pressure_state = np.tanh(np.vstack([pressures[:1], rises[[5, 12]]]) / usual_sizes_hpa)
        calendar = [fourier_terms(hours, HOURS_PER_DAY, 1), fourier_terms(hours, HOURS_PER_YEAR, 1)]
        state = np.vstack([pressure_state, *calendar])

        if Group.PRESSURE in groups:
            modulated = np.vstack([pressures[:1], rises[[2, 4, 7, 10, 12, 16]]])
            self._add(Group.PRESSURE, pressure, [rises, pressures, _interactions(modulated, state)])
            self._for_network[Group.PRESSURE] = np.vstack([pressures[:1], rises[[0, 2, 5, 8, 12, 16]]])
        if Group.WIND in groups:
            winds = [self._means(part, _WIND_WINDOWS_H) for part in (east, north)]
            stresses = [self._means(part * speed, _WIND_WINDOWS_H[::2]) for part in (east, north)]
            speeds = self._departures(speed, _WIND_WINDOWS_H[::2])
            modulated = np.vstack([wind[[0, 2, 5, 7]] for wind in winds])
            self._add(Group.WIND, speed, [*winds, *stresses, speeds, _interactions(modulated, state)])
            self._for_network[Group.WIND] = np.vstack([wind[[0, 2, 3, 5, 7, 9]] for wind in winds])
        if Group.AIR_TEMPERATURE in groups:
            temperatures = self._departures(air, _TEMPERATURE_WINDOWS_H)
            self._add(Group.AIR_TEMPERATURE, air, [temperatures])
            self._for_network[Group.AIR_TEMPERATURE] = temperatures[[0, 3]]
        if Group.WATER_TEMPERATURE in groups:
            self._add(Group.WATER_TEMPERATURE, water, [self._departures(water, _TEMPERATURE_WINDOWS_H)])

    def network_blocks(self) -> list[Array]:
        return list(self._for_network.values())

    def _add(self, group: Group, readings: Array, blocks: list[Array]) -> None:
        self.regression_blocks += blocks
        self.missing_groups[np.isnan(readings[self._rows])] |= 1 << group

    def _means(self, values: Array, windows_h: tuple[int, ...]) -> Array:
        return zero_filled(trailing_means(values, self._rows, windows_h))

    def _departures(self, values: Array, windows_h: tuple[int, ...]) -> Array:
        means = trailing_means(values, self._rows, (*windows_h, BASELINE_H))
        return zero_filled(means[:-1] - means[-1])


def _held_anomalies(history: HourlyArrays, daily_weather: Array) -> list[Array]:
    """Return each weather series less its daily cycle, with the last reading held through a short gap."""
    rows = np.arange(len(history))
    hour_of_day = (int(history.first_hour) + rows) % HOURS_PER_DAY
    held = []
    for values, cycle in zip(history.weather.values(), daily_weather, strict=True):
        anomalies = values - cycle[hour_of_day]
        last = last_true(np.isfinite(anomalies))
        held.append(np.where((last >= 0) & (rows - last <= _WEATHER_HOLD_H), anomalies[last], np.nan))
    return held


def _interactions(left: Array, right: Array) -> Array:
    """Return the product of each feature of `left` with each of `right`."""
    products = left.astype(np.float32)[:, None] * right.astype(np.float32)
    return np.asarray(products.reshape(-1, left.shape[1]))


def _innovations(residual: Array, rows: Array, spectrum: SpectralModel) -> Array:
    """Return the last errors of the one-hour forecast at consecutive rows, newest first."""
    weights = spectrum.weights[:, 0]
    taps = np.concatenate([[1], -weights - (1 - weights.sum()) / len(weights)])
    older = _INNOVATION_LAGS - 1
    needed = residual.take(np.arange(rows[0] - older - len(weights), rows[-1] + 1), mode="clip")
    return lagged(np.convolve(needed, taps, "valid"), rows - rows[0] + older, range(_INNOVATION_LAGS))


@cache
def _demodulation_kernels(memory_h: int) -> tuple[Array, Array]:
    """Return each period's decaying rotation by hours into the past, and its reciprocal for a chunk's hours."""
    rates = -1 / memory_h + 2j * np.pi / np.array(_PERIODS_H)
    # Whole days times the hours of a day need far fewer exponentials than every hour does.
    days = np.exp(np.outer(rates, np.arange(0, HOURS_PER_YEAR + 1, HOURS_PER_DAY)))
    kernels = (days[:, :, None] * np.exp(np.outer(rates, np.arange(HOURS_PER_DAY)))[:, None]).reshape(len(rates), -1)
    return kernels, 1 / kernels[:, : ROWS_AT_ONCE + 1]


def _demodulated(residual: Array, rows: Array, memory_h: int) -> Array:
    """Return the complex demodulation of the hourly changes at consecutive rows, as real and imaginary parts in turn.

    The first row's value is a sum over the past year. The others follow from it by a running sum.
    """
    kernels, reciprocals = _demodulation_kernels(memory_h)
    begin = max(rows[0] - HOURS_PER_YEAR, 0)
    changes = np.diff(residual[begin : rows[-1] + 1]).clip(-_MOST_CHANGE_M, _MOST_CHANGE_M)
    past = changes[: rows[0] - begin][::-1]
    terms = np.empty((len(kernels), len(rows)), complex)
    terms[:, 0] = kernels[:, : len(past)] @ past.astype(complex)
    np.multiply(changes[len(past) :], reciprocals[:, 1 : len(rows)], out=terms[:, 1:])
    np.cumsum(terms, axis=1, out=terms)
    terms *= kernels[:, : len(rows)]
    return np.stack([terms.real, terms.imag], axis=1, dtype=np.float32).reshape(-1, len(rows))
