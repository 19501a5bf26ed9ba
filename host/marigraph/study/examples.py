"""Sampling, selecting and scaling features and targets. Everything is fitted to the training rows alone."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from marigraph.study.arrays import Float32s, Floats, Rows
from marigraph.study.features import MIN_COVERAGE
from marigraph.study.gaps import gap_lengths, in_sparse_month
from marigraph.study.recipe import Recipe
from marigraph.study.selection import boruta

# In a channel's standard deviations. Without this floor, a band that was nearly empty in training would be magnified.
MIN_SCALE = 0.003
MIN_TARGET_SCALE_M = 1e-6
MAX_Z_SCORE = 10  # A feature beyond this comes from a faulty sensor, and is clipped.
PACF_LAGS = 3


class Examples(NamedTuple):
    """Scaled features with their targets."""

    features: Float32s  # (row, lag, feature)
    targets: Float32s  # (row, lead), NaN where nothing was observed


def sample_rows(count: int, limit: int, seed: int) -> Rows:
    """Return at most `limit` of `count` positions, in order. They are random, since a stride would alias the tide."""
    return np.sort(np.random.default_rng(seed).permutation(count)[:limit])


def trainable_rows(table: pd.DataFrame, recipe: Recipe) -> Rows:
    """The rows of a table of channels that the recipe's rules for gaps let a model learn from."""
    known = table.level.notna().to_numpy()
    trainable = known.copy()
    if recipe.gaps.month_limit:
        # Channels that are mostly empty are not counted, and the wind's two components count as one.
        used = table.loc[:, table.count() >= MIN_COVERAGE * known.sum()].drop(
            columns="wind_from_north", errors="ignore"
        )
        trainable &= ~in_sparse_month(used, recipe.gaps.month_limit)
    # Just after a long gap, the newest lags would be a straight line drawn across it.
    long = pd.Series(gap_lengths(known) > recipe.gaps.longest)
    reach = PACF_LAGS if recipe.lags == "pacf" else max(recipe.lags)
    return np.flatnonzero(trainable & ~long.rolling(reach, min_periods=1).max().to_numpy(bool))


def base_levels(level: Floats, rows: Rows, recipe: Recipe) -> Floats:
    """Return what a model's output is added to: the last known level, or zero."""
    if recipe.target == "level":
        return np.zeros(len(rows))
    return np.asarray(pd.Series(level).ffill(), float)[rows]


def select(features: Float32s, targets: Floats, recipe: Recipe) -> pd.DataFrame:
    """Boruta's verdict on every feature at every lag, in the order of a flattened row."""
    assert recipe.boruta
    usable = np.flatnonzero(np.isfinite(targets))
    rows = usable[sample_rows(len(usable), recipe.boruta.rows, recipe.seed)]
    flat = features[rows].reshape(len(rows), -1)
    return boruta(flat, targets[rows], rounds=recipe.boruta.rounds, depth=recipe.boruta.depth, seed=recipe.seed)


def kept_features(verdicts: pd.DataFrame, lags: int) -> Rows:
    """The features that Boruta did not reject at every lag; all of them, if that leaves none."""
    kept = (verdicts.verdict != "rejected").to_numpy().reshape(lags, -1).any(axis=0)
    return np.flatnonzero(kept if kept.any() else ~kept)


@dataclass(frozen=True)
class Scaler:
    """Selects the features `kept`, and scales features and targets."""

    kept: Rows
    offset: Float32s
    scale: Float32s
    target_offset: Floats
    target_scale: Floats

    @classmethod
    def fit(cls, features: Float32s, targets: Floats, recipe: Recipe, kept: Rows | None = None) -> Self:
        """Fit to the newest lag of the training features. By default all features are kept."""
        kept = np.arange(features.shape[2]) if kept is None else kept
        newest = features[:, -1, kept].astype(float)
        if recipe.scaling == "min-max":
            offset = newest.min(axis=0)
            scale = np.ptp(newest, axis=0)
        else:
            offset = newest.mean(axis=0)
            scale = newest.std(axis=0)
        scale = np.maximum(scale, MIN_SCALE).astype(np.float32)
        target_scale = np.maximum(np.nanstd(targets, axis=0), MIN_TARGET_SCALE_M)
        return cls(kept, offset.astype(np.float32), scale, np.nanmean(targets, axis=0), target_scale)

    def features(self, features: Float32s) -> Float32s:
        """Return the kept features, scaled."""
        scaled = features.take(self.kept, axis=2)
        scaled -= self.offset
        scaled /= self.scale
        return np.clip(scaled, -MAX_Z_SCORE, MAX_Z_SCORE, out=scaled)

    def examples(self, features: Float32s, targets: Floats) -> Examples:
        """Scale features and targets."""
        return Examples(self.features(features), ((targets - self.target_offset) / self.target_scale).astype("f4"))

    def unscaled(self, outputs: Float32s) -> Floats:
        """Return a model's outputs in metres."""
        return outputs * self.target_scale + self.target_offset
