"""Boruta (Kursa and Rudnicki 2010): keep the features that a random forest finds more useful than any shuffled copy."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import bdtr

from marigraph.study import importance
from marigraph.study.arrays import Floats, checked_array
from marigraph_core.errors import InputError

MIN_SHADOWS = 5
MAX_DEPTH = 12
MIN_ROWS = 10
TRIALS_PER_FEATURE = 100  # A round has enough trees to try each feature about this often.
REJECTED = -1
TENTATIVE = 0
CONFIRMED = 1


def boruta(
    features: ArrayLike, target: ArrayLike, *, rounds: int = 100, depth: int = 5, alpha: float = 0.05, seed: int = 0
) -> pd.DataFrame:
    """Test each feature against shuffled copies of the features, called shadows.

    Args:
        features: A table of (row, feature), with no value missing.
        target: One value for each row.
        rounds: The largest number of rounds.
        depth: Of the trees.
        alpha: The significance level.
        seed: Of the random draws.

    Returns:
        For each feature: its `verdict` (confirmed, tentative or rejected), its median `importance`, the median
        importance of the best `shadow`, the `hits` in which it beat that shadow, and the `rounds` that it was in.

    Raises:
        InputError: If there are under 10 rows, values are missing, or a setting is out of range.
    """
    values = checked_array(features, MIN_ROWS, dimensions=(2,))
    targets = checked_array(target, MIN_ROWS)
    if len(values) != len(targets):
        raise InputError(f"There are {len(values)} rows of features and {len(targets)} targets: give one for each.")
    if rounds < 1 or not 1 <= depth <= MAX_DEPTH:
        raise InputError(f"Boruta needs at least one round, and a depth from 1 to {MAX_DEPTH}.")
    columns = importance.quantile_bins(values)
    targets = (targets - targets.mean()) / (targets.std() or 1)
    random = np.random.default_rng(seed)
    verdicts = np.full(len(columns), TENTATIVE)
    hits = np.zeros(len(columns), int)
    history = []
    shadows = []
    for round_number in range(1, rounds + 1):
        active = np.flatnonzero(verdicts != REJECTED)
        shuffled = random.permuted(columns[np.resize(active, max(len(active), MIN_SHADOWS))], axis=1)
        trees = int(TRIALS_PER_FEATURE * np.sqrt(2 * len(active)) / depth)
        importances = importance.forest_importances(
            np.vstack([columns[active], shuffled]), targets, trees, depth, random
        )
        history.append(np.full(len(columns), np.nan))
        history[-1][active] = importances[: len(active)]
        shadows.append(importances[len(active) :].max())
        hits += history[-1] > shadows[-1]
        undecided = verdicts[active] == TENTATIVE
        wins_often = _is_significant(bdtr(round_number - hits[active], round_number, 0.5), alpha, round_number)
        loses_often = _is_significant(bdtr(hits[active], round_number, 0.5), alpha, round_number)
        verdicts[active[undecided & wins_often]] = CONFIRMED
        verdicts[active[undecided & loses_often]] = REJECTED
        if TENTATIVE not in verdicts:
            break
    took_part = np.isfinite(history)
    evidence = {
        "verdict": np.array(["rejected", "tentative", "confirmed"])[verdicts - REJECTED],
        "importance": np.nanmedian(history, axis=0),
        "shadow": np.nanmedian(np.where(took_part, np.array(shadows)[:, None], np.nan), axis=0),
        "hits": hits,
        "rounds": took_part.sum(axis=0),
    }
    return pd.DataFrame(evidence, getattr(features, "columns", None)).rename_axis("feature")


def _is_significant(p_values: Floats, alpha: float, rounds: int) -> NDArray[np.bool_]:
    """Benjamini-Hochberg for testing many features, and Bonferroni for testing again after every round."""
    ranked = np.sort(p_values)
    passing = ranked[ranked <= alpha * np.arange(1, len(ranked) + 1) / len(ranked)]
    return p_values <= min(passing.max(initial=-1), alpha / rounds)
