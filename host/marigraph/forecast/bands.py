"""How wrong a forecast may be: a scale from how rough the sea and the air are, times errors that were really made."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from marigraph.forecast.hours import HORIZON, Array
from marigraph.forecast.residuals import ResidualSeries
from marigraph.forecast.windows import fourier_terms, hours_per_row, subsample, trailing_means, zero_filled
from marigraph_core.units import HOURS_PER_DAY, HOURS_PER_YEAR

QUANTILES = (0.05, 0.95)
NORMAL_QUANTILE = 1.645  # standard deviations to each of those

_PATH_COUNT = 1500
_PATH_SPACING_H = 7  # so that the paths cover a little over a year
_LEAST_KNOWN_SHARE = 0.6  # of a path's leads
_LEAST_ERROR_M = 1e-4
_ERRORS_WORTH_THEORY = 1000  # so many real errors count as much as the theoretical variance
_STUDENT_DEGREES = 8
_STUDENT_SCALE = 6.5  # a little above the 6 that would keep the variance

_SEASON_TERMS = 4
_LEAST_SPAN_FOR_SEASONS_H = 1.5 * HOURS_PER_YEAR  # One year cannot tell a season from luck.
_LOG_SCALE_LIMITS = (-1.2, 3)
_LONGEST_WINDOW_H = 1500
_LEAST_REGRESSION_ROWS = 240
# Errors come in runs, so a long history loses little if only some of its rows are used.
_ROWS_PER_REGRESSION_ROW = 3
_ENOUGH_REGRESSION_ROWS = 2000
_REGRESSION_STEPS = 6
_MOST_RELATIVE_ERROR = 8
# In hours of evidence. Errors at long leads come in runs, so their hours are worth less.
_PENALTIES_H = 30 + 8 * np.arange(HORIZON)


class TheoreticalErrors(NamedTuple):
    """What the fitted spectrum and the uncertainty of the tide imply. Covariances are leads by leads, in m²."""

    weather_covariance: Array
    tide_covariance: Array  # Errors in the very hours that the tide was fitted to cannot show this part.
    climate_sigma: float


@dataclass(frozen=True)
class Bands:
    """The distribution of a forecast's errors."""

    predictor_means: Array
    coefficients: Array  # predictors by leads: their effect on the logarithm of the scale
    paths: Array  # errors at every lead, each divided by its scale; the newest is last
    climate_sigma: float  # m; of the level about the tide, when nothing recent is known

    @classmethod
    def fit(cls, series: ResidualSeries, rows: Array, errors: Array, theory: TheoreticalErrors) -> Self:
        """Learn from `errors` at `rows`. Errors that are drawn from theory stand in while there are too few."""
        predictors = _predictors(series, rows if len(rows) else np.array([len(series) - 1]))
        means = np.nansum(predictors, axis=0) / np.isfinite(predictors).sum(axis=0).clip(1)
        predictors = zero_filled(predictors - means)[: len(rows)]
        if not len(rows) or rows[-1] - rows[0] < _LEAST_SPAN_FOR_SEASONS_H:
            predictors[:, -_SEASON_TERMS:] = 0
        sample = subsample(len(rows), max(len(rows) // _ROWS_PER_REGRESSION_ROW, _ENOUGH_REGRESSION_ROWS))
        coefficients = _gamma_regression(predictors[sample], errors[sample], hours_per_row(rows[sample]))

        scaled = errors / _scales(predictors, coefficients)
        counts = np.isfinite(scaled).sum(axis=0)
        measured = np.nansum(scaled**2, axis=0) / counts.clip(1)
        weight = counts / (counts + _ERRORS_WORTH_THEORY)
        variance = weight * measured + (1 - weight) * np.maximum(np.diag(theory.weather_covariance), measured)
        variance += np.diag(theory.tide_covariance)
        real = _complete_paths(scaled[_is_spaced(series, rows)][-_PATH_COUNT:])
        real = real * np.sqrt(variance / measured.clip(_LEAST_ERROR_M**2))
        drawn = _drawn_paths(theory.weather_covariance + theory.tide_covariance, _PATH_COUNT - len(real))
        paths = np.vstack([drawn * np.sqrt(variance), real], dtype=np.float32)
        return cls(means, coefficients, paths, theory.climate_sigma)

    def with_errors(self, series: ResidualSeries, rows: Array, errors: Array) -> Self:
        """Return the bands with the errors of newer forecasts in place of the oldest."""
        kept = _is_spaced(series, rows)
        if not kept.any():
            return self
        newest = _complete_paths(errors[kept] / self.scales(series, rows[kept]))
        return replace(self, paths=np.vstack([self.paths, newest], dtype=np.float32)[-_PATH_COUNT:])

    def scales(self, series: ResidualSeries, rows: Array) -> Array:
        """Return what `paths` and `limits` are multiplied by for a forecast from each row, as rows by leads."""
        return _scales(zero_filled(_predictors(series, rows) - self.predictor_means), self.coefficients)

    @cached_property
    def limits(self) -> Array:
        """The lower and the upper quantile of the paths at each lead."""
        ranks = np.rint(np.array(QUANTILES) * (len(self.paths) + 1)).astype(int) - 1
        lower, upper = np.sort(self.paths.T, axis=1)[:, ranks].T.astype(float)
        return np.array([lower.clip(max=-_LEAST_ERROR_M), upper.clip(min=_LEAST_ERROR_M)])


def _scales(predictors: Array, coefficients: Array) -> Array:
    return np.asarray(np.exp((predictors @ coefficients).clip(*_LOG_SCALE_LIMITS)))


def _is_spaced(series: ResidualSeries, rows: Array) -> Array:
    """Mark the first row in each _PATH_SPACING_H hours."""
    return np.asarray(np.diff((int(series.first_hour) + rows) // _PATH_SPACING_H, prepend=-np.inf) > 0)


def _complete_paths(paths: Array) -> Array:
    """Keep the paths that are mostly known, and fill each gap with the nearest earlier error, or else the first."""
    paths = paths[np.isfinite(paths).mean(axis=1) > _LEAST_KNOWN_SHARE]
    known = np.isfinite(paths)
    source = np.maximum.accumulate(np.where(known, np.arange(HORIZON), known.argmax(axis=1)[:, None]), axis=1)
    return np.take_along_axis(paths, source, axis=1)


def _drawn_paths(covariance: Array, count: int) -> Array:
    """Draw paths with this correlation and about unit variance. They are Student's t, since their size is a guess."""
    sigmas = np.sqrt(np.diag(covariance))
    root = np.linalg.cholesky(covariance / np.outer(sigmas, sigmas) + 1e-6 * np.eye(HORIZON))
    random = np.random.default_rng(0)
    normal = random.standard_normal((count, HORIZON)) @ root.T
    return np.asarray(normal * np.sqrt(_STUDENT_SCALE / random.chisquare(_STUDENT_DEGREES, (count, 1))))


def _predictors(series: ResidualSeries, rows: Array) -> Array:
    """Return the recent roughness of sea and air on several time scales, the hour and the season, by row."""

    def change(values: Array, hours: int) -> Array:
        changes = np.full(len(values), np.nan)
        changes[hours:] = np.abs(values[hours:] - values[:-hours])
        return changes

    hours = series.first_hour + rows
    span = slice(max(rows[0] - _LONGEST_WINDOW_H, 0), rows[-1] + 1)
    rows = rows - span.start
    residual = series.observed[span]
    weather = series.history.columns
    roughness = np.where(np.isfinite(change(residual, 1) + change(residual, 2)), series.roughness[span], np.nan)
    # Each has a floor in its own unit, so that a flat calm does not give a logarithm without limit.
    sizes = [
        trailing_means(roughness, rows, (4, 16, 72, 480)) + 0.002,
        trailing_means(change(residual, 3), rows, (12, 72)) + 0.003,
        trailing_means(change(residual, 25), rows, (12, 72, 360, 1440)) + 0.005,
        trailing_means(weather["wind_speed"][span], rows, (3, 24)) + 2,
        trailing_means(change(weather["pressure"][span], 24), rows, (12, 240)) + 1,
    ]
    cycles = [fourier_terms(hours, HOURS_PER_DAY, 1), fourier_terms(hours, HOURS_PER_YEAR, _SEASON_TERMS // 2)]
    return np.vstack([np.log(np.vstack(sizes)), np.vstack(cycles) / 3]).T


def _gamma_regression(predictors: Array, errors: Array, hours_per_example: float) -> Array:
    """Regress each lead's absolute error with a log link. Its weights are constant, so one matrix serves each step."""
    count = predictors.shape[1]
    if len(predictors) < _LEAST_REGRESSION_ROWS:
        return np.zeros((count, HORIZON))
    design = np.column_stack([predictors, np.ones(len(predictors))]).astype(np.float32)
    known = np.isfinite(errors).astype(np.float32)
    sizes = zero_filled(np.abs(errors, dtype=np.float32) + _LEAST_ERROR_M)
    sizes /= (sizes.sum(axis=0) / known.sum(axis=0).clip(1)).clip(_LEAST_ERROR_M)
    penalties = np.outer(np.append(np.ones(count), 0), _PENALTIES_H) / hours_per_example
    inverse_information = np.linalg.inv(design.T @ design + penalties.T[:, :, None] * np.eye(count + 1))
    coefficients = np.zeros(penalties.shape)
    for _ in range(_REGRESSION_STEPS):
        relative_errors = np.exp(design @ -coefficients.astype(np.float32))
        relative_errors *= sizes
        relative_errors -= known
        gradient = design.T @ relative_errors.clip(-1, _MOST_RELATIVE_ERROR) - penalties * coefficients
        coefficients += np.einsum("lij,jl->il", inverse_information, gradient)
    return coefficients[:-1]
