"""Drills and simulated gauges."""

import pytest

from alarm_support import AlarmHost
from marigraph_core.errors import InputError, MarigraphError
from marigraph_core.protocol.messages import Health


def drill(host, seconds):
    host.place("quay", 0).place("pier", 8000).desk.start_drill(["quay", "pier"], "ana", duration_s=100)
    for _ in range(seconds // 2):
        host.work(2)
    return host


def test_a_drill_is_one_confirmed_event_that_sounds_the_siren(host):
    [event] = drill(host, 60).desk.events()
    assert (event.title, event.confirmed) == ("EXERCISE: TSUNAMI ALERT at quay and 1 more station", True)
    assert [(alarm.peak, alarm.sound) for alarm in event.alarms] == [(1.0, "siren")] * 2


def test_everything_that_a_drill_sends_says_exercise(tmp_path, phones):
    with AlarmHost(tmp_path, urls=[f"wave = {phones[0].url}"]) as host:
        drill(host, 0)
        for _ in range(55):
            host.work(2).delivered()
        documents = [message.xml for message in host.desk.cap_messages()]
    messages = phones[0].messages
    assert messages[-1]["title"] == "EXERCISE: The alert at quay and 1 more station has ended"
    assert all(each["title"].startswith("EXERCISE: ") and "EXERCISE" in each["message"] for each in messages)
    assert {"<status>Exercise</status>" in xml for xml in documents} == {True}


def test_a_drill_reaches_no_record_and_no_topic_of_a_station(host):
    drill(host, 110)
    assert host.sql("SELECT * FROM levels") == []
    assert {topic.split("/")[0] for topic, _ in host.sent} == {"marigraph-host"}


def test_nothing_stands_after_a_drill(host):
    assert drill(host, 110).desk.standing() == []


def test_a_drill_can_be_stopped(host):
    drill(host, 20).desk.stop_drill()
    assert host.work(3).desk.standing() == []


def test_a_real_alert_ends_a_drill_at_once(host):
    drill(host, 40).alert(3)
    assert [(alarm.title, alarm.sound) for alarm in host.desk.standing()] == [("Unusual wave at quay", "chime")]
    assert "REAL alert" in host.desk.alarm(1).reason


@pytest.mark.parametrize(
    ("stations", "numbers", "message"),
    [
        ([], {}, "at least one station"),
        (["qay"], {}, "no station 'qay'"),
        (["quay"], {"height": float("nan")}, "0.05 to 30 m"),
        (["quay"], {"duration_s": 1e9}, "10 seconds to 6 hours"),
    ],
)
def test_an_impossible_drill_is_refused(host, stations, numbers, message):
    with pytest.raises(InputError, match=message):
        host.status().desk.start_drill(stations, "ana", **numbers)


def test_no_drill_starts_during_a_real_alert(host):
    with pytest.raises(InputError, match="A real wave alarm is open"):
        host.alert().desk.start_drill(["quay"], "ana")


def test_a_drill_that_no_host_plays_is_withdrawn(host):
    started = host.status().desk.start_drill(["quay"], "ana")
    with pytest.raises(MarigraphError, match="check that marigraph serve is running"):
        host.desk.wait_until_played(started, timeout_s=0)
    assert host.work(3).waves() == []


def test_every_alarm_of_a_simulated_gauge_says_exercise(host):
    host.alert(simulated=True).status(simulated=True, health=Health(faults={"cpu": "Hot."})).work(3)
    assert host.told() == ["EXERCISE: TSUNAMI ALERT at quay", "EXERCISE: quay has a fault (cpu)"]


def test_a_simulated_alert_ends_when_the_simulator_stops(host):
    host.status(simulated=True).alert(simulated=True).status(online=False).work(3)
    assert host.desk.standing() == []


def test_a_simulator_under_a_real_name_cannot_end_the_real_alert(host):
    host.alert().work(5).alert(0, simulated=True).sea(120)
    assert host.waves()[0].is_open


@pytest.mark.parametrize("simulated", [True, False])
def test_a_backlog_is_an_exercise_by_its_own_records_whatever_the_gauge_reads_now(host, simulated):
    host.status(simulated=not simulated).sea(10, amplitude=1, alert=7, simulated=simulated)
    assert [alarm.exercise for alarm in host.waves()] == [simulated]
