import numpy as np
import pytest

from forecast_support import LATITUDE, open_meteo_answer, station, weather_server
from marigraph.forecast import forecaster, open_meteo
from marigraph_core.errors import InputError, MarigraphError

LONG = station(200)
PAST, WEATHER = LONG.iloc[:4000], LONG.drop(columns="level")


@pytest.fixture(scope="module")
def model():
    return forecaster("default", LATITUDE).fit(PAST)


def error(model, weather, history=LONG):
    tables = [model.predict(history, issued, weather).table for issued in LONG.index[4000:-72:50]]
    return np.mean([((table.level - LONG.level[table.index]) ** 2).mean() for table in tables]) ** 0.5


def test_each_part_of_a_weather_forecast_helps(model):
    whole, none = error(model, WEATHER), error(model, None)
    assert whole < 0.4 * none
    assert whole < error(model, WEATHER[["pressure"]]) < 0.7 * none
    assert error(model, WEATHER.iloc[::3]) < 1.1 * whole


def test_a_weather_model_is_matched_to_the_stations_instruments(model):
    skewed = WEATHER * [1, 1.7, 1] + [4, 0, 40]
    skewed["wind_direction"] %= 360
    assert error(model, skewed) == pytest.approx(error(model, WEATHER), rel=1e-3)


def test_a_gauge_with_no_weather_of_its_own_gains_from_the_barometer():
    model = forecaster("default", LATITUDE).fit(PAST[["level"]].iloc[-500:])
    assert error(model, WEATHER, LONG[["level"]]) < 0.75 * error(model, None, LONG[["level"]])


def test_a_forecast_says_how_many_hours_the_weather_covered(model):
    plain = model.predict(PAST)
    assert "weather forecast for 24 of its 72 hours" in model.predict(PAST, weather=WEATHER.iloc[:4024]).notes[0]
    old = model.predict(PAST, weather=WEATHER.iloc[:3900])
    assert (old.weather_hours, old.table.equals(plain.table)) == (0, True)
    with pytest.raises(InputError, match="neither pressure"):
        model.predict(PAST, weather=WEATHER[["wind_speed"]])


def test_open_meteo_is_read_in_our_terms():
    sent = WEATHER.iloc[:48].copy()
    sent.iloc[5, 0] = np.nan
    with weather_server(open_meteo_answer(sent)) as (url, queries):
        got = open_meteo(-8.5, 181.0, url + "?apikey=secret")
    assert got.index.equals(sent.index)
    np.testing.assert_array_equal(got, sent)
    wanted = {"latitude": "-8.5000", "longitude": "-179.0000", "wind_speed_unit": "ms", "cell_selection": "sea"}
    assert queries[0]["apikey"] == "secret"
    assert wanted.items() <= queries[0].items()


@pytest.mark.parametrize(
    ("answer", "status", "told"),
    [
        ({"error": True, "reason": "Daily limit exceeded"}, 429, "Daily limit exceeded"),
        (b"<html>", 502, "status 502"),
        (b"<html>", 200, "no hourly forecast"),
        (
            open_meteo_answer(WEATHER[:2]) | {"hourly_units": {"pressure_msl": "hPa", "wind_speed_10m": "km/h"}},
            200,
            "m/s",
        ),
    ],
)
def test_a_bad_answer_is_one_sentence_without_the_key(answer, status, told):
    with weather_server(answer, status) as (url, _), pytest.raises(MarigraphError, match=told) as raised:
        open_meteo(0, 0, url + "?apikey=secret")
    assert "secret" not in str(raised.value)


def test_only_a_web_address_is_opened(tmp_path):
    with pytest.raises(InputError, match="web address"):
        open_meteo(0, 0, (tmp_path / "weather.json").as_uri())
