"""Which alerts are one event, who agrees, and what the likely source is."""

import urllib.parse

import pytest

from alarm_support import AlarmHost, Phone
from marigraph.geography import Position, great_circle_km
from marigraph.service.alarms.earthquakes import parse_fdsn_text
from marigraph.service.notifications.events import JOINING_PERIOD_S, LESSER_NEWS_PERIOD_S
from service_support import EPOCH, Server

HOUR = 3600
HEADER = (
    "#EventID|Time|Latitude|Longitude|Depth/km|Author|Catalog|Contributor|ContributorID"
    "|MagType|Magnitude|MagAuthor|EventLocationName\n"
)


def network(host, **north_km):
    for station, distance in north_km.items():
        host.place(station, distance)
    return host


def groups(host):
    return sorted(sorted(event.stations) for event in host.desk.events())


def quake(time="2026-02-28T23:40:00.5", latitude=2.0, depth="20", magnitude=7.9, place="Off the coast"):
    return f"q1|{time}|{latitude}|0.0|{depth}|us|us|us|q1|mww|{magnitude}|us|{place}\n"


def test_the_distance_from_london_to_new_york_is_the_published_one():
    assert great_circle_km(Position(51.5074, -0.1278), 40.7128, 285.994) == pytest.approx(5570, abs=5)


@pytest.mark.parametrize(
    ("distance_km", "delay_s", "levels", "expected"),
    [
        (100, 600, (3, 3), [["a", "b"]]),
        (100, 3 * HOUR, (3, 3), [["a"], ["b"]]),
        (900, 3 * HOUR, (3, 3), [["a", "b"]]),
        (5000, 7 * HOUR, (3, 3), [["a"], ["b"]]),
        (5000, 7 * HOUR, (9, 3), [["a"], ["b"]]),
        (5000, 7 * HOUR, (9, 6), [["a", "b"]]),
        (5000, 20 * HOUR, (9, 6), [["a"], ["b"]]),
    ],
)
def test_alerts_are_one_event_if_one_wave_could_explain_them(host, distance_km, delay_s, levels, expected):
    network(host, a=0, b=distance_km).alert(levels[0], station="a").work(delay_s).alert(levels[1], station="b")
    assert groups(host) == expected


def test_an_event_is_named_after_its_largest_wave(host):
    network(host, a=0, b=80).alert(10, station="a", peak=2.2).alert(10, station="b", peak=-5.2)
    assert host.desk.event(1).title == "TSUNAMI ALERT at b and 1 more station"


def test_a_gauge_with_no_position_is_an_event_of_its_own(host):
    assert groups(network(host, a=0).alert(station="a").alert(station="b")) == [["a"], ["b"]]


def test_a_neighbour_turns_an_acknowledged_ripple_into_a_tsunami_alert(host):
    network(host, a=0, b=80, c=160, d=240, e=320).alert(3, station="a").desk.acknowledge([1], "ana")
    host.alert(3, station="b").alert(3, station="c").alert(3, station="d")
    first = host.waves()[0]
    assert (first.sound, first.agreement) == ("siren", "3 of 4 neighbours")
    assert host.told()[:2] == ["Unusual wave at a", "TSUNAMI ALERT at a and 1 more station"]


def test_two_gauges_in_one_harbour_do_not_confirm_each_other(host):
    network(host, a=0, b=0.5).alert(3, station="a").alert(3, station="b")
    assert groups(host) == [["a", "b"]]
    assert {alarm.sound for alarm in host.waves()} == {"chime"}


def test_a_confirmed_tsunami_confirms_a_small_wave_across_the_ocean(host):
    network(host, a=0, b=100, far=6000).alert(9, station="a").alert(8, station="b")
    far = host.work(9 * HOUR).alert(3, station="far").waves()[-1]
    assert (far.event, far.agreement, far.sound) == (1, "2 distant gauges", "siren")


def test_dismissing_the_only_witness_withdraws_the_confirmation(host):
    network(host, a=0, b=80).alert(3, station="a").alert(3, station="b").desk.acknowledge([2], "ana")
    host.desk.dismiss(2, "ana", "A ship")
    first = host.work().waves()[0]
    assert (first.title, first.agreement) == ("Unusual wave at a", "this gauge only")


def test_an_alert_between_two_events_merges_them(host):
    network(host, a=0, middle=800, b=1600).alert(3, station="a").alert(3, station="b")
    assert len(groups(host)) == 2
    assert host.alert(3, station="middle").desk.event(2).stations == ["a", "b", "middle"]
    assert len(groups(host)) == 1


def test_a_simulated_gauge_does_not_confirm_a_real_one(host):
    network(host, a=0, b=80).alert(3, station="a").alert(9, station="b", simulated=True)
    assert [(alarm.event, alarm.confirmed) for alarm in host.waves()] == [(1, False), (2, False)]


