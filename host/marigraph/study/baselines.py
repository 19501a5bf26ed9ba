"""What the papers' models must beat: the tide, persistence, a plain autoregression and the default forecaster."""

import numpy as np
import pandas as pd

from marigraph.study.arrays import Floats
from marigraph.study.checkpoints import Arrays
from marigraph.study.examples import sample_rows
from marigraph.study.gaps import CausalFiller
from marigraph.study.recipe import Recipe
from marigraph.study.station import SplitRecord

AUTOREGRESSION_ROWS = 20_000
AUTOREGRESSION_LAGS = {"hour": 256, "month": 24}
SEASONAL_LAGS = 12
CHUNK_ROWS = 10_000

DEFAULT = "Default forecaster"
SEASONAL_DEFAULT = "Seasons + autoregression"  # This replaces the hourly default forecaster in monthly studies.


def fit_tide_baseline(record: SplitRecord, recipe: Recipe, latitude: float | None) -> Arrays:
    """Return the tide at every row, fitted before the test. For monthly means it is the seasons and a trend."""
    before = slice(record.test_start)
    if recipe.step == "hour":
        from marigraph.tides import fit_tide

        assert latitude is not None
        return {"tide": np.asarray(fit_tide(record.table.level.iloc[before], latitude).predict(record.times), float)}
    years = np.arange(len(record.level)) / 12
    angles = 2 * np.pi * np.outer(years, [1, 2])
    terms = np.column_stack([np.ones(len(years)), years, np.cos(angles), np.sin(angles)])
    known = np.flatnonzero(np.isfinite(record.level[before]))
    return {"tide": terms @ np.linalg.lstsq(terms[known], record.level[known], rcond=None)[0]}


def simple_forecasts(record: SplitRecord, recipe: Recipe, tide: Floats) -> Arrays:
    """Return the forecasts of persistence, the tide and an autoregression at the test's rows, by name."""
    rows = record.test.rows
    residual = record.level - tide
    ahead = tide[rows + recipe.lead]
    word = "Tide" if recipe.step == "hour" else "Seasons"
    forecasts = {
        "Persistence": record.level[rows],
        word: ahead,
        f"{word} + last residual": ahead + residual[rows],
        "Autoregression": _autoregression(record.level, record, recipe, AUTOREGRESSION_LAGS[recipe.step]),
    }
    if recipe.step == "month":
        forecasts[SEASONAL_DEFAULT] = ahead + _autoregression(residual, record, recipe, SEASONAL_LAGS)
    return forecasts


def default_forecasts(record: SplitRecord, recipe: Recipe, latitude: float) -> Arrays:
    """Return the default forecaster's backtest, as the host would have run it."""
    from marigraph.forecast import backtest, forecaster

    first = max(0, record.test_start - (recipe.limits.default_history or record.test_start))
    # A record on the half hour is shifted as a whole. The forecaster fits its tide to the shifted times.
    times = record.times.floor("h")
    history = record.table.set_axis(times).iloc[first:]
    train_end = times[record.test_start - 2]
    issued = backtest(forecaster("default", latitude), history, train_end, [recipe.lead])
    levels = pd.Series(issued.level.to_numpy(), pd.DatetimeIndex(issued.issued))
    return {DEFAULT: levels.reindex(times[record.test.rows]).to_numpy(float)}


def _autoregression(series: Floats, record: SplitRecord, recipe: Recipe, lags: int) -> Floats:
    """A ridge regression on the same past values that a decomposition's window holds."""
    from sklearn.linear_model import RidgeCV

    training = series[: record.train_end]
    mean = float(np.nanmean(training))
    std = float(np.nanstd(training)) or 1.0
    values = (series - mean) / std
    known = CausalFiller(values[:, None], recipe.gaps.longest)
    back = np.arange(lags)
    rows = record.training.rows[sample_rows(len(record.training.rows), AUTOREGRESSION_ROWS, recipe.seed)]
    ridge = RidgeCV(np.logspace(-2, 3, 6)).fit(known.at(rows, back)[:, 0], values[rows + recipe.lead])
    chunks = np.split(record.test.rows, np.arange(CHUNK_ROWS, len(record.test.rows), CHUNK_ROWS))
    standardised: Floats = np.concatenate([ridge.predict(known.at(chunk, back)[:, 0]) for chunk in chunks])
    return mean + std * standardised
