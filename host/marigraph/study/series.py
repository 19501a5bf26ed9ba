"""The single steps of a study, applied to a table as `marigraph.read` gives it.

In each function, `step` is "hour", "day" or "month" to take means first, or None for the table's own step.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from marigraph.study.arrays import Floats
from marigraph.study.gaps import fill_gaps, interpolate, trim_and_interpolate
from marigraph.study.lags import correlation_matrix, lagged
from marigraph.study.steps import resample, resampled_columns, with_wind_components
from marigraph_core.errors import InputError
from marigraph_core.quality import Flag

MAX_LAGGED_VALUES = 50_000_000


def complete_series(table: pd.DataFrame, step: str | None, name: str) -> Floats:
    """Return one column, evenly spaced, with its gaps interpolated."""
    return trim_and_interpolate(resampled_columns(table, step, [name]).iloc[:, 0])


def fill_beside_measured(
    table: pd.DataFrame, step: str | None, longest: int | None, month_limit: int | None
) -> tuple[pd.DataFrame, dict[str, dict[str, int]]]:
    """Apply `fill_gaps`, and keep the measured columns as they are.

    Returns:
        The table with a column NAME_filled for each column, and each column's counts of `filled` and `missing` values.
    """
    measured = resampled_columns(table, step)
    filled = fill_gaps(measured, longest, month_limit)
    was_filled = measured.isna() & filled.notna()
    given = resample(table, step).reindex(columns=["flag"]).flag.astype(float).fillna(Flag.NOT_EVALUATED)
    flag = given.mask(measured.level.isna(), Flag.MISSING).astype(int)
    counts = {
        name: {"filled": int(was_filled[name].sum()), "missing": int(filled[name].isna().sum())}
        for name in measured.columns
    }
    return measured.assign(flag=flag, **filled.add_suffix("_filled")), counts


def lag_correlations(table: pd.DataFrame, step: str | None, lags: int) -> pd.DataFrame:
    """Return the correlations between the level, its last `lags` values and the weather."""
    columns = with_wind_components(resampled_columns(table, step))
    _check_size(len(columns) * lags)
    return correlation_matrix(columns, list(range(1, lags + 1)))


def select_lagged_features(
    table: pd.DataFrame, step: str | None, inputs: Sequence[str], lags: int, rows: int, seed: int
) -> tuple[pd.DataFrame, int]:
    """Run Boruta on the last `lags` values of `inputs` (by default level and weather), with the level as its target.

    Returns:
        Boruta's table, with the most important feature first, and the number of rows used: at most `rows`.
    """
    from marigraph.study.examples import sample_rows
    from marigraph.study.selection import boruta

    columns = with_wind_components(resampled_columns(table, step, inputs))
    level = resampled_columns(table, step, ["level"]).level
    _check_size(columns.size * lags)
    features = lagged(columns, list(range(1, lags + 1)))[level.notna()].dropna()
    features = features.iloc[sample_rows(len(features), rows, seed)]
    verdicts = boruta(features, level[features.index], seed=seed)
    return verdicts.sort_values("importance", ascending=False), len(features)


def decompose_record(
    table: pd.DataFrame, method: str, step: str | None, inputs: Sequence[str], **settings: Any
) -> tuple[pd.DataFrame, pd.DataFrame, Floats]:
    """Decompose `inputs` by "vmd", "svmd" or "mvmd". Gaps are interpolated first, and are empty again in the modes.

    By default the input is the level, and for MVMD the weather too.

    Returns:
        The columns that were decomposed, their modes and remainders, and the modes' centres in cycles per step.
    """
    from marigraph.study import modes

    is_multivariate = method == "mvmd"
    if "stop" in settings and method != "svmd":
        raise InputError("`stop` is SVMD's rule: add `method=svmd`, or give `modes` instead.")
    if is_multivariate and not inputs:
        columns = resampled_columns(table, step).drop(columns="wind_direction", errors="ignore")  # It is an angle.
    else:
        columns = resampled_columns(table, step, inputs or ["level"])
    if not is_multivariate and len(columns.columns) > 1:
        raise InputError(f"{method.upper()} takes one column: name one, or use `method=mvmd`.")
    filled = columns.apply(lambda column: interpolate(column.to_numpy(float)))
    found = getattr(modes, method)(filled if is_multivariate else filled.iloc[:, 0], **settings)
    gaps = columns.isna().to_numpy().reshape(found.remainder.shape)
    found.modes[:, gaps] = np.nan
    found.remainder[gaps] = np.nan
    parts = found.to_frame()
    parts.attrs = columns.attrs  # pandas keeps the datum in a join only if both tables have it.
    return columns, parts, found.centres


def _check_size(values: int) -> None:
    if values > MAX_LAGGED_VALUES:
        raise InputError("That is too many lagged values to hold: give fewer `lags`, or `step=hour`.")
