import pytest

from marigraph_core.protocol.messages import Health
from service_support import EPOCH, at, record
from web_support import NO_FORECASTS, Site

FLOOD = NO_FORECASTS + "[stations.flooded.thresholds.flood]\nabove = 1.0\naverage_seconds = 10\n"
BLIND = {"level": None, "flag": 9, "reason": "no_echo"}


def test_stations_are_listed_worst_first_and_can_be_searched_and_paged(tmp_path):
    with Site(tmp_path, FLOOD) as site:
        site.history("Archive", days=2).gauge("a-calm").gauge("blind", **BLIND).gauge("flooded", level=1.5)
        site.gauge("sick").status(station="sick", health=Health(faults={"weather": "The console is silent."}))
        site.gauge("small").alert("small", 3, event="a").gauge("tall").alert("tall", 9, event="b", peak=-1.7).work(6)
        listed = site.get("stations")["stations"]
        assert [(each["station"], each["condition"]) for each in listed] == [
            ("tall", "alert"),
            ("small", "alert"),
            ("flooded", "crossed"),
            ("blind", "unknown"),
            ("sick", "trouble"),
            ("a-calm", "calm"),
            ("Archive", "archive"),
        ]
        assert "1.70 m below" in listed[0]["why"] and "above flood (1.00 m)" in listed[2]["why"]
        summary = site.get("summary")
        assert [each["station"] for each in summary["alarms"]] == ["tall", "small", "flooded"]
        assert summary["counts"]["alert"] == 2 and sum(summary["counts"].values()) == 7
        page = site.get("stations", search="AL", offset=1, limit=1)
        assert (page["matched"], [each["station"] for each in page["stations"]]) == (3, ["small"])
        assert site.get("stations", condition="unknown")["matched"] == 1


@pytest.mark.parametrize(
    ("mishap", "words"),
    [
        (lambda site: site.work(61), "No new records"),
        (lambda site: site.work(-300), "No new records"),  # the host's clock is set back
        (lambda site: site.work(120).status(time=at(site.now)), "No new records"),  # alive, but making none
        (lambda site: site.status(online=False), "offline"),
        (lambda site: site.work(70).gauge(records=15, **BLIND), "no echo"),
        (lambda site: site.status(maintenance=True), "technician"),
        (lambda site: site.alert(level=0, armed=False), "not armed"),
    ],
)
def test_a_gauge_that_could_miss_a_wave_is_unknown_and_never_calm(site, mishap, words):
    assert site.gauge().get("stations/quay")["condition"] == "calm"
    mishap(site)
    found = site.get("stations/quay")
    assert (found["condition"], found["alert"]) == ("unknown", None)
    assert words in found["why"]


def test_a_retained_level_is_no_sign_of_life(site):
    site.status(retained=True).level(record(0), retained=True)
    assert site.get("stations/quay")["condition"] == "unknown"


def test_one_rejected_reading_leaves_the_last_level_standing(site):
    site.gauge(level=0.25).level(record(2, level=None, level_raw=3.0, flag=4, reason="spike"))
    found = site.get("stations/quay")
    assert (found["condition"], found["level"], found["latest"]["reason"]) == ("calm", 0.25, "spike")


def test_a_metered_gauge_may_be_silent_for_longer(site):
    site.gauge().status(metered=True).work(100)
    assert site.get("stations/quay")["condition"] == "calm"
    assert site.work(100).get("stations/quay")["condition"] == "unknown"


def test_a_gauge_is_judged_by_its_own_clock_or_by_none(site):
    site.now += 15 * 365 * 86_400
    site.alert(level=0, time=None).level(record(1))
    assert site.get("stations/quay")["condition"] == "calm"
    found = site.level(record(2, time=None)).get("stations/quay")
    assert (found["condition"], found["time"], found["stale"]) == ("calm", None, False)


def test_an_alert_outlasts_its_gauge(site):
    site.gauge().alert(event="wave").status(online=False).work(3600)
    found = site.get("stations/quay")
    assert (found["condition"], found["alert"], found["stale"]) == ("alert", 6, True)
    assert "offline" in found["why"]


def test_records_raise_the_alert_when_its_message_is_lost_but_not_after_its_end(site):
    site.gauge().level(record(3, alert=5)).work(6)
    assert [each["alert"] for each in site.get("summary")["alarms"]] == [5]
    site.now = EPOCH + 30
    assert site.alert(level=2).get("stations/quay")["condition"] == "calm"


def test_thresholds_show_before_any_is_crossed_or_forecast(tmp_path):
    with Site(tmp_path, FLOOD) as site:
        flood = site.gauge("flooded").get("stations/flooded")["thresholds"]["flood"]
        assert (flood["side"], flood["level"], flood["crossed"]) == ("above", 1.0, False)
