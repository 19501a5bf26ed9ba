"""What the papers' models must beat: the tide, persistence, a plain autoregression and the default forecaster."""

import numpy as np
import pandas as pd

from marigraph.study.arrays import Floats
from marigraph.study.checkpoints import Arrays
from marigraph.study.examples import draw
from marigraph.study.gaps import KnownSoFar
from marigraph.study.recipe import Recipe
from marigraph.study.station import Layout

AUTOREGRESSION_ROWS = 20_000
AUTOREGRESSION_LAGS = {"hour": 256, "month": 24}
SEASONAL_LAGS = 12
CHUNK = 10_000

DEFAULT = "Default forecaster"
SEASONAL_DEFAULT = "Seasons + autoregression"  # the default forecaster is hourly; this is its monthly likeness


def tide(layout: Layout, recipe: Recipe, latitude: float | None) -> Arrays:
    """The tide at every row, fitted before the test. In monthly means what is left of it is the seasons, on a trend."""
    before = slice(layout.test_start)
    if recipe.step == "hour":
        from marigraph.tides import fit_tide

        assert latitude is not None
        return {"tide": np.asarray(fit_tide(layout.table.level.iloc[before], latitude).predict(layout.times), float)}
    years = np.arange(len(layout.level)) / 12
    angles = 2 * np.pi * np.outer(years, [1, 2])
    terms = np.column_stack([np.ones(len(years)), years, np.cos(angles), np.sin(angles)])
    known = np.flatnonzero(np.isfinite(layout.level[before]))
    return {"tide": terms @ np.linalg.lstsq(terms[known], layout.level[known], rcond=None)[0]}


def simple(layout: Layout, recipe: Recipe, tide: Floats) -> Arrays:
    """Forecasts at the test's rows, by name."""
    rows, residual = layout.test.rows, layout.level - tide
    ahead, word = tide[rows + recipe.lead], "Tide" if recipe.step == "hour" else "Seasons"
    forecasts = {
        "Persistence": layout.level[rows],
        word: ahead,
        f"{word} + last residual": ahead + residual[rows],
        "Autoregression": _autoregression(layout.level, layout, recipe, AUTOREGRESSION_LAGS[recipe.step]),
    }
    if recipe.step == "month":
        forecasts[SEASONAL_DEFAULT] = ahead + _autoregression(residual, layout, recipe, SEASONAL_LAGS)
    return forecasts


def default(layout: Layout, recipe: Recipe, latitude: float) -> Arrays:
    """A backtest, as the host would have run it."""
    from marigraph.forecast import backtest, forecaster

    first = max(0, layout.test_start - (recipe.limits.default_history or layout.test_start))
    times = layout.times.floor("h")  # a record on the half hour is moved whole, which its own tide fit absorbs
    history, train_end = layout.table.set_axis(times).iloc[first:], times[layout.test_start - 2]
    issued = backtest(forecaster("default", latitude), history, train_end, [recipe.lead])
    levels = pd.Series(issued.level.to_numpy(), pd.DatetimeIndex(issued.issued))
    return {DEFAULT: levels.reindex(times[layout.test.rows]).to_numpy(float)}


def _autoregression(series: Floats, layout: Layout, recipe: Recipe, lags: int) -> Floats:
    """A ridge on undecomposed lags: what a decomposition's window holds, with no decomposition."""
    from sklearn.linear_model import RidgeCV

    training = series[: layout.train_end]
    mean, spread = float(np.nanmean(training)), float(np.nanstd(training)) or 1.0
    values = (series - mean) / spread
    known, back = KnownSoFar(values[:, None], recipe.gaps.longest), np.arange(lags)
    rows = layout.training.rows[draw(len(layout.training.rows), AUTOREGRESSION_ROWS, recipe.seed)]
    ridge = RidgeCV(np.logspace(-2, 3, 6)).fit(known.at(rows, back)[:, 0], values[rows + recipe.lead])
    chunks = np.split(layout.test.rows, np.arange(CHUNK, len(layout.test.rows), CHUNK))
    standardised: Floats = np.concatenate([ridge.predict(known.at(chunk, back)[:, 0]) for chunk in chunks])
    return mean + spread * standardised
