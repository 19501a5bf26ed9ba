"""What a model is shown: the last few values of each channel's modes, shaped (row, lag, feature)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from marigraph.study import gains
from marigraph.study.arrays import Floats, Rows, Singles
from marigraph.study.gaps import KnownSoFar, bridge, unbroken
from marigraph.study.lags import choose_lags
from marigraph.study.modes import Splitter
from marigraph.study.recipe import Recipe
from marigraph.study.steps import without_angles
from marigraph_core.errors import InputError

LEAST_COVER = 0.25  # of the training period, for a weather channel to be used
WINDOW_SWEEPS = 50  # a short window has too few bins for its centres to settle finely
MAX_VALUES = 500_000_000  # of features for one station: 2 GB
BLOCK_VALUES = 200_000  # windows are decomposed in blocks that stay in the processor's cache


def channels(table: pd.DataFrame, recipe: Recipe) -> pd.DataFrame:
    """Level, then the recipe's weather."""
    return without_angles(table.reindex(columns=["level", *recipe.inputs]).astype(float))


@dataclass(frozen=True)
class Encoder:
    """Turns a table into features. All that it knows of the station comes from the training period."""

    recipe: Recipe
    names: list[str]  # of the channels
    mean: Floats
    spread: Floats
    lags: list[int]  # 1 is the value at the issue time

    @classmethod
    def fit(cls, training: pd.DataFrame, recipe: Recipe) -> Self:
        table = channels(training, recipe)
        if not table.level.std() > 0:
            raise InputError("The level never changes in the training period: check the files and the split.")
        cover = table.count() / table.level.count()
        table = table.loc[:, (cover >= LEAST_COVER) & (table.std() > 1e-9)]
        if recipe.lags == "pacf":
            level = unbroken(table.level)
            lags = sorted({1, *choose_lags(level, most=min(24, len(level) // 2))})
        else:
            lags = sorted(set(recipe.lags))
        return cls(recipe, list(table.columns), table.mean().to_numpy(), table.std().to_numpy(), lags)

    def standardised(self, table: pd.DataFrame) -> Floats:
        values: Floats = (channels(table, self.recipe)[self.names].to_numpy() - self.mean) / self.spread
        return values

    def causal(self, values: Floats, rows: Rows) -> Singles:
        """Features from a window that ends at each of `rows`, decomposed on its own."""
        settings, known = self.recipe.decomposition, KnownSoFar(values, self.recipe.gaps.longest)
        features = np.empty((len(rows), len(self.lags), len(self.causal_names())), np.float32)
        size = max(1, BLOCK_VALUES // (settings.window * len(self.names)))
        for start in range(0, len(rows), size):
            block = rows[start : start + size]
            if settings.method == "none":
                parts = [known.at(block, self._back)]
            else:
                windows = known.at(block, np.arange(settings.window)[::-1])
                parts = [self._bands(windows[:, group]) for group in self._groups()]
                parts.append(windows[:, self._decomposed :, -1 - self._back])
            features[start : start + size] = np.concatenate(parts, axis=1).swapaxes(1, 2)
        return features

    def check_size(self, rows: int) -> None:
        parts = max(self.recipe.decomposition.modes, len(self.recipe.decomposition.bands) + 1)
        if rows * len(self.lags) * (len(self.names) + self._decomposed * parts) > MAX_VALUES:
            raise InputError("The features would not fit in memory: use fewer lags or modes, or lower the limits.")

    def causal_names(self) -> list[str]:
        settings = self.recipe.decomposition
        kind, count = ("band", len(settings.bands) + 1) if settings.bands else ("mode", settings.modes)
        return [*self._part_names(self.names[: self._decomposed], kind, count), *self.names[self._decomposed :]]

    def whole(self, values: Floats, rows: Rows) -> tuple[Singles, list[str]]:
        """Features, and their names, from one decomposition of the whole series. Each holds some of the future."""
        filled = np.column_stack([bridge(column) for column in values.T])
        columns, names = [], []
        for group in self._groups():
            found = self.splitter().split(filled[:, group])
            columns.append(found.to_frame().to_numpy(np.float32))
            names += self._part_names(self.names[group], "mode", len(found.modes))
        table = np.hstack([*columns, filled[:, self._decomposed :]], dtype=np.float32)
        return table[np.maximum(rows[:, None] - self._back, 0)], [*names, *self.names[self._decomposed :]]

    def splitter(self, sweeps: int = 500) -> Splitter:
        given = self.recipe.decomposition
        return Splitter(given.method == "svmd", given.modes, given.alpha, given.tau, given.tol, sweeps, given.stop)

    def _bands(self, windows: Floats) -> Floats:
        """(row, channel × part, lag) for windows whose channels share their centres."""
        settings, splitter = self.recipe.decomposition, self.splitter(WINDOW_SWEEPS)
        count, _, length = windows.shape
        spectra, power, noise = splitter.spectra(windows)
        edges = np.sort(1 / np.array(settings.bands, float))
        pooled = np.zeros((count, len(edges) + 1 if len(edges) else settings.modes, length))
        for row in range(count):
            found, centres = splitter.gains(power[row], noise[row])
            if len(edges):
                gains.pool(found, centres, edges, pooled[row])
            else:
                pooled[row] = found[np.argsort(centres)]
        # Only the last few samples are wanted, so invert the DCT for those alone.
        cosines = np.cos(np.pi / length * np.outer(length - 0.5 - self._back, np.arange(length))) / length
        weighted = (spectra[:, :, None] * cosines).reshape(count, -1, length)
        bands = (weighted @ pooled.swapaxes(1, 2)).reshape(count, -1, len(self.lags), pooled.shape[1])
        bands[..., 0] += windows.mean(axis=2, keepdims=True)  # in the remainder, the mean would drown the rest
        remainder = windows[:, :, -1 - self._back] - bands.sum(axis=3)
        parts = np.concatenate([bands, remainder[..., None]], axis=3)
        return parts.swapaxes(2, 3).reshape(count, -1, len(self.lags))

    @property
    def _back(self) -> Rows:
        return np.array([lag - 1 for lag in reversed(self.lags)])

    @property
    def _decomposed(self) -> int:
        settings = self.recipe.decomposition
        return 0 if settings.method == "none" else len(self.names) if settings.weather else 1

    def _groups(self) -> Iterator[slice]:
        """The channels that are decomposed together."""
        size = self._decomposed if self.recipe.decomposition.method == "mvmd" else 1
        return (slice(first, first + size) for first in range(0, self._decomposed, size))

    @staticmethod
    def _part_names(names: list[str], kind: str, count: int) -> list[str]:
        parts = [*(f"{kind} {number + 1}" for number in range(count)), "remainder"]
        return [f"{name} {part}" for name in names for part in parts]
