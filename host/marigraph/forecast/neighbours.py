"""What other gauges add to a forecast: a surge is often at the next gauge first.

A model's held-out errors are regressed on the neighbours' recent residuals. Three things keep a neighbour from doing
harm. It is kept only if it helps on hours that this regression has not seen. Hours that it lacks, or that look faulty,
are left out of the regression exactly. And the correction is faded out while it has not been helping.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from marigraph.forecast import storage
from marigraph.forecast.bands import Bands
from marigraph.forecast.error_regression import ErrorRegression, by_pattern, is_complete
from marigraph.forecast.fitted_tide import FittedTide
from marigraph.forecast.history import LAST_READING, HourlyArrays
from marigraph.forecast.hours import HORIZON, LEADS, Array
from marigraph.forecast.neighbour_inputs import ANOMALY, GAUGE_INPUTS, NEXT_CHANGE, Neighbour, all_inputs
from marigraph.forecast.residuals import ResidualSeries
from marigraph.forecast.spectrum import BASELINE_H, SpectralModel
from marigraph.forecast.tide_analysis import analyse, quick_tide
from marigraph.forecast.windows import hours_per_row, subsample, zero_filled
from marigraph_core.units import HOURS_PER_DAY, HOURS_PER_YEAR, SECONDS_PER_HOUR

LEAST_SHARED_HOURS = 60 * HOURS_PER_DAY
TIDE_HISTORY_H = 3 * HOURS_PER_YEAR  # of a neighbour, to which its tide is fitted
RECENT_HISTORY_H = 40 * HOURS_PER_DAY  # of a neighbour, which a forecast reads

_MOST_EXAMPLES = 30_000
_ROWS_FOR_SIGMAS = 1500
_OUTLIER_SIGMAS = 8
_FOLDS = 3
_BLOCKS = 12
_LEAST_GAIN = 0.015  # of the held-out squared error in the first day, for the first neighbour
_LEAST_FURTHER_GAIN = 0.003
_JUDGED_LEADS = slice(1, HOURS_PER_DAY)  # The first lead is often the hour of issue itself.
_LEAST_INPUT_SHARE = 0.5  # of the hours that a gauge's most complete input has

# The correction is checked against what came in the last hours, at its first leads.
_MONITORED_LEADS = 6
_MONITORED_H = 72
_MONITOR_PRIOR_H = 12  # of usual corrections that came true, so that a quiet spell does not switch it off
_SLOPE_FOR_FULL_WEIGHT = 0.65
_SLOPE_FOR_NO_WEIGHT = 0.45

_BAND_SHARE = 0.9
# At each update the band is widened or narrowed by its recent coverage, as in adaptive conformal inference.
_BAND_ADAPTATION_H = 300  # A coverage that is 1% short for so many hours widens it by 1%.
_BAND_RATIO_LIMITS = (0.05, 1.2)


class NeighbourEffect(NamedTuple):
    """What the neighbours do to some forecasts."""

    shifts: Array  # metres to add, as rows by leads
    narrowing: Array  # what to multiply the band by
    is_used: Array  # rows by neighbours


@dataclass(frozen=True)
class NeighbourCorrection:
    """The neighbours that help, and the regression on them."""

    neighbours: tuple[Neighbour, ...]
    input_sigmas: Array  # 0 for an input that is not used
    regression: ErrorRegression
    shrinkage: Array  # by lead: the slope of held-out errors on the correction
    band_ratios: Array  # by lead: the width of the band with every neighbour, to that with none

    @classmethod
    def fit(
        cls, series: ResidualSeries, rows: Array, errors: Array, bands: Bands, candidates: list[Neighbour]
    ) -> Self | None:
        """Choose among the candidates by cross-validation. Return None if none helps.

        Args:
            series: The station's residual, whose history holds the candidates' levels.
            rows: Those from which forecasts were made.
            errors: Their held-out errors, as rows by leads.
            bands: The distribution of those errors.
            candidates: The gauges to try.
        """
        sample = subsample(len(rows), _MOST_EXAMPLES)
        examples = _Examples(series, rows[sample], errors[sample], candidates)
        chosen = examples.choose()
        if not chosen:
            return None
        folds = examples.folds(chosen)
        corrections = np.concatenate([fold.inputs @ fold.others.weights().astype(np.float32) for fold in folds])
        positions = np.concatenate([fold.positions for fold in folds])
        errors = zero_filled(errors[sample][positions])
        slopes = (errors * corrections).sum(axis=0) / (corrections**2).sum(axis=0).clip(1e-12)
        shrinkage = slopes.clip(0, 1)
        scales = bands.scales(series, rows[sample])[positions]
        ratios = _band_width((errors - shrinkage * corrections) / scales) / _band_width(errors / scales)
        return cls(
            neighbours=tuple(candidates[index] for index in chosen),
            input_sigmas=examples.sigmas[examples.columns(chosen)],
            regression=folds[0].own + folds[0].others,
            shrinkage=shrinkage,
            band_ratios=ratios.clip(_BAND_RATIO_LIMITS[0], 1),
        )

    @property
    def names(self) -> list[str]:
        """The neighbours' names, the most helpful first."""
        return [neighbour.name for neighbour in self.neighbours]

    def to_arrays(self) -> dict[str, Any]:
        """Return what `from_arrays` needs."""
        tides = {str(number): neighbour.tide.to_arrays() for number, neighbour in enumerate(self.neighbours)}
        parts = {
            "gauges": {"names": self.names, "fault_limits_m": [each.fault_limits_m for each in self.neighbours]},
            "tides": storage.flatten(tides),
            "regression": storage.to_fields(self.regression),
            "by_input_or_lead": {name: getattr(self, name) for name in ("input_sigmas", "shrinkage", "band_ratios")},
        }
        return storage.flatten(parts)

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> Self:
        """Rebuild a saved correction."""
        parts = storage.nest(arrays)
        tides = storage.nest(parts["tides"])
        neighbours = tuple(
            Neighbour(name, FittedTide.from_arrays(tides[str(number)]), parts["gauges"]["fault_limits_m"][number])
            for number, name in enumerate(parts["gauges"]["names"].tolist())
        )
        regression = storage.from_fields(ErrorRegression, parts["regression"])
        return cls(neighbours=neighbours, regression=regression, **parts["by_input_or_lead"])

    def with_errors(
        self, series: ResidualSeries, rows: Array, errors: Array, bands: Bands, spectrum: SpectralModel
    ) -> Self:
        """Return the correction after it has learned from the errors of newer forecasts that were made without it."""
        stale_h = np.full(len(rows), int(_is_averaged(series.history)))
        effect = self.effect(series, rows, stale_h, spectrum)
        scaled_errors = (errors - effect.shifts) / (bands.scales(series, rows) * effect.narrowing)
        is_in_band = (scaled_errors >= bands.limits[0]) & (scaled_errors <= bands.limits[1])
        is_counted = np.isfinite(errors) & effect.is_used.any(axis=1, keepdims=True)
        hours_short = ((_BAND_SHARE - is_in_band) * is_counted).sum(axis=0)
        band_ratios = self.band_ratios * np.exp(hours_short / max(len(rows), _BAND_ADAPTATION_H))

        inputs = _without_outliers(_standardised(all_inputs(series, rows, self.neighbours), self.input_sigmas))
        complete = is_complete(inputs, errors)
        newer = ErrorRegression.from_examples(inputs[complete], errors[complete])
        return replace(self, regression=self.regression + newer, band_ratios=band_ratios.clip(*_BAND_RATIO_LIMITS))

    def shifts(self, series: ResidualSeries, rows: Array) -> Array:
        """Return the full correction of forecasts that are made when all of each row's levels have come."""
        return self._apply(all_inputs(series, rows, self.neighbours))[0]

    def effect(self, series: ResidualSeries, rows: Array, stale_h: Array, spectrum: SpectralModel) -> NeighbourEffect:
        """Return the correction of forecasts that are issued `stale_h` hours after each row."""
        monitored = np.arange(max(rows[0] - _MONITORED_H - _MONITORED_LEADS, 0), rows[-1] + 1)
        monitored_inputs = all_inputs(series, monitored, self.neighbours)
        inputs = monitored_inputs[rows - monitored[0]]
        # A neighbour's newest mean may hold readings from after the time of issue.
        history = series.history
        issued_after_s = np.fmax(stale_h * SECONDS_PER_HOUR, history.columns[LAST_READING][rows])
        for number, name in enumerate(self.names):
            if name in history.neighbours:
                is_too_new = history.neighbours[name].columns[LAST_READING][rows] > issued_after_s
                first = (number + 1) * GAUGE_INPUTS
                inputs[np.ix_(is_too_new, [first, first + ANOMALY])] = np.nan
        inputs[stale_h == 0, GAUGE_INPUTS + NEXT_CHANGE :: GAUGE_INPUTS] = np.nan

        all_shifts, all_shares = self._apply(np.vstack([inputs, monitored_inputs]))
        weights = self._recent_weights(series, monitored, all_shifts[len(rows) :], spectrum)[rows - monitored[0], None]
        gained_share = weights * all_shares[: len(rows)]
        has_inputs = np.isfinite(inputs[:, GAUGE_INPUTS:]).reshape(len(rows), -1, GAUGE_INPUTS).any(axis=2)
        return NeighbourEffect(
            shifts=weights * all_shifts[: len(rows)],
            narrowing=np.sqrt(1 - gained_share * (1 - self.band_ratios**2)),
            is_used=has_inputs & (weights > 0),
        )

    def _apply(self, inputs: Array) -> tuple[Array, Array]:
        """Return the corrections, and the share of the full gain that each row's inputs can give, as rows by leads."""
        inputs = _standardised(inputs, self.input_sigmas)
        shifts = np.zeros((len(inputs), HORIZON))
        shares = np.zeros((len(inputs), HORIZON))
        full_gain = self.regression.explained_share(self.regression.weights()).clip(1e-9)
        for used, alike in by_pattern(np.isfinite(inputs)):
            if (used & (self.input_sigmas > 0))[GAUGE_INPUTS:].any():
                regression = self.regression.subset(used)
                weights = regression.weights()
                shifts[alike] = inputs[alike][:, used] @ (weights * self.shrinkage)
                shares[alike] = (regression.explained_share(weights) / full_gain).clip(0, 1)
        return shifts, shares

    def _recent_weights(self, series: ResidualSeries, rows: Array, shifts: Array, spectrum: SpectralModel) -> Array:
        """Return a weight from 0 to 1 at each of consecutive rows, from how well the earlier corrections came true.

        That is the slope of recent errors on their corrections. It is near 1 for sound neighbours, and near 0 for one
        whose clock has slipped or whose sensor has stuck.
        """
        forecasts = spectrum.predict(series, rows)
        observed = series.observed[rows]
        products = np.zeros(len(rows))
        squares = np.zeros(len(rows))
        for lead in LEADS[: min(_MONITORED_LEADS, len(rows) - 1)]:
            errors = observed[lead:] - forecasts[:-lead, lead - 1]
            verified = np.where(np.isfinite(errors), shifts[:-lead, lead - 1], 0)
            products[lead:] += verified * zero_filled(errors)
            squares[lead:] += verified**2
        weights = self.regression.weights()[:, :_MONITORED_LEADS]
        usual_square = np.sum(weights * (self.regression.gram @ weights)) / self.regression.hours
        prior = _MONITOR_PRIOR_H * usual_square + 1e-12
        window = np.ones(_MONITORED_H)
        slopes = (np.convolve(products, window) + prior) / (np.convolve(squares, window) + prior)
        return np.asarray(np.interp(slopes[: len(rows)], (_SLOPE_FOR_NO_WEIGHT, _SLOPE_FOR_FULL_WEIGHT), (0, 1)))


