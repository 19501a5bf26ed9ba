import json

import pandas as pd
import pytest

from forecast_support import coast
from marigraph.service.background import in_thread
from marigraph.service.jobs import forecast_worker, forecasts
from marigraph.store import corrections, history, means
from marigraph.store.stations import find_station
from marigraph_core.errors import InputError
from marigraph_core.protocol import topics
from service_support import EPOCH, Host, Server, at, record, tide


@pytest.fixture(autouse=True)
def in_this_process(mocker):
    """Starting workers is slow, and the tests of `serve` do that."""
    mocker.patch.object(forecasts.Worker, "start")
    mocker.patch.object(forecasts.Worker, "call", lambda _, function, *arguments: in_thread(function, *arguments))


def import_days(host, days, until=EPOCH):
    times = range(int(until) - days * 86400, int(until), 3600)
    table = pd.DataFrame({"level": list(map(tide, times))}, pd.DatetimeIndex(list(map(at, times))))
    table.attrs = {"latitude": 44.0, "longitude": 350.0}
    history.load(host.db, "quay", table)


def forecast(host, hour, holds=lambda forecast: True):
    """Wait for it, with the gauge's time standing just after that hour."""

    def published():
        host.status(time=at(EPOCH + 3600 * hour + 10))
        found = host.published(topics.FORECAST)
        return found and pd.Timestamp(found[-1]["issued"]) == at(EPOCH + 3600 * hour) and holds(found[-1]) and found[-1]

    return host.until(published)


def live_through(host, first_hour, last_hour, rise=0.0):
    seqs = range(720 * first_hour, 720 * last_hour)
    host.batch(record(seq, level=tide(EPOCH + 5 * seq + 2.5) + rise) for seq in seqs)


def test_forecasts_are_scored_against_what_came(tmp_path):
    with Host(tmp_path, "[stations.quay.thresholds]\nflood.above = 0.4\ndisaster.above = 2") as host:
        import_days(host, 30)
        first = forecast(host, 0)
        assert first["thresholds"]["flood"]["chance"] > 0.9 > 0.1 > first["thresholds"]["disaster"]["chance"]
        live_through(host, 0, 4, rise=0.1)
        forecast(host, 4)
        assert [title for title in host.told() if "forecast" in title] == ["The water at quay is forecast above flood"]

        score = {each.lead_h: each for each in host.store.scores("quay")}[3]
        assert (score.bias, score.rmse, score.in_band) == pytest.approx((-0.1, 0.1, 0), abs=0.01)
        host.sent.clear()
        assert host.restart().work().published(topics.FORECAST) == [host.store.forecast("quay")]


def test_a_new_gauge_is_forecast_once_it_can_be(tmp_path):
    with Host(tmp_path) as host:
        live_through(host.status(latitude=44, longitude=28), 0, 15)
        assert "young" in forecast(host, 15)["notes"][0]


def test_a_silent_gauge_is_still_forecast(tmp_path):
    with Host(tmp_path) as host:
        live_through(host.status(latitude=44, longitude=28), 0, 15)
        forecast(host, 15)
        host.now += 6 * 3600
        assert host.until(lambda: host.store.forecast("quay")["stale_hours"] == 7)


def test_a_gauge_gets_time_to_give_the_latitude_that_its_history_lacks(tmp_path):
    with Host(tmp_path) as host:
        import_days(host, 2)
        host.sql("UPDATE stations SET latitude = NULL")
        assert host.work(3).work(3).work(200).told() == []
        host.work(200).restart().work(3).work(400).work(400)
        assert host.told() == ["quay cannot be forecast"]


def test_no_level_from_after_its_time_of_issue_reaches_a_forecast(tmp_path):
    with Host(tmp_path) as host:
        import_days(host, 10)
        live_through(host, 0, 2, rise=3)
        assert max(hour["level"] for hour in forecast(host, 0)["hours"]) < 0.6


def mean_tide(forecast):
    return round(sum(hour["tide"] for hour in forecast["hours"][:62]) / 62, 1)


def test_a_correction_reaches_the_fit(tmp_path):
    with Host(tmp_path) as host:
        import_days(host, 20)
        assert mean_tide(forecast(host, 0)) == 0
        corrections.add(host.db, 1, "shift", 0, 2e9, 1.0)
        means.catch_up(host.db, 1)
        assert forecast(host, 0, lambda found: mean_tide(found) == 1)


