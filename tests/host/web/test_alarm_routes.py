from xml.etree import ElementTree

import pytest

from service_support import EPOCH, at
from web_support import WebHost

ATOM = {"": "http://www.w3.org/2005/Atom"}
CAP = {"": "urn:oasis:names:tc:emergency:cap:1.2"}
NEARBY = (44.3, 28.7)


def sounds(site):
    return [banner["sound"] for banner in site.get("summary")["banners"] if banner["sound"]]


@pytest.mark.parametrize(("level", "sound", "title"), [(3, "chime", "Unusual wave"), (7, "siren", "TSUNAMI ALERT")])
def test_only_a_large_or_confirmed_wave_has_the_siren(site, level, sound, title):
    banner = site.gauge().alert(level=level).settle().banner()
    assert (banner["sound"], banner["title"]) == (sound, f"{title} at quay")


def test_one_wave_at_two_gauges_is_one_banner(site):
    site.gauge().gauge("pier", position=NEARBY).alert(level=7).alert("pier", 5).settle()
    [banner] = site.get("summary")["banners"]
    assert (banner["title"], len(banner["unacknowledged"])) == ("TSUNAMI ALERT at quay and 1 more station", 2)


def test_acknowledging_silences_the_alarm_at_once(site):
    site.gauge().alert().settle().acknowledge()
    assert sounds(site) == []


def test_an_acknowledgement_records_who_made_it(site):
    [alarm] = site.gauge().alert().settle().acknowledge()
    change = site.get(f"alarms/{alarm['id']}")["changes"][-1]
    assert (change["action"], change["by"]) == ("acknowledged", "Ana (dashboard, 127.0.0.1)")


def test_an_alarm_that_has_worsened_unseen_is_not_acknowledged(site):
    seen = site.gauge().alert(level=5).settle().banner()["unacknowledged"]
    site.alert(level=9, onset=None).settle()
    assert site.post("alarms/acknowledge", alarms=seen) == []
    assert sounds(site) == ["siren"]


def test_a_threshold_that_was_passed_unseen_stands_until_it_is_acknowledged(flood_site):
    flood_site.gauge(level=1.2).settle().work(20).gauge(level=0.2, records=5).settle()
    assert not flood_site.banner()["is_open"]
    flood_site.acknowledge()
    assert flood_site.get("summary")["banners"] == []


def test_falling_below_the_upper_of_two_acknowledged_thresholds_is_silent(flood_site):
    assert len(flood_site.gauge(level=1.8).settle().acknowledge()) == 2
    flood_site.work(20).gauge(level=1.2, records=5).settle()
    assert not flood_site.get("stations/quay")["thresholds"]["severe"]["crossed"]
    assert sounds(flood_site) == []


def test_an_alert_that_came_and_went_in_an_outage_is_listed_as_ended_for_a_day(site):
    site.gauge().alert(level=0, event="missed", onset=at(EPOCH - 7200), peak=2.0).settle()
    assert [alarm["station"] for alarm in site.get("summary")["ended"]] == ["quay"]
    assert site.work(86_400).get("summary")["ended"] == []


def test_a_silent_network_has_a_banner_that_chimes(site):
    site.gauge().gauge("pier").work(400).settle()
    assert sounds(site) == ["chime"]


@pytest.mark.parametrize(("reject", "flag"), [(False, 1), (True, 4)])
def test_dismissing_rejects_the_levels_only_if_asked(site, reject, flag):
    site.tsunami()
    [alarm] = site.get("alarms")["alarms"]
    dismissed = site.post(f"alarms/{alarm['id']}/dismiss", reason="A boat", reject=reject)
    assert (dismissed["state"], dismissed["reason"]) == ("dismissed", "A boat")
    assert site.settle().get("stations/quay/series", since=alarm["onset"])["columns"]["flag"][0] == flag


def test_an_alarm_that_worsened_after_it_was_seen_is_not_dismissed(site):
    [seen] = site.gauge().alert(level=3).settle().get("alarms")["alarms"]
    site.alert(level=9)
    body = {"reason": "A ripple", "revision": seen["revision"]}
    response = site.client.post(f"/api/alarms/{seen['id']}/dismiss", json=body)
    assert "has become worse" in response.json()["error"]
    assert sounds(site.settle()) == ["siren"]


def test_a_dismissed_alert_leaves_the_banners_and_the_stations_condition(site):
    [alarm] = site.gauge().alert().settle().get("alarms")["alarms"]
    site.post(f"alarms/{alarm['id']}/dismiss", reason="A boat")
    summary = site.get("summary")
    assert (summary["banners"], summary["counts"]["alert"]) == ([], 0)


@pytest.mark.parametrize("body", ['{"reason": " "}', "{}", "[", '{"reason": "x", "reject": "perhaps"}'])
def test_a_bad_dismissal_changes_nothing(site, body):
    [alarm] = site.gauge().alert().settle().get("alarms")["alarms"]
    headers = {"Content-Type": "application/json"}
    response = site.client.post(f"/api/alarms/{alarm['id']}/dismiss", content=body, headers=headers)
    assert (response.status_code, list(response.json())) == (400, ["error"])
    assert site.get(f"alarms/{alarm['id']}")["state"] == "active"


class TestDrill:
    @pytest.fixture(scope="class")
    @classmethod
    def site(cls, tmp_path_factory):
        with WebHost(tmp_path_factory.mktemp("site")) as site:
            site.gauge().desk.start_drill(["quay"], "Ana", height=1.0)
            yield site.work(1).work(200).gauge().settle()

    def test_says_exercise(self, site):
        banner = site.banner()
        assert banner["exercise"]
        assert banner["title"].startswith("EXERCISE")

    def test_is_no_alert_to_a_program_that_watches_the_api(self, site):
        assert site.get("summary")["alarms"] == []
        assert site.get("stations", condition="alert")["matched"] == 0
        assert site.get("stations/quay/alerts") == []
        assert 'marigraph_station_alert{station="quay"} 0.0' in site.client.get("/metrics").text

    def test_has_its_made_up_wave_in_the_event(self, site):
        [arrival] = site.get(f"events/{site.banner()['event']}")["arrivals"]
        assert arrival["height"] == pytest.approx(2.0, rel=0.06)


def test_the_cap_feed_links_to_each_message(site):
    site.gauge().alert().settle()
    feed = site.client.get("/api/cap")
    entry = ElementTree.fromstring(feed.content).find("entry", ATOM)
    message = site.client.get(feed.url.join(entry.find("link", ATOM).get("href")))
    assert message.headers["content-type"] == "application/cap+xml"
    headline = ElementTree.fromstring(message.content).findtext("info/headline", namespaces=CAP)
    assert headline == entry.findtext("title", namespaces=ATOM) == "TSUNAMI ALERT at quay"
