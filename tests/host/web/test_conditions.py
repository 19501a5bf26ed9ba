import pytest

from marigraph_core.protocol.messages import Health, Step
from service_support import EPOCH, at, record
from web_support import NO_FORECASTS, WebHost, iso

FLOOD = "[stations.flooded.thresholds.flood]\nabove = 1.0\naverage_seconds = 10\n"
BLIND = {"level": None, "flag": 9, "reason": "no_echo"}


def names(listing):
    return [row["station"] for row in listing["stations"]]


class TestList:
    @pytest.fixture(scope="class")
    @classmethod
    def site(cls, tmp_path_factory):
        with WebHost(tmp_path_factory.mktemp("site"), NO_FORECASTS + FLOOD) as site:
            site.history("Archive", days=2)
            site.gauge("constanta").gauge("blind", **BLIND).gauge("flooded", level=1.5)
            site.gauge("port-louis").status(station="port-louis", health=Health(faults={"weather": "It is silent."}))
            site.gauge("small").alert("small", 3).gauge("tall").alert("tall", 9, peak=-1.7)
            yield site.settle()

    def test_is_worst_first(self, site):
        assert [(row["station"], row["condition"]) for row in site.get("stations")["stations"]] == [
            ("tall", "alert"),
            ("small", "alert"),
            ("flooded", "crossed"),
            ("blind", "unknown"),
            ("port-louis", "trouble"),
            ("constanta", "calm"),
            ("Archive", "archive"),
        ]

    @pytest.mark.parametrize(("name", "words"), [("tall", "1.70 m below"), ("flooded", "above flood (1.00 m)")])
    def test_says_why(self, site, name, words):
        assert words in site.get(f"stations/{name}")["why"]

    def test_is_summed_up(self, site):
        summary = site.get("summary")
        assert [alarm["station"] for alarm in summary["alarms"]] == ["tall", "small", "flooded"]
        assert (summary["stations"], summary["counts"]["alert"]) == (7, 2)

    def test_is_paged(self, site):
        page = site.get("stations", offset=1, limit=2)
        assert (page["matched"], names(page)) == (7, ["small", "flooded"])

    def test_is_filtered(self, site):
        assert names(site.get("stations", condition="unknown")) == ["blind"]

    @pytest.mark.parametrize(
        ("text", "found"),
        [
            ("ALL", ["tall", "small"]),
            ("port louis", ["port-louis"]),
            ("Constanța", ["constanta"]),
            ("Pørt", ["port-louis"]),
            ("横浜", []),
        ],
    )
    def test_is_searched_whatever_the_case_accents_or_spaces(self, site, text, found):
        assert names(site.get("stations", search=text)) == found

    def test_the_map_has_the_stations_with_a_position(self, site):
        on_map = {row["station"]: (row["latitude"], row["longitude"]) for row in site.get("map")}
        assert on_map["tall"] == (44.15, 28.67)
        assert "Archive" not in on_map


@pytest.mark.parametrize(
    ("mishap", "words"),
    [
        pytest.param(lambda site: site.work(80), "No new records", id="silent"),
        pytest.param(lambda site: site.work(-300), "No new records", id="host's clock set back"),
        pytest.param(lambda site: site.work(120).status(time=at(site.now)), "No new records", id="only status"),
        pytest.param(lambda site: site.status(online=False), "offline", id="offline"),
        pytest.param(lambda site: site.work(70).gauge(records=15, **BLIND), "no echo", id="blind"),
        pytest.param(lambda site: site.status(maintenance=True), "technician", id="maintenance"),
        pytest.param(lambda site: site.alert(level=0, armed=False), "not armed", id="unarmed"),
    ],
)
def test_a_gauge_that_could_miss_a_wave_is_unknown(site, mishap, words):
    assert site.gauge().get("stations/quay")["condition"] == "calm"
    mishap(site)
    found = site.get("stations/quay")
    assert (found["condition"], found["alert"]) == ("unknown", None)
    assert words in found["why"]


