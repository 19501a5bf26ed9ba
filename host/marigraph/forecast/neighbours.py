"""What other gauges add to a forecast: a surge is often at the next gauge first.

A model's held-out errors are regressed on the neighbours' recent residuals. Four things keep a neighbour from doing
harm. It is kept only if it helps on hours that this regression has not seen. Hours that it lacks, or that look faulty,
are left out of the regression exactly. The regression is taught to ignore the tide that a slight fault leaves in a
residual. And the correction is faded out while it has not been helping.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from marigraph.forecast import storage
from marigraph.forecast.bands import Bands
from marigraph.forecast.error_regression import ErrorRegression, by_pattern, is_complete
from marigraph.forecast.fitted_tide import FittedTide
from marigraph.forecast.history import LAST_READING, HourlyArrays
from marigraph.forecast.hours import HORIZON, LEADS, Array
from marigraph.forecast.neighbour_choice import LEAST_SHARED_HOURS, choose, into_folds
from marigraph.forecast.neighbour_inputs import AHEAD, ANOMALY, GaugeInputs, Neighbour, all_inputs, forecast_changes
from marigraph.forecast.neighbour_terms import GAUGE_TERMS, Terms, is_averaged, without_outliers
from marigraph.forecast.residuals import ResidualSeries
from marigraph.forecast.spectrum import SpectralModel
from marigraph.forecast.tide_analysis import analyse, quick_tide
from marigraph.forecast.windows import hours_per_row, subsample, zero_filled
from marigraph_core.units import HOURS_PER_DAY, HOURS_PER_YEAR, SECONDS_PER_HOUR

TIDE_HISTORY_H = 3 * HOURS_PER_YEAR  # of a neighbour, to which its tide is fitted
RECENT_HISTORY_H = 40 * HOURS_PER_DAY  # of a neighbour, which a forecast reads

_ROWS_PER_EXAMPLE = 2  # Errors come in runs, so the rows between say little more.
# A few storms would decide the weights, so an example is divided by this power of its expected error at this lead.
_STORM_DISCOUNT_POWER = 0.7
_STORM_DISCOUNT_LEAD_H = 6
# The regression expects each slight fault in these shares of the hours. The first costs a sound neighbour very little.
_SLIGHT_FAULT_SHARE = 0.005
_SLIGHT_FAULT_SHARE_IF_SUSPECT = 0.5
_SLIGHT_FAULT_EXAMPLES = 300

# The correction is checked against what came in the last hours, at its first leads.
_MONITORED_LEADS = 6
_MONITORED_H = 72
_MONITOR_PRIOR_H = 12  # of usual corrections that came true, so that a quiet spell does not switch it off
_SLOPE_FOR_FULL_WEIGHT = 0.55
_SLOPE_FOR_NO_WEIGHT = 0.3

_SHARE_OF_FINAL_WEIGHTS = 0.2  # With this, the fitted noise costs as much in a held-out fold as in new hours.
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
    terms: Terms
    regression: ErrorRegression
    fault_grams: Array  # from `_slight_fault_grams`
    shrinkage: Array  # by lead: the slope of held-out errors on the correction
    band_ratios: Array  # by lead: the width of the band with every neighbour, to that with none

    @classmethod
    def fit(
        cls, series: ResidualSeries, rows: Array, forecasts: Array, bands: Bands, candidates: list[Neighbour]
    ) -> Self | None:
        """Choose among the candidates by cross-validation. Return None if none helps.

        Args:
            series: The station's residual, whose history holds the candidates' levels.
            rows: Those from which forecasts were made.
            forecasts: Of the residual, as rows by leads, by a model that had not learned from those rows.
            bands: The distribution of their errors.
            candidates: The gauges to try.
        """
        sample = subsample(len(rows), len(rows) // _ROWS_PER_EXAMPLE + 1)
        rows = rows[sample]
        scales = bands.scales(series, rows).astype(np.float32)
        discounts = _storm_discounts(scales)
        forecasts = forecasts[sample]
        errors = (series.targets(rows) - forecasts).astype(np.float32) * discounts[:, None]
        inputs = all_inputs(series, rows, forecasts, candidates).values
        terms = Terms.fit(series, inputs)
        chosen = choose(without_outliers(terms.standardised(inputs) * discounts), errors, hours_per_row(rows))
        if not chosen:
            return None

        gauges = [0, *(1 + index for index in chosen)]
        neighbours = tuple(candidates[index] for index in chosen)
        terms = terms.of_gauges(gauges)
        design = without_outliers(terms.compute(series, rows, inputs[gauges]) * discounts).T
        folds = into_folds(design, errors, hours_per_row(rows))
        if not folds:
            return None
        fault_grams = _slight_fault_grams(series, rows, inputs[0], neighbours, terms)
        regression = folds[0].own + folds[0].others

        # A fit to two folds errs more than the fit to all three will, and that one flatters itself in its own hours.
        none_suspect = np.zeros(len(chosen), bool)
        final_weights = _expecting_faults(regression, fault_grams, none_suspect).weights()
        held_out = []
        for fold in folds:
            weights = _expecting_faults(fold.others, fault_grams, none_suspect).weights()
            weights += _SHARE_OF_FINAL_WEIGHTS * (final_weights - weights)
            held_out.append(design[fold.positions] @ weights.astype(np.float32))
        corrections = np.concatenate(held_out)
        positions = np.concatenate([fold.positions for fold in folds])
        errors = zero_filled(errors[positions])
        slopes = (errors * corrections).sum(axis=0) / (corrections**2).sum(axis=0).clip(1e-12)
        shrinkage = slopes.clip(0, 1)
        scales = scales[positions] * discounts[positions, None]
        ratios = _band_width((errors - shrinkage * corrections) / scales) / _band_width(errors / scales)
        return cls(neighbours, terms, regression, fault_grams, shrinkage, ratios.clip(_BAND_RATIO_LIMITS[0], 1))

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
            "terms": storage.to_fields(self.terms),
            "regression": storage.to_fields(self.regression),
            "arrays": {name: getattr(self, name) for name in ("fault_grams", "shrinkage", "band_ratios")},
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
        terms = storage.from_fields(Terms, parts["terms"])
        regression = storage.from_fields(ErrorRegression, parts["regression"])
        return cls(neighbours, terms, regression, **parts["arrays"])

    def with_forecasts(
        self, series: ResidualSeries, rows: Array, forecasts: Array, bands: Bands, spectrum: SpectralModel
    ) -> Self:
        """Return the correction after it has learned from the errors of newer forecasts that were made without it."""
        stale_h = np.full(len(rows), int(is_averaged(series.history)))
        effect = self.effect(series, rows, forecasts, stale_h, spectrum)
        errors = series.targets(rows) - forecasts
        scales = bands.scales(series, rows)
        scaled_errors = (errors - effect.shifts) / (scales * effect.narrowing)
        is_in_band = (scaled_errors >= bands.limits[0]) & (scaled_errors <= bands.limits[1])
        is_counted = np.isfinite(errors) & effect.is_used.any(axis=1, keepdims=True)
        hours_short = ((_BAND_SHARE - is_in_band) * is_counted).sum(axis=0)
        band_ratios = self.band_ratios * np.exp(hours_short / max(len(rows), _BAND_ADAPTATION_H))

        discounts = _storm_discounts(scales)
        design = self.terms.compute(series, rows, all_inputs(series, rows, forecasts, self.neighbours).values)
        design = without_outliers(design * discounts).T
        complete = is_complete(design, errors)
        newer = ErrorRegression.from_examples(design[complete], (errors * discounts[:, None])[complete])
        return replace(self, regression=self.regression + newer, band_ratios=band_ratios.clip(*_BAND_RATIO_LIMITS))

    def shifts(self, series: ResidualSeries, rows: Array, forecasts: Array) -> Array:
        """Return the full correction of forecasts that are made when all of each row's levels have come."""
        return self._apply(series, rows, all_inputs(series, rows, forecasts, self.neighbours))[0]

    def effect(
        self, series: ResidualSeries, rows: Array, forecasts: Array, stale_h: Array, spectrum: SpectralModel
    ) -> NeighbourEffect:
        """Return the correction of forecasts that are issued `stale_h` hours after each row."""
        monitored = np.arange(max(rows[0] - _MONITORED_H - _MONITORED_LEADS, 0), rows[-1] + 1)
        # The spectrum stands in for the model in the hours that are only monitored, since it costs far less.
        monitored_forecasts = spectrum.predict(series, monitored)
        monitored_inputs, is_suspect = all_inputs(series, monitored, monitored_forecasts, self.neighbours)
        inputs = monitored_inputs[:, :, rows - monitored[0]]
        inputs[0, AHEAD] = forecast_changes(series, rows, forecasts)
        # A neighbour's newest mean may hold readings from after the time of issue.
        history = series.history
        issued_after_s = np.fmax(stale_h * SECONDS_PER_HOUR, history.columns[LAST_READING][rows])
        for number, name in enumerate(self.names, 1):
            if name in history.neighbours:
                is_too_new = history.neighbours[name].columns[LAST_READING][rows] > issued_after_s
                inputs[number][np.ix_([0, ANOMALY], is_too_new)] = np.nan
        inputs[1:, AHEAD, stale_h == 0] = np.nan

        all_rows = np.append(rows, monitored)
        both = GaugeInputs(np.dstack([inputs, monitored_inputs]), is_suspect[:, all_rows - monitored[0]])
        all_shifts, all_shares = self._apply(series, all_rows, both)
        weights = self._recent_weights(series.observed[monitored], monitored_forecasts, all_shifts[len(rows) :])
        weights = weights[rows - monitored[0], None]
        gained_share = weights * all_shares[: len(rows)]
        return NeighbourEffect(
            shifts=weights * all_shifts[: len(rows)],
            narrowing=np.sqrt(1 - gained_share * (1 - self.band_ratios**2)),
            is_used=np.isfinite(inputs[1:]).any(axis=1).T & (weights > 0),
        )

    @cached_property
    def _sound(self) -> ErrorRegression:
        """The regression while no neighbour is suspect."""
        return _expecting_faults(self.regression, self.fault_grams, np.zeros(len(self.neighbours), bool))

    @cached_property
    def _sound_weights(self) -> Array:
        return self._sound.weights()

    def _apply(self, series: ResidualSeries, rows: Array, inputs: GaugeInputs) -> tuple[Array, Array]:
        """Return the corrections, and the share of the full gain that each row's terms can give, as rows by leads."""
        design = self.terms.compute(series, rows, inputs.values).T
        shifts = np.zeros((len(design), HORIZON))
        shares = np.zeros((len(design), HORIZON))
        full_gain = self._sound.explained_share(self._sound_weights).clip(1e-9)
        was_learned = self.regression.gram.diagonal() > 0
        for pattern, alike in by_pattern(np.hstack([np.isfinite(design) & was_learned, inputs.is_suspect.T])):
            used, is_suspect = np.split(pattern, [len(was_learned)])
            if used[GAUGE_TERMS:].any():
                regression = _expecting_faults(self.regression, self.fault_grams, is_suspect).subset(used)
                weights = regression.weights()
                shifts[alike] = design[alike][:, used] @ (weights * self.shrinkage)
                shares[alike] = (regression.explained_share(weights) / full_gain).clip(0, 1)
        return shifts, shares

    def _recent_weights(self, observed: Array, forecasts: Array, shifts: Array) -> Array:
        """Return a weight from 0 to 1 at each of consecutive rows, from how well the earlier corrections came true.

        That is the slope of recent errors on their corrections. It is near 1 for sound neighbours, and near 0 for one
        whose clock has slipped or whose sensor has stuck.
        """
        products = np.zeros(len(observed))
        squares = np.zeros(len(observed))
        for lead in LEADS[: min(_MONITORED_LEADS, len(observed) - 1)]:
            errors = observed[lead:] - forecasts[:-lead, lead - 1]
            verified = np.where(np.isfinite(errors), shifts[:-lead, lead - 1], 0)
            products[lead:] += verified * zero_filled(errors)
            squares[lead:] += verified**2
        weights = self._sound_weights[:, :_MONITORED_LEADS]
        usual_square = np.sum(weights * (self.regression.gram @ weights)) / self.regression.hours
        prior = _MONITOR_PRIOR_H * usual_square + 1e-12
        window = np.ones(_MONITORED_H)
        slopes = (np.convolve(products, window) + prior) / (np.convolve(squares, window) + prior)
        return np.asarray(np.interp(slopes[: len(observed)], (_SLOPE_FOR_NO_WEIGHT, _SLOPE_FOR_FULL_WEIGHT), (0, 1)))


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


