"""A model's inputs: the last few values of each channel's modes, shaped (row, lag, feature)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from marigraph.study import gains
from marigraph.study.arrays import Float32s, Floats, Rows
from marigraph.study.gaps import CausalFiller, interpolate, trim_and_interpolate
from marigraph.study.lags import choose_lags
from marigraph.study.modes import Decomposer
from marigraph.study.recipe import Recipe
from marigraph.study.steps import with_wind_components
from marigraph_core.errors import InputError

MIN_COVERAGE = 0.25  # of the training period, for a weather channel to be used
WINDOW_SWEEPS = 50  # A short window has too few frequencies for more iterations to refine its centres.
MAX_PACF_LAG = 24
MAX_VALUES = 500_000_000  # of features for one station: 2 GB
BLOCK_VALUES = 200_000  # Windows are decomposed in blocks that stay in the processor's cache.


def channels(table: pd.DataFrame, recipe: Recipe) -> pd.DataFrame:
    """Return the level, and then the recipe's weather."""
    return with_wind_components(table.reindex(columns=["level", *recipe.inputs]).astype(float))


@dataclass(frozen=True)
class Encoder:
    """Turns a table into features. All that it knows of the station comes from the training period."""

    recipe: Recipe
    names: list[str]  # of the channels
    mean: Floats
    std: Floats
    lags: list[int]  # 1 is the value at the issue time

    @classmethod
    def fit(cls, training: pd.DataFrame, recipe: Recipe) -> Self:
        """Choose the channels and lags, and measure each channel's mean and standard deviation."""
        table = channels(training, recipe)
        if not table.level.std() > 0:
            raise InputError("The level never changes in the training period: check the files and the split.")
        coverage = table.count() / table.level.count()
        table = table.loc[:, (coverage >= MIN_COVERAGE) & (table.std() > 1e-9)]
        if recipe.lags == "pacf":
            level = trim_and_interpolate(table.level)
            lags = sorted({1, *choose_lags(level, most=min(MAX_PACF_LAG, len(level) // 2))})
        else:
            lags = sorted(set(recipe.lags))
        return cls(recipe, list(table.columns), table.mean().to_numpy(), table.std().to_numpy(), lags)

    def standardised(self, table: pd.DataFrame) -> Floats:
        """Return the channels as standard scores, shaped (row, channel)."""
        values: Floats = (channels(table, self.recipe)[self.names].to_numpy() - self.mean) / self.std
        return values

    def causal(self, values: Floats, rows: Rows) -> Float32s:
        """Features from a window that ends at each of `rows`, decomposed on its own."""
        settings = self.recipe.decomposition
        known = CausalFiller(values, self.recipe.gaps.longest)
        features = np.empty((len(rows), len(self.lags), len(self.causal_names())), np.float32)
        size = max(1, BLOCK_VALUES // (settings.window * len(self.names)))
        for start in range(0, len(rows), size):
            block = rows[start : start + size]
            if settings.method == "none":
                parts = [known.at(block, self._steps_back)]
            else:
                windows = known.at(block, np.arange(settings.window)[::-1])
                parts = [self._bands(windows[:, group]) for group in self._groups()]
                parts.append(windows[:, self._decomposed_channels :, -1 - self._steps_back])
            features[start : start + size] = np.concatenate(parts, axis=1).swapaxes(1, 2)
        return features

    def check_size(self, rows: int) -> None:
        """Raise InputError if the features of this many rows would be too large."""
        parts = max(self.recipe.decomposition.modes, len(self.recipe.decomposition.bands) + 1)
        if rows * len(self.lags) * (len(self.names) + self._decomposed_channels * parts) > MAX_VALUES:
            raise InputError("The features would not fit in memory: use fewer lags or modes, or lower the limits.")

    def causal_names(self) -> list[str]:
        """Return the names of the features that `causal` gives."""
        settings = self.recipe.decomposition
        decomposed = self.names[: self._decomposed_channels]
        if settings.bands:
            parts = self._part_names(decomposed, "band", len(settings.bands) + 1)
        else:
            parts = self._part_names(decomposed, "mode", settings.modes)
        return [*parts, *self.names[self._decomposed_channels :]]

    def whole(self, values: Floats, rows: Rows) -> tuple[Float32s, list[str]]:
        """Return features and their names from one decomposition of the whole series. They depend on the future."""
        filled = np.column_stack([interpolate(column) for column in values.T])
        columns = []
        names = []
        for group in self._groups():
            found = self.decomposer().split(filled[:, group])
            columns.append(found.to_frame().to_numpy(np.float32))
            names += self._part_names(self.names[group], "mode", len(found.modes))
        table = np.hstack([*columns, filled[:, self._decomposed_channels :]], dtype=np.float32)
        return table[np.maximum(rows[:, None] - self._steps_back, 0)], [
            *names,
            *self.names[self._decomposed_channels :],
        ]

    def decomposer(self, sweeps: int = 500) -> Decomposer:
        """Return the recipe's decomposition, with at most `sweeps` iterations."""
        given = self.recipe.decomposition
        return Decomposer(given.method == "svmd", given.modes, given.alpha, given.tau, given.tol, sweeps, given.stop)

    def _bands(self, windows: Floats) -> Floats:
        """(row, channel × part, lag) for windows whose channels share their centres."""
        settings = self.recipe.decomposition
        decomposer = self.decomposer(WINDOW_SWEEPS)
        count, _, length = windows.shape
        spectra, power, noise = decomposer.spectra(windows)
        edges = np.sort(1 / np.array(settings.bands, float))
        pooled = np.zeros((count, len(edges) + 1 if len(edges) else settings.modes, length))
        for row in range(count):
            found, centres = decomposer.gains(power[row], noise[row])
            if len(edges):
                gains.pool_into_bands(found, centres, edges, pooled[row])
            else:
                pooled[row] = found[np.argsort(centres)]
        # Only the last few samples are wanted, so invert the DCT for those alone.
        cosines = np.cos(np.pi / length * np.outer(length - 0.5 - self._steps_back, np.arange(length))) / length
        weighted = (spectra[:, :, None] * cosines).reshape(count, -1, length)
        bands = (weighted @ pooled.swapaxes(1, 2)).reshape(count, -1, len(self.lags), pooled.shape[1])
        bands[..., 0] += windows.mean(axis=2, keepdims=True)  # The mean would dominate the remainder.
        remainder = windows[:, :, -1 - self._steps_back] - bands.sum(axis=3)
        parts = np.concatenate([bands, remainder[..., None]], axis=3)
        return parts.swapaxes(2, 3).reshape(count, -1, len(self.lags))

    @property
    def _steps_back(self) -> Rows:
        return np.array([lag - 1 for lag in reversed(self.lags)])

    @property
    def _decomposed_channels(self) -> int:
        settings = self.recipe.decomposition
        if settings.method == "none":
            return 0
        return len(self.names) if settings.weather else 1

    def _groups(self) -> Iterator[slice]:
        """The channels that are decomposed together."""
        size = self._decomposed_channels if self.recipe.decomposition.method == "mvmd" else 1
        return (slice(first, first + size) for first in range(0, self._decomposed_channels, size))

    @staticmethod
    def _part_names(names: list[str], kind: str, count: int) -> list[str]:
        parts = [*(f"{kind} {number + 1}" for number in range(count)), "remainder"]
        return [f"{name} {part}" for name in names for part in parts]