def eligible_names(history: HourlyArrays) -> list[str]:
    """Name the neighbours that share enough hours with the station to be tried."""
    has_level = np.isfinite(history.level)
    return [
        name
        for name, other in history.neighbours.items()
        if np.count_nonzero(has_level[1:] & np.isfinite(np.diff(other.level))) >= LEAST_SHARED_HOURS
    ]


def fit_candidates(
    history: HourlyArrays, latitude: float, tides: Mapping[str, FittedTide], earlier: NeighbourCorrection | None
) -> list[Neighbour]:
    """Prepare each eligible neighbour, and fit its tide unless `tides` has it. An `earlier` fit shows its faults."""
    known = {neighbour.name: neighbour for neighbour in earlier.neighbours} if earlier else {}
    candidates = []
    for name in eligible_names(history):
        # The last hour's mean may hold readings that the station's own last hour does not.
        recent = _recent_part(history.neighbours[name].between(last_hour=history.last_hour - 1))
        if name in known:
            recent = known[name].without_faults(recent).between()
        tide = tides[name].copy() if name in tides else analyse(recent, latitude, None).tide
        candidates.append(Neighbour.fit(name, recent, tide))
    return candidates


def fit_neighbour_tide(history: pd.DataFrame, latitude: float) -> FittedTide:
    """Fit a neighbour's tide to its hourly history, less exactly than a forecaster does, in a tenth of the time."""
    return quick_tide(_recent_part(HourlyArrays.from_table(history).between()), latitude)