def wave_along_a_coast(host, gauges, gap_s):
    """Return the notifications, oldest first, of a wave that reaches one more gauge every `gap_s`."""
    names = [f"g{number}" for number in range(gauges)]
    network(host, **{name: 60 * index for index, name in enumerate(names)})
    for name in names:
        host.alert(7, station=name)
        for _ in range(gap_s // 30):
            host.work(30)
    for _ in range(JOINING_PERIOD_S // 30):
        host.work(30)
    return [each for each in host.desk.notifications()[::-1] if each.kind == "wave"]


def test_a_wave_along_a_long_coast_takes_few_notifications(host):
    assert len(wave_along_a_coast(host, gauges=30, gap_s=120)) == 8


@pytest.mark.parametrize("gap_s", [30, 235, 500])
def test_one_more_gauge_waits_at_most_one_period(host, gap_s):
    sent = wave_along_a_coast(host, 14, gap_s)
    for alarm in host.waves():
        first = next(each for each in sent if f"(Alarm {alarm.id})" in each.body)
        assert first.time - alarm.raised_at <= JOINING_PERIOD_S + 31


def test_news_that_waits_outlasts_a_restart(host):
    network(host, a=0, b=50, c=100).alert(7, station="a").alert(7, station="b").alert(7, station="c")
    assert len(host.restart().work(JOINING_PERIOD_S).told_of("wave")) == 3


def test_lesser_news_does_not_make_one_more_gauge_wait(host):
    network(host, a=0, b=50, c=100).alert(9, station="a").alert(5, station="b").work(JOINING_PERIOD_S)
    assert len(host.alert(7, station="b", onset=EPOCH).told_of("wave")) == 2
    assert len(host.alert(5, station="c").told_of("wave")) == 3


def test_lesser_news_goes_alone_when_no_other_has_come(host):
    network(host, a=0, b=50).alert(9, station="a").alert(5, station="b").alert(7, station="b", onset=EPOCH)
    assert len(host.work(LESSER_NEWS_PERIOD_S).told_of("wave")) == 3


@pytest.mark.parametrize(("tags", "count"), [("station-f", 1), (" ".join(f"station-{name}" for name in "abcdef"), 6)])
def test_whoever_subscribes_to_a_station_by_name_never_waits(tmp_path, tags, count):
    with Phone() as phone, AlarmHost(tmp_path, urls=[f"{tags} = {phone.url}"]) as host:
        network(host, a=0, b=50, c=100, d=150, e=200, f=250)
        for name in "abcdef":
            host.alert(6, station=name)
        host.delivered()
    assert len(phone.messages) == count
    assert "f: " in phone.messages[-1]["message"]


def test_a_url_that_takes_one_station_in_a_later_tier_does_not_miss_it(tmp_path):
    with Phone() as duty, Phone() as south:
        urls = [duty.url, f"station-b = {south.url}", f"tier-2 = {south.url}"]
        with AlarmHost(tmp_path, urls=urls) as host:
            network(host, a=0, b=50).alert(station="a").alert(station="b").delivered()
    assert "a: " in south.messages[0]["message"]


@pytest.mark.parametrize(("station", "level", "told"), [("e", 6, 2), ("e", 8, 3), ("far", 3, 3)])
def test_a_larger_wave_or_a_new_region_does_not_wait_for_the_next_update(host, station, level, told):
    network(host, a=0, b=50, c=100, d=150, e=200, far=4000)
    for name in "abcd":
        host.alert(6, station=name)
    assert len(host.alert(level, station=station).told()) == told


@pytest.mark.parametrize(
    ("row", "is_source"),
    [
        (quake(), True),
        (quake(time="2026-03-01T00:10:00"), False),
        (quake(time="2026-02-28T12:00:00"), False),
        (quake(latitude=60), False),
        (quake(depth="550"), False),
    ],
    ids=["near", "after the wave", "too long before", "too far to have arrived", "too deep"],
)
def test_an_earthquake_that_could_have_made_the_wave_is_named_at_once(tmp_path, row, is_source):
    asked = []
    with (
        Server(lambda path, *_: asked.append(path) or (200, (HEADER + row).encode())) as server,
        AlarmHost(tmp_path, f'earthquakes.url = "http://{server.address}"') as host,
    ):
        host.until(lambda: host.writer._monitor.earthquakes._catalogue)
        body = host.place("quay", 0).alert(3).desk.notifications()[0].body
        assert host.waves()[0].severity == "warning"
    assert ("magnitude 7.9 (Off the coast) at 2026-02-28 23:40 UTC" in body) == is_source
    path, _, query = asked[0].partition("?")
    assert (path, urllib.parse.parse_qs(query)["format"]) == ("/fdsnws/event/1/query", ["text"])


def test_a_source_that_is_listed_later_is_added_to_the_event(tmp_path):
    answer = [(204, b"")]
    with (
        Server(lambda *_: answer[0]) as server,
        AlarmHost(tmp_path, f'earthquakes.url = "http://{server.address}/fdsnws/event/1/"') as host,
    ):
        host.place("quay", 0).alert()
        answer[0] = (200, (HEADER + quake()).encode())
        assert host.work(60).until(lambda: host.desk.event(1).earthquake).time == EPOCH - 1199.5


@pytest.mark.parametrize("answer", [(500, b""), (200, b"<html>Moved</html>")])
def test_a_broken_feed_is_a_fault_that_delays_no_alert(tmp_path, answer):
    with (
        Server(lambda *_: answer) as server,
        AlarmHost(tmp_path, f'earthquakes.url = "http://{server.address}"') as host,
    ):
        assert host.alert().told() == ["TSUNAMI ALERT at quay"]
        host.work(1000).until(lambda: host.told_of("earthquakes"))


@pytest.mark.parametrize(
    "text",
    [
        HEADER + quake(),
        (HEADER + quake()).replace("\n", "\r\n"),
        HEADER.replace("|", " | ") + "\n" + quake(time="2026-02-28T23:40:00.500Z"),
        HEADER + quake(magnitude="") + "torn|row\n" + quake(magnitude="nan") + quake(),
    ],
    ids=["plain", "CRLF", "spaced header", "bad rows"],
)
def test_the_text_format_is_read_as_servers_write_it(text):
    assert parse_fdsn_text(text) == [("q1", EPOCH - 1199.5, 2.0, 0.0, 20.0, 7.9, "Off the coast")]
