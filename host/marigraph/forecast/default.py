"""The default forecaster: the residual's spectrum from the first day, then a regression, then small networks.

Each later part corrects those before it, and counts only as far as it has helped on hours that it did not learn from.
"""

from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from marigraph.forecast import storage
from marigraph.forecast.base import Forecaster, Hindcasts
from marigraph.forecast.blend import Blend
from marigraph.forecast.ensemble import HEAD_COUNT, Ensemble
from marigraph.forecast.features import INSTRUMENTS, Features, FeatureSet, Group
from marigraph.forecast.history import HourlyArrays
from marigraph.forecast.hours import HORIZON, Array
from marigraph.forecast.residuals import ResidualSeries
from marigraph.forecast.ridge import Ridge
from marigraph.forecast.windows import chunks, following
from marigraph_core.units import HOURS_PER_DAY, HOURS_PER_YEAR

# Hours of examples before each part is tried. Features that span months wait longest: on a short record the tide has
# been fitted to them, so they would pass cross-validation and then fail.
_HOURS_FOR_REGRESSION = 75 * HOURS_PER_DAY
_HOURS_FOR_NETWORKS = 1.5 * HOURS_PER_YEAR
_HOURS_FOR_LONG_TERM_FEATURES = 3 * HOURS_PER_YEAR
_HOURS_FOR_INSTRUMENT = 30 * HOURS_PER_DAY

_FOLDS = 3
_LONGEST_BLOCK_H = 1500  # The history is dealt into folds in blocks.
_BLOCKS_PER_HELD_OUT_BLOCK = 6  # which the networks do not learn from, and are judged on
_MOST_CACHED_BLOCKS = 72  # The features of more are computed twice, or decades would take too much memory.
_LEAST_NAMED_GAIN = 0.01  # the share of the squared error that a part must remove to be named in `method`
_LEADS_SHOWN_TO_NETWORKS = np.array([1, 2, 3, 6, 12, 24, 48, 72])

# `update` fits afresh when the history has grown by these shares. A young gauge's tide improves by the day.
_GROWTH_WITH_REGRESSION = 0.1
_GROWTH_WITH_LONG_HISTORY = 0.5
_LONG_HISTORY_H = 8 * HOURS_PER_YEAR


@dataclass
class _Corrector:
    """The learned parts, which correct the spectral forecast."""

    feature_set: FeatureSet
    ridge: Ridge
    blend: Blend
    ensemble: Ensemble | None


@dataclass(frozen=True)
class _CrossValidation:
    """The regression, and its forecasts of each block from the other folds. Arrays have one row for each example."""

    ridge: Ridge
    spectral_errors: Array
    corrections: Array
    network_inputs: Array | None