def _recent_part(history: HourlyArrays) -> HourlyArrays:
    first_row = np.flatnonzero(np.isfinite(history.level))[-TIDE_HISTORY_H:][0]
    return history.cut(int(first_row), len(history))


class _Fold(NamedTuple):
    positions: Array  # of its examples
    inputs: Array
    own: ErrorRegression
    others: ErrorRegression


class _Examples:
    """The inputs of every candidate, and the errors that they should explain."""

    def __init__(self, series: ResidualSeries, rows: Array, errors: Array, candidates: list[Neighbour]) -> None:
        inputs = all_inputs(series, rows, tuple(candidates))
        counts = np.isfinite(inputs).sum(axis=0).reshape(-1, GAUGE_INPUTS)
        is_used = counts >= _LEAST_INPUT_SHARE * counts.max(axis=1, keepdims=True)
        # A station with readings on the hour is forecast from that very hour, so no neighbour is an hour ahead of it.
        is_used[:, NEXT_CHANGE] &= _is_averaged(series.history)
        self.sigmas = _robust_sigmas(inputs) * is_used.ravel()
        self._inputs = _without_outliers(_standardised(inputs, self.sigmas))
        self._errors = errors.astype(np.float32)
        self._hours_per_example = hours_per_row(rows)
        self._candidate_count = len(candidates)

    def columns(self, candidates: list[int]) -> Array:
        """Return the positions of the station's own inputs, and then of these candidates'."""
        blocks = np.array([-1, *candidates]) + 1
        return np.ravel(GAUGE_INPUTS * blocks[:, None] + np.arange(GAUGE_INPUTS))

    def choose(self) -> list[int]:
        """Take the candidates in the order of their gain alone, and keep each that adds to those before it."""
        gains = [self._gain_of_last([index]) for index in range(self._candidate_count)]
        chosen: list[int] = []
        for index in np.argsort(gains, kind="stable")[::-1].tolist():
            helps = (
                self._gain_of_last([*chosen, index]) > _LEAST_FURTHER_GAIN if chosen else gains[index] >= _LEAST_GAIN
            )
            if helps:
                chosen.append(index)
        return chosen

    def folds(self, candidates: list[int], leads: slice = slice(None)) -> list[_Fold]:
        """Deal the hours that these candidates all have into folds. There are none if the hours are too few."""
        inputs = self._inputs[:, self.columns(candidates)]
        errors = self._errors[:, leads]
        complete = np.flatnonzero(is_complete(inputs, errors))
        if len(complete) * self._hours_per_example < LEAST_SHARED_HOURS / 2:
            return []
        fold_of_example = np.arange(len(complete)) * _BLOCKS // len(complete) % _FOLDS
        positions = [complete[fold_of_example == fold] for fold in range(_FOLDS)]
        sums = [ErrorRegression.from_examples(inputs[own], errors[own], self._hours_per_example) for own in positions]
        return [
            _Fold(own, inputs[own], sums[fold], reduce(add, sums[:fold] + sums[fold + 1 :]))
            for fold, own in enumerate(positions)
        ]

    def _gain_of_last(self, candidates: list[int]) -> float:
        """Return the share of the held-out squared error that the last candidate removes, in the median fold."""
        without_last = np.arange(GAUGE_INPUTS * (len(candidates) + 1)) < GAUGE_INPUTS * len(candidates)
        gains = []
        for fold in self.folds(candidates, _JUDGED_LEADS):
            with_it = fold.own.explained_share(fold.others.weights())
            without_it = fold.own.subset(without_last).explained_share(fold.others.subset(without_last).weights())
            gains.append(np.average(with_it - without_it.clip(0), weights=LEADS[_JUDGED_LEADS] ** -0.5))
        return float(np.median(gains)) if gains else 0.0


