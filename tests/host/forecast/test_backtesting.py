import numpy as np
import pandas as pd
import pytest

from forecast_support import LATITUDE, rmse, station, true_tide
from marigraph.forecast import backtest, forecaster, hourly_history, load, skill
from marigraph.formats import read
from marigraph.means import hourly_means

LONG = station(260)
BAND = ["level", "lower", "upper"]


def replay(history, hours, **options):
    return backtest(forecaster("default", LATITUDE), history, history.index[hours], **options)


@pytest.fixture(scope="module")
def forecasts():
    return replay(LONG, 2400)


def test_it_beats_both_baselines(forecasts):
    table = skill(forecasts).pivot(index="lead_h", columns="method")
    assert (table.rmse["forecast"] < table.rmse["persistence"]).all()
    assert (table.rmse.loc[:24, "forecast"] < table.rmse.loc[:24, "tide only"]).all()


def test_its_band_holds(forecasts):
    assert skill(forecasts).in_band.dropna().between(0.85, 0.97).all()


@pytest.mark.parametrize("make_hourly", [hourly_history, hourly_means])
def test_means_of_fine_levels_do_not_look_past_the_issue_time(make_hourly):
    times = pd.date_range("2020-01-01", "2020-01-06", freq="6min", tz="UTC")
    cut = pd.Timestamp("2020-01-05T06:00Z")
    levels = pd.DataFrame({"level": true_tide(times)}, times)
    before, after = (
        replay(make_hourly(table), 90, leads=[1]).set_index("issued").level
        for table in (levels, levels.add(0.1 * (times > cut), axis=0))
    )
    assert before[:cut].equals(after[:cut])
    assert not before.equals(after)


def test_a_prediction_from_fine_levels_is_the_backtests():
    times = pd.date_range("2020-01-01", "2020-01-06", freq="6min", tz="UTC")
    history = hourly_history(pd.DataFrame({"level": true_tide(times)}, times))
    scored = replay(history, 90, leads=range(1, 73), issued=history.index[[91]])
    issued = forecaster("default", LATITUDE).fit(history.iloc[:91]).predict(history, history.index[91])
    assert issued.table[BAND].to_numpy() == pytest.approx(scored[BAND].to_numpy(), abs=1e-5)


def test_a_later_level_changes_no_earlier_forecast(forecasts):
    spoiled = LONG.iloc[:3400].copy()
    spoiled.iloc[3100:] += 0.3
    early = replay(spoiled, 2400).query("issued < @LONG.index[3100]")
    assert early[BAND].to_numpy() == pytest.approx(forecasts[BAND].iloc[: len(early)].to_numpy(), abs=1e-6)


@pytest.mark.parametrize(("start", "step"), [(30, 1), (2400, 37)])
def test_it_scores_what_a_host_would_issue_from_its_saved_model(start, step, tmp_path):
    history = LONG.iloc[: start + 12 * step].copy()
    history.iloc[start + 3 * step : start + 5 * step, 0] = np.nan
    scored = replay(history, start, leads=range(1, 73), issued=history.index)
    model = forecaster("default", LATITUDE).fit(history.iloc[: start + 1])
    for count, now in enumerate(history.index[start + 1 :]):
        if history.level[:now].last_valid_index() >= model.update_due:
            model.update(history[:now]).save(tmp_path / "model.npz")
            model = load(tmp_path / "model.npz")
        if count % step == 0:
            issued = model.predict(history, now).table[BAND].to_numpy()
            assert issued == pytest.approx(scored[scored.issued == now][BAND].to_numpy(), abs=1e-5)


@pytest.fixture(scope="module")
def without():
    return replay(LONG[["level"]], 2400)


def test_the_stations_weather_helps(forecasts, without):
    assert rmse(forecasts, 6) < 0.9 * rmse(without, 6)


def test_losing_the_weather_is_no_worse_than_never_having_it(without):
    lost = LONG.copy()
    lost.iloc[2400:, 1:] = np.nan
    assert rmse(replay(lost, 2400), 6) < 1.05 * rmse(without, 6)


def test_a_perfect_weather_forecast_halves_the_error(forecasts):
    assert rmse(replay(LONG.iloc[:4000], 2400, perfect_weather=True), 72) < 0.5 * rmse(forecasts, 72)


def test_the_band_follows_the_seas_roughness():
    stormy = np.arange(len(LONG)) // 200 % 3 == 0
    noise = np.random.default_rng(2).normal(0, np.where(stormy, 0.04, 0.01))
    part = replay(pd.DataFrame({"level": true_tide(LONG.index) + noise}, LONG.index), 3600, leads=[1])
    held = part.observed.between(part.lower, part.upper).groupby(stormy[3601:]).mean()
    assert held.between(0.84, 0.95).all()


@pytest.fixture(scope="module")
def swinging():
    """A history that no regression can follow, a model with networks, and its forecasts of the last 1,000 hours."""
    history = station(620)[["level"]]
    random, swing = np.random.default_rng(3), np.zeros(len(history))
    for hour in range(1, len(swing)):
        swing[hour] = 0.06 * np.cos(swing[hour - 1] / 0.025) + random.normal(0, 0.005)
    history["level"] += swing
    model = forecaster("default", LATITUDE)
    return history, model, backtest(model, history, history.index[-1001], [1])


def test_networks_learn_what_no_regression_can(swinging):
    history, model, learned = swinging
    assert model.method == "networks"
    assert rmse(learned, 1) < 0.9 * rmse(replay(history.iloc[-9000:], 7999, leads=[1]), 1)


def test_networks_learn_the_same_way_each_time(swinging):
    history, _, learned = swinging
    assert backtest(forecaster("default", LATITUDE), history, history.index[-1001], [1]).equals(learned)


def test_saved_networks_forecast_the_same(swinging, tmp_path):
    history, model, _ = swinging
    model.save(tmp_path / "model.npz")
    pd.testing.assert_frame_equal(load(tmp_path / "model.npz").predict(history).table, model.predict(history).table)


def test_an_estuarys_own_compound_tide_is_found():
    history = station(735)[["level"]]
    odd = 0.05 * np.cos(2 * np.pi * np.arange(len(history)) / 3.3713)
    model = forecaster("default", LATITUDE).fit(history.add(odd, axis=0))
    assert 2 * np.mean(model.tide(history.index) * odd) / 0.05**2 == pytest.approx(1, abs=0.05)


def test_three_real_days_forecast_better_than_the_tide_that_they_give(data):
    history = hourly_history(read(data / "weather/port_kembla.csv"))
    weeks = [history.iloc[start : start + 150] for start in range(0, 20_000, 1000)]
    runs = [backtest(forecaster("default", -34.5), w, w.index[71], issued=w.index[72:75]) for w in weeks]
    young = pd.concat(runs).dropna()
    assert rmse(young, 1) < 0.012
    assert rmse(young, 6) < rmse(young, 6, "tide")
    assert 0.8 < young.observed.between(young.lower, young.upper).mean() < 0.98


@pytest.mark.parametrize("hours", [13, 24])
def test_the_first_band_holds_in_a_shallow_sea(data, hours):
    history = hourly_history(read(data / "agencies/cmems_HoekVanHollandTG.nc"))[["level"]].interpolate()
    held = []
    for end in range(500, 25_000, 410):
        past = history.iloc[end - hours : end]
        band = forecaster("default", 52).fit(past).predict(past).table
        held.append(history.level.reindex(band.index).between(band.lower, band.upper).mean())
    assert 0.8 < np.mean(held) < 0.97
