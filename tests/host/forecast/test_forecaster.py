import json

import numpy as np
import pandas as pd
import pytest

from forecast_support import LATITUDE, station, true_tide
from marigraph.forecast import TooLittleHistoryError, forecaster, load, storage
from marigraph.tides import fit_tide
from marigraph_core.errors import InputError, MarigraphError

HOUR = pd.Timedelta(hours=1)
LONG = station(160)
PAST, FUTURE = LONG.iloc[:-72], LONG.iloc[-72:]


def fitted(history, constants=None):
    return forecaster("default", LATITUDE).fit(history, constants)


def width(forecast):
    return forecast.table.upper - forecast.table.lower


def miss(forecast, truth=LONG):
    return ((forecast.table.level - truth.level.reindex(forecast.table.index)) ** 2).mean() ** 0.5


@pytest.fixture(scope="module")
def model():
    return fitted(PAST)


def test_a_forecast_covers_72_hours_with_a_band_that_grows(model):
    forecast = model.predict(PAST)
    assert forecast.issued == PAST.index[-1]
    assert forecast.table.index.equals(FUTURE.index)
    assert ((forecast.table.lower < forecast.table.level) & (forecast.table.level < forecast.table.upper)).all()
    assert width(forecast).iloc[-1] > 4 * width(forecast).iloc[0]
    assert (forecast.history_days, forecast.stale_hours, forecast.notes) == (157, 0, [])
    assert len(json.loads(json.dumps(forecast.to_dict(), allow_nan=False))["hours"]) == 72


def test_nothing_after_the_issue_time_is_read(model):
    spoiled = LONG.copy()
    spoiled.iloc[-72:] += 1
    assert model.predict(spoiled, PAST.index[-1] + HOUR / 2).table.equals(model.predict(PAST).table)


def test_a_forecast_from_hours_that_were_learned_from_says_so(model):
    assert "not a true forecast" in model.predict(PAST, PAST.index[-2]).notes[0]


def test_the_order_and_zone_of_the_rows_do_not_matter(model):
    other = PAST.sample(frac=1, random_state=0).tz_convert("Asia/Tokyo")
    assert model.predict(other).table.equals(model.predict(PAST).table)


def test_the_tide_is_known_between_the_hours(model):
    times = pd.date_range(PAST.index[-1], periods=3000, freq="65s")
    assert np.std(model.tide(times) - true_tide(times)) < 0.02
    table = model.predict(PAST).table
    assert model.tide(table.index) == pytest.approx(table.tide)


def test_high_and_low_waters_are_right_to_the_minute():
    calm = pd.DataFrame({"level": true_tide(PAST.index)}, PAST.index)
    waters = fitted(calm).predict(calm).waters
    minutes = pd.date_range(PAST.index[-1], FUTURE.index[-1], freq="min")
    turns = minutes[1:-1][np.diff(np.sign(np.diff(true_tide(minutes)))) != 0]
    assert abs(waters.time - turns).max() <= pd.Timedelta(minutes=1)
    assert waters.level.to_numpy() == pytest.approx(true_tide(turns), abs=0.003)
    assert ((waters.kind == "high") == (waters.level > 2)).all()


def test_chances_agree_with_the_band(model):
    forecast = model.predict(PAST)
    top, bottom = forecast.waters.upper.max(), forecast.waters.lower.min()
    hour = forecast.table.level.diff().idxmax()  # mid-tide, so that no crest is near
    assert forecast.chances(forecast.table.upper[hour])[hour] == pytest.approx(0.05, abs=0.005)
    assert 0.04 < forecast.chance_above(top) < 0.2
    assert 0.04 < forecast.chance_below(bottom) < 0.2
    assert 0 < forecast.chance_above(top + 1) < 0.001 < 0.999 < forecast.chance_above(2) < 1


def test_stale_input_is_told_widens_the_band_and_falls_back_to_the_tide(model):
    surging = PAST.copy()
    surging.iloc[-48:, 0] += np.linspace(0, 0.5, 48)
    fresh, day, month = (model.predict(surging, PAST.index[-1] + hours * HOUR) for hours in (0, 24, 720))
    assert day.table.level.iloc[:48].to_numpy() == pytest.approx(fresh.table.level.iloc[24:].to_numpy())
    assert (width(day).to_numpy() > width(fresh).to_numpy()).mean() > 0.9
    assert width(month).min() > width(fresh).max()
    assert (month.table.level - month.table.tide).abs().max() < 0.005
    assert (month.stale_hours, month.notes[0][:30]) == (720, "The last level is 30 days old,")


def test_a_three_day_old_band_holds_in_a_very_large_tide():
    large, held = LONG.assign(level=LONG.level + 6 * true_tide(LONG.index)), []
    for start in range(0, 3600, 120):
        history, came = large.iloc[start : start + 72], large.level.iloc[start + 72 : start + 144]
        table = fitted(history).predict(history).table
        held.append(came.between(table.lower, table.upper).to_numpy())
    assert 0.85 < np.mean(held, axis=0)[48:].mean() < 0.98


