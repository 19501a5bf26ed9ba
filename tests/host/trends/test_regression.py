import numpy as np
import pytest
from scipy.linalg import toeplitz
from statsmodels.regression.linear_model import GLS

from marigraph.trends.noise import SEA_LEVEL_NOISE, whitened_products
from marigraph.trends.regression import regress
from trends_support import ar1_noise, power_law_noise

MONTHS = 120
RUNS = 200


@pytest.mark.parametrize("family", SEA_LEVEL_NOISE, ids=["AR(1)", "AR(1) and white", "power law"])
def test_the_filter_agrees_with_the_full_covariance_matrix_across_gaps(family):
    random = np.random.default_rng(0)
    rows = np.flatnonzero(random.random(150) > 0.2)
    columns = random.normal(size=(len(rows), 3))
    model = len(family.prior) // 2
    autocovariance = family.coefficients[model] ** np.arange(150)[:, None] @ family.variances[model]
    covariance = toeplitz(autocovariance)[np.ix_(rows, rows)] + family.white_variance[model] * np.eye(len(rows))

    products, log_determinant = whitened_products(rows, columns, family)

    assert products[model] == pytest.approx(columns.T @ np.linalg.solve(covariance, columns))
    assert log_determinant[model] == pytest.approx(np.linalg.slogdet(covariance)[1])


def test_a_long_ar1_series_gives_the_answer_of_statsmodels():
    rows = np.arange(1000)
    design = np.column_stack([np.ones(len(rows)), rows])
    values = 0.01 * rows + ar1_noise(np.random.default_rng(0), len(rows), 0.6)
    fit = regress(rows, design, values, SEA_LEVEL_NOISE[:1])
    oracle = GLS(values, design, toeplitz(fit.autocorrelation**rows)).fit()
    assert fit.solution[1] == pytest.approx(oracle.params[1], rel=1e-3)
    assert fit.ci95(1) == pytest.approx(1.96 * oracle.bse[1], rel=0.03)


@pytest.mark.parametrize(
    ("noise", "least_coverage"),
    [
        pytest.param(lambda random: random.normal(size=MONTHS), 0.94, id="white"),
        pytest.param(lambda random: ar1_noise(random, MONTHS, 0.7), 0.94, id="AR(1)"),
        pytest.param(lambda random: power_law_noise(random, MONTHS, 1.0), 0.90, id="flicker"),
    ],
)
def test_the_interval_holds_the_true_rate(noise, least_coverage):
    random = np.random.default_rng(1)
    rates = []
    half_widths = []
    for _ in range(RUNS):
        rows = np.flatnonzero(random.random(MONTHS) > 0.05)
        fit = regress(rows, np.column_stack([np.ones(len(rows)), rows]), noise(random)[rows])
        rates.append(fit.solution[1])
        half_widths.append(fit.ci95(1))
    assert np.mean(np.abs(rates) < half_widths) >= least_coverage
    assert np.median(half_widths) < 2.5 * 1.96 * np.std(rates)  # An interval must not hold by being useless.
