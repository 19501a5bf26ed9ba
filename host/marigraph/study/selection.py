"""Boruta (Kursa and Rudnicki 2010): keep the features that a forest finds more useful than any shuffled copy."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import bdtr

from marigraph.study import forest
from marigraph.study.arrays import Floats, numbers
from marigraph_core.errors import InputError

MIN_SHADOWS = 5
MAX_DEPTH = 12


def boruta(
    features: ArrayLike, target: ArrayLike, *, rounds: int = 100, depth: int = 5, alpha: float = 0.05, seed: int = 0
) -> pd.DataFrame:
    """A row for each feature: its `verdict` (confirmed, tentative or rejected) and the evidence.

    `importance` is its median over the `rounds` that it took part in, `shadow` that of the best shuffled copy in those
    rounds, and `hits` the rounds in which it won.
    """
    values, wanted = numbers(features, 10, dimensions=(2,)), numbers(target, 10)
    if len(values) != len(wanted):
        raise InputError(f"There are {len(values)} rows of features and {len(wanted)} targets: give one for each.")
    if rounds < 1 or not 1 <= depth <= MAX_DEPTH:
        raise InputError(f"Boruta needs at least one round, and a depth from 1 to {MAX_DEPTH}.")
    columns, wanted = forest.binned(values), (wanted - wanted.mean()) / (wanted.std() or 1)
    random = np.random.default_rng(seed)
    verdicts, hits = np.zeros(len(columns), int), np.zeros(len(columns), int)
    history, shadows = [], []
    for done in range(1, rounds + 1):
        alive = np.flatnonzero(verdicts >= 0)
        shuffled = random.permuted(columns[np.resize(alive, max(len(alive), MIN_SHADOWS))], axis=1)
        trees = int(100 * np.sqrt(2 * len(alive)) / depth)  # enough to try each feature about a hundred times
        found = forest.importances(np.vstack([columns[alive], shuffled]), wanted, trees, depth, random)
        history.append(np.full(len(columns), np.nan))
        history[-1][alive] = found[: len(alive)]
        shadows.append(found[len(alive) :].max())
        hits += history[-1] > shadows[-1]
        undecided = verdicts[alive] == 0
        verdicts[alive[undecided & _beyond_chance(bdtr(done - hits[alive], done, 0.5), alpha, done)]] = 1
        verdicts[alive[undecided & _beyond_chance(bdtr(hits[alive], done, 0.5), alpha, done)]] = -1
        if verdicts.all():
            break
    took_part = np.isfinite(history)
    evidence = {
        "verdict": np.array(["rejected", "tentative", "confirmed"])[verdicts + 1],
        "importance": np.nanmedian(history, axis=0),
        "shadow": np.nanmedian(np.where(took_part, np.array(shadows)[:, None], np.nan), axis=0),
        "hits": hits,
        "rounds": took_part.sum(axis=0),
    }
    return pd.DataFrame(evidence, getattr(features, "columns", None)).rename_axis("feature")


def _beyond_chance(p_values: Floats, alpha: float, rounds: int) -> NDArray[np.bool_]:
    """Benjamini-Hochberg for testing many features, and Bonferroni for testing again after every round."""
    ranked = np.sort(p_values)
    passing = ranked[ranked <= alpha * np.arange(1, len(ranked) + 1) / len(ranked)]
    return p_values <= min(passing.max(initial=-1), alpha / rounds)
