"""The papers' hybrids as ordinary forecasters: 72 hourly leads of what the tide leaves, from the past alone."""

import numpy as np

from marigraph.forecast import HORIZON, Forecaster, Hindcasts, ResidualSeries
from marigraph.forecast.hours import Array
from marigraph.study.examples import sample_rows, trainable_rows
from marigraph.study.features import channels
from marigraph.study.learners import require_torch
from marigraph.study.model import Model
from marigraph.study.recipe import Recipe, load_recipe
from marigraph_core.units import HOURS_PER_DAY, HOURS_PER_YEAR

LEAST_HOURS = 60 * HOURS_PER_DAY  # With fewer, a network has seen too few storms to learn from.
# The newest hours are held out. They stop the training and size the bands.
HELD_OUT_SHARE = 0.2
HELD_OUT_HOURS = 2 * HOURS_PER_YEAR

# Errors days ahead are shared by neighbouring hours, so there is less to learn than the rows suggest.
FOR_72_LEADS = {
    "lags": [1, 2, 3, 6, 12, 24],
    "limits.training": 40_000,
    "limits.validation": 5000,
    "network.epochs": 12,
    "network.members": 1,
    "network.batch": 256,
    "gaps.month_limit": None,
}
MONTHS_TO_HOURS = {
    "step": "hour",
    "gaps.longest": 72,
    "decomposition.window": 128,
    "decomposition.bands": [48, 17, 9, 5],
}


class Hybrid(Forecaster):
    """Until the gauge is old enough for a network, the base's autoregression stands in, and `method` says so."""

    growth = 0.5

    def __init__(self, name: str, latitude: float, recipe: Recipe) -> None:
        super().__init__(name, latitude)
        self.recipe = recipe
        self.model: Model | None = None

    @property
    def method(self) -> str:
        return self.recipe.title if self.model else f"autoregression, until there is enough for {self.recipe.title}"

    def learn(self, series: ResidualSeries) -> Hindcasts:
        recipe = self.recipe
        table = series.to_frame()
        sound = trainable_rows(channels(table, recipe), recipe)
        rows = sound[series.trainable[sound]]
        self.model = None
        if len(rows) >= LEAST_HOURS and np.ptp(series.residual) > 1e-6:
            split = rows[-min(int(HELD_OUT_SHARE * len(rows)), HELD_OUT_HOURS)]
            earlier = rows[rows < split - HORIZON]
            rows = rows[rows >= split]
            training = earlier[sample_rows(len(earlier), recipe.limits.training, recipe.seed)]
            validation = rows[sample_rows(len(rows), recipe.limits.validation, recipe.seed)]
            periods = ((some, series.targets(some)) for some in (training, validation))
            self.model = Model.learn(recipe, table, *periods)
        return Hindcasts(rows, self.points(series, rows) if len(rows) else np.empty((0, HORIZON)))

    def points(self, series: ResidualSeries, rows: Array) -> Array:
        return self.model.ahead(series.to_frame(), rows) if self.model else self.spectrum.predict(series, rows)

    def arrays(self) -> dict[str, Array]:
        return self.model.arrays() if self.model else {}

    def restore(self, arrays: dict[str, Array]) -> None:
        self.model = Model.restore(arrays) if arrays else None


def forecaster(name: str, latitude: float) -> Hybrid:
    """Return the hybrid of one of the three recipes."""
    require_torch()
    recipe = load_recipe(name)
    return Hybrid(name, latitude, recipe.changed(FOR_72_LEADS | (MONTHS_TO_HOURS if recipe.step == "month" else {})))
