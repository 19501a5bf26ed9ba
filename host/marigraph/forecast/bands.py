"""How wrong a forecast may be: a width from how restless the sea is, times errors that were really made."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from marigraph.forecast.record import HORIZON, YEAR, Array, Record, cycles, trailing_means

PATHS = 1500  # kept; one in every STRIDE hours makes a little over a year
STRIDE = 7
QUANTILES = (0.05, 0.95)
FLOOR = 1e-4  # m


class Theory(NamedTuple):
    """PATHS draws of the error at each lead."""

    weather: Array
    tide: Array  # what a wrong tide adds, which errors on the very hours that it was fitted to cannot show
    spread: float


@dataclass(frozen=True)
class Bands:
    centre: Array  # of the signs of restlessness
    slopes: Array  # signs by leads: their effect on the logarithm of the width
    paths: Array  # errors at every lead, each in units of its width; the newest last
    spread: float  # of the level about the tide, when nothing recent is known

    @classmethod
    def fit(cls, record: Record, rows: Array, errors: Array, theory: Theory) -> Self:
        """Learn from `errors` at `rows`. Errors drawn from theory stand in while there are too few."""
        expected, unseen, spread = theory
        signs = _signs(record, rows if len(rows) else np.array([len(record) - 1]))
        centre = np.nansum(signs, axis=0) / np.isfinite(signs).sum(axis=0).clip(1)
        signs = np.nan_to_num(signs - centre)[: len(rows)]
        if np.ptp(rows if len(rows) else 0) < 1.5 * YEAR:
            signs[:, -4:] = 0  # one year cannot tell a season from luck
        slopes = _slopes(signs, errors, int(np.median(np.diff(rows))) if len(rows) > 1 else 1)
        own = errors / _widths(signs, slopes)
        counts = np.isfinite(own).sum(axis=0)
        seen, least = np.nansum(own**2, axis=0) / counts.clip(1), np.mean(expected**2, axis=0)
        trust = counts / (counts + 1000)
        variance = trust * seen + (1 - trust) * np.maximum(least, seen) + np.mean(unseen**2, axis=0)
        own = _filled(own[_spaced(record, rows)][-PATHS:]) * np.sqrt(variance / seen.clip(FLOOR**2))
        # Student's t, because the size of these errors is itself a guess.
        drawn = (expected + unseen)[: PATHS - len(own)]
        drawn = drawn * np.sqrt(variance / np.mean((expected + unseen) ** 2, axis=0))
        drawn *= np.sqrt(6.5 / np.random.default_rng(0).chisquare(8, (len(drawn), 1)))
        return cls(centre, slopes, np.vstack([drawn, own]).astype(np.float32), spread)

    def verified(self, record: Record, rows: Array, errors: Array) -> Self:
        """With the errors of newer forecasts in place of the oldest."""
        kept = _spaced(record, rows)
        if not kept.any():
            return self
        newest = _filled(errors[kept] / self.widths(record, rows[kept]))
        return replace(self, paths=np.vstack([self.paths, newest.astype(np.float32)])[-PATHS:])

    def widths(self, record: Record, rows: Array) -> Array:
        return _widths(np.nan_to_num(_signs(record, rows) - self.centre), self.slopes)

    @cached_property
    def limits(self) -> Array:
        """The lower and upper quantile at each lead, in widths."""
        ordered = np.sort(self.paths.T, axis=1)
        limits = ordered[:, np.rint(np.array(QUANTILES) * (len(self.paths) + 1)).astype(int) - 1].T.astype(float)
        return np.array([limits[0].clip(max=-FLOOR), limits[1].clip(min=FLOOR)])


def _widths(signs: Array, slopes: Array) -> Array:
    return np.asarray(np.exp((signs @ slopes).clip(-1.2, 3)))


def _spaced(record: Record, rows: Array) -> Array:
    """One row of each STRIDE hours."""
    return np.asarray(np.diff((int(record.first) + rows) // STRIDE, prepend=-np.inf) > 0)


def _filled(paths: Array) -> Array:
    """The paths that are mostly known, with the nearest earlier error, or else the first, in each gap."""
    paths = paths[np.isfinite(paths).mean(axis=1) > 0.6]
    known = np.isfinite(paths)
    source = np.maximum.accumulate(np.where(known, np.arange(HORIZON), known.argmax(axis=1)[:, None]), axis=1)
    return np.take_along_axis(paths, source, axis=1)


def _signs(record: Record, rows: Array) -> Array:
    """Recent roughness of the sea and the air on several time scales, the hour, and last the season."""

    def change(values: Array, hours: int) -> Array:
        changes = np.full(len(values), np.nan)
        changes[hours:] = np.abs(values[hours:] - values[:-hours])
        return changes

    hours, begin = record.first + rows, max(rows[0] - 1500, 0)
    residual, weather, rows = record.observed[begin:], record.source.cut(begin, len(record)).columns, rows - begin
    bend = np.where(np.isfinite(change(residual, 1) + change(residual, 2)), record.bend[begin:], np.nan)
    sizes = [
        trailing_means(bend, rows, (4, 16, 72, 480)) + 0.002,
        trailing_means(change(residual, 3), rows, (12, 72)) + 0.003,
        trailing_means(change(residual, 25), rows, (12, 72, 360, 1440)) + 0.005,
        trailing_means(weather["wind_speed"], rows, (3, 24)) + 2,
        trailing_means(change(weather["pressure"], 24), rows, (12, 240)) + 1,
    ]
    return np.hstack([np.log(np.hstack(sizes)), cycles(hours, 24, 1) / 3, cycles(hours, YEAR, 2) / 3])


def _slopes(signs: Array, errors: Array, every: int) -> Array:
    """A gamma regression of each lead's absolute error. Its weights are constant, so one matrix serves every step."""
    if len(signs) < 240:
        return np.zeros((signs.shape[1], HORIZON))
    design = np.column_stack([signs, np.ones(len(signs))]).astype(np.float32)
    size = np.abs(errors).astype(np.float32) + FLOOR
    size /= (np.nansum(size, axis=0) / np.isfinite(size).sum(axis=0).clip(1)).clip(FLOOR)
    # Errors at long leads come in runs, so they are worth fewer hours.
    penalty = np.outer(np.append(np.ones(signs.shape[1]), 0), 30 + 8 * np.arange(HORIZON)) / every
    solvers = np.linalg.inv(design.T @ design + penalty.T[:, :, None] * np.eye(len(penalty)))
    slopes = np.zeros(penalty.shape)
    for _ in range(6):
        misfit = np.nan_to_num(size * np.exp(-design @ slopes.astype(np.float32)) - 1).clip(max=8)
        slopes += np.einsum("lij,jl->il", solvers, design.T @ misfit - penalty * slopes)
    return slopes[:-1]
