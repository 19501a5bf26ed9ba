from pathlib import Path

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import cohen_kappa_score, confusion_matrix, precision_score, recall_score
from sklearn.model_selection import GroupKFold, StratifiedKFold

from marigraph.wetlands import Forest, assess, read_training
from marigraph.wetlands.accuracy import Confusion
from marigraph.wetlands.bands import features
from marigraph.wetlands.folds import grouped_folds, stratified_folds
from marigraph.wetlands.training import Training
from marigraph_core.errors import InputError
from wetlands_support import reflectance_of


@pytest.mark.parametrize("trees", [1, 7, 200])
def test_the_forest_votes_as_scikit_learn_does(trees):
    labels = np.random.default_rng(0).choice([0, 1, 3], 300)
    known = reflectance_of(labels, 1, 0.9).astype("f4")
    model = RandomForestClassifier(trees, max_features=5, random_state=0).fit(features(known).T, labels)
    pixels = np.hstack([known, reflectance_of(np.arange(20_001) % 4, 2, 0.9).astype("f4")])
    expected = model.predict(features(pixels).T)
    pixels[2, 5], expected[5] = np.nan, 255
    np.testing.assert_array_equal(Forest.grow(known, labels, trees).classify(pixels), expected)


@pytest.mark.parametrize("decimals", [1, 2, 6])
def test_the_trees_are_scikit_learns_even_with_many_equal_values(decimals):
    labels = np.random.default_rng(decimals).integers(0, 4, 400)
    known = reflectance_of(labels, 1, 0.9).round(decimals).astype("f4")
    model = RandomForestClassifier(20, max_features=5, random_state=7).fit(features(known).T, labels)
    forest = Forest.grow(known, labels, 20, seed=7)
    assert len(forest.splits) == sum(tree.get_n_leaves() - 1 for tree in model.estimators_)
    np.testing.assert_allclose(forest.importances, model.feature_importances_)


def test_a_forest_of_one_class_gives_that_class():
    labels = np.full(5, 2)
    pixels = reflectance_of(labels).astype("f4")
    assert Forest.grow(pixels, labels, 3).classify(pixels).tolist() == [2] * 5


@pytest.mark.parametrize("labels", [[0, 1], [0, 1, -1], [0, 1, 255]])
def test_labels_that_do_not_fit_the_pixels_are_refused(labels):
    with pytest.raises(InputError, match="`labels`"):
        Forest.grow(np.full((6, 3), 0.1, "f4"), labels)


def test_the_random_folds_are_scikit_learns():
    labels = np.random.default_rng(0).choice([3, 0, 1], 203, p=[0.1, 0.6, 0.3])
    expected = StratifiedKFold(5, shuffle=True, random_state=4).split(labels, labels)
    assert [fold.tolist() for fold in stratified_folds(labels, 4)] == [fold.tolist() for _, fold in expected]


def test_the_blocked_folds_are_scikit_learns():
    blocks = np.random.default_rng(0).integers(0, 40, 203)
    expected = GroupKFold(5).split(blocks, groups=blocks)
    assert [fold.tolist() for fold in grouped_folds(blocks)] == [fold.tolist() for _, fold in expected]


def test_the_scores_are_scikit_learns():
    random = np.random.default_rng(0)
    truth = random.integers(0, 3, 500)
    mapped = np.where(random.random(500) < 0.7, truth, random.integers(0, 2, 500))
    scores = Confusion.of(confusion_matrix(truth, mapped), ["a", "b", "c"])
    assert (scores.accuracy, scores.kappa) == pytest.approx(
        (np.mean(truth == mapped), cohen_kappa_score(truth, mapped))
    )
    np.testing.assert_allclose(scores.by_class["producers"], recall_score(truth, mapped, average=None))
    np.testing.assert_allclose(scores.by_class["users"], precision_score(truth, mapped, average=None))
    assert scores.wetland_or_not(["a", "c"]).kappa == pytest.approx(cohen_kappa_score(truth != 1, mapped != 1))


def test_blocked_validation_exposes_labels_that_only_neighbours_can_predict():
    """Each of 64 patches has its own colour and a label drawn by lot; its pixels are separate points."""
    random, patch = np.random.default_rng(3), np.repeat(np.arange(64), 8)
    colours = (random.uniform(0.05, 0.4, (6, 64))[:, patch] + random.normal(0, 0.001, (6, 512))).astype("f4")
    places = 1000 * np.array(np.divmod(patch, 8))
    found = assess(Training(Path("x"), ["a", "b"], random.integers(0, 2, 64)[patch], colours, places), trees=15)
    assert found.random.accuracy > 0.98
    assert found.blocked.accuracy < 0.7
    assert found.blocks.startswith("16 tiles")
    assert found.blocked.matrix.to_numpy().sum() == 512


def test_without_places_no_blocked_figure_is_claimed():
    labels = np.arange(20) % 2
    found = assess(Training(Path("x"), ["a", "b"], labels, reflectance_of(labels).astype("f4")), trees=3)
    assert found.to_dict()["blocked"] is None
    assert "too optimistic" in found.notes[0]


def test_the_myanmar_table_scores_as_a_plain_forest_does(data):
    found = assess(
        read_training(data / "landsat/myanmar_tables/Training_SetA_2015_L_30m_RF.csv"), wetland=["1"], trees=50
    )
    assert found.blocks == "202 polygons"
    assert (found.random.accuracy, found.blocked.accuracy) == pytest.approx((0.946, 0.901), abs=0.015)
    assert found.scores["blocked_wetland"].kappa > 0.98