def _storm_discounts(band_scales: Array) -> Array:
    return np.asarray(band_scales[:, _STORM_DISCOUNT_LEAD_H - 1] ** -_STORM_DISCOUNT_POWER, np.float32)


def _slight_fault_grams(
    series: ResidualSeries, rows: Array, own_inputs: Array, neighbours: Sequence[Neighbour], terms: Terms
) -> Array:
    """Return, for each neighbour, the mean products of its terms if its residual held nothing but a slight fault."""
    sample = subsample(len(rows), _SLIGHT_FAULT_EXAMPLES)
    grams = np.zeros((len(neighbours), GAUGE_TERMS, GAUGE_TERMS))
    by_fault = np.stack([neighbour.slight_fault_inputs(series, rows[sample]) for neighbour in neighbours], axis=1)
    for inputs in by_fault:
        design = terms.compute(series, rows[sample], np.vstack([own_inputs[None, :, sample], inputs]))
        by_neighbour = design[GAUGE_TERMS:].reshape(len(neighbours), GAUGE_TERMS, -1)
        grams += by_neighbour @ by_neighbour.transpose(0, 2, 1)
    return grams / len(sample)


def _expecting_faults(regression: ErrorRegression, fault_grams: Array, is_suspect: Array) -> ErrorRegression:
    """Add made-up hours in which a neighbour shows only a slight fault, and nothing follows from it.

    Such a fault leaves a steady tide in the residual, so the weights learn to cancel that and still to pass a surge.
    """
    from scipy.linalg import block_diag

    hours = regression.hours * np.where(is_suspect, _SLIGHT_FAULT_SHARE_IF_SUSPECT, _SLIGHT_FAULT_SHARE)
    added = block_diag(np.zeros((GAUGE_TERMS, GAUGE_TERMS)), *(hours[:, None, None] * fault_grams))
    return replace(regression, gram=regression.gram + added)


def _band_width(scaled_errors: Array) -> Array:
    ordered = np.sort(np.abs(scaled_errors.T, dtype=np.float32), axis=1)
    return np.asarray(ordered[:, int(_BAND_SHARE * ordered.shape[1])].clip(1e-9))
