"""The default forecaster: the residual's spectrum from the first day, then a regression, then small networks.

Each later part corrects those before it, and counts only as far as it has helped on hours that it did not learn from.
"""

from functools import reduce
from operator import add

import numpy as np

from marigraph.forecast import storage
from marigraph.forecast.base import Forecaster, Trial, thinned
from marigraph.forecast.blend import Blend
from marigraph.forecast.committee import KINDS, SHOWN, Committee
from marigraph.forecast.features import INSTRUMENTS, SEA, YEARS, Features, chunks, daily_weather, describe
from marigraph.forecast.record import HORIZON, YEAR, Array, Record, ahead
from marigraph.forecast.ridge import Ridge

# Hours of examples before each part is tried. Features that span months wait longest: on a short record the tide has
# been fitted to them, so they would pass every trial and then fail.
RIDGE_AFTER, NETWORKS_AFTER, YEARS_AFTER = 75 * 24, 1.5 * YEAR, 3 * YEAR
NOTABLE = 0.01  # the share of the squared error that a part must remove to be named
FOLDS, RUN = 3, 1500  # the history is dealt into folds in runs of at most so many hours


class DefaultForecaster(Forecaster):
    ridge: Ridge | None = None
    committee: Committee | None = None
    blend: Blend
    daily: Array  # the weather's usual course through the day
    groups: Array  # of the features that the regression uses

    @property
    def method(self) -> str:
        if not self.ridge:
            return "spectrum"
        linear, whole = self.blend.gain(1), self.blend.gain(1 + len(KINDS))
        return "networks" if whole - linear > NOTABLE else "regression" if linear > NOTABLE else "spectrum"

    def outgrown(self, known_hours: int) -> bool:
        # A young gauge's tide improves by the day, and is fitted in a moment.
        growth = self.growth if self.committee else 0.1 if self.ridge else 0
        return known_hours > self.fitted_hours * (1 + growth)

    def learn(self, record: Record) -> Trial:
        self.ridge = self.committee = None
        rows = record.examples()
        rows = rows[rows >= len(self.surge.weights)]
        if len(rows) < RIDGE_AFTER:
            rows = np.flatnonzero(record.trainable)[24:]
            rows = rows[thinned(len(rows))]
            return Trial(rows, self.points(record, rows))

        self.daily = daily_weather(record)
        self.groups = np.array([SEA, *INSTRUMENTS, *[YEARS] * (len(rows) >= YEARS_AFTER)])
        runs = chunks(rows, min(len(rows) // (3 * FOLDS) + 1, RUN))
        folds = np.concatenate([np.full(len(rows[run]), number % FOLDS) for number, run in enumerate(runs)])
        tried = thinned(len(rows))
        errors, linear, inputs = self._regress(record, rows, runs)
        corrections = linear[None, tried]
        base = self.surge.points(record, rows[tried])
        if len(rows) >= NETWORKS_AFTER:
            self.committee = Committee.train(inputs, errors, folds)
            learned = np.empty((len(KINDS), *base.shape), np.float32)
            for fold in range(FOLDS):
                held = folds[tried] == fold
                learned[:, held] = self.committee(inputs[tried][held], fold)
            corrections = np.concatenate([corrections, learned])
        self.blend = Blend.of(corrections, ahead(record.residual, rows[tried]) - base, min(len(rows) / 2, YEAR))
        return Trial(rows[tried], base + self.blend(corrections))

    def _regress(self, record: Record, rows: Array, runs: list[slice]) -> tuple[Array, Array, Array]:
        """Fit the regression. Return its errors, its held-out forecasts, and the networks' inputs."""
        sums = []
        errors, held_out = np.empty((2, len(rows), HORIZON), np.float32)
        for number, run in enumerate(runs):
            features = describe(record, rows[run], self.surge, self.daily)
            errors[run] = ahead(record.residual, rows[run]) - self.surge.points(record, rows[run])
            part = Ridge.of(features.linear, errors[run])
            if number < FOLDS:
                sums.append(part)
            else:
                sums[number % FOLDS] += part
        self.ridge = reduce(add, sums)
        others = [reduce(add, sums[:fold] + sums[fold + 1 :]) for fold in range(len(sums))]
        inputs = np.empty((len(rows), features.recent.shape[1] + len(SHOWN)), np.float32)
        for number, run in enumerate(runs):
            # Made again: kept for decades, they would be most of the memory that a fit takes.
            features = describe(record, rows[run], self.surge, self.daily)
            held_out[run] = others[number % FOLDS](features, self.groups)
            errors[run] -= self.ridge(features, self.groups)
            inputs[run] = _shown(features.recent, ahead(record.residual, rows[run]) - errors[run], record, rows[run])
        return errors, held_out, inputs

    def points(self, record: Record, rows: Array) -> Array:
        points = np.empty((len(rows), HORIZON))
        for run in chunks(rows):
            points[run] = self.surge.points(record, rows[run])
            if self.ridge:
                points[run] += self.blend(self._corrections(self.ridge, record, rows[run], points[run])[1])
        return points

    def adapt(self, record: Record, rows: Array) -> Array:
        points, fit = np.empty((len(rows), HORIZON)), np.isin(rows, record.examples())
        for run in chunks(rows):
            points[run] = base = self.surge.points(record, rows[run])
            if self.ridge:
                features, corrections = self._corrections(self.ridge, record, rows[run], base)
                points[run] += self.blend(corrections)
                if (kept := fit[run]).any():
                    errors = (ahead(record.residual, rows[run]) - base)[kept]
                    self.ridge += Ridge.of(features.linear[kept], errors)
                    self.blend += Blend.of(corrections[:, kept], errors, len(errors))
        return points

    def _corrections(self, ridge: Ridge, record: Record, rows: Array, base: Array) -> tuple[Features, Array]:
        features = describe(record, rows, self.surge, self.daily)
        linear = ridge(features, self.groups)
        if not self.committee:
            return features, linear[None]
        return features, np.concatenate(
            [linear[None], self.committee(_shown(features.recent, base + linear, record, rows))]
        )

    def arrays(self) -> dict[str, Array]:
        if not self.ridge:
            return {}
        parts = {"ridge": self.ridge, "blend": self.blend, "committee": self.committee}
        own = {"features": {"daily": self.daily, "groups": self.groups}}
        return storage.flat(own | {name: storage.fields(part) for name, part in parts.items() if part})

    def restore(self, arrays: dict[str, Array]) -> None:
        parts = storage.nested(arrays)
        if parts:
            self.daily, self.groups = parts["features"]["daily"], parts["features"]["groups"]
            self.ridge, self.blend = storage.build(Ridge, parts["ridge"]), storage.build(Blend, parts["blend"])
            self.committee = storage.build(Committee, parts["committee"]) if "committee" in parts else None


def _shown(recent: Array, linear: Array, record: Record, rows: Array) -> Array:
    """The networks' inputs: recent hours, and the changes that the linear model foresees."""
    return np.hstack([recent, linear[:, SHOWN] - record.residual[rows, None]], dtype=np.float32)
