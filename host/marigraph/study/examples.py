"""Features and targets made ready for a model: drawn, selected and scaled, from training rows alone."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from marigraph.study.arrays import Floats, Rows, Singles
from marigraph.study.features import LEAST_COVER
from marigraph.study.gaps import gap_lengths, poor_months
from marigraph.study.recipe import Recipe
from marigraph.study.selection import boruta

LEAST_SPREAD = 0.003  # of a channel's own: a band that training hardly saw must not be blown up
FURTHEST = 10  # standard deviations; beyond this a feature is a faulty sensor


class Examples(NamedTuple):
    features: Singles  # (row, lag, feature)
    targets: Singles  # (row, lead), NaN where nothing was observed


def draw(count: int, most: int, seed: int) -> Rows:
    """At most `most` of `count` positions, in order. At random, since a fixed stride would beat against the tide."""
    return np.sort(np.random.default_rng(seed).permutation(count)[:most])


def sound_rows(table: pd.DataFrame, recipe: Recipe) -> Rows:
    """The rows of a table of channels that the recipe's rules for gaps let a model learn from."""
    known = table.level.notna().to_numpy()
    sound = known.copy()
    if recipe.gaps.month_limit:
        # A sensor that the station hardly had spoils no month, and the wind's direction counts once.
        used = table.loc[:, table.count() >= LEAST_COVER * known.sum()].drop(columns="wind_from_north", errors="ignore")
        sound &= ~poor_months(used, recipe.gaps.month_limit)
    # Just after a long gap, the newest lags would be a straight line drawn across it.
    long = pd.Series(gap_lengths(known) > recipe.gaps.longest)
    reach = 3 if recipe.lags == "pacf" else max(recipe.lags)
    return np.flatnonzero(sound & ~long.rolling(reach, min_periods=1).max().to_numpy(bool))


def anchors(level: Floats, rows: Rows, recipe: Recipe) -> Floats:
    """What a model's output is added to: the last known level, or nothing."""
    return np.asarray(pd.Series(level).ffill(), float)[rows] if recipe.target == "change" else np.zeros(len(rows))


def select(features: Singles, targets: Floats, recipe: Recipe) -> pd.DataFrame:
    """Boruta's verdict on every feature at every lag, in the order of a flattened row."""
    assert recipe.boruta
    usable = np.flatnonzero(np.isfinite(targets))
    rows = usable[draw(len(usable), recipe.boruta.rows, recipe.seed)]
    flat = features[rows].reshape(len(rows), -1)
    return boruta(flat, targets[rows], rounds=recipe.boruta.rounds, depth=recipe.boruta.depth, seed=recipe.seed)


def survivors(verdicts: pd.DataFrame, lags: int) -> Rows:
    """The features that Boruta did not reject at every lag; all of them, if that leaves none."""
    kept = (verdicts.verdict != "rejected").to_numpy().reshape(lags, -1).any(axis=0)
    return np.flatnonzero(kept if kept.any() else ~kept)


@dataclass(frozen=True)
class Scaler:
    kept: Rows
    offset: Singles
    scale: Singles
    target_offset: Floats
    target_scale: Floats

    @classmethod
    def fit(cls, features: Singles, targets: Floats, recipe: Recipe, kept: Rows | None = None) -> Self:
        kept = np.arange(features.shape[2]) if kept is None else kept
        newest = features[:, -1, kept].astype(float)
        if recipe.scaling == "min-max":
            offset, scale = newest.min(axis=0), np.ptp(newest, axis=0)
        else:
            offset, scale = newest.mean(axis=0), newest.std(axis=0)
        offset, scale = np.array([offset, np.maximum(scale, LEAST_SPREAD)], np.float32)
        return cls(kept, offset, scale, np.nanmean(targets, axis=0), np.maximum(np.nanstd(targets, axis=0), 1e-6))

    def features(self, features: Singles) -> Singles:
        scaled = features.take(self.kept, axis=2)
        scaled -= self.offset
        scaled /= self.scale
        return np.clip(scaled, -FURTHEST, FURTHEST, out=scaled)

    def examples(self, features: Singles, targets: Floats) -> Examples:
        return Examples(self.features(features), ((targets - self.target_offset) / self.target_scale).astype("f4"))

    def unscaled(self, outputs: Singles) -> Floats:
        return outputs * self.target_scale + self.target_offset