def _is_averaged(history: HourlyArrays) -> bool:
    """Tell whether the recent hours are means, which can serve only the next hour's forecast."""
    last_reading_s = history.columns[LAST_READING][-BASELINE_H:]
    return bool(np.sum(last_reading_s > 0) > np.sum(last_reading_s <= 0))


def _robust_sigmas(inputs: Array) -> Array:
    """Return each input's standard deviation, from the share of 68% that lies within it."""
    sizes = np.sort(np.abs(inputs[subsample(len(inputs), _ROWS_FOR_SIGMAS)].T), axis=1)  # NaN is sorted last.
    ranks = (0.68 * np.isfinite(sizes).sum(axis=1)).astype(int)
    return np.asarray(np.fmax(sizes[np.arange(len(sizes)), ranks], 1e-4))


def _without_outliers(standardised: Array) -> Array:
    """Hide inputs so large that a few of them, from a fault of any gauge, would decide the regression."""
    return np.where(np.abs(standardised) > _OUTLIER_SIGMAS, np.nan, standardised)


def _standardised(inputs: Array, sigmas: Array) -> Array:
    return np.asarray(np.divide(inputs, sigmas, out=np.zeros_like(inputs), where=sigmas > 0))


def _band_width(scaled_errors: Array) -> Array:
    ordered = np.sort(np.abs(scaled_errors.T, dtype=np.float32), axis=1)
    return np.asarray(ordered[:, int(_BAND_SHARE * ordered.shape[1])].clip(1e-9))