def test_a_damaged_model_is_fitted_again(tmp_path):
    with Host(tmp_path) as host:
        import_days(host, 20)
        forecast(host, 0)
        (tmp_path / "store/models/quay.npz").write_bytes(b"torn")
        assert (mean_tide(forecast(host, 1)), host.counts["fits"]) == (0, 2)


def forecast_with_open_meteo(tmp_path, status):
    """Return the first forecast, and the paths that a weather server with this status was asked for."""
    asked, times = [], [EPOCH + 3600 * hour for hour in range(-168, 96)]
    hourly = {"time": times, "pressure_msl": [1000.0] * len(times)}
    units = {"pressure_msl": "hPa", "wind_speed_10m": "m/s"}
    hourly |= dict.fromkeys(["wind_speed_10m", "wind_direction_10m"], [5.0] * len(times))
    with (
        Server(
            lambda path, *_: (
                asked.append(path) or (status, json.dumps({"hourly": hourly, "hourly_units": units}).encode())
            )
        ) as server,
        Host(tmp_path, f'[forecast]\nopen_meteo = true\nopen_meteo_url = "http://{server.address}/"') as host,
    ):
        import_days(host, 10)
        return forecast(host, 0), asked


def test_open_meteo_is_asked_when_switched_on(tmp_path):
    made, asked = forecast_with_open_meteo(tmp_path, 200)
    assert made["weather_hours"] > 0
    assert "longitude=-10" in asked[0]


def test_a_failure_of_open_meteo_costs_no_forecast(tmp_path):
    made, asked = forecast_with_open_meteo(tmp_path, 500)
    assert (made["weather_hours"], bool(asked)) == (0, True)


def test_an_unknown_model_is_refused_at_the_start(tmp_path):
    with pytest.raises(InputError, match=r"stations\.quay\.model cannot be 'lstm'"):
        Host(tmp_path, '[stations.quay]\nmodel = "lstm"').__enter__()


def test_a_long_history_gives_a_forecast_from_its_last_weeks_first(tmp_path, mocker):
    mocker.patch.multiple(forecast_worker, LONG_HISTORY_H=15 * 24, PROVISIONAL_HISTORY_H=5 * 24)
    with Host(tmp_path) as host:
        import_days(host, 20)
        forecast(host, 0, lambda found: found["history_days"] == 20)
        assert host.counts["fits"] == 2


def test_a_forecast_flood_is_not_called_off_because_the_gauge_has_died(tmp_path):
    with Host(tmp_path, "[stations.quay.thresholds]\nflood.above = 0.6") as host:
        import_days(host, 30)
        live_through(host, 0, 6, rise=0.6)
        forecast(host, 6)
        host.now += 20 * 86400
        host.until(lambda: host.store.forecast("quay")["thresholds"]["flood"]["time"] is None)
        assert [title for title in host.told() if "flood" in title and "forecast" in title] == [
            "The water at quay is forecast above flood"
        ]


def test_a_forecast_crossing_is_given_to_the_minute(tmp_path):
    crossing_s = next(second for second in range(0, 20_000, 60) if tide(EPOCH + second) > 0.4)
    with Host(tmp_path, "[stations.quay.thresholds]\nflood.above = 0.4") as host:
        import_days(host, 30)
        found = pd.Timestamp(forecast(host, 0)["thresholds"]["flood"]["time"])
        assert found.timestamp() == pytest.approx(EPOCH + crossing_s, abs=60)


def test_an_old_import_warns_of_no_threshold(tmp_path):
    with Host(tmp_path, "[stations.quay]\nhas_gauge = false\nthresholds.flood.above = 0.4") as host:
        import_days(host, 10, until=EPOCH - 900 * 86400)
        assert host.until(lambda: host.store.forecast("quay"))["thresholds"] == {}
        assert host.told() == []


@pytest.mark.parametrize(
    ("settings", "expected"),
    [("", ["north"]), ("[forecast]\nneighbours = false", []), ('[stations.quay]\nneighbours = ["far"]', ["far"])],
    ids=["chosen", "switched off", "named"],
)
def test_the_host_uses_the_neighbours_that_help(tmp_path, settings, expected):
    latitudes = {"quay": 44.0, "north": 46.0, "far": 60.0}
    with Host(tmp_path, settings) as host:
        for name, table in coast(70, {"quay": 8, "north": 3, "far": 0}).items():
            table.attrs = {"latitude": latitudes[name], "longitude": 0.0}
            history.load(host.db, name, table)
            means.catch_up(host.db, find_station(host.db, name))
        assert host.restart().until(lambda: host.store.forecast("quay"))["neighbours"] == expected
