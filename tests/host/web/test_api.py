import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray
from prometheus_client.parser import text_string_to_metric_families

from marigraph.store import corrections
from marigraph.store.database import FOREVER, find_station
from marigraph.store.forecasts import model_path
from marigraph.web import downloads
from marigraph.web.waves import measure
from service_support import EPOCH, record, tide
from web_support import NO_FORECASTS, Site, iso

DAY = 86_400


def test_no_zoom_from_five_seconds_to_ten_years_loses_a_peak(site):
    records = [record(seq) for seq in range(6000)]
    records[3000].level, records[3001].level = 2.5, -1.75
    records[3002] = record(3002, level=None, level_raw=4.0, flag=4, reason="spike")
    site.batch(records)
    peak = EPOCH + 15_000
    for span in np.geomspace(30, 3650 * DAY, 15):
        found = site.get("stations/quay/series", since=iso(peak - span / 2), until=iso(peak + span / 2), points=200)
        columns = {name: np.array(found["columns"][name], float) for name in ("high", "low", "rejected")}
        assert (np.nanmax(columns["high"]), np.nanmin(columns["low"]), columns["rejected"].sum()) == (2.5, -1.75, 1)
        assert len(found["time"]) <= 202
    one = site.get("stations/quay/series", since=iso(peak + 10), until=iso(peak + 15), columns="level,level_raw,reason")
    assert one == {
        "station": "quay",
        "step": 0,
        "time": ["2026-03-01T04:10:10Z"],
        "columns": {"level": [None], "level_raw": [4.0], "reason": ["spike"]},
    }


def test_times_may_name_a_zone_and_are_otherwise_utc(site):
    site.batch(record(seq) for seq in range(100))
    spellings = ("2026-03-01T00:08:00Z", "2026-03-01T02:08:00+02:00", "2026-03-01 00:08", str(int(EPOCH) + 480))
    for since in spellings:
        assert site.get("stations/quay/series", since=since)["time"][0] == "2026-03-01T00:08:00Z"
    assert len(site.get("stations/quay/series")["time"]) == 100


@pytest.mark.parametrize("records", [0, 3])
def test_every_route_answers_for_a_new_station_and_is_in_the_manual(site, records):
    site.gauge(records=records)
    manual = (Path(__file__).parents[3] / "docs/api.md").read_text()
    for path in site.get("openapi.json")["paths"]:
        answer = site.client.get(path.replace("{name}", "quay"))
        assert answer.status_code == (400 if path.endswith("forecast.csv") else 200), path
        assert re.search(rf"{re.escape(path.rpartition('}')[2] or path)}`", manual), path
        if "{name}" in path:
            assert site.client.get(path.replace("{name}", "nowhere")).status_code == 404, path


def test_bad_requests_get_one_sentence(site):
    site.gauge()
    for path, status, words in [
        ("stations/quay/series?points=5001", 400, "points: "),
        ("stations/quay/series?points=many", 400, "points: "),
        ("stations/quay/series?since=yesterday", 400, "since: write a time like"),
        ("stations/quay/tide?until=9999-01-01", 400, "1700 to 2199"),
        ("stations/quay/series?since=2026-03-02&until=2026-03-01", 400, "since must be before until"),
        ("stations/quay/series?columns=level,depth", 400, "there is no 'depth'"),
        ("stations/quay/scores?days=nan", 400, "days: "),
        ("stations/quay/export?format=xls", 400, "'csv' or 'nc'"),
        ("stations?limit=0", 400, "limit: "),
        ("stations/x' OR 1=1 --", 404, "no station"),
        ("stations/%00", 404, "no station"),
        ("nothing", 404, "openapi.json"),
    ]:
        answer = site.client.get(f"/api/{path}")
        assert (answer.status_code, words in answer.json()["error"]) == (status, True), (path, answer.text)
    assert site.client.post("/api/stations").status_code == 405


def test_forecast_tide_and_downloads_agree_with_the_sea(tmp_path):
    with Site(tmp_path, "") as site:
        site.history().gauge(records=2).until(lambda: site.store.forecast("quay"))
        found = site.get("stations/quay/tide", since=iso(EPOCH), until=iso(EPOCH + DAY), points=25)
        assert found["tide"] == pytest.approx([tide(EPOCH + 3600 * hour) for hour in range(25)], abs=0.02)
        high = site.get("stations/quay")["next_high_water"]
        assert pd.Timestamp(high["time"]).timestamp() == pytest.approx(EPOCH + 44714 / 4, abs=600)

        hours = pd.read_csv(io.StringIO(site.client.get("/api/stations/quay/forecast.csv").text))
        assert hours["level"].tolist() == [each["level"] for each in site.get("stations/quay/forecast")["hours"]]
        period = {"since": iso(EPOCH - DAY), "until": iso(EPOCH)}
        answer = site.client.get("/api/stations/quay/export", params=period)
        assert answer.headers["content-disposition"] == 'attachment; filename="quay_20260228T000000Z_records.csv"'
        table = pd.read_csv(io.StringIO(answer.text))
        assert table["level"].tolist() == [tide(EPOCH - 3600 * hour) for hour in range(24, 0, -1)]
        assert table["tide"].tolist() == pytest.approx(table["level"].tolist(), abs=0.02)
        file = tmp_path / "levels.nc"
        file.write_bytes(site.client.get("/api/stations/quay/export", params=period | {"format": "nc"}).content)
        with xarray.open_dataset(file) as dataset:
            assert dataset["level"].values.ravel() == pytest.approx(table["level"].to_numpy(), abs=1e-4)


