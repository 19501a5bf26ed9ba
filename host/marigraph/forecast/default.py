"""The default forecaster."""

import numpy as np

from marigraph.forecast.base import Forecaster, Trial
from marigraph.forecast.record import HORIZON, Array, Record


class DefaultForecaster(Forecaster):
    growth = 0.04

    def learn(self, record: Record) -> Trial:
        rows = np.flatnonzero(record.trainable)[24:]
        return Trial(rows, self.points(record, rows) if len(rows) else np.empty((0, HORIZON)))

    def points(self, record: Record, rows: Array) -> Array:
        return self.surge.points(record, rows)

    def arrays(self) -> dict[str, Array]:
        return {}

    def restore(self, arrays: dict[str, Array]) -> None:
        pass
