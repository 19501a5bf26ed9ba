import json

import numpy as np
import pandas as pd
import pytest

from forecast_support import LATITUDE, station, true_tide
from marigraph.forecast import TooLittleHistoryError, forecaster, load, load_fitted_tide, storage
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


def test_shuffled_rows_in_another_zone_give_the_same_forecast(model):
    other = PAST.sample(frac=1, random_state=0).tz_convert("Asia/Tokyo")
    assert model.predict(other).table.equals(model.predict(PAST).table)


def test_the_tide_is_known_between_the_hours(model):
    times = pd.date_range(PAST.index[-1], periods=3000, freq="65s")
    assert np.std(model.tide(times) - true_tide(times)) < 0.02
    table = model.predict(PAST).table
    assert model.tide(table.index) == pytest.approx(table.tide)


def test_turning_points_are_right_to_the_minute():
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


def test_the_curve_has_a_value_every_ten_minutes_from_the_last_level(model):
    forecast = model.predict(PAST)
    assert forecast.curve.index.equals(pd.date_range(PAST.index[-1], periods=433, freq="10min"))
    assert forecast.curve.level.iloc[0] == pytest.approx(PAST.level.iloc[-1])
    pd.testing.assert_frame_equal(forecast.curve.iloc[6::6], forecast.table, check_freq=False)


@pytest.mark.parametrize(("side", "level", "skipped_h"), [("above", 2.5, 0), ("below", 1.5, 0), ("above", 2.5, 30)])
def test_a_crossing_is_right_to_the_minute(side, level, skipped_h):
    calm = pd.DataFrame({"level": true_tide(PAST.index)}, PAST.index).iloc[:1003]
    minutes = pd.date_range(calm.index[-1] + skipped_h * HOUR, periods=1500, freq="min")
    is_past = true_tide(minutes) > level if side == "above" else true_tide(minutes) < level
    found = fitted(calm).predict(calm).first_crossing(level, side, minutes[0])
    assert abs(found - minutes[is_past][0]) <= pd.Timedelta(minutes=1)


def test_a_level_that_is_never_reached_has_no_crossing(model):
    assert model.predict(PAST).first_crossing(9) is None


def test_a_new_instrument_is_taken_into_the_model():
    history = PAST.copy()
    history.iloc[:-800, 1:] = np.nan
    model = fitted(history.iloc[:-200])
    before = model.predict(history).table.level
    assert model.update(history).predict(history).table.equals(fitted(history).predict(history).table)
    assert not model.predict(history).table.level.equals(before)


def test_a_stale_forecast_falls_back_to_the_tide(model):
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


def test_less_than_one_tide_is_too_little():
    with pytest.raises(TooLittleHistoryError, match=r"13 hours .* 12"):
        fitted(LONG.iloc[:12])


def test_a_new_gauge_forecasts_after_one_tide():
    forecast = fitted(LONG.iloc[:13]).predict(LONG.iloc[:13])
    assert "young: with 13 hours" in forecast.notes[0]
    assert abs(forecast.table.level.iloc[0] - LONG.level.iloc[13]) < 0.1


def test_published_constants_give_a_head_start_on_any_datum():
    constants, first = fit_tide(station(370, seed=1)[["level"]], LATITUDE), PAST.iloc[-24:] + np.array([5, 0, 0, 0])
    truth = LONG + 5
    helped = fitted(first, constants).predict(first)
    assert miss(helped, truth) < 0.7 * miss(fitted(first).predict(first), truth)
    assert miss(fitted(first.iloc[-3:], constants).predict(first.iloc[-3:]), truth) < 0.15


def test_updating_moves_to_the_richer_model():
    model = fitted(LONG.iloc[:480])
    assert (model.method, model.update_due) == ("spectrum", LONG.index[479] + 24 * HOUR)
    assert model.update(LONG).method == "regression"


def test_the_richer_model_is_not_named_where_it_does_not_help():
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


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda model: forecaster("default", 0).predict(PAST), "call fit"),
        (lambda model: forecaster("lstm", 0), "choose from default, svmd-cnn-bilstm"),
        (lambda model: fitted(PAST.resample("10min").ffill()), "one row an hour"),
        (lambda model: fitted(PAST.reset_index()), "index it by time"),
        (lambda model: model.predict(PAST, "2019-01-01"), "no level to forecast from"),
    ],
)
def test_misuse_is_explained(model, misuse, message):
    with pytest.raises(MarigraphError, match=message):
        misuse(model)


@pytest.mark.parametrize(
    "damage",
    [
        lambda whole: b"",
        lambda whole: b"time,level\n",
        lambda whole: whole[:5000],
        lambda whole: whole[:5000] + b"x" * 100 + whole[5100:],
    ],
    ids=["empty", "text", "cut short", "overwritten"],
)
def test_a_damaged_model_is_refused(model, tmp_path, damage):
    path = tmp_path / "model.npz"
    model.save(path)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match="not a saved forecaster"):
        load(path)


def test_a_model_of_a_later_version_is_refused(model, tmp_path, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(storage, "VERSION", storage.VERSION + 1)
        model.save(tmp_path / "model.npz")
    with pytest.raises(InputError, match="later Marigraph"):
        load(tmp_path / "model.npz")


def test_the_tide_can_be_loaded_alone(model, tmp_path):
    model.save(tmp_path / "model.npz")
    assert load_fitted_tide(tmp_path / "model.npz").at_times(PAST.index) == pytest.approx(model.tide(PAST.index))


def test_a_tide_from_too_few_hours_is_refused(model, tmp_path):
    model.save(tmp_path / "model.npz")
    with pytest.raises(InputError, match="fitted to only"):
        load_fitted_tide(tmp_path / "model.npz", least_hours=len(PAST) + 1)
