"""Who is notified, and that it reaches them."""

import json
import threading

import pytest

from alarm_support import ENDED, RAISED, AlarmHost
from marigraph.service.messages import Heartbeat
from marigraph.service.notifications.channels import read_channels
from marigraph_core.errors import InputError
from marigraph_core.protocol.messages import Health
from service_support import EPOCH, Server, record
from support import run, wait_for

HOT = Health(faults={"cpu": "Shade its box."})
FAULT = "quay has a fault (cpu)"
PATIENT = "notify.silent_after_minutes = 10000\n"


def test_an_alert_reaches_everyone_once_through_failures_and_restarts(tmp_path, phones):
    working, broken = phones
    broken.status = 500
    with AlarmHost(tmp_path, PATIENT, [working.url, broken.url]) as host:
        host.alert().until(lambda: working.messages and broken.attempts >= 2)
        host.restart().alert(onset=EPOCH, retained=True)
        broken.status = 200
        host.alert(0, onset=EPOCH).delivered().restart().alert(0, onset=EPOCH, retained=True).delivered()
    for phone in phones:
        assert [title for title in phone.titles if "notify" not in title] == [RAISED, ENDED]


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ("", ["Unusual wave at quay", "TSUNAMI ALERT at pier", FAULT, "EXERCISE: TSUNAMI ALERT at sim"]),
        ("tsunami =", ["TSUNAMI ALERT at pier", "EXERCISE: TSUNAMI ALERT at sim"]),
        ("Wave, no-exercise=", ["Unusual wave at quay", "TSUNAMI ALERT at pier"]),
        ("station-quay =", ["Unusual wave at quay", FAULT]),
        ("gauge station-quay =", [FAULT]),
        ("threshold, host =", []),
    ],
)
def test_tags_choose_by_kind_and_station(tmp_path, phones, tags, expected):
    with AlarmHost(tmp_path, urls=[f"{tags}{phones[0].url}/?format=text"]) as host:
        host.alert(3).alert(station="pier").status(health=HOT).work(3).delivered()
        host.alert(station="sim", simulated=True).delivered()
    assert phones[0].titles == expected


def test_a_url_on_two_lines_takes_what_either_asks_for_once(tmp_path, phones):
    with AlarmHost(tmp_path, urls=[f"tsunami = {phones[0].url}", f"station-quay = {phones[0].url}"]) as host:
        host.alert().status(health=HOT).work(3).delivered()
    assert phones[0].titles == [RAISED, FAULT]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("tsunmi = json://localhost", "line 2: 'tsunmi' is not a tag; perhaps you meant tsunami"),
        ("quay = json://localhost", "station-NAME"),
        ("wave = nonsense://user:secret@localhost", "line 2: apprise does not know this URL"),
        ("", "holds no URL"),
    ],
)
def test_a_mistake_in_the_file_of_urls_is_refused(tmp_path, line, message):
    (tmp_path / "urls").write_text(f"# On duty\n{line}\n")
    with pytest.raises(InputError, match=message):
        read_channels(tmp_path / "urls")


def test_a_tag_for_a_station_that_does_not_exist_is_a_fault(tmp_path, phones):
    with AlarmHost(tmp_path, urls=[f"wave, station-qay = {phones[0].url}"]) as host:
        assert "No gauge is called qay" in host.work(3).work(310).desk.standing()[0].text


@pytest.mark.parametrize(("acknowledged", "expected"), [(False, [RAISED, ENDED]), (True, [])])
def test_an_alert_that_nobody_acknowledges_goes_to_the_next_tier(tmp_path, phones, acknowledged, expected):
    duty, chief = phones
    with AlarmHost(tmp_path, PATIENT, [duty.url, f"wave, tier-2 = {chief.url}"]) as host:
        host.alert().delivered().work(580).delivered()
        assert chief.titles == []
        host.desk.acknowledge([1] if acknowledged else [], "ana")
        host.restart().work(30).delivered().alert(0, onset=EPOCH).delivered()
    assert (duty.titles, chief.titles) == ([RAISED, ENDED], expected)


def test_a_fault_that_nobody_acknowledges_goes_to_the_next_tier(tmp_path, phones):
    with AlarmHost(tmp_path, PATIENT, [phones[0].url, f"tier-3 = {phones[1].url}"]) as host:
        host.status(health=HOT).work(3).work(610).work(610).delivered()
    assert [phone.titles for phone in phones] == [[FAULT], [FAULT]]
    assert "Nobody has acknowledged it" in phones[1].messages[0]["message"]


