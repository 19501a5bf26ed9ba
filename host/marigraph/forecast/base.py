"""What every forecaster shares. A model forecasts the residual, and this class adds all the rest."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from threadpoolctl import ThreadpoolController

from marigraph.forecast import storage
from marigraph.forecast.bands import NORMAL_QUANTILE, Bands
from marigraph.forecast.fitted_tide import FittedTide
from marigraph.forecast.history import HourlyArrays, NeighbourTables, TooLittleHistoryError
from marigraph.forecast.hours import HORIZON, TOLERANCE_H, Array, to_hour, to_time
from marigraph.forecast.neighbour_choice import LEAST_SHARED_HOURS
from marigraph.forecast.neighbours import NeighbourCorrection, eligible_names, fit_candidates
from marigraph.forecast.residuals import ResidualSeries
from marigraph.forecast.result import MARGIN_H, PADDED_LEADS, Forecast
from marigraph.forecast.spectrum import SpectralModel
from marigraph.forecast.tide_analysis import analyse
from marigraph.forecast.weather import WeatherCorrection, hours_covered, matched_forecast
from marigraph.forecast.windows import subsample
from marigraph.tides import Tide
from marigraph.tides.astronomy import check_latitude
from marigraph.tides.prior import PublishedConstants
from marigraph_core.errors import MarigraphError
from marigraph_core.units import HOURS_PER_DAY, HOURS_PER_YEAR

_LEAST_HOURS = 13  # of levels in a row: one tide
_LEAST_HOURS_WITH_CONSTANTS = 3  # enough to find the datum
_MOST_HINDCASTS = 30_000
_RESIDUAL_DECAY_H = 150  # in which a residual that is past the horizon falls to 1/e

# An update is due after a fortnight. It comes sooner for a young gauge, and later for a very long history.
_USUAL_UPDATE_INTERVAL_H = 14 * HOURS_PER_DAY
_MOST_GROWTH_BETWEEN_UPDATES = 0.05
_LEAST_GROWTH_BETWEEN_UPDATES = 0.005

_SAVED_ATTRIBUTES = ("name", "latitude", "spike_limit_m", "fitted_hours", "known_hours", "last_seen_hour")

NeighbourTides = Mapping[str, FittedTide]


class Hindcasts(NamedTuple):
    """Forecasts of the residual from some rows of the history, by a model that had not learned from those rows."""

    rows: Array
    residuals: Array  # rows by leads

    @staticmethod
    def subsample(count: int) -> Array:
        """Choose enough of so many rows to judge a model by."""
        return subsample(count, _MOST_HINDCASTS)


class ForecastBatch(NamedTuple):
    """Forecasts of the residual, as rows by the leads that were asked for."""

    residuals: Array
    band_scales: Array  # what the model's `bands.limits` and `bands.paths` are multiplied by
    band_columns: Array  # the column of those that each forecast has
    neighbours_used: Array  # rows by the model's neighbours


class Forecaster(ABC):
    """A model that can be fitted, updated and saved. `forecaster` makes one, and `load` reads one.

    A subclass supplies `learn`, `points`, `arrays` and `restore`.
    """

    growth = 0.25  # `update` fits afresh when the history has grown by this share.
    memory = pd.Timedelta(hours=HOURS_PER_YEAR)  # of history that `predict` reads

    fitted_tide: FittedTide
    spectrum: SpectralModel
    bands: Bands
    weather_correction: WeatherCorrection

    def __init__(self, name: str, latitude: float) -> None:
        check_latitude(latitude)
        self.name = name
        self.latitude = float(latitude)
        self.published: PublishedConstants | None = None
        self.neighbour_correction: NeighbourCorrection | None = None
        self.tried_neighbours: list[str] = []
        self.spike_limit_m = math.inf
        self.fitted_hours = 0  # of levels, at the last fit
        self.known_hours = 0  # of levels, at the last update
        self.last_seen_hour = -math.inf

    @abstractmethod
    def learn(self, series: ResidualSeries) -> Hindcasts:
        """Train on the whole history."""

    @abstractmethod
    def points(self, series: ResidualSeries, rows: Array) -> Array:
        """Return the residual at each lead after each of the ascending rows, from nothing later than that row."""

    @abstractmethod
    def arrays(self) -> dict[str, Array]:
        """Return all that `learn` found."""

    @abstractmethod
    def restore(self, arrays: dict[str, Array]) -> None:
        """Take back what `arrays` returned."""

    def adapt(self, series: ResidualSeries, rows: Array) -> Array:
        """Return `points` for rows whose outcome has just come. A model may then learn from them, if that is cheap."""
        return self.points(series, rows)

    def needs_refit(self, history: HourlyArrays) -> bool:
        """Tell whether `update` should fit afresh."""
        return history.level_count >= self.fitted_hours * (1 + self.growth)

    @property
    def method(self) -> str:
        """The richest part of the model that has been found to help."""
        return self.name

    @property
    def neighbours(self) -> list[str]:
        """The neighbours that helped on hours that the fit had not seen, the most helpful first."""
        return self.neighbour_correction.names if self.neighbour_correction else []

    @property
    def last_seen(self) -> pd.Timestamp:
        """The last hour that it has learned from."""
        self._check_fitted()
        return to_time(self.last_seen_hour)

    @property
    def update_due(self) -> pd.Timestamp:
        """When the history reaches this hour, call `update`."""
        self._check_fitted()
        return to_time(self.last_seen_hour + _update_interval_h(self.known_hours))

    @property
    def memory_h(self) -> int:
        """`memory`, in hours."""
        return int(self.memory / pd.Timedelta(hours=1))

    def fit(
        self,
        history: pd.DataFrame,
        constants: Tide | None = None,
        *,
        neighbours: NeighbourTables | None = None,
        neighbour_tides: NeighbourTides | None = None,
    ) -> Self:
        """Learn from a station's history.

        Args:
            history: From `hourly_history`.
            constants: Published constants, which spare a new gauge the weeks that a tide takes to learn.
            neighbours: Other gauges' hourly histories, by name. Those that help are kept.
            neighbour_tides: Their tides, if the caller has them, as from `fit_neighbour_tide`.

        Raises:
            TooLittleHistoryError: If there are not 13 hours of levels in a row, or 3 with `constants`.
        """
        return self.fit_arrays(HourlyArrays.from_table(history, neighbours).between(), constants, neighbour_tides)

    def update(
        self,
        history: pd.DataFrame,
        *,
        neighbours: NeighbourTables | None = None,
        neighbour_tides: NeighbourTides | None = None,
    ) -> Self:
        """Learn from the forecasts that have come due, or fit again if the history has grown enough.

        It takes the whole history, and the same other arguments as `fit`.
        """
        return self.update_arrays(HourlyArrays.from_table(history, neighbours).between(), neighbour_tides)

    def update_if_due(self, history: pd.DataFrame, *, neighbours: NeighbourTables | None = None) -> Self:
        """Call `update` if it is due, if a neighbour is new, or if the model has seen levels after this history."""
        arrays = HourlyArrays.from_table(history, neighbours).between()
        is_current = self.last_seen <= to_time(arrays.last_hour) < self.update_due
        return self if is_current and not self._has_untried_neighbour(arrays) else self.update_arrays(arrays)

    def predict(
        self,
        history: pd.DataFrame,
        issued: pd.Timestamp | str | None = None,
        weather: pd.DataFrame | None = None,
        *,
        neighbours: NeighbourTables | None = None,
    ) -> Forecast:
        """Forecast the next 72 hours.

        Args:
            history: From `hourly_history`. Only its last `memory` is read.
            issued: Nothing from after this time is read. By default, the last hour with a level.
            weather: A forecast of `pressure`, `wind_speed` and `wind_direction`, or of some of them, by time.
            neighbours: As for `fit`. One that is absent, late or faulty is done without.

        Raises:
            TooLittleHistoryError: If there is no level by then.
        """
        self._check_fitted()
        until_hour = np.inf if issued is None else to_hour(issued)
        wanted = {name: table for name, table in (neighbours or {}).items() if name in self.neighbours}
        arrays = HourlyArrays.from_table(history, wanted, until_hour, self.memory_h).between()
        series = self.residual_series(arrays)
        stale_h = 0 if issued is None else int(until_hour - arrays.last_hour + TOLERANCE_H)
        forecast_weather = None if weather is None else matched_forecast(weather, arrays)
        last_row = len(series) - 1
        batch = self.batch(series, np.array([last_row]), np.array([stale_h]), PADDED_LEADS, forecast_weather)

        # At and before the last level there is nothing to forecast.
        leads_from_last = stale_h + PADDED_LEADS
        is_past = leads_from_last <= 0
        residuals = np.where(is_past, series.residual.take(last_row + leads_from_last, mode="clip"), batch.residuals[0])
        from_issue = slice(MARGIN_H, MARGIN_H + HORIZON + 1)
        scales = np.where(is_past, 0, batch.band_scales[0])[from_issue]
        columns = batch.band_columns[0, from_issue]
        return Forecast(
            issued=to_time(arrays.last_hour + stale_h),
            model=self.name,
            method=self.method,
            history_days=self._known_hours_with(series) / HOURS_PER_DAY,
            stale_hours=stale_h,
            weather_hours=0 if forecast_weather is None else max(hours_covered(forecast_weather) - stale_h, 0),
            neighbours=[name for name, used in zip(self.neighbours, batch.neighbours_used[0], strict=True) if used],
            hindsight=arrays.last_hour + stale_h < self.last_seen_hour,
            tide=self.fitted_tide,
            residuals=residuals,
            band_offsets=scales * self.bands.limits[:, columns],
            error_paths=scales[1:].astype(np.float32) * self.bands.paths[:, columns[1:]],
        )

    def neighbour_notes(self, given: Iterable[str], used: Collection[str]) -> list[str]:
        """Say why each of the neighbours that were given, or that the model has, was not used."""
        notes = []
        for name in dict.fromkeys([*given, *self.neighbours]):
            if name in used:
                continue
            if name in self.neighbours:
                reason = "its recent levels are missing, or do not agree with this gauge's"
            elif name in self.tried_neighbours:
                reason = "it did not help on hours that the fit had not seen"
            else:
                reason = f"it shares fewer than {LEAST_SHARED_HOURS // HOURS_PER_DAY} days of levels with this gauge"
            notes.append(f"The neighbour {name} was not used: {reason}.")
        return notes

    def tide(self, times: pd.DatetimeIndex) -> Array:
        """Return the tide at any times, in metres on the gauge's datum."""
        self._check_fitted()
        return self.fitted_tide.at_times(times)

    def save(self, path: Path | str) -> None:
        """Write a NumPy archive that `load` reads."""
        self._check_fitted()
        parts = {
            "state": {name: getattr(self, name) for name in _SAVED_ATTRIBUTES},
            "tide": self.fitted_tide.to_arrays(),
            "spectrum": storage.to_fields(self.spectrum),
            "bands": storage.to_fields(self.bands),
            "weather": storage.to_fields(self.weather_correction),
            "published": storage.to_fields(self.published) if self.published else {},
            "neighbours": self.neighbour_correction.to_arrays() if self.neighbour_correction else {},
            "tried": {"neighbours": np.array(self.tried_neighbours, str)},
            "model": self.arrays(),
        }
        storage.write(Path(path), parts)

    # The rest serves `load` and `backtest`, which work on arrays.

    def restore_parts(self, parts: storage.Parts) -> Self:
        """Become the forecaster that was saved."""
        for name in _SAVED_ATTRIBUTES:
            setattr(self, name, parts["state"][name].item())
        self.fitted_tide = FittedTide.from_arrays(parts["tide"])
        self.spectrum = storage.from_fields(SpectralModel, parts["spectrum"])
        self.bands = storage.from_fields(Bands, parts["bands"])
        self.weather_correction = storage.from_fields(WeatherCorrection, parts["weather"])
        if "published" in parts:
            self.published = storage.from_fields(PublishedConstants, parts["published"])
        if "neighbours" in parts:
            self.neighbour_correction = NeighbourCorrection.from_arrays(parts["neighbours"])
        if "tried" in parts:
            self.tried_neighbours = parts["tried"]["neighbours"].tolist()
        self.restore(parts.get("model", {}))
        return self

    def fit_arrays(
        self, history: HourlyArrays, constants: Tide | None = None, neighbour_tides: NeighbourTides | None = None
    ) -> Self:
        """Do what `fit` does."""
        self.published = PublishedConstants.from_tide(constants) if constants else None
        self.neighbour_correction = None
        return self._refit(history, neighbour_tides or {})

    def update_arrays(self, history: HourlyArrays, neighbour_tides: NeighbourTides | None = None) -> Self:
        """Do what `update` does."""
        self._check_fitted()
        is_earlier = history.last_hour < self.last_seen_hour
        if is_earlier or self.needs_refit(history) or self._has_untried_neighbour(history):
            return self._refit(history, neighbour_tides or {})
        last_verified_hour = self.last_seen_hour - HORIZON
        series = self.residual_series(history.between(last_verified_hour - self.memory_h))
        rows = np.flatnonzero(series.trainable[:-HORIZON])
        rows = rows[series.first_hour + rows > last_verified_hour]
        if len(rows):
            forecasts = self.adapt(series, rows)
            correction = self.neighbour_correction
            if correction:
                self.neighbour_correction = correction.with_forecasts(
                    series, rows, forecasts, self.bands, self.spectrum
                )
            self.bands = self.bands.with_errors(series, rows, series.targets(rows) - forecasts)
        self.known_hours = max(history.level_count, self._known_hours_with(series))
        self.last_seen_hour = history.last_hour
        return self

    def residual_series(self, history: HourlyArrays) -> ResidualSeries:
        """Subtract the fitted tide."""
        tide = self.fitted_tide.hourly(history.first_hour, len(history) + HORIZON)
        return ResidualSeries(history, tide, self.spike_limit_m)

    def batch(
        self, series: ResidualSeries, rows: Array, stale_h: Array, leads: Array, forecast_weather: Array | None = None
    ) -> ForecastBatch:
        """Forecast at `leads` from a time of issue `stale_h` hours after each row. Every forecast is made here."""
        residuals = self.points(series, rows)
        scales = self.bands.scales(series, rows)
        neighbours_used = np.zeros((len(rows), 0), bool)
        if self.neighbour_correction:
            shifts, narrowing, neighbours_used = self.neighbour_correction.effect(
                series, rows, residuals, stale_h, self.spectrum
            )
            residuals = residuals + shifts
            scales = scales * narrowing
        if forecast_weather is not None:
            shifts, narrowing = self.weather_correction.effect(series, rows, forecast_weather)
            residuals = residuals + shifts
            scales = scales * narrowing

        leads_from_row = stale_h[:, None] + leads
        columns = leads_from_row.clip(1, HORIZON) - 1
        residuals = np.take_along_axis(residuals, columns, axis=1)
        scales = np.take_along_axis(scales, columns, axis=1)
        # Past the horizon the residual decays, and the band grows to hold whatever the sea does without it.
        decay = np.exp(-(leads_from_row - HORIZON).clip(0) / _RESIDUAL_DECAY_H)
        climate_half_width = NORMAL_QUANTILE * np.maximum(self.bands.climate_sigma, np.abs(residuals))
        climate_scales = climate_half_width / np.abs(self.bands.limits[:, -1]).mean()
        scales = np.sqrt(scales**2 + (1 - decay**2) * climate_scales**2)
        return ForecastBatch(residuals * decay, scales, columns, neighbours_used)

    def _refit(self, history: HourlyArrays, neighbour_tides: NeighbourTides) -> Self:
        level_count = history.level_count
        history = history.fitted_part()
        least = _LEAST_HOURS_WITH_CONSTANTS if self.published else _LEAST_HOURS
        in_a_row = np.isfinite(np.diff(history.level)).sum() + 1
        if in_a_row < least:
            raise TooLittleHistoryError(f"A forecast needs {least} hours of levels in a row, and there are {in_a_row}.")
        # Threads would add sums in another order, and training would make that visible.
        with _thread_pools().limit(limits=1):
            analysis = analyse(history, self.latitude, self.published)
            self.fitted_tide = analysis.tide
            self.spectrum = analysis.spectrum
            self.spike_limit_m = analysis.spike_limit_m
            series = analysis.series
            rows, residuals = self.learn(series)
            sample = Hindcasts.subsample(len(rows))
            rows = rows[sample]
            residuals = residuals[sample]
            errors = (series.targets(rows) - residuals).astype(np.float32)
            self.bands = Bands.fit(series, rows, errors, analysis.theoretical_errors(_update_interval_h(level_count)))
            self._fit_corrections(series, Hindcasts(rows, residuals), errors, neighbour_tides)
        self.fitted_hours = level_count
        self.known_hours = level_count
        self.last_seen_hour = history.last_hour
        return self

    def _fit_corrections(
        self, series: ResidualSeries, hindcasts: Hindcasts, errors: Array, tides: NeighbourTides
    ) -> None:
        """The weather is fitted to what the neighbours leave, so that the same storm is not added twice."""
        rows, forecasts = hindcasts
        candidates = fit_candidates(series.history, self.latitude, tides, self.neighbour_correction)
        self.tried_neighbours = [candidate.name for candidate in candidates]
        self.neighbour_correction = None
        if candidates and len(rows):
            self.neighbour_correction = NeighbourCorrection.fit(series, rows, forecasts, self.bands, candidates)
        if self.neighbour_correction and series.history.has_pressure_or_wind:
            errors = errors - self.neighbour_correction.shifts(series, rows, forecasts)
        self.weather_correction = WeatherCorrection.fit(series, rows, errors)

    def _has_untried_neighbour(self, history: HourlyArrays) -> bool:
        if history.neighbours.keys() <= set(self.tried_neighbours):
            return False
        return not set(eligible_names(history.fitted_part())) <= set(self.tried_neighbours)

    def _known_hours_with(self, series: ResidualSeries) -> int:
        """Count the hours of levels, with those of `series` that are new."""
        first_new_row = max(round(self.last_seen_hour - series.first_hour) + 1, 0)
        return self.known_hours + int(series.known[first_new_row:].sum())

    def _check_fitted(self) -> None:
        if not self.fitted_hours:
            raise MarigraphError("This forecaster has learned nothing yet: call fit first.")


def _update_interval_h(known_hours: int) -> int:
    shortest = _LEAST_GROWTH_BETWEEN_UPDATES * known_hours
    longest = _MOST_GROWTH_BETWEEN_UPDATES * known_hours
    return max(int(np.clip(_USUAL_UPDATE_INTERVAL_H, shortest, longest)), 1)


@cache
def _thread_pools() -> ThreadpoolController:
    """Find the thread pools once, since that takes milliseconds. SciPy brings a BLAS of its own."""
    import scipy.linalg  # noqa: F401

    return ThreadpoolController()
