import numpy as np
import pandas as pd
import pytest
from pyextremes import EVA
from scipy.stats import genpareto

from marigraph.trends import fit_extremes, fit_trend, flood_days
from marigraph.trends.arrays import decimal_years
from marigraph.trends.tails import fit_tail
from marigraph_core.errors import InputError
from trends_support import sea_levels

STORM_SCALE_M = 0.1
RISE_M_PER_YEAR = 0.005
HIGH_WATER = pd.Timestamp("2000-01-01", tz="UTC") + pd.Timedelta(hours=12.42 * 2000)


@pytest.fixture(scope="module")
def storms():
    """Forty years in which each day's high is exponentially distributed above a rising mean."""
    days = 40 * 365
    times = pd.date_range("1980-01-01", periods=24 * days, freq="h", tz="UTC")
    highs = np.random.default_rng(0).exponential(STORM_SCALE_M, days)
    level = np.outer(highs, np.exp(-((np.arange(24) - 12) ** 2) / 2)).ravel()
    levels = pd.Series(level + RISE_M_PER_YEAR * (decimal_years(times) - 1980), times)
    return levels, fit_trend(levels)


@pytest.fixture(scope="module")
def tides():
    levels = sea_levels(20)
    return levels, fit_trend(levels)


@pytest.fixture(scope="module")
def quarter_hours():
    return sea_levels(6, minutes=15, tide_m=3)


def with_surge(levels, height_m, width_h):
    hours = (levels.index - HIGH_WATER) / pd.Timedelta(hours=1)
    return levels + height_m * np.exp(-((np.asarray(hours) / width_h) ** 2) / 2)


def extremes_of(levels):
    return fit_extremes(levels, fit_trend(levels))


@pytest.mark.parametrize("record", ["storms", "tides"])
@pytest.mark.parametrize("annual_maxima", [False, True])
def test_return_levels_are_those_of_pyextremes(request, record, annual_maxima):
    levels, trend = request.getfixturevalue(record)
    extremes = fit_extremes(levels, trend, annual_maxima=annual_maxima)
    ours = extremes.return_levels(trend.last_year)["level"]

    oracle = EVA(levels.tz_localize(None))
    peaks = extremes.peaks["level_now"].tz_localize(None).rename(None)
    if annual_maxima:
        oracle.set_extremes(peaks, "BM", block_size="365.2425D")
    else:
        oracle.set_extremes(peaks, "POT", threshold=extremes.threshold)
    oracle.fit_model()
    assert ours.tolist() == pytest.approx(oracle.get_return_value(ours.index.tolist())[0], abs=0.01)


@pytest.mark.parametrize("year", [2019, 2040])
@pytest.mark.parametrize("method", [{}, {"threshold": 0.6}], ids=["default", "threshold"])
def test_return_levels_follow_a_known_tail_up_with_the_sea(storms, year, method):
    table = fit_extremes(*storms, **method).return_levels(year)
    truth = RISE_M_PER_YEAR * (year + 0.5 - 1980) + STORM_SCALE_M * np.log(365.25 * table.index.to_numpy())
    assert ((table["lower"] < truth) & (truth < table["upper"])).all()
    assert table["level"][1] == pytest.approx(truth[0], abs=0.03)


@pytest.mark.parametrize("year", [2019, 2040])
def test_flood_days_grow_with_the_sea(storms, year):
    mean = RISE_M_PER_YEAR * (year + 0.5 - 1980)
    truth = 365.25 * np.exp((mean - 0.6) / STORM_SCALE_M)
    assert flood_days(*storms, year, 0.6).days == pytest.approx(truth, rel=0.15)


def test_the_interval_of_the_50_year_level_holds_the_truth():
    random = np.random.default_rng(0)
    distribution = genpareto(-0.1, scale=0.15)
    truth = distribution.isf(1 / (3 * 50))
    intervals = [fit_tail(distribution.rvs(random.poisson(60), random), 20).height(1 / 50) for _ in range(60)]
    assert np.mean([lower < truth < upper for _, lower, upper in intervals]) >= 0.88


def test_a_chosen_threshold_takes_every_storm_above_it(storms):
    everything = fit_extremes(*storms, threshold=0.6).peaks["level_now"]
    assert fit_extremes(*storms, threshold=0.8).peaks["level_now"].equals(everything[everything > 0.8])


def test_a_flood_that_broke_the_gauge_is_a_peak(quarter_hours):
    levels = with_surge(quarter_hours, 1.5, 6)
    levels[HIGH_WATER + pd.Timedelta(minutes=20) : HIGH_WATER + pd.Timedelta(days=60)] = np.nan
    levels[HIGH_WATER - pd.Timedelta(days=60) : HIGH_WATER - pd.Timedelta(hours=2)] = np.nan
    assert extremes_of(levels).peaks["level"].max() == levels.max()


def test_a_surge_of_one_hour_is_a_peak_if_its_quarter_hours_show_it(quarter_hours):
    levels = with_surge(quarter_hours, 0.9, 0.45)
    assert extremes_of(levels).peaks["level"].max() == levels.max()


SPIKE_START = HIGH_WATER.round("h") - pd.Timedelta(minutes=30)


@pytest.fixture(scope="module", params=[15, 60], ids="{} minutes".format)
def with_spike(quarter_hours, request):
    levels = quarter_hours.copy()
    levels[SPIKE_START : SPIKE_START + pd.Timedelta(minutes=request.param - 1)] += 2
    return extremes_of(levels)


def test_a_spike_is_no_peak(quarter_hours, with_spike):
    assert with_spike.peaks["level"].max() == quarter_hours.max()


def test_the_day_of_a_spike_is_named(with_spike):
    assert f"{SPIKE_START:%Y-%m-%d}" in with_spike.notes[0]


def test_a_year_with_a_few_calm_weeks_gives_no_annual_maximum(tides):
    levels, trend = tides
    gaps = levels["2005-01-01":"2005-05-31"].index.union(levels["2005-06-21":"2005-12-31"].index)
    extremes = fit_extremes(levels.drop(gaps), trend, annual_maxima=True)
    assert 2005 not in extremes.peaks.index.year
    assert "2005" in extremes.notes[0]


def test_a_year_with_a_few_weeks_and_a_flood_gives_its_maximum(tides):
    levels = with_surge(tides[0], 1.0, 6)
    levels = levels.drop(levels["2002-01-01":"2002-10-15"].index)
    assert fit_extremes(levels, tides[1], annual_maxima=True).peaks["level"].max() == levels.max()


@pytest.mark.parametrize(
    ("method", "words"),
    [
        ({"threshold": 9.0}, "between"),
        ({"threshold": 0.0}, "between"),
        ({"threshold": float("nan")}, "between"),
        ({"threshold": 3.2, "annual_maxima": True}, "either"),
    ],
)
def test_a_method_that_cannot_work_is_refused(tides, method, words):
    with pytest.raises(InputError, match=words):
        fit_extremes(*tides, **method)
