import numpy as np
import pytest

from marigraph.store import corrections
from marigraph.store.database import FOREVER
from marigraph.store.stations import find_station
from marigraph_core.protocol.entries import HistoryEntry
from marigraph_core.units import SECONDS_PER_DAY, SECONDS_PER_YEAR
from service_support import EPOCH, at, record, tide
from web_support import WebHost, iso, seconds_of

SPIKE = {"level": None, "level_raw": 4.0, "flag": 4, "reason": "spike"}
SEMIDIURNAL_PERIOD_S = 44714


def test_no_zoom_from_five_seconds_to_ten_years_loses_a_peak(site):
    records = [record(seq) for seq in range(6000)]
    records[3000:3003] = [record(3000, level=2.5), record(3001, level=-1.75), record(3002, **SPIKE)]
    site.batch(records)
    peak = EPOCH + 15_000
    for span in np.geomspace(30, 10 * SECONDS_PER_YEAR, 15):
        found = site.get("stations/quay/series", since=iso(peak - span / 2), until=iso(peak + span / 2), points=200)
        columns = {name: np.array(found["columns"][name], float) for name in ("high", "low", "rejected")}
        assert (np.nanmax(columns["high"]), np.nanmin(columns["low"]), columns["rejected"].sum()) == (2.5, -1.75, 1)
        assert len(found["time"]) <= 202


def test_a_short_series_is_the_records_themselves(site):
    site.batch([record(0), record(1, **SPIKE), record(2)])
    found = site.get("stations/quay/series", since=iso(EPOCH + 5), until=iso(EPOCH + 10), columns="level_raw,reason")
    columns = {"level_raw": [4.0], "reason": ["spike"]}
    assert found == {"station": "quay", "step": 0, "time": ["2026-03-01T00:00:05Z"], "columns": columns}


def test_a_record_gives_its_uncertainty(site):
    site.gauge(uncertainty=0.012)
    assert site.get("stations/quay")["latest"]["uncertainty"] == 0.012
    assert set(site.get("stations/quay/series")["columns"]["uncertainty"]) == {0.012}


def test_the_age_of_a_record_counts_the_time_before_it_was_published(site):
    site.now = EPOCH + 100
    site.status(time=at(site.now)).level(record(16))
    assert site.get("stations/quay")["age"] == pytest.approx(20, abs=1)


@pytest.mark.parametrize(
    "since", ["2026-03-01T00:08:00Z", "2026-03-01T02:08:00+02:00", "2026-03-01 00:08", str(int(EPOCH) + 480)]
)
def test_a_time_is_in_utc_unless_it_names_a_zone(site, since):
    site.batch(record(seq) for seq in range(100))
    assert site.get("stations/quay/series", since=since)["time"][0] == "2026-03-01T00:08:00Z"


@pytest.mark.parametrize("records", [0, 3])
def test_every_station_route_answers_for_a_new_station(site, records):
    site.gauge(records=records)
    paths = [path for path in site.get("openapi.json")["paths"] if "{name}" in path and "{number}" not in path]
    statuses = {path: site.client.get(path.replace("{name}", "quay")).status_code for path in paths}
    assert statuses == dict.fromkeys(paths, 200) | {"/api/stations/{name}/forecast.csv": 400}


def test_every_route_refuses_an_unknown_name_or_number(site):
    paths = [path for path, methods in site.get("openapi.json")["paths"].items() if "{" in path and "get" in methods]
    statuses = {path: site.client.get(path.format(name="nowhere", number=9)).status_code for path in paths}
    assert statuses == dict.fromkeys(paths, 404)


class TestBadRequests:
    @pytest.fixture(scope="class")
    @classmethod
    def site(cls, tmp_path_factory):
        with WebHost(tmp_path_factory.mktemp("site")) as running:
            yield running.gauge()

    @pytest.mark.parametrize(
        ("path", "status", "words"),
        [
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
            (f"alarms/{10**30}", 400, "number: "),
            ("nothing", 404, "openapi.json"),
        ],
    )
    def test_gets_one_sentence(self, site, path, status, words):
        response = site.client.get(f"/api/{path}")
        assert response.status_code == status
        assert words in response.json()["error"]

    def test_a_station_cannot_be_written(self, site):
        assert site.client.post("/api/stations", json={}).status_code == 405


class TestForecast:
    @pytest.fixture(scope="class")
    @classmethod
    def site(cls, tmp_path_factory):
        with WebHost(tmp_path_factory.mktemp("site"), "") as running:
            running.history().gauge(records=2).until(lambda: running.store.forecast("quay"))
            yield running

    def test_the_tide_agrees_with_the_sea(self, site):
        found = site.get("stations/quay/tide", since=iso(EPOCH), until=iso(EPOCH + SECONDS_PER_DAY), points=25)
        assert found["tide"] == pytest.approx([tide(EPOCH + 3600 * hour) for hour in range(25)], abs=0.02)

    def test_the_next_high_water_agrees_with_the_sea(self, site):
        high_water = site.get("stations/quay")["next_high_water"]
        assert seconds_of(high_water["time"]) == pytest.approx(EPOCH + SEMIDIURNAL_PERIOD_S / 4, abs=600)

    def test_the_forecasts_file_holds_its_hours(self, site):
        levels = [hour["level"] for hour in site.get("stations/quay/forecast")["hours"]]
        assert site.table("stations/quay/forecast.csv")["level"].tolist() == levels

    def test_a_download_has_the_tide_beside_the_levels(self, site):
        table = site.table("stations/quay/export", since=iso(EPOCH - SECONDS_PER_DAY), until=iso(EPOCH))
        assert table["level"].tolist() == [tide(EPOCH - 3600 * hour) for hour in range(24, 0, -1)]
        assert table["tide"].tolist() == pytest.approx(table["level"].tolist(), abs=0.02)


def test_a_short_record_has_no_trend(site):
    found = site.history(days=100, step=SECONDS_PER_DAY).get("stations/quay/trend")
    assert found["relative"] is None
    assert "too short" in found["notes"][0]


def test_the_trend_follows_a_correction(site):
    noise = np.random.default_rng(2)

    def rising(time):
        return 0.01 * (time - EPOCH) / SECONDS_PER_YEAR + noise.normal(0, 0.005)

    site.history(days=2200, step=SECONDS_PER_DAY, level=rising)
    assert site.get("stations/quay/trend")["relative"]["rate"] == pytest.approx(10, abs=0.3)
    corrections.add(site.db, find_station(site.db, "quay"), "shift", EPOCH - 1100 * SECONDS_PER_DAY, FOREVER, 0.05)
    assert site.work().get("stations/quay/trend")["relative"]["rate"] > 18


def test_a_correction_with_no_end_has_null_there(site):
    site.gauge()
    corrections.add(site.db, find_station(site.db, "quay"), "shift", EPOCH, FOREVER, 0.05)
    [found] = site.get("stations/quay/corrections")
    assert (found["kind"], found["since"], found["until"]) == ("shift", iso(EPOCH), None)


def test_the_history_lists_what_the_gauge_logged(site):
    visit = {"category": "visit", "summary": "The cone was cleaned.", "author": "Ana", "note": "Spiders"}
    site.batch([record(0), HistoryEntry(run=7, seq=1, time=at(EPOCH + 5), **visit)])
    assert site.get("stations/quay/history") == [{"time": iso(EPOCH + 5), **visit}]