def test_an_alert_that_the_first_tier_does_not_take_goes_to_the_second_at_once(tmp_path, phones):
    with AlarmHost(tmp_path, urls=[f"gauge = {phones[0].url}", f"tier-2 = {phones[1].url}"]) as host:
        host.alert().delivered()
    assert phones[1].titles == [RAISED]


@pytest.fixture
def refused(tmp_path, phones):
    """A host whose only URL keeps refusing an alert."""
    phones[0].status = 401
    with AlarmHost(tmp_path, urls=[phones[0].url]) as host:
        host.alert().until(lambda: host.told_of("channel"))
        yield host


def test_a_refusing_url_is_an_alarm_until_it_works(refused, phones):
    phones[0].status = 200
    refused.delivered().work(3)
    assert refused.told_of("channel") == [f"{over}The host cannot notify JSON (line 1)" for over in ("", "Over: ")]


def test_a_refused_notification_is_shown_as_undelivered(refused):
    assert refused.desk.notifications("quay")[0].undelivered


def test_a_restart_does_not_make_a_refusing_url_look_healthy(refused):
    assert "No notification can be delivered" in refused.restart().work().writer.vitals.health_fault


def test_the_other_channels_hear_of_one_that_fails(tmp_path, phones):
    phones[1].status = 401
    with AlarmHost(tmp_path, urls=[phone.url for phone in phones]) as host:
        host.alert().until(lambda: len(phones[0].messages) == 2)
        assert host.writer.vitals.health_fault is None
    assert phones[0].titles == [RAISED, "The host cannot notify JSON (line 2)"]


@pytest.mark.parametrize("first", [lambda host: host.status(health=HOT), lambda host: host.alert(station="pier")])
def test_a_url_that_hangs_delays_neither_another_url_nor_its_own_next_alert(tmp_path, phones, first):
    received = []
    release = threading.Event()

    def hang(_, __, body):
        received.append(json.loads(body)["title"])
        release.wait(60)
        return 200, b""

    with Server(hang) as slow, AlarmHost(tmp_path, urls=[f"json://{slow.address}/?rto=60", phones[0].url]) as host:
        first(host).work(3)
        wait_for(lambda: received)
        host.alert().work(5)
        wait_for(lambda: host.work(0) and RAISED in received and RAISED in phones[0].titles, 30)
        release.set()


def test_when_many_gauges_fall_silent_people_get_a_list(tmp_path, phones):
    with AlarmHost(tmp_path, urls=[f"gauge = {phones[0].url}"]) as host:
        for number in range(20):
            host.level(record(1), station=f"g{number}")
        host.work(3).work(400).delivered()
    assert phones[0].titles == ["20 notifications"]
    assert "g19 is silent" in phones[0].messages[0]["message"]


@pytest.mark.parametrize(("health", "verdict"), [(None, "all is well"), (HOT, "1 open alarm")])
def test_a_report_comes_once_a_day(tmp_path, phones, health, verdict):
    with AlarmHost(tmp_path, urls=[f"daily = {phones[0].url}", f"tsunami = {phones[1].url}"]) as host:
        for _ in range(47):
            host.now += 3597
            host.status(health=health).work(3)
        host.delivered()
    assert [phone.titles for phone in phones] == [[f"Daily report: {verdict}"] * 2, []]


def test_a_standby_sends_only_what_the_other_host_missed_by_dying(tmp_path, phones):
    heartbeat = Heartbeat(host="main", unsent_notices=0).model_dump_json().encode()
    with AlarmHost(tmp_path, 'standby_for = "main"', [phones[0].url]) as host:
        host.alert()
        for _ in range(20):
            host.inbox.put("marigraph-host/main/alive", heartbeat, False)
            host.work(5)
        host.alert(0, onset=EPOCH).work(30)
        assert not phones[0].attempts
        host.work(35).delivered()
        assert phones[0].titles == [ENDED, "The host has taken over"]
        host.inbox.put("marigraph-host/main/alive", heartbeat, False)
        assert not host.work(3).writer.vitals.on_duty


def test_the_test_command_names_what_failed_without_its_password(tmp_path, phones):
    phones[1].status = 403
    config = AlarmHost(tmp_path, urls=["# On duty", phones[0].url, f"json://user:secret@{phones[1].address}"]).config
    result = run("marigraph", "notify", "-c", config)
    assert phones[0].titles == ["A test from Marigraph"]
    assert (result.returncode, result.stdout) == (1, "Sent to JSON (line 2).\n")
    assert result.stderr.startswith("Could not send to JSON (line 3)")
    assert "secret" not in result.stderr