def test_a_new_gauge_forecasts_after_one_tide_and_says_how_young_it_is():
    with pytest.raises(TooLittleHistoryError, match=r"13 hours .* 12"):
        fitted(LONG.iloc[:12])
    forecast = fitted(LONG.iloc[:13]).predict(LONG.iloc[:13])
    assert "young: with 13 hours" in forecast.notes[0]
    assert abs(forecast.table.level.iloc[0] - LONG.level.iloc[13]) < 0.1


def test_published_constants_give_a_head_start_on_any_datum():
    constants, first = fit_tide(station(370, seed=1)[["level"]], LATITUDE), PAST.iloc[-24:] + np.array([5, 0, 0, 0])
    truth = LONG + 5
    helped = fitted(first, constants).predict(first)
    assert miss(helped, truth) < 0.7 * miss(fitted(first).predict(first), truth)
    assert miss(fitted(first.iloc[-3:], constants).predict(first.iloc[-3:]), truth) < 0.15


def test_updating_moves_to_the_richer_model_only_where_it_helps():
    model = fitted(LONG.iloc[:480])
    assert (model.method, model.update_due) == ("spectrum", LONG.index[479] + 24 * HOUR)
    assert model.update(LONG).method == "regression"
    noise = LONG[["level"]].assign(level=true_tide(LONG.index) + np.random.default_rng(1).normal(0, 0.02, len(LONG)))
    assert fitted(noise).method == "spectrum"


@pytest.mark.parametrize("days", [10, 150])
def test_a_tsunami_does_not_spoil_the_fit(days):
    calm = PAST.iloc[-24 * days :]
    struck = calm.copy()
    struck.iloc[-90:-66, 0] += 1.5 * np.exp(-np.arange(24) / 8) * np.sin(2.4 * np.arange(1, 25))
    expected, found = fitted(calm).predict(calm), fitted(struck).predict(struck)
    assert (found.table.level - expected.table.level).abs().max() < 0.04
    assert width(found).iloc[-1] < 1.5 * width(expected).iloc[-1]


@pytest.mark.parametrize("spike", [3, 900])
def test_a_spike_does_not_spoil_a_young_gauge(spike):
    calm = PAST.iloc[-120:]
    struck = calm.copy()
    struck.iloc[60, 0] += spike
    assert (fitted(struck).predict(struck).table.level - fitted(calm).predict(calm).table.level).abs().max() < 0.05


def test_a_change_of_datum_is_followed(model):
    moved = PAST.copy()
    moved.iloc[-800:, 0] += 1
    assert (model.predict(moved).table.level - 1 - model.predict(PAST).table.level).abs().max() < 0.01


@pytest.mark.parametrize(
    "spoil",
    [
        lambda table: table.sample(frac=0.7, random_state=0),
        lambda table: table.drop(table.index[100:3000]),
        lambda table: table.assign(level=table.level.where(true_tide(table.index) > 1.8)),
        lambda table: table.assign(pressure=-9999.0, wind_speed=0.0, wind_direction=np.nan, alert=10),
        lambda table: table.assign(level=table.level.clip(1.7), reason=np.where(table.level < 1.7, "dry", None)),
    ],
    ids=["scattered gaps", "months missing", "no low waters", "broken instruments", "dries"],
)
def test_a_poor_record_still_forecasts(spoil):
    history = spoil(PAST)
    assert miss(fitted(history).predict(history, PAST.index[-1])) < 0.12


@pytest.mark.parametrize("days", [1, 100])
def test_a_flat_record_forecasts_its_own_level(days):
    flat = pd.DataFrame({"level": 1.5}, PAST.index[: 24 * days])
    forecast = fitted(flat).predict(flat)
    assert forecast.table.level.to_numpy() == pytest.approx(1.5)
    assert forecast.waters.empty
    assert forecast.chance_above(2.5) < 0.01


def test_a_record_on_the_half_hour_keeps_its_times():
    times = PAST.index[:700] + HOUR / 2
    history = pd.DataFrame({"level": true_tide(times)}, times)
    table = fitted(history).predict(history).table
    assert table.index[0] == times[-1] + HOUR
    assert table.level.to_numpy() == pytest.approx(true_tide(table.index), abs=0.04)


def test_misuse_is_explained(model):
    with pytest.raises(MarigraphError, match="call fit"):
        forecaster("default", 0).predict(PAST)
    with pytest.raises(InputError, match="choose from default"):
        forecaster("lstm", 0)
    with pytest.raises(InputError, match="one row an hour"):
        fitted(PAST.resample("10min").ffill())
    with pytest.raises(InputError, match="index it by time"):
        fitted(PAST.reset_index())
    with pytest.raises(TooLittleHistoryError):
        model.predict(PAST, "2019-01-01")


def test_a_file_that_is_not_a_model_of_this_release_is_refused(model, tmp_path, monkeypatch):
    path = tmp_path / "model.npz"
    model.save(path)
    whole = path.read_bytes()
    for content in (b"", b"time,level\n", whole[:5000], whole[:5000] + b'x' * 100 + whole[5100:]):
        path.write_bytes(content)
        with pytest.raises(InputError, match="not a saved forecaster"):
            load(path)
    with monkeypatch.context() as later:
        later.setattr(storage, "VERSION", storage.VERSION + 1)
        model.save(path)
    with pytest.raises(InputError, match="later Marigraph"):
        load(path)