class DefaultForecaster(Forecaster):
    """The forecaster that `forecaster("default", latitude)` makes."""

    _corrector: _Corrector | None = None

    @property
    def method(self) -> str:
        if not self._corrector:
            return "spectrum"
        linear_gain = self._corrector.blend.gain(1)
        if self._corrector.blend.gain(1 + HEAD_COUNT) - linear_gain > _LEAST_NAMED_GAIN:
            return "networks"
        return "regression" if linear_gain > _LEAST_NAMED_GAIN else "spectrum"

    def needs_refit(self, history: HourlyArrays) -> bool:
        if not self._corrector:
            return history.level_count > self.fitted_hours
        if not set(_instruments_in(history.fitted_part())) <= set(self._corrector.feature_set.groups):
            return True
        growth = self.growth if self._corrector.ensemble else _GROWTH_WITH_REGRESSION
        if self.fitted_hours >= _LONG_HISTORY_H:
            growth = _GROWTH_WITH_LONG_HISTORY
        return history.level_count > self.fitted_hours * (1 + growth)

    def learn(self, series: ResidualSeries) -> Hindcasts:
        self._corrector = None
        rows = series.training_rows()
        rows = rows[rows >= self.spectrum.memory_h]
        if len(rows) < _HOURS_FOR_REGRESSION:
            rows = np.flatnonzero(series.trainable)[HOURS_PER_DAY:]
            rows = rows[Hindcasts.subsample(len(rows))]
            return Hindcasts(rows, self.points(series, rows))

        groups = [Group.SEA, *_instruments_in(series.history)]
        if len(rows) >= _HOURS_FOR_LONG_TERM_FEATURES:
            groups.append(Group.LONG_TERM)
        feature_set = FeatureSet.for_history(series.history, groups)
        blocks = chunks(rows, min(len(rows) // (3 * _FOLDS) + 1, _LONGEST_BLOCK_H))
        validation = self._cross_validate(series, rows, blocks, feature_set)
        ensemble, judged, corrections = _train_networks(validation, blocks)
        evidence_h = min(len(rows) / 2, HOURS_PER_YEAR)
        blend = Blend.from_forecasts(corrections, _judging_errors(validation, judged), evidence_h)
        self._corrector = _Corrector(feature_set, validation.ridge, blend, ensemble)

        # The networks were trained on the rows that were not judged. There the regression's errors stand in for
        # theirs, made smaller by as much as the networks gained on the judged rows.
        sample = Hindcasts.subsample(len(rows))
        errors = validation.spectral_errors[sample]
        is_judged = np.isin(sample, judged)
        errors[is_judged] -= blend.combine(corrections[:, np.searchsorted(judged, sample[is_judged])])
        shrinkage = np.sqrt(blend.remaining_variance(len(corrections)) / blend.remaining_variance(1))
        errors[~is_judged] -= blend.weights[:, 0] * validation.corrections[sample[~is_judged]]
        errors[~is_judged] *= shrinkage
        return Hindcasts(rows[sample], following(series.residual, rows[sample]) - errors)

    def _cross_validate(
        self, series: ResidualSeries, rows: Array, blocks: list[slice], feature_set: FeatureSet
    ) -> _CrossValidation:
        has_networks = len(rows) >= _HOURS_FOR_NETWORKS
        errors = np.empty((len(rows), HORIZON), np.float32)
        cached: dict[int, Features] = {}
        by_fold: dict[int, Ridge] = {}
        for number, block in enumerate(blocks):
            is_cached = number < _MOST_CACHED_BLOCKS
            features = feature_set.compute(series, rows[block], self.spectrum, has_networks and is_cached)
            if is_cached:
                cached[number] = features
            errors[block] = following(series.residual, rows[block]) - self.spectrum.predict(series, rows[block])
            sums = Ridge.from_examples(features.regression, errors[block])
            fold = number % _FOLDS
            by_fold[fold] = by_fold[fold] + sums if fold in by_fold else sums

        without_fold = {fold: reduce(add, (by_fold[other] for other in by_fold if other != fold)) for fold in by_fold}
        corrections = np.empty_like(errors)
        network_inputs = []
        for number, block in enumerate(blocks):
            if number in cached:
                features = cached.pop(number)
            else:
                features = feature_set.compute(series, rows[block], self.spectrum, has_networks)
            corrections[block] = without_fold[number % _FOLDS].predict(features, feature_set.group_of_feature)
            if has_networks:
                linear_forecasts = following(series.residual, rows[block]) - errors[block] + corrections[block]
                network_inputs.append(_network_inputs(features, linear_forecasts, series.residual[rows[block]]))
        inputs = np.vstack(network_inputs) if has_networks else None
        return _CrossValidation(without_fold[0] + by_fold[0], errors, corrections, inputs)

    def points(self, series: ResidualSeries, rows: Array) -> Array:
        forecasts = np.empty((len(rows), HORIZON))
        for chunk in chunks(rows):
            forecasts[chunk] = self.spectrum.predict(series, rows[chunk])
            if self._corrector:
                _, corrections = self._corrections(self._corrector, series, rows[chunk], forecasts[chunk])
                forecasts[chunk] += self._corrector.blend.combine(corrections)
        return forecasts

    def adapt(self, series: ResidualSeries, rows: Array) -> Array:
        corrector = self._corrector
        if not corrector:
            return self.points(series, rows)
        forecasts = np.empty((len(rows), HORIZON))
        is_example = np.isin(rows, series.training_rows())
        for chunk in chunks(rows):
            spectral = self.spectrum.predict(series, rows[chunk])
            features, corrections = self._corrections(corrector, series, rows[chunk], spectral)
            forecasts[chunk] = spectral + corrector.blend.combine(corrections)
            kept = is_example[chunk]
            if kept.any():
                errors = (following(series.residual, rows[chunk]) - spectral)[kept].astype(np.float32)
                corrector.ridge += Ridge.from_examples(features.regression[:, kept], errors)
                corrector.blend += Blend.from_forecasts(corrections[:, kept], errors, len(errors))
        return forecasts

    def _corrections(
        self, corrector: _Corrector, series: ResidualSeries, rows: Array, spectral: Array
    ) -> tuple[Features, Array]:
        """Return the features, and each part's correction of the spectral forecast as parts by rows by leads."""
        features = corrector.feature_set.compute(series, rows, self.spectrum, corrector.ensemble is not None)
        linear = corrector.ridge.predict(features, corrector.feature_set.group_of_feature)
        if not corrector.ensemble:
            return features, linear[None]
        inputs = _network_inputs(features, spectral + linear, series.residual[rows])
        return features, np.concatenate([linear[None], corrector.ensemble.predict(inputs)])

    def arrays(self) -> dict[str, Array]:
        parts = vars(self._corrector) if self._corrector else {}
        return storage.flatten({name: storage.to_fields(part) for name, part in parts.items() if part})

    def restore(self, arrays: dict[str, Array]) -> None:
        parts = storage.nest(arrays)
        if parts:
            self._corrector = _Corrector(
                feature_set=storage.from_fields(FeatureSet, parts["feature_set"]),
                ridge=storage.from_fields(Ridge, parts["ridge"]),
                blend=storage.from_fields(Blend, parts["blend"]),
                ensemble=storage.from_fields(Ensemble, parts["ensemble"]) if "ensemble" in parts else None,
            )


def _instruments_in(history: HourlyArrays) -> list[Group]:
    counts = {group: np.count_nonzero(np.isfinite(history.columns[name])) for group, name in INSTRUMENTS.items()}
    return [group for group, count in counts.items() if count >= _HOURS_FOR_INSTRUMENT]


def _train_networks(validation: _CrossValidation, blocks: list[slice]) -> tuple[Ensemble | None, Array, Array]:
    """Return the networks, some examples that can judge every part, and each part's held-out corrections of those."""
    if validation.network_inputs is None:
        sample = Hindcasts.subsample(len(validation.corrections))
        return None, sample, validation.corrections[None, sample]

    block_of_row = np.repeat(np.arange(len(blocks)), [block.stop - block.start for block in blocks])
    is_held_out = block_of_row % _BLOCKS_PER_HELD_OUT_BLOCK == _BLOCKS_PER_HELD_OUT_BLOCK // 2
    judged = np.flatnonzero(is_held_out)
    judged_inputs = validation.network_inputs[judged]
    errors = validation.spectral_errors - validation.corrections
    ensemble = Ensemble.train(validation.network_inputs, errors, np.flatnonzero(~is_held_out))
    return ensemble, judged, np.concatenate([validation.corrections[None, judged], ensemble.predict(judged_inputs)])


def _judging_errors(validation: _CrossValidation, judged: Array) -> Array:
    """Return the errors of the judged examples, corrected for the sampling error of the regression's slope in them.

    Every example is held out from the regression, so all of them together give that slope more exactly.
    """

    def slopes(examples: Array) -> Array:
        corrections = validation.corrections[examples]
        products = np.einsum("rl,rl->l", corrections, validation.spectral_errors[examples])
        return np.asarray(products / np.einsum("rl,rl->l", corrections, corrections).clip(1e-12))

    sampling_error = slopes(judged) - slopes(Hindcasts.subsample(len(validation.corrections)))
    return np.asarray(validation.spectral_errors[judged] - sampling_error * validation.corrections[judged])


def _network_inputs(features: Features, linear_forecasts: Array, residuals_now: Array) -> Array:
    """Return rows by inputs: the recent hours, and the changes that the linear model forecasts."""
    assert features.network is not None
    changes = linear_forecasts[:, _LEADS_SHOWN_TO_NETWORKS - 1] - residuals_now[:, None]
    inputs = np.empty((len(changes), features.network.shape[1] + changes.shape[1]), np.float32)
    return np.concatenate([features.network, changes], axis=1, out=inputs, casting="same_kind")
