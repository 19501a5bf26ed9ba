"""The learners, a saved model, and the hybrids as forecasters."""

import json

import numpy as np
import pandas as pd
import pytest

from marigraph import forecast
from marigraph.study import Model, Recipe, learner
from marigraph.study.learners import TITLES
from marigraph.study.recipe import NETWORKS, RECIPES
from marigraph_core.errors import InputError
from study_support import SMALL, hourly_station, monthly_station, small_recipe, spoiled_after

FEATURES = np.random.default_rng(0).normal(size=(700, 3, 2))
TARGETS = FEATURES[:, 0, 0] - FEATURES[:, 2, 1]
BRIEF = {"network.units": 8, "network.filters": 8, "network.epochs": 10, "network.batch": 64}


def trained(name, changes=None, targets=TARGETS):
    if name in NETWORKS:
        pytest.importorskip("torch")
    recipe = Recipe().changed(BRIEF | {"network.learning_rate": 0.02} | (changes or {}))
    return learner(name, recipe).fit(FEATURES[:500], targets[:500], (FEATURES[500:600], targets[500:600]))


@pytest.mark.parametrize("name", TITLES)
def test_each_model_learns_from_both_ends_of_its_lags(name):
    assert np.std(trained(name).predict(FEATURES[600:])[:, 0] - TARGETS[600:]) < 0.4 * TARGETS.std()


def test_a_network_is_decided_by_its_seed():
    first, again, other = (trained("cnn-bilstm", {"seed": seed, "network.epochs": 1}) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first.predict(FEATURES), again.predict(FEATURES))
    assert not np.allclose(first.predict(FEATURES), other.predict(FEATURES))


@pytest.fixture(scope="module")
def misled():
    """A network whose validation rows contradict its training rows, and which has no limit on its epochs."""
    misleading = np.where(np.arange(700) < 500, TARGETS, -TARGETS)
    return trained("stacked-bilstm", {"network.epochs": 10**6, "network.patience": 4}, misleading)


def test_training_stops_when_validation_worsens(misled):
    assert misled.epochs == [1]


def test_training_keeps_the_best_epoch(misled):
    assert misled.predict(FEATURES).std() < 0.5 * TARGETS.std()


@pytest.fixture(scope="module")
def model():
    pytest.importorskip("torch")
    return Model.fit(small_recipe("svmd-cnn-bilstm", {"network.members": 2, "land_motion": 3}), monthly_station())


def test_a_saved_model_forecasts_the_same_from_a_shorter_record(model, tmp_path):
    model.save(tmp_path / "model.npz")
    whole, part = model.predict(monthly_station()), Model.load(tmp_path / "model.npz").predict(monthly_station()[100:])
    pd.testing.assert_frame_equal(part[-50:], whole[-50:])
    assert whole.index[-1] == pd.Timestamp("2010-01-16 12:00Z")


def test_a_model_of_a_later_format_is_refused(model, tmp_path):
    path, arrays = tmp_path / "model.npz", model.arrays()
    np.savez(path, **arrays | {"study": json.dumps(json.loads(str(arrays["study"])) | {"format": 2})})
    with pytest.raises(InputError, match="later Marigraph"):
        Model.load(path)


def test_a_pickled_model_is_refused(model, tmp_path):
    path = tmp_path / "model.npz"
    arrays = model.arrays()
    np.savez(path, **arrays | {"scaler.scale": arrays["scaler.scale"].astype(object)})
    with pytest.raises(InputError, match="not a whole model"):
        Model.load(path)


def test_a_model_that_is_cut_short_is_refused(model, tmp_path):
    path = tmp_path / "model.npz"
    model.save(path)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match="not a whole model"):
        Model.load(path)


def small_hybrid(name):
    pytest.importorskip("torch")
    hybrid = forecast.forecaster(name, 45)
    boruta = {"boruta.rounds": 8, "boruta.rows": 100} if hybrid.recipe.boruta else {}
    hybrid.recipe = hybrid.recipe.changed(SMALL | boruta)
    return hybrid


@pytest.fixture(scope="module", params=RECIPES)
def replayed(request):
    """A hybrid, the table that it was tested on, and its forecasts."""
    table, hybrid = hourly_station(1700), small_hybrid(request.param)
    table.iloc[1655:1665, 1] = np.nan
    return hybrid, table, forecast.backtest(hybrid, table, table.index[1550], [1, 72])


def test_a_hybrid_backtests_without_the_future(replayed):
    hybrid, table, whole = replayed
    cut = table.index[1660]
    spoiled = forecast.backtest(small_hybrid(hybrid.name), spoiled_after(table, cut), table.index[1550], [1, 72])
    before = [each.loc[each.issued <= cut, ["level", "lower", "upper"]] for each in (whole, spoiled)]
    pd.testing.assert_frame_equal(*before, atol=1e-6, rtol=0)
    assert (whole.level - whole.observed).std() < 0.2


def test_a_hybrid_survives_saving(replayed, tmp_path):
    hybrid, table, _ = replayed
    hybrid.save(tmp_path / "hybrid.npz")
    loaded = forecast.load(tmp_path / "hybrid.npz").predict(table)
    assert loaded.method == hybrid.recipe.title
    pd.testing.assert_frame_equal(loaded.table, hybrid.predict(table).table)


def test_a_hybrid_on_a_young_gauge_says_what_stands_in():
    table = hourly_station(100)
    result = small_hybrid("mvmd-cnn-bilstm").fit(table).predict(table)
    assert result.method.startswith("autoregression") and result.table.notna().all(axis=None)
