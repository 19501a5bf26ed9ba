import pytest

from marigraph.store.forecasts import model_path
from marigraph_core.protocol import topics
from marigraph_core.protocol.messages import Photo
from service_support import EPOCH, at, record, tide
from web_support import JPEG, WebHost, iso, seconds_of


def test_a_station_with_no_alert_has_no_wave(site):
    assert site.gauge().get("stations/quay/wave") is None


def test_a_wave_is_measured(site):
    arrival = site.tsunami(height=0.8, period=600)
    wave = site.get("stations/quay/wave")
    assert seconds_of(wave["arrival"]) == pytest.approx(arrival, abs=20)
    assert (wave["height"], wave["period"]) == pytest.approx((1.6, 600), rel=0.04)
    assert not wave["at_least"]


def test_an_alert_is_listed_with_its_trigger(site):
    arrival = site.tsunami()
    [alert] = site.get("stations/quay/alerts")
    assert (alert["onset"], alert["ended"], alert["alarm"]["trigger"]) == (iso(arrival + 90), None, "backstop")


def test_a_past_wave_that_went_off_the_scale_has_only_a_lower_bound(site):
    site.tsunami(height=5.7, ceiling=3.8, lasting=1200)
    site.post(f"alarms/{site.get('alarms')['alarms'][0]['id']}/dismiss", reason="To end it")
    wave = site.settle().get("stations/quay/wave")
    assert wave["ended"]
    assert wave["at_least"]


@pytest.mark.parametrize("feature", [0.9, None], ids=["crest", "gap"])
def test_a_thinned_trace_keeps_what_is_brief(site, feature):
    site.now = EPOCH + 5 * 5000
    site.alert(onset=at(EPOCH + 1800))
    kept = [seq for seq in range(5000) if not 3000 < seq < 3100]
    site.batch(record(seq, departure=0.9 if 2000 <= seq < 2007 else 0.0) for seq in kept)
    departure = site.get("stations/quay/wave")["departure"]
    assert len(departure) <= 1500
    assert feature in departure


def test_a_photograph_comes_with_its_wave(site):
    site.tsunami()
    site.hear(topics.PHOTO, Photo(station="quay", event="wave", number=1, time=at(site.now), image=JPEG))
    [photograph] = site.get("stations/quay/wave")["photographs"]
    response = site.client.get(f"/api/stations/quay/photographs/{photograph['id']}")
    assert (response.headers["content-type"], response.content) == ("image/jpeg", JPEG)


def test_the_hosts_tide_replaces_the_gauges_expectation_while_its_model_can_be_read(tmp_path):
    with WebHost(tmp_path, "") as site:
        site.history(days=35, level=lambda time: tide(time) - 0.3).until(lambda: site.store.forecast("quay"))
        site.tsunami(height=0.8)
        site.sql("UPDATE records SET departure = departure + 200")
        assert site.get("stations/quay/wave")["crest"] == pytest.approx(0.8, abs=0.05)
        model_path(site.settings.data_dir, "quay").write_bytes(b"damaged")
        assert site.work(60).get("stations/quay/wave")["crest"] == pytest.approx(1.0, abs=0.05)


class TestEvent:
    @pytest.fixture(scope="class")
    @classmethod
    def site(cls, tmp_path_factory):
        with WebHost(tmp_path_factory.mktemp("site")) as site:
            for index, name in enumerate(["quay", "pier", "cove", "far"]):
                site.gauge(name, records=0, position=(44 + 0.3 * index**2, 28.67))
            site.tsunami("pier", height=0.4, period=480, quiet=2100, lasting=1200)
            site.tsunami("quay", height=0.8, period=600, quiet=1800, lasting=1500)
            yield site.gauge("cove", position=(45.2, 28.67), departure=0.01).settle()

    @pytest.fixture
    def event(self, site):
        [listed] = site.get("events")
        return site.get(f"events/{listed['id']}")

    def test_lists_its_stations_in_the_order_of_arrival(self, event):
        assert [arrival["station"] for arrival in event["arrivals"]] == ["quay", "pier"]

    def test_measures_a_wave_as_the_stations_own_page_does(self, site, event):
        measures = ("arrival", "height", "period")
        wave = site.get("stations/pier/wave")
        assert [event["arrivals"][1][name] for name in measures] == [wave[name] for name in measures]

    def test_shows_the_nearest_gauges_with_no_alert(self, event):
        neighbours = [(each["station"], each["distance_km"], bool(each["unknown"])) for each in event["neighbours"]]
        assert neighbours == [("cove", 100, False), ("far", 267, True)]

    def test_has_a_table_to_download(self, site, event):
        table = site.table(f"events/{event['id']}/table.csv")
        assert table["station"].tolist() == ["quay", "pier"]
        assert table["arrival"].map(seconds_of).tolist() == pytest.approx([EPOCH + 1800, EPOCH + 2100], abs=25)
        assert table["height"].tolist() == pytest.approx([1.6, 0.8], rel=0.06)
        assert table["period"].tolist() == pytest.approx([600, 480], rel=0.05)