def test_a_long_download_is_of_means_or_is_refused(site, monkeypatch):
    monkeypatch.setattr(downloads, "MOST_ROWS", 100)
    site.batch(record(seq) for seq in range(120))
    answer = site.client.get("/api/stations/quay/export")
    assert "minutes.csv" in answer.headers["content-disposition"]
    assert pd.read_csv(io.StringIO(answer.text))["high"].iloc[-1] == tide(EPOCH + 595)
    assert "marigraph export" in site.client.get("/api/stations/quay/export?every=record").json()["error"]


def test_the_wave_has_its_arrival_height_and_period(site):
    assert site.gauge(records=0).get("stations/quay/wave") is None
    arrival = site.tsunami(height=0.8, period=600)
    wave = site.get("stations/quay/wave")
    assert pd.Timestamp(wave["arrival"]).timestamp() == pytest.approx(arrival, abs=20)
    assert (wave["height"], wave["period"]) == pytest.approx((1.6, 600), rel=0.04)
    assert max(wave["departure"]) == pytest.approx(0.8, abs=0.04)
    assert [(each["onset"], each["ended"]) for each in site.get("stations/quay/alerts")] == [(iso(arrival + 90), None)]


def test_a_settled_tide_takes_over_from_the_gauges_expectation(tmp_path):
    with Site(tmp_path, "") as site:
        site.history(days=35, level=lambda time: tide(time) - 0.3).until(lambda: site.store.forecast("quay"))
        site.tsunami(height=0.8)
        site.sql("UPDATE records SET departure = departure + 200")
        wave = site.get("stations/quay/wave")
        assert (wave["crest"], wave["trough"]) == pytest.approx((0.8, -0.8), abs=0.05)
        model_path(site.settings.data_dir, "quay").write_bytes(b"damaged")
        assert site.get("stations/quay/wave")["crest"] == pytest.approx(1.0, abs=0.05)


@pytest.mark.parametrize("period", [240, 900, 2700])
@pytest.mark.parametrize("height", [-0.15, 2.0])
def test_ripples_do_not_shorten_a_period_and_none_is_given_before_two_turns(period, height):
    times = np.arange(-1800, 4 * period, 5.0)
    wave = height * np.sin(2 * np.pi * times.clip(0) / period) * np.exp(-times.clip(0) / (6 * period))
    wave += 0.008 * np.sin(2 * np.pi * times / 47)
    assert measure(times, wave, 60).period == pytest.approx(period, rel=0.06)
    early = times < 0.6 * period
    assert measure(times[early], wave[early], 60).period is None


def test_a_wave_is_measured_before_its_records_have_caught_up_with_the_alert():
    times = np.arange(-1800, 45, 5.0)
    found = measure(times, 0.006 * times.clip(0), 60, peak=0.4)
    assert (found.arrival, found.height, found.period) == (0, 0.4, None)


def test_the_trend_comes_with_five_years_and_follows_corrections(site):
    short = site.history(days=100, step=DAY).get("stations/quay/trend")
    assert short["relative"] is None and "too short" in short["notes"][0]
    noise = np.random.default_rng(2)
    site.history("old", 2200, DAY, lambda time: 0.01 * (time - EPOCH) / 31_557_600 + noise.normal(0, 0.005))
    assert site.get("stations/old/trend")["relative"]["rate"] == pytest.approx(10, abs=0.3)
    corrections.add(site.db, find_station(site.db, "old"), "shift", EPOCH - 1100 * DAY, FOREVER, 0.05)
    assert site.work().get("stations/old/trend")["relative"]["rate"] > 18
    assert [(each["kind"], each["until"]) for each in site.get("stations/old/corrections")] == [("shift", None)]


def test_health_follows_the_broker(site):
    assert site.client.head("/healthz").status_code == 200
    site.connected, site.fault = False, "The broker refused the password."
    answer = site.work().client.get("/healthz")
    assert (answer.status_code, answer.json()) == (503, {"healthy": False, "fault": site.fault})


def test_prometheus_reads_the_metrics_and_names_stay_labels(tmp_path):
    awkward = 'the "quay" \\ wall\n} 9'
    with Site(
        tmp_path, NO_FORECASTS + '[stations.quay.thresholds."the \\"quay\\" \\\\ wall\\n} 9"]\nabove = 3'
    ) as site:
        site.gauge("gone").work(100).gauge(level=0.25).hear("level", b"not JSON")
        samples = {
            (each.name.removeprefix("marigraph_"), *sorted(each.labels.values())): each.value
            for family in text_string_to_metric_families(site.client.get("/metrics").text)
            for each in family.samples
        }
    assert samples["station_threshold_crossed", "quay", awkward] == 0
    assert (samples["dropped_total", "malformed"], samples["dropped_total", "oversized"]) == (1, 0)
    assert (samples["healthy",], samples["records_total",], samples["stations", "unknown"]) == (1, 5, 1)
    assert (samples["station_level_meters", "quay"], samples["station_alert", "quay"]) == (0.25, 0)
    assert not {("station_level_meters", "gone"), ("station_alert", "gone")} & samples.keys()
