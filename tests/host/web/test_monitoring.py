import pytest
from prometheus_client.parser import text_string_to_metric_families

from alarm_support import NOTIFY, Phone
from web_support import NO_FORECASTS, WebHost


def read_metrics(site):
    """Return each sample's value by its name and its labels' values."""
    families = text_string_to_metric_families(site.client.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples]
    return {(each.name.removeprefix("marigraph_"), *sorted(each.labels.values())): each.value for each in samples}


@pytest.mark.parametrize("method", ["GET", "HEAD"])
def test_a_connected_host_is_healthy(site, method):
    assert site.client.request(method, "/healthz").status_code == 200


def test_a_host_with_no_broker_is_unhealthy(site):
    site.connected = False
    site.fault = "The broker refused the password."
    response = site.work().client.get("/healthz")
    assert (response.status_code, response.json()) == (503, {"healthy": False, "fault": site.fault})


class TestRefusingChannel:
    @pytest.fixture(scope="class")
    @classmethod
    def site(cls, tmp_path_factory):
        folder = tmp_path_factory.mktemp("site")
        with Phone() as phone:
            phone.status = 401
            (folder / "urls").write_text(phone.url)
            with WebHost(folder, NOTIFY + NO_FORECASTS) as running:
                running.gauge().alert(level=7).until(lambda: running.writer.vitals.health_fault)
                yield running.gauge("other").settle()

    def test_makes_the_host_unhealthy(self, site):
        assert site.client.get("/healthz").status_code == 503

    def test_is_a_trouble_of_the_host(self, site):
        assert "channel" in [trouble["kind"] for trouble in site.get("summary")["troubles"]]

    def test_leaves_the_notification_marked_undelivered(self, site):
        [notification] = [each for each in site.get("stations/quay/notices") if "TSUNAMI" in each["title"]]
        assert notification["undelivered"]

    def test_does_not_make_a_gauge_unknown(self, site):
        assert site.get("stations/other")["condition"] == "calm"


def test_the_metrics_count_messages(site):
    metrics = read_metrics(site.gauge(records=2).hear("level", b"not JSON"))
    assert metrics["records_total",] == 2
    assert (metrics["dropped_total", "malformed"], metrics["dropped_total", "oversized"]) == (1, 0)


def test_a_stale_station_has_no_level_or_alert_in_the_metrics(site):
    metrics = read_metrics(site.gauge("gone").work(100).gauge(level=0.25))
    assert (metrics["station_level_meters", "quay"], metrics["station_alert", "quay"]) == (0.25, 0)
    assert not {("station_level_meters", "gone"), ("station_alert", "gone")} & metrics.keys()
    assert metrics["stations", "unknown"] == 1


def test_a_thresholds_name_stays_a_label(tmp_path):
    table = '[stations.quay.thresholds."the \\"quay\\" \\\\ wall\\n} 9"]\nabove = 3'
    with WebHost(tmp_path, NO_FORECASTS + table) as site:
        assert read_metrics(site.gauge())["station_threshold_crossed", "quay", 'the "quay" \\ wall\n} 9'] == 0
