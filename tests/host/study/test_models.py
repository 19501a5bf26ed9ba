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
def test_each_model_learns_from_the_oldest_and_the_newest_lag(name):
    assert np.std(trained(name).predict(FEATURES[600:])[:, 0] - TARGETS[600:]) < 0.4 * TARGETS.std()


def test_a_network_is_decided_by_its_seed():
    first, again, other = (trained("cnn-bilstm", {"seed": seed, "network.epochs": 1}) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first.predict(FEATURES), again.predict(FEATURES))
    assert not np.allclose(first.predict(FEATURES), other.predict(FEATURES))


def test_training_stops_when_validation_worsens_and_keeps_the_best_epoch():
    misleading = np.where(np.arange(700) < 500, TARGETS, -TARGETS)
    network = trained("stacked-bilstm", {"network.epochs": 10**6, "network.patience": 4}, misleading)
    assert network.epochs == [1]
    assert network.predict(FEATURES).std() < 0.5 * TARGETS.std()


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


@pytest.mark.parametrize("name", RECIPES)
def test_a_hybrid_backtests_without_the_future_and_survives_saving(name, tmp_path):
    table, hybrid = hourly_station(1700), small_hybrid(name)
    train_end, cut = table.index[1550], table.index[1660]
    table.iloc[1655:1665, 1] = np.nan
    whole = forecast.backtest(hybrid, table, train_end, [1, 72])
    spoiled = forecast.backtest(small_hybrid(name), spoiled_after(table, cut), train_end, [1, 72])
    before = [each.loc[each.issued <= cut, ["level", "lower", "upper"]] for each in (whole, spoiled)]
    pd.testing.assert_frame_equal(*before, atol=1e-6, rtol=0)
    assert (whole.level - whole.observed).std() < 0.2

    hybrid.save(tmp_path / "hybrid.npz")
    loaded = forecast.load(tmp_path / "hybrid.npz").predict(table)
    assert loaded.method == hybrid.recipe.title
    pd.testing.assert_frame_equal(loaded.table, hybrid.predict(table).table)


def test_a_hybrid_on_a_young_gauge_says_what_stands_in():
    table = hourly_station(100)
    result = small_hybrid("mvmd-cnn-bilstm").fit(table).predict(table)
    assert result.method.startswith("autoregression") and result.table.notna().all(axis=None)
