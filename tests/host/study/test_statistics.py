import numpy as np
import pandas as pd
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from marigraph.study import acf, adf, boruta, choose_lags, correlation_matrix, diebold_mariano, pacf
from marigraph_core.errors import InputError
from study_support import red_noise, sea

SERIES = {
    "tide": sea(2500) + 7,
    "walk": np.random.default_rng(1).normal(size=300).cumsum(),
    "short": np.random.default_rng(2).normal(size=21),
}


@pytest.fixture(scope="module")
def statsmodels():
    return pytest.importorskip("statsmodels.tsa.stattools")


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("name", SERIES)
@pytest.mark.parametrize("trend", [False, True])
@pytest.mark.parametrize("lags", [None, 0, 4])
def test_adf_matches_statsmodels(statsmodels, name, trend, lags):
    theirs = statsmodels.adfuller(SERIES[name], lags, "ct" if trend else "c", "AIC" if lags is None else None)
    ours = adf(SERIES[name], lags, trend=trend)
    assert (ours.statistic, ours.p_value, ours.lags, ours.observations) == pytest.approx(theirs[:4], rel=1e-6)
    assert ours.critical == pytest.approx(theirs[4])


@pytest.mark.parametrize("series", [np.ones(50), np.arange(50.0), np.sin(np.arange(50))])
def test_adf_refuses_a_series_with_no_noise(series):
    with pytest.raises(InputError, match="This series"):
        adf(series)


@pytest.mark.parametrize("name", SERIES)
def test_acf_matches_statsmodels(statsmodels, name):
    assert acf(SERIES[name], 9) == pytest.approx(statsmodels.acf(SERIES[name], nlags=9), abs=1e-10)


@pytest.mark.parametrize("name", SERIES)
def test_pacf_matches_statsmodels(statsmodels, name):
    assert pacf(SERIES[name], 9) == pytest.approx(statsmodels.pacf(SERIES[name], 9, "ywm"), abs=1e-8)


def test_the_lags_that_made_a_series_are_chosen():
    series = np.random.default_rng(0).normal(size=5000)
    for step in range(7, len(series)):
        series[step] += 0.3 * series[step - 1] + 0.4 * series[step - 7]
    assert choose_lags(series, 2) == [1, 7]


def test_the_correlation_matrix_finds_the_lag_at_which_weather_follows():
    level = pd.Series(np.random.default_rng(0).normal(size=200))
    table = pd.DataFrame({"level": level, "pressure": -level.shift(2)})
    assert correlation_matrix(table, [1, 2]).pressure.round().tolist() == [0, 1, 0, -1]


def selection_problem(kind):
    random = np.random.default_rng(0)
    noise = random.normal(size=(500, 6))
    if kind == "lags":
        windows = sliding_window_view(sea(504), 5)
        return np.hstack([windows[:, :4], noise]), windows[:, 4]
    real = random.uniform(-1, 1, (500, 4))
    return np.hstack([real, noise]), real[:, 0] + real[:, 1] ** 2 + 2 * real[:, 2] * (real[:, 3] > 0)


@pytest.mark.parametrize("kind", ["lags", "curved"])
def test_boruta_makes_the_choices_of_borutapy(kind):
    from sklearn.ensemble import RandomForestRegressor

    features, target = selection_problem(kind)
    forest = RandomForestRegressor(max_depth=5, max_features="sqrt")
    theirs = pytest.importorskip("boruta").BorutaPy(forest, "auto", max_iter=20, random_state=0).fit(features, target)
    confirmed = (boruta(features, target).verdict == "confirmed").tolist()
    assert confirmed == theirs.support_.tolist() == [True] * 4 + [False] * 6


def test_boruta_confirms_nothing_for_a_target_that_never_changes():
    assert set(boruta(selection_problem("lags")[0], np.ones(500)).verdict) == {"rejected"}


def test_diebold_mariano_is_a_t_test_of_the_loss_with_newey_west_errors():
    ols = pytest.importorskip("statsmodels.regression.linear_model").OLS
    random = np.random.default_rng(0)
    first, second = red_noise(400, 1, random, 0.5), red_noise(400, 1.3, random, 0.5)
    fit = ols(first**2 - second**2, np.ones(400)).fit(cov_type="HAC", cov_kwds={"maxlags": 20})
    test = diebold_mariano(np.zeros(400), first, second)
    assert test.statistic == pytest.approx(fit.tvalues[0] * np.sqrt(399 / 400))
    assert test.statistic < 0 and test.p_value < 0.05


def test_equally_good_forecasters_with_errors_in_spells_are_seldom_called_different():
    random = np.random.default_rng(0)
    tests = [diebold_mariano(np.zeros(2000), *(red_noise(2000, 1, random, 0.9) for _ in "ab")) for _ in range(400)]
    assert 0.02 < np.mean([test.p_value < 0.05 for test in tests]) < 0.1
