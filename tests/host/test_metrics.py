import numpy as np
import pytest
from scipy.stats import pearsonr
from sklearn import metrics

from marigraph.metrics import scores
from marigraph_core.errors import InputError


def test_the_measures_agree_with_scipy_and_scikit_learn():
    random = np.random.default_rng(0)
    seen = 2 + random.standard_normal(200)
    said = 0.8 * seen + 0.3 * random.standard_normal(200)
    found = scores(seen, said)
    assert found.r == pytest.approx(pearsonr(seen, said).statistic)
    assert found.nash_sutcliffe == pytest.approx(metrics.r2_score(seen, said))
    assert found.rmse == pytest.approx(metrics.root_mean_squared_error(seen, said))
    assert found.mae == pytest.approx(metrics.mean_absolute_error(seen, said))
    assert found.mape == pytest.approx(100 * metrics.mean_absolute_percentage_error(seen, said))


def test_the_indices_of_agreement_by_hand_skipping_incomplete_pairs():
    found = scores([1, 2, 6, np.nan, 9], [2, 2, 4, 5, np.nan])
    assert found.n == 3
    assert found.willmott == pytest.approx(1 - 5 / (9 + 4 + 16))
    assert found.legates_mccabe == pytest.approx(1 - 3 / 6)
    assert found.rrmse == pytest.approx(100 * (5 / 3) ** 0.5 / 3)


def test_what_is_undefined_is_nan_and_unequal_series_are_refused():
    flat = scores([0.1, 0.1, 0.1], [0.1, 0.2, 0.3])
    assert np.isnan([flat.r, flat.nash_sutcliffe, flat.legates_mccabe, scores([], []).rmse]).all()
    assert scores([0, 2], [1, 1]).mape == 50
    with pytest.raises(InputError, match="in pairs"):
        scores([1, 2], [1])