def test_a_configured_station_that_never_connects_is_unknown(tmp_path):
    with WebHost(tmp_path, NO_FORECASTS + FLOOD) as site:
        [first, _] = site.gauge().get("stations")["stations"]
    assert (first["station"], first["condition"]) == ("flooded", "unknown")
    assert "never connected" in first["why"]


def test_a_gauge_that_dies_past_a_threshold_also_counts_as_unknown(flood_site):
    flood_site.gauge(level=1.2).settle().work(100)
    counts = flood_site.get("summary")["counts"]
    assert (counts["crossed"], counts["unknown"]) == (1, 1)
    assert names(flood_site.get("stations", condition="unknown")) == ["quay"]


def test_a_retained_level_is_no_sign_of_life(site):
    site.status(retained=True).level(record(0), retained=True)
    assert site.get("stations/quay")["condition"] == "unknown"


def test_one_rejected_reading_leaves_the_last_level_standing(site):
    site.gauge(level=0.25).level(record(2, level=None, level_raw=3.0, flag=4, reason="spike"))
    found = site.get("stations/quay")
    assert (found["condition"], found["level"], found["latest"]["reason"]) == ("calm", 0.25, "spike")


@pytest.mark.parametrize(("silence_s", "condition"), [(100, "calm"), (200, "unknown")])
def test_a_metered_gauge_may_be_silent_for_longer(site, silence_s, condition):
    site.gauge().status(metered=True).work(silence_s)
    assert site.get("stations/quay")["condition"] == condition


def test_a_gauge_is_judged_by_its_own_clock(site):
    site.now += 15 * 365 * 86_400
    site.alert(level=0, time=None).level(record(1))
    assert site.get("stations/quay")["condition"] == "calm"


def test_a_gauge_with_no_clock_can_be_calm(site):
    found = site.alert(level=0, time=None).level(record(2, time=None)).get("stations/quay")
    assert (found["condition"], found["time"], found["stale"]) == ("calm", None, False)


def test_an_alert_outlasts_its_gauge(site):
    found = site.gauge().alert().status(online=False).work(3600).get("stations/quay")
    assert (found["condition"], found["alert"], found["stale"]) == ("alert", 6, True)
    assert "offline" in found["why"]


def test_an_alert_outlasts_its_gauges_memory(site):
    site.gauge().alert().settle().alert(level=0, armed=False).settle()
    found = site.get("stations/quay")
    assert (found["condition"], found["alert"]) == ("alert", 6)
    assert site.banner()["is_open"]


def test_records_raise_the_alert_when_its_message_is_lost(site):
    site.gauge().level(record(3, alert=5)).settle()
    assert [alarm["alert"] for alarm in site.get("summary")["alarms"]] == [5]


def test_thresholds_show_before_any_is_crossed_or_forecast(flood_site):
    flood = flood_site.gauge().get("stations/quay")["thresholds"]["flood"]
    assert (flood["side"], flood["level"], flood["crossed"]) == ("above", 1.0, False)


@pytest.mark.parametrize(("silence_s", "smallest_wave"), [(0, 0.08), (100, None)])
def test_a_station_gives_its_smallest_wave_only_while_it_can_detect_one(site, silence_s, smallest_wave):
    site.gauge().alert(level=0, smallest_wave=0.08).work(silence_s)
    assert site.get("stations/quay")["smallest_wave"] == smallest_wave


def test_an_unsettled_step_is_a_trouble(site):
    site.gauge().status(step=Step(since=at(EPOCH), size=0.15)).settle()
    found = site.get("stations/quay")
    assert (found["condition"], found["step"]["size"]) == ("trouble", 0.15)


@pytest.mark.parametrize("reason", ["implausible", "marked"])
def test_a_suspect_level_keeps_its_reason_in_the_series_and_the_download(site, reason):
    site.gauge(flag=3, reason=reason).settle()
    assert site.get("stations/quay")["reason"] == reason
    assert set(site.get("stations/quay/series", since=iso(EPOCH))["columns"]["reason"]) - {None} == {reason}
    assert set(site.table("stations/quay/export", since=iso(EPOCH))["reason"].dropna()) == {reason}
